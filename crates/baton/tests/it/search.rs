//! Finding conversations, with and without the index.

use baton_router::Role;

use crate::support::server::{dump, rows_of};
use crate::support::*;

const ASKS_FOR_A_PIN: &str = r#"
AGENT: Bank
GOAL: "Unlock a card"
FLOW:
  listen:
    REASONING: false
    GATHER:
      - problem:
        prompt: "What is wrong?"
        type: text
    THEN: check
  check:
    REASONING: false
    GATHER:
      - passphrase:
        prompt: "What is your passphrase?"
        sensitive: true
    THEN: COMPLETE
"#;

async fn found(server: &Server, query: &str) -> Vec<String> {
    let (items, _) = server.pages(&format!("/v1/conversations?{query}")).await;
    items.iter().map(|item| item["id"].as_str().unwrap().into()).collect()
}

/// Adds enough turns to fill a block, and waits until all that came before them are in the index.
async fn index_all(server: &Server) {
    let end = server.count("SELECT max(position) FROM turns").await;
    server.post("/v1/projects/filler/versions", json!({"files": project(COUNTER)})).await;
    let fill = async |_| {
        let id = server.post("/v1/conversations", json!({"project": "filler"})).await.body["id"].take();
        let chat = Chat { server: server.clone(), id: id.as_str().unwrap().into(), greeting: String::new() };
        for _ in 0..16 {
            chat.say("filler").await;
        }
    };
    futures::future::join_all((0..16).map(fill)).await;
    until_indexed(server, end).await;
}

async fn until_indexed(server: &Server, position: i64) {
    let is_indexed = format!(
        "SELECT count(*) FROM (SELECT FROM search_blocks HAVING max(high) > {position} AND every(words IS NOT NULL)) built"
    );
    eventually("the index", async || (server.count(&is_indexed).await == 1).then_some(())).await;
}

#[tokio::test]
async fn a_conversation_is_found_by_its_words_or_its_id_and_never_by_a_protected_value() {
    let server = Server::with(&project(COUNTER), None).await;
    let (kettle, toaster) = (server.chat_with(json!({"user_id": "kim"})).await, server.chat().await);
    kettle.say("Good morning").await;
    kettle.say("My blue Kettle was refunded to kim@example.org, order A-1001").await;
    toaster.say("The toaster is blue, and it's from the café").await;
    toaster.say("Not a kettle").await;
    let other = server.as_tenant("second").await;
    let (kettle, toaster) = (kettle.id.as_str(), toaster.id.as_str());
    let short = &kettle[kettle.len() - 8..];

    for is_indexed in [false, true] {
        if is_indexed {
            index_all(&server).await;
            // With this many conversations, a search goes through the index.
            futures::future::join_all((0..200).map(|_| server.chat())).await;
        }
        for (query, expected) in [
            ("q=blue".to_owned(), vec![kettle, toaster]),
            ("q=blue&order=desc".into(), vec![toaster, kettle]),
            ("q=KETTLE+blue".into(), vec![kettle]),
            ("q=refund+a-1001".into(), vec![kettle]),
            ("q=it's+cafe".into(), vec![toaster]),
            ("q=blue&user_id=kim".into(), vec![kettle]),
            ("q=blue&project=filler".into(), vec![]),
            ("q=blue&status=escalated".into(), vec![]),
            ("q=kim@example.org".into(), vec![]),
            ("q=email".into(), vec![]),
            ("q=blue'+|+!(x:*\\".into(), vec![]),
            (format!("q={kettle}"), vec![kettle]),
            (format!("q={short}"), vec![kettle]),
            (format!("q=conv_…{short}"), vec![kettle]),
        ] {
            assert_eq!(found(&server, &query).await, expected, "{query}");
            assert_eq!(found(&other, &query).await, [""; 0], "{query}");
        }
    }

    let preview = async |query: &str| server.list(&format!("/v1/conversations?{query}")).await[0]["preview"].take();
    assert_eq!(preview("user_id=kim").await, "Good morning");
    assert_eq!(preview("q=refunded").await, "My blue Kettle was refunded to [[pii:email:1]], order A-1001");
    for query in ["q=%3F!".to_owned(), format!("q={}", "a".repeat(201)), format!("q=blue&cursor={kettle}")] {
        assert_eq!(server.get(&format!("/v1/conversations?{query}")).await.status, 400, "{query}");
    }
}

#[tokio::test]
async fn pages_list_each_conversation_once_wherever_its_matches_lie() {
    let server = Server::with(&project(COUNTER), None).await;
    let chats = futures::future::join_all((0..205).map(|_| server.chat())).await;
    let chats = &chats[..7];
    // These have more words than fit one block, and each is too large to be read with others.
    for (round, chat) in chats.iter().cycle().take(10).enumerate() {
        chat.say(&Vec::from_iter((0..3_500).map(|word| format!("r{round}w{word}"))).join(" ")).await;
    }
    for round in 0..3 {
        for chat in chats {
            chat.say("where is my parcel").await;
        }
        if round < 2 {
            index_all(&server).await;
        }
    }
    let mut ids = Vec::from_iter(chats.iter().map(|chat| chat.id.clone()));
    assert_eq!(found(&server, "q=r9w3499").await, [ids[2].clone()]);
    assert_eq!(found(&server, "q=parcel&limit=2").await, ids);
    ids.reverse();
    assert_eq!(found(&server, "q=parcel&limit=3&order=desc").await, ids);
}

#[tokio::test]
async fn erased_and_concealed_words_leave_the_index_in_the_same_commit() {
    let server = Server::with(&project(ASKS_FOR_A_PIN), None).await;
    let gateway = server.replica(Role::Gateway, None).await;
    let (erased, concealed, kept) = (server.chat().await, server.chat().await, server.chat().await);
    erased.say("my aardvark ate the card").await;
    concealed.say("it will not take zebra4821 at all").await;
    kept.say("the walrus has it").await;
    index_all(&server).await;
    let end = server.count("SELECT max(high) - 1 FROM search_blocks").await;
    let index = rows_of(&server.database, &["search_blocks"]).await;
    assert!(index.contains("aardvark") && index.contains("zebra4821"));

    concealed.say("zebra4821").await;
    assert!(!dump(&server.database).await.contains("zebra4821"));
    until_indexed(&server, end).await;
    assert_eq!(gateway.delete(&erased.path("")).await, 204);
    assert!(!dump(&server.database).await.contains("aardvark"));
    assert_eq!(found(&server, "q=walrus").await, [kept.id]);

    until_indexed(&server, end).await;
    let index = rows_of(&server.database, &["search_blocks"]).await;
    assert!(index.contains("walrus") && !index.contains("aardvark") && !index.contains("zebra4821"));
}
