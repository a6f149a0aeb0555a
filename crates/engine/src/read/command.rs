//! What a message does apart from giving values, such as approving or cancelling. That depends on what the thread waits
//! for.

use baton_abl::program::{Field, Shape};
use baton_abl::settings::Repair;
use baton_abl::value::to_text;
use baton_nlu::acts::{Act, Assent, assent};
use baton_nlu::speech;

use super::controls::{PERSON_BUTTON, chosen_option};
use super::in_play::has_stopped_at_call;
use super::precedence::defers_to_agent;
use super::words::declines_goal;
use super::{Words, approval};
use crate::scope::{Result, Scope};
use crate::thread::{Choice, Wait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Approve,
    Decline,
    /// The index of the option that the user picked from a built-in menu.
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

/// A message that gets a short built-in reply and changes nothing, such as "thanks" or "one moment".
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

    pub(super) fn is_way_out(self) -> bool {
        matches!(self, Command::Person | Command::Cancel | Command::StartOver)
    }
}

/// `pressed` is the id of the control that the message is the value of.
pub(crate) async fn command(scope: &mut Scope<'_>, words: &Words<'_>, pressed: Option<&str>) -> Result<Command> {
    if pressed == Some(PERSON_BUTTON) {
        return Ok(Command::Person);
    }
    let to_approval = pressed.is_none().then(|| approval::Reply::read(scope, words)).flatten();
    let sure = match (&to_approval, &scope.thread.run.wait) {
        (Some(reply), _) => reply.if_sure(scope),
        (None, Wait::Held { .. }) if pressed.is_none() => Box::pin(approval::reply_to_hold(scope, words)).await?,
        (None, _) => reply_to_runtime(scope, words, pressed),
    };
    if let Some(reply) = sure {
        return Ok(reply);
    }
    if pressed.is_some() || gives_values(scope) && !changes_nothing_at_approval(scope) {
        return Ok(Command::Other);
    }
    match (repair(scope, words), to_approval) {
        (Some(repair), _) if Box::pin(defers_to_agent(scope, words, repair)).await? => Ok(Command::Other),
        (Some(repair), _) => Ok(repair),
        (None, Some(reply)) => Box::pin(reply.in_doubt(scope)).await,
        (None, None) => Ok(Command::Other),
    }
}

/// The repair that the message asks for, if the project has it on.
pub(crate) fn repair(scope: &Scope, words: &Words) -> Option<Command> {
    let is_on = |command: &Command| command.repair().is_some_and(|own| scope.project.has_repair(own));
    // "Who Moved My Cheese?" may be the title that was asked for.
    if scope.heard.as_ref().is_some_and(|heard| heard.guess.is_some()) {
        return None;
    }
    // At a call that waits, a message that opens with "forget it" cancels whatever follows. Stopping is the safer
    // error.
    let calls_off = || words.opening().act().filter(|act| *act == Act::Cancel && has_stopped_at_call(scope));
    let act = words.is_question().then_some(Act::Question).or(words.act()).or_else(calls_off);
    let act = closing_way_out(scope, words, act).or(act);
    let act = if declines_goal(scope, words) { Some(Act::Cancel) } else { act };
    let command = act.and_then(Command::of).filter(is_on)?;
    // "Never mind, yes" takes back a doubt, and not the request.
    if command == Command::Cancel && has_stopped_at_call(scope) && words.last_act() == Some(Act::Agree) {
        return None;
    }
    // To an agent that cancels orders, "just cancel it" asks for its work.
    let echoes_goal = || {
        let goal = scope.project.goal_stems(&scope.thread.agent);
        let says_more = words.count() > 1 && !speech::has_negation(words.text);
        says_more && verb_of(words).is_some_and(|verb| goal.contains(&verb))
    };
    (command != Command::Cancel || !echoes_goal()).then_some(command)
}

/// A way out that the last clause asks for, when the message as a `whole` is not clearly anything else. It never
/// overrides an answer or a request, as it would in "the tent, please cancel it" and "yes thanks, bye".
fn closing_way_out(scope: &Scope, words: &Words, whole: Option<Act>) -> Option<Act> {
    let (last, ending) = (words.last_act()?, words.ending());
    let is_meant = match (whole, last) {
        // "That is no help. Is there a person?"
        (None | Some(Act::Question | Act::Inform), Act::Person) => ending.is_worded_as_question(),
        // "OK, so it has not shipped. That's all, thanks"
        (None, Act::Goodbye) => {
            let is_idle = matches!(scope.thread.run.wait, Wait::Request | Wait::Choice(Choice::Intent { .. }));
            is_idle && words.sounds_like(Act::Goodbye)
        }
        // "None of them, leave it"
        (None, Act::Cancel) => {
            let earlier = words.text.strip_suffix(ending.text).unwrap_or(words.text);
            speech::is_only_a_denial(earlier)
        }
        _ => false,
    };
    is_meant.then_some(last)
}

fn verb_of(words: &Words) -> Option<String> {
    words.text.split_whitespace().find_map(|word| baton_nlu::content_stems(word).pop())
}

/// After "Shall I cancel the order, or move it?", "cancel" picks one of the two.
pub(crate) fn echoes_question(question: &baton_privacy::Text, words: &Words) -> bool {
    verb_of(words).is_some_and(|verb| baton_nlu::content_stems(question.as_stored()).contains(&verb))
}

pub(crate) fn gives_values(scope: &Scope) -> bool {
    let gives = |heard: &crate::scope::Heard| {
        heard.tentative.is_some() || heard.disowned.is_some() || heard.answers.iter().any(|answer| answer.value.is_ok())
    };
    scope.heard.as_ref().is_some_and(gives)
}

pub(super) fn changes_a_value(scope: &Scope) -> bool {
    let mut answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    let disowns = scope.heard.as_ref().is_some_and(|heard| heard.disowned.is_some());
    disowns
        || answers.any(|answer| {
            let is_new = |value| scope.thread.get(&answer.field).is_none() || scope.differs(&answer.field, value);
            answer.value.as_ref().is_ok_and(is_new)
        })
}

/// Whether the user seems to have changed the pending call, though no new value could be read from the message.
pub(crate) fn is_unread_change(scope: &Scope, words: &Words, command: Command) -> bool {
    let has_reason = || scope.heard.iter().flat_map(|heard| &heard.answers).any(|answer| answer.value.is_err());
    let reply = || assent(words.text, "");
    let tells = || words.act() == Some(Act::Inform) || reply() == Assent::Change;
    let corrects = || command == Command::Other && words.act() != Some(Act::Request) && speech::takes_back(words.text);
    // As in "yes but to my new card".
    let agrees_on_terms = || {
        let opens_with_yes = words.text.split_whitespace().next().is_some_and(|first| assent(first, "").is_yes());
        opens_with_yes && (command == Command::Other || reply() == Assent::Unclear)
    };
    has_stopped_at_call(scope)
        && matches!(command, Command::Other | Command::Unclear)
        && !gives_values(scope)
        && !has_reason()
        && (tells() || corrects() || agrees_on_terms())
}

fn changes_nothing_at_approval(scope: &Scope) -> bool {
    matches!(scope.thread.run.wait, Wait::Approval(_)) && !changes_a_value(scope)
}

/// Reads the answer to a built-in question, such as an approval or a menu.
fn reply_to_runtime(scope: &Scope, words: &Words, pressed: Option<&str>) -> Option<Command> {
    match &scope.thread.run.wait {
        Wait::Approval(_) => pressed.and_then(approval::pressed),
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

/// Reads a yes or a no leniently, for a question with no side effect behind it.
pub(crate) fn yes_or_no(scope: &Scope, words: &Words) -> Option<Command> {
    match assent(words.text, "") {
        _ if changes_a_value(scope) => None,
        own if own.is_yes() => Some(Command::Approve),
        _ if words.act() == Some(Act::Request) => None,
        Assent::YesAndMore => Some(Command::Approve),
        Assent::No => Some(Command::Decline),
        _ => None,
    }
}

/// Whether the message holds an answer without plainly meaning it, as "is it 500 a month then?" and "A-7. Actually,
/// cancel it instead" do.
pub(crate) fn is_misleading(scope: &Scope, words: &Words) -> bool {
    let is_misread = |field: &Field| {
        let names_another = || {
            let mut answered = scope.thread.values.keys().filter_map(|name| scope.agent().field(name));
            let is_named = |field: &Field| scope.project.reader(field).cues.are_named_in(words.text);
            !is_named(field) && answered.any(is_named)
        };
        let is_qualified = || speech::has_negation(words.text) || words.is_question() || names_another();
        let turns_away = || speech::takes_back(words.text) && words.last_act() == Some(Act::Request);
        words.count() > 3
            && ((field.kind.is_numeric() && is_qualified()) || (!scope.takes_prose(field) && turns_away()))
    };
    let answers = scope.heard.iter().flat_map(|heard| &heard.answers);
    let mut asked = answers.filter(|answer| answer.value.is_ok() && scope.thread.asked().contains(&answer.field));
    asked.any(|answer| scope.field_named(&answer.field).is_some_and(|field| is_misread(&field)))
}

/// Whether the message is a valid answer of a kind that can be nothing else. Free text may also be a request.
pub(crate) fn is_only_an_answer(scope: &Scope) -> bool {
    let is_free_text = |name: &String| scope.field_named(name).is_some_and(|field| scope.takes_free_text(&field));
    scope.heard.as_ref().is_some_and(|heard| {
        let is_valid = heard.plain_answer && heard.answers.iter().all(|answer| answer.value.is_ok());
        // While a secret is asked for, "wrong e-mail address" may be meant for one of the author's digressions.
        if heard.sensitive && !heard.answers.iter().any(|answer| scope.thread.asked().contains(&answer.field)) {
            return is_valid && heard.disowned.is_none() && heard.answers.is_empty();
        }
        is_valid && (heard.sensitive || !scope.thread.asked().iter().any(is_free_text))
    })
}

/// Whether the user says "try again" after a handoff has failed.
pub(crate) fn asks_to_retry(scope: &Scope, words: &Words) -> bool {
    scope.thread.requests.failed.is_some() && words.act() == Some(Act::Retry)
}

/// Whether a reply to an approval adds a second option to a field that holds only one, as "yes, and the stove too" does.
pub(crate) fn adds_an_option(scope: &Scope, words: &Words) -> bool {
    let reopened = scope.heard.as_ref().and_then(|heard| scope.field_declared(heard.disowned.as_ref()?));
    let adds = || speech::adds(words.text) && !speech::takes_back(words.text);
    matches!(scope.thread.run.wait, Wait::Approval(_)) && reopened.is_some_and(|own| own.shape != Shape::List) && adds()
}

/// Whether the message only thanks or takes leave.
pub(crate) fn is_closing(words: &Words) -> bool {
    matches!(words.act(), Some(Act::Thank | Act::Goodbye))
}
