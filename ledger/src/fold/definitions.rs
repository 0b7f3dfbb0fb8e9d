//! An index of the files in which each port has defined each function.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::files::FileId;
use super::symbols::Symbol;
use crate::hash::digest;
use crate::ports::PortId;
use crate::shards::Shards;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Definitions(Shards<HashMap<u64, Vec<FileId>>>);

impl Definitions {
    pub fn files(&self, port: PortId, function: Symbol) -> &[FileId] {
        let key = digest((port, function));
        self.0.get(key as u8).get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn add(&mut self, port: PortId, function: Symbol, file: FileId) {
        if !self.files(port, function).contains(&file) {
            let key = digest((port, function));
            self.0.get_mut(key as u8).entry(key).or_default().push(file);
        }
    }
}
