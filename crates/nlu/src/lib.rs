//! Classifies intents and reads typed values from a message, in process. Knows nothing of ABL or conversations.

pub mod acts;
mod intent;
pub mod learned;
pub mod speech;
pub mod tagger;
mod text;
pub mod values;

pub use intent::{Classifier, Embedder, IntentText, Verdict};
pub use text::{content_stems, has_phrase, name_as_words};
