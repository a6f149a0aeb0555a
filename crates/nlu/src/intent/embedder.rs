//! Turns a text into a unit vector with a sentence-embedding model.

use std::error::Error;

use nalgebra::{DMatrix, DVector};
use rten::{Model, ModelOptions, NodeId};
use rten_tensor::NdTensor;
use tokenizers::Tokenizer;

use super::actions;
use super::onnx::make_weights_signed;
use crate::language::primary_subtag;

type Failure = Box<dyn Error + Send + Sync>;

/// The length of both models' vectors.
pub(super) const DIMENSIONS: usize = 384;
/// Small talk and vague requests, which every classifier learns as "none of my intents".
const BACKGROUND: &str = include_str!("background.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmbeddingModel {
    /// all-MiniLM-L6-v2
    English,
    /// paraphrase-multilingual-MiniLM-L12-v2
    Multilingual,
}

impl EmbeddingModel {
    /// From BCP 47 tags. None at all means English.
    pub fn for_languages<'a>(tags: impl IntoIterator<Item = &'a str>) -> EmbeddingModel {
        let is_english = |tag| primary_subtag(tag).eq_ignore_ascii_case("en");
        if tags.into_iter().all(is_english) { EmbeddingModel::English } else { EmbeddingModel::Multilingual }
    }
}

pub struct Embedder {
    pub(super) kind: EmbeddingModel,
    model: Model,
    tokenizer: Tokenizer,
    /// Token ids, attention mask and token types.
    inputs: [NodeId; 3],
    pub(super) actions: actions::Probe,
    pub(super) background: Vec<(&'static str, DVector<f32>)>,
}

impl Embedder {
    /// From the model's ONNX file and its `tokenizer.json`, whose truncation bounds the input.
    pub fn new(kind: EmbeddingModel, mut onnx: Vec<u8>, tokenizer: &[u8]) -> Result<Embedder, Failure> {
        make_weights_signed(&mut onnx).ok_or("the ONNX file's weights are not in a known form")?;
        let model = ModelOptions::with_all_ops().prepack_weights(true).load(onnx)?;
        let mut tokenizer = Tokenizer::from_bytes(tokenizer)?;
        tokenizer.with_padding(None);
        let inputs = [model.node_id("input_ids")?, model.node_id("attention_mask")?, model.node_id("token_type_ids")?];
        let actions = actions::Probe::of(kind);
        let mut embedder = Embedder { kind, model, tokenizer, inputs, actions, background: Vec::new() };
        embedder.background =
            BACKGROUND.lines().map(|text| Ok((text, embedder.run(text)?))).collect::<Result<_, Failure>>()?;
        Ok(embedder)
    }

    /// The content of this model's `actions-*.bin`. It embeds some thousands of sentences.
    pub fn train_actions(&self) -> Vec<u8> {
        actions::train(|text| self.embed(text))
    }

    pub(super) fn embed(&self, text: &str) -> DVector<f32> {
        self.run(text).expect("the model ran when it was loaded, and every text has tokens within its limit")
    }

    fn run(&self, text: &str) -> Result<DVector<f32>, Failure> {
        let ids: Vec<i32> = self.tokenizer.encode_fast(text, true)?.get_ids().iter().map(|id| *id as i32).collect();
        let tokens = ids.len();
        let shape = [1, tokens];
        let tensors = [NdTensor::from_data(shape, ids), NdTensor::full(shape, 1), NdTensor::zeros(shape)];
        let inputs = self.inputs.into_iter().zip(tensors.map(Into::into)).collect();
        let [states] = self.model.run_n(inputs, [self.model.output_ids()[0]], None)?;
        let states: NdTensor<f32, 3> = states.try_into()?;
        let states = DMatrix::from_vec(DIMENSIONS, tokens, states.into_data());
        // The marks at the start and the end make all short texts look alike.
        let words = if tokens > 2 { 1..tokens - 1 } else { 0..tokens };
        Ok(states.columns_range(words).column_sum().normalize())
    }
}

#[cfg(test)]
mod tests {
    use super::EmbeddingModel::{self, English, Multilingual};

    #[test]
    fn any_language_but_english_needs_the_multilingual_model() {
        let cases: [(&[&str], _); 4] =
            [(&[], English), (&["en", "EN-gb"], English), (&["en", "de"], Multilingual), (&["enm"], Multilingual)];
        for (tags, model) in cases {
            assert_eq!(EmbeddingModel::for_languages(tags.iter().copied()), model, "{tags:?}");
        }
    }
}
