//! The tokens that one reader, such as a model, is shown for protected values, and which of the tokens that it writes
//! back are resolved to their values.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use baton_privacy::{Detector, Found, Piece, REDACTED, Text, Token, Vault, any_string, map_strings, pieces, tokens};
use regex::Regex;
use serde_json::Value;

use crate::scope::Scope;

static EXACT_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[\[pii:(?<label>[^\[\]:\s]*):(?<number>[0-9]{1,9})\]\]").expect("a valid pattern"));

/// A token in a reply, whole or not. The first form is typed text that only looks like one.
pub(super) static WRITTEN_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) (?<typed>\[\[\ pii:)
        | (?:\\?\[){0,2} (?-u:\b) pii [:_]\ ? (?<label>[^\[\]:\s\\]{0,160}) [:_]\ ? (?<number>[0-9]{1,9}) (?:\\?\]){0,2}
        | \[{1,2} pii [:_] [^\[\]\s]{0,160} \]{0,2}";
    Regex::new(pattern).expect("a valid pattern")
});

/// What is left of a token when a model drops a bracket, a colon or a part, or encodes it.
static TOKEN_REMAINS: LazyLock<Regex> = LazyLock::new(|| {
    // `[[ pii:` is how typed text that looks like a token is shown, and a model may repeat that.
    let pattern =
        r"(?i)(?:\[|%5b)pii(?:[:_-]|%3a)|(?:^|[^ ]|[^\[] )pii ?[:_] ?[a-z_]+ ?[:_] ?[0-9]|\[\[[a-z_]+:[0-9]+\]\]";
    Regex::new(pattern).expect("a valid pattern")
});

pub(crate) fn has_mangled_token(text: &str) -> bool {
    EXACT_TOKEN.split(text).any(|between| TOKEN_REMAINS.is_match(between))
}

struct Shown {
    label: String,
    stored: Text,
    opens: bool,
}

/// Numbers tokens by first appearance, so that a request says nothing about values outside it.
#[derive(Default)]
pub(crate) struct Numbering {
    /// From a token's number in storage to its number here.
    numbers: HashMap<u32, u32>,
    shown: BTreeMap<u32, Shown>,
    /// The sensitive entries that the thread holds as values. One that is only in a message is never resolved.
    held: Vec<u32>,
    card_endings: HashMap<u32, String>,
    /// By id, the entries that this reader is given in place of their tokens, and which of them it has been given.
    revealed: HashMap<u32, String>,
    released: Vec<Text>,
    /// What the reader was shown in plain form, with a NUL around each piece.
    plain: String,
    searched_bytes: AtomicUsize,
}

impl Numbering {
    pub fn for_model<'v>(scope: &Scope, held: impl Iterator<Item = &'v Value>) -> Numbering {
        let mut numbering = Numbering::default();
        for value in held {
            any_string(value, &mut |text| {
                numbering.held.extend(tokens(text).filter(|token| token.sensitive).map(|token| token.id));
                false
            });
        }
        if scope.project.program.settings.pii.card_endings {
            numbering.card_endings = scope.vault.card_endings();
        }
        numbering
    }

    /// Goes on from what [`Numbering::into_tokens`] gave.
    pub fn resume(tokens: &[Text]) -> Numbering {
        let mut numbering = Numbering::default();
        tokens.iter().for_each(|token| _ = numbering.write(token.as_stored()));
        numbering
    }

    /// From now on, each detected value of such a kind is written out. A sensitive answer has no kind.
    pub fn reveal(&mut self, vault: &Vault, is_revealed: impl Fn(&str) -> bool) {
        let entries = vault.entries().into_iter().filter(|(_, entry)| entry.kind().is_some_and(&is_revealed));
        self.revealed = entries.map(|(id, entry)| (id, entry.text().into())).collect();
    }

    /// The tokens of the values that have been written out since this was last asked.
    pub fn take_released(&mut self) -> Vec<Text> {
        std::mem::take(&mut self.released)
    }

    pub fn into_tokens(self) -> Vec<Text> {
        self.shown.into_values().map(|shown| shown.stored).collect()
    }

    /// For a reader who saw these with their stored numbers: a person at the desk, or a tool that is given tokens.
    pub fn as_stored(seen: &Value) -> Numbering {
        let mut numbering = Numbering::default();
        any_string(seen, &mut |text| {
            for token in tokens(text) {
                let shown = Shown { label: token.label.into(), stored: token.into(), opens: !token.sensitive };
                numbering.shown.insert(token.number, shown);
            }
            false
        });
        numbering
    }

    /// Writes a message for the reader. A token resolves to the value's latest spelling, so a customer can give a phone
    /// number again with its prefix.
    pub fn write(&mut self, stored: &str) -> String {
        self.write_text(stored, true)
    }

    /// Writes a value for the reader. A tool's own spelling of a value does not replace the customer's, so a repeated
    /// call stays the same.
    pub fn write_value(&mut self, stored: &Value) -> Value {
        map_strings(stored, &mut |text| self.write_text(text, false).into())
    }

    fn write_text(&mut self, stored: &str, respells: bool) -> String {
        let mut written = String::with_capacity(stored.len());
        for piece in pieces(stored) {
            match piece {
                Piece::Literal(text) => {
                    self.plain.extend(["\0", text, "\0"]);
                    // Typed text that looks like a token is broken up, so that repeating it opens nothing.
                    written += &text.replace("[[pii:", "[[ pii:");
                }
                Piece::Token(token) => written += &self.write_token(token, respells),
            }
        }
        written
    }

    fn write_token(&mut self, token: Token, respells: bool) -> String {
        if let Some(plain) = self.revealed.get(&token.id) {
            let stored = Text::from(token);
            if !self.released.contains(&stored) {
                self.released.push(stored);
            }
            return plain.clone();
        }
        let number = *self.numbers.entry(token.number).or_insert(self.shown.len() as u32 + 1);
        let shown = self.shown.entry(number).or_insert_with(|| Shown {
            label: match self.card_endings.get(&token.id) {
                Some(ending) => format!("card_ending_{ending}"),
                None => token.label.trim_start_matches('_').into(),
            },
            stored: token.into(),
            opens: !token.sensitive || self.held.contains(&token.id),
        });
        if respells {
            shown.stored = token.into();
        }
        Token { label: &shown.label, number, ..token }.to_string()
    }

    /// The value that a written token stands for. If its label and number disagree it could be either of two, so it is
    /// neither.
    fn known(&self, written: &regex::Captures) -> Option<&Text> {
        let shown = self.shown.get(&written.name("number")?.as_str().parse().ok()?)?;
        (shown.opens && shown.label.eq_ignore_ascii_case(&written["label"])).then_some(&shown.stored)
    }

    pub(super) fn token(&self, written: &regex::Captures) -> Text {
        let unknown = || Text::literal(written.name("typed").map_or(REDACTED, |typed| typed.as_str()));
        self.known(written).cloned().unwrap_or_else(unknown)
    }

    /// Whether every token in a model's value is whole, and is one that it may use.
    pub fn opens(&self, value: &Value) -> bool {
        let is_unknown = |written: regex::Captures| self.known(&written).is_none();
        !any_string(value, &mut |text| has_mangled_token(text) || EXACT_TOKEN.captures_iter(text).any(is_unknown))
    }

    /// Finds the protected values in the reader's own text. What it was given in plain form is skipped, so a tracking
    /// number that it repeats is not taken for a card. A password within its instructions is still protected.
    pub fn find(&self, text: &str, vault: &Vault, detector: &Detector) -> Vec<Found> {
        const MOST_SEARCHED_BYTES: usize = 32 << 20;
        let was_given = |found: &Found| {
            let words = &text[found.range.clone()];
            self.searched_bytes.fetch_add(self.plain.len(), Relaxed) < MOST_SEARCHED_BYTES
                && match &*found.kind {
                    "credential" => self.plain.contains(&format!("\0{words}\0")),
                    _ => self.plain.contains(words),
                }
        };
        let mut detected = detector.find(text);
        detected.retain(|found| !was_given(found));
        vault.with_copies(text, detected)
    }

    /// The reader's text in stored form. Protected values that it wrote out itself become tokens too.
    pub fn read(&self, text: &str, vault: &Vault, detector: &Detector) -> Text {
        self.read_with(text, |words| vault.swap(words, &self.find(words, vault, detector)))
    }

    /// `protect` is given the words between the tokens.
    pub fn read_with(&self, text: &str, protect: impl Fn(&str) -> Text) -> Text {
        let (mut stored, mut copied) = (Text::default(), 0);
        for written in WRITTEN_TOKEN.captures_iter(text) {
            stored.push(&protect(&text[copied..written.get_match().start()]));
            stored.push(&self.token(&written));
            copied = written.get_match().end();
        }
        stored.push(&protect(&text[copied..]));
        stored
    }

    /// A model's arguments in stored form.
    pub fn read_value(&self, value: &Value, vault: &Vault, detector: &Detector) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.read_value(item, vault, detector)).collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (Text::literal(key).into_stored(), self.read_value(value, vault, detector)))
                .collect(),
            Value::String(text) => {
                let stored = self.read(text, vault, detector);
                vault.as_iso_date(&stored).unwrap_or(stored).into()
            }
            other => vault.protect(other, detector),
        }
    }

    /// `None` for anything but text with a token in it.
    pub fn read_tokens(&self, value: &Value, vault: &Vault, detector: &Detector) -> Option<Value> {
        value.as_str().filter(|text| has_written_token(text)).map(|text| self.read(text, vault, detector).into())
    }
}

pub(crate) fn has_written_token(text: &str) -> bool {
    WRITTEN_TOKEN.is_match(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_that_is_copied_exactly_opens() {
        let (vault, mut numbering) = (Vault::default(), Numbering::default());
        let stored = vault.protect_text("ann@example.com", &Detector::new(true, Vec::new()));
        assert_eq!(numbering.write(stored.as_stored()), "[[pii:email:1]]");
        for whole in ["to [[pii:email:1]].", "no PII: none", "[[ pii:email:7]]", "[[1, 2]]"] {
            assert!(numbering.opens(&json!({"to": [whole]})), "{whole}");
        }
        let mangled = "[pii:email:1] [[pii:email:1] [[pii:email]] pii:email:1 [[PII:EMAIL:1]] [[email:1]] [[pii_email_1]] \
            %5B%5Bpii%3Aemail%3A1%5D%5D [[pii:email:2]] [[pii:phone:1]]";
        for text in mangled.split(' ') {
            assert!(!numbering.opens(&json!({"to": [text]})), "{text}");
        }
    }

    #[test]
    fn a_reply_never_shows_a_token_or_what_is_left_of_one() {
        let (vault, detector, mut numbering) = (Vault::default(), Detector::default(), Numbering::default());
        numbering.write(vault.protect_text("ann@example.com", &detector).as_stored());
        let shown = |text: &str| vault.show(numbering.read(text, &vault, &detector).as_stored()).into_owned();
        for token in
            r"[[pii:email:1]] [pii:email:1] [[PII:EMAIL:1]] pii:email:1 [[pii_email_1]] \[\[pii:email:1\]\]".split(' ')
        {
            assert_eq!(shown(&format!("To {token}.")), "To ann@example.com.");
        }
        for token in ["[[pii:email]]", "[[pii:email:2]]", "[[pii:name:1]]", "[pii:name]"] {
            assert_eq!(shown(&format!("To {token}.")), "To [REDACTED].");
        }
    }

    #[test]
    fn the_customers_last_spelling_opens_and_a_records_does_not() {
        let (vault, detector, mut numbering) = (Vault::default(), Detector::default(), Numbering::default());
        let stored = |text: &str| vault.protect_text(text, &detector);
        let opened = |numbering: &Numbering| vault.open(&numbering.read("[[pii:phone:1]]", &vault, &detector).into());
        assert_eq!(numbering.write(stored("(415) 555-0100").as_stored()), "[[pii:phone:1]]");
        assert_eq!(numbering.write_value(&stored("+14155550100").into()), "[[pii:phone:1]]");
        assert_eq!(opened(&numbering), "(415) 555-0100");
        assert_eq!(numbering.write(stored("+1 415 555 0100").as_stored()), "[[pii:phone:1]]");
        assert_eq!(opened(&Numbering::resume(&numbering.into_tokens())), "+1 415 555 0100");
    }

    #[test]
    fn a_revealed_kind_is_written_out_and_is_protected_again_when_it_comes_back() {
        let (vault, detector, mut numbering) = (Vault::default(), Detector::default(), Numbering::default());
        let mut stored = vault.protect_text("ann@example.com or (415) 555-0100 or ", &detector);
        stored.push(&vault.keep(baton_privacy::Entry::secret("email", "bo@example.com".into(), "***".into())));
        numbering.reveal(&vault, |kind| kind == "email");
        assert_eq!(numbering.write(stored.as_stored()), "ann@example.com or [[pii:phone:1]] or [[pii:email:2]]");
        let released = numbering.take_released();
        assert_eq!(released, [numbering.read("ann@example.com", &vault, &detector)]);
        assert!(numbering.take_released().is_empty());
    }

    #[test]
    fn what_a_model_was_given_plain_is_not_masked_in_its_reply() {
        let (vault, detector, mut numbering) = (Vault::default(), Detector::default(), Numbering::default());
        numbering.write_value(&json!({"voucher": "4111111111111111", "note": "the password is hunter22"}));
        let reply = numbering.read("Use 4111111111111111. The password is hunter22", &vault, &detector);
        assert_eq!(vault.show(reply.as_stored()), "Use 4111111111111111. The password is [REDACTED]");
    }
}
