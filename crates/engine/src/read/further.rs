//! A request that follows an answer, a yes or another request in the same message: "it came torn. Also, where is my
//! other parcel?"

use baton_abl::program::Agent;
use baton_nlu::acts::Act;
use baton_nlu::speech;
use baton_privacy::Text;

use super::assign::read_fields;
use super::command::gives_values;
use super::in_play::fields_in_play;
use super::subject::{MinConfidence, route_of_text};
use super::words::{Words, agrees};
use crate::scope::{Answer, Result, Scope};
use crate::thread::{HeldIntent, Wait};

/// The request is looked for in this many clauses at the end of the message.
const MOST_CLAUSES: usize = 4;

pub(crate) struct FurtherRequest {
    words: String,
    /// The option that the words before it pick. Any other answer is read from the whole message, since the later words
    /// may bear on it.
    pub option: Option<Answer>,
}

impl FurtherRequest {
    pub fn of(scope: &mut Scope) -> Option<FurtherRequest> {
        let is_approving = matches!(scope.thread.run.wait, Wait::Approval(_));
        let has_options = scope.thread.offers.iter().any(|offer| !offer.options.is_empty());
        let stored = scope.heard.as_ref().filter(|heard| !heard.sensitive)?.text.as_stored();
        if !stored.contains(' ') || !(is_approving || has_options || gives_values(scope)) {
            return None;
        }
        let text = baton_privacy::rewrite(stored, |_, _| {}).into_owned();
        let (reply, request) = split_off_request(&text)?;
        let mut further = FurtherRequest { words: Words::new(request).without_codes(), option: None };
        if is_approving {
            return agrees(Words::new(reply).opening().text).then_some(further);
        }
        let (answer, is_option) = answer_in(scope, reply)?;
        if !gives_values(scope) {
            further.option = Some(is_option.then_some(answer)?);
        }
        Some(further)
    }

    /// The request is only offered, so a clear match is enough.
    pub async fn route(&self, scope: &mut Scope<'_>, router: &Agent) -> Result<Option<HeldIntent>> {
        route_of_text(scope, router, &self.words, MinConfidence::Clear).await
    }
}

/// The two parts of a message that asks for something and then adds more, which may be another request. This needs no
/// embedding model, so other messages cost nothing extra.
pub(crate) fn request_and_addition(stored: &Text) -> Option<Vec<Text>> {
    let text = Some(stored.as_stored()).filter(|text| speech::adds(text))?;
    let asks = |part: &Words| part.sounds_like(Act::Request) || part.sounds_like(Act::Question);
    let (first, rest) = splits(text).find(|(first, rest)| {
        // Only the words that join the two count. A "too" further on may be part of a story.
        let opening_end = rest.match_indices(' ').nth(1).map_or(rest.len(), |(at, _)| at);
        let joint = &text[first.len()..text.len() - rest.len() + opening_end];
        // "It came late and I want a refund" is one request, with its reason.
        speech::adds_another(joint) || (speech::adds(joint) && asks(&Words::new(first)))
    })?;
    Some(vec![Text::from_stored(first), Text::from_stored(rest)])
}

/// What comes before the request that ends the text, and that request.
fn split_off_request(text: &str) -> Option<(&str, &str)> {
    let after_opening = &text[speech::clauses(text).first()?.end..];
    // A request that has no "also" may replace what came before.
    splits(text).find(|(_, rest)| match Words::new(rest).act() {
        Some(Act::Question) => true,
        Some(Act::Request) => speech::adds(after_opening),
        _ => false,
    })
}

/// The ways to cut the text in two between its clauses, from the end. There are none if it takes something back, as
/// "actually, cancel it instead" does.
fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let clauses = speech::clauses(text);
    let takes_back = clauses.first().is_none_or(|opening| speech::takes_back(&text[opening.end..]));
    let cuts = (1..clauses.len()).rev().take(if takes_back { 0 } else { MOST_CLAUSES });
    cuts.map(move |cut| (&text[..clauses[cut - 1].end], &text[clauses[cut].start..]))
}

/// How these words answer the open question by themselves, and whether that is with one of its options. "Actually,"
/// only turns away from it.
fn answer_in(scope: &mut Scope, text: &str) -> Option<(Answer, bool)> {
    if baton_nlu::content_stems(&speech::without_taking_back(text)).is_empty() {
        return None;
    }
    let (fields, asked) = fields_in_play(scope, text);
    let reads = read_fields(scope, &Words::new(text), &fields, &asked, &[]);
    let read = reads.into_iter().find(|read| asked.contains(&read.field.name) && read.found.is_ok())?;
    let is_option = !read.field.options.is_empty();
    Some((super::answer_from(scope, read, text, &[]), is_option))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_split_from_what_is_added_to_it() {
        let cases = [
            (
                "I need a repair. Also I want to report a theft",
                Some(["I need a repair", "Also I want to report a theft"]),
            ),
            ("cancel my order and tell me where the tent is", Some(["cancel my order", "tell me where the tent is"])),
            ("my parcel is late and I want my money back", None),
            ("cancel my order and actually also the newsletter", None),
            ("cancel my order, it is taking ages", None),
            ("I want to appeal a fine, I tried to renew my book too", None),
            ("fish and chips", None),
        ];
        for (text, expected) in cases {
            let parts = request_and_addition(&Text::literal(text));
            assert_eq!(parts, expected.map(|parts| Vec::from(parts.map(Text::literal))), "{text}");
        }
    }

    #[test]
    fn a_request_is_split_from_the_answer_before_it() {
        let cases = [
            ("A-1001. Where is my other parcel?", Some(("A-1001", "Where is my other parcel?"))),
            ("the stove and also I want my money back", Some(("the stove", "I want my money back"))),
            ("the stove. I want my money back", None),
            ("the stove. Actually, can I keep it?", None),
            ("the stove", None),
        ];
        for (text, expected) in cases {
            assert_eq!(split_off_request(text), expected, "{text}");
        }
    }
}
