//! Reads the reply to a yes-or-no question. A classifier proposes, and a yes must then account for every word.

use super::lexicon::{Key, Lexicon, Tags};
use super::words::{Word, likeliest, normalize, probabilities, split};
use super::{Assent, LEXICON, echo};
use crate::learned::Weights;

static WEIGHTS: Weights = Weights::from_bytes(include_bytes!("../../weights/assent.bin"));

const SURE: f32 = 0.8;
const SURE_OF_NOTHING_MORE: f32 = 0.7;
/// For a refusal that opens with a "no" of its own.
const SURE_AFTER_NO: f32 = 0.5;
/// For a yes with unknown words, when no part of it is a yes by itself.
const VERY_SURE: f32 = 0.97;
/// In a reply of up to this many words, the classifier needs no telling word to back it.
const SHORT: usize = 5;
pub const LONGEST_PHRASE: usize = 6;

/// What a reply, or one clause of it, does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Yes,
    /// Wants the thing that was spoken of, which is not always to want what was asked: "I need that order".
    Wants,
    YesAndMore,
    No,
    Change,
    /// States a wish or a fact, with no yes or no: "I need it on Friday".
    Statement,
    Question,
    Courtesy,
    Unclear,
}

impl Stance {
    pub const ALL: [Stance; 9] = {
        use Stance::*;
        [Yes, Wants, YesAndMore, No, Change, Statement, Question, Courtesy, Unclear]
    };
}

pub(super) fn read(text: &str, question: &str) -> Assent {
    let (text, question) = (normalize(text), normalize(question));
    match text.trim().trim_end_matches(['.', '!']) {
        "1" => return Assent::PlainYes,
        "0" => return Assent::No,
        _ => {}
    }
    let (mut words, question) = (split(&text, LEXICON), split(&question, LEXICON));
    if words.is_empty() {
        return Assent::Unclear;
    }
    accept_phrases(&mut words, LEXICON);
    let may_keep = may_keep(&words, &question);
    let is_faithful = echo::replace(&mut words, &question);
    let removes = question.iter().any(|word| word.tags.has(Tags::REMOVAL));
    let [yes, _, more, no, change, statement, ..] = stances(&words, removes);
    if yes + more >= SURE {
        // Harmless words can add up to a change, as in "yes to the door".
        let is_faithful = is_faithful && yes >= SURE_OF_NOTHING_MORE;
        return if may_keep { Assent::Unclear } else { agreement(&words, removes, yes + more, is_faithful) };
    }
    // "I need it on Friday" corrects "Is that right?", but does not answer "Shall I add insurance?".
    let is_check = question.last().is_some_and(|word| word.tags.has(Tags::CHECK));
    let corrects = is_check && words.iter().any(|word| !word.tags.has(Tags::AGREEMENT));
    // A "not" deep in a sentence is about something else: "I want a table that is not outside".
    let objects = words.iter().take(3).any(|word| word.tags.has(Tags::DOUBT));
    let has_cue = corrects || objects || words.iter().any(|word| word.tags.has(Tags::CHANGE));
    let no = if has_cue || words.len() <= SHORT { no } else { 0.0 };
    let change = match (corrects, has_cue) {
        (true, _) => change + statement,
        (false, true) => change,
        (false, false) => 0.0,
    };
    let opens_with_no = words[0].ends_clause && words[0].tags.has(Tags::NEGATION);
    let bar = if opens_with_no { SURE_AFTER_NO } else { SURE };
    if no + change < bar {
        Assent::Unclear
    } else if no >= change {
        Assent::No
    } else {
        Assent::Change
    }
}

/// Whether a reply may want the very thing that the question would remove: "continue the order" does not agree to
/// "Cancel the order?", though "continue" does.
fn may_keep(words: &[Word], question: &[Word]) -> bool {
    const STEM: usize = 4;
    // Keeps the time linear in the length of the reply.
    const MOST_QUESTION_WORDS: usize = 128;
    let question = &question[..question.len().min(MOST_QUESTION_WORDS)];
    let Some(removal) = question.iter().find(|word| word.tags.has(Tags::REMOVAL)) else { return false };
    let stem = removal.text.get(..STEM).unwrap_or(removal.text);
    if words.iter().any(|word| word.text.starts_with(stem)) {
        return false;
    }
    let is_subject = |word: &Word| {
        !word.tags.has(Tags::FUNCTION.and(Tags::ONWARD)) && question.iter().any(|asked| asked.text == word.text)
    };
    let mut clauses = words.split_inclusive(|word| word.ends_clause);
    clauses.any(|clause| clause.iter().any(is_subject) && clause.iter().any(|word| word.tags.has(Tags::ONWARD)))
}

pub(super) fn leans_against(text: &str, question: &str) -> bool {
    const TOO_LIKELY: f32 = 0.3;
    let (text, question) = (normalize(text), normalize(question));
    let (mut words, question) = (split(&text, LEXICON), split(&question, LEXICON));
    accept_phrases(&mut words, LEXICON);
    let may_keep = !words.is_empty() && may_keep(&words, &question);
    echo::replace(&mut words, &question);
    let against = |clause: &[Word]| {
        let [_, _, _, no, change, ..] = stances(clause, false);
        no + change >= TOO_LIKELY
    };
    may_keep
        || words.iter().any(|word| word.tags.has(Tags::NEGATION))
        || words.split_inclusive(|word| word.ends_clause).chain([&words[..]]).any(against)
}

/// The probability of each stance. "I want it" agrees to "Shall I add it?", but not to a question that `removes`.
fn stances(words: &[Word], removes: bool) -> [f32; Stance::ALL.len()] {
    let mut stances = probabilities(words, WEIGHTS);
    if !removes {
        stances[Stance::Yes as usize] += std::mem::take(&mut stances[Stance::Wants as usize]);
    }
    stances
}

/// Marks the words of set phrases, such as "no problem" and "that's the one", as harmless.
pub fn accept_phrases(words: &mut [Word], lexicon: Lexicon) {
    for start in 0..words.len() {
        for end in start + 2..=words.len().min(start + LONGEST_PHRASE) {
            if words[end - 2].ends_clause {
                break;
            }
            let phrase = &mut words[start..end];
            if let Some(tags) = lexicon.tags(Key::phrase(phrase.iter().map(|word| word.key))) {
                phrase
                    .iter_mut()
                    .for_each(|word| word.tags = word.tags.without(Tags::NEGATION.and(Tags::DOUBT)).and(tags));
            }
        }
    }
}

/// How much a reply agrees to, given that as a whole it sounds like a yes.
fn agreement(words: &[Word], removes: bool, probability: f32, is_faithful: bool) -> Assent {
    let mut is_complete = is_faithful;
    let mut has_yes = false;
    let mut has_clear_yes = words[0].tags.has(Tags::YES);
    for clause in words.split_inclusive(|word| word.ends_clause) {
        let (stance, _) = likeliest(Stance::ALL, stances(clause, removes));
        let asks = clause.iter().any(|word| word.asks);
        let is_known = clause.iter().all(|word| word.tags.has(Tags::AGREEMENT));
        // "Si" is both "yes" and "if", so a clause that goes on from it may be a condition.
        let may_be_condition = !is_known && clause.iter().rev().skip(1).any(|word| word.text == "si");
        let has_doubt = may_be_condition || clause.iter().any(|word| word.tags.has(Tags::DOUBT));
        match stance {
            Stance::No | Stance::Change | Stance::Wants => return Assent::Unclear,
            Stance::Question => is_complete = false,
            _ if has_doubt => return Assent::Unclear,
            Stance::Yes if !asks => {
                has_yes = true;
                has_clear_yes |= is_known;
            }
            Stance::YesAndMore if !(asks && is_known) => {
                has_yes = true;
                is_complete = false;
            }
            Stance::Courtesy => {}
            // Alone, "cancel" might call the question off. In "yes, cancel" it does not.
            _ if clause.iter().all(|word| word.key == Key::word(echo::VERB) || word.tags.has(Tags::PLAIN)) => {}
            _ => is_complete = false,
        }
        is_complete &= is_known && !asks;
    }
    let is_plain =
        words.iter().all(|word| word.tags.has(Tags::PLAIN)) && words.iter().any(|word| word.tags.has(Tags::YES));
    match (has_yes, is_complete) {
        (true, true) if is_plain => Assent::PlainYes,
        (true, true) => Assent::Yes,
        (true, false) if has_clear_yes || (probability >= VERY_SURE && words.len() <= SHORT) => Assent::YesAndMore,
        _ => Assent::Unclear,
    }
}
