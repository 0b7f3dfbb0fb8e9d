//! Reads a git history into a ledger of owed ports, and drafts them.
