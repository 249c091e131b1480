//! Ranks the rows of a mask by vector or by BM25, knowing nothing of access.
//!
//! Every result, down to the bits of a score, is a function of the query and the contents of the visible
//! rows. It does not depend on other rows, on row numbers, or on the processor's instruction set.

mod best;
mod keyword;
mod mask;
mod vector;

pub use keyword::{Bm25, Corpus, Keywords, Totals};
pub use mask::Mask;
pub use vector::{BadCode, CODE_VERSION, Codec, MAX_DIMENSIONS, Query, VectorError, Vectors};

/// A position in an index. Rows are dense and only appended, until `retain` renumbers them.
pub type Row = u32;

/// A row and how well it matches; higher is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    pub row: Row,
    pub score: f32,
}
