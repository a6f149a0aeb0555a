//! Ridge regression for the probes, and the form in which their weights are kept.

use nalgebra::{DMatrix, DVector};

/// `targets` has a row for each input. Gives the weights as little-endian `f32`, one target after another.
pub(super) fn fit(inputs: &[DVector<f32>], targets: &DMatrix<f32>, ridge: f32) -> Vec<u8> {
    let inputs = DMatrix::from_columns(inputs);
    let gram = &inputs * inputs.transpose() + DMatrix::identity(inputs.nrows(), inputs.nrows()) * ridge;
    let weights = gram.cholesky().expect("a Gram matrix plus a ridge is positive definite").solve(&(inputs * targets));
    weights.iter().flat_map(|weight| weight.to_le_bytes()).collect()
}

pub(super) fn from_bytes(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|weight| f32::from_le_bytes(*weight))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_shrunk_by_the_ridge_and_kept_target_by_target() {
        let inputs = [vec![1.0, 0.0], vec![0.0, 1.0]].map(DVector::from_vec);
        let bytes = fit(&inputs, &DMatrix::from_row_slice(2, 2, &[4.0, 8.0, 12.0, 16.0]), 3.0);
        assert_eq!(Vec::from_iter(from_bytes(&bytes)), [1.0, 3.0, 2.0, 4.0]);
    }
}
