//! The names that a conversation has learned, which are protected wherever they come up again.

use std::collections::HashMap;
use std::ops::Range;

use baton_nlu::tagger::personal::is_everyday_word;
use baton_nlu::{fold, is_unspaced};

use crate::{Found, iso_date};

/// These belong to the surname that follows them.
const PARTICLES: [&str; 18] = [
    "van", "von", "der", "den", "de", "del", "della", "di", "da", "do", "dos", "du", "la", "le", "ter", "ten", "al",
    "bin",
];

/// Each part has a token of its own, so that a model can pass a first or a last name alone.
pub(crate) fn parts(name: &str) -> Vec<Range<usize>> {
    let mut parts: Vec<Range<usize>> = Vec::new();
    let mut is_after_particle = false;
    for range in runs(name, |c| !c.is_whitespace() && c != ',') {
        match parts.last_mut() {
            Some(last) if is_after_particle => last.end = range.end,
            _ => parts.push(range.clone()),
        }
        // At the start, only its case tells the "van" of "van Dijk" from the name of "Van Nguyen".
        let word = &name[range.clone()];
        let may_be_particle = range.start > 0 || word.starts_with(char::is_lowercase);
        is_after_particle = may_be_particle && PARTICLES.iter().any(|own| own.eq_ignore_ascii_case(word));
    }
    parts
}

pub(crate) fn runs(text: &str, belongs: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    text.split(move |c| !belongs(c)).filter(|run| !run.is_empty()).map(|run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        start..start + run.len()
    })
}

/// "O'Neil" and "Mary-Jane" are one word each, and "Jane's" is "Jane".
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    const JOINERS: [char; 3] = ['-', '\'', '’'];
    runs(text, |c| (c.is_alphabetic() && !is_unspaced(c)) || JOINERS.contains(&c)).filter_map(|range| {
        let word = text[range.clone()].trim_start_matches(JOINERS);
        let start = range.end - word.len();
        let word = word.trim_end_matches(JOINERS);
        let word = ["'s", "’s"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        (word.chars().nth(1).is_some()).then_some(start..start + word.len())
    })
}

/// By folded word, how many entries hold it.
#[derive(Default)]
pub(crate) struct Names(HashMap<String, usize>);

impl Names {
    fn keys(name: &str) -> impl Iterator<Item = String> {
        let is_alone = !name.contains(' ');
        words(name).map(|range| fold(&name[range])).filter(move |word| is_alone || !PARTICLES.contains(&word.as_str()))
    }

    pub fn add(&mut self, name: &str) {
        Names::keys(name).for_each(|word| *self.0.entry(word).or_default() += 1);
    }

    pub fn remove(&mut self, name: &str) {
        for word in Names::keys(name) {
            let count = self.0.remove(&word).unwrap_or(1) - 1;
            self.0.extend((count > 0).then_some((word, count)));
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Finds known names in the text. `nearby` are those that the detector has just found in it. Text that
    /// `is_of_things`, such as a product's name, keeps its everyday words: "Brown" is a colour there.
    pub fn find(&self, text: &str, nearby: &Names, is_of_things: bool) -> Vec<Found> {
        if self.0.is_empty() && nearby.0.is_empty() {
            return Vec::new();
        }
        let is_known = |range: &Range<usize>| {
            let word = fold(&text[range.clone()]);
            self.0.contains_key(&word) || nearby.0.contains_key(&word)
        };
        let known = Vec::from_iter(words(text).filter(is_known));
        let is_pair = |first: usize| matches!(known.get(first..first + 2), Some([a, b]) if b.start - a.end == 1);
        // Once a customer is called May Brown, "may I", "12 May" and "Brown Leather Boots" must still be readable.
        let is_name = |(at, range): &(usize, &Range<usize>)| {
            let word = &text[(*range).clone()];
            let before = text[..range.start].strip_suffix(' ').and_then(|lead| lead.chars().next_back());
            let after = text[range.end..].strip_prefix(' ').and_then(|rest| rest.chars().next());
            let is_dated =
                before.into_iter().chain(after).any(char::is_numeric) && iso_date(&format!("13 {word} 2000")).is_some();
            let is_written_as_name =
                word.starts_with(char::is_uppercase) && !is_of_things && !after.is_some_and(char::is_uppercase);
            is_pair(*at)
                || at.checked_sub(1).is_some_and(is_pair)
                || (!is_dated && (is_written_as_name || !is_everyday_word(word)))
        };
        let mut chunks =
            runs(text, |c| (c.is_alphanumeric() && !is_unspaced(c)) || "_-'’./:=?&%+#".contains(c)).peekable();
        let mut found: Vec<Found> = Vec::new();
        for (_, range) in known.iter().enumerate().filter(is_name) {
            if found.last().is_some_and(|last| last.range.end >= range.end) {
                continue;
            }
            while chunks.next_if(|chunk| chunk.end <= range.start).is_some() {}
            found.push(match chunks.peek().and_then(|chunk| identifier(text, chunk.clone())) {
                Some(range) => Found { kind: "value".into(), range, copy_of: None },
                None => Found { kind: "name".into(), range: range.clone(), copy_of: None },
            });
        }
        found
    }
}

/// An id or a URL with a name in it, such as `jane_doe_7`, is one token, so that it reaches a tool exactly as it is.
fn identifier(text: &str, chunk: Range<usize>) -> Option<Range<usize>> {
    const LONGEST: usize = 512;
    let whole = Some(&text[chunk.clone()]).filter(|whole| whole.len() <= LONGEST)?;
    let whole = whole.trim_start_matches(|c: char| !c.is_alphanumeric());
    let start = chunk.end - whole.len();
    let whole = whole.trim_end_matches(|c: char| !c.is_alphanumeric());
    whole.contains(|c: char| c.is_numeric() || "_/=.".contains(c)).then_some(start..start + whole.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_into_the_parts_that_a_tool_may_want() {
        for (name, expected) in [
            ("Ana María Ruiz-Vela", "Ana|María|Ruiz-Vela"),
            ("Joost van der Berg", "Joost|van der Berg"),
            ("van Dijk", "van Dijk"),
            ("Van Nguyen", "Van|Nguyen"),
            ("Doe, Jane", "Doe|Jane"),
        ] {
            assert_eq!(Vec::from_iter(parts(name).into_iter().map(|range| &name[range])).join("|"), expected);
        }
    }

    #[test]
    fn a_learned_name_is_found_again_unless_it_is_only_a_word() {
        let mut names = Names::default();
        ["Will", "Price", "April", "Okonjo", "de Souza"].into_iter().for_each(|name| names.add(name));
        for (text, expected) in [
            ("is OKONJO's parcel with okonjo?", "OKONJO|okonjo"),
            ("I will pay that price", ""),
            ("the Price List from 12 April", ""),
            ("ask Will, or will price", "Will|will|price"),
            ("el coche de souza", "souza"),
            ("(id will_okonjo_7). See https://example.org/okonjo.", "will_okonjo_7|https://example.org/okonjo"),
            ("请找okonjo谢谢 okonjos", "okonjo"),
        ] {
            let found = names.find(text, &Names::default(), false);
            assert_eq!(Vec::from_iter(found.into_iter().map(|found| &text[found.range])).join("|"), expected);
        }
        names.remove("Okonjo");
        assert!(names.find("Okonjo", &Names::default(), false).is_empty());
    }
}
