//! Carrying out the calls in a model's reply. Each is checked as if the model were hostile.

use std::borrow::Cow;

use baton_abl::program::*;
use baton_abl::value::{is_blank, to_text};
use baton_privacy::Text;
use serde_json::{Map, Value, json};

use super::toolset::{Action, Toolset};
use super::{Numbering, Thought};
use crate::delegate::Branch;
use crate::escalate::Escalation;
use crate::flow::Raised;
use crate::reply::Stock;
use crate::state::{Slot, Source};
use crate::tools::{Arguments, Called};
use crate::turn::{Move, Step, Turn};
use crate::{Message, ModelCall, Role, ToolExchange, limits};

pub(super) enum Acted {
    Ends(Thought),
    /// The model has results to read.
    GoesOn,
    /// Nothing that it asked for could be done.
    Refused,
}

pub(super) type Object = Map<String, Value>;

impl<'a> Turn<'a> {
    /// Values first, then tools and delegates, and last at most one move: an escalation, or else the earliest route.
    pub(super) async fn act_on_calls(
        &mut self,
        calls: Vec<ModelCall>,
        toolset: &Toolset<'a>,
        numbering: &Numbering,
        scratch: &mut Vec<ToolExchange>,
    ) -> Step<Acted> {
        const MOST_CALLS: usize = 16;
        let mut planned = Vec::new();
        for call in calls.into_iter().take(MOST_CALLS) {
            let is_sane = baton_abl::value::depth(&call.arguments) < baton_abl::limits::NESTING;
            let arguments = if is_sane {
                numbering.read_value(&call.arguments, self.vault, &self.project.detector)
            } else {
                Value::Null
            };
            let arguments = if let Value::Object(arguments) = arguments { arguments } else { Map::new() };
            match toolset.iter().position(|(spec, _)| spec.name == call.name) {
                Some(index) => {
                    planned.push((index, arguments.clone(), ModelCall { arguments: arguments.into(), ..call }))
                }
                None => self.decision("model_called_unknown_tool", json!({})),
            }
        }
        planned.sort_by_key(|(index, ..)| match toolset[*index].1 {
            Action::Extract(_) | Action::SetContext => (0, 0),
            Action::Tool(_) | Action::FetchTranscript | Action::Delegate(_) => (1, 0),
            Action::Escalate => (2, 0),
            _ => (3, *index),
        });
        let (mut useful, mut recorded, mut ending) = (false, false, None::<Thought>);
        let mut delegations = Vec::new();
        for (index, arguments, call) in planned {
            let action = &toolset[index].1;
            if !matches!(
                action,
                Action::Extract(_)
                    | Action::SetContext
                    | Action::Tool(_)
                    | Action::FetchTranscript
                    | Action::Delegate(_)
            ) && ending.is_none()
            {
                ending = self.delegate_for_model(std::mem::take(&mut delegations)).await?.map(Thought::Moves);
            }
            if ending.is_some() || self.diverted.is_some() {
                self.decision("model_call_not_taken", json!({"tool": call.name}));
                continue;
            }
            let outcome = match action {
                Action::Extract(fields) => self.extract(fields, &arguments, &mut recorded).await?,
                Action::SetContext => self.set_context(arguments),
                Action::Tool(tool) => {
                    (useful, recorded) = (true, false);
                    ending = self.call_for_model(tool, call).await?.map(Thought::Moves);
                    continue;
                }
                Action::Delegate(to) => {
                    (useful, recorded) = (true, false);
                    delegations.push((*to, call));
                    continue;
                }
                Action::FetchTranscript => Ok(Err(self.fetch_transcript().await?)),
                Action::Handoff(to) => self.route_for_model(to, arguments).map(Ok),
                action => self.control(action, &arguments).await?.map(Ok),
            };
            match outcome {
                Ok(Ok(thought)) => ending = Some(thought),
                Ok(Err(result)) => {
                    useful = true;
                    scratch.push(ToolExchange { call, result });
                }
                Err(refusal) => scratch.push(ToolExchange { call, result: json!({"error": refusal}) }),
            }
        }
        if ending.is_none() {
            ending = self.delegate_for_model(delegations).await?.map(Thought::Moves);
        }
        let has_more_to_do = |turn: &mut Self| {
            turn.is_question()
                || (!turn.agent().is_router()
                    && turn.missing(turn.current_fields()).is_empty()
                    && turn.agent().flow.is_none()
                    && turn.agent().completions.is_empty())
        };
        Ok(match ending {
            Some(thought) => Acted::Ends(thought),
            None if self.diverted.is_some() => Acted::Ends(Thought::Moves(Move::Wait)),
            None if recorded && !has_more_to_do(self) => {
                // What is left is decided locally, unless nothing is: then the model is asked again.
                self.state.thread.reset_count("model", "");
                Acted::Ends(Thought::Recorded)
            }
            None if useful => match self.agent().flow.is_none().then(|| {
                self.agent().completions.iter().any(|item| item.respond.is_some() && self.holds(&item.when.expr))
            }) {
                Some(true) => Acted::Ends(Thought::Recorded),
                _ => self.escalation_due().await?.map_or(Acted::GoesOn, |next| Acted::Ends(Thought::Moves(next))),
            },
            None => Acted::Refused,
        })
    }

    /// A model's value for a field, in stored form, if it passes the same rules as a typed one.
    pub(super) fn checked_for(&self, field: &Field, stored: &Value) -> Result<Value, Stock> {
        let plain = self.vault.open(stored);
        let as_option = field.options.iter().find(|option| {
            std::iter::once(&option.value)
                .chain(&option.synonyms)
                .any(|name| name.eq_ignore_ascii_case(&to_text(&plain)))
        });
        let converted = match as_option.map_or(plain.clone(), |option| option.value.clone().into()) {
            value if field.check(&value).is_ok() => value,
            value if field.kind.is_numeric() => Type::Number.convert(value.clone()).unwrap_or(value),
            value if field.kind == FieldKind::Boolean => Type::Boolean.convert(value.clone()).unwrap_or(value),
            value => Type::String.convert(value.clone()).unwrap_or(value),
        };
        self.validate(field, &converted)?;
        let has_tokens = plain != *stored;
        Ok(if has_tokens && (converted == plain || baton_privacy::is_sensitive(stored)) {
            stored.clone()
        } else {
            self.stored_for(field, converted)
        })
    }

    /// `Ok(Ok(_))` ends the model's work, `Ok(Err(_))` is a result for it to read, and `Err` is a refusal.
    async fn extract(
        &mut self,
        fields: &[&'a Field],
        arguments: &Object,
        recorded: &mut bool,
    ) -> Step<Result<Result<Thought, Value>, String>> {
        let (mut answers, mut inferred) = (Vec::new(), Map::new());
        for (field, value) in fields
            .iter()
            .filter_map(|field| Some((field, arguments.get(&field.name).filter(|value| !is_blank(value))?)))
        {
            let value = self.checked_for(field, value);
            match (
                arguments.get("_inferred").and_then(|inferred| inferred[&field.name].as_f64()).zip(field.infer),
                value,
            ) {
                (Some((confidence, rule)), Ok(value)) if confidence >= rule.confidence && rule.confirm => {
                    _ = inferred.insert(field.name.clone(), value)
                }
                (Some((confidence, rule)), _) if confidence < rule.confidence => {}
                (_, value) => answers.push(crate::gather::Answer { field: field.name.clone(), value }),
            }
        }
        let (any, refused) = (
            !answers.is_empty(),
            answers
                .iter()
                .filter(|answer| answer.value.is_err())
                .map(|answer| answer.field.clone())
                .collect::<Vec<_>>(),
        );
        if let Some(heard) = &mut self.heard {
            (heard.answers, heard.tentative) = (answers, None);
        }
        if let Some(next) = self.apply_answers().await? {
            return Ok(Ok(Ok(Thought::Moves(next))));
        }
        if !inferred.is_empty() {
            return Ok(Ok(Ok(Thought::Moves(self.confirm_inferred(inferred)))));
        }
        *recorded |= any && (!self.agent().is_router() || self.state.thread.intent.is_some());
        if let Some(next) = self.enforce(&Checkpoint::Always).await? {
            return Ok(Ok(Ok(Thought::Moves(next))));
        }
        Ok(Ok(Err(json!({"recorded": any, "refused": refused}))))
    }

    fn set_context(&mut self, arguments: Object) -> Result<Result<Thought, Value>, String> {
        let (mut saved, mut refused) = (Vec::new(), Vec::new());
        for (name, value) in arguments {
            let is_saved = self.model_may_set(&name) && self.write(&name, Slot::new(value, Source::Model));
            if is_saved { &mut saved } else { &mut refused }.push(name);
        }
        let read_only: Vec<&String> =
            refused.iter().filter(|name| self.project.program.writers.is_read_only(name)).collect();
        if !read_only.is_empty() {
            self.decision("set_context_readonly_refused", json!({"readonlyDeclarations": read_only}));
        }
        if saved.is_empty() { Err("none of these can be saved".into()) } else { Ok(Err(json!({"saved": saved}))) }
    }

    /// Calls one of the agent's tools, and stores the call with its result in the thread's history.
    pub async fn call_for_model(&mut self, tool: &'a Tool, call: ModelCall) -> Step<Option<Move>> {
        const LONGEST_TOOL_ERROR: usize = 4_000;
        let given = |parameter: &Parameter| {
            Some((
                parameter.name.clone(),
                call.arguments.get(&parameter.name).filter(|value| !value.is_null())?.clone(),
            ))
        };
        let values = tool.parameters.iter().filter(|parameter| !parameter.hidden).filter_map(given).collect();
        let (result, next) = match self.call_tool(tool, Arguments { values, hidden: Vec::new() }, None, true).await? {
            Called::Interrupted(next) => return Ok(Some(next)),
            Called::Done(result) => (result.declared.unwrap_or(result.value), None),
            Called::Failed(failure) => {
                let said_before = self.events.len();
                // A model can put its own arguments right, so that is no error for the author to handle.
                let next = match failure.kind {
                    crate::FailureKind::InvalidInput => None,
                    _ => match self.raise_tool_failure(tool, &failure).await? {
                        Raised::Moves(next) => Some(next),
                        _ => (self.events.len() > said_before).then_some(Move::Wait),
                    },
                };
                // Guardrails judge results, so where there are any, an error's words stay behind.
                let is_told =
                    (1..=LONGEST_TOOL_ERROR).contains(&failure.said.len()) && !self.guards(Subject::ToolOutput);
                let said = is_told.then(|| self.vault.protect_text(&failure.said, &self.project.detector));
                (json!({"error": said.map_or(failure.detail, Text::into_stored)}), next)
            }
        };
        self.store_exchange(call, result);
        Ok(next)
    }

    fn store_exchange(&mut self, call: ModelCall, result: Value) {
        let tool = Some(ToolExchange { call, result }.into());
        self.add_message(Message {
            role: Role::Tool,
            agent: self.state.thread.agent.clone(),
            tool,
            ..Message::default()
        });
    }

    async fn delegate_for_model(&mut self, mut calls: Vec<(&'a str, ModelCall)>) -> Step<Option<Move>> {
        let agent = self.agent();
        calls.sort_by_key(|(to, _)| agent.delegates.iter().position(|entry| entry.to.name == *to));
        calls.dedup_by_key(|(to, _)| *to);
        let mut allowed = Vec::new();
        for (to, call) in calls {
            match agent.delegates.iter().find(|entry| entry.to.name == to && self.may_delegate(entry)) {
                Some(entry) => allowed.push((entry, call)),
                None => self.store_exchange(call, json!({"error": "the delegate's condition does not hold yet"})),
            }
        }
        let side_by_side = agent.multi_intent.as_ref().is_some_and(|settings| settings.strategy == Strategy::Parallel)
            && agent.flow.is_none()
            && !self.is_delegate();
        for group in allowed.chunks(if side_by_side { limits::HANDOFFS } else { 1 }) {
            let results = self
                .run_branches(group.iter().map(|(entry, _)| Branch::Delegate(Cow::Borrowed(*entry), &[])).collect())
                .await?;
            for ((entry, call), (to, result)) in group.iter().zip(results) {
                let failed = result.is_err();
                self.store_exchange(
                    call.clone(),
                    result.map_or_else(
                        |error| json!({"error": error}),
                        |envelope| json!({"response": envelope["response"], "returns": envelope["returns"]}),
                    ),
                );
                if failed
                    && group.len() == 1
                    && let Some(next) = self.run_on_failure(
                        entry.on_failure.as_ref(),
                        &format!("The delegate {to} failed"),
                        Stock::Error,
                    )
                {
                    return Ok(Some(next));
                }
            }
        }
        Ok(None)
    }

    async fn fetch_transcript(&mut self) -> Step<Value> {
        let numbers = self.state.thread.transcript.clone().unwrap_or_default().newest(limits::TRANSCRIPT_MESSAGES);
        self.record(
            "transcript_fetched",
            json!({"from": self.state.thread.caller, "to": self.state.thread.agent, "messages": numbers}),
        );
        let messages = self.load_messages(&numbers).await?;
        Ok(messages
            .into_iter()
            .map(|(_, message)| json!({"role": message.role, "text": message.for_models.unwrap_or(message.text)}))
            .collect())
    }

    async fn control(&mut self, action: &Action<'_>, arguments: &Object) -> Step<Result<Thought, String>> {
        let text = |key: &str| Text::from_stored(arguments.get(key).and_then(Value::as_str).unwrap_or_default().trim());
        Ok(Ok(Thought::Moves(match action {
            Action::Clarify | Action::Finish => {
                let is_final = matches!(action, Action::Finish);
                if text("message").is_blank() && !is_final {
                    return Ok(Err("`message` is required".into()));
                }
                match self.guard_text(Subject::Output, text("message")).await? {
                    crate::rules::Guarded::Passed(message) if is_final => self.say_text(message),
                    crate::rules::Guarded::Passed(question) => {
                        self.heard.iter_mut().for_each(|heard| heard.model_replied = true);
                        return Ok(Ok(Thought::Replied(question)));
                    }
                    blocked => return Ok(Ok(Thought::Moves(self.stop_for(blocked)))),
                }
                Move::Complete(None)
            }
            Action::Escalate => {
                const REASON_CHARS: std::ops::RangeInclusive<usize> = 5..=500;
                let triggers: Vec<&Trigger> = self
                    .agent()
                    .escalate
                    .iter()
                    .flat_map(|escalate| &escalate.triggers)
                    .filter(|trigger| trigger.when.phrase.is_some())
                    .collect();
                let (reason, priority) = (text("reason"), Priority::parse(text("priority").as_stored()));
                let length = reason.as_stored().chars().count();
                let open: Vec<&Trigger> = triggers
                    .into_iter()
                    .filter(|trigger| trigger.when.expr.as_ref().is_none_or(|expr| self.holds(expr)))
                    .collect();
                let Some(trigger) = open
                    .iter()
                    .find(|trigger| trigger.reason.source == reason.as_stored())
                    .or(open.first())
                    .filter(|_| length >= *REASON_CHARS.start())
                else {
                    self.note("escalation_rejected", json!({"reasonCode": if open.is_empty() { "ESCALATION_TRIGGER_NOT_MATCHED" } else { "INVALID_ESCALATION_REASON" }}));
                    return Ok(Err("give a reason of at least five characters, for a case that applies".into()));
                };
                let fired = self.fire(trigger);
                let reason = if length > *REASON_CHARS.end() {
                    Text::literal(
                        &baton_privacy::show_tokens(reason.as_stored())
                            .chars()
                            .take(*REASON_CHARS.end())
                            .collect::<String>(),
                    )
                } else {
                    reason
                };
                Move::Escalate(
                    Escalation { reason, priority: priority.unwrap_or(fired.priority), tags: fired.tags }.into(),
                )
            }
            Action::ExitStep => {
                let exit = self.state.thread.at.and_then(|at| {
                    if let Op::Reason(step) = &self.agent().code.get(at)?.op {
                        Some((at, step.exit_when.as_ref()?))
                    } else {
                        None
                    }
                });
                match exit.filter(|(_, when)| when.expr.as_ref().is_none_or(|expr| self.holds(expr))) {
                    Some((at, _)) => Move::Run(at + 1),
                    None => return Ok(Err("the step's condition does not hold yet".into())),
                }
            }
            _ => Move::GiveBack,
        })))
    }
}
