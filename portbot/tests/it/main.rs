//! The `portbot` binary, run as a user runs it.

mod draft;
mod formats;
