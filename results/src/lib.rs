//! Test reports, disabled-test lists, regressions and bisection.

pub mod compare;
pub mod bisect;
pub mod lists;
pub mod mask;
pub mod regress;
pub mod report;
