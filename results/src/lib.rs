//! Test reports, disabled-test lists, regressions and bisection.

pub mod compare;
pub mod lists;
pub mod mask;
pub mod report;
