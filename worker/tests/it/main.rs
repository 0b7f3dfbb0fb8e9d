//! Jobs run without a server, with real git, compilers, QEMU and bubblewrap.

mod bench;
mod faults;
mod isolation;
mod suites;
mod trees;
