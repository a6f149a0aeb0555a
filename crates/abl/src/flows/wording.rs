//! Each hop as a sentence, for a reader who does not know ABL.

use super::graph::{Edge, Graph, Kind, Node, Via};
use crate::program::{History, SUMMARY_KEY};

/// The agent, the remote agent or the person that a place belongs to.
pub fn party(node: Node<'_>) -> &str {
    match node.kind {
        Kind::Remote | Kind::RemotePlain | Kind::RemoteReply => node.name,
        Kind::Person | Kind::PersonPlain | Kind::PersonReply => "a person at the desk",
        Kind::Stored => "stored memory",
        Kind::Backend => "your backend",
        Kind::Outside => "an outside system",
        Kind::Language => "every agent",
        _ => node.agent,
    }
}

pub fn messages(history: History) -> String {
    match history {
        History::Last(1) => "the last message".into(),
        History::Last(count) => format!("the last {count} messages"),
        _ => "all earlier messages".into(),
    }
}

/// Says that the holder of a case reads these kinds of protected value.
pub fn desk_reading(kinds: &[String]) -> String {
    let in_words = |kind: &String| match kind.as_str() {
        "name" => "names",
        "email" => "e-mail addresses",
        "phone" => "phone numbers",
        _ => "streets",
    };
    let listed = match Vec::from_iter(kinds.iter().map(in_words)).as_slice() {
        [] => return "Whoever holds a case gets tokens for its names, contact details and addresses.".into(),
        [only] => only.to_string(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    };
    format!("Whoever holds a case can read its {listed}. Each reading is audited.")
}

impl Graph<'_> {
    /// A stable name for the kind of hop, and the sentence. `None` for a step that a reader need not see.
    pub fn describe(&self, edge: &Edge) -> Option<(&'static str, String)> {
        let (source, target) = (self.node(edge.from), self.node(edge.to));
        let (from, name) = (party(source), target.name);
        let to = if matches!(target.kind, Kind::Outgoing | Kind::Revealed) { "the other side" } else { party(target) };
        let as_name = if name.is_empty() || name == to { String::new() } else { format!(" as `{name}`") };
        Some(match edge.via {
            Via::Within => return None,
            Via::Typed => ("typed", format!("the user types it to {to}, so it is in the messages")),
            Via::Reread => ("history", format!("{to} reads `{name}` from a message that {from} hands on")),
            Via::Computed if name.is_empty() => ("computed", format!("{to} works a value out from it")),
            Via::Computed => ("computed", format!("{to} works `{name}` out from it")),
            Via::Printed if target.kind == Kind::Reason => {
                ("printed", format!("{to} puts it in its reason for asking for a person"))
            }
            Via::Printed if source.kind == Kind::RemoteReply => {
                ("remote_escalation", format!("when {from} escalates, {to} may tell the user its reason"))
            }
            Via::Printed => ("printed", format!("{to} puts it in a reply")),
            Via::Offered if name.is_empty() => ("offered", format!("{to} offers it as a choice")),
            Via::Offered => ("offered", format!("{to} offers it as a choice for `{name}`")),
            Via::Prompt => ("prompt", format!("{to} puts it in its model's instructions")),
            Via::Shown => ("shown", format!("{to} shows it to its model")),
            Via::ModelWrote => ("model_wrote", format!("{from}'s model may repeat it in a reply")),
            Via::ModelFilled => {
                let what = match target.kind {
                    Kind::Arguments => format!("a call to the tool `{name}`"),
                    Kind::Reason => "its reason for asking for a person".into(),
                    Kind::Own => format!("`{name}`"),
                    _ => format!("a missing field that it fills for {to}{as_name}"),
                };
                ("model_wrote", format!("{from}'s model may write it into {what}"))
            }
            Via::Judged => ("judged", format!("{to} has a model check it")),
            Via::Argument => ("argument", format!("{to} sends it to the tool `{name}`")),
            Via::ToolResult => ("tool_result", format!("{to} keeps the tool's answer{as_name}")),
            Via::Stored => ("stored", format!("{from} stores it{as_name}")),
            Via::Recalled => ("stored", format!("{to} reads the stored `{name}`")),
            Via::Language => ("language", format!("{from} makes it the conversation's language")),
            Via::Backend => ("backend", format!("your backend may send it to {to}{as_name}")),
            Via::EntryPoint => {
                ("entry_point", format!("an outside system starts a conversation at {to}, and gives it{as_name}"))
            }
            Via::Tested => ("tested", format!("{to} tests it in a condition")),
            Via::Pass => ("pass", format!("{from} passes it to {to}{as_name}")),
            Via::Set => ("set", format!("{from} works a value out from it for {to}{as_name}")),
            Via::Summary => ("summary", format!("{from} puts it in its summary for {to}")),
            Via::Automatic => {
                ("automatic_key", format!("`{}` goes from {from} to {to} without being named", source.name))
            }
            Via::WorkingData => ("working_data", format!("{from}'s working data goes to {to}")),
            Via::Grant if source.name == "granted_memory" && target.name != source.name => {
                ("grant", format!("{from} may write it to memory that it was granted"))
            }
            Via::Grant => ("grant", format!("{from} grants {to} access to it")),
            Via::History(history) => ("history", format!("{from} sends {to} {}", messages(history))),
            Via::Transcript => ("transcript", format!("{to}'s model may fetch {from}'s messages")),
            Via::Returned => ("return", format!("{from} returns it to {to}{as_name}")),
            Via::ReturnedMessages => ("return", format!("{from}'s messages go back to {to}")),
            Via::Forwarded => {
                ("return", format!("{from} may give the conversation back to {to}, with the user's latest message"))
            }
            Via::NewSubject if target.kind == Kind::Decides => {
                ("repair", format!("when the user changes the subject, {from} tells {to} the intent alone"))
            }
            Via::NewSubject => ("repair", format!("when the user changes the subject, {from} gives {to} that message")),
            Via::AskedForPerson => {
                ("repair", format!("when the user asks for a person, {from} gives {to} its messages"))
            }
            Via::RemoteEscalated if source.kind == Kind::RemoteReply => {
                ("remote_escalation", format!("when {from} escalates, it may put it in its reason for {to}"))
            }
            Via::RemoteEscalated => {
                ("remote_escalation", format!("when its remote agent escalates, {from} gives {to} its messages"))
            }
            Via::DelegateInput => ("delegate", format!("{from} gives it to its delegate {to}{as_name}")),
            Via::Replied => ("reply", format!("the reply of {from} goes to {to}")),
            Via::Desk => ("desk", format!("{from} gives it to {to}")),
            Via::Reveal => ("reveal", format!("baton.toml reveals `{}` to {to}", source.name)),
        })
    }

    /// What an edge between two parties carries, in a word or two.
    pub fn cargo(&self, edge: &Edge) -> Option<String> {
        let (source, target) = (self.node(edge.from), self.node(edge.to));
        Some(match edge.via {
            Via::Within | Via::Reread | Via::Shown => return None,
            Via::History(history) => messages(history),
            Via::Transcript => "messages on request".into(),
            Via::ReturnedMessages => "its messages".into(),
            Via::Forwarded => "the latest message".into(),
            Via::NewSubject if target.kind == Kind::Decides => "a new intent".into(),
            Via::NewSubject => "a change of subject".into(),
            Via::AskedForPerson => "its messages, on request".into(),
            Via::RemoteEscalated if source.kind == Kind::RemoteReply => "a reason".into(),
            Via::RemoteEscalated => "its messages, if a remote agent escalates".into(),
            Via::Printed if source.kind == Kind::RemoteReply => return None,
            Via::Summary => "a summary".into(),
            Via::Grant => "granted memory".into(),
            Via::Reveal => format!("{} revealed", source.name),
            Via::WorkingData
                if source.kind == Kind::Working
                    && self.places[edge.from].into.iter().all(|edge| !self.is_source(self.edges[*edge].from)) =>
            {
                return None;
            }
            Via::WorkingData => "working data".into(),
            Via::Automatic if !self.own.contains(&source) => return None,
            Via::Replied if source.kind == Kind::Raised => return None,
            Via::Replied => "its reply".into(),
            _ if source.kind == Kind::Reason => "a reason".into(),
            _ if source.kind == Kind::Backend || source.kind == Kind::Language => return None,
            _ if matches!(target.kind, Kind::Given | Kind::Stored) && target.name != SUMMARY_KEY => target.name.into(),
            _ if source.name.is_empty() => return None,
            _ => source.name.into(),
        })
    }
}
