//! The records and passages that searches have lately loaded, as they are at the index's commit.
//!
//! Fetching, opening and parsing ten winners takes longer than ranking them. What is kept here has not passed the rule:
//! it stands in for the store, and only for a request that knows the store to be at that very commit.

use std::sync::Arc;

use bailiwick_model::{Record, RecordId};
use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

use super::Passage;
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
    /// With their ordinals and sizes, the latest last.
    passages: Vec<(u32, usize, Passage)>,
}

impl Kept {
    pub fn new(record: Record, stored_bytes: usize) -> Self {
        Self { bytes: stored_bytes + Weight::exactly(&record), record, passages: Vec::new() }
    }

    pub fn passage(&self, ordinal: u32) -> Option<&Passage> {
        self.passages.iter().find(|(found, ..)| *found == ordinal).map(|(.., passage)| passage)
    }

    pub fn add(&mut self, ordinal: u32, stored_bytes: usize, passage: Passage) {
        self.passages.reserve_exact(usize::from(self.passages.len() < PASSAGES));
        self.passages.push((ordinal, stored_bytes, passage));
    }
}

#[derive(Clone)]
struct Bytes;

impl quick_cache::Weighter<RecordId, Arc<Kept>> for Bytes {
    fn weight(&self, _: &RecordId, kept: &Arc<Kept>) -> u64 {
        let passages = kept.passages.iter().map(|passage| size_of_val(passage) + passage.1);
        (size_of::<Kept>() + kept.bytes + passages.sum::<usize>()) as u64
    }
}

pub struct Opened(Mutex<Cache<RecordId, Arc<Kept>, Bytes>>);

impl Default for Opened {
    fn default() -> Self {
        Self(Mutex::new(Cache::with_weighter(0, Bytes)))
    }
}

impl Opened {
    /// Takes a share of an index's size, and returns how many bytes that is.
    pub fn fit(&mut self, index_bytes: usize) -> usize {
        let (bytes, cache) = (
            (index_bytes / 4).min(MOST_BYTES).next_multiple_of(STEP_BYTES).max(STEP_BYTES),
            self.0.get_mut(),
        );
        if cache.capacity() != bytes as u64 {
            cache.set_capacity(bytes as u64);
        }
        bytes
    }

    pub fn forget(&mut self, id: RecordId) {
        self.0.get_mut().remove(&id);
    }

    pub fn get(&self, ids: impl Iterator<Item = RecordId>) -> HashMap<RecordId, Arc<Kept>> {
        let cache = self.0.lock();
        let mut found = HashMap::with_capacity(ids.size_hint().0);
        found.extend(ids.filter_map(|id| Some((id, cache.get(&id)?.clone()))));
        found
    }

    pub fn keep(&self, all: impl Iterator<Item = Arc<Kept>>) {
        let mut cache = self.0.lock();
        for mut kept in all.filter(|kept| kept.bytes <= LARGEST) {
            if let Some(surplus @ 1..) = kept.passages.len().checked_sub(PASSAGES) {
                Arc::make_mut(&mut kept).passages.drain(..surplus);
            }
            cache.insert(kept.record.id, kept);
        }
    }
}
