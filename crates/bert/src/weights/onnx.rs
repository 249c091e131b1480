//! Finds the tensors in an ONNX file. The fields' numbers are those of `onnx.proto`.

use std::collections::HashMap;

const GRAPH: u64 = 7;
const NODE: u64 = 1;
const NODE_INPUT: u64 = 1;
const NODE_NAME: u64 = 3;
const TENSOR: u64 = 5;
const TENSOR_FLOATS: u64 = 4;
const TENSOR_NAME: u64 = 8;
const TENSOR_BYTES: u64 = 9;

pub fn tensors(file: &[u8]) -> Option<HashMap<String, &[u8]>> {
    let graph = fields(file, GRAPH).next()?;
    let text = |bytes| str::from_utf8(bytes).ok();
    let mut named = HashMap::new();
    for tensor in fields(graph, TENSOR) {
        if let Some(values) = fields(tensor, TENSOR_BYTES).chain(fields(tensor, TENSOR_FLOATS)).next() {
            named.insert(text(fields(tensor, TENSOR_NAME).next()?)?.to_owned(), values);
        }
    }
    // The export numbers the weights of dense layers, but names the node that uses each: `/a/b/MatMul`.
    for node in fields(graph, NODE) {
        let name = fields(node, NODE_NAME).next().and_then(text).unwrap_or_default();
        let Some((path, "MatMul" | "MatMul_quant")) = name.rsplit_once('/') else { continue };
        let layer = path.trim_start_matches('/').replace('/', ".");
        let numbered = text(fields(node, NODE_INPUT).nth(1)?)?.trim_end_matches("_quantized");
        for ending in ["", "_quantized", "_scale"] {
            if let Some(values) = named.remove(&format!("{numbered}{ending}")) {
                named.insert(format!("{layer}.weight{ending}"), values);
            }
        }
    }
    Some(named)
}

/// The strings, messages or packed lists with this number in a protocol buffer, up to any damage.
fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let key = varint(&mut message)?;
            let length = match key & 7 {
                0 => varint(&mut message).map(|_| 0)?,
                1 => 8,
                2 => varint(&mut message)?.try_into().ok()?,
                5 => 4,
                _ => return None,
            };
            let value = message.split_off(..length)?;
            if key == number << 3 | 2 {
                return Some(value);
            }
        }
    })
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
