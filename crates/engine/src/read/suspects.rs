//! Words that no detector would flag, but that the question just asked makes worth protecting.

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::{Field, FieldKind};
use baton_nlu::speech;
use baton_nlu::values::{Kind, Locale, Message, Wanted, restated, shape};
use baton_privacy::{Entry, KeyHint, REDACTED, Text, asks_for_secret};
use serde_json::Value;

use super::Words;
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

/// What could be a secret that a field has asked for and, after several questions at once, what would be protected as the
/// answer to any of them. This is for protection only, and plays no part in choosing the field.
pub(super) fn possible_answers(scope: &Scope, text: &str) -> Vec<baton_privacy::Found> {
    const MOST_FIELDS: usize = 8;
    let asked = scope.thread.asked();
    let fields = asked.iter().take(if asked.len() > 1 { MOST_FIELDS } else { 0 });
    let declared = asked.iter().take(MOST_FIELDS).filter_map(|name| scope.field_named(name));
    let secrets = declared.flat_map(|field| secrets_by_name(scope, text, &field));
    fields.flat_map(|field| find_in_answer(scope, text, field)).chain(secrets).collect()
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

/// A field named `cvv` protects its value by that name, so the reply's words that could be the value are protected too.
fn secrets_by_name(scope: &Scope, text: &str, field: &Field) -> Vec<baton_privacy::Found> {
    if field.kind == FieldKind::Boolean || !field.options.is_empty() || !asks_for_secret(&field.name, "") {
        return Vec::new();
    }
    let is_alone = !text.trim().contains(char::is_whitespace);
    let start = text.len() - text.trim_start().len();
    let candidates = match is_alone && !text.contains(char::is_numeric) {
        true => Vec::from_iter(Some(start..start + text.trim().len())),
        false => Vec::from_iter(word_ranges(text).filter(|range| text[range.clone()].contains(char::is_numeric))),
    };
    let found =
        |range: Range<usize>| match scope.project.detector.kind_of_key("", &field.name, &text[range.clone()].into()) {
            KeyHint::Kind(kind) => Some(baton_privacy::Found { kind: kind.into(), range, copy_of: None }),
            _ => None,
        };
    candidates.into_iter().filter_map(found).collect()
}

/// Each word, without the punctuation around it.
fn word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.split_inclusive(char::is_whitespace).map(move |word| {
        let rest = word.trim_start_matches(|c: char| !c.is_alphanumeric());
        end += word.len();
        end - rest.len()..end - rest.len() + rest.trim_end_matches(|c: char| !c.is_alphanumeric()).len()
    })
}

/// Words with the shape of an erased code, which may be that code typed again.
pub(crate) fn lookalikes_of_erased(scope: &Scope, text: &str) -> Vec<baton_privacy::Found> {
    let shapes = &scope.shared.session.erased_shapes;
    let words = word_ranges(text).take_while(|_| !shapes.is_empty());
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

/// Protects what follows "sorry, it's" or "I meant" straight after a sensitive free-text answer, which has no pattern
/// to detect.
pub(super) fn restated_secret(scope: &Scope, text: &str) -> Option<baton_privacy::Found> {
    last_answered(scope).filter(|field| field.secrecy.is_some() && scope.takes_free_text(field))?;
    Some(baton_privacy::Found { kind: "value".into(), range: restated(text).or_else(|| amended(text))?, copy_of: None })
}

/// What follows the cue in "oops, I meant nougat" or "sorry, nougat". "Sorry" also opens ordinary sentences, so only
/// one word can follow that.
fn amended(text: &str) -> Option<Range<usize>> {
    let cue_end = speech::correction_end(text)?;
    let words = Vec::from_iter(word_ranges(text).filter(|word| word.start >= cue_end && !word.is_empty()));
    let range = words.first()?.start..words.last()?.end;
    let is_one_value = || words.len() == 1 && !Words::new(text).is_non_answer() && !text.trim_end().ends_with('?');
    (speech::amends(text) || is_one_value()).then_some(range)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amended_answer_is_what_follows_the_cue() {
        let cases = [
            ("oops I meant nougat", Some("nougat")),
            ("Sorry, that should be blue nougat.", Some("blue nougat")),
            ("no, nougat", Some("nougat")),
            ("sorry, what?", None),
            ("actually I need a new card as well", None),
            ("nougat", None),
        ];
        for (text, value) in cases {
            assert_eq!(amended(text).map(|range| &text[range]), value, "{text}");
        }
    }
}
