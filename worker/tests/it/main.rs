//! Jobs run without a server, with real git, compilers, QEMU and bubblewrap.

mod rig;

mod bounds;
mod children;
mod faults;
mod folder;
mod isolation;
mod suites;
mod toolchain;
mod trees;
mod tries;
