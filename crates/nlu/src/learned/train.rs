//! Training by AdaGrad. The same examples in the same order always give the same file.

use super::{Feature, softmax};

pub struct Example {
    pub candidates: Vec<Vec<Feature>>,
    /// The index of the right candidate.
    pub right: usize,
}

pub struct Training {
    weights: Vec<f32>,
    squared_gradients: Vec<f32>,
    rate: f32,
    /// Pulls each weight that an example uses towards zero, so that rare features stay small.
    decay: f32,
}

impl Training {
    /// The file will have `2^bits` bytes, and four more.
    pub fn new(bits: u32, rate: f32, decay: f32) -> Training {
        Training { weights: vec![0.0; 1 << bits], squared_gradients: vec![1e-2; 1 << bits], rate, decay }
    }

    pub fn learn(&mut self, example: &Example) {
        let slots = self.weights.len();
        let score = |features: &Vec<Feature>| features.iter().map(|feature| self.weights[feature.slot(slots)]).sum();
        let mut probabilities: Vec<f32> = example.candidates.iter().map(score).collect();
        softmax(&mut probabilities);
        for (index, (features, probability)) in example.candidates.iter().zip(probabilities).enumerate() {
            let error = probability - f32::from(index == example.right);
            if error.abs() < 1e-4 {
                continue;
            }
            for slot in features.iter().map(|feature| feature.slot(slots)) {
                let gradient = error + self.decay * self.weights[slot];
                self.squared_gradients[slot] += gradient * gradient;
                self.weights[slot] -= self.rate * gradient / self.squared_gradients[slot].sqrt();
            }
        }
    }

    /// The weights file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let scale = self.weights.iter().fold(f32::EPSILON, |most, weight| most.max(weight.abs())) / 127.0;
        let table = self.weights.iter().map(|weight| (weight / scale).round() as i8 as u8);
        scale.to_le_bytes().into_iter().chain(table).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Weights;
    use super::*;

    #[test]
    fn a_trained_file_ranks_the_right_candidate_first() {
        let candidates = |word: &str| Vec::from_iter((0..2).map(|class| vec![Feature::of(word).with_number(class)]));
        let mut training = Training::new(10, 0.5, 0.0);
        for (word, right) in [("yes", 0), ("no", 1)].repeat(20) {
            training.learn(&Example { candidates: candidates(word), right });
        }
        let bytes = training.to_bytes();
        let lead = |word| {
            let scores = Vec::from_iter(candidates(word).into_iter().map(|own| Weights::from_bytes(&bytes).score(own)));
            scores[0] - scores[1]
        };
        assert!(lead("yes") > 2.0 && lead("no") < -2.0 && lead("unseen") == 0.0);
    }
}
