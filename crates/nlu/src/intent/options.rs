//! Which of a question's few options an answer means, from little more than their names.

use std::sync::Arc;

use nalgebra::DVector;

use super::wording::wordings;
use super::{Embedder, EmbeddingModel, IntentText, Verdict, likeliest};

/// The lead must grow with the likeness, since "purple" is very like "blue" and not far behind for "red".
const LEAD_PER_LIKENESS: f32 = 0.2;
/// A match may be this much less like its option than like small talk.
const BACKGROUND_HANDICAP: f32 = 0.1;

pub(super) struct Options {
    embedder: Arc<Embedder>,
    centroids: Vec<DVector<f32>>,
}

impl Options {
    pub fn learn(options: &[IntentText], embedder: &Arc<Embedder>) -> Options {
        let centroid = |option| wordings(option).iter().map(|text| embedder.embed(text)).sum::<DVector<f32>>();
        Options {
            embedder: embedder.clone(),
            centroids: options.iter().map(|option| centroid(option).normalize()).collect(),
        }
    }

    /// A match by meaning alone is never sure, since opposites such as "buy" and "sell" are close in meaning.
    pub fn classify(&self, text: &str) -> Verdict {
        let (least_likeness, least_lead): (f32, f32) = match self.embedder.kind {
            EmbeddingModel::English => (0.25, 0.08),
            EmbeddingModel::Multilingual => (0.35, 0.13),
        };
        let vector = self.embedder.embed(text);
        let likeness = DVector::from_vec(self.centroids.iter().map(|centroid| centroid.dot(&vector)).collect());
        let (best, score) = likeness.argmax();
        let background = self.embedder.background.iter().map(|(_, own)| own.dot(&vector)).fold(0.0, f32::max);
        let least = least_likeness.max(background - BACKGROUND_HANDICAP);

        // The distance to the boundary with a rival, so that options which are alike can still be told apart.
        let lead_over = |rival: usize| {
            (score - likeness[rival]) / self.centroids[best].metric_distance(&self.centroids[rival]).max(0.01)
        };
        let lead = (0..likeness.len()).filter(|rival| *rival != best).map(lead_over).reduce(f32::min);
        // With one option, nothing shows whether the answer is that one or another of its kind.
        let clear = score >= least && lead.is_some_and(|lead| lead >= least_lead + LEAD_PER_LIKENESS * score);
        let strength = score.clamp(0.0, 1.0);
        let confidence = if clear { 0.7 + 0.14 * strength } else { 0.69 * strength };
        Verdict { best, confidence, clear, sure: false, likely: likeliest(likeness.iter().copied(), least) }
    }
}
