//! The ledger, on small repositories that the tests make.

mod closing;
mod debts;
mod discover;
mod graphs;
mod incremental;
mod lists;
mod parity;
mod project;
mod reading;
mod reverts;
