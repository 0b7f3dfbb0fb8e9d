//! One thing that a port can have: a function, a case or an option.

use std::ops::RangeInclusive;

use portbot_model::api::ParityKind;

use super::body::Body;

#[derive(Debug, Clone)]
pub(super) struct Item {
    pub kind: ParityKind,
    pub name: String,
    pub body: Body,
    pub line: u32,
    /// For a case: the function that it is in.
    pub function: String,
    /// For a case: what tells its `switch` from the others in the file.
    pub switch: usize,
    pub number: Option<Number>,
}

/// The label of a case that has a number and no name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Number {
    pub values: RangeInclusive<u64>,
    /// The labels of the cases around it, outermost first.
    pub within: Vec<u64>,
    /// What its `switch` looks at.
    pub subject: String,
    /// The function that it leaves all of its work to.
    pub delegate: Option<String>,
    /// A string at its start, which is often the instruction's name.
    pub caption: Option<String>,
}

impl Item {
    /// The name of the case that takes whatever no other does.
    pub const DEFAULT: &str = "_";
    /// The `switch` of the rows of tables.
    pub const TABLE: usize = usize::MAX;
    /// The `switch` of lowering rules.
    pub const RULES: usize = usize::MAX - 1;

    /// `at` counts lines from 0.
    pub fn new(kind: ParityKind, name: &str, at: usize, body: Body) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            body,
            line: at as u32 + 1,
            function: String::new(),
            switch: 0,
            number: None,
        }
    }

    /// Its name without its class.
    pub fn word(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }

    pub fn is_named_case(&self) -> bool {
        self.kind == ParityKind::Case && self.number.is_none() && self.name != Self::DEFAULT
    }

    pub fn title(&self) -> String {
        let caption = self.number.as_ref().and_then(|number| number.caption.as_ref());
        caption.map_or_else(|| self.name.clone(), |caption| format!("{} ({caption})", self.name))
    }
}
