//! The tables that more than one command prints.

pub mod crashes;
pub mod jobs;
pub mod project;
pub mod regressions;
pub mod tasks;
