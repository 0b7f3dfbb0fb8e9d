//! The rules that change ledger entries. `Fold::step` runs them on each commit.

mod close_debt;
mod open_debt;
mod suggest_port;
