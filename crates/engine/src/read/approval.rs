//! Whether a reply approves a side effect.

use baton_abl::program::Opening;
use baton_abl::value::to_text;
use baton_nlu::acts::{Act, Assent, assent, leans_against};
use baton_nlu::speech;

use super::Words;
use super::command::{Command, changes_a_value, gives_values};
use super::controls::{NO_BUTTON, YES_BUTTON};
use super::second_opinion::{Reading, read_reply};
use crate::scope::{Result, Scope, Stock};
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

/// A typed reply to a request for approval, as it is read without a model.
pub(super) struct Reply<'w> {
    words: &'w Words<'w>,
    asked: String,
    assent: Assent,
    /// The user was told that it may happen twice.
    is_warned: bool,
}

impl<'w> Reply<'w> {
    /// `None` unless the thread waits for an approval.
    pub fn read(scope: &Scope, words: &'w Words<'w>) -> Option<Reply<'w>> {
        let Wait::Approval(proposals) = &scope.thread.run.wait else { return None };
        let asked = words_of(scope, proposals);
        let is_warned = proposals.iter().any(|proposal| proposal.warning.is_some());
        Some(Reply { words, assent: assent(words.text, &asked), asked, is_warned })
    }

    /// "No, make it 4" is a correction, and not a refusal. After a warning, only a plain yes counts.
    pub fn if_sure(&self, scope: &Scope) -> Option<Command> {
        match self.assent {
            _ if changes_a_value(scope) => None,
            Assent::PlainYes => Some(Command::Approve),
            Assent::Yes if self.is_warned => Some(Command::Unclear),
            Assent::Yes => Some(Command::Approve),
            // "No, get me a person" and "never mind" say more than no.
            Assent::No
                if !matches!(self.words.act(), Some(Act::Person | Act::Cancel | Act::Restart | Act::Request)) =>
            {
                Some(Command::Decline)
            }
            _ => None,
        }
    }

    /// Reads a reply that is not a sure yes, a sure no or a repair. A model is asked, if there is one.
    pub async fn in_doubt(&self, scope: &mut Scope<'_>) -> Result<Command> {
        let is_request = self.words.act() == Some(Act::Request);
        let has_bad_value = scope.heard.iter().flat_map(|heard| &heard.answers).any(|own| own.value.is_err());
        match self.assent {
            Assent::No if !is_request => return Ok(Command::Decline),
            Assent::No | Assent::Change => return Ok(Command::Other),
            Assent::Unclear if is_request => return Ok(Command::Other),
            _ if has_bad_value || super::digression(scope, self.words).await?.is_some() => return Ok(Command::Other),
            _ => {}
        }
        let may_ask =
            scope.has_model() && scope.project.program.openings.of(&scope.thread.agent).contains(&Opening::Model);
        let reply = scope.heard.as_ref().filter(|heard| may_ask && !heard.sensitive).map(|heard| heard.text.clone());
        let Some(reply) = reply else { return Ok(Command::Unclear) };
        let Some(question) = scope.standing_question().await? else { return Ok(Command::Unclear) };
        Ok(match read_reply(scope, &question.text, &reply, |reading| self.allows(reading)).await? {
            Reading::Yes => Command::Approve,
            Reading::No => Command::Decline,
            Reading::Other => Command::Other,
            Reading::Unsure => Command::Unclear,
        })
    }

    /// Whether a model's reading is accepted. It may not turn a reply with a number or an objection in it into a yes.
    fn allows(&self, reading: Reading) -> bool {
        let text = self.words.text;
        let may_mean_something_else = || text.contains(char::is_numeric) || speech::points_elsewhere(text);
        match reading {
            Reading::Yes => !self.is_warned && !may_mean_something_else() && !leans_against(text, &self.asked),
            Reading::No => self.assent != Assent::YesAndMore,
            Reading::Other | Reading::Unsure => true,
        }
    }
}

/// Reads the reply after a side effect has failed or been stopped. "Try again" is a yes.
pub(super) async fn reply_to_hold(scope: &mut Scope<'_>, words: &Words<'_>) -> Result<Option<Command>> {
    let Wait::Held { retry, .. } = &scope.thread.run.wait else { return Ok(None) };
    if gives_values(scope) {
        return Ok(None);
    }
    if words.is_non_answer() {
        return Ok((words.act() == Some(Act::Retry)).then_some(Command::Approve));
    }
    let proposed = words_of(scope, retry.as_deref().map_or(&[], std::slice::from_ref));
    Ok(match assent(words.text, &proposed) {
        own if own.is_yes() => means_go_on(scope, words, &proposed).await?.then_some(Command::Approve),
        // A no here ends the request, so it must be short or plain. "No, I want the refund" asks to go on.
        Assent::No if words.act() == Some(Act::Refuse) || words.count() <= 3 => Some(Command::Decline),
        _ => None,
    })
}

/// Whether agreeing words ask to go on. After "Payment failed.", "oh ok" only takes in the news. So the reply must say
/// yes or name what is `proposed`, unless the agent has asked a question such as "Shall I try again?".
async fn means_go_on(scope: &mut Scope<'_>, words: &Words<'_>, proposed: &str) -> Result<bool> {
    let says_yes = baton_nlu::has_phrase(words.text, scope.stock(Stock::Yes, &[]).as_stored());
    if says_yes || words.mentions(proposed) {
        return Ok(true);
    }
    let last_said = scope.standing_question().await?;
    Ok(last_said.is_some_and(|message| speech::invites_yes_or_no(message.text.as_stored())))
}
