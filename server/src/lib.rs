//! Portbot's store, scheduler, REST API and dashboard.
pub mod store;
