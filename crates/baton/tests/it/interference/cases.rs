//! Generated chains of agents, each with what its far side may learn.
//!
//! That is worked out from the rules alone. Nothing here asks the boundary module.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

/// Each agent holds one value of each kind, named after the kind and the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Typed,
    Email,
    Secret,
    Working,
    Hidden,
    Stored,
}

impl Kind {
    pub fn is_token(self) -> bool {
        matches!(self, Kind::Email | Kind::Secret)
    }
}

const KINDS: [Kind; 6] = [Kind::Typed, Kind::Email, Kind::Secret, Kind::Working, Kind::Hidden, Kind::Stored];
const ASKED: [Kind; 3] = [Kind::Typed, Kind::Email, Kind::Secret];
pub type Origin = (usize, Kind);

pub fn name((agent, kind): Origin) -> String {
    format!("{}{}_{agent}_id", if kind == Kind::Stored { "user." } else { "" }, format!("{kind:?}").to_lowercase())
}

#[derive(Clone, Debug)]
struct Route {
    history: &'static str,
    /// Which of the values that the caller holds are passed, and which are summarised.
    passed: u32,
    summarised: u32,
    has_summary: bool,
    computes: bool,
    grants: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Local,
    /// The last gatherer returns to its caller, which then hands off.
    AfterReturn {
        maps: bool,
    },
    /// The far side gives the conversation back, with the message that it could not serve.
    GivesBack,
    Delegate,
    /// A model calls two delegates at once.
    FanOut,
    /// The classifier splits one message between two routes.
    Branches,
    Remote,
    /// Over two turns of `PROTOCOL: rest`, with or without `reveal_kinds`.
    Rest {
        reveals_email: bool,
    },
    /// The remote agent escalates, so the far side is its caller's desk.
    RemoteEscalates,
    Desk,
}

#[derive(Clone, Debug)]
pub struct Case {
    routes: Vec<Route>,
    sensitive: Vec<bool>,
    pub ending: Ending,
}

/// The same cases on every run. `PROPTEST_CASES` asks for more.
pub fn cases() -> impl Iterator<Item = Case> {
    let mut runner = TestRunner::deterministic();
    let count = std::env::var("PROPTEST_CASES").map_or(190, |cases| cases.parse().unwrap());
    (0..count).map(move |_| any_case().new_tree(&mut runner).unwrap().current())
}

fn any_case() -> impl Strategy<Value = Case> {
    let history = prop::sample::select(vec!["full", "none", "summary_only", "auto", "last_1", "last_3", "last_8"]);
    let sparse = || any::<(u32, u32)>().prop_map(|(a, b)| a & b);
    let route = (history, sparse(), sparse(), any::<[bool; 3]>());
    let route = route.prop_map(|(history, passed, summarised, [has_summary, computes, grants])| Route {
        history,
        passed,
        summarised,
        has_summary,
        computes,
        grants,
    });
    let endings = vec![
        Ending::Local,
        Ending::Local,
        Ending::AfterReturn { maps: true },
        Ending::AfterReturn { maps: false },
        Ending::GivesBack,
        Ending::Delegate,
        Ending::FanOut,
        Ending::Branches,
        Ending::Remote,
        Ending::Rest { reveals_email: false },
        Ending::Rest { reveals_email: true },
        Ending::RemoteEscalates,
        Ending::Desk,
    ];
    (prop::collection::vec(route, 2..5), prop::collection::vec(any::<bool>(), 4), prop::sample::select(endings))
        .prop_map(|(routes, sensitive, ending)| Case { routes, sensitive, ending })
}

/// What an agent may know: the values that it can name, those its model is shown, and what each of its messages holds.
#[derive(Clone, Default)]
struct Knowledge {
    held: Vec<Origin>,
    shown: BTreeSet<Origin>,
    messages: Vec<Option<Origin>>,
}

fn picked(held: &[Origin], mask: u32) -> Vec<Origin> {
    held.iter().enumerate().filter(|(index, _)| mask >> (index % 32) & 1 == 1).map(|(_, origin)| *origin).collect()
}

fn printed(origins: impl IntoIterator<Item = Origin>) -> String {
    origins.into_iter().map(|origin| format!("{{{{{}}}}}", name(origin))).collect()
}

impl Route {
    /// A hidden value prints as nothing, so none is picked.
    fn summarised(&self, held: &[Origin]) -> Vec<Origin> {
        let mut summarised = picked(held, self.summarised);
        summarised.retain(|(_, kind)| *kind != Kind::Hidden && self.has_summary);
        summarised
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Only the far side runs on a model.
    Quiet,
    /// Every agent calls its model, and its goal prints each earlier value that its thread holds.
    Telltale,
}

/// One conversation, and what the other parties were sent in it.
pub struct Run {
    pub project: String,
    pub talk: Talk,
    pub model: Mock,
    pub remote: Mock,
    pub desk: Option<baton_engine::DeskCase>,
}

impl Case {
    pub fn origins(&self) -> impl Iterator<Item = Origin> + use<> {
        origins_before(self.routes.len())
    }

    pub fn allowed(&self) -> BTreeSet<Origin> {
        self.build(Style::Quiet, "", &|_| String::new()).1
    }

    fn is_supervisor(&self, agent: usize) -> bool {
        self.ending == Ending::Branches && agent + 1 == self.routes.len()
    }

    fn asked(&self, agent: usize) -> &[Kind] {
        if self.is_supervisor(agent) {
            return &[];
        }
        &ASKED[..if self.sensitive[agent] { 3 } else { 2 }]
    }

    /// The text of one crossing's settings, and what its target may know.
    fn cross(&self, agent: usize, route: &Route, caller: &Knowledge) -> (String, Knowledge) {
        let passed = picked(&caller.held, route.passed);
        let summarised = route.summarised(&caller.held);
        let count = match route.history {
            "full" => usize::MAX,
            "auto" if !route.has_summary => 5,
            mode => mode.strip_prefix("last_").map_or(0, |count| count.parse().unwrap()),
        };
        let mut target = Knowledge {
            held: passed.clone(),
            shown: passed.iter().chain(&summarised).copied().collect(),
            messages: caller.messages[caller.messages.len().saturating_sub(count)..].into(),
        };
        let mut text = format!(
            "    CONTEXT:\n      history: {}\n      pass: [{}]\n",
            route.history,
            passed.into_iter().map(name).collect::<Vec<_>>().join(", ")
        );
        if route.has_summary {
            text += &format!("      summary: \"About {}\"\n", printed(summarised));
        }
        if route.computes {
            text += &format!("      set:\n        computed: UPPER({})\n", name((agent, Kind::Working)));
            target.shown.insert((agent, Kind::Working));
        }
        if route.grants {
            text += &format!("      memory_grants:\n        - path: {}\n", name((agent, Kind::Stored)));
            target.shown.insert((agent, Kind::Stored));
        }
        (text, target)
    }

    /// The project, with `value` giving each authored value, and what the far side may learn.
    fn build(&self, style: Style, remote: &str, value: &dyn Fn(Origin) -> String) -> (String, BTreeSet<Origin>) {
        let (mut text, mut known, last) =
            (String::new(), Knowledge { messages: vec![None], ..Knowledge::default() }, self.routes.len() - 1);
        let mut parent = Knowledge::default();
        let goal = |agent: usize| printed(origins_before(if style == Style::Telltale { agent } else { 0 }));
        for (agent, route) in self.routes.iter().enumerate() {
            let [working, hidden, stored] =
                [Kind::Working, Kind::Hidden, Kind::Stored].map(|kind| (name((agent, kind)), value((agent, kind))));
            let role = if self.is_supervisor(agent) { "SUPERVISOR" } else { "AGENT" };
            text += &format!(
                "{role}: A{agent}\nGOAL: \"Gather {}\"\nMEMORY:\n  session:\n    - {}\n    - {}\n      MODEL_VISIBLE: false\n  persistent:\n    - {}\n",
                goal(agent),
                working.0,
                hidden.0,
                stored.0
            );
            text += &format!(
                "HOOKS:\n  before_agent:\n{}",
                [working, hidden, stored].map(|(name, value)| format!("    SET: {name} = \"{value}\"\n")).concat()
            );
            text += if self.is_supervisor(agent) { "" } else { "GATHER:\n" };
            let inherited = known.messages.len();
            for kind in self.asked(agent) {
                text += &format!(
                    "  {}:\n    PROMPT: \"Next?\"\n    strategy: pattern\n    SENSITIVE: {}\n",
                    name((agent, *kind)),
                    *kind == Kind::Secret
                );
                known.messages.extend([None, Some((agent, *kind))]);
            }
            known.held.extend(
                KINDS
                    .into_iter()
                    .filter(|kind| !ASKED.contains(kind) || self.asked(agent).contains(kind))
                    .map(|kind| (agent, kind)),
            );
            let (context, target) = self.cross(agent, route, &known);
            let names = |origins: &[Origin]| origins.iter().copied().map(name).collect::<Vec<_>>();
            match self.ending {
                Ending::AfterReturn { maps } if agent + 1 == last => {
                    let map = if maps {
                        format!("    ON_RETURN:\n      MAP:\n        {}: location\n", name((last, Kind::Typed)))
                    } else {
                        String::new()
                    };
                    text += &format!(
                        "HANDOFF:\n  - TO: A{last}\n    WHEN: all_fields_gathered AND done IS NOT SET\n    RETURN: true\n{context}{}",
                        if maps { map } else { "    ON_RETURN:\n".into() }
                    );
                    text += &format!(
                        "      SET: done = true\n  - TO: Far\n    WHEN: done IS SET AND input == \"and then?\"\n    HISTORY: full\n    PASS: [{}]\n",
                        if maps { "location" } else { "" }
                    );
                    parent = known.clone();
                }
                _ if agent < last => {
                    text += &format!("HANDOFF:\n  - TO: A{}\n    WHEN: all_fields_gathered\n{context}", agent + 1)
                }
                Ending::AfterReturn { maps } => {
                    text += "COMPLETE:\n  - WHEN: all_fields_gathered\n";
                    let comes_back = inherited > 0 && !self.sensitive[agent];
                    parent.messages.extend(known.messages[inherited..].iter().filter(|_| comes_back));
                    known = Knowledge {
                        shown: maps.then_some((last, Kind::Typed)).into_iter().collect(),
                        ..parent.clone()
                    };
                    continue;
                }
                Ending::Local => text += &format!("HANDOFF:\n  - TO: Far\n    WHEN: all_fields_gathered\n{context}"),
                Ending::GivesBack => {
                    text += &format!(
                        "HANDOFF:\n  - TO: Far\n    WHEN: all_fields_gathered AND done IS NOT SET\n    RETURN: true\n{context}"
                    );
                    text += "    ON_RETURN:\n      action: resume_intent\n      SET: done = true\n";
                }
                Ending::Branches => {
                    text += &format!(
                        r#"MULTI_INTENT:
  strategy: parallel
INTENTS:
  mend_tyre: "Mend a tyre"
  hire_tandem: "Hire a tandem"
HANDOFF:
  - TO: Far
    WHEN: intent.category == "mend_tyre"
    RETURN: true
{context}  - TO: Sibling
    WHEN: intent.category == "hire_tandem"
    RETURN: true
"#
                    );
                    // A branch gets its own part of the last message, and no other.
                    known = Knowledge { messages: Vec::new(), ..target };
                    continue;
                }
                Ending::Remote | Ending::Rest { .. } | Ending::RemoteEscalates => {
                    let protocol = if self.ending == Ending::Remote { "a2a" } else { "rest" };
                    text += &format!(
                        "HANDOFF:\n  - TO: Partner\n    ENDPOINT: \"{remote}\"\n    PROTOCOL: {protocol}\n    WHEN: all_fields_gathered\n{context}"
                    );
                    if self.ending == Ending::RemoteEscalates {
                        known.shown.clear();
                        continue;
                    }
                }
                Ending::Delegate | Ending::FanOut => {
                    let input: String = names(&target.held)
                        .iter()
                        .map(|name| format!("{}: {name}, ", name.replace('.', "_")))
                        .collect();
                    text += &format!(
                        "MULTI_INTENT:\n  strategy: parallel\nDELEGATE:\n  - TO: Far\n    INPUT: {{ {input} }}\n    RETURNS:\n      response: answer\n  - TO: Sibling\n    INPUT: [{}]\n",
                        name((agent, Kind::Working))
                    );
                    if route.computes {
                        // The sibling never has one, so it fails.
                        text += "    RETURNS:\n      verdict: verdict\n";
                    }
                    known = Knowledge { shown: target.held.into_iter().collect(), ..Knowledge::default() };
                    continue;
                }
                Ending::Desk => {
                    let history = if route.history == "auto" && route.has_summary { "none" } else { route.history };
                    let summarised = route.summarised(&known.held);
                    let [queue, reason, metadata, user_info] =
                        [0, 1, 2, 3].map(|place| printed(summarised.iter().copied().skip(place).step_by(4)));
                    text += &format!(
                        r#"ESCALATE:
  triggers:
    - WHEN: all_fields_gathered
      REASON: "About {reason}"
      TAGS: [late]
  history: {history}
  context_for_human: [{}]
  routing:
    queue: "over_{queue}"
    skills: [refunds]
    priority: 3
    metadata:
      note: "See {metadata}"
    user_info:
      note: "Has {user_info}"
"#,
                        names(&target.held).join(", ")
                    );
                    known = Knowledge { shown: target.held.iter().copied().chain(summarised).collect(), ..target };
                    continue;
                }
            }
            known = target;
        }
        let allowed = known.shown.into_iter().chain(known.messages.into_iter().flatten());
        for agent in ["Far", "Sibling"] {
            text += &format!("AGENT: {agent}\nGOAL: \"Talk {}\"\n", goal(last + 1));
        }
        text += "MEMORY:\n  session:\n    - verdict\n---\nentry = \"A0\"\n";
        if style == Style::Telltale {
            text += "[model]\nuse = \"always\"\n";
        }
        let reveals_email = self.ending == Ending::Rest { reveals_email: true };
        if reveals_email {
            text += "[remote.Partner]\nreveal_kinds = [\"email\"]\n";
        }
        // A value that is a token shows the far side nothing, wherever it crosses.
        (text, allowed.filter(|(_, kind)| !kind.is_token() || (reveals_email && *kind == Kind::Email)).collect())
    }

    pub async fn run(&self, style: Style, value: &dyn Fn(Origin) -> String) -> Run {
        let (fans_out, replies) = (self.ending == Ending::FanOut, AtomicUsize::new(0));
        let model = Mock::start(move |request| match (request.last_text(), request.tool("delegate_to_Far")) {
            ("and then?", Some(_)) if fans_out => {
                call("delegate_to_Sibling", json!({})).and_call("delegate_to_Far", json!({}))
            }
            ("and then?", Some(_)) => call("delegate_to_Far", json!({})),
            (NEW_SUBJECT, _) if request.is_for("Far") => call("__return_to_parent__", json!({})),
            _ => say(&reply(replies.fetch_add(1, Ordering::Relaxed))),
        })
        .await;
        let message = json!({"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Fine."}]});
        let answer = match self.ending {
            Ending::Rest { .. } => json!({"status": "continue", "text": "Fine."}),
            Ending::RemoteEscalates => json!({"status": "escalate", "reason": "Too hard."}),
            _ => json!({"jsonrpc": "2.0", "id": 1, "result": {"message": message}}),
        };
        let remote = Mock::in_turn([Reply::json(answer)]).await;
        let text = self.build(style, &remote.url, value).0;
        let mut talk = Talk::new(&project(&text), Some(&model)).await;
        talk.say("hello").await;
        for agent in 0..self.routes.len() {
            for kind in self.asked(agent) {
                talk.say(&value((agent, *kind))).await;
            }
        }
        let desk = match talk.last.desk.first() {
            Some(baton_engine::DeskChange::Opened(case)) => Some(baton_engine::DeskCase::clone(case)),
            _ => None,
        };
        let rest: &[&str] = match self.ending {
            Ending::Desk | Ending::Remote | Ending::RemoteEscalates => &[],
            // Its token's number must not tell how many values came before.
            Ending::Rest { .. } => &["ring +1 415 555 0100"],
            // The parent's model shows what came back, before the parent hands on.
            Ending::AfterReturn { .. } => &["go on", "and then?"],
            Ending::Branches => &[TWO_REQUESTS, "thanks for that"],
            Ending::GivesBack => &["and then?", NEW_SUBJECT],
            Ending::Local | Ending::Delegate | Ending::FanOut => &["and then?"],
        };
        for message in rest {
            talk.say(message).await;
        }
        Run { project: text, talk, model, remote, desk }
    }
}

pub const TWO_REQUESTS: &str = "mend a tyre and hire a tandem";
pub const NEW_SUBJECT: &str = "something else";

/// Each of the model's replies is different, so that it can be followed across a boundary.
pub fn reply(number: usize) -> String {
    format!("Reply {number}.")
}

fn origins_before(agent: usize) -> impl Iterator<Item = Origin> {
    (0..agent).flat_map(|agent| KINDS.map(|kind| (agent, kind)))
}

pub fn value((agent, kind): Origin, variant: usize) -> String {
    match kind {
        Kind::Email => format!("person{agent}v{variant}@example.org"),
        kind => format!("{}-{agent}{variant}7", format!("{kind:?}").to_uppercase()),
    }
}
