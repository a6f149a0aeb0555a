//! The tools and delegates that a model calls. Each call gets a result, even one that never ran.

use baton_abl::program::{Delegate, Tool};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::approval::Stance;
use super::calls::{Sent, as_failure};
use super::delegate::{Job, Started};
use super::errors::Raised;
use super::{Move, Turn};
use crate::gate::{self, Objection, Reason};
use crate::scope::{Result, Stock};
use crate::thread::{Arguments, Proposal, Wait};
use crate::tool_error::error_body;
use crate::{Failure, FailureKind, Message, ModelCall, Role, ToolExchange, limits};

/// How the calls of one reply have gone so far.
#[derive(Default)]
pub(super) struct Batch {
    /// Those that wait for the user's yes.
    proposals: Vec<Proposal>,
    /// A side effect has failed, so the later ones are skipped: they may depend on it.
    has_failed: bool,
    /// What takes over the turn.
    pub next: Option<Move>,
}

impl Batch {
    pub fn is_interrupted(&self) -> bool {
        self.next.is_some() || !self.proposals.is_empty()
    }

    fn reason_to_skip(&self, has_effects: bool) -> Option<&'static str> {
        match self.next {
            Some(_) => Some("an earlier call of the same reply was stopped"),
            None if has_effects && self.has_failed => Some("an earlier call of the same reply failed"),
            None => None,
        }
    }
}

fn for_model(envelope: Value) -> Value {
    json!({"response": envelope["response"], "returns": envelope["returns"]})
}

fn describe_failure(tool: &Tool, failure: &Failure) -> Value {
    let mut result = json!({"error": failure.detail});
    if let body @ (Value::Object(_) | Value::Array(_)) = error_body(failure) {
        result["body"] = body;
    }
    if !tool.read_only && failure.is_outcome_unknown() {
        result["outcome"] = "Unknown: the call may have been carried out. The user has been told so.".into();
    }
    result
}

impl<'a> Turn<'a> {
    fn give_result(&mut self, call: ModelCall, result: Value) {
        let (agent, tool) = (self.scope.thread.agent.clone(), Some(ToolExchange { call, result }.into()));
        self.scope.add_message(Message { role: Role::Tool, agent, tool, ..Message::default() });
    }

    pub(super) fn tell_not_run(&mut self, call: ModelCall, why: &str) {
        self.scope.decision("model_call_not_taken", json!({"tool": call.name}));
        self.give_result(call, json!({"error": format!("This call did not run: {why}.")}));
    }

    /// Asks the user about the calls that need it, unless something else has taken over.
    pub(super) fn finish_batch(&mut self, batch: Batch) -> Option<Move> {
        let Batch { proposals, next, has_failed } = batch;
        if next.is_none() && !has_failed && self.scope.out.escalation.is_none() {
            // The user may never answer, as after a change of subject, so the model is told now what a missing result
            // means.
            for call in proposals.iter().filter_map(|proposal| proposal.model_call.as_ref()) {
                self.scope.notify_model(Text::literal(&format!(
                    "your call to {} has not run, and awaits the user's approval. If no result for it follows, it was dropped.",
                    call.name
                )));
            }
            return (!proposals.is_empty()).then(|| self.propose(proposals));
        }
        for call in proposals.into_iter().filter_map(|proposal| proposal.model_call) {
            self.tell_not_run(call, "it needs the user's approval, and another call of the same reply was stopped");
        }
        next
    }

    async fn take_objection(&mut self, batch: &mut Batch, call: ModelCall, objection: Objection) -> Result<()> {
        let why = match objection {
            Objection::Ask(proposal) => {
                // Later side effects of the reply may depend on this one, so they wait for the same yes.
                self.scope.is_in_doubt = true;
                batch.proposals.push(Proposal { model_call: Some(call), ..*proposal });
                return Ok(());
            }
            Objection::Refuse(Reason::NotApproved) => {
                self.tell_not_run(call, "a person has reviewed it, and did not approve it");
                self.scope.say_stock(Stock::NotApproved);
                batch.next = Some(self.keep_waiting());
                return Ok(());
            }
            Objection::Broke(_) => "it breaks a business rule",
            Objection::Escalate(_) => "a person must review it first",
            Objection::Refuse(_) => "a safety check stopped it",
        };
        self.tell_not_run(call, why);
        batch.next = Some(self.object(objection).await?);
        Ok(())
    }

    pub(super) async fn call_for_model(&mut self, batch: &mut Batch, tool: &'a Tool, call: ModelCall) -> Result<()> {
        self.scope.thread.counts.is_effect_owed |= !tool.read_only;
        if let Some(why) = batch.reason_to_skip(!tool.read_only) {
            self.tell_not_run(call, why);
            return Ok(());
        }
        let shown = tool.parameters.iter().filter(|parameter| !parameter.hidden).map(|parameter| &parameter.name);
        let given = shown
            .filter_map(|name| Some((name.clone(), call.arguments.get(name).filter(|own| !own.is_null())?.clone())));
        let arguments = Arguments { values: given.collect(), hidden: Vec::new() };
        self.scope.begin_instruction();
        self.scope.read_every_answer();
        let Sent { result, next } = match gate::tool(&mut self.scope, tool, arguments, Some(call.clone())).await? {
            Ok(permit) => self.send(permit, None).await?,
            Err(objection) => match as_failure(&mut self.scope, tool, objection) {
                Ok(failure) => Sent { next: self.fail_unsent(tool, &failure, None).await?, result: Err(failure) },
                Err(objection) => return self.take_objection(batch, call, objection).await,
            },
        };
        batch.next = next;
        let failure = match result {
            Ok(result) => {
                self.scope.thread.counts.is_effect_owed &= tool.read_only;
                self.give_result(call, result.declared.unwrap_or(result.value));
                return Ok(());
            }
            Err(failure) => failure,
        };
        batch.has_failed |= !tool.read_only;
        let error = describe_failure(tool, &failure);
        self.give_result(call, error);
        // The model can correct its own invalid arguments, so those do not go to the author's handlers.
        if batch.next.is_none() && failure.kind != FailureKind::InvalidInput {
            let said_before = self.scope.out.events.len();
            batch.next = match self.raise_tool_failure(tool, &failure).await? {
                Raised::Moves(next) => Some(next),
                _ => (self.scope.out.events.len() > said_before).then(|| self.keep_waiting()),
            };
        }
        Ok(())
    }

    pub(super) async fn delegate_for_model(
        &mut self,
        batch: &mut Batch,
        mut calls: Vec<(&'a str, ModelCall)>,
    ) -> Result<()> {
        let agent = self.scope.agent();
        calls.sort_by_key(|(to, _)| agent.delegates.iter().position(|entry| entry.to.name == *to));
        calls.dedup_by_key(|(to, _)| *to);
        for group in calls.chunks(if self.runs_side_by_side() { limits::HANDOFFS } else { 1 }) {
            let (mut started, mut asked): (Vec<Started>, Vec<(&Delegate, &ModelCall)>) = (Vec::new(), Vec::new());
            for (to, call) in group {
                let entry = agent.delegates.iter().find(|entry| entry.to.name == *to && self.may_delegate(entry));
                if let Some(envelope) = entry.and_then(|entry| self.cached_result(entry)) {
                    self.give_result(call.clone(), for_model(envelope));
                    continue;
                }
                match (batch.reason_to_skip(self.scope.project.agent(to).may_have_effects()), entry) {
                    (Some(why), _) => self.tell_not_run(call.clone(), why),
                    (None, None) => {
                        self.give_result(call.clone(), json!({"error": "the delegate's condition does not hold yet"}))
                    }
                    (None, Some(entry)) => match self.start_branch(Job::entry(entry), true).await? {
                        Ok(branch) => {
                            started.push(branch);
                            asked.push((entry, call));
                        }
                        Err(objection) => self.take_objection(batch, call.clone(), objection).await?,
                    },
                }
            }
            for ((entry, call), result) in asked.into_iter().zip(self.run_branches(started).await?) {
                let has_failed = result.is_err();
                self.give_result(call.clone(), result.map_or_else(|error| json!({"error": error}), for_model));
                batch.has_failed |= has_failed && self.scope.project.agent(&entry.to.name).may_have_effects();
                if has_failed && group.len() == 1 {
                    batch.next = self.delegate_failed(entry, None);
                }
            }
        }
        Ok(())
    }

    /// `None` when the message is about something else. The model may then ask for the calls again.
    pub(super) async fn answer_models_proposals(
        &mut self,
        proposals: Vec<Proposal>,
        stance: Stance,
    ) -> Result<Option<Move>> {
        let (agent, mut batch) = (self.scope.agent(), Batch::default());
        for proposal in proposals {
            let Some(call) = proposal.model_call.clone() else { continue };
            let (tool, delegate) = (
                agent.tools.get(&proposal.target),
                agent.delegates.iter().find(|entry| entry.to.name == proposal.target),
            );
            match stance {
                Stance::Neither => self.tell_not_run(call, "the user was asked to approve it, and said something else"),
                Stance::No => {
                    self.tell_not_run(call, "the user declined");
                    if let Some(tool) = tool.filter(|_| batch.next.is_none()) {
                        let failure = Failure::new(FailureKind::Declined, "the user declined");
                        batch.next = self.fail_unsent(tool, &failure, None).await?;
                    }
                }
                Stance::Yes => {
                    // Once one call has to be asked about again, those after it do too.
                    let is_yes = !proposal.is_outdated && batch.proposals.is_empty();
                    self.scope.visit.answered = Some((proposal, is_yes)).filter(|(proposal, _)| !proposal.is_outdated);
                    match (tool, delegate) {
                        (Some(tool), _) => self.call_for_model(&mut batch, tool, call).await?,
                        (_, Some(entry)) => self.delegate_for_model(&mut batch, vec![(&entry.to.name, call)]).await?,
                        _ => {}
                    }
                    self.scope.visit.answered = None;
                }
            }
        }
        Ok(self.finish_batch(batch).or(match stance {
            Stance::Yes => Some(Move::Resume),
            Stance::No => Some(Move::Wait(Wait::Request)),
            Stance::Neither => None,
        }))
    }
}
