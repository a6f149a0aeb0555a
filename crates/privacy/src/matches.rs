//! All the matches of an author's pattern, in linear time.
//!
//! One search may read to the end of the text to rule out a longer match, so `find_iter` is quadratic for a pattern
//! such as `\w+@x|\d`. After a first few matches, each search here sees only as much of the text as it needs.

use std::ops::Range;

use regex::Regex;

const FULL_SEARCHES: usize = 100;
/// How far past a later match a longer one is looked for, at least.
const LOOKAHEAD: usize = 256;

pub fn matches<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut from = 0;
    let all = (0..).map_while(move |count| {
        let window = if count < FULL_SEARCHES { text.len() } else { 2 * LOOKAHEAD };
        let found = next_match(pattern, text, from, window)?;
        from = found.end + usize::from(found.is_empty());
        Some(found)
    });
    all.filter(|found| !found.is_empty())
}

/// Doubles the window until a match ends in its first half.
fn next_match(pattern: &Regex, text: &str, from: usize, mut window: usize) -> Option<Range<usize>> {
    while from <= text.len() {
        let end = text.floor_char_boundary(from + window);
        let found = pattern.find_at(&text[..end], from).map(|found| found.range());
        if end == text.len() || found.as_ref().is_some_and(|found| found.end <= from + window / 2) {
            return found;
        }
        window *= 2;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_find_what_full_searches_do() {
        let long = format!("BEGIN {} END", "é7 ".repeat(900));
        let text = format!("{} {long} EMP-{} tail9", "EMP-12 añejo a@x 5, ".repeat(300), "4".repeat(3_000));
        for source in [r"EMP-\d+", r"\w+@x|\d", r"\b\w+\b", r"\d$|^E|,", r"\d*", r"EMP-12|BEGIN.*?END", "absent"] {
            let pattern = Regex::new(source).unwrap();
            let full = pattern.find_iter(&text).map(|found| found.range()).filter(|found| !found.is_empty());
            assert_eq!(Vec::from_iter(matches(&pattern, &text)), Vec::from_iter(full), "{source}");
        }
    }
}
