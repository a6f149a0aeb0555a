//! A `CALL` that the author wrote: its arguments, and where the step goes when it fails.

use baton_abl::program::*;
use baton_abl::value::root;

use crate::FailureKind;
use crate::flow::{Next, Raised};
use crate::reply::Stock;
use crate::state::{AskedArgument, Pending};
use crate::turn::{Move, Step, Turn};

use super::{Arguments, Called, USER_DECLINED};

/// Failures of one read-only call in one turn.
const MOST_FAILURES: usize = 3;

impl<'a> Turn<'a> {
    /// The field through which the user is asked for a tool's missing argument.
    pub fn argument_field(&self, name: &str) -> Option<Field> {
        let parameter =
            self.agent().tools.values().flat_map(|tool| &tool.parameters).find(|parameter| parameter.name == name)?;
        let kinds = [
            (Type::Number, FieldKind::Number),
            (Type::Integer, FieldKind::Integer),
            (Type::Boolean, FieldKind::Boolean),
            (Type::Date, FieldKind::Date),
            (Type::DateTime, FieldKind::DateTime),
        ];
        let kind = kinds
            .into_iter()
            .find(|(declared, _)| *declared == parameter.kind)
            .map_or(FieldKind::String, |(_, kind)| kind);
        let span = baton_abl::Span { file: usize::MAX, ..Default::default() };
        Some(Field {
            name: name.into(),
            span,
            kind,
            required: true,
            secrecy: self.agent().variable(name).and_then(|variable| variable.secrecy.clone()),
            ..Field::default()
        })
    }

    pub fn is_awaiting_argument(&self) -> bool {
        matches!(self.state.thread.pending, Some(Pending::Argument { .. }))
    }

    /// A flow that comes back to a call in a later turn has a new request, so it asks again.
    fn forget_sent_arguments(&mut self, at: Block) {
        let is_spent =
            |asked: &mut AskedArgument| asked.at == at && asked.sent_in.is_some_and(|turn| turn < self.first_message);
        for asked in Vec::from_iter(self.state.thread.arguments.extract_if(.., is_spent)) {
            self.clear(&asked.name);
            self.withdraw_answer(&asked.name);
        }
    }

    pub async fn call_from_code(&mut self, call: &Call, at: Block) -> Step<Next> {
        let Some(tool) = self.agent().tools.get(&call.tool) else { return Ok(Next::On) };
        self.forget_sent_arguments(at);
        let mut arguments = Arguments::default();
        for (position, (name, value)) in call.arguments.iter().enumerate() {
            let slot = self.compute_or_null(value);
            name.as_ref()
                .or(tool.parameters.get(position).map(|parameter| &parameter.name))
                .into_iter()
                .for_each(|name| arguments.set(name, slot.clone()));
        }
        // A parameter that the call leaves empty takes the variable of its name.
        for parameter in tool
            .parameters
            .iter()
            .filter(|parameter| !parameter.hidden && (parameter.required || call.arguments.is_empty()))
        {
            if !arguments.values.contains_key(&parameter.name) {
                arguments.set(&parameter.name, self.lookup(&parameter.name).unwrap_or_default());
            }
        }
        let in_step = self.current_step().is_some() && !self.in_hook && !self.is_delegate();
        let lacking = tool.parameters.iter().find(|parameter| {
            parameter.required
                && !parameter.hidden
                && parameter.default.is_none()
                && !arguments.values.contains_key(&parameter.name)
        });
        if let Some(field) = lacking.filter(|_| in_step).and_then(|parameter| {
            self.agent().field(&parameter.name).cloned().or_else(|| self.argument_field(&parameter.name))
        }) {
            let (waits_here, thread) = (self.is_in_main_line(at).then_some(at), &mut self.state.thread);
            thread.arguments.retain(|asked| asked.name != field.name);
            thread.arguments.push(AskedArgument { name: field.name.clone(), at, sent_in: None });
            (thread.at, thread.pending) =
                (waits_here.or(thread.at), Some(Pending::Argument { name: field.name.clone(), at }));
            return self.ask(&[&field], None).await.map(Next::Leave);
        }

        let inputs = self.inputs_at(at);
        // A flow that loops back to a failed call waits for the user, rather than repeat a side effect.
        let failures = self
            .failed_calls
            .iter()
            .filter(|(agent, failed)| *agent == self.state.thread.agent && *failed == at)
            .count();
        if failures >= if tool.read_only { MOST_FAILURES } else { 1 } {
            if !self.has_spoken() {
                self.say_stock(Stock::Error);
            }
            return Ok(Next::Leave(self.hold_at(at, &inputs, false)));
        }

        if !tool.read_only
            && self.confirmed.is_none()
            && let Some(next) = self.stop_before_effect(at).await?
        {
            return Ok(Next::Leave(next));
        }
        let failure = match self.call_tool(tool, arguments, Some(at), call.on_failure.is_none()).await? {
            Called::Interrupted(Move::Wait) if self.state.thread.pending.is_none() => {
                // A broken rule has said which fields it is about.
                let blamed = self.state.thread.asked.clone();
                let inputs = if blamed.is_empty() { inputs } else { blamed.iter().map(String::as_str).collect() };
                return Ok(Next::Leave(self.hold_at(at, &inputs, true)));
            }
            Called::Interrupted(next) => return Ok(Next::Leave(next)),
            Called::Failed(failure) => failure,
            Called::Done(result) => {
                self.state.thread.reset_count("declined", &at.to_string());
                let asked = self.state.thread.arguments.iter_mut().filter(|asked| asked.at == at);
                asked.for_each(|asked| asked.sent_in = Some(self.first_message));
                self.note_use(&inputs, &Vec::from_iter(call.result_name.as_deref()));
                if !tool.read_only {
                    self.note_effect(at);
                }
                call.result_name.iter().for_each(|name| _ = self.write(name, result.clone()));
                return Ok(Next::On);
            }
        };
        call.result_name.iter().for_each(|name| self.clear(name));
        self.failed_calls.push((self.state.thread.agent.clone(), at));
        if let Some(on_failure) = call.on_failure {
            return Ok(Next::Jump(on_failure));
        }
        Ok(match self.raise_tool_failure(tool, &failure).await? {
            Raised::Moves(next) => Next::Leave(next),
            Raised::Handled => Next::On,
            Raised::Unhandled if self.current_step().is_none() || self.in_hook || self.deals_with_failure(tool) => {
                Next::On
            }
            // Saying no twice ends the matter.
            Raised::Unhandled
                if failure.detail == USER_DECLINED && self.state.thread.count_up("declined", &at.to_string()) > 1 =>
            {
                Next::Leave(Move::Complete(None))
            }
            Raised::Unhandled => {
                if failure.kind != FailureKind::Declined || !self.has_spoken() {
                    self.say_stock(Stock::Error);
                }
                Next::Leave(self.hold_at(
                    at,
                    &inputs,
                    failure.kind == FailureKind::Declined && failure.detail != USER_DECLINED,
                ))
            }
        })
    }

    /// The paths that the call at this instruction sends.
    pub fn inputs_at(&self, at: Block) -> Vec<&'a str> {
        let Some(Op::Call(call)) = self.op_at(Some(at)) else { return Vec::new() };
        let parameters = self.agent().tools.get(&call.tool).into_iter().flat_map(|tool| &tool.parameters);
        let by_name = parameters.map(|parameter| parameter.name.as_str()).filter(|_| call.arguments.is_empty());
        call.arguments.iter().flat_map(|(_, value)| value.paths()).chain(by_name).collect()
    }

    /// An `on_error` that only stores what nothing reads would let the step go on as if the call had worked.
    fn deals_with_failure(&self, tool: &Tool) -> bool {
        let (agent, Some(block)) = (self.agent(), tool.on_error) else { return false };
        agent.ops_of(block).any(|op| match op {
            Op::Set(set) => agent.reads.iter().any(|read| root(&read.path) == root(&set.target)),
            op => matches!(op, Op::Say(_)),
        })
    }
}
