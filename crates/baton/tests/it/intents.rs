//! Routing by meaning: neighbouring requests, a question's options, and languages other than English.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use baton::embeddings::Embeddings;
use baton_abl::Sources;
use baton_nlu::{Classifier, EmbeddingModel, IntentText};

use crate::support::process::{Process, baton, finished};
use crate::support::server::Server;
use crate::support::*;

const SHOP: &str = r#"SUPERVISOR: Shop
GOAL: "Route"
INTENTS:
  cancel_order: "The customer wants to cancel an order."
  opening_hours: "The customer asks when the shop is open."
  payment_plan: "The customer wants to split a balance into payments."
  gift_cards: "Questions about gift cards."
"#;

fn multilingual_shop() -> Sources {
    project(&format!("{SHOP}\n---\nlanguages = [\"en\", \"de\", \"es\", \"fr\", \"zh\"]"))
}

/// Where the multilingual model is kept, once it has been downloaded.
async fn multilingual_model() -> PathBuf {
    static LOADED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let load = async || {
        Embeddings::default().load(EmbeddingModel::Multilingual).await.unwrap().expect("the model can be downloaded");
    };
    LOADED.get_or_init(load).await;
    cached("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
}

fn cached(repository: &str) -> PathBuf {
    dirs::cache_dir().unwrap().join("baton").join(repository)
}

enum Expected {
    Routed(&'static str),
    Offered(&'static str),
    Nothing,
}
use Expected::{Nothing, Offered, Routed};

async fn check(sources: &Sources, cases: &[(&str, Expected)]) {
    let folder = written(sources);
    let input: String = cases.iter().map(|(message, _)| format!("{message}\n")).collect();
    let (code, output, errors) =
        finished(baton(&["classify"]).arg(folder.path()).env_remove("BATON_EMBEDDINGS"), &input).await;
    assert_eq!((code, output.lines().count()), (0, cases.len()), "{errors}");
    let mut wrong = Vec::new();
    for ((message, expected), line) in cases.iter().zip(output.lines()) {
        let found: Value = serde_json::from_str(line).unwrap();
        let is_left = found["category"].is_null() && found["sure"] == false;
        let is_right = match expected {
            Routed(intent) => found["category"] == *intent,
            Offered(intent) => is_left && found["likely"].as_array().unwrap().contains(&json!(intent)),
            Nothing => is_left && found["likely"] == json!([]),
        };
        if !is_right {
            wrong.push(format!("{message}: {line}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn a_neighbouring_request_is_offered_and_not_routed() {
    embedder().await;
    let cases = [
        ("please call off the order I placed yesterday", Routed("cancel_order")),
        ("I don't want this order any more", Routed("cancel_order")),
        ("scrap my purchase", Routed("cancel_order")),
        ("where is my order?", Offered("cancel_order")),
        ("change my order", Offered("cancel_order")),
        ("I want to place an order", Offered("cancel_order")),
        ("my order arrived damaged", Offered("cancel_order")),
        ("cancel my newsletter", Offered("cancel_order")),
        ("is it too late to stop the thing I bought this morning", Routed("cancel_order")),
        ("can I spread what I owe over a few months", Routed("payment_plan")),
        ("please cancel it", Routed("cancel_order")),
        ("set up a payment plan", Routed("payment_plan")),
        ("cancel my payment plan", Offered("payment_plan")),
        ("where is my gift card?", Routed("gift_cards")),
        ("my gift card doesn't work", Routed("gift_cards")),
        ("good evening", Nothing),
        ("qwfp zxcv", Nothing),
        ("", Nothing),
    ];
    check(&project(SHOP), &cases).await;
}

#[tokio::test]
async fn english_intents_route_messages_in_the_projects_other_languages() {
    multilingual_model().await;
    let cases = [
        ("Ich möchte meine Bestellung stornieren", Routed("cancel_order")),
        ("quiero anular mi pedido", Routed("cancel_order")),
        ("取消我的订单", Routed("cancel_order")),
        ("商店8点开门吗", Routed("opening_hours")),
        ("a qué hora abre la tienda", Routed("opening_hours")),
        ("please call off my order", Routed("cancel_order")),
        ("je veux changer ma commande", Offered("cancel_order")),
        ("quiero cancelar mi clase de yoga", Offered("cancel_order")),
        ("no quiero cancelar mi pedido", Nothing),
        ("cancel order bitte nicht", Nothing),
        ("guten Tag", Nothing),
        (&"ü 字".repeat(8000), Nothing),
    ];
    check(&multilingual_shop(), &cases).await;
}

#[tokio::test]
async fn an_option_is_matched_by_meaning_and_one_not_on_offer_is_not() {
    let embedder = embedder().await;
    let cases: [(&[&str], _, _); 6] = [
        (&["Dog", "Cat", "Bird"], "a puppy", Some("Dog")),
        (&["Plumbing", "Electrical", "Heating"], "wiring problem", Some("Electrical")),
        (&["Dog", "Cat", "Bird"], "not a puppy", None),
        (&["Dog", "Cat", "Bird"], "hold on a second", None),
        (&["red", "green", "blue"], "purple", None),
        (&["Lyon", "Porto", "Turin"], "Madrid", None),
    ];
    for (names, text, expected) in cases {
        let option = |name: &&str| IntentText { name: name.to_string(), ..IntentText::default() };
        let verdict = Classifier::of_options(&Vec::from_iter(names.iter().map(option)), Some(&embedder)).classify(text);
        assert_eq!(verdict.clear.then(|| names[verdict.best]), expected, "{text}");
    }
}

#[tokio::test]
async fn a_server_reports_a_missing_multilingual_model_and_takes_it_up_when_it_comes() {
    const ROUTE: &str = "HANDOFF:\n  - TO: Orders\n    WHEN: intent.category == \"cancel_order\"\n\
        AGENT: Orders\nGOAL: \"Cancel\"\nGATHER:\n  order_number:\n    prompt: \"Which order?\"\n    type: string\n";
    embedder().await;
    let (model, folder) = (multilingual_model().await, tempfile::tempdir().unwrap());
    for name in ["onnx", "tokenizer.json"] {
        symlink(cached("Xenova/all-MiniLM-L6-v2").join(name), folder.path().join(name)).unwrap();
    }
    let settings = [("BATON_EMBEDDINGS", folder.path().to_str().unwrap())];
    let (process, server) = Process::serve(&Server::prepared().await, &settings).await;
    let is_routed = async |message| server.chat().await.say(message).await.contains("Which order?");

    server.deploy(&project(&format!("{SHOP}{ROUTE}"))).await;
    assert!(is_routed("scrap my purchase").await);
    assert!(!process.output().contains("multilingual"), "{}", process.output());

    server.deploy(&project(&format!("{SHOP}{ROUTE}\n---\nlanguages = [\"en\", \"es\"]"))).await;
    assert!(process.line_with("words alone").await.contains("paraphrase-multilingual"));
    assert!(is_routed("cancel my order").await);
    assert!(!is_routed("quiero anular mi pedido").await);

    symlink(model, folder.path().join("multilingual")).unwrap();
    eventually("the model", async || is_routed("quiero anular mi pedido").await.then_some(())).await;
    server.deploy(&multilingual_shop()).await;
    assert_eq!(process.output().matches("loaded an embedding model").count(), 1);
}
