//! The AG-UI protocol, version 1. A run is one turn, and only the newest user message is taken from the client.

mod run;

use axum::extract::State;
use axum::response::Response;
use baton_engine::{Input, Start};
use baton_router::telemetry::TraceParent;
use baton_router::{CreateRequest, Submission};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use self::run::Run;
use crate::access::body::Body;
use crate::access::{ChatKey, Participant};
use crate::app::App;
use crate::auth::credentials::{Caller, hash};
use crate::chat::messages::unless_refused;
use crate::http::extract::{Path, Query, TurnHeaders};
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::{checked_message, checked_name};

/// Clients send their whole history with each run.
const INPUT_BYTES: usize = 4 << 20;

/// Its other fields are ignored.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RunAgentInput {
    thread_id: String,
    run_id: String,
    messages: Vec<ClientMessage>,
    /// The protocol allows any JSON here. Of an object, `answers_turn` is read.
    #[serde(default)]
    #[schema(value_type = Value, required = false)]
    forwarded_props: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct ForwardedProps {
    answers_turn: Option<i32>,
}

#[derive(Deserialize, ToSchema)]
struct ClientMessage {
    id: String,
    role: String,
    /// Text, or a list of text parts.
    #[serde(default)]
    #[schema(value_type = Value, required = false)]
    content: Option<Box<RawValue>>,
}

impl RunAgentInput {
    fn answers_turn(&self) -> ApiResult<Option<i32>> {
        let Some(object) = self.forwarded_props.as_ref().filter(|props| props.get().starts_with('{')) else {
            return Ok(None);
        };
        let props: ForwardedProps = serde_json::from_str(object.get())
            .map_err(|_| Problem::invalid("invalid_field", "`forwardedProps.answers_turn` must be a turn's number"))?;
        Ok(props.answers_turn)
    }

    /// The message to run. Its id is its idempotency key.
    fn newest(&self, caller: &Caller, parent: Option<TraceParent>) -> ApiResult<Option<Submission>> {
        let is_new = |last: &&ClientMessage| last.role == "user" && !run::is_stored_id(&last.id);
        let Some(ClientMessage { id, content, .. }) = self.messages.last().filter(is_new) else {
            return Ok(None);
        };
        let content = content.as_ref().map_or("null", |content| content.get());
        let content: serde_json::Value = serde_json::from_str(content).unwrap_or_default();
        let parts = content.as_array().and_then(|parts| parts.iter().map(|part| part["text"].as_str()).collect());
        let text = content.as_str().map(String::from).or(parts.map(|parts: Vec<&str>| parts.join("\n")));
        let text = text.ok_or_else(|| Problem::invalid("invalid_field", "a message's `content` must be text"))?;
        Ok(Some(Submission {
            input: Input::Message { text: checked_message(text)? },
            answers_turn: self.answers_turn()?,
            by_token: caller.holds_token(),
            idempotency_key: Some(checked_name("id", id.clone())?),
            parent,
        }))
    }
}

/// Run a turn over AG-UI
///
/// When the last message is not the user's, nothing runs, and the answer is the stored transcript.
#[utoipa::path(post, path = "/v1/conversations/{id}/ag-ui", security(("key" = ["chat"]), ("token" = [])), params(("id" = String, Path)), request_body = RunAgentInput, responses((status = 200, description = "AG-UI events.", body = crate::wire::sse::ServerSentEvent, content_type = "text/event-stream")))]
pub(crate) async fn run_conversation(
    State(app): State<App>,
    participant: Participant,
    headers: TurnHeaders,
    Body(input): Body<RunAgentInput, INPUT_BYTES>,
) -> ApiResult<Response> {
    let newest = input.newest(&participant.caller, headers.parent)?;
    Run::new(app, participant, &input).start(newest, None).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct ThreadOwner {
    /// The end user. Each has threads of their own, whatever `threadId` their browser sends.
    user_id: Option<String>,
}

/// Run a turn over AG-UI, with a conversation for each `threadId`
#[utoipa::path(post, path = "/v1/projects/{project}/ag-ui", security(("key" = ["chat"])), params(("project" = String, Path), ThreadOwner), request_body = RunAgentInput, responses((status = 200, description = "AG-UI events.", body = crate::wire::sse::ServerSentEvent, content_type = "text/event-stream")))]
pub(crate) async fn run_thread(
    State(app): State<App>,
    key: ChatKey,
    Path(project): Path<String>,
    Query(owner): Query<ThreadOwner>,
    headers: TurnHeaders,
    Body(input): Body<RunAgentInput, INPUT_BYTES>,
) -> ApiResult<Response> {
    let caller = key.0;
    let newest = input.newest(&caller, headers.parent)?;
    let user_id = owner.user_id.map(|id| checked_name("user_id", id)).transpose()?;
    let thread =
        hash(&serde_json::json!([project, user_id, checked_name("threadId", input.thread_id.clone())?]).to_string());
    let (conversation, greeting) = match app.router.store().tenant(caller.tenant.id).named(&thread).await? {
        Some(known) => (known, None),
        None => {
            let start = Start { precedes_message: newest.is_some(), ..Start::default() };
            let create_request = CreateRequest { project, user_id, name: Some(thread), start, parent: headers.parent };
            let started = unless_refused(app.router.create(&caller.tenant, create_request).await?.outcome().await?)?;
            (started.conversation, Some(started))
        }
    };
    Run::new(app, Participant { caller, conversation }, &input).start(newest, greeting).await
}
