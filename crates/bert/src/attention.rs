//! Self-attention, in 32 bits. A token attends to its own sequence alone.

use std::{array::from_fn, ops::Range};

use crate::WIDTH;
use crate::kernel::{Kernel, Product};
use crate::matrix::{COLUMNS, Line, Matrix, View, all};

/// A head is one panel wide.
pub const HEADS: usize = WIDTH / COLUMNS;
/// So many tokens are worked on together, whose scores fit the nearest cache.
const ROWS: usize = 24;
/// One over the root of a head's width, and in powers of two.
const SCALE: f32 = std::f32::consts::LOG2_E * std::f32::consts::SQRT_2 / 8.0;
/// Lower powers add nothing, and denormal numbers are slow.
const LOWEST_POWER: f32 = -60.0;

/// `projected` has the panels of the queries, then the keys, then the values. Only the first `wanted` tokens
/// of each sequence get their row of `out`.
pub fn attend(
    kernel: Kernel,
    projected: &Matrix,
    sequences: &[Range<usize>],
    wanted: usize,
    out: &mut Matrix,
) {
    let most_panels = sequences.iter().map(|rows| rows.len().div_ceil(COLUMNS)).max().unwrap_or(0);
    let mut turned = vec![[all(0.0); COLUMNS]; most_panels];
    let mut scores = Matrix::new(ROWS, most_panels);
    for (head, out) in out.panels_mut().enumerate() {
        for rows in sequences {
            let [queries, keys, values] =
                [0, 1, 2].map(|part| &projected.panel(part * HEADS + head)[rows.clone()]);
            let turned = transpose(keys, &mut turned);
            let out = &mut out[rows.start..][..rows.len().min(wanted)];
            for (queries, out) in queries.chunks(ROWS).zip(out.chunks_mut(ROWS)) {
                let input = View { lines: queries, stride: 0 };
                for (weights, scores) in turned.iter().zip(scores.panels_mut()) {
                    kernel.multiply_floats(Product { input, weights, next: &[] }, &mut scores[..out.len()]);
                }
                mix(kernel, &mut scores, values, out);
            }
        }
    }
}

/// The keys as panels of weights. The columns past the last key keep whatever they held.
fn transpose<'a>(keys: &[Line], room: &'a mut [[Line; COLUMNS]]) -> &'a [[Line; COLUMNS]] {
    for (keys, panel) in keys.chunks(COLUMNS).zip(&mut *room) {
        for (column, key) in (0..COLUMNS).zip(keys) {
            for (line, value) in panel.iter_mut().zip(&key.0) {
                line.0[column] = *value;
            }
        }
    }
    &room[..keys.len().div_ceil(COLUMNS)]
}

/// Writes the mean of `values` under the softmax of each row of `scores`.
fn mix(kernel: Kernel, scores: &mut Matrix, values: &[Line], out: &mut [Line]) {
    let (panels, stride, rows) = (values.len().div_ceil(COLUMNS), scores.stride, out.len());
    let keys_in_last = (values.len() - (panels - 1) * COLUMNS) as u32;
    let ceiling = Line(from_fn(|at| if (at as u32) < keys_in_last { f32::MAX } else { f32::MIN }));
    let (mut highest, mut shares) = ([0.0; ROWS], [0.0; ROWS]);
    kernel.run(
        #[inline(always)]
        |math| {
            for line in &mut scores.lines[(panels - 1) * stride..][..rows] {
                *line = math.min(*line, ceiling);
            }
            for (row, highest) in highest[..rows].iter_mut().enumerate() {
                let mut high = scores.lines[row];
                for panel in 1..panels {
                    high = math.max(high, scores.lines[panel * stride + row]);
                }
                *highest = math.highest(high);
            }
            for (row, share) in shares[..rows].iter_mut().enumerate() {
                let (mut sum, shift) = (all(0.0), all(-highest[row] * SCALE));
                for panel in 0..panels {
                    let line = &mut scores.lines[panel * stride + row];
                    *line = math.exp2(math.max(math.mul_add(*line, all(SCALE), shift), all(LOWEST_POWER)));
                    sum = math.add(sum, *line);
                }
                *share = math.sum(sum).recip();
            }
        },
    );
    kernel.multiply_floats(Product { input: scores.at_row(0), weights: values, next: &[] }, out);
    kernel.run(
        #[inline(always)]
        |math| {
            for (line, share) in out.iter_mut().zip(shares) {
                *line = math.mul(*line, all(share));
            }
        },
    );
}
