//! Swaps a conversation's protected values for made-up ones, so that a saved test can be committed.

use std::collections::{HashMap, HashSet};

use baton_privacy::{Detector, Entry, iso_date, likeness, stands_alone};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

/// None is an everyday word.
const FIRST_NAMES: [&str; 8] = ["Amara", "Lucas", "Nadia", "Elias", "Mateo", "Ingrid", "Dmitri", "Keiko"];
const LAST_NAMES: [&str; 8] = ["Okafor", "Lindqvist", "Moreno", "Tanaka", "Kowalski", "Haddad", "Novak", "Petrov"];
/// One in 97 random IBANs has the right check digits.
const MOST_TRIES: usize = 3_000;

/// `entries` are all that the conversation has protected, in order.
pub fn replace(case: &Value, entries: &[Entry], detector: &Detector, random: &mut StdRng) -> Value {
    let taken = entries.iter().map(|entry| entry.text().to_lowercase()).collect();
    let birth_date = entries.iter().filter(|entry| entry.kind() == Some("birth_date")).find_map(likeness);
    let mut maker =
        Maker { detector, random, taken, birth_date, made: HashMap::new(), names: [0, 0], follows_name: false };
    let (derived, own): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| is_derived(entry, &maker.taken));
    let (mut swaps, mut loose) = (Swaps::default(), Swaps::default());
    for entry in own {
        for real in real_parts(entry) {
            let fake = maker.fake(entry, &real);
            if let Some(mask) = entry.shown.as_ref().filter(|shown| !shown.starts_with('[')) {
                swaps.add(Swap { real: mask.clone(), fake: remask(mask, &real, &fake), any_case: false });
            }
            loose.add(Swap { real: real.clone(), fake: fake.clone(), any_case: true });
            swaps.add(Swap { real, fake, any_case: entry.sensitive });
        }
        maker.follows_name = entry.kind() == Some("name") && !maker.follows_name;
    }
    for real in derived.into_iter().map(Entry::text) {
        swaps.add(Swap { fake: swap_in_text(&real, &loose), real: real.into(), any_case: false });
    }
    swap_in_value(case, &swaps)
}

/// By their first few bytes in lower case, the longest first.
#[derive(Default)]
struct Swaps(HashMap<Vec<u8>, Vec<Swap>>);

impl Swaps {
    const KEY_BYTES: usize = 8;

    fn add(&mut self, swap: Swap) {
        let start = &swap.real.as_bytes()[..swap.real.len().min(Swaps::KEY_BYTES)];
        let alike = self.0.entry(start.to_ascii_lowercase()).or_default();
        alike.insert(alike.partition_point(|other| other.real.len() >= swap.real.len()), swap);
    }

    /// Those that `text` may start with.
    fn starting(&self, text: &str) -> impl Iterator<Item = &Swap> {
        let lengths = (1..=text.len().min(Swaps::KEY_BYTES)).rev();
        lengths.filter_map(|length| self.0.get(&text.as_bytes()[..length].to_ascii_lowercase())).flatten()
    }
}

struct Swap {
    real: String,
    fake: String,
    any_case: bool,
}

/// Such as an id with a name in it, which must have the made-up name.
fn is_derived(entry: &Entry, all: &HashSet<String>) -> bool {
    let text = entry.text().to_lowercase();
    let parts = text.split(|c: char| !c.is_alphanumeric()).chain(text.split_whitespace());
    entry.label == "value" && parts.into_iter().any(|part| part != text && part.len() > 1 && all.contains(part))
}

fn real_parts(entry: &Entry) -> Vec<String> {
    let text = entry.text();
    // A whole message at a sensitive question has ordinary words around the part that matters.
    if entry.label.starts_with('_') {
        let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let codes = words.filter(|word| word.len() > 2 && word.contains(|c: char| c.is_numeric() || c == '@'));
        return codes.map(String::from).collect();
    }
    // A shorter value, such as "no", cannot be told from the rest of the test.
    let is_sought = text.len() > 2 || entry.kind() == Some("name");
    Vec::from_iter((is_sought && (entry.value.is_string() || entry.value.is_number())).then(|| text.into()))
}

struct Maker<'a> {
    detector: &'a Detector,
    random: &'a mut StdRng,
    /// By what all spellings of a value have in common, so that they stay one value.
    made: HashMap<String, String>,
    /// The real values, in lower case.
    taken: HashSet<String>,
    /// Stands for one that was typed in a form that says too little, such as 13/05/80.
    birth_date: Option<String>,
    /// How many first and last names have been used.
    names: [usize; 2],
    follows_name: bool,
}

impl Maker<'_> {
    fn fake(&mut self, entry: &Entry, real: &str) -> String {
        let date = iso_date(real).filter(|_| real.len() <= 24);
        let bare = || real.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
        let is_date = date.is_some() || entry.kind() == Some("birth_date");
        let date = date.or_else(|| self.birth_date.clone().filter(|_| is_date));
        let key = date.or_else(|| likeness(entry).filter(|_| entry.text() == real)).unwrap_or_else(bare);
        let kind = if is_date { "birth_date" } else { entry.kind().unwrap_or_default() };
        let made = self.made.get(&key).cloned().unwrap_or_else(|| self.make(kind, real));
        self.made.insert(key, made.clone());
        match kind {
            "birth_date" | "address" => made,
            "name" => in_case_of(real, &made),
            _ => in_shape_of(real, &made),
        }
    }

    fn make(&mut self, kind: &str, real: &str) -> String {
        let mut number = |range| self.random.random_range(range);
        match kind {
            "birth_date" => format!("{}-{:02}-{}", number(1950..2000), number(1..13), number(13..29)),
            "address" => format!("{} Orchard Street", number(10..999)),
            "name" => {
                let (list, used) = (
                    [FIRST_NAMES, LAST_NAMES][usize::from(self.follows_name)],
                    &mut self.names[usize::from(self.follows_name)],
                );
                let mut next = || {
                    *used += 1;
                    // Past the list's end, the round's number is spelt in letters.
                    let round = (*used / list.len()).to_string();
                    let ending = round.trim_start_matches('0').bytes().map(|digit| char::from(digit - b'0' + b'a'));
                    list[*used % list.len()].to_owned() + &String::from_iter(ending)
                };
                std::iter::repeat_with(&mut next)
                    .find(|name| !self.taken.contains(&name.to_lowercase()))
                    .unwrap_or_default()
            }
            // Trying until the detector agrees gives a card, an IBAN or an id its check digits.
            _ => {
                let detected = |text: &str| {
                    let found = self.detector.find_answer(text, kind, "");
                    Vec::from_iter(found.into_iter().map(|found| (found.kind, found.range)))
                };
                let wanted = detected(real);
                let is_valid = |fake: &String| {
                    fake != real
                        && detected(fake) == wanted
                        && (kind != "card" || passes_luhn(fake) == passes_luhn(real))
                };
                let tries = std::iter::repeat_with(|| scramble(kind, real, self.random));
                tries.take(MOST_TRIES).find(is_valid).unwrap_or_else(|| scramble(kind, real, self.random))
            }
        }
    }
}

fn passes_luhn(text: &str) -> bool {
    baton_privacy::passes_luhn(&Vec::from_iter(text.chars().filter_map(|c| c.to_digit(10))))
}

/// Keeps what says nothing about a person and may be checked: a country, an area, an issuer, or a code's letters.
fn scramble(kind: &str, real: &str, random: &mut StdRng) -> String {
    let digits = real.chars().filter(char::is_ascii_digit).count();
    let mut kept_digits = match kind {
        "card" => 2,
        "phone" => digits.saturating_sub(6),
        _ => 0,
    };
    let (local, suffix) = real.split_at(real.rfind('.').filter(|_| real.contains('@')).unwrap_or(real.len()));
    let keeps_letters = digits > 0 && kind != "credential" && !real.contains('@');
    let mut is_leading = true;
    let scrambled = local.chars().map(|c| {
        let lowest = if std::mem::replace(&mut is_leading, !c.is_ascii_digit()) { '1' } else { '0' };
        match c {
            '0'..='9' if kept_digits > 0 => (kept_digits -= 1, c).1,
            '0'..='9' => random.random_range(lowest..='9'),
            _ if keeps_letters || !c.is_alphabetic() => c,
            _ if c.is_uppercase() => random.random_range('A'..='Z'),
            _ => random.random_range('a'..='z'),
        }
    });
    String::from_iter(scrambled) + suffix
}

fn in_case_of(real: &str, made: &str) -> String {
    match (real.contains(char::is_uppercase), real.contains(char::is_lowercase)) {
        (false, _) => made.to_lowercase(),
        (true, false) => made.to_uppercase(),
        (true, true) => made.into(),
    }
}

/// `made`'s letters and digits, from the end, with the case and the separators that `real` has.
fn in_shape_of(real: &str, made: &str) -> String {
    let mut made = made.chars().rev().filter(|c| c.is_alphanumeric());
    let mut swap = |c: char| match c.is_alphanumeric().then(|| made.next()).flatten() {
        Some(own) if own.is_numeric() != c.is_numeric() => c,
        Some(own) if c.is_uppercase() => own.to_ascii_uppercase(),
        Some(own) => own.to_ascii_lowercase(),
        None => c,
    };
    let reversed = Vec::from_iter(real.chars().rev().map(&mut swap));
    reversed.into_iter().rev().collect()
}

/// A mask such as `****1111` shows some of its value, counted from the end.
fn remask(mask: &str, real: &str, fake: &str) -> String {
    let mut values = real.chars().rev().zip(fake.chars().rev());
    let swap = |c: char| values.next().filter(|(real, _)| *real == c).map_or(c, |(_, fake)| fake);
    Vec::from_iter(mask.chars().rev().map(swap)).into_iter().rev().collect()
}

fn swap_in_value(value: &Value, swaps: &Swaps) -> Value {
    match value {
        Value::String(text) => swap_in_text(text, swaps).into(),
        Value::Number(number) => swap_in_text(&number.to_string(), swaps).parse().unwrap_or_else(|_| value.clone()),
        Value::Array(items) => items.iter().map(|item| swap_in_value(item, swaps)).collect(),
        // A key that is a plain word belongs to the test's format, or to a tool's.
        Value::Object(entries) => {
            let key = |key: &String| match key.contains(|c: char| c.is_numeric() || "@ ".contains(c)) {
                true => swap_in_text(key, swaps),
                false => key.clone(),
            };
            entries.iter().map(|(own, value)| (key(own), swap_in_value(value, swaps))).collect()
        }
        _ => value.clone(),
    }
}

fn swap_in_text(text: &str, swaps: &Swaps) -> String {
    let (mut swapped, mut at) = (String::new(), 0);
    while let Some(next) = text[at..].chars().next() {
        let is_here = |swap: &&Swap| {
            let range = at..at + swap.real.len();
            let is_same = |own: &str| own == swap.real || (swap.any_case && own.eq_ignore_ascii_case(&swap.real));
            text.get(range.clone()).is_some_and(is_same) && stands_alone(text, &range)
        };
        match swaps.starting(&text[at..]).find(is_here) {
            Some(swap) => {
                let found = &text[at..at + swap.real.len()];
                swapped += &if found == swap.real { swap.fake.clone() } else { in_case_of(found, &swap.fake) };
                at += swap.real.len();
            }
            None => {
                swapped.push(next);
                at += next.len_utf8();
            }
        }
    }
    swapped
}

#[cfg(test)]
mod tests {
    use baton_privacy::{REDACTED, Vault, show_tokens};
    use rand::SeedableRng;
    use serde_json::json;

    use super::*;

    #[test]
    fn made_up_values_are_protected_as_the_real_ones_were() {
        let said = "I'm Jane Doe, born 3 May 1980, card 4111 1111 1111 1111, IBAN DE89370400440532013000, \
            call (415) 555-0100 or +14155550100, or write to Jane.Doe@example.org. Tell jane. It is 482913";
        let (detector, vault) = (Detector::default(), Vault::default());
        vault.keep(Entry::secret("pin", "482913".into(), REDACTED.into()));
        let stored = vault.protect_text(said, &detector);
        let case = json!({"say": said, "reply": "Card ****1111.", "result": {"pin": 482913}});
        let entries = Vec::from_iter(vault.entries().into_iter().map(|(_, entry)| entry));
        for seed in 0..20 {
            let saved = replace(&case, &entries, &detector, &mut StdRng::seed_from_u64(seed));
            for real in ["jane", "doe", "1980", "1111 1111", "*1111", "0532013000", "555-0100", "5550100", "482913"] {
                assert!(!saved.to_string().to_lowercase().contains(real), "{real} in {saved}");
            }
            let again = Vault::default();
            again.keep(Entry::secret("pin", saved["result"]["pin"].to_string().into(), REDACTED.into()));
            let restored = again.protect_text(saved["say"].as_str().unwrap(), &detector);
            assert_eq!(show_tokens(restored.as_stored()), show_tokens(stored.as_stored()), "{saved}");
            let mask = saved["reply"].as_str().unwrap().trim_start_matches("Card ").trim_end_matches('.');
            assert!(again.show(restored.as_stored()).contains(mask), "{saved}");
        }
    }
}
