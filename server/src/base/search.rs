//! What someone types into a search box.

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
