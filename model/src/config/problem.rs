//! A problem with one value in the configuration.

use crate::text::suggest;

/// What is wrong, under which key, and how to fix it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ConfigProblem {
    /// The path to the value: table keys, and indices into arrays.
    pub key: Vec<String>,
    pub message: String,
    pub hint: String,
}

impl ConfigProblem {
    pub fn new<'a>(key: impl IntoIterator<Item = &'a str>, message: impl ToString, hint: impl ToString) -> Self {
        let key = key.into_iter().map(str::to_owned).collect();
        Self { key, message: message.to_string(), hint: hint.to_string() }
    }

    pub fn at(mut self, index: usize) -> Self {
        self.key.push(index.to_string());
        self
    }

    pub fn check_globs<const N: usize>(key: [&str; N], globs: &[String]) -> Result<(), Self> {
        let hint = "`*` matches within a folder, `**` across folders, and `{a,b}` either word";
        globs.iter().enumerate().try_for_each(|(index, glob)| {
            globset::Glob::new(glob).map(drop).map_err(|error| Self::new(key, error, hint).at(index))
        })
    }

    pub fn check_regex<const N: usize>(key: [&str; N], pattern: &str) -> Result<regex::Regex, Self> {
        regex::Regex::new(pattern).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Self::new(
                key,
                format!("invalid regular expression: {cause}"),
                "to match a character such as `(` literally, put a backslash before it",
            )
        })
    }

    /// Every one of `names` must be among `known`.
    pub fn check_names<'a, const N: usize>(
        key: [&str; N],
        kind: &str,
        names: impl IntoIterator<Item = &'a String>,
        known: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), Self> {
        let known: Vec<&str> = known.into_iter().map(String::as_str).collect();
        match names.into_iter().enumerate().find(|(_, name)| !known.contains(&name.as_str())) {
            Some((index, name)) => {
                Err(Self::new(key, format!("there is no {kind} `{name}`"), suggest(name, known)).at(index))
            }
            None => Ok(()),
        }
    }
}
