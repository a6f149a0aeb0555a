//! Classifies intents, reads typed values and searches articles, in process. Knows nothing of ABL or conversations.

pub mod acts;
mod intent;
pub mod knowledge;
mod language;
pub mod learned;
pub mod speech;
pub mod tagger;
mod text;
pub mod values;

pub use intent::{Classifier, Embedder, EmbeddingModel, IntentText, Verdict};
pub use language::{detect_language, differ_in_language};
pub use text::{UNSPACED, content_stems, fold, has_phrase, is_unspaced, name_as_words};
