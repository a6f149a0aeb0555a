//! Finds protected values, swaps them for tokens, and seals what is stored. Knows nothing of ABL or I/O.

mod detect;
mod matches;
mod seal;
mod text;
mod vault;

pub use detect::{CONTEXT_WORDS, Detector, Found, KINDS, KeyHint};
pub use matches::matches;
pub use seal::{DataKey, MasterKey, SealError};
pub use text::{Piece, Text, Token, any_string, is_sensitive, map_strings, pieces, rewrite, show_tokens};
pub use vault::{Entry, Portable, REDACTED, Vault};
