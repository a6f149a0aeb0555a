//! `ASYNC: true`.

use baton_router::Role;

use super::*;
use crate::support::process::Process;

const ASYNC_REST: &str = "PROTOCOL: rest\n    ASYNC: true\n    TIMEOUT: 2d";
const WORKING: &str = "I'm working on that, and will write here as soon as I have an answer.";

#[derive(Clone)]
struct Callback {
    server: Server,
    path: String,
}

impl Callback {
    /// From the `url` and the `token` that an agent was given.
    fn new(server: &Server, given: &Value) -> Callback {
        let path = given["url"].as_str().unwrap().strip_prefix(&server.url).unwrap().into();
        Callback { server: server.using(given["token"].as_str().unwrap()), path }
    }

    async fn post(&self, body: Value) -> u16 {
        self.server.post(&self.path, body).await.status
    }
}

/// A conversation whose remote agent is at work.
async fn waiting(server: &Server, agent: &Mock) -> (Chat, Callback) {
    let chat = server.chat().await;
    assert_eq!(chat.say("my parcel").await, WORKING);
    (chat, Callback::new(server, &agent.requests().pop().unwrap().json["callback"]))
}

async fn working_agent() -> Mock {
    Mock::in_turn([Reply::Raw(202, Vec::new(), String::new())]).await
}

#[tokio::test]
async fn the_customer_can_write_meanwhile_and_a_callback_counts_once_on_any_replica() {
    let agent = Mock::in_turn([answer("working", ""), answer("working", "Noted."), Reply::status(500)]).await;
    let server = Server::with(&front_desk(&agent.url, ASYNC_REST, ""), None).await;
    let (chat, callback) = waiting(&server, &agent).await;
    assert_eq!(chat.say("it is blue").await, "Noted.");
    assert!(chat.say("any news?").await.ends_with(WORKING));

    let gateway = server.replica(Role::Gateway, None).await;
    let elsewhere = Callback { server: gateway.using(&callback.server.key), ..callback.clone() };
    for _ in 0..2 {
        assert_eq!(callback.post(json!({"status": "working", "text": "It has left the depot."})).await, 202);
    }
    let other = json!({"status": "complete", "text": "Found it.", "values": {"eta": "Friday"}, "attempt": 2});
    let statuses = tokio::join!(callback.post(found()), elsewhere.post(found()), elsewhere.post(other));
    assert!(<[u16; 3]>::from(statuses).iter().all(|status| [202, 409].contains(status)), "{statuses:?}");
    let said = transcript_ending(&chat, "It arrives on Friday.").await;
    assert_eq!(said[said.len() - 4..], [WORKING, "It has left the depot.", "Found it.", "It arrives on Friday."]);
    eventually("a refusal", async || (callback.post(found()).await == 409).then_some(())).await;
    assert_eq!(kinds(&agent.requests()), ["handoff", "message", "message"]);
    assert_eq!(server.count("SELECT count(*) FROM callback_deadlines").await, 0);
}

#[tokio::test]
async fn a_callback_needs_its_own_token_and_a_body_that_fits() {
    let agent = working_agent().await;
    let server = Server::with(&front_desk(&agent.url, ASYNC_REST, ""), None).await;
    let ((chat, callback), (_, other)) = (waiting(&server, &agent).await, waiting(&server, &agent).await);
    for token in ["", &other.server.key, &server.key, &chat.token().await] {
        assert_eq!(Callback { server: server.using(token), ..callback.clone() }.post(found()).await, 401);
    }
    assert_eq!(callback.server.get(&chat.path("")).await.status, 401);
    let refused = callback.server.post(&callback.path, json!({"status": "done"})).await;
    assert_eq!((refused.status, &refused.body["code"]), (422, &json!("invalid_callback")));
    assert_eq!(callback.post(json!({"status": "complete", "text": "x".repeat(600 << 10)})).await, 413);
    assert_eq!(chat.transcript().await, ["my parcel", WORKING]);

    assert_eq!(callback.post(json!({"status": "continue", "text": "Is it for kim@example.org?"})).await, 202);
    transcript_ending(&chat, "Is it for [[pii:email:1]]?").await;
    let stored = server::dump(&server.database).await;
    assert!(!stored.contains(&callback.server.key) && !stored.contains("kim@example.org"));
    assert_eq!(server.delete(&chat.path("")).await, 204);
    assert!([401, 404].contains(&callback.post(found()).await));
}

#[tokio::test]
async fn a_repeat_of_an_earlier_rounds_callback_does_not_end_the_next() {
    let agent = working_agent().await;
    let server = Server::with(&front_desk(&agent.url, ASYNC_REST, ""), None).await;
    let (chat, first) = waiting(&server, &agent).await;
    let question = || json!({"status": "continue", "text": "Which colour?"});
    assert_eq!(first.post(question()).await, 202);
    transcript_ending(&chat, "Which colour?").await;
    assert_eq!(chat.say("blue").await, WORKING);
    assert_eq!(first.post(question()).await, 409);
    assert_eq!(Callback::new(&server, &agent.requests()[1].json["callback"]).post(found()).await, 202);
    transcript_ending(&chat, "It arrives on Friday.").await;

    let same = json!({"files": front_desk(&agent.url, ASYNC_REST, "")});
    let replayed = &server.post("/v1/projects/test/replays", same).await.body["conversations"][0];
    assert_eq!((&replayed["turns"], &replayed["differences"]), (&json!(5), &json!([])), "{replayed}");
}

#[tokio::test]
async fn a_callback_may_come_before_the_agent_has_answered_the_handoff() {
    let agent = Mock::in_turn([answer("working", "On it.").held()]).await;
    let server = Server::with(&front_desk(&agent.url, ASYNC_REST, ""), None).await;
    let chat = server.chat().await;
    chat.leave("my parcel").await;
    assert_eq!(Callback::new(&server, &agent.received(1).await[0].json["callback"]).post(found()).await, 202);
    agent.release();
    assert_eq!(transcript_ending(&chat, "It arrives on Friday.").await[1..3], ["On it.", "Found it."]);
}

#[tokio::test]
async fn expiry_a_failure_and_cancel_each_end_the_wait_for_good() {
    let agent = working_agent().await;
    let server =
        Server::with(&front_desk(&agent.url, "PROTOCOL: rest\n    ASYNC: true\n    TIMEOUT: 1", ""), None).await;
    let (chat, callback) = waiting(&server, &agent).await;
    transcript_ending(&chat, "The tracer is away.").await;
    assert_eq!(chat.events("handoff_completed").await.pop().unwrap()["outcome"], "timeout");
    assert_eq!(request_of(&agent, "cancel").await.json["session_id"], agent.requests()[0].json["session_id"]);
    assert_eq!(callback.post(found()).await, 409);

    server.deploy(&front_desk(&agent.url, ASYNC_REST, "")).await;
    let (chat, callback) = waiting(&server, &agent).await;
    assert_eq!(callback.post(json!({"status": "failed"})).await, 202);
    transcript_ending(&chat, "The tracer is away.").await;

    let (chat, callback) = waiting(&server, &agent).await;
    assert!(chat.say("cancel").await.starts_with("All right, I've stopped that request."));
    assert_eq!(callback.post(found()).await, 409);
    assert_eq!(server.count("SELECT count(*) FROM callback_deadlines").await, 0);
}

#[tokio::test]
async fn a_wait_and_its_deadline_outlast_the_server_that_began_them() {
    let (agent, base) = (working_agent().await, Server::prepared().await);
    let (process, server) = Process::serve(&base, &[]).await;
    server.deploy(&front_desk(&agent.url, ASYNC_REST, "")).await;
    let ((answered, callback), (forgotten, _)) = (waiting(&server, &agent).await, waiting(&server, &agent).await);
    drop(process);

    let next = base.replica(Role::All, None).await;
    assert_eq!(Callback { server: next.using(&callback.server.key), ..callback }.post(found()).await, 202);
    transcript_ending(&answered.via(&next), "It arrives on Friday.").await;
    next.execute("UPDATE callback_deadlines SET due_at = due_at - interval '2 days'").await;
    transcript_ending(&forgotten.via(&next), "The tracer is away.").await;
}

#[tokio::test]
async fn a_conversation_is_not_idle_while_its_agent_works() {
    let agent = working_agent().await;
    let server = Server::with(&front_desk(&agent.url, ASYNC_REST, "---\n[retention]\nidle = \"1s\""), None).await;
    let (chat, callback) = waiting(&server, &agent).await;
    eventually("a sweep", async || (server.count("SELECT count(*) FROM turns").await > 2).then_some(())).await;
    assert_eq!(callback.post(found()).await, 202);
    transcript_ending(&chat, "It arrives on Friday.").await;
}

#[tokio::test]
async fn an_a2a_agent_must_offer_push_notifications_and_its_task_is_read_when_it_is_done() {
    let mut done = a2a::task("COMPLETED", json!([]));
    done["artifacts"] = json!([{"artifactId": "a", "parts": a2a::eta()}]);
    let agent = Mock::in_turn([a2a::sent("SUBMITTED", json!([])), a2a::result(done.clone())]).await;
    let server = Server::with(&front_desk(&agent.url, "ASYNC: true", ""), None).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("my parcel").await, "The tracer is away.");
    assert!(chat.events("error").await[0].to_string().contains("pushNotifications"));
    assert!(agent.requests().is_empty());

    let agent = agent.with_card(a2a::card(json!({"pushNotifications": true})));
    server.deploy(&front_desk(&format!("{}/pushing", agent.url), "ASYNC: true", "")).await;
    let chat = server.chat().await;
    assert_eq!(chat.say("my parcel").await, WORKING);
    let reply = chat.say("it is the blue one").await;
    assert!(reply.starts_with("I could not pass that message on.") && reply.ends_with(WORKING), "{reply}");
    let callback =
        Callback::new(&server, &agent.requests()[0].json["params"]["configuration"]["taskPushNotificationConfig"]);
    for status in [json!({"state": "TASK_STATE_WORKING"}), done["status"].clone()] {
        assert_eq!(callback.post(json!({"statusUpdate": {"taskId": "t", "status": status}})).await, 202);
    }
    transcript_ending(&chat, "It arrives on Friday.").await;
    assert_eq!(
        (kinds(&agent.requests()), chat.events("remote_callback").await.len()),
        (vec!["SendMessage", "GetTask"], 1)
    );
}

#[tokio::test]
async fn with_no_server_to_call_back_to_no_work_is_handed_out() {
    let agent = working_agent().await;
    let mut talk = Talk::new(&front_desk(&agent.url, ASYNC_REST, ""), None).await;
    talk.expect(&[("my parcel", "The tracer is away.")]).await;
    assert!(talk.event("error").to_string().contains("BATON_PUBLIC_URL") && agent.requests().is_empty());
}

#[tokio::test]
async fn a_conversation_test_can_play_a_callback_and_its_expiry() {
    let sources = front_desk("https://tracer.example", ASYNC_REST, "");
    let project = baton_engine::Project::new(baton_abl::compile(&sources).program, None);
    for (step, reply, passes) in [
        ("callback: {values: {eta: Friday}}", "It arrives on Friday.", true),
        ("callback_expires: true", "The tracer is away.", true),
        ("callback_expires: true", "It arrives on Friday.", false),
    ] {
        let yaml = format!(
            "tools:\n  Tracer: {{working: true}}\nsteps:\n  - say: my parcel\n  - {step}\n    expect: {{reply: \"{reply}\"}}"
        );
        let verdict =
            baton::testing::run(&project, "", &baton::testing::case::Case::parse(&yaml).unwrap()[0], None).await;
        assert_eq!(verdict.failures.is_empty(), passes, "{:?}", verdict.failures);
    }
}
