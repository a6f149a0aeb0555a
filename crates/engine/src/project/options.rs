//! Classifiers that match an answer with a field's options by meaning.

use std::collections::HashMap;
use std::sync::Arc;

use baton_abl::program::{Field, Shape};
use baton_abl::{Program, Span};
use baton_nlu::{Classifier, Embedder, IntentText};
use indexmap::IndexMap;

/// With more options than this, the closest in meaning is too likely to be the wrong one.
const MOST_OPTIONS: usize = 24;

/// Numbers, sizes such as "XL" and codes have no meaning to match.
fn has_meanings(field: &Field) -> bool {
    let is_words = |text: &str| text.chars().count() > 2 && !text.contains(char::is_numeric);
    (2..=MOST_OPTIONS).contains(&field.options.len())
        && field.shape == Shape::Single
        && field.secrecy.is_none()
        && field.options.iter().all(|option| is_words(&option.value))
}

/// Each distinct list of options, and the fields that have it.
pub(super) fn lists(program: &Program) -> Vec<(Vec<IntentText>, Vec<Span>)> {
    let mut lists: IndexMap<Vec<(&String, &Vec<String>)>, Vec<Span>> = IndexMap::new();
    for field in program.agents.values().flat_map(|agent| agent.fields()).filter(|field| has_meanings(field)) {
        let options = field.options.iter().map(|option| (&option.value, &option.synonyms)).collect();
        lists.entry(options).or_default().push(field.span);
    }
    let text = |(name, synonyms): (&String, &Vec<String>)| IntentText {
        name: name.clone(),
        examples: synonyms.clone(),
        ..IntentText::default()
    };
    lists.into_iter().map(|(options, spans)| (options.into_iter().map(text).collect(), spans)).collect()
}

pub(super) fn classifiers(program: &Program, embedder: &Arc<Embedder>) -> HashMap<Span, Arc<Classifier>> {
    let mut classifiers = HashMap::new();
    for (options, spans) in lists(program) {
        let classifier = Arc::new(Classifier::of_options(&options, Some(embedder)));
        classifiers.extend(spans.into_iter().map(|span| (span, classifier.clone())));
    }
    classifiers
}
