//! Trace events. Code outside the engine reads them through the types here, and never by a string.

use std::borrow::Cow;
use std::fmt;

use baton_privacy::Text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Ranges;
use crate::conceal::Conceal;

/// Declares [`TraceKind`] from one list, so that a variant and its stored name cannot drift apart.
macro_rules! trace_kinds {
    ($($variant:ident = $name:literal,)*) => {
        /// An event's type. Each that the router, the CLI or the console reads has a variant.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum TraceKind {
            $($variant,)*
            /// A type that is only stored and listed, or that another version of Baton wrote.
            Other(Cow<'static, str>),
        }

        impl TraceKind {
            /// Every variant but `Other`.
            pub const KNOWN: &[TraceKind] = &[$(TraceKind::$variant,)*];

            pub fn name(&self) -> &str {
                match self {
                    $(TraceKind::$variant => $name,)*
                    TraceKind::Other(name) => name,
                }
            }

            fn from_name(name: Cow<'static, str>) -> TraceKind {
                match &*name {
                    $($name => TraceKind::$variant,)*
                    _ => TraceKind::Other(name),
                }
            }
        }
    };
}

trace_kinds! {
    AgentErrorHandled = "agent_error_handled",
    ConversationClosed = "conversation_closed",
    Decision = "decision",
    DelegateComplete = "delegate_complete",
    DelegateStart = "delegate_start",
    DslCollect = "dsl_collect",
    DslPrompt = "dsl_prompt",
    DslSet = "dsl_set",
    Error = "error",
    Escalation = "escalation",
    EscalationResolved = "escalation_resolved",
    FlowStepEnter = "flow_step_enter",
    Handoff = "handoff",
    HandoffCompleted = "handoff_completed",
    HandoffConditionCheck = "handoff_condition_check",
    HandoffContextSeed = "handoff_context_seed",
    HandoffContextValidationRejected = "handoff_context_validation_rejected",
    LlmCall = "llm_call",
    ModelUnavailable = "model_unavailable",
    PiiPlaintextDispensed = "pii_plaintext_dispensed",
    PipelineClassify = "pipeline_classify",
    PipelineRoutingResolve = "pipeline_routing_resolve",
    ResumeIntent = "resume_intent",
    RoutingPrimitiveWhen = "routing_primitive_when",
    ThreadReturn = "thread_return",
    ToolCall = "tool_call",
    TranscriptFetched = "transcript_fetched",
    TurnCancelled = "turn_cancelled",
    TurnFailed = "turn_failed",
    ValidationFailed = "validation_failed",
}

/// The outcome of a desk's decision that no `on_human_complete` rule took.
pub const UNMATCHED: &str = "unmatched";

impl From<&'static str> for TraceKind {
    fn from(name: &'static str) -> TraceKind {
        TraceKind::from_name(name.into())
    }
}

impl fmt::Display for TraceKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Serialize for TraceKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for TraceKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<TraceKind, D::Error> {
        Ok(TraceKind::from_name(String::deserialize(deserializer)?.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceEvent {
    #[serde(rename = "type")]
    pub kind: TraceKind,
    pub agent: String,
    /// Values in it are in stored form, so protected ones are tokens.
    pub data: Value,
}

/// These look up one key and copy nothing, since every turn's events go through them.
impl TraceEvent {
    fn text(&self, key: &str) -> Option<&str> {
        self.data.get(key)?.as_str()
    }

    /// Who gave something to the target. An outside system that starts a conversation has no name.
    pub fn source(&self) -> Option<&str> {
        self.text("from")
    }

    /// The agent, remote agent or `human` that an event of any type is aimed at.
    pub fn target(&self) -> Option<&str> {
        self.text("to").or_else(|| self.text("target"))
    }

    /// How an event of any type came out, as the traces query filters by it.
    pub fn outcome(&self) -> Option<&str> {
        match self.kind {
            // A receipt is only written for what was let through, and has an outcome only if that went wrong.
            TraceKind::Handoff | TraceKind::DelegateStart => {
                self.text("outcome").or(Some(HandoffOutcome::Success.name()))
            }
            _ => self.text("outcome"),
        }
    }

    pub fn handoff_outcome(&self) -> Option<HandoffOutcome> {
        match self.kind {
            TraceKind::HandoffCompleted => HandoffOutcome::deserialize(self.data.get("outcome")?).ok(),
            _ => None,
        }
    }

    /// Whether it is the receipt of something that went from one party to another.
    pub fn is_crossing(&self) -> bool {
        use TraceKind::*;
        matches!(self.kind, Handoff | DelegateStart | ThreadReturn | Escalation)
    }

    /// Whether its target may have been given something by it: in a crossing, or as messages alone.
    pub fn gives_to_target(&self) -> bool {
        self.is_crossing() || matches!(self.kind, TraceKind::ResumeIntent | TraceKind::TranscriptFetched)
    }

    fn is_call(&self) -> bool {
        matches!(self.kind, TraceKind::ToolCall | TraceKind::LlmCall | TraceKind::DelegateComplete)
    }

    pub fn is_failure(&self) -> bool {
        use TraceKind::*;
        match self.kind {
            Error | TurnFailed | ModelUnavailable | HandoffContextValidationRejected => true,
            HandoffCompleted => self.handoff_outcome().is_some_and(HandoffOutcome::is_failure),
            _ => self.is_call() && self.data["success"] == false,
        }
    }

    /// Whether a model's failure cost the user an answer. One that a fallback made up for did not.
    pub fn is_model_failure(&self) -> bool {
        matches!(self.kind, TraceKind::Error | TraceKind::AgentErrorHandled) && self.data["type"] == "llm_error"
    }
}

/// These copy the data out. Each gives `None` for an event of another type.
impl TraceEvent {
    fn read<T: DeserializeOwned>(&self, applies: bool) -> Option<T> {
        if applies { T::deserialize(&self.data).ok() } else { None }
    }

    pub fn receipt(&self) -> Option<Receipt> {
        self.read(self.is_crossing())
    }

    pub fn handoff_completed(&self) -> Option<HandoffCompleted> {
        self.read(self.kind == TraceKind::HandoffCompleted)
    }

    pub fn call_result(&self) -> Option<CallResult> {
        self.read(self.is_call())
    }

    pub fn turn_failure(&self) -> Option<TurnFailure> {
        self.read(matches!(self.kind, TraceKind::TurnFailed | TraceKind::TurnCancelled))
    }

    /// The messages that it let its target read.
    pub fn messages_given(&self) -> Option<Ranges> {
        let messages = self.data.get("messages").filter(|_| self.gives_to_target())?;
        Ranges::deserialize(messages).ok()
    }
}

/// What crossed and what did not: the data of `handoff`, `delegate_start`, `thread_return` and `escalation`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Receipt {
    /// `None` for an outside system.
    pub from: Option<String>,
    pub to: String,
    pub context: Map<String, Value>,
    pub history: ReceiptHistory,
    /// The names of values that the target's conditions and templates read, and its model does not.
    pub working_data: Vec<String>,
    pub withheld: Vec<Withheld>,
    /// What the summary names, and had no value.
    pub blank_variables: Vec<String>,
    #[serde(skip_serializing_if = "Ranges::is_empty")]
    pub messages: Ranges,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub carried: Vec<Carried>,
    /// The shared memory that a delegate wrote, or that a returning child could write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory: Vec<String>,
    /// What a desk is given beside the context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Text>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub user_info: Map<String, Value>,
    /// The rest, such as a handoff's `decidedBy` or an escalation's `reason`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Receipt {
    /// The `WHEN` of a handoff's route.
    pub fn condition(&self) -> Option<&str> {
        self.other.get("condition")?.as_str()
    }

    /// The context without the caller's name, which every handoff adds.
    pub fn passed(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.context.iter().filter(|(key, _)| *key != "handoff_from")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReceiptHistory {
    /// As the route has it. A return has no mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// What the mode came to for this target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved: Option<String>,
    pub sent: usize,
    pub withheld: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub key: String,
    pub reason: String,
}

/// A value that crossed inside another, as `amount` does in the queue `over_{{amount}}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub key: String,
    /// What it was printed or computed into.
    #[serde(rename = "in")]
    pub within: String,
}

/// How a handoff decision ended, whether or not anything crossed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HandoffCompleted {
    pub to: String,
    pub outcome: HandoffOutcome,
    pub duration_ms: u64,
    /// Why it did not succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The same as `code`, under the name that ABL gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The agents that the message had been through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HandoffOutcome {
    #[default]
    Success,
    Rejected,
    Blocked,
    Timeout,
    /// Also an outcome that this version does not know.
    #[serde(other)]
    Error,
}

impl HandoffOutcome {
    pub const ALL: [HandoffOutcome; 5] = [Self::Success, Self::Rejected, Self::Blocked, Self::Timeout, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Rejected => "rejected",
            Self::Blocked => "blocked",
            Self::Timeout => "timeout",
            Self::Error => "error",
        }
    }

    /// A handoff that is rejected or blocked has not failed: a rule did its job.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Timeout | Self::Error)
    }
}

/// The data of `tool_call`, `llm_call` and `delegate_complete`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub success: bool,
    /// `None` when the request could not be built, and so was never sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// The kind of failure, such as `timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The rest, such as a tool's `arguments` or a model's `inputTokens`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// The data of `turn_failed` and `turn_cancelled`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnFailure {
    /// The code that the client was given.
    pub code: String,
}

macro_rules! into_data {
    ($($data:ty),*) => {$(
        impl From<$data> for Value {
            fn from(data: $data) -> Value {
                serde_json::json!(data)
            }
        }
    )*};
}

into_data!(Receipt, HandoffCompleted, CallResult, TurnFailure);

impl Conceal for TraceEvent {
    fn conceal(&mut self, secrets: &baton_privacy::LateSecrets) {
        /// Queries and receipts rely on these, which hold the project's own names and Baton's own counts.
        const OWN: [&str; 15] = [
            "from",
            "to",
            "target",
            "outcome",
            "type",
            "tool",
            "step",
            "variable",
            "fields",
            "model",
            "history",
            "withheld",
            "durationMs",
            "status",
            "error",
        ];
        let entries = self.data.as_object_mut().into_iter().flatten();
        for (_, value) in entries.filter(|(key, _)| !OWN.contains(&key.as_str()) && !key.ends_with("Tokens")) {
            value.conceal(secrets);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(kind: &str, data: Value) -> TraceEvent {
        serde_json::from_value(json!({"type": kind, "agent": "Hub", "data": data})).unwrap()
    }

    #[test]
    fn a_variant_is_the_camel_case_of_its_name() {
        for kind in TraceKind::KNOWN {
            let words = kind.name().split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
            assert_eq!(format!("{kind:?}"), words.collect::<String>());
            assert_eq!(TraceKind::from(kind.name()), *kind);
        }
    }

    #[test]
    fn an_unknown_type_is_kept_as_it_was_written() {
        let text = r#"{"type":"callback_booked","agent":"Hub","data":{"target":"Sales","outcome":"late"}}"#;
        let event: TraceEvent = serde_json::from_str(text).unwrap();
        assert_eq!(event.kind, TraceKind::Other("callback_booked".into()));
        assert_eq!((event.target(), event.outcome(), event.receipt()), (Some("Sales"), Some("late"), None));
        assert_eq!(serde_json::to_string(&event).unwrap(), text);
    }

    #[test]
    fn a_receipt_is_written_back_as_it_was_read() {
        let history = json!({"mode": "auto", "resolved": "full", "sent": 2, "withheld": 0});
        let common = json!({"from": "Hub", "to": "Fees", "context": {"handoff_from": "Hub", "fee": 5},
            "history": history, "workingData": ["tier"], "withheld": [{"key": "risk", "reason": "hidden"}],
            "blankVariables": []});
        for (kind, own) in [
            (
                "handoff",
                json!({"messages": [[0, 2]], "condition": null, "decidedBy": "model", "modelSupplied": ["fee"]}),
            ),
            ("handoff", json!({"from": null, "returnExpected": false, "reasonCode": "handoff_from_outside"})),
            ("delegate_start", json!({"request": "and my fees?"})),
            ("escalation", json!({"reason": "Too large", "priority": "high"})),
            (
                "escalation",
                json!({"queue": "over_5", "carried": [{"key": "fee", "in": "queue"}], "userInfo": {"a": "b"}}),
            ),
        ] {
            let mut data = common.clone();
            data.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            let receipt = stored(kind, data.clone()).receipt().unwrap();
            assert_eq!(receipt.passed().collect::<Vec<_>>(), [(&"fee".to_owned(), &json!(5))]);
            assert_eq!(Value::from(receipt), data);
        }
    }

    #[test]
    fn a_return_needs_no_mode_and_no_lists() {
        let data = json!({"from": "Fees", "to": "Hub", "context": {}, "history": {"sent": 1, "withheld": 3},
            "messages": [[4, 5]], "sensitiveChild": false});
        let event = stored("thread_return", data);
        let history = ReceiptHistory { mode: None, resolved: None, sent: 1, withheld: 3 };
        assert_eq!(event.receipt().unwrap().history, history);
        assert_eq!(event.messages_given(), Some(Ranges::between(4, 5)));
    }

    #[test]
    fn results_are_written_back_as_they_were_read_and_judged_alike() {
        let refused = json!({"to": "Fees", "outcome": "rejected", "durationMs": 0, "code": "recursion",
            "cause": "recursion", "path": ["Hub"]});
        for (kind, data, is_failure) in [
            ("handoff_completed", json!({"to": "Fees", "outcome": "success", "durationMs": 3}), false),
            ("handoff_completed", refused, false),
            ("handoff_completed", json!({"to": "Fees", "outcome": "timeout", "durationMs": 9}), true),
            ("tool_call", json!({"tool": "pay", "arguments": {"fee": 5}, "success": true, "durationMs": 1}), false),
            ("tool_call", json!({"tool": "pay", "success": false, "error": "blocked", "message": "no URL"}), true),
            ("llm_call", json!({"model": "m", "durationMs": 1, "success": true, "inputTokens": null}), false),
            ("delegate_complete", json!({"to": "Fees", "success": false, "error": "timeout", "durationMs": 1}), true),
            ("turn_failed", json!({"code": "turn_too_large"}), true),
            ("turn_cancelled", json!({"code": "turn_cancelled"}), false),
        ] {
            let event = stored(kind, data.clone());
            let read = [
                event.handoff_completed().map(Value::from),
                event.call_result().map(Value::from),
                event.turn_failure().map(Value::from),
            ];
            assert_eq!(read.into_iter().flatten().collect::<Vec<_>>(), [data]);
            assert_eq!(event.is_failure(), is_failure, "{event:?}");
        }
    }

    #[test]
    fn an_unknown_outcome_is_an_error() {
        let event = stored("handoff_completed", json!({"to": "Fees", "outcome": "abandoned"}));
        assert_eq!(event.handoff_outcome(), Some(HandoffOutcome::Error));
    }
}
