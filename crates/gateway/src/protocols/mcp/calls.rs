//! What each tool does.

use baton_engine::{Said, Status};
use baton_router::Conversation;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Server, tools};
use crate::auth::credentials::hash;
use crate::chat::messages::unless_refused;
use crate::http::ids;
use crate::http::problem::ApiResult;
use crate::http::validate::{checked_message, checked_name};
use crate::protocols::dialogue::{RECENT_TURNS, read_object};
use crate::wire::message::Message;
use crate::wire::plain_text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Starting {
    message: Option<String>,
    handoff: Option<Map<String, Value>>,
    language: Option<String>,
    timezone: Option<String>,
    idempotency_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sending {
    conversation_id: String,
    message: String,
    idempotency_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    conversation_id: String,
}

#[derive(Serialize)]
struct Output {
    conversation_id: String,
    agent: String,
    status: Status,
    messages: Vec<Message>,
}

impl Output {
    fn after(turn: &baton_router::TurnView, messages: Vec<Message>) -> Output {
        let conversation_id = ids::CONVERSATION.write(turn.conversation);
        Output { conversation_id, agent: turn.agent().into(), status: turn.status(), messages }
    }
}

fn checked_key(key: Option<String>) -> ApiResult<Option<String>> {
    key.map(|key| checked_name("idempotency_key", key)).transpose()
}

impl Server {
    /// `None` if there is no such tool. A problem is a result, so that the model can read it and put it right.
    pub(super) async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Option<CallToolResult> {
        let program = &self.dialogue.deployed.project.program;
        let entry_point = tool.strip_prefix(tools::HAND_OFF).filter(|agent| program.is_entry_point(agent));
        let output = match tool {
            tools::START => self.start(None, arguments).await,
            tools::SEND => self.send(arguments).await,
            tools::READ => self.read(arguments).await,
            _ => self.start(Some(entry_point?), arguments).await,
        };
        Some(match output {
            Ok(output) => CallToolResult::structured(json!(output)),
            Err(problem) => {
                CallToolResult::error(vec![ContentBlock::text(format!("{}: {}", problem.code, problem.detail))])
            }
        })
    }

    async fn start(&self, agent: Option<&str>, arguments: Map<String, Value>) -> ApiResult<Output> {
        let Starting { message, handoff, language, timezone, idempotency_key } = read_object(arguments)?;
        let mut message = message.filter(|text| !text.trim().is_empty()).map(checked_message).transpose()?;
        let (dialogue, key) = (&self.dialogue, checked_key(idempotency_key)?);
        let name = key.as_ref().map(|key| hash(&json!(["mcp", dialogue.project(), self.user_id, key]).to_string()));
        let fields = [
            ("user_id", json!(self.user_id)),
            ("agent", json!(agent)),
            ("handoff", json!(handoff)),
            ("language", json!(language)),
            ("timezone", json!(timezone)),
        ];
        let mut create_request =
            dialogue.create_request(Map::from_iter(fields.map(|(name, value)| (name.into(), value))), "mcp", name)?;
        // Words that come with a handoff are the request, and no answer to the agent's first question.
        create_request.start.referral.history.extend(message.take_if(|_| agent.is_some()).map(Said::ByUser));
        create_request.start.precedes_message = message.is_some();

        let mut turn = unless_refused(dialogue.start(create_request).await?.outcome().await?)?;
        let mut messages = dialogue.reply(&turn);
        if let Some(text) = message.filter(|_| turn.status() != Status::Completed) {
            turn = unless_refused(
                dialogue.send(turn.conversation, plain_text::input(text)?, key).await?.outcome().await?,
            )?;
            messages.extend(dialogue.reply(&turn));
        }
        Ok(Output::after(&turn, messages))
    }

    async fn send(&self, arguments: Map<String, Value>) -> ApiResult<Output> {
        let Sending { conversation_id, message, idempotency_key } = read_object(arguments)?;
        let (input, key) = (plain_text::input(message)?, checked_key(idempotency_key)?);
        let conversation = self.find(&conversation_id).await?;
        self.dialogue.check_open(&conversation, key.as_deref()).await?;
        let turn = unless_refused(self.dialogue.send(conversation.row.id, input, key).await?.outcome().await?)?;
        let mut messages = self.dialogue.said_before(&turn).await?;
        messages.extend(self.dialogue.reply(&turn));
        Ok(Output::after(&turn, messages))
    }

    async fn read(&self, arguments: Map<String, Value>) -> ApiResult<Output> {
        let Reading { conversation_id } = read_object(arguments)?;
        let Conversation { row, status } = self.find(&conversation_id).await?;
        let turns = self.dialogue.turns(row.id, None, RECENT_TURNS).await?;
        Ok(Output { conversation_id, agent: row.agent, status, messages: self.dialogue.latest_replies(&turns) })
    }

    async fn find(&self, id: &str) -> ApiResult<Conversation> {
        let found = self.dialogue.find(ids::CONVERSATION.find(id)?).await?;
        let is_anothers = self.user_id.is_some() && found.row.user_id != self.user_id;
        if is_anothers { Err(ids::CONVERSATION.missing()) } else { Ok(found) }
    }
}
