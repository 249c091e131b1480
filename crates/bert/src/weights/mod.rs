//! The tensors in a model's file, under the names that PyTorch gives them.

mod onnx;

use std::{array::from_fn, collections::HashMap};

use serde::Deserialize;

use crate::WIDTH;
use crate::matrix::{COLUMNS, Line};

type Float = [u8; 4];

pub fn float(bytes: Float) -> f32 {
    f32::from_le_bytes(bytes)
}

pub struct Tensors<'a> {
    /// One in 8 bits is two: its name with `_quantized`, and with `_scale`.
    pub named: HashMap<String, &'a [u8]>,
    /// Whether a dense layer's rows are its outputs, not its inputs.
    pub by_output: bool,
}

pub enum Values<'a> {
    Floats { values: &'a [Float], by_output: bool },
    Bytes { values: &'a [u8], scales: &'a [Float] },
}

/// Embeddings, a row for each word, position or type.
pub enum Table {
    Floats(Vec<Float>),
    /// Zero is 128.
    Bytes(Vec<u8>, f32),
}

/// An entry in the header of a safetensors file. That of its metadata has no offsets.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    data_offsets: [usize; 2],
}

impl<'a> Tensors<'a> {
    pub fn from_onnx(file: &'a [u8]) -> Option<Self> {
        Some(Self { named: onnx::tensors(file)?, by_output: false })
    }

    pub fn from_safetensors(file: &'a [u8]) -> Option<Self> {
        let (length, rest) = file.split_first_chunk()?;
        let (header, data) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        let entries: HashMap<String, Entry> = serde_json::from_slice(header).ok()?;
        let locate = |(name, Entry { data_offsets: [start, end] })| Some((name, data.get(start..end)?));
        Some(Self { named: entries.into_iter().map(locate).collect::<Option<_>>()?, by_output: true })
    }

    fn floats(&self, name: &str) -> Option<&'a [Float]> {
        Some(self.named.get(name)?.as_chunks().0)
    }

    fn any_size(&self, name: &str) -> Option<Values<'a>> {
        Some(match self.floats(name) {
            Some(values) => Values::Floats { values, by_output: self.by_output },
            None => Values::Bytes {
                values: self.named.get(&format!("{name}_quantized"))?,
                scales: self.floats(&format!("{name}_scale"))?,
            },
        })
    }

    pub fn values(&self, name: &str, count: usize) -> Option<Values<'a>> {
        self.any_size(name).filter(|found| match found {
            Values::Floats { values, .. } => values.len() == count,
            Values::Bytes { values, .. } => values.len() == count,
        })
    }

    /// A vector of floats, with zeros to fill its last line.
    pub fn lines(&self, name: &str, count: usize) -> Option<Vec<Line>> {
        let line = |values: &[Float]| Line(from_fn(|at| values.get(at).copied().map_or(0.0, float)));
        Some(self.floats(name).filter(|values| values.len() == count)?.chunks(COLUMNS).map(line).collect())
    }

    pub fn table(&self, name: &str) -> Option<Table> {
        Some(match self.any_size(name)? {
            Values::Floats { values, .. } => Table::Floats(values.to_vec()),
            Values::Bytes { values, scales } => Table::Bytes(values.to_vec(), float(*scales.first()?)),
        })
    }
}

impl Table {
    /// A row that is not there adds nothing.
    pub fn add_row(&self, row: usize, sum: &mut [Line]) {
        fn add<T: Copy>(table: &[T], row: usize, sum: &mut [Line], value: impl Fn(T) -> f32) {
            let row = table.chunks(WIDTH).nth(row).unwrap_or_default();
            for (sum, values) in sum.iter_mut().zip(row.as_chunks::<COLUMNS>().0) {
                sum.0 = from_fn(|at| sum.0[at] + value(values[at]));
            }
        }
        match self {
            Self::Floats(table) => add(table, row, sum, float),
            Self::Bytes(table, scale) => add(table, row, sum, |byte| (f32::from(byte) - 128.0) * scale),
        }
    }
}
