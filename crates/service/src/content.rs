//! From text to passages, terms and vectors, and the record of how that was done.

mod allowance;
mod pipeline;
mod pipelines;
mod places;

use bailiwick_model::api::Chunk;
use bailiwick_model::{Digest, Time};
use bailiwick_seal::Key;
use bailiwick_store::Side;
pub use pipeline::{Embedded, Pipeline, Prepare, embedder_error};
pub use pipelines::{Pipelines, Recorded};
use serde::{Deserialize, Serialize};

/// A record's text as it is written.
pub enum Text {
    /// For the server to split.
    Whole(String),
    /// Split by the writer. A memory is one chunk.
    Chunks(Vec<Chunk>),
}

impl Text {
    pub fn parts(&self) -> Vec<&str> {
        match self {
            Self::Whole(text) => vec![text],
            Self::Chunks(chunks) => chunks.iter().map(|chunk| chunk.text.as_str()).collect(),
        }
    }

    pub fn sha256(&self) -> String {
        bailiwick_seal::sha256(self.parts().into_iter().flat_map(|part| ["\n\n", part]).skip(1))
    }

    /// Covers all that passages are made from, so that equal digests need no new ones.
    pub fn digest(&self, key: &Key, context: Option<&str>, embedder: &str) -> Digest {
        let mut hasher = bailiwick_seal::Hasher::default();
        hasher.add(context.unwrap_or_default());
        match self {
            Self::Whole(text) => _ = hasher.add(text),
            Self::Chunks(chunks) => {
                for chunk in chunks {
                    let vector: Vec<_> =
                        chunk.vector.iter().flatten().map(|number| number.to_le_bytes()).collect();
                    hasher.add(&chunk.text).add(vector.as_flattened()).add(if vector.is_empty() {
                        ""
                    } else {
                        embedder
                    });
                }
            }
        }
        key.hash(&[b"content", &hasher.finish().0])
    }
}

/// The versions of everything that turns text into stored features.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    pub embedder: String,
    pub chunker: String,
    pub analyser: String,
    pub codes: String,
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the embedder {} (chunker {}, analyser {})", self.embedder, self.chunker, self.analyser)
    }
}

/// One making of a tenant's passages. Each reindex makes another, on the side that is not being served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub number: u64,
    side: bool,
}

impl Generation {
    pub const FIRST: Self = Self { number: 1, side: false };

    pub fn side(self) -> Side {
        Side(self.side)
    }

    /// A generation on the other side.
    pub fn beside(self, number: u64) -> Self {
        Self { number, side: !self.side }
    }
}

/// How all of a tenant's passages were made. Its JSON form is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub recipe: Recipe,
    pub dimensions: Option<usize>,
    pub generation: Generation,
    /// What the other side holds: a reindex under way, or what is left from before one.
    pub other_side: Option<(Recipe, Generation)>,
    /// Writes of new text wait until then, while a reindex makes its last pass.
    pub paused_until: Option<Time>,
}
