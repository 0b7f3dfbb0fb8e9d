//! What someone types into a search box.

use std::ops::Range;

use memchr::memmem;

pub struct SearchQuery {
    /// In lower case.
    words: Vec<String>,
}

impl SearchQuery {
    pub fn new(query: &Option<impl AsRef<str>>) -> Self {
        let words = query.iter().flat_map(|query| query.as_ref().split_whitespace());
        Self { words: words.map(str::to_lowercase).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether every word is in `text`, in any letter case.
    pub fn matches(&self, text: &str) -> bool {
        self.is_empty() || {
            let text = text.to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }
}

const TITLES_PER_BLOCK: usize = 256;
const FILTER_BITS: u32 = 14;

/// A Bloom filter of the trigrams in a block of titles.
type Filter = [u8; 1 << (FILTER_BITS - 3)];

/// The byte and the bit of a [`Filter`] for each trigram.
fn trigrams(text: &str) -> impl Iterator<Item = (usize, u8)> {
    text.as_bytes().windows(3).map(|it| {
        let hash = u32::from_le_bytes([it[0], it[1], it[2], 0]).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS);
        (hash as usize / 8, 1 << (hash % 8))
    })
}

/// Many short texts in one buffer. A search reads only the blocks of them that may have its words.
pub struct Titles {
    /// In lower case. Each ends with a line break, which no word has.
    text: String,
    /// Where each begins, and where the last ends.
    starts: Vec<usize>,
    filters: Vec<Filter>,
}

impl Titles {
    pub fn new<'a>(titles: impl Iterator<Item = &'a str>) -> Self {
        let mut text = String::new();
        let mut starts = vec![0];
        let mut filters: Vec<Filter> = Vec::new();
        for (index, title) in titles.map(str::to_lowercase).enumerate() {
            filters.resize_with(index / TITLES_PER_BLOCK + 1, || [0; _]);
            let filter = &mut filters[index / TITLES_PER_BLOCK];
            trigrams(&title).for_each(|(byte, bit)| filter[byte] |= bit);
            text.extend([&title, "\n"]);
            starts.push(text.len());
        }
        Self { text, starts, filters }
    }

    /// The first of these that [`SearchQuery::matches`].
    pub fn find(&self, query: &SearchQuery, Range { start, end }: Range<usize>) -> Option<usize> {
        let needed = Vec::from_iter(query.words.iter().flat_map(|word| trigrams(word)));
        (start / TITLES_PER_BLOCK..end.div_ceil(TITLES_PER_BLOCK))
            .filter(|block| needed.iter().all(|(byte, bit)| self.filters[*block][*byte] & bit != 0))
            .map(|block| block * TITLES_PER_BLOCK)
            .find_map(|first| self.scan(query, start.max(first), end.min(first + TITLES_PER_BLOCK)))
    }

    fn scan(&self, query: &SearchQuery, mut start: usize, end: usize) -> Option<usize> {
        // Each word skips ahead to the next title that has it, until none has to.
        while start < end {
            let candidate = start;
            for word in &query.words {
                let from = self.starts[start];
                let found = from + memmem::find(&self.text.as_bytes()[from..self.starts[end]], word.as_bytes())?;
                start = self.starts.partition_point(|begins| *begins <= found) - 1;
            }
            if start == candidate {
                return Some(start);
            }
        }
        None
    }

    pub fn find_all(&self, query: &SearchQuery) -> impl Iterator<Item = usize> {
        let mut next = 0;
        std::iter::from_fn(move || self.find(query, next..self.starts.len() - 1).inspect(|found| next = found + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_of_many_titles_finds_those_that_match() {
        let titles = ["Mark frames", "", "Ärger with FRAMES", "mark", "frames: unmark them"];
        let titles = [&titles[..], &["Other"; 2 * TITLES_PER_BLOCK], &titles].concat();
        let all = Titles::new(titles.iter().copied());
        for text in ["frames MARK", "är", "mark", "markframes", "", "them frames mark", "sä"] {
            let query = SearchQuery::new(&Some(text));
            let expected = Vec::from_iter((0..titles.len()).filter(|index| query.matches(titles[*index])));
            assert_eq!(Vec::from_iter(all.find_all(&query)), expected, "{text}");
        }
    }
}
