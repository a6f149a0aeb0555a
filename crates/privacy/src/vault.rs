//! One conversation's protected values.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{Piece, Text, Token, any_string, map_strings, pieces, rewrite};
use crate::{Detector, Found, KeyHint};

pub const REDACTED: &str = "[REDACTED]";
/// A short text can name a long value many times. Past every other limit, its tokens are left closed.
const MOST_OPENED_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The kind of value, or the name of the sensitive field.
    pub label: String,
    pub value: Value,
    /// What the user sees in its place. `None` restores the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// Erased when its agent finishes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
}

impl Entry {
    pub fn detected(kind: &str, value: Value) -> Entry {
        let shown = match kind {
            "card" => Some(format!("****{}", last_digits(&plain_text(&value), 4))),
            "credential" => Some(REDACTED.into()),
            _ => None,
        };
        Entry { label: kind.into(), value, shown, sensitive: false, transient: false }
    }

    pub fn secret(label: &str, value: Value, shown: String) -> Entry {
        Entry { label: label.into(), value, shown: Some(shown), sensitive: true, transient: false }
    }

    pub fn text(&self) -> Cow<'_, str> {
        plain_text(&self.value)
    }

    fn identity(&self) -> blake3::Hash {
        blake3::hash(&serde_json::to_vec(self).unwrap_or_default())
    }
}

fn plain_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

fn last_digits(text: &str, count: usize) -> String {
    let digits: Vec<char> = text.chars().filter(|c| c.is_numeric()).collect();
    digits[digits.len().saturating_sub(count)..].iter().collect()
}

/// A stored value with the entries that it refers to, so that it can move to another conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Portable {
    pub value: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub entries: BTreeMap<u32, Entry>,
}

#[derive(Default)]
struct Contents {
    entries: BTreeMap<u32, Entry>,
    ids: HashMap<blake3::Hash, u32>,
    /// Sensitive values that are looked for in later text, by id: each as it is, then in its other forms.
    secrets: BTreeMap<u32, Vec<String>>,
    /// The ids of those that are too common to look for, by their field's name.
    common: HashMap<String, Vec<u32>>,
    bytes: usize,
    last_id: u32,
    committed_id: u32,
    erased: Vec<u32>,
}

/// Parallel branches of a turn share one vault, so it locks for itself.
#[derive(Default)]
pub struct Vault(Mutex<Contents>);

impl Vault {
    /// `last_id` is the highest id ever given out, so that an erased entry's is never used again.
    pub fn restore(entries: impl IntoIterator<Item = (u32, Entry)>, last_id: u32) -> Vault {
        let mut contents = Contents { last_id, committed_id: last_id, ..Contents::default() };
        entries.into_iter().for_each(|(id, entry)| contents.insert(id, entry));
        Vault(contents.into())
    }

    pub fn last_id(&self) -> u32 {
        self.0.lock().last_id
    }

    /// One value has one token.
    pub fn keep(&self, entry: Entry) -> Text {
        let known = self.0.lock().ids.get(&entry.identity()).copied();
        match known {
            Some(id) => Token { label: &entry.label, id, sensitive: entry.sensitive }.into(),
            None => self.keep_apart(entry),
        }
    }

    /// A token of its own, which does not reveal that the value was seen before.
    pub fn keep_apart(&self, entry: Entry) -> Text {
        let mut contents = self.0.lock();
        contents.last_id += 1;
        let id = contents.last_id;
        let text = Token { label: &entry.label, id, sensitive: entry.sensitive }.into();
        contents.insert(id, entry);
        text
    }

    pub fn protects(&self, value: &Value) -> bool {
        let text = plain_text(value);
        self.0.lock().entries.values().any(|entry| entry.text().contains(&*text))
    }

    pub fn entry(&self, id: u32) -> Option<Entry> {
        self.0.lock().entries.get(&id).cloned()
    }

    /// What the detector finds, and exact copies of the conversation's sensitive values.
    pub fn find(&self, text: &str, detector: &Detector) -> Vec<Found> {
        let mut found = Vec::new();
        let mut lowered = None;
        let contents = self.0.lock();
        let sought = contents.secrets.iter().flat_map(|(id, forms)| {
            forms.iter().enumerate().map(move |(place, form)| (form, (place == 0).then_some(*id)))
        });
        for (secret, copy_of) in sought {
            let ranges = lowered
                .get_or_insert_with(|| lowered_in_place(text))
                .match_indices(secret)
                .map(|(start, _)| start..start + secret.len());
            let alone = |range: &std::ops::Range<usize>| {
                !text[..range.start].ends_with(char::is_alphanumeric)
                    && !text[range.end..].starts_with(char::is_alphanumeric)
            };
            let kind = if copy_of.is_some() { "secret" } else { "value" };
            found.extend(ranges.filter(alone).map(|range| Found { kind: kind.into(), range, copy_of }));
        }
        found.extend(detector.find(text));
        Found::without_overlaps(found)
    }

    /// The plain text, and all that is protected in it: what has a token now, and what [`Vault::find`] finds.
    pub fn reopen(&self, stored: &str, detector: &Detector) -> (String, Vec<Found>) {
        let mut spans = Vec::new();
        let plain = rewrite(stored, |token, out| {
            let start = out.len();
            out.extend(self.0.lock().entries.get(&token.id).filter(|_| start < MOST_OPENED_BYTES).map(Entry::text));
            let span = Found { kind: token.label.to_owned().into(), range: start..out.len(), copy_of: Some(token.id) };
            spans.extend((start < out.len()).then_some(span));
        });
        spans.extend(self.find(&plain, detector));
        (plain.into(), Found::without_overlaps(spans))
    }

    /// Whether a known sensitive value has a space in it, and so may straddle words in a stream.
    pub fn has_spaced_secret(&self) -> bool {
        self.0.lock().secrets.values().flatten().any(|secret| secret.contains(char::is_whitespace))
    }

    pub fn entry_for(&self, text: &str, found: &Found) -> Entry {
        let copied = found.copy_of.and_then(|id| self.entry(id));
        copied.unwrap_or_else(|| Entry::detected(&found.kind, text[found.range.clone()].into()))
    }

    /// `text` with each span, in order, swapped for a token.
    pub fn swap(&self, text: &str, spans: &[Found]) -> Text {
        let (mut stored, mut copied) = (Text::default(), 0);
        for found in spans {
            stored.push_literal(&text[copied..found.range.start]);
            stored.push(&self.keep(self.entry_for(text, found)));
            copied = found.range.end;
        }
        stored.push_literal(&text[copied..]);
        stored
    }

    pub fn protect_text(&self, text: &str, detector: &Detector) -> Text {
        self.swap(text, &self.find(text, detector))
    }

    /// A sensitive value that comes back as a number, or under its own name, where no search of text would find it.
    fn echoed(&self, key: &str, value: &Value) -> Option<Entry> {
        let contents = self.0.lock();
        let mut by_name = contents.common.get(key).into_iter().flatten().filter_map(|id| contents.entries.get(id));
        let by_digits = || {
            let digits = value.as_number().filter(|_| !contents.secrets.is_empty())?.to_string();
            contents.entries.get(contents.secrets.iter().find(|(_, forms)| forms.contains(&digits))?.0)
        };
        let entry = by_name.find(|entry| entry.value == *value).or_else(by_digits)?;
        Some(Entry { value: value.clone(), ..entry.clone() })
    }

    /// A plain value in stored form. A key such as `password` or `phone` says what its value is.
    pub fn protect(&self, value: &Value, detector: &Detector) -> Value {
        match value {
            Value::String(text) => self.protect_text(text, detector).into(),
            Value::Array(items) => items.iter().map(|item| self.protect(item, detector)).collect(),
            Value::Object(entries) => {
                let entry = |(key, value): (&String, &Value)| {
                    let named = match detector.kind_of_key("", key, value) {
                        KeyHint::Kind(kind) => Some(kind),
                        KeyHint::NotPersonal | KeyHint::Unknown => None,
                    }
                    .map(|kind| Entry::detected(kind, value.clone()))
                    .or_else(|| self.echoed(key, value))
                    .map(|entry| self.keep(entry).into());
                    (
                        self.protect_text(key, detector).into_stored(),
                        named.unwrap_or_else(|| self.protect(value, detector)),
                    )
                };
                entries.iter().map(entry).collect()
            }
            Value::Number(number) if detector.is_card_number(number) => {
                self.keep(Entry::detected("card", value.clone())).into()
            }
            other => other.clone(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.lock().bytes
    }

    /// About the memory that it takes.
    pub fn footprint(&self) -> usize {
        const ENTRY_BYTES: usize = 256;
        let contents = self.0.lock();
        contents.bytes + ENTRY_BYTES * contents.entries.len()
    }

    /// What opening the text's tokens would add to it.
    pub fn bytes_behind_text(&self, stored: &str) -> usize {
        let size = |piece| match piece {
            Piece::Token(token) => self.0.lock().entries.get(&token.id).map_or(0, |entry| entry.text().len()),
            Piece::Literal(_) => 0,
        };
        pieces(stored).map(size).sum()
    }

    pub fn bytes_behind(&self, stored: &Value) -> usize {
        let mut bytes = 0;
        any_string(stored, &mut |text| {
            bytes += self.bytes_behind_text(text);
            false
        });
        bytes
    }

    pub fn open_text<'a>(&self, stored: &'a str) -> Cow<'a, str> {
        if self.bytes_behind_text(stored) > MOST_OPENED_BYTES {
            return stored.into();
        }
        rewrite(stored, |token, out| out.extend(self.0.lock().entries.get(&token.id).map(Entry::text)))
    }

    /// The real value. A string that is one token gives that entry's value, with its type.
    pub fn open(&self, stored: &Value) -> Value {
        if self.bytes_behind(stored) > MOST_OPENED_BYTES {
            return stored.clone();
        }
        map_strings(stored, &mut |text| {
            let mut parts = pieces(text);
            match (parts.next(), parts.next()) {
                (Some(Piece::Token(token)), None) => self.entry(token.id).map(|entry| entry.value).into(),
                _ => self.open_text(text).into(),
            }
        })
    }

    /// What the conversation's user sees: their own values, with cards and sensitive fields masked.
    pub fn show<'a>(&self, stored: &'a str) -> Cow<'a, str> {
        rewrite(stored, |token, out| match self.0.lock().entries.get(&token.id) {
            Some(Entry { shown: Some(shown), .. }) => *out += shown,
            Some(entry) if out.len() < MOST_OPENED_BYTES => *out += &entry.text(),
            _ => *out += REDACTED,
        })
    }

    pub fn export(&self, stored: &Value) -> Portable {
        let mut entries = BTreeMap::new();
        any_string(stored, &mut |text| {
            rewrite(text, |token, _| entries.extend(self.entry(token.id).map(|entry| (token.id, entry))));
            false
        });
        Portable { value: stored.clone(), entries }
    }

    pub fn import(&self, portable: &Portable) -> Value {
        map_strings(&portable.value, &mut |stored| {
            let mut text = Text::default();
            for piece in pieces(stored) {
                match piece {
                    Piece::Literal(literal) => text.push_literal(literal),
                    Piece::Token(token) => portable
                        .entries
                        .get(&token.id)
                        .into_iter()
                        .for_each(|entry| text.push(&self.keep(entry.clone()))),
                }
            }
            text.into()
        })
    }

    /// Erases the transient entries whose label is `due`, and gives them.
    pub fn erase_transient(&self, due: impl Fn(&str) -> bool) -> Vec<Entry> {
        let mut contents = self.0.lock();
        let ids = contents.entries.iter().filter(|(_, entry)| entry.transient && due(&entry.label));
        let (ids, entries): (Vec<u32>, _) = ids.map(|(id, entry)| (*id, entry.clone())).unzip();
        for id in ids {
            contents.remove(id);
            contents.erased.push(id);
        }
        entries
    }

    /// The entries added and the ids erased since the last commit.
    pub fn changes(&self) -> (Vec<(u32, Entry)>, Vec<u32>) {
        let contents = self.0.lock();
        let added = contents.entries.range(contents.committed_id + 1..).map(|(id, entry)| (*id, entry.clone()));
        (added.collect(), contents.erased.clone())
    }

    pub fn commit(&self) {
        let mut contents = self.0.lock();
        contents.committed_id = contents.last_id;
        contents.erased.clear();
    }

    /// Undoes an attempt at a turn. False if it erased something, which only a reload brings back.
    pub fn roll_back(&self) -> bool {
        let mut contents = self.0.lock();
        (contents.committed_id + 1..=contents.last_id).for_each(|id| contents.remove(id));
        contents.last_id = contents.committed_id;
        contents.erased.is_empty()
    }
}

/// In lower case, with every letter at the offset that it had.
fn lowered_in_place(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c);
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(lower).collect() }
}

/// A secret as given, then as it may be repeated: with no full stop or "my word is", with its digits grouped another
/// way, or as a street without its town.
fn forms_of(secret: String) -> Vec<String> {
    const LONGEST_LEAD_IN: usize = 40;
    const SHORTEST_FORM: usize = 4;
    let bare = secret.trim_matches(|c: char| c.is_whitespace() || ".,!\"'".contains(c));
    let tails = [" is ", "it's ", "its "].into_iter().filter_map(|link| bare.split_once(link));
    let tails = tails
        .filter(|(lead_in, _)| lead_in.len() <= LONGEST_LEAD_IN)
        .map(|(_, tail)| tail.trim_matches([' ', '"', '\'']).to_owned());
    let unspaced = Some(bare.replace([' ', '-'], "")).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let regrouped = unspaced.iter().filter(|digits| digits.len() <= LONGEST_LEAD_IN).flat_map(|digits| {
        [(3, ","), (1, " ")].map(|(size, gap)| {
            Vec::from_iter(digits.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy)).join(gap)
        })
    });
    let street = bare.split_once(", ").map(|(street, _)| street.to_owned());
    let street = street.filter(|street| street.contains(' ') && street.contains(char::is_numeric));
    let others = tails.chain([bare.to_owned()]).chain(unspaced.clone()).chain(regrouped).chain(street);
    let others: Vec<String> = others.filter(|form| form.len() >= SHORTEST_FORM && *form != secret).collect();
    [vec![secret], others].concat()
}

impl Contents {
    fn insert(&mut self, id: u32, entry: Entry) {
        /// Shorter values, such as "no" or "12", occur in ordinary text.
        const SHORTEST_SOUGHT: usize = 3;
        const MOST_SOUGHT: usize = 256;
        self.ids.entry(entry.identity()).or_insert(id);
        if entry.sensitive && !entry.label.starts_with('_') {
            if entry.value.is_boolean() || entry.text().trim().len() < SHORTEST_SOUGHT {
                self.common.entry(entry.label.clone()).or_default().push(id);
            } else {
                self.secrets.insert(id, forms_of(lowered_in_place(entry.text().trim())));
            }
            if self.secrets.len() > MOST_SOUGHT {
                self.secrets.pop_first();
            }
        }
        self.bytes += entry.text().len();
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, id: u32) {
        if let Some(identity) = self
            .entries
            .remove(&id)
            .inspect(|entry| self.bytes -= entry.text().len())
            .map(|entry| entry.identity())
            .filter(|identity| self.ids.get(identity) == Some(&id))
        {
            self.ids.remove(&identity);
        }
        self.secrets.remove(&id);
    }
}
