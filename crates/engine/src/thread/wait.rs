//! What a thread waits for between turns. A turn cannot end without saying which.

use baton_abl::program::Tool;
use baton_privacy::Text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Check, Slot, Tested};
use crate::conceal::{Conceal, conceals};
use crate::ledger::Repeat;
use crate::sparse::sparse;
use crate::{CallbackWait, ModelCall, RemoteTask};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Wait {
    /// Whatever the user wants next.
    #[default]
    Request,
    /// Answers: to a form, or for a tool's missing argument.
    Fields(Vec<String>),
    /// A message or a control, for a step's `ON_INPUT` or `ON_ACTION`.
    Input,
    /// A yes or a no.
    Approval(Vec<Proposal>),
    /// A broken rule, a failed `CHECK` or a failed call has stopped the agent. A new value for one of `fields` may fix
    /// it, as "7" does after "Nine at most."
    Held {
        fields: Vec<String>,
        /// The side effect that failed or was declined.
        retry: Option<Box<Proposal>>,
    },
    Choice(Choice),
    Child(Awaiting),
    /// The thread stands for a remote agent, reached by this route of its caller.
    Remote {
        route: usize,
        task: RemoteTask,
        /// Set while the remote agent works in the background, and will call back.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        callback: Option<CallbackWait>,
    },
    Person(Case),
}

impl Wait {
    pub fn held() -> Wait {
        Wait::Held { fields: Vec::new(), retry: None }
    }

    pub fn fields(&self) -> &[String] {
        match self {
            Wait::Fields(fields) | Wait::Held { fields, .. } => fields,
            _ => &[],
        }
    }

    pub fn callback(&self) -> Option<&CallbackWait> {
        match self {
            Wait::Remote { callback, .. } => callback.as_ref(),
            _ => None,
        }
    }

    pub fn note_answered(&mut self, field: &str) {
        if let Wait::Fields(fields) | Wait::Held { fields, .. } = self {
            fields.retain(|asked| asked != field);
        }
    }

    /// Marks a pending side effect as outdated after a value has changed, so that a yes cannot send the old arguments.
    pub fn outdate_proposals(&mut self) {
        match self {
            Wait::Approval(proposals) => proposals.iter_mut().for_each(|proposal| proposal.is_outdated = true),
            Wait::Held { retry: Some(proposal), .. } => proposal.is_outdated = true,
            _ => {}
        }
    }
}

/// A question that Baton asks by itself, and that is not in the agent's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Choice {
    /// Whether these values, which the user did not give for this request, are right.
    Values(Map<String, Value>),
    /// Whether to take up the first queued request.
    NextRequest,
    /// Which queued request to take up.
    Menu,
    /// Which of these intents an unclear request meant.
    Intent { names: Vec<String>, request: Text },
}

sparse! {
    /// A call's arguments in stored form.
    pub(crate) struct Arguments {
        pub values: Map<String, Value>,
        /// The names of those that come from hidden values.
        pub hidden: Vec<String>,
    }
}

impl Arguments {
    pub fn set(&mut self, name: &str, slot: Slot) {
        if slot.hidden {
            self.hidden.push(name.to_owned());
        }
        self.values.insert(name.into(), slot.value);
    }

    /// Those that a user, a model or a trace may be shown.
    pub fn shown(&self, tool: &Tool) -> Map<String, Value> {
        let mut shown = self.values.clone();
        let hidden = tool.parameters.iter().filter(|parameter| parameter.hidden).map(|parameter| &parameter.name);
        hidden.chain(&self.hidden).for_each(|name| _ = shown.shift_remove(name));
        shown
    }
}

sparse! {
    /// A side effect that the user is asked to approve, as in "Shall I go ahead?"
    pub(crate) struct Proposal {
        /// A tool's name, or an agent's.
        pub target: String,
        /// As the step or the model gave them, which is what rules test.
        pub given: Arguments,
        /// As they would be sent, after the tool's own `process` and the guardrails.
        pub prepared: Arguments,
        /// Set if the question warned that the call may happen twice.
        pub warning: Option<Repeat>,
        /// In milliseconds since 1970.
        pub expires: i64,
        /// A value has changed since it was made.
        pub is_outdated: bool,
        /// For a remote agent, how many messages the conversation had. Later ones, which are about the approval, are
        /// not sent.
        pub messages: Option<u32>,
        /// The user has said no to these values once.
        pub was_declined: bool,
        /// Set when a model asked for the call. The model must then be given a result.
        pub model_call: Option<ModelCall>,
    }
}

sparse! {
    /// A parent's note of the handoff from which a child will return.
    pub(crate) struct Awaiting {
        /// `None` for an authored handoff with no route of its own.
        pub route: Option<usize>,
        pub request: Option<Text>,
        /// The number of the first message after the handoff.
        pub since: u32,
        pub sent_messages: bool,
        /// A step's `HANDOFF` made it, so the parent goes on after that instruction when the child returns.
        pub is_scripted: bool,
        /// A side effect has been sent since.
        pub has_acted: bool,
    }
}

sparse! {
    /// An open escalation.
    pub(crate) struct Case {
        pub number: u32,
        pub returns: bool,
        pub connection: Option<String>,
        /// Whether a person has spoken yet.
        pub answered: bool,
        /// The user asked for the person, and so may call it off.
        pub is_requested: bool,
        /// None of the agent's own checks or steps opened it, so there is nothing for the person to approve.
        pub is_unplanned: bool,
        pub cause: Option<Cause>,
    }
}

/// The check that sent the conversation to a person, and the values that it found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cause {
    pub check: Check,
    pub values: Option<Tested>,
}

conceals!(Arguments: values);
conceals!(Proposal: given, prepared, model_call);
conceals!(Cause: values);

impl Conceal for Wait {
    fn conceal(&mut self, secrets: &baton_privacy::LateSecrets) {
        match self {
            Wait::Approval(proposals) => proposals.conceal(secrets),
            Wait::Held { retry, .. } => retry.conceal(secrets),
            Wait::Choice(Choice::Values(values)) => values.conceal(secrets),
            Wait::Choice(Choice::Intent { request, .. }) => request.conceal(secrets),
            Wait::Child(awaiting) => awaiting.request.conceal(secrets),
            Wait::Person(case) => case.cause.conceal(secrets),
            Wait::Choice(Choice::NextRequest | Choice::Menu) => {}
            Wait::Request | Wait::Fields(_) | Wait::Input | Wait::Remote { .. } => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payment() -> Proposal {
        Proposal { target: "pay".into(), expires: 5, ..Proposal::default() }
    }

    #[test]
    fn every_kind_of_wait_is_stored_and_read_back() {
        for wait in [
            Wait::Request,
            Wait::Fields(vec!["amount".into()]),
            Wait::Input,
            Wait::Approval(vec![payment(), payment()]),
            Wait::Held { fields: vec!["amount".into()], retry: Some(payment().into()) },
            Wait::Choice(Choice::Menu),
            Wait::Child(Awaiting { route: Some(0), ..Awaiting::default() }),
            Wait::Remote { route: 1, task: RemoteTask::default(), callback: None },
            Wait::Person(Case { cause: Some(Cause { check: Check::Rule(0), values: None }), ..Case::default() }),
        ] {
            assert_eq!(serde_json::from_str::<Wait>(&serde_json::to_string(&wait).unwrap()).unwrap(), wait);
        }
    }

    #[test]
    fn a_stored_field_that_is_not_known_is_an_error() {
        assert!(serde_json::from_str::<Wait>(r#"{"child": {"resume": 3}}"#).is_err());
    }

    #[test]
    fn only_a_question_or_a_hold_takes_a_value_with_no_name() {
        let names = || vec!["amount".to_owned(), "payee".to_owned()];
        for mut wait in [Wait::Fields(names()), Wait::Held { fields: names(), retry: None }] {
            wait.note_answered("amount");
            assert_eq!(wait.fields(), ["payee"]);
        }
        assert!(Wait::Approval(vec![payment()]).fields().is_empty());
    }

    #[test]
    fn a_changed_value_outdates_whatever_a_yes_would_send() {
        let outdated = Proposal { is_outdated: true, ..payment() };
        let (mut asked, mut failed) =
            (Wait::Approval(vec![payment()]), Wait::Held { fields: Vec::new(), retry: Some(payment().into()) });
        asked.outdate_proposals();
        failed.outdate_proposals();
        assert_eq!(asked, Wait::Approval(vec![outdated.clone()]));
        assert_eq!(failed, Wait::Held { fields: Vec::new(), retry: Some(outdated.into()) });
    }
}
