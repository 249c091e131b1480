//! How far the extraction from one posted conversation has come. All of it is part of the stored format.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{RecordId, Time};

/// It holds ids and counts, and no word of the conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Extraction {
    pub status: ExtractionStatus,
    pub since: Time,
    /// The turns that the model is yet to read, in order.
    pub pending: Vec<RecordId>,
    /// The turns that it gave no usable answer for.
    pub failed: Vec<RecordId>,
    pub tally: Tally,
    /// Failures in a row on the present turns.
    pub attempts: u32,
    pub error: Option<String>,
    /// The writer's sealed claims, for as long as there is work to do.
    pub mandate: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExtractionStatus {
    /// No chat model was configured.
    #[default]
    Off,
    Pending,
    /// Only quarantined turns are left.
    Waiting,
    Done,
    /// Some turns were given up on.
    Failed,
    /// The writer may no longer do this.
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub turns_read: usize,
    /// Deleted, or hidden from the writer.
    pub turns_skipped: usize,
    pub facts: usize,
    pub entities: usize,
    pub edges: usize,
    /// Known facts that were rewritten.
    pub updates: usize,
    /// Findings that were known already.
    pub duplicates: usize,
    /// Findings that the write gate holds.
    pub quarantined: usize,
}

impl Extraction {
    pub fn is_running(&self) -> bool {
        matches!(self.status, ExtractionStatus::Pending | ExtractionStatus::Waiting)
    }
}
