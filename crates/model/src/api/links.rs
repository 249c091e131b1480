//! Aligning two fleets: the aligner's snapshot, its proposals, and the links that reviewers approve.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Decide, Paging};
use crate::{Evidence, Fraction, Id, LinkStatus, Name, Principal, RecordId, Ruling, Time, Verdict};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TakeSnapshot {
    #[schema(value_type = Vec<Name>, min_items = 2, max_items = 2)]
    pub fleets: [Name; 2],
}

/// What two fleets share among all their members, as of one commit.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetSnapshot {
    #[schema(value_type = Vec<FleetGraph>)]
    pub graphs: [FleetGraph; 2],
    /// The earlier proposals between them, each from the first fleet to the second.
    pub proposed: Vec<Proposed>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FleetGraph {
    pub fleet: Name,
    pub memories: Vec<BareMemory>,
    pub edges: Vec<super::Edge>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BareMemory {
    pub id: RecordId,
    pub text: String,
    /// Its direction, in a space that serves only to compare the memories of one snapshot. Empty if it has none.
    pub vector: Vec<i8>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Proposed {
    pub from: RecordId,
    pub to: RecordId,
    pub status: LinkStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProposal {
    pub from: String,
    pub to: String,
    pub score: Fraction,
    #[serde(default)]
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProposals {
    pub proposals: Vec<NewProposal>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FiledProposal {
    pub id: RecordId,
    /// For a pair that was proposed before, what became of that.
    pub status: LinkStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FiledProposals {
    pub proposals: Vec<FiledProposal>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListProposals {
    /// `pending` by default. Only those come with their texts.
    #[param(inline)]
    pub status: Option<LinkStatus>,
    /// 100 by default, at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl ListProposals {
    pub fn paging(&self) -> Paging {
        Paging { limit: self.limit, cursor: self.cursor.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProposalView {
    /// Also the link's, once it is approved.
    pub id: RecordId,
    pub status: LinkStatus,
    pub from: RecordId,
    pub to: RecordId,
    pub from_fleet: Name,
    pub to_fleet: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_text: Option<String>,
    pub score: Fraction,
    pub evidence: ShownEvidence,
    pub proposed_by: Principal,
    pub proposed_at: Time,
    pub decided_at: Option<Time>,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ShownEvidence {
    pub text_similarity: Option<f32>,
    /// The texts of each pair.
    #[schema(value_type = Vec<Vec<String>>)]
    pub matching_neighbors: Vec<[String; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideOne {
    pub id: String,
    pub decision: Ruling,
    pub notes: Option<String>,
    /// With an approval: when the link ends.
    pub expires_at: Option<Time>,
}

impl DecideOne {
    pub fn terms(&self) -> Decide {
        Decide { decision: self.decision, notes: self.notes.clone(), expires_at: self.expires_at }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideMany {
    pub decisions: Vec<DecideOne>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LinkVerdict {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Of an approval.
    pub link_id: Option<RecordId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LinkVerdicts {
    pub decisions: Vec<LinkVerdict>,
}

/// All that a fleet learns of a link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Link {
    pub id: RecordId,
    pub local_id: RecordId,
    /// Stands for the other end. It opens nothing.
    pub remote_id: Id,
    pub outgoing: bool,
    pub approved_at: Time,
}
