//! A copy-on-write map in 256 parts. The server clones the ledger on each push, and a clone copies only the parts that
//! it changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shards<M>(Box<[Arc<M>]>);

impl<M: Default> Default for Shards<M> {
    fn default() -> Self {
        Self(vec![Arc::<M>::default(); 256].into())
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
