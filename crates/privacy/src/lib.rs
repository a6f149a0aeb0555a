//! Finds protected values, swaps them for tokens, and seals what is stored. Knows nothing of ABL or I/O.

mod detect;
mod entry;
mod matches;
mod names;
mod protect;
mod repeats;
mod reveal;
mod seal;
mod secrets;
mod spellings;
mod text;
mod vault;

pub use detect::{CONTEXT_WORDS, Detector, Found, KINDS, KeyHint, asks_for_secret, passes_luhn};
pub use entry::{Entry, Portable, REDACTED};
pub use matches::matches;
pub use reveal::Revealer;
pub use seal::{DataKey, MasterKey, SealError};
pub use secrets::{LateSecrets, stands_alone};
pub use spellings::{iso_date, likeness};
pub use text::{Piece, Text, Token, any_string, is_sensitive, map_strings, pieces, rewrite, show_tokens, tokens};
pub use vault::Vault;
