//! Named threads, event webhooks, and the example bridge that uses both.

use baton_privacy::MasterKey;
use baton_router::Role;
use futures::future::join_all;
use reqwest::Method;

use crate::support::process::Process;
use crate::support::server::{Answer, MASTER_KEY, dump, texts};
use crate::support::*;

const PHONE: &str = "+15550100";
const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// Numbers each message, and completes at "bye", after a call to `tool` if there is one.
fn counter(tool: Option<&Mock>, settings: &str) -> baton_abl::Sources {
    let (declared, call, binding) = match tool {
        Some(tool) => {
            ("TOOLS:\n  close() -> object", "CALL: close()", format!("[tools.close]\nurl = \"{}\"", tool.url))
        }
        None => ("", "", String::new()),
    };
    project(&format!(
        r#"
AGENT: Counter
GOAL: "Number each message"
{declared}
ON_START:
  SET: count = 0
  RESPOND: "Hello."
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - IF: input == "bye"
        THEN: leave
      - ELSE:
        SET: count = count + 1
        RESPOND: "{{{{count}}}}:{{{{input}}}}"
  leave:
    REASONING: false
    {call}
    RESPOND: "Goodbye."
    THEN: COMPLETE
---
{binding}
{settings}"#
    ))
}

fn request(server: &Server, thread: &str, body: Value) -> reqwest::RequestBuilder {
    server.request(Method::POST, &format!("/v1/projects/test/threads/{thread}/messages")).json(&body)
}

fn keyed(server: &Server, key: &str, text: &str) -> reqwest::RequestBuilder {
    request(server, PHONE, json!({"text": text})).header("idempotency-key", key)
}

async fn post(server: &Server, text: &str) -> Value {
    let Answer { status, body, .. } = Server::send(request(server, PHONE, json!({"text": text}))).await;
    assert_eq!(status, 200, "{body}");
    body
}

/// What the customer said in each conversation, oldest first.
async fn heard(server: &Server) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for conversation in server.list("/v1/conversations").await {
        let messages =
            server.list(&format!("/v1/conversations/{}/messages", conversation["id"].as_str().unwrap())).await;
        let own = messages.iter().filter(|message| message["role"] == "user");
        all.push(own.map(|message| message["text"].as_str().unwrap().to_owned()).collect());
    }
    all
}

async fn with_webhook(url: &str, sources: impl Fn(&str) -> baton_abl::Sources) -> Server {
    let server = Server::start(None).await;
    server.put("/v1/secrets/signing", json!({"value": SECRET})).await;
    server.deploy(&sources(&format!("[events]\nwebhook = \"{url}\"\nsecret = \"signing\""))).await;
    server
}

#[tokio::test]
async fn a_thread_goes_on_in_a_new_conversation_and_a_retry_runs_in_neither() {
    let server = Server::with(&counter(None, ""), None).await;
    let sent = [("a", "one"), ("b", "bye"), ("c", "two")];
    let mut replies = Vec::new();
    for (key, text) in sent {
        replies.push(Server::send(keyed(&server, key, text)).await.body);
        // Before the next conversation exists.
        assert_eq!(Some(&Server::send(keyed(&server, key, text)).await.body), replies.last());
    }
    let said = Vec::from_iter(replies.iter().map(|reply| texts(&reply["messages"])));
    assert_eq!(said, ["Hello.\n1:one", "Goodbye.", "Hello.\n1:two"]);
    assert_eq!(replies[0]["conversation_id"], replies[1]["conversation_id"]);
    assert_ne!(replies[1]["conversation_id"], replies[2]["conversation_id"]);

    let other = server.replica(Role::Gateway, None).await;
    for ((key, text), reply) in sent.into_iter().zip(replies) {
        assert_eq!(Server::send(keyed(&other, key, text)).await.body, reply);
    }
    assert_eq!(Server::send(keyed(&other, "a", "changed")).await.body["code"], "idempotency_key_reused");
    assert_eq!(heard(&server).await, [vec!["one", "bye"], vec!["two"]]);
}

#[tokio::test]
async fn racing_messages_start_one_conversation_and_each_runs_once() {
    let first = Server::with(&counter(None, ""), None).await;
    let replicas = [first.clone(), first.replica(Role::All, None).await, first.replica(Role::Gateway, None).await];
    let race = async |texts: &[&str]| {
        let copies = texts.iter().enumerate().flat_map(|(place, text)| {
            let body = json!({"text": text, "metadata": {"place": place}});
            let key = format!("{} {place}", texts.len());
            replicas.iter().map(move |replica| request(replica, PHONE, body.clone()).header("idempotency-key", &key))
        });
        let answers = join_all(copies.map(Server::send)).await;
        for same in answers.chunks(replicas.len()) {
            assert!(same.iter().all(|answer| answer.status == 200 && answer.body == same[0].body), "{}", same[0].body);
        }
    };
    race(&["1", "2", "3", "4"]).await;
    assert_eq!(Vec::from_iter(heard(&first).await.iter().map(Vec::len)), [4]);

    race(&["bye", "5", "bye", "6", "bye", "7"]).await;
    let conversations = heard(&first).await;
    let mut all = conversations.concat();
    all.sort();
    assert_eq!(all, ["1", "2", "3", "4", "5", "6", "7", "bye", "bye", "bye"]);
    for conversation in conversations {
        assert!(!conversation[..conversation.len() - 1].contains(&"bye".into()), "{conversation:?}");
    }
}

#[tokio::test]
async fn a_message_that_waits_behind_the_last_turn_moves_to_the_next_conversation() {
    let (tool, backend) =
        (Mock::in_turn([Reply::json(json!({})).held()]).await, Mock::in_turn([Reply::status(200)]).await);
    let server = with_webhook(&backend.url, |settings| counter(Some(&tool), settings)).await;
    let leave = |key, text| Server::send(keyed(&server, key, text).header("prefer", "respond-async"));
    let ended = leave("a", "bye").await;
    tool.received(1).await;
    let release = async {
        eventually("the queue", async || (server.count("SELECT count(*) FROM inbox").await == 2).then_some(())).await;
        tool.release();
    };
    let (moved, ()) = tokio::join!(leave("b", "one more thing"), release);
    assert_eq!((ended.status, moved.status), (202, 202));
    assert_ne!(ended.body["conversation_id"], moved.body["conversation_id"]);
    let delivered = Vec::from_iter(backend.received(4).await.iter().map(|sent| texts(&sent.json["data"]["messages"])));
    assert_eq!(delivered, ["Hello.", "Goodbye.", "Hello.", "1:one more thing"]);
    assert_eq!(leave("b", "one more thing").await.body, moved.body);
    assert_eq!(heard(&server).await, [["bye"], ["one more thing"]]);
}

#[tokio::test]
async fn a_start_that_calls_outside_runs_once_and_one_that_completes_is_the_reply() {
    let tool = Mock::in_turn([Reply::json(json!({}))]).await;
    let abl = r#"AGENT: Shop
GOAL: "Help"
TOOLS:
  hours() -> object
FLOW:
  check:
    REASONING: false
    CALL: hours()
    RESPOND: "We are closed."
    THEN: COMPLETE
"#;
    let server = Server::with(&project(&format!("{abl}---\n[tools.hours]\nurl = \"{}\"", tool.url)), None).await;
    for round in 1..=2 {
        assert_eq!(texts(&post(&server, "hello").await["messages"]), "We are closed.");
        assert_eq!(tool.requests().len(), round);
    }
}

#[tokio::test]
async fn bad_requests_are_refused_and_start_nothing() {
    let server = Server::with(&counter(None, ""), None).await;
    let long = "x".repeat(201);
    for (thread, body, status, code) in [
        (&*long, json!({"text": "hi"}), 422, "invalid_field"),
        (PHONE, json!({"text": " "}), 422, "empty_message"),
        (PHONE, json!({"text": "hi", "timezone": "Mars"}), 422, "invalid_field"),
        (PHONE, json!({"text": "hi", "values": {"unknown": 1}}), 422, "invalid_values"),
        (PHONE, json!({"action": {"id": "yes"}}), 409, "conversation_completed"),
    ] {
        let answer = Server::send(request(&server, thread, body)).await;
        assert_eq!((answer.status, &answer.body["code"]), (status, &json!(code)));
    }
    assert_eq!(server.post("/v1/projects/other/threads/a/messages", json!({"text": "hi"})).await.status, 404);
    assert!(heard(&server).await.is_empty());

    let as_user = |user| Server::send(request(&server, PHONE, json!({"text": "hi", "user_id": user})));
    assert_eq!(as_user("first").await.status, 200);
    assert_eq!(as_user("second").await.body["code"], "thread_has_other_user");
    let token = server.chat().await.token().await;
    assert_eq!(Server::send(keyed(&server.using(&token), "a", "hi")).await.status, 403);
}

#[tokio::test]
async fn a_stream_has_the_greeting_and_names_its_conversation() {
    let server = Server::with(&counter(None, ""), None).await;
    let response = keyed(&server, "a", "one").header("accept", "text/event-stream").send().await.unwrap();
    assert_eq!(post(&server, "two").await["conversation_id"], response.headers()["conversation-id"].to_str().unwrap());
    let events = response.text().await.unwrap();
    assert!(events.split_once("Hello.").unwrap().1.contains("1:one"), "{events}");
}

#[tokio::test]
async fn a_name_is_never_stored_plain_is_one_tenants_own_and_is_erased() {
    let server = Server::with(&counter(None, ""), None).await;
    let neighbour = server.as_tenant("second").await;
    neighbour.deploy(&counter(None, "")).await;
    for (tenant, key, text) in [(&server, "a", "bye"), (&server, "b", "one"), (&neighbour, "b", "own")] {
        let body = json!({"text": text, "user_id": "u1"});
        assert_eq!(Server::send(request(tenant, PHONE, body).header("idempotency-key", key)).await.status, 200);
    }
    assert!(!dump(&server.database).await.contains(&PHONE[1..]));
    assert_eq!(server.count("SELECT count(DISTINCT thread) FROM thread_conversations").await, 2);
    assert_eq!(server.get("/v1/users/u1/export").await.body["conversations"][1]["thread"], PHONE);

    let thread = format!("/v1/projects/test/threads/{PHONE}");
    assert_eq!(server.as_role("chat").await.delete(&thread).await, 403);
    assert_eq!((server.delete(&thread).await, server.delete(&thread).await), (204, 404));
    assert!(heard(&server).await.is_empty());
    assert_eq!(heard(&neighbour).await, [["own"]]);
    assert_eq!(neighbour.delete("/v1/users/u1").await, 204);
    let left = "SELECT (SELECT count(*) FROM thread_conversations) + (SELECT count(*) FROM thread_messages)";
    assert_eq!(server.count(left).await, 0);
    assert_eq!(texts(&post(&server, "again").await["messages"]), "Hello.\n1:again");
}

#[tokio::test]
async fn a_thread_is_found_after_the_master_key_has_changed() {
    let (server, new_key) = (Server::prepared().await, MasterKey::generate_encoded());
    let (mut process, before) = Process::serve(&server, &[]).await;
    before.deploy(&counter(None, "")).await;
    post(&before, "one").await;
    process.stop(nix::sys::signal::Signal::SIGKILL).await;
    server.execute("DELETE FROM replicas").await;
    let store = baton_store::Store::connect(&server.database, 2).await.unwrap();
    let both = MasterKey::parse(&format!("{new_key},{MASTER_KEY}")).unwrap();
    baton_router::rotate_master_key(&store, &both).await.unwrap();
    let (_process, after) = Process::serve(&server, &[("BATON_MASTER_KEY", &new_key)]).await;
    assert_eq!(texts(&post(&after, "two").await["messages"]), "2:two");
}

#[tokio::test]
async fn webhooks_are_retried_in_order_across_a_threads_conversations_and_replicas() {
    let backend = Mock::in_turn([Reply::status(500).held(), Reply::status(200)]).await;
    let server = with_webhook(&backend.url, |settings| counter(None, settings)).await;
    let other = server.replica(Role::All, None).await;
    for (replica, text) in [(&server, "kim@example.org"), (&other, "bye"), (&server, "two"), (&other, "three")] {
        post(replica, text).await;
    }
    assert_eq!(backend.received(1).await.len(), 1);
    backend.release();
    let sent = backend.received(7).await;
    let said = Vec::from_iter(sent.iter().map(|sent| texts(&sent.json["data"]["messages"])));
    assert_eq!(said, ["Hello.", "Hello.", "1:kim@example.org", "Goodbye.", "Hello.", "1:two", "2:three"]);
    let mut ids = Vec::from_iter(sent.iter().map(|sent| sent.header("webhook-id")));
    ids.dedup();
    assert_eq!((ids.len(), &sent[0].bytes), (6, &sent[1].bytes));
    let data = &sent[3].json["data"];
    assert_eq!(
        json!([data["thread"], data["status"], data["turn"], data["is_reply"]]),
        json!([PHONE, "completed", 2, true])
    );
    let owed = async || (server.count("SELECT count(*) FROM event_webhooks").await == 0).then_some(());
    eventually("the last delivery", owed).await;
}

#[tokio::test]
async fn a_deploy_mends_a_wrong_url_and_an_old_turn_is_given_up() {
    let (wrong, right) = (Mock::in_turn([Reply::status(404)]).await, Mock::in_turn([Reply::status(200)]).await);
    let server = with_webhook(&wrong.url, |settings| counter(None, settings)).await;
    let (chat, erased) = (server.chat().await, server.chat().await);
    chat.say("one").await;
    assert_eq!(server.delete(&erased.path("")).await, 204);
    server.execute("UPDATE turns SET at = at - interval '25 hours' WHERE turn = 0").await;
    eventually("the next turn", async || wrong.requests().into_iter().find(|sent| sent.json["data"]["turn"] == 1))
        .await;

    let settings = |secret| format!("[events]\nwebhook = \"{}\"\nsecret = \"{secret}\"", right.url);
    let unsigned = server.post("/v1/projects/test/versions", json!({"files": counter(None, &settings("unset"))})).await;
    assert_eq!(unsigned.body["code"], "unbound");
    server.deploy(&counter(None, &settings("signing"))).await;
    let data = right.received(1).await.remove(0).json["data"].take();
    assert_eq!(json!([data["conversation_id"], data["turn"], data["thread"]]), json!([chat.id, 1, null]));
}

#[tokio::test]
async fn the_twilio_bridge_holds_a_conversation_over_sms_and_whatsapp() {
    let Some(python) = optional_path("SDK_PYTHON") else { return };
    const PUBLIC_URL: &str = "https://bridge.example/twilio";
    let example = repository().join("examples/twilio");
    let sent = || Reply::error(201, json!({"sid": "SM1"}));
    // The second message of a reply fails once, and the first must not be sent again.
    let twilio =
        Mock::in_turn([sent(), sent(), Reply::error(503, json!({"code": 20503, "message": "Away"})), sent()]).await;
    let server = Server::start(None).await;
    let mut command = process::isolated(&python);
    command.arg(example.join("bridge.py")).envs([
        ("BATON_URL", &*server.url),
        ("BATON_API_KEY", &*server.as_role("chat").await.key),
        ("BATON_PROJECT", "test"),
        ("BATON_WEBHOOK_SECRET", SECRET),
        ("TWILIO_ACCOUNT_SID", "AC1"),
        ("TWILIO_AUTH_TOKEN", "token"),
        ("TWILIO_API_URL", &*twilio.url),
        ("TWILIO_WEBHOOK_URL", PUBLIC_URL),
        ("PORT", "0"),
    ]);
    let bridge = Process::spawn(&mut command);
    let address = bridge.line_with("Listening on ").await.replace("Listening on ", "");
    let mut sources = baton::folder::Folder::read(&example).unwrap().sources;
    let settings = sources.get_mut("baton.toml").unwrap();
    *settings = settings.replace("http://127.0.0.1:3000", &address).replace("name = \"twilio\"", "");
    server.put("/v1/secrets/bridge_signing_key", json!({"value": SECRET})).await;
    server.deploy(&sources).await;

    let receive = async |token: &str, sid: &str, channel: &str, text: &str| {
        let (from, to) = (format!("{channel}{PHONE}"), format!("{channel}+15550199"));
        let form = json!({"MessageSid": sid, "From": from, "To": to, "Body": text, "NumMedia": "0", "ToCity": ""});
        let call = json!({"token": token, "signed_url": PUBLIC_URL, "url": format!("{address}/twilio"), "form": form});
        let mut stand_in = process::isolated(&python);
        stand_in.arg(repository().join("crates/baton/tests/peers/twilio_webhook.py"));
        let (_, status, errors) = process::finished(&mut stand_in, &call.to_string()).await;
        assert_eq!(errors, "");
        status.trim().to_owned()
    };
    assert_eq!(receive("another token", "SM0", "", "hello").await, "403");
    let unsigned = Server::at(address.clone(), String::new(), String::new()).post("/baton", json!({})).await;
    assert_eq!(unsigned.status, 403);
    for (sid, text) in [("SM1", "hello"), ("SM2", "2"), ("SM2", "2")] {
        assert_eq!(receive("token", sid, "", text).await, "200", "{}", bridge.output());
    }
    twilio.received(4).await;
    for (sid, text) in [("SM3", "hello"), ("SM4", "3")] {
        assert_eq!(receive("token", sid, "whatsapp:", text).await, "200");
    }
    let case = eventually("a case", async || server.list("/v1/escalations").await.pop()).await;
    let case = format!("/v1/escalations/{}", case["id"].as_str().unwrap());
    server.post(&format!("{case}/claim"), json!({"name": "Front desk"})).await;
    server.post(&format!("{case}/messages"), json!({"text": "Noon & 1 pm are free."})).await;

    let line = |sent: &mock::Request| {
        assert_eq!(sent.uri, "/2010-04-01/Accounts/AC1/Messages.json");
        let form = Value::from_iter(url::form_urlencoded::parse(&sent.bytes).into_owned());
        ["From", "To", "Body"].map(|field| form[field].as_str().unwrap()).join(" ")
    };
    let question = "When will you collect your order?\n\n1. This morning\n2. This afternoon\n3. Another time";
    let (sms, whatsapp) = ("+15550199 +15550100", "whatsapp:+15550199 whatsapp:+15550100");
    assert_eq!(
        Vec::from_iter(twilio.received(7).await.iter().map(line)),
        [
            format!("{sms} {question}"),
            format!("{sms} It will be ready at 2 pm."),
            format!("{sms} See you then."),
            format!("{sms} See you then."),
            format!("{whatsapp} {question}"),
            format!("{whatsapp} I have asked a person to take over."),
            format!("{whatsapp} Noon & 1 pm are free."),
        ]
    );
}

#[tokio::test]
async fn a_first_message_answers_no_question_that_the_customer_has_not_seen() {
    let abl = r#"
AGENT: Claims
GOAL: "Take a claim"
FLOW:
  ask:
    REASONING: false
    RESPOND: "Welcome."
    GATHER:
      - reason:
          PROMPT: "Why are you returning it?"
    THEN: file
  file:
    REASONING: false
    RESPOND: "Filed: {{reason}}"
    THEN: COMPLETE"#;
    let server = Server::with(&project(abl), None).await;
    for first in ["I want to return my shoes", "hello", "can I return these?", "yes"] {
        let said = texts(&post(&server, first).await["messages"]);
        assert!(said.starts_with("Welcome.") && said.ends_with("Why are you returning it?"), "{first}: {said}");
        assert_eq!(said.matches("Why").count(), 1, "{first}: {said}");
        assert_eq!(texts(&post(&server, "They are too small").await["messages"]), "Filed: They are too small");
    }
}
