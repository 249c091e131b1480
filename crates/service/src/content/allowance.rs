//! How many chunks one write may make. A short text can make millions, each with its title and headings again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bailiwick_model::{Error, Result};

use super::places::Placed;

/// Of title and headings, which count as one more chunk.
const REPEATED_BYTES: usize = 512;

pub struct Allowance {
    most: usize,
    spent: AtomicUsize,
}

impl Allowance {
    pub fn new(most: usize) -> Self {
        Self { most, spent: AtomicUsize::new(0) }
    }

    /// The number of chunks at which splitting may as well stop.
    pub fn enough_to_exceed(&self) -> usize {
        self.most.saturating_sub(self.spent.load(Relaxed)).saturating_add(1)
    }

    pub fn spend<'a>(&self, title: Option<&str>, pieces: impl Iterator<Item = &'a Placed<'a>>) -> Result<()> {
        let cost = |Placed { heading, place, .. }: &Placed| {
            let around = [title, heading.as_deref(), place.attachment.as_deref(), place.sheet.as_deref()];
            1 + around.into_iter().flatten().map(str::len).sum::<usize>() / REPEATED_BYTES
        };
        let (cost, most) = (pieces.map(cost).sum(), self.most);
        if self.spent.fetch_add(cost, Relaxed) + cost > most {
            let message =
                format!("the text makes more than {most} chunks (request_chunks); send it in parts");
            return Err(Error::too_large(message));
        }
        Ok(())
    }
}
