//! Moving through the agent's instructions, and telling the trail what each one read and wrote.

use std::collections::BTreeSet;

use baton_abl::program::{Block, Op, Step, Tool};
use baton_abl::value::root;

use super::Scope;
use crate::project::Position;
use crate::thread::{Frame, FrameKind, Slot};

/// The variables that the current instruction has used.
#[derive(Default)]
pub(crate) struct Touched {
    pub read: Vec<String>,
    pub written: Vec<String>,
    /// What the step's conditions have read so far. Whatever it writes after them depends on these too.
    pub tested: Vec<String>,
    /// Why the instruction could not work something out.
    pub fault: Option<String>,
}

/// The name under which the call at `at` is listed among a variable's sources.
pub(crate) fn call_source(at: &Position) -> String {
    at.to_string()
}

impl<'a> Scope<'a> {
    pub fn position(&self, index: Block) -> Position {
        self.project.layout(&self.thread.agent).position(index)
    }

    pub fn index_of(&self, position: &Position) -> Option<Block> {
        self.project.layout(&self.thread.agent).index(position)
    }

    pub fn op_at(&self, position: &Position) -> Option<&'a Op> {
        Some(&self.agent().code.get(self.index_of(position)?)?.op)
    }

    /// Where the running frame stands.
    pub fn here(&self) -> Option<&Position> {
        Some(&self.thread.run.frames.last()?.at)
    }

    pub fn current_op(&self) -> Option<&'a Op> {
        self.op_at(self.here()?)
    }

    pub fn current_step(&self) -> Option<&'a Step> {
        self.agent().flow.as_ref()?.steps.get(self.thread.run.step()?)
    }

    /// The tool whose call the running frame stands at.
    pub fn current_tool(&self) -> Option<&'a Tool> {
        let Op::Call(call) = self.current_op()? else { return None };
        self.agent().tools.get(&call.tool)
    }

    /// Whether the next instruction may change something outside.
    pub fn is_at_effect(&self) -> bool {
        match self.current_op() {
            Some(Op::Delegate { to, .. }) => self.project.agent(to).may_have_effects(),
            _ => self.current_tool().is_some_and(|tool| !tool.read_only),
        }
    }

    /// The paths that the current call or delegate sends.
    pub fn current_inputs(&self) -> Vec<&'a str> {
        match self.current_op() {
            Some(Op::Call(call)) => {
                let parameters = self.current_tool().into_iter().flat_map(|tool| &tool.parameters);
                let is_named = |name: &str| call.arguments.iter().any(|(own, _)| own.as_deref() == Some(name));
                let positional = call.arguments.iter().filter(|(name, _)| name.is_none()).count();
                let by_name = parameters.skip(positional).map(|own| own.name.as_str()).filter(|name| !is_named(name));
                call.arguments.iter().flat_map(|(_, value)| value.paths()).chain(by_name).collect()
            }
            Some(Op::Delegate { to, .. }) => {
                let entries = self.agent().delegates.iter().filter(|entry| entry.to.name == *to);
                entries.flat_map(|entry| &entry.input).map(|input| input.from.as_str()).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn push_frame(&mut self, kind: FrameKind, start: Block) {
        let at = self.position(start);
        self.thread.run.frames.push(Frame::new(kind, at));
    }

    /// Marks the current instruction as waiting for input. Returns whether it was waiting already.
    pub fn begin_waiting(&mut self) -> bool {
        self.thread.run.frames.last_mut().is_some_and(|frame| std::mem::replace(&mut frame.has_begun, true))
    }

    pub fn jump(&mut self, to: Block) {
        let at = self.position(to);
        if let Some(frame) = self.thread.run.frames.last_mut() {
            frame.at = at;
            frame.has_begun = false;
        }
    }

    pub fn advance(&mut self) {
        if let Some(index) = self.here().and_then(|at| self.index_of(at)) {
            self.jump(index + 1);
        }
    }

    /// A look-up that counts as a use of the variable.
    pub fn read(&mut self, path: &str) -> Option<Slot> {
        self.note_read(path);
        self.lookup(path)
    }

    pub fn note_read(&mut self, path: &str) {
        if !self.thread.run.trail.is_recording() {
            return;
        }
        // `result`, `last_quote_result` and a result's bare keys are all worked out by the last call.
        let is_known = self.agent().known.contains(root(path)) || self.thread.values.contains_key(root(path));
        let is_result = ["result", "_result"].contains(&root(path)) || root(path).ends_with("_result");
        let name =
            if !is_known && (is_result || baton_abl::may_be_result_key(root(path))) { "result" } else { root(path) };
        if !self.touched.read.iter().any(|read| read == name) {
            self.touched.read.push(name.into());
        }
    }

    /// Records every answer as used, when a model or a person is shown them all.
    pub fn read_every_answer(&mut self) {
        for field in self.agent().fields() {
            if !self.has_value(field) {
                continue;
            }
            self.note_read(&field.name);
        }
    }

    pub fn begin_instruction(&mut self) {
        self.touched.read.clear();
        self.touched.written.clear();
        self.touched.fault = None;
    }

    /// Puts what the instruction has used on the trail. `call` is where it stands, if it called outside.
    pub fn end_instruction(&mut self, call: Option<&Position>) {
        let (read, written) = (std::mem::take(&mut self.touched.read), std::mem::take(&mut self.touched.written));
        if self.thread.run.is_in_hook() || (read.is_empty() && written.is_empty()) {
            return;
        }
        if self.thread.run.is_inside(FrameKind::is_aside) {
            // A rewind does not run a digression again. If the digression writes, and uses the flow's variables, the
            // trail is frozen, or a rewind would lose that write or leave it out of date.
            let trail = &mut self.thread.run.trail;
            let is_entangled = call.is_none() && read.iter().chain(&written).any(|name| trail.concerns(name));
            if is_entangled && !written.is_empty() {
                trail.note_read(read.iter().chain(&written));
                self.thread.run.freeze();
            }
            return;
        }
        if !written.is_empty() {
            let mut sources = self.sources_of(read.iter().chain(&self.touched.tested).map(String::as_str));
            sources.extend(call.map(call_source));
            written.iter().for_each(|name| self.thread.run.trail.note_sources(name, sources.clone()));
        }
        // An answer that the flow overwrites counts as used, so that a correction rewinds to here.
        let overwritten = Vec::from_iter(written.iter().filter(|name| self.is_answer(name)));
        self.thread.run.trail.note_read(read.iter().chain(overwritten));
    }

    /// The answers and calls behind these paths.
    pub fn sources_of<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> BTreeSet<String> {
        let mut sources = BTreeSet::new();
        for name in paths.into_iter().map(root) {
            sources.extend(self.is_answer(name).then(|| name.to_owned()));
            sources.extend(self.thread.run.trail.sources_of(name).cloned());
        }
        self.spend(64 * sources.len());
        sources
    }

    /// Whether any of the paths was worked out from the result of the call at `at`.
    pub fn comes_from_call(&self, paths: &[&str], at: &Position) -> bool {
        self.sources_of(paths.iter().copied()).contains(&call_source(at))
    }
}
