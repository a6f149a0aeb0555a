//! Runs a sentence-embedding model over a text.

use std::error::Error;
use std::ops::Range;
use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};
use rten::{Model, ModelOptions, NodeId};
use rten_tensor::NdTensor;
use sha2::{Digest, Sha256};
use tokenizers::{Encoding, Tokenizer};

use super::onnx::{make_weights_signed, weights_of};
use super::{actions, adapter, objects};
use crate::language::primary_subtag;

type Failure = Box<dyn Error + Send + Sync>;

/// The length of both models' vectors.
pub(crate) const DIMENSIONS: usize = 384;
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

    /// Differs whenever the model's vectors do, so that stored ones are not compared with new ones.
    pub(crate) fn fingerprint(self) -> &'static [u8] {
        static DIGESTS: [OnceLock<[u8; 32]>; 2] = [const { OnceLock::new() }; 2];
        DIGESTS[self as usize].get_or_init(|| Sha256::digest(adapter::bytes(self)).into())
    }

    /// The name of [`States::middle`] in the ONNX graph, which cannot change because the file is pinned.
    fn middle_layer(self) -> &'static str {
        match self {
            EmbeddingModel::English => "/encoder/layer.3/output/LayerNorm/Add_1_output_0",
            EmbeddingModel::Multilingual => "/encoder/layer.8/output/LayerNorm/Add_1_output_0",
        }
    }
}

/// The output of two of the model's layers, with a column for each token.
pub(super) struct States {
    pub last: DMatrix<f32>,
    pub middle: DMatrix<f32>,
    /// For each token, how many tokens its word has. The model spells out a word that it does not know.
    pub pieces: Vec<usize>,
}

impl States {
    /// The text's embedding, a unit vector.
    pub fn meaning(&self) -> DVector<f32> {
        self.last.column_sum().normalize()
    }
}

pub struct Embedder {
    pub(super) kind: EmbeddingModel,
    model: Model,
    tokenizer: Tokenizer,
    /// Token ids, attention mask and token types.
    inputs: [NodeId; 3],
    /// The last layer and the middle one.
    outputs: [NodeId; 2],
    pub(super) actions: actions::Probe,
    pub(super) objects: objects::Probe,
    pub(super) background: Vec<(&'static str, DVector<f32>)>,
}

impl Embedder {
    /// From the model's ONNX file and its `tokenizer.json`, whose truncation bounds the input.
    pub fn new(kind: EmbeddingModel, mut onnx: Vec<u8>, tokenizer: &[u8]) -> Result<Embedder, Failure> {
        make_weights_signed(&mut onnx).ok_or("the ONNX file's weights are not in a known form")?;
        for change in adapter::changes(adapter::bytes(kind)) {
            change.apply(weights_of(&mut onnx, change.name).ok_or("the ONNX file is not the one that Baton pins")?);
        }
        let model = ModelOptions::with_all_ops().prepack_weights(true).load(onnx)?;
        let mut tokenizer = Tokenizer::from_bytes(tokenizer)?;
        tokenizer.with_padding(None);
        let inputs = [model.node_id("input_ids")?, model.node_id("attention_mask")?, model.node_id("token_type_ids")?];
        let outputs = [model.output_ids()[0], model.node_id(kind.middle_layer())?];
        let (actions, objects) = (actions::Probe::of(kind), objects::Probe::of(kind));
        let mut embedder =
            Embedder { kind, model, tokenizer, inputs, outputs, actions, objects, background: Vec::new() };
        embedder.background =
            BACKGROUND.lines().map(|text| Ok((text, embedder.run(text)?.meaning()))).collect::<Result<_, Failure>>()?;
        Ok(embedder)
    }

    /// The content of this model's `actions-*.bin`. It embeds some thousands of sentences.
    pub fn train_actions(&self) -> Vec<u8> {
        actions::train(|text| self.embed(text))
    }

    /// The content of this model's `objects-*.bin`.
    pub fn train_objects(&self) -> Vec<u8> {
        objects::train(|text| {
            let encoding = self.tokenizer.encode(text, true).expect("every text has tokens");
            let offsets = &encoding.get_offsets()[word_tokens(&encoding)];
            (self.states(text), offsets.iter().map(|(start, end)| *start..*end).collect())
        })
    }

    pub fn model(&self) -> EmbeddingModel {
        self.kind
    }

    pub(crate) fn embed(&self, text: &str) -> DVector<f32> {
        self.states(text).meaning()
    }

    pub(super) fn states(&self, text: &str) -> States {
        self.run(text).expect("the model ran when it was loaded, and every text has tokens within its limit")
    }

    fn run(&self, text: &str) -> Result<States, Failure> {
        let encoding = self.tokenizer.encode(text, true)?;
        let ids: Vec<i32> = encoding.get_ids().iter().map(|id| *id as i32).collect();
        let shape = [1, encoding.len()];
        let tensors = [NdTensor::from_data(shape, ids), NdTensor::full(shape, 1), NdTensor::zeros(shape)];
        let inputs = self.inputs.into_iter().zip(tensors.map(Into::into)).collect();
        let [last, middle] = self.model.run_n(inputs, self.outputs, None)?.map(|value| {
            let tensor: NdTensor<f32, 3> = value.try_into()?;
            let all = DMatrix::from_vec(DIMENSIONS, encoding.len(), tensor.into_data());
            Ok::<_, Failure>(all.columns_range(word_tokens(&encoding)).into_owned())
        });
        let words = encoding.get_word_ids()[word_tokens(&encoding)].chunk_by(|a, b| a == b);
        let pieces = words.flat_map(|word| std::iter::repeat_n(word.len(), word.len())).collect();
        Ok(States { last: last?, middle: middle?, pieces })
    }
}

/// The marks at the start and the end make all short texts look alike, so they count only in an empty one.
fn word_tokens(encoding: &Encoding) -> Range<usize> {
    let tokens = encoding.len();
    if tokens > 2 { 1..tokens - 1 } else { 0..tokens }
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
