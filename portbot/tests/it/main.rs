//! The `portbot` binary, run as a user runs it.

mod browser_driver;
mod machine;
mod user;

mod backup;
mod browser;
mod demo;
mod draft;
mod faults;
mod formats;
mod git_setups;
mod operating;
mod regressions;
mod scan;
mod secrets;
mod service;
mod submodules;
mod surroundings;
mod test_command;
mod unfit_worker;
mod worker;
