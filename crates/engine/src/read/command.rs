//! What a message does, apart from giving values, in the light of what the thread waits for.

use baton_abl::expr::Expr;
use baton_abl::program::{Field, FieldKind};
use baton_abl::settings::Repair;
use baton_abl::value::to_text;
use baton_nlu::acts::{Act, Assent, assent};
use baton_nlu::speech;
use serde_json::Value;

use super::controls::{PERSON_BUTTON, chosen_option};
use super::{Words, approval, classify, digression};
use crate::scope::{Result, Scope};
use crate::thread::{Choice, Wait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Approve,
    Decline,
    /// The place of the option, among those that the runtime itself has offered.
    Choose(usize),
    Person,
    Cancel,
    StartOver,
    Question,
    Aside(Aside),
    /// It neither agrees nor refuses, and says nothing else.
    Unclear,
    /// It gives values or makes a request, which is the agent's own business.
    Other,
}

/// A message that is answered in kind, and changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aside {
    Pause,
    Repeat,
    Skip,
    Help,
    Greeting,
    Thanks,
    Goodbye,
}

impl Command {
    fn of(act: Act) -> Option<Command> {
        Some(match act {
            Act::Person => Command::Person,
            Act::Cancel => Command::Cancel,
            Act::Restart => Command::StartOver,
            Act::Question => Command::Question,
            Act::Pause => Command::Aside(Aside::Pause),
            Act::Repeat => Command::Aside(Aside::Repeat),
            Act::Skip | Act::DontKnow => Command::Aside(Aside::Skip),
            Act::Help => Command::Aside(Aside::Help),
            Act::Greet => Command::Aside(Aside::Greeting),
            Act::Thank => Command::Aside(Aside::Thanks),
            Act::Goodbye => Command::Aside(Aside::Goodbye),
            Act::Inform | Act::Request | Act::Agree | Act::Refuse | Act::Retry => return None,
        })
    }

    pub fn repair(self) -> Option<Repair> {
        Some(match self {
            Command::Person => Repair::Person,
            Command::Cancel => Repair::Cancel,
            Command::StartOver => Repair::StartOver,
            Command::Question => Repair::SideQuestion,
            Command::Aside(Aside::Pause) => Repair::Pause,
            Command::Aside(Aside::Repeat) => Repair::Repeat,
            Command::Aside(Aside::Skip) => Repair::Skip,
            Command::Aside(Aside::Help) => Repair::Help,
            Command::Aside(Aside::Greeting | Aside::Thanks | Aside::Goodbye) => Repair::SmallTalk,
            _ => return None,
        })
    }

    fn is_way_out(self) -> bool {
        matches!(self, Command::Person | Command::Cancel | Command::StartOver)
    }
}

/// `pressed` is the id of the control that the message is the value of.
pub(crate) async fn command(scope: &mut Scope<'_>, words: &Words<'_>, pressed: Option<&str>) -> Result<Command> {
    if pressed == Some(PERSON_BUTTON) {
        return Ok(Command::Person);
    }
    if let Some(reply) = reply_to_runtime(scope, words, pressed) {
        return Ok(reply);
    }
    if pressed.is_some() || gives_values(scope) && !changes_nothing_at_approval(scope) {
        return Ok(Command::Other);
    }
    match repair(scope, words) {
        Some(repair) if Box::pin(is_authors_own(scope, words, repair)).await? => Ok(Command::Other),
        Some(repair) => Ok(repair),
        None if matches!(scope.thread.run.wait, Wait::Approval(_)) => Box::pin(approval::judged(scope, words)).await,
        None => Ok(Command::Other),
    }
}

/// The repair that the message asks for, if the project has it on.
pub(crate) fn repair(scope: &Scope, words: &Words) -> Option<Command> {
    let is_on =
        |command: &Command| command.repair().is_some_and(|own| scope.project.program.settings.repairs.is_on(own));
    let command = words.is_question().then_some(Act::Question).or(words.act()).and_then(Command::of).filter(is_on)?;
    // To an agent that cancels orders, "just cancel it" asks for its work.
    let echoes_goal = || {
        let goal = baton_nlu::content_stems(&scope.agent().brief.goal.source);
        let says_more = words.count() > 1 && !speech::has_negation(words.text);
        says_more && baton_nlu::content_stems(words.text).first().is_some_and(|verb| goal.contains(verb))
    };
    (command != Command::Cancel || !echoes_goal()).then_some(command)
}

pub(crate) fn gives_values(scope: &Scope) -> bool {
    let gives = |heard: &crate::scope::Heard| {
        heard.tentative.is_some() || heard.disowned.is_some() || heard.answers.iter().any(|answer| answer.value.is_ok())
    };
    scope.heard.as_ref().is_some_and(gives)
}

pub(super) fn changes_a_value(scope: &Scope) -> bool {
    let mut answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    answers.any(|answer| {
        let is_new = |value| scope.thread.get(&answer.field).is_none() || scope.differs(&answer.field, value);
        answer.value.as_ref().is_ok_and(is_new)
    })
}

fn changes_nothing_at_approval(scope: &Scope) -> bool {
    matches!(scope.thread.run.wait, Wait::Approval(_)) && !changes_a_value(scope)
}

/// The answer to a question that the runtime has asked, and not the agent.
fn reply_to_runtime(scope: &Scope, words: &Words, pressed: Option<&str>) -> Option<Command> {
    match &scope.thread.run.wait {
        Wait::Approval(proposals) => approval::reply(scope, words, proposals, pressed),
        Wait::Held { retry, .. } if pressed.is_none() => approval::reply_to_hold(scope, words, retry.as_deref()),
        // Typing the one value again says that it is right.
        Wait::Choice(Choice::Values(values))
            if values.values().all(|own| to_text(&scope.vault.open(own)).eq_ignore_ascii_case(words.text.trim())) =>
        {
            Some(Command::Approve)
        }
        Wait::Choice(Choice::Values(_) | Choice::NextRequest) => match pressed {
            Some(id) => approval::pressed(id),
            None => yes_or_no(scope, words),
        },
        Wait::Choice(Choice::Menu) => {
            let names = scope.thread.requests.queue.iter().map(|own| own.category.as_deref().unwrap_or_default());
            chosen_option(scope, words, names).map(Command::Choose)
        }
        Wait::Choice(Choice::Intent { names, .. }) => match pressed {
            Some(id) => names.iter().position(|name| name == id).map(Command::Choose),
            None if names.len() == 1 && yes_or_no(scope, words) == Some(Command::Approve) => Some(Command::Choose(0)),
            None if words.count() <= 3 => {
                chosen_option(scope, words, names.iter().map(String::as_str)).map(Command::Choose)
            }
            None => None,
        },
        _ => None,
    }
}

/// To a question that commits the user to nothing.
pub(crate) fn yes_or_no(scope: &Scope, words: &Words) -> Option<Command> {
    match assent(words.text, "") {
        _ if changes_a_value(scope) => None,
        Assent::PlainYes | Assent::Yes => Some(Command::Approve),
        _ if words.act() == Some(Act::Request) => None,
        Assent::YesAndMore => Some(Command::Approve),
        Assent::No => Some(Command::Decline),
        Assent::Change | Assent::Unclear => None,
    }
}

/// Whether a route or a completion looks for these words, as `WHEN: input == "stop"` does.
fn is_tested_for(scope: &Scope, words: &Words) -> bool {
    let agent = scope.agent();
    let of_routes = agent.routes.iter().filter_map(|route| route.when.as_ref()?.expr.as_ref());
    let conditions = of_routes.chain(agent.completions.iter().map(|item| &item.when.expr));
    let mut is_tested = false;
    for condition in conditions.filter(|expr| agent.flow.is_none() && expr.paths().contains(&"input")) {
        condition.walk(&mut |expr| {
            is_tested |= matches!(expr, Expr::Literal(Value::String(own)) if baton_nlu::has_phrase(words.text, own));
        });
    }
    is_tested
}

/// Whether the author has said what to do with such a message, or the agent will answer it better by itself.
async fn is_authors_own(scope: &mut Scope<'_>, words: &Words<'_>, repair: Command) -> Result<bool> {
    if is_tested_for(scope, words) || digression(scope, words).await?.is_some() {
        return Ok(true);
    }
    let agent = scope.agent();
    Ok(match &scope.thread.run.wait {
        Wait::Input => {
            let Some(branches) = scope.input_branches() else { return Ok(true) };
            let has_asked = scope.thread.question.is_some();
            let is_always_ours =
                repair.is_way_out() || (has_asked && matches!(repair, Command::Aside(Aside::Pause | Aside::Repeat)));
            (!is_always_ours && branches.takes_rest)
                || (!branches.tests.is_empty() && super::is_taken_as_input(scope).await?)
        }
        // Nothing here is the user's to put right, so any message lets the agent try to go on.
        Wait::Held { fields, retry: None } if fields.is_empty() => !repair.is_way_out(),
        _ if repair == Command::Person => false,
        Wait::Request | Wait::Choice(Choice::Intent { .. }) => {
            let is_under_way = scope.thread.caller.is_some() || agent.flow.is_some() || scope.has_answers();
            if repair.is_way_out() && is_under_way && !agent.routes_requests() {
                return Ok(false);
            }
            // With no question standing, the agent has something of its own to say to these.
            let opens =
                matches!(repair, Command::Question | Command::Aside(Aside::Greeting | Aside::Help | Aside::Skip));
            let catches_all = agent.routes.iter().flat_map(|route| &route.when).any(|when| when.is_fallback());
            if opens || catches_all || (scope.has_model() && agent.runs_on_model()) {
                return Ok(true);
            }
            classify(scope).await?;
            scope.thread.requests.intent.is_some()
        }
        // A router may have a route for it, and a model may know the answer.
        Wait::Fields(_) if repair == Command::Question => {
            if scope.may_ask_model() || !agent.routes_requests() {
                return Ok(scope.may_ask_model());
            }
            classify(scope).await?;
            let has_phrases = agent.routes.iter().flat_map(|route| &route.when).any(|when| when.phrase.is_some());
            has_phrases || scope.heard.as_ref().and_then(|heard| heard.verdict).is_some_and(|verdict| verdict.sure)
        }
        Wait::Approval(proposals) if repair == Command::Question => {
            proposals.iter().any(|own| own.model_call.is_some())
        }
        Wait::Held { .. } | Wait::Choice(_) if repair == Command::Question => agent.flow.is_none(),
        _ => false,
    })
}

/// Whether the message holds an answer without plainly meaning it, as "is it 500 a month then?" does.
pub(crate) fn is_misleading(scope: &Scope, words: &Words) -> bool {
    let is_misread = |field: &Field| {
        let names_another = || {
            let mut answered = scope.thread.values.keys().filter_map(|name| scope.agent().field(name));
            let is_named = |field: &Field| scope.project.reader(field).cues.are_named_in(words.text);
            !is_named(field) && answered.any(is_named)
        };
        let is_qualified = || speech::has_negation(words.text) || words.is_question() || names_another();
        field.kind.is_numeric() && words.count() > 3 && is_qualified()
    };
    let answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    let mut asked = answers.filter(|answer| answer.value.is_ok() && scope.thread.asked().contains(&answer.field));
    asked.any(|answer| scope.field_named(&answer.field).is_some_and(|field| is_misread(&field)))
}

/// Whether the message is a valid answer of a kind that can be nothing else. Free text may also be a request.
pub(crate) fn is_only_an_answer(scope: &Scope) -> bool {
    let is_free_text = |name: &String| {
        scope.field_named(name).is_some_and(|field| field.kind != FieldKind::Password && scope.takes_free_text(&field))
    };
    scope.heard.as_ref().is_some_and(|heard| {
        let is_valid = heard.plain_answer && heard.answers.iter().all(|answer| answer.value.is_ok());
        is_valid && (heard.sensitive || !scope.thread.asked().iter().any(is_free_text))
    })
}

/// Whether the message only thanks or takes leave.
pub(crate) fn is_closing(words: &Words) -> bool {
    matches!(words.act(), Some(Act::Thank | Act::Goodbye))
}
