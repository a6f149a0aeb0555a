//! Typing in place of tapping: which button, option or input a message answers.

use baton_nlu::acts::{Act, Assent, assent};
use baton_nlu::values::{Cues, Kind, Message, Reading, Wanted};
use baton_privacy::Text;

use super::Words;
use super::command::gives_values;
pub(crate) use crate::choices::PERSON_BUTTON;
use crate::scope::Scope;
use crate::thread::Wait;
use crate::{Offer, Refusal};

/// The ids of the runtime's own buttons.
pub(crate) const YES_BUTTON: &str = "yes";
pub(crate) const NO_BUTTON: &str = "no";

/// One thing that can be tapped, in plain form.
pub(crate) struct Press {
    pub id: String,
    pub value: String,
    label: String,
}

/// What tapping a button says.
fn value_of(scope: &Scope, button: &Offer) -> String {
    button.value.as_ref().map_or(button.id.clone(), |value| scope.vault.open_text(value.as_stored()).into_owned())
}

fn presses(scope: &Scope, offer: &Offer) -> Vec<Press> {
    let open = |text: &Text| scope.vault.open_text(text.as_stored()).into_owned();
    let button = (offer.kind == "button").then(|| (value_of(scope, offer), open(&offer.label)));
    let choices = offer.options.iter().map(|(value, label)| (open(value), open(label))).chain(button);
    choices.map(|(value, label)| Press { id: offer.id.clone(), value, label }).collect()
}

/// The stored form of a control's value. That keeps the tokens of a value that was protected because of its key or
/// field, which the detector would not find in the bare text.
pub(super) fn offered_value(scope: &Scope, plain: &str) -> Option<Text> {
    let offers = || scope.thread.offers.iter();
    let of_options = offers().flat_map(|offer| &offer.options).map(|(value, _)| value);
    let protected = of_options.filter(|value| value.as_stored() != plain);
    let mut values = offers().filter_map(|offer| offer.value.as_ref()).chain(protected);
    values.find(|value| scope.vault.open_text(value.as_stored()) == plain).cloned()
}

/// What using one of the last reply's controls says.
pub(crate) fn tapped(scope: &Scope, id: &str, value: Option<&str>) -> Result<String, Refusal> {
    let offer = scope.thread.offers.iter().find(|offer| offer.id == id);
    let offer = offer.ok_or_else(|| Refusal::new("unknown_action", "the last reply offered no action with this id"))?;
    let said = match (offer.kind.as_str(), value) {
        ("button", _) => Some(value_of(scope, offer)),
        ("select", Some(value)) => option_sent_as(scope, offer, value),
        ("input", Some(value)) if !value.trim().is_empty() => Some(value.into()),
        _ => None,
    };
    said.ok_or_else(|| Refusal::new("invalid_action_value", "this action needs a `value` that it offered"))
}

/// A client sends an option back as it was shown it: in plain form, masked, or to an operator as a token.
fn option_sent_as(scope: &Scope, select: &Offer, sent: &str) -> Option<String> {
    let vault = scope.vault;
    let is_sent = |stored: &&str| {
        vault.open_text(stored) == sent || vault.show(stored) == sent || baton_privacy::show_tokens(stored) == sent
    };
    let options = select.options.iter().map(|(value, _)| value.as_stored());
    let mut meant = options.filter(is_sent).map(|stored| vault.open_text(stored));
    let first = meant.next()?;
    meant.all(|other| other == first).then(|| first.into_owned())
}

/// The control whose label or value the user typed. A yes in any words presses the "Did you mean…?" button.
pub(crate) fn typed_exactly(scope: &Scope, words: &Words) -> Option<Press> {
    let offers = &scope.thread.offers;
    if offers.is_empty() {
        return None;
    }
    let typed = words.text.trim().trim_end_matches(['.', '!']).to_lowercase();
    let mut all = offers.iter().flat_map(|offer| presses(scope, offer));
    all.find(|press| press.label.to_lowercase() == typed || press.value.to_lowercase() == typed).or_else(|| {
        let guess = offers.iter().find(|offer| scope.is_guess(offer))?;
        assent(words.text, "").is_yes().then(|| presses(scope, guess).pop())?
    })
}

/// Takes the message as the value of the control that it means, if there is one, and gives that control's id.
pub(crate) fn press_loosely(scope: &mut Scope, words: &Words) -> Option<String> {
    let Press { id, value, label } = typed_loosely(scope, words)?;
    // If the user typed only part of the label, any side effect that follows needs a yes.
    let shared = baton_nlu::content_stems(words.text);
    let of_label = baton_nlu::content_stems(&label);
    scope.is_in_doubt |=
        of_label.iter().any(|stem| shared.contains(stem)) && !of_label.iter().all(|stem| shared.contains(stem));
    if value != words.text {
        let stored = offered_value(scope, &value);
        scope.heard.as_mut()?.text = stored.unwrap_or_else(|| Text::literal(&value));
    }
    Some(id)
}

/// The author's control that a message means in its own words: "the second one", "sure", or any text for an input.
fn typed_loosely(scope: &mut Scope, words: &Words) -> Option<Press> {
    const MOST_WORDS: usize = 10;
    let is_for_agent = matches!(scope.thread.run.wait, Wait::Input | Wait::Request | Wait::Fields(_));
    if scope.thread.offers.is_empty() || !is_for_agent || gives_values(scope) || words.is_question() {
        return None;
    }
    let is_sensitive = scope.heard.as_ref().is_some_and(|heard| heard.sensitive);
    let mut tests = scope.input_branches().into_iter().flat_map(|branches| branches.tests);
    if is_sensitive || tests.any(|test| scope.holds(test)) {
        return None;
    }
    let is_authors = |offer: &&Offer| offer.id != PERSON_BUTTON && !scope.thread.asked().contains(&offer.id);
    let offers = Vec::from_iter(scope.thread.offers.iter().filter(is_authors));
    let mut all = Vec::from_iter(offers.iter().flat_map(|offer| presses(scope, offer)));
    let by_label = || pick(scope, words, all.iter().map(|press| vec![press.label.clone()]));
    let by_stance = || {
        let agrees = |text: &str| match assent(text, "") {
            own if own.is_yes() => Some(true),
            Assent::No => Some(false),
            _ => None,
        };
        let stance =
            agrees(words.text).filter(|_| !words.is_about_conversation() && words.act() != Some(Act::Request))?;
        let mut same = all.iter().enumerate().filter(|(_, press)| agrees(&press.label) == Some(stance));
        same.next().filter(|_| same.next().is_none()).map(|(place, _)| place)
    };
    let is_plain =
        words.count() <= MOST_WORDS && !words.is_about_conversation() && !baton_nlu::speech::has_negation(words.text);
    if let Some(place) = is_plain.then(by_label).flatten().or_else(by_stance) {
        return Some(all.swap_remove(place));
    }
    let mut inputs = offers.iter().filter(|offer| offer.kind == "input");
    let input = inputs.next().filter(|_| inputs.next().is_none() && scope.thread.asked().is_empty())?;
    let is_text = !words.is_about_conversation() && scope.thread.run.wait == Wait::Input;
    is_text.then(|| Press { id: input.id.clone(), value: words.text.into(), label: String::new() })
}

/// The place of the intent that the message picks from a menu.
pub(super) fn chosen_option<'n>(scope: &Scope, words: &Words, intents: impl Iterator<Item = &'n str>) -> Option<usize> {
    let names = |name: &str| {
        let label = scope.authored(&format!("intent_label_{name}")).map(|label| label.source.clone());
        let first_word = name.split('_').next().unwrap_or(name).into();
        [name.replace('_', " "), first_word].into_iter().chain(label).collect()
    };
    pick(scope, words, intents.map(names))
}

/// The index of the one option that the message names. Each option is given as a list of its names.
fn pick(scope: &Scope, words: &Words, options: impl Iterator<Item = Vec<String>>) -> Option<usize> {
    let options = Vec::from_iter(options.map(|names| (names[0].clone(), names)));
    let wanted = Wanted {
        kind: Kind::Choice,
        cues: &Cues::default(),
        options: &options,
        unit: None,
        period_start: None,
        in_the_past: false,
        needs_year: false,
        pattern: None,
    };
    let Reading::Value(chosen) = Message::new(words.text).answer(&wanted, &scope.locale(), &[]) else { return None };
    let mut places = options.iter().enumerate().filter(|(_, (value, _))| chosen.value == *value);
    places.next().filter(|_| places.next().is_none()).map(|(place, _)| place)
}
