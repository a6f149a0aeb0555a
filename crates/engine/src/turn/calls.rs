//! A tool's call: its arguments, what becomes of its result, and where the step goes when it fails.

use baton_abl::program::{Call, Computed, Field, Tool};
use baton_abl::value::is_blank;
use serde_json::json;

use super::errors::{Raised, retries, tool_error_details};
use super::interpreter::Next;
use super::{Move, Turn};
use crate::effects::Reply;
use crate::gate::{self, Objection, Permit, Reason, ToolCall};
use crate::ledger::Delivery;
use crate::scope::{Result, Scope, Stock};
use crate::thread::{Access, Arguments, AskedArgument, FrameKind, Proposal, Slot, Source, Wait};
use crate::{Failure, FailureKind};

/// Failures of one read-only call in one turn.
const MOST_FAILURES: usize = 3;

/// A call that the gate has let through, and the move that its `on_result` or `on_error` made, if any.
pub(super) struct Sent {
    pub result: Reply<Slot>,
    pub next: Option<Move>,
}

/// What the call's source gives for each parameter.
fn bindings<'c>(tool: &'c Tool, call: &'c Call) -> impl Iterator<Item = (&'c String, &'c Computed)> {
    call.arguments.iter().enumerate().filter_map(|(position, (name, value))| {
        Some((name.as_ref().or(tool.parameters.get(position).map(|parameter| &parameter.name))?, value))
    })
}

fn reads_result(scope: &Scope, paths: &[&str]) -> bool {
    scope.here().and_then(|at| scope.index_of(at)).is_some_and(|at| scope.agent().reads_result(paths, at))
}

/// Whether the call takes this parameter from a result. Nothing that the user says can stand in for that.
fn is_bound_to_result(scope: &Scope, tool: &Tool, call: &Call, parameter: &str) -> bool {
    bindings(tool, call).any(|(name, value)| name == parameter && reads_result(scope, &value.paths()))
}

fn arguments_of(scope: &mut Scope, tool: &Tool, call: &Call) -> Arguments {
    let mut arguments = Arguments::default();
    for (name, value) in bindings(tool, call) {
        scope.add_argument(&mut arguments, name, value);
    }
    // A parameter that the call leaves empty takes the variable of its name.
    for parameter in tool.parameters.iter().filter(|own| !own.hidden && (own.required || call.arguments.is_empty())) {
        if !arguments.values.contains_key(&parameter.name)
            && let Some(slot) = scope.read(&parameter.name).filter(|slot| !is_blank(&slot.value))
            && !is_bound_to_result(scope, tool, call, &parameter.name)
        {
            arguments.set(&parameter.name, slot);
        }
    }
    arguments
}

fn missing_arguments<'t>(tool: &'t Tool, arguments: &Arguments) -> impl Iterator<Item = &'t str> {
    let needed = tool.parameters.iter().filter(|own| own.required && !own.hidden && own.default.is_none());
    needed.map(|parameter| parameter.name.as_str()).filter(|name| !arguments.values.contains_key(*name))
}

/// Fails the call if a result should have given a required argument, as a failed look-up should have given an amount.
fn missing_result(scope: &Scope, tool: &Tool, call: &Call, arguments: &Arguments) -> Option<Failure> {
    let name = missing_arguments(tool, arguments)
        .find(|name| is_bound_to_result(scope, tool, call, name) || reads_result(scope, &[name]))?;
    Some(Failure::unsent(FailureKind::InvalidInput, format!("no result has given `{name}`")))
}

/// The field through which to ask for the first required argument that is missing.
fn first_missing_argument(scope: &Scope, tool: &Tool, arguments: &Arguments) -> Option<Field> {
    let name = missing_arguments(tool, arguments).next()?;
    let can_ask = scope.thread.run.step().is_some() && !scope.thread.run.is_in_hook() && !scope.is_delegate();
    scope.agent().field(name).cloned().or_else(|| scope.argument_field(name)).filter(|_| can_ask)
}

/// Turns a refusal into a failed call, for the author's handlers. Any other objection is returned as the error.
pub(super) fn as_failure(
    scope: &mut Scope,
    tool: &Tool,
    objection: Objection,
) -> std::result::Result<Failure, Objection> {
    match objection {
        Objection::Refuse(Reason::Requirement(message)) => {
            scope.say_text(message);
            Ok(Failure::new(FailureKind::Declined, "the call's requirements are not met"))
        }
        Objection::Refuse(Reason::CannotAsk) => Ok(Failure::new(
            FailureKind::Declined,
            "the call needs the user's approval, which cannot be asked for here",
        )),
        Objection::Refuse(Reason::Invalid(failure)) => {
            let event = json!({"tool": tool.name, "success": false, "error": failure.kind, "message": failure.detail});
            scope.note("tool_call", event);
            Ok(failure)
        }
        other => Err(other),
    }
}

impl<'a> Turn<'a> {
    pub(super) async fn call_from_code(&mut self, call: &'a Call) -> Result<Next> {
        let scope = &mut self.scope;
        let (Some(tool), Some(at)) = (scope.current_tool(), scope.here().cloned()) else { return Ok(Next::On) };
        // A flow that comes back to a call in a later turn has a new request, so it asks again.
        let is_spent =
            |asked: &&AskedArgument| asked.at == at && asked.sent_in.is_some_and(|turn| turn < scope.out.first_message);
        for name in Vec::from_iter(scope.thread.run.arguments.iter().filter(is_spent).map(|asked| asked.name.clone())) {
            scope.withdraw(&name);
            scope.thread.run.arguments.retain(|asked| asked.name != name);
        }
        if scope.thread.run.trail.is_open_at(&at) && scope.thread.asked().is_empty() {
            scope.thread.run.trail.pass_form(scope.thread.run.frames.clone());
        }
        scope.begin_instruction();
        let arguments = arguments_of(scope, tool, call);
        let fault = scope.touched.fault.take().map(|detail| Failure::unsent(FailureKind::InvalidInput, detail));
        let bad_argument = scope.missing_entry(call).or(fault);
        if let Some(failure) = missing_result(scope, tool, call, &arguments).filter(|_| bad_argument.is_none()) {
            return Box::pin(self.fail_for_result(call, failure)).await;
        }
        if let Some(field) = first_missing_argument(scope, tool, &arguments).filter(|_| bad_argument.is_none()) {
            let run = &mut scope.thread.run;
            run.arguments.retain(|asked| asked.name != field.name);
            run.arguments.push(AskedArgument { name: field.name.clone(), at: at.clone(), sent_in: None });
            if run.is_in_step() {
                run.trail.open_form(at, vec![field.name.clone()]);
            }
            return self.ask(&[&field], None).await.map(Next::Leave);
        }
        // A flow that loops back to a failed call waits for the user, rather than send it again.
        let mut failures = scope.visit.failed_calls.iter().filter(|(failed, _)| *failed == at);
        if failures.clone().count() >= if tool.read_only { MOST_FAILURES } else { 1 } {
            let retry = failures.next_back().and_then(|(_, retry)| retry.clone());
            if !scope.has_spoken() {
                scope.say_failure(Stock::Error);
            }
            return Ok(Next::Leave(self.hold_for_retry(retry)));
        }

        let said_before = scope.out.events.len();
        let verdict = match bad_argument {
            Some(failure) => Err(Objection::Refuse(Reason::Invalid(failure))),
            None => gate::tool(scope, tool, arguments, None).await?,
        };
        let permit = match verdict {
            Ok(permit) => permit,
            Err(objection) => {
                let is_about_values = matches!(objection, Objection::Refuse(Reason::Requirement(_)));
                return match as_failure(scope, tool, objection) {
                    Ok(failure) => self.call_not_made(call, failure, None, said_before, is_about_values).await,
                    Err(objection) => self.object(objection).await.map(Next::Leave),
                };
            }
        };
        let retry = (!tool.read_only).then(|| permit.retry());
        let Sent { result, next } = self.send(permit, Some(call)).await?;
        if let Some(next) = next {
            return Ok(Next::Leave(next));
        }
        match result {
            Ok(_) => Ok(Next::Stay),
            Err(failure) => self.handle_failure(call, &failure, retry, said_before, false).await,
        }
    }

    /// Sends the call, stores its result, and runs the tool's `on_result` or `on_error`. If a step's `call` succeeds,
    /// the frame moves past it.
    pub(super) async fn send(&mut self, permit: Permit<ToolCall<'a>>, call: Option<&'a Call>) -> Result<Sent> {
        let (scope, tool) = (&mut self.scope, permit.effect().tool);
        let at = scope.here().cloned();
        let takes_secret = scope.holds_secret(&permit.proposal().prepared.values) || scope.has_read_secret();
        let retries = retries(scope, tool, call.is_none_or(|call| call.on_failure.is_none()));
        let (delivery, result) = self.sender.tool(scope, permit, retries).await?;
        let is_in_hook = scope.thread.run.is_in_hook();
        let has_acted = !tool.read_only && !is_in_hook && delivery == Delivery::Done;
        let is_guess = takes_secret && !has_acted && !scope.thread.run.is_inside(FrameKind::is_aside);
        if !tool.read_only && !is_in_hook && delivery != Delivery::NotSent {
            self.stack.note_effect();
        }
        if has_acted {
            // The answers that a side effect read are frozen, even when a digression made the call.
            scope.thread.run.trail.note_read(&scope.touched.read);
        }
        if is_guess {
            scope.thread.run.trail.begin_guess();
        }
        let hook = match &result {
            Ok(result) => {
                store_result(scope, tool, result, call);
                tool.on_result.map(|block| (FrameKind::Result, block))
            }
            Err(failure) => {
                store_failure(scope, tool, failure, call);
                scope.tell_of_unknown_effects();
                tool.on_error.map(|block| (FrameKind::Failure { until: None }, block))
            }
        };
        scope.end_instruction(at.as_ref());
        if let (Ok(_), Some(_)) = (&result, call) {
            let asked = scope.thread.run.arguments.iter_mut().filter(|asked| Some(&asked.at) == at.as_ref());
            asked.for_each(|asked| asked.sent_in = Some(scope.out.first_message));
            scope.advance();
        }

        let outer = scope.locals.len();
        if let (Ok(result), false) = (&result, tool.store_result) {
            scope.locals.push(("result".into(), result.value.clone()));
        }
        let next = match hook {
            Some((kind, block)) => self.run_block(kind, block).await?,
            None => None,
        };
        self.scope.locals.truncate(outer);
        // The trail is updated only after `on_result`, since a rewind to here would not run that again.
        let run = &mut self.scope.thread.run;
        if has_acted {
            run.freeze();
        } else if is_guess {
            run.trail.end_guess(run.flow_frames());
        }
        Ok(Sent { result, next })
    }

    pub(super) async fn call_declined(&mut self, call: &'a Call, proposal: Proposal) -> Result<Next> {
        let failure = Failure::new(FailureKind::Declined, "the user declined");
        self.call_not_made(call, failure, Some(proposal), 0, false).await
    }

    /// If the flow waits here, it goes back over the answers behind the call at the next message, so that "try again"
    /// makes the look-up again.
    async fn fail_for_result(&mut self, call: &'a Call, failure: Failure) -> Result<Next> {
        let next = self.call_not_made(call, failure, None, self.scope.out.events.len(), false).await?;
        if matches!(next, Next::Leave(Move::Wait(Wait::Held { .. }))) {
            for field in self.scope.answers_behind(&self.scope.current_inputs()) {
                let trail = &mut self.scope.thread.run.trail;
                if trail.access(&field.name) == Access::Free {
                    trail.note_changed_answer(&field.name);
                }
            }
        }
        Ok(next)
    }

    /// To the author's handlers, a call that was never made has failed like any other.
    async fn call_not_made(
        &mut self,
        call: &'a Call,
        failure: Failure,
        retry: Option<Proposal>,
        said_before: usize,
        is_about_values: bool,
    ) -> Result<Next> {
        let Some(tool) = self.scope.current_tool() else { return Ok(Next::On) };
        match self.fail_unsent(tool, &failure, Some(call)).await? {
            Some(next) => Ok(Next::Leave(next)),
            None => self.handle_failure(call, &failure, retry, said_before, is_about_values).await,
        }
    }

    /// Keeps the error, and runs the tool's `on_error`.
    pub(super) async fn fail_unsent(
        &mut self,
        tool: &Tool,
        failure: &Failure,
        call: Option<&Call>,
    ) -> Result<Option<Move>> {
        store_failure(&mut self.scope, tool, failure, call);
        self.scope.end_instruction(None);
        match tool.on_error {
            Some(block) => self.run_block(FrameKind::Failure { until: None }, block).await,
            None => Ok(None),
        }
    }

    /// After a failed side effect the step goes on only if the author says where to, or says `CONTINUE`.
    /// `said_before` counts the turn's events from before the call, to tell whether anything has explained the failure.
    async fn handle_failure(
        &mut self,
        call: &Call,
        failure: &Failure,
        retry: Option<Proposal>,
        said_before: usize,
        is_about_values: bool,
    ) -> Result<Next> {
        let (Some(tool), Some(at)) = (self.scope.current_tool(), self.scope.here().cloned()) else {
            return Ok(Next::On);
        };
        self.scope.visit.failed_calls.push((at, retry.clone()));
        let raised = match call.on_failure {
            Some(on_fail) if tool.read_only || on_fail.continues => return Ok(Next::Jump(on_fail.start)),
            Some(on_fail) => {
                let until = Some(self.scope.position(on_fail.end));
                let next = self.run_block(FrameKind::Failure { until }, on_fail.start).await?;
                next.map_or(Raised::Handled { continues: false }, Raised::Moves)
            }
            None => self.raise_tool_failure(tool, failure).await?,
        };
        let run = &self.scope.thread.run;
        match raised {
            Raised::Moves(next) => return Ok(Next::Leave(next)),
            Raised::Handled { continues } if continues || tool.read_only => return Ok(Next::On),
            Raised::Unhandled
                if tool.read_only && (tool.on_error.is_some() || run.step().is_none() || run.is_in_hook()) =>
            {
                return Ok(Next::On);
            }
            _ => {}
        }
        let mut since = self.scope.out.events[said_before..].iter().filter_map(crate::Event::message);
        if !run.is_in_hook() && !since.any(|message| message.role == crate::Role::Assistant) {
            self.scope.say_failure(Stock::Error);
        }
        Ok(Next::Leave(if is_about_values {
            self.hold(&self.scope.current_inputs())
        } else {
            self.hold_for_retry(retry)
        }))
    }
}

fn store_result(scope: &mut Scope, tool: &Tool, result: &Slot, call: Option<&Call>) {
    scope.out.has_failed = false;
    scope.visit.rules_hold = false;
    for key in ["_result".to_owned(), format!("_last_{}_result", tool.name)].iter().filter(|_| tool.store_result) {
        scope.note_kept(&result.value);
        scope.set_own(key, Some(result.clone()));
    }
    scope.set_own("_error", None);
    for name in &tool.provides {
        result.narrowed(name).into_iter().for_each(|provided| _ = scope.write_result(name, provided));
    }
    call.and_then(|call| call.result_name.as_ref())
        .into_iter()
        .for_each(|name| _ = scope.write_result(name, result.clone()));
    scope.recall_on(&format!("tool:{}:after", tool.name));
}

fn store_failure(scope: &mut Scope, tool: &Tool, failure: &Failure, call: Option<&Call>) {
    scope.out.has_failed = true;
    if !scope.thread.run.is_in_hook() {
        scope.shared.ledger.note_setback();
    }
    scope.thread.counts.tool_failures = scope.thread.counts.tool_failures.saturating_add(1);
    let mut error = tool_error_details(tool, failure);
    error["code"] = json!(failure.kind);
    // What an earlier call of the tool gave must not pass for this one's.
    scope.set_own("_result", None);
    scope.set_own(&format!("_last_{}_result", tool.name), None);
    for name in &tool.provides {
        if scope.lookup(name).is_some_and(|slot| slot.source == Source::Tool) {
            scope.clear(name);
        }
    }
    scope.set_own("_error", Some(Slot::new(error, Source::System)));
    call.and_then(|call| call.result_name.as_ref()).into_iter().for_each(|name| scope.clear(name));
}
