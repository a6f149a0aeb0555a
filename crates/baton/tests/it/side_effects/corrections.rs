//! "A, then correct it to B" makes the same effects as "B" from the start, or is refused.
//!
//! A customer with fixed wishes agrees to everything, and so does the desk. The conversation runs three times:
//! with A, with B, and with A corrected to B at one of the waits where corrections are read.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{FailureKind, Project};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::checks::{self, Fault, Property};
use super::conversations::{CANNOT_CHANGE, Conversation, answer, any_number, correction};
use super::coverage::{Coverage, Situation};
use super::outside::FailurePlan;
use super::projects::{Caller, Design};
use super::transcript::{Ending, Move, Numbers, Transcript, Wait};

const MOST_TURNS: usize = 30;
/// What the customer settles for when asked for a lower value. It is within every limit.
const LOW: i64 = 2;

#[derive(Clone)]
struct Wishes {
    /// The answers for each order.
    orders: Vec<BTreeMap<&'static str, i64>>,
    wrap: &'static str,
    tip: &'static str,
    failures: FailurePlan,
}

#[derive(Clone, Copy, PartialEq)]
enum Means {
    Message,
    /// The answer to a rule's `COLLECT`.
    Collect,
    Desk,
    Update,
}

/// A wait at which a field can be corrected.
#[derive(Clone, Copy)]
struct Opening {
    turn: usize,
    order: usize,
    field: &'static str,
    means: Means,
}

struct Correction {
    opening: Opening,
    value: i64,
    input: Move,
}

struct Run {
    transcript: Transcript,
    openings: Vec<Opening>,
    was_refused: bool,
    /// It ran out of turns, so its effects may be only the first of more.
    is_cut_short: bool,
}

struct Customer<'a> {
    design: &'a Design,
    conversation: Conversation<'a>,
    wishes: Wishes,
    order: usize,
    answered: BTreeSet<&'static str>,
    /// A form has asked again in this order. What was built on the first answers may then rightly remain.
    has_answered_twice: bool,
}

impl Customer<'_> {
    fn openings(&self) -> Vec<Opening> {
        let turn = self.conversation.transcript.turns.len();
        let mut openings = Vec::new();
        if self.has_answered_twice || self.conversation.is_with_child {
            return openings;
        }
        for &field in &self.answered {
            let means: &[Means] = match &self.conversation.wait {
                Wait::Approval | Wait::Held | Wait::Failed => &[Means::Message, Means::Message, Means::Update],
                Wait::Desk(..) => &[Means::Desk, Means::Desk],
                Wait::Fields(_) if self.is_collecting(field) => &[Means::Collect],
                Wait::Fields(asked) if self.form_takes_correction(asked, field) => &[Means::Message],
                _ => &[],
            };
            openings.extend(means.iter().map(|&means| Opening { turn, order: self.order, field, means }));
        }
        openings
    }

    /// After an effect, `COLLECT` asks for a new answer and does not correct the old one.
    fn is_collecting(&self, field: &str) -> bool {
        let has_acted = self.conversation.transcript.calls().any(|(_, call)| self.design.tool(&call.tool).is_some());
        !has_acted && self.conversation.last_turn().reply.contains(&format!("I need a lower {field}"))
    }

    fn form_takes_correction(&self, asked: &[&str], field: &str) -> bool {
        let is_first_asking = asked.iter().all(|name| !self.answered.contains(name));
        let is_its_form = |fields: &[&str]| fields.contains(&field) && fields.contains(&asked[0]);
        is_first_asking && self.design.forms.iter().any(|(fields, corrections)| *corrections && is_its_form(fields))
    }

    fn lower_wishes(&mut self) {
        for (field, wish) in &mut self.wishes.orders[self.order] {
            if self.conversation.last_turn().reply.contains(&format!("a lower {field}")) {
                *wish = LOW;
            }
        }
    }

    /// `None` when there is nothing more that the customer can do.
    fn next_move(&mut self) -> Option<Move> {
        let last_turn = self.conversation.last_turn();
        let is_retry_fruitless = last_turn.input == Move::Yes("try again") && last_turn.calls.is_empty();
        Some(match &self.conversation.wait {
            Wait::Fields(asked) => {
                self.has_answered_twice |= !self.answered.insert(asked[0]);
                answer(asked, self.wishes.orders[self.order][asked[0]])
            }
            Wait::Wrap => Move::Answer(self.wishes.wrap.into()),
            Wait::Tip => Move::Press(self.wishes.tip),
            Wait::More if self.order + 1 == self.wishes.orders.len() => Move::Answer("finished".into()),
            Wait::More => {
                self.order += 1;
                self.answered.clear();
                self.has_answered_twice = false;
                Move::Answer("another".into())
            }
            Wait::Approval => Move::Yes("yes"),
            Wait::Failed if last_turn.before == Wait::Failed && is_retry_fruitless => return None,
            Wait::Failed => Move::Yes("try again"),
            Wait::Desk(..) => Move::Resolve { decision: "approved", edit: None },
            // An update has no reply, so only the next message shows whether the flow is still held.
            Wait::Held if matches!(last_turn.input, Move::Update(_)) => Move::Yes("try again"),
            Wait::Unclear if last_turn.before != Wait::Unclear => Move::Yes("try again"),
            // Buttons stay on offer, though their question is not repeated.
            Wait::Unclear if is_retry_fruitless => Move::Press(self.wishes.tip),
            Wait::Unclear | Wait::Held | Wait::Ended => return None,
        })
    }

    /// Says whether the correction was taken.
    fn correct(&mut self, correction: &Correction) -> bool {
        self.conversation.take(correction.input.clone());
        let turn = self.conversation.last_turn();
        let is_taken = !turn.is_refused && !turn.reply.contains(CANNOT_CHANGE);
        if is_taken {
            self.wishes.orders[self.order].insert(correction.opening.field, correction.value);
        }
        is_taken
    }
}

fn run(design: &Design, project: &Project, wishes: &Wishes, correction: Option<&Correction>) -> Run {
    let mut customer = Customer {
        design,
        conversation: Conversation::start(design, project, wishes.failures.clone()),
        wishes: wishes.clone(),
        order: 0,
        answered: BTreeSet::new(),
        has_answered_twice: false,
    };
    let mut openings = Vec::new();
    let mut was_refused = false;
    for turn in 1..MOST_TURNS {
        customer.lower_wishes();
        openings.extend(customer.openings());
        if let Some(correction) = correction.filter(|correction| correction.opening.turn == turn) {
            was_refused = !customer.correct(correction);
        } else if let Some(input) = customer.next_move() {
            customer.conversation.take(input);
        } else {
            break;
        }
    }
    let transcript = customer.conversation.transcript;
    Run { is_cut_short: transcript.turns.len() == MOST_TURNS, transcript, openings, was_refused }
}

fn any_wishes(design: &Design, random: &mut StdRng) -> Wishes {
    let mut orders = Vec::new();
    for _ in 0..random.random_range(1..=2) {
        orders.push(design.fields().into_iter().map(|field| (field, any_number(random))).collect());
    }
    // A first try that surely did nothing gives one more wait at which to correct.
    let mut failures = FailurePlan::new();
    for tool in design.tools.iter().filter(|tool| tool.caller == Caller::Step) {
        if random.random_bool(0.2) {
            failures.insert(tool.name, [Some(FailureKind::Status)].into());
        }
    }
    let wrap = ["gift", "plain"].choose(random).unwrap();
    let tip = ["small", "large"].choose(random).unwrap();
    Wishes { orders, wrap, tip, failures }
}

fn any_correction(opening: Opening, wishes: &Wishes, random: &mut StdRng) -> Correction {
    let first_answer = wishes.orders[opening.order][opening.field];
    let value = std::iter::repeat_with(|| any_number(random)).find(|value| *value != first_answer).unwrap();
    let change = (opening.field, value);
    let input = match opening.means {
        Means::Message => correction(change, random),
        Means::Collect => answer(&[opening.field], value),
        Means::Desk => Move::Resolve { decision: "approved", edit: Some(change) },
        Means::Update => Move::Update(change),
    };
    Correction { opening, value, input }
}

/// A hook runs once for each turn, and a remedy sees whichever answers were given by then, so neither is compared.
fn effects<'a>(design: &Design, run: &'a Run) -> Vec<(&'a str, &'a Numbers)> {
    let is_compared =
        |name| design.tool(name).is_some_and(|tool| !matches!(tool.caller, Caller::Hook | Caller::Remedy));
    let calls = run.transcript.calls().map(|(_, call)| call);
    calls
        .filter(|call| call.ending() == Ending::Done && is_compared(&call.tool))
        .map(|call| (&*call.tool, &call.arguments))
        .collect()
}

pub fn check(design: &Design, project: &Project, random: &mut StdRng, coverage: &mut Coverage) -> Vec<Fault> {
    let mut wishes = any_wishes(design, random);
    let with_a = run(design, project, &wishes, None);
    let mut faults = checks::check(design, &with_a.transcript, coverage);
    let Some(&opening) = with_a.openings.choose(random) else { return faults };

    let correction = any_correction(opening, &wishes, random);
    let corrected = run(design, project, &wishes, Some(&correction));
    faults.extend(checks::check(design, &corrected.transcript, coverage));
    let was_refused = corrected.was_refused;
    let control = if was_refused {
        with_a
    } else {
        wishes.orders[opening.order].insert(opening.field, correction.value);
        run(design, project, &wishes, None)
    };

    let made = effects(design, &corrected);
    let expected = effects(design, &control);
    let may_be_fewer = was_refused || corrected.is_cut_short;
    let agrees = made == expected
        || (may_be_fewer && expected.starts_with(&made))
        || (control.is_cut_short && made.starts_with(&expected));
    if !agrees {
        let verdict = if was_refused { "was refused" } else { "was not refused" };
        faults.push(Fault {
            property: Property::Correction,
            detail: format!("turn {} {verdict}, and made {made:?} in place of {expected:?}", opening.turn),
            transcripts: vec![corrected.transcript.clone(), control.transcript.clone()],
        });
    } else if was_refused {
        coverage.note(Situation::CorrectionRefused);
    } else if !made.is_empty() {
        coverage.note(match opening.means {
            Means::Message | Means::Collect => Situation::CorrectionTaken,
            Means::Desk => Situation::DeskEditTaken,
            Means::Update => Situation::UpdateTaken,
        });
    }
    faults
}
