use baton_router::Role;
use reqwest::Method;

use crate::support::*;

const APPEAL: [&str; 4] = ["I want to appeal a fine", "It's M-1234", "$12.50", "The book was returned on time"];

async fn appeal(chat: &Chat) {
    for text in APPEAL {
        chat.say(text).await;
    }
}

#[tokio::test]
async fn a_conversation_is_handed_off_and_leaves_a_receipt() {
    let server = Server::with(&library(), None).await;
    let chat = server.chat().await;
    assert!(chat.greeting.starts_with("Welcome to the library"));
    assert_eq!(chat.say(APPEAL[0]).await, "What is your member number?");
    assert_eq!(chat.say(APPEAL[1]).await, "How much is the fine?");
    let handed = Server::send(chat.message(APPEAL[2])).await.body;
    assert_eq!(
        handed,
        json!({"turn": 3, "agent": "Fines_Desk", "status": "active", "messages": [{"role": "assistant", "agent": "Fines_Desk", "text": "Why should the fine be lifted?"}]})
    );
    assert_eq!(chat.say(APPEAL[3]).await, "Your appeal against the fine of $12.50 is filed for member M-1234.");
    assert_eq!(chat.say("one more thing").await, "This conversation has been completed.");

    let context = json!({"handoff_from": "Front_Desk", "member_number": "M-1234", "fine_amount": 12.5, "_handoff_summary": "Member M-1234 appeals a fine of 12.5."});
    let receipt = json!({
        "from": "Front_Desk", "to": "Fines_Desk", "context": context, "returnExpected": false, "reasonCode": "handoff_permanent",
        "condition": "intent.category == \"appeal_fine\"", "decidedBy": "classifier", "workingData": [], "blankVariables": [],
        "history": {"mode": "summary_only", "resolved": "summary_only", "sent": 0, "withheld": 6}, "withheld": [{"key": "late_returns", "reason": "hidden"}],
    });
    assert_eq!(chat.events("handoff").await, [receipt]);

    let mut connection = <sqlx::PgConnection as sqlx::Connection>::connect(&server.database).await.unwrap();
    let in_sql =
        "SELECT (SELECT count(*) FROM messages), (SELECT data ->> 'to' FROM trace_events WHERE type = 'handoff')";
    assert_eq!(
        sqlx::query_as::<_, (i64, String)>(in_sql).fetch_one(&mut connection).await.unwrap(),
        (11, "Fines_Desk".into())
    );
}

#[tokio::test]
async fn a_socket_on_any_replica_resumes_with_every_event_once() {
    let first = Server::with(&library(), None).await;
    let (second, chat) = (first.replica(Role::All, None).await, first.chat().await);
    let mut socket = chat.socket("").await;
    let seen = socket.say(APPEAL[0]).await;
    assert_eq!(
        seen[1],
        json!({"seq": 4, "cursor": seen[1]["cursor"], "type": "message", "role": "assistant", "agent": "Front_Desk", "text": "What is your member number?"})
    );
    drop(socket);
    chat.say(APPEAL[1]).await;

    let mut socket = chat.via(&second).socket("?after=4").await;
    let mut events = [socket.turn().await, socket.turn().await].concat();
    chat.say(APPEAL[2]).await;
    events.extend(socket.turn().await);
    assert_eq!(events.iter().map(|event| event["seq"].as_i64().unwrap()).collect::<Vec<_>>(), Vec::from_iter(5..=12));
    assert_eq!(
        events[5],
        json!({"seq": 10, "cursor": events[5]["cursor"], "type": "agent_changed", "from": "Front_Desk", "to": "Fines_Desk"})
    );

    socket.send(json!({"type": "message", "text": " ", "id": "blank"})).await;
    let error = socket.next().await;
    assert_eq!((&error["code"], &error["id"]), (&json!("empty_message"), &json!("blank")));
    assert_eq!(socket.say(APPEAL[3]).await.last().unwrap()["status"], "completed");
}

#[tokio::test]
async fn sse_resumes_from_the_last_event_id() {
    let chat = Server::with(&library(), None).await.chat().await;
    let one_turn =
        chat.message(APPEAL[0]).header("accept", "text/event-stream").send().await.unwrap().text().await.unwrap();
    let ids =
        |stream: &str| Vec::from_iter(stream.lines().filter_map(|line| line.strip_prefix("id: ")).map(String::from));
    let sent = ids(&one_turn);
    assert_eq!(sent.len(), 3);
    assert!(sent.iter().all(|id| one_turn.contains(&format!(r#""cursor":"{id}""#))), "{one_turn}");

    chat.say(APPEAL[1]).await;
    for last in [sent[0].as_str(), "3"] {
        let request = chat.server.request(Method::GET, &chat.path("/events")).header("last-event-id", last);
        let mut stream = request.send().await.unwrap();
        let mut text = String::new();
        while !text.contains(r#""seq":8"#) {
            text += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
        }
        let resumed = ids(&text);
        assert_eq!((&resumed[..3], resumed.len()), (&sent[..], 6), "after {last}");
    }
    assert_eq!(chat.server.get(&chat.path("/events?after=99")).await.body["code"], "invalid_cursor");
}

#[tokio::test]
async fn an_idempotency_key_runs_its_message_once() {
    let first = Server::with(&library(), None).await;
    let (second, chat) = (first.replica(Role::All, None).await, first.chat().await);
    let send = async |server: &Server, text| {
        Server::send(chat.via(server).message(text).header("idempotency-key", "once")).await
    };
    let (one, other) = tokio::join!(send(&first, APPEAL[0]), send(&second, APPEAL[0]));
    assert_eq!((one.status, &one.body), (200, &other.body));
    chat.say(APPEAL[1]).await;
    assert_eq!(send(&first, APPEAL[0]).await.body, one.body);
    let different = send(&second, "something else").await;
    assert_eq!((different.status, &different.body["code"]), (422, &json!("idempotency_key_reused")));
    assert_eq!(chat.transcript().await.len(), 5);
}

#[tokio::test]
async fn bad_input_names_its_cause_and_stores_nothing() {
    let chat = Server::with(&library(), None).await.chat().await;
    // The other tables are written in the background.
    let tables = ["conversations", "turns", "inbox", "vault", "journal"];
    let stored = async || server::rows_of(&chat.server.database, &tables).await;
    let before = stored().await;
    let cases = [
        (r#"{"text": "#.to_owned(), 400, "malformed_json"),
        (r#"["hello"]"#.into(), 400, "malformed_json"),
        (r#"{"txet": "hi"}"#.into(), 422, "unknown_field"),
        (r#"{"text": 5}"#.into(), 422, "invalid_field"),
        (r#"{"text": " \n"}"#.into(), 422, "empty_message"),
        (r#"{"text": "a\u0000b"}"#.into(), 400, "nul_character"),
        (r#"{"action": {"id": "none"}}"#.into(), 422, "unknown_action"),
        (json!({"text": "é".repeat(32_001)}).to_string(), 413, "message_too_long"),
        (json!({"text": "a".repeat(600_000)}).to_string(), 413, "body_too_large"),
    ];
    for (body, status, code) in cases {
        let answer = Server::send(chat.server.request(Method::POST, &chat.path("/messages")).body(body)).await;
        assert_eq!((answer.status, answer.body["code"].as_str()), (status, Some(code)));
        assert_eq!(answer.headers["content-type"], "application/problem+json");
    }
    for new in [
        json!({"project": "test", "metadata": {"a\u{0}": 1}}),
        json!({"project": "test", "values": {"unknown": 1}}),
        json!({"project": "test", "timezone": "Mars"}),
    ] {
        assert!([400, 422].contains(&chat.server.post("/v1/conversations", new).await.status));
    }
    assert_eq!(chat.server.get("/v1/traces?agent=%00").await.status, 400);
    assert_eq!(stored().await, before);

    chat.say(r"the escape \u0000, spelled out").await;
    chat.say(&"é".repeat(32_000)).await;
    assert_eq!(chat.transcript().await[1], r"the escape \u0000, spelled out");
}

#[tokio::test]
async fn a_conversation_stays_on_its_version_and_a_broken_deploy_changes_nothing() {
    let version = |reply: &str| {
        project(&format!("AGENT: A\nGOAL: \"Reply\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"{reply}\""))
    };
    let first = Server::with(&version("one"), None).await;
    let second = first.replica(Role::All, None).await;
    let old = second.chat().await;
    assert_eq!(first.deploy(&version("two")).await["version"], 2);
    let refused = first.post("/v1/projects/test/versions", json!({"files": version("{{#if x}}")})).await;
    assert_eq!(
        (refused.status, &refused.body["diagnostics"][0]["code"], &refused.body["diagnostics"][0]["line"]),
        (422, &json!("INVALID_TEMPLATE"), &json!(5))
    );
    assert_eq!(second.chat().await.say("hi").await, "two");
    assert_eq!(old.say("hi").await, "one");
    assert_eq!(first.list("/v1/conversations?version=1&status=completed").await[0]["id"], old.id);
}

#[tokio::test]
async fn traces_are_filtered_and_paged() {
    let server = Server::with(&library(), None).await;
    let (appealing, renewing) =
        (server.chat_with(json!({"user_id": "u-1"})).await, server.chat_with(json!({"user_id": "u-2"})).await);
    appeal(&appealing).await;
    let (between, trace_id) =
        (chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true), "4bf92f3577b34da6a3ce929d0e0e4736");
    Server::send(
        renewing
            .message("I want to renew a loan, member M-7")
            .header("traceparent", format!("00-{trace_id}-00f067aa0ba902b7-01")),
    )
    .await;

    let all = server.list("/v1/traces").await;
    type Matches<'a> = &'a dyn Fn(&Value) -> bool;
    let filters: [(String, Matches); 9] = [
        ("type=handoff".into(), &|event| event["type"] == "handoff"),
        ("to=Renewals_Desk&type=handoff".into(), &|event| {
            event["type"] == "handoff" && event["data"]["to"] == "Renewals_Desk"
        }),
        ("type=handoff_completed&outcome=success".into(), &|event| event["type"] == "handoff_completed"),
        ("agent=Fines_Desk".into(), &|event| event["agent"] == "Fines_Desk"),
        ("user_id=u-1".into(), &|event| event["conversation_id"] == appealing.id),
        (format!("conversation_id={}", renewing.id), &|event| event["conversation_id"] == renewing.id),
        (format!("trace_id={trace_id}"), &|event| event["conversation_id"] == renewing.id && event["turn"] == 1),
        (format!("since={between}"), &|event| event["trace_id"] == trace_id),
        (format!("until={between}&project=test&version=1"), &|event| event["trace_id"] != trace_id),
    ];
    for (filter, matches) in filters {
        let expected: Vec<Value> = all.iter().filter(|event| matches(event)).cloned().collect();
        assert!(!expected.is_empty() && expected.len() < all.len(), "{filter}");
        for order in ["asc", "desc"] {
            let (mut found, mut cursor) = (Vec::new(), String::new());
            loop {
                let page = server.get(&format!("/v1/traces?{filter}&order={order}&limit=2{cursor}")).await.body;
                found.extend(page["data"].as_array().unwrap().clone());
                let Some(next) = page["next_cursor"].as_str() else { break };
                cursor = format!("&cursor={next}");
            }
            if order == "desc" {
                found.reverse();
            }
            assert_eq!(found, expected, "{filter} {order}");
        }
    }
    assert!(server.list("/v1/traces?version=2").await.is_empty());
}

#[tokio::test]
async fn a_cursor_never_passes_a_turn_that_has_yet_to_commit() {
    let server = Server::with(&library(), None).await;
    server.chat().await;
    let cursor = server.list("/v1/traces").await.pop().unwrap()["cursor"].as_str().unwrap().to_owned();
    let mut slow = <sqlx::PgConnection as sqlx::Connection>::connect(&server.database).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT FROM conversations FOR NO KEY UPDATE").execute(&mut slow).await.unwrap();
    let later = server.chat().await;
    assert!(server.list(&format!("/v1/traces?cursor={cursor}")).await.is_empty());
    assert_eq!(later.events("dsl_set").await.len(), 1);
    sqlx::raw_sql("COMMIT").execute(&mut slow).await.unwrap();
    assert_eq!(server.list(&format!("/v1/traces?cursor={cursor}")).await[0]["conversation_id"], later.id);
}

#[tokio::test]
async fn a_backend_updates_values_in_order_with_turns_and_a_transcript_pages() {
    let gate = "AGENT: A\nGOAL: \"Greet\"\nMEMORY:\n  session:\n    - tier\n      TYPE: string\nFLOW:\n  a:\n    REASONING: false\n    ON_INPUT:\n      - ELSE:\n        RESPOND: \"{{tier}} {{_metadata.page}}\"";
    let chat = Server::with(&project(gate), None)
        .await
        .chat_with(json!({"values": {"tier": "basic"}, "metadata": {"page": "home"}}))
        .await;
    assert_eq!(chat.say("1").await, "basic home");
    let patch =
        async |body: Value| Server::send(chat.server.request(Method::PATCH, &chat.path("")).json(&body)).await.status;
    assert_eq!(
        (patch(json!({"values": {"tier": "gold"}})).await, patch(json!({"values": {"tier": 5}})).await),
        (200, 422)
    );
    assert_eq!(chat.say("2").await, "gold home");

    let newest = chat.server.get(&chat.path("/messages?order=desc&limit=3")).await.body;
    let rest = chat
        .server
        .get(&chat.path(&format!("/messages?order=desc&cursor={}", newest["next_cursor"].as_str().unwrap())))
        .await
        .body;
    assert_eq!(
        (server::texts(&newest["data"]), server::texts(&rest["data"])),
        ("gold home\n2\nbasic home".into(), "1".into())
    );
}

#[tokio::test]
async fn an_idempotency_key_starts_one_conversation() {
    let tools = Mock::in_turn([Reply::json(json!({}))]).await;
    let calling = format!(
        "AGENT: A\nGOAL: \"Test\"\nTOOLS:\n  note() -> object\nON_START:\n  CALL: note()\n  RESPOND: \"Welcome\"\n---\n[tools.note]\nurl = \"{}\"",
        tools.url
    );
    for sources in [library(), project(&calling)] {
        let server = Server::with(&sources, None).await;
        let start = |body: Value| {
            Server::send(server.request(Method::POST, "/v1/conversations").header("idempotency-key", "k").json(&body))
        };
        let mut answers = futures::future::join_all([0; 4].map(|_| start(json!({"project": "test"})))).await;
        answers.push(start(json!({"project": "test"})).await);
        assert!(answers.iter().all(|answer| (answer.status, &answer.body) == (201, &answers[0].body)));
        assert!(server::texts(&answers[0].body["messages"]).starts_with("Welcome"));
        for other in [json!({"project": "test", "user_id": "u"}), json!({"project": "test", "language": "fr"})] {
            assert_eq!(start(other).await.body["code"], "idempotency_key_reused");
        }
        assert_eq!(server.count("SELECT count(*) FROM turns").await, 1);
    }
    assert_eq!(tools.requests().len(), 1);
}

#[tokio::test]
async fn odd_times_get_an_answer() {
    let server = Server::with(&library(), None).await;
    for path in
        ["traces?since=-5000-01-01T00:00:00Z", "usage?step=day&since=-5000-01-01T00:00:00Z&until=-5000-01-09T00:00:00Z"]
    {
        assert_eq!(server.get(&format!("/v1/{path}")).await.body["code"], "invalid_query");
    }
}
