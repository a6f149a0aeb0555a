//! Words that no detector would flag, but that the question just asked makes worth protecting.

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::{Field, FieldKind};
use baton_nlu::speech;
use baton_nlu::values::{Kind, Locale, Message, Wanted, restated, shape};
use baton_privacy::{Entry, REDACTED, Text};
use serde_json::Value;

use super::corrections::last_answered;
use crate::scope::Scope;

/// What is protected in a message, given the question that it answers. "Okafor" alone is a name after "Your surname?".
pub(super) fn find_protected(scope: &Scope, text: &str) -> Vec<baton_privacy::Found> {
    let detector = &scope.project.detector;
    let detected = match scope.thread.asked() {
        [] => detector.find_answer(text, "", scope.thread.free_question.as_stored()),
        [field] => find_in_answer(scope, text, field),
        _ => detector.find(text),
    };
    scope.vault.with_copies(text, detected)
}

/// After several questions at once, what would be protected as the answer to any of them. This is for protection only,
/// and plays no part in choosing the field.
pub(super) fn possible_answers(scope: &Scope, text: &str) -> Vec<baton_privacy::Found> {
    const MOST_FIELDS: usize = 8;
    let asked = scope.thread.asked();
    let fields = asked.iter().take(if asked.len() > 1 { MOST_FIELDS } else { 0 });
    fields.flat_map(|field| find_in_answer(scope, text, field)).collect()
}

fn find_in_answer(scope: &Scope, text: &str, field: &str) -> Vec<baton_privacy::Found> {
    let detector = &scope.project.detector;
    match scope.field_named(field).filter(|field| field.options.is_empty()) {
        Some(field) => {
            detector.find_answer(text, &field.name, field.prompt.as_ref().map_or("", |prompt| &prompt.source))
        }
        None => detector.find(text),
    }
}

/// Words with the shape of an erased code, which may be that code typed again.
pub(crate) fn lookalikes_of_erased(scope: &Scope, text: &str) -> Vec<baton_privacy::Found> {
    let shapes = &scope.shared.session.erased_shapes;
    let mut start = 0;
    let words = text.split_inclusive(char::is_whitespace).take_while(|_| !shapes.is_empty()).map(|word| {
        let code = word.trim_start_matches(|c: char| !c.is_alphanumeric());
        start += word.len();
        start - code.len()..start - code.len() + code.trim_end_matches(|c: char| !c.is_alphanumeric()).len()
    });
    let codes = words.filter(|range| shapes.contains(&shape(&text[range.clone()])));
    codes.map(|range| baton_privacy::Found { kind: "value".into(), range, copy_of: None }).collect()
}
/// Where the text holds anything of the wanted form, whatever it would mean in the user's locale.
fn places_of(scope: &Scope, wanted: &Wanted, text: &str) -> Vec<Range<usize>> {
    let locale = Locale { now: scope.now(), timezone: None, language: None };
    Message::new(text).all(wanted, &locale).into_iter().map(|found| found.range).collect()
}

/// When the user takes something back, a code shaped like one of their secrets may be its correction.
pub(super) fn lookalikes_of_secrets(scope: &Scope, text: &str, sensitive: &[Cow<Field>]) -> Vec<baton_privacy::Found> {
    let held = sensitive.iter().filter_map(|field| Some((field, scope.lookup(&field.name)?)));
    let shapes: Vec<_> =
        held.map(|(field, slot)| (field, shape(&baton_abl::value::to_text(&scope.vault.open(&slot.value))))).collect();
    let Some((field, _)) = shapes.first().filter(|_| speech::takes_back(text)) else { return Vec::new() };
    let reader = scope.project.reader(field);
    places_of(scope, &Wanted { kind: Kind::Identifier, pattern: None, ..reader.wanted(field) }, text)
        .into_iter()
        .filter(|range| shapes.iter().any(|(_, secret)| *secret == shape(&text[range.clone()])))
        .map(|range| baton_privacy::Found { kind: "value".into(), range, copy_of: None })
        .collect()
}

/// Protects what follows "sorry, it's" straight after a sensitive free-text answer, which has no pattern to detect.
pub(super) fn restated_secret(scope: &Scope, text: &str) -> Option<baton_privacy::Found> {
    last_answered(scope).filter(|field| field.secrecy.is_some() && scope.takes_free_text(field))?;
    Some(baton_privacy::Found { kind: "value".into(), range: restated(text)?, copy_of: None })
}

/// After a question for a phone number, anything shaped like one is protected, valid or not.
pub(super) fn phones_given(
    scope: &Scope,
    text: &str,
    fields: &[Cow<Field>],
    asked: &[String],
) -> Vec<baton_privacy::Found> {
    let is_phone = |field: &&Cow<Field>| {
        field.kind == FieldKind::Phone
            || field.name.split('_').any(|word| ["phone", "telephone", "mobile"].contains(&word))
    };
    let field = fields.iter().filter(is_phone).find(|field| asked.contains(&field.name));
    let Some(field) = field.filter(|_| scope.project.detector.protects("phone")) else { return Vec::new() };
    let reader = scope.project.reader(field);
    places_of(scope, &Wanted { kind: Kind::Phone, ..reader.wanted(field) }, text)
        .into_iter()
        .map(|range| baton_privacy::Found { kind: "phone".into(), range, copy_of: None })
        .collect()
}

/// The user's question while a secret is asked for, with every word that could be the secret redacted.
pub(super) fn without_values(scope: &Scope, text: &str, field: &Field, protected: &[baton_privacy::Found]) -> Text {
    let reader = scope.project.reader(field);
    let as_kind = |kind| places_of(scope, &Wanted { kind, ..reader.wanted(field) }, text);
    let mut ranges: Vec<Range<usize>> =
        [Kind::Number, Kind::Date, Kind::Identifier].into_iter().flat_map(as_kind).collect();
    ranges.extend(protected.iter().map(|found| found.range.clone()));
    let mut safe = Text::default();
    let mut start = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let end = start + word.trim_end().len();
        let is_shaped = word.contains(|c: char| c.is_numeric() || c == '@')
            || ranges.iter().any(|range| range.start < end && start < range.end);
        if is_shaped {
            safe.push(&scope.vault.keep_apart(Entry::secret("_value", Value::Null, REDACTED.into())));
        }
        safe.push_literal(if is_shaped { &word[end - start..] } else { word });
        start += word.len();
    }
    safe
}
