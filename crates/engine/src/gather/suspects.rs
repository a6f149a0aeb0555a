//! Words that no detector would flag, but that the question just asked makes worth protecting.

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::{Field, FieldKind};
use baton_nlu::speech;
use baton_nlu::values::{Kind, Locale, Message, Wanted};
use baton_privacy::{Entry, REDACTED, Text};
use serde_json::Value;

use crate::turn::Turn;

impl Turn<'_> {
    /// Where the text holds anything of the wanted form, whatever it would mean in the user's locale.
    fn places_of(&self, wanted: &Wanted, text: &str) -> Vec<Range<usize>> {
        let locale = Locale { now: self.world.now(), timezone: None, language: None };
        Message::new(text).all(wanted, &locale).into_iter().map(|found| found.range).collect()
    }

    /// When the user takes something back, a code shaped like one of their secrets may be its correction.
    pub(super) fn lookalikes_of_secrets(&self, text: &str, sensitive: &[Cow<Field>]) -> Vec<baton_privacy::Found> {
        let shape = |code: &str| (code.matches(char::is_numeric).count(), code.matches(char::is_alphabetic).count());
        let held = sensitive.iter().filter_map(|field| Some((field, self.lookup(&field.name)?)));
        let shapes: Vec<_> = held
            .map(|(field, slot)| (field, shape(&baton_abl::value::to_text(&self.vault.open(&slot.value)))))
            .collect();
        let Some((field, _)) = shapes.first().filter(|_| speech::takes_back(text)) else { return Vec::new() };
        let reader = self.project.reader(field);
        self.places_of(&Wanted { kind: Kind::Identifier, pattern: None, ..reader.wanted(field) }, text)
            .into_iter()
            .filter(|range| shapes.iter().any(|(_, secret)| *secret == shape(&text[range.clone()])))
            .map(|range| baton_privacy::Found { kind: "value".into(), range, copy_of: None })
            .collect()
    }

    /// After a question for a phone number, anything shaped like one is protected, valid or not.
    pub(super) fn phones_given(
        &self,
        text: &str,
        fields: &[Cow<Field>],
        asked: &[String],
    ) -> Vec<baton_privacy::Found> {
        let is_phone = |field: &&Cow<Field>| {
            field.kind == FieldKind::Phone
                || field.name.split('_').any(|word| ["phone", "telephone", "mobile"].contains(&word))
        };
        let field = fields.iter().filter(is_phone).find(|field| asked.contains(&field.name));
        let Some(field) = field.filter(|_| self.project.detector.finds_personal_data()) else { return Vec::new() };
        let reader = self.project.reader(field);
        self.places_of(&Wanted { kind: Kind::Phone, ..reader.wanted(field) }, text)
            .into_iter()
            .map(|range| baton_privacy::Found { kind: "phone".into(), range, copy_of: None })
            .collect()
    }

    /// A question asked while a secret is awaited, less every word that could be that secret.
    pub(super) fn without_values(&self, text: &str, field: &Field, protected: &[baton_privacy::Found]) -> Text {
        let reader = self.project.reader(field);
        let as_kind = |kind| self.places_of(&Wanted { kind, ..reader.wanted(field) }, text);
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
                safe.push(&self.vault.keep_apart(Entry::secret("_value", Value::Null, REDACTED.into())));
            }
            safe.push_literal(if is_shaped { &word[end - start..] } else { word });
            start += word.len();
        }
        safe
    }
}
