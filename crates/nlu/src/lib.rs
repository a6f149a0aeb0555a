//! Classifies intents and reads typed values from a message, in process. Knows nothing of ABL or conversations.

mod intent;
pub mod speech;
mod text;
pub mod values;

pub use intent::{Classifier, Embedder, IntentText, Verdict};
pub use text::{content_stems, has_phrase};
