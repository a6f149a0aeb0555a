//! Sentence templates: `(a|b|)` picks one alternative, and `{name}` picks an entry of the list of that name.

use std::collections::HashMap;
use std::io;
use std::path::Path;

/// SplitMix64. The same seed gives the same numbers on every platform.
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Rng {
        Rng(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        (self.next() as f64) < probability * u64::MAX as f64
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Reads a file in which `== name` starts a list, each other line is an entry, and `# ` starts a line of comment.
pub fn read_lists(path: &Path) -> io::Result<HashMap<String, Vec<String>>> {
    let text = std::fs::read_to_string(path)?;
    let mut lists: HashMap<String, Vec<String>> = HashMap::new();
    let mut name = "";
    for line in text.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix("== ") {
            name = header;
        } else if !(line.is_empty() || line == "#" || line.starts_with("# ")) {
            lists.entry(name.to_owned()).or_default().push(line.to_owned());
        }
    }
    Ok(lists)
}

/// One sentence that the template allows, with single spaces. Panics on a mistake in the template.
pub fn expand(template: &str, lists: &HashMap<String, Vec<String>>, rng: &mut Rng) -> String {
    let mut sentence = String::new();
    let mut rest = template;
    while let Some(open) = rest.find(['(', '{']) {
        sentence += &rest[..open];
        let (alternatives, after) = group(&rest[open..]).unwrap_or_else(|| panic!("unclosed group in `{template}`"));
        let picked = if rest[open..].starts_with('{') {
            let list = lists.get(alternatives[0]).unwrap_or_else(|| panic!("unknown list in `{template}`"));
            rng.pick(list).as_str()
        } else {
            rng.pick(&alternatives)
        };
        // Spaces at the edge of an alternative matter, as in `thanks( a lot|)`.
        sentence += if picked.starts_with(' ') { " " } else { "" };
        sentence += &expand(picked, lists, rng);
        sentence += if picked.ends_with(' ') { " " } else { "" };
        rest = after;
    }
    sentence += rest;
    Vec::from_iter(sentence.split_whitespace()).join(" ")
}

/// The alternatives of the group that `text` starts with, and the text after it.
fn group(text: &str) -> Option<(Vec<&str>, &str)> {
    let mut alternatives = Vec::new();
    let (mut depth, mut start) = (0, 1);
    for (at, character) in text.char_indices() {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth -= 1,
            _ => {}
        }
        if depth == 0 || (depth == 1 && character == '|') {
            alternatives.push(&text[start..at]);
            start = at + 1;
        }
        if depth == 0 {
            return Some((alternatives, &text[start..]));
        }
    }
    None
}
