//! The lexical stage: which intent's own words a message uses.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::refusals::{declines, declines_in_another_language};
use super::{IntentText, Verdict, likeliest};
use crate::speech;
use crate::text::{content_stems, fold, is_stop_word, name_as_words, pattern, stem, words};

/// How much a stem counts when it is in an intent's name, its description, or one of its examples.
const NAME_WEIGHT: f32 = 1.5;
const DESCRIPTION_WEIGHT: f32 = 1.0;
const EXAMPLE_WEIGHT: f32 = 0.5;
const LIKELY_SCORE: f32 = 0.6;

const DETERMINERS: [&str; 10] = ["a", "an", "the", "my", "our", "their", "his", "her", "this", "that"];

/// "Wants to cancel an order" names an action, and then what it is done to.
static OBJECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)(?:^| to )[a-z]+ (?:{}) (.+)", DETERMINERS.join("|"))));
/// "I don't want it any more" asks for something, though it is put as a refusal.
static NO_LONGER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)any ?more|no longer"));

pub(super) struct Lexicon {
    /// For each stem, the intents that use it and how much it tells them apart.
    evidence: HashMap<String, Vec<(usize, f32)>>,
    names: Vec<Vec<String>>,
    /// What each intent's action is done to, if its description has that form.
    objects: Vec<Vec<String>>,
    /// Each example's words, and its intent unless several have it.
    examples: HashMap<String, Option<usize>>,
}

#[derive(Default)]
pub(super) struct Match {
    pub verdict: Verdict,
    /// The message has every word of the best intent's name.
    pub names_it: bool,
    /// The message has words that the best intent does not.
    pub has_other_words: bool,
    /// One of those comes where a verb would, as "cancel" does in "cancel my payment plan".
    pub has_other_verb: bool,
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
        let object = |intent: &IntentText| OBJECT.captures(&intent.description).map(|found| content_stems(&found[1]));
        let objects = intents.iter().map(|intent| object(intent).unwrap_or_default()).collect();
        let mut examples = HashMap::new();
        for (index, intent) in intents.iter().enumerate() {
            for example in &intent.examples {
                let key = Vec::from_iter(words(&fold(example))).join(" ");
                examples.entry(key).or_insert(Some(index)).take_if(|owner| *owner != index);
            }
        }
        Lexicon { evidence, names, objects, examples }
    }

    /// Each intent's score, and how many of the message's stems it accounts for.
    fn scores(&self, stems: &[String]) -> Vec<(f32, usize)> {
        let mut scores = vec![(0.0, 0); self.names.len()];
        for (intent, weight) in stems.iter().filter_map(|stem| self.evidence.get(stem)).flatten() {
            scores[*intent] = (scores[*intent].0 + weight, scores[*intent].1 + 1);
        }
        scores
    }

    pub fn classify(&self, text: &str) -> Match {
        let folded = fold(text);
        let words: Vec<&str> = words(&folded).collect();
        if let Some(best) = self.examples.get(&words.join(" ")).copied().flatten().filter(|_| !words.is_empty()) {
            let likely = [u16::try_from(best).ok(), None, None];
            let verdict = Verdict { best, confidence: 0.99, clear: true, sure: true, likely };
            return Match { verdict, ..Match::default() };
        }
        let mut stems = Vec::new();
        let mut first_verb = None;
        for (at, word) in words.iter().enumerate().filter(|(_, word)| !is_stop_word(word)) {
            let stem = stem(word);
            if first_verb.is_none() && words.get(at + 1).is_some_and(|next| DETERMINERS.contains(next)) {
                first_verb = Some(stem.clone());
            }
            stems.push(stem);
        }
        stems.sort_unstable();
        stems.dedup();

        let scores = self.scores(&stems);
        let Some(best) = (0..scores.len()).rev().max_by(|a, b| scores[*a].0.total_cmp(&scores[*b].0)) else {
            return Match::default();
        };
        let (score, matched) = scores[best];
        let rivals = scores.iter().enumerate().filter(|(intent, _)| *intent != best);
        let rival = rivals.map(|(_, (score, _))| *score).fold(0.0, f32::max);
        let names_it =
            !self.names[best].is_empty() && self.names[best].iter().all(|stem| stems.binary_search(stem).is_ok());
        let coverage = matched as f32 / stems.len().max(1) as f32;
        let sure = names_it
            && (matched >= 2 || coverage == 1.0)
            && coverage >= 0.4
            && score >= 4.0 * rival
            && !speech::has_negation(text);
        let is_enough = names_it || ((matched >= 2 || coverage >= 0.5) && !self.has_only_the_object(&stems, best));
        let clear = sure || (score >= 0.9 && score >= 1.4 * rival && is_enough);
        let margin = (score - rival) / (score + 1.0);
        let confidence = if sure { 0.85 + 0.14 * margin } else { 0.84 * margin.sqrt() };
        let likely = likeliest(scores.iter().map(|(score, _)| *score), LIKELY_SCORE.max(score / 2.0));
        let verdict = Verdict { best, confidence, clear, sure, likely };
        Match {
            verdict: if score > 0.0 && self.is_declined(text, best) { verdict.declined() } else { verdict },
            names_it,
            has_other_words: coverage < 1.0,
            has_other_verb: first_verb.is_some_and(|verb| !self.is_own(&verb, best)),
        }
    }

    fn is_own(&self, stem: &str, intent: usize) -> bool {
        self.evidence.get(stem).is_some_and(|users| users.iter().any(|(user, _)| *user == intent))
    }

    /// "Where is my order?" shares with "wants to cancel an order" only the thing that it is about.
    fn has_only_the_object(&self, stems: &[String], intent: usize) -> bool {
        stems.iter().filter(|stem| self.is_own(stem, intent)).all(|stem| self.objects[intent].contains(stem))
    }

    /// "I don't want a payment plan" names an intent in order to refuse it.
    pub fn is_declined(&self, text: &str, intent: usize) -> bool {
        let clauses: Vec<&str> = speech::clauses(text).into_iter().map(|clause| &text[clause]).collect();
        if !clauses.iter().any(|clause| declines(clause)) {
            return false;
        }
        let mut is_named = false;
        for clause in &clauses {
            let stems = content_stems(clause);
            if stems.iter().any(|stem| self.is_own(stem, intent)) {
                is_named = true;
                if !declines(clause) || (NO_LONGER.is_match(clause) && self.has_only_the_object(&stems, intent)) {
                    return false;
                }
            }
        }
        // A message in another language than the intent's shares no word with it, whichever clause names it.
        is_named || declines_in_another_language(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_sure_word_for_word_unless_two_intents_have_it() {
        let intent = |name: &str, examples: [&str; 2]| IntentText {
            name: name.into(),
            examples: examples.map(String::from).into(),
            ..IntentText::default()
        };
        let lexicon = Lexicon::new(&[
            intent("cancel_order", ["I don't want it", "my parcel"]),
            intent("order_status", ["where is my order", "my parcel"]),
        ]);
        for (text, sure_of) in
            [("Where is my order?", Some(1)), ("I don’t want it", Some(0)), ("where is my", None), ("my parcel", None)]
        {
            let Match { verdict, .. } = lexicon.classify(text);
            assert_eq!(verdict.sure.then_some(verdict.best), sure_of, "{text}");
        }
    }

    #[test]
    fn words_route_a_request_and_leave_its_neighbours_and_refusals() {
        let intent = |name: &str, description: &str| IntentText {
            name: name.into(),
            description: description.into(),
            ..IntentText::default()
        };
        let lexicon = Lexicon::new(&[
            intent("cancel_order", "The customer wants to cancel an order."),
            intent("Abo_beenden", "Abo beenden"),
            intent("tarjeta", "La tarjeta funciona mal"),
        ]);
        // The message, the intent that is clear, whether it is sure, and the intent that is offered.
        let cases = [
            ("please cancel my order", Some(0), true, Some(0)),
            ("cancel it", Some(0), false, Some(0)),
            ("where is my order?", None, false, Some(0)),
            ("change my order", None, false, Some(0)),
            ("I don't want to cancel my order", None, false, None),
            ("I no longer want to cancel my order", None, false, None),
            ("Abo beenden", Some(1), true, Some(1)),
            ("will Abo nicht beenden", None, false, None),
            ("no funciona la tarjeta que tengo", Some(2), false, Some(2)),
            ("good morning", None, false, None),
        ];
        for (text, clear, sure, offered) in cases {
            let Match { verdict, .. } = lexicon.classify(text);
            let found = (verdict.clear.then_some(verdict.best), verdict.sure, verdict.likely[0]);
            assert_eq!(found, (clear, sure, offered), "{text}");
        }
    }
}
