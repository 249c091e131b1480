//! A proposed link between memories of two fleets, and what became of it. It is part of the stored format.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Fraction, Id, Name, RecordId, Time};

/// Its two ends are the sources of its record, so it goes with either.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Proposal {
    pub fleets: [Name; 2],
    /// What each end is called in the other end's fleet. They are random, and differ from link to link.
    pub aliases: [Id; 2],
    /// The versions of the ends' texts that were scored.
    pub texts: [u64; 2],
    pub score: Fraction,
    pub evidence: Evidence,
    pub status: LinkStatus,
    pub decided_at: Option<Time>,
}

/// Why the aligner thinks so, in its own account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    pub text_similarity: Option<f32>,
    /// Pairs of neighbours that seem to match too: one of `from`, then one of `to`.
    #[schema(value_type = Vec<Vec<RecordId>>)]
    pub matching_neighbors: Vec<[RecordId; 2]>,
}

impl Evidence {
    pub const MOST_NEIGHBORS: usize = 10;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    #[default]
    Pending,
    Approved,
    Rejected,
    Revoked,
}

impl LinkStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Revoked => "revoked",
        }
    }
}
