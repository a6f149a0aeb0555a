//! Non-interference: two runs that differ only in what the routes withhold give the far side the same bytes.
//!
//! The test works out what is allowed from the rules alone. It never asks the boundary module.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

/// Each agent holds one value of each kind, named after the kind and the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Typed,
    Email,
    Secret,
    Working,
    Hidden,
    Stored,
}

const KINDS: [Kind; 6] = [Kind::Typed, Kind::Email, Kind::Secret, Kind::Working, Kind::Hidden, Kind::Stored];
const ASKED: [Kind; 3] = [Kind::Typed, Kind::Email, Kind::Secret];
type Origin = (usize, Kind);

fn name((agent, kind): Origin) -> String {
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
enum Ending {
    Local,
    /// The last gatherer returns to its caller, which then hands off.
    AfterReturn {
        maps: bool,
    },
    Delegate,
    FanOut,
    Remote,
    Desk,
}

#[derive(Clone, Debug)]
struct Case {
    routes: Vec<Route>,
    sensitive: Vec<bool>,
    ending: Ending,
}

fn cases() -> impl Strategy<Value = Case> {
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
        Ending::Delegate,
        Ending::FanOut,
        Ending::Remote,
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

impl Case {
    fn asked(&self, agent: usize) -> &[Kind] {
        &ASKED[..if self.sensitive[agent] { 3 } else { 2 }]
    }

    /// The text of one crossing's settings, and what its target may know.
    fn cross(&self, agent: usize, route: &Route, caller: &Knowledge) -> (String, Knowledge) {
        let passed = picked(&caller.held, route.passed);
        let mut summarised = picked(&caller.held, route.summarised);
        summarised.retain(|(_, kind)| *kind != Kind::Hidden && route.has_summary);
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
            text += &format!(
                "      summary: \"About {}\"\n",
                summarised.into_iter().map(|origin| format!("{{{{{}}}}}", name(origin))).collect::<String>()
            );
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
    fn build(&self, remote: &str, value: &dyn Fn(Origin) -> String) -> (String, BTreeSet<Origin>) {
        let (mut text, mut known, last) =
            (String::new(), Knowledge { messages: vec![None], ..Knowledge::default() }, self.routes.len() - 1);
        let mut parent = Knowledge::default();
        for (agent, route) in self.routes.iter().enumerate() {
            let [working, hidden, stored] =
                [Kind::Working, Kind::Hidden, Kind::Stored].map(|kind| (name((agent, kind)), value((agent, kind))));
            text += &format!(
                "AGENT: A{agent}\nGOAL: \"Gather\"\nMEMORY:\n  session:\n    - {}\n    - {}\n      MODEL_VISIBLE: false\n  persistent:\n    - {}\n",
                working.0, hidden.0, stored.0
            );
            text += &format!(
                "HOOKS:\n  before_agent:\n{}GATHER:\n",
                [working, hidden, stored].map(|(name, value)| format!("    SET: {name} = \"{value}\"\n")).concat()
            );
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
                    .filter(|kind| *kind != Kind::Secret || self.sensitive[agent])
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
                        "      SET: done = true\n  - TO: Far\n    WHEN: done IS SET\n    HISTORY: full\n    PASS: [{}]\n",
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
                Ending::Remote => {
                    text += &format!(
                        "HANDOFF:\n  - TO: Partner\n    ENDPOINT: \"{remote}\"\n    WHEN: all_fields_gathered\n{context}"
                    )
                }
                Ending::Delegate | Ending::FanOut => {
                    let input: String = names(&target.held)
                        .iter()
                        .map(|name| format!("{}: {name}, ", name.replace('.', "_")))
                        .collect();
                    text += &format!(
                        "MULTI_INTENT:\n  strategy: parallel\nDELEGATE:\n  - TO: Far\n    INPUT: {{ {input} }}\n  - TO: Sibling\n    INPUT: [{}]\n",
                        name((agent, Kind::Working))
                    );
                    known = Knowledge { shown: target.held.into_iter().collect(), ..Knowledge::default() };
                    continue;
                }
                Ending::Desk => {
                    let history = if route.history == "auto" && route.has_summary { "none" } else { route.history };
                    text += &format!(
                        "ESCALATE:\n  triggers:\n    - WHEN: all_fields_gathered\n  history: {history}\n  context_for_human: [{}]\n",
                        names(&target.held).join(", ")
                    );
                    known = Knowledge { shown: target.held.iter().copied().collect(), ..target };
                    continue;
                }
            }
            known = target;
        }
        let allowed = known.shown.into_iter().chain(known.messages.into_iter().flatten());
        // A value that is a token shows the far side nothing, wherever it crosses.
        (
            text + "AGENT: Far\nGOAL: \"Talk\"\nAGENT: Sibling\nGOAL: \"Talk\"\n---\nentry = \"A0\"",
            allowed.filter(|(_, kind)| !matches!(kind, Kind::Email | Kind::Secret)).collect(),
        )
    }

    /// Everything that the far side receives in one run.
    async fn run(&self, value: &dyn Fn(Origin) -> String) -> String {
        let fans_out = self.ending == Ending::FanOut;
        let model = Mock::start(move |request| match request.tool("delegate_to_Far") {
            Some(_) if request.last_text() == "and then?" && fans_out => {
                call("delegate_to_Sibling", json!({})).and_call("delegate_to_Far", json!({}))
            }
            Some(_) if request.last_text() == "and then?" => call("delegate_to_Far", json!({})),
            _ => say("Fine."),
        })
        .await;
        let remote = Mock::in_turn([Reply::json(json!({"jsonrpc": "2.0", "id": 1, "result": {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Fine."}]}}}))]).await;
        let mut talk = Talk::new(&project(&self.build(&remote.url, value).0), Some(&model)).await;
        talk.say("hello").await;
        for agent in 0..self.routes.len() {
            for kind in self.asked(agent) {
                talk.say(&value((agent, *kind))).await;
            }
        }
        if let Some(baton_engine::DeskChange::Opened(case)) = talk.last.desk.first() {
            let messages: Vec<String> = case
                .messages
                .spans()
                .iter()
                .flat_map(|(start, end)| *start..*end)
                .map(|number| talk.message(number))
                .collect();
            return baton_privacy::rewrite(&json!([case.context, messages]).to_string(), |token, out| {
                *out += token.label
            })
            .into();
        }
        talk.say("and then?").await;
        match self.ending {
            Ending::Remote => json!([
                remote.requests()[0].json["params"]["message"]["parts"],
                remote.requests()[0].json["params"]["message"]["metadata"]
            ])
            .to_string(),
            _ => model.text_seen_by("Far"),
        }
    }
}

fn value((agent, kind): Origin, variant: usize) -> String {
    match kind {
        Kind::Email => format!("person{agent}v{variant}@example.org"),
        kind => format!("{}-{agent}{variant}7", format!("{kind:?}").to_uppercase()),
    }
}

#[tokio::test]
async fn what_a_route_withholds_cannot_change_what_the_far_side_receives() {
    let mut runner = TestRunner::deterministic();
    for _ in 0..std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap()) {
        let case = cases().new_tree(&mut runner).unwrap().current();
        let (text, allowed) = case.build("http://127.0.0.1:9", &|origin| value(origin, 0));
        let first = case.run(&|origin| value(origin, 0)).await;
        let second = case.run(&|origin| value(origin, usize::from(!allowed.contains(&origin)))).await;
        assert!(first == second, "{case:#?}\n{text}\n{first}\n{second}");
        // The other direction keeps the test honest: all that is allowed does arrive.
        assert!(allowed.iter().all(|origin| first.contains(&value(*origin, 0))), "{allowed:?}\n{text}\n{first}");
    }
}
