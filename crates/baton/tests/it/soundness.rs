//! Whatever reaches a party at run time was predicted from the source.
//!
//! Each piece of data is a marker of its own. The model repeats every marker that it has seen, wherever it can write.

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, Mutex};

use async_trait::async_trait;
use baton_abl::flows::{Flows, ReceiverKind, SourceKind};
use baton_engine::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{Value, json, project};

static MARKER: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(&format!("[TWHSLRUP]Q[0-9]+|{ADDRESS}")).unwrap());

/// A protected value, which only a tool and a remote agent with `reveal_kinds` may read.
const ADDRESS: &str = "kim@example.org";

fn markers(text: &str) -> BTreeSet<String> {
    MARKER.find_iter(text).map(|found| found.as_str().into()).collect()
}

struct Author {
    random: StdRng,
    agents: usize,
}

impl Author {
    fn maybe(&mut self, chance: f64, text: impl FnOnce(&mut Author) -> String) -> String {
        if self.random.random_bool(chance) { text(self) } else { String::new() }
    }

    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.random).unwrap()
    }

    /// Mostly one of the agent's own, and sometimes one that only another agent could have given it.
    fn name(&mut self, agent: usize) -> String {
        let owner = if self.random.random_bool(0.65) { agent } else { self.random.random_range(0..self.agents) };
        match self.pick(&["typed", "work", "hidden", "made", "made", "gift", "other"]) {
            "gift" => "gift".into(),
            "other" => self
                .pick(&["input", "location", "user.shared", "granted_memory.user.shared", "result.found", "request"])
                .into(),
            kind => format!("{kind}_{owner}"),
        }
    }

    fn printable(&mut self, agent: usize) -> String {
        format!("{{{{{}}}}}", self.name(agent).replace(&format!("hidden_{agent}"), "gift"))
    }

    fn route(&mut self, agent: usize, to: &str, when: &str) -> String {
        let history = self.pick(&["none", "none", "none", "summary_only", "auto", "last_1", "full"]);
        let mut text = format!("  - TO: {to}\n    WHEN: {when}\n    CONTEXT:\n      history: {history}\n");
        text +=
            &self.maybe(0.5, |author| format!("      pass: [{}]\n", author.name(agent).replace("input", "request")));
        text += &self.maybe(0.3, |author| format!("      summary: \"About {}\"\n", author.printable(agent)));
        text += &self.maybe(0.3, |author| format!("      set:\n        gift: UPPER({})\n", author.name(agent)));
        text += &self.maybe(0.2, |_| "      memory_grants:\n        - path: user.shared\n".into());
        if to == "Partner" {
            text +=
                self.pick(&["", "    PROTOCOL: rest\n", "    ASYNC: true\n", "    PROTOCOL: rest\n    ASYNC: true\n"]);
            return text
                + "    ENDPOINT: \"https://partner.example\"\n    RETURN: true\n    ON_RETURN:\n      MAP:\n        answer: gift\n";
        }
        text += &self.maybe(0.15, |_| "    TRANSCRIPT: on_request\n".into());
        text + &self.maybe(0.5, |author| {
            let (action, kind) =
                (author.pick(&["continue", "resume_intent"]), author.pick(&["typed", "work", "hidden", "made"]));
            let handler = author.maybe(0.7, |_| {
                format!("    ON_RETURN:\n      action: {action}\n      MAP:\n        {kind}_{}: gift\n", &to[1..])
            });
            format!("    RETURN: true\n{handler}")
        })
    }

    /// The last agent is the others' delegate.
    fn agent(&mut self, agent: usize) -> String {
        let (helper, is_scripted) = (self.agents - 1, self.random.random_bool(0.35));
        let mut text =
            format!("AGENT: A{agent}\nGOAL: \"Help {}\"\n", self.maybe(0.2, |author| author.printable(agent)));
        text += &format!(
            "MEMORY:\n  session:\n    - work_{agent}\n      READONLY: true\n    - made_{agent}\n    - hidden_{agent}\n      MODEL_VISIBLE: false\n      READONLY: true\n"
        );
        text += "  persistent:\n    - user.shared\n";
        text += &self.maybe(0.2, |_| {
            "  recall:\n    - ON: session:start\n      ACTION: inject_context\n      PATHS: [user.shared]\n".into()
        });
        text += &format!("TOOLS:\n  look_{agent}(about?: string) -> {{found: string}}\n    side_effects: false\n");
        text += &format!(
            "HOOKS:\n  before_agent:\n    SET: work_{agent} = \"WQ{agent}\"\n    SET: hidden_{agent} = \"HQ{agent}\"\n"
        );
        text += &self.maybe(0.15, |_| format!("    SET: location = \"LQ{agent}\"\n"));
        text += &self.maybe(0.6, |author| {
            format!("    SET: made_{agent} = COALESCE({}, {})\n", author.name(agent), author.name(agent))
        });
        text += &self.maybe(0.25, |author| format!("    SET: user.shared = {}\n", author.name(agent)));
        let call = self.maybe(0.5, |author| format!("    CALL: look_{agent}({})\n", author.name(agent)));
        let say = format!("    RESPOND: \"So {}\"\n", self.maybe(0.6, |author| author.printable(agent)));
        if agent == helper {
            return text
                + &self.maybe(f64::from(is_scripted), |_| {
                    format!("FLOW:\n  work:\n    REASONING: false\n{call}{say}    THEN: COMPLETE\n")
                });
        }
        let field = format!(
            "typed_{agent}:\n        prompt: \"Which code?\"\n        strategy: pattern\n        validate: \"^UQ[0-9]+$\"\n"
        );
        let delegates = self.random.random_bool(0.4);
        text += &match is_scripted {
            true => {
                let delegate = if delegates {
                    format!("  consult:\n    REASONING: false\n    DO:\n      - DELEGATE: A{helper}\n    THEN: work\n")
                } else {
                    String::new()
                };
                let next = if delegates { "consult" } else { "work" };
                format!(
                    "FLOW:\n  ask:\n    REASONING: false\n    GATHER:\n      - {field}    THEN: {next}\n{delegate}  work:\n    REASONING: false\n{call}{say}"
                )
            }
            false => format!("GATHER:\n  {field}"),
        };
        if delegates {
            let (input, kind) = (self.name(agent), self.pick(&["work", "hidden", "made"]));
            text += &format!(
                "DELEGATE:\n  - TO: A{helper}\n    INPUT:\n      gift: {input}\n    RETURNS:\n      {kind}_{helper}: gift\n"
            );
        }
        text += &self.maybe(0.25, |author| {
            let (context, history) = (author.name(agent), author.pick(&["none", "full", "last_1"]));
            format!("ESCALATE:\n  triggers:\n    - WHEN: \"the user is upset\"\n  context_for_human: [{context}]\n  history: {history}\n")
        });
        text += "HANDOFF:\n";
        for _ in 0..self.random.random_range(1..3) {
            let other = (agent + self.random.random_range(1..helper)) % helper;
            let to = if self.random.random_bool(0.2) { "Partner".into() } else { format!("A{other}") };
            let tested = format!("typed_{agent} IS SET AND {} != \"x\"", self.name(agent).replace("request", "gift"));
            let when = if is_scripted || self.random.random_bool(0.4) {
                tested
            } else {
                "\"the user wants another desk\"".into()
            };
            text += &self.route(agent, &to, &when);
        }
        text + &self.maybe(0.3, |_| format!("COMPLETE:\n  - WHEN: typed_{agent} IS SET\n{say}"))
    }
}

/// A marker, and who received it: an agent, a kind of receiver, and a tool's or remote agent's name.
type Sighting = (String, String, ReceiverKind, Option<String>);

struct Gossip {
    random: Mutex<StdRng>,
    sightings: Mutex<BTreeSet<Sighting>>,
    /// The agents that took each of the user's markers as their field.
    answers: Mutex<HashMap<String, BTreeSet<String>>>,
    /// The agent that last handed off to the remote one.
    referrer: Mutex<String>,
}

impl Gossip {
    fn note(&self, agent: &str, kind: ReceiverKind, name: Option<&str>, shown: &impl serde::Serialize) -> String {
        let seen = markers(&json!(shown).to_string());
        self.sightings
            .lock()
            .unwrap()
            .extend(seen.iter().map(|marker| (marker.clone(), agent.into(), kind, name.map(String::from))));
        Vec::from_iter(seen).join(" ")
    }
}

fn at_once<T>(result: T) -> Result<Timed<T>, Halt> {
    Ok(Timed { result: Ok(result), elapsed_ms: 0 })
}

impl Watcher for Gossip {
    fn watch(&self, View { request, values }: View) {
        let typed = values.get(&format!("typed_{}", &request.agent[1..])).map(Value::to_string).unwrap_or_default();
        markers(&typed).into_iter().for_each(|marker| {
            _ = self.answers.lock().unwrap().entry(marker).or_default().insert(request.agent.clone())
        });
    }
}

#[async_trait]
impl Outside for Gossip {
    fn now(&self) -> chrono::DateTime<chrono::Utc> {
        chrono::DateTime::UNIX_EPOCH
    }

    fn seed(&self) -> u64 {
        0
    }

    fn has_model(&self, _: Option<&str>) -> bool {
        true
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        let (text, mut random) = (
            format!("I know {}", self.note(&request.agent, ReceiverKind::Model, None, request)),
            self.random.lock().unwrap(),
        );
        let call = request.tools.choose(&mut random).filter(|_| random.random_bool(0.65)).map(|tool| {
            let parameters = tool.parameters["properties"].as_object().into_iter().flatten();
            ModelCall {
                name: tool.name.clone(),
                arguments: parameters.map(|(name, _)| (name.clone(), text.clone())).collect(),
                reasoning: None,
            }
        });
        at_once(ModelReply { text, calls: Vec::from_iter(call), ..ModelReply::default() })
    }

    async fn tool(&self, _: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        self.note(&request.agent, ReceiverKind::Tool, Some(&request.name), &request.transport);
        at_once(json!({"found": format!("TQ{}", &request.agent[1..])}))
    }

    async fn remote(&self, _: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        let mut referrer = self.referrer.lock().unwrap();
        if request.handoff().is_some() {
            referrer.clone_from(&request.agent);
        }
        let seen = self.note(&referrer, ReceiverKind::Remote, Some(&request.name), request);
        let text = format!("RQ{} {seen}", &referrer[1..]);
        let choice = self.random.lock().unwrap().random_range(0..6);
        at_once(RemoteReply {
            return_values: [("answer".to_owned(), json!(text))].into_iter().collect(),
            open_task: (choice < 3).then(RemoteTask::default),
            is_working: choice < 3 && request.callback.is_some(),
            escalation: (choice == 3).then(|| text.clone()),
            text,
        })
    }

    fn watcher(&self) -> Option<&dyn Watcher> {
        Some(self)
    }
}

/// Gives the sightings, and for each of the user's markers the agent that it was typed to.
async fn converse(project: &Project, gossip: &Gossip) -> HashMap<String, String> {
    let mut conversation = LocalConversation::new(project, Identity { user: Some("someone"), ..Identity::default() });
    conversation.remember(
        MemoryKey { scope: baton_abl::program::MemoryScope::User, path: "user.shared".into() },
        &json!("SQ0"),
    );
    let (mut typed_to, mut input) = (HashMap::new(), Input::Start(Start::default()));
    for turn in 0..10 {
        let Ok(outcome) = conversation.take(&input, gossip).await else { break };
        let agent = outcome.state.agent().to_owned();
        input = match outcome.desk.last() {
            Some(DeskChange::Opened(case)) => {
                let messages: Vec<&Message> = (0..)
                    .zip(&conversation.messages)
                    .filter(|(at, _)| case.messages.contains(*at))
                    .map(|(_, own)| own)
                    .collect();
                gossip.note(&agent, ReceiverKind::Person, None, &(case, messages));
                Input::Resolve { escalation: case.number, decision: "done".into(), fields: Default::default() }
            }
            _ if conversation.callback().is_some() && gossip.random.lock().unwrap().random_bool(0.6) => {
                let id = conversation.callback().unwrap().id.clone();
                if turn % 4 == 0 { Input::CallbackExpired { id } } else { Input::Callback { id, body: json!({}) } }
            }
            _ => {
                typed_to.insert(format!("UQ{turn}"), agent);
                let text = match gossip.random.lock().unwrap().random_range(0..12) {
                    0 => "can I talk to a person".into(),
                    1 => "cancel".into(),
                    2 | 3 => format!("I want another desk, UQ{turn}"),
                    4 => format!("UQ{turn} or {ADDRESS}"),
                    5 | 6 => format!("what about UQ{turn} and UQ{turn}?"),
                    _ => format!("UQ{turn}"),
                };
                Input::Message { text }
            }
        };
    }
    typed_to
}

#[tokio::test]
async fn whatever_reaches_a_party_was_predicted_and_breaks_the_policy_that_forbids_it() {
    let cases = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let (mut compiled, mut crossed, mut kept_out, mut ways) = (0, 0, 0, BTreeSet::new());
    let mut closed = 0;
    for seed in 0..cases {
        let mut author = Author { random: StdRng::seed_from_u64(seed), agents: 3 + seed as usize % 3 };
        let mut text: String = (0..author.agents).map(|agent| author.agent(agent)).collect();
        text += "\n---\nentry = \"A0\"\n";
        text.extend((0..author.agents).map(|agent| format!("[tools.look_{agent}]\nurl = \"https://tools.example\"\n")));
        text += &author.maybe(0.5, |_| "[remote.Partner]\nreveal_kinds = [\"email\"]\n".into());
        let compilation = baton_abl::compile(&project(&text));
        if compilation.has_errors() {
            continue;
        }
        let (flows, compiled_project) =
            (Flows::of(&compilation.program, None), Project::new(compilation.program, None));
        let (sightings, answers, referrer) = Default::default();
        let gossip = Gossip { random: author.random.into(), sightings, answers, referrer };
        let typed_to = converse(&compiled_project, &gossip).await;
        compiled += 1;
        kept_out += flows.agents.iter().map(|agent| agent.kept_out.len()).sum::<usize>();

        let mut forbidden = None;
        for (marker, agent, kind, name) in gossip.sightings.into_inner().unwrap() {
            let receivers = &flows.agents.iter().find(|own| own.name == agent).unwrap().receivers;
            if marker == ADDRESS {
                let is_revealed = receivers.iter().any(|own| own.kind == kind && own.revealed_kinds == ["email"]);
                assert!(
                    is_revealed || kind == ReceiverKind::Tool,
                    "seed {seed}: {agent}'s {kind:?} read the address\n{text}"
                );
                ways.extend(is_revealed.then(|| "reveal_kinds".to_owned()));
                continue;
            }
            let (owner, field) = (format!("A{}", &marker[2..]), |name: &str| Some(format!("{name}_{}", &marker[2..])));
            let answered = gossip.answers.lock().unwrap().get(&marker).cloned().unwrap_or_default();
            let as_answer =
                |agent: &String| (SourceKind::Field, Some(agent.clone()), Some(format!("typed_{}", &agent[1..])));
            let origins = match &marker[..1] {
                "W" => vec![(SourceKind::Field, Some(owner), field("work"))],
                "H" => vec![(SourceKind::Field, Some(owner), field("hidden"))],
                "L" => vec![(SourceKind::Field, Some(owner), Some("location".into()))],
                "T" => vec![(SourceKind::ToolResult, Some(owner), field("look"))],
                "R" => vec![(SourceKind::RemoteReply, Some(owner), Some("Partner".into()))],
                "S" => vec![(SourceKind::Stored, None, Some("user.shared".into()))],
                _ if answered.contains(&typed_to[&marker]) => answered.iter().map(as_answer).collect(),
                _ => answered
                    .iter()
                    .map(as_answer)
                    .chain([(SourceKind::Messages, Some(typed_to[&marker].clone()), None)])
                    .collect(),
            };
            let mut predicted =
                receivers.iter().filter(|own| own.kind == kind && own.name == name).flat_map(|own| &own.flows);
            let flow = predicted.find(|flow| {
                origins.contains(&(flow.source.kind, flow.source.agent.clone(), flow.source.name.clone()))
            });
            let flow = flow.unwrap_or_else(|| {
                panic!("seed {seed}: {marker} ({origins:?}) reached {agent}'s {kind:?} {name:?}\n{text}")
            });
            ways.extend(flow.path.iter().map(|hop| hop.via.to_string()));
            if let (SourceKind::Field, Some(owner), Some(name)) =
                (flow.source.kind, flow.source.agent.as_ref().filter(|owner| **owner != agent), &flow.source.name)
            {
                crossed += 1;
                let reaches = [(ReceiverKind::Remote, "remote"), (ReceiverKind::Person, "human")]
                    .into_iter()
                    .find(|(own, _)| *own == kind);
                let policy = format!(
                    "[[policy.never]]\nfield = \"{owner}.{name}\"\nreaches = \"{}\"",
                    reaches.map_or(&*agent, |(_, party)| party)
                );
                forbidden = Some((policy, agent.clone(), kind, flow.source.clone()));
            }
        }
        if let Some((policy, agent, kind, source)) = forbidden {
            // The policy fails the check, unless only a repair leads there. That repair is then off.
            let guarded = baton_abl::compile(&project(&format!("{text}{policy}")));
            let is_reported = guarded.diagnostics.iter().any(|found| found.code == "POLICY_VIOLATION");
            let remaining = Flows::of(&guarded.program, Some(&agent));
            let receivers = remaining.agents.iter().flat_map(|own| &own.receivers).filter(|own| own.kind == kind);
            let still_flows = receivers.flat_map(|own| &own.flows).any(|flow| flow.source == source);
            assert!(is_reported || !still_flows, "seed {seed}: {policy}\n{text}");
            closed += u64::from(!is_reported);
        }
    }
    println!(
        "{compiled} projects, {crossed} fields seen across a boundary, {kept_out} proved to stay behind, by {ways:?}"
    );
    assert!(compiled > cases / 2 && crossed > cases && kept_out > cases as usize && closed > 0);
    let every_way = "argument automatic_key computed delegate desk grant history model_wrote pass printed prompt remote_escalation repair reply return reveal_kinds set stored summary transcript typed working_data";
    assert!(every_way.split(' ').all(|way| ways.contains(way)), "{ways:?}");
}
