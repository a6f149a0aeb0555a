//! Format 1, and its conversion. These structs describe what is stored, so they never change.
//!
//! A conversation keeps its place and its values. Its earlier answers can no longer be corrected, since format 1 has no
//! trail to undo. The exception is a flow that is held by a rule, which would otherwise have no way forward.

use std::collections::{BTreeMap, BTreeSet};

use baton_abl::program::{Agent, Block, Op};
use baton_privacy::Text;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{DeskHistory, Status};
use crate::boundary::Stack;
use crate::ledger::{Delivery, Ledger};
use crate::project::Layout;
use crate::scope::{Session, Shared};
use crate::thread::{
    self, Arguments, Case, Cause, Check, Choice, Exemption, Frame, FrameKind, Grant, HeldIntent, Proposal, Run, Slot,
    Wait,
};
use crate::{EffectId, ModelCall, Offer, Project, Ranges, RemoteTask};

macro_rules! stored {
    ($($visibility:vis struct $name:ident { $($field:ident: $kind:ty,)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        $visibility struct $name { $($field: $kind,)* }
    )*};
}

stored! {
    pub(super) struct State {
        status: Status,
        thread: Object,
        parents: Vec<Object>,
        paused: Vec<Object>,
        messages: u32,
        vault: u32,
        session: Session,
        tree: BTreeMap<String, Slot>,
        escalation: Option<Case>,
        escalations: u32,
        resolved_at: Option<i64>,
        last_reply_turn: Option<i32>,
    }

    struct Waiver {
        rule: usize,
        values: Vec<Value>,
        answers: IgnoredAny,
        is_granted: bool,
    }

    struct AskedArgument {
        name: String,
        at: Block,
        sent_in: Option<u32>,
    }

    struct Awaiting {
        route: Option<usize>,
        request: Option<Text>,
        since: u32,
        sent_messages: bool,
        resume: Option<Block>,
    }

    struct Remote {
        route: usize,
        task: RemoteTask,
    }
}

/// A thread. Its keys were all in one object, and are read here in three groups.
#[derive(Default, Deserialize)]
struct Object {
    #[serde(flatten)]
    data: Data,
    #[serde(flatten)]
    control: Control,
    #[serde(flatten)]
    history: History,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    agent: String,
    values: IndexMap<String, Slot>,
    messages: Ranges,
    tool_calls: Ranges,
    caller: Option<String>,
    returns: bool,
    transcript: Option<Ranges>,
    writable_grants: Vec<String>,
    last_child: Option<String>,
    intent: Option<HeldIntent>,
    request_at_gate: Option<Text>,
    queue: Vec<HeldIntent>,
    offers: Vec<Offer>,
    recalled: Vec<usize>,
    /// Flattening reads a map's keys only as text.
    remembered: BTreeMap<String, Value>,
    completed_by: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Control {
    awaiting: Option<Awaiting>,
    remote: Option<Remote>,
    asked: Vec<String>,
    pending: Option<Pending>,
    step: Option<String>,
    previous_step: Option<String>,
    at: Option<Block>,
    waiver: Option<Waiver>,
    arguments: Vec<AskedArgument>,
    in_doubt: Option<(String, IgnoredAny)>,
    /// Keys such as `invalid:amount`.
    counts: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct History {
    /// The forms passed since the last side effect.
    forms: Vec<Block>,
    /// By answer, the variables worked out from it.
    built_on: BTreeMap<String, Vec<String>>,
    totals_before: Vec<(Block, String, Slot)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pending {
    Confirmation { tool: String, arguments: Arguments, at: Option<Block>, expires: i64 },
    Argument { name: String, at: Block },
    Form { at: Block },
    Inferred(Map<String, Value>),
    QueuedIntent,
    Menu,
}

impl State {
    pub(super) fn convert(self, project: &Project) -> super::State {
        let mut ledger = Ledger::default();
        let threads = self.parents.iter().chain(&self.paused).chain([&self.thread]);
        for name in threads.filter_map(Object::in_doubt) {
            // Its key was not stored, so a repeat is warned of, and gets a new one.
            ledger.record(EffectId { name: name.into(), ..EffectId::default() }, Delivery::Unknown);
        }
        let waiting = |threads: Vec<Object>| threads.into_iter().map(|thread| thread.convert(project, None)).collect();
        super::State {
            status: self.status,
            thread: self.thread.convert(project, self.escalation),
            stack: Stack::restore(waiting(self.parents), waiting(self.paused)),
            shared: Shared { session: self.session, tree: self.tree, ledger, ..Shared::default() },
            messages: self.messages,
            vault: self.vault,
            desk: DeskHistory { escalations: self.escalations, resolved_at: self.resolved_at },
            last_reply_turn: self.last_reply_turn,
            ..super::State::default()
        }
    }
}

impl Object {
    /// The tool whose last call may have happened. Format 1 did not tell a broken connection or a 502 from a refusal.
    fn in_doubt(&self) -> Option<&str> {
        let error = self.data.values.get("_error").map(|slot| &slot.value);
        let is_unclear = |error: &&Value| {
            error["code"] == "unreachable"
                || error["message"].as_str().is_some_and(|text| text.ends_with("502") || text.ends_with("504"))
        };
        let unclear = error.filter(is_unclear).and_then(|error| error["tool"].as_str());
        self.control.in_doubt.as_ref().map(|(name, _)| name.as_str()).or(unclear)
    }
    fn convert(self, project: &Project, case: Option<Case>) -> thread::Thread {
        let Object { data, control, history } = self;
        let (agent, layout) = (project.agent(&data.agent), project.layout(&data.agent));
        let counts = control.counts();
        let mut run = control.into_run(agent, layout, case);
        history.rebuild(&mut run, agent, layout, &data.values);
        let requests = thread::Requests {
            intent: data.intent,
            at_gate: data.request_at_gate,
            queue: data.queue,
            ..Default::default()
        };
        thread::Thread {
            question: None,
            agent: data.agent,
            values: data.values,
            messages: data.messages,
            tool_calls: data.tool_calls,
            caller: data.caller,
            returns: data.returns,
            transcript: data.transcript,
            writable_grants: data.writable_grants,
            last_child: data.last_child,
            requests,
            run,
            offers: data.offers,
            free_question: Default::default(),
            tokens_sent: Vec::new(),
            counts,
            recalled: data.recalled,
            remembered: data
                .remembered
                .into_iter()
                .filter_map(|(index, value)| Some((index.parse().ok()?, value)))
                .collect(),
            completed_by: data.completed_by,
        }
    }
}

impl Control {
    fn counted<K: std::str::FromStr + Ord>(&self, what: &str) -> BTreeMap<K, u32> {
        let name = |key: &str| key.strip_prefix(what)?.strip_prefix(':')?.parse().ok();
        self.counts.iter().filter_map(|(key, count)| Some((name(key)?, *count))).collect()
    }

    fn counts(&self) -> thread::Counts {
        let count = |key: &str| self.counts.get(key).copied().unwrap_or(0);
        thread::Counts {
            misses: 0,
            is_effect_owed: false,
            invalid: self.counted("invalid"),
            unanswered: self.counted("unanswered"),
            inactive: self.counted("inactive").into_keys().collect(),
            wrongly_inferred: self.counted("declined").into_keys().collect(),
            attempts: self.counted("attempts"),
            returns: self.counted("returns"),
            breaches: self.counted("rule"),
            reasoning_turns: count(&format!("turns:{}", self.step.as_deref().unwrap_or_default())),
            tool_failures: count("failures:tool"),
        }
    }

    fn frames(&self, agent: &Agent, layout: &Layout) -> Vec<Frame> {
        let frame = |kind, at: Block| {
            let waits =
                matches!(agent.code.get(at).map(|own| &own.op), Some(Op::Gather(_) | Op::Listen | Op::Reason(_)));
            Frame { has_begun: waits, ..Frame::new(kind, layout.position(at)) }
        };
        let step = self.step.as_ref().and_then(|step| agent.flow.as_ref()?.steps.get(step));
        let mut frames = Vec::from_iter(step.map(|step| match self.at {
            Some(at) => frame(FrameKind::Step, at),
            None => Frame::new(FrameKind::Step, layout.position(step.start)),
        }));
        let running = match (&self.pending, &self.awaiting) {
            (Some(Pending::Confirmation { at, .. }), _) => at.map(|at| frame(FrameKind::Digression, at)),
            (Some(Pending::Argument { at, .. }), _) => Some(frame(FrameKind::Digression, *at)),
            (Some(Pending::Form { at }), _) => Some(frame(FrameKind::Outcome, *at)),
            (_, Some(Awaiting { resume: Some(at), .. })) => {
                Some(Frame::new(FrameKind::Digression, layout.position(*at)))
            }
            _ => None,
        };
        match (running, frames.first_mut()) {
            (Some(running), Some(step)) if running.at.block() == step.at.block() => {
                *step = Frame { kind: FrameKind::Step, ..running }
            }
            (running, _) => frames.extend(running),
        }
        frames
    }

    fn into_run(self, agent: &Agent, layout: &Layout, case: Option<Case>) -> Run {
        let mut run =
            Run { frames: self.frames(agent, layout), previous_step: self.previous_step.clone(), ..Run::default() };
        for at in self.counted::<Block>("form").into_keys() {
            run.trail.enter_form(&layout.position(at));
        }
        // A trigger that has fired stayed quiet until it was false again. If a person has the case, the last one opened it.
        let mut fired = self.counted::<usize>("trigger");
        let mut cause = fired.pop_last().map(|(index, _)| Cause { check: Check::Trigger(index), values: None });
        let dealt_with =
            fired.into_keys().map(Check::Trigger).chain(cause.take_if(|_| case.is_none()).map(|own| own.check));
        dealt_with.for_each(|check| run.exemptions.add(Exemption { check, grant: Grant::Approved, values: None }));
        if let Some(Waiver { rule, values, is_granted, .. }) = self.waiver {
            let paths = Check::Rule(rule).condition(agent).map(|expr| expr.paths()).unwrap_or_default();
            let (check, values) = (Check::Rule(rule), Some(paths.into_iter().map(String::from).zip(values).collect()));
            if case.is_some() && !is_granted {
                cause = Some(Cause { check, values });
            } else {
                run.exemptions.add(Exemption {
                    check,
                    grant: if is_granted { Grant::Approved } else { Grant::Retry },
                    values,
                });
            }
        }
        let asked_argument =
            |AskedArgument { name, at, sent_in }| thread::AskedArgument { name, at: layout.position(at), sent_in };
        run.arguments = self.arguments.into_iter().map(asked_argument).collect();

        let top = run.frames.last();
        let is_held = top.is_some_and(|frame| !frame.has_begun);
        let listens =
            top.and_then(|frame| layout.index(&frame.at)).is_some_and(|at| matches!(agent.code[at].op, Op::Listen));
        run.wait = match (case, self.awaiting, self.remote, self.pending) {
            (Some(case), ..) => Wait::Person(Case { cause, ..case }),
            (_, Some(Awaiting { route, request, since, sent_messages, .. }), ..) => {
                Wait::Child(thread::Awaiting { route, request, since, sent_messages, ..Default::default() })
            }
            (_, _, Some(Remote { route, task }), _) => Wait::Remote { route, task, callback: None },
            (.., Some(Pending::Confirmation { tool, arguments, at, expires })) => {
                let shown = agent.tools.get(&tool).map(|tool| arguments.shown(tool)).unwrap_or_default();
                let model_call =
                    at.is_none().then(|| ModelCall { name: tool.clone(), arguments: shown.into(), reasoning: None });
                let was_warned = self.in_doubt.is_some_and(|(doubted, _)| doubted == tool);
                let warning = was_warned.then_some(crate::ledger::Repeat::OfUnknown);
                let (given, prepared) = (arguments.clone(), arguments);
                Wait::Approval(vec![Proposal {
                    was_declined: false,
                    messages: None,
                    target: tool,
                    given,
                    prepared,
                    warning,
                    expires,
                    model_call,
                    is_outdated: false,
                }])
            }
            (.., Some(Pending::Argument { name, .. })) => Wait::Fields(vec![name]),
            (.., Some(Pending::Inferred(values))) => Wait::Choice(Choice::Values(values)),
            (.., Some(Pending::QueuedIntent)) => Wait::Choice(Choice::NextRequest),
            (.., Some(Pending::Menu)) => Wait::Choice(Choice::Menu),
            _ if is_held => Wait::Held { fields: self.asked, retry: None },
            _ if !self.asked.is_empty() => Wait::Fields(self.asked),
            _ if listens => Wait::Input,
            _ => Wait::Request,
        };
        run
    }
}

impl History {
    /// Makes a trail of what format 1 knew.
    fn rebuild(self, run: &mut Run, agent: &Agent, layout: &Layout, values: &IndexMap<String, Slot>) {
        let Some(step) = run.step_frame().cloned() else { return };
        let fields_at = |at: Block| match agent.code.get(at).map(|own| &own.op) {
            Some(Op::Gather(form)) => Vec::from_iter(form.fields.iter().map(|field| field.name.clone())),
            _ => Vec::new(),
        };
        let mut sources: BTreeMap<&String, BTreeSet<String>> = BTreeMap::new();
        for (answer, derived) in &self.built_on {
            derived.iter().for_each(|name| _ = sources.entry(name).or_default().insert(answer.clone()));
        }
        sources.into_iter().for_each(|(name, answers)| run.trail.note_sources(name, answers));

        let open = layout.index(&step.at).filter(|_| step.has_begun);
        let passed = Vec::from_iter(self.forms.iter().copied().filter(|at| Some(*at) != open));
        // Format 1 did not log what a branch wrote, so only a flow that sets nothing in one can be gone over safely.
        let needs_answer = run.wait.fields().iter().any(|name| passed.iter().any(|at| fields_at(*at).contains(name)));
        let passed = if needs_answer && !sets_in_a_branch(agent) { passed } else { Vec::new() };
        let still_open = Vec::from_iter(passed.iter().copied().chain(open).flat_map(fields_at));
        let settled = values.keys().filter(|name| agent.field(name).is_some() && !still_open.contains(name));
        run.trail.freeze(vec![step.clone()]);
        run.trail.note_read(settled);
        run.trail.freeze(vec![step.clone()]);
        for at in passed {
            let (position, fields) = (layout.position(at), fields_at(at));
            run.trail.open_form(position.clone(), fields.clone());
            run.trail.pass_form(vec![Frame { has_begun: true, ..Frame::new(FrameKind::Step, position) }]);
            run.trail.note_read(&fields);
            for (_, name, before) in self.totals_before.iter().filter(|(form, ..)| *form == at) {
                run.trail.log(name, || Some(before.clone()));
            }
            // The flow works these out again. Until it has, they keep their values, and no rule tests them.
            for name in fields.iter().filter_map(|field| self.built_on.get(field)).flatten() {
                run.trail.log(name, || values.get(name).cloned());
            }
        }
        open.into_iter().for_each(|at| run.trail.open_form(step.at.clone(), fields_at(at)));
    }
}

fn sets_in_a_branch(agent: &Agent) -> bool {
    agent.code.iter().enumerate().any(|(at, instruction)| match instruction.op {
        Op::JumpUnless(_, to) => {
            agent.code[at..to.max(at)].iter().any(|own| matches!(own.op, Op::Set(_) | Op::Clear(_)))
        }
        _ => false,
    })
}
