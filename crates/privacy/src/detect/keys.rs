//! What the key of an object, the name of a field, or a question says that a value is.

use baton_nlu::name_as_words;
use baton_nlu::tagger::personal;
use serde_json::Value;

use super::cues::{Cue, Cues, Words};
use super::people;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyHint {
    /// The whole value is of this kind.
    Kind(&'static str),
    /// Such as a tracking number or a product's name. Search it with [`Detector::find_unmistakable`](super::Detector).
    NotPersonal,
    Unknown,
}

/// How much of a key or a question is read.
const MOST_BYTES: usize = 400;
const SECRETS: [&str; 10] = [
    "password",
    "passcode",
    "passphrase",
    "secret",
    "apikey",
    "accesstoken",
    "refreshtoken",
    "privatekey",
    "cvv",
    "cvc",
];

fn ending(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(MOST_BYTES))..]
}

fn words_of(key: &str) -> Words {
    Words::new(&name_as_words(ending(key)).replace(char::is_numeric, " "))
}

/// The last word decides: `phone_number` is a phone, and `phone_model` is not.
pub(super) fn of_key(parent_key: &str, key: &str) -> Cues {
    let words = words_of(key);
    let parent = || {
        let heads = [parent_key, parent_key.trim_end_matches('s')].map(words_of).map(|words| words.head(words.count()));
        heads.into_iter().flatten().map(|(cues, _)| cues).find(|cues| !cues.is_empty()).unwrap_or_default()
    };
    // `line1` and `number` say nothing, so the enclosing key does.
    let Some((head, start)) = words.head(words.count()) else { return parent() };
    let qualifier = words.head(start).map(|(cues, _)| cues);
    // As in `nombre_cliente`.
    let (head, qualifier) = match qualifier {
        Some(name) if name.has(Cue::AnyName) && head.has_any(&[Cue::Person, Cue::Thing]) => (name, Some(head)),
        _ => (head, qualifier),
    };
    let Some(vague) = head.first_of(&[Cue::AnyName, Cue::AnyId, Cue::AnyCode]) else { return head };
    let owner = qualifier.unwrap_or_else(parent).first_of(&[Cue::Person, Cue::Thing, Cue::Place, Cue::Record]);
    match (vague, owner) {
        (Cue::AnyName, Some(Cue::Person)) => Cue::Name.into(),
        (Cue::AnyName, Some(Cue::Thing | Cue::Place)) => Cue::Thing.into(),
        (Cue::AnyId | Cue::AnyCode, Some(Cue::Thing | Cue::Place | Cue::Record)) => Cue::Record.into(),
        _ => head,
    }
}

/// What a field asks for. Its name decides if it can, since a question may mention other things.
pub(super) fn of_field(field: &str, question: &str) -> Cues {
    let named = of_key("", field);
    if !named.is_empty() && !named.has_any(&[Cue::AnyName, Cue::AnyId, Cue::AnyCode, Cue::Person, Cue::Calling]) {
        return named;
    }
    let question = ending(question);
    let asking = question.rsplit_once('?').map_or(question, |(asking, _)| asking);
    let sentence = asking.trim_end_matches(['.', ' ']).rsplit(['.', '!', '?']).next().unwrap_or_default();
    // "Who is the item for?" asks for no item.
    Words::new(sentence).all().without(Cue::Thing).without(Cue::Place)
}

fn letters_of(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_credential(letters: &str) -> bool {
    letters == "pin" || SECRETS.iter().any(|ending| letters.ends_with(ending))
}

/// Whether a field's name or its question asks for a password, a PIN or a one-time code.
pub fn asks_for_secret(field: &str, question: &str) -> bool {
    is_credential(&letters_of(field)) || of_field(field, question).has(Cue::Code)
}

pub(super) fn hint(parent_key: &str, key: &str, value: &Value) -> KeyHint {
    let number;
    let text = match value {
        Value::String(text) if !text.is_empty() => text,
        Value::Number(written) => {
            number = written.to_string();
            &number
        }
        _ => return KeyHint::Unknown,
    };
    let digits = text.matches(char::is_numeric).count();
    let letters = letters_of(key);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| letters.ends_with(ending));
    if is_credential(&letters) {
        return KeyHint::Kind("credential");
    }
    let cues = of_key(parent_key, key);
    let has_letters = text.contains(char::is_alphabetic);
    let is_short = text.len() <= 40;
    let is_words = has_letters && text.len() <= 200 && !text.contains(['@', '_']) && !text.contains("://");
    let is_whole_number = !has_letters && !text.contains(['.', ',']);
    KeyHint::Kind(match digits {
        7.. if ends_in(&["phone", "phonenumber", "mobile", "fax"]) || (cues.has(Cue::Phone) && is_short) => "phone",
        9 if ends_in(&["ssn"]) || (cues.has(Cue::Ssn) && is_short) => "ssn",
        12..=19 if cues.has(Cue::Card) && is_whole_number => "card",
        8.. if ends_in(&["iban"]) => "iban",
        // `savings_account: 250000` is a balance.
        6.. if cues.has(Cue::BankAccount) && is_whole_number && (value.is_string() || digits >= 8) => "bank_account",
        4.. if cues.has(Cue::NationalId) && is_short => "national_id",
        2.. if cues.has(Cue::Code) && is_short => "code",
        3.. if cues.has_any(&[Cue::Birth, Cue::Birthday]) && is_short => "birth_date",
        // `shipping.name` may be a person or "Express Delivery".
        0 if letters == "name" && !is_not_personal(cues, text) && !text.split(' ').any(could_be_name) => {
            return KeyHint::Unknown;
        }
        0 if is_words && (cues.has(Cue::Name) || (cues.has(Cue::AnyName) && is_name(text))) => "name",
        _ if is_words && cues.has(Cue::Street) => "address",
        1.. if is_words && cues.has(Cue::Address) && text.contains(' ') => "address",
        _ if is_not_personal(cues, text) => return KeyHint::NotPersonal,
        _ => return KeyHint::Unknown,
    })
}

fn could_be_name(word: &str) -> bool {
    personal::is_given_name(word) || !personal::is_everyday_word(word)
}

fn is_name(text: &str) -> bool {
    matches!(&people::find(text)[..], [found] if found.kind == "name" && found.range.len() == text.len())
}

/// A `ticket` may be a number or a customer's whole message, and an `item` a product or a note.
pub(super) fn is_not_personal(cues: Cues, value: &str) -> bool {
    let words = value.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic));
    match cues.first_of(&[Cue::Person, Cue::Thing, Cue::Record]) {
        Some(Cue::Thing) => words.count() <= 8,
        Some(Cue::Record) => words.count() == 0,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_fields_name_or_its_question() {
        let cases = [
            ("cvv", "The three digits on the back?", true),
            ("otp", "", true),
            ("code", "What is the verification code?", true),
            ("code", "Which product code?", false),
            ("zip_code", "What is your code?", false),
            ("shipping", "How shall we send it?", false),
        ];
        for (field, question, is_secret) in cases {
            assert_eq!(asks_for_secret(field, question), is_secret, "{field}: {question}");
        }
    }
}
