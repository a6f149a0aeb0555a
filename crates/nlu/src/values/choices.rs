//! One of a set of options: by name, by a word of its name, or by its place in the list.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pieces::Shape;
use super::tokens::{Tokens, before};
use super::vocabulary::{Role, Vocabulary};
use super::{Found, Locale, numbers, overlap};
use crate::text::{fold, is_stop_word, pattern};

type Options = [(String, Vec<String>)];

/// Makes an option into something that is not on offer.
static MODIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(?:extra|x+|super|semi|non|half)[ -]$"));

/// Shorter words are too often one letter away from another word.
const SHORTEST_WITH_A_TYPO: usize = 6;

/// Each word is compared with each name, so a long message chooses nothing from a long list.
const MOST_COMPARISONS: usize = 100_000;

/// A word of a message or of an option's name. A number is in digits, however it was written.
struct Term {
    word: String,
    range: Range<usize>,
    token: usize,
    is_number: bool,
}

fn terms(tokens: &Tokens) -> Vec<Term> {
    let mut terms = Vec::new();
    for token in 0..tokens.len() {
        match tokens[token].cardinal().filter(|_| tokens[token].shape == Shape::Word && tokens[token].is_number()) {
            Some(number) => terms.push(Term {
                word: number.to_string(),
                range: tokens[token].range.clone(),
                token,
                is_number: true,
            }),
            None => terms.extend(tokens.words(token).map(|(word, range)| Term {
                word: word.into(),
                range,
                token,
                is_number: word.starts_with(|c: char| c.is_ascii_digit()),
            })),
        }
    }
    terms
}

/// One way to say an option.
struct Name<'n> {
    value: &'n str,
    text: &'n str,
    terms: Vec<Term>,
    /// Like "no refund", which the word "refund" must not choose.
    is_negative: bool,
    ordinals: Vec<u64>,
}

fn names<'n>(options: &'n Options, vocabulary: &'static Vocabulary) -> Vec<Name<'n>> {
    let name = |value: &'n str, text: &'n str| {
        let tokens = Tokens::new(text, vocabulary);
        let is_negative = (0..tokens.len()).any(|at| tokens[at].is_any(&[Role::Not, Role::Without]));
        Name {
            value,
            text,
            terms: terms(&tokens),
            is_negative,
            ordinals: (0..tokens.len()).filter_map(|at| tokens[at].ordinal()).collect(),
        }
    };
    options.iter().flat_map(|(value, texts)| texts.iter().map(move |text| name(value, text))).collect()
}

/// How near a typed word is to an option's, from furthest to nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Typo,
    Inflected,
    Same,
}

struct Matcher<'m> {
    text: &'m str,
    tokens: &'m Tokens,
    said: Vec<Term>,
    names: &'m [Name<'m>],
    /// Every word of every name.
    own_words: HashSet<&'m str>,
}

pub(super) fn find(text: &str, tokens: &Tokens, options: &Options, locale: &Locale) -> Vec<Found> {
    let said = text.trim().trim_end_matches(['.', '!']);
    let folded = fold(said);
    let exact = options.iter().find(|(value, _)| value == said);
    if let Some((value, _)) =
        exact.or_else(|| options.iter().find(|(_, names)| names.iter().any(|name| fold(name) == folded)))
    {
        return vec![Found { value: value.as_str().into(), range: 0..text.len(), evident: true }];
    }
    let (said, names) = (terms(tokens), names(options, tokens.vocabulary));
    if said.len() * names.len() > MOST_COMPARISONS {
        return Vec::new();
    }
    let own_words = names.iter().flat_map(|name| &name.terms).map(|term| term.word.as_str()).collect();
    let matcher = Matcher { text, tokens, said, names: &names, own_words };
    let mut found = matcher.whole_names();
    found.extend(matcher.single_words(&found));
    found.sort_by_key(|found| found.range.start);
    found.retain(|found| !MODIFIER.is_match(super::words::lead(text, found.range.start)));
    // The 2 of "on May 2" and of "the red one" picks no option.
    let is_lone_number = |found: &Found| {
        let span = tokens.span(&found.range);
        span.len() == 1 && tokens[span.start].cardinal().is_some()
    };
    if found.iter().any(is_lone_number) {
        let figures = numbers::scan(tokens, locale);
        found.retain(|found| {
            let at = tokens.span(&found.range).start;
            let figure = figures.get(figures.partition_point(|figure| figure.span.end <= at));
            !is_lone_number(found)
                || figure.is_some_and(|figure| figure.span.contains(&at) && !figure.may_be_a_time && !figure.is_inexact)
        });
    }
    found
}

impl Matcher<'_> {
    fn likeness(&self, said: &Term, own: &Term) -> Option<Likeness> {
        if said.word == own.word {
            return Some(Likeness::Same);
        }
        if said.is_number || own.is_number || said.word.bytes().next() != own.word.bytes().next() {
            return None;
        }
        let likeness = if self.differ_by_an_ending(&said.word, &own.word) {
            Likeness::Inflected
        } else {
            let is_long = own.word.len() >= SHORTEST_WITH_A_TYPO && said.word.len().abs_diff(own.word.len()) <= 1;
            let is_known = !self.tokens[said.token].roles.is_empty();
            (is_long && !is_known && strsim::osa_distance(&said.word, &own.word) == 1).then_some(Likeness::Typo)?
        };
        // A word that is spelled as one option's is no slip for another's.
        let is_anothers = self.own_words.contains(said.word.as_str());
        (!is_anothers && !is_stop_word(&said.word)).then_some(likeness)
    }

    fn differ_by_an_ending(&self, a: &str, b: &str) -> bool {
        let endings = || self.tokens.vocabulary.endings.iter().copied();
        let bases = |word: &'_ str| {
            let stripped = endings().filter_map(|ending| {
                let (ending, replacement) = ending.split_once(" > ").unwrap_or((ending, ""));
                Some(format!("{}{replacement}", word.strip_suffix(ending).filter(|base| base.len() >= 3)?))
            });
            Vec::from_iter(stripped.chain([word.to_string()]))
        };
        a.len().abs_diff(b.len()) <= 3 && a.get(..3) == b.get(..3) && {
            let others = bases(b);
            bases(a).iter().any(|base| others.contains(base))
        }
    }

    /// Whether letters or digits run into either end, as they do into the "XL" of "2XL".
    fn is_inside_a_word(&self, range: &Range<usize>) -> bool {
        let rest = &self.text[range.end..];
        self.text[..range.start].ends_with(char::is_alphanumeric) || rest.starts_with(char::is_alphanumeric)
    }

    fn whole_names(&self) -> Vec<Found> {
        let mut found = Vec::new();
        for name in self.names.iter().filter(|name| !name.terms.is_empty()) {
            // An option such as "a" or "it" is only chosen by a message that says nothing else, or after "option".
            let is_common = name.terms.iter().all(|term| is_stop_word(&term.word));
            for run in self.said.windows(name.terms.len()) {
                let mut pairs = run.iter().zip(&name.terms);
                let likeness =
                    pairs.try_fold(Likeness::Same, |least, (said, own)| Some(least.min(self.likeness(said, own)?)));
                let Some(likeness) = likeness else { continue };
                let range = run[0].range.start..run[run.len() - 1].range.end;
                if self.is_inside_a_word(&range) || (is_common && !self.tokens[before(run[0].token)].is(Role::Item)) {
                    continue;
                }
                found.push(Found {
                    value: name.value.into(),
                    evident: name.text.len() > 2 && likeness > Likeness::Typo,
                    range,
                });
            }
        }
        // "Extra large" is not also "large".
        found.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
        found.dedup_by(|inner, outer| inner.range.end <= outer.range.end && inner.range != outer.range);
        found
    }

    /// "A counselor" for "Family Counselor", if every other word is minor. "A marriage counselor" is someone else.
    fn single_words(&self, whole: &[Found]) -> Vec<Found> {
        let touches = |range: &Range<usize>| {
            let next = whole.get(whole.partition_point(|found| found.range.end <= range.start));
            next.is_some_and(|found| overlap(&found.range, range))
        };
        let mut found: Vec<Found> = Vec::new();
        for said in self.said.iter().filter(|said| !touches(&said.range) && !self.tokens.is_minor(said.token)) {
            let has_it = |name: &&Name| name.terms.iter().any(|own| self.likeness(said, own).is_some());
            let mut owners = self.names.iter().filter(has_it).map(|name| name.value);
            let Some(owner) = owners.next() else {
                if self.tokens.is_pronoun(said.token) {
                    continue;
                }
                return Vec::new();
            };
            let is_distinctive = owners.all(|other| other == owner) && (said.is_number || said.word.len() >= 4);
            // The "delivery" of "standard delivery" does not pick "express delivery".
            let is_beside_a_name = touches(&(said.range.start.saturating_sub(2)..said.range.end + 2));
            // "The first" may be a place in the list, where "first" is short for "First Class".
            let token = &self.tokens[said.token];
            let is_a_place = (token.ordinal().is_some() || token.is(Role::LastItem))
                && (self.tokens[before(said.token)].is(Role::Article) || self.tokens.is_pronoun(said.token + 1));
            if is_distinctive && !is_beside_a_name && !is_a_place && !self.tokens.is_pronoun(said.token) {
                found.push(Found { value: owner.into(), range: said.range.clone(), evident: false });
            }
        }
        found.retain(|found| !self.names.iter().any(|name| found.value == name.value && name.is_negative));
        found
    }
}

/// "The second one", "option 2", "la segunda" or "the last".
pub(super) fn by_position(tokens: &Tokens, options: &Options) -> Option<Value> {
    const AROUND: [Role; 7] =
        [Role::Article, Role::LeadIn, Role::Wish, Role::Courtesy, Role::Item, Role::Stop, Role::Comma];
    let is_around = |at: usize| tokens[at].is_any(&AROUND) || tokens[at].shape == Shape::Sign || tokens.is_pronoun(at);
    let is_place = |at: usize| tokens[at].ordinal().is_some();
    let mut rest = (0..tokens.len()).filter(|&at| is_place(at) || !is_around(at));
    let at = rest.next().filter(|_| rest.next().is_none())?;
    if tokens[at].is(Role::LastItem) {
        return options.last().map(|(value, _)| value.as_str().into());
    }
    let numeral = tokens[at].numeral.filter(|_| tokens.word(before(at)) != "-")?;
    let (value, _) = options.get(usize::try_from(numeral.value).ok()?.checked_sub(1)?)?;
    // Among "Terminal 2" and "Terminal 3", neither "2" nor "the second" is a place in the list.
    let digits = numeral.value.to_string();
    let could_be_a_place = |term: &Term| term.is_number && term.word.len() <= 2;
    let competes = |name: &Name| {
        let holds_it = name.ordinals.contains(&numeral.value) || name.terms.iter().any(|term| term.word == digits);
        let holds_any = !name.ordinals.is_empty() || name.terms.iter().any(could_be_a_place);
        if numeral.is_ordinal { holds_it && name.value != value } else { holds_any }
    };
    (!names(options, tokens.vocabulary).iter().any(competes)).then(|| value.as_str().into())
}
