//! Query text with its bound values.

use std::borrow::Cow;
use std::fmt::Write;

use portbot_model::api::{Action, Ending, EventKind, JobState, TaskKind, TaskState};
use portbot_model::{Outcome, Purpose, Sha, Status};

/// Rows in one `INSERT`, or values in one `IN` list. It keeps a statement under both engines' limits on bound values.
pub const BATCH_SIZE: usize = 500;

/// A bound value. Even a NULL has a type, because PostgreSQL needs one.
#[derive(Debug, Clone)]
pub enum Value {
    Int(Option<i64>),
    Bool(bool),
    Text(Option<String>),
    Blob(Vec<u8>),
}

macro_rules! values {
    ($variant:ident, |$value:ident| $convert:expr, $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(|$value| $convert))
            }
        }
    )+};
}

values!(Int, |number| number, i64);
values!(Int, |number| number.into(), u32);
values!(Int, |number| i64::try_from(number).unwrap_or(i64::MAX), u64, usize);
// PostgreSQL cannot store a NUL in text.
values!(Text, |text| text.replace('\0', "\u{fffd}"), &str, &String, String);
values!(
    Text,
    |word| word.to_string(),
    Sha,
    Outcome,
    Status,
    Purpose,
    JobState,
    Ending,
    TaskKind,
    TaskState,
    Action,
    EventKind
);

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<Vec<u8>> for Value {
    fn from(value: Vec<u8>) -> Self {
        Self::Blob(value)
    }
}

/// Query text with `$1`, `$2` and so on, and the values for them.
#[derive(Clone)]
pub struct Query {
    pub text: Cow<'static, str>,
    pub values: Vec<Value>,
}

impl Query {
    /// Appends text. It is `'static`, so that outside text can only get in as a bound value.
    pub fn then(mut self, text: &'static str) -> Self {
        self.text.to_mut().push_str(text);
        self
    }

    /// Appends text and a bound value.
    pub fn then_bind(mut self, text: &'static str, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        let _ = write!(self.text.to_mut(), "{text}${}", self.values.len());
        self
    }

    /// Appends a condition such as ` AND target = `, if there is a value for it.
    pub fn then_if(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.then_bind(text, value),
            None => self,
        }
    }

    /// Appends the list that follows `IN`. An empty list matches nothing.
    pub fn then_list(self, list: &[impl Copy + Into<Value>]) -> Self {
        list.iter().fold(self.then(" (NULL"), |query, value| query.then_bind(", ", *value)).then(")")
    }

    /// Like [`Query::then_list`], but splits a long list over several queries.
    pub fn in_batches(self, list: &[impl Copy + Into<Value>]) -> Vec<Self> {
        list.chunks(BATCH_SIZE).map(|batch| self.clone().then_list(batch)).collect()
    }
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::sql::Query {
            text: std::borrow::Cow::Borrowed($text),
            values: $crate::sql::row![$($value),*],
        }
    };
}

pub(crate) use {row, sql};
