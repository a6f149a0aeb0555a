//! Crossings that leave the server: to a remote agent, and to a person at a desk.

use std::collections::BTreeSet;

use baton_abl::program::{DeskRoute, Escalate, History, Priority, SUMMARY_KEY};
use baton_abl::settings::Name;
use baton_abl::template::Template;
use baton_privacy::{Text, is_sensitive, rewrite, tokens};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Crossing;
use super::build::begin_crossing;
use crate::conceal::conceals;
use crate::gate::Passage;
use crate::model::Numbering;
use crate::scope::{Escalation, Result, Scope};
use crate::{Ranges, Receipt, Role};

/// What a person is given when a conversation escalates. Values are in stored form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeskCase {
    /// Counts the conversation's escalations, from 1.
    pub number: u32,
    pub agent: String,
    pub reason: Text,
    pub priority: Priority,
    pub tags: Vec<String>,
    pub context: Map<String, Value>,
    /// The keys of `context` that the desk reads in plain form.
    pub revealed: Vec<String>,
    /// The earlier messages that the desk may read.
    pub messages: Ranges,
    /// The first message of the escalation itself. The desk reads on from there.
    pub since: u32,
    /// The outside desk to tell, when the project binds one.
    pub connection: Option<String>,
    pub queue: Option<Text>,
    pub skills: Vec<String>,
    pub routing_priority: Option<f64>,
    pub metadata: Map<String, Value>,
    pub user_info: Map<String, Value>,
    /// The decisions that the agent tells apart.
    #[serde(default)]
    pub decisions: Vec<String>,
}

fn note_release(scope: &mut Scope, to: &str, fields: &[String]) {
    if !fields.is_empty() {
        scope.record("pii_plaintext_dispensed", json!({"to": to, "fields": fields}));
    }
}

/// Of `reveal`, the keys that hold something protected.
fn releasable(scope: &Scope, context: &Map<String, Value>, reveal: &[Name]) -> Vec<String> {
    reveal
        .iter()
        .map(Name::get_ref)
        .filter(|key| context.get(*key).is_some_and(|value| scope.vault.open(value) != *value))
        .cloned()
        .collect()
}

/// Has `write` put what crosses in the remote agent's own numbering, and traces the values that `reveal_kinds` lets out.
fn write_for_remote<T>(
    scope: &mut Scope,
    to: &str,
    numbering: &mut Numbering,
    write: impl FnOnce(&mut Numbering) -> T,
) -> T {
    if let Some(bound) = scope.project.program.settings.remote.get(to).filter(|bound| !bound.reveal_kinds.is_empty()) {
        numbering.reveal(scope.vault, |kind| bound.reveals_kind(kind));
    }
    let written = write(numbering);
    let released = numbering.take_released();
    if !released.is_empty() {
        let kinds =
            BTreeSet::from_iter(released.iter().flat_map(|own| tokens(own.as_stored())).map(|token| token.label));
        scope.record("pii_plaintext_dispensed", json!({"to": to, "fields": [], "kinds": kinds, "tokens": released}));
    }
    written
}

/// The user's message, for the remote agent that has the conversation.
pub(crate) fn remote_message(scope: &mut Scope, to: &str, numbering: &mut Numbering) -> String {
    let heard = scope.heard.as_ref().map(|heard| heard.text.clone()).unwrap_or_default();
    write_for_remote(scope, to, numbering, |numbering| numbering.write(heard.as_stored()))
}

/// The first message's text and metadata. It has the user's words only if the crossing does.
pub(crate) async fn remote_envelope(
    scope: &mut Scope<'_>,
    crossing: &Crossing,
    reveal: &[Name],
    numbering: &mut Numbering,
) -> Result<(String, Value)> {
    let context = crossing.context();
    let revealed = releasable(scope, &context, reveal);
    note_release(scope, &crossing.to, &revealed);
    let (messages, vault) = (scope.load_messages(&crossing.messages).await?, scope.vault);
    let (mut written, history) = write_for_remote(scope, &crossing.to, numbering, |numbering| {
        let written = Map::from_iter(context.iter().map(|(key, value)| {
            (key.clone(), if revealed.contains(key) { vault.open(value) } else { numbering.write_value(value) })
        }));
        let history =
            messages.iter().map(|(_, own)| json!({"role": own.role, "text": numbering.write(own.text.as_stored())}));
        (written, Vec::from_iter(history))
    });
    written.entry("intent").or_insert(Value::Null);
    let users_words =
        history.iter().rfind(|message| message["role"] == json!(Role::User)).map(|message| &message["text"]);
    let passed_request = crossing.from_message.first().and_then(|key| written.get(key));
    let text = users_words.or(passed_request).or(written.get(SUMMARY_KEY)).and_then(Value::as_str);
    let text =
        text.unwrap_or("A conversation has been handed to you. Its context is in this message's metadata.").to_owned();
    scope.note("a2a_invocation_envelope", json!({"contextKeys": written.keys().collect::<Vec<_>>()}));
    Ok((text, json!({"baton": {"version": 1, "context": written, "history": history}})))
}

/// The desk is one more target: it gets the named fields, the escalating agent's own thread, and what its route prints.
pub(crate) fn cross_to_desk(
    scope: &mut Scope,
    escalation: Escalation,
    escalate: Option<&Escalate>,
    route: Option<&DeskRoute>,
    reveal: &[Name],
) -> (DeskCase, Receipt) {
    let history = escalate.map_or(History::Full, |escalate| escalate.history);
    let mut crossing = begin_crossing(scope, "human", history, history.without_summary());
    for named in escalate.iter().flat_map(|escalate| &escalate.context) {
        match scope.lookup(&named.name) {
            Some(slot) => crossing.name(&named.name, slot),
            None => crossing.withhold(&named.name, "no_value"),
        }
    }
    for (key, slot) in scope.thread.values.iter().filter(|(key, _)| !key.starts_with('_')) {
        match slot {
            _ if crossing.values.contains_key(key) => {}
            _ if is_sensitive(&slot.value) => crossing.withhold(key, "sensitive"),
            _ if slot.hidden => crossing.withhold(key, "hidden"),
            _ => crossing.withhold(key, "not_named"),
        }
    }
    let Escalation { reason, priority, tags, printed, .. } = escalation;
    crossing.carry(printed, "reason");

    let mut context = crossing.context();
    context.shift_remove("handoff_from");
    let revealed = releasable(scope, &context, reveal);
    note_release(scope, "human", &revealed);
    let (agent, messages) = (scope.thread.agent.clone(), crossing.messages.clone());
    let mut case = DeskCase { agent, reason, priority, tags, messages, context, revealed, ..DeskCase::default() };
    if let Some(route) = route {
        add_routing(scope, route, &mut crossing, &mut case);
    }
    let mut receipt = crossing.receipt();
    receipt.other.insert("reason".into(), case.reason.clone().into());
    receipt.other.insert("priority".into(), json!(priority));
    let labels = [
        ("tags", json!(case.tags)),
        ("skills", json!(case.skills)),
        ("routingPriority", json!(case.routing_priority)),
        ("revealed", json!(case.revealed)),
    ];
    let given = labels.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]));
    receipt.other.extend(given.map(|(key, value)| (key.to_owned(), value)));
    let DeskCase { queue, metadata, user_info, .. } = case.clone();
    (case, Receipt { queue, metadata, user_info, ..receipt })
}

fn add_routing(scope: &mut Scope, route: &DeskRoute, crossing: &mut Crossing, case: &mut DeskCase) {
    // An entry with a missing value is left out.
    let whole = |scope: &mut Scope, template: &Template| {
        scope.render(template).ok().filter(|(_, blank)| blank.is_empty()).map(|(text, _)| text)
    };
    for (key, template) in &route.metadata {
        let Some(text) = whole(scope, template) else { continue };
        crossing.carry(scope.printed_by(template), &format!("metadata.{key}"));
        case.metadata.insert(key.clone(), text.into());
    }
    for (key, template) in &route.user_info {
        let Some(text) = whole(scope, template) else { continue };
        let is_hidden_whole = |name: &String| {
            let value = scope.lookup(name).unwrap_or_default().value;
            value.as_str().is_some_and(|text| rewrite(text, |_, _| {}).is_empty())
        };
        let printed = scope.printed_by(template).into_iter().filter(|name| !is_hidden_whole(name));
        crossing.carry(printed, &format!("userInfo.{key}"));
        let shown = rewrite(text.as_stored(), |_, out| *out += "[protected]");
        case.user_info.insert(key.clone(), Text::literal(&shown).into());
    }
    if let Some(queue) = &route.queue {
        crossing.carry(scope.printed_by(queue), "queue");
        case.queue = Some(scope.render_or_empty(queue));
    }
    case.skills.clone_from(&route.skills);
    case.routing_priority = route.priority;
}

conceals!(DeskCase: reason, context, queue, metadata, user_info);
