//! Jobs run without a server, with real git, compilers, QEMU and bubblewrap.

mod repository;
mod rig;

mod faults;
mod folder;
mod isolation;
mod suites;
mod trees;
mod tries;
