//! Test reports, disabled-test lists, regressions and bisection.

mod bisect;
pub mod compare;
pub mod lists;
mod mask;
pub mod regress;
pub mod report;
mod thresholds;
