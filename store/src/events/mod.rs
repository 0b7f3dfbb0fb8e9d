//! Reads the event log, and tracks how far each webhook has got in it. Transactions write it as they commit.

mod log;
mod webhooks;
