//! The small words that give a message its structure: where a clause ends, and what negates or corrects a value.
//! What kind of message it is, `acts` says.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{APOSTROPHES, pattern};

macro_rules! patterns {
    ($($name:ident = $source:literal;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| as_typed($source));)*
    };
}

/// A pattern that takes any letter case, and any apostrophe or none.
fn as_typed(source: &str) -> Regex {
    let any_apostrophe = format!("[{}]?", String::from_iter(APOSTROPHES));
    pattern(&format!("(?i){}", source.replace("{start}", START).replace('\'', &any_apostrophe)))
}

/// `{start}` in a pattern: the start of a message, with any words by which people lead into it.
const START: &str = r"^\W*(?:(?:no|wait|sorry|actually|but|oops|oh|please)\W+)*";

patterns! {
    LACKING = r"(?-u:\b)(?:(?:don't|do not) (?:have|know|remember)|(?:can't|cannot|couldn't) (?:find|remember)|lost) (?:it|that|one|(?:the|my) (?:\w+ )?(?:number|id|code|reference))(?-u:\b)";
    CORRECTION = r"(?-u:\b)(?:actually|sorry|oops|i meant?|make (?:it|that)|correction|scratch that|no wait|should (?:be|have been)|change (?:it|that|my|the)|instead|rather|eigentlich|ich meinte|stattdessen|en realidad|quise decir|perd[oó]n|en fait|plut[oô]t|anzi|volevo dire|na verdade|quis dizer|eigenlijk|ik bedoel(?:de)?)(?-u:\b)|(?:^|[,.;-]\s*)(?:no|nein|non|n[aã]o|nee)[,.!]";
    MISTAKE = r"(?-u:\b)(?:wrong|typo|mistake|mistyped|incorrect|correct one|right one|real one)(?-u:\b)";
    NEGATION = r"(?-u:\b)(?:not|no|never|neither|without|don't|didn't|doesn't|isn't|wasn't|won't|can't|cannot|nothing to)(?-u:\b)";
    OTHER_NEGATION = r"(?-u:\b)(?:(?:no|n[aã]o|nunca|pas|jamais|nicht|kein[a-z]*|niet|geen)(?-u:\b)|non(?-u:\b)(?:$|[^-]))";
    DECLINES = r"(?-u:\b)(?:(?:don't|do not|didn't|no longer|never) (?:want|need|wish|ask)|(?:is|'s|am|'m) not (?:about|an?|here|calling|looking|trying|asking|interested)|no need|nothing to do with)(?-u:\b)|^\W*(?:please )?(?:not|no) |{start}(?:don't|do not) ";
    AMENDS = r"{start}(?:i meant|(?:it|that) should (?:be|have been)|correction|scratch that)(?-u:\b)";
    THANKS_FOR = r"^\W*(?:(?:ok|great|many)\W+)?(?:thanks|thank you|cheers)(?: (?:a lot|so much|very much))? for(?: \w+){1,4}\W*$";
    ELSEWHERE = r"(?-u:\b)(?:another|other|different|separate|second|third|next|new|previous|older|earlier|else|one more)(?-u:\b)";
    ALSO = r"(?-u:\b)(?:also|plus|too|as well|by the way|btw|auch|au(?:ß|ss)erdem|tambi[eé]n|adem[aá]s|aussi|anche|inoltre|tamb[eé]m|ook)(?-u:\b)";
    AND = r"(?-u:\b)(?:and|und|et)(?-u:\b)";
    DENIAL = r"^\W*(?:none|neither)(?: of \w+| one)?\W*$";
    PRONOUN = r"(?-u:\b)(?:it|that|they|them|those)(?-u:\b)";
    UNWANTED_ACTION = r"{start}i (?:don't|do not) (?:want|wish|need) to (\w+)";
    FORBIDDEN_ACTION = r"(?:^|[,.!] )(?:please )?(?:don't|do not) (\w+) anything\W*$";
    CLOSED_QUESTION = r"(?:^|[.!?,]\s*)(?:do|does|did|is|are|was|were|have|has|can|could|will|would|shall|should|may|any)(?-u:\b)[^.!?]*\?";
    QUESTION_ORDER = r"^\W*(?:(?:do|does|did|is|are|am|can|could|will|shall|should|may|must) (?:i|we|it|there|my)|(?:where|when|why|how)(?:'s| is| are| was))(?-u:\b)";
    CLAUSE_BREAK = r"[.?!;]\s+|,? (?:and also|and then|and|also|plus|as well as) |, ";
}

/// Where the user says that they lack what was asked for. A number after that is something else.
pub(crate) fn lack_end(text: &str) -> Option<usize> {
    LACKING.find(text).map(|lack| lack.end())
}

/// Where the last word that takes something back ends.
pub fn correction_end(text: &str) -> Option<usize> {
    CORRECTION.find_iter(text).last().map(|cue| cue.end())
}

/// Whether the message opens by going back on the last one.
pub fn amends(text: &str) -> bool {
    AMENDS.is_match(text)
}

/// Whether the user may be putting right something that they said.
pub fn takes_back(text: &str) -> bool {
    CORRECTION.is_match(text) || MISTAKE.is_match(text) || has_negation(text)
}

/// Whether the message calls something wrong. "I ordered it by mistake" gives a reason instead.
pub fn names_a_mistake(text: &str) -> bool {
    MISTAKE.is_match(text) && !crate::has_phrase(text, "by mistake")
}

/// The message without the words by which it takes something back.
pub fn without_taking_back(text: &str) -> String {
    [&CORRECTION, &MISTAKE, &NEGATION].iter().fold(text.into(), |rest, cue| cue.replace_all(&rest, " ").into_owned())
}

/// Whether the message is about something other than what was last spoken of.
pub fn points_elsewhere(text: &str) -> bool {
    ELSEWHERE.is_match(text)
}

/// Whether it has a word such as "and" or "also", which adds to what was said.
pub fn adds(text: &str) -> bool {
    AND.is_match(text) || adds_another(text)
}

/// Whether it has a word such as "also". An "and" may only go on with the same matter.
pub fn adds_another(text: &str) -> bool {
    ALSO.is_match(text)
}

/// Whether it turns down every option and says nothing else, as "none of them" does.
pub fn is_only_a_denial(text: &str) -> bool {
    DENIAL.is_match(text)
}

/// Whether it has a word such as "it" or "that", which stands for something said earlier.
pub fn refers_back(text: &str) -> bool {
    PRONOUN.is_match(text)
}

/// The "appeal" of a message that opens with "I don't want to appeal", or ends with "don't appeal anything".
pub fn unwanted_action(text: &str) -> Option<&str> {
    Some(UNWANTED_ACTION.captures(text).or_else(|| FORBIDDEN_ACTION.captures(text))?.get(1)?.as_str())
}

/// Whether a prompt can be answered with a yes or a no, as "Any allergies?" can.
pub fn invites_yes_or_no(prompt: &str) -> bool {
    CLOSED_QUESTION.is_match(prompt)
}

/// Whether it opens with a question's word order, as "can I pay later" does.
pub fn opens_like_a_question(text: &str) -> bool {
    QUESTION_ORDER.is_match(text)
}

/// In any of the languages that Baton reads.
pub fn has_negation(text: &str) -> bool {
    NEGATION.is_match(text) || negates_in_another_language(text)
}

/// In Spanish, Italian, Portuguese, French, German or Dutch.
pub(crate) fn negates_in_another_language(text: &str) -> bool {
    OTHER_NEGATION.is_match(text)
}

/// Whether a clause names its subject without asking for it: "I don't want a refund", "thanks for the refund".
pub fn declines(clause: &str) -> bool {
    DECLINES.is_match(clause) || THANKS_FOR.is_match(clause)
}

/// Whether the message turns these words down, as "50, not 15" does "15".
pub fn rejects(text: &str, words: &str) -> bool {
    words.contains(char::is_alphanumeric) && crate::has_phrase(text, &format!("not {words}"))
}

/// Whether the message has the phrase, and not as in "don't cancel".
pub fn asks_for(text: &str, phrase: &str) -> bool {
    let negations = ["don't", "dont", "not", "never", "don't want to", "not want to", "no need to"];
    crate::has_phrase(text, phrase)
        && !negations.iter().any(|negation| crate::has_phrase(text, &format!("{negation} {phrase}")))
}

/// The byte ranges of a message's clauses.
pub fn clauses(text: &str) -> Vec<std::ops::Range<usize>> {
    let mut start = 0;
    let breaks = CLAUSE_BREAK.find_iter(text).map(|found| found.range()).chain(std::iter::once(text.len()..text.len()));
    breaks.map(|gap| std::mem::replace(&mut start, gap.end)..gap.start).filter(|clause| !clause.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negation_counts_in_any_language_and_with_any_apostrophe() {
        let cases = [
            ("I don´t eat fish", true),
            ("it isnt that", true),
            ("mein Paket ist nicht angekommen", true),
            ("ma carte ne marche pas", true),
            ("non voglio", true),
            ("a non-smoking room", false),
            ("a note about my passport", false),
        ];
        for (text, negates) in cases {
            assert_eq!(has_negation(text), negates, "{text}");
        }
    }
}
