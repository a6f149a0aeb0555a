use std::sync::Arc;

use async_trait::async_trait;
use baton_nlu::Classifier;
use baton_privacy::{Portable, Vault};
use chrono::{DateTime, Utc};
use futures::FutureExt;

use super::*;
use crate::ledger::Delivery;
use crate::scope::{Budget, Identity, TurnContext};
use crate::thread::{Exemption, Slot, Source, Thread};
use crate::world::*;
use crate::{Message, Ranges};

const TILL: &str = r#"
AGENT: Till
GOAL: "Pay out"
MEMORY:
  session:
    - frozen
    - risk
TOOLS:
  pay(amount: number) -> object
    method: POST
    endpoint: "https://till.example/pay"
    side_effects: true
    confirm: always
  balance(amount: number) -> object
    method: GET
    endpoint: "https://till.example/balance"
CONSTRAINTS:
  - REQUIRE amount <= 100 BEFORE calling pay
    ON_FAIL: "Too much."
  - REQUIRE frozen != true
    ON_FAIL: "Frozen."
GUARDRAILS:
  unlucky:
    kind: tool_input
    check: tool_input.amount IN [13, 113]
    action: block
ESCALATE:
  triggers:
    - WHEN: risk > 5
      REASON: "Risky"
"#;

/// The gate only judges, so any call to the outside is a fault.
struct Sealed;

#[async_trait]
impl World for Sealed {
    fn now(&self) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH
    }
    fn seed(&self) -> u64 {
        0
    }
    fn idempotency_key(&self, _: &str) -> String {
        unreachable!()
    }
    fn fingerprint(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).into()
    }
    fn has_model(&self, _: Option<&str>) -> bool {
        false
    }
    async fn history(&self, _: &Ranges) -> Outcome<Vec<(u32, Message)>> {
        unreachable!()
    }
    async fn recall(&self, _: &str, _: &[MemoryKey]) -> Outcome<Vec<Option<Portable>>> {
        unreachable!()
    }
    async fn classify(&self, _: &str, _: &Arc<Classifier>, _: &str) -> Outcome<baton_nlu::Verdict> {
        unreachable!()
    }
    async fn model(&self, _: &str, _: &ModelRequest, _: OnText<'_>) -> Outcome<Timed<ModelReply>> {
        unreachable!()
    }
    async fn tool(&self, _: &str, _: &ToolRequest) -> Outcome<Timed<Value>> {
        unreachable!()
    }
    async fn remote(&self, _: &str, _: &RemoteRequest, _: OnText<'_>) -> Outcome<Timed<RemoteReply>> {
        unreachable!()
    }
    async fn cancel_remote(&self, _: &RemoteRequest) -> Outcome<()> {
        unreachable!()
    }
    fn delta(&self, _: &str, _: u32, _: crate::Streamed) {}
}

type Outcome<T> = std::result::Result<T, Halt>;

fn with_till(test: impl FnOnce(&mut Scope)) {
    let (project, vault, budget) = (crate::project::for_tests(TILL), Vault::default(), Budget::default());
    let identity = Identity { tenant: "t", project: "p", conversation: "c", user: None };
    let context = TurnContext { project: &project, world: &Sealed, vault: &vault, identity };
    let mut scope = Scope::new(context, &budget, Thread::of("Till"), Default::default(), 0);
    set(&mut scope, "frozen", false);
    test(&mut scope);
}

fn set(scope: &mut Scope, name: &str, value: impl Into<Value>) {
    assert!(scope.write(name, Slot::new(value.into(), Source::System)));
}

fn judge<'a>(scope: &mut Scope<'a>, name: &str, amount: u32) -> Verdict<ToolCall<'a>> {
    let given = Arguments { values: Map::from_iter([("amount".into(), amount.into())]), hidden: Vec::new() };
    let declared = &scope.agent().tools[name];
    tool(scope, declared, given, None).now_or_never().unwrap().unwrap()
}

fn outcome<T>(verdict: Verdict<T>) -> String {
    match verdict {
        Ok(_) => "go".into(),
        Err(Objection::Ask(proposal)) => proposal.warning.map_or("ask".into(), |repeat| format!("warn {repeat:?}")),
        Err(Objection::Broke(breach)) => format!("rule {}", breach.rule),
        Err(Objection::Escalate(_)) => "escalate".into(),
        Err(Objection::Refuse(Reason::Guardrail(_))) => "guardrail".into(),
        Err(Objection::Refuse(reason)) => format!("{reason:?}"),
    }
}

fn proposed(scope: &mut Scope, amount: u32) -> Proposal {
    match judge(scope, "pay", amount) {
        Err(Objection::Ask(proposal)) => *proposal,
        other => panic!("{}", outcome(other)),
    }
}

fn pay_after<'a>(scope: &mut Scope<'a>, approved: Proposal) -> Verdict<ToolCall<'a>> {
    scope.visit.answered = Some((approved, true));
    judge(scope, "pay", 0)
}

#[test]
fn the_checks_come_in_one_order() {
    with_till(|scope| {
        set(scope, "frozen", true);
        set(scope, "risk", 9);
        assert_eq!(outcome(judge(scope, "pay", 113)), "rule 1");
        set(scope, "frozen", false);
        assert_eq!(outcome(judge(scope, "pay", 113)), "escalate");
        set(scope, "risk", 0);
        assert_eq!(outcome(judge(scope, "pay", 113)), "rule 0");
        assert_eq!(outcome(judge(scope, "pay", 13)), "guardrail");
        assert_eq!(outcome(judge(scope, "pay", 12)), "ask");
    });
}

#[test]
fn a_look_up_skips_the_unscoped_rules_and_the_triggers_and_nothing_else() {
    with_till(|scope| {
        set(scope, "frozen", true);
        set(scope, "risk", 9);
        assert_eq!(outcome(judge(scope, "balance", 12)), "go");
        assert_eq!(outcome(judge(scope, "balance", 13)), "guardrail");
    });
}

#[test]
fn a_yes_sends_what_was_proposed_once_and_satisfies_no_other_check() {
    with_till(|scope| {
        let proposal = proposed(scope, 40);
        assert_eq!(pay_after(scope, proposal.clone()).unwrap().proposal().prepared.values["amount"], 40);
        assert_eq!(outcome(judge(scope, "pay", 40)), "ask");
        assert_eq!(outcome(pay_after(scope, Proposal { expires: -1, ..proposal.clone() })), "ask");
        set(scope, "frozen", true);
        assert_eq!(outcome(pay_after(scope, proposal)), "rule 1");
    });
}

#[test]
fn a_yes_covers_a_repeat_only_if_it_came_with_the_warning() {
    with_till(|scope| {
        let unwarned = proposed(scope, 40);
        let fingerprint = pay_after(scope, unwarned.clone()).unwrap().fingerprint().into();
        let id = EffectId { name: "pay".into(), fingerprint, key: "first".into(), is_transient: false };
        scope.shared.ledger.record(id, Delivery::Unknown);
        assert_eq!(outcome(pay_after(scope, unwarned)), "warn OfUnknown");
        let warned = proposed(scope, 40);
        let retry = pay_after(scope, warned).unwrap().retry();
        assert_eq!(outcome(pay_after(scope, retry)), "warn OfUnknown");
    });
}

#[test]
fn a_persons_decision_holds_for_its_values_alone() {
    for (grant, expected) in [(Grant::Approved, "ask"), (Grant::Refused, "NotApproved")] {
        with_till(|scope| {
            let values = Some(vec![("amount".into(), 500.into())]);
            scope.thread.run.exemptions.add(Exemption { check: Check::Rule(0), grant, values });
            assert_eq!(outcome(judge(scope, "pay", 500)), expected);
            assert_eq!(outcome(judge(scope, "pay", 501)), "rule 0");
        });
    }
}

#[test]
fn a_rule_reads_the_argument_and_never_the_last_result() {
    with_till(|scope| {
        scope.set_own("_result", Some(Slot::new(json!({"amount": 1}), Source::System)));
        assert_eq!(outcome(judge(scope, "pay", 500)), "rule 0");
    });
}
