//! A map in many parts, which copies share until one of them changes a part. A server copies its ledger at each push.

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
