//! TF-IDF over runs of four letters, which catches product names and typing slips that the model does not know.

use std::collections::HashMap;

use nalgebra::DVector;

use crate::text::{fold, words};

pub(super) struct Spellings {
    /// For each run, the texts that have it and its weight in each.
    users: HashMap<String, Vec<(usize, f32)>>,
    texts: usize,
}

impl Spellings {
    pub fn of(texts: &[String]) -> Spellings {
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

    pub fn likeness(&self, text: &str) -> DVector<f32> {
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
