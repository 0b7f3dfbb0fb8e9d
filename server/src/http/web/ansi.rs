//! Turns a terminal's colours into classes, and drops its other escapes.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

const COLOURS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    colour: Option<&'static str>,
    weight: Option<&'static str>,
}

impl Style {
    /// Empty for plain text.
    pub fn classes(&self) -> String {
        match (self.colour, self.weight) {
            (Some(colour), Some(weight)) => format!("{colour} {weight}"),
            (colour, weight) => colour.or(weight).unwrap_or_default().to_owned(),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Piece {
    pub style: Style,
    pub text: String,
}

/// Colours carry over from line to line. An unfinished escape does not, so it cannot hide the rest of a log.
#[derive(Default)]
pub struct Painter {
    style: Style,
    pieces: Vec<Piece>,
}

impl Painter {
    pub fn line(&mut self, line: &[u8]) -> Vec<Piece> {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches(['\r', '\n']);
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        for byte in line.bytes() {
            parser.advance(self, byte);
        }
        std::mem::take(&mut self.pieces)
    }
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        match self.pieces.last_mut() {
            Some(piece) if piece.style == self.style => piece.text.push(c),
            _ => self.pieces.push(Piece { style: self.style, text: c.into() }),
        }
    }

    fn execute(&mut self, byte: u8) {
        // What a carriage return would have overwritten stays readable.
        self.print(if byte == b'\r' { '\n' } else { byte.into() });
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().filter(|_| action == b'm');
        while let Some(code) = codes.next() {
            match *code {
                [0] => self.style = Style::default(),
                [1] => self.style.weight = Some("bold"),
                [2] => self.style.weight = Some("faint"),
                [22] => self.style.weight = None,
                [code @ (30..=37 | 90..=97)] => self.style.colour = Some(COLOURS[usize::from(code % 10)]),
                [39] => self.style.colour = None,
                // The numbers of a palette or RGB colour must not be taken for codes.
                [38 | 48 | 58] => {
                    let numbers = if codes.next() == Some(&[2]) { 3 } else { 1 };
                    codes.nth(numbers - 1);
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn painted(painter: &mut Painter, line: &[u8]) -> String {
        painter.line(line).iter().map(|piece| format!("[{}]{}", piece.style.classes(), piece.text)).collect()
    }

    #[test]
    fn colours_become_classes_and_outlast_a_line() {
        let painter = &mut Painter::default();
        assert_eq!(painted(painter, b"a.c: \x1b[01;31m\x1b[Kerror:\r\n"), "[]a.c: [red bold]error:");
        assert_eq!(painted(painter, b"still\x1b[m \x1b[38;2;1;31;32mrgb"), "[red bold]still[] rgb");
    }

    #[test]
    fn an_unfinished_escape_ends_with_its_line() {
        let painter = &mut Painter::default();
        assert_eq!(painted(painter, b"caf\xe9\x1b[2J\x1b]0;title"), "[]caf\u{fffd}");
        assert_eq!(painted(painter, "né".as_bytes()), "[]né");
    }
}
