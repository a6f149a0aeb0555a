//! Calling a tool: the gates before it, in order, and what becomes of its result.

mod confirm;
mod request;
mod scripted;

use baton_abl::program::*;
use baton_abl::value::{is_blank, to_text, weight};
use baton_privacy::Text;
pub(crate) use confirm::Confirmation;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::flow::Raised;
use crate::reply::Stock;
use crate::rules::Guarded;
use crate::state::{Slot, Source};
use crate::turn::{Move, Step, Turn};
use crate::{Failure, FailureKind, limits};

const USER_DECLINED: &str = "the user declined";

pub(crate) enum Called {
    Done(Slot),
    Failed(Failure),
    /// A rule or a question for the user has taken over the turn.
    Interrupted(Move),
}

/// Arguments in stored form, and whether any comes from a hidden value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Arguments {
    pub values: Map<String, Value>,
    pub hidden: Vec<String>,
}

impl Arguments {
    fn set(&mut self, name: &str, slot: Slot) {
        self.hidden.extend(slot.hidden.then(|| name.to_owned()));
        if !is_blank(&slot.value) {
            self.values.insert(name.into(), slot.value);
        }
    }

    fn shown(&self, tool: &Tool) -> Map<String, Value> {
        let is_hidden = |name: &String| {
            self.hidden.contains(name)
                || tool.parameters.iter().any(|parameter| parameter.name == *name && parameter.hidden)
        };
        self.values
            .iter()
            .filter(|(name, _)| !is_hidden(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

impl<'a> Turn<'a> {
    /// The error types that a failure raises, most specific first, and its subtype.
    fn error_kinds(failure: &Failure) -> (&'static [&'static str], String) {
        let kinds: &[&str] = match failure.kind {
            FailureKind::Timeout => &["tool_timeout", "tool_error"],
            FailureKind::InvalidInput => &["invalid_input", "tool_error"],
            FailureKind::Status | FailureKind::Unreachable => &["tool_error", "api_error"],
            FailureKind::Declined => &[],
            _ => &["tool_error"],
        };
        (kinds, to_text(&json!(failure.kind)).into())
    }

    pub async fn raise_tool_failure(&mut self, tool: &Tool, failure: &Failure) -> Step<Raised> {
        let (kinds, subtype) = Self::error_kinds(failure);
        match kinds.iter().find(|kind| self.handler_for(kind, &subtype).is_some()).or(kinds.first()) {
            Some(kind) => self.raise(kind, &subtype, json!({"tool": tool.name, "message": failure.detail})).await,
            None => Ok(Raised::Unhandled),
        }
    }

    /// `at` is the calling instruction. With `may_raise`, an `ON_ERROR` handler's retries apply.
    pub async fn call_tool(
        &mut self,
        tool: &'a Tool,
        arguments: Arguments,
        at: Option<Block>,
        may_raise: bool,
    ) -> Step<Called> {
        let outer = self.locals.len();
        let called = self.pass_gates_and_call(tool, arguments, at, may_raise).await;
        self.locals.truncate(outer);
        let (name, hook, value) = match called? {
            Called::Done(result) => {
                (self.last_call_failed, self.are_rules_due) = (false, true);
                let results = Vec::from_iter(tool.provides.iter().map(String::as_str).chain(["result"]));
                at.into_iter().for_each(|at| self.note_use(&self.inputs_at(at), &results));
                self.state.thread.stale.remove("result");
                for name in ["_result".to_owned(), format!("_last_{}_result", tool.name)]
                    .into_iter()
                    .filter(|_| tool.store_result)
                {
                    self.world.keeps(&|| baton_abl::value::footprint(&result.value));
                    self.state.thread.values.insert(name, result.clone());
                }
                self.state.thread.values.shift_remove("_error");
                for name in &tool.provides {
                    result.narrowed(name).into_iter().for_each(|provided| _ = self.write(name, provided));
                }
                self.recall_on(&format!("tool:{}:after", tool.name));
                ("result", tool.on_result, Called::Done(result))
            }
            Called::Failed(failure) => {
                self.last_call_failed = true;
                self.state.thread.count_up("failures", "tool");
                self.state.thread.values.shift_remove("_result");
                let error = json!({"code": failure.kind, "message": failure.detail, "tool": tool.name});
                self.state.thread.values.insert("_error".into(), Slot::new(error, Source::System));
                ("error", tool.on_error, Called::Failed(failure))
            }
            interrupted => return Ok(interrupted),
        };
        if let (Called::Done(result), false) = (&value, tool.store_result) {
            self.set_local(name, result.value.clone());
        }
        let next = match hook {
            Some(block) => self.run(block).await?,
            None => None,
        };
        self.drop_local(name);
        // The call has happened, so its result is kept even when the hook moves the conversation.
        self.diverted = self.diverted.take().or(next);
        Ok(value)
    }

    async fn pass_gates_and_call(
        &mut self,
        tool: &'a Tool,
        mut arguments: Arguments,
        at: Option<Block>,
        may_raise: bool,
    ) -> Step<Called> {
        let fail = |kind, detail: &str| Ok(Called::Failed(Failure::new(kind, detail)));
        for parameter in &tool.parameters {
            if let Some(default) =
                parameter.default.as_ref().filter(|_| !arguments.values.contains_key(&parameter.name))
            {
                self.set_local("config", self.project.program.settings.config.clone().into());
                let slot = self.compute_or_null(default);
                arguments.set(&parameter.name, slot);
            }
        }
        // The call that is made is exactly the one that was asked about.
        let answer = self.confirmed.take();
        if let Some((approved, _)) = &answer {
            arguments.clone_from(approved);
        }
        self.hidden_arguments.clone_from(&arguments.hidden);
        self.set_local("tool_args", arguments.values.clone().into());
        self.set_local("params", arguments.values.clone().into());
        if let Some(next) = self.enforce(&Checkpoint::BeforeTool(tool.name.clone())).await? {
            return Ok(Called::Interrupted(next));
        }
        for (name, value) in tool.before.compute.iter().filter(|_| answer.is_none()) {
            let slot = self.compute_or_null(value);
            arguments.set(name, slot);
        }
        self.hidden_arguments.clone_from(&arguments.hidden);
        self.set_local("params", arguments.values.clone().into());
        if let Some(reason) = self.unmet(&tool.before) {
            self.say_text(reason);
            return fail(FailureKind::Declined, "the call's requirements are not met");
        }
        let Some(Value::Object(values)) = self.guard_value(Subject::ToolInput, arguments.values.clone().into()).await?
        else {
            return fail(FailureKind::Declined, "a guardrail stopped the call");
        };
        arguments.values = values;
        if weight(&self.vault.open(&arguments.values.clone().into())) > limits::TOOL_ARGUMENT_BYTES {
            return fail(FailureKind::InvalidInput, "the arguments are too large");
        }
        let (mut request, released) = match self.tool_request(tool, &arguments) {
            Ok(built) => built,
            Err(failure) => {
                self.note(
                    "tool_call",
                    json!({"tool": tool.name, "success": false, "error": failure.kind, "message": failure.detail}),
                );
                return Ok(Called::Failed(failure));
            }
        };
        let this_call = (!tool.read_only).then(|| (tool.name.clone(), Value::from(arguments.values.clone())));
        let may_repeat = this_call.is_some() && this_call == self.state.thread.in_doubt;
        let is_unsure = self.state.thread.is_unsure && !tool.read_only && at.is_some_and(|at| self.is_in_main_line(at));
        match answer {
            Some((_, false)) => return fail(FailureKind::Declined, USER_DECLINED),
            None if (tool.confirm || may_repeat) && (self.in_hook || self.is_delegate()) => {
                return fail(
                    FailureKind::Declined,
                    "the call needs the user's approval, which cannot be asked for here",
                );
            }
            None if tool.confirm || may_repeat || is_unsure => {
                may_repeat.then(|| self.say_stock(Stock::InDoubt));
                return Ok(Called::Interrupted(self.ask_confirmation(tool, arguments, at)));
            }
            Some(_) => self.state.thread.is_unsure &= !is_unsure,
            None => {}
        }

        // Of the tool's own retries and its handler's, the larger count applies.
        let retry_for = |kinds: [&str; 2], subtype| {
            let handler = kinds.into_iter().filter(|_| may_raise).find_map(|kind| self.handler_for(kind, subtype));
            handler.map(|handler| handler.retry).filter(|retry| retry.count > tool.retry.count).unwrap_or(tool.retry)
        };
        (request.retry, request.retry_on_timeout) =
            (retry_for(["tool_error", "api_error"], "status"), retry_for(["tool_timeout", "tool_error"], "timeout"));
        let id = match self.outside_call() {
            Ok(id) => id,
            Err(failure) => return Ok(Called::Failed(failure)),
        };
        if !released.is_empty() {
            self.record("pii_plaintext_dispensed", json!({"tool": tool.name, "fields": released}));
        }
        let reply = self.world.tool(&id, &request).await?;
        self.elapsed_ms += reply.elapsed_ms;
        let result = reply.result.and_then(|result| check_result(tool, result));
        let is_in_doubt = result.as_ref().is_err_and(|failure| failure.kind.leaves_doubt());
        if this_call.is_some() && (is_in_doubt || (may_repeat && result.is_ok())) {
            self.state.thread.in_doubt = this_call.filter(|_| is_in_doubt);
        }
        let mut event = json!({"tool": tool.name, "arguments": arguments.shown(tool), "success": result.is_ok(), "durationMs": reply.elapsed_ms});
        if let Err(failure) = &result {
            (event["error"], event["message"]) = (json!(failure.kind), failure.detail.clone().into());
        }
        self.note("tool_call", event);
        match result {
            Ok(result) => self.take_result(tool, &result).await,
            Err(failure) => Ok(Called::Failed(failure)),
        }
    }

    async fn take_result(&mut self, tool: &Tool, plain: &Value) -> Step<Called> {
        let stopped = |detail| Ok(Called::Failed(Failure::new(FailureKind::Malformed, detail)));
        self.spend_on_detecting(weight(plain));
        let Some(mut value) =
            self.guard_value(Subject::ToolOutput, self.vault.protect(plain, &self.project.detector)).await?
        else {
            return stopped("a guardrail stopped the result");
        };
        let mut declared = tool.returns.declared_part(&value);
        self.set_local("result", value.clone());
        for (name, computed) in &tool.after.compute {
            let slot = self.compute_or_null(computed);
            if !slot.hidden {
                [&mut value, &mut declared]
                    .into_iter()
                    .for_each(|whole| crate::values::put(whole, name, slot.value.clone()));
            }
        }
        if self.unmet(&tool.after).is_some() {
            return stopped("the result's requirements are not met");
        }
        Ok(Called::Done(Slot { declared: (declared != value).then_some(declared), ..Slot::new(value, Source::Tool) }))
    }

    /// What to say when a requirement fails and the call may not proceed.
    fn unmet(&mut self, process: &Process) -> Option<Text> {
        let failed = process.require.iter().find(|condition| !self.holds(&condition.expr))?;
        self.note("tool_requirement_failed", json!({"condition": failed.source, "proceeds": process.proceeds}));
        let message = process.message.as_ref().map(|message| self.render_or_empty(message));
        (!process.proceeds).then(|| message.unwrap_or_else(|| self.stock(Stock::Blocked, &[])))
    }

    async fn guard_value(&mut self, subject: Subject, value: Value) -> Step<Option<Value>> {
        if !self.guards(subject) {
            return Ok(Some(value));
        }
        Ok(match self.guard_text(subject, Text::from_stored(value.to_string())).await? {
            Guarded::Passed(text) => serde_json::from_str(text.as_stored()).ok(),
            blocked => {
                self.diverted = Some(self.stop_for(blocked));
                None
            }
        })
    }
}

fn check_result(tool: &Tool, result: Value) -> Result<Value, Failure> {
    if weight(&result) > limits::VALUE_BYTES || baton_abl::value::depth(&result) > baton_abl::limits::NESTING {
        Err(Failure::new(FailureKind::TooLarge, "the result is too large, or nests too deeply"))
    } else if !tool.returns.admits(&result) || (result.is_null() && tool.returns != Type::Any) {
        Err(Failure::new(FailureKind::Malformed, "the result does not have the shape that the tool declares"))
    } else {
        Ok(result)
    }
}
