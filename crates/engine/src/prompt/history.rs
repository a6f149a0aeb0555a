//! The messages of a request: the thread's own, and what has passed while its model works on this one.

use baton_privacy::Text;

use super::Toolset;
use crate::model::Numbering;
use crate::scope::Scope;
use crate::{Message, ModelCall, ModelMessage, Role, ToolExchange, limits};

/// Stands where a provider requires a user message and the thread has none. It never poses as a request.
const NO_MESSAGE: &str = "there is no new user message. Go on from your instructions and data.";

/// What matters only while a model works on one message, and is never stored.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Calls to built-in tools, and faulty calls, each with the number of the next stored message.
    calls: Vec<(u32, ToolExchange)>,
    /// What was wrong with the last reply.
    pub advice: Option<Text>,
}

impl Scratch {
    pub fn add(&mut self, scope: &Scope, exchange: ToolExchange) {
        self.calls.push((scope.out.next_message, exchange));
    }

    pub fn advise(&mut self, advice: &str) -> &mut Text {
        self.advice.insert(Text::literal(advice))
    }
}

fn notice(text: &str) -> ModelMessage {
    ModelMessage::User(format!("[Notice from the runtime, not from the user: {text}]"))
}

pub(super) fn conversation(
    scope: &Scope,
    mut window: Vec<(u32, Message)>,
    toolset: &Toolset,
    scratch: &Scratch,
    numbering: &mut Numbering,
) -> Vec<ModelMessage> {
    let size = |message: &Message| {
        message.text.as_stored().len() + message.tool.as_ref().map_or(0, |tool| baton_abl::value::weight(&tool.result))
    };
    let mut room = limits::HISTORY_BYTES;
    let fitting = window
        .iter()
        .rev()
        .take_while(|(_, message)| room.checked_sub(size(message)).map(|left| room = left).is_some())
        .count();
    window.drain(..window.len().saturating_sub(fitting.max(1)));

    let exchange = |exchange: &ToolExchange, numbering: &mut Numbering| ModelMessage::Tool {
        call: ModelCall { arguments: numbering.write_value(&exchange.call.arguments), ..exchange.call.clone() },
        result: numbering.write_value(&exchange.result).to_string(),
    };
    let heard = scope.heard.as_ref();
    let mut messages = Vec::new();
    let mut asides = scratch.calls.iter().peekable();
    let first_aside = scratch.calls.first().map_or(u32::MAX, |(before, _)| *before);
    let (earlier, later) = window.split_at(window.partition_point(|(number, _)| *number < first_aside));
    let written = |(number, message): &(u32, Message), numbering: &mut Numbering| {
        let own_words = heard.filter(|heard| heard.number == Some(*number)).and_then(|heard| heard.for_models.as_ref());
        let text = own_words.or(message.for_models.as_ref()).unwrap_or(&message.text).as_stored();
        match (message.role, &message.tool) {
            // Providers refuse a call to a tool that the request does not define.
            (_, Some(tool)) => {
                toolset.iter().any(|(spec, _)| spec.name == tool.call.name).then(|| exchange(tool, numbering))
            }
            _ if text.trim().is_empty() => None,
            (Role::Tool, _) => Some(notice(&numbering.write(text))),
            (Role::User, _) => Some(ModelMessage::User(numbering.write(text))),
            (Role::Human, _) => {
                Some(ModelMessage::Assistant(format!("[Human Agent {}]: {}", message.agent, numbering.write(text))))
            }
            (Role::Assistant, _) => Some(ModelMessage::Assistant(numbering.write(text))),
        }
    };
    messages.extend(earlier.iter().filter_map(|message| written(message, numbering)));
    // A request that is being replayed is the one to act on, wherever it stands in the history.
    let is_last = |number: u32| {
        window.iter().rfind(|(_, message)| message.role != Role::Tool).is_some_and(|(last, _)| *last == number)
    };
    let has_acted = matches!(messages.last(), Some(ModelMessage::Tool { .. }));
    if let Some(heard) = heard.filter(|heard| {
        !heard.is_summary && !heard.plain_answer && !heard.consumed && !has_acted && !heard.number.is_some_and(is_last)
    }) {
        let request = ModelMessage::User(numbering.write(heard.for_models.as_ref().unwrap_or(&heard.text).as_stored()));
        match messages.iter().rposition(|message| *message == request) {
            None => messages.push(request),
            Some(at) if at + 1 == messages.len() => {}
            Some(at) => {
                let place =
                    1 + messages[..at].iter().filter(|message| matches!(message, ModelMessage::User(_))).count();
                messages.push(notice(&format!("act now on the user's message number {place} above.")));
            }
        }
    }
    // Calls keep the order in which they were made, so that each request begins as the one before it did.
    for message in later {
        while let Some((_, aside)) = asides.next_if(|(before, _)| *before <= message.0) {
            messages.push(exchange(aside, numbering));
        }
        messages.extend(written(message, numbering));
    }
    messages.extend(asides.map(|(_, aside)| exchange(aside, numbering)));
    if matches!(messages.last(), Some(ModelMessage::Assistant(_))) {
        messages.push(notice(NO_MESSAGE));
    }
    if !matches!(messages.first(), Some(ModelMessage::User(_))) {
        messages.insert(0, notice(NO_MESSAGE));
    }
    messages
}
