//! Delegates: agents that run once without talking to the user, alone or in parallel.

use std::borrow::Cow;

use baton_abl::program::{Delegate, Mapping, Named, OnFailure, Route, Strategy};
use baton_privacy::Text;
use futures::future::{BoxFuture, join_all};
use serde_json::{Value, json};

use super::interpreter::Next;
use super::{Move, Turn};
use crate::boundary::{Branch, Stack, cross_to_branch, cross_to_delegate, note_rejection, open_branch};
use crate::gate::{self, Objection, Reason};
use crate::guardrails::say_guarded;
use crate::ledger::Delivery;
use crate::prompt::show_watcher;
use crate::scope::{Result, Stock, join};
use crate::thread::{Arrival, FrameKind, Proposal, Slot, Source, Wait};
use crate::{Message, Status, limits};

const DEFAULT_TIMEOUT_MS: u64 = 30_000;

/// One agent to run: a `DELEGATE` entry with an action's further mapping, or a returnable route with its part of the message.
pub(super) enum Job<'a> {
    Delegate(Box<Cow<'a, Delegate>>, &'a [Mapping]),
    Route(&'a Route, Text),
}

impl<'a> Job<'a> {
    pub fn entry(entry: &'a Delegate) -> Job<'a> {
        Job::Delegate(Cow::Borrowed(entry).into(), &[])
    }

    fn to(&self) -> &str {
        match self {
            Job::Delegate(entry, _) => &entry.to.name,
            Job::Route(route, _) => &route.to.name,
        }
    }
}

/// A job that has passed the gate, with its own turn or the reason why it could not start.
pub(super) struct Started<'a> {
    job: Job<'a>,
    child: std::result::Result<(Branch, Box<Turn<'a>>), String>,
    /// What to ask the user to approve, if it fails and has to run again.
    pub retry: Option<Proposal>,
}

/// The result envelope, or why there is none.
type BranchResult = std::result::Result<Value, String>;

/// Whether the caller stops when the delegate fails. By default it does if the delegate has side effects, since later
/// steps would assume that they were done.
pub(super) fn stops_on_failure(entry: &Delegate, can_act: bool) -> bool {
    entry.on_failure.as_ref().map_or(can_act, |on_failure| !matches!(on_failure, OnFailure::Continue))
}

/// Boxed, since a delegate may delegate.
fn run_child<'t>(child: &'t mut Turn<'_>) -> BoxFuture<'t, Result<()>> {
    Box::pin(async {
        child.drive(Move::Enter).await?;
        show_watcher(&mut child.scope).await
    })
}

impl<'a> Turn<'a> {
    pub(super) async fn delegate_from_code(&mut self, to: &str, map: &'a [Mapping]) -> Result<Next> {
        let entries = Vec::from_iter(self.scope.agent().delegates.iter().filter(|entry| entry.to.name == to));
        let entry = match entries.iter().find(|entry| self.may_delegate(entry)) {
            Some(entry) => Cow::Borrowed(*entry),
            None if entries.is_empty() => Cow::Owned(Delegate {
                to: Named { name: to.into(), ..Named::default() },
                result_name: "delegate_result".into(),
                ..Delegate::default()
            }),
            None => {
                self.scope.decision("delegation", json!({"to": to, "outcome": "blocked"}));
                let switched_off = entries.iter().find(|entry| !self.scope.is_enabled(entry.enabled_when.as_ref()));
                let on_failure = switched_off.and_then(|entry| entry.on_failure.as_ref());
                let next = self.run_on_failure(on_failure, "A delegate is not available", Stock::Unavailable, None);
                return Ok(next.map_or(Next::On, Next::Leave));
            }
        };
        let started = match self.start_branch(Job::Delegate(entry.clone().into(), map), false).await? {
            Ok(started) => started,
            Err(objection) => return self.object(objection).await.map(Next::Leave),
        };
        let (at, retry, sent_before) =
            (self.scope.here().cloned(), started.retry.clone(), self.scope.out.effects.len());
        let is_guess = self.scope.has_read_secret() && !self.scope.thread.run.is_inside(FrameKind::is_aside);
        if is_guess {
            self.scope.thread.run.trail.begin_guess();
        }
        let has_failed = self.run_branches(vec![started]).await?.iter().any(|result| result.is_err());
        let has_acted = self.has_acted_since(sent_before);
        if has_acted {
            self.scope.thread.run.trail.note_read(&self.scope.touched.read);
        }
        self.scope.end_instruction(at.as_ref());
        let goes_on = !has_failed || !stops_on_failure(&entry, retry.is_some());
        if goes_on {
            self.scope.advance();
        }
        let run = &mut self.scope.thread.run;
        if has_acted {
            run.freeze();
        } else if is_guess {
            run.trail.end_guess(run.flow_frames());
        }
        if goes_on || self.scope.out.escalation.is_some() {
            return Ok(Next::Stay);
        }
        Ok(Next::Leave(self.stop_at_delegate(&entry, retry)))
    }

    pub(super) fn stop_at_delegate(&mut self, entry: &Delegate, retry: Option<Proposal>) -> Move {
        self.delegate_failed(entry, retry.clone()).unwrap_or_else(|| {
            if !self.scope.thread.run.is_in_hook() {
                self.scope.say_failure(Stock::Error);
            }
            self.hold_for_retry(retry)
        })
    }

    fn has_acted_since(&self, sent_before: usize) -> bool {
        let mut sent = self.scope.out.effects[sent_before..].iter();
        !self.scope.thread.run.is_in_hook()
            && sent.any(|effect| effect.delivery == Delivery::Done && effect.action.is_some())
    }

    /// The entry's `ON_FAILURE`. `None` when it has none, or says to continue.
    pub(super) fn delegate_failed(&mut self, entry: &Delegate, retry: Option<Proposal>) -> Option<Move> {
        self.run_on_failure(
            entry.on_failure.as_ref(),
            &format!("The delegate {} failed", entry.to.name),
            Stock::Error,
            retry,
        )
    }

    pub(super) fn runs_side_by_side(&self) -> bool {
        let agent = self.scope.agent();
        agent.multi_intent.as_ref().is_some_and(|settings| settings.strategy == Strategy::Parallel)
            && agent.flow.is_none()
            && !self.scope.is_delegate()
    }

    /// Tests the entry's conditions. A `WHEN` in words is not tested, since a model or a step has already chosen this
    /// delegate.
    pub(super) fn may_delegate(&mut self, entry: &Delegate) -> bool {
        self.scope.is_enabled(entry.enabled_when.as_ref())
            && entry.when.iter().flat_map(|when| &when.expr).all(|expr| self.scope.holds(expr))
    }

    pub(super) async fn start_branch(
        &mut self,
        job: Job<'a>,
        is_from_model: bool,
    ) -> Result<std::result::Result<Started<'a>, Objection>> {
        let (scope, to) = (&mut self.scope, job.to());
        let (timeout_ms, crossing) = match &job {
            Job::Delegate(entry, _) => (entry.timeout_ms, cross_to_delegate(scope, entry)),
            Job::Route(route, request) => (None, cross_to_branch(scope, route, request)),
        };
        let delegators = &scope.hops.delegators;
        let is_cycle = to == scope.thread.agent || delegators.iter().any(|own| own == to);
        let permit = match crossing {
            _ if is_cycle || delegators.len() + 1 >= limits::HANDOFFS => {
                Err("Delegates form a cycle, or nest too deeply")
            }
            Err(rejection) => {
                note_rejection(scope, to, rejection);
                Err("The delegate did not accept its input")
            }
            Ok(crossing) => match gate::crossing(scope, crossing, is_from_model).await? {
                Ok(permit) => Ok(permit),
                Err(Objection::Refuse(Reason::Guardrail(_))) => Err("A guardrail stopped the delegate's input"),
                Err(objection) => {
                    // An agent with no flow asks for approval of these inputs only once. A flow asks again, as it
                    // cannot go on without it.
                    if matches!(objection, Objection::Ask(_)) && scope.agent().flow.is_none() {
                        self.note_delegated(&job);
                    }
                    return Ok(Err(objection));
                }
            },
        };
        let proposal = permit.as_ref().map(|permit| permit.retry()).unwrap_or_default();
        let retry = scope.project.agent(to).may_have_effects().then_some(proposal);
        self.note_delegated(&job);
        let child = permit.map_err(String::from).map(|permit| {
            let (branch, mut scope) = open_branch(&mut self.scope, permit, timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
            scope.note("agent_lifecycle", json!({"phase": "before"}));
            let (stack, desk_history, desk) = (Stack::default(), Default::default(), Vec::new());
            (branch, Box::new(Turn { scope, stack, sender: self.sender, status: Status::Active, desk_history, desk }))
        });
        Ok(Ok(Started { job, child, retry }))
    }

    /// Runs the branches side by side, and takes their results in the order given.
    pub(super) async fn run_branches(&mut self, mut branches: Vec<Started<'a>>) -> Result<Vec<BranchResult>> {
        let (targets, fans_out) =
            (Vec::from_iter(branches.iter().map(|own| own.job.to().to_owned())), branches.len() > 1);
        if fans_out {
            self.scope.decision("parallel_handoffs_to_fan_out", json!({"targets": targets}));
            self.scope.note("fan_out_start", json!({"taskCount": targets.len(), "targets": targets}));
            targets.iter().for_each(|to| self.scope.note("fan_out_child_created", json!({"to": to})));
        }
        let children = branches.iter_mut().filter_map(|started| started.child.as_mut().ok());
        join_all(Vec::from_iter(children.map(|(_, child)| run_child(child))))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let duration_ms =
            |started: &Started| started.child.as_ref().map_or(0, |(_, child)| child.scope.calls.elapsed_ms);
        let longest_ms = branches.iter().map(duration_ms).max().unwrap_or(0);
        self.scope.calls.elapsed_ms += longest_ms;

        let (mut results, sent_before) = (Vec::new(), self.scope.out.effects.len());
        for (started, to) in branches.into_iter().zip(targets) {
            let mut event = json!({"to": to, "durationMs": duration_ms(&started)});
            let result = started.child.and_then(|(branch, child)| self.finish_branch(&started.job, &branch, *child));
            event["success"] = result.is_ok().into();
            match &result {
                Ok(envelope) => event["result"] = envelope.clone(),
                Err(error) => event["error"] = error.as_str().into(),
            }
            self.scope.record("delegate_complete", event);
            if fans_out {
                let status = if result.is_ok() { "completed" } else { "failed" };
                self.scope
                    .note("fan_out_task_complete", json!({"to": to, "status": status, "error": result.as_ref().err()}));
            }
            results.push(result);
        }
        let failed = results.iter().filter(|result| result.is_err()).count();
        if fans_out {
            let counts =
                json!({"completedCount": results.len() - failed, "failedCount": failed, "totalDurationMs": longest_ms});
            self.scope.note("fan_out_complete", counts);
        }
        if self.scope.out.effects.len() > sent_before {
            self.stack.note_effect();
        }
        if failed > 0 {
            self.scope.shared.ledger.note_setback();
        }
        self.scope.tell_of_unknown_effects();
        Ok(results)
    }

    fn finish_branch(&mut self, job: &Job, branch: &Branch, child: Turn<'a>) -> BranchResult {
        let Turn { scope: mut child, status, .. } = child;
        child.note("agent_lifecycle", json!({"phase": "after"}));
        let waits = child.thread.run.wait != Wait::Request || child.agent().flow.is_some();
        let fault = match waits && status != Status::Completed {
            _ if child.out.escalation.is_some() => Some("The delegate asked for a person"),
            _ if child.is_out_of_time() => Some("Delegate timeout"),
            true if child.out.has_failed => Some("The delegate could not finish its work"),
            true => Some("A delegate cannot ask the user"),
            false => None,
        };
        let scope = &mut self.scope;
        let memory = branch.join(scope, &mut child, fault.is_none());
        if let Some(fault) = fault {
            branch.note_failure(scope, memory);
            return Err(fault.into());
        }
        let (map, result_name) = match job {
            Job::Delegate(entry, more) => ([entry.returns.as_slice(), more].concat(), Some(&entry.result_name)),
            Job::Route(route, _) => {
                (route.on_return.iter().flat_map(|on_return| on_return.map.clone()).collect(), None)
            }
        };
        let Some((mut envelope, values)) = branch.cross_back(scope, &child, &map, memory) else {
            scope.decision("delegate_return_contract_unsatisfied", json!({"to": child.thread.agent}));
            return Err("The delegate gave none of the values asked of it".into());
        };
        let shown = values.iter().filter(|(_, slot)| !slot.hidden);
        envelope["returns"] = shown.map(|(name, slot)| (name.clone(), slot.value.clone())).collect();
        for (name, slot) in values {
            let outcome = if scope.lookup(&name).is_some() { "overwrite" } else { "set" };
            let outcome = if scope.write_result(&name, slot) { outcome } else { "blocked" };
            scope.decision("delegate_return_mapping", json!({"field": name, "action": outcome}));
        }
        if let Some(name) = result_name {
            scope.write(name, Slot { arrival: Arrival::Named, ..Slot::new(envelope.clone(), Source::Model) });
        }
        Ok(envelope)
    }

    /// Runs several requests from one message in parallel, and replies with each branch's answer, or a line that says
    /// it failed.
    pub(super) async fn fan_out_and_reply(&mut self, plan: Vec<(&'a Route, Text)>) -> Result<Move> {
        let (mut routes, mut branches) = (Vec::new(), Vec::new());
        for (route, request) in plan {
            match self.start_branch(Job::Route(route, request), false).await? {
                Ok(started) => branches.push(started),
                Err(objection) => return self.object(objection).await,
            }
            routes.push(route);
        }
        let results = Vec::from_iter(routes.into_iter().zip(self.run_branches(branches).await?));
        if results.iter().any(|(_, result)| result.is_err()) {
            self.scope.tell_of_effects();
        }
        let lines = results.iter().map(|(route, result)| match result {
            Ok(envelope) => Text::from_stored(envelope["response"].as_str().unwrap_or_default()),
            Err(_) => self.scope.stock(Stock::BranchFailed, &[("agent", route.to.name.replace('_', " ").into())]),
        });
        let text = join(Vec::from_iter(lines), "\n").unwrap_or_default();
        say_guarded(&mut self.scope, Message { text, ..Message::default() }).await?;
        let finished = results.iter().filter(|(_, result)| result.is_ok());
        for mut handler in finished.filter_map(|(route, _)| route.on_return.clone()) {
            // The branch has already written its mapping.
            handler.clear.retain(|path| handler.map.iter().all(|mapping| mapping.to != *path));
            self.apply_on_return(&handler, Vec::new()).await?;
        }
        let Some(item) = self.completion_due("post_turn_eval") else { return Ok(Move::Wait(Wait::Request)) };
        match gate::completion(&mut self.scope).await? {
            Ok(permit) => Ok(Move::Complete(permit.into(), Some(item))),
            Err(objection) => self.object(objection).await,
        }
    }
}
