//! A copy-on-write map in 256 parts. The server clones the ledger on each push, and a clone copies only the parts that
//! it changes.

use std::sync::Arc;

#[derive(Debug, Clone)]
pub(crate) struct Shards<M>(Box<[Arc<M>; 256]>);

impl<M: Default> Default for Shards<M> {
    fn default() -> Self {
        let empty = Arc::<M>::default();
        Self(Box::new(std::array::from_fn(|_| empty.clone())))
    }
}

impl<M: Clone> Shards<M> {
    pub fn get(&self, shard: u8) -> &M {
        &self.0[usize::from(shard)]
    }

    pub fn get_mut(&mut self, shard: u8) -> &mut M {
        Arc::make_mut(&mut self.0[usize::from(shard)])
    }
}
