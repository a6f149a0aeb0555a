//! What a message asks to have done, whatever it is to be done to: cancel it, change it, say where it is.
//!
//! An embedding mostly holds the topic, so "where is my order?" lies close to "cancel my order". A linear probe reads
//! the action from the same vector. It learns from model-written sentences that put each action to the same objects.

use nalgebra::{DMatrix, DVector, SVector};

use super::embedder::{DIMENSIONS, EmbeddingModel};
use super::ridge::{fit, from_bytes};

/// A line for each action: its name, then its sentences, with `{}` for the object.
const SENTENCES: &str = include_str!("actions.txt");
const OBJECTS: &str =
    "order ticket contract booking account delivery licence lesson device loan report meal parcel permit message visit";
const RIDGE: f32 = 3.0;
/// How many times an object alone is taught as asking for nothing.
const BARE_OBJECT_WEIGHT: usize = 5;

pub(super) const ACTIONS: usize = 18;
/// The first this many actions are requests in their own right. The rest also come up in the course of other requests.
const REQUESTS: usize = 12;
/// The first this many can be what an intent is for. The rest, such as "explain", fit an intent for a whole topic.
const PURPOSES: usize = 14;

/// From this strength, an intent is for an action, and not for a topic.
const PURPOSE_STRENGTH: f32 = 0.45;
/// From this strength in any of its wordings, an intent covers an action.
const COVERED_STRENGTH: f32 = 0.4;
/// How far another request must lead the intent's own actions to rule the intent out.
const CONFLICT: f32 = 0.25;

/// How strongly a text asks for each action, from about 0 to about 1.
pub(super) type Strengths = SVector<f32, ACTIONS>;

/// A column of weights for each action.
pub(super) struct Probe(DMatrix<f32>);

impl Probe {
    pub fn of(model: EmbeddingModel) -> Probe {
        let bytes: &[u8; 4 * DIMENSIONS * ACTIONS] = match model {
            EmbeddingModel::English => include_bytes!("../../weights/actions-english.bin"),
            EmbeddingModel::Multilingual => include_bytes!("../../weights/actions-multilingual.bin"),
        };
        Probe(DMatrix::from_iterator(DIMENSIONS, ACTIONS, from_bytes(bytes)))
    }

    pub fn read(&self, vector: &DVector<f32>) -> Strengths {
        Strengths::from_fn(|action, _| self.0.column(action).dot(vector))
    }
}

/// Each sentence, after the index of its action.
pub(super) fn sentences() -> impl Iterator<Item = (usize, &'static str)> {
    SENTENCES.lines().enumerate().flat_map(|(action, line)| {
        let (_, sentences) = line.split_once(": ").expect("a line starts with its action's name");
        sentences.split('|').map(move |sentence| (action, sentence))
    })
}

pub(super) fn train(embed: impl Fn(&str) -> DVector<f32>) -> Vec<u8> {
    let mut vectors = Vec::new();
    let mut labels = Vec::new();
    for object in OBJECTS.split(' ') {
        for (action, sentence) in sentences() {
            vectors.push(embed(&sentence.replace("{}", object)));
            labels.push(Some(action));
        }
        vectors.extend(std::iter::repeat_n(embed(object), BARE_OBJECT_WEIGHT));
        labels.resize(vectors.len(), None);
    }
    let targets = DMatrix::from_fn(labels.len(), ACTIONS, |text, action| f32::from(labels[text] == Some(action)));
    fit(&vectors, &targets, RIDGE)
}

/// The actions that an intent's wordings ask for.
pub(super) struct Purpose {
    covered: Strengths,
    /// False for an intent such as "Questions about deliveries", which takes any action on its topic.
    pub is_for_an_action: bool,
}

impl Purpose {
    /// `headings` are the intent's name and description, and `wordings` has its examples too.
    pub fn of(headings: &[Strengths], wordings: &[Strengths]) -> Purpose {
        let mean = wordings.iter().sum::<Strengths>() / wordings.len() as f32;
        let stated = headings.iter().fold(mean, |most, heading| most.sup(heading));
        let covered = wordings.iter().fold(Strengths::zeros(), |most, wording| most.sup(wording));
        Purpose { covered, is_for_an_action: stated.rows(0, PURPOSES).max() >= PURPOSE_STRENGTH }
    }

    /// The strength of the request that the message and the intent agree on most.
    pub fn shared_with(&self, message: &Strengths) -> f32 {
        message.inf(&self.covered).rows(0, REQUESTS).max()
    }

    /// Whether the message asks for something else. This averages two views of the lead that another request has:
    /// by how much the message exceeds the intent's strengths, and by which actions the intent covers at all.
    pub fn excludes(&self, message: &Strengths) -> bool {
        let by_degree = (message - self.covered).rows(0, REQUESTS).max() - message.inf(&self.covered).max();
        let covered = message.zip_map(&self.covered, |asked, own| if own >= COVERED_STRENGTH { asked } else { 0.0 });
        let by_kind = (message - covered).rows(0, REQUESTS).max() - covered.max();
        self.is_for_an_action && (by_degree + by_kind) / 2.0 > CONFLICT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strengths(actions: &[(&str, f32)]) -> Strengths {
        let strength = |line: &str| actions.iter().find(|(name, _)| line.starts_with(name)).map_or(0.0, |own| own.1);
        Strengths::from_vec(SENTENCES.lines().map(strength).collect())
    }

    #[test]
    fn an_intent_for_an_action_excludes_only_other_requests() {
        let wordings = [strengths(&[("cancel", 0.8)]), strengths(&[("return", 0.6)])];
        let purpose = Purpose::of(&wordings[..1], &wordings);
        let cases: [(&[(&str, f32)], bool); 6] = [
            (&[("status", 0.6)], true),
            (&[("change", 0.9), ("cancel", 0.2)], true),
            (&[("change", 0.5), ("cancel", 0.5)], false),
            (&[("return", 0.9)], false),
            (&[("explain", 0.9)], false),
            (&[], false),
        ];
        for (message, is_excluded) in cases {
            assert_eq!(purpose.excludes(&strengths(message)), is_excluded, "{message:?}");
        }
    }

    #[test]
    fn a_shared_request_is_as_strong_as_its_weaker_side() {
        let wordings = [strengths(&[("cancel", 0.8), ("lost", 0.9)]), strengths(&[("return", 0.6)])];
        let purpose = Purpose::of(&wordings[..1], &wordings);
        for (action, shared) in [("cancel", 0.7), ("return", 0.6), ("pay", 0.0), ("lost", 0.0)] {
            assert_eq!(purpose.shared_with(&strengths(&[(action, 0.7)])), shared, "{action}");
        }
    }

    #[test]
    fn an_intent_for_a_topic_excludes_no_request() {
        let wordings = [strengths(&[("explain", 0.6)]), strengths(&[("status", 0.7)]), strengths(&[("pay", 0.7)])];
        assert!(!Purpose::of(&wordings[..1], &wordings).excludes(&strengths(&[("cancel", 0.9)])));
    }
}
