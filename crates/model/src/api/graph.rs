//! Edges, assertions, tasks and feedback.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{NewAccess, RecordView, Status};
use crate::json::{Object, nullable};
use crate::{Fraction, Name, Principal, RecordId, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEdge {
    /// A memory's id.
    pub from: String,
    /// Another memory's id.
    pub to: String,
    pub relation: String,
    /// Writing the same key again replaces the edge, whose ends must stay the same.
    pub key: Option<String>,
    pub dataset: Option<Name>,
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub metadata: Option<Object>,
    pub access: Option<NewAccess>,
    pub derived_from: Option<Vec<String>>,
    pub about: Option<Vec<Principal>>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Option<Time>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEdges {
    pub edges: Vec<NewEdge>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAssertion {
    /// The id of a memory or an edge.
    pub on: String,
    pub predicate: String,
    pub value: Value,
    pub confidence: Fraction,
    /// Inclusive. By default, the time of writing.
    pub valid_from: Option<Time>,
    /// Exclusive.
    pub valid_to: Option<Time>,
    pub dataset: Option<Name>,
    pub access: Option<NewAccess>,
    pub derived_from: Option<Vec<String>>,
    pub about: Option<Vec<Principal>>,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAssertions {
    pub assertions: Vec<NewAssertion>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WrittenRecord {
    pub id: RecordId,
    pub version: u64,
    pub status: Status,
    /// Why it is quarantined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WrittenEdges {
    pub edges: Vec<WrittenRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WrittenAssertions {
    pub assertions: Vec<WrittenRecord>,
}

/// Which way an edge may be followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Both,
    Out,
    In,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Neighbors {
    /// 1 by default, at most 8.
    pub depth: Option<usize>,
    pub relation: Option<String>,
    #[param(inline)]
    pub direction: Option<Direction>,
    /// `false` answers with the edges alone, which name every neighbour's id.
    pub memories: Option<bool>,
    /// Of edges: 1,000 by default and at most.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ShortestPath {
    /// The id of the memory to reach.
    pub to: String,
    /// The longest path to look for: 8 by default and at most.
    pub depth: Option<usize>,
    pub relation: Option<String>,
    #[param(inline)]
    pub direction: Option<Direction>,
}

/// Follows edges from the memories among a search's hits.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expand {
    /// 1 by default, at most 8.
    pub depth: Option<usize>,
    pub relation: Option<String>,
    pub direction: Option<Direction>,
    /// Of edges: 100 by default, at most 1,000.
    pub limit: Option<usize>,
}

/// An edge as a traversal shows it. `GET /v1/edges/{id}` has the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Edge {
    pub id: RecordId,
    pub from: RecordId,
    pub to: RecordId,
    pub relation: String,
}

/// Part of the graph, nearest first. Each memory comes once, with the first edge that reaches it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Subgraph {
    pub memories: Vec<RecordView>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Neighborhood {
    #[serde(flatten)]
    pub graph: Subgraph,
    /// `null` on the last page.
    pub next_cursor: Option<String>,
}

/// How rival claims are ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Latest,
    HighestConfidence,
    ConfidenceWeighted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Resolve {
    pub predicate: Option<String>,
    /// `latest` by default.
    #[param(inline)]
    pub strategy: Option<Strategy>,
    /// Now by default.
    pub as_of: Option<Time>,
    /// Of chosen and overruled claims together: 1,000 by default and at most.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Resolution {
    pub items: Vec<WeighedClaim>,
    pub overruled: Vec<WeighedClaim>,
    /// `null` on the last page. All chosen claims come before the first overruled one.
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WeighedClaim {
    #[serde(flatten)]
    pub assertion: RecordView,
    /// The confidence after the tenant's cap and the reliability of its writers. Strategies order by this.
    pub effective_confidence: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConfidence {
    pub confidence: Fraction,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewTask {
    pub title: Option<String>,
    pub dataset: Option<Name>,
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub metadata: Option<Object>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Vote {
    /// A hit's id.
    pub id: String,
    pub useful: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Votes {
    pub feedback: Vec<Vote>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Weight {
    pub id: crate::HitId,
    /// What the hit's score is now multiplied by, for this caller alone.
    pub weight: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Weights {
    pub feedback: Vec<Weight>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GraphFormat {
    #[default]
    Graphml,
    /// The file for `neo4j-admin database import --nodes`.
    Neo4jNodes,
    /// The file for `neo4j-admin database import --relationships`.
    Neo4jRelationships,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExportGraph {
    /// `graphml` by default.
    #[param(inline)]
    pub format: GraphFormat,
    /// `true` puts no apostrophe before a CSV cell that a spreadsheet would run as a formula.
    pub verbatim: bool,
}
