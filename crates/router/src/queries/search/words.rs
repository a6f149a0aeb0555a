//! What counts as a word, for the index and for a query alike.

use std::borrow::Cow;

use baton_engine::Role;
use baton_nlu::{fold, is_unspaced};
use baton_privacy::{Piece, pieces};
use baton_store::{SEARCHED_WORD_BYTES, SEARCHED_WORDS};
use serde::Deserialize;

/// As much of a stored event as a search needs. Every turn passes through here, so the rest is not copied.
#[derive(Deserialize)]
struct StoredEvent<'a> {
    role: Option<Role>,
    #[serde(borrow, default)]
    text: Cow<'a, str>,
}

/// The stored text of each message that the transcript shows.
pub(super) fn messages(events: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let events: Vec<StoredEvent> = serde_json::from_str(events).unwrap_or_default();
    events.into_iter().filter(|event| event.role.is_some_and(|role| role != Role::Tool)).map(|event| event.text)
}

/// Gives each run of letters and digits, in lower case and without accents. In a script that has no spaces, each
/// character makes a word with the next.
pub(super) fn each_word(text: &str, add: &mut impl FnMut(&str)) {
    let folded = fold(text);
    for mut run in folded.split(|c: char| !c.is_alphanumeric()) {
        while !run.is_empty() {
            let spaced = if run.is_ascii() { run.len() } else { run.find(is_unspaced).unwrap_or(run.len()) };
            if spaced > 0 {
                add(&run[..run.floor_char_boundary(spaced.min(SEARCHED_WORD_BYTES))]);
                run = &run[spaced..];
            } else {
                let pair = run.chars().take(2).take_while(|c| is_unspaced(*c));
                add(&run[..pair.map(char::len_utf8).sum()]);
                run = &run[run.ceil_char_boundary(1)..];
            }
        }
    }
}

/// A token has no words, so neither a protected value nor its label can be found.
pub(super) fn each_stored_word(stored: &str, add: &mut impl FnMut(&str)) {
    for piece in pieces(stored) {
        if let Piece::Literal(text) = piece {
            each_word(text, add);
        }
    }
}

pub(crate) fn words_of_turn(events: &str, add: &mut dyn FnMut(&str)) {
    let mut count = 0;
    for text in messages(events) {
        each_stored_word(&text, &mut |word| {
            count += 1;
            if count <= SEARCHED_WORDS {
                add(word);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_turn_has_the_words_that_its_transcript_shows() {
        let message = |role: &str, text: &str| json!({"type": "message", "role": role, "agent": "Hub", "text": text});
        for (event, expected) in [
            (message("user", "Où est \"A-1001\"?\nÜBER"), "ou est a 1001 uber"),
            (message("human", "Write to \u{FDD0}email:1\u{FDD0}now"), "write to now"),
            (message("assistant", "返金はOK"), "返金 金は は ok"),
            (message("tool", "parking"), ""),
            (json!({"type": "error", "code": "stale_answer", "message": "late"}), ""),
        ] {
            let mut words = Vec::new();
            words_of_turn(&json!([event]).to_string(), &mut |word| words.push(word.to_owned()));
            assert_eq!(words.join(" "), expected);
        }
    }
}
