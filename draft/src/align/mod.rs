//! Works out which statements and tokens of two versions correspond.

pub mod statements;
pub mod tokens;
