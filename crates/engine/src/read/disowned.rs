//! An earlier answer that a message calls wrong, without giving another that can be read.

use std::borrow::Cow;

use baton_abl::program::{Field, FieldKind};
use baton_abl::value::to_text;
use baton_nlu::acts::{Assent, assent};
use baton_nlu::tagger::Tagged;
use baton_nlu::{content_stems, speech};

use super::Words;
use super::corrections::{SHORT_CORRECTION_WORDS, last_answered};
use super::in_play::{changeable_answers, has_stopped_at_call, open_to_change};
use crate::scope::{Answer, Scope};
use crate::thread::Wait;

/// `answers` are what was read from the message.
pub(super) fn disowned_answer(scope: &mut Scope, words: &Words, answers: &[Answer]) -> Option<String> {
    by_option(scope, words, answers)
        .or_else(|| by_name(scope, words, answers))
        .or_else(|| last_amended(scope, words.text, answers))
        .or_else(|| by_value(scope, words, answers))
        .or_else(|| beside_a_secret(scope, words.text, answers))
}

/// Finds the choice that a reply to an approval changes without plainly making a new one, as "no wait, the stove" and
/// "just the jacket" do. It is asked for again, since the next yes would otherwise approve the old one.
fn by_option(scope: &mut Scope, words: &Words, answers: &[Answer]) -> Option<String> {
    if !matches!(scope.thread.run.wait, Wait::Approval(_))
        || answers.iter().any(|answer| answer.value.is_ok())
        || words.is_non_answer()
    {
        return None;
    }
    let (said, reply) = (content_stems(words.text), assent(words.text, ""));
    let mut changed = Vec::new();
    for field in open_to_change(scope) {
        let field = scope.with_listed_options(Cow::Borrowed(field));
        let held = scope.thread.get(&field.name).map(|slot| scope.vault.open(&slot.value)).unwrap_or_default();
        let held =
            Vec::from_iter(held.as_array().map_or(std::slice::from_ref(&held), Vec::as_slice).iter().map(to_text));
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for option in &field.options {
            let stems = std::iter::once(&option.value).chain(&option.synonyms).flat_map(|name| content_stems(name));
            if held.iter().any(|value| *value == option.value) { &mut chosen } else { &mut others }.extend(stems);
        }
        let names_another = said.iter().any(|stem| others.contains(stem) && !chosen.contains(stem));
        let narrows_list = held.len() > 1 && said.iter().any(|stem| chosen.contains(stem));
        if (names_another && reply != Assent::PlainYes) || (narrows_list && !reply.is_yes() && reply != Assent::No) {
            changed.push(field.name.clone());
        }
    }
    changed.pop().filter(|_| changed.is_empty())
}

/// Finds a correction such as "the medicine is Ramipril" while a secret is asked for. Any of those words could be the
/// secret, so none is stored, and the named field is asked for again.
fn beside_a_secret(scope: &Scope, text: &str, answers: &[Answer]) -> Option<String> {
    let mut asked = scope.thread.asked().iter().filter_map(|name| scope.field_declared(name));
    if !asked.any(|field| field.secrecy.is_some()) || answers.iter().any(|answer| answer.value.is_ok()) {
        return None;
    }
    let is_replaced = |field: &&Field| {
        let reader = scope.project.reader(field);
        let is_last = last_answered(scope).is_some_and(|last| last.name == field.name);
        let is_meant = reader.cues.are_named_in(text) || (is_last && speech::correction_end(text).is_some());
        let sought = reader.sought.as_ref().filter(|_| is_meant && field.secrecy.is_none());
        let Some(Tagged::Words(range)) = sought.map(|sought| sought.in_answer(text)) else { return false };
        let new = &text[range];
        new.starts_with(char::is_alphabetic)
            && scope.held_text(&field.name).is_some_and(|held| !held.eq_ignore_ascii_case(new))
    };
    changeable_answers(scope).find(is_replaced).map(|field| field.name.clone())
}

/// Finds the answer that a message such as "the date is wrong" names. It may have no other words, since "no, keep the
/// item" names an answer too.
fn by_name(scope: &Scope, words: &Words, answers: &[Answer]) -> Option<String> {
    const MOST_WORDS: usize = 10;
    if words.count() > MOST_WORDS || answers.iter().any(|answer| answer.value.is_ok()) {
        return None;
    }
    let asked = || scope.thread.asked().iter().filter_map(|name| scope.field_declared(name));
    let (text, has_stopped) = (words.text, has_stopped_at_call(scope));
    let is_mistake = speech::names_a_mistake(text);
    let objects = is_mistake || speech::correction_end(text).is_some();
    // Where the user was told to name the detail to change, its name is enough. "Wrong size" may be a reason.
    let may_disown = match has_stopped {
        true => objects || !(text.contains('?') || words.is_question()),
        false => objects && asked().any(|field| !scope.takes_prose(field)),
    };
    let agrees = || matches!(assent(text, ""), Assent::Yes | Assent::YesAndMore);
    if !may_disown || words.is_about_conversation() || agrees() {
        return None;
    }
    let rest = speech::without_taking_back(text);
    // A message that names a mistake, as "I typed the wrong e-mail" does, may have two more words.
    let spare_words = if is_mistake && !speech::has_negation(text) { 2 } else { 0 };
    let said = content_stems(&rest.replace('-', ""));
    let is_named = |field: &&Field| {
        // "Wrong book" is about the answer to "Which book?", whatever its field is called.
        let prompt = field.prompt.as_ref().filter(|_| is_mistake).map(|prompt| &prompt.source);
        names_of(scope, field).iter().chain(prompt).any(|name| {
            let own = content_stems(name);
            let head = name.split_whitespace().rev().find_map(|word| content_stems(word).pop());
            let shared = said.iter().filter(|stem| own.contains(stem)).count();
            // "Cancel" is no name for `cancel_reason`, but "wrong order" is one for `order_number`.
            let has_head = is_mistake || head.is_some_and(|head| said.contains(&head));
            shared > 0 && has_head && said.len() - shared <= spare_words
        })
    };
    if !has_stopped && asked().any(|field| is_named(&field)) {
        return None;
    }
    let mut named = changeable_answers(scope).filter(|field| field.secrecy.is_none()).filter(is_named);
    named.next().filter(|_| named.next().is_none()).map(|field| field.name.clone())
}

/// Its own name, the author's label for it, and its type where that is an everyday word.
fn names_of(scope: &Scope, field: &Field) -> Vec<String> {
    let label = scope.authored(&format!("gather_field_label_{}", field.name)).map(|label| label.source.clone());
    let kind = match field.kind {
        FieldKind::Date => Some("date"),
        FieldKind::Time => Some("time"),
        FieldKind::Currency => Some("amount"),
        FieldKind::Email => Some("email"),
        _ => None,
    };
    [Some(baton_nlu::name_as_words(&field.name)), label, kind.map(String::from)].into_iter().flatten().collect()
}

/// Whether a question is open that takes a detail, and no story.
fn asks_for_a_detail(scope: &Scope) -> bool {
    scope.thread.asked().iter().any(|name| scope.field_named(name).is_some_and(|field| !scope.takes_prose(&field)))
}

/// "No, I meant Naproxen" is about the last answer, unless the user has tried this question since.
fn last_amended(scope: &Scope, text: &str, answers: &[Answer]) -> Option<String> {
    let asked = scope.thread.asked();
    let is_unread = answers.iter().all(|answer| answer.value.is_err()) && !text.contains(char::is_numeric);
    let has_tried_since = asked.iter().any(|name| scope.thread.unanswered(name) > 0);
    if !is_unread || has_tried_since || !text.contains(' ') || !speech::amends(text) || !asks_for_a_detail(scope) {
        return None;
    }
    let last = last_answered(scope).filter(|field| field.secrecy.is_none() && !asked.contains(&field.name));
    last.map(|field| field.name.clone())
}

/// Finds the answer whose value the message rejects, as "sorry, Ramipril, not Naproxen" does.
fn by_value(scope: &Scope, words: &Words, answers: &[Answer]) -> Option<String> {
    let text = words.text;
    if !text.contains(' ') || !speech::has_negation(text) {
        return None;
    }
    let has_cue = speech::correction_end(text).is_some() || has_stopped_at_call(scope);
    let corrects = words.count() <= SHORT_CORRECTION_WORDS && has_cue;
    // In answer to "Why?", "it was 30, not 42" is the reason, and no correction.
    if !corrects && !asks_for_a_detail(scope) {
        return None;
    }
    let details = changeable_answers(scope).filter(|field| field.secrecy.is_none() && !scope.takes_prose(field));
    let held = Vec::from_iter(details.filter_map(|field| Some((&field.name, scope.held_text(&field.name)?))));
    let new_value = |name: &String| {
        let value =
            answers.iter().filter(|answer| answer.field == *name).find_map(|answer| answer.value.as_ref().ok())?;
        Some(to_text(&scope.vault.open(value)).into_owned())
    };
    if let Some((name, held)) = held.iter().find(|(_, held)| speech::rejects(text, held)) {
        // "4, not 2" may be all about the open question.
        let is_telling = held.len() > 2 || answers.iter().all(|answer| answer.value.is_err());
        return (is_telling && new_value(name).is_none()).then(|| (*name).clone());
    }
    // "Sorry, number 15, not 5" corrects one word of an address. "Number 15" must not replace the whole of it.
    let is_partly_rejected = |(name, held): &&(&String, String)| {
        let length = |value: &str| value.split_whitespace().count();
        let mut parts = held.split_whitespace().filter(|word| !content_stems(word).is_empty());
        parts.any(|word| speech::rejects(text, word)) && new_value(name).is_none_or(|new| length(&new) < length(held))
    };
    held.iter().filter(|_| corrects).find(is_partly_rejected).map(|(name, _)| (*name).clone())
}
