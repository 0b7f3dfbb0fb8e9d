//! Which tests a run had, and which of those it skipped.

use std::sync::Arc;

const TESTS_PER_PAGE: i64 = 1024;

/// Two bits for each test.
type Page = [u8; TESTS_PER_PAGE as usize / 4];

/// It is kept in pages, so that past tests take no memory, and similar sets share theirs.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TestSet {
    /// By the page's number. A page without a test is left out.
    pages: Vec<(i64, Arc<Page>)>,
}

impl TestSet {
    /// Takes each test's number, in order, and whether it was skipped or expected to fail.
    pub fn new(tests: impl IntoIterator<Item = (i64, bool)>) -> Self {
        let mut tests = tests.into_iter().peekable();
        let mut pages: Vec<(i64, Arc<Page>)> = Vec::new();
        while let Some(index) = tests.peek().map(|(number, _)| number / TESTS_PER_PAGE) {
            let mut page: Page = [0; _];
            while let Some((number, is_skipped)) = tests.next_if(|(number, _)| number / TESTS_PER_PAGE == index) {
                let place = (number % TESTS_PER_PAGE) as usize;
                page[place / 4] |= (1 + u8::from(is_skipped)) << (place % 4 * 2);
            }
            let same = pages.last().map(|(_, last)| last.clone()).filter(|last| **last == page);
            pages.push((index, same.unwrap_or_else(|| Arc::new(page))));
        }
        pages.shrink_to_fit();
        Self { pages }
    }

    /// The same set, using the pages that `other` has too.
    pub fn sharing(mut self, other: &Self) -> Self {
        for (index, page) in &mut self.pages {
            if let Some(same) = other.page(*index).filter(|theirs| *theirs == &*page) {
                *page = same.clone();
            }
        }
        self
    }

    fn page(&self, index: i64) -> Option<&Arc<Page>> {
        self.pages.binary_search_by_key(&index, |(index, _)| *index).ok().map(|place| &self.pages[place].1)
    }

    /// `None` if the run did not have the test.
    pub(super) fn is_skipped(&self, number: i64) -> Option<bool> {
        let place = (number % TESTS_PER_PAGE) as usize;
        let bits = self.page(number / TESTS_PER_PAGE)?[place / 4] >> (place % 4 * 2) & 3;
        (bits != 0).then_some(bits == 2)
    }

    pub(super) fn has(&self, number: i64) -> bool {
        self.is_skipped(number).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tests_between_take_no_memory_and_an_equal_page_is_shared() {
        let old = TestSet::new([(1, false), (2, true), (5000, false)]);
        let new = TestSet::new([(1, false), (2, true), (9_000_000, true)]).sharing(&old);
        let skipped = [1, 2, 3, 5000, 9_000_000].map(|number| new.is_skipped(number));
        assert_eq!(skipped, [Some(false), Some(true), None, None, Some(true)]);
        assert!(new.pages.len() == 2 && Arc::ptr_eq(&old.pages[0].1, &new.pages[0].1));
    }
}
