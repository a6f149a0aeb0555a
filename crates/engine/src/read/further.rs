//! A request that follows an answer or a yes in the same message: "it came torn. Also, where is my other parcel?"

use baton_abl::program::Agent;
use baton_nlu::acts::Act;
use baton_nlu::speech;

use super::assign::read_fields;
use super::in_play::fields_in_play;
use super::subject::{MinConfidence, route_of_text};
use super::suspects::find_protected;
use super::words::{Words, agrees};
use super::{Command, read_plain};
use crate::scope::{Heard, Result, Scope};
use crate::thread::{HeldIntent, Wait};

/// The request is looked for in this many clauses at the end of the message.
const MOST_CLAUSES: usize = 4;

pub(crate) struct FurtherRequest<'t> {
    /// The words before it, unless they are a yes. The request may change what was to be approved, so a yes is not taken.
    answer: Option<&'t str>,
    request: String,
}

impl<'t> FurtherRequest<'t> {
    pub fn of(scope: &mut Scope, words: &Words<'t>) -> Option<FurtherRequest<'t>> {
        let is_approving = matches!(scope.thread.run.wait, Wait::Approval(_));
        let is_secret = scope.heard.as_ref().is_some_and(|heard| heard.sensitive);
        if is_secret || !words.text.contains(' ') || (!is_approving && scope.thread.asked().is_empty()) {
            return None;
        }
        let clauses = speech::clauses(words.text);
        let is_request = |rest: &str| matches!(Words::new(rest).act(), Some(Act::Request | Act::Question));
        let first =
            (1..clauses.len()).rev().take(MOST_CLAUSES).find(|at| is_request(&words.text[clauses[*at].start..]))?;
        // The "Also" of "Also, where is it?" belongs to neither part.
        let last = clauses[..first].iter().rfind(|clause| says_something(&words.text[(*clause).clone()]));
        let answer = if is_approving { None } else { Some(&words.text[..last?.end]) };
        let is_a_reply = answer.map_or_else(|| agrees(words.opening().text), |text| answers(scope, text));
        let request = Words::new(&words.text[clauses[first].start..]).without_codes();
        is_a_reply.then_some(FurtherRequest { answer, request })
    }

    /// The request is only offered, so a clear match is enough.
    pub async fn route(&self, scope: &mut Scope<'_>, router: &Agent) -> Result<Option<HeldIntent>> {
        route_of_text(scope, router, &self.request, MinConfidence::Clear).await
    }

    /// Reads the message again without the request, so that no word of that becomes an answer.
    pub fn set_aside(self, scope: &mut Scope) -> Command {
        let Some(whole) = scope.heard.take() else { return Command::Other };
        let part = self.answer.map(|text| read_plain(scope, &Words::new(text), find_protected(scope, text)));
        scope.heard = Some(Heard { text: whole.text, number: whole.number, ..part.unwrap_or_default() });
        if self.answer.is_some() { Command::Other } else { Command::Unclear }
    }
}

/// "Actually" and "oh, sorry" only turn away from the question.
fn says_something(clause: &str) -> bool {
    !baton_nlu::content_stems(&speech::without_taking_back(clause)).is_empty()
}

fn answers(scope: &mut Scope, text: &str) -> bool {
    let (fields, asked) = fields_in_play(scope, text);
    let reads = read_fields(scope, &Words::new(text), &fields, &asked, &[]);
    reads.iter().any(|read| asked.contains(&read.field.name) && read.found.is_ok())
}
