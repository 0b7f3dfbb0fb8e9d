//! Test reports, disabled-test lists, regressions and bisection.

pub mod bisect;
pub mod compare;
pub mod lists;
pub mod mask;
pub mod regress;
pub mod report;
