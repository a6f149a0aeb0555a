//! Scores passages by the words that they share with a question, with Okapi BM25.

use std::collections::HashMap;

use crate::text::{content_stems, fold, is_stop_word, stem, words};

/// BM25's usual constants: how soon a repeated word stops counting, and how much a passage's length counts.
const K1: f32 = 1.2;
const B: f32 = 0.75;

pub(super) struct Bm25 {
    /// For each stem, the passages that have it and how often.
    postings: HashMap<String, Vec<(u32, u32)>>,
    lengths: Vec<f32>,
    average_length: f32,
}

impl Bm25 {
    pub fn new(passages: impl Iterator<Item = String>) -> Bm25 {
        let mut postings: HashMap<String, Vec<(u32, u32)>> = HashMap::new();
        // Stemming is most of the work, and most words come again.
        let mut stems: HashMap<String, String> = HashMap::new();
        let mut lengths = Vec::new();
        for (passage, text) in (0..).zip(passages) {
            let mut length = 0.0;
            for word in words(&fold(&text)).filter(|word| !is_stop_word(word)) {
                let stem = stems.entry(word.into()).or_insert_with(|| stem(word));
                let list = postings.entry(stem.clone()).or_default();
                match list.last_mut() {
                    Some((last, count)) if *last == passage => *count += 1,
                    _ => list.push((passage, 1)),
                }
                length += 1.0;
            }
            lengths.push(length);
        }
        let average_length = lengths.iter().sum::<f32>() / lengths.len() as f32;
        Bm25 { postings, lengths, average_length }
    }

    /// For each passage. One of average length that has each of the question's words once scores 1.
    /// "Where is my order?" has one word, which many passages share, so a question counts as at least one rare word.
    pub fn scores(&self, question: &str) -> Vec<f32> {
        let mut scores = vec![0.0; self.lengths.len()];
        let mut total_rarity = 0.0;
        for stem in content_stems(question) {
            let list = self.postings.get(&stem).map_or(&[][..], Vec::as_slice);
            let rarity = self.rarity(list.len());
            total_rarity += rarity;
            for &(passage, count) in list {
                let (passage, count) = (passage as usize, count as f32);
                let length = 1.0 - B + B * self.lengths[passage] / self.average_length;
                scores[passage] += rarity * count * (K1 + 1.0) / (count + K1 * length);
            }
        }
        let full_score = self.rarity(1).max(total_rarity);
        scores.into_iter().map(|score| score / full_score).collect()
    }

    /// Of a word that this many passages have.
    fn rarity(&self, passages: usize) -> f32 {
        let (all, having) = (self.lengths.len() as f32, passages as f32);
        ((all - having + 0.5) / (having + 0.5)).ln_1p()
    }
}
