//! Delegates that run by their `WHEN`, with no step or model asking for them.

use baton_abl::program::{Delegate, Mapping, Op};
use baton_abl::value::is_blank;
use serde_json::Value;

use super::delegate::{Job, Started, stops_on_failure};
use super::{Move, Turn};
use crate::read::classify;
use crate::scope::Result;

/// How many sets of inputs an agent remembers having delegated.
const REMEMBERED_INPUTS: usize = 32;

impl<'a> Turn<'a> {
    /// Runs the first entry that is due, or all of them if the agent runs its delegates side by side.
    pub(super) async fn run_due_delegate(&mut self) -> Result<Option<Move>> {
        let (mut entries, mut branches) = (Vec::new(), Vec::new());
        for entry in &self.scope.agent().delegates {
            if (entries.is_empty() || self.runs_side_by_side()) && self.is_due(entry).await? {
                match self.start_branch(Job::entry(entry), false).await? {
                    Ok(started) => branches.push(started),
                    Err(objection) if entries.is_empty() => return self.object(objection).await.map(Some),
                    Err(objection) => {
                        Box::pin(self.run_due(entries, branches)).await?;
                        return self.object(objection).await.map(Some);
                    }
                }
                entries.push(entry);
            }
        }
        if entries.is_empty() { Ok(None) } else { Box::pin(self.run_due(entries, branches)).await.map(Some) }
    }

    /// Its `WHEN` is a true expression, and its inputs are set and have not been delegated yet.
    /// In a flow, an entry that a step runs by name is left to that step.
    async fn is_due(&mut self, entry: &Delegate) -> Result<bool> {
        let (scope, agent) = (&self.scope, self.scope.agent());
        let Some(when) = entry.when.as_ref().filter(|when| when.phrase.is_none()) else { return Ok(false) };
        let is_scripted = |op: &Op| matches!(op, Op::Delegate { to, .. } if *to == entry.to.name);
        let is_set = |input: &Mapping| scope.lookup(&input.from).is_some_and(|slot| !is_blank(&slot.value));
        let is_approved = matches!(&scope.visit.answered, Some((proposal, true)) if proposal.target == entry.to.name);
        let is_new = || self.inputs_of(entry).is_some_and(|inputs| !scope.thread.requests.delegated.contains(&inputs));
        if !entry.input.iter().all(is_set)
            || (agent.flow.is_some() && agent.code.iter().any(|own| is_scripted(&own.op)))
            || !(is_approved || is_new())
        {
            return Ok(false);
        }
        if when.tests_intent {
            classify(&mut self.scope).await?;
        }
        self.scope.begin_instruction();
        Ok(self.may_delegate(entry))
    }

    async fn run_due(&mut self, entries: Vec<&Delegate>, branches: Vec<Started<'a>>) -> Result<Move> {
        let due = entries.into_iter().zip(&branches);
        let due = Vec::from_iter(due.map(|(entry, started)| (entry, self.inputs_of(entry), started.retry.clone())));
        let (results, mut stop) = (self.run_branches(branches).await?, None);
        for ((entry, inputs, retry), result) in due.into_iter().zip(results) {
            match result {
                Ok(envelope) => self.scope.visit.delegate_results.extend(inputs.map(|inputs| (inputs, envelope))),
                Err(_) if !stops_on_failure(entry, retry.is_some()) => {}
                Err(_) => {
                    // A failed delegate with side effects stays due, so that it can be tried again.
                    self.scope
                        .thread
                        .requests
                        .delegated
                        .retain(|known| retry.is_none() || Some(known) != inputs.as_ref());
                    stop = stop.or_else(|| Some(self.stop_at_delegate(entry, retry)));
                }
            }
        }
        // They will not run again for these inputs, so the flow must not rewind to before them.
        self.scope.end_instruction(None);
        self.scope.thread.run.freeze();
        Ok(stop.unwrap_or(Move::Resume))
    }

    /// The result of a run that this message has already caused, with the same inputs.
    pub(super) fn cached_result(&self, entry: &Delegate) -> Option<Value> {
        let inputs = self.inputs_of(entry)?;
        self.scope.visit.delegate_results.iter().find(|(own, _)| *own == inputs).map(|(_, result)| result.clone())
    }

    /// The entry's place, and a fingerprint of its inputs as they are now.
    fn inputs_of(&self, entry: &Delegate) -> Option<(usize, String)> {
        let place = self.scope.agent().delegates.iter().position(|own| std::ptr::eq(own, entry))?;
        let inputs =
            Vec::from_iter(entry.input.iter().map(|input| self.scope.lookup(&input.from).map(|slot| slot.value)));
        Some((place, self.scope.fingerprint(&inputs)))
    }

    pub(super) fn note_delegated(&mut self, job: &Job) {
        let Job::Delegate(entry, _) = job else { return };
        let Some(inputs) = self.inputs_of(entry).filter(|_| entry.when.is_some()) else { return };
        let delegated = &mut self.scope.thread.requests.delegated;
        delegated.retain(|known| *known != inputs);
        delegated.drain(..delegated.len().saturating_sub(REMEMBERED_INPUTS - 1));
        delegated.push(inputs);
    }
}
