//! A reply as it comes in, whatever the protocol.

use baton_engine::{Failure, FailureKind, ModelCall, ModelReply};
use serde_json::{Map, Value};

use super::ModelTarget;
use super::prompt::Reasoning;
use super::protocol::Protocol;
use super::schema::Renamed;
use super::think_tags::ThinkTags;
use crate::REPLY_BYTES;
use crate::http::{Attempt, malformed, too_large};

/// Of calls, and of pieces of reasoning. The engine runs far fewer.
const MOST_PARTS: usize = 256;
/// Reasoning is stored with each call, so more than this for one reply is not kept.
const KEPT_REASONING_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Usage {
    /// All of it, whether or not a cache had a part.
    pub input: Option<u32>,
    pub cached: Option<u32>,
    pub cache_written: Option<u32>,
    pub output: Option<u32>,
}

pub(super) fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

pub(super) fn sum(counts: impl IntoIterator<Item = Option<u32>>) -> Option<u32> {
    counts.into_iter().flatten().reduce(u32::saturating_add)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Whole,
    /// At the limit of tokens.
    CutOff,
    Filtered,
    /// The provider threw away a call that it could not read.
    MalformedCall,
    /// The provider stopped early, for a reason that may be temporary.
    BrokenOff,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct DraftCall {
    /// The `index` by which later chunks of the stream refer to this call. It is a label, and not a position in
    /// `calls`.
    pub index: Option<u64>,
    pub id: String,
    pub item_id: String,
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

#[derive(Default)]
pub(super) struct Draft {
    pub words: ThinkTags,
    pub calls: Vec<DraftCall>,
    /// In the protocol's own form, each with the index that marks it in the stream.
    pub reasoning: Vec<(Option<u64>, Value)>,
    pub usage: Usage,
    pub ending: Option<Ending>,
    /// The protocol's last event has come.
    pub is_closed: bool,
    bytes: usize,
}

/// Arguments come as JSON text, and from some servers as the object itself.
pub(super) fn json_text(arguments: &Value) -> String {
    match arguments {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Draft {
    /// About how much is held.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn check_size(&self) -> Result<(), Attempt> {
        let fits = self.bytes <= REPLY_BYTES && self.calls.len() + self.reasoning.len() <= MOST_PARTS;
        if fits { Ok(()) } else { Err(too_large().into()) }
    }

    pub fn add_text(&mut self, text: &str) {
        self.bytes += text.len();
        self.words.push(text);
    }

    pub fn add_call(&mut self, call: DraftCall) {
        self.bytes += call.id.len() + call.item_id.len() + call.name.len() + call.arguments.len();
        self.calls.push(call);
    }

    pub fn add_arguments(&mut self, position: usize, piece: &str) {
        self.bytes += piece.len();
        let arguments = &mut self.calls[position].arguments;
        // Many streams open a call with an empty object, and then send the real one.
        if arguments == "{}" && !piece.trim().is_empty() {
            arguments.clear();
        }
        *arguments += piece;
    }

    /// A call's name may come after its id.
    pub fn name_call(&mut self, position: usize, name: &str) {
        if self.calls[position].name.is_empty() {
            self.bytes += name.len();
            self.calls[position].name = name.into();
        }
    }

    pub fn call_marked(&self, index: Option<u64>) -> Option<usize> {
        self.calls.iter().rposition(|call| call.index == index)
    }

    pub fn add_reasoning(&mut self, index: Option<u64>, part: Value) {
        self.bytes += crate::intake::parsed_size(part.to_string().as_bytes());
        self.reasoning.push((index, part));
    }

    /// Adds to the text under `key` in the reasoning marked `index`, which begins here if it is new.
    pub fn extend_reasoning(&mut self, index: Option<u64>, key: &str, piece: &str) {
        self.bytes += piece.len();
        let position = self.reasoning.iter().rposition(|(own, part)| *own == index && part.is_object());
        let position = position.unwrap_or_else(|| {
            self.reasoning.push((index, Map::new().into()));
            self.reasoning.len() - 1
        });
        match &mut self.reasoning[position].1[key] {
            Value::String(text) => *text += piece,
            other => *other = piece.into(),
        }
    }

    pub fn finish(
        mut self,
        target: &ModelTarget,
        protocol: Protocol,
        renamed: &Renamed,
    ) -> Result<ModelReply, Attempt> {
        let again = |detail| Attempt { may_repeat: true, ..malformed(detail).into() };
        let ending = self.ending.or(self.is_closed.then_some(Ending::Whole));
        let unfinished = match ending.ok_or_else(|| again("the model's reply ended early"))? {
            Ending::Whole if self.words.is_unclosed() && self.calls.is_empty() => {
                Some(Failure::new(FailureKind::CutOff, "the model's reply ended inside a reasoning tag"))
            }
            Ending::Whole | Ending::MalformedCall => None,
            Ending::CutOff => Some(Failure::new(FailureKind::CutOff, "the model's reply reached its limit of tokens")),
            Ending::Filtered => Some(Failure::new(
                FailureKind::Status,
                "the provider's content filter stopped the request or its reply",
            )),
            Ending::BrokenOff => return Err(again("the model broke off its reply")),
        };
        self.words.finish();
        let mut calls = self.take_calls(target, protocol, renamed);
        // A call with no name is one that the engine asks the model to make again.
        if ending == Some(Ending::MalformedCall) || (self.words.has_call && calls.is_empty()) {
            calls = vec![ModelCall::default()];
        }
        Ok(ModelReply {
            model: target.full_name(),
            text: self.words.text,
            calls,
            input_tokens: self.usage.input,
            cached_tokens: self.usage.cached,
            output_tokens: self.usage.output,
            cost: target.prices.and_then(|prices| prices.cost(&self.usage)),
            unfinished: unfinished.map(Box::new),
        })
    }

    fn take_calls(&mut self, target: &ModelTarget, protocol: Protocol, renamed: &Renamed) -> Vec<ModelCall> {
        let mut parts = Vec::from_iter(self.reasoning.drain(..).map(|(_, part)| part));
        if self.bytes * self.calls.len() > KEPT_REASONING_BYTES {
            parts.clear();
        }
        let mut calls: Vec<(String, ModelCall)> = Vec::new();
        for DraftCall { id, item_id, name, arguments, .. } in self.calls.drain(..) {
            let arguments = match arguments.trim() {
                "" | "null" => Map::new().into(),
                text => serde_json::from_str(text).map_or_else(|_| text.into(), |parsed| renamed.restore(parsed)),
            };
            let name = renamed.original(&name);
            // Some proxies send a call once more, whole, at the end of the stream.
            if calls.iter().any(|(own, call)| *own == id && call.name == name && call.arguments == arguments) {
                continue;
            }
            let reasoning = (!parts.is_empty()).then(|| {
                let maker = (target.full_name(), protocol);
                serde_json::json!(Reasoning { maker, parts: parts.clone(), call_id: id.clone(), item_id }).to_string()
            });
            calls.push((id, ModelCall { name, arguments, reasoning }));
        }
        calls.into_iter().map(|(_, call)| call).collect()
    }
}
