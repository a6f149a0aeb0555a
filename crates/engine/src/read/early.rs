//! Facts that the user gives before they are asked for.

use std::borrow::Cow;

use baton_abl::program::{Agent, Field, FieldKind};
use baton_nlu::acts::Act;
use baton_privacy::Text;

use super::assign::is_alike;
use super::extract::{Pass, Read};
use super::{Words, answer_from};
use crate::scope::{Result, Scope};
use crate::thread::EarlyAnswer;
use crate::{Ranges, Role};

/// Answers for the flow's later forms. The message must name the field, or give a kind of value that only one takes.
pub(super) fn early_answers<'a>(
    scope: &Scope<'a>,
    words: &Words,
    in_play: &[Cow<Field>],
    reads: &[Read],
    protected: &[baton_privacy::Found],
) -> Vec<(String, EarlyAnswer)> {
    if scope.agent().flow.is_none() {
        return Vec::new();
    }
    let unfilled =
        Vec::from_iter(scope.agent().fields().filter(|field| !scope.thread.values.contains_key(&field.name)));
    let is_later = |field: &&&Field| {
        let needs_asking = field.secrecy.is_some() || field.transient || field.is_checked_late();
        // An early "yes" must not answer a later "Shall I go ahead?".
        let is_stance = |option: &str| !matches!(Words::new(option).act(), None | Some(Act::Inform));
        in_play.iter().all(|own| own.name != field.name)
            && !needs_asking
            && field.kind != FieldKind::Boolean
            && !scope.project.program.writers.is_read_only(&field.name)
            && !field.options.iter().any(|option| is_stance(&option.value))
    };
    let later = Vec::from_iter(unfilled.iter().filter(is_later));
    if later.is_empty() || words.is_non_answer() {
        return Vec::new();
    }
    let mut pass = Pass::new(scope, words, protected);
    pass.reads = reads.to_vec();
    later.iter().for_each(|field| pass.named(field, false));
    let named = pass.reads.len();
    for field in later {
        let is_rival =
            |other: &&Field| other.name != field.name && pass.is_open(other) && is_alike(scope, field, other);
        if pass.is_open(field) && !unfilled.iter().any(is_rival) {
            pass.evident(field, false);
        }
    }
    let is_hedged = baton_nlu::speech::has_negation(words.text);
    let mut early = Vec::new();
    for (place, read) in pass.reads.into_iter().enumerate().skip(reads.len()) {
        // Some early answers are confirmed first. "I got $15 back last week" only looks like the amount, and the
        // question for a choice may hold a warning that the user has not seen.
        let is_by_form = place >= named && acts_unasked(scope.agent());
        let decides =
            !read.field.options.is_empty() && scope.agent().tests(&read.field.name) && scope.agent().may_have_effects();
        let answer = answer_from(scope, read, words.text, protected);
        let needs_yes = is_hedged || is_by_form || decides;
        early.extend(answer.value.ok().map(|value| (answer.field, EarlyAnswer { value, needs_yes })));
    }
    early
}

/// Whether the agent can cause a side effect that the user is not shown first.
fn acts_unasked(agent: &Agent) -> bool {
    agent.tools.values().any(|tool| !tool.read_only && !tool.confirm) || agent.targets().next().is_some()
}

/// The user's request, if it was made in an earlier message that is among those passed to `target`. That happens when
/// an identity check or a router's question came in between.
pub(crate) async fn request_among(
    scope: &Scope<'_>,
    request: Option<&Text>,
    crossing: &Ranges,
    target: &str,
) -> Result<Option<Text>> {
    const LOOK_BACK: usize = 24;
    let is_current = scope.heard.as_ref().is_some_and(|heard| heard.number.is_some() && Some(&heard.text) == request);
    let takes_values = || scope.project.agent(target).fields().next().is_some();
    let Some(request) = request.filter(|_| !crossing.is_empty() && !is_current && takes_values()) else {
        return Ok(None);
    };
    let messages = scope.load_messages(&crossing.newest(LOOK_BACK)).await?;
    let crosses = messages.iter().any(|(_, message)| message.role == Role::User && message.text == *request);
    Ok(crosses.then(|| request.clone()))
}
