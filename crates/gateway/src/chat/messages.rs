//! Sending a message, and cancelling its turn.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use baton_engine::Input;
use baton_router::telemetry::TraceParent;
use baton_router::{Submission, TurnView};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Participant;
use crate::access::body::Body;
use crate::app::App;
use crate::auth::credentials::Caller;
use crate::http::extract::TurnHeaders;
use crate::http::problem::{ApiResult, Problem};
use crate::http::validate::checked_message;
use crate::wire::message::{Message, Status, turn_replies};
use crate::wire::sse::one_turn;

/// Either `text` or `action`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMessage {
    #[schema(min_length = 1, max_length = 32000)]
    pub text: Option<String>,
    pub action: Option<ChosenAction>,
    /// The last turn that the customer had seen when they wrote this. If an agent has replied since, the message is
    /// refused with `stale_answer`.
    #[schema(minimum = 0)]
    pub answers_turn: Option<i32>,
}

/// One of the `actions` on the last reply.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChosenAction {
    id: String,
    value: Option<String>,
}

impl NewMessage {
    pub fn into_submission(
        self,
        caller: &Caller,
        idempotency_key: Option<String>,
        parent: Option<TraceParent>,
    ) -> ApiResult<Submission> {
        let input = match (self.text, self.action) {
            (Some(text), None) => Input::Message { text: checked_message(text)? },
            (None, Some(ChosenAction { id, value })) => {
                Input::Action { id, value: value.map(checked_message).transpose()? }
            }
            _ => return Err(Problem::invalid("invalid_field", "send either `text` or `action`")),
        };
        Ok(Submission {
            input,
            answers_turn: self.answers_turn,
            by_token: caller.holds_token(),
            idempotency_key,
            parent,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Reply {
    turn: i32,
    /// The agent that has the conversation now.
    agent: String,
    status: Status,
    messages: Vec<Message>,
}

impl Reply {
    pub fn of(turn: &TurnView, for_user: bool) -> Reply {
        Reply {
            turn: turn.turn(),
            agent: turn.agent().into(),
            status: turn.status().into(),
            messages: turn_replies(turn, for_user),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    turn: i32,
}

/// A turn that was refused after it had waited gives the same problem as one refused at once.
pub(crate) fn unless_refused(turn: TurnView) -> ApiResult<TurnView> {
    turn.refusal().cloned().map_or(Ok(turn), |refusal| Err(refusal.into()))
}

/// Send a message, and get the reply
#[utoipa::path(
    post, path = "/v1/conversations/{id}/messages", operation_id = "send_message", security(("key" = ["chat"]), ("token" = [])), request_body = NewMessage,
    params(
        ("id" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "A repeat gets the first turn's reply, and runs nothing."),
        ("Prefer" = Option<String>, Header, description = "`respond-async` answers 202 once the message is stored."),
    ),
    responses(
        (status = 200, description = "The reply. With `Accept: text/event-stream`, the turn's events.", content((Reply = "application/json"), (crate::wire::sse::ServerSentEvent = "text/event-stream"))),
        (status = 202, body = Accepted, description = "Stored. Follow the conversation's events for the reply."),
    )
)]
pub(crate) async fn send(
    State(app): State<App>,
    Participant { caller, conversation }: Participant,
    headers: TurnHeaders,
    Body(message): Body<NewMessage>,
) -> ApiResult<Response> {
    let submission = message.into_submission(&caller, headers.idempotency_key, headers.parent)?;
    let submitted = app.router.submit(&caller.tenant, conversation, submission).await?;
    let (turn, for_user) = (submitted.turn(), caller.may_read_plain());
    Ok(if headers.responds_async {
        (StatusCode::ACCEPTED, [("preference-applied", "respond-async")], Json(Accepted { turn })).into_response()
    } else if headers.streams {
        one_turn(None, submitted, for_user)
    } else {
        Json(Reply::of(&unless_refused(submitted.outcome().await?)?, for_user)).into_response()
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cancellation {
    /// In a request, cancel only if this is the running turn. In the answer, the turn that was running, if any.
    turn: Option<i32>,
}

/// Cancel the running turn
///
/// Its open call is dropped and it makes no more. What it has already done is kept, and it ends with the error `turn_cancelled`.
#[utoipa::path(post, path = "/v1/conversations/{id}/cancel", security(("key" = ["chat"]), ("token" = [])), params(("id" = String, Path)), request_body = Option<Cancellation>, responses((status = 200, body = Cancellation, description = "Asked. The turn may still finish first.")))]
pub(crate) async fn cancel_turn(
    State(app): State<App>,
    Participant { caller, conversation }: Participant,
    Body(wanted): Body<Cancellation>,
) -> ApiResult<Json<Cancellation>> {
    Ok(Json(Cancellation { turn: app.router.cancel(caller.tenant.id, conversation, wanted.turn).await? }))
}
