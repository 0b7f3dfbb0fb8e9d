//! Runs one query text on either engine. Only this module and `backup` tell the engines apart.

mod connection;
mod pool;
mod query;
mod reader;
mod signals;
mod transaction;

pub use pool::{Pool, postgres_options};
pub use query::{Query, Value};
pub(crate) use query::{row, sql};
pub use reader::Reader;
pub use signals::Signals;
pub use transaction::{NewEvent, Transaction};
