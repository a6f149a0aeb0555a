//! The agent card, made from the project's intents and entry points.

use axum::Json;
use axum::http::{HeaderMap, Uri};
use baton_abl::program::{Agent, Program};
use serde_json::{Value, json};

use crate::http::header::header;
use crate::protocols::dialogue::Dialogue;

const HANDOFF_EXTENSION: &str = "urn:baton:a2a:handoff:v1";
const CARD_PATH: &str = "/.well-known/agent-card.json";

/// Read the project's A2A agent card
#[utoipa::path(
    get, path = "/v1/projects/{project}/a2a/.well-known/agent-card.json", tag = "protocols", security(("key" = ["chat"])), params(("project" = String, Path)),
    responses((status = 200, body = Object, description = "An A2A 1.0 `AgentCard`."))
)]
pub(crate) async fn get_agent_card(dialogue: Dialogue, headers: HeaderMap, uri: Uri) -> Json<Value> {
    let base = dialogue.app.router.public_url().map_or_else(|| origin(&headers), String::from);
    let url = format!("{base}{}", uri.path().trim_end_matches(CARD_PATH));
    let program = &dialogue.deployed.project.program;
    let schemas = Value::from_iter(program.entry_points().map(|agent| (agent.name.clone(), agent.handoff_schema())));
    Json(json!({
        "name": dialogue.project(),
        "description": dialogue.purpose(),
        "version": dialogue.deployed.version.number.to_string(),
        "supportedInterfaces": [{"url": url, "protocolBinding": ::a2a::TRANSPORT_PROTOCOL_JSONRPC, "protocolVersion": ::a2a::VERSION}],
        "capabilities": {
            "streaming": true,
            "pushNotifications": false,
            "extensions": [{
                "uri": HANDOFF_EXTENSION,
                "description": "A first message may have a data part {\"agent\": NAME, \"handoff\": OBJECT}. `agents` has each object's JSON Schema.",
                "params": {"agents": schemas},
            }],
        },
        "securitySchemes": {"key": {"httpAuthSecurityScheme": {"scheme": "Bearer", "description": "An API key with the role chat."}}},
        "securityRequirements": [{"schemes": {"key": {}}}],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": skills(program),
    }))
}

/// The address that the caller used. The card is made for each request, so a false header misleads only its sender.
fn origin(headers: &HeaderMap) -> String {
    let first = |name| header(headers, name)?.split(',').next().map(str::trim);
    let scheme = first("x-forwarded-proto").unwrap_or("http");
    let host = first("x-forwarded-host").or(first("host")).unwrap_or("localhost");
    format!("{scheme}://{host}")
}

fn skills(program: &Program) -> Vec<Value> {
    let of_agent = |agent: &Agent, tag: &str| json!({"id": agent.name, "name": agent.name.replace('_', " "), "description": agent.brief.goal.source, "tags": [tag]});
    let entry = &program.agents[&program.entry];
    let mut skills = Vec::from_iter(entry.intents.iter().map(|(name, intent)| {
        let title = name.replace('_', " ");
        let description = if intent.description.is_empty() { &title } else { &intent.description };
        json!({"id": name, "name": title, "description": description, "tags": ["intent"], "examples": intent.examples})
    }));
    if skills.is_empty() && !program.is_entry_point(&entry.name) {
        skills.push(of_agent(entry, "conversation"));
    }
    skills.extend(program.entry_points().map(|agent| of_agent(agent, "handoff")));
    skills
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_origin_is_the_one_that_the_first_proxy_was_asked_for() {
        let mut headers = HeaderMap::new();
        headers.insert("host", "baton:8080".parse().unwrap());
        assert_eq!(origin(&headers), "http://baton:8080");
        headers.insert("x-forwarded-proto", "https, http".parse().unwrap());
        headers.insert("x-forwarded-host", "chat.example.com".parse().unwrap());
        assert_eq!(origin(&headers), "https://chat.example.com");
    }
}
