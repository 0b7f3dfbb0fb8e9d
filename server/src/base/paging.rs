//! Cuts lists into pages.

use std::str::FromStr;

use portbot_model::api::{Page, Paging};

use super::{Error, Result};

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
