//! Hashes of text, for in-memory comparison only. They are never persisted.

pub(crate) fn digest(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}
