//! What Baton has taught an embedding model about requests: a low-rank change to its weight matrices (LoRA).
//!
//! A stock model holds mostly a text's topic. With the adapter, "I'm not keeping the boots" lies near "return an item",
//! and "cancel my newsletter" far from "cancel an order". It is added to the weights once, so a message costs no more.

use nalgebra::DMatrix;

use super::EmbeddingModel;

/// The rest of this format is in `training/intents/encoder.py`, which writes it.
const RANK: usize = 16;
const NAME_BYTES: usize = 32;

pub(super) fn bytes(model: EmbeddingModel) -> &'static [u8] {
    match model {
        EmbeddingModel::English => include_bytes!("../../weights/adapter-english.bin"),
        EmbeddingModel::Multilingual => include_bytes!("../../weights/adapter-multilingual.bin"),
    }
}

/// The change to one matrix, which is `scale` times the product of two thin matrices of signed bytes, row after row.
pub(super) struct Change<'a> {
    /// The matrix's name in the ONNX file.
    pub name: &'a [u8],
    scale: f32,
    down: &'a [u8],
    up: &'a [u8],
}

pub(super) fn changes(mut adapter: &[u8]) -> impl Iterator<Item = Change<'_>> {
    std::iter::from_fn(move || {
        let mut take = |bytes: usize| adapter.split_off(..bytes);
        let name = take(NAME_BYTES)?.split(|byte| *byte == 0).next()?;
        let rows = usize::from(u16::from_le_bytes(take(2)?.try_into().ok()?));
        let columns = usize::from(u16::from_le_bytes(take(2)?.try_into().ok()?));
        let scale = f32::from_le_bytes(take(4)?.try_into().ok()?);
        Some(Change { name, scale, down: take(rows * RANK)?, up: take(RANK * columns)? })
    })
}

impl Change<'_> {
    /// `weights` are the matrix's signed bytes, row after row.
    pub fn apply(&self, weights: &mut [u8]) {
        // nalgebra fills a matrix column after column, so each of these is the transpose.
        let matrix = |bytes: &[u8], rows: usize| {
            DMatrix::from_iterator(rows, bytes.len() / rows, bytes.iter().map(|byte| f32::from(byte.cast_signed())))
        };
        let product = matrix(self.up, self.up.len() / RANK) * matrix(self.down, RANK);
        for (weight, change) in weights.iter_mut().zip(product.as_slice()) {
            let changed = f32::from(weight.cast_signed()) + self.scale * change;
            // The cast cuts off the fraction, and stops at the ends of the range.
            *weight = ((changed + 0.5_f32.copysign(changed)) as i8).cast_unsigned();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_added_row_by_row_and_rounded_within_a_byte() {
        let (mut down, mut up) = ([0_i8; 2 * RANK], [0_i8; RANK * 3]);
        // The product's rows are 1 and -2 times [1, 3, 100].
        (down[0], down[RANK]) = (1, -2);
        up[..3].copy_from_slice(&[1, 3, 100]);
        let (down, up) = (down.map(i8::cast_unsigned), up.map(i8::cast_unsigned));
        let mut weights = [0_i8, 10, 100, 0, -10, -100].map(i8::cast_unsigned);
        Change { name: b"", scale: 0.4, down: &down, up: &up }.apply(&mut weights);
        assert_eq!(weights.map(u8::cast_signed), [0, 11, 127, -1, -12, -128]);
    }

    #[test]
    fn each_adapter_changes_the_six_matrices_of_each_tuned_layer() {
        for (model, layers) in [(EmbeddingModel::English, 6), (EmbeddingModel::Multilingual, 8)] {
            let names = Vec::from_iter(changes(bytes(model)).map(|change| change.name));
            assert_eq!(names.len(), 6 * layers);
            assert!(names.iter().all(|name| name.starts_with(b"onnx::MatMul") && name.ends_with(b"_quantized")));
        }
    }
}
