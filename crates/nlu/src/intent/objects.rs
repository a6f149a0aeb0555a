//! What a request is to be done to: the class in "cancel my class".
//!
//! Two short requests for one action lie close together, whatever their objects. A linear probe marks the object's
//! tokens, so that objects can be compared on their own. It learns from the same sentences as the action probe.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::actions;
use super::embedder::{DIMENSIONS, EmbeddingModel, States};
use super::ridge::{fit, from_bytes};

const OBJECTS: &str = "order|ticket|contract|booking|account|delivery|licence|lesson|device|loan|report|meal|parcel\
    |permit|message|visit|user name|postal code|loyalty card|front door|sofa|policy|newspaper|playlist|bank statement\
    |bicycle|reminder|tax return|coffee|savings plan|shopping list|voucher|printer|train journey|medicine\
    |profile picture|guitar|mortgage|calendar event|heater";
const OBJECTS_PER_SENTENCE: usize = 7;
const RIDGE: f32 = 1.0;
/// A weight for each dimension, and a bias.
const WEIGHTS: usize = DIMENSIONS + 1;

/// From this mark on one of its tokens, a message names an object. "Cancel it" names none.
const NAMED: f32 = 0.5;
/// From this strength of an action that they share, a message may owe its likeness to an intent to the action alone.
const SHARED_ACTION: f32 = 0.5;
/// A token's state takes on some of the verb beside it, so objects look more alike the more the actions agree.
const LIKENESS_PER_SHARED_ACTION: f32 = 0.4;

/// Of a word that the model knows.
const MOST_PIECES: usize = 2;

pub(super) struct Probe(DVector<f32>);

pub(super) struct Object {
    /// The mean state of the marked tokens, as a unit vector.
    meaning: DVector<f32>,
    is_named: bool,
}

impl Probe {
    pub fn of(model: EmbeddingModel) -> Probe {
        let bytes: &[u8; 4 * WEIGHTS] = match model {
            EmbeddingModel::English => include_bytes!("../../weights/objects-english.bin"),
            EmbeddingModel::Multilingual => include_bytes!("../../weights/objects-multilingual.bin"),
        };
        Probe(DVector::from_iterator(WEIGHTS, from_bytes(bytes)))
    }

    pub fn read(&self, states: &States) -> Object {
        let mut marks = inputs(states).tr_mul(&self.0);
        // An unknown word, such as a shop's name or a code, is like no intent's object, and so says nothing.
        let unknown = marks.iter_mut().zip(&states.pieces).filter(|(_, pieces)| **pieces > MOST_PIECES);
        unknown.for_each(|(mark, _)| *mark = 0.0);
        // The floor gives a text with no object the mean of all its tokens.
        let shares = marks.map(|mark| mark.clamp(0.0, 1.0).powi(2) + 1e-4);
        Object { meaning: (unit_columns(&states.last) * shares).normalize(), is_named: marks.max() > NAMED }
    }
}

/// A column for each token. The middle layer knows a word's part in the sentence better than the last does.
fn inputs(states: &States) -> DMatrix<f32> {
    unit_columns(&states.middle).insert_row(DIMENSIONS, 1.0)
}

fn unit_columns(matrix: &DMatrix<f32>) -> DMatrix<f32> {
    let mut matrix = matrix.clone();
    for mut column in matrix.column_iter_mut() {
        column.normalize_mut();
    }
    matrix
}

/// `read` gives a sentence's states, and the bytes of each token.
pub(super) fn train(read: impl Fn(&str) -> (States, Vec<Range<usize>>)) -> Vec<u8> {
    let mut objects = OBJECTS.split('|').cycle();
    let mut tokens = Vec::new();
    let mut targets = Vec::new();
    for (_, sentence) in actions::sentences() {
        let start = sentence.find("{}").expect("a sentence has a place for its object");
        for object in objects.by_ref().take(OBJECTS_PER_SENTENCE) {
            let (states, ranges) = read(&sentence.replace("{}", object));
            tokens.extend(inputs(&states).column_iter().map(|token| token.into_owned()));
            let is_in_object = |token: &Range<usize>| token.end > start && token.start < start + object.len();
            targets.extend(ranges.iter().map(is_in_object).map(f32::from));
        }
    }
    fit(&tokens, &DMatrix::from_vec(targets.len(), 1, targets), RIDGE)
}

/// The objects of an intent's wordings, a column for each.
pub(super) struct Objects(DMatrix<f32>);

impl Objects {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Object>) -> Objects {
        Objects(DMatrix::from_columns(&Vec::from_iter(objects.map(|object| object.meaning.column(0)))))
    }

    /// Whether a message asks for one of the intent's actions, but on another thing.
    pub fn exclude(&self, object: &Object, shared_action: f32, model: EmbeddingModel) -> bool {
        // Any two words are more alike to the multilingual model.
        let least_likeness = match model {
            EmbeddingModel::English => 0.07,
            EmbeddingModel::Multilingual => 0.15,
        };
        let is_unlike =
            self.0.tr_mul(&object.meaning).max() < least_likeness + LIKENESS_PER_SHARED_ACTION * shared_action;
        object.is_named && shared_action > SHARED_ACTION && is_unlike
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_object_is_the_mean_of_the_marked_tokens_or_else_of_all() {
        let axis = |index: usize, rows: usize| DVector::from_fn(rows, |row, _| f32::from(row == index));
        let tokens = |axes: [usize; 2]| DMatrix::from_columns(&axes.map(|index| axis(index, DIMENSIONS)));
        // It marks the tokens whose middle state lies along the first axis.
        let probe = Probe(axis(0, WEIGHTS));
        let half = f32::sqrt(0.5);
        for (middle, is_named, expected) in [([1, 0], true, [0.0, 1.0]), ([1, 2], false, [half, half])] {
            let object = probe.read(&States { last: tokens([0, 1]), middle: tokens(middle), pieces: vec![1, 1] });
            assert_eq!(object.is_named, is_named, "{middle:?}");
            assert!((object.meaning.rows(0, 2) - DVector::from_row_slice(&expected)).norm() < 1e-3, "{middle:?}");
        }
        let spelt_out = States { last: tokens([0, 1]), middle: tokens([1, 0]), pieces: vec![1, MOST_PIECES + 1] };
        assert!(!probe.read(&spelt_out).is_named);
    }

    #[test]
    fn only_a_named_and_unlike_object_of_the_same_action_is_excluded() {
        let object = |meaning: [f32; 3], is_named| Object { meaning: DVector::from_row_slice(&meaning), is_named };
        let own = [object([1.0, 0.0, 0.0], true), object([0.0, 1.0, 0.0], true)];
        let objects = Objects::of(own.iter());
        // The likeness to the second wording's object, whether one is named, and the shared action's strength.
        let cases = [
            (0.1, true, 0.8, true),
            (0.1, false, 0.8, false),
            (0.1, true, 0.1, false),
            (0.3, true, 0.9, true),
            (0.3, true, 0.55, false),
            (0.8, true, 0.9, false),
        ];
        for (likeness, is_named, shared_action, is_excluded) in cases {
            let object = object([0.0, likeness, f32::sqrt(1.0 - likeness * likeness)], is_named);
            let found = objects.exclude(&object, shared_action, EmbeddingModel::English);
            assert_eq!(found, is_excluded, "{likeness} {is_named} {shared_action}");
        }
    }
}
