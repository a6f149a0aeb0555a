//! The grammar of a date. A phrase is a whole run of calendar words, in any order, and each must fill a part of the
//! date. One word left over, as in "Monday after Christmas", makes the phrase unreadable.

use std::ops::Range;

use super::pieces::Shape;
use super::times::{Certainty, Time};
use super::tokens::{Tokens, before};
use super::vocabulary::{Role, Unit};

/// Words that may stand between the parts of one date.
const JOINERS: [Role; 8] =
    [Role::Article, Role::Of, Role::On, Role::At, Role::About, Role::Comma, Role::DayMark, Role::Which(0)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Year {
    Full(i32),
    /// Its last two digits.
    Short(i32),
    /// So many years from this one.
    Relative(i32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Month {
    Named(u32),
    /// So many months from this one.
    Relative(i32),
}

/// A day and a month in digits, in the order in which they were typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DigitPair {
    pub first: u32,
    pub second: u32,
    pub has_dots: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Parts {
    pub year: Option<Year>,
    pub month: Option<Month>,
    pub day: Option<u32>,
    pub pair: Option<DigitPair>,
    /// From 1 for Monday.
    pub weekday: Option<u8>,
    /// The "next" of "next Friday".
    pub which: Option<i32>,
    /// So many weeks from this one.
    pub week: Option<i32>,
    /// From today: "tomorrow", "3 weeks ago".
    pub shift: Option<(i32, Unit)>,
    pub has_leftover: bool,
    /// A leftover that may bear on a date elsewhere in the message, such as "the week after".
    pub has_stray_unit: bool,
}

pub(super) struct Phrase {
    pub span: Range<usize>,
    pub parts: Parts,
}

impl Parts {
    pub fn names_a_day(&self) -> bool {
        self.has_a_day_number() || self.weekday.is_some() || self.shift.is_some()
    }

    pub fn has_a_day_number(&self) -> bool {
        self.day.is_some() || self.pair.is_some()
    }

    /// "Next week" or "in April", with no day.
    pub fn is_only_a_period(&self) -> bool {
        let has_period = self.year.is_some() || self.month.is_some() || self.week.is_some();
        !self.names_a_day() && (has_period || self.has_stray_unit)
    }

    /// `None` if both have the same part.
    fn merged(self, other: Parts) -> Option<Parts> {
        fn either<T>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
            (a.is_none() || b.is_none()).then(|| a.or(b))
        }
        Some(Parts {
            year: either(self.year, other.year)?,
            month: either(self.month, other.month)?,
            day: either(self.day, other.day)?,
            pair: either(self.pair, other.pair)?,
            weekday: either(self.weekday, other.weekday)?,
            which: either(self.which, other.which)?,
            week: either(self.week, other.week)?,
            shift: either(self.shift, other.shift)?,
            has_leftover: self.has_leftover || other.has_leftover,
            has_stray_unit: self.has_stray_unit || other.has_stray_unit,
        })
    }
}

fn leftover() -> Parts {
    Parts { has_leftover: true, ..Parts::default() }
}

/// The phrases that name a day or a longer period, in order.
pub(super) fn scan(tokens: &Tokens, times: &[Time]) -> Vec<Phrase> {
    let grammar = Grammar { tokens, times };
    let mut phrases = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        let phrase = grammar.phrase_at(at);
        at = phrase.as_ref().map_or(at + 1, |phrase| phrase.span.end);
        phrases.extend(phrase.filter(|phrase| phrase.parts.names_a_day() || phrase.parts.is_only_a_period()));
    }
    phrases
}

struct Grammar<'g> {
    tokens: &'g Tokens,
    times: &'g [Time],
}

/// What some tokens say of the date, and where they end.
type Step = Option<(Parts, usize)>;

impl Grammar<'_> {
    fn phrase_at(&self, start: usize) -> Option<Phrase> {
        let (mut parts, mut end) = self.part_at(start, None)?;
        loop {
            let mut next = end;
            let mut step = self.part_at(next, Some(&parts));
            while step.is_none() && self.joins(next) {
                next += 1;
                step = self.part_at(next, Some(&parts));
            }
            let Some((more, further)) = step else { break };
            parts = match parts.merged(more) {
                Some(merged) => merged,
                // The next of a list: "Monday, Tuesday".
                None if (end..next).any(|at| self.tokens[at].is(Role::Comma)) => break,
                None => Parts { has_leftover: true, ..parts },
            };
            end = further;
        }
        parts.has_leftover |= parts.names_a_day() && self.has_unknown_qualifier(&(start..end));
        Some(Phrase { span: start..end, parts })
    }

    /// "Nxt Friday", "5th Agust" and "the 5th of Ramadan".
    fn has_unknown_qualifier(&self, span: &Range<usize>) -> bool {
        let tokens = self.tokens;
        let (lead, next) = (tokens.skip_back(span.start, &JOINERS), tokens.skip(span.end, &JOINERS));
        let is_of_something = tokens[span.end].is(Role::Of) && tokens[next].roles.is_empty() && !self.is_time(next);
        is_of_something || tokens.is_a_calendar_typo(lead) || tokens.is_a_calendar_typo(next)
    }

    fn is_time(&self, at: usize) -> bool {
        let time = self.times.get(self.times.partition_point(|time| time.span.end <= at));
        time.is_some_and(|time| time.span.start <= at && time.certainty >= Certainty::Introduced)
    }

    fn joins(&self, at: usize) -> bool {
        let (token, previous) = (&self.tokens[at], &self.tokens[before(at)]);
        let is_tight = token.is_glued && self.tokens[at + 1].is_glued;
        match self.tokens.word(at) {
            "-" | "/" => is_tight && (previous.month().is_some() || self.tokens[at + 1].month().is_some()),
            "." => self.is_dot_within(at),
            // "A week from tomorrow".
            _ if token.is(Role::From) && previous.unit().is_some() => true,
            _ if token.is_any(&[Role::To, Role::Until]) || (token.is(Role::From) && !token.is(Role::Of)) => false,
            _ => {
                token.is_any(&JOINERS)
                    || token.period().is_some()
                    || token.unit() == Some(Unit::Day)
                    || self.is_time(at)
            }
        }
    }

    /// The dot of "Jan. 5" and "3. Mai", which ends no sentence.
    fn is_dot_within(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let (previous, next) = (&tokens[before(at)], &tokens[at + 1]);
        let is_short_name = (previous.month().is_some() || previous.weekday().is_some())
            && previous.range.len() <= 4
            && (next.numeral.is_some() || next.month().is_some());
        let is_ordinal =
            previous.shape == Shape::Digits && next.month().is_some() && day_number(tokens, at + 2).is_none();
        tokens.word(at) == "." && tokens[at].is_glued && (is_short_name || is_ordinal)
    }

    /// `so_far` is `None` at the start of a phrase.
    fn part_at(&self, at: usize, so_far: Option<&Parts>) -> Step {
        let token = &self.tokens[at];
        if (token.roles.is_empty() && token.numeral.is_none() && token.shape != Shape::Digits) || self.is_time(at) {
            return None;
        }
        self.shift(at)
            .or_else(|| self.relative_period(at))
            .or_else(|| self.named(at, so_far))
            .or_else(|| self.in_digits(at))
            .or_else(|| self.number(at, so_far))
            .or_else(|| self.stray(at, so_far))
    }

    /// "In 3 days", "3 days ago", "hace 3 días" and "3 days from now".
    fn shift(&self, start: usize) -> Step {
        let tokens = self.tokens;
        let at = start + usize::from(tokens[start].is_any(&[Role::Within, Role::AgoBefore]));
        let count = tokens[at].quantity().filter(|count| *count < 1000)? as i32;
        let unit = tokens[at + 1].unit().filter(|unit| !matches!(unit, Unit::Minute | Unit::Hour))?;
        let (sign, end) = match &tokens[at + 2] {
            next if next.is(Role::Ago) => (-1, at + 3),
            next if next.is(Role::FromNow) => (1, at + 3),
            _ if tokens[start].is(Role::AgoBefore) => (-1, at + 2),
            _ if tokens[start].is(Role::Within) => (1, at + 2),
            // A length of time, which still spoils a date beside it: "a week on Friday".
            _ => return Some((leftover(), at + 2)),
        };
        // In "3 or 4 days ago" and "in 2 weeks and 3 days", another number has a say.
        let links = [Role::And, Role::Or, Role::To];
        let has_leftover = (at == start
            && tokens[before(start)].is_any(&links)
            && self.is_length(before(before(start))))
            || (tokens[end].is_any(&links) && tokens[end + 1].quantity().is_some() && tokens[end + 2].unit().is_some())
            || tokens[end].is(Role::AndAHalf);
        Some((Parts { shift: Some((sign * count, unit)), has_leftover, ..Parts::default() }, end))
    }

    fn is_length(&self, at: usize) -> bool {
        self.tokens[at].is_number() || self.tokens[at].unit().is_some()
    }

    /// "Next week", "le mois prochain" and "this evening".
    fn relative_period(&self, at: usize) -> Step {
        let (first, second) = (&self.tokens[at], &self.tokens[at + 1]);
        let mut parts = Parts::default();
        if first.is(Role::Which(0)) && second.period().is_some() && !second.names_a_day() {
            // The period is left for a time to take.
            parts.shift = Some((0, Unit::Day));
            return Some((parts, at + 1));
        }
        match first.which().zip(second.unit()).or(second.which_after().zip(first.unit()))? {
            (which, Unit::Week) => parts.week = Some(which),
            (which, Unit::Month) => parts.month = Some(Month::Relative(which)),
            (which, Unit::Year) => parts.year = Some(Year::Relative(which)),
            _ => parts.has_leftover = true,
        }
        Some((parts, at + 2))
    }

    /// A weekday, a month or a word such as "tomorrow".
    fn named(&self, at: usize, so_far: Option<&Parts>) -> Step {
        let tokens = self.tokens;
        let (token, next) = (&tokens[at], &tokens[at + 1]);
        let mut parts = Parts::default();
        if let Some((which, weekday)) = token.which().zip(next.weekday()) {
            return Some((Parts { which: Some(which), weekday: Some(weekday), ..parts }, at + 2));
        }
        if token.is(Role::Weak) && so_far.is_none() && !self.is_meant_as_calendar(at) {
            return None;
        }
        // "Segunda" is a Monday, but "a segunda opção" is the second option.
        let is_an_ordinal =
            token.ordinal().is_some() && (next.is(Role::Item) || (next.roles.is_empty() && next.shape == Shape::Word));
        if token.weekday().is_some() && !is_an_ordinal {
            parts.weekday = token.weekday();
            // "The 2nd Friday" is not Friday the 2nd.
            parts.has_leftover = tokens[before(at)].ordinal().is_some();
            parts.which = next.which_after().filter(|_| next.which().is_none() || tokens[at + 2].unit().is_none());
            return Some((parts, at + 1 + usize::from(parts.which.is_some())));
        }
        parts.month = token.month().map(Month::Named);
        parts.shift = token.day().map(|days| (days, Unit::Day));
        (parts.month.is_some() || parts.shift.is_some()).then_some((parts, at + 1))
    }

    /// Whether "may" or "sat" has a day beside it, a preposition before it, or nothing else around it.
    fn is_meant_as_calendar(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let (previous, next) = (&tokens[before(at)], tokens.skip(at + 1, &[Role::Article]));
        let is_alone = previous.is_any(&[Role::Stop, Role::Comma, Role::Courtesy, Role::Or, Role::And, Role::For])
            && (tokens[at + 1].is_any(&[Role::Stop, Role::Comma, Role::Courtesy, Role::Or, Role::And, Role::At]));
        let has_day = day_number(tokens, next + usize::from(matches!(tokens.word(next), "." | "-"))).is_some();
        let has_qualifier = tokens[at + 1].period().is_some() || tokens[at + 1].which().is_some();
        // In French, "sept" is first of all a number.
        let is_named = is_alone || has_day || has_qualifier || previous.is_any(&[Role::On, Role::Until]);
        is_named && tokens[at].numeral.is_none()
    }

    /// "2031-05-06", "6/5", "6.5.31" and the "6.5." of German.
    fn in_digits(&self, at: usize) -> Step {
        let tokens = self.tokens;
        let next = &tokens[at + 1];
        let runs_on = next.is_glued && next.shape == Shape::Word && tokens.word(at + 1) != "t";
        if tokens[at].shape != Shape::Digits || tokens[at].numeral.is_some() || runs_on || tokens.continues_a_code(at) {
            return None;
        }
        let digits = tokens.word(at);
        let separator = digits.chars().find(|c| ['/', '-', '.'].contains(c))?;
        let fields: Vec<(u32, usize)> =
            digits.split(separator).map(|field| Some((field.parse().ok()?, field.len()))).collect::<Option<_>>()?;
        let has_dots = separator == '.';
        let is_day_and_month = separator == '/'
            || (has_dots
                && !tokens.vocabulary.is_english()
                && (tokens.word(at + 1) == "." || tokens[before(at)].is(Role::DayMark)));
        let mut parts = Parts::default();
        match fields[..] {
            [(year, 4), (month, 1..=2), (day, 1..=2)] => {
                parts.year = Some(Year::Full(year as i32));
                parts.month = Some(Month::Named(month));
                parts.day = Some(day);
            }
            [(first, 1..=2), (second, 1..=2), (year, length @ (2 | 4))] => {
                parts.pair = Some(DigitPair { first, second, has_dots });
                parts.year = Some(if length == 4 { Year::Full(year as i32) } else { Year::Short(year as i32) });
            }
            [(first, 1..=2), (second, 1..=2)] if is_day_and_month && !next.is_counted() => {
                parts.pair = Some(DigitPair { first, second, has_dots });
            }
            _ => return None,
        }
        Some((parts, at + 1))
    }

    /// A day of the month or a year.
    fn number(&self, at: usize, so_far: Option<&Parts>) -> Step {
        let tokens = self.tokens;
        let (token, previous, next) = (&tokens[at], &tokens[before(at)], &tokens[at + 1]);
        let numeral = token.numeral.filter(|_| !next.is_counted() && previous.currency().is_none())?;
        let has_day_and_month = so_far.is_some_and(|parts| parts.month.is_some() && parts.day.is_some());
        if so_far.is_some() && !numeral.is_ordinal && numeral.digits == 4 && (1900..2200).contains(&numeral.value) {
            return Some((Parts { year: Some(Year::Full(numeral.value as i32)), ..Parts::default() }, at + 1));
        }
        if has_day_and_month && token.shape == Shape::Digits && !numeral.is_ordinal && numeral.digits == 2 {
            // "12 March 14" may as well end with an hour.
            let is_last = next.is(Role::Stop) || (numeral.value > 31 && tokens.leaves_a_number_bare(at + 1));
            let is_year = is_last && !(10..20).contains(&numeral.value);
            return is_year
                .then(|| (Parts { year: Some(Year::Short(numeral.value as i32)), ..Parts::default() }, at + 1));
        }
        let day = day_number(tokens, at).filter(|_| !has_day_and_month || self.precedes_its_month(at))?;
        let follows_its_month = so_far.is_some_and(|parts| parts.day.is_none() && parts.month.is_some());
        let follows_its_weekday = so_far.is_some_and(|parts| parts.weekday.is_some());
        let is_bare = tokens.leaves_a_number_bare(at + 1) || next.unit() == Some(Unit::Day) || self.is_time(at + 1);
        let is_announced = previous.is(Role::DayMark) || (previous.is(Role::Article) && numeral.is_ordinal);
        let is_in_digits = token.shape == Shape::Digits;
        let parts = Parts { day: Some(day), ..Parts::default() };
        if self.precedes_its_month(at) || self.ends_a_range(at) {
            return Some((parts, at + 1));
        }
        if token.is(Role::Indefinite) || (tokens.continues_a_code(at) && so_far.is_none()) {
            return None;
        }
        let is_of_its_month = follows_its_month && (previous.month().is_some() || is_bare || is_in_digits);
        if is_of_its_month || (is_bare && (is_announced || follows_its_weekday)) {
            return Some((parts, at + 1));
        }
        // "5th" before an unknown word may be the fifth of anything.
        let may_be_a_day = numeral.is_ordinal && is_in_digits && next.weekday().is_none();
        may_be_a_day.then_some((Parts { has_leftover: !is_bare, ..parts }, at + 1))
    }

    /// The 3 of "3 May", "3 of next month" and "3 to 7 May".
    fn precedes_its_month(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let has_month = |day: usize| {
            let is_joined = matches!(tokens.word(day + 1), "." | "-" | "/") && self.joins(day + 1);
            let month = tokens.skip(day + 1 + usize::from(is_joined), &[Role::Of, Role::Article]);
            let is_relative = self.relative_period(month).is_some_and(|(parts, _)| parts.month.is_some());
            // The 2 of "for 2 March 5" is a count.
            let has_own_day = tokens[month + 1].ordinal().is_some() && !self.is_time(month + 1);
            (tokens[month].month().is_some() && !has_own_day) || (is_relative && month > day + 1)
        };
        let link = at + 1 + usize::from(tokens.word(at + 1) == ".");
        let other = tokens.skip(link + 1, &[Role::Article, Role::DayMark]);
        let starts_a_range = self.links_days(link) && !tokens[before(at)].is(Role::For) && tokens[at].is_number();
        has_month(at) || (starts_a_range && day_number(tokens, other).is_some() && has_month(other))
    }

    /// The 7 of "May 3 to 7" and "the 3rd or 7".
    fn ends_a_range(&self, at: usize) -> bool {
        let tokens = self.tokens;
        let link = tokens.skip_back(at, &[Role::Article]);
        let other = before(link);
        let is_day = tokens[other].ordinal().is_some() || tokens[before(other)].month().is_some();
        self.links_days(link)
            && is_day
            && day_number(tokens, other).is_some()
            && tokens[at].is_number()
            && tokens.leaves_a_number_bare(at + 1)
    }

    fn links_days(&self, at: usize) -> bool {
        self.tokens[at].is_any(&[Role::To, Role::Until, Role::Or, Role::And])
    }

    /// A calendar word or a number that fills no part.
    fn stray(&self, at: usize, so_far: Option<&Parts>) -> Step {
        let tokens = self.tokens;
        let (token, next) = (&tokens[at], &tokens[at + 1]);
        let is_long = |at: usize| matches!(tokens[at].unit(), Some(Unit::Week | Unit::Month | Unit::Year));
        // "The day before" moves a date elsewhere in the message.
        if is_long(at) || (token.unit() == Some(Unit::Day) && next.is(Role::Bound)) {
            // "The 5th of the month" says no more than "the 5th".
            let is_idle = token.unit() == Some(Unit::Month) && so_far.is_some_and(|parts| parts.day.is_some());
            let has_stray_unit =
                next.is_any(&[Role::Bound, Role::Vague]) || tokens[before(at)].is_any(&[Role::Vague, Role::Pointer]);
            return Some((Parts { has_leftover: !is_idle, has_stray_unit, ..Parts::default() }, at + 1));
        }
        let is_number = token.is_number() && !next.is_counted() && tokens[before(at)].currency().is_none();
        let adjoins_a_name = next.names_a_day() || next.month().is_some();
        let is_stray = token.is_any(&[Role::Bound, Role::Vague, Role::Ago, Role::FromNow])
            || token.which().or(token.which_after()).is_some_and(|which| which != 0)
            || (token.ordinal().is_some() && adjoins_a_name)
            // "For 2 tomorrow" is a count, but "3-7 May" is no single day.
            || (is_number && (so_far.is_some() || (next.month().is_some() && !tokens[before(at)].is(Role::For))));
        is_stray.then(|| (leftover(), at + 1))
    }
}

fn day_number(tokens: &Tokens, at: usize) -> Option<u32> {
    let numeral = tokens[at].numeral.filter(|numeral| numeral.digits <= 2 && (1..=31).contains(&numeral.value))?;
    Some(numeral.value as u32)
}
