//! The ledger, on small repositories that the tests make.

mod backports;
mod closing;
mod debts;
mod discover;
mod evidence;
mod graphs;
mod incremental;
mod lists;
mod pairing;
mod parity;
mod project;
mod reading;
mod reverts;
mod uncited;
mod unlike;
