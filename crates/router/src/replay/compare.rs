//! How two runs of one turn differ.

use std::sync::LazyLock;

use baton_engine::{Event, Receipt, Role, Status, TraceEvent};
use baton_privacy::show_tokens;
use regex::Regex;
use serde_json::{Value, json};

/// Two runs number their tokens differently.
static TOKEN_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\[\[pii:[^\]]+):[0-9]+\]\]").expect("a valid pattern"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Routing,
    Crossed,
    Calls,
    Replies,
    Protection,
}

impl Aspect {
    pub fn name(self) -> &'static str {
        ["routing", "crossed", "calls", "replies", "protection"][self as usize]
    }
}

pub struct Difference {
    pub turn: i32,
    pub aspect: Aspect,
    pub before: String,
    pub after: String,
}

/// One run of a turn, as lines of text for each aspect.
pub(super) struct TurnSummary([(Aspect, String); 4]);

impl TurnSummary {
    pub fn of(events: &[Event], trace: &[TraceEvent], agent: &str, status: Status) -> TurnSummary {
        let receipts: Vec<Receipt> = trace.iter().filter_map(TraceEvent::receipt).collect();
        let between = |receipt: &Receipt| format!("{} -> {}", receipt.from.as_deref().unwrap_or("outside"), receipt.to);
        let routing = receipts.iter().map(between).chain([format!("ends {} with {agent}", status.name())]);
        let crossed = receipts.iter().map(|receipt| {
            let context: Value = receipt.passed().map(|(key, value)| (key, value.clone())).collect();
            let mut line = format!("{}: {context}, {} messages", between(receipt), receipt.history.sent);
            if !receipt.working_data.is_empty() {
                line += &format!(", working data {}", json!(receipt.working_data));
            }
            line
        });
        let calls = trace.iter().filter_map(|event| event.call_result()?.tool);
        let replies = events.iter().filter_map(Event::message).filter(|message| message.role == Role::Assistant);
        let replies = replies.flat_map(|message| {
            let controls = message.actions.iter().map(|offer| format!("control {}", json!(offer)));
            let formats = message.formats.iter().map(|(format, text)| format!("as {format}: {}", text.as_stored()));
            [message.text.as_stored().to_owned()].into_iter().chain(controls).chain(formats)
        });
        let lines = |lines: Vec<String>| TOKEN_NUMBER.replace_all(&show_tokens(&lines.join("\n")), "$1]]").into_owned();
        TurnSummary([
            (Aspect::Routing, lines(routing.collect())),
            (Aspect::Crossed, lines(crossed.collect())),
            (Aspect::Calls, lines(calls.collect())),
            (Aspect::Replies, lines(replies.collect())),
        ])
    }

    /// `secrets` are masked, in case the changed agents print one that came from a tool or from the caller's backend.
    pub fn differences(self, after: &TurnSummary, turn: i32, secrets: &[String]) -> impl Iterator<Item = Difference> {
        let mask = |text: &str, before: &str| {
            let new = secrets.iter().filter(|secret| !secret.is_empty() && !before.contains(*secret));
            new.fold(text.to_owned(), |text, secret| text.replace(secret, "[protected]"))
        };
        let changed = self.0.into_iter().zip(&after.0).filter(|((_, before), (_, after))| before != after);
        changed.map(move |((aspect, before), (_, after))| Difference {
            turn,
            aspect,
            after: mask(after, &before),
            before,
        })
    }
}
