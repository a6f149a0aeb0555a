//! The words by which a message can name a field.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::events;
use super::vocabulary::Event;
use super::words::lead;
use crate::acts::Act;
use crate::text::{fold, has_phrase, is_stop_word, name_as_words, pattern, stem, words};

/// Words that may stand between a cue and its value, as in "my account number is".
pub(super) const LINKS: [&str; 17] = [
    "is", "was", "s", "number", "no", "num", "nr", "id", "code", "of", "it", "be", "should", "to", "actually",
    "address", "are",
];
/// More of them, which are never part of a field's name: "I check out on the 9th".
const PREPOSITIONS: [&str; 7] = ["on", "at", "the", "my", "date", "day", "will"];

static AGE: LazyLock<(Regex, Regex)> = LazyLock::new(|| {
    (pattern(r"(?i)(?-u:\b)(?:i am|i'?m|aged|turned) $"), pattern(r"^(?i)[ -](?:years?|yrs?)[ -]old"))
});
static MONEY_VERB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?-u:\b)(?:need|borrow|pay|send|transfer|owe|withdraw|deposit) (?:about |around )?$")
});

#[derive(Clone, Debug, Default)]
pub struct Cues {
    stems: Vec<String>,
    /// The stems of a name with a small word in it, such as "check in", which names the field only as a whole.
    phrase: Vec<String>,
    /// "From" or "to", for one end of a journey or a transfer.
    direction: Option<&'static str>,
    pub(super) event: Option<Event>,
    /// [`Event::Start`] or [`Event::End`], for one of a period's two dates.
    pub(super) end_of_period: Option<Event>,
}

fn direction_of(word: &str) -> Option<&'static str> {
    match word {
        "from" | "origin" | "source" => Some("from"),
        "to" | "destination" | "target" => Some("to"),
        _ => None,
    }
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
        let phrase = Vec::from_iter(telling.iter().filter(|word| !PREPOSITIONS.contains(word)).map(|word| stem(word)));
        let has_small_word = phrase.len() > 1 && telling.iter().any(|word| is_stop_word(word));
        Cues {
            event: events::named_by(&stems),
            end_of_period: None,
            stems,
            phrase: if has_small_word { phrase } else { Vec::new() },
            direction: words(&name).find_map(direction_of),
        }
    }

    /// People use these words for one another.
    pub fn of_a_credential(mut self) -> Cues {
        self.stems.extend(["pin", "passcode", "password"].map(stem));
        self
    }

    /// Adds the word before "number", "ID" or the like in a prompt: "case" in "What is your case number?".
    pub fn with_prompt(mut self, prompt: &str) -> Cues {
        let prompt = fold(prompt);
        let prompt: Vec<&str> = words(&prompt).collect();
        let named = prompt
            .windows(2)
            .filter(|pair| ["number", "id", "code", "reference"].contains(&pair[1]) && !is_stop_word(pair[0]));
        self.stems.extend(named.map(|pair| stem(pair[0])));
        self.direction = self.direction.or(prompt.last().and_then(|word| direction_of(word)));
        self
    }

    pub fn stems(&self) -> impl Iterator<Item = &str> {
        self.stems.iter().map(String::as_str)
    }

    pub fn direction(&self) -> Option<&'static str> {
        self.direction
    }

    /// Marks this date and the next as the two ends of a period, if their names say so, as `check_in` and `check_out`
    /// do. Only their order tells a hotel's arrival and departure from a flight's.
    pub fn pair_with(&mut self, next: &mut Cues) -> bool {
        let (Some(own), Some(other)) = (self.event, next.event) else { return false };
        let is_pair = self.end_of_period.is_none() && own != other && own != Event::End && other != Event::Start;
        if is_pair {
            self.end_of_period = Some(Event::Start);
            next.end_of_period = Some(Event::End);
        }
        is_pair
    }

    /// A direction tells only when the agent has a field for the other end too.
    pub fn only(&self, is_kept: impl Fn(&str) -> bool, has_both_ends: bool) -> Cues {
        let stems = self.stems.iter().filter(|stem| is_kept(stem)).cloned().collect();
        Cues { stems, direction: self.direction.filter(|_| has_both_ends), ..self.clone() }
    }

    pub(super) fn has(&self, stem: &str) -> bool {
        self.stems.iter().any(|own| own == stem)
    }

    pub(super) fn ends_with(&self, word: &str) -> bool {
        self.stems.last().is_some_and(|last| is_form_of(word, last))
    }

    pub(super) fn names(&self, word: &str) -> bool {
        self.stems.iter().any(|own| is_form_of(word, own))
    }

    fn ends_in_phrase(&self, said: &[&str]) -> bool {
        let tail =
            said.len().checked_sub(self.phrase.len()).map(|start| &said[start..]).filter(|tail| !tail.is_empty());
        tail.is_some_and(|tail| tail.iter().zip(&self.phrase).all(|(word, own)| is_form_of(word, own)))
    }

    fn is_money(&self) -> bool {
        self.has("amount")
    }

    /// Whether the message has a word of the field's name.
    pub fn are_named_in(&self, text: &str) -> bool {
        let text = fold(text);
        let said = Vec::from_iter(words(&text));
        said.iter().any(|word| self.names(word))
            || (!self.phrase.is_empty() && (1..=said.len()).any(|end| self.ends_in_phrase(&said[..end])))
    }

    pub(super) fn occur_in(&self, text: &str) -> bool {
        self.has("age") || self.is_money() || self.direction.is_some() || self.are_named_in(text)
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
        named_after
            || self.lead_up_to_it(&preceding)
            || (self.has("age") && (AGE.0.is_match(lead) || AGE.1.is_match(rest)))
            || (self.is_money() && MONEY_VERB.is_match(lead) && super::numbers::stands_alone(text, value))
    }

    fn lead_up_to_it(&self, preceding: &[&str]) -> bool {
        let is_link = |word: &str| LINKS.contains(&word) || PREPOSITIONS.contains(&word);
        let links = preceding.iter().rev().take_while(|word| is_link(word)).count();
        let mut ends = preceding.len() - links..=preceding.len();
        let names_it = |said: &[&str]| said.last().is_some_and(|word| self.names(word)) || self.ends_in_phrase(said);
        // In "change it to Lyon", "to" is no direction.
        let mut nearest = preceding.iter().rev().skip_while(|word| ["the", "my"].contains(word));
        let points_to_it = self.direction.is_some_and(|own| nearest.next() == Some(&own))
            && !preceding.iter().any(|word| ["change", "switch", "make", "update"].contains(word));
        points_to_it || ends.any(|end| names_it(&preceding[..end]))
    }
}

fn is_form_of(word: &str, own_stem: &str) -> bool {
    word.chars().next() == own_stem.chars().next() && stem(word) == own_stem
}

/// Whether a yes-or-no field asks if what has been said so far is right.
pub fn asks_to_confirm(name: &str, prompt: &str) -> bool {
    let is_about_it = |word: &str| {
        ["confirm", "correct", "approv", "proceed", "richtig", "klopt"].iter().any(|own| word.starts_with(own))
    };
    let asked = fold(&format!("{} {prompt}", name_as_words(name)));
    words(&asked).any(is_about_it)
        || ["that right", "this right", "go ahead"].iter().any(|phrase| has_phrase(prompt, phrase))
}

/// Whether a field of text asks for a day or a period.
pub fn asks_for_a_day(name: &str, prompt: &str) -> bool {
    const UNITS: [&str; 10] =
        ["date", "dates", "day", "weekday", "month", "year", "when", "deadline", "period", "duration"];
    let name = name_as_words(name);
    let is_asked = |unit: &&str| ["what", "which"].iter().any(|which| has_phrase(prompt, &format!("{which} {unit}")));
    words(&name).any(|word| UNITS.contains(&word))
        || UNITS.iter().any(is_asked)
        || words(&fold(prompt)).next() == Some("when")
}

/// The kind of message that answers this field, though it would interrupt any other.
pub fn act_invited_by(name: &str) -> Option<Act> {
    match words(&name_as_words(name)).last()? {
        "question" | "query" | "enquiry" | "inquiry" => Some(Act::Question),
        "feedback" | "comment" | "comments" | "review" => Some(Act::Thank),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cue_announces_only_its_own_value() {
        for (field, prompt, text, value, is_announced) in [
            ("pick_up", "", "we pick up on the 4th", "4th", true),
            ("log_in", "", "I will log out in June", "June", false),
            ("guests", "", "6 guests and 2 dogs", "6", true),
            ("guests", "", "6 guests and 2 dogs", "2", false),
            ("last_stop", "Where to?", "off to Ghent", "Ghent", true),
            ("last_stop", "Where to?", "change it to Ghent", "Ghent", false),
            ("source_account", "", "from my savings to checking", "savings", true),
            ("source_account", "", "from my savings to checking", "checking", false),
        ] {
            let start = text.find(value).unwrap();
            let cues = Cues::of(field).with_prompt(prompt);
            assert_eq!(cues.announce(text, &(start..start + value.len())), is_announced, "{field}: {text}");
        }
    }
}
