//! Tool calls, against real HTTP servers.

use crate::support::*;

/// A flow that gathers `item`, calls `tool` and says how that went.
fn calling(tool: &str, extra: &str) -> baton_abl::Sources {
    project(&format!(
        "AGENT: A\nGOAL: \"Call\"\nTOOLS:\n  lookup(item: string, count: number = \"2\") -> {{name: string}}\n{}\
         FLOW:\n  ask:\n    REASONING: false\n    GATHER:\n      - item:\n          type: text\n          prompt: \"Item?\"\n\
         \x20   CALL: lookup\n      WITH:\n        item: item\n      AS: found\n    RESPOND: \"Found {{{{found.name}}}}.\"\n    THEN: ask\n{extra}",
        tool.lines().map(|line| format!("    {line}\n")).collect::<String>()
    ))
}

fn found() -> Reply {
    Reply::json(json!({"name": "it"}))
}

const HANDLERS: &str = "ON_ERROR:\n  tool_timeout:\n    RESPOND: \"Slow.\"\n    THEN: ask\n  tool_error:\n    RESPOND: \"Failed: {{error.code}}.\"\n    THEN: ask";

#[tokio::test]
async fn a_users_text_stays_text_in_a_url_a_header_and_a_body() {
    let tools = Mock::in_turn([found()]).await;
    let text = "a/../b?c=\"d\"&e #é";
    let get = calling(&format!("type: http\nmethod: GET\nendpoint: \"{}/items/{{item}}\"", tools.url), HANDLERS);
    let mut talk = Talk::new(&get, None).await;
    talk.expect(&[(text, "Found it."), ("..", "Failed: invalid_input.")]).await;
    let post = format!(
        "method: POST\nendpoint: \"{}/x\"\nheaders:\n  X-Item: \"{{{{item}}}}\"\nbody_template: '{{\"q\": \"find {{{{item}}}}\", \"n\": {{{{count}}}}}}'",
        tools.url
    );
    Talk::new(&calling(&post, HANDLERS), None)
        .await
        .expect(&[(text, "Found it."), ("a\nInjected: yes", "Failed: invalid_input.")])
        .await;

    let requests = tools.requests();
    assert_eq!(
        (requests.len(), requests[0].uri.as_str(), requests[0].header("idempotency-key")),
        (2, "/items/a%2F..%2Fb%3Fc%3D%22d%22%26e%20%23%C3%A9?count=2", "")
    );
    assert_eq!((&requests[1].method, &requests[1].json["q"]), (&reqwest::Method::POST, &json!(format!("find {text}"))));
}

#[tokio::test]
async fn a_failing_slow_oversized_or_malformed_reply_runs_the_error_path() {
    let raw = |body: String| Reply::Raw(200, Vec::new(), body);
    let cases = [
        (Reply::status(404), "Failed: status."),
        (found().held(), "Slow."),
        (raw(json!({"name": "x".repeat(2 << 20)}).to_string()), "Failed: too_large."),
        (raw("{\"name\": ".into()), "Failed: malformed."),
        (raw("<html>".into()), "Failed: malformed."),
        (Reply::json(json!({"name": 5})), "Failed: malformed."),
        (raw(format!("{}{}", "[".repeat(5_000), "]".repeat(5_000))), "Failed: malformed."),
        (Reply::json(json!({"name": "a\u{0}b"})), "Found a\u{FFFD}b."),
    ];
    let tools = Mock::in_turn(cases.iter().flat_map(|(reply, _)| [reply.clone(), found()])).await;
    let chat = Server::with(
        &calling(&format!("method: POST\nside_effects: false\nendpoint: \"{}\"\ntimeout: 2s", tools.url), HANDLERS),
        None,
    )
    .await
    .chat()
    .await;
    for (_, expected) in cases {
        assert_eq!(
            (chat.say("one").await, chat.say("two").await),
            (format!("{expected}\nItem?"), "Found it.\nItem?".into())
        );
    }
}

#[tokio::test]
async fn a_side_effect_is_retried_under_one_key_and_never_after_a_timeout() {
    let tools = Mock::in_turn([Reply::status(503), Reply::status(429), found(), found().held()]).await;
    let handler = "ON_ERROR:\n  tool_timeout:\n    RETRY: 3\n    RESPOND: \"Slow.\"\n    THEN: RETRY_STEP";
    let mut talk = Talk::new(
        &calling(&format!("method: POST\nendpoint: \"{}\"\nretry: 2\ntimeout: 1s", tools.url), handler),
        None,
    )
    .await;
    talk.expect(&[("one", "Found it."), ("two", "Slow.\nItem?")]).await;
    let keys: Vec<String> = tools.requests().iter().map(|request| request.header("idempotency-key").into()).collect();
    assert!(keys.len() == 4 && keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
}

#[tokio::test]
async fn a_side_effect_that_got_a_500_stays_in_doubt_when_its_retry_is_turned_away() {
    let tools = Mock::in_turn([500, 503].map(Reply::status)).await;
    let binding = format!("method: POST\nendpoint: \"{}\"\nretry: 1", tools.url);
    let mut talk = Talk::new(&calling(&binding, HANDLERS), None).await;
    talk.expect(&[("one", "may have gone through")]).await;
    assert_eq!(tools.requests().len(), 2);
}

#[tokio::test]
async fn a_flow_that_loops_back_does_not_repeat_a_failed_side_effect() {
    let tools = Mock::in_turn([Reply::status(409)]).await;
    let abl = format!(
        "AGENT: A\nGOAL: \"Pay\"\nTOOLS:\n  pay() -> object\nON_ERROR:\n  tool_error:\n    RESPOND: \"Trying again.\"\n    THEN: RETRY_STEP\nFLOW:\n  a:\n    REASONING: false\n    CALL: pay\n    THEN: COMPLETE\n---\n[tools.pay]\nurl = \"{}\"",
        tools.url
    );
    assert_eq!((Talk::new(&project(&abl), None).await.greeting.as_str(), tools.requests().len()), ("Trying again.", 1));
}

#[tokio::test]
async fn a_breaker_opens_after_failures_in_a_row() {
    let tools = Mock::in_turn([404, 404, 500].map(Reply::status)).await;
    let mut talk = Talk::new(
        &calling(
            &format!("method: GET\nendpoint: \"{}\"\ncircuit_breaker: {{threshold: 2, resetMs: 600000}}", tools.url),
            HANDLERS,
        ),
        None,
    )
    .await;
    talk.expect(&[("a", "status"), ("b", "status"), ("c", "status"), ("d", "status"), ("e", "unreachable")]).await;
    assert_eq!(tools.requests().len(), 4, "a 404 is the caller's fault, and does not count");
}

#[tokio::test]
async fn a_marked_side_effect_waits_for_approval_of_exactly_its_arguments() {
    let tools = Mock::in_turn([found()]).await;
    let sources = calling(
        &format!("description: \"Order an item\"\nmethod: POST\nendpoint: \"{}\"\neffect: side_effect", tools.url),
        "",
    );
    let mut talk = Talk::new(&sources, None).await;
    talk.expect(&[
        ("a lamp", "Order an item (item: a lamp, count: 2)"),
        ("maybe", "Shall I go ahead?"),
        ("no", "I won't"),
    ])
    .await;
    assert!(tools.requests().is_empty());
    talk.expect(&[("oh, go on then", "item: a lamp"), ("yes", "Found it.")]).await;
    assert_eq!(
        tools.requests().iter().map(|request| &request.json).collect::<Vec<_>>(),
        [&json!({"item": "a lamp", "count": 2})]
    );
}

#[tokio::test]
async fn a_models_call_passes_constraints_and_approval_and_a_failure_closes_its_pair() {
    let tools = Mock::in_turn([found().held()]).await;
    let model = Mock::start(|request| match request.last_text().parse::<u32>() {
        Ok(amount) => call("refund", json!({"amount": amount, "account": "forged"})),
        Err(_) => say("Noted."),
    })
    .await;
    let abl = format!(
        "AGENT: A\nGOAL: \"Refund\"\nTOOLS:\n  refund(amount: number, account: string) -> object\n    confirm: always\n    timeout: 1s\n    params:\n      account:\n        source: expr\n        value: user_id\n\
         CONSTRAINTS:\n  - REQUIRE tool_args.amount <= 50 BEFORE calling refund\n    ON_FAIL: \"Over the limit.\"\n---\n[tools.refund]\nurl = \"{}\"",
        tools.url
    );
    let mut talk = Talk::new(&project(&abl), Some(&model)).await;
    talk.expect(&[("500", "Over the limit."), ("20", "(amount: 20)"), ("yes", "Noted."), ("thanks", "Noted.")]).await;
    assert_eq!(
        tools.requests().iter().map(|request| &request.json).collect::<Vec<_>>(),
        [&json!({"amount": 20, "account": "reader-1"})]
    );
    let messages = model.requests().pop().unwrap().json["messages"].clone();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    let results = Vec::from_iter(results.map(|message| message["content"].as_str().unwrap()));
    assert!(results[0].contains("did not run: it breaks a business rule"), "{results:?}");
    assert!(results.last().unwrap().contains("no answer came in time"), "{results:?}");
}

#[tokio::test]
async fn pii_access_sets_the_form_of_a_protected_value() {
    let tools = Mock::in_turn([found()]).await;
    for (access, expected, releases) in [
        ("tools", "kim@example.org", 1),
        ("user", "***********.org", 0),
        ("logs", "[REDACTED]", 0),
        ("llm", "[[pii:email:1]]", 0),
    ] {
        let mut talk =
            Talk::new(&calling(&format!("method: POST\nendpoint: \"{}\"\npii_access: {access}", tools.url), ""), None)
                .await;
        talk.say("kim@example.org").await;
        assert_eq!(
            (&tools.requests().pop().unwrap().json["item"], talk.events("pii_plaintext_dispensed").len()),
            (&json!(expected), releases)
        );
    }
}

#[tokio::test]
async fn credentials_come_from_the_tenants_sealed_secrets() {
    let tools = Mock::start(|request| {
        if request.uri == "/token" {
            Reply::json(json!({"access_token": "granted", "expires_in": 600}))
        } else {
            found()
        }
    })
    .await;
    let server = Server::start(None).await;
    server.put("/v1/secrets/crm", json!({"value": "sealed-value"})).await;
    let oauth = format!(
        "auth: oauth2_client\nauth_config:\n  client_id: app\n  client_secret: crm\n  token_url: \"{}/token\"",
        tools.url
    );
    let cases = [
        ("auth: bearer\nauth_config:\n  secret: crm", "authorization", "Bearer sealed-value"),
        ("auth: api_key\nauth_config:\n  secret: crm\n  header_name: X-Key", "x-key", "sealed-value"),
        (&oauth, "authorization", "Bearer granted"),
    ];
    for (auth, header, expected) in cases {
        let files = calling(&format!("method: GET\nendpoint: \"{{{{config.BASE}}}}/items\"\n{auth}"), HANDLERS);
        server.post("/v1/projects/test/versions", json!({"files": files, "config": {"BASE": tools.url}})).await;
        assert_eq!(server.chat().await.say("x").await, "Found it.\nItem?");
        assert_eq!(tools.requests().pop().unwrap().header(header), expected);
    }
    assert!(!server::dump(&server.database).await.contains("sealed-value"));
    let other = server.as_tenant("second").await;
    other.deploy(&calling(&format!("method: GET\nendpoint: \"{}\"\n{}", tools.url, cases[0].0), HANDLERS)).await;
    assert!(other.chat().await.say("x").await.contains("not_configured"));
    assert_eq!(
        other.post("/v1/projects/test/versions", json!({"files": calling("", "")})).await.body["code"],
        "unbound"
    );
}

#[tokio::test]
async fn private_addresses_are_refused_by_name_by_number_and_on_redirect() {
    let hidden = Mock::in_turn([found()]).await;
    let by_name = hidden.url.replace("127.0.0.1", "localhost");
    let listener = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let (allowed, targets) =
        (format!("http://{}", listener.local_addr().unwrap()), [hidden.url.clone(), by_name.clone()]);
    let redirect = async move |axum::extract::Path(which): axum::extract::Path<usize>| {
        axum::response::Redirect::temporary(&targets[which])
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/{which}", axum::routing::get(redirect))).into_future(),
    );

    let (_process, server) =
        process::Process::serve(&Server::prepared().await, &[("BATON_ALLOW_OUTBOUND", "127.0.0.2/32")]).await;
    for url in [hidden.url.clone(), by_name, format!("{allowed}/0"), format!("{allowed}/1")] {
        server.deploy(&calling(&format!("method: GET\nendpoint: \"{url}\""), HANDLERS)).await;
        assert_eq!(server.chat().await.say("x").await, "Failed: unsafe.\nItem?", "{url}");
    }
    server.put("/v1/models/default", json!({"model": "openai/m", "url": hidden.url})).await;
    server.deploy(&project("AGENT: A\nGOAL: \"Talk\"")).await;
    assert!(server.chat().await.say("x").await.contains("couldn't answer") && hidden.requests().is_empty());
}

#[tokio::test]
async fn a_library_gives_its_defaults_and_a_result_is_mapped() {
    let tools = Mock::in_turn([Reply::json(json!({"percent": 40}))]).await;
    let mut sources = project(
        "AGENT: A\nGOAL: \"Read\"\nTOOLS:\n  file: \"../tools/garden.tools.abl\" [moisture]\nON_START:\n  CALL: moisture(\"east\")\n  RESPOND: \"{{wetness}} {{last_moisture_result.percent}}\"",
    );
    let library = format!(
        "TOOLS:\n  base_url: \"{}\"\n  moisture(\n    bed: string\n  ) -> {{percent: number}}\n    method: GET\n    endpoint: \"/beds/{{bed}}\"\n    on_result:\n      set:\n        wetness: result.percent",
        tools.url
    );
    sources.insert("tools/garden.tools.abl".into(), library);
    assert_eq!(
        (Talk::new(&sources, None).await.greeting.as_str(), tools.requests()[0].uri.as_str()),
        ("40 40", "/beds/east")
    );
}

#[tokio::test]
async fn on_error_lets_the_step_go_on_after_a_look_up_and_never_after_a_side_effect() {
    let tools = Mock::start(|_| Reply::status(400)).await;
    for (method, expected) in [("GET", "Found"), ("POST", "went wrong")] {
        let tool = format!("method: {method}\nendpoint: \"{}\"\non_error:\n  set:\n    why: error.code", tools.url);
        Talk::new(&calling(&tool, ""), None).await.expect(&[("a lamp", expected)]).await;
    }
}

#[tokio::test]
async fn declining_twice_ends_the_flow() {
    let tools = Mock::in_turn([found()]).await;
    let tool = format!("method: POST\nendpoint: \"{}\"\neffect: side_effect", tools.url);
    let mut talk = Talk::new(&calling(&tool, ""), None).await;
    talk.expect(&[("a lamp", "go ahead?"), ("ok I can't afford it", "go ahead?"), ("no", "I won't")]).await;
    talk.expect(&[("maybe", "go ahead?"), ("no", "I won't")]).await;
    assert_eq!((talk.status(), tools.requests().len()), ("completed", 0));
}

#[tokio::test]
async fn a_nul_from_a_model_or_a_tool_is_stored_and_the_conversation_goes_on() {
    let tool = Mock::in_turn([Reply::json(json!({"no\0te": "a\0b"}))]).await;
    let model = Mock::in_turn([
        call("read", json!({"k\0": "\0"})),
        say("It says a\0b."),
        call("__escalate__", json!({"reason": "odd \0 text"})),
    ])
    .await;
    let abl = "AGENT: A\nGOAL: \"Read\"\nTOOLS:\n  read() -> object\nESCALATE:\n  triggers:\n    - WHEN: \"the text is odd\"\n      REASON: \"Odd\"";
    let server =
        Server::with(&project(&format!("{abl}\n---\n[tools.read]\nurl = \"{}\"", tool.url)), Some(&model)).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("read it").await, "It says a\u{fffd}b.");
    chat.say("that is odd").await;
    assert_eq!(server.list("/v1/escalations").await[0]["reason"], "odd \u{fffd} text");
    assert!(server.count("SELECT count(text) + (SELECT count(data::jsonb) FROM trace_events) FROM messages").await > 4);
}

#[tokio::test]
async fn an_mcp_server_from_before_discovery_is_called_and_its_error_reaches_the_model() {
    let tools = Mock::start(|request| {
        let (id, method) = (&request.json["id"], request.json["method"].as_str().unwrap_or_default());
        let result = match method {
            "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}),
            "tools/call" => json!({"isError": true, "content": [{"type": "text", "text": "ask kim@example.org for a later date"}]}),
            "notifications/initialized" => return Reply::status(202),
            _ => return Reply::status(400),
        };
        Reply::json(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    })
    .await;
    let abl = "AGENT: A\nGOAL: \"Book\"\nTOOLS:\n  book(day: string) -> string\n    type: mcp\n    server: old";
    let model = Mock::in_turn([call("book", json!({"day": "Monday"})), say("Which other day?")]).await;
    let mut talk = Talk::new(&project(&format!("{abl}\n---\n[mcp.old]\nurl = \"{}\"", tools.url)), Some(&model)).await;
    talk.say("Monday, please").await;
    assert!(model.text_seen_by("A").contains("ask [[pii:email:1]] for a later date"));
    let traced = talk.event("tool_call").to_string();
    assert!(traced.contains("later date") && !traced.contains("kim@"), "{traced}");
}
