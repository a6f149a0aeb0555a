//! Conversation tests: YAML files that run in process.

pub mod answers;
pub mod case;
mod expect;
pub mod made_up;
pub mod recorder;
mod script;

use std::collections::{HashMap, HashSet};

use baton_engine::{
    DeskChange, Identity, Input, LocalConversation, MemoryKey, Outcome, Project, Start, Stop, TraceKind, Update,
};
use baton_privacy::show_tokens;
use serde_json::json;

use self::case::{Case, Step};
use self::expect::Judge;
use self::script::{Script, texts};
use crate::live::Live;

/// Two agents, and the condition of the route between them if it has one.
pub type Route = (String, String, Option<String>);

#[derive(Default)]
pub struct Verdict {
    /// Empty when the test passed.
    pub failures: Vec<String>,
    pub transcript: Vec<String>,
    pub routes_taken: HashSet<Route>,
    /// By agent, tool or remote agent, and `human` for the desk, each piece of text that it was given.
    pub seen: HashMap<String, Vec<String>>,
}

fn input(step: &Step, escalation: u32, awaited: Option<&str>) -> Result<Option<Input>, &'static str> {
    let id = || {
        awaited
            .map(String::from)
            .ok_or("no callback is awaited; that takes `ASYNC: true`, and an answer with `working: true`")
    };
    let inputs = [
        step.say.clone().map(|text| Input::Message { text }),
        step.choose.clone().map(|choice| Input::Action { id: choice.id, value: choice.value }),
        step.desk.clone().map(|text| Input::DeskMessage { escalation, name: "Support".into(), text }),
        step.resolve.clone().map(|decision| Input::Resolve { escalation, decision, fields: step.fields.clone() }),
        step.callback.as_ref().map(|answer| id().map(|id| Input::Callback { id, body: json!(answer) })).transpose()?,
        step.callback_expires.then(|| id().map(|id| Input::CallbackExpired { id })).transpose()?,
    ];
    let mut inputs = inputs.into_iter().flatten();
    match (inputs.next(), inputs.next()) {
        (input, None) => Ok(input),
        _ => Err(
            "a step has one of `say`, `choose`, `desk`, `resolve`, `callback` and `callback_expires`; start the next with `-`",
        ),
    }
}

fn start(case: &Case) -> Input {
    let update = Update {
        values: case.values.clone(),
        metadata: case.metadata.clone(),
        language: case.language.clone(),
        timezone: case.timezone.clone(),
    };
    Input::Start(Start {
        channel: case.channel.clone(),
        update,
        handoff: case.agent.clone().map(|agent| (agent, case.handoff.clone())),
        ..Start::default()
    })
}

struct Run<'a> {
    case: &'a Case,
    conversation: LocalConversation<'a>,
    script: Script<'a>,
    known_text: String,
    escalation: u32,
    verdict: Verdict,
}

/// `source` is the project's text. `real` answers in place of the scripted model.
pub async fn run(project: &Project, source: &str, case: &Case, real: Option<&Live>) -> Verdict {
    let user = case.user_id.as_deref().or((!case.memory.is_empty()).then_some("tester"));
    let conversation =
        LocalConversation::new(project, Identity { tenant: "test", project: "test", conversation: "conv_test", user });
    let mut given = Vec::new();
    let steps = case.steps.iter().map(|step| Step { expect: Default::default(), ..step.clone() });
    texts(&json!(Case { name: None, steps: steps.collect(), ..case.clone() }), &mut given);
    let known_text = format!("{source}\n{}", given.join("\n")).to_lowercase();
    let mut run = Run {
        case,
        conversation,
        script: Script::new(case, real),
        known_text,
        escalation: 0,
        verdict: Verdict::default(),
    };
    let failures = run.steps().await.err().unwrap_or_default();
    Verdict { failures, seen: run.script.observed.into_inner().seen, ..run.verdict }
}

impl Run<'_> {
    async fn steps(&mut self) -> Result<(), Vec<String>> {
        let case = self.case;
        if !case.steps.iter().any(|step| step.expect.asserts()) {
            return Err(vec!["this test asserts nothing; add `expect` to a step".into()]);
        }
        for (path, value) in &case.memory {
            let mut declared =
                self.conversation.project.program.agents.values().flat_map(|agent| agent.memory.persistent.values());
            let entry = declared
                .find(|entry| entry.path == *path)
                .ok_or_else(|| vec![format!("no agent declares the stored path `{path}`")])?;
            self.conversation.remember(MemoryKey { scope: entry.scope, path: path.clone() }, value);
        }
        let has_own_start = matches!(input(&case.steps[0], 0, None), Ok(None));
        if !has_own_start {
            self.step(&Step::default(), start(case)).await.map_err(|failures| placed("at the start", failures))?;
        }
        for (number, step) in (1..).zip(&case.steps) {
            let ran =
                match input(step, self.escalation, self.conversation.callback().map(|awaited| awaited.id.as_str())) {
                    Ok(Some(input)) => self.step(step, input).await,
                    Ok(None) if number == 1 => self.step(step, start(case)).await,
                    Ok(None) => {
                        Err(vec!["only the first step may have no `say`, `choose`, `desk` or `resolve`".into()])
                    }
                    Err(problem) => Err(vec![problem.into()]),
                };
            ran.map_err(|failures| placed(&format!("step {number}"), failures))?;
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step, input: Input) -> Result<(), Vec<String>> {
        self.verdict.transcript.extend(match &input {
            Input::Message { text } => Some(format!("> {text}")),
            Input::Action { id, value } => Some(format!("> [{id}] {}", value.as_deref().unwrap_or_default())),
            Input::Resolve { decision, .. } => Some(format!("  [resolved] {decision}")),
            Input::CallbackExpired { .. } => Some("  [the callback expired]".into()),
            _ => None,
        });
        self.script.begin(step);
        let taken = self.conversation.take(&input, &self.script).await;
        self.verdict.transcript.append(&mut self.script.observed.lock().lines);
        let outcome = taken.map_err(|stop| match stop {
            Stop::Refused(refusal) => vec![format!("the input was refused: {}", refusal.message)],
            Stop::Halted => Vec::from_iter(self.script.observed.lock().gap.take()),
        })?;
        self.verdict.transcript.extend(crate::transcript::lines(&self.conversation, &outcome, false));
        self.note_crossings(&outcome);

        let observed = self.script.observed.lock();
        let mut failures = Judge {
            conversation: &self.conversation,
            outcome: &outcome,
            observed: &observed,
            known_text: &self.known_text,
        }
        .failures(&step.expect);
        // A script that has the model try a forbidden call may go on to what it would say, had the call been made.
        let calls = step.model.iter().flatten().flat_map(|answer| answer.also.iter().chain([answer]));
        let is_cut_short = calls.flat_map(|answer| &answer.call).any(|name| step.expect.not_called.0.contains(name));
        let unused = observed.model_answers.len();
        failures.extend(
            (unused > 0 && !is_cut_short)
                .then(|| format!("the model was never asked for {unused} of the answers under `model`")),
        );
        if failures.is_empty() { Ok(()) } else { Err(failures) }
    }

    fn note_crossings(&mut self, outcome: &Outcome) {
        for event in &outcome.trace {
            let Some(receipt) = event.receipt() else { continue };
            if event.kind != TraceKind::ThreadReturn {
                let (from, condition) = (receipt.from.clone(), receipt.condition().map(String::from));
                self.verdict.routes_taken.insert((from.unwrap_or_default(), receipt.to.clone(), condition));
            }
            if !self.conversation.project.program.agents.contains_key(&receipt.to) {
                continue;
            }
            let opened = self.conversation.vault.open(&receipt.context.into());
            let (mut observed, values) = (self.script.observed.lock(), opened.as_object().into_iter().flatten());
            values.for_each(|(_, value)| texts(value, observed.received.entry(receipt.to.clone()).or_default()));
        }
        for case in outcome
            .desk
            .iter()
            .filter_map(|change| if let DeskChange::Opened(case) = change { Some(case) } else { None })
        {
            self.escalation = case.number;
            let messages = (0..).zip(&self.conversation.messages).filter(|(number, _)| case.messages.contains(*number));
            let messages: Vec<_> = messages.map(|(_, message)| &message.text).collect();
            let revealed: Vec<_> =
                case.revealed.iter().map(|key| self.conversation.vault.open(&case.context[key])).collect();
            let shown =
                json!([case.reason, case.context, case.metadata, case.user_info, case.queue, messages, revealed]);
            self.script
                .observed
                .lock()
                .show("human", &baton_privacy::map_strings(&shown, &mut |text| show_tokens(text).into()));
        }
    }
}

fn placed(place: &str, failures: Vec<String>) -> Vec<String> {
    failures.into_iter().map(|failure| format!("{place}: {failure}")).collect()
}
