pub mod cluster;
pub mod link;
pub mod mock;
pub mod process;
pub mod providers;
pub mod server;

use std::path::PathBuf;
use std::sync::Arc;

use baton::folder::Folder;
use baton::live::Live;
use baton_abl::flows::{Flows, ReceiverKind};
use baton_abl::{Severity, Sources};
use baton_connect::{ModelTarget, Outbound};
use baton_engine::{Identity, Input, LocalConversation, Outcome, Project, Start};
use baton_nlu::{Embedder, EmbeddingModel};
pub use mock::{Mock, Reply, call, say};
pub use serde_json::{Value, json};
pub use server::{Chat, Server};

/// Needs no model, and its replies show how many messages its state has seen.
pub const COUNTER: &str = r#"
AGENT: Counter
GOAL: "Number each message"
ON_START:
  SET: count = 0
FLOW:
  listen:
    REASONING: false
    ON_INPUT:
      - ELSE:
        SET: count = count + 1
        RESPOND: "{{count}}:{{input}}"
"#;

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn library() -> Sources {
    Folder::read(&repository().join("examples/library")).unwrap().sources
}

/// A project of `tests/fixtures/flows`, for checking what its own conversations cannot, such as a trace event.
pub fn flow_project(name: &str) -> Sources {
    Folder::read(&repository().join("crates/baton/tests/fixtures/flows").join(name)).unwrap().sources
}

/// The same, with the tool of this name at `mock`.
pub fn flow_project_calling(name: &str, tool: &str, mock: &Mock) -> Sources {
    let mut sources = flow_project(name);
    let binding = format!("\n[tools.{tool}]\nurl = \"{}\"", mock.url);
    sources.entry("baton.toml".into()).or_default().push_str(&binding);
    sources
}

/// A project of one ABL file. Text after a line of `---` is its baton.toml.
pub fn project(text: &str) -> Sources {
    let (abl, settings) = text.split_once("\n---\n").unwrap_or((text, ""));
    Sources::from([("agents/all.agent.abl".into(), abl.into()), ("baton.toml".into(), settings.into())])
}

pub fn written(sources: &Sources) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in sources {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The path that `variable` names. Without it, the test says that it is skipped.
pub fn optional_path(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        // Written past the harness's capture, so that it shows.
        let notice = format!("skipped: {} needs {variable}\n", std::thread::current().name().unwrap_or_default());
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    path
}

/// The real embedding model, downloaded once.
pub async fn embedder() -> Arc<Embedder> {
    static EMBEDDER: tokio::sync::OnceCell<Arc<Embedder>> = tokio::sync::OnceCell::const_new();
    let load = async || {
        baton::embeddings::Embeddings::default()
            .load(EmbeddingModel::English)
            .await
            .unwrap()
            .expect("the embedding model can be downloaded")
    };
    EMBEDDER.get_or_init(load).await.clone()
}

/// The code and line of each error and warning.
pub fn complaints(sources: &Sources) -> Vec<(String, usize)> {
    let found = baton_abl::compile(sources).diagnostics.into_iter();
    found
        .filter(|found| matches!(found.severity, Severity::Error | Severity::Warning))
        .map(|found| (found.code, found.at.line))
        .collect()
}

pub fn complaint_codes(sources: &Sources) -> Vec<String> {
    complaints(sources).into_iter().map(|(code, _)| code).collect()
}

/// What `baton flows` says can reach one kind of the agent's receivers.
pub fn sources_reaching(sources: &Sources, agent: &str, kind: ReceiverKind) -> Vec<String> {
    let report = Flows::of(&baton_abl::compile(sources).program, Some(agent)).agents.remove(0);
    let receivers = report.receivers.into_iter().filter(|receiver| receiver.kind == kind);
    receivers.flat_map(|receiver| receiver.flows).map(|flow| flow.source.text).collect()
}

pub fn outbound() -> Outbound {
    Outbound::new(vec!["127.0.0.0/8".parse().unwrap()], Vec::new()).unwrap()
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1_200 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    panic!("waited a minute for {what}");
}

/// A conversation with no server around it. Its model and tools are still reached over sockets.
pub struct Talk {
    conversation: LocalConversation<'static>,
    live: Live,
    pub greeting: String,
    pub last: Outcome,
    trace: Vec<Value>,
}

impl Talk {
    pub async fn new(sources: &Sources, model: Option<&Mock>) -> Talk {
        Talk::starting(sources, model, Start::default()).await
    }

    /// Starts at one of the project's `entry_points`, with no model.
    pub async fn at(sources: &Sources, agent: &str) -> Talk {
        let start = Start { handoff: Some((agent.into(), serde_json::Map::new())), ..Start::default() };
        Talk::starting(sources, None, start).await
    }

    pub async fn starting(sources: &Sources, model: Option<&Mock>, start: Start) -> Talk {
        Talk::with_embedder(sources, model, start, None).await
    }

    pub async fn with_embedder(
        sources: &Sources,
        model: Option<&Mock>,
        start: Start,
        embedder: Option<&Arc<Embedder>>,
    ) -> Talk {
        let compilation = baton_abl::compile(sources);
        assert!(
            !compilation.has_errors(),
            "{}",
            compilation.diagnostics.iter().map(|found| found.render(false) + "\n").collect::<String>()
        );
        Talk::of(Box::leak(Project::new(compilation.program, embedder).into()), model, start).await
    }

    pub async fn of(project: &'static Project, model: Option<&Mock>, start: Start) -> Talk {
        // One for each test, since loading the system's certificates is slow.
        thread_local!(static OUTBOUND: Arc<Outbound> = outbound().into());
        let outbound = OUTBOUND.with(Arc::clone);
        let model = model.map(|mock| {
            ModelTarget::parse("openai/scripted", Some(&mock.url), None, baton_connect::Owner::Tenant).unwrap()
        });
        let identity =
            Identity { tenant: "local", project: "local", conversation: "conv_local", user: Some("reader-1") };
        let conversation = LocalConversation::new(project, identity);
        let mut talk = Talk {
            conversation,
            live: Live { outbound, model },
            greeting: String::new(),
            last: Outcome::default(),
            trace: Vec::new(),
        };
        talk.greeting = talk.take(Input::Start(start)).await;
        talk
    }

    pub async fn take(&mut self, input: Input) -> String {
        self.last = self.conversation.take(&input, &self.live).await.unwrap();
        self.trace.extend(self.last.trace.iter().map(|event| {
            serde_json::from_str::<Value>(&baton_privacy::show_tokens(&json!(event).to_string())).unwrap()
        }));
        baton::transcript::replies(&self.conversation, &self.last).join("\n")
    }

    pub async fn say(&mut self, text: &str) -> String {
        self.take(Input::Message { text: text.into() }).await
    }

    pub async fn say_each(&mut self, messages: &[&str]) {
        for message in messages {
            self.say(message).await;
        }
    }

    /// Sends each message, and checks that its reply holds the text beside it.
    pub async fn expect(&mut self, exchanges: &[(&str, &str)]) {
        for (message, expected) in exchanges {
            assert!(!expected.is_empty(), "every reply holds an empty text, so say what {message:?} is answered with");
            let reply = self.say(message).await;
            assert!(
                reply.contains(expected),
                "after {message:?} expected {expected:?}, but got {reply:?}\n{:#?}",
                self.last.trace
            );
        }
    }

    /// The stored text of the conversation's message with this number.
    pub fn message(&self, number: u32) -> String {
        self.conversation.messages[number as usize].text.as_stored().into()
    }

    pub fn messages(&self) -> &[baton_engine::Message] {
        &self.conversation.messages
    }

    /// Every event so far, in order.
    pub fn trace(&self) -> &[Value] {
        &self.trace
    }

    pub fn agent(&self) -> &str {
        self.last.state.agent()
    }

    pub fn status(&self) -> &str {
        self.last.state.status.name()
    }

    /// The data of each trace event of this type, or of each decision with this name.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.trace
            .iter()
            .filter(|event| event["type"] == kind || event["data"]["decision"] == kind)
            .map(|event| event["data"].clone())
            .collect()
    }

    pub fn event(&self, kind: &str) -> Value {
        self.events(kind).pop().unwrap_or_else(|| panic!("no `{kind}` among {:#?}", self.trace))
    }
}
