//! The grammar of one reading of a clock: "6:45 pm", "quarter past six", "halb acht", "cinco y media".

use std::ops::Range;

use chrono::NaiveTime;

use super::pieces::Shape;
use super::tokens::{Tokens, before};
use super::vocabulary::{Period, Role, Unit};

const HALF_A_DAY: i32 = 12 * 60;
/// "9h" and "9:30 Uhr" are in the morning, but "3h" is more likely to mean the afternoon than the night.
const FIRST_WAKING_HOUR: i32 = 7;

#[derive(Clone, Default)]
pub(super) struct Clock {
    pub span: Range<usize>,
    hour: i32,
    /// Negative for "ten to five".
    minutes: i32,
    meridiem: Option<i32>,
    /// It is written as on a 24-hour clock: "09:30", "10:30", "9h".
    is_24_hour: bool,
    /// Its own words show that it is a time, as those of "7" and "1830" do not.
    pub is_marked: bool,
    /// It has no separator, like "1830", and may as well be a year.
    pub is_compact: bool,
    /// It is two times in one run of digits: "2-4".
    pub is_interval: bool,
}

impl Clock {
    pub fn at(tokens: &Tokens, start: usize) -> Option<Clock> {
        let mut clock = minutes_first(tokens, start).or_else(|| hour_first(tokens, start))?;
        clock.span.start = start;
        if let Some(meridiem) = tokens[clock.span.end].meridiem() {
            clock.meridiem = Some(meridiem);
            clock.is_marked = true;
            clock.span.end += 1;
        }
        Some(clock)
    }

    pub fn exists(&self) -> bool {
        self.hour <= 24 && self.minutes < 60
    }

    pub fn ends_the_day(&self) -> bool {
        self.hour == 24
    }

    /// Whether it needs no "in the evening".
    pub fn shows_its_half(&self) -> bool {
        self.meridiem.is_some() || !(1..=12).contains(&self.hour)
    }

    /// `None` when the half of the day is open, or when the period contradicts the hour.
    pub fn time(&self, period: Option<Period>) -> Option<NaiveTime> {
        let as_written = self.hour * 60 + self.minutes;
        let fits = |minutes: &i32| period.is_none_or(|period| is_during(period, minutes.rem_euclid(2 * HALF_A_DAY)));
        let minutes = match self.meridiem {
            _ if !self.exists() || self.is_interval => None,
            Some(added) if (1..=12).contains(&self.hour) => Some((self.hour % 12 + added) * 60 + self.minutes),
            Some(added) => Some(as_written).filter(|_| self.hour / 12 == added / 12),
            None if self.shows_its_half() => Some(as_written).filter(fits),
            None if period.is_some() => [as_written, as_written + HALF_A_DAY].into_iter().find(fits),
            None => Some(as_written).filter(|_| self.is_24_hour),
        };
        let minutes = minutes?.rem_euclid(2 * HALF_A_DAY).unsigned_abs();
        NaiveTime::from_hms_opt(minutes / 60, minutes % 60, 0)
    }
}

/// No period is longer than half a day, so it fits at most one reading of a 12-hour clock.
fn is_during(period: Period, minutes: i32) -> bool {
    let hour = minutes / 60;
    match period {
        Period::Morning => (1..12).contains(&hour),
        Period::Midday => (11..15).contains(&hour),
        Period::Afternoon => (11..21).contains(&hour),
        Period::Evening => (15..24).contains(&hour),
        Period::Night => !(6..18).contains(&hour),
    }
}

/// "Quarter past six", "ten to five", "halb acht" and "fünf vor halb acht".
fn minutes_first(tokens: &Tokens, start: usize) -> Option<Clock> {
    let (minutes, mut at) = leading_minutes(tokens, start).unwrap_or((0, start));
    let added = tokens[at].before_hour();
    at += usize::from(added.is_some());
    if at == start || tokens[at + 1].is_thing() && tokens[at + 1].period().is_none() {
        return None;
    }
    let mut clock = whole_hour(tokens, at)?;
    // "Five to six" may be an hour long, which "ten to five" cannot.
    let link = &tokens[start + 1];
    if link.is(Role::To) && tokens[start].is_number() && -minutes <= clock.hour && tokens[at].hour().is_none() {
        return None;
    }
    clock.minutes = minutes + added.unwrap_or(0);
    clock.is_marked = true;
    clock.span.end += usize::from(tokens[clock.span.end].is(Role::Oclock));
    Some(clock)
}

/// The signed minutes of "quarter past" or "10 minutes to", and where the hour starts.
fn leading_minutes(tokens: &Tokens, start: usize) -> Option<(i32, usize)> {
    let token = &tokens[start];
    let minutes =
        token.minutes().or_else(|| Some(token.cardinal().filter(|minutes| (1..30).contains(minutes))? as i32))?;
    let has_unit = tokens[start + 1].unit() == Some(Unit::Minute);
    let at = start + 1 + usize::from(has_unit);
    let is_plain_number = !has_unit && token.minutes().is_none();
    if is_plain_number && (minutes % 5 != 0 || tokens[before(start)].is_any(&[Role::From, Role::For])) {
        return None;
    }
    // In digits, "10 to 5" is a working day and "10 para las 8" is a table for ten.
    let is_doubtful = is_plain_number && token.shape == Shape::Digits && minutes < 20;
    let link = &tokens[at];
    let is_short_of = link.is(Role::ShortOf) && !(is_doubtful && link.is_any(&[Role::To, Role::Until, Role::For]));
    if !is_short_of && !link.is(Role::Past) {
        return None;
    }
    let sign = if is_short_of { -1 } else { 1 };
    Some((sign * minutes, at + 1 + usize::from(tokens[at + 1].is(Role::At))))
}

fn whole_hour(tokens: &Tokens, at: usize) -> Option<Clock> {
    let token = &tokens[at];
    let span = at..at + 1;
    if let Some(hour) = token.hour() {
        return Some(Clock { span, hour, meridiem: (hour == 12).then_some(12), is_marked: true, ..Clock::default() });
    }
    let numeral = token.numeral.filter(|numeral| !numeral.is_ordinal && numeral.value <= 24 && numeral.digits <= 2)?;
    Some(Clock { span, hour: numeral.value as i32, ..Clock::default() })
}

fn hour_first(tokens: &Tokens, start: usize) -> Option<Clock> {
    let Some(mut clock) = whole_hour(tokens, start) else { return in_digits(tokens, start) };
    let mut at = start + 1;
    let is_in_digits = tokens[start].shape == Shape::Digits;
    if tokens[at].is(Role::HourSign) {
        clock.is_marked = true;
        clock.is_24_hour = clock.hour >= FIRST_WAKING_HOUR || tokens.word(start).starts_with('0');
        at += 1;
    } else if tokens[at].is(Role::Oclock) {
        // "2 heures" is also a length of time.
        clock.is_marked |= tokens[at].unit().is_none();
        clock.is_24_hour = is_in_digits && clock.hour >= 10 && !tokens.vocabulary.is_english();
        at += 1;
    }
    // The numbers of "March 6 11 am" and "for 2 10 am" do not belong together.
    let previous = &tokens[before(start)];
    let may_have_minutes = at > start + 1 || !(previous.month().is_some() || (previous.is(Role::For) && is_in_digits));
    if let Some((minutes, end)) = trailing_minutes(tokens, at).filter(|_| may_have_minutes) {
        clock.minutes = minutes;
        at = end;
    }
    clock.span.end = at;
    Some(clock)
}

/// The "thirty" of "six thirty", "oh five", "y media" or "moins le quart", and where it ends.
fn trailing_minutes(tokens: &Tokens, start: usize) -> Option<(i32, usize)> {
    let link = &tokens[start];
    let is_linked = link.is_any(&[Role::Plus, Role::Minus]) || (link.is(Role::Oh) && !link.is(Role::Or));
    let sign = if link.is(Role::Minus) { -1 } else { 1 };
    if link.is(Role::AndAHalf) {
        return Some((30, start + 1));
    }
    let at = if is_linked { tokens.skip(start + 1, &[Role::Article]) } else { start };
    let token = &tokens[at];
    if let Some(minutes) = token.minutes().filter(|_| is_linked) {
        return Some((sign * minutes, at + 1));
    }
    let is_minutes = token.is_number() && !tokens[at + 1].is_counted() && tokens[at + 1].month().is_none();
    let numeral =
        token.numeral.filter(|numeral| is_minutes && numeral.value < 60 && (is_linked || numeral.digits == 2))?;
    let end = at + 1 + usize::from(tokens[at + 1].unit() == Some(Unit::Minute));
    (!numeral.is_ordinal).then_some((sign * numeral.value as i32, end))
}

fn in_digits(tokens: &Tokens, at: usize) -> Option<Clock> {
    if tokens[at].shape != Shape::Digits || tokens[at].ordinal().is_some() {
        return None;
    }
    let digits = tokens.word(at);
    let mut clock = match digits.split_once('-') {
        Some((from, to)) => Clock { is_interval: true, ..hour_and_minutes(from).and(hour_and_minutes(to))? },
        None => hour_and_minutes(digits)?,
    };
    let suffix = &tokens[at + 1];
    let has_suffix = suffix.is_any(&[Role::Oclock, Role::HourSign])
        || (suffix.unit() == Some(Unit::Hour) && digits.len() >= 4 && !digits.contains(['.', '-']));
    clock.is_marked |= has_suffix;
    clock.is_24_hour |=
        has_suffix && clock.hour >= FIRST_WAKING_HOUR && !(suffix.is(Role::Oclock) && tokens.vocabulary.is_english());
    clock.span = at..at + 1 + usize::from(has_suffix);
    Some(clock)
}

/// "6", "6:45", "6.45", "645" or "06:45:00".
fn hour_and_minutes(digits: &str) -> Option<Clock> {
    let is_compact = !digits.contains([':', '.']) && digits.len() > 2;
    let (hour, minutes) = match digits.split_once([':', '.']) {
        Some((hour, rest)) if rest.len() == 5 && rest.as_bytes()[2] == b':' => (hour, &rest[..2]),
        Some(parts) => parts,
        None if is_compact => digits.split_at(digits.len() - 2),
        None => (digits, "00"),
    };
    let clock = Clock {
        hour: hour.parse().ok().filter(|_| hour.len() <= 2)?,
        minutes: i32::from(minutes.parse::<u8>().ok().filter(|_| minutes.len() == 2)?),
        is_24_hour: hour.len() == 2,
        is_marked: digits.contains(':'),
        is_compact,
        ..Clock::default()
    };
    (clock.is_marked || clock.exists()).then_some(clock)
}
