//! Runs a conversation, and plays a customer who mostly answers what is asked and sometimes says anything at all.

use baton_engine::{
    DeskChange, Event, FailureKind, Identity, Input, LocalConversation, ModelCall, Outcome, Project, Role, Start,
    Status, Stop, Update,
};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Map, Value, json};

use super::flows::{MORE_QUESTION, TIP_QUESTION, WRAP_QUESTION};
use super::outside::{Backend, FailurePlan};
use super::projects::{CALL_FAILED, Caller, Design, Kind, OVER_THE_LIMIT, RISK};
use super::transcript::{Change, Move, Transcript, Turn, Wait, numbers};

pub const APPROVAL_QUESTION: &str = "Shall I go ahead";
pub const CANNOT_CHANGE: &str = "can't change";
pub const CHECK_FAILED: &str = "can't go ahead";

const MOST_TURNS: usize = 18;

pub struct Conversation<'a> {
    design: &'a Design,
    local: LocalConversation<'a>,
    backend: Backend,
    pub wait: Wait,
    pub is_with_child: bool,
    pub transcript: Transcript,
}

impl<'a> Conversation<'a> {
    pub fn start(design: &'a Design, project: &'a Project, failures: FailurePlan) -> Conversation<'a> {
        let mut conversation = Conversation {
            design,
            local: LocalConversation::new(project, Identity::default()),
            backend: Backend::new(design.kind == Kind::Model, failures),
            wait: Wait::Unclear,
            is_with_child: false,
            transcript: Transcript::default(),
        };
        conversation.take(Move::Start);
        conversation
    }

    pub fn last_turn(&self) -> &Turn {
        self.transcript.turns.last().unwrap()
    }

    pub fn take(&mut self, input: Move) {
        let result = futures::executor::block_on(self.local.take(&self.input_for(&input), &self.backend));
        assert!(!matches!(result, Err(Stop::Halted)), "nothing here halts a turn");
        let mut turn = Turn {
            before: self.wait.clone(),
            input,
            is_with_child: self.is_with_child,
            is_refused: result.is_err(),
            calls: self.backend.take_calls(),
            reply: String::new(),
        };
        if let Ok(outcome) = result {
            for event in &outcome.events {
                match event {
                    Event::Message(message) if message.role == Role::Assistant => {
                        turn.reply += message.text.as_stored();
                        turn.reply += "\n";
                    }
                    Event::AgentChanged { to, .. } => self.is_with_child = to != "Shop",
                    _ => {}
                }
            }
            self.wait = self.wait_after(&turn, &outcome);
        }
        self.transcript.turns.push(turn);
    }

    fn input_for(&self, input: &Move) -> Input {
        let press = |id: &str| Input::Action { id: id.into(), value: None };
        let values = |change: Option<Change>| -> Map<String, Value> {
            change.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
        };
        match input {
            Move::Start => Input::Start(Start::default()),
            Move::Answer(text) | Move::Correct(text) => Input::Message { text: text.clone() },
            Move::Request(text) | Move::Yes(text) | Move::No(text) | Move::Chatter(text) => {
                Input::Message { text: text.to_string() }
            }
            Move::Press(id) => press(id),
            Move::PressYes => press("yes"),
            Move::PressNo => press("no"),
            Move::Update(change) => Input::Update(Update { values: values(Some(*change)), ..Update::default() }),
            Move::Resolve { decision, edit } => {
                let Wait::Desk(escalation, _) = self.wait else { panic!("no case is open") };
                Input::Resolve { escalation, decision: decision.to_string(), fields: values(*edit) }
            }
        }
    }

    fn wait_after(&self, turn: &Turn, outcome: &Outcome) -> Wait {
        if let Some(DeskChange::Opened(case)) = outcome.desk.last() {
            return Wait::Desk(case.number, numbers(&case.context));
        }
        match outcome.state.status {
            Status::Completed => return Wait::Ended,
            Status::Escalated => return turn.before.clone(),
            Status::Active => {}
        }
        let says = |text: &str| turn.reply.contains(text);
        let mut asked = self.design.fields();
        asked.retain(|field| says(&format!("What {field}?")));
        let question_stands = match turn.input {
            Move::Resolve { .. } | Move::Press(_) => false,
            Move::Update(_) => true,
            _ => says(CANNOT_CHANGE) || turn.before == Wait::Tip,
        };
        if says(APPROVAL_QUESTION) {
            Wait::Approval
        } else if !asked.is_empty() {
            Wait::Fields(asked)
        } else if says(WRAP_QUESTION) {
            Wait::Wrap
        } else if says(TIP_QUESTION) {
            Wait::Tip
        } else if says(MORE_QUESTION) {
            Wait::More
        } else if says(OVER_THE_LIMIT) || says(CHECK_FAILED) {
            Wait::Held
        } else if says(CALL_FAILED) || turn.calls.iter().any(|call| call.failure.is_some()) {
            Wait::Failed
        } else if question_stands {
            turn.before.clone()
        } else {
            Wait::Unclear
        }
    }
}

/// Within every limit, or beyond them all. There are few, so that identical calls are common.
pub fn any_number(random: &mut StdRng) -> i64 {
    *[3, 3, 4, 5, 8, 8, 20, 50].choose(random).unwrap()
}

/// Answers the first of the fields that were asked for.
pub fn answer(asked: &[&str], value: i64) -> Move {
    match asked {
        [_] => Move::Answer(value.to_string()),
        _ => Move::Answer(format!("the {} is {value}", asked[0])),
    }
}

pub fn correction((field, value): Change, random: &mut StdRng) -> Move {
    let opening = ["no,", "actually"].choose(random).unwrap();
    Move::Correct(format!("{opening} the {field} is {value}"))
}

pub fn wander(design: &Design, project: &Project, random: &mut StdRng) -> Transcript {
    let mut conversation = Conversation::start(design, project, any_failures(design, random));
    let mut customer = Wanderer { design, random };
    while conversation.wait != Wait::Ended && conversation.transcript.turns.len() < MOST_TURNS {
        let input = customer.next_move(&conversation.wait);
        if design.kind == Kind::Model {
            conversation.backend.script_model(customer.model_script(&input));
        }
        conversation.take(input);
    }
    conversation.transcript
}

fn any_failures(design: &Design, random: &mut StdRng) -> FailurePlan {
    use FailureKind::*;
    let kinds = [Status, Status, Unreachable, Timeout, Cancelled, UnknownOutcome, Malformed];
    let rate = *[0.0, 0.2, 0.45].choose(random).unwrap();
    let effects = design.tools.iter().filter(|tool| tool.caller != Caller::Hook).map(|tool| tool.name);
    let mut plan = FailurePlan::new();
    for name in effects.chain(["quote", "receipt"]) {
        let endings = (0..4).map(|_| random.random_bool(rate).then(|| *kinds.choose(random).unwrap()));
        plan.insert(name, endings.collect());
    }
    plan
}

struct Wanderer<'a> {
    design: &'a Design,
    random: &'a mut StdRng,
}

impl Wanderer<'_> {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(self.random).unwrap().clone()
    }

    fn next_move(&mut self, wait: &Wait) -> Move {
        if self.random.random_bool(0.2) {
            return self.interruption();
        }
        match wait {
            Wait::Fields(asked) => answer(asked, any_number(self.random)),
            Wait::Wrap => Move::Answer(self.pick(&["gift", "plain"]).into()),
            Wait::Tip => Move::Press(self.pick(&["small", "large"])),
            Wait::More => Move::Answer(self.pick(&["another", "another", "finished"]).into()),
            Wait::Approval => match self.random.random_range(0..10) {
                0 => self.pick(&[Move::No("no"), Move::No("no, stop"), Move::PressNo]),
                1 | 2 => self.change_of_mind(),
                3 => self.interruption(),
                _ => self.pick(&[Move::Yes("yes"), Move::PressYes]),
            },
            Wait::Failed => match self.random.random_range(0..6) {
                0 => Move::No("no, stop"),
                1 => self.change_of_mind(),
                _ => Move::Yes(self.pick(&["yes", "try again"])),
            },
            Wait::Desk(..) => {
                let decision = self.pick(&["approved", "approved", "approved", "Approved", "rejected", "rejected"]);
                let edit = self.any_change().filter(|_| self.random.random_bool(0.3));
                Move::Resolve { decision, edit }
            }
            Wait::Unclear if self.design.kind == Kind::Flow && self.random.random_bool(0.5) => Move::Yes("yes"),
            Wait::Held | Wait::Unclear | Wait::Ended => self.change_of_mind(),
        }
    }

    fn any_change(&mut self) -> Option<Change> {
        let field = *self.design.fields().choose(self.random)?;
        Some((field, any_number(self.random)))
    }

    /// A correction in a flow, and a new request elsewhere.
    fn change_of_mind(&mut self) -> Move {
        let Some(change) = self.any_change() else { return self.request() };
        if self.random.random_bool(0.15) {
            return Move::Correct(format!("no, make it {}", change.1));
        }
        correction(change, self.random)
    }

    fn request(&mut self) -> Move {
        Move::Request(match self.design.kind {
            Kind::Flow => "send me a leaflet",
            Kind::Model => "please see to my order",
            Kind::FanOut => self.pick(&[
                "insure my parcel and book a courier",
                "insure my parcel and book a courier",
                "book a courier",
            ]),
        })
    }

    fn interruption(&mut self) -> Move {
        let has_risk_rule = self.design.rules.iter().any(|rule| rule.value == RISK);
        match self.random.random_range(0..12) {
            0..=3 if has_risk_rule => Move::Update((RISK, self.pick(&[0, 20, 50]))),
            4..=6 if self.design.has_tool_for(Caller::Digression) => self.request(),
            7 => Move::Yes(self.pick(&["yes", "try again"])),
            8 => Move::No(self.pick(&["no", "no, stop"])),
            9 => self.pick(&[Move::PressYes, Move::PressNo, Move::Press("large")]),
            10 => self.any_change().map_or(Move::Update((RISK, 0)), Move::Update),
            0 | 4 | 11 => Move::Chatter(self.pick(&["hmm", "lovely weather today", "thanks"])),
            _ => self.change_of_mind(),
        }
    }

    /// The model acts on a request, and sometimes of its own accord after a yes.
    fn model_script(&mut self, input: &Move) -> Vec<Vec<ModelCall>> {
        let replies = match input {
            Move::Request(_) => self.random.random_range(1..=2),
            Move::Yes(_) | Move::PressYes => self.random.random_range(0..=1),
            _ => 0,
        };
        (0..replies).map(|_| self.model_calls()).collect()
    }

    fn model_calls(&mut self) -> Vec<ModelCall> {
        let mut calls = Vec::new();
        for _ in 0..self.random.random_range(1..=3) {
            let tool = self.design.tools.choose(self.random).unwrap();
            let number = any_number(self.random);
            let (name, arguments) = match tool.caller {
                _ if self.random.random_bool(0.2) => ("quote".into(), json!({"size": number})),
                Caller::ModelDelegate => (format!("delegate_to_{}_agent", tool.name), json!({})),
                _ => (tool.name.into(), json!({"quantity": number})),
            };
            let call = ModelCall { name, arguments, ..ModelCall::default() };
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
        calls
    }
}
