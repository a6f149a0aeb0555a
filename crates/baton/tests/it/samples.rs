//! Published ABL projects, read in place from the folder that `ABL_SAMPLES` names.

use baton::folder::Folder;
use baton_abl::Sources;
use baton_engine::{Start, Update};

use crate::support::process::{baton, finished};
use crate::support::*;

fn sample(name: &str) -> Option<Sources> {
    Some(Folder::read(&optional_path("ABL_SAMPLES")?.join(name)).unwrap().sources)
}

fn edited(mut sources: Sources, from: &str, to: &str) -> Sources {
    let text = sources.values_mut().find(|text| text.contains(from)).unwrap_or_else(|| panic!("no file has {from:?}"));
    *text = text.replacen(from, to, 1);
    sources
}

fn with_tools(mut sources: Sources, tools: &Mock, names: &[&str]) -> Sources {
    let bindings = names.iter().map(|name| format!("[tools.{name}]\nurl = \"{}/{name}\"\n", tools.url));
    sources.insert("baton.toml".into(), bindings.collect());
    sources
}

fn given(values: Value) -> Start {
    Start { update: Update { values: values.as_object().unwrap().clone(), ..Update::default() }, ..Start::default() }
}

async fn open(sources: &Sources, model: Option<&Mock>, start: Start) -> Talk {
    Talk::with_embedder(sources, model, start, Some(&embedder().await)).await
}

#[test]
fn every_sample_compiles() {
    let Some(folder) = optional_path("ABL_SAMPLES") else { return };
    let folders = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let mut codes: Vec<String> =
        folders.flat_map(|folder| complaints(&Folder::read(&folder).unwrap().sources)).map(|(code, _)| code).collect();
    codes.sort();
    assert_eq!(codes, ["DOUBLED_BACKSLASH", "HANDOFF_PRIORITY_ORDER"]);
}

#[test]
fn each_described_mistake_has_its_code() {
    let mistakes = [
        ("collect-sensitive-pii-fields", "show_last", "showLast", "W170"),
        (
            "collect-with-global-gather",
            "required: false",
            "required: false\n    max_retries: 2",
            "GATHER_VALIDATION_RULE_REQUIRED",
        ),
        ("collect-with-global-gather", "required: false", "required: false\n    default: \"x\"", "W822"),
        ("define-intents-with-examples", "  human_help", "  human_help\n  human_help", "W462"),
        ("define-intents-with-examples", "when_unavailable", "sometimes", "W460"),
        ("define-intents-with-examples", "== \"order_status\"", "== \"orders\"", "UNDECLARED_INTENT_CATEGORY"),
        ("delegate-and-map-result", "TIMEOUT: 20s", "TIMEOUT: soon", "INVALID_TIMEOUT_SYNTAX"),
        ("delegate-and-map-result", "ON_FAILURE: RESPOND", "ON_FAILURE: RETRY 2 #", "INVALID_DELEGATE_FAILURE_ACTION"),
        ("delegate-and-map-result", "AGENT: Refund_Checker", "AGENT: Other", "INVALID_DELEGATE_TARGET"),
        (
            "delegate-and-map-result",
            "    INPUT:\n      order_id: order_id\n",
            "",
            "DELEGATE_CHILD_GATHER_INPUT_UNMAPPED",
        ),
        ("detect-multiple-intents", "threshold: 0.7", "threshold: 7", "MULTI_INTENT_INVALID_CONFIDENCE_THRESHOLD"),
        (
            "end-conversation-with-complete",
            "payment_amount IS SET",
            "the customer has paid",
            "PLAIN_ENGLISH_COMPLETE_WHEN",
        ),
        (
            "grant-memory-access-to-agent",
            "path: workflow.customer_id",
            "path: workflow.other",
            "INVALID_HANDOFF_MEMORY_GRANT",
        ),
        (
            "map-child-agent-outputs",
            "delivery_postcode: delivery_postcode",
            "town: delivery_postcode",
            "UNKNOWN_HANDOFF_RETURN_FIELD",
        ),
        ("map-child-agent-outputs", " RETURN: true", " RETURN: false", "HANDOFF_ON_RETURN_WITHOUT_RETURN"),
        ("seed-billing", "SUMMARY:", "# SUMMARY:", "HANDOFF_SUMMARY_ONLY_WITHOUT_SUMMARY"),
        ("validate-fields-with-regex", "^[A-Z]{2}", "(?=A)[A-Z]{2}", "AGENT_COMPILATION_FAILED"),
    ];
    for (name, from, to, code) in mistakes {
        let Some(sources) = sample(name) else { return };
        let found = complaints(&edited(sources, from, to));
        assert!(found.iter().any(|(found, _)| found == code), "{name}: no {code} among {found:?}");
    }
}

/// A sample, its exchanges as `message => part of the reply`, and the agent and status that it ends with.
const CONVERSATIONS: &[(&str, &[&str], &str)] = &[
    (
        "collect-with-flow-gather",
        &[
            "Ada Quill, ada@example.org => Which service",
            "Repair, on 2031-05-06 => Thanks Ada Quill. Booked repair for 2031-05-06",
        ],
        "Appointment_Booker completed",
    ),
    (
        "collect-with-global-gather",
        &[
            "I want to send 200 dollars => Which account",
            "savings => When should",
            "6 May 2031 => Transfer of 200 from savings on 2031-05-06",
        ],
        "Transfer_Intake completed",
    ),
    (
        "define-intents-with-examples",
        &["I was charged twice for invoice 22 => Billing handled."],
        "Billing_Specialist completed",
    ),
    ("define-intents-with-examples", &["where is my order => Order handled."], "Order_Specialist completed"),
    (
        "detect-multiple-intents",
        &["I was charged twice and where is my parcel => Billing handled."],
        "Service_Desk active",
    ),
    ("detect-multiple-intents", &["I was charged twice => Billing handled."], "Service_Desk active"),
    (
        "end-conversation-with-complete",
        &["120 => Your payment of 120 dollars", "hello => This conversation has been completed."],
        "Payment_Agent completed",
    ),
    ("enforce-business-constraints", &["I am 17 => You must be 18"], "Loan_Intake active"),
    ("enforce-business-constraints", &["I am 30 => How much", "I need 500 => "], "Loan_Intake escalated"),
    (
        "enforce-business-constraints",
        &["I am 30 => How much", "25000 => Request received for 25000"],
        "Loan_Intake completed",
    ),
    ("escalate-to-human", &["My disputed charge is 750 dollars => a person to take over"], "Billing_Agent escalated"),
    ("escalate-to-human", &["200 dollars => I logged your dispute for 200"], "Billing_Agent completed"),
    (
        "grant-memory-access-to-agent",
        &["I need my statement. => Which month", "March => the March statement"],
        "Statement_Agent completed",
    ),
    (
        "map-child-agent-outputs",
        &["Refill my prescription. => delivery postcode?", "LS1 4AP => Your refill ships to LS1 4AP"],
        "Refill_Request_Agent completed",
    ),
    (
        "pass-fields-between-agents",
        &[
            "I need to report a car accident => policy number?",
            "POL-7 => When did the incident",
            "Monday => auto claim on policy POL-7",
        ],
        "Auto_Claims_Agent completed",
    ),
    (
        "pass-fields-between-agents",
        &[
            "I need to claim for storm damage to my house => policy number?",
            "POL-8 => When did the loss",
            "Monday => from web_chat",
        ],
        "Home_Claims_Agent completed",
    ),
    (
        "recover-from-validation-failures",
        &["email bad => Use an address like", "still bad => connecting you to a person"],
        "Work_Email_Verifier escalated",
    ),
    (
        "returnable-agent-handoff",
        &["I want a loan offer => annual income?", "52000 => I have your income"],
        "Offer_Agent active",
    ),
    (
        "route-to-fallback-agent",
        &["hmm something odd => Which area", "billing => captured", "I have a question about my bill => "],
        "Billing_Agent active",
    ),
    ("route-to-fallback-agent", &["I have a question about my bill => "], "Billing_Agent active"),
    ("route-to-fallback-agent", &["I need help troubleshooting my router => "], "Technical_Support_Agent active"),
    ("route-users-from-welcome", &["Returns => I can help with returns."], "Returns_Agent completed"),
    ("route-users-from-welcome", &["gardening => ", "billing => I can help with billing."], "Billing_Agent completed"),
    (
        "route-with-supervisor-priority",
        &["I have a billing question => authenticated?", "yes => captured"],
        "Billing_Agent active",
    ),
    ("route-with-supervisor-priority", &["hello => authenticated?", "yes => captured"], "Support_Agent active"),
    (
        "seed-billing",
        &["Someone billed me for something I never bought => account number?", "AC-9 => How much"],
        "Billing_Hub active",
    ),
    ("seed-billing", &["what's the weather => tell me", "hello => How can I help"], "Billing_Hub active"),
    (
        "seed-billing",
        &["I want a payment plan => account number?", "AC-9 => How many monthly", "6 => 6 payments for account AC-9"],
        "Payment_Plan_Agent completed",
    ),
    (
        "seed-payments",
        &[
            "my card is 4111 1111 1111 1111 => tell me",
            "I want to dispute a card transaction => case number?",
            "D-4 => last four",
        ],
        "Card_Dispute_Agent active",
    ),
    (
        "terminal-agent-handoff",
        &["I want to dispute a charge => charge ID", "CH-3 => for charge CH-3"],
        "Disputes_Agent completed",
    ),
    ("terminal-agent-handoff", &["I want to talk to a person => "], "Live_Agent escalated"),
    (
        "validate-fields-with-regex",
        &[
            "ab123456 => two letters and six digits, for example",
            "AB123456 => ZIP",
            "12345-6789 => order AB123456 for ZIP 12345-6789",
        ],
        "Order_Status_Intake completed",
    ),
];

#[tokio::test]
async fn the_described_conversations_hold_with_no_model() {
    let mut broken = Vec::new();
    for (name, exchanges, end) in CONVERSATIONS {
        let Some(sources) = sample(name) else { return };
        let mut talk = open(&sources, None, Start::default()).await;
        for (message, expected) in exchanges.iter().map(|exchange| exchange.split_once(" => ").unwrap()) {
            let reply = talk.say(message).await;
            broken.extend((!reply.contains(expected)).then(|| format!("{name}: {message:?} got {reply:?}")));
        }
        let ended = format!("{} {}", talk.agent(), talk.status());
        broken.extend((ended != *end).then(|| format!("{name}: {exchanges:?} ended as {ended}")));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[tokio::test]
async fn two_requests_in_one_message_make_a_plan() {
    let Some(sources) = sample("detect-multiple-intents") else { return };
    let mut talk = open(&sources, None, Start::default()).await;
    talk.say("I was charged twice and where is my parcel").await;
    assert_eq!(talk.event("multi_intent_plan_built")["targets"], json!(["Billing_Agent", "Shipping_Agent"]));
    assert!(["pipeline_routing_resolve", "pipeline_tiered_action"].iter().all(|kind| !talk.events(kind).is_empty()));
}

#[tokio::test]
async fn a_route_that_is_switched_off_says_only_that() {
    let Some(sources) = sample("terminal-agent-handoff") else { return };
    let mut start = Start::default();
    start.update.metadata.insert("disputes_enabled".into(), false.into());
    let mut talk = open(&sources, None, start).await;
    assert_eq!(talk.say("I want to dispute a charge").await, "Dispute handling is not available right now.");
    assert_eq!(talk.event("handoff_completed")["outcome"], "blocked");
    talk.say("I want to talk to a person").await;
    assert_eq!(talk.agent(), "Live_Agent");
}

#[tokio::test]
async fn the_samples_with_tools_hold() {
    let tools = Mock::start(|_| {
        Reply::json(json!({"eligible": true, "reason": "recent", "status": "packed", "verified": true, "tier": "premium", "has_open_case": true}))
    })
    .await;
    let bound = |name, names: &[&str]| Some(with_tools(sample(name)?, &tools, names));
    let Some(desk) = bound("delegate-and-map-result", &["check_refund_policy"]) else { return };
    let mut talk = open(&desk, None, Start::default()).await;
    talk.expect(&[("A100", "Refund eligible: true. Reason: recent.")]).await;
    assert_eq!(talk.event("delegate_complete")["success"], true);
    let failing = Mock::start(|_| Reply::status(404)).await;
    let mut talk = open(&with_tools(desk, &failing, &["check_refund_policy"]), None, Start::default()).await;
    talk.expect(&[("A100", "I cannot check refund eligibility")]).await;

    let profile = bound("route-by-tool-result-or-memory", &["lookup_customer_profile"]).unwrap();
    let mut talk = open(&profile, None, given(json!({"customer_id": "C-1"}))).await;
    talk.say("hello").await;
    assert_eq!((talk.agent(), talk.events("tool_call").len()), ("Existing_Case_Agent", 1));

    let care = bound("parallel-multi-intent-fan-out", &["check_refund_policy", "get_shipping_status"]).unwrap();
    let both = call("delegate_to_Refund_Checker", json!({})).and_call("delegate_to_Shipping_Checker", json!({}));
    let model = Mock::in_turn([both, say("Yes, and it is packed.")]).await;
    let mut talk = open(&care, Some(&model), given(json!({"order_id": "1042"}))).await;
    talk.expect(&[("Is order 1042 refundable, and where is it?", "it is packed")]).await;
    assert_eq!(talk.event("fan_out_complete")["completedCount"], 2);

    let mut talk =
        open(&bound("collect-sensitive-pii-fields", &["verify_identity"]).unwrap(), None, Start::default()).await;
    talk.expect(&[("ada@example.org", "SSN?"), ("98765", "exactly four"), ("4821", "PIN?"), ("660421", "verifying")])
        .await;
    let recorded = json!([talk.events("dsl_collect"), talk.events("completion_check")]).to_string();
    assert!(["ada@", "98765", "4821", "660421"].iter().all(|value| !recorded.contains(value)), "{recorded}");
}

#[tokio::test]
async fn the_samples_that_read_the_session_hold() {
    let Some(routing) = sample("route-by-role-channel-language-state") else { return };
    let on = |channel: &str, language: &str| Start {
        channel: Some(channel.into()),
        update: Update { language: Some(language.into()), ..Update::default() },
        ..Start::default()
    };
    let model = Mock::start(|request| match request.tool("handoff_to_Admin_Support_Agent") {
        Some(_) => call("handoff_to_Admin_Support_Agent", json!({})),
        None => say("Here."),
    })
    .await;
    let routes = [
        ("voice", "en", "Voice_Escalation_Agent"),
        ("web", "es", "Spanish_Service_Agent"),
        ("web", "en", "Admin_Support_Agent"),
    ];
    for (channel, language, target) in routes {
        let mut talk = open(&routing, Some(&model), on(channel, language)).await;
        talk.say("As the administrator I need this account unlocked").await;
        assert_eq!(talk.agent(), target);
        assert_eq!(talk.events("routing_primitive_when").is_empty(), target == "Admin_Support_Agent");
    }
    let talk = open(&sample("initialize-session-before-first-turn").unwrap(), None, on("web", "fr")).await;
    assert_eq!(talk.greeting, "Session is ready.\nChannel web, language fr, retries 0.");
}

#[tokio::test]
async fn an_unreachable_partner_runs_on_failure() {
    let Some(sources) = sample("preserve-context-for-remote-agents") else { return };
    let partner = Mock::start(|_| Reply::status(404)).await;
    let sources = edited(sources, "https://fraud.partner.example.com", &partner.url);
    let mut talk = open(&sources, None, Start::default()).await;
    talk.expect(&[
        ("I want to report fraud on my account", "Which transaction"),
        ("TX-9", "fraud service is unavailable"),
    ])
    .await;
}

const DISPUTE: [(&str, &str); 4] = [
    ("I want to dispute a charge", "What is your account number?"),
    ("It's AC-1234", "How much is the disputed charge?"),
    ("$42.50", "Why do you dispute this charge?"),
    ("I never ordered it", "I opened a dispute for $42.50 on account AC-1234."),
];

#[tokio::test]
async fn the_dispute_holds_over_rest_a_socket_and_the_terminal() {
    let Some(sources) = sample("seed-billing") else { return };
    let model = Mock::start(|_| say("{}")).await;
    let server = Server::with(&sources, None).await;
    let (rest, over_socket) = (server.chat().await, server.chat().await);
    let (mut socket, mut with_model) =
        (over_socket.socket("").await, open(&sources, Some(&model), Start::default()).await);
    for (message, reply) in DISPUTE {
        assert_eq!(rest.say(message).await, reply);
        assert!(json!(socket.say(message).await).to_string().contains(reply));
        assert_eq!(with_model.say(message).await, reply);
    }
    assert!(model.requests().len() <= 1);
    let receipt = rest.events("handoff").await.remove(0);
    let summary = receipt["context"]["_handoff_summary"].as_str().unwrap();
    assert!(receipt["to"] == "Dispute_Agent" && summary.contains("AC-1234") && summary.contains("42.50"), "{receipt}");
    assert_eq!(receipt["history"]["sent"], 0);

    let folder = optional_path("ABL_SAMPLES").unwrap().join("seed-billing");
    let typed = DISPUTE.map(|(message, _)| message).join("\n");
    let (_, shown, _) = finished(baton(&["chat"]).arg(folder), &typed).await;
    assert!(DISPUTE.iter().all(|(_, reply)| shown.contains(reply)), "{shown}");
}

#[tokio::test]
async fn the_card_specialist_knows_the_earlier_message_only_with_full_history() {
    let Some(sources) = sample("seed-payments") else { return };
    for (history, knows) in [("HISTORY: none", false), ("HISTORY: full", true)] {
        let model = Mock::start(|_| say("I do not know.")).await;
        let chat = Server::with(&edited(sources.clone(), "HISTORY: none", history), Some(&model)).await.chat().await;
        for message in
            ["My parrot ate 4111 1111 1111 1111", "I want a card dispute", "D-4", "What is my internal risk score?"]
        {
            chat.say(message).await;
        }
        let seen = model.text_seen_by("Card_Dispute_Agent");
        assert!(seen.contains("internal risk score?") && seen.contains("parrot") == knows, "{seen}");
        let requests = model.requests();
        assert!(
            requests
                .iter()
                .all(|request| !request.text().contains("4111") && !request.text().contains("internal_risk_score"))
        );
        let receipt = chat.events("handoff").await.remove(0);
        let mut keys: Vec<&String> = receipt["context"].as_object().unwrap().keys().collect();
        keys.retain(|key| !["handoff_from", "intent"].contains(&key.as_str()));
        keys.sort();
        assert_eq!(keys, ["_handoff_summary", "dispute_id"]);
    }
}

#[tokio::test]
async fn the_payment_plan_and_the_card_dispute_hold_over_rest_a_socket_and_the_terminal() {
    let routes = [
        (
            "seed-billing",
            ["I want a payment plan", "It's AC-1234"],
            ["What is your account number?", "How many monthly payments do you want?"],
        ),
        (
            "seed-payments",
            ["I want a card dispute", "D-4"],
            ["What is your dispute case number?", "What are the last four digits of the card?"],
        ),
    ];
    for (name, messages, replies) in routes {
        let Some(sources) = sample(name) else { return };
        let server = Server::with(&sources, None).await;
        let (rest, over_socket) = (server.chat().await, server.chat().await);
        let mut socket = over_socket.socket("").await;
        for (message, reply) in messages.into_iter().zip(replies) {
            assert_eq!(rest.say(message).await, reply);
            assert!(json!(socket.say(message).await).to_string().contains(reply));
        }
        for chat in [rest, over_socket] {
            let receipt = chat.events("handoff").await.remove(0);
            assert!(receipt["history"]["sent"] == 0 && receipt["context"]["_handoff_summary"].is_string(), "{receipt}");
        }
        let folder = optional_path("ABL_SAMPLES").unwrap().join(name);
        let (_, shown, _) = finished(baton(&["chat"]).arg(folder), &messages.join("\n")).await;
        assert!(
            replies.iter().chain(&["0 sent"]).all(|part| shown.contains(part)) && !shown.contains("How much"),
            "{shown}"
        );
    }
}
