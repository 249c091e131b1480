//! Cosine search: sieve the visible rows by a few of their signs, estimate the rest from all, and score precisely those
//! that could win.

mod bits;
mod codec;
mod columns;
mod kernel;
mod query;
mod rotation;
mod search;
mod sieve;
mod table;
mod voters;

pub use codec::{BadCode, CODE_VERSION, Codec, MAX_DIMENSIONS, VectorError};
use kernel::Kernel;
pub use query::Query;
use table::Table;

use crate::{Mask, Row, Scored};

/// The vectors of one index.
pub struct Vectors {
    codec: Codec,
    table: Table,
    kernel: Kernel,
}

impl Vectors {
    pub fn new(codec: &Codec) -> Self {
        Self { codec: codec.clone(), table: codec.table(), kernel: Kernel::fastest() }
    }

    /// Appends a code from `Codec::encode`.
    pub fn push(&mut self, code: &[u8]) -> Result<Row, BadCode> {
        self.codec.decode(code, |entry| self.table.push(entry))
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Drops every row outside `keep`, and renumbers the rest in order.
    pub fn retain(&mut self, keep: &Mask) {
        self.table.retain(keep);
    }

    pub fn heap_bytes(&self) -> usize {
        self.table.heap_bytes()
    }

    /// The name of the instruction set in use, for diagnostics.
    pub fn kernel(&self) -> &'static str {
        self.kernel.name
    }

    /// The `k` visible rows with the highest cosine, and every row that ties with the k-th, best first. Only the first
    /// `sure` are searched for; the rest are the best that were met on the way, which costs far less.
    /// A query of other dimensions finds nothing.
    pub fn nearest(&self, query: &Query, visible: &Mask, k: usize, sure: usize) -> Vec<Scored> {
        if k == 0 || query.dimensions != self.codec.dimensions() {
            return Vec::new();
        }
        search::nearest(self, query, visible, k, sure)
    }

    /// The scores that `nearest` gives these rows; none if one is past the end, or for a query of other dimensions.
    pub fn scores(&self, query: &Query, rows: &[Row]) -> Vec<f32> {
        let mut scores = Vec::with_capacity(rows.len());
        if rows.iter().all(|&row| (row as usize) < self.len()) && query.dimensions == self.codec.dimensions()
        {
            search::score(self, query, rows, |_, score| scores.push(score));
        }
        scores
    }
}
