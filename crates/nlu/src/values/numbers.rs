//! Numbers and amounts, in digits or in words.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pieces::Shape;
use super::times::Certainty;
use super::tokens::{Tokens, before};
use super::vocabulary::{Currency, Role, Unit};
use super::{Found, Kind, Locale, Wanted, counts, date_phrases, times};
use crate::text::{fold, pattern};

static OTHER_WORD_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i)\s*(?:$|[,.;!]|(?:and|please|for|to|thanks|from|now|today)(?-u:\b))"));
static LABEL_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:#|(?-u:\b)(?:order|account|invoice|case|ticket|number|id|code|room|since|in|at|on|pin|zip)(?: is)? )$",
    )
});
static COUNTED_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i-u)(?: ?%| [a-z]{2,}[b-hjl-rtv-z]s\b| (?:week|month|day|year|item|time)\b)"));

/// In a range, the dash of "100-200" is no minus sign.
pub(super) fn with_dashes_as_words(text: &str) -> std::borrow::Cow<'_, str> {
    static DASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9k$€£]) ?[-–] ?([0-9$€£])"));
    DASH.replace_all(text, "$1 to $2")
}

pub(super) fn ends_its_phrase(text: &str, range: &Range<usize>) -> bool {
    OTHER_WORD_AFTER.is_match(&text[range.end..])
}

/// A number with no noun after it and no label before it, so nothing says it counts something else.
pub(super) fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    ends_its_phrase(text, range)
        && !LABEL_BEFORE.is_match(&text[text.ceil_char_boundary(range.start.saturating_sub(24))..range.start])
}

/// A number with its sign, scale and currency.
pub(super) struct Figure {
    pub span: Range<usize>,
    /// `None` when it has no single reading.
    number: Option<f64>,
    currency: Option<Currency>,
    pub is_money: bool,
    /// It follows an "at", and so may be a time.
    pub may_be_a_time: bool,
    /// Words around it make it another number, as in "half of the $80".
    pub is_inexact: bool,
}

pub(super) fn find(text: &str, tokens: &Tokens, wanted: &Wanted, locale: &Locale) -> Vec<Found> {
    let wants_money = matches!(wanted.kind, Kind::Currency | Kind::Figure { money: true });
    let mut figures = scan(tokens, locale);
    figures.retain(|figure| {
        let next = &tokens[figure.span.end];
        let has_unit = next.is_counted() || next.unit().is_some();
        let runs_on = next.is_glued && next.shape == Shape::Word && (wants_money || !has_unit);
        let counts_something = || has_unit || COUNTED_AFTER.is_match(&text[tokens.range(&figure.span).end..]);
        !runs_on && (figure.is_money || !wants_money || !counts_something())
    });
    if wanted.kind.is_a_count() {
        counts::keep_counts(&mut figures, tokens, wanted.cues);
    }
    let wanted_currency = wanted.unit.filter(|_| !figures.is_empty()).and_then(|unit| {
        let entry = tokens.vocabulary.entry(&fold(unit.trim()))?;
        entry.roles.iter().find_map(|role| if let Role::Currency(currency) = role { Some(*currency) } else { None })
    });
    let found = |figure: Figure| {
        let range = tokens.range(&figure.span);
        let contradicts = figure.currency.zip(wanted_currency).is_some_and(|(given, wanted)| given != wanted);
        let number = figure.number.filter(|number| !contradicts && number.abs() < 9e15);
        let value = match (wanted.kind, number) {
            _ if figure.is_inexact => Value::Null,
            (Kind::Figure { .. }, _) => text[range.clone()].into(),
            (_, Some(number)) if number.fract() == 0.0 => (number as i64).into(),
            (Kind::Integer, _) | (_, None) => Value::Null,
            (_, Some(number)) => number.into(),
        };
        Found { value, range, evident: figure.is_money && !figure.is_inexact && !wanted.kind.is_a_count() }
    };
    let alone = wanted.kind.is_a_count().then(|| counts::speaker_alone(tokens, wanted.cues)).flatten();
    let found: Vec<Found> = figures.into_iter().map(found).collect();
    if found.is_empty() { Vec::from_iter(alone) } else { found }
}

/// Every figure that is no part of a code, a date or a time.
pub(super) fn scan(tokens: &Tokens, locale: &Locale) -> Vec<Figure> {
    let mut figures = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        let figure = figure_at(tokens, at, locale);
        at = figure.as_ref().map_or(at + 1, |figure| figure.span.end);
        figures.extend(figure);
    }
    if figures.iter().all(|figure| figure.is_money) {
        return figures;
    }
    let times = times::scan(tokens);
    let mut is_taken = vec![false; tokens.len()];
    for date in date_phrases::scan(tokens, &times).iter().filter(|date| date.parts.has_a_day_number()) {
        is_taken[date.span.clone()].fill(true);
    }
    for time in times.iter().filter(|time| time.certainty == Certainty::Marked) {
        is_taken[time.span.clone()].fill(true);
    }
    // The number of "3 days from the 5th" still answers "how many days?".
    let is_a_length = |figure: &Figure| tokens[figure.span.end].unit().is_some_and(|unit| unit >= Unit::Day);
    figures.retain(|figure| figure.is_money || is_a_length(figure) || !is_taken[figure.span.start]);
    for figure in &mut figures {
        let time = times.get(times.partition_point(|time| time.span.end <= figure.span.start));
        figure.may_be_a_time =
            time.is_some_and(|time| time.span.start <= figure.span.start && time.certainty == Certainty::Introduced);
    }
    figures
}

fn figure_at(tokens: &Tokens, start: usize, locale: &Locale) -> Option<Figure> {
    let is_negative = (tokens.word(start) == "-" && tokens[start + 1].is_glued) || tokens[start].is(Role::Negative);
    let mut at = start + usize::from(is_negative);
    // Signs and codes such as "USD" come before their number, and names after it.
    let is_sign_or_code = tokens[at].range.len() <= 3;
    let mut currency = tokens[at].currency().filter(|_| is_sign_or_code);
    at += usize::from(currency.is_some());
    if !starts_a_number(tokens, at)
        || (tokens.continues_a_code(start) && (is_negative || tokens[start].shape != Shape::Sign))
    {
        return None;
    }
    let first = at;
    at = end_of_number(tokens, first);
    let digits = first..at;
    let has_half = tokens[at].is(Role::AndAHalf);
    at += usize::from(has_half);
    let scale = tokens[at].scale();
    at += usize::from(scale.is_some());
    // "Twelve fifty" may be 12.50 or 1,250, and "1 1/2" is not 1.
    let whole_end = at;
    while continues_the_number(tokens, at) {
        at += 1;
    }
    // The half of "a million and a half" is half a million.
    let is_unreadable = at > whole_end || (has_half && tokens[first].cardinal() >= Some(1000));
    let is_in_cents = tokens[at].is(Role::Cents);
    // "Un millón de euros".
    let has_of = tokens[at].is(Role::Of) && tokens[at + 1].shape == Shape::Word;
    let unit = at + usize::from(has_of);
    let mut cents = None;
    if is_in_cents || (tokens[unit].currency().is_some() && !starts_an_amount(tokens, unit, currency)) {
        currency = currency.or(tokens[unit].currency());
        at = unit + 1;
        cents = cents_at(tokens, at).filter(|_| !is_in_cents);
        at = cents.map_or(at, |(_, end)| end);
    }
    let is_money = currency.is_some() || is_in_cents;
    let number = number_in(tokens, &digits, is_money, locale).filter(|_| !is_unreadable).map(|number| {
        let number = if has_half { number + 0.5 } else { number };
        // As floats, 1.1 times 1000 is not quite 1100.
        let number = scale.map_or(number, |scale| (number * scale as f64 * 100.0).round() / 100.0);
        let number = cents.map_or(number, |(cents, _)| (number * 100.0 + cents as f64) / 100.0);
        let number = if is_in_cents { number / 100.0 } else { number };
        if is_negative { -number } else { number }
    });
    let is_inexact = tokens.word(first).contains('-') || is_qualified(tokens, &(start..at));
    Some(Figure { span: start..at, number, currency, is_money, may_be_a_time: false, is_inexact })
}

/// "Half of the $80", "5 lakh", "5 dollars and a half" and "me plus 3".
fn is_qualified(tokens: &Tokens, span: &Range<usize>) -> bool {
    let lead = &tokens[tokens.skip_back(span.start, &[Role::Of, Role::Article, Role::Indefinite])];
    let adds_to_the_speaker =
        tokens[before(span.start)].is(Role::And) && tokens[before(before(span.start))].is(Role::Me);
    lead.is(Role::Inexact) || tokens[span.end].is_any(&[Role::InexactAfter, Role::AndAHalf]) || adds_to_the_speaker
}

fn starts_a_number(tokens: &Tokens, at: usize) -> bool {
    let (token, next) = (&tokens[at], &tokens[at + 1]);
    if token.is(Role::Indefinite) {
        // "A dozen" and "un euro" are numbers, and so is the "una" of "una persona" or of "una, por favor".
        let is_one =
            next.is_thing() || next.currency().is_some() || next.is_any(&[Role::Stop, Role::Comma, Role::Courtesy]);
        let is_word_for_one = !matches!(tokens.word(at), "a" | "an") && !tokens[before(at)].is(Role::With);
        return next.scale().is_some() || (is_one && is_word_for_one);
    }
    match token.shape {
        Shape::Sign => {
            tokens.word(at) == "."
                && next.is_glued
                && next.cardinal().is_some()
                && next.shape == Shape::Digits
                && (!token.is_glued || tokens[before(at)].currency().is_some())
        }
        Shape::Word => token.cardinal().is_some() && !tokens.is_pronoun(at),
        // "2-3" is a rough count, but "555-0132" is a code.
        Shape::Digits => {
            let digits = tokens.word(at);
            let is_rough = digits.split_once('-').is_some_and(|(low, high)| low.len() <= 2 && high.len() <= 2);
            token.ordinal().is_none() && (is_rough || !digits.contains(['-', '/', ':']))
        }
    }
}

/// Takes in the groups of "1 200 000", the digits of ".5" and the decimals of "two point five".
fn end_of_number(tokens: &Tokens, first: usize) -> usize {
    let mut end = first + 1;
    match tokens[first].shape {
        Shape::Sign => end += 1,
        Shape::Digits => {
            let is_group = |at: usize| {
                let is_after_a_group = tokens[at - 1].numeral.is_some_and(|numeral| numeral.digits <= 3);
                let is_spaced = tokens[at].range.start == tokens[at - 1].range.end + 1;
                let has_three = tokens.word(at).split(['.', ',']).next().is_some_and(|group| group.len() == 3);
                tokens[at].shape == Shape::Digits && is_after_a_group && is_spaced && has_three
            };
            while is_group(end) {
                end += 1;
            }
        }
        Shape::Word if tokens[end].is(Role::Point) && tokens[end + 1].is_number() => {
            end += 2;
            while tokens[end].shape == Shape::Word && tokens[end].cardinal().is_some_and(|digit| digit < 10) {
                end += 1;
            }
        }
        Shape::Word => {}
    }
    end
}

fn continues_the_number(tokens: &Tokens, at: usize) -> bool {
    let (previous, token) = (&tokens[at - 1], &tokens[at]);
    // "1 two-bedroom flat" holds two numbers.
    let is_spelled = token.shape == Shape::Word
        && token.is_number()
        && (previous.shape == Shape::Word || token.cardinal() >= Some(100));
    is_spelled || token.is(Role::AndAHalf) || matches!(tokens.word(at), "1/2" | "1/4" | "3/4" | "1⁄2" | "1⁄4" | "3⁄4")
}

/// In "2 $5 cards" the sign belongs to the second number. In "12€50" it does not.
fn starts_an_amount(tokens: &Tokens, unit: usize, own: Option<Currency>) -> bool {
    let leads_digits = tokens[unit + 1].is_glued && tokens[unit + 1].shape == Shape::Digits;
    leads_digits && (own.is_some() || !tokens[unit].is_glued)
}

/// The cents of "5 dollars and 20 cents" and "12 euros 50", and where they end.
fn cents_at(tokens: &Tokens, start: usize) -> Option<(u64, usize)> {
    let at = start + usize::from(tokens[start].is_any(&[Role::And, Role::With]));
    let cents = tokens[at].cardinal().filter(|cents| *cents < 100 && tokens[at].is_number())?;
    if tokens[at + 1].is(Role::Cents) {
        return Some((cents, at + 2));
    }
    let has_two_digits = tokens[at].numeral.is_some_and(|numeral| numeral.digits == 2);
    let is_last = tokens[at + 1].is_any(&[Role::Stop, Role::Courtesy, Role::Comma]);
    (has_two_digits && is_last && !tokens[start].is(Role::And)).then_some((cents, at + 1))
}

fn number_in(tokens: &Tokens, span: &Range<usize>, is_money: bool, locale: &Locale) -> Option<f64> {
    let first = &tokens[span.start];
    if span.len() == 1 && first.quantity().is_some() {
        return first.quantity().map(|number| number as f64);
    }
    if first.shape != Shape::Word {
        return from_digits(&String::from_iter(span.clone().map(|at| tokens.word(at))), is_money, locale);
    }
    let decimals = (span.start + 2..span.end)
        .map(|at| tokens[at].numeral.map(|numeral| format!("{:01$}", numeral.value, numeral.digits)));
    format!("{}.{}", first.quantity()?, decimals.collect::<Option<String>>()?).parse().ok()
}

/// `None` when a lone separator before three digits could group thousands or start a fraction.
fn from_digits(digits: &str, is_money: bool, locale: &Locale) -> Option<f64> {
    let digits = digits.replace('\'', "");
    let Some(last) = digits.rfind(['.', ',']) else { return digits.parse().ok() };
    let (whole, separator, tail) = (&digits[..last], &digits[last..=last], &digits[last + 1..]);
    let language = locale.language.and_then(|tag| tag.get(..2));
    let decimal_comma = language.map(|language| {
        ["de", "es", "fr", "it", "pt", "nl", "pl", "sv", "da", "tr", "ru", "cs", "fi", "nb"].contains(&language)
    });
    let could_group = tail.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let is_decimal = match (separator, decimal_comma) {
        _ if whole.contains(separator) => false,
        _ if whole.contains(['.', ',']) || !could_group => true,
        (",", decimal_comma) => decimal_comma == Some(true),
        (_, Some(true)) => false,
        (_, Some(false)) if !is_money => true,
        _ => return None,
    };
    let (whole, fraction) = if is_decimal { (whole, tail) } else { (digits.as_str(), "0") };
    // Groups are of three digits, or of two before the last in India.
    let groups: Vec<&str> = whole.split(['.', ',']).collect();
    let well_grouped = groups.len() == 1
        || (groups[1..].iter().all(|group| (2..=3).contains(&group.len())) && groups[groups.len() - 1].len() == 3);
    format!("0{}.{fraction}", groups.concat()).parse().ok().filter(|_| well_grouped)
}
