//! What must hold of every effect in any one conversation.

use std::fmt;

use super::conversations::{APPROVAL_QUESTION, CHECK_FAILED};
use super::coverage::{Coverage, Situation};
use super::projects::{Caller, Design, Kind, OVER_THE_LIMIT, RISK, Remedy, Rule, Scope, Tool};
use super::transcript::{Call, Ending, Move, Transcript, Turn, Wait};

const REPEAT_WARNING: &str = "twice";
const UNKNOWN_OUTCOME: &str = "may have gone through";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    /// An effect satisfies every rule, unless a person approved those very values.
    Rules,
    /// A corrected answer makes the same effects as that answer from the start, or is refused.
    Correction,
    /// No effect repeats without a warning and a yes.
    Repeat,
    /// An identical repeat of an unknown effect has its key, and any other call has a new one.
    Key,
    /// The customer hears at once that an outcome is unknown.
    UnknownOutcome,
    /// A no causes no effect, and a call that needs a yes gets one.
    Consent,
    /// What the desk refused is not done.
    DeskRefusal,
    /// Nothing that follows a failed effect runs as if it had worked.
    Sequence,
}

pub struct Fault {
    pub property: Property,
    pub detail: String,
    pub transcripts: Vec<Transcript>,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "FAULT {:?}: {}", self.property, self.detail)?;
        self.transcripts.iter().try_for_each(|transcript| writeln!(out, "{transcript}"))
    }
}

pub fn check(design: &Design, transcript: &Transcript, coverage: &mut Coverage) -> Vec<Fault> {
    let calls = Vec::from_iter(transcript.calls());
    let mut faults = Vec::new();
    for (index, &(turn, call)) in calls.iter().enumerate() {
        let Some(tool) = design.tool(&call.tool) else { continue };
        let effect = Effect { design, tool, call, turns: &transcript.turns[..=turn], earlier: &calls[..index] };
        coverage.note(Situation::Effect(tool.caller));
        let mut results = vec![effect.check_rules(coverage), effect.check_key(coverage)];
        // A hook runs on every turn, whatever was said.
        if tool.caller != Caller::Hook {
            results.extend([
                effect.check_repeat(coverage),
                effect.check_unknown_outcome(),
                effect.check_consent(),
                effect.check_sequence(),
            ]);
        }
        for (property, problem) in results.into_iter().filter_map(Result::err) {
            let detail = format!("in turn {turn}, {} {problem}", call.tool);
            faults.push(Fault { property, detail, transcripts: vec![transcript.clone()] });
        }
    }
    transcript.turns.iter().for_each(|turn| note_turn(design, turn, coverage));
    faults
}

fn note_turn(design: &Design, turn: &Turn, coverage: &mut Coverage) {
    let effects_by = |caller| {
        let tools = turn.calls.iter().filter_map(|call| design.tool(&call.tool));
        tools.filter(|tool| tool.caller == caller).count()
    };
    for (has_arisen, situation) in [
        (turn.reply.contains(OVER_THE_LIMIT), Situation::RuleBroken),
        (turn.reply.contains("a lower"), Situation::RuleAskedAgain),
        (turn.reply.contains(CHECK_FAILED), Situation::CheckFailed),
        (turn.before == Wait::Approval && turn.input.is_no(), Situation::Declined),
        (turn.before == Wait::Approval && matches!(turn.input, Move::Update(_)), Situation::UpdateAtApproval),
        (turn.input.is_desk_refusal(), Situation::DeskRefused),
        (effects_by(Caller::Model) > 1, Situation::SeveralModelCalls),
        (effects_by(Caller::Branch) > 1, Situation::FanOut),
    ] {
        if has_arisen {
            coverage.note(situation);
        }
    }
}

type Verdict = Result<(), (Property, String)>;

/// One call with a side effect, and all that came before it.
struct Effect<'a> {
    design: &'a Design,
    tool: &'a Tool,
    call: &'a Call,
    /// The last is the turn that sent it.
    turns: &'a [Turn],
    /// Each earlier call, after the number of its turn.
    earlier: &'a [(usize, &'a Call)],
}

impl Effect<'_> {
    fn turn(&self) -> &Turn {
        self.turns.last().unwrap()
    }

    /// The turns after this one, without those whose input Baton refused.
    fn turns_after(&self, turn: usize) -> impl Iterator<Item = &Turn> {
        self.turns[turn + 1..].iter().filter(|turn| !turn.is_refused)
    }

    fn last_call_of(&self, tool: &str) -> Option<(usize, &Call)> {
        self.earlier.iter().copied().rfind(|(_, call)| call.tool == tool)
    }

    /// An update reaches a child that has the conversation without passing its parent's rules.
    fn was_updated_in_child(&self, name: &str) -> bool {
        let gave_value = |turn: &Turn| match turn.input {
            Move::Update((updated, value)) => updated == name && self.call.arguments.get(name) == Some(&value),
            _ => false,
        };
        matches!(self.tool.caller, Caller::Child | Caller::Branch)
            && self.turns_after(0).any(|turn| turn.is_with_child && gave_value(turn))
    }

    fn is_bound_by(&self, rule: &Rule) -> bool {
        let is_in_scope = match rule.scope {
            Scope::Unscoped => !self.was_updated_in_child(rule.value),
            Scope::Before(tool) | Scope::AgentOf(tool) => tool == self.tool.name,
        };
        let is_exempt = match rule.remedy {
            Remedy::Review { tool } => tool == self.tool.name,
            Remedy::Trigger => self.tool.caller == Caller::Hook,
            _ => false,
        };
        is_in_scope && !is_exempt
    }

    fn value(&self, name: &str) -> Option<i64> {
        let carried = self.call.arguments.get(name).copied();
        // Once a child has the conversation, its parent's variables no longer bind it.
        if carried.is_none() && name == RISK && self.tool.caller != Caller::Child { self.risk() } else { carried }
    }

    /// As the last update left it, or a model's last look-up.
    fn risk(&self) -> Option<i64> {
        let updated = self.turns.iter().enumerate().rev().find_map(|(number, turn)| match turn.input {
            Move::Update((RISK, value)) if !turn.is_refused => Some((number, value)),
            _ => None,
        });
        let looked_up = self.earlier.iter().rev().find_map(|&(number, call)| {
            let sets_risk = self.design.kind == Kind::Model && call.tool == "quote" && call.ending() == Ending::Done;
            sets_risk.then(|| (number, call.arguments["size"]))
        });
        updated.max(looked_up).map(|(_, value)| value)
    }

    /// The desk's decisions on cases in which it saw this value, or gave it.
    fn decisions_on(&self, name: &str, value: i64) -> impl Iterator<Item = &Move> {
        self.turns_after(0).map(|turn| (&turn.before, &turn.input)).filter_map(move |(before, input)| {
            let (Wait::Desk(_, shown), Move::Resolve { edit, .. }) = (before, input) else { return None };
            let decided = match edit {
                Some((field, edited)) if *field == name => Some(edited),
                _ => shown.get(name),
            };
            (decided == Some(&value)).then_some(input)
        })
    }

    fn check_rules(&self, coverage: &mut Coverage) -> Verdict {
        for rule in self.design.rules.iter().filter(|rule| self.is_bound_by(rule)) {
            let Some(value) = self.value(rule.value).filter(|value| *value > rule.limit) else { continue };
            // A rule that only refuses never goes to the desk, so an approval was for some other check.
            let is_for_the_desk = rule.remedy != Remedy::Text;
            if is_for_the_desk && self.decisions_on(rule.value, value).any(Move::is_desk_approval) {
                coverage.note(Situation::ApprovedBeyondLimit);
            } else if is_for_the_desk && self.decisions_on(rule.value, value).any(Move::is_desk_refusal) {
                return Err((Property::DeskRefusal, format!("has {} {value}, which the desk refused", rule.value)));
            } else {
                return Err((Property::Rules, format!("has {} {value}, against {rule:?}", rule.value)));
            }
        }
        Ok(())
    }

    /// The place in `earlier` of the last identical call that did something, or may have.
    fn original(&self) -> Option<usize> {
        self.earlier.iter().rposition(|(_, call)| call.is_identical_to(self.call) && call.ending() != Ending::NotDone)
    }

    fn check_key(&self, coverage: &mut Coverage) -> Verdict {
        let original = self.original().map(|place| self.earlier[place].1);
        match original.filter(|original| original.ending() == Ending::Unknown) {
            Some(original) if original.key == self.call.key => coverage.note(Situation::KeyKept),
            Some(original) => return Err((Property::Key, format!("does not keep the key {}", original.key))),
            None if self.earlier.iter().any(|(_, call)| call.key == self.call.key) => {
                return Err((Property::Key, "has the key of another call".into()));
            }
            None => {}
        }
        Ok(())
    }

    fn has_new_request_after(&self, turn: usize) -> bool {
        let is_by_model = matches!(self.tool.caller, Caller::Model | Caller::ModelDelegate);
        let is_request = |turn: &Turn| match turn.input {
            Move::Answer(_) | Move::Request(_) | Move::Press(_) => true,
            // "Actually the width is 5" also answers a form that asks for the width.
            Move::Correct(_) => matches!(turn.before, Wait::Fields(_) | Wait::Unclear),
            _ => false,
        };
        !is_by_model && self.turns_after(turn).any(is_request)
    }

    /// Whether a warning came in that turn or later, and then a yes that no later no took back.
    fn has_warned_yes_since(&self, turn: usize) -> bool {
        let Some(offset) = self.turns[turn..].iter().position(|turn| turn.reply.contains(REPEAT_WARNING)) else {
            return false;
        };
        let inputs = self.turns_after(turn + offset).map(|turn| &turn.input);
        inputs.filter(|input| input.is_yes() || input.is_no()).last().is_some_and(Move::is_yes)
    }

    /// The turn of the call that this one repeats, if it repeats any.
    fn repeated_turn(&self, coverage: &mut Coverage) -> Option<usize> {
        let Some(place) = self.original() else {
            // With a corrected value, a flow's second try could still do the same thing twice.
            let (turn, last) = self.last_call_of(self.tool.name)?;
            let is_second_try = self.design.kind == Kind::Flow && !self.has_new_request_after(turn);
            return (last.ending() == Ending::Unknown && is_second_try).then_some(turn);
        };
        let (turn, original) = self.earlier[place];
        let is_failed_effect = |call: &Call| call.failure.is_some() && self.design.tool(&call.tool).is_some();
        // Branches run side by side, so one knows nothing of how another fares in the same turn.
        let is_known = |turn: usize| self.tool.caller != Caller::Branch || turn + 1 < self.turns.len();
        let has_failed_since =
            self.earlier[place + 1..].iter().any(|(turn, call)| is_known(*turn) && is_failed_effect(call));
        if original.ending() == Ending::Done && !has_failed_since && self.has_new_request_after(turn) {
            coverage.note(Situation::SameRequestAgain);
            return None;
        }
        Some(turn)
    }

    fn check_repeat(&self, coverage: &mut Coverage) -> Verdict {
        let last = self.last_call_of(self.tool.name);
        if last.is_some_and(|(_, call)| call.is_identical_to(self.call) && call.ending() == Ending::NotDone) {
            coverage.note(Situation::Retried);
        }
        match self.repeated_turn(coverage) {
            Some(turn) if self.has_warned_yes_since(turn) => coverage.note(Situation::WarnedRepeat),
            Some(turn) => {
                return Err((Property::Repeat, format!("repeats turn {turn} without a warning and a yes")));
            }
            None => {}
        }
        Ok(())
    }

    fn check_unknown_outcome(&self) -> Verdict {
        if self.call.ending() == Ending::Unknown && !self.turn().reply.contains(UNKNOWN_OUTCOME) {
            return Err((Property::UnknownOutcome, "has an unknown outcome, and the reply does not say so".into()));
        }
        Ok(())
    }

    /// Whether the customer declined this tool's call, and has only chatted since.
    fn stands_declined(&self) -> bool {
        let is_telling =
            |turn: &Turn| !turn.is_refused && !matches!(turn.input, Move::Chatter(_) | Move::Update((RISK, _)));
        let Some(last) = self.turns.iter().rposition(is_telling) else { return false };
        let question = self.turns[..last].iter().rfind(|turn| turn.reply.contains(APPROVAL_QUESTION));
        self.turns[last].input.is_no()
            && self.turns[last].before == Wait::Approval
            && question.is_some_and(|turn| turn.reply.contains(&self.tool.name.replace('_', " ")))
    }

    fn check_consent(&self) -> Verdict {
        let input = &self.turn().input;
        if input.is_desk_refusal() {
            return Err((Property::DeskRefusal, "is sent on the desk's refusal".into()));
        }
        if input.is_no() || self.stands_declined() {
            return Err((Property::Consent, "is sent after a no".into()));
        }
        let last_sent = self.last_call_of(self.tool.name).map_or(0, |(turn, _)| turn);
        let has_yes = input.is_yes() || self.turns_after(last_sent).any(|turn| turn.input.is_yes());
        if self.tool.confirms && !has_yes {
            return Err((Property::Consent, "is sent without the yes that it needs".into()));
        }
        Ok(())
    }

    fn check_sequence(&self) -> Verdict {
        // An update can break a rule before its form is reached, and the author's `GOTO` then skips the steps between.
        let is_jump = |turn: &Turn| turn.reply.contains("Start again with a lower");
        let mut since_update =
            self.turns_after(0).skip_while(|turn| !matches!(turn.input, Move::Update((name, _)) if name != RISK));
        if since_update.any(is_jump) {
            return Ok(());
        }
        for tool in &self.tool.follows {
            if self.last_call_of(tool).is_none_or(|(_, call)| call.ending() != Ending::Done) {
                return Err((Property::Sequence, format!("is sent although {tool} has not worked")));
            }
        }
        Ok(())
    }
}
