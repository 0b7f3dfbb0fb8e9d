//! Answers to questions, as the API's messages. The API serves them as they are, and the dashboard draws them.

pub mod blame;
pub mod commits;
pub mod diffs;
pub mod disabled;
pub mod files;
pub mod jobs;
pub mod ports;
pub mod projects;
pub mod regressions;
pub mod search;
pub mod tasks;
pub mod test_history;
pub mod workbench;

use std::str::FromStr;

use portbot_model::api::{Page, Paging};

use crate::{Error, Result};

/// Where the page before ended.
pub fn cursor<T: FromStr>(paging: &Paging) -> Result<Option<T>> {
    let foreign = |_| Error::invalid("`cursor` is not the `next` of a page of this list; leave it out to start again");
    paging
        .cursor
        .as_deref()
        .filter(|cursor| !cursor.is_empty())
        .map(|cursor| cursor.parse().map_err(foreign))
        .transpose()
}

/// Cuts one page from the items after the cursor. If more follow, the next cursor is the key of its last item.
pub fn page<T, K: ToString>(items: impl IntoIterator<Item = T>, paging: &Paging, key: impl Fn(&T) -> K) -> Page<T> {
    let mut items = items.into_iter();
    let taken: Vec<T> = items.by_ref().take(paging.size()).collect();
    let next = items.next().and(taken.last()).map(|last| key(last).to_string());
    Page { items: taken, next }
}

/// A page of a list that never changes, or only grows at its end.
pub fn page_by_offset<T>(items: impl IntoIterator<Item = T>, paging: &Paging) -> Result<Page<T>> {
    let numbered = (1..).zip(items).skip(cursor(paging)?.unwrap_or(0));
    let Page { items, next } = page(numbered, paging, |(count, _): &(usize, T)| *count);
    Ok(Page { items: items.into_iter().map(|(_, item)| item).collect(), next })
}

/// What someone searches for.
pub struct Words(Vec<String>);

impl Words {
    pub fn new(query: &Option<impl AsRef<str>>) -> Self {
        Self(query.iter().flat_map(|query| query.as_ref().split_whitespace()).map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every word is in `text`, in any letter case.
    pub fn are_in(&self, text: &str) -> bool {
        let has_all = |lower: &str| self.0.iter().all(|word| lower.contains(word));
        // A search goes through every test and commit, and allocating for each would be most of its time.
        match [0; 128].get_mut(..text.len()).filter(|_| text.is_ascii()) {
            _ if self.is_empty() => true,
            Some(lower) => {
                lower.copy_from_slice(text.as_bytes());
                lower.make_ascii_lowercase();
                str::from_utf8(lower).is_ok_and(has_all)
            }
            None => has_all(&text.to_lowercase()),
        }
    }
}
