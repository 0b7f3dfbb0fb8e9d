//! Hashes of text. They may differ between versions and CPUs, so a saved ledger records which function made its own.

pub(crate) fn digest(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), value)
}
