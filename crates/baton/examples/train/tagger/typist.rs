//! Varies the wording, spelling, punctuation and letter case of a written message.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use crate::templates::Rng;

/// Another word in the place of one of these would change what is right.
const DECISIVE_WORDS: [&str; 8] = ["from", "name", "never", "instead", "rather", "except", "leaving", "address"];

pub struct Typist {
    rng: Rng,
    /// The lexicon's groups of common words that are used alike.
    clusters: Vec<Vec<String>>,
    cluster_of: HashMap<String, usize>,
}

impl Typist {
    pub fn new(crate_dir: &Path) -> io::Result<Typist> {
        let common = |line: &str| {
            line.split(' ').filter(|word| word.starts_with(char::is_lowercase)).map(str::to_owned).collect()
        };
        let clusters: Vec<Vec<String>> =
            fs::read_to_string(crate_dir.join("src/tagger/lexicon/clusters.txt"))?.lines().map(common).collect();
        let members =
            clusters.iter().enumerate().flat_map(|(index, words)| words.iter().map(move |word| (word.clone(), index)));
        let cluster_of = members.collect();
        Ok(Typist { rng: Rng::new(3), clusters, cluster_of })
    }

    /// Misspells or swaps a few words around the value, so that the model copes with wording that no template has.
    fn reword(&mut self, message: &str, field: &str) -> String {
        let mut words = Vec::from_iter(message.split(' ').map(str::to_owned));
        let rate = if words.len() > 3 { *self.rng.pick(&[0.0, 0.1, 0.3]) } else { 0.0 };
        let mut is_in_value = false;
        for word in &mut words {
            is_in_value = (is_in_value || word.contains('[')) && !word.contains(']');
            let is_plain = word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_decisive = DECISIVE_WORDS.contains(&word.as_str()) || field.contains(word.as_str());
            if is_in_value || !is_plain || is_decisive || !self.rng.chance(rate) {
                continue;
            }
            match self.cluster_of.get(word) {
                Some(&cluster) if self.rng.chance(0.8) => word.clone_from(self.rng.pick(&self.clusters[cluster])),
                _ => _ = word.remove(1 + self.rng.below(word.len() - 1)),
            }
        }
        words.join(" ")
    }

    /// The message as someone might really type it. The words of the field's name stay as they are.
    pub fn roughen(&mut self, message: &str, field: &str) -> String {
        let mut text = self.reword(message, field).replace(" ,", ",").replace(" .", ".").replace(" !", "!");
        if text.ends_with(|c: char| c.is_alphanumeric() || c == ']') {
            text += *self.rng.pick(&["", "", "", ".", ".", "!"]);
        }
        if self.rng.chance(0.12) {
            text = without_punctuation(&text);
        }
        match self.rng.below(40) {
            0..9 => text.to_lowercase(),
            9..13 => capitalise(&text.to_lowercase()),
            13 => text.to_uppercase(),
            14 if text.len() < 30 => title_case(&text),
            15..18 => with_value(&text, str::to_lowercase),
            18..21 => with_value(&text, title_case),
            21..23 => with_value(&text, |value| capitalise(&value.to_lowercase())),
            23..27 => text,
            _ => capitalise(&text),
        }
    }
}

/// The value keeps its own.
fn without_punctuation(marked: &str) -> String {
    let mut is_in_value = false;
    let is_kept = |character: &char| {
        is_in_value = *character == '[' || (is_in_value && *character != ']');
        is_in_value || !matches!(character, ',' | '.' | '?' | '!' | '\'')
    };
    marked.chars().filter(is_kept).collect()
}

fn with_value(marked: &str, change: impl Fn(&str) -> String) -> String {
    match marked.find('[').zip(marked.find(']')) {
        Some((open, close)) => [&marked[..open], &change(&marked[open..close]), &marked[close..]].concat(),
        None => marked.to_owned(),
    }
}

fn capitalise(text: &str) -> String {
    let Some((at, letter)) = text.char_indices().find(|(_, character)| character.is_alphanumeric()) else {
        return text.to_owned();
    };
    format!("{}{}{}", &text[..at], letter.to_uppercase(), &text[at + letter.len_utf8()..])
}

pub fn title_case(text: &str) -> String {
    Vec::from_iter(text.split(' ').map(capitalise)).join(" ")
}
