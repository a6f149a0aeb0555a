//! A message as the phrases and numbers that its language's vocabulary knows.

use std::ops::{Index, Range};

use text2num::digit_string::DigitString;

use super::numerals::Numeral;
use super::pieces::{Pieces, Shape};
use super::vocabulary::{Currency, Entry, Event, Period, Role, Unit, Vocabulary};
use crate::text::is_stop_word;

/// How far a search among neighbours goes, which keeps the time linear in the message's length.
const REACH: usize = 12;

#[derive(Clone)]
pub(super) struct Token {
    pub range: Range<usize>,
    pub shape: Shape,
    pub roles: &'static [Role],
    pub numeral: Option<Numeral>,
    /// No space comes before it.
    pub is_glued: bool,
    pieces: Range<usize>,
}

/// Stands before the first token and after the last.
static EDGE: Token =
    Token { range: 0..0, shape: Shape::Sign, roles: &[Role::Stop], numeral: None, is_glued: false, pieces: 0..0 };

macro_rules! role_values {
    ($($name:ident: $role:ident($value:ty),)*) => {
        $(pub fn $name(&self) -> Option<$value> {
            self.roles.iter().find_map(|role| if let Role::$role(value) = role { Some(*value) } else { None })
        })*
    };
}

impl Token {
    role_values! {
        month: Month(u32),
        weekday: Weekday(u8),
        day: Day(i32),
        which: Which(i32),
        which_after: WhichAfter(i32),
        unit: Unit(Unit),
        meridiem: Meridiem(i32),
        period: Period(Period),
        hour: Hour(i32),
        minutes: Minutes(i32),
        before_hour: BeforeHour(i32),
        scale: Scale(u64),
        currency: Currency(Currency),
        event: Event(Event),
    }

    pub fn is(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn is_any(&self, roles: &[Role]) -> bool {
        self.roles.iter().any(|role| roles.contains(role))
    }

    pub fn is_thing(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Role::Thing(_)))
    }

    /// Whether the number before it is a quantity of it.
    pub fn is_counted(&self) -> bool {
        self.is_thing() || self.currency().is_some() || self.is_any(&[Role::Measure, Role::Companion, Role::Cents])
    }

    pub fn names_a_day(&self) -> bool {
        self.day().is_some() || self.weekday().is_some()
    }

    pub fn cardinal(&self) -> Option<u64> {
        self.numeral.filter(|numeral| !numeral.is_ordinal).map(|numeral| numeral.value)
    }

    pub fn ordinal(&self) -> Option<u64> {
        self.numeral.filter(|numeral| numeral.is_ordinal).map(|numeral| numeral.value)
    }

    /// The "a" of "in a week" is one.
    pub fn quantity(&self) -> Option<u64> {
        self.cardinal().or(self.is(Role::Indefinite).then_some(1))
    }

    /// Digits or a number word, but not an article such as "una".
    pub fn is_number(&self) -> bool {
        self.shape == Shape::Digits || (self.cardinal().is_some() && !self.is(Role::Indefinite))
    }

    pub fn ends_a_clause(&self) -> bool {
        self.is_any(&[Role::Stop, Role::Comma, Role::Conjunction, Role::And])
    }
}

#[derive(Clone)]
pub(super) struct Tokens {
    list: Vec<Token>,
    pieces: Pieces,
    pub vocabulary: &'static Vocabulary,
}

/// Any index is valid, so that a grammar can look past either end.
impl Index<usize> for Tokens {
    type Output = Token;

    fn index(&self, at: usize) -> &Token {
        self.list.get(at).unwrap_or(&EDGE)
    }
}

/// The index before `at`, which for the first token is past the edge.
pub(super) fn before(at: usize) -> usize {
    at.wrapping_sub(1)
}

impl Tokens {
    pub fn new(text: &str, vocabulary: &'static Vocabulary) -> Tokens {
        let mut pieces = Pieces::of(text);
        pieces.split_day_ranges(text, |word| {
            vocabulary.entry(word).is_some_and(|entry| entry.roles.iter().any(|role| matches!(role, Role::Month(_))))
        });
        let mut tokens = Tokens { list: Vec::with_capacity(pieces.list.len()), pieces, vocabulary };
        let mut scratch = DigitString::new();
        let mut start = 0;
        while start < tokens.pieces.list.len() {
            let token = tokens.token_at(start, &mut scratch);
            start = token.pieces.end;
            tokens.list.push(token);
        }
        tokens
    }

    /// The longer of the phrase and the number that start at a piece, or both if they are the same words.
    fn token_at(&self, start: usize, scratch: &mut DigitString) -> Token {
        let phrase = self.phrase_at(start);
        let is_native = phrase.is_some_and(|(entry, _)| !entry.is_borrowed);
        let number = self.number_at(start, is_native, scratch);
        let end = (start + 1).max(phrase.map_or(0, |(_, end)| end)).max(number.map_or(0, |(_, end)| end));
        let roles = phrase.filter(|(_, own_end)| *own_end == end).map_or(&[][..], |(entry, _)| &entry.roles);
        let listed = roles.iter().find_map(|role| match role {
            Role::Cardinal(value) => Some(Numeral::new(*value, false)),
            Role::Ordinal(value) => Some(Numeral::new(*value, true)),
            _ => None,
        });
        let number = number.filter(|(_, own_end)| *own_end == end && !roles.contains(&Role::Plain));
        let first = &self.pieces.list[start];
        Token {
            range: first.range.start..self.pieces.list[end - 1].range.end,
            // "2ª feira" is a weekday, and no number.
            shape: if first.shape == Shape::Digits && !roles.is_empty() { Shape::Word } else { first.shape },
            roles,
            numeral: listed.or(number.map(|(numeral, _)| numeral)),
            is_glued: self.list.last().is_some_and(|last| last.range.end == first.range.start),
            pieces: start..end,
        }
    }

    fn phrase_at(&self, start: usize) -> Option<(&'static Entry, usize)> {
        let mut longest = None;
        for end in start + 1..=self.pieces.list.len() {
            let Some(entry) = self.vocabulary.entry(self.pieces.folded(start..end)) else { break };
            if !entry.roles.is_empty() {
                longest = Some((entry, end));
            }
            if !entry.starts_a_longer_phrase {
                break;
            }
        }
        longest
    }

    fn number_at(&self, start: usize, is_native: bool, scratch: &mut DigitString) -> Option<(Numeral, usize)> {
        let piece = &self.pieces.list[start];
        let folded = self.pieces.folded(start..start + 1);
        if piece.shape == Shape::Digits {
            let numeral = Numeral::from_digits(folded)?;
            let is_glued = self.pieces.list.get(start + 1).is_some_and(|next| next.range.start == piece.range.end);
            let suffix = is_glued.then(|| self.vocabulary.entry(self.pieces.folded(start + 1..start + 2))).flatten();
            let is_ordinal = suffix.is_some_and(|entry| entry.roles.contains(&Role::OrdinalSuffix));
            return Some((Numeral { is_ordinal, ..numeral }, start + 1 + usize::from(is_ordinal)));
        }
        // text2num reads the letter of "o'clock" as a zero.
        if folded == "o" {
            return None;
        }
        let own = Numeral::from_words(&self.pieces, start, self.vocabulary, scratch);
        if own.is_some() || is_native || self.vocabulary.is_english() {
            return own;
        }
        Numeral::from_words(&self.pieces, start, Vocabulary::english(), scratch)
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// In lower case and without accents.
    pub fn word(&self, at: usize) -> &str {
        self.list.get(at).map_or("", |token| self.pieces.folded(token.pieces.clone()))
    }

    /// The single words of a token, and where each is.
    pub fn words(&self, at: usize) -> impl Iterator<Item = (&str, Range<usize>)> {
        let pieces = self[at].pieces.clone().filter(|&piece| self.pieces.list[piece].shape != Shape::Sign);
        pieces.map(|piece| (self.pieces.folded(piece..piece + 1), self.pieces.list[piece].range.clone()))
    }

    /// Where one or more tokens are in the text.
    pub fn range(&self, span: &Range<usize>) -> Range<usize> {
        self[span.start].range.start..self[span.end - 1].range.end
    }

    /// The tokens that a part of the text touches.
    pub fn span(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.list.partition_point(|token| token.range.end <= range.start);
        start..self.list.partition_point(|token| token.range.start < range.end)
    }

    /// The first token from `at` on that has none of the roles.
    pub fn skip(&self, at: usize, roles: &[Role]) -> usize {
        (at..at + REACH).find(|&at| at >= self.len() || !self[at].is_any(roles)).unwrap_or(at + REACH)
    }

    /// The last token before `at` that has none of the roles.
    pub fn skip_back(&self, at: usize, roles: &[Role]) -> usize {
        (0..at).rev().take(REACH).find(|&at| !self[at].is_any(roles)).unwrap_or(before(0))
    }

    /// The tokens of the same clause before `at`, the nearest first.
    pub fn clause_before(&self, at: usize) -> impl Iterator<Item = usize> {
        (0..at).rev().take(REACH).take_while(|&at| !self[at].ends_a_clause())
    }

    pub fn clause_from(&self, at: usize) -> impl Iterator<Item = usize> {
        (at..at + REACH).take_while(|&at| !self[at].ends_a_clause())
    }

    /// Whether a negation is in the same clause, as in "Friday I can't".
    pub fn is_in_denial(&self, span: &Range<usize>) -> bool {
        self.clause_before(span.start).chain(self.clause_from(span.end)).any(|at| self[at].is(Role::Not))
    }

    /// A sign, or a word that says nothing of the subject.
    pub fn is_minor(&self, at: usize) -> bool {
        let token = &self[at];
        token.shape == Shape::Sign || token.roles.iter().any(|role| role.is_minor()) || is_stop_word(self.word(at))
    }

    /// An unknown word that looks like a mistyped calendar word.
    pub fn is_a_calendar_typo(&self, at: usize) -> bool {
        let token = &self[at];
        let is_unknown = token.roles.is_empty() && token.numeral.is_none() && !self.is_minor(at);
        is_unknown && self.vocabulary.is_a_calendar_typo(self.word(at))
    }

    /// Whether a number right before this token stands on its own, with no noun.
    pub fn leaves_a_number_bare(&self, at: usize) -> bool {
        let token = &self[at];
        !token.is_counted()
            && !token.is(Role::Item)
            && (self.is_minor(at) || token.names_a_day() || token.which().is_some() || token.event().is_some())
    }

    /// Whether letters or digits run into the token from the left, as in "A100" and "INV-2031".
    pub fn continues_a_code(&self, at: usize) -> bool {
        let previous = &self[before(at)];
        let is_joined = matches!(self.word(before(at)), "-" | "/" | ":")
            && previous.is_glued
            && self[before(before(at))].shape != Shape::Sign;
        self[at].is_glued && (previous.shape != Shape::Sign || is_joined)
    }

    /// The "one" of "that one", "the red one" and "one of them".
    pub fn is_pronoun(&self, at: usize) -> bool {
        let (previous, next) = (&self[before(at)], &self[at + 1]);
        let has_adjective = previous.shape == Shape::Word
            && !self.is_minor(before(at))
            && self[before(before(at))].is_any(&[Role::Pointer, Role::Indefinite]);
        let is_pointed_at = previous.is(Role::Pointer) || previous.ordinal().is_some() || has_adjective;
        self.word(at) == "one" && ((is_pointed_at && !next.is_thing()) || next.is(Role::Of))
    }
}
