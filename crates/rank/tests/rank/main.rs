//! Seeded tests of the public interface, against naive models.
#![cfg(test)]

mod codec;
mod keywords;
mod mask;
mod nearest;
mod synthetic;

use bailiwick_rank::{Mask, Scored};
use fastrand::Rng;

/// Some visible items, shuffled among hidden ones.
struct Mixed<'a, T> {
    rows: Vec<&'a T>,
    visible: Mask,
    /// For each row, its place among the visible items.
    origins: Vec<Option<usize>>,
}

impl<'a, T> Mixed<'a, T> {
    /// Hidden rows come singly and in runs, so that blocks are full, partly visible and empty.
    fn new(rng: &mut Rng, shown: &'a [T], hidden: &'a [T]) -> Self {
        let mut runs: Vec<Vec<_>> =
            shown.iter().enumerate().map(|(at, item)| vec![(Some(at), item)]).collect();
        let mut hidden = hidden.iter().map(|item| (None, item)).peekable();
        while hidden.peek().is_some() {
            let run = if rng.u8(..20) == 0 { rng.usize(1..200) } else { 1 };
            runs.push(hidden.by_ref().take(run).collect());
        }
        rng.shuffle(&mut runs);
        let (origins, rows): (Vec<_>, Vec<_>) = runs.into_iter().flatten().unzip();
        let mut visible: Mask = (0..).zip(&origins).filter_map(|(row, origin)| origin.map(|_| row)).collect();
        // Bits past the last row must mean nothing.
        visible.insert_range(rows.len() as u32..rows.len() as u32 + rng.u32(..200));
        Self { rows, visible, origins }
    }

    /// The hits as (score bits, origin), in an order that does not depend on row numbers.
    fn canonical(&self, hits: &[Scored]) -> Vec<(u32, Option<usize>)> {
        assert!(hits.is_sorted_by(|a, b| a.score >= b.score));
        let mut hits: Vec<_> =
            hits.iter().map(|hit| (hit.score.to_bits(), self.origins[hit.row as usize])).collect();
        hits.sort_unstable();
        hits
    }
}

/// What `nearest` and `best` must make of these scores.
fn best_with_ties(mut all: Vec<Scored>, k: usize) -> Vec<Scored> {
    all.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.row.cmp(&b.row)));
    if let Some(kth) = all.get(k - 1).map(|hit| hit.score) {
        all.retain(|hit| hit.score >= kth);
    }
    all
}
