//! A request in the shape that all protocols share: the two sides take turns, and a reply's calls stay together.

use std::borrow::Cow;

use baton_engine::{ModelCall, ModelMessage, ModelRequest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ModelTarget;
use super::protocol::Protocol;
use super::schema::{Renamed, Tool, safe_name};
use super::workarounds::{Workaround, Workarounds};

/// What [`ModelCall::reasoning`] holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Reasoning {
    /// Only the model that made it gets it back, and only in the same protocol.
    pub maker: (String, Protocol),
    /// The reply's reasoning, as the provider sent it. Each of the reply's calls has it, since any may be left out later.
    pub parts: Vec<Value>,
    /// The provider's ids for the call and for its item, which the reasoning may refer to.
    pub call_id: String,
    pub item_id: String,
}

pub(super) struct Prompt<'a> {
    pub target: &'a ModelTarget,
    pub request: &'a ModelRequest,
    pub tools: Vec<Tool<'a>>,
    pub turns: Vec<Turn<'a>>,
    pub renamed: Renamed,
    pub applied: Workarounds,
}

pub(super) enum Turn<'a> {
    User(&'a str),
    Assistant(Reply<'a>),
}

#[derive(Default)]
pub(super) struct Reply<'a> {
    pub reasoning: Vec<Value>,
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
    /// No message of the user's comes after it.
    pub is_current: bool,
}

pub(super) struct Call<'a> {
    pub id: String,
    pub item_id: String,
    pub name: Cow<'a, str>,
    pub arguments: Value,
    pub result: &'a str,
}

impl<'a> Prompt<'a> {
    pub fn new(target: &'a ModelTarget, protocol: Protocol, request: &'a ModelRequest, applied: Workarounds) -> Self {
        let mut renamed = Renamed::default();
        let tools = request.tools.iter().map(|spec| renamed.tool(spec)).collect();
        let mut prompt = Prompt { target, request, tools, turns: Vec::new(), renamed, applied };
        let last_from_user = request.messages.iter().rposition(|message| matches!(message, ModelMessage::User(_)));
        for (index, message) in request.messages.iter().enumerate() {
            let is_current = Some(index) > last_from_user;
            match message {
                ModelMessage::User(text) => prompt.turns.push(Turn::User(text)),
                ModelMessage::Assistant(text) => {
                    prompt.turns.push(Turn::Assistant(Reply { text, is_current, ..Reply::default() }))
                }
                ModelMessage::Tool { call, result } => prompt.add_call(protocol, call, result, index, is_current),
            }
        }
        prompt
    }

    fn add_call(&mut self, protocol: Protocol, call: &'a ModelCall, result: &'a str, index: usize, is_current: bool) {
        let kept = call.reasoning.as_ref().and_then(|json| serde_json::from_str::<Reasoning>(json).ok());
        let is_wanted = !self.applied.has(Workaround::NoEarlierReasoning);
        let kept = kept.filter(|kept| is_wanted && kept.maker == (self.target.full_name(), protocol));
        let (reasoning, id, item_id) = kept.map(|kept| (kept.parts, kept.call_id, kept.item_id)).unwrap_or_default();
        let is_usable = !id.is_empty() && !self.calls().any(|earlier| earlier.id == id);
        let call = Call {
            // Nine letters and digits is a form that every provider accepts.
            id: if is_usable { id } else { format!("call{index:05}") },
            item_id,
            name: safe_name(&call.name),
            arguments: self.renamed.apply(&call.arguments),
            result,
        };
        match self.turns.last_mut() {
            Some(Turn::Assistant(words)) if words.calls.is_empty() => {
                words.reasoning = reasoning;
                words.calls.push(call);
            }
            Some(Turn::Assistant(same)) if !reasoning.is_empty() && same.reasoning == reasoning => {
                same.calls.push(call)
            }
            _ => self.turns.push(Turn::Assistant(Reply { reasoning, text: "", calls: vec![call], is_current })),
        }
    }

    fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.replies().flat_map(|reply| &reply.calls)
    }

    pub fn replies(&self) -> impl Iterator<Item = &Reply<'a>> {
        self.turns.iter().filter_map(|turn| if let Turn::Assistant(reply) = turn { Some(reply) } else { None })
    }

    /// The part of the system prompt that stays the same, and the rest.
    pub fn system(&self) -> (&'a str, &'a str) {
        self.request.system.split_at_checked(self.request.stable_bytes).unwrap_or(("", &self.request.system))
    }

    pub fn must_call_tool(&self) -> bool {
        self.request.must_call_tool && !self.tools.is_empty() && !self.applied.has(Workaround::NoForcedTool)
    }

    pub fn thinking_budget(&self) -> Option<u32> {
        self.request.thinking_budget.filter(|_| !self.applied.has(Workaround::NoThinking))
    }

    /// The budget as one of OpenAI's levels.
    pub fn reasoning_effort(&self) -> Option<&'static str> {
        self.thinking_budget().map(|budget| match budget {
            ..2_000 => "low",
            2_000..16_000 => "medium",
            _ => "high",
        })
    }

    /// The temperature, unless thinking is on: most models refuse one then.
    pub fn temperature(&self) -> Option<f64> {
        let is_taken = self.thinking_budget().is_none() && !self.applied.has(Workaround::NoTemperature);
        self.request.temperature.filter(|_| is_taken)
    }

    /// Providers count thinking towards this limit, and the author's is for the reply.
    pub fn max_tokens(&self) -> Option<u32> {
        self.request.max_tokens.map(|most| most.saturating_add(self.thinking_budget().unwrap_or(0)))
    }
}
