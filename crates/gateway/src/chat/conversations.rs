//! Starting, reading and updating conversations.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use baton_engine::{Input, Start, Update};
use baton_router::telemetry::TraceParent;
use baton_router::{CreateRequest, Submission};
use chrono::{DateTime, Duration, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::access::body::Body;
use crate::access::{ChatKey, Participant};
use crate::app::App;
use crate::auth::credentials;
use crate::chat::messages::unless_refused;
use crate::http::extract::{Path, TurnHeaders};
use crate::http::ids;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_depth;
use crate::http::validate::checked_name;
use crate::wire::message::{Message, Status, turn_replies};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewConversation {
    pub project: String,
    /// Your own opaque id for the end user. It scopes their persistent memory, and is stored as given.
    pub user_id: Option<String>,
    pub channel: Option<String>,
    /// A BCP 47 tag.
    pub language: Option<String>,
    /// An IANA zone name.
    pub timezone: Option<String>,
    /// Read in ABL as `_metadata.NAME`.
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Map<String, Value>>,
    /// Fills the entry agent's variables.
    #[schema(value_type = Option<Object>)]
    pub values: Option<Map<String, Value>>,
    /// One of the project's `entry_points`.
    pub agent: Option<String>,
    /// The handoff object for `agent`, checked against its schema.
    #[schema(value_type = Option<Object>)]
    pub handoff: Option<Map<String, Value>>,
}

impl NewConversation {
    pub fn into_request(self, name: Option<[u8; 32]>, parent: Option<TraceParent>) -> ApiResult<CreateRequest> {
        let NewConversation { project, user_id, channel, language, timezone, metadata, values, agent, handoff } = self;
        if handoff.is_some() && agent.is_none() {
            return Err(Problem::invalid("invalid_field", "`handoff` needs the `agent` that it is for"));
        }
        let start = Start {
            channel: channel.map(|channel| checked_name("channel", channel)).transpose()?,
            update: ConversationUpdate { language, timezone, metadata, values }.checked()?,
            handoff: agent.zip(Some(checked_depth("handoff", handoff)?)),
            ..Start::default()
        };
        let user_id = user_id.map(|id| checked_name("user_id", id)).transpose()?;
        Ok(CreateRequest { project, user_id, name, start, parent })
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConversationUpdate {
    language: Option<String>,
    timezone: Option<String>,
    /// Merged by key. Null removes a key.
    #[schema(value_type = Option<Object>)]
    metadata: Option<Map<String, Value>>,
    #[schema(value_type = Option<Object>)]
    values: Option<Map<String, Value>>,
}

impl ConversationUpdate {
    fn checked(self) -> ApiResult<Update> {
        let is_tag = |tag: &String| {
            (2..=35).contains(&tag.len())
                && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !self.language.iter().all(is_tag) {
            return Err(Problem::invalid("invalid_field", "`language` must be a BCP 47 tag, such as en-GB"));
        }
        if self.timezone.as_ref().is_some_and(|zone| zone.parse::<chrono_tz::Tz>().is_err()) {
            return Err(Problem::invalid(
                "invalid_field",
                "`timezone` must be an IANA zone name, such as Europe/Lisbon",
            ));
        }
        Ok(Update {
            values: checked_depth("values", self.values)?,
            metadata: checked_depth("metadata", self.metadata)?,
            language: self.language,
            timezone: self.timezone,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Started {
    id: String,
    agent: String,
    status: Status,
    /// The greeting, if the agent has one.
    messages: Vec<Message>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Conversation {
    pub id: String,
    project: String,
    /// The project version that it began with, and stays on.
    version: i32,
    user_id: Option<String>,
    agent: String,
    status: Status,
    /// The last committed turn. The start is turn 0.
    turn: i32,
    /// The turn that a router is working on.
    running_turn: Option<i32>,
    /// Accepted turns that have not started.
    queued: i32,
    /// The `seq` of the last event.
    last_seq: i32,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<baton_router::Conversation> for Conversation {
    fn from(baton_router::Conversation { row, status }: baton_router::Conversation) -> Conversation {
        let running_turn = (row.leased && row.accepted > row.done).then_some(row.done);
        let created_at =
            row.id.get_timestamp().and_then(|time| DateTime::from_timestamp(time.to_unix().0 as i64, time.to_unix().1));
        Conversation {
            id: ids::CONVERSATION.write(row.id),
            project: row.project,
            version: row.version,
            user_id: row.user_id,
            agent: row.agent,
            status: status.into(),
            turn: row.done - 1,
            queued: row.accepted - row.done - i32::from(running_turn.is_some()),
            running_turn,
            last_seq: row.events,
            created_at: created_at.unwrap_or(row.updated_at),
            updated_at: row.updated_at,
        }
    }
}

/// Start a conversation
#[utoipa::path(post, path = "/v1/conversations", operation_id = "create_conversation", security(("key" = ["chat"])), params(("Idempotency-Key" = Option<String>, Header, description = "A repeat gets the same conversation, and runs nothing.")), request_body = NewConversation, responses((status = 201, body = Started, description = "Started.")))]
pub(crate) async fn create(
    State(app): State<App>,
    key: ChatKey,
    headers: TurnHeaders,
    Body(new): Body<NewConversation>,
) -> ApiResult<(StatusCode, Json<Started>)> {
    let name = headers.idempotency_key.map(|key| credentials::hash(&format!("key {key}")));
    let submitted = app.router.create(&key.0.tenant, new.into_request(name, headers.parent)?).await?;
    let turn = unless_refused(submitted.outcome().await?)?;
    let started = Started {
        id: ids::CONVERSATION.write(turn.conversation),
        agent: turn.agent().into(),
        status: turn.status().into(),
        messages: turn_replies(&turn, key.0.may_read_plain()),
    };
    Ok((StatusCode::CREATED, Json(started)))
}

/// Read a conversation's state
#[utoipa::path(get, path = "/v1/conversations/{id}", operation_id = "get_conversation", security(("key" = ["chat"]), ("token" = [])), params(("id" = String, Path)), responses((status = 200, body = Conversation, description = "Its state.")))]
pub(crate) async fn get(
    State(app): State<App>,
    Participant { caller, conversation }: Participant,
) -> ApiResult<Json<Conversation>> {
    Ok(Json(app.router.conversation(caller.tenant.id, conversation).await?.into()))
}

/// Update a conversation, in order with its turns
#[utoipa::path(patch, path = "/v1/conversations/{id}", operation_id = "update_conversation", security(("key" = ["chat"])), params(("id" = String, Path)), request_body = ConversationUpdate, responses((status = 200, body = Conversation, description = "Updated.")))]
pub(crate) async fn update(
    State(app): State<App>,
    key: ChatKey,
    Path(id): Path<String>,
    headers: TurnHeaders,
    Body(update): Body<ConversationUpdate>,
) -> ApiResult<Json<Conversation>> {
    let (tenant, id) = (&key.0.tenant, ids::CONVERSATION.find(&id)?);
    let submission = Submission {
        input: Input::Update(update.checked()?),
        answers_turn: None,
        by_token: false,
        idempotency_key: headers.idempotency_key,
        parent: headers.parent,
    };
    unless_refused(app.router.submit(tenant, id, submission).await?.outcome().await?)?;
    Ok(Json(app.router.conversation(tenant.id, id).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    /// An hour unless set.
    #[schema(minimum = 1, maximum = 86400)]
    ttl_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Token {
    token: String,
    expires_at: DateTime<Utc>,
}

/// Make a token that opens only this conversation, for a browser to hold
#[utoipa::path(post, path = "/v1/conversations/{id}/tokens", security(("key" = ["chat"])), params(("id" = String, Path)), request_body = Option<NewToken>, responses((status = 201, body = Token, description = "Shown only once.")))]
pub(crate) async fn create_token(
    State(app): State<App>,
    key: ChatKey,
    Path(id): Path<String>,
    Body(new): Body<NewToken>,
) -> ApiResult<(StatusCode, Json<Token>)> {
    key.0.refuse_console()?;
    let seconds = Some(new.ttl_seconds.unwrap_or(3_600)).filter(|seconds| (1..=86_400).contains(seconds));
    let seconds =
        seconds.ok_or_else(|| Problem::invalid("invalid_field", "`ttl_seconds` is a number from 1 to 86400"))?;
    let (token, expires_at) =
        (credentials::new_secret(credentials::TOKEN_PREFIX), Utc::now() + Duration::seconds(seconds.into()));
    let added = app
        .router
        .store()
        .tenant(key.0.tenant.id)
        .add_token(ids::CONVERSATION.find(&id)?, &credentials::hash(&token), key.0.api_key()?, expires_at)
        .await?;
    added.then_some((StatusCode::CREATED, Json(Token { token, expires_at }))).ok_or_else(|| ids::CONVERSATION.missing())
}
