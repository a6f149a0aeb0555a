//! The embeddings of articles' sentences. A passage is as close to a question as its closest sentence is.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Article;
use crate::intent::{DIMENSIONS, wordings};
use crate::{Embedder, EmbeddingModel, IntentText};

/// A part of a unit vector is stored as a signed byte, in steps of 1/300. Hardly any part is over 0.42.
const STEPS: f32 = 300.0;

/// Intents share these equally. They are embedded each time that a project loads.
const MOST_REQUESTS: usize = 500;

type Question = [i16; DIMENSIONS];

fn quantised(embedder: &Embedder, text: &str) -> Vec<u8> {
    embedder.embed(text).iter().map(|part| ((part * STEPS).round() as i8).cast_unsigned()).collect()
}

impl Article {
    /// Names what [`Article::embed`] gives, so that it can be stored and used again while the text stays the same.
    pub fn embedding_key(&self, model: EmbeddingModel) -> Vec<u8> {
        let mut digest = Sha256::new_with_prefix(model.fingerprint()).chain_update(STEPS.to_le_bytes());
        for sentence in self.sentences_in_context() {
            digest.update([0]);
            digest.update(sentence);
        }
        digest.finalize().to_vec()
    }

    /// Takes some milliseconds for each sentence.
    pub fn embed(&self, embedder: &Embedder) -> Vec<u8> {
        self.sentences_in_context().flat_map(|sentence| quantised(embedder, &sentence)).collect()
    }

    pub fn embedding_bytes(&self) -> usize {
        DIMENSIONS * self.passages.iter().map(|passage| passage.sentences.len()).sum::<usize>()
    }

    fn sentences_in_context(&self) -> impl Iterator<Item = String> {
        self.passages.iter().flat_map(|passage| {
            let in_context =
                |range: &std::ops::Range<usize>| format!("{}: {}", passage.context, passage.text[range.clone()].trim());
            passage.sentences.iter().map(in_context)
        })
    }
}

pub(super) struct Meanings {
    embedder: Arc<Embedder>,
    /// Each sentence's vector, in order.
    vectors: Vec<u8>,
    /// For each passage.
    sentence_counts: Vec<usize>,
    /// A vector for each way in which the author put an intent.
    requests: Vec<u8>,
}

impl Meanings {
    pub fn new(embedder: Arc<Embedder>, articles: &[Article], vectors: Vec<Vec<u8>>) -> Meanings {
        let passages = articles.iter().flat_map(|article| &article.passages);
        let sentence_counts = passages.map(|passage| passage.sentences.len()).collect();
        Meanings { embedder, vectors: vectors.concat(), sentence_counts, requests: Vec::new() }
    }

    pub fn add_requests(&mut self, intents: &[IntentText]) {
        let share = MOST_REQUESTS.div_ceil(intents.len().max(1));
        let texts = intents.iter().flat_map(|intent| wordings(intent).into_iter().take(share)).take(MOST_REQUESTS);
        self.requests.extend(texts.flat_map(|text| quantised(&self.embedder, &text)));
    }

    pub fn embed_question(&self, text: &str) -> Question {
        let vector = quantised(&self.embedder, text);
        std::array::from_fn(|at| vector[at].cast_signed().into())
    }

    pub fn closest_request(&self, question: &Question) -> f32 {
        closest(question, self.requests.as_chunks().0.iter())
    }

    /// For each passage, the cosine between the question and its closest sentence.
    pub fn scores(&self, question: &Question) -> impl Iterator<Item = f32> {
        let mut sentences = self.vectors.as_chunks::<DIMENSIONS>().0.iter();
        self.sentence_counts.iter().map(move |count| closest(question, sentences.by_ref().take(*count)))
    }
}

fn closest<'a>(question: &Question, sentences: impl Iterator<Item = &'a [u8; DIMENSIONS]>) -> f32 {
    sentences.map(|sentence| dot(question, sentence)).max().unwrap_or(0) as f32 / (STEPS * STEPS)
}

fn dot(question: &Question, sentence: &[u8; DIMENSIONS]) -> i32 {
    question.iter().zip(sentence).map(|(a, b)| i32::from(*a) * i32::from(b.cast_signed())).sum()
}
