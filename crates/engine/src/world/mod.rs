//! Everything that a turn can ask of the outside.

mod remote;

use std::sync::Arc;

use async_trait::async_trait;
use baton_abl::program::{Auth, MemoryScope, Retry, Type};
use baton_nlu::knowledge::{Index, Matches, Query};
use baton_nlu::{Classifier, Verdict};
use baton_privacy::{Portable, REDACTED};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::remote::{CallbackWait, RemoteReply, RemoteRequest, RemoteTask};
use crate::sparse::is_default;
use crate::{Message, ModelCall, Ranges};

/// The `World` has stopped this attempt at the turn, as when a test has no answer for a call. It keeps the reason
/// itself.
#[derive(Debug)]
pub struct Halt;

/// Each call has an `id` that is the same on every attempt at the turn, so that its result can be journaled.
#[async_trait]
pub trait World: Sync {
    fn now(&self) -> DateTime<Utc>;
    fn seed(&self) -> u64;
    /// The idempotency key for the call with this `id`, which no other call anywhere has.
    fn idempotency_key(&self, id: &str) -> String;
    /// A digest that stays the same throughout the conversation, and is safe to store.
    fn fingerprint(&self, bytes: &[u8]) -> String;
    /// Whether the named model, or else the default one, can be called.
    fn has_model(&self, name: Option<&str>) -> bool;
    /// The stored messages with these numbers, oldest first.
    async fn history(&self, numbers: &Ranges) -> Result<Vec<(u32, Message)>, Halt>;
    async fn recall(&self, id: &str, keys: &[MemoryKey]) -> Result<Vec<Option<Portable>>, Halt>;
    async fn classify(&self, id: &str, classifier: &Arc<Classifier>, text: &str) -> Result<Verdict, Halt>;
    async fn model(&self, id: &str, request: &ModelRequest, on_text: OnText<'_>) -> Result<Timed<ModelReply>, Halt>;
    async fn tool(&self, id: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt>;
    async fn remote(&self, id: &str, request: &RemoteRequest, on_text: OnText<'_>) -> Result<Timed<RemoteReply>, Halt>;
    /// Tells a remote agent to drop its task. Nothing waits for its answer, so nothing is journaled.
    async fn cancel_remote(&self, request: &RemoteRequest) -> Result<(), Halt>;
    /// Text of a reply in progress, as the user may see it. A new `attempt` replaces the one before.
    fn delta(&self, agent: &str, attempt: u32, piece: Streamed);

    async fn search(&self, _id: &str, index: &Arc<Index>, query: &Query) -> Result<Matches, Halt> {
        Ok(index.search(query))
    }

    /// Told once, when the turn is about to compute for long.
    fn runs_long(&self) {}

    /// Told of what stays in memory until the turn ends. Most turns are too brief for it to be worth measuring.
    fn keeps(&self, _bytes: &dyn Fn() -> usize) {}

    fn watcher(&self) -> Option<&dyn Watcher> {
        None
    }
}

/// A piece of a reply, as its user may read it.
#[derive(Debug, Default)]
pub struct Streamed {
    pub text: String,
    pub values: Vec<ShownValue>,
}

/// Where a protected value stands in streamed text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShownValue {
    pub bytes: std::ops::Range<usize>,
    pub label: String,
}

/// A stored path, of the conversation's user or of its whole project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MemoryKey {
    pub scope: MemoryScope,
    pub path: String,
}

/// What tells one side effect from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EffectId {
    /// The tool's, or the agent's.
    pub name: String,
    /// Of what is sent. Empty when that is not known.
    pub fingerprint: String,
    /// The idempotency key.
    pub key: String,
    /// Whether what is sent holds a value that will be erased.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_transient: bool,
}

/// Shown an agent's values and model request whenever the agent stops running. Tests use it for `saw` and `values`.
pub trait Watcher: Sync {
    fn watch(&self, view: View);
}

pub struct View {
    /// What its model would be sent now.
    pub request: ModelRequest,
    /// Its variables in plain form, hidden ones included.
    pub values: serde_json::Map<String, Value>,
}

pub type OnText<'a> = &'a mut (dyn for<'t> FnMut(&'t str) + Send);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timed<T> {
    pub result: Result<T, Failure>,
    pub elapsed_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// Never holds a protected value in plain form.
    pub detail: String,
    /// The other side's own words, such as the body of an error. They come unprotected.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub said: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codes: Option<Box<ErrorCodes>>,
    /// Whether the other side may have acted. Where this is not stated, the status or else the kind says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_have_acted: Option<bool>,
}

/// How the other side named its error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ErrorCodes {
    /// The HTTP status. An error in the middle of a stream has none.
    pub status: Option<u16>,
    /// A model provider's, such as `invalid_request_error`.
    pub error_type: Option<String>,
    /// A model provider's, such as `invalid_api_key`.
    pub code: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, detail: impl Into<String>) -> Failure {
        Failure { kind, detail: detail.into(), said: String::new(), codes: None, may_have_acted: None }
    }

    /// Of a call that never left.
    pub fn unsent(kind: FailureKind, detail: impl Into<String>) -> Failure {
        Failure { may_have_acted: Some(false), ..Failure::new(kind, detail) }
    }

    /// Takes these values out of the other side's words, which may quote what it was sent.
    pub fn hide(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        for value in values.into_iter().filter(|value| !value.as_ref().is_empty()) {
            let in_json = Value::from(value.as_ref()).to_string();
            self.said = self.said.replace(&in_json[1..in_json.len() - 1], REDACTED).replace(value.as_ref(), REDACTED);
        }
    }

    pub fn status(&self) -> Option<u16> {
        self.codes.as_ref()?.status
    }

    pub fn is_outcome_unknown(&self) -> bool {
        use FailureKind::*;
        self.may_have_acted.unwrap_or(match self.status() {
            // A server can fail after it has acted, and a proxy after it has passed the request on. Only "not
            // implemented" and "unavailable" say that the request was turned away.
            Some(status) => status >= 500 && ![501, 503].contains(&status),
            None => matches!(self.kind, Timeout | UnknownOutcome | Malformed | TooLarge | Cancelled),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    Unreachable,
    /// The address is one that tenants may not reach.
    Unsafe,
    /// The other side answered with an error.
    Status,
    Malformed,
    TooLarge,
    /// A model reached its limit of tokens in the middle of its reply.
    CutOff,
    NotConfigured,
    /// A crash left it unknown whether a side effect happened.
    UnknownOutcome,
    /// A rule or the user stopped the call before it was made.
    Declined,
    InvalidInput,
    /// An argument prints `locale.KEY`, which has no text. ABL spells this code in capitals.
    #[serde(rename = "LOCALE_KEY_MISSING")]
    LocaleKeyMissing,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ModelRequest {
    pub agent: String,
    /// `None` for the default model.
    pub model: Option<String>,
    pub system: String,
    /// How many bytes at the start of `system` stay the same from call to call, and so are worth caching.
    #[serde(skip)]
    pub stable_bytes: usize,
    /// Starts with a user message, and never ends with an assistant's.
    pub messages: Vec<ModelMessage>,
    pub tools: Vec<ToolSpec>,
    pub must_call_tool: bool,
    /// Whether the user may see the reply as it is written.
    pub streams: bool,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub thinking_budget: Option<u32>,
    /// Set on a control question, which tests the model itself: what a capable one answers. It is never sent.
    #[serde(skip)]
    pub known_answer: Option<&'static str>,
    #[serde(skip)]
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum ModelMessage {
    User(String),
    Assistant(String),
    /// A call and its result are one item, so no window or filter can part them.
    Tool {
        call: ModelCall,
        result: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelReply {
    pub model: String,
    pub text: String,
    pub calls: Vec<ModelCall>,
    /// Cached ones included.
    pub input_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u32>,
    /// Reasoning included.
    pub output_tokens: Option<u32>,
    /// At the model's prices, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Why the reply is not whole. It cannot be used then, but its tokens are spent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Box<Failure>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolRequest {
    pub agent: String,
    pub name: String,
    pub url: String,
    pub transport: Transport,
    /// As the tool gets them, wherever the transport has put each.
    #[serde(skip)]
    pub arguments: serde_json::Map<String, Value>,
    pub headers: Vec<(String, String)>,
    pub auth: Auth,
    /// Whether repeating the call is harmless.
    pub read_only: bool,
    /// Set for a call with side effects.
    #[serde(skip)]
    pub effect: Option<EffectId>,
    pub retry: Retry,
    pub retry_on_timeout: Retry,
    pub breaker: Option<(u32, u64)>,
    /// For each attempt.
    #[serde(skip)]
    pub timeout_ms: u64,
    /// For all attempts together, inside a delegate.
    #[serde(skip)]
    pub budget_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub enum Transport {
    /// The body comes with its content type.
    Http { method: &'static str, body: Option<(&'static str, String)> },
    Mcp {
        tool: String,
        arguments: serde_json::Map<String, Value>,
        /// A result's blocks can be read as one value, a list or a text, and this tells which is meant.
        #[serde(skip)]
        returns: Type,
    },
    /// A search of the project's own articles, which the engine answers itself.
    Search(Query),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_error_leaves_the_outcome_unknown_unless_it_turned_the_request_away() {
        let cases = [(404, false), (429, false), (500, true), (501, false), (502, true), (503, false), (524, true)];
        for (status, is_unknown) in cases {
            let codes = Some(ErrorCodes { status: Some(status), ..ErrorCodes::default() }.into());
            let failure = Failure { codes, ..Failure::new(FailureKind::Status, "") };
            assert_eq!(failure.is_outcome_unknown(), is_unknown, "{status}");
        }
    }
}
