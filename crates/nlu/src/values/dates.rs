//! Finds the day that a date phrase means, from where and when the user is.

use std::ops::Range;

use chrono::{DateTime, Datelike, Months, NaiveDate, SecondsFormat, TimeDelta, TimeZone};
use chrono_tz::Tz;

use super::date_phrases::{self, DigitPair, Month, Parts, Phrase, Year};
use super::times::{self, Certainty, Time};
use super::tokens::{Tokens, before};
use super::vocabulary::{Role, Unit};
use super::{Found, Kind, Locale, Wanted};

pub(super) fn find(text: &str, tokens: &Tokens, wanted: &Wanted, locale: &Locale) -> Vec<Found> {
    let mut times = times::scan(tokens);
    let phrases = date_phrases::scan(tokens, &times);
    if phrases.is_empty() {
        return Vec::new();
    }
    times.retain(|time| time.certainty >= Certainty::Introduced);
    let zone: Tz = locale.timezone.and_then(|zone| zone.parse().ok()).unwrap_or(Tz::UTC);
    let calendar = Calendar { today: locale.now.with_timezone(&zone).date_naive(), tokens, wanted, locale };
    // In "next week, maybe on Friday" the week bears on a day that it does not adjoin.
    let has_loose_period = phrases.iter().any(|phrase| phrase.parts.is_only_a_period());
    let read = |(place, phrase): (usize, &Phrase)| {
        let mut range = tokens.range(&phrase.span);
        let day = calendar.day_among(&phrases, place).filter(|_| !has_loose_period);
        let value = if wanted.kind == Kind::DateTime {
            let time = time_of(phrase, phrases.len(), &times);
            let stamp = stamp_at(text, range.start);
            if let Some(time) = time.filter(|time| adjoins(&time.span, &phrase.span)) {
                range = tokens.range(&(time.span.start.min(phrase.span.start)..time.span.end.max(phrase.span.end)));
            }
            let spoken = || {
                let time = time.filter(|time| !time.is_after_midnight)?.value?;
                Some(zone.from_local_datetime(&day?.and_time(time)).single()?.fixed_offset())
            };
            stamp.or_else(spoken).map(|moment| moment.to_rfc3339_opts(SecondsFormat::Secs, true))
        } else {
            day.map(|day| day.to_string())
        };
        Found { value: value.into(), range, evident: phrases.len() > 1 || is_evident(tokens, phrase) }
    };
    phrases.iter().enumerate().map(read).collect()
}

/// "How are you today" and "I'll take the 2nd" give no date to a field that did not ask for one.
fn is_evident(tokens: &Tokens, phrase: &Phrase) -> bool {
    let Parts { day, shift, .. } = phrase.parts;
    if phrase.span.len() > 1 {
        return true;
    }
    if day.is_some() && phrase.parts.month.is_none() {
        return tokens[tokens.skip_back(phrase.span.start, &[Role::Article])].is_any(&[Role::On, Role::Until]);
    }
    let is_today = shift == Some((0, Unit::Day)) && tokens[phrase.span.start].period().is_none();
    let is_all = phrase.span.start == 0 && tokens.len() <= 2 && tokens[1].is(Role::Stop);
    !is_today || is_all || tokens[phrase.span.end].is(Role::At) || tokens[before(phrase.span.start)].is(Role::For)
}

fn stamp_at(text: &str, start: usize) -> Option<DateTime<chrono::FixedOffset>> {
    let word = text[start..text.floor_char_boundary(start + 40)].split_whitespace().next()?;
    DateTime::parse_from_rfc3339(word.trim_end_matches(['.', ','])).ok()
}

/// With at most a comma and an "at" between them.
fn adjoins(time: &Range<usize>, date: &Range<usize>) -> bool {
    time.start <= date.end + 2 && date.start <= time.end + 2
}

/// The message's only time if it has only one date, and else the one that follows this date.
fn time_of<'t>(phrase: &Phrase, dates: usize, times: &'t [Time]) -> Option<&'t Time> {
    match times {
        [only] if dates == 1 => Some(only),
        _ if dates != times.len() => None,
        _ => {
            let time = times.get(times.partition_point(|time| time.span.end + 2 < phrase.span.start + 1))?;
            let next = times.get(times.partition_point(|time| time.span.start < phrase.span.start));
            let is_sole = next.is_none_or(|next| next.span == time.span || !adjoins(&next.span, &phrase.span));
            Some(time).filter(|time| is_sole && adjoins(&time.span, &phrase.span))
        }
    }
}

struct Calendar<'c> {
    today: NaiveDate,
    tokens: &'c Tokens,
    wanted: &'c Wanted<'c>,
    locale: &'c Locale<'c>,
}

impl Calendar<'_> {
    /// A date takes what it leaves out from its neighbour: "May 3rd to the 7th", "Monday to Friday next week".
    fn day_among(&self, phrases: &[Phrase], place: usize) -> Option<NaiveDate> {
        let own = phrases[place].parts;
        for other in [before(place), place + 1] {
            let Some(neighbour) = phrases.get(other) else { continue };
            let completed = completed(own, &neighbour.parts);
            let follows = other < place && self.tokens[neighbour.span.end].is_any(&[Role::To, Role::Until]);
            if completed == own && !follows {
                continue;
            }
            let (day, other_day) = (self.day(&completed)?, self.day(&neighbour.parts)?);
            let is_in_order = if other < place { other_day <= day } else { day <= other_day };
            let is_whole = completed == own && (own.month.is_some() || own.pair.is_some() || own.shift.is_some());
            return Some(day).filter(|_| is_in_order || is_whole);
        }
        self.day(&own)
    }

    /// `None` for a day that does not exist, has two readings, or whose parts disagree.
    fn day(&self, parts: &Parts) -> Option<NaiveDate> {
        let is_bare = Parts { day: parts.day, weekday: parts.weekday, ..Parts::default() } == *parts;
        if let Some(start) = self.wanted.period_start.filter(|start| is_bare && *start > self.today) {
            return Calendar { today: start, ..*self }.day(parts);
        }
        let mut parts = *parts;
        if let Some(pair) = parts.pair {
            let (month, day) = self.month_and_day(pair).filter(|_| parts.month.is_none() && parts.day.is_none())?;
            parts.month = Some(Month::Named(month));
            parts.day = Some(day);
        }
        let day = match (parts.shift, parts.day, parts.weekday) {
            _ if parts.has_leftover => None,
            (Some((count, unit)), ..) => self.shifted(count, unit).filter(|_| parts.year.is_none()),
            (_, Some(day), _) => self.day_of_month(day, &parts),
            (_, _, Some(weekday)) if parts.month.is_none() && parts.year.is_none() => self.weekday(weekday, &parts),
            _ => None,
        }?;
        let agrees = parts.weekday.is_none_or(|weekday| u32::from(weekday) == day.weekday().number_from_monday())
            && parts.day.is_none_or(|number| number == day.day())
            && parts.month.is_none_or(|month| self.month_number(month) == Some(day.month()))
            && parts.week.is_none_or(|week| (0..7).contains(&(day - self.monday(week)).num_days()));
        agrees.then_some(day)
    }

    fn month_and_day(&self, DigitPair { first, second, has_dots }: DigitPair) -> Option<(u32, u32)> {
        let is_month_first = match self.locale.region() {
            _ if first > 12 || second > 12 || first == second => first <= 12,
            _ if has_dots => false,
            Some(region) => region == "US",
            None => self.locale.language.filter(|language| !language.starts_with("en")).map(|_| false)?,
        };
        Some(if is_month_first { (first, second) } else { (second, first) })
    }

    fn month_number(&self, month: Month) -> Option<u32> {
        match month {
            Month::Named(number) => Some(number),
            Month::Relative(count) => Some(self.shifted(count, Unit::Month)?.month()),
        }
    }

    fn shifted(&self, count: i32, unit: Unit) -> Option<NaiveDate> {
        let months = match unit {
            Unit::Month => Months::new(count.unsigned_abs()),
            Unit::Year => Months::new(12 * count.unsigned_abs()),
            Unit::Week => return self.today.checked_add_signed(TimeDelta::weeks(count.into())),
            _ => return self.today.checked_add_signed(TimeDelta::days(count.into())),
        };
        if count < 0 { self.today.checked_sub_months(months) } else { self.today.checked_add_months(months) }
    }

    fn day_of_month(&self, day: u32, parts: &Parts) -> Option<NaiveDate> {
        let today = self.today;
        let looks_back = match parts.which.or(parts.week) {
            None | Some(0) => self.wanted.in_the_past,
            Some(which) => which < 0,
        };
        let step = if looks_back { -1 } else { 1 };
        let is_on_its_side = |date: &NaiveDate| *date == today || (*date < today) == looks_back;
        match (parts.month, parts.year) {
            (Some(Month::Named(month)), Some(year)) => NaiveDate::from_ymd_opt(self.year(year, month, day), month, day),
            (_, Some(_)) => None,
            _ if self.wanted.needs_year => None,
            (Some(Month::Relative(count)), None) => self.shifted(count, Unit::Month)?.with_day(day),
            // The 29th of February may be four years away.
            (Some(Month::Named(month)), None) => (0..=4)
                .filter_map(|years| NaiveDate::from_ymd_opt(today.year() + step * years, month, day))
                .find(is_on_its_side),
            (None, None) => (0..=1)
                .filter_map(|months| self.shifted(step * months, Unit::Month)?.with_day(day))
                .find(is_on_its_side),
        }
    }

    fn year(&self, year: Year, month: u32, day: u32) -> i32 {
        let today = self.today;
        match year {
            Year::Full(year) => year,
            Year::Relative(count) => today.year() + count,
            Year::Short(year) => {
                let latest = match self.wanted.in_the_past {
                    true => (today.year(), today.month(), today.day()),
                    false => (today.year() + 20, 12, 31),
                };
                year + if (2000 + year, month, day) > latest { 1900 } else { 2000 }
            }
        }
    }

    /// Of the week so many weeks from this one.
    fn monday(&self, week: i32) -> NaiveDate {
        self.today + TimeDelta::days(i64::from(7 * week) - i64::from(self.today.weekday().num_days_from_monday()))
    }

    fn weekday(&self, weekday: u8, parts: &Parts) -> Option<NaiveDate> {
        if let Some(week) = parts.week {
            return Some(self.monday(week) + TimeDelta::days(i64::from(weekday) - 1));
        }
        let ahead = (i32::from(weekday) - self.today.weekday().number_from_monday() as i32).rem_euclid(7);
        let days = match parts.which {
            Some(0) if ahead == 0 => 0,
            Some(-1) => ahead - 7,
            None | Some(0) if self.wanted.in_the_past => ahead - 7,
            // In English, nobody calls tomorrow "next Saturday". Elsewhere some do.
            Some(1) if ahead == 1 => Some(8).filter(|_| self.tokens.vocabulary.is_english())?,
            None | Some(0 | 1) if ahead == 0 => 7,
            None | Some(0 | 1) => ahead,
            Some(_) => return None,
        };
        self.shifted(days, Unit::Day)
    }
}

/// With the month, the year or the week that it lacks and its neighbour has.
fn completed(own: Parts, neighbour: &Parts) -> Parts {
    match own {
        Parts { shift: Some(_), .. } => own,
        Parts { day: Some(_), month: None, .. } => {
            Parts { month: neighbour.month, year: own.year.or(neighbour.year), ..own }
        }
        Parts { month: Some(Month::Named(_)), year: None, .. } | Parts { pair: Some(_), year: None, .. } => {
            Parts { year: neighbour.year, ..own }
        }
        Parts { day: None, weekday: Some(_), which: None, week: None, .. } => Parts { week: neighbour.week, ..own },
        _ => own,
    }
}
