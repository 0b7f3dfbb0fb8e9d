//! A merged file, and how the places in it that need a person are marked.

use portbot_model::text::one_line;

use super::statement::{Statement, lines};

const OPENING: &str = "<<<<<<< portbot:";

/// Whether a file still holds a place that a draft left for a person.
pub fn has_marks(file: &[u8]) -> bool {
    lines(file).any(|line| line.starts_with(OPENING.as_bytes()))
}

/// Why a place needs a person.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("the port has its own version of the code that changed")]
    Diverged,
    #[error("the port changed the same part of this statement in its own way")]
    Clash,
    #[error("this would delete code that only the port has")]
    OwnCode,
    #[error("the port never calls `{0}` with this many arguments")]
    Arity(String),
    #[error("this is much like a statement that the origin changed, and may need the same")]
    Lookalike,
    #[error("the origin changed code that the port does without, so nothing may be needed here")]
    Lacks,
    #[error("the port has lines of its own next to this change, which may depend on it")]
    OwnNeighbour,
    #[error("the origin also edited {0} for this file, and the port may need the same")]
    Listed(String),

    #[error("the port has code of its own here, and the new code could go before or after it")]
    Order,
    #[error("the port seems to have some of this already")]
    PartlyThere,
    #[error("`{0}` is foreign to the port")]
    Foreign(String),
    #[error("the translation of `{0}` is a guess")]
    Guess(String),
    #[error("the port still uses `{0}`, which the origin did away with")]
    Retired(String),
    #[error("the braces no longer match")]
    Unbalanced,
    #[error("the port's file differs from its sibling's, and cannot be merged as text")]
    NotText,
    #[error("the origin deleted this file, but the port's is mostly its own")]
    OwnFile,
    #[error("{0} also changed, in another way, and that change is not carried")]
    NotCarried(String),
    #[error("the port has no counterpart of the code that changed")]
    NoCounterpart,
    #[error("the origin changes no other port's files, so there is nothing to carry")]
    NoSibling,
}

/// One statement of the port's file, before and after the draft.
#[derive(Debug, Clone)]
pub struct Slot {
    pub old: Option<Statement>,
    pub new: Option<Statement>,
    pub doubt: Option<Doubt>,
}

impl Slot {
    pub fn kept(statement: &Statement) -> Self {
        Self { old: Some(statement.clone()), new: Some(statement.clone()), doubt: None }
    }

    pub fn holds(&self, statement: &Statement) -> bool {
        self.new.as_ref().is_some_and(|new| new.key == statement.key)
    }

    pub fn is_changed(&self) -> bool {
        self.old.as_ref().map(|old| old.key) != self.new.as_ref().map(|new| new.key)
    }

    /// Keeps the first doubt, which is the cause of any later one.
    pub fn doubt(&mut self, doubt: Doubt) {
        self.doubt.get_or_insert(doubt);
    }
}

/// Writes the file, and lists the line and the reason of each mark.
///
/// A stretch of changes with a doubt in it is set out like a git conflict, the port's lines above the
/// best guess, so that editors offer to choose and compilers refuse it.
pub fn render(slots: &[Slot], source: &str) -> (Vec<u8>, Vec<(usize, String)>) {
    let (mut text, mut places) = (Vec::new(), Vec::new());
    let is_settled = |slot: &Slot| !slot.is_changed() && slot.doubt.is_none();
    for run in slots.chunk_by(|a, b| is_settled(a) == is_settled(b)) {
        let side = |pick: fn(&Slot) -> Option<&Statement>| {
            run.iter().filter_map(pick).flat_map(|statement| [&statement.lead[..], &statement.text]).collect::<Vec<_>>()
        };
        let guess = side(|slot| slot.new.as_ref()).concat();
        let mut reasons: Vec<String> = Vec::new();
        for reason in run.iter().filter_map(|slot| slot.doubt.as_ref()).map(Doubt::to_string) {
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        if reasons.is_empty() {
            text.extend(guess);
            continue;
        }
        let why = summary(&reasons);
        let mark = mark(&why, &side(|slot| slot.old.as_ref()).concat(), &guess, source);
        places.push((memchr::memchr_iter(b'\n', &text).count() + 1, why));
        text.extend(mark);
    }
    (text, places)
}

fn summary(reasons: &[String]) -> String {
    const SHOWN: usize = 3;
    match reasons.len().saturating_sub(SHOWN) {
        0 => reasons.join("; "),
        more => format!("{}; and {more} more", reasons[..SHOWN].join("; ")),
    }
}

pub fn mark(why: &str, old: &[u8], guess: &[u8], source: &str) -> Vec<u8> {
    let source = one_line(source);
    let (opening, closing) = (format!("{OPENING} {why}\n"), format!(">>>>>>> drafted from {source}\n"));
    [opening.as_bytes(), old, b"=======\n", guess, closing.as_bytes()].concat()
}
