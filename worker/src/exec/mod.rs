//! Turns the operator's commands into processes, with their variables, their sandbox and ccache.

pub mod ccache;
mod children;
mod expand;
mod sandbox;
mod shell;

pub use children::{ChildPolicy, emulator_of, runs_qemu};
pub use sandbox::Mount;
pub use shell::{Shell, Variables};
