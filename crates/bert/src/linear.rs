//! A dense layer, with its weights laid out once in the order that the kernels read them.

use std::{array::from_fn, ops::Range};

use crate::kernel::{Kernel, MAX_WEIGHT, Product};
use crate::math::ROUNDER;
use crate::matrix::{COLUMNS, Line, Matrix, Quad, View, all};
use crate::weights::{Tensors, Values, float};

pub struct Linear {
    inputs: usize,
    panels: Vec<Panel>,
    gelu: bool,
}

/// The weights of 32 outputs. Either `floats` or `bytes` is empty.
#[derive(Default)]
struct Panel {
    floats: Vec<Line>,
    bytes: Vec<Line<Quad>>,
    /// What a step of each column's bytes is worth, and the sum of those bytes.
    scale: Line,
    sum: Line,
    bias: Line,
}

/// Room for rows in 8 bits.
pub struct Quantised {
    bytes: Matrix<Quad>,
    /// For each row, what a step is worth, and the byte that means zero.
    scales: Vec<(f32, f32)>,
}

impl Linear {
    /// The layers with these names, side by side. Each has this many inputs and outputs.
    pub fn load(tensors: &Tensors, names: &[&str], inputs: usize, outputs: usize) -> Option<Self> {
        let mut panels = Vec::new();
        for name in names {
            let weights = tensors.values(&format!("{name}.weight"), inputs * outputs)?;
            let biases = tensors.lines(&format!("{name}.bias"), outputs)?;
            for (first, bias) in (0..).step_by(COLUMNS).zip(biases) {
                panels.push(Panel { bias, ..Panel::pack(&weights, first, inputs, outputs)? });
            }
        }
        Some(Self { inputs, panels, gelu: false })
    }

    pub fn then_gelu(self) -> Self {
        Self { gelu: true, ..self }
    }

    /// Writes `rows` of `out`, from as many rows of `input`.
    pub fn apply(
        &self,
        kernel: Kernel,
        input: View,
        room: &mut Quantised,
        out: &mut Matrix,
        rows: Range<usize>,
    ) {
        if self.panels.iter().any(|panel| !panel.bytes.is_empty()) {
            room.fill(kernel, input, rows.len(), self.inputs / COLUMNS);
        }
        for (at, (panel, out)) in self.panels.iter().zip(out.panels_mut()).enumerate() {
            let (next, out) = (self.panels.get(at + 1).unwrap_or(panel), &mut out[rows.clone()]);
            if panel.bytes.is_empty() {
                kernel.multiply_floats(Product { input, weights: &panel.floats, next: &next.floats }, out);
            } else {
                let input = room.bytes.at_row(0);
                kernel.multiply_bytes(Product { input, weights: &panel.bytes, next: &next.bytes }, out);
            }
            panel.finish(kernel, &room.scales, self.gelu, out);
        }
    }
}

impl Panel {
    /// The outputs from `first` on.
    fn pack(weights: &Values, first: usize, inputs: usize, outputs: usize) -> Option<Self> {
        match *weights {
            Values::Floats { values, by_output } => {
                let weight = |input, output| match (output < outputs, by_output) {
                    (false, _) => 0.0,
                    (true, true) => float(values[output * inputs + input]),
                    (true, false) => float(values[input * outputs + output]),
                };
                let floats = (0..inputs).map(|input| Line(from_fn(|at| weight(input, first + at)))).collect();
                Some(Self { floats, ..Self::default() })
            }
            Values::Bytes { values, scales } => {
                let scale = Line(scales.get(first..)?.first_chunk()?.map(float));
                let (mut bytes, mut sum, mut largest) = (Vec::with_capacity(inputs / 4), [0; COLUMNS], 0);
                for four in values.chunks_exact(4 * outputs) {
                    let mut words = [0; COLUMNS];
                    for (byte, row) in four.chunks_exact(outputs).enumerate() {
                        for (at, &weight) in row.get(first..)?.first_chunk::<COLUMNS>()?.iter().enumerate() {
                            words[at] |= u32::from(weight) << (8 * byte);
                            sum[at] += i32::from(weight.cast_signed());
                            largest = largest.max(weight.wrapping_add(MAX_WEIGHT));
                        }
                    }
                    bytes.push(Line(words.map(u32::to_le_bytes)));
                }
                let sum = Line(sum.map(|sum| sum as f32));
                (largest <= 2 * MAX_WEIGHT).then(|| Self { bytes, scale, sum, ..Self::default() })
            }
        }
    }

    /// Turns raw products into the layer's outputs, while they are still in the cache.
    fn finish(&self, kernel: Kernel, scales: &[(f32, f32)], gelu: bool, out: &mut [Line]) {
        kernel.run(
            #[inline(always)]
            |math| {
                for (line, &(step, zero)) in out.iter_mut().zip(scales) {
                    let value = if self.bytes.is_empty() {
                        math.add(*line, self.bias)
                    } else {
                        let product = math.mul_add(all(-zero), self.sum, *line);
                        math.mul_add(product, math.mul(all(step), self.scale), self.bias)
                    };
                    *line = if gelu { math.gelu(value) } else { value };
                }
            },
        );
    }
}

impl Quantised {
    pub fn new(rows: usize, panels: usize) -> Self {
        Self { bytes: Matrix::new(rows, panels / 4), scales: vec![(0.0, 0.0); rows] }
    }

    /// Spreads each row's own range over the 256 values, with zero exactly on one of them.
    fn fill(&mut self, kernel: Kernel, input: View, rows: usize, panels: usize) {
        let lowest = kernel.lowest_input();
        kernel.run(
            #[inline(always)]
            |math| {
                for row in 0..rows {
                    let (mut low, mut high) = (all(0.0), all(1e-20));
                    for panel in 0..panels {
                        let line = input.lines[panel * input.stride + row];
                        (low, high) = (math.min(low, line), math.max(high, line));
                    }
                    let (low, high) = (math.lowest(low), math.highest(high));
                    // One step is kept spare, so that rounding the zero cannot push an end out of range.
                    let per_unit = 254.0 / (high - low);
                    let zero = (-low * per_unit).ceil() + lowest;
                    self.scales[row] = (per_unit.recip(), zero);
                    for panel in 0..panels {
                        let line = input.lines[panel * input.stride + row];
                        let out = self.bytes.lines[panel / 4 * self.bytes.stride + row].0.as_flattened_mut();
                        let rounded = math.mul_add(line, all(per_unit), all(ROUNDER + zero));
                        out.as_chunks_mut().0[panel % 4] = math.low_bytes(rounded);
                    }
                }
            },
        );
    }
}
