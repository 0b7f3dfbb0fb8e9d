//! Parses test reports as they arrive, in bounded memory. Each format has a file that implements `reader::Reader`.

mod builder;
mod dejagnu;
mod gtest;
mod jtreg;
mod junit;
mod junit_counts;
mod libtest;
mod limits;
mod lit;
mod output;
mod parser;
mod patterns;
mod reader;
mod stream;
mod tap;
mod unsupported;
mod v8_json;
mod v8_verbose;
mod xml;

pub use limits::{MAX_CASES, MAX_DEPTH, MAX_KEPT_BYTES, MAX_LINE_BYTES};
pub use output::{Case, Report};
pub use parser::{Parser, parse};
pub use patterns::PatternError;
