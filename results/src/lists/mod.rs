//! Lists of disabled tests: V8 `.status` files, OpenJDK ProblemLists, and what people record in Portbot.

mod build_flags;
mod condition;
mod diagnostic;
mod edit;
mod evaluator;
mod expectations;
mod finder;
mod list;
mod platform;
mod problem_list;
mod recorded;
mod rule;
mod status;
mod status_edit;
mod text;
mod tokens;

pub use build_flags::BuildFlags;
pub use diagnostic::{ListError, MAX_RULES, Warning};
pub use edit::{Change, EditError, edit};
pub use evaluator::ListEvaluator;
pub use expectations::{Expectations, spellings, unmatched};
pub use finder::ListFinder;
pub use list::{List, MAX_LIST_BYTES};
pub use platform::Platform;
pub use recorded::apply_recorded;
pub use rule::{Expect, Modifier, Rule};
