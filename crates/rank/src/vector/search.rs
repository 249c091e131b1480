//! Decides which rows are scored precisely.
//!
//! Rows are taken in bands of falling estimate, until the next band is so far below the k-th best score
//! that the estimate's error could hardly explain the gap. The edges of a band come from the best estimate,
//! the scores so far and counts of visible rows, and a band takes every row within them. So the rows that
//! are scored do not depend on hidden rows or on where a row is stored.

use std::cell::Cell;

use super::kernel::{Block, Estimates, HIDDEN, each_row};
use super::query::Fine;
use super::table::{LANES, Stored};
use super::{Query, Vectors};
use crate::best::Best;
use crate::mask::ones;
use crate::{Mask, Row, Scored};

/// How many standard errors below the k-th score an estimate may be and still be checked. A row level with
/// the k-th is missed 0.6% of the time, and better rows far less often.
const MARGIN: f64 = 2.5;
/// Up to this many visible rows are simply all scored.
const FEW: usize = 256;
/// Rows handed to a kernel at once.
const BATCH: usize = 256;

#[derive(Default)]
struct Scratch {
    blocks: Vec<Block>,
    estimates: Vec<Estimates>,
    rows: Vec<Row>,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

pub(super) fn nearest(vectors: &Vectors, query: &Query, visible: &Mask, k: usize) -> Vec<Scored> {
    let mut scratch = SCRATCH.take();
    let mut best = Best::new(k);
    let (blocks, count) = list_blocks(visible, vectors.len(), &mut scratch.blocks);
    let rows = &mut scratch.rows;
    if count <= FEW.max(k.saturating_mul(4)) {
        rows.clear();
        for block in blocks {
            rows.extend(ones(block.visible.into()).map(|lane| block.index * LANES as Row + lane));
        }
        score(vectors, query, rows, |row, score| best.offer(row, score));
    } else {
        let estimates = at_least(&mut scratch.estimates, blocks.len());
        let coarse = &query.coarse;
        let mut high = vectors.kernel.estimate(&vectors.table, coarse, blocks, estimates);
        let step = coarse.error(0.0) * coarse.one;
        let mut scored = 0;
        while high > HIDDEN && scored < count {
            let low = match best.kth().map(f64::from) {
                None => f64::from(high) - 2.0 * step,
                Some(kth) => {
                    let cut = ((kth - MARGIN * coarse.error(kth)) * coarse.one).floor() - 1.0;
                    if cut > f64::from(high) {
                        break;
                    }
                    // Where the signs separate little, one pass in storage order beats several thin ones.
                    if scored > count / 16 { cut } else { cut.max(f64::from(high) - step) }
                }
            };
            let low = (low as i16).max(HIDDEN + 1);
            rows.clear();
            vectors.kernel.select(blocks, estimates, low, high, rows);
            score(vectors, query, rows, |row, score| best.offer(row, score));
            scored += rows.len();
            high = low - 1;
        }
    }
    SCRATCH.set(scratch);
    best.finish()
}

/// The blocks that hold a visible row below `len`, and the number of such rows.
fn list_blocks<'a>(visible: &Mask, len: usize, buffer: &'a mut Vec<Block>) -> (&'a [Block], usize) {
    const PER_WORD: usize = 64 / LANES;
    let words = &visible.words()[..visible.words().len().min(len.div_ceil(64))];
    let blocks = at_least(buffer, words.len() * PER_WORD);
    let (mut used, mut count) = (0, 0);
    for (at, &word) in words.iter().enumerate().filter(|&(_, &word)| word != 0) {
        let word = if at == len / 64 { word & !(u64::MAX << (len % 64)) } else { word };
        count += word.count_ones() as usize;
        for part in 0..PER_WORD {
            let visible = (word >> (part * LANES)) as u16;
            blocks[used] = Block { index: (at * PER_WORD + part) as u32, visible };
            used += usize::from(visible != 0);
        }
    }
    (&blocks[..used], count)
}

/// `len` items of a reused buffer, with whatever they held before.
fn at_least<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}

/// Hands `found` the precise score of each of `rows`.
pub(super) fn score(vectors: &Vectors, query: &Query, rows: &[Row], mut found: impl FnMut(Row, f32)) {
    let table = &vectors.table;
    match &query.fine {
        Fine::Exact(unit) => {
            each_row(table, rows, |at, stored| found(rows[at], exact_dot(stored, unit).clamp(-1.0, 1.0)));
        }
        Fine::Integer { values, scale } => {
            let mut dots = [0; BATCH];
            for rows in rows.chunks(BATCH) {
                vectors.kernel.dots(table, values, rows, &mut dots);
                for (&row, &dot) in rows.iter().zip(&dots) {
                    let cosine = f64::from(dot) * scale * f64::from(table.row(row).scale());
                    found(row, (cosine as f32).clamp(-1.0, 1.0));
                }
            }
        }
    }
}

/// Sums in one fixed order, which the compiler can vectorise but not change.
#[inline]
fn exact_dot(stored: Stored, unit: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (line, values) in stored.body.iter().zip(unit.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            sums[lane] += f32::from_le_bytes(line.lane(lane)) * values[lane];
        }
    }
    let [a, b, c, d] = std::array::from_fn(|at| (sums[at] + sums[at + 4]) + (sums[at + 8] + sums[at + 12]));
    (a + c) + (b + d)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Codec;

    #[test]
    fn a_band_below_every_estimate_leaves_hidden_rows_out() {
        let codec = Codec::new(3);
        let (mut vectors, code) = (Vectors::new(&codec), codec.encode(&[1.0; 3]).unwrap());
        (0..1000).for_each(|_| _ = vectors.push(&code));
        let mut query = codec.query(&[1.0; 3]).unwrap();
        // Makes the first band reach past the bottom of the scale.
        query.coarse.one = 1e9;
        let visible: Mask = (0..1000).step_by(2).collect();
        assert_eq!(vectors.nearest(&query, &visible, 1).iter().map(|hit| hit.row).collect::<Mask>(), visible);
    }
}
