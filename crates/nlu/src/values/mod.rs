//! Reads typed values from what people write. When a message can be read two ways, it gives neither.

mod choices;
mod clock;
mod contacts;
mod counts;
mod cues;
mod date_phrases;
mod dates;
mod denials;
mod events;
mod lists;
mod numbers;
mod numerals;
mod pieces;
#[cfg(test)]
mod tests;
mod times;
mod tokens;
mod vocabulary;
mod words;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use chrono::{DateTime, NaiveDate, Utc};
pub use cues::{Cues, act_invited_by, asks_for_a_day, asks_to_confirm};
use serde_json::Value;
pub use words::{codes, free_text, restated, shape};

use self::tokens::Tokens;
use self::vocabulary::{Role, Vocabulary};
use crate::acts::{Act, act};
use crate::speech;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    FreeText,
    /// One code or reference, kept as typed.
    Identifier,
    /// One amount or count, kept as typed.
    Figure {
        money: bool,
    },
    Integer,
    Number,
    Currency,
    Boolean,
    Date,
    DateTime,
    /// A time of day, as "HH:MM" or in the user's own words.
    Time {
        as_typed: bool,
    },
    Email,
    Phone,
    Choice,
}

impl Kind {
    fn is_a_count(self) -> bool {
        matches!(self, Kind::Integer | Kind::Figure { money: false })
    }

    fn is_on_the_calendar(self) -> bool {
        matches!(self, Kind::Date | Kind::DateTime | Kind::Time { .. })
    }
}

pub struct Wanted<'a> {
    pub kind: Kind,
    pub cues: &'a Cues,
    /// Each option's value, and every way to say it.
    pub options: &'a [(String, Vec<String>)],
    /// The currency that an amount must be in.
    pub unit: Option<&'a str>,
    /// A date with no year, or a bare weekday, is the last such day rather than the next.
    pub in_the_past: bool,
    /// The start of the period that this date ends. "The 13th" and "Sunday" are counted from it.
    pub period_start: Option<NaiveDate>,
    /// A date of birth, whose year cannot be guessed.
    pub needs_year: bool,
    /// The author's own test, which makes a value recognisable by its form.
    pub pattern: Option<&'a regex::Regex>,
}

/// Where and when the user is.
pub struct Locale<'a> {
    pub now: DateTime<Utc>,
    pub timezone: Option<&'a str>,
    /// A BCP 47 tag.
    pub language: Option<&'a str>,
}

impl Locale<'_> {
    fn region(&self) -> Option<String> {
        self.language?.split(['-', '_']).skip(1).find(|part| part.len() == 2).map(str::to_uppercase)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// Null for text that is of the wanted kind but has no single reading, such as 03/04/2027.
    pub value: Value,
    pub range: Range<usize>,
    /// Its form alone shows what it is, as a currency sign does.
    pub evident: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Value(Found),
    Ambiguous,
    Nothing,
}

/// A message, with full-width and other compatibility forms read as their plain ones.
pub struct Message<'a> {
    original: &'a str,
    plain: Cow<'a, str>,
    /// The original offset of each byte of `plain`, when the two differ.
    offsets: Vec<usize>,
    /// In the language of the first reading that needed them.
    tokens: OnceLock<Tokens>,
}

impl<'a> Message<'a> {
    pub fn new(original: &'a str) -> Message<'a> {
        let plain_form = |c: char| match c {
            '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
            '٠'..='٩' | '۰'..='۹' => char::from(b'0' + (u32::from(c) & 0xF) as u8),
            '\u{a0}' | '\u{202f}' | '\u{3000}' => ' ',
            '‐' | '‑' | '−' | '–' => '-',
            '’' => '\'',
            c => c,
        };
        if original.chars().all(|c| plain_form(c) == c) {
            return Message { original, plain: original.into(), offsets: Vec::new(), tokens: OnceLock::new() };
        }
        let (mut plain, mut offsets) = (String::new(), Vec::new());
        for (at, c) in original.char_indices() {
            plain.push(plain_form(c));
            offsets.resize(plain.len(), at);
        }
        Message { original, plain: plain.into(), offsets, tokens: OnceLock::new() }
    }

    fn tokens(&self, locale: &Locale) -> Cow<'_, Tokens> {
        let vocabulary = Vocabulary::of(locale.language);
        let read = || Tokens::new(&self.plain, vocabulary);
        let kept = self.tokens.get_or_init(read);
        if std::ptr::eq(kept.vocabulary, vocabulary) { Cow::Borrowed(kept) } else { Cow::Owned(read()) }
    }

    fn original_range(&self, range: &Range<usize>) -> Range<usize> {
        let at = |offset: usize| self.offsets.get(offset).copied().unwrap_or(self.original.len());
        if self.offsets.is_empty() { range.clone() } else { at(range.start)..at(range.end) }
    }

    fn plain_range(&self, original: &Range<usize>) -> Range<usize> {
        let at = |offset: usize| self.offsets.partition_point(|own| *own < offset);
        if self.offsets.is_empty() { original.clone() } else { at(original.start)..at(original.end) }
    }

    fn located(&self, found: Found) -> Found {
        Found { range: self.original_range(&found.range), ..found }
    }

    fn is_taken(&self, found: &Found, taken: &[Range<usize>]) -> bool {
        let range = self.original_range(&found.range);
        taken.iter().any(|other| overlap(other, &range))
    }

    /// Everything of the wanted kind that is not negated and lies outside `taken`.
    fn candidates(&self, wanted: &Wanted, locale: &Locale, taken: &[Range<usize>]) -> Vec<Found> {
        let text = &*self.plain;
        let tokens = || self.tokens(locale);
        let mut found = match wanted.kind {
            Kind::FreeText | Kind::Identifier => words::identifiers(text, wanted.pattern),
            Kind::Figure { .. } | Kind::Integer | Kind::Number | Kind::Currency => {
                numbers::find(text, &tokens(), wanted, locale)
            }
            Kind::Boolean => Vec::new(),
            Kind::Date | Kind::DateTime => dates::find(text, &tokens(), wanted, locale),
            Kind::Time { as_typed } => times::find(text, &tokens(), as_typed),
            Kind::Email => contacts::emails(text),
            Kind::Phone => contacts::phones(text, locale),
            Kind::Choice => choices::find(text, &tokens(), wanted.options, locale),
        };
        found.retain(|found| !self.is_taken(found, taken));
        match wanted.kind {
            Kind::FreeText | Kind::Identifier | Kind::Boolean | Kind::Email | Kind::Phone => {
                // The "no" of "order no 4471" is short for "number".
                let is_given = |at: &Range<usize>| !words::is_negated(text, at.start) || wanted.cues.announce(text, at);
                found.retain(|found| found.value.is_null() || is_given(&found.range));
            }
            kind => denials::apply(&mut found, text, &tokens(), kind),
        }
        // A period that ends before it starts has a date that was not meant, such as one in the wrong year.
        if let (Kind::Date, [start, end]) = (wanted.kind, &mut found[..])
            && start.value.as_str().zip(end.value.as_str()).is_some_and(|(start, end)| start > end)
            && events::are_ends_of_period(start, end, &tokens())
        {
            (start.value, end.value) = (Value::Null, Value::Null);
        }
        found
    }

    /// Keeps those of several candidates that the message ties to the field.
    fn narrow(&self, found: &mut Vec<Found>, wanted: &Wanted, locale: &Locale) {
        if wanted.kind.is_a_count() {
            counts::narrow(found, &self.plain, &self.tokens(locale), wanted.cues);
        } else if wanted.kind.is_on_the_calendar() || wanted.kind == Kind::Choice {
            events::narrow(found, &self.tokens(locale), wanted.cues);
        } else if found.len() > 1 && !self.offers_alternatives(found, locale) {
            prefer(found, |found| wanted.cues.announce(&self.plain, &found.range));
            prefer(found, |found| found.evident);
        }
    }

    /// "20 or $30".
    fn offers_alternatives(&self, found: &[Found], locale: &Locale) -> bool {
        let tokens = self.tokens(locale);
        found.windows(2).any(|pair| {
            let gap = tokens.span(&pair[0].range).end..tokens.span(&pair[1].range).start;
            gap.len() == 1 && tokens[gap.start].is(Role::Or)
        })
    }

    /// Reads the message as the answer to a question about `wanted`.
    pub fn answer(&self, wanted: &Wanted, locale: &Locale, taken: &[Range<usize>]) -> Reading {
        let text = &*self.plain;
        let whole = |value: Value| Reading::Value(Found { value, range: 0..self.original.len(), evident: true });

        let mut found = self.candidates(wanted, locale, taken);
        // "I ordered 2 shirts" gives no order number.
        if wanted.kind == Kind::Identifier && wanted.pattern.is_none() {
            let (is_brief, lack_end) = (text.len() < 80, speech::lack_end(text));
            found.retain(|found| {
                lack_end.is_none_or(|end| found.range.start < end || wanted.cues.announce(text, &found.range))
            });
            found.retain(|found| {
                found.range.len() >= 3
                    || !text[found.range.clone()].bytes().all(|byte| byte.is_ascii_digit())
                    || (is_brief && words::is_all_that_is_said(text, &found.range))
                    || (wanted.cues.announce(text, &found.range) && numbers::ends_its_phrase(text, &found.range))
            });
        }
        if found.len() > 1 {
            let correction_end = speech::correction_end(text);
            prefer(&mut found, |found| correction_end.is_some_and(|end| found.range.start >= end));
        }
        self.narrow(&mut found, wanted, locale);
        match found.as_slice() {
            [] if wanted.kind == Kind::Choice => {
                choices::by_position(&self.tokens(locale), wanted.options).map_or(Reading::Nothing, whole)
            }
            [] if wanted.kind == Kind::Identifier => words::lone_word(text)
                .filter(|found| !self.is_taken(found, taken))
                .map_or(Reading::Nothing, |found| Reading::Value(self.located(found))),
            [] => Reading::Nothing,
            // "Is it 12 digits?" holds a number but gives none. "AC-7?" does.
            [_, ..]
                if text.split_whitespace().count() > 2
                    && act(text) == Some(Act::Question)
                    && !words::offers(text, &found[0], wanted) =>
            {
                Reading::Nothing
            }
            // "2 adults and 2 children" says neither two nor, for certain, four.
            [_, _, ..] if wanted.kind == Kind::Integer && crate::has_phrase(text, "and") => Reading::Ambiguous,
            [first, rest @ ..] if !first.value.is_null() && rest.iter().all(|other| other.value == first.value) => {
                Reading::Value(self.located(first.clone()))
            }
            _ => Reading::Ambiguous,
        }
    }

    /// Whether a count that was found for the field has a noun or a unit that is not the field's.
    pub fn counts_something_else(&self, wanted: &Wanted, locale: &Locale, found: &Found) -> bool {
        let range = self.plain_range(&found.range);
        wanted.kind.is_a_count() && counts::counts_something_else(&self.tokens(locale), wanted.cues, &range)
    }

    /// Every value of the wanted kind.
    pub fn all(&self, wanted: &Wanted, locale: &Locale) -> Vec<Found> {
        let found = if wanted.kind == Kind::FreeText {
            words::items(&self.plain)
        } else {
            self.candidates(wanted, locale, &[])
        };
        found.into_iter().map(|found| self.located(found)).collect()
    }

    /// The answer to a field that takes a list. `None` unless every item is understood, so that none is dropped unseen.
    pub fn list(&self, wanted: &Wanted, locale: &Locale) -> Option<Vec<Value>> {
        let values = |found: Vec<Found>| Vec::from_iter(found.into_iter().map(|found| found.value));
        let items = if wanted.kind == Kind::Choice {
            let tokens = self.tokens(locale);
            let named = choices::find(&self.plain, &tokens, wanted.options, locale);
            lists::all_but(&named, &tokens, wanted).or_else(|| {
                let mut chosen = named.clone();
                denials::apply(&mut chosen, &self.plain, &tokens, wanted.kind);
                let is_understood = named.len() >= self.item_count()
                    && !lists::has_exceptions(&tokens)
                    && lists::is_one_list(&named, &chosen, &tokens);
                let mut seen = HashSet::new();
                chosen.retain(|found| seen.insert(found.value.clone()));
                is_understood.then(|| values(chosen))
            })
        } else {
            Some(values(self.all(wanted, locale))).filter(|items| items.len() >= self.item_count())
        };
        items.filter(|items| !items.is_empty() && !items.contains(&Value::Null))
    }

    /// Whether it turns down every item of a list, as "none, thanks" does.
    pub fn is_none(&self, locale: &Locale) -> bool {
        lists::is_none(&self.tokens(locale))
    }

    fn item_count(&self) -> usize {
        let is_filler = |item: &str| {
            matches!(act(item), Some(Act::Greet | Act::Thank | Act::Goodbye | Act::Agree | Act::Refuse))
                || !item.contains(char::is_alphabetic)
        };
        words::items(&self.plain).iter().filter(|item| !is_filler(&self.plain[item.range.clone()])).count()
    }

    /// The two dates of a stay or a trip, as in "from 3 May to 7 May".
    pub fn period(&self, wanted: &Wanted, locale: &Locale) -> Option<[Found; 2]> {
        let [start, end] = <[Found; 2]>::try_from(self.candidates(wanted, locale, &[])).ok()?;
        let are_read = start.value.is_string() && end.value.is_string();
        let is_period = are_read && events::are_ends_of_period(&start, &end, &self.tokens(locale));
        is_period.then(|| [self.located(start), self.located(end)])
    }

    /// The two ends of a range, such as "100-200" or "3 May to 7 May".
    pub fn range(&self, wanted: &Wanted, locale: &Locale) -> Option<[Value; 2]> {
        let spaced = numbers::with_dashes_as_words(&self.plain);
        let is_numeric = matches!(wanted.kind, Kind::Integer | Kind::Number | Kind::Currency);
        let ends = Message::new(if is_numeric { &spaced } else { &self.plain }).all(wanted, locale);
        let ends = <[Found; 2]>::try_from(ends).ok()?.map(|end| end.value);
        (!ends.contains(&Value::Null)).then_some(ends)
    }

    /// A value for a field that was not asked for, when a cue in the message names the field.
    pub fn cued(&self, wanted: &Wanted, locale: &Locale, taken: &[Range<usize>]) -> Option<Found> {
        if !wanted.cues.occur_in(&self.plain) {
            return None;
        }
        if wanted.kind == Kind::FreeText && wanted.pattern.is_none() {
            return words::named_text(&self.plain, wanted.cues).map(|found| self.located(found));
        }
        // "dispute 2 charges" gives no dispute number.
        let plausible = |found: &Found| wanted.kind != Kind::Identifier || found.range.len() >= 3;
        self.only(self.candidates(wanted, locale, taken), |found| {
            plausible(found) && wanted.cues.announce(&self.plain, &found.range)
        })
    }

    /// A value for a field that was not asked for, when its form shows what it is.
    /// With `any_number`, a bare number counts: the caller has only one field that takes numbers.
    pub fn evident(&self, wanted: &Wanted, locale: &Locale, taken: &[Range<usize>], any_number: bool) -> Option<Found> {
        if matches!(wanted.kind, Kind::FreeText | Kind::Identifier) && wanted.pattern.is_none() {
            return None;
        }
        let is_bare = |found: &Found| any_number && !found.evident && numbers::stands_alone(&self.plain, &found.range);
        let mut found = self.candidates(wanted, locale, taken);
        if wanted.kind.is_on_the_calendar() || wanted.kind == Kind::Choice {
            events::narrow(&mut found, &self.tokens(locale), wanted.cues);
        }
        self.only(found, |found| found.evident || (is_bare(found) && !wanted.kind.is_on_the_calendar()))
    }

    fn only(&self, mut found: Vec<Found>, keep: impl Fn(&Found) -> bool) -> Option<Found> {
        found.retain(keep);
        found.first()?;
        if let Some(end) =
            speech::correction_end(&self.plain).filter(|end| found.iter().any(|found| found.range.start >= *end))
        {
            found.retain(|found| found.range.start >= end);
        }
        let first = found
            .first()
            .filter(|first| !first.value.is_null() && found.iter().all(|other| other.value == first.value))?;
        Some(self.located(first.clone()))
    }
}

/// Keeps the candidates that pass, unless none does.
fn prefer(found: &mut Vec<Found>, passes: impl Fn(&Found) -> bool) {
    if found.iter().any(&passes) {
        found.retain(passes);
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Of one that has happened, going by a field's name.
pub fn names_a_birth(name: &str) -> bool {
    let name = crate::text::name_as_words(name);
    let has = |words: &[&str]| name.split(' ').any(|word| words.contains(&word));
    has(&["birth", "birthdate", "dob"]) && !has(&["due", "expected", "estimated", "planned"])
}

/// What a plain `string` field asks for, judged by its name and its prompt.
pub fn kind_asked_by(name: &str, prompt: &str) -> Kind {
    let name = crate::text::name_as_words(name);
    let (named, asked) = (
        |words: &[&str]| name.split(' ').next_back().is_some_and(|last| words.contains(&last)),
        |phrases: &[&str]| phrases.iter().any(|phrase| crate::has_phrase(prompt, phrase)),
    );
    if named(&[
        "reason",
        "details",
        "description",
        "notes",
        "note",
        "comment",
        "comments",
        "summary",
        "message",
        "name",
        "address",
        "issue",
        "problem",
    ]) {
        Kind::FreeText
    } else if times::is_asked_for(&name, prompt) {
        Kind::Time { as_typed: true }
    } else if named(&["amount", "price", "cost", "total", "fee", "balance", "budget"])
        || asked(&["how much", "what amount", "the amount"])
    {
        Kind::Figure { money: true }
    } else if named(&["count", "quantity", "qty"]) || asked(&["how many", "number of"]) {
        Kind::Figure { money: false }
    } else if named(&[
        "id",
        "number",
        "no",
        "num",
        "code",
        "ref",
        "reference",
        "zip",
        "postcode",
        "sku",
        "pin",
        "last4",
        "barcode",
        "isbn",
    ]) || asked(&["number", "id", "code", "digits", "reference", "postcode", "pin"])
    {
        Kind::Identifier
    } else {
        Kind::FreeText
    }
}
