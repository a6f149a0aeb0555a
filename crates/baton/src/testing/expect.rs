//! Judging one step.

use baton_abl::program::SUMMARY_KEY;
use baton_abl::value::{descend, to_text};
use baton_engine::{LocalConversation, Outcome, TraceEvent};
use baton_privacy::Vault;
use serde_json::{Map, Value};

use super::case::Expect;
use super::script::Observed;
use crate::transcript::replies;

/// Where `actual` lacks something of `expected`, with both sides. An empty list or object expects an empty one.
fn mismatch(path: &str, expected: &Value, actual: &Value) -> Option<String> {
    let holds = match (expected, actual) {
        (Value::Object(wanted), Value::Object(found)) if !wanted.is_empty() => {
            let member = |key: &str| found.get(key).or_else(|| descend(actual, key)).unwrap_or(&Value::Null);
            return wanted.iter().find_map(|(key, wanted)| mismatch(&format!("{path}.{key}"), wanted, member(key)));
        }
        (Value::Array(wanted), Value::Array(found)) if !wanted.is_empty() => {
            wanted.iter().all(|wanted| found.iter().any(|found| mismatch("", wanted, found).is_none()))
        }
        (Value::Number(wanted), Value::Number(found)) => wanted.as_f64() == found.as_f64(),
        (Value::Number(_) | Value::Bool(_), Value::String(found)) => to_text(expected) == *found,
        _ => expected == actual,
    };
    (!holds).then(|| difference(path, expected, actual))
}

fn difference(what: &str, expected: impl std::fmt::Display, actual: impl std::fmt::Display) -> String {
    format!("{what}\n  expected: {expected}\n    actual: {actual}")
}

/// `context` must list every field that crossed, since a test of a boundary should fail when it widens.
fn receipt_mismatch(expected: &Map<String, Value>, crossing: &TraceEvent, vault: &Vault) -> Option<String> {
    let listed = expected.get("context").and_then(Value::as_object);
    let rest = expected.iter().filter(|(key, value)| *key != "context" || **value != Value::Object(Map::new()));
    let rest: Map<String, Value> = rest.map(|(key, value)| (key.clone(), value.clone())).collect();
    // A test may name any key of the receipt, so those are compared as JSON.
    if !rest.is_empty()
        && let Some(found) = mismatch("receipt", &rest.into(), &vault.open(&crossing.data))
    {
        return Some(found);
    }
    let (listed, receipt) = (listed?, crossing.receipt().unwrap_or_default());
    let (key, value) = receipt.passed().find(|(key, _)| !listed.contains_key(*key) && *key != SUMMARY_KEY)?;
    Some(difference(&format!("receipt.context.{key}"), "nothing", vault.open(value)))
}

pub struct Judge<'a> {
    pub conversation: &'a LocalConversation<'a>,
    pub outcome: &'a Outcome,
    pub observed: &'a Observed,
    /// All that the test and the project hold, in lower case.
    pub known_text: &'a str,
}

impl Judge<'_> {
    pub fn failures(&self, expect: &Expect) -> Vec<String> {
        let (reply, state) = (replies(self.conversation, self.outcome).join("\n"), &self.outcome.state);
        let mut failures = Vec::new();
        let mut require = |holds: bool, what: &str, expected: &dyn std::fmt::Debug, actual: &dyn std::fmt::Debug| {
            // Quotation marks in a reply read better as they were said.
            let shown = |value: &dyn std::fmt::Debug| format!("{value:?}").replace("\\\"", "\"");
            failures.extend((!holds).then(|| difference(what, shown(expected), shown(actual))));
        };
        expect.reply.0.iter().for_each(|text| require(reply.contains(text), "the reply should contain", text, &reply));
        expect.reply_lacks.0.iter().for_each(|text| {
            require(!reply.to_lowercase().contains(&text.to_lowercase()), "the reply should not contain", text, &reply)
        });
        expect.reply_is.iter().for_each(|text| require(reply.trim() == text.trim(), "the reply", text, &reply));
        expect
            .agent
            .iter()
            .for_each(|agent| require(state.agent() == agent, "the active agent", agent, &state.agent()));
        expect
            .status
            .iter()
            .for_each(|status| require(state.status == *status, "the status", &status.name(), &state.status.name()));

        let values = Value::from(self.observed.values.get(state.agent()).cloned().unwrap_or_default());
        failures.extend(expect.values.iter().filter_map(|(name, value)| {
            mismatch("values", &Map::from_iter([(name.clone(), value.clone())]).into(), &values)
        }));
        failures.extend(self.receipt(&expect.receipt));
        failures.extend(expect.called.iter().filter_map(|(name, arguments)| self.call(name, arguments)));
        for name in &expect.not_called.0 {
            let was_called = self.observed.calls.iter().any(|(called, _)| called == name)
                || self.outcome.trace.iter().any(|event| event.is_crossing() && event.target() == Some(name));
            failures.extend(self.unknown_party(name).or(was_called.then(|| format!("`{name}` was called"))));
        }
        for (wanted, parties) in [(true, &expect.saw), (false, &expect.never_saw)] {
            for (party, texts) in parties {
                failures.extend(texts.0.iter().filter_map(|text| self.sight(party, text, wanted)));
            }
        }
        failures
    }

    fn receipt(&self, expected: &Map<String, Value>) -> Option<String> {
        let crossings = self.outcome.trace.iter().filter(|event| event.is_crossing() && !expected.is_empty());
        let mut crossings: Vec<&TraceEvent> = crossings.collect();
        // The difference that is shown is from the crossing that was most likely meant.
        crossings.sort_by_key(|crossing| expected.get("to").is_some_and(|to| to.as_str() != crossing.target()));
        let mismatches: Option<Vec<String>> =
            crossings.iter().map(|crossing| receipt_mismatch(expected, crossing, &self.conversation.vault)).collect();
        mismatches?.into_iter().next().or_else(|| {
            (!expected.is_empty()).then(|| "a receipt was expected, and nothing crossed in this step".into())
        })
    }

    fn call(&self, name: &str, arguments: &Value) -> Option<String> {
        let is_any = arguments.is_null() || arguments.as_object().is_some_and(Map::is_empty);
        let calls = self.observed.calls.iter().filter(|(called, _)| called == name);
        let mismatches: Option<Vec<String>> =
            calls.map(|(_, sent)| mismatch(&format!("called.{name}"), arguments, sent).filter(|_| !is_any)).collect();
        mismatches?
            .pop()
            .or_else(|| self.unknown_party(name))
            .or_else(|| Some(format!("`{name}` was not called in this step")))
    }

    fn unknown_party(&self, name: &str) -> Option<String> {
        let program = &self.conversation.project.program;
        let own = || {
            let agents = program.agents.values().flat_map(|agent| agent.targets().chain([&*agent.name]));
            agents.chain(program.tools().map(|tool| &*tool.name)).chain(["human"])
        };
        let advice = crate::commands::did_you_mean(baton_abl::closest(name, own()));
        own().all(|own| own != name).then(|| format!("the project has no agent or tool `{name}`{advice}"))
    }

    /// An assertion that could not have failed is a failure too.
    fn sight(&self, party: &str, text: &str, wanted: bool) -> Option<String> {
        let lower = text.to_lowercase();
        let holding = |texts: &'_ [String]| {
            texts
                .iter()
                .flat_map(|text| text.lines())
                .map(String::from)
                .chain(texts.iter().cloned())
                .find(|seen| seen.to_lowercase().contains(&lower))
        };
        let Some(seen) = self.observed.seen.get(party) else {
            return self.unknown_party(party).or_else(|| {
                Some(format!("{party} has had no part in the conversation so far, so what it saw proves nothing"))
            });
        };
        let occurs = || {
            self.known_text.contains(&lower)
                || self.observed.seen.values().chain([&self.observed.held]).any(|texts| holding(texts).is_some())
        };
        match holding(seen).or_else(|| holding(self.observed.received.get(party)?)) {
            Some(line) if !wanted => Some(format!("{party} saw {text:?}\n  in: {line}")),
            None if wanted => Some(format!("{party} never saw {text:?}")),
            None if !occurs() => Some(format!(
                "{text:?} occurs nowhere in the conversation or the project, so {party} could not have seen it{}",
                baton_abl::typed::pasted_cause(text, 0).map(|cause| format!("; {cause}")).unwrap_or_default()
            )),
            _ => None,
        }
    }
}
