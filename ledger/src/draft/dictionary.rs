//! How the port says what its sibling says, learned from the statements that stand for one another.
//!
//! Names (registers, constants) are translated by vote. What a statement calls, and how, is
//! translated by analogy with the most similar statements that the port has already translated.

use std::collections::{BTreeMap, HashMap};

use super::align::{Alignment, Bag, token_pairs};
use super::source::Source;
use super::splice::splice;
use super::statement::{Folded, Key, Kind, Statement, Token, key_of};

/// A call that the port leaves as it is this often needs no translation.
const USUALLY: f32 = 0.9;
/// The share of the votes that makes a translation sure.
const CLEAR_MAJORITY: f32 = 0.7;
/// A word is translated from afar only if this share of its uses have a counterpart to learn from.
const MIN_COVERAGE: f32 = 0.3;
/// How many of the most similar examples vote.
const VOTERS: usize = 12;
/// A longer run of statements without a counterpart is a feature that the port lacks, not a way of speaking.
const MAX_REWORDED_RUN: usize = 3;

/// Votes on how the port spells one word.
type Votes = BTreeMap<Vec<u8>, f32>;

/// Votes for each of the sibling's words.
#[derive(Debug, Default)]
pub struct Spellings(HashMap<(Kind, Key), Votes>);

impl Spellings {
    /// Counts the words that stand in the same place in two versions of a statement.
    pub fn observe(&mut self, sibling: &Statement, port: &Statement, weight: f32) {
        for (s, p) in word_pairs(sibling, port) {
            let (word, spelling) = (&sibling.tokens[s], port.spelling(&port.tokens[p]));
            let votes = self.0.entry((word.kind, word.key)).or_default();
            match votes.get_mut(spelling) {
                Some(count) => *count += weight,
                None => _ = votes.insert(spelling.to_vec(), weight),
            }
        }
    }

    fn of(&self, word: &Token) -> impl Iterator<Item = (&[u8], f32)> + Clone {
        self.0.get(&(word.kind, word.key)).into_iter().flatten().map(|(spelling, &count)| (&spelling[..], count))
    }
}

fn word_pairs(sibling: &Statement, port: &Statement) -> Vec<(usize, usize)> {
    let mut pairs = match sibling.key == port.key {
        true => (0..sibling.tokens.len().min(port.tokens.len())).map(|index| (index, index)).collect(),
        false => token_pairs(sibling, port),
    };
    // A word that is the only one left between two matches is a translation; among leftovers it is a guess.
    let is_hemmed_in = |at: usize| {
        let (s, p) = pairs[at];
        let next = pairs.get(at + 1).copied().unwrap_or((sibling.tokens.len(), port.tokens.len()));
        let follows = at.checked_sub(1).map_or((s, p) == (0, 0), |before| pairs[before] == (s - 1, p - 1));
        follows && (next == (s + 1, p + 1) || sibling.tokens[s].kind == Kind::Callee)
    };
    let keep: Vec<bool> = (0..pairs.len())
        .map(|at| {
            let (word, other) = (&sibling.tokens[pairs[at].0], &port.tokens[pairs[at].1]);
            !matches!(word.kind, Kind::Punctuation | Kind::Literal) && (word.key == other.key || is_hemmed_in(at))
        })
        .collect();
    let mut keep = keep.into_iter();
    pairs.retain(|_| keep.next() == Some(true));
    pairs
}

/// A statement of the sibling's and what the port made of it.
#[derive(Debug)]
struct Example {
    bag: Bag,
    shape: Key,
    /// The sibling's statement in the port's operands, and the port's. `None` if the port has nothing like it.
    versions: Option<(Folded, Folded)>,
    is_unchanged: bool,
    count: f32,
}

/// The examples that call one thing.
#[derive(Debug, Default)]
struct Usage {
    examples: BTreeMap<(Key, Option<Key>), Example>,
    unchanged: f32,
    total: f32,
}

#[derive(Debug, Default)]
pub struct Dictionary {
    spellings: Spellings,
    usages: HashMap<Key, Usage>,
    /// The words that the port mostly spells otherwise.
    glossary: HashMap<(Kind, Key), Vec<u8>>,
    /// How often the sibling uses each operand.
    uses: HashMap<Key, f32>,
    /// The presumption that the port says a thing just as the sibling does: near 1 for a close copy, else near 0.
    kinship: f32,
}

pub struct Translation {
    pub statement: Statement,
    /// The word whose translation is a guess.
    pub unsure: Option<String>,
}

/// A dictionary in the making.
#[derive(Default)]
pub struct Learner {
    dictionary: Dictionary,
    /// How many calls have a counterpart, and how many of those are the same in it.
    paired: f32,
    identical: f32,
}

impl Learner {
    /// Learns from a file of the sibling's and its counterpart.
    pub fn study(&mut self, sibling: &Source, port: &Source) {
        let partners = Alignment::roughly(sibling, port).right_of;
        self.dictionary.learn_file(sibling, port, &partners);
        for (statement, partner) in sibling.statements.iter().zip(partners) {
            if let Some(partner) = partner.filter(|_| statement.head().is_some()) {
                self.paired += 1.0;
                self.identical += f32::from(statement.key == port[partner].key);
            }
        }
    }

    pub fn finish(self) -> Dictionary {
        let usual = |(&word, votes): (&(Kind, Key), &Votes)| {
            let (spelling, share) = elect(votes.iter().map(|(spelling, &count)| (spelling, count)))?;
            (key_of(spelling) != word.1 && share > 0.5 && votes[spelling] > 1.0).then(|| (word, spelling.clone()))
        };
        let glossary = self.dictionary.spellings.0.iter().filter_map(usual).collect();
        Dictionary { glossary, kinship: (self.identical / (self.paired + 1.0)).powi(10), ..self.dictionary }
    }
}

impl Dictionary {
    /// A quick word-for-word translation, good enough to find a statement's counterpart by.
    pub fn gloss(&self, source: &Source) -> Source {
        let spelling = |_, word: &Token| self.glossary.get(&(word.kind, word.key)).map(Vec::as_slice);
        Source::of(source.statements.iter().map(|statement| statement.respelled(spelling)).collect())
    }

    /// Whether two statements call the same thing, or things that stand for one another in more places than this.
    pub fn knows_as_one(&self, sibling: &Statement, port: &Statement) -> bool {
        let (Some(callee), Some(other)) = (sibling.head(), port.head()) else { return true };
        let votes = self.spellings.0.get(&(Kind::Callee, callee));
        callee == other
            || votes.into_iter().flatten().any(|(spelling, &count)| key_of(spelling) == other && count > 1.0)
    }

    fn learn_file(&mut self, sibling: &Source, port: &Source, partners: &[Option<usize>]) {
        for name in sibling.statements.iter().flat_map(Statement::names) {
            *self.uses.entry(name.key).or_default() += 1.0;
        }
        let mut index = 0;
        for run in partners.chunk_by(|a, b| a.is_some() == b.is_some()) {
            for partner in run {
                if partner.is_some() || run.len() <= MAX_REWORDED_RUN {
                    self.learn_statement(&sibling[index], partner.map(|partner| &port[partner]));
                }
                index += 1;
            }
        }
    }

    fn learn_statement(&mut self, sibling: &Statement, port: Option<&Statement>) {
        if let Some(port) = port {
            self.spellings.observe(sibling, port, 1.0);
        }
        let Some(head) = sibling.head() else { return };
        let usage = self.usages.entry(head).or_default();
        let example = usage.examples.entry((sibling.key, port.map(|port| port.key))).or_insert_with(|| {
            let versions = port.map(|port| (in_operands_of(sibling, port).without_comment(), port.without_comment()));
            Example {
                bag: Bag::of(sibling),
                shape: shape(sibling),
                is_unchanged: versions.as_ref().is_some_and(|(before, after)| before.key == after.key),
                versions: versions.map(|(before, after)| (before.fold(), after.fold())),
                count: 0.0,
            }
        });
        example.count += 1.0;
        usage.total += 1.0;
        usage.unchanged += f32::from(example.is_unchanged);
    }

    /// Translates operands and the words of comments. What `nearby` statements do counts for most.
    pub fn translate_operands(&self, statement: &Statement, nearby: &Spellings) -> Translation {
        let mut unsure = None;
        let translated = statement.respelled(|_, word| {
            let own = statement.spelling(word);
            // A word that two comments happen to differ in is no translation.
            let is_term = word.kind == Kind::Prose && self.glossary.contains_key(&(word.kind, word.key));
            if word.kind != Kind::Operand && !is_term {
                return None;
            }
            let seen: f32 = self.spellings.of(word).map(|(_, count)| count).sum();
            // Everything seen elsewhere weighs as much as one statement close by, and less if it is little.
            let is_covered = seen >= MIN_COVERAGE * self.uses.get(&word.key).copied().unwrap_or(0.0);
            let everywhere = self.spellings.of(word).filter(|_| is_covered || is_term);
            let everywhere = everywhere.map(|(spelling, count)| (spelling, count / (seen + 1.0)));
            let inertia = 1.0 / (seen + 1.0) + 2.0 * self.kinship;
            let (spelling, share) = elect(everywhere.chain(nearby.of(word)).chain([(own, inertia)]))?;
            if share < CLEAR_MAJORITY && word.kind == Kind::Operand {
                unsure.get_or_insert_with(|| String::from_utf8_lossy(own).into_owned());
            }
            (spelling != own).then_some(spelling)
        });
        Translation { statement: translated, unsure }
    }

    pub fn translate(&self, statement: &Statement, nearby: &Spellings) -> Translation {
        let plain = self.translate_operands(statement, nearby);
        let usage = statement.head().and_then(|head| self.usages.get(&head));
        let Some(usage) = usage.filter(|usage| usage.unchanged < USUALLY * usage.total) else { return plain };

        let (bag, shape) = (Bag::of(statement), shape(statement));
        let closeness = |example: &Example| example.bag.likeness(&bag) * if example.shape == shape { 1.0 } else { 0.6 };
        let mut voters: Vec<_> = usage.examples.values().map(|example| (closeness(example), example)).collect();
        voters.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ballots: Vec<(Option<Statement>, f32)> = (voters.iter())
            .filter_map(|(closeness, example)| {
                let weight = closeness.powi(6) * example.count.sqrt();
                match &example.versions {
                    Some((before, after)) => {
                        Some((Some(splice(&before.unfold(), &after.unfold(), &plain.statement)?), weight))
                    }
                    None => Some((None, weight * (1.0 - self.kinship))),
                }
            })
            .take(VOTERS)
            .chain([(Some(plain.statement.clone()), self.kinship)])
            .collect();
        let cast = ballots.iter().filter_map(|(choice, weight)| Some((choice.as_ref()?.key, *weight)));
        let winner = elect(cast).map(|(key, _)| key);
        let supporters = || ballots.iter().filter(|(choice, _)| choice.as_ref().is_some_and(|c| Some(c.key) == winner));
        let support = supporters().map(|(_, weight)| weight).sum::<f32>();
        let translated = supporters().find_map(|(choice, _)| choice.clone()).unwrap_or_else(|| plain.statement.clone());
        let is_reworded = translated.key != plain.statement.key;
        let is_sure = support > CLEAR_MAJORITY * ballots.iter().map(|(_, weight)| weight).sum::<f32>()
            && (!is_reworded || support >= 0.25);
        let is_keyword =
            |name: &&Token| ["if", "else", "for", "while", "switch", "return"].iter().any(|word| name.is(word));
        let names = statement.names().filter(|name| !is_keyword(name));
        let callee = names.min_by_key(|name| name.kind).or(statement.names().next()).filter(|_| !is_sure);
        let unsure = callee.map(|callee| String::from_utf8_lossy(statement.spelling(callee)).into_owned());
        Translation { statement: translated, unsure: unsure.or(plain.unsure) }
    }
}

/// The choice with the most votes, and its share of them.
fn elect<T: Ord + Copy>(votes: impl Iterator<Item = (T, f32)>) -> Option<(T, f32)> {
    let mut tally = BTreeMap::new();
    for (choice, weight) in votes {
        *tally.entry(choice).or_insert(0.0) += weight;
    }
    let total: f32 = tally.values().sum();
    tally.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(choice, weight)| (choice, weight / total))
}

/// `sibling` with the operands that `port` has in the same places.
fn in_operands_of(sibling: &Statement, port: &Statement) -> Statement {
    if sibling.key == port.key {
        return sibling.clone();
    }
    let pairs = word_pairs(sibling, port);
    sibling.respelled(|index, word| {
        let &(_, other) = pairs.iter().find(|pair| pair.0 == index && word.kind == Kind::Operand)?;
        Some(port.spelling(&port.tokens[other]))
    })
}

/// The kinds of a call's arguments, which choose between overloads and between a mnemonic's forms.
pub fn shape(statement: &Statement) -> Key {
    let (mut depth, mut shape, mut starts_argument) = (0, 0, false);
    let is_qualifier = |index: usize| {
        let after = &statement.tokens[index + 1..];
        matches!(after, [colons, name, ..] if colons.is("::") && name.kind == Kind::Callee)
    };
    for (index, token) in statement.tokens.iter().enumerate().filter(|(_, token)| token.kind != Kind::Prose) {
        let part = match token.kind {
            Kind::Callee if depth <= 1 || starts_argument => token.key,
            Kind::Operand if starts_argument && is_qualifier(index) => token.key,
            Kind::Punctuation if depth <= 1 => token.key,
            kind if depth <= 1 => kind as Key + 1,
            _ => 0,
        };
        if part != 0 {
            shape = Key::rotate_left(shape, 7) ^ part;
        }
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        starts_argument = depth == 2 && token.is("(");
    }
    shape
}
