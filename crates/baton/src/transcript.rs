//! A turn as lines for the terminal, with each crossing and its receipt.

use baton_engine::{
    Carried, Event, HandoffOutcome, LocalConversation, Message, Outcome, Role, TraceEvent, TraceKind, Withheld,
};
use baton_privacy::show_tokens;
use serde_json::Value;

/// What the agents said, as the user reads it.
pub fn replies(conversation: &LocalConversation, outcome: &Outcome) -> Vec<String> {
    let said = outcome.events.iter().filter_map(Event::message).filter(|message| message.role == Role::Assistant);
    said.map(|message| conversation.vault.show(message.text.as_stored()).into()).collect()
}

pub fn lines(conversation: &LocalConversation, outcome: &Outcome, every_event: bool) -> Vec<String> {
    // These cross with no change of agent to show them under.
    let is_aside = |event: &TraceEvent| match event.kind {
        TraceKind::DelegateStart | TraceKind::Escalation => true,
        TraceKind::ThreadReturn => !changes_agent(outcome, event),
        _ => false,
    };
    let is_notable = |event: &&TraceEvent| {
        let was_refused = event.handoff_outcome().is_some_and(|outcome| outcome != HandoffOutcome::Success);
        every_event || was_refused || event.is_failure() || is_aside(event)
    };
    let described = |event: &TraceEvent| {
        if is_aside(event) && !every_event {
            let (from, to) = (event.source().unwrap_or(&event.agent), event.target().unwrap_or("a person"));
            [vec![format!("  [{}] {from} -> {to}", event.kind)], receipt_lines(event)].concat()
        } else {
            vec![format!("  [{}] {} {}", event.kind, event.agent, show_tokens(&event.data.to_string()))]
        }
    };
    // What an agent does is shown after the crossing that brought it in.
    let is_receipt = |event: &TraceEvent| event.is_crossing() && !is_aside(event);
    let mut stays = outcome.trace.split_inclusive(is_receipt).peekable();
    let notes = |stay: Option<&&[TraceEvent]>| -> Vec<String> {
        stay.into_iter().flat_map(|stay| stay.iter()).filter(is_notable).flat_map(described).collect()
    };
    let mut lines = notes(stays.peek());
    for event in &outcome.events {
        match event {
            Event::AgentChanged { from, to } => {
                lines.push(format!("  [handoff] {from} -> {to}"));
                let is_this = |event: &TraceEvent| {
                    is_receipt(event) && event.source() == Some(from) && event.target() == Some(to)
                };
                if !stays.clone().any(|stay| stay.last().is_some_and(is_this)) {
                    continue;
                }
                while let Some(receipt) = stays.next().and_then(<[_]>::last) {
                    if is_this(receipt) {
                        lines.extend(receipt_lines(receipt));
                    }
                    lines.extend(notes(stays.peek()));
                    if is_this(receipt) {
                        break;
                    }
                }
            }
            Event::Message(message) if matches!(message.role, Role::Assistant | Role::Human) => {
                lines.extend(message_lines(conversation, message))
            }
            _ => {}
        }
    }
    lines.extend(stays.skip(1).flat_map(|stay| notes(Some(&stay))));
    lines
}

/// A delegate's return does not: its caller was active all along.
fn changes_agent(outcome: &Outcome, crossing: &TraceEvent) -> bool {
    outcome.events.iter().any(|event| match event {
        Event::AgentChanged { from, to } => crossing.source() == Some(from) && crossing.target() == Some(to),
        _ => false,
    })
}

fn message_lines(conversation: &LocalConversation, message: &Message) -> impl Iterator<Item = String> {
    let show = |text: &baton_privacy::Text| conversation.vault.show(text.as_stored()).into_owned();
    let buttons = message.actions.iter().filter(|offer| offer.kind == "button").map(|offer| show(&offer.label));
    let options = message.actions.iter().flat_map(|offer| &offer.options).map(|(_, label)| show(label));
    let labels: Vec<String> = buttons.chain(options).collect();
    let choices = (!labels.is_empty()).then(|| format!("  ({})", labels.join(" | ")));
    [format!("{}: {}", message.agent, show(&message.text))].into_iter().chain(choices)
}

/// What else a far side may be given, by its key in the receipt.
const OTHER_PARTS: [(&str, &str); 7] = [
    ("request", "request"),
    ("result", "result"),
    ("reason", "reason"),
    ("tags", "tags"),
    ("skills", "skills"),
    ("routingPriority", "routing priority"),
    ("revealed", "in plain form"),
];

fn receipt_lines(event: &TraceEvent) -> Vec<String> {
    let Some(receipt) = event.receipt() else { return Vec::new() };
    let shown = |value: &Value| show_tokens(&value.to_string()).into_owned();
    let mut lines: Vec<String> = receipt.passed().map(|(key, value)| format!("{key} = {}", shown(value))).collect();
    let others = OTHER_PARTS.into_iter().filter_map(|(key, title)| Some((title, receipt.other.get(key)?)));
    lines.extend(others.map(|(title, value)| format!("{title}: {}", shown(value))));
    lines.extend(receipt.queue.iter().map(|queue| format!("queue: {}", show_tokens(queue.as_stored()))));
    lines.extend(receipt.metadata.iter().map(|(key, value)| format!("metadata: {key} = {}", shown(value))));
    lines.extend(receipt.user_info.iter().map(|(key, value)| format!("user info: {key} = {}", shown(value))));
    lines.extend(receipt.carried.iter().map(|Carried { key, within }| format!("carried: {key} (in {within})")));
    lines.extend(receipt.working_data.iter().map(|key| format!("working data: {key}")));
    lines.extend(receipt.memory.iter().map(|path| format!("memory: {path}")));
    let history = &receipt.history;
    let mode = history.mode.as_ref().map(|mode| format!(" ({mode})")).unwrap_or_default();
    lines.push(format!("messages{mode}: {} sent, {} withheld", history.sent, history.withheld));
    lines.extend(receipt.withheld.iter().map(|Withheld { key, reason }| format!("withheld: {key} ({reason})")));
    lines.into_iter().map(|line| format!("    {line}")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_receipt_shows_what_crossed_beside_its_context() {
        let data = json!({"from": "Refunds", "to": "human", "context": {"order": "A-1"},
            "history": {"mode": "full", "sent": 2, "withheld": 0}, "withheld": [{"key": "risk", "reason": "hidden"}],
            "queue": "over_900", "metadata": {"region": "north"}, "userInfo": {"tier": "gold"},
            "carried": [{"key": "amount", "in": "queue"}], "memory": ["user.tier"], "skills": ["refunds"]});
        let lines = receipt_lines(&TraceEvent { kind: TraceKind::Escalation, agent: "Refunds".into(), data });
        let expected = [
            r#"order = "A-1""#,
            r#"skills: ["refunds"]"#,
            "queue: over_900",
            r#"metadata: region = "north""#,
            r#"user info: tier = "gold""#,
            "carried: amount (in queue)",
            "memory: user.tier",
            "messages (full): 2 sent, 0 withheld",
            "withheld: risk (hidden)",
        ];
        assert_eq!(lines, expected.map(|line| format!("    {line}")));
    }
}
