//! A request that follows an answer or a yes in the same message: "it came torn. Also, where is my other parcel?"
//!
//! Finding one changes nothing in how the answer is read, since any of the later words may bear on it.

use baton_abl::program::Agent;
use baton_nlu::acts::Act;
use baton_nlu::speech;

use super::assign::read_fields;
use super::command::gives_values;
use super::in_play::fields_in_play;
use super::subject::{MinConfidence, route_of_text};
use super::words::{Words, agrees};
use crate::scope::{Result, Scope};
use crate::thread::{HeldIntent, Wait};

/// The request is looked for in this many clauses at the end of the message.
const MOST_CLAUSES: usize = 4;

pub(crate) struct FurtherRequest(String);

impl FurtherRequest {
    pub fn of(scope: &mut Scope) -> Option<FurtherRequest> {
        let is_approving = matches!(scope.thread.run.wait, Wait::Approval(_));
        let stored = scope.heard.as_ref().filter(|heard| !heard.sensitive)?.text.as_stored();
        if !stored.contains(' ') || !(is_approving || gives_values(scope)) {
            return None;
        }
        let text = baton_privacy::rewrite(stored, |_, _| {}).into_owned();
        let clauses = speech::clauses(&text);
        let after_opening = &text[clauses.first()?.end..];
        // "Actually, cancel it instead" replaces what came before, and so may a request that has no "also".
        let is_further = |rest: &str| match Words::new(rest).act() {
            Some(Act::Question) => true,
            Some(Act::Request) => speech::adds(after_opening),
            _ => false,
        };
        let mut splits = clauses[1..].iter().rev().take(MOST_CLAUSES).map(|clause| text.split_at(clause.start));
        let (reply, request) = splits.find(|(_, rest)| is_further(rest))?;
        let is_a_reply = if is_approving { agrees(&text[clauses[0].clone()]) } else { answers(scope, reply) };
        (is_a_reply && !speech::takes_back(after_opening)).then(|| FurtherRequest(Words::new(request).without_codes()))
    }

    /// The request is only offered, so a clear match is enough.
    pub async fn route(&self, scope: &mut Scope<'_>, router: &Agent) -> Result<Option<HeldIntent>> {
        route_of_text(scope, router, &self.0, MinConfidence::Clear).await
    }
}

/// Whether these words answer the open question by themselves. "Actually," only turns away from it.
fn answers(scope: &mut Scope, text: &str) -> bool {
    let (fields, asked) = fields_in_play(scope, text);
    let reads = read_fields(scope, &Words::new(text), &fields, &asked, &[]);
    let says_something = !baton_nlu::content_stems(&speech::without_taking_back(text)).is_empty();
    says_something && reads.iter().any(|read| asked.contains(&read.field.name) && read.found.is_ok())
}
