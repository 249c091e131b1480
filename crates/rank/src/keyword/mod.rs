//! The inverted index, and BM25 over the visible part of it.

mod bm25;
mod postings;

use foldhash::HashMap;

pub use bm25::{Bm25, Corpus};
use postings::Postings;

use crate::{Mask, Row};

/// How many documents a mask holds, and their summed length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub documents: u64,
    pub length: u64,
}

/// For each term hash, the rows that hold it and how often.
#[derive(Default)]
pub struct Keywords {
    terms: HashMap<u64, Postings>,
    lengths: Vec<u32>,
    /// Kept up as postings grow, so that `heap_bytes` need not walk the vocabulary.
    postings_bytes: usize,
}

impl Keywords {
    /// Appends a document. Counts of zero are ignored, and those of a repeated term are added up.
    pub fn push(&mut self, length: u32, counts: &[(u64, u16)]) -> Row {
        let row = self.lengths.len() as Row;
        self.lengths.push(length);
        for &(term, count) in counts.iter().filter(|&&(_, count)| count > 0) {
            let postings = self.terms.entry(term).or_default();
            self.postings_bytes -= postings.heap_bytes();
            postings.push(row, count, &self.lengths);
            self.postings_bytes += postings.heap_bytes();
        }
        row
    }

    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// `None` past the end.
    pub fn length_of(&self, row: Row) -> Option<u32> {
        self.lengths.get(row as usize).copied()
    }

    pub fn totals(&self, visible: &Mask) -> Totals {
        let lengths = visible.iter().map_while(|row| self.length_of(row));
        lengths.fold(Totals::default(), |Totals { documents, length }, one| Totals {
            documents: documents + 1,
            length: length + u64::from(one),
        })
    }

    /// Drops every row outside `keep`, and renumbers the rest in order.
    pub fn retain(&mut self, keep: &Mask) {
        let mut kept = Self::default();
        let mut renumbered = vec![0; self.len()];
        for row in keep.iter().take_while(|&row| (row as usize) < self.len()) {
            renumbered[row as usize] = kept.push(self.lengths[row as usize], &[]);
        }
        for (term, old) in self.terms.drain() {
            let mut new = Postings::default();
            old.for_each_in(keep, |row, count| new.push(renumbered[row as usize], count, &kept.lengths));
            if new.len() > 0 {
                kept.postings_bytes += new.heap_bytes();
                kept.terms.insert(term, new);
            }
        }
        *self = kept;
    }

    pub fn heap_bytes(&self) -> usize {
        // The table keeps an eighth of its slots free, and a control byte for each.
        let table = self.terms.capacity() * 8 / 7 * (size_of::<(u64, Postings)>() + 1);
        table + self.postings_bytes + self.lengths.capacity() * size_of::<u32>()
    }
}
