//! Hashes that stand in for text which is only ever compared. They are never stored.

pub(crate) fn digest(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}
