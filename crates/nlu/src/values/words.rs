//! Identifiers, free text, and the cue words that name a field.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Found;
use crate::speech;
use crate::text::{fold, is_stop_word, name_as_words, pattern, stem, words};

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
static NAME_LEAD_IN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i)\s*(?:(?:hi|hello|sure|ok|yes)[,.! ]+)?(?:i'?m|i am|this is|it'?s|call me)\s+"));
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
static AGE: LazyLock<(Regex, Regex)> = LazyLock::new(|| {
    (pattern(r"(?i)(?-u:\b)(?:i am|i'?m|aged|turned) $"), pattern(r"^(?i)[ -](?:years?|yrs?)[ -]old"))
});
static MONEY_VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?-u:\b)(?:need|borrow|pay|send|transfer|owe|withdraw|deposit) (?:about |around )?$")
});
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*(?:,\s*(?:and )?|;| and |\n)\s*"));

/// Words that may stand between a cue and its value, as in "my account number is".
const LINKS: [&str; 17] = [
    "is", "was", "s", "number", "no", "num", "nr", "id", "code", "of", "it", "be", "should", "to", "actually",
    "address", "are",
];

/// The words by which a message can name a field.
#[derive(Clone, Debug, Default)]
pub struct Cues {
    stems: Vec<String>,
}

impl Cues {
    pub fn of(field_name: &str) -> Cues {
        let name = name_as_words(field_name);
        let is_place = !words(&name).any(|word| word.ends_with("mail") || word == "ip");
        let telling: Vec<&str> =
            words(&name).filter(|word| !LINKS.contains(word) || (is_place && *word == "address")).collect();
        let mut stems: Vec<String> =
            telling.iter().filter(|word| !is_stop_word(word) || telling.len() == 1).map(|word| stem(word)).collect();
        stems.dedup();
        Cues { stems }
    }

    /// People use these words for one another.
    pub fn of_a_credential(mut self) -> Cues {
        self.stems.extend(["pin", "passcode", "password"].map(stem));
        self
    }

    /// Adds the word before "number" or "ID" in a prompt: "case" in "What is your case number?".
    pub fn with_prompt(mut self, prompt: &str) -> Cues {
        let prompt = fold(prompt);
        let prompt: Vec<&str> = words(&prompt).collect();
        let named =
            prompt.windows(2).filter(|pair| ["number", "id", "code"].contains(&pair[1]) && !is_stop_word(pair[0]));
        self.stems.extend(named.map(|pair| stem(pair[0])));
        self
    }

    pub fn stems(&self) -> impl Iterator<Item = &str> {
        self.stems.iter().map(String::as_str)
    }

    pub fn only(&self, is_kept: impl Fn(&str) -> bool) -> Cues {
        Cues { stems: self.stems.iter().filter(|stem| is_kept(stem)).cloned().collect() }
    }

    fn has(&self, stem: &str) -> bool {
        self.stems.iter().any(|own| own == stem)
    }

    fn names(&self, word: &str) -> bool {
        self.stems.iter().any(|own| word.chars().next() == own.chars().next() && stem(word) == *own)
    }

    fn is_money(&self) -> bool {
        self.has("amount")
    }

    pub(super) fn occur_in(&self, text: &str) -> bool {
        self.has("age") || self.is_money() || words(&fold(text)).any(|word| self.names(word))
    }

    /// Whether a cue stands right before the value, or right after it as in "4 guests".
    pub(super) fn announce(&self, text: &str, value: &Range<usize>) -> bool {
        let (lead, rest) = (lead(text, value.start), &text[value.end..text.floor_char_boundary(value.end + 40)]);
        let (before, after) = (fold(lead.rsplit([',', ';']).next().unwrap_or(lead)), fold(rest));
        let preceding: Vec<&str> = words(&before).collect();
        let is_count = text[value.clone()].len() < 3 || !text[value.clone()].contains(char::is_numeric);
        let mut following = words(&after).filter(|_| rest.starts_with(' '));
        let named_after = match following.next() {
            Some("is") => {
                following.find(|word| !["my", "the", "our"].contains(word)).is_some_and(|word| self.names(word))
            }
            next => is_count && next.is_some_and(|word| self.names(word)),
        };
        preceding
            .iter()
            .rev()
            .find(|word| self.names(word) || !LINKS.contains(word))
            .is_some_and(|word| self.names(word))
            || named_after
            || (self.has("age") && (AGE.0.is_match(lead) || AGE.1.is_match(rest)))
            || (self.is_money() && MONEY_VERB.is_match(lead) && super::numbers::stands_alone(text, value))
    }
}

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

/// Whether a message that asks something also gives this value.
pub(super) fn offers(text: &str, found: &Found, wanted: &super::Wanted) -> bool {
    let clause = speech::clauses(text)
        .into_iter()
        .find(|clause| clause.contains(&found.range.start))
        .map_or(text, |clause| &text[clause]);
    let proposes = [
        "how about",
        "what about",
        "can we do",
        "can i do",
        "could we do",
        "can you do",
        "can i get",
        "can i have",
        "could i have",
        "can you use",
        "i think",
    ]
    .iter()
    .any(|phrase| crate::has_phrase(clause, phrase));
    proposes || !speech::is_question(clause) || wanted.cues.announce(text, &found.range)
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
    let tokens: Vec<regex::Match> =
        WORD.find_iter(text).filter(|word| !UNIT_AFTER.is_match(&text[word.end()..])).collect();
    let joined = |a: &regex::Match, b: &regex::Match| {
        &text[a.end()..b.start()] == " " && (is_code(a.as_str()) || is_prefix(a.as_str())) && is_code(b.as_str())
    };
    let runs = tokens
        .chunk_by(joined)
        .filter(|run| run.iter().any(|word| is_code(word.as_str())))
        .map(|run| run[0].start()..run[run.len() - 1].end());
    let Some(pattern) = pattern else { return runs.map(|range| typed(text, range, false)).collect() };
    // An ordinary word can match a loose pattern, so only one with a digit or a symbol shows itself.
    let matching = |range: Range<usize>| {
        let word = &text[range.clone()];
        pattern.is_match(word).then(|| typed(text, range, !word.chars().all(char::is_alphabetic)))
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
    let says_something = !speech::is_non_answer(text) && speech::assent(word).is_none() && !is_stop_word(&fold(word));
    (says_something
        && WORD.find(word).is_some_and(|found| found.len() == word.len())
        && !NOT_AN_IDENTIFIER.is_match(word))
    .then(|| typed(text, rest, false))
}

/// The rest of a clause such as "my name is Ada Byron".
pub(super) fn named_text(text: &str, cues: &Cues) -> Option<Found> {
    let clauses = speech::clauses(text);
    clauses.iter().enumerate().find_map(|(place, clause)| {
        let part = &text[clause.clone()];
        let (at, link) = [" is ", ": "].into_iter().filter_map(|link| Some((part.find(link)?, link))).min()?;
        let subject = fold(&part[..at]);
        let subject: Vec<&str> = words(&subject).filter(|word| !["my", "the", "our", "and"].contains(word)).collect();
        let is_last_cue = |word: &str| cues.stems.last().is_some_and(|last| *last == stem(word));
        let names_field = match subject[..] {
            // "My email address is" gives no street, and "my work address is" may be all that tells two apart.
            [kind, "address"] => {
                let is_plain = cues.stems.len() == 1 || ["new", "correct", "current", "right", "real"].contains(&kind);
                is_last_cue(kind) || (is_last_cue("address") && (cues.names(kind) || is_plain))
            }
            [word] | [_, word] => is_last_cue(word),
            _ => false,
        };
        if !names_field || speech::is_question(part) {
            return None;
        }
        // A town and a postcode follow a street after commas.
        let is_address = subject.ends_with(&["address"]);
        let goes_on = |pair: &&[Range<usize>]| {
            let next = fold(&text[pair[1].clone()]);
            is_address
                && text[..pair[1].start].trim_end().ends_with(',')
                && words(&next).count() <= 5
                && !words(&next).any(is_stop_word)
        };
        let end = clauses[place..].windows(2).take_while(goes_on).last().map_or(clause.end, |pair| pair[1].end);
        let start = clause.start + at + link.len();
        let range = trimmed(text, start..text[..end].trim_end_matches(['.', '!']).len().max(start));
        // "The address is wrong" gives none, and nor does an e-mail or IP address.
        let value = &text[range.clone()];
        let is_plausible =
            !is_address || (value.contains(char::is_numeric) && value.contains(' ') && !value.contains('@'));
        (!range.is_empty() && is_plausible).then(|| typed(text, range, true))
    })
}

/// What follows "it's" in a correction such as "sorry, it's Elm Road".
pub fn restated(text: &str) -> Option<Range<usize>> {
    let after_cue = text[speech::correction_end(text)?..].trim_start_matches([',', ' ']);
    let range = trimmed(text, text.len() - after_cue.len() + LEAD_IN.find(after_cue)?.end()..text.len());
    (!range.is_empty()).then_some(range)
}

/// What a free-text field takes: the message, less the clauses that gave other fields their values.
pub fn free_text(text: &str, cues: &Cues, taken: &[Range<usize>]) -> Option<Found> {
    let is_name = cues.has("name");
    if speech::is_non_answer(text) || ((is_name || cues.names("address")) && speech::is_wish(text)) {
        return None;
    }
    if let Some(named) = named_text(text, cues).filter(|_| is_name || !taken.is_empty()) {
        return Some(named);
    }
    let mut range = 0..text.len();
    if let Some(first) = taken.iter().min_by_key(|range| range.start) {
        let is_free = |clause: &Range<usize>| !taken.iter().any(|other| super::overlap(other, clause));
        let clauses = speech::clauses(text);
        let free: Vec<&Range<usize>> =
            clauses.iter().skip_while(|clause| !is_free(clause)).take_while(|clause| is_free(clause)).collect();
        let before_it = (is_name && !words(&fold(&text[..first.start])).any(is_stop_word)).then_some(0..first.start);
        range = free.first().zip(free.last()).map(|(first, last)| first.start..last.end).or(before_it)?;
    }
    if is_name {
        range.start += NAME_LEAD_IN.find(&text[range.clone()]).map_or(0, |lead| lead.end());
    }
    Some(trimmed(text, range)).filter(|range| !range.is_empty()).map(|range| typed(text, range, false))
}

pub(super) fn items(text: &str) -> Vec<Found> {
    let mut start = 0;
    let gaps = ITEM.find_iter(text).map(|gap| gap.range()).chain(std::iter::once(text.len()..text.len()));
    let ranges = gaps.map(|gap| trimmed(text, std::mem::replace(&mut start, gap.end)..gap.start));
    ranges.filter(|range| !range.is_empty()).map(|range| typed(text, range, false)).collect()
}
