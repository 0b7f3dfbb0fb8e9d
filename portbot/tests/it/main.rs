//! The `portbot` binary, run as a user runs it.

mod draft;
mod machine;
#[path = "../../../server/tests/it/repository.rs"]
mod repository;
mod tests;
mod user;

mod backup;
mod browser;
mod browser_driver;
mod demo;
mod faults;
mod formats;
mod operating;
mod regressions;
mod scan;
mod secrets;
mod service;
mod unfit_worker;
mod worker;
