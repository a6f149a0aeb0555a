//! Trains the tagger of names and addresses on the templates in `training/personal`, and on real messages.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::Path;

use baton_nlu::learned::Training;
use baton_nlu::tagger::personal::{self, Lists, Personal};
use serde_json::Value;

use crate::tagger::real::{rows, text_of};
use crate::tagger::typist::Typist;
use crate::tagger::writer::shared_lists;
use crate::templates::{Rng, expand, read_lists};

const MESSAGES: usize = 1_500_000;
/// One chat message in this many is kept from training, for the accuracy command to score.
const HELD_OUT: usize = 4;
/// What a template writes for the characters that are its own syntax.
const ESCAPES: [(char, char); 8] =
    [('⟦', '['), ('⟧', ']'), ('⦅', '('), ('⦆', ')'), ('⦃', '{'), ('⦄', '}'), ('¦', '|'), ('¶', '\n')];

type Templates = HashMap<String, Vec<String>>;

pub fn train(data: &Path, crate_dir: &Path) -> Result<(), Box<dyn Error>> {
    let folder = crate_dir.join("training/personal");
    let mut templates = shared_lists(crate_dir)?;
    let mut listed = Vec::new();
    for (name, list) in Lists::FILES {
        let text = fs::read_to_string(folder.join(format!("lists/{name}.txt")))?;
        listed.extend(text.split_whitespace().map(|word| (word.to_owned(), list)));
        templates.insert(format!("{name}.txt"), text.split_whitespace().map(str::to_owned).collect());
    }
    for file in ["drawn.txt", "values.txt", "sentences.txt", "languages.txt"] {
        templates.extend(read_lists(&folder.join(file))?);
    }
    add_real_messages(data, &mut templates)?;

    let table = Lists::to_bytes(&listed);
    let (mut rng, mut typist) = (Rng::new(4), Typist::new(crate_dir)?);
    let mut training = Training::new(19, 0.1, 1e-4);
    for _ in 0..MESSAGES {
        let marked = match rng.below(4) {
            0 => expand("{printed}", &templates, &mut rng),
            _ => typist.roughen(&expand("{typed}", &templates, &mut rng), ""),
        };
        let (text, values) = unmark(&marked);
        for example in personal::examples(&text, &values, Lists::from_bytes(&table), |share| rng.chance(share)) {
            training.learn(&example);
        }
    }
    fs::write(crate_dir.join("weights/personal-lists.bin"), table)?;
    Ok(fs::write(crate_dir.join("weights/personal.bin"), training.to_bytes())?)
}

/// Real messages become templates, so that each is seen with many names.
fn add_real_messages(data: &Path, templates: &mut Templates) -> Result<(), Box<dyn Error>> {
    let literal = |row: &Value| text_of(row).replace(['(', ')', '{', '}', '|'], " ");
    let (mut named, mut plain, mut renamed) = (Vec::new(), Vec::new(), Vec::new());
    for (_, row) in rows(data, "pii/chat.jsonl")?.iter().enumerate().filter(|(index, _)| index % HELD_OUT != 0) {
        let mut spans = Vec::from_iter(row["spans"].as_array().into_iter().flatten());
        spans.sort_by_key(|span| span["start"].as_u64());
        let name = Vec::from_iter(spans.iter().filter_map(|span| span["value"].as_str())).join(" ");
        let text = literal(row);
        if name.is_empty() {
            plain.push(text);
        } else if text.contains(&name) {
            named.push(text.replacen(&name, &format!("([{name}]|{{full}}|{{full}}|{{someone}})"), 1));
        }
    }
    // Names in these are not labelled, so a message that may hold one is left out.
    let words: HashSet<&String> = templates["words.txt"].iter().collect();
    let given = templates["given-names.txt"].iter().map(|name| name.to_lowercase());
    let given: HashSet<String> = given.filter(|name| !words.contains(name)).collect();
    let requests = [rows(data, "intents/clinc150.messages.jsonl")?, rows(data, "intents/banking77.messages.jsonl")?];
    for text in requests.iter().flatten().map(literal) {
        if text.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| given.contains(word)) {
            continue;
        }
        for (pronoun, person) in [(" me ", " {someone} "), (" my ", " {someone}'s "), (" I ", " {someone} ")] {
            renamed.extend(text.contains(pronoun).then(|| text.replacen(pronoun, person, 1)));
        }
        plain.push(text);
    }
    let lists = [("real with a name", named), ("real", plain), ("real with a name put in", renamed)];
    templates.extend(lists.map(|(name, list)| (name.to_owned(), list)));
    Ok(())
}

/// The text without its marks, and the values that they marked: `[a name]` and `[@an address]`.
fn unmark(marked: &str) -> (String, Vec<(Personal, Range<usize>)>) {
    let (mut text, mut values) = (String::new(), Vec::new());
    let mut open = None;
    for character in marked.chars() {
        match (character, open) {
            ('[', _) => open = Some((Personal::Name, text.len())),
            ('@', Some((_, start))) if start == text.len() => open = Some((Personal::Address, start)),
            (']', _) => values.extend(open.take().map(|(kind, start)| (kind, start..text.len()))),
            _ => text.push(ESCAPES.iter().find(|(escape, _)| *escape == character).map_or(character, |pair| pair.1)),
        }
    }
    (text, values)
}
