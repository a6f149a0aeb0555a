//! Carrying out the calls in a model's reply. Each is checked as if the model were hostile.

use baton_abl::program::{Field, Op, Priority, Subject, Trigger};
use baton_abl::value::{depth, is_blank};
use baton_privacy::Text;
use serde_json::{Map, Value, json};

use super::converse::ModelOutcome;
use super::model_effects::Batch;
use super::{Move, Turn};
use crate::guardrails::{Guarded, guard_text, report};
use crate::model::Numbering;
use crate::prompt::{Action, Scratch, Toolset};
use crate::routing::route_for_model;
use crate::scope::{Answer, Escalation, Result};
use crate::thread::{Slot, Source};
use crate::{ModelCall, ToolExchange, gate, limits, read};

const MOST_CALLS: usize = 16;
const REASON_CHARS: std::ops::RangeInclusive<usize> = 5..=500;

type Object = Map<String, Value>;

/// What comes of a whole reply.
pub(super) enum Acted {
    Ends(ModelOutcome),
    /// The model has results to read.
    GoesOn,
    /// Nothing that it asked for could be done.
    Refused,
}

/// What comes of one call to a built-in tool, such as a handoff.
enum Handled {
    Ends(ModelOutcome),
    Result(Value),
    Refused(String),
}

impl From<Move> for Handled {
    fn from(next: Move) -> Handled {
        Handled::Ends(ModelOutcome::Moves(next))
    }
}

fn is_readable(arguments: &Value) -> bool {
    arguments.is_object() && depth(arguments) < baton_abl::limits::NESTING
}

/// Why a call cannot be run as the model wrote it.
fn fault_of(call: &ModelCall, numbering: &Numbering) -> Option<&'static str> {
    if !is_readable(&call.arguments) {
        Some("its arguments are not one valid JSON object")
    } else if !numbering.opens(&call.arguments) {
        Some("an argument has a protected value's token that is not copied exactly, or that you may not use")
    } else {
        None
    }
}

impl<'a> Turn<'a> {
    /// Returns a faulty reply to the model. None of its calls runs, since the valid ones may depend on the faulty ones.
    fn send_back(&mut self, calls: Vec<ModelCall>, toolset: &Toolset, numbering: &Numbering, scratch: &mut Scratch) {
        self.scope.decision("model_call_malformed", json!({}));
        let is_offered = |call: &ModelCall| toolset.iter().any(|(spec, _)| spec.name == call.name);
        for call in calls.into_iter().filter(is_offered).take(MOST_CALLS) {
            let why = fault_of(&call, numbering).unwrap_or("another call of the same reply was faulty");
            let result = json!({"error": format!("This call did not run: {why}. Make it again.")});
            let arguments = match is_readable(&call.arguments) {
                true => numbering.read_value(&call.arguments, self.scope.vault, &self.scope.project.detector),
                false => Map::new().into(),
            };
            scratch.add(&self.scope, ToolExchange { call: ModelCall { arguments, ..call }, result });
        }
    }

    /// Puts the calls in stored form and in running order: values, then tools and delegates, then an escalation, then
    /// routes.
    fn plan(&mut self, calls: Vec<ModelCall>, toolset: &Toolset, numbering: &Numbering) -> Vec<(usize, ModelCall)> {
        let mut planned = Vec::new();
        for call in calls {
            let Some(index) = toolset.iter().position(|(spec, _)| spec.name == call.name) else {
                self.scope.decision("model_called_unknown_tool", json!({}));
                continue;
            };
            let arguments = numbering.read_value(&call.arguments, self.scope.vault, &self.scope.project.detector);
            let call = ModelCall { arguments, ..call };
            match toolset[index].1 {
                _ if planned.len() < MOST_CALLS => planned.push((index, call)),
                Action::Tool(_) if self.scope.out.events.len() < limits::REPLIES / 2 => {
                    self.tell_not_run(call, &format!("one reply may make at most {MOST_CALLS} calls"));
                }
                _ => break,
            }
        }
        planned.sort_by_key(|(index, _)| match toolset[*index].1 {
            Action::Extract(_) | Action::SetContext => (0, 0),
            Action::Tool(_) | Action::FetchTranscript | Action::Delegate(_) => (1, 0),
            Action::Escalate => (2, 0),
            _ => (3, *index),
        });
        planned
    }

    /// At most one of the calls moves the conversation.
    pub(super) async fn act_on_calls(
        &mut self,
        calls: Vec<ModelCall>,
        toolset: &Toolset<'a>,
        numbering: &Numbering,
        scratch: &mut Scratch,
    ) -> Result<Acted> {
        let offered =
            Vec::from_iter(calls.iter().filter(|call| toolset.iter().any(|(spec, _)| spec.name == call.name)));
        if offered.is_empty() {
            scratch.advise("Your last reply had a tool call that could not be read, or that named no tool you have. Nothing was run.");
        } else if offered.iter().any(|call| fault_of(call, numbering).is_some()) {
            self.send_back(calls, toolset, numbering, scratch);
            return Ok(Acted::Refused);
        }
        let (mut is_useful, mut has_recorded, mut reply) = (false, false, None);
        let (mut batch, mut delegations) = (Batch::default(), Vec::new());
        for (index, call) in self.plan(calls, toolset, numbering) {
            let arguments = call.arguments.as_object().cloned().unwrap_or_default();
            let action = &toolset[index].1;
            if !matches!(action, Action::Tool(_) | Action::FetchTranscript | Action::Delegate(_)) {
                self.delegate_for_model(&mut batch, std::mem::take(&mut delegations)).await?;
            }
            if self.scope.out.escalation.is_some() {
                batch.next.get_or_insert(Move::Resume);
            }
            let handled = match action {
                Action::Tool(tool) => {
                    is_useful = true;
                    has_recorded = false;
                    self.call_for_model(&mut batch, tool, call).await?;
                    continue;
                }
                Action::Delegate(to) => {
                    is_useful = true;
                    has_recorded = false;
                    delegations.push((*to, call));
                    continue;
                }
                _ if batch.is_interrupted() || reply.is_some() => {
                    self.scope.decision("model_call_not_taken", json!({"tool": call.name}));
                    continue;
                }
                Action::Extract(fields) => self.extract(fields, &arguments, &mut has_recorded).await?,
                Action::SetContext => self.set_context(arguments),
                Action::FetchTranscript => Handled::Result(self.fetch_transcript().await?),
                Action::Handoff(to) => match route_for_model(&mut self.scope, to, arguments) {
                    Ok(transfer) => transfer.map_or(Move::Resume, |transfer| self.route(transfer)).into(),
                    Err(refusal) => Handled::Refused(refusal),
                },
                Action::Clarify => {
                    self.scope.out.is_miss = true;
                    self.speak(&arguments, false).await?
                }
                Action::Digress => self.digress_for_model(&arguments),
                Action::Finish => self.speak(&arguments, true).await?,
                Action::Escalate => self.escalate_for_model(&arguments),
                Action::ExitStep => self.exit_step(),
                Action::ReturnToParent => Move::GiveBack.into(),
            };
            match handled {
                Handled::Ends(ModelOutcome::Moves(next)) => batch.next = Some(next),
                Handled::Ends(model_outcome) => reply = Some(model_outcome),
                Handled::Result(result) => {
                    is_useful = true;
                    scratch.add(&self.scope, ToolExchange { call, result });
                }
                Handled::Refused(why) => scratch.add(&self.scope, ToolExchange { call, result: json!({"error": why}) }),
            }
        }
        self.delegate_for_model(&mut batch, delegations).await?;
        match self.finish_batch(batch).map(ModelOutcome::Moves).or(reply) {
            Some(model_outcome) => Ok(Acted::Ends(model_outcome)),
            None if self.scope.out.escalation.is_some() => Ok(Acted::Ends(ModelOutcome::Moves(Move::Resume))),
            None if has_recorded && !self.has_more_for_model() => {
                // The recorded values may decide what is next without the model. If they do not, it may be asked again.
                self.scope.visit.model_rounds = 0;
                Ok(Acted::Ends(ModelOutcome::Recorded))
            }
            None if is_useful => self.after_results().await,
            None => Ok(Acted::Refused),
        }
    }

    fn has_more_for_model(&mut self) -> bool {
        let (agent, scope) = (self.scope.agent(), &mut self.scope);
        let only_talks = !agent.is_router() && agent.flow.is_none() && agent.completions.is_empty();
        read::is_question(scope) || (only_talks && scope.missing(scope.current_fields()).is_empty())
    }

    /// Ends the model's work early if the tools' results satisfy a `COMPLETE` that has its own reply, or a trigger.
    async fn after_results(&mut self) -> Result<Acted> {
        let agent = self.scope.agent();
        let mut spoken = agent.completions.iter().filter(|item| agent.flow.is_none() && item.respond.is_some());
        if spoken.any(|item| self.scope.holds(&item.when.expr)) {
            return Ok(Acted::Ends(ModelOutcome::Recorded));
        }
        let escalation = gate::escalation_due(&mut self.scope).await?;
        Ok(escalation.map_or(Acted::GoesOn, |due| Acted::Ends(ModelOutcome::Moves(Move::Escalate(due)))))
    }

    async fn extract(&mut self, fields: &[&'a Field], arguments: &Object, has_recorded: &mut bool) -> Result<Handled> {
        let (mut answers, mut inferred) = (Vec::new(), Map::new());
        for field in fields {
            let Some(value) = arguments.get(&field.name).filter(|value| !is_blank(value)) else { continue };
            let confidence = arguments.get("_inferred").and_then(|inferred| inferred[&field.name].as_f64());
            match (confidence.zip(field.infer), self.scope.checked_for(field, value)) {
                (Some((confidence, rule)), _) if confidence < rule.confidence => {}
                (Some((_, rule)), Ok(value)) if rule.confirm => {
                    let checked = Box::pin(self.check_late(field, &value)).await?;
                    inferred.extend(checked.ok().map(|value| (field.name.clone(), value)));
                }
                (_, value) => answers.push(Answer { field: field.name.clone(), value }),
            }
        }
        let gave_any = !answers.is_empty();
        if let Some(heard) = &mut self.scope.heard {
            heard.answers = answers;
            heard.tentative = None;
        }
        if let Some(next) = self.apply_answers().await? {
            return Ok(next.into());
        }
        let heard = self.scope.heard.as_ref();
        let refused = heard.iter().flat_map(|heard| &heard.answers).filter(|answer| answer.value.is_err());
        let mut result = json!({"recorded": gave_any, "refused": Vec::from_iter(refused.map(|answer| &answer.field))});
        if let Some((field, near)) = heard.and_then(|heard| heard.guess.as_ref()) {
            result["perhapsMeant"] = json!({field: near});
        }
        if !inferred.is_empty() {
            return Ok(self.confirm_values(inferred).into());
        }
        // The flow goes back over a changed answer before the model acts on anything.
        if self.scope.thread.run.trail.must_rewind() {
            return Ok(Move::Resume.into());
        }
        *has_recorded |= gave_any && (!self.scope.agent().is_router() || self.scope.thread.requests.intent.is_some());
        if let Some(objection) = gate::rules_at_step(&mut self.scope) {
            return Ok(self.object(objection).await?.into());
        }
        Ok(Handled::Result(result))
    }

    fn set_context(&mut self, arguments: Object) -> Handled {
        let (writers, scope) = (&self.scope.project.program.writers, &mut self.scope);
        scope.begin_instruction();
        scope.read_every_answer();
        let (mut saved, mut read_only) = (Vec::new(), Vec::new());
        for (name, value) in arguments {
            if scope.model_may_set(&name) && scope.write(&name, Slot::new(value, Source::Model)) {
                saved.push(name);
            } else if writers.is_read_only(&name) {
                read_only.push(name);
            }
        }
        scope.end_instruction(None);
        if !read_only.is_empty() {
            scope.decision("set_context_readonly_refused", json!({"readonlyDeclarations": read_only}));
        }
        if saved.is_empty() {
            Handled::Refused("none of these can be saved".into())
        } else {
            Handled::Result(json!({"saved": saved}))
        }
    }

    async fn fetch_transcript(&mut self) -> Result<Value> {
        let thread = &self.scope.thread;
        let numbers = thread.transcript.clone().unwrap_or_default().newest(limits::TRANSCRIPT_MESSAGES);
        self.scope
            .record("transcript_fetched", json!({"from": thread.caller, "to": thread.agent, "messages": numbers}));
        let messages = self.scope.load_messages(&numbers).await?.into_iter().map(|(_, message)| message);
        Ok(messages
            .map(|message| json!({"role": message.role, "text": message.for_models.unwrap_or(message.text)}))
            .collect())
    }

    /// A question to the user, or with `is_final`, the agent's last words.
    async fn speak(&mut self, arguments: &Object, is_final: bool) -> Result<Handled> {
        let message = text_of(arguments, "message");
        if message.is_blank() && !is_final {
            return Ok(Handled::Refused("`message` is required".into()));
        }
        let message = match guard_text(&mut self.scope, Subject::Output, message).await? {
            Guarded::Passed(message) => message,
            blocked => {
                report(&mut self.scope, blocked);
                return Ok(self.keep_waiting().into());
            }
        };
        if !is_final {
            self.scope.heard.iter_mut().for_each(|heard| heard.model_replied = true);
            return Ok(Handled::Ends(ModelOutcome::Replied(message)));
        }
        Ok(match gate::completion(&mut self.scope).await? {
            Ok(permit) => {
                self.scope.say_text(message);
                Move::Complete(permit.into(), None).into()
            }
            Err(objection) => self.object(objection).await?.into(),
        })
    }

    fn escalate_for_model(&mut self, arguments: &Object) -> Handled {
        let scope = &mut self.scope;
        let (reason, priority) =
            (text_of(arguments, "reason"), Priority::parse(text_of(arguments, "priority").as_stored()));
        let length = reason.as_stored().chars().count();
        let triggers = scope.agent().escalate.iter().flat_map(|escalate| &escalate.triggers);
        let applies = |trigger: &&Trigger| {
            trigger.when.phrase.is_some() && trigger.when.expr.iter().all(|expr| scope.holds(expr))
        };
        let open = Vec::from_iter(triggers.filter(applies));
        let named = open.iter().find(|trigger| trigger.reason.source == reason.as_stored());
        let Some(trigger) = named.or(open.first()).filter(|_| length >= *REASON_CHARS.start()) else {
            let code = if open.is_empty() { "ESCALATION_TRIGGER_NOT_MATCHED" } else { "INVALID_ESCALATION_REASON" };
            scope.note("escalation_rejected", json!({"reasonCode": code}));
            return Handled::Refused("give a reason of at least five characters, for a case that applies".into());
        };
        let fired = gate::fire(scope, trigger);
        let shortened =
            || baton_privacy::show_tokens(reason.as_stored()).chars().take(*REASON_CHARS.end()).collect::<String>();
        let reason = if length > *REASON_CHARS.end() { Text::literal(&shortened()) } else { reason };
        let priority = priority.unwrap_or(fired.priority);
        Move::Escalate(Escalation { reason, priority, tags: fired.tags, ..Escalation::default() }.into()).into()
    }

    fn digress_for_model(&mut self, arguments: &Object) -> Handled {
        let (name, scope) = (text_of(arguments, "topic"), &mut self.scope);
        let mut open = scope.open_digressions();
        match open.find(|own| own.intent == name.as_stored() && scope.allows(own.condition.as_ref())) {
            Some(digression) => {
                // The model chose this digression and the user did not name it, so a side effect in it needs a yes.
                self.scope.is_in_doubt = true;
                self.digress(digression).into()
            }
            None => Handled::Refused("that topic does not apply now".into()),
        }
    }

    fn exit_step(&mut self) -> Handled {
        let exit = if let Some(Op::Reason(step)) = self.scope.current_op() { step.exit_when.as_ref() } else { None };
        if !exit.is_some_and(|when| when.expr.iter().all(|expr| self.scope.holds(expr))) {
            return Handled::Refused("the step's condition does not hold yet".into());
        }
        let next = self.end_reasoning();
        self.follow(next);
        Move::Resume.into()
    }
}

fn text_of(arguments: &Object, key: &str) -> Text {
    Text::from_stored(arguments.get(key).and_then(Value::as_str).unwrap_or_default().trim())
}
