//! The texts that an intent is learned from.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::IntentText;
use crate::text::{fold, name_as_words, pattern};

/// Descriptions speak about the customer, and messages do not.
static NARRATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(the \w+|(customer|user|caller)s?) ((is )?(wants?|needs?|asks?|asking|would like)( to| for| about| help with)? )?",
    )
});

/// The distinct ways in which the author put an intent. Its [`headings`] come first.
pub(crate) fn wordings(intent: &IntentText) -> Vec<String> {
    const MOST_LISTED: usize = 8;
    let told = NARRATOR.replace(&intent.description, "");
    let listed = told.split(',').take(MOST_LISTED).map(|item| item.trim().trim_start_matches("or ").to_owned());
    let all = distinct(headings(intent).into_iter().chain(intent.examples.iter().cloned()).chain(listed));
    if all.is_empty() { vec![String::new()] } else { all }
}

/// The wordings that speak for the whole intent: its description and its name.
pub(super) fn headings(intent: &IntentText) -> Vec<String> {
    let told = NARRATOR.replace(&intent.description, "").into_owned();
    distinct([intent.description.clone(), told, name_as_words(&intent.name)].into_iter())
}

fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::from([String::new()]);
    texts.filter(|text| seen.insert(fold(text.trim()))).collect()
}
