//! One conversation's protected values.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::entry::{last_digits, plain_text};
use crate::names::{self, Names};
use crate::repeats::Repeats;
use crate::secrets::Secrets;
use crate::spellings::{Spellings, iso_date};
use crate::text::{Piece, Text, Token, any_string, map_strings, pieces, rewrite};
use crate::{Entry, Portable, REDACTED};

/// Past this size, tokens are no longer replaced by their values. A short text can hold a long value's token many
/// times.
pub(crate) const MOST_OPENED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Contents {
    pub entries: BTreeMap<u32, Entry>,
    pub secrets: Secrets,
    pub names: Names,
    pub repeats: Repeats,
    spellings: Spellings,
    ids: HashMap<blake3::Hash, u32>,
    bytes: usize,
    last_id: u32,
    committed_id: u32,
    erased: Vec<(u32, Entry)>,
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

    pub(crate) fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock()
    }

    pub fn last_id(&self) -> u32 {
        self.0.lock().last_id
    }

    /// One value has one token. A name has one for each of its parts.
    pub fn keep(&self, entry: Entry) -> Text {
        let Some(name) = entry.value.as_str().filter(|_| entry.kind() == Some("name")) else {
            return self.keep_whole(entry);
        };
        let (mut stored, mut copied) = (Text::default(), 0);
        for part in names::parts(name) {
            stored.push_literal(&name[copied..part.start]);
            stored.push(&self.keep_whole(Entry::detected("name", name[part.clone()].into())));
            copied = part.end;
        }
        stored.push_literal(&name[copied..]);
        stored
    }

    fn keep_whole(&self, entry: Entry) -> Text {
        let mut contents = self.0.lock();
        match contents.ids.get(&entry.identity()) {
            Some(id) => contents.token(*id),
            None => contents.add(entry),
        }
    }

    /// A new token for a sensitive value, even if it has one. Reusing that would reveal that the two values are equal.
    pub fn keep_apart(&self, entry: Entry) -> Text {
        self.0.lock().add(entry)
    }

    /// The token for a birth date as `YYYY-MM-DD`. A model sees only a token, so it cannot convert "3 May 1980" for a
    /// tool itself. `None` for any other text, and for a date in digits, which may be in the tool's own format.
    pub fn as_iso_date(&self, stored: &Text) -> Option<Text> {
        let mut parts = pieces(stored.as_stored());
        let (Some(Piece::Token(token)), None) = (parts.next(), parts.next()) else { return None };
        let entry = self.entry(token.id).filter(|entry| entry.kind() == Some("birth_date"))?;
        let date = iso_date(&entry.text()).filter(|_| entry.text().contains(char::is_alphabetic))?;
        Some(self.keep(Entry { value: date.into(), ..entry }))
    }

    pub fn protects(&self, value: &Value) -> bool {
        let text = plain_text(value);
        self.0.lock().entries.values().any(|entry| entry.text().contains(&*text))
    }

    pub fn entry(&self, id: u32) -> Option<Entry> {
        self.0.lock().entries.get(&id).cloned()
    }

    pub fn entries(&self) -> Vec<(u32, Entry)> {
        self.0.lock().entries.iter().map(|(id, entry)| (*id, entry.clone())).collect()
    }

    /// Since the last commit.
    pub fn erased(&self) -> Vec<Entry> {
        self.0.lock().erased.iter().map(|(_, entry)| entry.clone()).collect()
    }

    /// The sensitive values that this turn has added.
    pub(crate) fn new_secrets(&self) -> Secrets {
        let contents = self.0.lock();
        contents.secrets.only(|id| id > contents.committed_id)
    }

    pub fn has_new_secret(&self) -> bool {
        !self.new_secrets().is_empty()
    }

    /// Whether a known sensitive value has a space in it, and so may straddle words in a stream.
    pub fn has_spaced_secret(&self) -> bool {
        self.0.lock().secrets.has_space()
    }

    /// By id, the last four digits of each card that is not also a sensitive answer.
    pub fn card_endings(&self) -> HashMap<u32, String> {
        let contents = self.0.lock();
        let ending = |entry: &Entry| last_digits(&entry.text(), 4);
        let sensitive = contents.entries.values().filter(|entry| entry.sensitive).map(ending);
        let sensitive = std::collections::HashSet::<String>::from_iter(sensitive);
        let cards = contents.entries.iter().filter(|(_, entry)| entry.kind() == Some("card"));
        cards.map(|(id, card)| (*id, ending(card))).filter(|(_, ending)| !sensitive.contains(ending)).collect()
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
        let due = contents.entries.iter().filter(|(_, entry)| entry.transient && due(&entry.label));
        let due = Vec::from_iter(due.map(|(id, entry)| (*id, entry.clone())));
        due.iter().for_each(|(id, _)| contents.remove(*id));
        contents.erased.extend(due.iter().cloned());
        due.into_iter().map(|(_, entry)| entry).collect()
    }

    /// The entries added and the ids erased since the last commit.
    pub fn changes(&self) -> (Vec<(u32, Entry)>, Vec<u32>) {
        let contents = self.0.lock();
        let added = contents.entries.range(contents.committed_id + 1..).map(|(id, entry)| (*id, entry.clone()));
        (added.collect(), contents.erased.iter().map(|(id, _)| *id).collect())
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

impl Contents {
    fn token(&self, id: u32) -> Text {
        let entry = &self.entries[&id];
        Token { label: &entry.label, id, number: self.spellings.number(id), sensitive: entry.sensitive }.into()
    }

    fn add(&mut self, entry: Entry) -> Text {
        self.last_id += 1;
        self.insert(self.last_id, entry);
        self.token(self.last_id)
    }

    fn insert(&mut self, id: u32, entry: Entry) {
        self.ids.entry(entry.identity()).or_insert(id);
        // A label that starts with `_` marks a whole message, which is not looked for.
        if entry.sensitive && !entry.label.starts_with('_') {
            self.secrets.add(id, &entry);
        }
        match entry.kind() {
            Some("name") => self.names.add(&entry.text()),
            Some(kind) => self.repeats.add(kind, &entry.text()),
            None => {}
        }
        self.spellings.add(id, &entry);
        self.bytes += entry.text().len();
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, id: u32) {
        let Some(entry) = self.entries.remove(&id) else { return };
        if self.ids.get(&entry.identity()) == Some(&id) {
            self.ids.remove(&entry.identity());
        }
        self.secrets.remove(id);
        match entry.kind() {
            Some("name") => self.names.remove(&entry.text()),
            Some(kind) => self.repeats.remove(kind, &entry.text()),
            None => {}
        }
        self.spellings.remove(id, &entry);
        self.bytes -= entry.text().len();
    }
}
