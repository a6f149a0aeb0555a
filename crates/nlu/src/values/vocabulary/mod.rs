//! What words mean to the readers of dates, times and numbers. Each language has a table in this folder.
//!
//! A line of a table is a [`Role`], a colon and the phrases that have it. The tables are model-written.

mod role;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use role::{Currency, Event, Period, Role, Thing, Unit};
use text2num::Language;

use super::pieces::Pieces;
use crate::text::stem;

const ENGLISH_TABLE: &str = include_str!("en.txt");

static ENGLISH: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(ENGLISH_TABLE, Language::english()));
static OTHERS: [(&str, LazyLock<Vocabulary>); 6] = [
    ("de", LazyLock::new(|| Vocabulary::over_english(include_str!("de.txt"), Language::german()))),
    ("es", LazyLock::new(|| Vocabulary::over_english(include_str!("es.txt"), Language::spanish()))),
    ("fr", LazyLock::new(|| Vocabulary::over_english(include_str!("fr.txt"), Language::french()))),
    ("it", LazyLock::new(|| Vocabulary::over_english(include_str!("it.txt"), Language::italian()))),
    ("nl", LazyLock::new(|| Vocabulary::over_english(include_str!("nl.txt"), Language::dutch()))),
    ("pt", LazyLock::new(|| Vocabulary::over_english(include_str!("pt.txt"), Language::portugese()))),
];

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub roles: Vec<Role>,
    pub starts_a_longer_phrase: bool,
    /// It is in another language's vocabulary only because English is understood everywhere.
    pub is_borrowed: bool,
}

pub(super) struct Vocabulary {
    phrases: HashMap<String, Entry>,
    /// The nouns that can be counted, by the stems that a field's cues use.
    nouns: HashMap<String, Vec<Role>>,
    /// The single words for months, days and parts of a day, among which a typo is looked for.
    calendar_words: Vec<String>,
    pub numbers: Language,
    /// Parts of number words without their accents, and as `numbers` spells them.
    pub accents: Vec<(&'static str, &'static str)>,
    /// The endings of plurals, genders and cases. "ies > y" puts one ending in the place of another.
    pub endings: Vec<&'static str>,
}

impl Vocabulary {
    /// For a BCP 47 tag. English stands in for a language that has no table.
    pub fn of(language: Option<&str>) -> &'static Vocabulary {
        let code = language.and_then(|tag| tag.split(['-', '_']).next()).unwrap_or_default();
        OTHERS.iter().find(|(own, _)| own.eq_ignore_ascii_case(code)).map_or(&ENGLISH, |(_, vocabulary)| vocabulary)
    }

    pub fn english() -> &'static Vocabulary {
        &ENGLISH
    }

    pub fn is_english(&self) -> bool {
        matches!(self.numbers, Language::English(_))
    }

    fn new(table: &'static str, numbers: Language) -> Vocabulary {
        let mut vocabulary = Vocabulary {
            phrases: HashMap::new(),
            nouns: HashMap::new(),
            calendar_words: Vec::new(),
            numbers,
            accents: Vec::new(),
            endings: Vec::new(),
        };
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (name, phrases) = line.split_once(": ").expect("a role and its phrases");
            let phrases = phrases.split(" | ");
            match name {
                "accents" => vocabulary.accents.extend(phrases.filter_map(|pair| pair.split_once(" > "))),
                "endings" => vocabulary.endings.extend(phrases),
                _ => {
                    let role = Role::named(name).expect("a known role");
                    phrases.for_each(|phrase| vocabulary.add(phrase, role));
                }
            }
        }
        vocabulary
    }

    /// English words keep their meaning, unless the language's own table lists them.
    fn over_english(table: &'static str, numbers: Language) -> Vocabulary {
        let mut vocabulary = Vocabulary::new(table, numbers);
        for (phrase, english) in &ENGLISH.phrases {
            let entry = vocabulary.phrases.entry(phrase.clone()).or_default();
            entry.starts_a_longer_phrase |= english.starts_a_longer_phrase;
            if entry.roles.is_empty() {
                entry.roles.clone_from(&english.roles);
                entry.is_borrowed = true;
            }
        }
        for (noun, roles) in &ENGLISH.nouns {
            vocabulary.nouns.entry(noun.clone()).or_insert_with(|| roles.clone());
        }
        vocabulary
    }

    fn add(&mut self, phrase: &str, role: Role) {
        if phrase.contains(['ä', 'ö', 'ü', 'ß']) {
            self.add(&phrase.replace('ä', "ae").replace('ö', "oe").replace('ü', "ue").replace('ß', "ss"), role);
        }
        let pieces = Pieces::of(phrase);
        for end in 1..pieces.list.len() {
            self.phrases.entry(pieces.folded(0..end).into()).or_default().starts_a_longer_phrase = true;
        }
        let folded = pieces.folded(0..pieces.list.len());
        self.phrases.entry(folded.into()).or_default().roles.push(role);
        if role.is_on_the_calendar() && pieces.list.len() == 1 && folded.len() >= 4 {
            self.calendar_words.push(folded.into());
        }
        if matches!(role, Role::Thing(_) | Role::Unit(_)) {
            self.nouns.entry(stem(folded)).or_default().push(role);
        }
    }

    pub fn entry(&self, folded: &str) -> Option<&Entry> {
        self.phrases.get(folded)
    }

    /// Whether one slip would turn a calendar word into this one: "nxt", "Agust".
    pub fn is_a_calendar_typo(&self, folded: &str) -> bool {
        let is_near = |word: &String| {
            let is_alike = word.bytes().next() == folded.bytes().next() && word.len().abs_diff(folded.len()) <= 1;
            is_alike && strsim::osa_distance(word, folded) == 1
        };
        self.calendar_words.iter().any(is_near)
    }

    pub fn roles_of_noun(&self, stem: &str) -> &[Role] {
        self.nouns.get(stem).map_or(&[], Vec::as_slice)
    }
}
