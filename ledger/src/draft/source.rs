//! A file as a list of statements, with the blocks that its braces make.

use super::statement::{Kind, Pool, Statement, lines};

/// Bounds the harm of a parenthesis that is never closed.
const MAX_STATEMENT_LINES: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Source {
    pub statements: Vec<Statement>,
    /// The blank lines after the last statement.
    pub tail: Vec<u8>,
    /// For a statement that opens a block, the one that closes it.
    pub closer: Vec<Option<usize>>,
    /// The opener of the innermost block around the place just before each statement, and the end.
    pub parent: Vec<Option<usize>>,
}

impl Source {
    /// Reads text whose every line ends in a line feed.
    pub fn parse(text: &[u8]) -> Self {
        let mut statements = Vec::new();
        let (mut lead_start, mut start, mut end) = (0, 0, 0);
        let (mut in_comment, mut line_count) = (false, 0);
        for line in lines(text) {
            end += line.len();
            if line_count == 0 && line.trim_ascii().is_empty() {
                start = end;
                continue;
            }
            line_count += 1;
            let mut leaves_comment_open = in_comment;
            let statement = Statement::lex(&text[lead_start..start], &text[start..end], &mut leaves_comment_open);
            if end == text.len() || line_count == MAX_STATEMENT_LINES || !goes_on(&statement, &text[end..]) {
                statements.push(statement);
                (lead_start, start, line_count, in_comment) = (end, end, 0, leaves_comment_open);
            }
        }
        Self { tail: text[lead_start..].to_vec(), ..Self::of(statements) }
    }

    pub fn sharing(self, pool: &mut Pool) -> Self {
        Self { statements: self.statements.into_iter().map(|statement| pool.share(statement)).collect(), ..self }
    }

    pub fn of(statements: Vec<Statement>) -> Self {
        let mut closer = vec![None; statements.len()];
        let mut parent = Vec::with_capacity(statements.len() + 1);
        let mut open: Vec<usize> = Vec::new();
        for (index, statement) in statements.iter().enumerate() {
            parent.push(open.last().copied());
            for token in statement.code().filter(|token| token.kind == Kind::Punctuation) {
                if token.is("{") {
                    open.push(index);
                } else if token.is("}")
                    && let Some(opener) = open.pop()
                {
                    closer[opener] = (opener < index).then_some(index);
                }
            }
        }
        parent.push(open.last().copied());
        Self { statements, tail: Vec::new(), closer, parent }
    }

    pub fn len(&self) -> usize {
        self.statements.len()
    }

    /// The openers of the blocks around a place, innermost first.
    pub fn enclosing(&self, place: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parent[place], |&opener| self.parent[opener])
    }

    /// The opener of the function around a place.
    pub fn function_at(&self, place: usize) -> Option<usize> {
        self.enclosing(place).filter(|&opener| self.statements[opener].code().any(|token| token.is(")"))).last()
    }

    /// Whether a statement opens a block that means the same wherever it stands among its neighbours.
    pub fn opens_definition(&self, index: usize) -> bool {
        let statement = &self.statements[index];
        self.closer[index].is_some()
            && !statement.starts_with("namespace")
            && statement.names().next().is_some()
            && (statement.starts_with("case") || self.function_at(index).is_none())
    }
}

impl std::ops::Index<usize> for Source {
    type Output = Statement;

    fn index(&self, index: usize) -> &Statement {
        &self.statements[index]
    }
}

fn goes_on(statement: &Statement, rest: &[u8]) -> bool {
    let mut code = statement.code().rev().skip_while(|token| token.is("\\"));
    let (Some(last), Some(_)) = (code.next(), code.next()) else { return false };
    if last.is("{") {
        return false;
    }
    let next = lines(rest).next().unwrap_or_default().trim_ascii_start();
    statement.balance("(", ")") > 0
        || ["=", "==", "!=", "+", "-", "*", "|", "&", "&&", "||", "?", "::", "->"].iter().any(|text| last.is(text))
        || (last.is(":") && statement.code().any(|token| token.is("?")))
        || [&b"? "[..], b": ", b"->", b"<< "].iter().any(|start| next.starts_with(start) && !last.is(";"))
}
