//! Turns the operator's commands into processes, with their variables, their sandbox and ccache.

pub mod ccache;
mod children;
mod sandbox;
mod shell;

pub use children::{ChildPolicy, emulator_of};
pub use shell::{Shell, Variables};
