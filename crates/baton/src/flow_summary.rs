//! Who can see what, in about a screen and with no paths.

use std::fmt::Write;

use baton_abl::flows::{AgentFlows, Flow, Form, Receiver, ReceiverKind, SourceKind};
use indexmap::{IndexMap, IndexSet};

const WIDTH: usize = 118;
const SCREEN_LINES: usize = 40;
const LEAST_ROOM: usize = 40;

pub const KEY: &str = "\
name() is a tool's answer, * arrives only as a token, and ! is protected and arrives in plain form.";

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// What comes from elsewhere or leaves Baton, and protected values that a tool gets.
    Crossings,
    Everything,
}

struct Row<'f> {
    agent: &'f str,
    receivers: Vec<String>,
    /// By where they come from.
    sources: IndexMap<&'f str, IndexSet<String>>,
}

fn receiver_name(receiver: &Receiver) -> Option<String> {
    Some(match receiver.kind {
        ReceiverKind::Model => "model".into(),
        ReceiverKind::Tool => "tools".into(),
        ReceiverKind::Person => "desk".into(),
        ReceiverKind::Held => "holds".into(),
        ReceiverKind::Remote => receiver.name.clone()?,
        ReceiverKind::Influence => return None,
    })
}

fn crosses(agent: &str, receiver: &Receiver, flow: &Flow) -> bool {
    let is_own = flow.source.agent.as_deref() == Some(agent);
    match (receiver.kind, flow.source.kind) {
        (ReceiverKind::Person, SourceKind::PersonReply) => !is_own,
        (ReceiverKind::Remote, SourceKind::RemoteReply) => flow.source.name != receiver.name,
        (ReceiverKind::Person | ReceiverKind::Remote, _) => true,
        _ => !is_own || flow.form == Form::Revealed,
    }
}

/// Its origin, and its name there.
fn source_name(flow: &Flow) -> (&str, String) {
    let (agent, name) =
        (flow.source.agent.as_deref().unwrap_or_default(), flow.source.name.clone().unwrap_or_default());
    let (origin, name) = match flow.source.kind {
        SourceKind::Field => (agent, name),
        SourceKind::Messages => (agent, "messages".into()),
        SourceKind::ToolResult => (agent, format!("{name}()")),
        SourceKind::RemoteReply => (agent, format!("{name}'s replies")),
        SourceKind::PersonReply => (agent, "the desk's replies".into()),
        SourceKind::EntryPoint => (agent, "its handoff from outside".into()),
        SourceKind::Stored => ("stored", name),
        SourceKind::Backend => ("backend", "values".into()),
    };
    let mark = match flow.form {
        Form::Plain => "",
        Form::Token => "*",
        Form::Revealed => "!",
    };
    (origin, name + mark)
}

/// Receivers that get the same things share a row.
fn rows_of(agent: &AgentFlows, scope: Scope) -> Vec<Row<'_>> {
    let mut by_receiver: IndexMap<String, Vec<&Flow>> = IndexMap::new();
    for (name, receiver) in agent.receivers.iter().filter_map(|receiver| Some((receiver_name(receiver)?, receiver))) {
        let listed =
            receiver.flows.iter().filter(|flow| scope == Scope::Everything || crosses(&agent.name, receiver, flow));
        by_receiver.entry(name).or_default().extend(listed);
    }
    let mut rows: Vec<Row> = Vec::new();
    for (name, mut flows) in by_receiver.into_iter().filter(|(_, flows)| !flows.is_empty()) {
        // A row may be cut short, so what matters most comes first.
        flows.sort_by_key(|flow| {
            (flow.form != Form::Revealed, flow.source.kind != SourceKind::Messages, flow.path.len())
        });
        let mut sources: IndexMap<&str, IndexSet<String>> = IndexMap::new();
        let named = agent.receivers.iter().filter(|receiver| receiver.name.as_ref() == Some(&name));
        for kind in named.flat_map(|receiver| &receiver.revealed_kinds) {
            sources.entry("in any text").or_default().insert(format!("{kind}!"));
        }
        flows
            .into_iter()
            .map(source_name)
            .for_each(|(origin, name)| _ = sources.entry(origin).or_default().insert(name));
        match rows.iter_mut().find(|row| row.sources == sources) {
            Some(same) => same.receivers.push(name),
            None => rows.push(Row { agent: &agent.name, receivers: vec![name], sources }),
        }
    }
    rows
}

impl Row<'_> {
    /// "Reception: messages, email*; backend: values", in at most so many lines of so many characters.
    fn lines(&self, room: usize, most_lines: usize) -> Vec<String> {
        const ROOM_FOR_COUNT: usize = " and 999 more".len();
        let mut items = Vec::new();
        for (origin, names) in &self.sources {
            items.extend(names.iter().enumerate().map(|(place, name)| match place {
                0 => (';', format!("{origin}: {name}")),
                _ => (',', name.clone()),
            }));
        }
        let (mut lines, mut line) = (Vec::new(), String::new());
        for (place, (separator, item)) in items.iter().enumerate() {
            let is_last_line = lines.len() + 1 == most_lines;
            let reserved = if is_last_line && place + 1 < items.len() { ROOM_FOR_COUNT } else { 1 };
            if line.is_empty() {
                line.clone_from(item);
            } else if line.chars().count() + 2 + item.chars().count() + reserved <= room {
                _ = write!(line, "{separator} {item}");
            } else if is_last_line {
                _ = write!(line, " and {} more", items.len() - place);
                break;
            } else {
                lines.push(format!("{}{separator}", std::mem::replace(&mut line, item.clone())));
            }
        }
        lines.push(if line.is_empty() { "nothing from elsewhere".into() } else { line });
        lines
    }
}

/// What the holder of a case reads. The agents are named only where that differs between them.
fn desk_notes(agents: &[AgentFlows]) -> String {
    let mut by_note: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for agent in agents {
        for note in agent.receivers.iter().filter_map(|receiver| receiver.note.as_deref()) {
            by_note.entry(note).or_default().push(&agent.name);
        }
    }
    let mut text = String::new();
    for (note, names) in &by_note {
        _ = match by_note.len() {
            1 => writeln!(text, "{note}"),
            _ => writeln!(text, "{}: {note}", names.join(", ")),
        };
    }
    text
}

pub fn summary(agents: &[AgentFlows], scope: Scope) -> String {
    let mut rows = Vec::new();
    for agent in agents {
        let own = rows_of(agent, scope);
        if own.is_empty() && scope == Scope::Crossings {
            rows.push(Row { agent: &agent.name, receivers: Vec::new(), sources: IndexMap::new() });
        }
        rows.extend(own);
    }
    let widest = |text: fn(&Row) -> String| rows.iter().map(|row| text(row).chars().count()).max().unwrap_or(0);
    let (agent_width, receiver_width) = (widest(|row| row.agent.into()), widest(|row| row.receivers.join(", ")));
    let room = WIDTH.saturating_sub(agent_width + receiver_width + 4).max(LEAST_ROOM);
    let height = |most_lines| rows.iter().map(|row| row.lines(room, most_lines).len()).sum::<usize>();
    let most_lines = (2..=6).rev().find(|most_lines| height(*most_lines) <= SCREEN_LINES).unwrap_or(1);

    let (mut text, mut last_agent) = (String::new(), "");
    for row in &rows {
        let mut agent = if std::mem::replace(&mut last_agent, row.agent) == row.agent { "" } else { row.agent };
        let mut receivers = row.receivers.join(", ");
        for line in row.lines(room, most_lines) {
            let (agent, receivers) = (std::mem::take(&mut agent), std::mem::take(&mut receivers));
            _ = writeln!(text, "{agent:agent_width$}  {receivers:receiver_width$}  {line}");
        }
    }
    text += &desk_notes(agents);
    if agents.iter().flat_map(|agent| &agent.receivers).any(|receiver| !receiver.complete) {
        text += "The project is so tangled that only the nearest sources were followed.\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_wraps_and_then_counts_what_it_leaves_out() {
        let names = |names: &[&str]| IndexSet::from_iter(names.iter().map(|name| name.to_string()));
        let sources = [("Hub", names(&["messages", "email*", "case_number"])), ("Clerk", names(&["total", "tax"]))];
        let row = Row { agent: "Desk", receivers: Vec::new(), sources: sources.into() };
        assert_eq!(row.lines(80, 1), ["Hub: messages, email*, case_number; Clerk: total, tax"]);
        assert_eq!(row.lines(36, 2), ["Hub: messages, email*, case_number;", "Clerk: total, tax"]);
        assert_eq!(row.lines(36, 1), ["Hub: messages, email* and 3 more"]);
    }
}
