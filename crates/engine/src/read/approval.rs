//! Whether a reply approves a side effect.

use baton_abl::program::Opening;
use baton_abl::value::to_text;
use baton_nlu::acts::{Act, Assent, assent, leans_against};

use super::Words;
use super::command::{Command, changes_a_value, gives_values};
use super::controls::{NO_BUTTON, YES_BUTTON};
use crate::model::{Reading, read_reply};
use crate::scope::{Result, Scope};
use crate::thread::{Proposal, Wait};

pub(super) fn pressed(id: &str) -> Option<Command> {
    [(YES_BUTTON, Command::Approve), (NO_BUTTON, Command::Decline)].into_iter().find(|own| own.0 == id).map(|own| own.1)
}

/// The words of what is proposed, which a yes may repeat: "yes, cancel order A100".
fn words_of(scope: &Scope, proposals: &[Proposal]) -> String {
    let mut words = Vec::new();
    for proposal in proposals {
        let tool = scope.agent().tools.get(&proposal.target);
        words.push(tool.map_or_else(|| proposal.target.replace('_', " "), |tool| tool.action()));
        for (name, value) in tool.map(|tool| proposal.prepared.shown(tool)).unwrap_or_default() {
            // Matching a secret against the reply would let the user test guesses at it.
            let value = Some(value).filter(|value| !baton_privacy::is_sensitive(value)).unwrap_or_default();
            words.push(format!("{} {}", name.replace('_', " "), to_text(&scope.vault.open(&value))));
        }
    }
    words.join(" ")
}

fn is_warned(proposals: &[Proposal]) -> bool {
    proposals.iter().any(|proposal| proposal.warning.is_some())
}

/// "No, make it 4" is a correction, and not a refusal. After a warning that it may happen twice, only a plain yes counts.
pub(super) fn reply(scope: &Scope, words: &Words, proposals: &[Proposal], button: Option<&str>) -> Option<Command> {
    if let Some(id) = button {
        return pressed(id);
    }
    match assent(words.text, &words_of(scope, proposals)) {
        _ if changes_a_value(scope) => None,
        Assent::PlainYes => Some(Command::Approve),
        Assent::Yes if is_warned(proposals) => Some(Command::Unclear),
        Assent::Yes => Some(Command::Approve),
        // "No, get me a person" and "never mind" say more than no.
        Assent::No if !matches!(words.act(), Some(Act::Person | Act::Cancel | Act::Restart | Act::Request)) => {
            Some(Command::Decline)
        }
        _ => None,
    }
}

/// After a side effect has failed or been stopped, "try again" is a yes too. Nothing was asked, so "ok thanks" is not.
pub(super) fn reply_to_hold(scope: &Scope, words: &Words, retry: Option<&Proposal>) -> Option<Command> {
    if gives_values(scope) {
        return None;
    }
    if words.is_non_answer() {
        return (words.act() == Some(Act::Retry)).then_some(Command::Approve);
    }
    match assent(words.text, &words_of(scope, retry.map_or(&[], std::slice::from_ref))) {
        Assent::PlainYes | Assent::Yes => Some(Command::Approve),
        // This no ends the request, and "no, I want the refund" is a no to having stopped.
        Assent::No if words.act() == Some(Act::Refuse) || words.count() <= 3 => Some(Command::Decline),
        _ => None,
    }
}

/// For a reply that no reader in the process is sure of. A model sees the question and the reply, and nothing else.
pub(super) async fn judged(scope: &mut Scope<'_>, words: &Words<'_>) -> Result<Command> {
    let Wait::Approval(proposals) = &scope.thread.run.wait else { return Ok(Command::Other) };
    let asked = words_of(scope, proposals);
    let local = assent(words.text, &asked);
    match local {
        Assent::No if words.act() != Some(Act::Request) => return Ok(Command::Decline),
        Assent::No | Assent::Change => return Ok(Command::Other),
        Assent::Unclear if words.act() == Some(Act::Request) => return Ok(Command::Other),
        _ if scope.heard.as_ref().is_some_and(|heard| heard.answers.iter().any(|own| own.value.is_err())) => {
            return Ok(Command::Other);
        }
        _ if super::digression(scope, words).await?.is_some() => return Ok(Command::Other),
        _ => {}
    }
    let is_warned = matches!(&scope.thread.run.wait, Wait::Approval(proposals) if is_warned(proposals));
    let may_ask = scope.has_model() && scope.project.program.openings.of(&scope.thread.agent).contains(&Opening::Model);
    let reply = scope.heard.as_ref().filter(|heard| may_ask && !heard.sensitive).map(|heard| heard.text.clone());
    let (Some(reply), Some(question)) = (reply, scope.standing_question().await?) else { return Ok(Command::Unclear) };
    // A model can be wrong too. Where it and the classifier disagree, or a number may have changed, the user is asked.
    let may_approve = !is_warned && !words.text.contains(char::is_numeric) && !leans_against(words.text, &asked);
    Ok(match read_reply(scope, &question.text, &reply).await? {
        Some(Reading::Yes) if may_approve => Command::Approve,
        Some(Reading::No) if local != Assent::YesAndMore => Command::Decline,
        Some(Reading::Other) => Command::Other,
        _ => Command::Unclear,
    })
}
