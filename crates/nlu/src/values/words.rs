//! Identifiers and free text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::cues::LINKS;
use super::vocabulary::{Role, Vocabulary};
use super::{Cues, Found};
use crate::acts::{Act, act};
use crate::speech;
use crate::tagger::personal::is_everyday_word;
use crate::text::{fold, is_stop_word, pattern, words};

static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[$€£¥₹]?[\p{L}\p{N}](?:[\p{L}\p{N}_./@+-]*[\p{L}\p{N}]|,[0-9]+)*"));
static NOT_AN_IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i)(?:[$€£¥₹].*|[0-9,]+\.[0-9]{2}|[0-9]+(?:st|nd|rd|th|am|pm)|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2,4})$",
    )
});
static UNIT_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i) ?(?:[$€£%]|(?:dollars?|bucks|euros?|pounds?|usd|eur|gbp|days?|weeks?|months?|years?|hours?|minutes?|times|items?|digits)(?-u:\b))",
    )
});
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i)\s*(?:(?:sure|ok|okay|yes|oh|well|um)[,. ]+)?(?:i think )?(?:it'?s|it is|that'?s|that is|this is)\s+",
    )
});
static NEGATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)(?:
          \b(?:except|without|no|never|(?:instead\ of|rather\ than|other\ than|apart\ from)|(?:any|every|all)\w*(?:\ \w+)?\ but|busy|away|unavailable)
        | (?:\bnot|\bcannot|n't|\b(?:do|does|did|is|was|ca|wo)nt)(?:\ (?:want|need|like|use|do|make(?:\ it)?|come|choose|pick|mean|free|available))?
        )\ (?:(?:the|an?|on|for)\ )?$",
    )
});
static REJECTED_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?i-u)(?: one)?(?:(?: is| was| would be|'s) (?:too|not|no good|bad|out|impossible)| (?:is|does|wo|would)n'?t| (?:does|will) not| i'?m (?:busy|away))\b",
    )
});
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*(?:,\s*(?:and )?|;| and |\n)\s*"));

pub(super) fn lead(text: &str, start: usize) -> &str {
    &text[text.ceil_char_boundary(start.saturating_sub(48))..start]
}

pub(super) fn is_negated(text: &str, start: usize) -> bool {
    start > 0 && NEGATED.is_match(lead(text, start))
}

/// "Large is too big" and "Friday doesn't work" name a choice in order to turn it down.
pub(super) fn is_rejected(text: &str, end: usize) -> bool {
    REJECTED_AFTER.is_match(&text[end..])
}

/// Whether the message holds this value and nothing but a lead-in such as "it's".
pub(super) fn is_all_that_is_said(text: &str, value: &Range<usize>) -> bool {
    let start = LEAD_IN.find(text).map_or(0, |lead| lead.end()).min(value.start);
    let others = fold(&[&text[start..value.start], &text[value.end..]].join(" "));
    words(&others).all(|word| is_stop_word(word) || LINKS.contains(&word))
}

/// Whether a message that asks something also gives this value, in a clause of its own or with a cue.
pub(super) fn offers(text: &str, found: &Found, wanted: &super::Wanted) -> bool {
    let clause = speech::clauses(text).into_iter().find(|clause| clause.contains(&found.range.start));
    act(clause.map_or(text, |clause| &text[clause])) != Some(Act::Question) || wanted.cues.announce(text, &found.range)
}

fn typed(text: &str, range: Range<usize>, evident: bool) -> Found {
    Found { value: text[range.clone()].into(), range, evident }
}

fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let part = &text[range.clone()];
    let start = range.end - part.trim_start().len();
    start..start + part.trim().len()
}

/// Words with a digit in them, or that match the author's pattern. "SW1A 1AA" and "AB 1234" are one each.
pub(super) fn identifiers(text: &str, pattern: Option<&Regex>) -> Vec<Found> {
    let is_code = |word: &str| word.contains(char::is_numeric) && !NOT_AN_IDENTIFIER.is_match(word);
    let is_prefix = |word: &str| {
        (2..=4).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_uppercase())
            && !is_stop_word(&fold(word))
            && !LINKS.contains(&&*fold(word))
    };
    // The "NX" of "1012 NX", but not the "TV" of "order 4471 TV". Three letters after a number may be a courier's name,
    // unless the author's pattern takes them. After two letters and two digits, as in "AB12 CDE", they end a plate.
    let is_suffix = |code: &str, word: &str| {
        let has_role = |folded: &str| {
            let entry = Vocabulary::english().entry(folded);
            entry.is_some_and(|entry| entry.roles.iter().any(|role| *role != Role::Measure))
        };
        let opens_a_plate = code.len() == 4 && shape(code) == (2, 2);
        let is_in_same_case = opens_a_plate && !code.contains(char::is_uppercase) && is_prefix(&word.to_uppercase());
        word.len() <= 2 + usize::from(pattern.is_some() || opens_a_plate)
            && (is_prefix(word) || is_in_same_case)
            && !is_everyday_word(&fold(word))
            && !has_role(&fold(word))
    };
    let tokens: Vec<regex::Match> =
        WORD.find_iter(text).filter(|word| !UNIT_AFTER.is_match(&text[word.end()..])).collect();
    let joined = |a: &regex::Match, b: &regex::Match| {
        // The "M" of "M 5521". "A" is a word too, so the number must be long.
        let is_initial = matches!(a.as_str().as_bytes(), [b'A'..=b'H' | b'J'..=b'Z']) && b.len() >= 3;
        let leads = is_code(a.as_str()) || is_prefix(a.as_str()) || is_initial;
        let goes_on = is_code(b.as_str()) || (is_code(a.as_str()) && is_suffix(a.as_str(), b.as_str()));
        &text[a.end()..b.start()] == " " && leads && goes_on
    };
    let runs = tokens
        .chunk_by(joined)
        .filter(|run| run.iter().any(|word| is_code(word.as_str())))
        .map(|run| run[0].start()..run[run.len() - 1].end());
    let Some(pattern) = pattern else { return runs.map(|range| typed(text, range, false)).collect() };
    // An ordinary word can match a loose pattern, so only one with a digit or a symbol shows itself.
    let matching = |range: Range<usize>| {
        let word = &text[range.clone()];
        if pattern.is_match(word) {
            return Some(typed(text, range, !word.chars().all(char::is_alphabetic)));
        }
        // People type a long code in groups, as "482 913".
        let digits = word.replace([' ', '-'], "");
        let is_grouped = digits.bytes().all(|byte| byte.is_ascii_digit()) && pattern.is_match(&digits);
        is_grouped.then(|| Found { value: digits.into(), range, evident: false })
    };
    let spaced: Vec<Found> = runs.filter_map(matching).collect();
    if spaced.is_empty() { tokens.iter().filter_map(|word| matching(word.range())).collect() } else { spaced }
}

/// The identifiers that are not turned down, as the first is in "not A100, A200".
pub fn codes(text: &str) -> Vec<Found> {
    identifiers(text, None).into_iter().filter(|found| !is_negated(text, found.range.start)).collect()
}

/// How many digits and letters a code has.
pub fn shape(code: &str) -> (usize, usize) {
    (code.matches(char::is_numeric).count(), code.matches(char::is_alphabetic).count())
}

/// An answer of one word with no digit, such as a user name.
pub(super) fn lone_word(text: &str) -> Option<Found> {
    let said = text.trim_end().trim_end_matches(['.', '!']);
    let rest = trimmed(text, LEAD_IN.find(said).map_or(0, |lead| lead.end())..said.len());
    let word = text.get(rest.clone())?;
    let says_something = matches!(act(text), None | Some(Act::Inform)) && !is_stop_word(&fold(word));
    (says_something
        && WORD.find(word).is_some_and(|found| found.len() == word.len())
        && !NOT_AN_IDENTIFIER.is_match(word))
    .then(|| typed(text, rest, false))
}

/// The rest of a clause such as "the reason is that it broke".
pub(super) fn named_text(text: &str, cues: &Cues) -> Option<Found> {
    speech::clauses(text).into_iter().find_map(|clause| {
        let part = &text[clause.clone()];
        let (at, link) = [" is ", ": "].into_iter().filter_map(|link| Some((part.find(link)?, link))).min()?;
        let subject = fold(&part[..at]);
        let subject: Vec<&str> = words(&subject).filter(|word| !["my", "the", "our", "and"].contains(word)).collect();
        let names_field = matches!(subject[..], [word] | [_, word] if cues.ends_with(word));
        let start = clause.start + at + link.len();
        let range = trimmed(text, start..text[..clause.end].trim_end_matches(['.', '!']).len().max(start));
        (names_field && !range.is_empty() && act(part) != Some(Act::Question)).then(|| typed(text, range, true))
    })
}

/// What follows "it's" in a correction such as "sorry, it's Elm Road".
pub fn restated(text: &str) -> Option<Range<usize>> {
    let after_cue = text[speech::correction_end(text)?..].trim_start_matches([',', ' ']);
    let range = trimmed(text, text.len() - after_cue.len() + LEAD_IN.find(after_cue)?.end()..text.len());
    (!range.is_empty()).then_some(range)
}

/// What a field of prose takes: the message, less the clauses that gave other fields their values.
pub fn free_text(text: &str, cues: &Cues, taken: &[Range<usize>]) -> Option<Found> {
    let mut range = 0..text.len();
    if !taken.is_empty() {
        if let Some(named) = named_text(text, cues) {
            return Some(named);
        }
        let is_free = |clause: &Range<usize>| !taken.iter().any(|other| super::overlap(other, clause));
        let clauses = speech::clauses(text);
        let free: Vec<&Range<usize>> =
            clauses.iter().skip_while(|clause| !is_free(clause)).take_while(|clause| is_free(clause)).collect();
        range = free.first()?.start..free.last()?.end;
    }
    Some(trimmed(text, range)).filter(|range| !range.is_empty()).map(|range| typed(text, range, false))
}

pub(super) fn items(text: &str) -> Vec<Found> {
    let mut start = 0;
    let gaps = ITEM.find_iter(text).map(|gap| gap.range()).chain(std::iter::once(text.len()..text.len()));
    let ranges = gaps.map(|gap| trimmed(text, std::mem::replace(&mut start, gap.end)..gap.start));
    ranges.filter(|range| !range.is_empty()).map(|range| typed(text, range, false)).collect()
}
