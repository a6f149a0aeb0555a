//! Whether an act is all that a message does. A stray, a word never seen with the act, may be a value or a request.

use super::lexicon::Tags;
use super::words::{Word, probabilities};
use super::{Act, WEIGHTS};

/// When every word belongs to the act.
const SURE: f32 = 0.68;
/// Lower, because a customer whose way out is missed is stuck.
const SURE_OF_WAY_OUT: f32 = 0.55;
const SURE_DESPITE_NEGATION: f32 = 0.9;
const SURE_OF_PART: f32 = 0.75;
const SURE_DESPITE_STRAYS: f32 = 0.97;
/// Lower, because a request for a person must also name one.
const SURE_OF_PERSON_DESPITE_STRAYS: f32 = 0.85;

pub(super) fn is_whole(act: Act, probability: f32, words: &[Word]) -> bool {
    if !is_possible(act, words) {
        return false;
    }
    // "I don't want an agent" and "I don't want a robot" differ by one word.
    let is_negated = words.iter().any(|word| word.tags.has(Tags::NEGATION));
    if act == Act::Person && is_negated && probability < SURE_DESPITE_NEGATION {
        return false;
    }
    let strays = Vec::from_iter(words.iter().filter(|word| is_stray(act, word)));
    if strays.is_empty() {
        let is_way_out = matches!(act, Act::Cancel | Act::Restart | Act::Person);
        return probability >= if is_way_out { SURE_OF_WAY_OUT } else { SURE };
    }
    let is_tolerable = match act {
        // People give their reasons for these, in any words, and mean them all the same.
        Act::Person => strays.len() <= words.len() / 3 || has_part(act, words),
        Act::Cancel | Act::Restart | Act::Pause | Act::Repeat | Act::Skip | Act::Help => {
            !strays.iter().any(|word| word.is_number()) && (strays.len() <= words.len() / 4 || has_part(act, words))
        }
        _ => strays.len() <= words.len() / 4 && strays.iter().all(|word| word.tags.has(Tags::AGREEMENT)),
    };
    let bar = if act == Act::Person { SURE_OF_PERSON_DESPITE_STRAYS } else { SURE_DESPITE_STRAYS };
    is_tolerable && probability >= bar
}

fn is_possible(act: Act, words: &[Word]) -> bool {
    let may_be_name = words.iter().all(|word| word.tags.has(Tags::NAME));
    match act {
        Act::Person => words.iter().any(|word| word.tags.has(Tags::HUMAN)),
        // Someone who asks "is that all?" is not leaving yet.
        Act::Thank | Act::Goodbye => !may_be_name && !words.iter().any(|word| word.asks),
        _ => !may_be_name,
    }
}

fn is_stray(act: Act, word: &Word) -> bool {
    if word.is_number() { act != Act::Pause } else { !word.tags.has(Tags::of(act)) }
}

/// Whether a clause is the act by itself, as in "hang on, the kettle is boiling". People leave the comma out, so the
/// first or last few words count too, if the rest is long enough to be a reason and not a thing: "cancel Netflix".
fn has_part(act: Act, words: &[Word]) -> bool {
    const LONGEST_PART: usize = 8;
    const SHORTEST_REASON: usize = 3;
    let is_act = |part: &[Word]| {
        is_possible(act, part)
            && !part.iter().any(|word| is_stray(act, word))
            && probabilities::<{ Act::ALL.len() }>(part, WEIGHTS)[act as usize] >= SURE_OF_PART
    };
    let lengths = 1..=words.len().saturating_sub(SHORTEST_REASON).min(LONGEST_PART);
    let ends = lengths.flat_map(|length| [&words[..length], &words[words.len() - length..]]);
    words.split_inclusive(|word| word.ends_clause).chain(ends).any(is_act)
}
