//! The limits on input. Each is refused with 413, or 429 for the rate.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub request_bytes: usize,
    /// In a body of JSON. A key counts as one, an object or a list as four, and a record's vector as nothing.
    pub request_values: usize,
    /// That one write makes. A chunk counts once more for each 512 bytes of title and headings that it repeats.
    pub request_chunks: usize,
    /// Of a file that is read from a folder. An upload, and the text of any file, must fit in a request.
    pub file_bytes: usize,
    /// For getting the text out of one file.
    pub extraction_seconds: u64,
    /// The memory of each process that does so.
    pub extraction_bytes: u64,
    pub memory_text_bytes: usize,
    /// Applies to `metadata` and to `fields`, each as JSON.
    pub metadata_bytes: usize,
    /// Applies to a key and to the other short texts: title, URI, revision, type, session and speaker.
    pub key_bytes: usize,
    pub query_bytes: usize,
    pub batch_items: usize,
    /// In one scope or one record's access.
    pub principals: usize,
    /// Of one record.
    pub sources: usize,
    /// In one traversal.
    pub hops: usize,
    /// In one search or one page of a list.
    pub hits: usize,
    /// Of JSON, filters, groups and units.
    pub nesting: usize,
    /// For each subject.
    pub requests_per_second: std::num::NonZeroU32,
    /// After this long, a request commits no more content, and gets 503.
    pub request_seconds: std::num::NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 64 * MIB,
            request_values: 4_000_000,
            request_chunks: 250_000,
            file_bytes: 512 * MIB,
            extraction_seconds: 120,
            extraction_bytes: 2 << 30,
            memory_text_bytes: MIB,
            metadata_bytes: 256 * KIB,
            key_bytes: 4 * KIB,
            query_bytes: 64 * KIB,
            batch_items: 10_000,
            principals: 10_000,
            sources: 10_000,
            hops: 8,
            hits: 1_000,
            nesting: 64,
            requests_per_second: std::num::NonZeroU32::MIN.saturating_add(1_999),
            request_seconds: std::num::NonZeroU32::MIN.saturating_add(3_599),
        }
    }
}

impl Limits {
    /// Refuses `size` if it is over `limit`, naming the field.
    pub fn check(field: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
        if size <= limit {
            return Ok(());
        }
        Err(Error::too_large(format!("{size} {unit} is over the limit of {limit}")).at(field))
    }

    /// The number of results to return, given what a request asked for.
    pub fn page_size(&self, asked: Option<usize>, default: usize) -> Result<usize> {
        match asked {
            None => Ok(default.min(self.hits)),
            Some(0) => Err(Error::invalid("must be at least 1").at("limit")),
            Some(limit) => Self::check("limit", limit, self.hits, "results").map(|()| limit),
        }
    }
}
