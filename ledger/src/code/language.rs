//! The comments, strings and definitions of the languages that backends are written in.
//!
//! A parser such as tree-sitter would read each version of each file whole, and has no grammar for DynASM, ISLE or
//! HotSpot's `.ad` files. These rules read only the lines around a change.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

/// How far back the start of a block comment is looked for.
const MAX_COMMENT_BYTES: usize = 32 << 10;
/// Less where comments nest, since all of it is then read for each hunk.
const MAX_NESTED_BYTES: usize = 4 << 10;

#[derive(Debug, Clone)]
pub(crate) struct Language {
    extensions: &'static [&'static str],
    line_comments: &'static [&'static str],
    /// What opens and what closes a comment that may span lines.
    block_comment: Option<[&'static str; 2]>,
    comments_nest: bool,
    quotes: &'static [u8],
    /// Matches a line that starts a definition. The last group that took part is its name.
    definition: Regex,
    /// Whether a definition may be indented, as a method is.
    indents_definitions: bool,
}

/// A macro, a type, or a function's head. In `TEST(name)` and the like, the name is the argument.
const C_DEFINITION: &str = r"^(?:\#\s*define\s+(\w+)
    | [A-Z_]+\(\s*([A-Za-z_]\w*)[^;]*$
    | (?:[A-Za-z_][^(=;]*?[\s*&])?? ((?:\w+::)*[A-Za-z_~]\w*) \s*\( (?:[^;]*|.*\{.*)$
    | (?:typedef\s+)?(?:class|struct|enum|union)\s+(?:class\s+)?(?:[A-Z0-9_]+\s+)?(\w+)[^;]*$)";

static C: LazyLock<Language> = LazyLock::new(|| Language {
    extensions: &[],
    line_comments: &["//"],
    block_comment: Some(["/*", "*/"]),
    comments_nest: false,
    quotes: b"\"",
    definition: definition(C_DEFINITION),
    indents_definitions: false,
});

static OTHERS: LazyLock<Vec<Language>> = LazyLock::new(|| {
    let like_c =
        |extensions, starts: &str| Language { extensions, definition: definition(starts), ..Language::clone(&C) };
    let indented = |extensions, starts| Language { indents_definitions: true, ..like_c(extensions, starts) };
    let label = r"^(?:([A-Za-z_]\w{2,}): | \s*\.macro\s+(\w+) | \#\s*define\s+(\w+) | (\w+)\s+PROC\b
        | \s*(?:[A-Z_]*(?:FUNC|FUNCTION|ENTRY|ENTRY_POINT)|TEXT)[\s(·]+(\w+))";
    let dynasm = r"^\s*(?:\|->(\w+): | \|\.(?:macro|ffunc\w*)\s+(\w+) | case\s+(BC_\w+))";
    vec![
        indented(
            &["rs", "zig"],
            r#"^\s*(?:(?:pub(?:\(\w+\))?|const|unsafe|async|extern|inline|"C")\s+)*(?:fn|enum|struct|macro_rules!)\s+(\w+)"#,
        ),
        indented(
            &["java", "cs", "kt", "scala"],
            r"^\s*(?:public|protected|private|internal|static|override|fun|def)\s(?:[^(=;]*\s)?(\w+)\([^;]*$",
        ),
        indented(&["js", "mjs", "ts", "tq"], r"^\s*(?:\w+\s+)*?(?:function|macro|builtin|class)\s+(\w+)"),
        indented(&["dasc"], &format!("{dynasm}|{C_DEFINITION}")),
        Language { quotes: b"\"`", ..like_c(&["go"], r"^(?:func\s+(?:\([^)]*\)\s*)?|type\s+)(\w+)") },
        Language { line_comments: &["//", "# ", "@ "], ..indented(&["s", "sx"], label) },
        Language { line_comments: &[";"], ..indented(&["asm", "nasm", "masm"], label) },
        Language {
            line_comments: &[],
            block_comment: Some(["(*", "*)"]),
            comments_nest: true,
            ..indented(
                &["ml", "mli", "mlp", "mll", "sml", "v"],
                r"^(?:let(?:\s+rec)?|and|val|type|fun|Definition|Fixpoint|Lemma|Theorem|\ {0,2}method!?(?:\s+private)?)\s+(\w+)",
            )
        },
        Language {
            line_comments: &["--"],
            block_comment: Some(["--[[", "]]"]),
            quotes: b"\"'",
            ..like_c(
                &["lua"],
                r"^(?:local\s+)?(?:function\s+(?:\w+[.:])?(\w+) | (?:\w+\.)?(\w+)\s*=\s*(?:function\b|\{))",
            )
        },
        Language {
            line_comments: &["--"],
            block_comment: Some(["{-", "-}"]),
            comments_nest: true,
            ..like_c(&["hs"], r"^(?:(\w+)\s*:: | data\s+(\w+))")
        },
        Language {
            line_comments: &[";"],
            block_comment: Some(["#|", "|#"]),
            ..like_c(
                &["isle", "lisp", "scm", "ss", "rkt", "el", "md"],
                // A rule that lowers an instruction is named after the instruction.
                r#"^\((?:rule(?:\s+[\w-]+){0,2}\s+\( (?:lower\s+\( (?:has_type\s+(?:[^\s(]+|\((?:[^()]|\([^()]*\))*\))\s+\()?)?
                    | (?:decl(?:\s+(?:pure|multi|partial|rec))*|type|def[\w-]*)\s+[("]?)([\w*-]+)"#,
            )
        },
        Language { line_comments: &["%"], block_comment: None, ..like_c(&["erl", "hrl"], r"^([a-z]\w*)\(") },
        Language {
            line_comments: &["#"],
            block_comment: Some(["\"\"\"", "\"\"\""]),
            quotes: b"\"'",
            ..indented(
                &["py", "sh", "rb", "pl", "gn", "gni", "gyp", "gypi", "cmake", "mk", "toml", "yml", "yaml", "tab"],
                r"^\s*(?:def|class|sub|macro)\s+(\w+)",
            )
        },
    ]
});

/// In assembly, `# ` starts a comment unless the C preprocessor reads the line.
static DIRECTIVE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r"(?-u)^#\s+(?:define|undef|include|ifn?def|if|elif|else|endif|error)\b")
        .expect("a fixed pattern")
});

fn definition(starts: &str) -> Regex {
    // ASCII classes match much faster than Unicode's.
    let starts = starts.replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!("(?x){starts}")).expect("a fixed pattern")
}

impl Language {
    /// The language of a file, by its extension. Any that is not known is read as C.
    pub fn of(path: &str) -> &'static Self {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_listed = |language: &&Self| language.extensions.iter().any(|it| it.eq_ignore_ascii_case(extension));
        OTHERS.iter().find(is_listed).unwrap_or(&C)
    }

    /// The name of the function, type, macro, rule or label whose definition starts on `line`.
    pub fn definition<'a>(&self, line: &'a str) -> Option<&'a str> {
        if !self.may_define(line.as_bytes()) || !self.definition.is_match(line) {
            return None;
        }
        self.definition.captures(line)?.iter().skip(1).flatten().last().map(|name| name.as_str())
    }

    /// A quick test that spares most lines the pattern.
    pub fn may_define(&self, line: &[u8]) -> bool {
        line.first().is_some_and(|first| self.indents_definitions || !first.is_ascii_whitespace())
    }

    /// `file` with each comment replaced by blanks, so that offsets and line numbers stay.
    pub fn without_comments(&self, file: &[u8]) -> Vec<u8> {
        self.code_in(file, 0..file.len())
    }

    /// Like [`Self::without_comments`], for a `range` of whole lines.
    pub fn code_in(&self, file: &[u8], range: Range<usize>) -> Vec<u8> {
        let mut code = file[range.clone()].to_vec();
        if !code.is_empty() {
            self.blank_comments(&mut code, self.comment_depth(&file[..range.start]));
        }
        code
    }

    /// How many block comments are open at the end of `text`.
    fn comment_depth(&self, text: &[u8]) -> usize {
        let Some([open, close]) = self.block_comment else { return 0 };
        let near = text.len().saturating_sub(if self.comments_nest { MAX_NESTED_BYTES } else { MAX_COMMENT_BYTES });
        let Some(last) = memmem::find_iter(&text[near..], open).last().map(|at| near + at) else { return 0 };
        let start = if self.comments_nest {
            near
        } else if open == close {
            0
        } else if memmem::find(&text[last + open.len()..], close.as_bytes()).is_some() {
            return 0;
        } else {
            memchr::memrchr(b'\n', &text[..last]).map_or(0, |end| end + 1)
        };
        self.blank_comments(&mut text[start..].to_vec(), 0)
    }

    /// `depth` block comments are open at the start of `text`. Returns how many are open at its end.
    fn blank_comments(&self, text: &mut [u8], mut depth: usize) -> usize {
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            // Most bytes are letters or blanks, which start no comment or string.
            if depth == 0 && !rest[0].is_ascii_punctuation() {
                at += 1;
                continue;
            }
            let starts = |mark: &&str| rest[0] == mark.as_bytes()[0] && rest.starts_with(mark.as_bytes());
            let [open, close] = [0, 1].map(|end| self.block_comment.map(|marks| marks[end]).filter(starts));
            let (length, is_comment) = if let Some(close) = close.filter(|_| depth > 0) {
                depth -= 1;
                (close.len(), true)
            } else if let Some(open) = open.filter(|_| depth == 0 || self.comments_nest) {
                depth += 1;
                (open.len(), true)
            } else if depth > 0 {
                (1, true)
            } else if self.line_comments.iter().any(starts) && !DIRECTIVE.is_match(rest) {
                (memchr::memchr(b'\n', rest).unwrap_or(rest.len()), true)
            } else {
                (self.literal_length(rest).unwrap_or(1), false)
            };
            if is_comment {
                text[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            }
            at += length;
        }
        depth
    }

    /// The string literals in a line of code, with their quotes.
    pub fn strings<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let start = at + line.get(at..)?.find('"')?;
            at = start + self.literal_length(&line.as_bytes()[start..])?;
            line.get(start..at)
        })
    }

    /// The length of the string or character literal that `text` starts with. It must end on its line.
    pub fn literal_length(&self, text: &[u8]) -> Option<usize> {
        match *text {
            [quote, ..] if self.quotes.contains(&quote) => {
                let mut at = 1;
                while *text.get(at).filter(|&&byte| byte != b'\n')? != quote {
                    at += if text[at] == b'\\' { 2 } else { 1 };
                }
                Some(at + 1)
            }
            [b'\'', b'\\', _, b'\'', ..] => Some(4),
            [b'\'', _, b'\'', ..] => Some(3),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Language;

    #[test]
    fn comments_are_blanked_and_strings_are_kept() {
        for (path, text, code) in [
            ("a.c", "a /* b\nc */ '\"' \"// d\" // e", "a '\"' \"// d\""),
            ("a.ml", "a (* b (* c *) d *) e // f", "a e // f"),
            ("a.lua", "a --[[ b\nc ]] '--' -- d", "a '--'"),
            ("a.isle", "(a) ;; b", "(a)"),
            ("a.S", "# define A 1\nmov r0, #1 @ b\n# c", "# define A 1 mov r0, #1"),
            ("a.py", "a // 2 # b\n\"\"\"c\nd\"\"\" e", "a // 2 e"),
        ] {
            let blanked = String::from_utf8(Language::of(path).without_comments(text.as_bytes())).unwrap();
            assert_eq!(blanked.len(), text.len());
            assert_eq!(blanked.split_whitespace().collect::<Vec<_>>().join(" "), code);
        }
    }

    #[test]
    fn a_range_that_starts_inside_a_comment_is_read_as_one() {
        for (path, before, text) in [("a.c", "/* a\n", "b */c"), ("a.ml", "(* (* a *)\n", "b *)c")] {
            let file = [before, text].concat();
            assert_eq!(Language::of(path).code_in(file.as_bytes(), before.len()..file.len()), b"    c");
        }
    }

    #[test]
    fn definitions_are_named() {
        for (path, line, name) in [
            ("a.c", "static int *emit_add (int a) {", Some("emit_add")),
            ("a.c", "static void empty(void) {}", Some("empty")),
            ("a.c", "int declared(int a);", None),
            ("a.c", "  call(a,", None),
            ("a.cc", "void Assembler::add(Register a,", Some("Assembler::add")),
            ("a.cc", "TEST(Add) {", Some("Add")),
            ("a.h", "class V8_EXPORT Frame : public Base {", Some("Frame")),
            ("a.h", "#define SAVE(a) push(a)", Some("SAVE")),
            ("a.rs", "    pub(crate) fn emit<T>(&self) {", Some("emit")),
            ("a.java", "    public void emit(int a) {", Some("emit")),
            ("a.go", "func (c *ctxt) asmout(p *Prog) {", Some("asmout")),
            ("a.mlp", "let rec emit_instr env i =", Some("emit_instr")),
            ("a.ml", "  let local = 1 in", None),
            ("a.lua", "local function putop(ctx)", Some("putop")),
            ("a.isle", "(rule 2 (put_in_reg x)", Some("put_in_reg")),
            ("a.isle", "(rule -1 (lower (has_type (fits_in_64 ty) (iadd x y)))", Some("iadd")),
            ("a.isle", "(decl pure partial imm12 (u64) Imm12)", Some("imm12")),
            ("a.S", "FUNCTION(caml_call_gc)", Some("caml_call_gc")),
            ("a.dasc", "  |->vm_call:", Some("vm_call")),
            ("a.dasc", "  |.ffunc_1 pcall", Some("pcall")),
        ] {
            assert_eq!(Language::of(path).definition(line), name, "{line}");
        }
    }
}
