//! Decides which rows are scored precisely.
//!
//! There are three looks at a row, each dearer and surer than the last: its objections in the sieve, an estimate from
//! all its signs, and its score. Each stage passes rows on in bands, the likeliest first, until the next band is so far
//! below the k-th best score that the stage's error could hardly explain the gap. The edges of a band come from the
//! query, the scores so far and the best visible row, and a band takes every row within them. So the rows that are
//! scored do not depend on hidden rows or on where a row is stored.

use std::cell::Cell;

use super::columns::BLOCK;
use super::kernel::each_row;
use super::query::Fine;
use super::sieve::{Sieve, rows_of_block};
use super::table::Stored;
use super::{Query, Vectors};
use crate::best::Best;
use crate::{Mask, Row, Scored};

/// How many standard errors below the k-th score an estimate may be and still be checked. A row level with
/// the k-th is missed 0.6% of the time, and better rows far less often.
const MARGIN: f64 = 2.5;
/// Up to this many visible rows are simply all scored.
const FEW: usize = 64;
/// Up to this many are all estimated.
const UNSIEVED: usize = 2048;
/// How many more objections each band of the sieve admits.
const SIEVE_STEP: u8 = 4;
/// Rows handed to a kernel at once.
const BATCH: usize = 256;

#[derive(Default)]
struct Scratch {
    sieve: Sieve,
    bands: Bands,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

pub(super) fn nearest(
    vectors: &Vectors,
    query: &Query,
    visible: &Mask,
    k: usize,
    sure: usize,
) -> Vec<Scored> {
    let Scratch { mut sieve, mut bands } = SCRATCH.take();
    let (mut leaders, enough) = (Leaders::new(k, sure), UNSIEVED.max(k.saturating_mul(4)));
    bands.rows.clear();
    let is_many = (0..vectors.len().div_ceil(BLOCK)).any(|block| {
        let rows = rows_of_block(visible, block, vectors.len());
        if rows.any() {
            rows.for_each(|at| bands.rows.push((block * BLOCK) as Row + at));
        }
        bands.rows.len() > enough
    });
    if bands.rows.len() <= FEW.max(k.saturating_mul(4)) {
        score(vectors, query, &bands.rows, |row, score| leaders.all.offer(row, score));
    } else if !is_many {
        bands.score_the_likely(vectors, query, &mut leaders);
    } else {
        bands.rows.clear();
        sieve.fill(vectors, &query.voters, visible);
        while let Some(next) = sieve.next() {
            let tolerated = leaders.bar().map_or(u8::MAX, |bar| query.voters.tolerated(bar));
            if next > tolerated {
                break;
            }
            sieve.take(vectors, tolerated.min(next + SIEVE_STEP - 1), &mut bands.rows);
            // A bar from too few rows is low, and would let in many that need no look.
            if tolerated < u8::MAX || bands.rows.len() / 8 >= k || sieve.next().is_none() {
                bands.score_the_likely(vectors, query, &mut leaders);
            }
        }
    }
    SCRATCH.set(Scratch { sieve, bands });
    leaders.all.finish()
}

/// The best `k` rows so far, and apart from them the best `sure`, if those are fewer.
struct Leaders {
    all: Best,
    sure: Option<Best>,
}

impl Leaders {
    fn new(k: usize, sure: usize) -> Self {
        Self { all: Best::new(k), sure: (1..k).contains(&sure).then(|| Best::new(sure)) }
    }

    #[inline]
    fn offer(&mut self, row: Row, score: f32) {
        self.all.offer(row, score);
        self.sure.iter_mut().for_each(|sure| sure.offer(row, score));
    }

    /// The score that a row must be able to reach to be worth a look. There is none until `k` are scored.
    fn bar(&mut self) -> Option<f32> {
        self.all.kth().and_then(|kth| self.sure.as_mut().map_or(Some(kth), Best::kth))
    }
}

#[derive(Default)]
struct Bands {
    rows: Vec<Row>,
    estimates: Vec<i32>,
    band: Vec<Row>,
}

impl Bands {
    /// Uses up `rows`.
    fn score_the_likely(&mut self, vectors: &Vectors, query: &Query, leaders: &mut Leaders) {
        let (coarse, count, mut scored) = (&query.coarse, self.rows.len(), 0);
        self.estimates.resize(count, 0);
        vectors.kernel.estimates(&vectors.table, coarse, &self.rows, &mut self.estimates);
        let step = coarse.error(0.0) * coarse.one;
        while let Some(high) = self.estimates.iter().copied().max().map(f64::from) {
            let (cut, low) = match leaders.bar().map(f64::from) {
                None => (f64::MIN, high - 2.0 * step),
                Some(bar) => {
                    let cut = ((bar - MARGIN * coarse.error(bar)) * coarse.one).floor() - 1.0;
                    // Where the signs separate little, one pass in storage order beats several thin ones.
                    (cut, if scored > BATCH { cut } else { cut.max(high - step) })
                }
            };
            self.split(cut as i32, low as i32);
            score(vectors, query, &self.band, |row, score| leaders.offer(row, score));
            scored += self.band.len();
        }
    }

    /// Moves the rows from `low` up to the band, and drops those below `cut`. It has no branch to mispredict.
    fn split(&mut self, cut: i32, low: i32) {
        let (mut kept, mut taken) = (0, 0);
        self.band.resize(self.rows.len(), 0);
        for at in 0..self.rows.len() {
            let (row, estimate) = (self.rows[at], self.estimates[at]);
            (self.band[taken], self.rows[kept], self.estimates[kept]) = (row, row, estimate);
            taken += usize::from(estimate >= low);
            kept += usize::from((cut <= estimate) & (estimate < low));
        }
        self.band.truncate(taken);
        self.rows.truncate(kept);
        self.estimates.truncate(kept);
    }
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
                    let cosine = f64::from(dot) * scale * f64::from(table.head(row).scale());
                    found(row, (cosine as f32).clamp(-1.0, 1.0));
                }
            }
        }
    }
}

/// Sums in one fixed order, which the compiler can vectorise but not change.
#[inline]
fn exact_dot(stored: Stored, unit: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (line, values) in stored.body.iter().zip(unit.as_chunks::<16>().0) {
        for ((sum, bytes), value) in sums.iter_mut().zip(line.0.as_chunks().0).zip(values) {
            *sum += f32::from_le_bytes(*bytes) * value;
        }
    }
    let [a, b, c, d] = std::array::from_fn(|at| (sums[at] + sums[at + 4]) + (sums[at + 8] + sums[at + 12]));
    (a + c) + (b + d)
}
