//! Which of several dates, times or options is a field's: in "from the 3rd to the 7th", the 7th is the `end_date`.

use super::tokens::Tokens;
use super::vocabulary::{Event, Role};
use super::{Cues, Found};
use crate::text::stem;

/// What the words of a field's name say that it is about. Of `check_in`, only "check" is a cue.
const FIELDS: [(Event, &[&str]); 4] = [
    (Event::End, &["end", "until", "return", "drop", "dropoff", "out", "checkout", "target", "destin", "recipi"]),
    (Event::Start, &["start", "begin", "pick", "pickup", "check", "checkin", "sourc", "origin"]),
    (Event::Departure, &["departur", "depart", "leav", "outbound"]),
    (Event::Arrival, &["arriv"]),
];

/// Cues that are true of every date or time.
const GENERAL: [&str; 3] = ["date", "day", "time"];

/// What a field with these stems in its name is the date, the time or the place of.
pub(super) fn named_by(stems: &[String]) -> Option<Event> {
    FIELDS.iter().find(|(_, own)| stems.iter().any(|stem| own.contains(&stem.as_str()))).map(|(event, _)| *event)
}

/// "Move it from the 3rd to the 7th" and "the 3rd or the 7th" give no start and end.
fn changes_or_compares(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| tokens[at].is_any(&[Role::Change, Role::Or]))
}

/// Whether a "to" or an "until" is all that stands between two dates.
pub(super) fn are_ends_of_period(start: &Found, end: &Found, tokens: &Tokens) -> bool {
    let link = tokens.span(&start.range).end;
    let is_linked = tokens[link].is_any(&[Role::To, Role::Until]);
    let next = tokens.skip(link + 1, &[Role::Article, Role::DayMark]);
    is_linked && next >= tokens.span(&end.range).start && !changes_or_compares(tokens)
}

/// Keeps the candidates that the message ties to the field, if there are any.
pub(super) fn narrow(found: &mut Vec<Found>, tokens: &Tokens, cues: &Cues) {
    let own = cues.event;
    let lead = |found: &Found| tokens.skip_back(tokens.span(&found.range).start, &[Role::Article, Role::Possessive]);
    if let [only] = &mut found[..] {
        // "Until the 7th" is no start date, even when it is the only date.
        let lead = &tokens[lead(only)];
        let is_other_end = match cues.end_of_period.or(own) {
            Some(Event::Start) => lead.is(Role::Until) && !lead.is(Role::At),
            Some(Event::End) => lead.is(Role::From) && !lead.is(Role::Of),
            _ => false,
        };
        if is_other_end {
            only.value = serde_json::Value::Null;
        }
        return;
    }
    let mut previous_end = 0;
    let mut is_own = Vec::new();
    for (place, candidate) in found.iter().enumerate() {
        let span = tokens.span(&candidate.range);
        let earlier = || tokens.clause_before(span.start).take_while(|&at| at >= previous_end);
        let lead = &tokens[lead(candidate)];
        let next_start = found.get(place + 1).map(|next| tokens.span(&next.range).start);
        let opens_a_range =
            tokens[span.end].is_any(&[Role::To, Role::Until]) && next_start.is_some_and(|next| next <= span.end + 3);
        let by_preposition = if lead.is(Role::From) || opens_a_range {
            Some(Event::Start)
        } else {
            lead.is_any(&[Role::To, Role::Until]).then_some(Event::End)
        };
        let by_verb = earlier().find_map(|at| tokens[at].event());
        let is_cue = |at: usize| cues.stems().any(|cue| !GENERAL.contains(&cue) && cue == stem(tokens.word(at)));
        is_own.push(match own {
            _ if by_preposition.is_some() && by_preposition == cues.end_of_period => true,
            Some(_) => by_preposition.or(by_verb) == own || (by_verb == own && by_preposition == Some(Event::Start)),
            None => by_preposition.is_none() && earlier().any(is_cue),
        });
        previous_end = span.end;
    }
    if is_own.contains(&true) && !changes_or_compares(tokens) {
        let mut is_own = is_own.into_iter();
        found.retain(|_| is_own.next() == Some(true));
    }
}
