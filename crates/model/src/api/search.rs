//! Searching.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Description, Expand, Provenance, RecordView, Subgraph};
use crate::json::Object;
use crate::{HitId, Kind, Name, Principal, RecordId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Hybrid,
    Keyword,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HitKind {
    Chunk,
    Memory,
}

impl HitKind {
    pub fn of(kind: Kind) -> Self {
        if kind == Kind::Document { Self::Chunk } else { Self::Memory }
    }
}

/// A search. Everything but `query`, `vector`, `mode`, `rerank`, `expand` and `context` can only narrow it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub query: Option<String>,
    #[serde(deserialize_with = "crate::vector::read")]
    #[schema(schema_with = crate::vector::schema)]
    pub vector: Option<Vec<f32>>,
    /// By default, all that the request and the embedder make possible.
    pub mode: Option<Mode>,
    /// 10 by default, at most 1,000.
    pub limit: Option<usize>,
    pub kinds: Option<Vec<HitKind>>,
    pub datasets: Option<Vec<Name>>,
    pub session: Option<String>,
    /// Over metadata, with `$eq $ne $gt $gte $lt $lte $in $nin $and $or $not`.
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub filter: Option<Object>,
    /// Inclusive. Tests `occurred_at`, or else the time of writing.
    pub since: Option<Time>,
    /// Exclusive.
    pub until: Option<Time>,
    /// Hits stop before the one whose text would pass this estimate of tokens.
    pub max_tokens: Option<usize>,
    pub min_score: Option<f32>,
    pub trust: Option<Trust>,
    pub expand: Option<Expand>,
    /// How many earlier and how many later turns come with each hit that is a turn.
    pub context: Option<usize>,
    /// Has a cross-encoder reorder the best hits, on a server that is set up for it.
    pub rerank: Option<bool>,
}

/// The provenance that a search demands, of everyone whose words a record holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Trust {
    pub pipelines: Option<Vec<Name>>,
    /// Users, as `user:ID`.
    pub writers: Option<Vec<Principal>>,
    /// `true` keeps only what curators wrote.
    pub managed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub id: HitId,
    pub kind: HitKind,
    pub key: Option<String>,
    pub dataset: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document_id: Option<RecordId>,
    /// Counts from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunk: Option<u32>,
    /// The headings that the chunk falls under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(flatten)]
    pub place: crate::Place,
    pub text: String,
    /// Cosine for `vector`, BM25 for `keyword`, and from 0 to 1 for `hybrid`.
    pub score: f32,
    #[serde(flatten)]
    pub description: Description,
    pub provenance: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
}

/// The turns around a turn, each list oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Context {
    pub before: Vec<RecordView>,
    pub after: Vec<RecordView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hits {
    pub hits: Vec<Hit>,
    /// The mode that ran.
    pub mode: Mode,
    /// What `expand` reached, besides the hits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub related: Option<Subgraph>,
}
