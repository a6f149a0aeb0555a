//! Request ids, and what the log says of a request.

use reqwest::Method;

use crate::support::process::Process;
use crate::support::server::Answer;
use crate::support::*;

fn id_of(answer: &Answer) -> &str {
    answer.headers["x-request-id"].to_str().unwrap()
}

/// Some fields of the first log line that holds `text`.
async fn logged<const N: usize>(process: &Process, text: &str, fields: [&str; N]) -> Value {
    let line: Value = serde_json::from_str(&process.line_with(text).await).unwrap();
    fields.iter().map(|field| line[field].clone()).collect()
}

#[tokio::test]
async fn every_response_has_an_id_of_its_own_and_a_problem_repeats_it() {
    let server = Server::with(&library(), None).await;
    let mut seen = std::collections::HashSet::new();
    for (request, status) in [
        (server.request(Method::GET, "/healthz"), 200),
        (server.request(Method::GET, "/v1/conversations"), 200),
        (server.request(Method::OPTIONS, "/v1/conversations/a/messages").header("origin", "https://a.example"), 204),
        (server.using("wrong").request(Method::GET, "/v1/conversations"), 401),
        (server.request(Method::GET, "/nowhere"), 404),
        (server.request(Method::DELETE, "/healthz"), 405),
        (server.request(Method::POST, "/v1/conversations").body("{"), 400),
    ] {
        let answer = Server::send(request).await;
        assert_eq!(answer.status, status);
        assert!(seen.insert(id_of(&answer).to_owned()));
        assert_eq!(answer.body["request_id"].as_str(), (status >= 400).then(|| id_of(&answer)));
    }
}

#[tokio::test]
async fn a_load_balancers_id_is_kept_and_free_text_is_not() {
    let server = Server::start(None).await;
    for (sent, is_kept) in [("9f1c-edge_7.a", true), ("my card is 4111", false), ("", false), (&"a".repeat(129), false)]
    {
        let answer = Server::send(server.request(Method::GET, "/nowhere").header("x-request-id", sent)).await;
        assert_eq!((id_of(&answer) == sent, answer.body["request_id"].as_str()), (is_kept, Some(id_of(&answer))));
    }
}

#[tokio::test]
async fn a_500_is_logged_with_its_request_tenant_and_trace_and_no_other_request_is() {
    let (process, server) =
        Process::serve(&Server::prepared().await, &[("RUST_LOG", "error,baton::commands=info")]).await;
    server.deploy(&library()).await;
    let chat = server.chat().await;
    server.execute("ALTER TABLE turns ADD CONSTRAINT broken CHECK (false) NOT VALID").await;
    let parent = format!("00-{}-{}-01", "a".repeat(32), "b".repeat(16));
    let answer = Server::send(chat.message("I want to renew a loan").header("traceparent", parent)).await;
    assert_eq!((answer.status, &answer.body["request_id"]), (500, &json!(id_of(&answer))));
    assert_eq!(
        logged(&process, id_of(&answer), ["level", "tenant", "method", "route", "trace_id"]).await,
        json!(["ERROR", "first", "POST", "/v1/conversations/{id}/messages", "a".repeat(32)])
    );
    assert!(process.line_with(id_of(&answer)).await.contains("broken"));

    let mut socket = chat.socket("").await;
    socket.send(json!({"type": "message", "text": "I want to renew a loan"})).await;
    assert_eq!(logged(&process, "/ws", ["level", "tenant"]).await, json!(["ERROR", "first"]));
    assert_eq!(process.output().matches("request_id").count(), 2, "{}", process.output());
}

#[tokio::test]
async fn the_access_log_leads_to_the_trace_and_holds_nothing_that_a_client_wrote() {
    let (process, server) = Process::serve(&Server::prepared().await, &[("BATON_ACCESS_LOG", "1")]).await;
    server.deploy(&library()).await;
    let chat = server.chat().await;
    let token = chat.token().await;
    let answer = Server::send(chat.message("I want to renew a loan, member M-1 hush")).await;
    let line = logged(&process, id_of(&answer), ["tenant", "route", "status", "trace_id", "duration_ms"]).await;
    assert_eq!(json!([line[0], line[1], line[2]]), json!(["first", "/v1/conversations/{id}/messages", 200]));
    assert_eq!(line[3], server.list("/v1/traces?type=handoff").await[0]["trace_id"]);
    assert!(line[4].is_f64());

    for path in [&format!("/v1/conversations?q=hush&token={token}"), "/v1/users/hush/export", "/hush"] {
        Server::send(server.request(Method::GET, path).header("user-agent", "hush").header("x-request-id", "hush!"))
            .await;
    }
    Server::send(server.request(Method::from_bytes(b"hush").unwrap(), "/healthz")).await;
    let refused = server.using("hush").get("/v1/conversations").await;
    assert_eq!(
        logged(&process, id_of(&refused), ["status", "code", "tenant"]).await,
        json!([401, "unauthorized", null])
    );
    let log = process.output();
    assert!(["hush", &token, &server.key].iter().all(|secret| !log.contains(secret)), "{log}");
}

#[tokio::test]
async fn what_a_turn_logs_away_from_its_request_names_its_trace() {
    let model = Mock::in_turn([Reply::status(401)]).await;
    let settings = [("BATON_MODEL", "openai/scripted"), ("BATON_MODEL_URL", &model.url)];
    let (process, server) = Process::serve(&Server::prepared().await, &settings).await;
    server.deploy(&project("AGENT: A\nGOAL: \"Answer\"")).await;
    let chat = server.chat().await;
    Server::send(chat.message("When do you open?")).await;
    let last = server.list(&format!("/v1/traces?conversation_id={}", chat.id)).await.pop().unwrap();
    assert_eq!(
        logged(&process, "a model call failed", ["tenant", "conversation", "trace_id"]).await,
        json!(["first", chat.id, last["trace_id"]])
    );
}
