//! Conversations that the released build stored go on in this one. `tests/fixtures/format1` holds them.

mod capture;
mod fixture;
mod outside;
mod script;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use futures::future::join_all;
use nix::sys::signal::Signal;

use self::fixture::{Opened, Restored};
use self::outside::Outside;
use self::script::{Conversation, Interruption, Script, Step};
use crate::support::process::Process;
use crate::support::*;

#[tokio::test]
async fn every_stored_conversation_opens_whole() {
    // A gateway runs no turn, so those in the inbox stay as they were captured.
    let restored = Restored::start("gateway").await;
    for script in Script::all() {
        let opened = Opened::read(&restored.chat(&script), &script).await;
        assert_eq!(opened, restored.captured[&script.name], "{}", script.name);
    }
}

#[tokio::test]
async fn every_stored_case_takes_its_place_in_the_queue() {
    let restored = Restored::start("gateway").await;
    let cases = restored.server.list("/v1/escalations?sort=priority").await;
    assert!(cases.len() > 1);
    for case in &cases {
        let conversation =
            restored.server.get(&format!("/v1/conversations/{}", case["conversation_id"].as_str().unwrap())).await;
        assert_eq!(case["project"], conversation.body["project"]);
    }
    let misplaced = "SELECT count(*) FROM escalations
        WHERE (ARRAY['critical', 'high', 'medium', 'low'])[urgency + 1] <> details::json ->> 'priority'";
    assert_eq!(restored.server.count(misplaced).await, 0);
}

#[tokio::test]
async fn every_stored_conversation_runs_to_the_same_end() {
    let restored = Restored::start("all").await;
    let scripts = Script::all();
    let finish = async |script| {
        let mut conversation = Conversation::new(script, restored.chat(script));
        conversation.finish().await;
        conversation.difference(&restored.outside, &script.end.effects).await
    };
    assert_no_differences(join_all(scripts.iter().map(finish)).await);
    let expected: usize = scripts.iter().map(|script| script.end.effects.len()).sum();
    assert_eq!(restored.outside.effects().len(), expected);
}

#[tokio::test]
async fn a_turn_that_the_released_build_began_finishes_or_fails_and_sends_nothing_again() {
    let restored = Restored::start("all").await;
    let script = Script::named("killed_mid_turn");
    let chat = restored.chat(&script);
    script::wait_until_idle(&chat).await;

    let transcript = chat.transcript().await;
    let has_failed = !chat.events("turn_failed").await.is_empty();
    let has_finished = transcript.iter().any(|text| text.contains("Paid with R-1. Shipping: unknown_outcome."));
    assert_eq!(transcript[0], "buy");
    assert_ne!(has_finished, has_failed, "{transcript:#?}");
    assert!(chat.say("try again").await.contains("could do it twice"));
    assert_eq!(restored.outside.effects_of(&chat), []);
}

#[tokio::test]
async fn replay_reads_the_released_builds_recordings() {
    let restored = Restored::start("gateway").await;
    for name in ["completed_flow", "completed_by_a_model"] {
        let script = Script::named(name);
        let captured = &restored.captured[name];
        let request = json!({"files": fixture::project(&script.project), "conversations": [captured.id]});
        let answer = restored.server.post(&format!("/v1/projects/{}/replays", script.project), request).await;
        let replayed = &answer.body["conversations"][0];
        assert_eq!(replayed["turns"], captured.turn + 1, "{name}: {}", answer.body);
        assert_eq!(replayed["uncovered"], Value::Null, "{name}");
        // A newer build may word a reply differently.
        let differences = replayed["differences"].as_array().unwrap();
        assert!(differences.iter().all(|difference| difference["aspect"] == "replies"), "{name}: {differences:#?}");
    }
    assert!(restored.outside.mock.requests().is_empty());
}

#[tokio::test]
async fn conversations_move_between_a_released_and_a_current_replica() {
    let Some(released) = optional_path("BATON_RELEASED") else { return };
    let outside = Outside::failing().await;
    let (_old_process, old) = fixture::install(&released, &outside).await;
    let scripts = Vec::from_iter(Script::all().into_iter().filter(|script| script.interruption.is_none()));
    let conversations = join_all(scripts.iter().map(|script| Conversation::begin(script, &old))).await;

    outside.recover();
    let (_new_process, new) = upgrade(&old, &outside).await;
    let mut differences = Vec::new();
    for mut conversation in conversations {
        let script = conversation.script;
        conversation.chat = conversation.chat.via(&new);
        for (index, step) in script.after.iter().enumerate() {
            conversation.approve_before(Some(step)).await;
            // The released replica gets every second step, and so always follows a turn of the current one.
            let is_taken = index % 2 == 1 && take_or_refuse(&mut conversation, step, &old).await;
            if !is_taken {
                conversation.take(step).await;
            }
        }
        conversation.approve_before(None).await;
        let effects = [script.sent.as_slice(), &script.end.effects].concat();
        differences.push(conversation.difference(&outside, &effects).await);
        assert_eq!(conversation.state().await["turn"], conversation.acknowledged, "{}", script.name);
    }
    assert_no_differences(differences);
}

#[tokio::test]
async fn a_turn_running_on_a_released_replica_survives_a_message_to_a_current_one() {
    let Some(released) = optional_path("BATON_RELEASED") else { return };
    let outside = Outside::failing().await;
    let (_old_process, old) = fixture::install(&released, &outside).await;
    let (_new_process, new) = upgrade(&old, &outside).await;
    let script = Script::named("killed_mid_turn");
    let Some(Interruption::Killed { killed_in }) = &script.interruption else { panic!("it has no turn to interrupt") };
    let chat = Conversation::begin(&script, &old).await.chat;
    chat.leave(killed_in).await;
    outside.mock.received(script.sent.len()).await;

    // Accepting a message raises the conversation's format, and the released replica can then no longer commit.
    let chat = chat.via(&new);
    chat.leave("hello?").await;
    outside.mock.release();
    script::wait_until_idle(&chat).await;

    let transcript = chat.transcript().await;
    assert_eq!(transcript[0], *killed_in);
    assert!(transcript.iter().rev().take(3).any(|text| text == "hello?"), "{transcript:#?}");
    assert_eq!(outside.effects_of(&chat), script.sent);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_released_builds_database_migrates_under_load_with_nothing_lost() {
    const CUSTOMERS: usize = 8;
    let Some(released) = optional_path("BATON_RELEASED") else { return };
    let outside = Outside::working().await;
    let (mut old_process, old) = fixture::install(&released, &outside).await;
    old.deploy(&project(COUNTER)).await;
    let (address, answered, is_over) = (Mutex::new(old.clone()), AtomicUsize::new(0), AtomicBool::new(false));
    let customer = async |_| {
        let (chat, mut transcript) = (old.chat_with(json!({"user_id": "regular"})).await, Vec::new());
        while !is_over.load(Relaxed) {
            let (number, server) = (transcript.len() / 2 + 1, address.lock().unwrap().clone());
            let text = format!("m{number}");
            // A replica that is being stopped may drop the request, which is then sent again.
            let Ok(answer) = chat.via(&server).message(&text).header("idempotency-key", &text).send().await else {
                continue;
            };
            let Ok(answer) = answer.json::<Value>().await else { continue };
            if answer["status"] != 503 {
                assert_eq!(server::texts(&answer["messages"]), format!("{number}:{text}"), "{answer}");
                transcript.extend([text.clone(), format!("{number}:{text}")]);
                answered.fetch_add(1, Relaxed);
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        (chat, transcript)
    };
    let more_answers = async || {
        let enough = answered.load(Relaxed) + 10 * CUSTOMERS;
        eventually("answers", async || (answered.load(Relaxed) >= enough).then_some(())).await
    };
    let roll_out = async {
        more_answers().await;
        let (process, new) = upgrade(&old, &outside).await;
        more_answers().await;
        *address.lock().unwrap() = new.clone();
        old_process.stop(Signal::SIGTERM).await;
        more_answers().await;
        is_over.store(true, Relaxed);
        (process, new)
    };
    let (conversations, (_process, new)) = tokio::join!(join_all((0..CUSTOMERS).map(customer)), roll_out);

    for (chat, transcript) in conversations {
        let (stored, _) = new.pages(&chat.path("/messages?limit=1000")).await;
        assert_eq!(server::texts(&json!(stored)), transcript.join("\n"));
    }
    let (traces, _) = new.pages("/v1/traces?limit=1000").await;
    assert_eq!(traces.len() as i64, new.count("SELECT count(*) FROM trace_events").await);
    assert_eq!(new.pages("/v1/traces?limit=1000&user_id=regular").await.0, traces);
}

/// Migrates the database under the running replica, and starts the current build beside it.
async fn upgrade(old: &Server, outside: &Outside) -> (Process, Server) {
    fixture::run(fixture::current(), &old.database, &["migrate"]).await;
    outside.serve(fixture::current(), old, "all").await
}

/// Whether `replica` took the step. If it did not, it must have answered 503 and changed nothing.
async fn take_or_refuse(conversation: &mut Conversation<'_>, step: &Step, replica: &Server) -> bool {
    let before = stored_rows(&conversation.chat).await;
    let answer = conversation.send(step, replica).await;
    if answer.status == 200 {
        return true;
    }
    let name = &conversation.script.name;
    assert_eq!(answer.status, 503, "{name}: {}", answer.body);
    assert_eq!(stored_rows(&conversation.chat).await, before, "{name}");
    false
}

async fn stored_rows(chat: &Chat) -> Vec<String> {
    let tables = ["conversations", "turns", "inbox", "journal", "vault", "escalations"];
    let rows = server::rows_of(&chat.server.database, &tables).await;
    let id = chat.id.trim_start_matches("conv_");
    let mut own = Vec::from_iter(rows.lines().filter(|row| row.replace('-', "").contains(id)).map(String::from));
    assert!(!own.is_empty(), "no row has the id {id}");
    own.sort();
    own
}

fn assert_no_differences(differences: Vec<Option<String>>) {
    let differences = Vec::from_iter(differences.into_iter().flatten());
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
