//! The one gate. A tool call, a remote call, a delegate and a change of thread each take a [`Permit`], and only this
//! module can make one.
//!
//! The order is always the same: unscoped rules, triggers, `BEFORE` rules, guardrails, approval. The gate only
//! judges. Its caller runs a broken rule's `ON_FAIL`, or puts a proposal to the user.

mod approval;
mod rules;
#[cfg(test)]
mod tests;
mod triggers;

use baton_abl::program::{Checkpoint, Subject, Tool};
use baton_abl::value::weight;
use baton_privacy::Text;
use serde_json::{Map, Value, json};

pub(crate) use self::rules::{Breach, bind_exemptions};
pub(crate) use self::triggers::fire;
use crate::guardrails::{Guarded, guard_text, guard_value, guards};
use crate::ledger::{Caller, Repeat};
use crate::request::tool_request;
use crate::scope::{Escalation, Result, Scope, Stop};
use crate::thread::{Arguments, Check, Grant, Proposal, Wait};
use crate::{Failure, FailureKind, ModelCall, Ranges, RemoteTask, Role, ToolRequest, limits};

/// Proof that one effect has passed every check. Carrying out the effect consumes it.
#[derive(Debug)]
pub(crate) struct Permit<T> {
    effect: T,
    /// What the user agreed to, or would have been asked.
    proposal: Proposal,
    /// A hash of what is sent, by which the ledger finds a repeat. Empty for a look-up, which changes nothing.
    fingerprint: String,
}

impl<T> Permit<T> {
    fn without_effect(effect: T) -> Permit<T> {
        Permit { effect, proposal: Proposal::default(), fingerprint: String::new() }
    }

    pub fn effect(&self) -> &T {
        &self.effect
    }

    pub fn into_effect(self) -> T {
        self.effect
    }

    pub fn proposal(&self) -> &Proposal {
        &self.proposal
    }

    /// The proposal to keep after a failure, for a "try again". It drops any warning of a repeat, so that the next
    /// attempt is warned of anew.
    pub fn retry(&self) -> Proposal {
        Proposal { warning: None, ..self.proposal.clone() }
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}

pub(crate) type Verdict<T> = std::result::Result<Permit<T>, Objection>;

#[derive(Debug)]
pub(crate) enum Objection {
    /// The user must say yes first.
    Ask(Box<Proposal>),
    Broke(Breach),
    Escalate(Box<Escalation>),
    Refuse(Reason),
}

#[derive(Debug)]
pub(crate) enum Reason {
    Guardrail(Guarded),
    /// The tool's own `process.before`, with what to tell the user.
    Requirement(Text),
    /// No request can be made of the arguments.
    Invalid(Failure),
    /// It needs a yes, and a hook or a delegate cannot ask for one.
    CannotAsk,
    /// A hook's call met a broken rule or a trigger. The call is skipped, and the flow deals with the rule later.
    SkippedInHook,
    /// A person has turned these values down.
    NotApproved,
}

/// Why the checks ended early.
enum Interruption {
    Objection(Objection),
    Stop(Stop),
}

impl From<Stop> for Interruption {
    fn from(stop: Stop) -> Interruption {
        Interruption::Stop(stop)
    }
}

impl From<Objection> for Interruption {
    fn from(objection: Objection) -> Interruption {
        Interruption::Objection(objection)
    }
}

impl From<Reason> for Interruption {
    fn from(reason: Reason) -> Interruption {
        Objection::Refuse(reason).into()
    }
}

type Checked<T> = std::result::Result<T, Interruption>;

fn verdict<T>(checked: Checked<T>) -> Result<std::result::Result<T, Objection>> {
    match checked {
        Ok(passed) => Ok(Ok(passed)),
        Err(Interruption::Objection(objection)) => Ok(Err(objection)),
        Err(Interruption::Stop(stop)) => Err(stop),
    }
}

fn verdict_on_effect<T>(scope: &Scope, checked: Checked<Permit<T>>) -> Result<Verdict<T>> {
    Ok(match verdict(checked)? {
        Err(Objection::Broke(_) | Objection::Escalate(_)) if scope.thread.run.is_in_hook() => {
            Err(Objection::Refuse(Reason::SkippedInHook))
        }
        verdict => verdict,
    })
}

/// What the agent is about to do when the rules are checked.
#[derive(Clone, Copy)]
enum NextAction<'o> {
    /// It goes on to the next step, with no side effect yet.
    Progress,
    Completion,
    /// With the tool's call, if it is one.
    Effect(Option<&'o rules::Call<'o>>),
    /// It lets the user leave, as for a change of subject. A broken rule must not trap the user, so only the rules
    /// about these passed values apply.
    WayOut(&'o [String]),
}

/// The first two checks, which come before any kind of effect: the rules with no `BEFORE`, and then the triggers.
async fn standing_checks(scope: &mut Scope<'_>, next_action: NextAction<'_>) -> Checked<()> {
    rules::check(scope, &Checkpoint::Always, next_action)?;
    if !matches!(next_action, NextAction::WayOut(_)) {
        triggers::check(scope, next_action).await?;
    }
    let mut exemptions = scope.thread.run.exemptions.iter();
    let is_refused = exemptions.any(|own| own.check == Check::Review && own.grant == Grant::Refused);
    if is_refused && matches!(next_action, NextAction::Effect(_)) { Err(Reason::NotApproved.into()) } else { Ok(()) }
}

/// A call that is ready to send.
#[derive(Debug)]
pub(crate) struct ToolCall<'a> {
    pub tool: &'a Tool,
    pub request: ToolRequest,
    /// The names whose protected values it holds in plain form.
    pub released: Vec<String>,
}

/// `model_call` is set when a model asks for the call.
pub(crate) async fn tool<'a>(
    scope: &mut Scope<'a>,
    tool: &'a Tool,
    given: Arguments,
    model_call: Option<ModelCall>,
) -> Result<Verdict<ToolCall<'a>>> {
    let outer = scope.locals.len();
    let checked = check_tool(scope, tool, given, model_call).await;
    scope.locals.truncate(outer);
    verdict_on_effect(scope, checked)
}

async fn check_tool<'a>(
    scope: &mut Scope<'a>,
    tool: &'a Tool,
    given: Arguments,
    model_call: Option<ModelCall>,
) -> Checked<Permit<ToolCall<'a>>> {
    // After a yes, the arguments are exactly those that the user approved. Every check still runs again.
    let answered = approval::take_answer(scope, &tool.name);
    let given = match &answered {
        Some(answer) => answer.proposal.given.clone(),
        None => with_defaults(scope, tool, given),
    };
    scope.hidden_arguments.clone_from(&given.hidden);
    scope.locals.push(("tool_args".into(), given.values.clone().into()));
    scope.locals.push(("params".into(), given.values.clone().into()));
    let call = rules::Call { tool, arguments: &given, is_from_model: model_call.is_some() };
    if !tool.read_only {
        standing_checks(scope, NextAction::Effect(Some(&call))).await?;
    }
    rules::check(scope, &Checkpoint::BeforeTool(tool.name.clone()), NextAction::Effect(Some(&call)))?;

    let mut prepared = match &answered {
        Some(answer) => answer.proposal.prepared.clone(),
        None => computed(scope, tool, given.clone()),
    };
    scope.hidden_arguments.clone_from(&prepared.hidden);
    scope.set_local("params", prepared.values.clone().into());
    if let Some(message) = scope.unmet(&tool.before) {
        return Err(Reason::Requirement(message).into());
    }
    let guarded = guard_value(scope, Subject::ToolInput, prepared.values.into()).await?.map_err(Reason::Guardrail)?;
    prepared.values = if let Value::Object(values) = guarded { values } else { Map::new() };

    if weight(&scope.vault.open(&prepared.values.clone().into())) > limits::TOOL_ARGUMENT_BYTES {
        return Err(Reason::Invalid(Failure::new(FailureKind::InvalidInput, "the arguments are too large")).into());
    }
    let (request, released) = tool_request(scope, tool, &prepared).map_err(Reason::Invalid)?;
    let fingerprint =
        if tool.read_only { String::new() } else { scope.fingerprint(&(&request.url, &request.transport)) };
    let caller = caller(scope, model_call.is_some());
    let warning = scope.shared.ledger.repeat(&tool.name, &fingerprint, caller).filter(|_| !tool.read_only);
    let proposal = Proposal { target: tool.name.clone(), given, prepared, warning, model_call, ..Proposal::default() };
    let needs = approval::Needs { always: tool.confirm, when_in_doubt: !tool.read_only };
    let proposal = approval::check(scope, proposal, needs, answered)?;
    Ok(Permit { effect: ToolCall { tool, request, released }, proposal, fingerprint })
}

fn caller(scope: &Scope, is_model: bool) -> Caller {
    match is_model {
        true => Caller::Model,
        false if scope.thread.run.is_in_hook() => Caller::Hook,
        false => Caller::Script,
    }
}

fn with_defaults(scope: &mut Scope, tool: &Tool, mut given: Arguments) -> Arguments {
    for parameter in &tool.parameters {
        if let Some(default) = parameter.default.as_ref().filter(|_| !given.values.contains_key(&parameter.name)) {
            scope.set_local("config", scope.project.program.settings.config.clone().into());
            scope.add_argument(&mut given, &parameter.name, default);
        }
    }
    given
}

fn computed(scope: &mut Scope, tool: &Tool, mut arguments: Arguments) -> Arguments {
    for (name, value) in &tool.before.compute {
        scope.add_argument(&mut arguments, name, value);
    }
    arguments
}

/// A handoff, a delegate or a remote call, as the gate sees it.
pub(crate) trait Passage {
    fn to(&self) -> &str;
    /// What the target's model is shown.
    fn context(&self) -> Map<String, Value>;
    /// The sender's variables that it is made from.
    fn sources(&self) -> Vec<String>;
    fn messages(&self) -> &Ranges;
    fn kind(&self) -> PassageKind;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum PassageKind {
    /// The target takes the conversation, and asks the user for itself.
    #[default]
    Handoff,
    /// The target cannot talk to the user, so any approval is asked for before it starts.
    Delegate,
    Remote,
}

pub(crate) async fn crossing<T: Passage>(scope: &mut Scope<'_>, passage: T, is_from_model: bool) -> Result<Verdict<T>> {
    let checked = check_crossing(scope, passage, is_from_model).await;
    verdict_on_effect(scope, checked)
}

async fn check_crossing<T: Passage>(scope: &mut Scope<'_>, passage: T, is_from_model: bool) -> Checked<Permit<T>> {
    let (to, kind) = (passage.to(), passage.kind());
    let answered = approval::take_answer(scope, to);
    if scope.visit.is_leaving && kind != PassageKind::Delegate {
        standing_checks(scope, NextAction::WayOut(&passage.sources())).await?;
    } else {
        standing_checks(scope, NextAction::Effect(None)).await?;
    }
    if guards(scope, Subject::Handoff) {
        let context = Text::from_stored(Value::from(passage.context()).to_string());
        match guard_text(scope, Subject::Handoff, context.clone()).await? {
            Guarded::Passed(passed) if passed == context => {}
            stopped => return Err(Reason::Guardrail(stopped).into()),
        }
    }
    let target = scope.project.agent(to);
    if kind == PassageKind::Handoff || (kind == PassageKind::Delegate && !target.may_have_effects()) {
        return Ok(Permit::without_effect(passage));
    }

    let values = passage.context();
    // A remote agent acts on the user's last words too.
    let sent = if kind == PassageKind::Remote { scope.load_messages(passage.messages()).await? } else { Vec::new() };
    let words = sent.iter().rfind(|(_, message)| message.role == Role::User).map(|(_, message)| &message.text);
    let fingerprint = scope.fingerprint(&scope.vault.open(&json!([values, words])));
    let ledger = &scope.shared.ledger;
    let warning = match ledger.repeat(to, &fingerprint, caller(scope, is_from_model)) {
        // A second message to a remote agent is no repeat, unless the first may have been acted on and got no reply.
        Some(Repeat::OfDone) if kind == PassageKind::Remote => None,
        None if target.tools.keys().any(|tool| ledger.is_in_doubt(tool)) => Some(Repeat::OfUnknown),
        repeat => repeat,
    };
    let prepared = Arguments { values, hidden: Vec::new() };
    let messages = (kind == PassageKind::Remote).then_some(scope.out.next_message);
    let proposal = Proposal { target: to.into(), prepared, warning, messages, ..Proposal::default() };
    let needs = approval::Needs { always: false, when_in_doubt: kind == PassageKind::Delegate };
    let proposal = approval::check(scope, proposal, needs, answered)?;
    Ok(Permit { effect: passage, proposal, fingerprint })
}

/// The user's next message to the remote agent that a permitted handoff has already reached.
pub(crate) fn relay(scope: &Scope) -> Option<Permit<RemoteTask>> {
    let Wait::Remote { task, .. } = &scope.thread.run.wait else { return None };
    Some(Permit::without_effect(task.clone()))
}

/// The active thread ends, or gives the conversation back.
#[derive(Debug)]
pub(crate) struct Exit;

/// For an agent that has done its work.
pub(crate) async fn completion(scope: &mut Scope<'_>) -> Result<Verdict<Exit>> {
    verdict(standing_checks(scope, NextAction::Completion).await.map(|()| Permit::without_effect(Exit)))
}

/// For an agent that stops unfinished, as when the user cancels. No rule is checked, so that none can trap the user.
pub(crate) fn withdrawal() -> Permit<Exit> {
    Permit::without_effect(Exit)
}

/// Checks the rules with no `BEFORE` at a step, so that a flow stops early. They are checked again before each effect.
pub(crate) fn rules_at_step(scope: &mut Scope) -> Option<Objection> {
    rules::check(scope, &Checkpoint::Always, NextAction::Progress).err()
}

/// Checks the `BEFORE returning results` rules. A rule's `ON_FAIL` is exempt, so that it can say what is wrong.
pub(crate) fn rules_at_reply(scope: &mut Scope) -> Option<Objection> {
    if scope.thread.run.is_in_remedy() {
        return None;
    }
    rules::check(scope, &Checkpoint::BeforeReply, NextAction::Completion).err()
}

/// The triggers, between effects.
pub(crate) async fn escalation_due(scope: &mut Scope<'_>) -> Result<Option<Box<Escalation>>> {
    Ok(match verdict(triggers::check(scope, NextAction::Progress).await)? {
        Err(Objection::Escalate(escalation)) => Some(escalation),
        _ => None,
    })
}

/// Runs a check without recording its reads on the trail. A changed value need not rewind to a check, since checks run
/// again anyway.
fn without_tracking_reads<T>(scope: &mut Scope, check: impl FnOnce(&mut Scope) -> T) -> T {
    let read = scope.touched.read.len();
    let result = check(scope);
    scope.touched.read.truncate(read);
    result
}

fn note_skipped(scope: &mut Scope, condition: &str) {
    scope.note("constraint_guard_skipped", json!({"condition": condition}));
}
