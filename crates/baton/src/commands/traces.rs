//! Queries and follows trace events, through the API.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, anyhow};
use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use super::print;
use crate::client::{Client, is_transient};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    filters: Filters,
    /// How many of the newest events to show
    #[arg(long, short = 'n', default_value_t = 100)]
    limit: usize,
    /// Go on showing events as they commit
    #[arg(long, short)]
    follow: bool,
    /// Show the request and the reply of each model call in one conversation, in place of its events
    #[arg(long, requires = "conversation_id", conflicts_with = "follow")]
    model_calls: bool,
    /// Text on a terminal, and one JSON object a line elsewhere, unless set
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    client: Client,
}

#[derive(clap::Args, Serialize)]
struct Filters {
    #[arg(long, visible_alias = "conversation")]
    conversation_id: Option<String>,
    #[arg(long, visible_alias = "user")]
    user_id: Option<String>,
    #[arg(long)]
    project: Option<String>,
    #[arg(long)]
    version: Option<String>,
    /// Such as handoff, tool_call or escalation
    #[arg(long = "type", value_name = "TYPE")]
    r#type: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    /// The target of a crossing
    #[arg(long)]
    to: Option<String>,
    #[arg(long)]
    outcome: Option<String>,
    #[arg(long)]
    trace_id: Option<String>,
    /// A time such as 2030-05-06T09:00:00Z, a day, or how long ago, such as 15m
    #[arg(long, value_parser = moment)]
    since: Option<String>,
    #[arg(long, value_parser = moment)]
    until: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn moment(text: &str) -> Result<String> {
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc());
    let ago = || Utc::now().checked_sub_signed(chrono::Duration::from_std(humantime::parse_duration(text).ok()?).ok()?);
    let moment = text.parse::<DateTime<Utc>>().ok().or_else(day).or_else(ago);
    Ok(moment
        .ok_or_else(|| anyhow!("write a time with its zone, a day, or a period"))?
        .to_rfc3339_opts(SecondsFormat::Millis, true))
}

fn line(event: &Value) -> String {
    let [at, conversation, agent, kind] =
        ["at", "conversation_id", "agent", "type"].map(|key| event[key].as_str().unwrap_or_default());
    format!(
        "{} {conversation} #{} {} {kind} {}",
        at.get(..19).unwrap_or(at),
        event["turn"],
        agent.escape_debug(),
        event["data"]
    )
}

fn call_lines(call: &Value) -> Vec<String> {
    let caveat = match (call["exact"] == true, call["request"].is_null()) {
        (true, _) => "",
        (false, true) => " (its request can no longer be made again)",
        (false, false) => " (its request was made again, and differs from the one that was sent)",
    };
    let agent = call["agent"].as_str().unwrap_or_default().escape_debug();
    let title = format!("#{} {agent} {}{caveat}", call["turn"], call["trace"]);
    [vec![title], crate::model_call::lines(&call["request"], &call["reply"])].concat()
}

pub async fn run(Arguments { filters, limit, follow, model_calls, format, client }: Arguments) -> Result<()> {
    const PAGE: usize = 1_000;
    let is_text = format.map_or(std::io::stdout().is_terminal(), |format| format == Format::Text);
    if let Some(conversation) = filters.conversation_id.as_ref().filter(|_| model_calls) {
        let calls: Vec<Value> =
            serde_json::from_value(client.list(&["conversations", conversation, "model-calls"]).await?)?;
        let calls = Vec::from_iter(
            calls.iter().filter(|call| filters.agent.as_ref().is_none_or(|agent| call["agent"] == *agent)),
        );
        let shown = |call: &&Value| if is_text { call_lines(call) } else { vec![call.to_string()] };
        return calls[calls.len().saturating_sub(limit)..].iter().flat_map(shown).try_for_each(print);
    }
    let show = |event: &Value| print(if is_text { line(event) } else { event.to_string() });
    let filters = serde_json::to_value(filters)?;
    let was_held_back = std::cell::Cell::new(false);
    let page = async |order: &str, size: usize, after: Option<&Value>| -> Result<Vec<Value>> {
        let size = size.to_string();
        let set = filters
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let cursor = after.and_then(|event| Some(("cursor", event["cursor"].as_str()?)));
        let query: Vec<(&str, &str)> = set.chain([("order", order), ("limit", &size)]).chain(cursor).collect();
        let mut page = client.send(Method::GET, &["traces"], &query, None).await?;
        let is_held_back = page["held_back"] == true;
        if !was_held_back.replace(is_held_back) && is_held_back {
            tracing::warn!("newer events may be held back by an open transaction in the database");
        }
        if page["rewound"] == true && page["data"][0].is_object() {
            tracing::warn!("the database was restored or failed over, and has lost some of the events shown so far");
        }
        Ok(serde_json::from_value(page["data"].take())?)
    };

    // One more than is shown marks the place from which to read forwards, which skips nothing that commits late.
    let (mut last, mut left) = (None, limit + 1);
    while left > 0 {
        let mut events = page("desc", left.min(PAGE), last.as_ref()).await?;
        if events.len() < left.min(PAGE) {
            last = None;
            break;
        }
        left -= events.len();
        last = events.pop();
    }
    let mut left = if follow { usize::MAX } else { limit };
    while left > 0 {
        let mut events = match page("asc", left.min(PAGE), last.as_ref()).await {
            Err(error) if follow && is_transient(&error) => Vec::new(),
            events => events?,
        };
        events.iter().try_for_each(show)?;
        let is_drained = events.len() < left.min(PAGE);
        left -= events.len();
        last = events.pop().or(last);
        match (is_drained, follow) {
            (true, true) => tokio::time::sleep(Duration::from_millis(500)).await,
            (true, false) => break,
            _ => {}
        }
    }
    Ok(())
}
