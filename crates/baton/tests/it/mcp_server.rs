//! A project as an MCP server.

use reqwest::Method;

use crate::a2a_server::{APPEAL_FILED, conversation};
use crate::support::process::{run_client, sdk_python};
use crate::support::*;

async fn call_at(server: &Server, path: &str, tool: &str, arguments: Value) -> server::Answer {
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    Server::send(server.request(Method::POST, path).header("accept", "application/json, text/event-stream").json(&body))
        .await
}

async fn call(server: &Server, tool: &str, arguments: Value) -> Value {
    call_at(server, "/v1/projects/test/mcp", tool, arguments).await.body["result"].take()
}

/// The `code` of the problem that a tool's result tells of.
fn problem(result: &Value) -> &str {
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().split(':').next().unwrap()
}

#[tokio::test]
async fn the_official_client_holds_a_conversation_with_a_handoff() {
    let Some(python) = sdk_python() else { return };
    let server = Server::with(&library(), None).await;
    let runs = run_client(python, "mcp_client.py", &server.as_role("chat").await).await;
    assert_ne!(runs[0]["version"], runs[1]["version"]);
    for run in runs.as_array().unwrap() {
        assert_eq!(
            run["tools"],
            json!(["start_conversation", "send_message", "get_conversation", "hand_off_to_Fines_Desk"])
        );
        let last = &run["results"][3];
        assert_eq!((&last["status"], server::texts(&last["messages"]).as_str()), (&json!("completed"), APPEAL_FILED));
        let receipts = conversation(&server, &last["conversation_id"]).events("handoff").await;
        assert_eq!((&receipts[0]["from"], &receipts[0]["to"]), (&json!("Front_Desk"), &json!("Fines_Desk")));
        assert_eq!(server::texts(&run["handed"]["messages"]), "Why should the fine be lifted?");
    }
}

#[tokio::test]
async fn bad_arguments_are_results_that_name_their_cause_and_start_nothing() {
    let server = Server::with(&library(), None).await;
    let unknown = "conv_00000000000000000000000000000000";
    for (tool, arguments, code) in [
        ("start_conversation", json!({"message": "x".repeat(32_001)}), "message_too_long"),
        ("start_conversation", json!({"user_id": "someone"}), "unknown_field"),
        ("start_conversation", json!({"values": {"member_number": "M-1"}}), "unknown_field"),
        ("start_conversation", json!({"timezone": "Mars"}), "invalid_field"),
        ("hand_off_to_Fines_Desk", json!({"handoff": {"fine_amount": "a lot"}}), "invalid_handoff"),
        ("send_message", json!({"conversation_id": unknown, "message": "hello"}), "not_found"),
        ("send_message", json!({"message": "hello"}), "invalid_field"),
    ] {
        assert_eq!(problem(&call(&server, tool, arguments).await), code, "{tool}");
    }
    let path = "/v1/projects/test/mcp";
    assert_eq!(call_at(&server, path, "hand_off_to_Renewals_Desk", json!({})).await.body["error"]["code"], -32602);
    assert_eq!(call_at(&server, path, "start_conversation", json!({"message": "x".repeat(600_000)})).await.status, 413);
    let without_accept = server.post(path, json!({})).await;
    assert_eq!((without_accept.status, &without_accept.body["code"]), (406, &json!("invalid_mcp_request")));
    assert_eq!(server.list("/v1/conversations").await.len(), 0);
}

#[tokio::test]
async fn a_retry_runs_nothing_again() {
    let server = Server::with(&project(COUNTER), None).await;
    let start = async || call(&server, "start_conversation", json!({"message": "a", "idempotency_key": "first"})).await;
    let first = start().await;
    assert_eq!(start().await, first);
    let id = &first["structuredContent"]["conversation_id"];
    for _ in 0..2 {
        let sent =
            call(&server, "send_message", json!({"conversation_id": id, "message": "b", "idempotency_key": "second"}))
                .await;
        assert_eq!(server::texts(&sent["structuredContent"]["messages"]), "2:b");
    }
}

#[tokio::test]
async fn an_address_with_a_user_reaches_only_their_conversations_and_they_are_erased_with_them() {
    let server = Server::with(&project(COUNTER), None).await;
    let of = async |user: &str, tool, arguments| {
        call_at(&server, &format!("/v1/projects/test/mcp?user_id={user}"), tool, arguments).await.body["result"].take()
    };
    let started = of("ann", "start_conversation", json!({"message": "a"})).await;
    let named = json!({"conversation_id": started["structuredContent"]["conversation_id"]});
    assert_eq!(
        server::texts(&of("ann", "get_conversation", named.clone()).await["structuredContent"]["messages"]),
        "1:a"
    );
    assert_eq!(problem(&of("bob", "get_conversation", named.clone()).await), "not_found");
    assert_eq!(server.delete("/v1/users/ann").await, 204);
    assert_eq!(problem(&of("ann", "get_conversation", named).await), "not_found");
}
