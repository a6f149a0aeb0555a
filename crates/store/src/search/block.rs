//! The words of a run of turns, as a `tsvector` in which each turn is one position.

use std::collections::HashMap;

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo};
use sqlx::{Encode, Postgres, Type};

/// A `tsvector` keeps no more positions for one word.
pub(super) const TURNS: usize = 256;
/// The caller's limits on one turn's words. With these a block stays under the 1 MiB that a `tsvector` may have.
pub const SEARCHED_WORDS: usize = 10_000;
pub const SEARCHED_WORD_BYTES: usize = 64;
const FULL_AT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Block {
    /// The turns that hold each word, counted from 1.
    words: HashMap<Box<str>, Vec<u16>>,
    turns: u16,
    bytes: usize,
}

impl Block {
    pub fn begin_turn(&mut self) {
        self.turns += 1;
    }

    pub fn add(&mut self, word: &str) {
        match self.words.get_mut(word) {
            Some(turns) if turns.last() == Some(&self.turns) => return,
            Some(turns) => turns.push(self.turns),
            None => {
                self.words.insert(word.into(), vec![self.turns]);
                self.bytes += word.len() + 3;
            }
        }
        self.bytes += 2;
    }

    pub fn is_empty(&self) -> bool {
        self.turns == 0
    }

    pub fn is_full(&self) -> bool {
        usize::from(self.turns) == TURNS || self.bytes >= FULL_AT_BYTES
    }

    /// A count, and then each word in order: its text, a NUL, a count, and its positions.
    pub fn into_vector(self) -> TsVector {
        let mut words = Vec::from_iter(self.words);
        words.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let mut bytes = Vec::with_capacity(self.bytes + 4);
        bytes.extend((words.len() as u32).to_be_bytes());
        for (word, turns) in words {
            bytes.extend(word.as_bytes());
            bytes.push(0);
            bytes.extend((turns.len() as u16).to_be_bytes());
            turns.iter().for_each(|turn| bytes.extend(turn.to_be_bytes()));
        }
        TsVector(bytes)
    }
}

/// In Postgres's binary format, which costs it less to take than text.
pub(super) struct TsVector(Vec<u8>);

impl Type<Postgres> for TsVector {
    fn type_info() -> PgTypeInfo {
        const TSVECTOR: Oid = Oid(3614);
        PgTypeInfo::with_oid(TSVECTOR)
    }
}

impl PgHasArrayType for TsVector {
    fn array_type_info() -> PgTypeInfo {
        const TSVECTOR_ARRAY: Oid = Oid(3643);
        PgTypeInfo::with_oid(TSVECTOR_ARRAY)
    }
}

impl Encode<'_, Postgres> for TsVector {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }
}
