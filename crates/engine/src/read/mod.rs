//! Reading a message: the only folder that looks at the user's words. It does so in process and before the message is
//! stored, so that a sensitive answer never exists as plain text.

mod approval;
mod assign;
mod command;
mod controls;
mod corrections;
mod disowned;
mod early;
mod extract;
mod free_text;
mod further;
mod in_play;
mod intent;
mod knowledge;
mod passed_on;
mod precedence;
mod second_opinion;
mod subject;
mod suspects;
mod words;

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::{Field, FieldKind};

use baton_nlu::speech;
use baton_nlu::values::{Found, Kind, overlap};
use baton_privacy::{Entry, REDACTED, Text};

use self::assign::read_fields;
pub(crate) use self::command::{
    Aside, Command, adds_an_option, asks_to_retry, command, echoes_question, is_closing, is_misleading,
    is_only_an_answer, is_unread_change, repair, yes_or_no,
};
pub(crate) use self::controls::{NO_BUTTON, PERSON_BUTTON, YES_BUTTON, press_loosely, tapped, typed_exactly};
use self::corrections::{drop_values_in_doubt, last_answered};
use self::disowned::disowned_answer;
use self::early::early_answers;
pub(crate) use self::early::request_among;
use self::extract::Read;
use self::free_text::guess;
pub(crate) use self::further::{FurtherRequest, request_and_addition};
use self::in_play::fields_in_play;
pub(crate) use self::in_play::open_to_change;
pub(crate) use self::intent::*;
pub(crate) use self::knowledge::{
    answers_from_articles, asks, follows_up, is_for_articles, look_up, look_up_unless_request, sounds_like_a_question,
};
pub(crate) use self::passed_on::{read_forwarded, read_passed_on, read_request, read_routed};
pub(crate) use self::subject::{
    MinConfidence, confidence_for_new_subject, confidence_in_gate, digression, may_be_a_remark,
    open_unless_only_an_answer, parents_verdict, route_of,
};
use self::suspects::{
    find_protected, lookalikes_of_erased, lookalikes_of_secrets, phones_given, possible_answers, restated_secret,
    without_values,
};
pub(crate) use self::words::{
    Words, agrees, is_about_another, is_question, overlap_with_request, request_act, takes_back,
};
use crate::scope::{Answer, Heard, Scope, Stock};
use crate::thread::Wait;

fn answer_from(scope: &Scope, Read { field, found }: Read, text: &str, protected: &[baton_privacy::Found]) -> Answer {
    let stored = |found: Found| {
        let overlaps = |span: &&baton_privacy::Found| overlap(&span.range, &found.range);
        let stored = scope.stored_for(field, found.value.clone());
        if field.secrecy.is_some() && !found.value.is_boolean() {
            // Kept as it was typed too, so that a repeat is recognised.
            scope.stored_for(field, text[found.range.clone()].into());
        }
        // The detector may have known a value only by the words around it, as in "my passport is X123". The bare value
        // must stay protected.
        match protected
            .iter()
            .find(overlaps)
            .filter(|_| scope.vault.open(&stored) == stored && !found.value.is_boolean())
        {
            // An answer that only happens to equal a secret is protected, but is still the user's to see.
            Some(span) if span.kind == "secret" => scope.vault.keep(Entry::detected("value", found.value)).into(),
            Some(span) if span.kind == "name" && field.options.is_empty() => {
                scope.vault.keep(Entry::detected("value", found.value)).into()
            }
            Some(span) if field.options.is_empty() => {
                scope.vault.keep(Entry { value: found.value, ..scope.vault.entry_for(text, span) }).into()
            }
            _ => stored,
        }
    };
    Answer { field: field.name.clone(), value: found.map(stored) }
}

/// Protects a message that no agent reads.
pub(crate) fn protect(scope: &Scope, words: &Words) -> Text {
    let found = [find_protected(scope, words.text), lookalikes_of_erased(scope, words.text)];
    scope.vault.swap(words.text, &baton_privacy::Found::without_overlaps(found.concat()))
}

/// Protects and reads a message that the user has just sent. `pressed` is the id of the control that it is the value of.
pub(crate) fn read_message(scope: &mut Scope, words: &Words, pressed: Option<&str>) -> Heard {
    let text = words.text;
    follow_language(scope, words);
    scope.expect(text.len() * scope.project.reading_cost(&scope.thread.agent));
    let mut heard = match controls::offered_value(scope, text) {
        Some(value) => read_stored(scope, &value),
        None => read_plain(scope, words, find_protected(scope, text)),
    };
    // What the user has confirmed, or typed into the field's own input, is the answer as it stands.
    let field =
        pressed.filter(|id| scope.thread.asked().iter().any(|name| name == id)).and_then(|id| scope.field_named(id));
    if let Some(field) = field.filter(|field| scope.may_guess_at(field) && !heard.sensitive) {
        let value = scope.checked_for(&field, &heard.text.clone().into());
        let answers = vec![Answer { field: field.name.clone(), value }];
        heard = Heard { text: heard.text, answers, plain_answer: true, ..Heard::default() };
    }
    heard.disowned = disowned_answer(scope, words, &heard.answers).filter(|_| heard.tentative.is_none());
    if let Some(disowned) = &heard.disowned {
        heard.answers.retain(|answer| answer.value.is_ok() && answer.field != *disowned);
        heard.tentative = None;
        heard.guess = None;
        heard.counted = true;
        heard.plain_answer = true;
    }
    // When a rule or a failure has stopped the flow, no question is open, so "try again" is no failed answer.
    let is_held =
        matches!(scope.thread.run.wait, Wait::Held { .. }) && scope.here().is_some() && scope.current_form().is_none();
    if is_held && !text.contains(char::is_numeric) {
        heard.answers.retain(|answer| answer.value.is_ok());
    }
    heard
}

/// Switches to the language that the user writes in. Not while a secret is asked for, since the switch would reveal
/// something about it.
fn follow_language(scope: &mut Scope, words: &Words) {
    let languages = &scope.project.program.settings.languages;
    let is_secret = |name: &String| scope.field_named(name).is_some_and(|field| field.secrecy.is_some());
    if languages.len() < 2 || scope.thread.asked().iter().any(is_secret) {
        return;
    }
    let tags = Vec::from_iter(languages.iter().map(|tag| tag.get_ref().as_str()));
    if let Some(tag) = baton_nlu::detect_language(words.text, &tags) {
        scope.shared.session.written_language = Some(tag.into());
    }
}

pub(crate) fn read_stored(scope: &mut Scope, stored: &Text) -> Heard {
    let (text, protected) = scope.vault.reopen(stored.as_stored(), &scope.project.detector);
    read_plain(scope, &Words::new(&text), protected)
}

fn read_plain(scope: &mut Scope, words: &Words, mut protected: Vec<baton_privacy::Found>) -> Heard {
    let text = words.text;
    let (mut fields, asked) = fields_in_play(scope, text);
    if let Some(field) = fields.iter().find(|field| field.secrecy.is_some() && asked.contains(&field.name)) {
        // The secret is read first, and no field that was not asked for takes any of its words.
        let is_first = |field: &Field| field.secrecy.is_some() || asked.contains(&field.name);
        let first: Vec<Cow<Field>> = fields.iter().filter(|field| is_first(field)).cloned().collect();
        let mut reads = read_fields(scope, words, &first, &asked, &protected);
        let secrets =
            reads.iter().filter(|read| read.field.secrecy.is_some()).filter_map(|read| read.found.as_ref().ok());
        let secrets: Vec<Range<usize>> = secrets.map(|found| found.range.clone()).collect();
        reads.extend(
            read_fields(scope, words, &fields, &asked, &protected).into_iter().filter(|read| !is_first(read.field)),
        );
        let is_apart = |found: &Found| !secrets.iter().any(|secret| overlap(secret, &found.range));
        reads.retain(|read| read.field.secrecy.is_some() || read.found.as_ref().map_or(true, is_apart));
        let asked_fields = first.iter().map(|field| &**field).filter(|field| asked.contains(&field.name));
        let transient = asked_fields.chain(reads.iter().map(|read| read.field)).find(|field| field.transient);
        return read_sensitive(scope, words, field, transient, reads, &protected);
    }

    // Whatever a field protects is protected in the message too, even one that is not being gathered now.
    let mut elsewhere: Vec<Cow<Field>> =
        scope.agent().fields().filter(|field| field.secrecy.is_some()).map(Cow::Borrowed).collect();
    // But "1984" alone answers "Which book?", and is no PIN that has yet to be asked for.
    let takes_anything =
        |field: &Cow<Field>| scope.project.reader(field).sought.as_ref().is_some_and(|own| own.is_anything());
    if !elsewhere.is_empty()
        && words.count() == 1
        && fields.iter().any(|field| asked.contains(&field.name) && takes_anything(field))
    {
        let is_unasked_secret = |field: &Cow<Field>| field.secrecy.is_some() && !scope.has_value(field);
        elsewhere.retain(|field| !is_unasked_secret(field));
        fields.retain(|field| !is_unasked_secret(field));
    }
    let volunteered =
        if elsewhere.is_empty() { Vec::new() } else { read_fields(scope, words, &elsewhere, &[], &protected) };
    let has_only_a_cue = |read: &&Read| {
        matches!(scope.project.reader(read.field).kind, Kind::Identifier | Kind::FreeText)
            && read.field.pattern.is_none()
    };
    let named = volunteered.iter().filter(has_only_a_cue).filter_map(|read| read.found.as_ref().ok());
    let named = named.map(|found| baton_privacy::Found {
        kind: "credential".into(),
        range: found.range.clone(),
        copy_of: None,
    });
    let mut reads =
        read_fields(scope, words, &fields, &asked, &named.chain(protected.iter().cloned()).collect::<Vec<_>>());
    drop_values_in_doubt(scope, text, &fields, &reads);
    let mut own = Vec::new();
    for (field, found) in
        reads.iter().chain(&volunteered).filter_map(|read| Some((read.field, read.found.as_ref().ok()?)))
    {
        let stored = scope.stored_for(field, found.value.clone());
        let is_typed = field.secrecy.is_some() || field.transient || field.kind == FieldKind::Phone;
        let token = baton_privacy::pieces(stored.as_str().unwrap_or_default()).next().filter(|_| is_typed);
        if let Some(baton_privacy::Piece::Token(token)) = token {
            let copy_of = (field.kind != FieldKind::Phone || field.secrecy.is_some()).then_some(token.id);
            own.push(baton_privacy::Found { kind: "phone".into(), range: found.range.clone(), copy_of });
        }
    }
    own.extend(phones_given(scope, text, &fields, &asked));
    own.extend(possible_answers(scope, text));
    own.extend(lookalikes_of_secrets(scope, text, &elsewhere));
    let is_unread = reads.iter().all(|read| read.found.is_err());
    let is_loose = reads.iter().all(|read| read.found.is_err() || scope.takes_free_text(read.field));
    let restated = restated_secret(scope, text).filter(|_| is_loose);
    // The user seems to correct a secret, and no new value could be read. They cannot see what is stored, so it is
    // asked for again.
    let doubted = last_answered(scope).filter(|last| fields.iter().any(|field| field.name == last.name));
    if let Some(field) = doubted.filter(|_| restated.is_some() && is_unread) {
        scope.clear(&field.name);
        reads.clear();
    }
    own.extend(restated);
    // Protects a number that looks like an erased code. Not within a sentence or as an answer, where it is likelier to
    // be an amount or a year.
    if is_unread && (!text.trim().contains(' ') || speech::takes_back(text)) {
        own.extend(lookalikes_of_erased(scope, text));
    }
    let spans = baton_privacy::Found::without_overlaps(own.into_iter().chain(protected.iter().cloned()).collect());
    let mut heard = Heard { text: scope.vault.swap(text, &spans), ..Heard::default() };
    protected = spans;

    heard.early = early_answers(scope, words, &fields, &reads, &protected);
    heard.guess = guess(scope, words, &fields, &reads)
        .map(|read| answer_from(scope, read, text, &protected))
        .and_then(|own| Some((own.field, own.value.ok()?)));

    let answers_question = |read: &Read| asked.contains(&read.field.name) && read.found.is_ok();
    let is_all_of_it = |read: &Read| read.found.as_ref().is_ok_and(|found| found.range.len() + 2 >= text.trim().len());
    let is_short = words.count() <= 3;
    let could_model_read = |read: &Read| scope.has_model() && !read.field.local_only;
    let is_loose_text = |read: &Read| {
        answers_question(read)
            && scope.takes_free_text(read.field)
            && !read.found.as_ref().is_ok_and(|found| found.evident)
    };
    if let Some(index) = reads.iter().position(|read| is_loose_text(read) && could_model_read(read)) {
        heard.tentative = Some(answer_from(scope, reads.remove(index), text, &protected));
    }
    // A long message that cannot be read here may be a request, or something that a model can read.
    reads.retain(|read| {
        matches!(read.found, Ok(_) | Err(Stock::CannotChange))
            || is_short
            || !(could_model_read(read) || scope.agent().is_router())
    });
    // "Boise ID 83702" holds more than the zip code, and a model can tell the rest apart.
    let is_open = |name: &String| reads.iter().all(|read| read.field.name != *name || read.found.is_err());
    let has_more = asked.len() > 1
        && scope.has_model()
        && asked.iter().any(is_open)
        && !extract::unread_words(text, &reads).is_empty();
    heard.plain_answer = heard.tentative.is_none()
        && !has_more
        && reads.iter().any(|read| answers_question(read) || is_all_of_it(read) || read.found.is_err());
    heard.answers = reads.into_iter().map(|read| answer_from(scope, read, text, &protected)).collect();
    heard
}

/// Whether the message is a correction in words alone, with no digits that could be a try at a secret.
fn corrects_in_words(words: &Words) -> bool {
    let text = words.text;
    let names_something = || !baton_nlu::content_stems(&speech::without_taking_back(text)).is_empty();
    speech::correction_end(text).is_some() && words.count() > 2 && !text.contains(char::is_numeric) && names_something()
}

/// Reads the reply to a sensitive question. The whole message becomes one token, whether or not it is a valid answer.
/// If it holds a `transient` field, it is erased with that.
fn read_sensitive(
    scope: &Scope,
    words: &Words,
    field: &Field,
    transient: Option<&Field>,
    mut reads: Vec<Read>,
    protected: &[baton_privacy::Found],
) -> Heard {
    let text = words.text;
    let value = reads.iter().find(|read| read.field.name == field.name).and_then(|read| read.found.as_ref().ok());
    let shown = value
        .zip(field.secrecy.as_ref())
        .and_then(|(found, secrecy)| scope.seal(&field.name, found.value.clone(), secrecy, false).shown);
    let is_answered = value.is_some();
    // Until the secret is found, any other value read from the message could be it.
    if !is_answered {
        reads.retain(|read| read.field.secrecy.is_some() || read.field.kind == FieldKind::Email);
        // A message that puts the e-mail address right is no failed try at the secret.
        if reads.iter().any(|read| read.found.is_ok()) {
            reads.retain(|read| read.found.is_ok());
        } else if corrects_in_words(words) {
            // "No, I meant Naproxen" cannot be applied here, so the user is told that nothing was changed.
            reads.iter_mut().for_each(|read| read.found = Err(Stock::CannotChange));
        }
    }
    let entry = Entry {
        transient: transient.is_some(),
        ..Entry::secret(&format!("_{}", transient.unwrap_or(field).name), text.into(), shown.unwrap_or(REDACTED.into()))
    };
    let reader = scope.project.reader(field);
    let has_shape = !matches!(reader.kind, Kind::FreeText | Kind::Choice | Kind::Boolean)
        || (field.pattern.is_some() && reader.kind == Kind::FreeText);
    let is_question = reads.iter().all(|read| read.found.is_err())
        && has_shape
        && (words.is_question() || text.trim_end().ends_with('?'))
        && words.count() > 2;
    reads.retain(|_| !is_question);
    Heard {
        text: scope.vault.keep_apart(entry),
        sensitive: true,

        plain_answer: !reads.is_empty(),
        settled: !is_question,
        counted: is_question,
        for_models: is_question.then(|| without_values(scope, text, field, protected)),
        answers: reads.into_iter().map(|read| answer_from(scope, read, text, protected)).collect(),
        ..Heard::default()
    }
}
