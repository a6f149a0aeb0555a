//! Two support agents on one queue: claims, what each may read, decisions and the queue's order.

use reqwest::Method;

use crate::support::*;

const REFUNDS: &str = r#"
AGENT: Refunds
GOAL: "Refund"
FLOW:
  first:
    REASONING: false
    GATHER:
      - contact:
        type: email
    THEN: second
  second:
    REASONING: false
    GATHER:
      - backup:
        type: string
        sensitive: true
    THEN: third
  third:
    REASONING: false
    GATHER:
      - amount:
        type: number
    THEN: COMPLETE
ESCALATE:
  triggers:
    - WHEN: amount >= 1000
      REASON: "Far over the limit"
      PRIORITY: critical
    - WHEN: amount > 100
      REASON: "Over the limit"
      PRIORITY: low
  context_for_human: [contact, backup, amount]
  on_human_complete:
    - IF decision == "Approved" AND contact != "none": HANDOFF to Payout
    - IF decision IN ["declined", "approved"]: COMPLETE
AGENT: Payout
GOAL: "Pay"
COMPLETE:
  - WHEN: true
    RESPOND: "Paid out."
---
entry = "Refunds"
"#;

async fn serve(settings: &str) -> Server {
    Server::with(&project(&format!("{REFUNDS}{settings}")), None).await
}

async fn support_agent(server: &Server, name: &str) -> Server {
    let made = server.post("/v1/keys", json!({"role": "desk", "name": name})).await.body;
    server.using(made["key"].as_str().unwrap())
}

/// Gives the chat, and the path of the case that the last of `texts` opens.
async fn case_after(server: &Server, texts: &[&str]) -> (Chat, String) {
    let chat = server.chat_with(json!({"user_id": "customer-7"})).await;
    for text in texts {
        chat.say(text).await;
    }
    let cases = server.list(&format!("/v1/escalations?conversation_id={}", chat.id)).await;
    assert_eq!(cases.len(), 1, "{:#?}", chat.transcript().await);
    (chat, format!("/v1/escalations/{}", cases[0]["id"].as_str().unwrap()))
}

async fn refund_case(server: &Server, amount: &str) -> (Chat, String) {
    case_after(server, &["kim@example.org", "spare@example.org", amount]).await
}

async fn thread(reader: &Server, case: &str) -> String {
    server::texts(&reader.get(&format!("{case}/messages")).await.body["data"])
}

/// The desk's entries, each as its action and who took it.
async fn audited(server: &Server) -> Vec<String> {
    let line = |entry: &Value| {
        let action = entry["action"].as_str()?.strip_prefix("escalation.")?;
        Some(format!("{action} by {}", entry["actor_name"].as_str()?))
    };
    server.list("/v1/audit").await.iter().filter_map(line).collect()
}

#[tokio::test]
async fn a_claim_belongs_to_its_credential_and_each_action_is_recorded() {
    let server = serve("[desk]\nread_protected = false").await;
    // A gateway alone sends every turn through the inbox.
    let gateway = server.replica(baton_router::Role::Gateway, None).await;
    let (day, night) = (support_agent(&server, "Day").await, support_agent(&gateway, "Night").await);
    let (chat, case) = refund_case(&server, "500").await;
    let [claim, messages, resolve] = ["claim", "messages", "resolve"].map(|action| format!("{case}/{action}"));
    assert_eq!(day.post(&claim, json!({})).await.body["claimed_by"], "Day");
    assert_eq!(night.get(&case).await.body["holder"]["name"], "Day");

    for (path, body) in [
        (&claim, json!({"name": "Day"})),
        (&messages, json!({"text": "Hello"})),
        (&resolve, json!({"decision": "approved"})),
        (&format!("{case}/read"), json!({})),
    ] {
        for other in [&night, &server] {
            let refused = other.post(path, body.clone()).await;
            assert_eq!((refused.status, &refused.body["code"]), (409, &json!("escalation_already_claimed")), "{path}");
        }
    }
    assert_eq!(night.delete(&claim).await, 409);

    let reply = || day.request(Method::POST, &messages).header("idempotency-key", "one").json(&json!({"text": "Once"}));
    assert_eq!((Server::send(reply()).await.status, Server::send(reply()).await.status), (200, 200));
    assert_eq!(night.post(&claim, json!({"take_over": true})).await.body["claimed_by"], "Night");
    assert_eq!(day.post(&messages, json!({"text": "Still me"})).await.status, 409);
    assert_eq!(night.delete(&claim).await, 200);
    night.post(&claim, json!({})).await;
    assert_eq!(night.post(&resolve, json!({"decision": "declined"})).await.status, 200);

    assert_eq!(day.get(&case).await.body["resolved_by"]["name"], "Night");
    assert_eq!(chat.transcript().await.iter().filter(|text| *text == "Once").count(), 1);
    assert_eq!(
        audited(&server).await.join(", "),
        "claimed by Day, replied by Day, taken_over by Night, released by Night, claimed by Night, resolved by Night"
    );
}

#[tokio::test]
async fn of_many_claims_at_once_one_wins() {
    let server = serve("").await;
    let claim = format!("{}/claim", refund_case(&server, "500").await.1);
    let agents = futures::future::join_all((0..6).map(|_| support_agent(&server, "Same name"))).await;
    let answers = futures::future::join_all(agents.iter().map(|agent| agent.post(&claim, json!({})))).await;
    let mut statuses = Vec::from_iter(answers.iter().map(|answer| answer.status));
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
}

#[tokio::test]
async fn only_the_holder_reads_contact_details_and_each_reading_is_audited() {
    let server = serve("").await;
    let (day, night) = (support_agent(&server, "Day").await, support_agent(&server, "Night").await);
    let (chat, case) = refund_case(&server, "500").await;
    chat.say("My name is Jane Doe, call me on +1 415 555 0100. I live at 12 Elm Street.").await;
    chat.say("The card is 4111 1111 1111 1111, my password is hunter22x, and the other is spare@example.org").await;
    let contact_details = ["Jane Doe", "+1 415 555 0100", "12 Elm Street", "kim@example.org"];
    let all_of = async |reader: &Server| format!("{} {}", reader.get(&case).await.body, thread(reader, &case).await);
    let reads_none = |read: String| assert!(contact_details.iter().all(|value| !read.contains(value)), "{read}");
    reads_none(all_of(&day).await);

    day.post(&format!("{case}/claim"), json!({})).await;
    let read = all_of(&day).await;
    assert!(contact_details.iter().all(|value| read.contains(value)), "{read}");
    assert!(["4111", "hunter22x", "spare@"].iter().all(|value| !read.contains(value)), "{read}");
    let last = server.list("/v1/audit").await.pop().unwrap();
    assert_eq!(last["details"], json!({"kinds": ["address", "email", "name", "phone"], "fields": []}));
    assert!(case.ends_with(last["subject"].as_str().unwrap()));

    reads_none(all_of(&night).await);
    reads_none(all_of(&server).await);
    reads_none(day.get("/v1/escalations").await.body.to_string());
    reads_none(day.get(&format!("{case}?reveal=false")).await.body.to_string());
    day.post(&format!("{case}/resolve"), json!({"decision": "declined"})).await;
    reads_none(all_of(&day).await);
    assert_eq!(
        audited(&server).await.join(", "),
        "claimed by Day, read by Day, read by Day, read by Day, resolved by Day"
    );
    assert!(!server::dump(&server.database).await.contains("555 0100"));
}

#[tokio::test]
async fn a_revealed_field_opens_for_the_holder_and_an_early_copy_of_a_secret_does_not() {
    let server = serve("[desk]\nreveal = [\"backup\"]").await;
    let day = support_agent(&server, "Day").await;
    let (_, case) = case_after(&server, &["spare@example.org", "spare@example.org", "500"]).await;
    assert!(!day.get(&case).await.body.to_string().contains("spare@"));
    let context = day.post(&format!("{case}/claim"), json!({})).await.body["context"].clone();
    assert_eq!((&context["backup"], &context["contact"]), (&json!("spare@example.org"), &json!("[[pii:email:1]]")));
    assert!(!thread(&day, &case).await.contains("spare@"));
}

#[tokio::test]
async fn a_setting_or_a_policy_turns_reading_off_and_flows_says_so() {
    let agent = "AGENT: A\nGOAL: \"Help\"\nGATHER:\n  contact:\n    TYPE: email\n  amount:\n    TYPE: number\n\
        ESCALATE:\n  triggers:\n    - WHEN: amount > 1\n      REASON: \"Large\"\n  history: none\n---\n";
    let never = |field: &str| format!("[[policy.never]]\nfield = \"A.{field}\"\nreaches = \"human\"");
    let server = Server::with(&project(agent), None).await;
    let (chat, case) = case_after(&server, &["kim@example.org", "5"]).await;
    chat.say("It is kim@example.org, or call me on +1 415 555 0100").await;
    server.post(&format!("{case}/claim"), json!({})).await;
    for (settings, reads, note) in [
        (String::new(), (true, true), "can read its names, e-mail addresses, phone numbers and streets"),
        (never("amount"), (true, true), "Each reading is audited"),
        (never("contact"), (false, true), "can read its names, phone numbers and streets"),
        (never("messages"), (false, false), "gets tokens"),
        ("[desk]\nread_protected = false".into(), (false, false), "gets tokens"),
    ] {
        let sources = project(&format!("{agent}{settings}"));
        server.deploy(&sources).await;
        let read = thread(&server, &case).await;
        assert_eq!((read.contains("kim@"), read.contains("555 0100")), reads, "{settings}: {read}");
        let flows = server.get("/v1/projects/test/flows").await.body.to_string();
        assert!(flows.contains(note), "{settings}: {flows}");
    }
}

#[tokio::test]
async fn a_case_offers_the_agents_decisions_and_tells_what_followed() {
    let server = serve("").await;
    let day = support_agent(&server, "Day").await;
    let (chat, case) = refund_case(&server, "500").await;
    assert_eq!(day.get(&case).await.body["decisions"], json!(["Approved", "declined"]));
    let resolved = day.post(&format!("{case}/resolve"), json!({"decision": "APPROVED"})).await.body;
    assert_eq!(chat.transcript().await.pop().unwrap(), "Paid out.");
    // Nothing gives the desk another agent's messages.
    let outcome =
        json!({"agent": "Payout", "status": "completed", "messages": [], "tool_calls": [], "unmatched": false});
    assert_eq!((&day.get(&case).await.body["outcome"], &resolved["messages"]), (&outcome, &json!([])));

    let (_, case) = refund_case(&server, "500").await;
    day.post(&format!("{case}/resolve"), json!({"decision": "aproved"})).await;
    assert_eq!(day.get(&case).await.body["outcome"]["unmatched"], true);
}

#[tokio::test]
async fn the_queue_is_sorted_filtered_and_counted() {
    let server = serve("").await;
    let (day, night) = (support_agent(&server, "Day").await, support_agent(&server, "Night").await);
    let mut cases = Vec::new();
    for amount in ["101", "2000", "102", "3000"] {
        cases.push(refund_case(&server, amount).await);
    }
    let (chat, case) = &cases[2];
    day.post(&format!("{case}/claim"), json!({})).await;
    let amounts = async |reader: &Server, query: &str| {
        let (mut amounts, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = reader.get(&format!("/v1/escalations?limit=1&{query}{cursor}")).await.body;
            amounts.extend(page["data"][0]["context"]["amount"].as_i64());
            let Some(next) = page["next_cursor"].as_str() else { return amounts };
            cursor = format!("&cursor={next}");
        }
    };
    assert_eq!(amounts(&day, "project=test").await, [101, 2000, 102, 3000]);
    assert_eq!(amounts(&day, "sort=priority").await, [2000, 3000, 101, 102]);
    assert_eq!(amounts(&day, "sort=priority&order=desc&mine=false").await, [101, 3000, 2000]);
    assert_eq!(amounts(&day, "mine=true").await, [102]);
    assert!(amounts(&night, "mine=true").await.is_empty() && amounts(&day, "project=other").await.is_empty());

    server.execute("UPDATE escalations SET created_at = now() - interval '25 hours' WHERE urgency = 0").await;
    let before = day.get("/v1/escalations/counts").await.body;
    assert_eq!(before["projects"], json!([{"project": "test", "open": 3, "claimed": 1, "mine": 1, "overdue": 2}]));
    chat.say("hello?").await;
    let seen = day.list(&format!("{case}/messages")).await.pop().unwrap()["number"].clone();
    chat.say("anyone?").await;
    assert_ne!(day.get("/v1/escalations/counts").await.body["revision"], before["revision"]);
    let listed = day.list("/v1/escalations?mine=true").await.remove(0);
    assert_eq!((&listed["unread"], &listed["user_id"]), (&json!(2), &json!("customer-7")));
    assert_eq!(day.post(&format!("{case}/read"), json!({"through": seen})).await.status, 204);
    assert_eq!(day.get(case).await.body["unread"], 1);
}
