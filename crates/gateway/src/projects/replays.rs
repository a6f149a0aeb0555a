//! Running stored conversations again on changed agents.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use baton_router::{ProjectSource, Replayed};
use baton_store::{ConversationFilter, Page};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Uploader;
use crate::access::body::Body;
use crate::app::App;
use crate::http::extract::Path;
use crate::http::ids;
use crate::http::problem::{ApiResult, Problem};
use crate::projects::deploy::UPLOAD_BYTES;

const MOST_CONVERSATIONS: usize = 1_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewReplay {
    /// The changed project, as a deploy takes it.
    files: BTreeMap<String, String>,
    /// The ids of the conversations. Without them, the newest are taken.
    conversations: Option<Vec<String>>,
    /// Take only conversations of this version.
    version: Option<i32>,
    /// How many of the newest, 100 unless set.
    #[schema(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Difference {
    turn: i32,
    /// routing, crossed, calls, replies or protection. After routing or protection, the conversation is not followed further.
    aspect: &'static str,
    before: String,
    after: String,
}

#[derive(Serialize, ToSchema)]
struct Gap {
    turn: i32,
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct ReplayedConversation {
    id: String,
    version: i32,
    /// How many turns were compared.
    turns: usize,
    differences: Vec<Difference>,
    /// Where the recording gave out.
    uncovered: Option<Gap>,
    /// Turns in which a model or a remote agent is asked something else than it was, and its old answer was assumed.
    assumed_turns: Vec<i32>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Replay {
    conversations: Vec<ReplayedConversation>,
}

impl From<Replayed> for ReplayedConversation {
    fn from(Replayed { conversation, version, turns, differences, uncovered, assumed }: Replayed) -> Self {
        let difference = |baton_router::Difference { turn, aspect, before, after }| Difference {
            turn,
            aspect: aspect.name(),
            before,
            after,
        };
        ReplayedConversation {
            id: ids::CONVERSATION.write(conversation),
            version,
            turns,
            differences: differences.into_iter().map(difference).collect(),
            uncovered: uncovered.map(|(turn, reason)| Gap { turn, reason }),
            assumed_turns: assumed,
        }
    }
}

/// Replay stored conversations on changed agents
///
/// Models and tools answer from the recording, nothing is stored, and protected values appear as tokens.
#[utoipa::path(post, path = "/v1/projects/{project}/replays", security(("key" = ["admin"])), params(("project" = String, Path)), request_body = NewReplay, responses((status = 200, body = Replay, description = "What would differ.")))]
pub(crate) async fn replay(
    State(app): State<App>,
    key: Uploader,
    Path(project): Path<String>,
    Body(new): Body<NewReplay, UPLOAD_BYTES>,
) -> ApiResult<Json<Replay>> {
    let (tenant, limit) = (&key.caller.tenant, new.conversations.as_ref().map_or(new.limit.unwrap_or(100), Vec::len));
    if !(1..=MOST_CONVERSATIONS).contains(&limit) {
        return Err(Problem::invalid(
            "invalid_field",
            format!("a replay takes 1 to {MOST_CONVERSATIONS} conversations"),
        ));
    }
    let mut found = Vec::new();
    for id in new.conversations.iter().flatten() {
        let conversation = app.router.conversation(tenant.id, ids::CONVERSATION.find(id)?).await?;
        found.push(
            Some(conversation)
                .filter(|found| found.row.project == project)
                .ok_or_else(|| ids::CONVERSATION.missing())?,
        );
    }
    if found.is_empty() {
        let filter = ConversationFilter {
            project: Some(project.clone()),
            version: new.version,
            ..ConversationFilter::default()
        };
        found = app.router.conversations(tenant.id, filter, Page { after: None, limit, descending: true }).await?;
    }
    let (source, rows) = (
        ProjectSource { files: new.files, ..ProjectSource::default() },
        found.into_iter().map(|found| found.row).collect(),
    );
    let replayed = app.router.replay(tenant, key.caller.actor(), &project, source, rows).await?;
    Ok(Json(Replay { conversations: replayed.into_iter().map(Into::into).collect() }))
}
