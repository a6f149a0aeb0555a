//! The lexical stage: which intent's own words a message uses.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{IntentText, Verdict, likeliest};
use crate::speech;
use crate::text::{content_stems, name_as_words};

/// How much a stem counts when it is in an intent's name, its description, or one of its examples.
const NAME_WEIGHT: f32 = 1.5;
const DESCRIPTION_WEIGHT: f32 = 1.0;
const EXAMPLE_WEIGHT: f32 = 0.5;

/// Things to do to an account or an order. Embeddings place them close together, though they exclude one another.
static ACTIONS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    [
        "cancel end stop terminate quit close delete remove",
        "open start create book reserve schedule join",
        "renew extend",
        "change update upgrade downgrade modify edit reschedule",
        "freeze pause suspend block lock",
        "unfreeze unblock unlock resume reactivate",
    ]
    .map(content_stems)
    .into()
});

pub(super) struct Lexicon {
    /// For each stem, the intents that use it and how much it tells them apart.
    evidence: HashMap<String, Vec<(usize, f32)>>,
    names: Vec<Vec<String>>,
}

impl Lexicon {
    pub fn new(intents: &[IntentText]) -> Lexicon {
        let names: Vec<Vec<String>> =
            intents.iter().map(|intent| content_stems(&name_as_words(&intent.name))).collect();
        let mut evidence: HashMap<String, Vec<(usize, f32)>> = HashMap::new();
        for (index, intent) in intents.iter().enumerate() {
            let mut weights: HashMap<String, f32> = HashMap::new();
            for stem in intent.examples.iter().flat_map(|example| content_stems(example)) {
                weights
                    .entry(stem)
                    .and_modify(|weight| *weight = (*weight + EXAMPLE_WEIGHT).min(NAME_WEIGHT))
                    .or_insert(EXAMPLE_WEIGHT);
            }
            weights.extend(content_stems(&intent.description).into_iter().map(|stem| (stem, DESCRIPTION_WEIGHT)));
            weights.extend(names[index].iter().map(|stem| (stem.clone(), NAME_WEIGHT)));
            weights.into_iter().for_each(|(stem, weight)| evidence.entry(stem).or_default().push((index, weight)));
        }
        for users in evidence.values_mut() {
            let total: f32 = users.iter().map(|(_, weight)| weight).sum();
            users.iter_mut().for_each(|(_, weight)| *weight *= (*weight / total).sqrt());
        }
        Lexicon { evidence, names }
    }

    /// Each intent's score, and how many of the message's stems it accounts for.
    pub fn scores(&self, stems: &[String]) -> Vec<(f32, usize)> {
        let mut scores = vec![(0.0, 0); self.names.len()];
        for (intent, weight) in stems.iter().filter_map(|stem| self.evidence.get(stem)).flatten() {
            scores[*intent] = (scores[*intent].0 + weight, scores[*intent].1 + 1);
        }
        scores
    }

    pub fn classify(&self, text: &str) -> Verdict {
        let stems = content_stems(text);
        let scores = self.scores(&stems);
        let Some(best) = (0..scores.len()).rev().max_by(|a, b| scores[*a].0.total_cmp(&scores[*b].0)) else {
            return Verdict::default();
        };
        let (score, matched) = scores[best];
        let rival = scores
            .iter()
            .enumerate()
            .filter(|(intent, _)| *intent != best)
            .map(|(_, (score, _))| *score)
            .fold(0.0, f32::max);
        let names_it =
            !self.names[best].is_empty() && self.names[best].iter().all(|stem| stems.binary_search(stem).is_ok());
        let coverage = matched as f32 / stems.len().max(1) as f32;
        let declined = self.is_declined(text, best);
        let sure = names_it
            && (matched >= 2 || coverage == 1.0)
            && coverage >= 0.4
            && score >= 4.0 * rival
            && !declined
            && !speech::has_negation(text);
        let clear = sure
            || (!declined && score >= 0.9 && score >= 1.4 * rival && (names_it || matched >= 2 || coverage >= 0.5));
        let margin = (score - rival) / (score + 1.0);
        let confidence = if sure { 0.85 + 0.14 * margin } else { 0.84 * margin.sqrt() };
        let likely = likeliest(scores.iter().map(|(score, _)| *score), (score / 2.0).max(0.6));
        Verdict { best, confidence, clear, sure, likely }
    }

    /// "Renew my membership" asks for another action than `cancel_membership` names.
    fn asks_otherwise(&self, stems: &[String], intent: usize) -> bool {
        let has_any = |words: &[String], action: &[String]| action.iter().any(|verb| words.contains(verb));
        let is_its_own =
            |stem: &String| self.evidence.get(stem).is_some_and(|users| users.iter().any(|(user, _)| *user == intent));
        let (named, others): (Vec<_>, Vec<_>) = ACTIONS.iter().partition(|action| has_any(&self.names[intent], action));
        !named.is_empty()
            && !named.iter().any(|action| has_any(stems, action))
            && others.into_iter().flatten().any(|verb| stems.contains(verb) && !is_its_own(verb))
    }

    /// "I don't want a payment plan" names an intent in order to refuse it.
    pub fn is_declined(&self, text: &str, intent: usize) -> bool {
        let names =
            |clause: &str| self.scores(&content_stems(clause)).get(intent).is_some_and(|(score, _)| *score > 0.0);
        let mut naming =
            speech::clauses(text).into_iter().map(|clause| &text[clause]).filter(|clause| names(clause)).peekable();
        (naming.peek().is_some() && naming.all(speech::declines)) || self.asks_otherwise(&content_stems(text), intent)
    }
}
