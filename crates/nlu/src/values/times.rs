//! Times of day: a reading of the clock, with the words around it that settle or unsettle it.

use std::ops::Range;

use chrono::{NaiveTime, Timelike};
use serde_json::Value;

use super::Found;
use super::clock::Clock;
use super::pieces::Shape;
use super::tokens::{Tokens, before};
use super::vocabulary::{Period, Role, Unit};

/// How plain it is that some words are a time, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Certainty {
    /// No clock is read: "in the morning", "as soon as possible".
    Loose,
    /// A time only as the answer to a question about one: "7".
    Bare,
    /// "At 7".
    Introduced,
    /// "7 pm".
    Marked,
}

pub(super) struct Time {
    pub span: Range<usize>,
    /// With a word such as "tonight", which `span` leaves for a date to take. `None` if they are no one time.
    words: Option<Range<usize>>,
    pub value: Option<NaiveTime>,
    pub certainty: Certainty,
    /// "Midnight" and "1 at night" may belong to the day after the one that is named with them.
    pub is_after_midnight: bool,
}

/// Whether a field wants a time of day, and not a length of time, a time zone or a date as well.
pub(super) fn is_asked_for(name: &str, prompt: &str) -> bool {
    const NAMES: &str = "time hora horario uhrzeit heure ora orario tijdstip";
    const OTHER_NAMES: &str = "zone timezone date datetime day duration estimate frame timeframe period lead wait \
        waiting response processing cooking prep transit screen full part spent elapsed total";
    const QUESTIONS: &str = "what time|which time|qué hora|welche Uhrzeit|wie viel Uhr|wieviel Uhr|quelle heure|\
        che ora|que horas|hoe laat";
    const OTHER_QUESTIONS: &str = "how long|how much time|how many times|how many hours|how many minutes|how often|\
        time zone|time frame|time period|time of year|time of the year|first time|full time|part time|date and time|\
        day and time|time and date|time and day|what day|which day|what date|which date";
    let is_among = |word: &str, words: &str| words.split(' ').any(|other| other == word);
    let asks = |phrases: &str| phrases.split('|').any(|phrase| crate::has_phrase(prompt, phrase));
    let name = name.trim_end_matches(" of day");
    let is_named = name.rsplit(' ').next().is_some_and(|last| is_among(last, NAMES));
    let names_another = name.split(' ').any(|word| is_among(word, OTHER_NAMES));
    (is_named || asks(QUESTIONS)) && !names_another && !asks(OTHER_QUESTIONS)
}

pub(super) fn find(text: &str, tokens: &Tokens, as_typed: bool) -> Vec<Found> {
    let mut times = scan(tokens);
    if times.iter().any(|time| time.certainty > Certainty::Loose) {
        times.retain(|time| time.certainty > Certainty::Loose);
    }
    let found = |time: Time| {
        let value = match as_typed {
            true => time.words.map(|words| text[tokens.range(&words)].to_string()),
            false => time.value.map(|value| value.format("%H:%M").to_string()),
        };
        let evident = time.certainty == Certainty::Marked;
        Found { value: Value::from(value), range: tokens.range(&time.span), evident }
    };
    times.into_iter().map(found).collect()
}

/// In order, and with no overlap.
pub(super) fn scan(tokens: &Tokens) -> Vec<Time> {
    let mut times: Vec<Time> = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        let Some(time) = on_the_clock(tokens, at).or_else(|| loose(tokens, at)) else {
            at += 1;
            continue;
        };
        // The "evening" of "evening 6:30" was first taken on its own.
        times.pop_if(|last| last.span.end > time.span.start);
        at = time.span.end;
        times.push(time);
    }
    times
}

fn on_the_clock(tokens: &Tokens, start: usize) -> Option<Time> {
    let clock = Clock::at(tokens, start).filter(|clock| !is_something_else(tokens, clock))?;
    if let Some(interval) = interval(tokens, &clock) {
        return Some(interval);
    }
    let (mut span, mut words) = (clock.span.clone(), clock.span.clone());
    let mut period = None;
    if let Some(at) = period_after(tokens, span.end) {
        period = tokens[at].period();
        words.end = at + 1;
        span.end = if is_of_a_day(tokens, at) { span.end } else { at + 1 };
    } else if let Some(at) = period_before(tokens, start).filter(|_| !clock.shows_its_half()) {
        period = tokens[at].period();
        words.start = at;
        span.start = if is_of_a_day(tokens, at) { start } else { at };
    }
    // "For 2 tomorrow evening" and "tomorrow evening 2 tickets" are no times, but "evening 2" is.
    let is_marked_by_period = span.end > clock.span.end
        || (words.start + 1 == start && tokens.leaves_a_number_bare(span.end) && !tokens[words.start].names_a_day());
    let certainty = match is_marked_by_period && !clock.is_compact {
        true => Certainty::Marked,
        false => certainty(tokens, &clock)?,
    };
    let period = period.or_else(|| period_nearby(tokens, &span));
    let value = match period {
        Some(period) => clock.time(Some(period)),
        // The 10:30 of "evenings suit me, say 10:30" is not sure to be on a 24-hour clock.
        None => clock
            .time(None)
            .filter(|time| periods_around(tokens, &span).all(|period| clock.time(Some(period)) == Some(*time))),
    };
    let is_night = period == Some(Period::Night) || clock.ends_the_day();
    let is_after_midnight = is_night && value.is_some_and(|time| time.hour() < 12);
    let time = Time { span, words: Some(words).filter(|_| clock.exists()), value, certainty, is_after_midnight };
    Some(with_qualifiers(tokens, time))
}

/// Part of a code or a date, a length of time, or a count.
fn is_something_else(tokens: &Tokens, clock: &Clock) -> bool {
    let Range { start, end } = clock.span;
    let (previous, next) = (&tokens[before(start)], &tokens[end]);
    // The letter of "2031-05-06T14:00", and the dash of "2pm-4pm".
    let is_in_code = tokens.continues_a_code(start) && !matches!(tokens.word(before(start)), "t" | "-");
    let is_length = previous.is_any(&[Role::Within, Role::During])
        && !previous.is(Role::At)
        && (tokens[start + 1].is(Role::HourSign) || tokens[start + 1].unit().is_some());
    let is_day = previous.month().is_some()
        || (previous.is(Role::DayMark) && !previous.is(Role::At))
        || tokens[tokens.skip(end, &[Role::Of])].month().is_some_and(|_| !next.is(Role::Vague));
    let runs_on = next.is_glued && next.shape == Shape::Word && !next.is_any(&[Role::About, Role::Zone]);
    is_in_code
        || is_length
        || previous.currency().is_some()
        || (!clock.is_marked && (is_day || runs_on || next.is_counted()))
}

fn certainty(tokens: &Tokens, clock: &Clock) -> Option<Certainty> {
    let Range { start, end } = clock.span;
    if clock.is_marked {
        return Some(Certainty::Marked);
    }
    if tokens.is_pronoun(start) || !(tokens.leaves_a_number_bare(end) || tokens[end].is(Role::Zone)) {
        return None;
    }
    let lead = &tokens[tokens.skip_back(start, &[Role::About])];
    if lead.is(Role::At) || tokens[before(start)].is(Role::At) {
        return Some(Certainty::Introduced);
    }
    let lead = &tokens[tokens.skip_back(start, &[Role::About, Role::Comma, Role::Courtesy])];
    let is_led = lead.is_any(&[Role::Stop, Role::LeadIn, Role::Bound, Role::Between, Role::From, Role::Until])
        || lead.names_a_day()
        || lead.period().is_some()
        || tokens[before(start)].is(Role::About);
    let is_article = tokens[start].is(Role::Indefinite) && end == start + 1;
    let is_left_at_that =
        is_left_at_that(tokens, end) || tokens[end].is_any(&[Role::To, Role::Until, Role::Or, Role::On]);
    (is_led && is_left_at_that && !is_article).then_some(Certainty::Bare)
}

/// Whether all that follows is a day or a word such as "please" or "works".
fn is_left_at_that(tokens: &Tokens, end: usize) -> bool {
    let next = &tokens[end];
    next.ends_a_clause()
        || next.is_any(&[Role::Courtesy, Role::Aside, Role::About, Role::LeadIn, Role::Zone])
        || next.names_a_day()
        || next.which().is_some()
        || next.shape == Shape::Sign
}

/// "2 to 4 pm", "between 2 and 4" and "7 pm or 8", where one end leans on the other.
fn interval(tokens: &Tokens, first: &Clock) -> Option<Time> {
    let previous = &tokens[before(first.span.start)];
    let link = &tokens[first.span.end];
    let is_linked = link.is_any(&[Role::To, Role::Until, Role::Or])
        || (link.is(Role::And) && previous.is(Role::Between))
        || (link.is(Role::ShortOf) && tokens[first.span.start].cardinal().is_some_and(|minutes| minutes % 5 == 0));
    // The first number is a count in "move the table for 2 to 7 pm" and "nous serons 7 à 20h".
    let is_a_count = previous.is_any(&[Role::For, Role::Label]) || (link.is(Role::At) && previous.is(Role::Aside));
    if !is_linked || (!first.is_marked && is_a_count) {
        return None;
    }
    let second = Clock::at(tokens, tokens.skip(first.span.end + 1, &[Role::At]))?;
    let period = period_after(tokens, second.span.end).filter(|&at| !is_of_a_day(tokens, at));
    let is_marked = second.is_marked || period.is_some();
    if (first.is_marked && is_marked && period.is_none()) || is_something_else(tokens, &second) {
        return None;
    }
    let certainty = if is_marked { Certainty::Marked } else { certainty(tokens, first)? };
    if !is_marked && !tokens.leaves_a_number_bare(second.span.end) {
        return None;
    }
    let start = first.span.start - usize::from(previous.is(Role::Between));
    let span = start..period.map_or(second.span.end, |at| at + 1);
    Some(Time {
        words: Some(span.clone()).filter(|_| !link.is(Role::Or)),
        span,
        value: None,
        certainty,
        is_after_midnight: false,
    })
}

/// "After 5 pm", "5 pm EST" and "5 pm or later" are words for a time, but not for 17:00.
fn with_qualifiers(tokens: &Tokens, mut time: Time) -> Time {
    let mut span = time.span.clone();
    let lead = tokens.skip_back(span.start, &[Role::At, Role::Of, Role::Article, Role::About]);
    if tokens[lead].is_any(&[Role::Bound, Role::Past]) || tokens[lead].minutes().is_some() {
        span.start = lead;
        // "An hour before noon" is not "before noon".
        time.words
            .take_if(|_| tokens[before(lead)].unit().is_some_and(|unit| matches!(unit, Unit::Hour | Unit::Minute)));
    }
    if tokens.is_a_calendar_typo(tokens.skip(span.end, &[Role::On, Role::Article, Role::Of, Role::At])) {
        time.value = None;
    }
    // The unknown word of "5 pm Tokyo time" may name a time zone.
    if tokens.word(span.end + 1) == "time" && tokens[span.end].roles.is_empty() && !tokens.is_minor(span.end) {
        time.value = None;
        time.words = None;
    }
    let next = &tokens[span.end];
    let is_offset = next.is_glued && tokens.word(span.end) == "+";
    if next.is_any(&[Role::Zone, Role::Minus]) || is_offset || tokens.word(span.end).starts_with("or ") {
        span.end += 1;
    }
    if span != time.span {
        time.words = time.words.map(|words| words.start.min(span.start)..words.end.max(span.end));
        time.span = span;
        time.value = None;
    }
    time
}

fn loose(tokens: &Tokens, start: usize) -> Option<Time> {
    let token = &tokens[start];
    let length = if token.is(Role::Within) && tokens[start + 1].quantity().is_some() {
        matches!(tokens[start + 2].unit(), Some(Unit::Minute | Unit::Hour)).then_some(3)?
    } else if token.period().is_some() || token.is(Role::Whenever) {
        // "I want to cancel now" says nothing of when to come.
        let lead = tokens.skip_back(start, &[Role::Courtesy, Role::Comma, Role::On, Role::Article, Role::At]);
        let is_led = tokens[lead].is_any(&[Role::Stop, Role::LeadIn, Role::Which(0)]) || tokens[lead].names_a_day();
        (is_led && is_left_at_that(tokens, start + 1)).then_some(1)?
    } else {
        return None;
    };
    let span = start..start + length;
    Some(Time { words: Some(span.clone()), span, value: None, certainty: Certainty::Loose, is_after_midnight: false })
}

/// The "evening" of "6 in the evening". That of "1 night" is counted.
fn period_after(tokens: &Tokens, end: usize) -> Option<usize> {
    let at = tokens.skip(end, &[Role::On, Role::Article, Role::Of, Role::At, Role::Which(0)]);
    (tokens[at].period().is_some() && !(at == end && tokens[at].is_thing())).then_some(at)
}

fn period_before(tokens: &Tokens, start: usize) -> Option<usize> {
    let at = tokens.skip_back(start, &[Role::At, Role::About]);
    let is_counted = tokens[at].is_thing() && tokens[before(at)].is_number();
    (tokens[at].period().is_some() && !is_counted).then_some(at)
}

/// "Tonight" and "this evening" give a date too.
fn is_of_a_day(tokens: &Tokens, period: usize) -> bool {
    tokens[period].names_a_day() || tokens[before(period)].is(Role::Which(0))
}

/// A period with only a date between it and the clock, as in "at 8 tomorrow evening".
fn period_nearby(tokens: &Tokens, span: &Range<usize>) -> Option<Period> {
    let is_between = |at: &usize| {
        let token = &tokens[*at];
        token.is_any(&[Role::On, Role::Article, Role::Of, Role::At, Role::About, Role::Comma])
            || token.names_a_day()
            || token.month().is_some()
            || token.which().is_some()
            || token.ordinal().is_some()
            || token.period().is_some()
    };
    let after = (span.end..).take(8).take_while(is_between);
    let before = (0..span.start).rev().take(8).take_while(is_between);
    after.chain(before).filter(|&at| !tokens.is_in_denial(&(at..at + 1))).find_map(|at| tokens[at].period())
}

fn periods_around<'t>(tokens: &'t Tokens, span: &Range<usize>) -> impl Iterator<Item = Period> + 't {
    (span.start.saturating_sub(16)..span.end + 16).filter_map(|at| tokens[at].period())
}
