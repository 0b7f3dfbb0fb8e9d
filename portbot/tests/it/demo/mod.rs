//! The demo from end to end: real cross compilers, QEMU and the sandbox.

mod built;
mod crashes;
mod dashboard;
mod porting;
mod results;
