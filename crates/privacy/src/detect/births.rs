//! Dates of birth: any date that a cue or the question says is one.

use std::sync::LazyLock;

use regex::Regex;

use super::cues::{self, Cue, Lead};
use super::{Found, is_in_word, pattern};

const CUES: [Cue; 2] = [Cue::Birth, Cue::Birthday];

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|ene|gen|f[eé][bv]|m[aä]r|maa|mrt|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][cz])\
                 [a-zçû]{0,7}";
    let (day, year) = ("[0-3]?[0-9](?:st|nd|rd|th|er|[.º°])?", "(?:(?:19|20)[0-9]{2}|'?[0-9]{2})");
    pattern(&format!(
        "(?i){day}[ -]?(?:(?:of|de) )?{month}(?:\\.?,?[ -]?(?:del? |of )?{year})?\
         |{month}\\.? (?:the )?{day}(?:,? {year})(?-u:\\b)|{month}\\.? (?:the )?[0-3]?[0-9](?:st|nd|rd|th)?(?-u:\\b)\
         |(?:19|20)[0-9]{{2}}(?:[-./ ]|[年년] ?)[01]?[0-9](?:[-./ ]|[月월] ?)[0-3]?[0-9][日일]?\
         |[0-3]?[0-9][-./ ][0-3]?[0-9][-./ ]{year}|[0-9]{{8}}"
    ))
});

pub(super) fn find(text: &str, is_asked: bool, found: &mut Vec<Found>) {
    for date in DATE.find_iter(text) {
        // "T" joins a date to a time of day.
        let is_joined =
            text[..date.start()].ends_with(is_in_word) || text[date.end()..].starts_with(|c| c != 'T' && is_in_word(c));
        let has_lead = || {
            let is_near = |lead: Lead| lead.is_direct() || (lead.cue == Cue::Birth && lead.is_within(4));
            Lead::of(text, date.start(), &CUES).is_some_and(is_near)
        };
        if !is_joined && (is_asked || has_lead() || cues::trailing(text, &date.range(), &CUES).is_some()) {
            found.push(Found::new("birth_date", date.range()));
        }
    }
}
