//! Answering tools and remote agents without calling them.

use std::sync::Arc;

use baton_engine::{Failure, RemoteReply, RemoteRequest, ToolRequest};
use serde_json::Value;

use crate::Outbound;

/// Takes the place of every tool and remote agent, for trying a project out.
pub trait StandIn: Send + Sync {
    fn tool(&self, project: &str, request: &ToolRequest) -> Result<Value, Failure>;
    fn remote(&self, project: &str, request: &RemoteRequest) -> Result<RemoteReply, Failure>;
}

impl Outbound {
    /// Models and webhooks are still called.
    pub fn with_stand_in(self, stand_in: Arc<dyn StandIn>) -> Outbound {
        Outbound { stand_in: Some(stand_in), ..self }
    }
}
