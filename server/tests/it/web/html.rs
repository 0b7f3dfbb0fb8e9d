//! A strict reader for the dashboard's HTML. Where a browser would repair a page, it fails the test.

const VOID: [&str; 5] = ["meta", "link", "input", "img", "col"];
/// The elements that a browser puts on lines of their own.
const BLOCKS: [&str; 14] =
    ["div", "form", "h1", "h2", "h3", "header", "li", "nav", "p", "pre", "section", "summary", "table", "tr"];

#[derive(Default)]
pub struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
    /// Its own and its children's.
    text: String,
    /// The same, with a line break round each block and a bar after each cell.
    layout: String,
}

impl Element {
    /// Gives an unnamed element that holds all of `source`.
    pub fn parse(source: &str) -> Self {
        let mut open = vec![Self::default()];
        for piece in source.trim_start_matches("<!doctype html>").split('<').skip(1) {
            let (tag, text) = piece.split_once('>').expect("a `<` starts a tag");
            let is_complete = match tag.strip_prefix('/') {
                Some(name) => {
                    assert_eq!(name, open.last().unwrap().name, "tags must nest: {piece}");
                    true
                }
                None => {
                    open.push(Self::from_tag(tag.trim_end_matches('/')));
                    tag.ends_with('/') || VOID.contains(&open.last().unwrap().name.as_str())
                }
            };
            if is_complete {
                let (child, parent) = (open.pop().unwrap(), open.last_mut().unwrap());
                parent.text += &child.text;
                parent.layout += &child.laid_out();
                parent.children.push(child);
            }
            let innermost = open.last_mut().unwrap();
            let text = unescape(text);
            innermost.text += &text;
            innermost.layout += &if innermost.name == "pre" { text } else { text.replace('\n', " ") };
        }
        assert_eq!(open.len(), 1, "an element is left open");
        open.remove(0)
    }

    fn from_tag(tag: &str) -> Self {
        let mut words: Vec<(String, String)> = Vec::new();
        for (index, part) in tag.split('"').enumerate() {
            match index % 2 {
                0 => {
                    words
                        .extend(part.split_whitespace().map(|word| (word.trim_end_matches('=').into(), String::new())));
                }
                _ => words.last_mut().unwrap().1 = unescape(part),
            }
        }
        Self { name: words.remove(0).0, attributes: words, ..Self::default() }
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// With each run of white space as one blank.
    pub fn text(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The text as a reader sees it, one line for each block or row.
    pub fn lines(&self) -> String {
        let tidy = |line: &str| {
            let cells = line.split('|').map(|cell| cell.split_whitespace().collect::<Vec<_>>().join(" "));
            cells.filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(" | ")
        };
        self.layout.lines().map(tidy).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn laid_out(&self) -> String {
        match self.name.as_str() {
            "time" => " [time] ".to_owned(),
            "svg" => " ".to_owned(),
            "figure" => format!("\n[chart] {}\n", self.select("figcaption")[0].text()),
            "dt" => format!("\n{}: ", self.layout),
            "td" | "th" => format!("{}|", self.layout.replace('\n', " ")),
            "button" | "option" => format!(" [{}] ", self.layout),
            name if BLOCKS.contains(&name) => format!("\n{}\n", self.layout),
            _ => self.layout.clone(),
        }
    }

    /// Takes lists of `tag#id.class[name=value]`, joined by a blank or by ` > `.
    pub fn select(&self, selectors: &str) -> Vec<&Self> {
        let selectors: Vec<Vec<&str>> = selectors.split(", ").map(|selector| selector.split(' ').collect()).collect();
        let mut found = Vec::new();
        self.walk(&mut Vec::new(), &mut |path| {
            found.extend(path.last().filter(|_| selectors.iter().any(|steps| leads_to(steps, path))));
        });
        found
    }

    fn walk<'a>(&'a self, path: &mut Vec<&'a Self>, visit: &mut impl FnMut(&[&'a Self])) {
        for child in &self.children {
            path.push(child);
            visit(path);
            child.walk(path, visit);
            path.pop();
        }
    }

    fn is(&self, selector: &str) -> bool {
        let (rest, last) = selector.split_at(selector.rfind(['#', '.', '[']).unwrap_or(0));
        let holds = match last.split_at(1) {
            ("#", id) => self.attribute("id") == Some(id),
            (".", class) => self.attribute("class").is_some_and(|all| all.split(' ').any(|one| one == class)),
            ("[", test) => match test.trim_end_matches(']').split_once('=') {
                Some((name, value)) => self.attribute(name) == Some(value),
                None => self.attribute(test.trim_end_matches(']')).is_some(),
            },
            _ => self.name == last,
        };
        holds && (rest.is_empty() || self.is(rest))
    }
}

/// Whether a selector's steps describe the last element of `path`.
fn leads_to(steps: &[&str], path: &[&Element]) -> bool {
    let (Some((step, outer)), Some((element, ancestors))) = (steps.split_last(), path.split_last()) else {
        return false;
    };
    element.is(step)
        && match outer {
            [] => true,
            [outer @ .., ">"] => leads_to(outer, ancestors),
            _ => (1..=ancestors.len()).any(|depth| leads_to(outer, &ancestors[..depth])),
        }
}

fn unescape(text: &str) -> String {
    let escapes = [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&amp;", "&"), ("&#38;", "&")];
    escapes.iter().fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}
