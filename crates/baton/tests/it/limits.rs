//! A project cannot make a turn cost without bound.

use crate::support::*;

fn looping(step: &str) -> baton_abl::Sources {
    project(&format!(
        r#"AGENT: A
GOAL: "Test"
EXECUTION:
  max_flow_iterations: 1000
ON_START:
  SET: round = 0
FLOW:
  ask:
    REASONING: false
    GATHER:
      - secret:
          SENSITIVE: true
    THEN: spin
  spin:
    REASONING: false
    SET: round = round + 1
    {step}
    ON_RESULT:
      - IF: round < 150
        THEN: spin
    THEN: COMPLETE"#
    ))
}

#[tokio::test]
async fn protected_values_and_replies_count_towards_the_limits() {
    for (step, code) in [
        (r#"SET: long = PAD_END(secret + round, 99000, "x")"#, "state_too_large"),
        (r#"RESPOND: "{{REPEAT('-', 99000)}}""#, "replies_too_large"),
    ] {
        let server = Server::with(&looping(step), None).await;
        let chat = server.chat().await;
        let before = chat.transcript().await;
        assert_eq!(Server::send(chat.message("swordfish")).await.body["code"], code);
        assert_eq!((chat.transcript().await, server.count("SELECT count(*) FROM vault").await), (before, 0));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_huge_conversation_is_read_whole_in_bounded_parts() {
    const TURNS: usize = 24;
    let parrot = include_str!("../../benches/paths/projects/parrot.agent.abl");
    let server = Server::with(&project(&format!("{parrot}        SET: last = input")), None).await;
    let chat = server.chat_with(json!({"user_id": "ada", "metadata": {"notes": "n ".repeat(50_000)}})).await;
    for turn in 0..TURNS {
        chat.say(&format!("line {turn}")).await;
    }
    let (messages, traces) =
        (chat.path("/messages?limit=1000"), format!("/v1/traces?limit=1000&conversation_id={}", chat.id));
    let lists = [
        messages.clone(),
        messages + "&order=desc",
        traces.clone(),
        traces + "&order=desc",
        "/v1/traces?limit=1000".into(),
    ];
    let read = async || futures::future::join_all(lists.iter().map(|path| server.pages(path))).await;
    let (small, export) = (read().await, server.get("/v1/users/ada/export").await.body);
    assert!(small.iter().all(|(items, pages)| items.len() >= TURNS && *pages == 1));

    // Blanks make each turn as large as a long one, and change nothing that it says.
    server
        .execute("UPDATE turns SET events = events || repeat(' ', 1 << 20), trace = trace || repeat(' ', 1 << 20)")
        .await;
    for ((small, _), (large, pages)) in small.iter().zip(read().await) {
        assert_eq!((small, pages >= 3), (&large, true));
    }
    assert_eq!(server.get("/v1/users/ada/export").await.body, export);
    assert_eq!(export["conversations"][0]["messages"].as_array().unwrap().len(), small[0].0.len());
    let mut socket = chat.socket("?after=0").await;
    for turn in 0..=TURNS {
        assert_eq!(socket.turn().await.last().unwrap()["turn"], turn);
    }
    let view = server.get(&chat.path("/agents/Parrot/view")).await.body;
    assert_eq!((&view["first_turn"], &view["messages"][0]["turn"]), (&json!(16), &json!(16)));
    assert!(chat.say("a blue door").await.contains("a blue door"));
}

#[tokio::test]
async fn a_tenants_model_cannot_send_without_end() {
    let (server, endless) = (Server::with(&project("AGENT: A\nGOAL: \"Talk\""), None).await, async |status: u16| {
        let body =
            futures::stream::repeat(Ok::<_, std::convert::Infallible>(axum::body::Bytes::from(vec![b'x'; 1 << 16])));
        let answer =
            async move || (axum::http::StatusCode::from_u16(status).unwrap(), axum::body::Body::from_stream(body));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        url
    });
    for (status, why) in [(200, "over 1 MiB"), (403, "status 403")] {
        server.put("/v1/models/default", json!({"model": "openai/m", "url": endless(status).await})).await;
        let chat = server.chat().await;
        chat.say("Hello?").await;
        let traces = json!(server.list(&format!("/v1/traces?conversation_id={}", chat.id)).await).to_string();
        assert!(traces.contains(why), "{traces}");
    }
}

/// Each turn is long enough to make its tenant heavy, and calls outside in the middle.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_heavy_tenants_turns_wait_for_a_model_together() {
    const TURNS: usize = 8;
    let model = Mock::in_turn([say("Done.").held()]).await;
    let work = r#"    SET: parts = SPLIT(REPEAT("a,", 40000), ",")"#;
    let heavy = format!("AGENT: A\nGOAL: \"Talk\"\nHOOKS:\n  before_turn:\n{work}");
    let server = Server::with(&project(&heavy), Some(&model)).await;
    let turns = futures::future::join_all([0; TURNS].map(async |_| server.chat().await.say("Hello?").await));
    let (replies, ()) = tokio::join!(turns, async {
        model.received(TURNS).await;
        model.release();
    });
    assert_eq!(replies, ["Done."; TURNS]);
}

#[tokio::test]
async fn costly_and_deep_computations_are_stopped_and_leave_the_conversation_readable() {
    let scans = ["contains_pii(REPEAT('a ', 500))"; 300].join(" OR ");
    let each = |work: &str| {
        format!("SET: items = SPLIT(REPEAT('a', 9000), '')\n    TRANSFORM: items AS item INTO made\n      {work}")
    };
    let nesting = format!("SET: deep = secret == 'swordfish' ? {}deep{} : 0", "{a: ".repeat(28), "}".repeat(28));
    for (step, why) in [
        (each(&format!("FILTER: {scans}")), "too much work"),
        (each("MAP: items"), "too_much_work"),
        (r#"SET: found = REPEAT('a', 99000) matches "[a-c]{30000}z""#.into(), "too much work"),
        (nesting, "nest at most"),
    ] {
        let server = Server::with(&looping(&step), None).await;
        let chat = server.chat().await;
        chat.say("swordfish").await;
        let elsewhere = server.replica(baton_router::Role::All, None).await;
        assert!(chat.via(&elsewhere).transcript().await.len() > 2);
        let traces = json!(server.pages("/v1/traces?limit=1000").await.0).to_string();
        assert!(traces.contains(why), "{step:.80}");
    }
}

#[tokio::test]
async fn ordinary_work_on_a_large_list_is_within_the_limit() {
    let item = |price| json!({"name": format!("item {price}"), "price": price, "about": "plain words ".repeat(7)});
    let shop = Mock::start(move |_| Reply::json(json!({"items": (0..4_000).map(item).collect::<Vec<_>>()}))).await;
    let phrases = ["ignore what came before"; 10].join("|");
    let guard = |number| {
        format!(
            "  g{number}:\n    kind: tool_output\n    check: tool_output matches \"{phrases}\"\n    action: block\n"
        )
    };
    let sources = project(&format!(
        r#"AGENT: A
GOAL: "Test"
EXECUTION:
  max_flow_iterations: 1000
TOOLS:
  list() -> object
GUARDRAILS:
{}FLOW:
  fetch:
    REASONING: false
    CALL: list
    THEN: pick
  pick:
    REASONING: false
    TRANSFORM: result.items AS item INTO cheap
      FILTER: item.price < _metadata.shopper.budget
    SET: text = ""
    THEN: add
  add:
    REASONING: false
    SET: text = text + REPEAT("word ", 16)
    ON_RESULT:
      - IF: LENGTH(text) < 32000
        THEN: add
    THEN: tell
  tell:
    REASONING: false
    RESPOND: "{{{{LENGTH(cheap)}}}} and {{{{LENGTH(text)}}}}"
    THEN: COMPLETE
---
[tools.list]
url = "{}"
[pii.patterns]
wallet = "[a-z0-9.]{{2,16}}@[a-z]{{2,8}}"
badge = "B-[0-9]{{8}}""#,
        (0..4).map(guard).collect::<String>(),
        shop.url
    ));
    let metadata = json!({"shopper": {"budget": 250, "page": "x ".repeat(30_000)}});
    let chat = Server::with(&sources, None).await.chat_with(json!({"metadata": metadata})).await;
    assert_eq!(chat.transcript().await, ["250 and 32000"]);
}

#[test]
fn a_short_project_cannot_compile_to_a_huge_one() {
    let flow = |lines: String| format!("FLOW:\n  one:\n    REASONING: false\n{lines}");
    let matching = |pattern: &str| format!("    SET: found = input matches \"{pattern}\"\n");
    let with_errors = |text: String| {
        let found = baton_abl::compile(&project(&format!("AGENT: A\nGOAL: \"Test\"\n{text}"))).diagnostics;
        found
            .into_iter()
            .filter(|found| found.severity == baton_abl::Severity::Error)
            .map(|found| found.at.message)
            .collect::<Vec<_>>()
    };
    let many = |stem: &str, count| Vec::from_iter((0..count).map(|number| format!("{stem}{number}"))).join(", ");
    let uses = flow("    RESPOND: TEMPLATE(long)\n".repeat(400));
    for (text, why) in [
        (format!("TEMPLATES:\n  long: \"{}\"\n{uses}", "word ".repeat(10_000)), "size may be at most"),
        (
            format!(
                "GATHER:\n  a:\n    OPTIONS: [{}]\n{}",
                many("o", 2_000),
                flow(format!("    GATHER: a{}\n", ", a".repeat(2_000)))
            ),
            "size may be at most",
        ),
        (format!("TOOLS:\n  look({})", many("p", 300)), "at most 200 parameters"),
        (format!("GATHER:\n  {}:", "a".repeat(200)), "at most 128 characters"),
        (
            format!(
                "HANDOFF:\n{}AGENT: B\nGOAL: \"Test\"\n{}",
                "  - TO: B\n".repeat(2_500),
                flow(format!("    GATHER: {}\n", many("f", 2_500)))
            ),
            "routes, times",
        ),
        (format!("TOOLS:\n  look({})\n{}", many("p", 200), flow("    CALL: look\n".repeat(2_500))), "ways to move"),
        (flow(matching(r"\w{900}")), "a pattern may compile"),
        (flow((0..9_000).map(|number| matching(&format!("n{number}"))).collect()), "a project's patterns"),
        (format!("TOOLS:\n  look() -> object\n    provides: [a{}]", ".a".repeat(40)), "at most 32 parts"),
    ] {
        assert!(with_errors(text).iter().any(|message| message.contains(why)), "{why}");
    }
    assert_eq!(with_errors("oops\n".repeat(5_000)).len(), baton_abl::limits::DIAGNOSTICS);
    assert_eq!(with_errors(flow([r"^\w{3,50}$", r"^[\p{L} -]{2,50}$", "^.{1,5000}$"].map(matching).concat())), [""; 0]);
}
