//! Runs scripted instructions: a flow's steps, and the hooks and handlers around them.

mod changes;
mod errors;
mod holds;
mod steps;
mod transform;

use baton_abl::program::{Block, Checkpoint, HookPoint, Mapping, Op};
use baton_abl::value::to_text;
pub(crate) use errors::Raised;
use futures::future::BoxFuture;
use serde_json::json;

use crate::escalate::Escalation;
use crate::limits;
use crate::reply::Stock;
use crate::turn::{Move, STEP, Step, Turn};

/// Where to go after one instruction.
pub(crate) enum Next {
    On,
    Jump(Block),
    Leave(Move),
}

impl From<Option<Move>> for Next {
    fn from(next: Option<Move>) -> Next {
        next.map_or(Next::On, Next::Leave)
    }
}

impl<'a> Turn<'a> {
    /// Runs from `start` until something takes over. `None` when a hook's or a handler's block just ends.
    pub fn run(&mut self, start: Block) -> BoxFuture<'_, Step<Option<Move>>> {
        Box::pin(async move {
            if self.nested_blocks >= limits::NESTED_BLOCKS {
                self.note_error("unknown_error", "handlers and hooks nest too deeply");
                return Ok(None);
            }
            self.nested_blocks += 1;
            let ended = self.run_instructions(start).await;
            self.nested_blocks -= 1;
            ended
        })
    }

    async fn run_instructions(&mut self, mut at: Block) -> Step<Option<Move>> {
        while let Some(instruction) = self.agent().code.get(at).filter(|instruction| !matches!(instruction.op, Op::End))
        {
            if !self.spend(STEP) || self.diverted.is_some() {
                self.stay_past_effect(at);
                return Ok(Some(Move::Resume));
            }
            at = match self.execute(&instruction.op, at).await? {
                Next::On => at + 1,
                Next::Jump(to) => to,
                Next::Leave(next) => {
                    self.stay_past_effect(at);
                    return Ok(Some(next));
                }
            };
        }
        Ok(None)
    }

    async fn execute(&mut self, op: &'a Op, at: Block) -> Step<Next> {
        let step = self.state.thread.step.clone();
        Ok(Next::Leave(match op {
            Op::Set(_) | Op::Clear(_) | Op::Log { .. } | Op::SetLanguage(_) | Op::Transform(_) | Op::End => {
                self.act(op);
                return Ok(Next::On);
            }
            Op::Say(reply) => {
                if let Some(next) = self.enforce(&Checkpoint::BeforeReply).await? {
                    return Ok(Next::Leave(next));
                }
                return self.say(reply).await.map(|()| Next::On);
            }
            Op::Call(call) => return Box::pin(self.call_from_code(call, at)).await,
            Op::Delegate { to, map } => return Ok(Box::pin(self.delegate_at(to, map, at)).await?.into()),
            Op::JumpUnless(condition, to) => {
                if !self.holds(&condition.expr) {
                    return Ok(Next::Jump(*to));
                }
                self.note_use(&condition.expr.paths(), &[]);
                return Ok(Next::On);
            }
            Op::Jump(to) => return Ok(Next::Jump(*to)),
            Op::Gather(form) => Box::pin(self.begin_form(form, at)).await?,
            Op::Listen => self.wait_at(at),
            Op::Reason(_) => {
                self.state.thread.reset_count("turns", step.as_deref().unwrap_or_default());
                self.state.thread.reset_count("model", "");
                // Its model may call a tool with a side effect.
                self.state.thread.forget_forms();
                self.state.thread.at = Some(at);
                Move::Resume
            }
            Op::Goto(step) => Move::Goto(step.clone()),
            Op::Handoff(to) => {
                let routes = self.agent().routes.iter().filter(|route| route.to.name == *to);
                let passed = Vec::from_iter(routes.flat_map(|route| route.named_keys()));
                if !self.in_error_handler
                    && let Some(next) = Box::pin(self.enforce_before_passing(&passed)).await?
                {
                    return Ok(Next::Leave(next));
                }
                self.note_use(&passed, &[]);
                self.stay_past_effect(at);
                self.note_effect(at);
                self.authored_handoff(to, Some(at + 1))
            }
            Op::Escalate { reason, priority } => {
                // When a person gives the conversation back, the step goes on from here.
                self.state.thread.at = if self.is_in_main_line(at) { Some(at + 1) } else { self.state.thread.at };
                let reason = reason.as_ref().map(|reason| self.render_or_empty(reason)).unwrap_or_default();
                Move::Escalate(
                    Escalation { priority: priority.unwrap_or_default(), ..Escalation::because(reason) }.into(),
                )
            }
            Op::Complete | Op::EndOfFlow => Box::pin(self.end_flow(matches!(op, Op::Complete), at)).await?,
            // What `COLLECT` has just asked for is not asked for again.
            Op::RetryStep if at > 0 && self.form_at(at - 1).is_some() && !self.is_in_main_line(at) => Move::Resume,
            Op::RetryStep => step.map_or(Move::Resume, Move::Goto),
            Op::Backtrack => self.state.thread.previous_step.clone().or(step).map_or(Move::Resume, Move::Goto),
            Op::Halt(check) => {
                if !self.has_spoken() {
                    self.say_stock(Stock::Blocked);
                }
                let tested = if let Op::JumpUnless(condition, _) = &self.agent().code[*check].op {
                    condition.expr.paths()
                } else {
                    Vec::new()
                };
                self.hold_at(*check, &tested, true)
            }
        }))
    }

    async fn delegate_at(&mut self, to: &str, map: &'a [Mapping], at: Block) -> Step<Option<Move>> {
        if let stop @ Some(_) = self.stop_before_effect(at).await? {
            return Ok(stop);
        }
        if let stop @ Some(_) = self.delegate_from_code(to, map).await? {
            return Ok(stop);
        }
        let entries = self.agent().delegates.iter().filter(|entry| entry.to.name == to);
        let inputs = entries.clone().flat_map(|entry| &entry.input).map(|input| &*input.from);
        let results = entries.flat_map(|entry| &entry.returns).chain(map).map(|mapping| &*mapping.to);
        self.note_use(&Vec::from_iter(inputs), &Vec::from_iter(results));
        let child = self.project.agent(to);
        if child.tools.values().any(|tool| !tool.read_only) || child.targets().next().is_some() {
            self.note_effect(at);
        }
        Ok(None)
    }

    /// The instructions that only change values or the trace.
    fn act(&mut self, op: &Op) {
        match op {
            Op::Set(assignment) => {
                let paths = assignment.value.paths();
                self.note_total(assignment, &paths);
                self.note_use(&paths, &[&assignment.target]);
                self.assign(assignment);
            }
            Op::Clear(paths) => paths.iter().for_each(|path| self.clear(path)),
            Op::Log { message, level } => {
                let message = self.render_or_empty(message);
                self.note("dsl_log", json!({"level": level, "message": message}));
            }
            Op::SetLanguage(language) => {
                let tag = language.as_ref().map(|language| to_text(&self.compute_or_null(language).value).into_owned());
                self.state.session.chosen_language = tag.filter(|tag| (2..=35).contains(&tag.len()) && tag.is_ascii());
            }
            Op::Transform(transform) => {
                let filters = transform.filter.iter().flat_map(|filter| filter.expr.paths());
                self.note_use(&Vec::from_iter(filters.chain(transform.source.paths())), &[&transform.into]);
                self.transform(transform);
            }
            _ => {}
        }
    }

    /// A failing hook is recorded and the turn goes on, unless the hook is critical.
    pub async fn hook(&mut self, point: HookPoint) -> Step<()> {
        let Some(hook) = self.agent().hooks.get(&point).filter(|_| !self.in_hook) else { return Ok(()) };
        let failed_before = std::mem::take(&mut self.last_call_failed);
        self.in_hook = true;
        let ran = self.run(hook.body).await;
        self.in_hook = false;
        ran?;
        if std::mem::replace(&mut self.last_call_failed, failed_before) {
            self.note("hook_failed", json!({"critical": hook.critical}));
            if hook.critical {
                self.say_stock(Stock::Error);
                self.diverted = Some(Move::Wait);
            }
        }
        Ok(())
    }
}
