//! What passes between a turn and a remote agent, whatever the protocol.

use std::collections::BTreeMap;

use baton_abl::program::{Auth, RemoteProtocol};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::EffectId;
use crate::sparse::is_default;

/// Journals hold a hash of this. A field that is left out while it has its default keeps older hashes true.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RemoteRequest {
    pub agent: String,
    pub name: String,
    pub url: String,
    pub auth: Auth,
    pub text: String,
    /// The handoff object and history, on the first message only.
    pub metadata: Option<Value>,
    pub task: RemoteTask,
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: RemoteProtocol,
    /// What the agent has posted to its callback. Nothing is sent then: the reply is read from this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub posted: Option<Value>,
    /// Set on an asynchronous route: the id of the callback that the agent may answer by.
    #[serde(skip)]
    pub callback: Option<String>,
    /// Its callback is already awaited, so its task goes on even if this call fails.
    #[serde(skip)]
    pub is_working: bool,
    #[serde(skip)]
    pub signing_secret: Option<String>,
    #[serde(skip)]
    pub effect: EffectId,
    #[serde(skip)]
    pub timeout_ms: u64,
}

impl RemoteRequest {
    /// The handoff object, and the messages that cross with it.
    pub fn handoff(&self) -> Option<(&Value, &Value)> {
        let envelope = &self.metadata.as_ref()?["baton"];
        Some((&envelope["context"], &envelope["history"]))
    }

    /// The names of the tenant's secrets that the call needs.
    pub fn secrets(&self) -> Vec<&str> {
        self.auth.secrets().into_iter().chain(self.signing_secret.as_deref()).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteTask {
    pub task_id: Option<String>,
    /// A2A's context, or the session of `PROTOCOL: rest`.
    pub context_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_artifacts: bool,
    /// While a callback is awaited: by artifact, how many parts the user has heard, and the bytes of their text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told: BTreeMap<String, (usize, usize)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteReply {
    pub text: String,
    pub return_values: Map<String, Value>,
    /// Set while the remote agent keeps the conversation.
    pub open_task: Option<RemoteTask>,
    /// It has no question for the user, and will call back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_working: bool,
    /// It asks for a person, for this reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalation: Option<String>,
}

/// A callback that the conversation waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallbackWait {
    pub id: String,
    /// In milliseconds since 1970.
    pub expires: i64,
}
