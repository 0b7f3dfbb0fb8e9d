//! Explains crashes and timeouts under QEMU, from the cores that it writes. No test runs a second time for that.
//!
//! `watch` lets a command write cores and finds them, `elf` reads one, `gdb` examines it, and `explain` gives what
//! was found to the right test.

mod elf;
mod explain;
mod gdb;
mod listing;
mod watch;

pub use explain::Crashes;
pub use gdb::{GDB, problem_with_gdb, sysroot};
pub use watch::{Cores, problem_with_cores};
