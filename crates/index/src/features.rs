//! What the index needs of a record's passages. It is computed once, on writing, and is part of the stored format.

use bailiwick_model::Digest;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    pub passages: Vec<PassageFeatures>,
}

/// A chunk of a document, or the whole of a memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassageFeatures {
    /// Stays the same for as long as the passage's text does.
    pub id: u64,
    /// Of the text, under the record's salt, as bytes.
    text_hash: [u8; 16],
    /// The vector came from the writer, not from the embedder.
    pub supplied: bool,
    /// The length for BM25.
    pub length: u32,
    /// Term hashes and their counts, ten bytes each.
    terms: ByteBuf,
    /// One vector code for each of the model's windows that the text fills.
    pub codes: Vec<ByteBuf>,
}

impl PassageFeatures {
    pub fn new(id: u64, text_hash: Digest, length: u32, terms: &[(u64, u16)]) -> Self {
        let mut packed = Vec::with_capacity(terms.len() * 10);
        for (term, count) in terms {
            packed.extend_from_slice(&term.to_le_bytes());
            packed.extend_from_slice(&count.to_le_bytes());
        }
        Self { id, text_hash: text_hash.0, length, terms: packed.into(), ..Self::default() }
    }

    pub fn text_hash(&self) -> Digest {
        Digest(self.text_hash)
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = (u64, u16)> {
        let unpack =
            |&[term @ .., low, high]: &[u8; 10]| (u64::from_le_bytes(term), u16::from_le_bytes([low, high]));
        self.terms.as_chunks().0.iter().map(unpack)
    }
}
