//! The records and passages that searches have lately loaded, as they are at the index's commit.
//!
//! Fetching, opening and parsing ten winners takes longer than ranking them. What is kept here has not passed the rule:
//! it stands in for the store, and only for a request that knows the store to be at that very commit.

use std::sync::Arc;

use bailiwick_index::{Memo, Weigh};
use bailiwick_model::{Record, RecordId};

use super::{Passage, Stored};
use crate::weight::Weight;

/// The size of the largest record that is kept, and how many of its passages are.
const LARGEST: usize = 16 << 10;
const PASSAGES: usize = 8;
const MOST_BYTES: usize = 64 << 20;
const STEP_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Kept {
    pub record: Record,
    bytes: usize,
    /// With their ordinals, the latest last.
    passages: Vec<(u32, Passage)>,
}

impl Kept {
    pub fn new(Stored { record, bytes, .. }: Stored) -> Self {
        Self { bytes: bytes + Weight::exactly(&record), record, passages: Vec::new() }
    }

    pub fn passage(&self, ordinal: u32) -> Option<&Passage> {
        self.passages.iter().find(|(found, _)| *found == ordinal).map(|(_, passage)| passage)
    }

    pub fn add(&mut self, ordinal: u32, passage: Passage) {
        self.passages.reserve_exact(usize::from(self.passages.len() < PASSAGES));
        self.passages.push((ordinal, passage));
    }
}

impl Weigh<RecordId> for Kept {
    fn bytes(&self, _: &RecordId) -> usize {
        let of_passage = |one @ (_, passage): &(u32, Passage)| {
            let labels = [&passage.heading, &passage.place.attachment, &passage.place.sheet];
            size_of_val(one)
                + passage.text.len()
                + labels.into_iter().flatten().map(String::len).sum::<usize>()
        };
        size_of::<Self>() + self.bytes + self.passages.iter().map(of_passage).sum::<usize>()
    }
}

pub struct Opened(Memo<RecordId, Kept>);

impl Default for Opened {
    fn default() -> Self {
        Self(Memo::new(0))
    }
}

impl Opened {
    /// Takes a share of an index's size, and returns how many bytes that is.
    pub fn fit(&mut self, index_bytes: usize) -> usize {
        let bytes = (index_bytes / 4).min(MOST_BYTES).next_multiple_of(STEP_BYTES).max(STEP_BYTES);
        self.0.resize(bytes);
        bytes
    }

    pub fn forget(&mut self, id: RecordId) {
        self.0.remove(&id);
    }

    pub fn get(&self, id: RecordId) -> Option<Arc<Kept>> {
        self.0.get(&id)
    }

    pub fn keep(&self, mut kept: Arc<Kept>) {
        if kept.bytes <= LARGEST {
            if let Some(surplus @ 1..) = kept.passages.len().checked_sub(PASSAGES) {
                Arc::make_mut(&mut kept).passages.drain(..surplus);
            }
            self.0.insert(kept.record.id, kept);
        }
    }
}
