//! Help articles: searched from the command line, by a flow, by a model, and for a side question.

use baton::embeddings::Embeddings;
use baton_abl::Sources;
use baton_engine::Start;

use crate::support::mock::{Mock, call, say};
use crate::support::process::{Process, baton, finished};
use crate::support::server::Server;
use crate::support::*;

const ARTICLES: [(&str, &str); 3] = [
    (
        "knowledge/visit/parking.md",
        "---\nurl: https://example.com/parking\n---\n# Parking\n\nVisitors park for **free** in the garage under the building.",
    ),
    (
        "knowledge/cancelling.md",
        "# Cancelling\n\n## Fees\n\nCancelling a lesson is free until the evening before. Later, call 020 7946 0958.",
    ),
    ("knowledge/what-to-bring.txt", "Bring a towel, a swimming cap and goggles.\r\n"),
];
const PARKING: &str =
    "Visitors park for free in the garage under the building.\n\nSource: Parking (https://example.com/parking)";

const LESSONS: &str = r#"
SUPERVISOR: Pool
GOAL: "Route"
BEHAVIOR:
  role: router
INTENTS:
  book_lesson: "The customer wants to book a swimming lesson."
  cancel_lesson: "The customer wants to cancel a lesson."
HANDOFF:
  - TO: Lessons
    WHEN: intent.category == "book_lesson" OR intent.category == "cancel_lesson"
    SUMMARY: "About a lesson."

AGENT: Lessons
GOAL: "Book or cancel a lesson"
FLOW:
  ask:
    REASONING: false
    GATHER:
      - day:
        prompt: "Which day?"
        type: date
    THEN: done
  done:
    REASONING: false
    RESPOND: "Done for {{day}}."
    THEN: COMPLETE
"#;

fn with_articles(abl: &str) -> Sources {
    let mut sources = project(abl);
    sources.extend(ARTICLES.map(|(path, text)| (path.into(), text.into())));
    sources
}

async fn talk(abl: &str, model: Option<&Mock>) -> Talk {
    let compilation = baton_abl::compile(&with_articles(abl));
    assert_eq!(complaints(&with_articles(abl)), []);
    let project = Embeddings::default().prepare(compilation.program).await.unwrap();
    Talk::of(Box::leak(project.into()), model, Start::default()).await
}

#[tokio::test]
async fn search_answers_each_line_and_needs_no_agent() {
    let folder = written(&Sources::from(ARTICLES.map(|(path, text)| (path.into(), text.into()))));
    let mut command = baton(&["search"]);
    command.arg(folder.path()).env_remove("BATON_EMBEDDINGS");
    let (code, output, errors) = finished(&mut command, "Is parking free?\nwho won the election\n\n").await;
    assert_eq!((code, errors.as_str()), (0, ""));
    let answers = Vec::from_iter(output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(answers[0]["results"][0]["source"], "visit/parking.md");
    assert_eq!(Vec::from_iter(answers.iter().map(|answer| &answer["sure"])), [true, false, false]);
}

#[tokio::test]
async fn a_side_question_gets_the_passage_and_the_flow_goes_on() {
    let mut talk = talk(LESSONS, None).await;
    talk.expect(&[("I want to book a swimming lesson", "Which day?")]).await;
    for _ in 0..3 {
        assert_eq!(talk.say("Is there somewhere to park?").await, format!("{PARKING}\nWhich day?"));
    }
    talk.expect(&[("is there a fee for cancelling a lesson", "Source: Cancelling\nWhich day?")]).await;
    let unknown = talk.say("Do you have a sauna?").await;
    assert!(unknown.starts_with("I'm sorry, I don't know.") && unknown.ends_with("Which day?"), "{unknown}");
    talk.expect(&[("2031-05-06", "Done for 2031-05-06.")]).await;
}

#[tokio::test]
async fn a_router_answers_a_question_that_sounds_like_a_request() {
    let mut talk = talk(LESSONS, None).await;
    talk.expect(&[("Is parking free?", PARKING), ("Who won the election?", "I don't know")]).await;
    assert_eq!(talk.agent(), "Pool");
    talk.expect(&[("Is there a fee for cancelling?", "free until the evening before")]).await;
    assert_eq!(talk.agent(), "Pool");
    talk.expect(&[("yes", "Which day?")]).await;
}

#[tokio::test]
async fn side_questions_can_be_turned_off() {
    let mut talk = talk(&format!("{LESSONS}\n---\n[repairs]\noff = [\"side_question\"]"), None).await;
    assert!(!talk.say("Is parking free?").await.contains("garage"));
}

const SEARCH: &str =
    "TOOLS:\n  find_help(query: string) -> object\n    type: searchai\n    description: \"Searches help\"";

#[tokio::test]
async fn a_flow_searches_one_folder_and_its_reply_names_the_source() {
    let flow = r#"
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - ELSE:
        THEN: look
  look:
    REASONING: false
    CALL: find_help(input)
    ON_RESULT:
      - IF: result.sure
        RESPOND: "{{result.results[0].text}}"
        THEN: listen
      - ELSE:
        RESPOND: "No idea."
        THEN: listen
"#;
    let mut talk = talk(&format!("AGENT: Guide\nGOAL: \"Help\"\n{SEARCH}\n    index_id: visit{flow}"), None).await;
    assert_eq!(talk.say("Is parking free?").await, PARKING);
    assert_eq!(talk.say("Should I bring a towel?").await, "No idea.");
}

#[tokio::test]
async fn a_model_searches_reads_the_authors_text_plainly_and_is_cited() {
    let replies =
        [call("find_help", json!({"query": "fee for cancelling"})), say("It is free until the evening before.")];
    let model = Mock::in_turn(replies).await;
    let mut talk = talk(&format!("AGENT: Guide\nGOAL: \"Help\"\n{SEARCH}"), Some(&model)).await;
    assert_eq!(talk.say("I cannot come.").await, "It is free until the evening before.\n\nSource: Cancelling");
    assert!(model.requests()[1].last_text().contains("call 020 7946 0958"));
}

#[tokio::test]
async fn a_model_with_no_search_tool_is_shown_the_passages_for_a_question() {
    let model = Mock::start(|_| say("Yes, use the garage: it is free.")).await;
    let mut talk = talk(LESSONS, Some(&model)).await;
    talk.expect(&[("Is parking free?", "it is free.\n\nSource: Parking")]).await;
    let request = &model.requests()[0];
    assert!(request.system().contains("garage under the building") && !request.system().contains("You only route"));
}

#[tokio::test]
async fn a_models_reply_is_cited_only_if_it_comes_from_the_passage() {
    let translated = "Ja, Besucher können kostenlos in der Tiefgarage unter dem Gebäude parken.";
    for (reply, is_cited) in [("I am sorry, but I cannot help you with that.", false), (translated, true)] {
        let model = Mock::start(move |_| say(reply)).await;
        let said = talk(LESSONS, Some(&model)).await.say("Is parking free?").await;
        assert!(said.starts_with(reply) && said.contains("Source: Parking") == is_cited, "{said}");
    }
}

#[test]
fn a_search_that_cannot_work_as_written_draws_a_warning() {
    let agent = |tool: &str| {
        format!("AGENT: Guide\nGOAL: \"Help\"\nTOOLS:\n  {tool}\n    description: \"Help\"\n    type: searchai")
    };
    let cases = [
        (project(&agent("find(query: string) -> object")), "NO_ARTICLES"),
        (with_articles(&(agent("find(query: string) -> object") + "\n    index_id: staff")), "NO_ARTICLES"),
        (with_articles(&agent("find(query: string, filters: object) -> object")), "SEARCH_SIGNATURE"),
        (with_articles(&agent("find(query: string) -> {answer: string}")), "SEARCH_SIGNATURE"),
    ];
    for (sources, code) in cases {
        assert_eq!(complaints(&sources), [(code.into(), 4)]);
    }
}

#[test]
fn articles_past_the_limit_are_refused() {
    let mut sources = project(LESSONS);
    sources.extend((0..17).map(|number| (format!("knowledge/{number}.md"), "x".repeat(1 << 20))));
    assert_eq!(complaints(&sources)[0].0, "LIMIT_EXCEEDED");
}

#[tokio::test]
async fn a_deploy_embeds_each_article_once_for_all_replicas_and_versions() {
    embedder().await;
    let cache = dirs::cache_dir().unwrap().join("baton/Xenova/all-MiniLM-L6-v2");
    let settings = [("BATON_EMBEDDINGS", cache.to_str().unwrap())];
    let (_first, server) = Process::serve(&Server::prepared().await, &settings).await;
    let mut sources = with_articles(&format!("{LESSONS}\n---\nname = \"test\""));
    let folder = written(&sources);
    let mut deploy = baton(&["deploy"]);
    deploy.arg(folder.path()).env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key);
    let (code, _, log) = finished(&mut deploy, "").await;
    assert!(code == 0 && log.contains("Indexed 3 of 3 articles"), "{log}");
    let question = "Is there a car park in the building?";
    assert_eq!(server.chat().await.say(question).await, PARKING);

    sources.insert("knowledge/what-to-bring.txt".into(), "Bring a towel.".into());
    server.deploy(&sources).await;
    assert_eq!(server.count("SELECT count(*) FROM article_embeddings").await, 4);

    // Only a replica that reads the stored vectors, and computes none, loses the answer with them.
    server.execute("UPDATE article_embeddings SET vectors = decode(repeat('00', length(vectors)), 'hex')").await;
    let (_second, replica) = Process::serve(&server, &settings).await;
    assert!(!replica.chat().await.say(question).await.contains("garage"));
}
