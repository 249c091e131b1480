//! Keeps the best k of a stream of scores, and everything that ties with the k-th.

use crate::{Row, Scored};

pub(crate) struct Best {
    k: usize,
    kept: Vec<Scored>,
    /// The k-th best score at the last cut.
    floor: f32,
    cut_at: usize,
}

impl Best {
    pub fn new(k: usize) -> Self {
        let floor = if k == 0 { f32::INFINITY } else { f32::NEG_INFINITY };
        let cut_at = k.saturating_mul(2).max(32);
        Self { k, kept: Vec::with_capacity(cut_at.min(256)), floor, cut_at }
    }

    #[inline]
    pub fn offer(&mut self, row: Row, score: f32) {
        if score >= self.floor {
            self.kept.push(Scored { row, score });
            if self.kept.len() >= self.cut_at {
                self.kth();
            }
        }
    }

    /// The k-th best score so far, once there are that many.
    pub fn kth(&mut self) -> Option<f32> {
        let last = self.k.checked_sub(1).filter(|&last| last < self.kept.len())?;
        let floor = self.kept.select_nth_unstable_by(last, |a, b| b.score.total_cmp(&a.score)).1.score;
        self.kept.retain(|hit| hit.score >= floor);
        self.floor = floor;
        // Ties survive every cut, so a fixed limit would make a long run of them quadratic.
        self.cut_at = self.cut_at.max(self.kept.len() * 2);
        Some(floor)
    }

    pub fn finish(mut self) -> Vec<Scored> {
        self.kth();
        self.kept.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.row.cmp(&b.row)));
        self.kept
    }
}
