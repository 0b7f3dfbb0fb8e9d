//! Running text from commits, people and errors, with its addresses as links and its `quoted` parts as code.

use askama::Template;

use super::links::is_web;

#[derive(Debug, PartialEq, Eq)]
enum Part<'a> {
    Text(&'a str),
    Code(&'a str),
    Link(&'a str),
}

#[derive(Template)]
#[template(path = "parts/prose.html")]
pub struct Marked<'a> {
    parts: Vec<Part<'a>>,
}

impl askama::filters::HtmlSafe for Marked<'_> {}

pub trait Prose {
    fn prose(&self) -> Marked<'_>;
}

impl Prose for str {
    fn prose(&self) -> Marked<'_> {
        let mut parts = Vec::new();
        for line in self.split_inclusive('\n') {
            let is_paired = line.matches('`').count() % 2 == 0;
            for (index, stretch) in line.split(|c| c == '`' && is_paired).enumerate() {
                match index % 2 {
                    0 => parts.extend(stretch.split_inclusive(char::is_whitespace).flat_map(word)),
                    _ => parts.push(Part::Code(stretch)),
                }
            }
        }
        Marked { parts }
    }
}

fn word(word: &str) -> impl Iterator<Item = Part<'_>> {
    let (before, rest) = word.split_at(word.find("http").unwrap_or(0));
    let address = rest.trim_end().trim_end_matches(['.', ',', ';', ':', ')', '>', '"', '\'']);
    let parts = match is_web(address) {
        true => vec![Part::Text(before), Part::Link(address), Part::Text(&rest[address.len()..])],
        false => vec![Part::Text(word)],
    };
    parts.into_iter()
}

/// An error's message, which is written to follow "error: ", as a sentence of its own.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{capital}{}{}", letters.as_str(), if message.ends_with(['.', '?']) { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_addresses_become_links() {
        assert_eq!(
            "(https://example.org/1). javascript:it`s".prose().to_string(),
            r#"(<a href="https://example.org/1" rel="noreferrer">https://example.org/1</a>). javascript:it`s"#
        );
    }

    #[test]
    fn quoted_code_stays_text() {
        assert_eq!("run `<b>`".prose().to_string(), "run <code>&#60;b&#62;</code>");
    }
}
