//! One project's conversations in plain text, for another agent that calls it over A2A or MCP.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use baton_engine::{Input, OUTSIDE_AGENT, Role, Status};
use baton_router::telemetry::TraceParent;
use baton_router::{CONVERSATION_COMPLETED, Conversation, CreateRequest, Deployed, Submission, Submitted, TurnView};
use baton_store::Page;
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::access::ChatKey;
use crate::app::App;
use crate::auth::credentials::Caller;
use crate::chat::conversations::NewConversation;
use crate::http::extract::{Path, TurnHeaders, parse_json};
use crate::http::ids;
use crate::http::problem::{ApiResult, Problem};
use crate::wire::message::Message;
use crate::wire::plain_text;

/// The most turns that one answer looks back over.
pub(crate) const RECENT_TURNS: usize = 100;

/// A `chat` key, and the project in the path.
#[derive(Clone)]
pub(crate) struct Dialogue {
    pub app: App,
    pub caller: Arc<Caller>,
    /// The current version.
    pub deployed: Arc<Deployed>,
    parent: Option<TraceParent>,
}

impl FromRequestParts<App> for Dialogue {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> ApiResult<Self> {
        let caller = ChatKey::from_request_parts(parts, app).await?.0;
        let Path(project) = Path::<String>::from_request_parts(parts, app).await?;
        let parent = TurnHeaders::from_request_parts(parts, app).await?.parent;
        let deployed = app.router.current_version(caller.tenant.id, &project).await?;
        Ok(Dialogue { app: app.clone(), caller, deployed, parent })
    }
}

impl Dialogue {
    pub fn project(&self) -> &str {
        &self.deployed.version.project
    }

    /// What the project is for: the goal of its entry agent.
    pub fn purpose(&self) -> &str {
        let program = &self.deployed.project.program;
        &program.agents[&program.entry].brief.goal.source
    }

    /// `fields` are those of `POST /v1/conversations`, less the project.
    pub fn create_request(
        &self,
        mut fields: Map<String, Value>,
        channel: &str,
        name: Option<[u8; 32]>,
    ) -> ApiResult<CreateRequest> {
        fields.insert("project".into(), self.project().into());
        fields.entry("channel").or_insert(channel.into());
        read_object::<NewConversation>(fields)?.into_request(name, self.parent)
    }

    pub async fn start(&self, create_request: CreateRequest) -> ApiResult<Submitted> {
        Ok(self.app.router.create(&self.caller.tenant, create_request).await?)
    }

    /// Another project's conversation is not found here.
    pub async fn find(&self, id: Uuid) -> ApiResult<Conversation> {
        let found = self.app.router.conversation(self.caller.tenant.id, id).await?;
        if found.row.project == self.project() { Ok(found) } else { Err(ids::CONVERSATION.missing()) }
    }

    /// A completed conversation takes only a repeat of a message that it has had.
    pub async fn check_open(&self, conversation: &Conversation, idempotency_key: Option<&str>) -> ApiResult<()> {
        if conversation.status != Status::Completed {
            return Ok(());
        }
        match idempotency_key {
            Some(key) if self.app.router.has_taken(self.caller.tenant.id, conversation, key).await? => Ok(()),
            _ => Err(Problem::new(
                StatusCode::CONFLICT,
                CONVERSATION_COMPLETED,
                "this conversation is over; start a new one",
            )),
        }
    }

    pub async fn send(
        &self,
        conversation: Uuid,
        input: Input,
        idempotency_key: Option<String>,
    ) -> ApiResult<Submitted> {
        let submission =
            Submission { input, answers_turn: None, by_token: false, idempotency_key, parent: self.parent };
        Ok(self.app.router.submit(&self.caller.tenant, conversation, submission).await?)
    }

    /// Newest first.
    pub async fn turns(&self, conversation: Uuid, before: Option<i32>, limit: usize) -> ApiResult<Vec<TurnView>> {
        let (tenant, page) = (&self.caller.tenant, Page { after: before, limit, descending: true });
        Ok(tenant.quota.run(self.app.router.turns(tenant.id, conversation, page)).await?.items)
    }

    /// The reply to the caller's own message.
    pub fn reply(&self, turn: &TurnView) -> Vec<Message> {
        replies(turn, self.caller.may_read_plain())
    }

    /// What was said between the caller's previous message and `turn`, such as a person's answer. A caller that only
    /// sends and waits would otherwise never hear it.
    pub async fn said_before(&self, turn: &TurnView) -> ApiResult<Vec<Message>> {
        let is_unprompted = |earlier: &TurnView| earlier.turn() > 0 && !has_users_message(earlier);
        let (tenant, id, number) = (&self.caller.tenant, turn.conversation, turn.turn());
        // Most often the turn before was the caller's own, and one row shows that.
        if number < 2 || !is_unprompted(&tenant.quota.run(self.app.router.turn(tenant.id, id, number - 1)).await?) {
            return Ok(Vec::new());
        }
        let earlier = self.turns(id, Some(number), RECENT_TURNS).await?;
        let unprompted = Vec::from_iter(earlier.into_iter().take_while(is_unprompted));
        Ok(self.stored_replies(&unprompted))
    }

    /// The replies in `turns`, which are newest first, as this key may read a transcript.
    pub fn stored_replies(&self, turns: &[TurnView]) -> Vec<Message> {
        turns.iter().rev().flat_map(|turn| replies(turn, self.caller.is_user())).collect()
    }

    /// All that has been said since the customer last wrote. `turns` are newest first.
    pub fn latest_replies(&self, turns: &[TurnView]) -> Vec<Message> {
        let count = turns.iter().position(has_users_message).map_or(turns.len(), |place| place + 1);
        self.stored_replies(&turns[..count])
    }
}

/// With the same errors as a request's body.
pub(crate) fn read_object<T: serde::de::DeserializeOwned>(fields: Map<String, Value>) -> ApiResult<T> {
    parse_json(Value::Object(fields).to_string().as_bytes())
}

fn has_users_message(turn: &TurnView) -> bool {
    turn.events().filter_map(|(_, event)| event.message()).any(|message| message.role == Role::User)
}

/// The history that a caller brought is not told back to it.
fn replies(turn: &TurnView, for_user: bool) -> Vec<Message> {
    let mut replies = plain_text::replies(turn, for_user);
    replies.retain(|reply| reply.agent != OUTSIDE_AGENT);
    replies
}

pub(crate) fn joined(replies: &[Message]) -> String {
    Vec::from_iter(replies.iter().map(|reply| reply.text.as_str())).join("\n\n")
}
