//! The embedding stage. An intent's score averages two estimates: the likeness to its centroid, which needs no
//! examples, and a kernel ridge regression over meaning and spelling, which tells close intents apart.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use nalgebra::{DMatrix, DVector};
use regex::Regex;

use super::{Embedder, IntentText, Verdict, likeliest};
use crate::text::{fold, name_as_words, pattern, words};

const KERNEL_SHARPNESS: f32 = 2.5;
const SPELLING_SHARE: f32 = 0.2;
const RIDGE: f32 = 0.2;
/// Training is cubic in its texts. An intent's examples beyond its share of these shape only its centroid.
pub(super) const MOST_TRAINING_TEXTS: usize = 1500;
/// An intent's examples beyond its share of these count only by their words.
const MOST_EMBEDDED_TEXTS: usize = 30_000;

/// The lead over the nearest rival from which no model is asked.
const SURE_LEAD: f32 = 0.29;
const CLEAR_SCORE: f32 = 0.2;
/// Small talk resembles any short sentence, so a clear match may trail it by this much, or twice if its words agree.
const BACKGROUND_HANDICAP: f32 = 0.11;
const CLEAR_MARGIN: f32 = 0.05;

/// Descriptions speak about the customer, and messages do not.
static NARRATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\s*(the \w+|(customer|user|caller)s?) ((is )?(wants?|needs?|asks?|asking|would like)( to| for| about| help with)? )?",
    )
});

pub(super) struct Meanings {
    embedder: Arc<Embedder>,
    spellings: Spellings,
    /// A column for each training text.
    texts: DMatrix<f32>,
    /// These two have a column for each intent, and a last one for the background.
    weights: DMatrix<f32>,
    centroids: DMatrix<f32>,
}

impl Meanings {
    pub fn learn(intents: &[IntentText], embedder: &Arc<Embedder>) -> Meanings {
        let mut classes: Vec<Vec<(String, DVector<f32>)>> = intents
            .iter()
            .map(|intent| wordings(intent).into_iter().take(MOST_EMBEDDED_TEXTS / intents.len()))
            .map(|texts| texts.map(|text| (text.clone(), embedder.embed(&text))).collect())
            .collect();
        classes.push(embedder.background.iter().map(|(text, vector)| (text.to_string(), vector.clone())).collect());
        let centroids: Vec<DVector<f32>> = classes
            .iter()
            .map(|class| class.iter().map(|(_, vector)| vector).sum::<DVector<f32>>().normalize())
            .collect();

        classes.iter_mut().take(intents.len()).for_each(|class| class.truncate(MOST_TRAINING_TEXTS / intents.len()));
        let labels: Vec<usize> =
            classes.iter().enumerate().flat_map(|(label, class)| vec![label; class.len()]).collect();
        let (texts, vectors): (Vec<String>, Vec<DVector<f32>>) = classes.into_iter().flatten().unzip();
        let mut meanings = Meanings {
            embedder: embedder.clone(),
            spellings: Spellings::of(&texts),
            texts: DMatrix::from_columns(&vectors),
            weights: DMatrix::from_fn(labels.len(), centroids.len(), |text, class| f32::from(labels[text] == class)),
            centroids: DMatrix::from_columns(&centroids),
        };
        let columns: Vec<_> = texts.iter().zip(&vectors).map(|(text, vector)| meanings.kernel(text, vector)).collect();
        let gram = DMatrix::from_columns(&columns) + DMatrix::identity(texts.len(), texts.len()) * RIDGE;
        gram.cholesky().expect("a kernel plus a ridge is positive definite").solve_mut(&mut meanings.weights);
        meanings
    }

    pub fn footprint(intents: &[IntentText]) -> usize {
        const BACKGROUND_BYTES: usize = 96 << 10;
        const VECTOR_BYTES: usize = 384 * 4;
        const SPELLING_BYTES_PER_LETTER: usize = 100;
        let texts =
            intents.iter().flat_map(|intent| wordings(intent).into_iter().take(MOST_TRAINING_TEXTS / intents.len()));
        let of_text = |text: String| VECTOR_BYTES + 4 * intents.len() + SPELLING_BYTES_PER_LETTER * text.len();
        BACKGROUND_BYTES + VECTOR_BYTES * intents.len() + texts.map(of_text).sum::<usize>()
    }

    /// The likeness of a text to each training text.
    fn kernel(&self, text: &str, vector: &DVector<f32>) -> DVector<f32> {
        let meaning =
            self.texts.tr_mul(vector).map(|cosine| (KERNEL_SHARPNESS * cosine).exp_m1() / KERNEL_SHARPNESS.exp_m1());
        meaning.lerp(&self.spellings.likeness(text), SPELLING_SHARE)
    }

    pub fn classify(&self, text: &str, by_words: Verdict) -> Verdict {
        let vector = self.embedder.embed(text);
        let mut scores = (self.weights.tr_mul(&self.kernel(text, &vector)) + self.centroids.tr_mul(&vector)) / 2.0;
        let intents = scores.len() - 1;
        let ((best, score), background) = (scores.rows(0, intents).argmax(), scores[intents]);
        let least = (score / 2.0).max(0.12).max(background - 2.0 * BACKGROUND_HANDICAP);
        let likely = likeliest(scores.iter().copied().take(intents), least);
        scores[best] = 0.0;
        let rival = scores.rows(0, intents).max();

        let lead = (score - 0.7 * rival).min(score - background + SURE_LEAD - 0.1).max(0.0);
        let sure = lead >= SURE_LEAD;
        let words_agree = by_words.clear && by_words.best == best;
        let stands_out = score >= CLEAR_SCORE && score - rival >= CLEAR_MARGIN;
        let trails_by = (background - score) / BACKGROUND_HANDICAP;
        let clear = sure || (stands_out && trails_by < 1.0) || (words_agree && trails_by < 2.0);
        // As in the lexical stage, 0.85 is where sure begins.
        let confidence = match (sure, clear) {
            (true, _) => 0.85 + 0.14 * (2.0 * (lead - SURE_LEAD)).tanh(),
            (_, true) => 0.7 + 0.14 * lead / SURE_LEAD,
            _ => 0.69 * lead / SURE_LEAD,
        };
        Verdict { best, confidence, clear, sure, likely }
    }
}

/// The distinct ways in which the author put an intent.
fn wordings(intent: &IntentText) -> Vec<String> {
    const MOST_LISTED: usize = 8;
    let (name, told) = (name_as_words(&intent.name), NARRATOR.replace(&intent.description, ""));
    let listed = told.split(',').take(MOST_LISTED).map(|item| item.trim().trim_start_matches("or "));
    let all = [&*intent.description, &told, &name]
        .into_iter()
        .chain(intent.examples.iter().map(String::as_str))
        .chain(listed);
    let mut seen = HashSet::from([String::new()]);
    let distinct: Vec<String> = all.filter(|text| seen.insert(fold(text.trim()))).map(String::from).collect();
    if distinct.is_empty() { vec![name] } else { distinct }
}

/// TF-IDF over runs of four letters, which catches product names and typing slips that the model does not know.
struct Spellings {
    /// For each run, the texts that have it and its weight in each.
    users: HashMap<String, Vec<(usize, f32)>>,
    texts: usize,
}

impl Spellings {
    fn of(texts: &[String]) -> Spellings {
        let mut spellings = Spellings { users: HashMap::new(), texts: texts.len() };
        for (index, text) in texts.iter().enumerate() {
            letter_runs(text).into_iter().for_each(|run| spellings.users.entry(run).or_default().push((index, 0.0)));
        }
        let vectors: Vec<_> = texts.iter().map(|text| spellings.vector(text)).collect();
        spellings.users.clear();
        for (index, vector) in vectors.into_iter().enumerate() {
            vector.into_iter().for_each(|(run, weight)| spellings.users.entry(run).or_default().push((index, weight)));
        }
        spellings
    }

    fn vector(&self, text: &str) -> Vec<(String, f32)> {
        let rarity =
            |run: &String| ((self.texts + 1) as f32 / (self.users.get(run).map_or(0, Vec::len) + 1) as f32).ln() + 1.0;
        let runs = letter_runs(text);
        let length = runs.iter().map(|run| rarity(run).powi(2)).sum::<f32>().sqrt();
        runs.into_iter().map(|run| (rarity(&run) / length, run)).map(|(weight, run)| (run, weight)).collect()
    }

    fn likeness(&self, text: &str) -> DVector<f32> {
        let mut likeness = DVector::zeros(self.texts);
        for (run, weight) in self.vector(text) {
            self.users.get(&run).into_iter().flatten().for_each(|(text, theirs)| likeness[*text] += weight * theirs);
        }
        likeness
    }
}

fn letter_runs(text: &str) -> Vec<String> {
    let mut runs = Vec::new();
    for word in words(&fold(text)) {
        let letters: Vec<char> = format!(" {word} ").chars().collect();
        runs.extend(letters.windows(letters.len().min(4)).map(String::from_iter));
    }
    runs.sort_unstable();
    runs.dedup();
    runs
}
