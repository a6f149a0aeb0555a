//! Changes an ONNX model's 8-bit weights in place, before the model is loaded.

use std::ops::Range;

/// Field numbers in onnx.proto.
const MODEL_GRAPH: usize = 7;
const GRAPH_INITIALIZER: usize = 5;
const TENSOR_DATA_TYPE: usize = 2;
const TENSOR_INT32_DATA: usize = 5;
const TENSOR_NAME: usize = 8;
const TENSOR_RAW_DATA: usize = 9;

const UINT8: u8 = 2;
const INT8: u8 = 3;
/// Protobuf varints of the same length, so that one can replace the other in place.
const VARINT_128: [u8; 2] = [0x80, 0x01];
const VARINT_0: [u8; 2] = [0x80, 0x00];

/// Rewrites unsigned weights as signed ones, which gives the same products. rten packs signed weights once, but converts
/// and packs unsigned ones again for every message.
///
/// None if the file is malformed, or has an unsigned zero point other than 128.
pub(super) fn make_weights_signed(model: &mut [u8]) -> Option<()> {
    let graph = fields(model, MODEL_GRAPH)?.pop()?;
    let graph = &mut model[graph];
    for tensor in fields(graph, GRAPH_INITIALIZER)? {
        let tensor = &mut graph[tensor];
        let name = fields(tensor, TENSOR_NAME)?.pop()?;
        let data_type = fields(tensor, TENSOR_DATA_TYPE)?.pop()?.start;
        if !tensor[name].starts_with(b"onnx::MatMul") || tensor[data_type] != UINT8 {
            continue;
        }
        tensor[data_type] = INT8;
        for weights in fields(tensor, TENSOR_RAW_DATA)? {
            tensor[weights].iter_mut().for_each(|weight| *weight = weight.wrapping_sub(128));
        }
        for zero_points in fields(tensor, TENSOR_INT32_DATA)? {
            for zero_point in tensor[zero_points].chunks_mut(2) {
                if *zero_point != VARINT_128 {
                    return None;
                }
                zero_point.copy_from_slice(&VARINT_0);
            }
        }
    }
    Some(())
}

/// The weights of the tensor with this name.
pub(super) fn weights_of<'m>(model: &'m mut [u8], name: &[u8]) -> Option<&'m mut [u8]> {
    let graph = fields(model, MODEL_GRAPH)?.pop()?;
    let graph = &mut model[graph];
    let is_named = |tensor: &[u8]| fields(tensor, TENSOR_NAME).into_iter().flatten().any(|own| tensor[own] == *name);
    let tensor = fields(graph, GRAPH_INITIALIZER)?.into_iter().find(|tensor| is_named(&graph[tensor.clone()]))?;
    let tensor = &mut graph[tensor];
    let weights = fields(tensor, TENSOR_RAW_DATA)?.pop()?;
    Some(&mut tensor[weights])
}

/// Where the values of a protobuf message's fields with this number are.
fn fields(message: &[u8], number: usize) -> Option<Vec<Range<usize>>> {
    let mut found = Vec::new();
    let mut at = 0;
    while at < message.len() {
        let (key, start) = varint(message, at)?;
        let value = match key & 7 {
            0 => start..varint(message, start)?.1,
            1 => start..start + 8,
            2 => {
                let (length, start) = varint(message, start)?;
                start..start.checked_add(length)?
            }
            5 => start..start + 4,
            _ => return None,
        };
        at = value.end;
        if key >> 3 == number {
            found.push(value);
        }
    }
    (at == message.len()).then_some(found)
}

/// The value, and where it ends.
fn varint(bytes: &[u8], start: usize) -> Option<(usize, usize)> {
    let end = start + 1 + bytes.get(start..)?.iter().position(|byte| *byte < 0x80)?;
    Some((bytes[start..end].iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)), end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str, data_type: u8, field: usize, data: &[u8]) -> Vec<u8> {
        let nested = |number: usize, bytes: &[u8]| [&[(number << 3 | 2) as u8, bytes.len() as u8], bytes].concat();
        let data_type = vec![(TENSOR_DATA_TYPE << 3) as u8, data_type];
        let tensor = [data_type, nested(TENSOR_NAME, name.as_bytes()), nested(field, data)].concat();
        nested(MODEL_GRAPH, &nested(GRAPH_INITIALIZER, &tensor))
    }

    #[test]
    fn a_tensors_weights_are_found_by_its_whole_name() {
        let mut model = model("matrix_12", INT8, TENSOR_RAW_DATA, &[4, 5]);
        assert_eq!(weights_of(&mut model, b"matrix_12"), Some(&mut [4, 5][..]));
        assert_eq!(weights_of(&mut model, b"matrix_1"), None);
    }

    #[test]
    fn only_unsigned_matrix_weights_are_shifted() {
        let weights = |data_type, data: &[u8]| model("onnx::MatMul_1", data_type, TENSOR_RAW_DATA, data);
        let zero_points = |data_type, data: &[u8]| model("onnx::MatMul_1", data_type, TENSOR_INT32_DATA, data);
        let table = model("embeddings", UINT8, TENSOR_RAW_DATA, &[7]);
        let cases = [
            (weights(UINT8, &[0, 128, 255]), Some(weights(INT8, &[-128_i8 as u8, 0, 127]))),
            (zero_points(UINT8, &VARINT_128), Some(zero_points(INT8, &VARINT_0))),
            (zero_points(UINT8, &[5]), None),
            (weights(INT8, &[7]), Some(weights(INT8, &[7]))),
            (table.clone(), Some(table.clone())),
            (table[..5].to_vec(), None),
        ];
        for (mut model, expected) in cases {
            assert_eq!(make_weights_signed(&mut model).map(|()| model), expected);
        }
    }
}
