//! Does to one of the port's statements what the origin did to the sibling's version of it.

use super::dictionary::{Dictionary, Spellings, Translation, shape};
use super::marks::Doubt;
use super::splice::splice;
use super::statement::Statement;

/// The statement itself says more about its names than any of its neighbours.
const OWN_WEIGHT: f32 = 3.0;

pub fn rewritten(
    dictionary: &Dictionary,
    mut nearby: Spellings,
    base: &Statement,
    theirs: &Statement,
    ours: &Statement,
) -> (Statement, Option<Doubt>) {
    nearby.observe(base, ours, OWN_WEIGHT);
    let (statement, doubt) = merged(dictionary, &nearby, base, theirs, ours);
    let mut statement = statement.shifted(base.indent(), ours.indent());
    statement = statement.with_lead(if ours.lead == base.lead { &theirs.lead } else { &ours.lead });
    // Two statements can look alike by their arguments alone.
    let is_chance_pair = !base.has_same_code(theirs) && !dictionary.knows_as_one(base, ours);
    (statement, doubt.or(is_chance_pair.then_some(Doubt::Diverged)))
}

fn merged(
    dictionary: &Dictionary,
    nearby: &Spellings,
    base: &Statement,
    theirs: &Statement,
    ours: &Statement,
) -> (Statement, Option<Doubt>) {
    let before = dictionary.translate_operands(base, nearby).statement;
    let Translation { statement: after, unsure } = dictionary.translate_operands(theirs, nearby);
    let is_new = |name: &String| base.names().all(|old| base.spelling(old) != name.as_bytes());
    let operand_doubt = unsure.filter(is_new).map(Doubt::Guess);
    let spliced = splice(&before, ours, &after);
    let is_same_call = base.head() == theirs.head();
    if let Some(spliced) = spliced.as_ref().filter(|_| is_same_call && shape(base) == shape(theirs)) {
        return (spliced.clone(), operand_doubt);
    }
    if ours.is_comment() {
        return (after, None);
    }

    // The call took another form, so the port's word for it may be another too.
    let Translation { statement: afresh, unsure } = dictionary.translate(theirs, nearby);
    let is_reworded = afresh.key != after.key;
    let has_nothing_to_keep = before.has_same_code(ours)
        || afresh.has_same_code(ours)
        || ((!is_same_call || is_reworded) && dictionary.translate(base, nearby).statement.has_same_code(ours));
    match spliced {
        Some(spliced) if !has_nothing_to_keep => (spliced, operand_doubt),
        Some(spliced) if before.key != ours.key && (!is_reworded || afresh.key == spliced.key) => {
            (spliced, operand_doubt)
        }
        _ if has_nothing_to_keep => (afresh, unsure.map(Doubt::Guess)),
        _ => (afresh, Some(Doubt::Clash)),
    }
}

/// Repeats on `statement` what the origin did to the white space of a statement that it otherwise left alone.
pub fn laid_out(statement: &Statement, base: &Statement, theirs: &Statement, ours: &Statement) -> Statement {
    let mut statement = match ours.text == base.text {
        true => statement.with_text(&theirs.text),
        false => statement.shifted(base.indent(), theirs.indent()),
    };
    if ours.lead == base.lead {
        statement = statement.with_lead(&theirs.lead);
    }
    statement
}
