//! Tells when two spellings are one value, such as a phone number with and without its country code.

use std::collections::HashMap;

use baton_nlu::fold;
use baton_nlu::values::{Cues, Kind, Locale, Message, Wanted};

use crate::Entry;

/// Every way to write a phone number ends in the same digits, at least this many.
const LOCAL_DIGITS: usize = 7;
/// A country code, at its longest.
const PREFIX_DIGITS: usize = 3;
/// The most spellings of one value that share a token number. Later ones get their own, so that a flood of them takes
/// linear time.
const MOST_SPELLINGS: usize = 32;

/// What all spellings of a value have in common. For a phone number, different values can share it.
pub fn likeness(entry: &Entry) -> Option<String> {
    let text = entry.text();
    Some(match entry.kind()? {
        "email" | "ip" => text.to_lowercase(),
        "name" => fold(&text).replace('’', "'"),
        "address" => {
            Vec::from_iter(fold(&text).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())).join(" ")
        }
        "card" | "ssn" | "iban" | "national_id" | "bank_account" => {
            fold(&text).chars().filter(|c| c.is_alphanumeric()).collect()
        }
        "birth_date" => iso_date(&text)?,
        "phone" => crate::entry::last_digits(&fold(&text), LOCAL_DIGITS),
        _ => return None,
    })
}

/// A date of birth as `YYYY-MM-DD`, unless its day and month could be either way round.
pub fn iso_date(text: &str) -> Option<String> {
    if matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]) {
        return Some(text.into());
    }
    let cues = Cues::default();
    let wanted = Wanted {
        kind: Kind::Date,
        cues: &cues,
        options: &[],
        unit: None,
        period_start: None,
        in_the_past: true,
        needs_year: true,
        pattern: None,
    };
    // A year of two digits is left alone, since its century depends on today's date.
    text.split(|c: char| !c.is_numeric()).find(|digits| digits.chars().count() == 4)?;
    let now = "2200-01-01T00:00:00Z".parse().ok()?;
    let message = |language| Message::new(text).all(&wanted, &Locale { now, timezone: None, language: Some(language) });
    let mut readings = ["en-US", "en-GB", "es", "de", "fr", "it", "pt", "nl"].into_iter().flat_map(message);
    let first = readings.next()?.value;
    readings.all(|other| other.value == first).then(|| first.as_str().map(String::from))?
}

fn is_same_phone(a: &str, b: &str) -> bool {
    let read = |text: &str| {
        let text = fold(text).replace("(0)", "");
        let digits = String::from_iter(text.chars().filter(char::is_ascii_digit));
        let has_country =
            text.contains('+') || digits.starts_with("00") || (digits.starts_with('1') && digits.len() == 11);
        (digits.trim_start_matches('0').to_owned(), has_country)
    };
    let extends =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|prefix| prefix.len() <= PREFIX_DIGITS);
    match (read(a), read(b)) {
        ((long, true), (short, false)) | ((short, false), (long, true)) => {
            short.len() > LOCAL_DIGITS && extends(&long, &short) || long == short
        }
        ((a, _), (b, _)) => a == b,
    }
}

/// Each entry's id, its number and its text.
type Spelling = (u32, u32, String);

#[derive(Default)]
pub(crate) struct Spellings {
    /// By kind and likeness.
    groups: HashMap<(String, String), Vec<Spelling>>,
    /// By id, the numbers that differ from it.
    numbers: HashMap<u32, u32>,
}

impl Spellings {
    pub fn add(&mut self, id: u32, entry: &Entry) {
        let Some(likeness) = likeness(entry) else { return };
        let (group, text) = (self.groups.entry((entry.label.clone(), likeness)).or_default(), entry.text());
        // A number with no country code can match two that have one, and those must stay apart.
        let fits = |number: &u32| {
            let mut members = group.iter().filter(|(_, own, _)| own == number);
            entry.label != "phone" || members.all(|(_, _, other)| is_same_phone(other, &text))
        };
        let number = group.iter().map(|(_, number, _)| *number).find(fits).unwrap_or(id);
        if group.len() < MOST_SPELLINGS {
            group.push((id, number, text.into()));
        }
        if number != id {
            self.numbers.insert(id, number);
        }
    }

    pub fn remove(&mut self, id: u32, entry: &Entry) {
        self.numbers.remove(&id);
        if let Some(group) = likeness(entry).and_then(|likeness| self.groups.get_mut(&(entry.label.clone(), likeness)))
        {
            group.retain(|(own, _, _)| *own != id);
        }
    }

    pub fn number(&self, id: u32) -> u32 {
        self.numbers.get(&id).copied().unwrap_or(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_share_a_number() {
        let cases: [(&str, &[&str], &[u32]); 9] = [
            ("email", &["Kim@Example.org", "kim@example.org", "kim@example.com"], &[1, 1, 3]),
            ("phone", &["(415) 555-0100", "+1 415 555 0100", "1-415-555-0100", "515-555-0100"], &[1, 1, 1, 4]),
            ("phone", &["020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958", "+1 207 946 0958"], &[1, 1, 1, 4]),
            ("phone", &["555-0100", "+1 415 555 0100"], &[1, 2]),
            ("name", &["José", "JOSE", "Josie"], &[1, 1, 3]),
            ("address", &["12 Elm St.", "12 elm st", "1 2 Elm St"], &[1, 1, 3]),
            ("iban", &["DE89 3704 0044 0532 0130 00", "de89370400440532013000"], &[1, 1]),
            (
                "birth_date",
                &["3 May 1980", "1980-05-03", "3. Mai 1980", "03/05/1980", "5 March 1980"],
                &[1, 1, 1, 4, 5],
            ),
            ("credential", &["Hunter2", "hunter2"], &[1, 2]),
        ];
        for (kind, texts, expected) in cases {
            let mut spellings = Spellings::default();
            (1..).zip(texts).for_each(|(id, text)| spellings.add(id, &Entry::detected(kind, (*text).into())));
            let numbers = Vec::from_iter((1..=texts.len() as u32).map(|id| spellings.number(id)));
            assert_eq!(numbers, expected, "{texts:?}");
        }
    }
}
