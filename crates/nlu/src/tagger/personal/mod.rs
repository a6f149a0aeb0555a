//! Finds every person's name and street address in a text, with no question to go by.
//!
//! It reads from left to right, and gives each word the likeliest of three labels. The sentences that it learns from
//! are in `training/personal`.

mod features;
mod lists;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use self::features::Message;
pub use self::lists::Lists;
use super::lexicon;
use crate::learned::{Example, Feature, Weights};
use crate::text::is_unspaced;

static WEIGHTS: Weights = Weights::from_bytes(include_bytes!("../../../weights/personal.bin"));
static LISTS: Lists = Lists::from_bytes(include_bytes!("../../../weights/personal-lists.bin"));

/// The most words after a word that its label depends on.
pub const LOOKAHEAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Personal {
    /// Without titles.
    Name,
    /// The street, the number and the flat, without the town or the postcode.
    Address,
}

impl Personal {
    const ALL: [Personal; 2] = [Personal::Name, Personal::Address];

    fn marks(self, features: &[Feature]) -> impl Iterator<Item = Feature> {
        features.iter().map(move |feature| feature.with_number(self as u64))
    }
}

/// In text order, as byte ranges.
pub fn find(text: &str) -> Vec<(Personal, Range<usize>)> {
    let text = without_unspaced(text);
    let message = Message::new(&text, LISTS, || false);
    let mut names = HashSet::new();
    label(&message, |at, kinds, features| {
        let scores = kinds.iter().map(|kind| (*kind, WEIGHTS.score(kind.marks(features))));
        let best = scores.filter(|(_, score)| *score > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(kind, _)| kind);
        let key = message.words[at].key;
        if best == Some(Personal::Name) && message.is_distinctive(at) {
            names.insert(key);
        }
        best.or(names.contains(&key).then_some(Personal::Name).filter(|name| kinds.contains(name)))
    })
}

/// Whether any word could be part of a name. Most short replies have none, and this is quick to learn.
pub fn may_have_name(text: &str) -> bool {
    let message = Message::new(text, LISTS, || false);
    (0..message.words.len()).any(|at| message.can_open(Personal::Name, at))
}

/// The name in words that are known to give one: without the titles before it, or any Chinese and the like around it.
pub fn name_in(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let written = without_unspaced(&text[range.clone()]);
    let message = Message::new(&written, LISTS, || false);
    let Some(last) = message.words.last() else { return Some(range) };
    let first = (0..message.words.len()).find(|at| !message.is_title(*at))?;
    Some(range.start + message.words[first].range.start..range.start + last.range.end)
}

/// Also "Will" and "May", which this tagger's own list leaves out.
pub fn is_given_name(word: &str) -> bool {
    let key = lexicon::key(word);
    LISTS.of(key) & lists::GIVEN_NAME != 0 || lexicon::look_up(key).tags & lexicon::GIVEN_NAME != 0
}

/// In any of the languages, as "will" and "rose" are.
pub fn is_everyday_word(word: &str) -> bool {
    LISTS.of(lexicon::key(word)) & (lists::WORD | lists::FOREIGN) != 0
}

/// Whether it is an everyday word, a name, a place or a brand.
pub(crate) fn is_listed_word(word: &str) -> bool {
    LISTS.of(lexicon::key(word)) != 0
}

/// For training: one example for each word that is scored. `chance` is true with the probability that it is given.
pub fn examples(
    text: &str,
    values: &[(Personal, Range<usize>)],
    lists: Lists,
    mut chance: impl FnMut(f64) -> bool,
) -> Vec<Example> {
    /// The shares of rare words that are treated as unlisted, and of features that are hidden.
    const FORGOTTEN: f64 = 0.15;
    const DROPOUT: f64 = 0.3;
    let text = without_unspaced(text);
    let message = Message::new(&text, lists, || chance(FORGOTTEN));
    let mut examples = Vec::new();
    label(&message, |at, kinds, features| {
        let value = values.iter().find(|(_, range)| range.contains(&message.words[at].range.start));
        let right = value.and_then(|(kind, _)| kinds.iter().position(|allowed| allowed == kind));
        let kept = Vec::from_iter(features.iter().copied().filter(|_| !chance(DROPOUT)));
        let candidates = kinds.iter().map(|kind| kind.marks(&kept).collect()).chain([Vec::new()]).collect();
        examples.push(Example { candidates, right: right.unwrap_or(kinds.len()) });
        right.map(|right| kinds[right])
    });
    examples
}

/// `choose` is given a word's index, the kinds that it could be, and its features.
fn label(
    message: &Message,
    mut choose: impl FnMut(usize, &[Personal], &[Feature]) -> Option<Personal>,
) -> Vec<(Personal, Range<usize>)> {
    let mut runs: Vec<(Personal, Range<usize>)> = Vec::new();
    let (mut features, mut kinds) = (Vec::new(), Vec::new());
    for at in 0..message.words.len() {
        let last = runs.last().filter(|(_, run)| run.end >= at);
        if last.is_some_and(|(_, run)| run.end > at) {
            continue;
        }
        let open = last.map(|(kind, run)| (*kind, run.len()));
        let continues = |kind| open.is_some_and(|(open, _)| open == kind) && message.can_continue(kind, at);
        kinds.clear();
        kinds.extend(Personal::ALL.into_iter().filter(|kind| continues(*kind) || message.can_open(*kind, at)));
        if kinds.is_empty() {
            continue;
        }
        features.clear();
        features.reserve(128);
        message.describe(at, open, &mut features);
        match (choose(at, &kinds, &features), runs.last_mut()) {
            (Some(kind), Some((_, run))) if continues(kind) => run.end = at + 1,
            (Some(Personal::Name), _) => runs.push((Personal::Name, at..at + 1)),
            (Some(kind), _) => runs.extend(message.shortest_address(at).map(|last| (kind, at..last + 1))),
            (None, _) => {}
        }
    }
    let bytes = |run: Range<usize>| message.words[run.start].range.start..message.words[run.end - 1].range.end;
    runs.into_iter().map(|(kind, run)| (kind, bytes(run))).collect()
}

/// Chinese and the like become breaks of the same length, so that a name that touches them is a word of its own.
fn without_unspaced(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || !text.contains(is_unspaced) {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unspaced(c) {
            spaced.extend(std::iter::repeat_n('\n', c.len_utf8()));
        } else {
            spaced.push(c);
        }
    }
    spaced.into()
}
