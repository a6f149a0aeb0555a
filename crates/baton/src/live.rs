//! Real models, tools and remote agents, for a conversation that has no server.

use async_trait::async_trait;
use baton_connect::{Caller, ModelTarget, Outbound, Secrets};
use baton_engine::*;
use chrono::{DateTime, Utc};
use serde_json::Value;

/// The name of the one project, as a call gives it.
pub const PROJECT: &str = "local";

pub const TENANT: &str = "local";

pub struct Live {
    pub outbound: std::sync::Arc<Outbound>,
    pub model: Option<ModelTarget>,
}

/// The secret `crm_token` comes from `BATON_SECRET_CRM_TOKEN`.
fn secrets(names: Vec<&str>) -> Secrets {
    let variable = |name: &str| format!("BATON_SECRET_{}", name.to_uppercase().replace('-', "_"));
    names.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(variable(name)).ok()?))).collect()
}

fn caller<'a>(idempotency_key: &'a str, secrets: &'a Secrets) -> Caller<'a> {
    Caller { tenant: TENANT, project: PROJECT, idempotency_key, traceparent: None, secrets, intake: &drop }
}

#[async_trait]
impl Outside for Live {
    fn now(&self) -> DateTime<Utc> {
        Utc::now()
    }

    fn seed(&self) -> u64 {
        rand::random()
    }

    /// The one model stands in for any that the agents name.
    fn has_model(&self, _: Option<&str>) -> bool {
        self.model.is_some()
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        Ok(self.outbound.model(TENANT, self.model.as_ref().ok_or(Halt)?, request, &mut |_| {}, &drop).await)
    }

    async fn tool(&self, key: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        Ok(self.outbound.tool(request, &caller(key, &secrets(request.auth.secrets()))).await)
    }

    async fn remote(&self, key: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        Ok(self.outbound.remote(request, &caller(key, &secrets(request.secrets())), None, &mut |_| {}).await)
    }

    async fn cancel_remote(&self, request: &RemoteRequest) {
        self.outbound.cancel_remote(request, &caller(&request.effect.key, &secrets(request.secrets()))).await;
    }
}
