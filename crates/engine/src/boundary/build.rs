//! Building a crossing from an allow-list: for a route, for a delegate, and from an outside system.

use baton_abl::expr::EvalError;
use baton_abl::program::*;
use baton_abl::template::Template;
use baton_abl::value::{is_blank, root};
use baton_privacy::{Text, is_sensitive};
use serde_json::{Map, Value, json};

use super::Crossing;
use super::stack::message_for_target;
use crate::gate::PassageKind;
use crate::scope::Scope;
use crate::thread::{Arrival, Slot, Source, Thread};
use crate::{Ranges, Referral, Refusal, limits};

const TRANSCRIPT_KEY: &str = "_transcript_ref";

/// Why a handoff object was not accepted: each field, and what is wrong with it.
pub(crate) struct Rejection(pub Vec<(String, String)>);

impl From<EvalError> for Rejection {
    fn from(error: EvalError) -> Rejection {
        Rejection(vec![(SUMMARY_KEY.into(), error.0)])
    }
}

pub(crate) fn note_rejection(scope: &mut Scope, to: &str, Rejection(faults): Rejection) {
    let errors: Vec<Value> = faults.iter().map(|(field, error)| json!({"field": field, "error": error})).collect();
    let fields = Vec::from_iter(faults.iter().map(|(field, _)| field));
    scope.record("handoff_context_validation_rejected", json!({"to": to, "fields": fields, "errors": errors}));
}

pub(super) fn begin_crossing(scope: &Scope, to: &str, mode: History, resolved: History) -> Crossing {
    let own = &scope.thread.messages;
    let messages = match resolved {
        History::Full => own.clone(),
        History::Last(count) => own.newest(count),
        History::None | History::SummaryOnly | History::Auto => Ranges::default(),
    };
    let history = (mode, resolved, own.len() - messages.len());
    Crossing { from: Some(scope.thread.agent.clone()), to: to.into(), messages, history, ..Crossing::default() }
}

/// Adds what crosses without being named: the automatic keys, and with a `reader`, the caller's working data.
fn add_unnamed(scope: &Scope, crossing: &mut Crossing, reader: Option<&Agent>) {
    let caller = scope.agent();
    for (key, slot) in scope.thread.values.iter().filter(|(key, slot)| !key.starts_with('_') && !is_blank(&slot.value))
    {
        if crossing.values.contains_key(key) || crossing.withheld.iter().any(|(withheld, _)| withheld == key) {
            continue;
        }
        let marks =
            Marks { sensitive: is_sensitive(&slot.value), hidden: slot.hidden, received: slot.arrival != Arrival::Own };
        let arrival = |how| if how == Unnamed::Automatic { Arrival::Named } else { Arrival::Unnamed };
        match caller.lets_cross(key, marks, reader).map(arrival) {
            Ok(arrival) => _ = crossing.values.insert(key.clone(), Slot { arrival, ..slot.clone() }),
            Err(reason) => crossing.withhold(key, reason),
        }
    }
}

fn add_summary(scope: &mut Scope, crossing: &mut Crossing, summary: &Template) -> Result<(), Rejection> {
    let (text, blank) = scope.render(summary)?;
    crossing.name(SUMMARY_KEY, Slot::new(protect_literals(scope, &text).into(), Source::System));
    crossing.carry(scope.printed_by(summary), SUMMARY_KEY);
    crossing.blank_variables = blank;
    Ok(())
}

fn add_grants(scope: &Scope, crossing: &mut Crossing, grants: &[Grant]) {
    for Grant { path: Named { name: path, .. }, writable } in grants {
        crossing.name(&format!("granted_memory.{path}"), scope.lookup(path).unwrap_or_default());
        crossing.writable_grants.extend(writable.then(|| path.clone()));
    }
}

/// Checks the named values against the target's schema. With `ACCEPTS`, one bad value rejects the handoff. Without it,
/// that value is dropped.
fn admit(scope: &Scope, crossing: &mut Crossing, target: &Agent) -> Result<(), Rejection> {
    let mut object = Map::new();
    for (key, slot) in &mut crossing.values {
        let mut plain = scope.vault.open(&slot.value);
        // A number typed into a text field still answers a target that gathers a number.
        let kind = target.field(key).filter(|_| target.accepts.is_none()).map(|field| field.kind);
        let convert =
            |kind: FieldKind| if kind.is_numeric() { Type::Number } else { Type::String }.convert(plain.clone());
        if let Some(converted) =
            kind.filter(|_| plain == slot.value && target.check_entry(key, &plain).is_err()).and_then(convert)
        {
            (slot.value, plain) = (converted.clone(), converted);
        }
        if !key.starts_with('_') && root(key) != "granted_memory" {
            object.insert(key.clone(), plain);
        }
    }
    let faults = target.handoff_faults(&object);
    if target.accepts.is_some() && !faults.is_empty() {
        return Err(Rejection(faults.into_iter().map(|(key, fault)| (key, fault.to_string())).collect()));
    }
    faults.iter().for_each(|(key, _)| crossing.withhold(key, "invalid"));
    Ok(())
}

/// Makes each value hidden or sensitive if the target declares it so.
fn mark_for(scope: &Scope, crossing: &mut Crossing, target: &Agent) {
    for (key, slot) in &mut crossing.values {
        slot.hidden |= target.is_hidden(key);
        slot.value = scope.sealed_for(target, key, slot.value.take());
    }
}

/// The handoff object for `route`. `supplied` holds what a routing model filled in, already checked.
pub(crate) fn cross_by_route(
    scope: &mut Scope,
    route: &Route,
    supplied: &Map<String, Value>,
    request: Option<&Text>,
    short_circuit: bool,
) -> Result<Crossing, Rejection> {
    let target = scope.project.program.agents.get(&route.to.name).filter(|_| route.remote.is_none());
    let mut crossing =
        begin_crossing(scope, &route.to.name, route.history, route.resolved_history(target, short_circuit));
    for Named { name, .. } in &route.pass {
        let own = scope.lookup(name).filter(|slot| !is_blank(&slot.value));
        let takes_message = own.is_none() && scope.agent().passes_message_as(name);
        match (own, request.filter(|_| takes_message), supplied.get(name)) {
            (Some(slot), ..) => crossing.name(name, slot),
            (_, Some(request), _) => {
                crossing.name(name, Slot::new(request.clone().into(), Source::User));
                crossing.from_message.push(name.clone());
            }
            (.., Some(value)) => {
                crossing.name(name, Slot::new(value.clone(), Source::Model));
                crossing.model_supplied.push(name.clone());
            }
            _ => crossing.withhold(name, "no_value"),
        }
    }
    for set in &route.set {
        let slot = scope.compute_or_null(&set.value);
        let sources =
            set.value.paths().into_iter().filter(|path| !is_blank(&slot.value) && scope.lookup(path).is_some());
        crossing.carry(sources.map(String::from), &set.target);
        crossing.name(&set.target, slot);
    }
    if let Some(target) = target {
        admit(scope, &mut crossing, target)?;
    }
    if let Some((summary, _)) = &route.summary {
        add_summary(scope, &mut crossing, summary)?;
    }
    add_grants(scope, &mut crossing, &route.grants);
    add_unnamed(scope, &mut crossing, target);
    if let Some(target) = target {
        if route.transcript_on_request {
            crossing.transcript = Some(scope.thread.messages.clone());
            crossing
                .name(TRANSCRIPT_KEY, Slot::new(format!("transcript:{}", scope.thread.agent).into(), Source::System));
        }
        mark_for(scope, &mut crossing, target);
    }
    if route.remote.is_some() {
        let category = scope.thread.requests.intent.as_ref().and_then(|intent| intent.category.clone());
        crossing.name("intent", Slot::new(category.into(), Source::System));
        crossing.narrow_history(crossing.messages.newest(limits::TRANSCRIPT_MESSAGES));
        crossing.kind = PassageKind::Remote;
    }
    Ok(crossing)
}

/// A branch of a fan-out gets its own part of the message, and only if its route lets messages cross.
pub(crate) fn cross_to_branch(scope: &mut Scope, route: &Route, request: &Text) -> Result<Crossing, Rejection> {
    let mut crossing = cross_by_route(scope, route, &Map::new(), Some(request), false)?;
    crossing.request = crossing.has_messages().then(|| request.clone());
    crossing.keep_history_back(None);
    Ok(Crossing { kind: PassageKind::Delegate, ..crossing })
}

/// A delegate gets its input, its purpose and the automatic keys, and never any messages.
pub(crate) fn cross_to_delegate(scope: &mut Scope, delegate: &Delegate) -> Result<Crossing, Rejection> {
    let target = scope.project.agent(&delegate.to.name);
    let mut crossing = begin_crossing(scope, &delegate.to.name, History::None, History::None);
    for Mapping { from, to, .. } in &delegate.input {
        let slot = scope.read(from).unwrap_or_default();
        crossing.carry((!is_blank(&slot.value)).then(|| from.clone()), to);
        crossing.name(to, slot);
    }
    admit(scope, &mut crossing, target)?;
    if let Some(purpose) = &delegate.purpose {
        add_summary(scope, &mut crossing, purpose)?;
    }
    add_grants(scope, &mut crossing, &delegate.grants);
    add_unnamed(scope, &mut crossing, None);
    mark_for(scope, &mut crossing, target);
    Ok(Crossing { kind: PassageKind::Delegate, ..crossing })
}

/// Makes the entry agent's thread, as a conversation's first.
pub(crate) fn open_thread(scope: &mut Scope) {
    scope.thread = Thread::of(&scope.project.program.entry);
}

/// Makes an entry point's thread, as a conversation's first. Of the messages that were `brought`, it gets `messages`.
pub(crate) fn arrive(scope: &mut Scope, mut crossing: Crossing, messages: Ranges, brought: usize) {
    if brought > 0 {
        crossing.history = (History::Full, History::Full, brought - messages.len());
        crossing.messages = messages;
    }
    let mut receipt = crossing.receipt();
    receipt.other.insert("returnExpected".into(), false.into());
    receipt.other.insert("reasonCode".into(), "handoff_from_outside".into());
    scope.heard = message_for_target(scope, &crossing);
    // The outside agent is not one of this project's, even if it has the same name as one.
    scope.thread = Thread { caller: None, ..crossing.into_thread() };
    scope.record("handoff", receipt.into());
}

/// A handoff object from an outside system is untrusted: any fault refuses the conversation.
pub(crate) fn cross_from_outside(
    scope: &Scope,
    agent: &str,
    object: &Map<String, Value>,
    referral: &Referral,
) -> Result<Crossing, Refusal> {
    let program = &scope.project.program;
    let target = program.agents.get(agent).filter(|_| program.is_entry_point(agent));
    let target = target
        .ok_or_else(|| Refusal::new("not_an_entry_point", "`agent` is not among the project's `entry_points`"))?;
    let forbidden = |key: &String| match root(key) {
        name if is_runtime_name(name) => Some("is a control key"),
        name if target.is_hidden(name) => Some("is hidden"),
        name if program.writers.is_read_only(name) => Some("is read-only"),
        name => target.keeps_to_itself(name).then_some("is set by the agent itself"),
    };
    let mut faults: Vec<(String, String)> =
        object.keys().filter_map(|key| Some((key.clone(), forbidden(key)?.into()))).collect();
    let schema_faults = target.handoff_faults(object).into_iter().filter(|(key, _)| forbidden(key).is_none());
    faults.extend(schema_faults.map(|(key, fault)| (key, fault.to_string())));
    Refusal::of_fields("invalid_handoff", faults)?;

    let mut crossing = Crossing { to: agent.into(), history: (History::None, History::None, 0), ..Crossing::default() };
    if let Value::Object(protected) = scope.vault.protect(&object.clone().into(), &scope.project.detector) {
        protected.into_iter().for_each(|(key, value)| crossing.name(&key, Slot::new(value, Source::System)));
    }
    let protect = |text: &String| scope.vault.protect_text(text, &scope.project.detector);
    if let Some(summary) = &referral.summary {
        crossing.name(SUMMARY_KEY, Slot::new(protect(summary).into(), Source::System));
        crossing.history = (History::SummaryOnly, History::SummaryOnly, 0);
    }
    crossing.from = referral.from.as_ref().map(|from| protect(from).into_stored());
    mark_for(scope, &mut crossing, target);

    Ok(crossing)
}

/// Protects what the detector finds between the tokens of stored text, such as an author's own words in a summary.
fn protect_literals(scope: &Scope, text: &Text) -> Text {
    let mut protected = Text::default();
    for piece in baton_privacy::pieces(text.as_stored()) {
        match piece {
            baton_privacy::Piece::Literal(literal) => {
                protected.push(&scope.vault.swap(literal, &scope.project.detector.find(literal)))
            }
            baton_privacy::Piece::Token(token) => protected.push(&token.into()),
        }
    }
    protected
}
