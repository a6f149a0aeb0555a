//! Classifies intents and reads typed values from a message, in process. Knows nothing of ABL or conversations.

pub mod acts;
mod intent;
mod language;
pub mod learned;
pub mod speech;
pub mod tagger;
mod text;
pub mod values;

pub use intent::{Classifier, Embedder, EmbeddingModel, IntentText, Verdict};
pub use language::detect_language;
pub use text::{content_stems, has_phrase, name_as_words};
