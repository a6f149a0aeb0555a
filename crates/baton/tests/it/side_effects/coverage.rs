//! Counts the situations that really arose, so that the test cannot pass by never reaching them.

use std::collections::BTreeMap;
use std::fmt;

use super::projects::Caller;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Situation {
    Effect(Caller),
    SeveralModelCalls,
    FanOut,
    RuleBroken,
    RuleAskedAgain,
    CheckFailed,
    ApprovedBeyondLimit,
    DeskRefused,
    Declined,
    UpdateAtApproval,
    CorrectionTaken,
    CorrectionRefused,
    DeskEditTaken,
    UpdateTaken,
    Retried,
    WarnedRepeat,
    KeyKept,
    SameRequestAgain,
}

fn every_situation() -> impl Iterator<Item = Situation> {
    use Caller::*;
    use Situation::*;
    let callers = [Step, Button, Digression, Hook, Remedy, Delegate, Child, Model, ModelDelegate, Branch];
    callers.map(Effect).into_iter().chain([
        SeveralModelCalls,
        FanOut,
        RuleBroken,
        RuleAskedAgain,
        CheckFailed,
        ApprovedBeyondLimit,
        DeskRefused,
        Declined,
        UpdateAtApproval,
        CorrectionTaken,
        CorrectionRefused,
        DeskEditTaken,
        UpdateTaken,
        Retried,
        WarnedRepeat,
        KeyKept,
        SameRequestAgain,
    ])
}

#[derive(Default)]
pub struct Coverage {
    counts: BTreeMap<Situation, u32>,
}

impl Coverage {
    pub fn note(&mut self, situation: Situation) {
        *self.counts.entry(situation).or_default() += 1;
    }

    pub fn missing(&self) -> Vec<Situation> {
        every_situation().filter(|situation| !self.counts.contains_key(situation)).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for situation in every_situation() {
            writeln!(out, "{:>7} {situation:?}", self.counts.get(&situation).unwrap_or(&0))?;
        }
        Ok(())
    }
}
