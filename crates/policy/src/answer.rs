//! What is asked about access, and the answers. None holds a record's content.

use std::collections::BTreeMap;

use bailiwick_model::api::Page;
use bailiwick_model::directory::Depth;
use bailiwick_model::{Access, Audience, Kind, Name, Principal, Privilege, RecordId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use crate::Clause;

/// A record, without what it says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Outline {
    pub id: RecordId,
    pub kind: Kind,
    /// Only of the tenant's managed records: a member's keys are content.
    pub key: Option<String>,
    pub dataset: Name,
    pub fleet: Option<Name>,
    pub managed: bool,
    pub global: bool,
    /// `null` in the global corpus, where it may name other tenants' people.
    pub access: Option<Access>,
}

impl Outline {
    pub fn new(id: RecordId, kind: Kind, key: Option<&str>, audience: &Audience, global: bool) -> Self {
        Self {
            id,
            kind,
            key: key.filter(|_| audience.managed && !global).map(Into::into),
            dataset: audience.dataset.clone(),
            fleet: audience.fleet.clone(),
            managed: audience.managed,
            global,
            access: (!global).then(|| audience.access.clone()),
        }
    }
}

/// Asks whether a person may do something to a record. The optional parts are what its token would carry.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// The id of a record or of a chunk.
    pub record: String,
    pub subject: Name,
    /// `read` by default.
    #[serde(default)]
    pub action: Option<Privilege>,
    #[serde(default)]
    pub groups: Vec<Name>,
    #[serde(default)]
    pub roles: Vec<Name>,
    #[serde(default)]
    pub fleet: Option<Name>,
    #[serde(default)]
    pub agent: Option<Name>,
    #[serde(default)]
    pub guest: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub allowed: bool,
    pub decided_by: Clause,
    pub action: Privilege,
    /// Those of reading, then those of the action if it is another. Empty for someone who could not sign in.
    pub clauses: Vec<Verdict>,
    pub record: Outline,
    pub policy_version: u64,
}

/// One clause's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ClauseVerdict)]
pub struct Verdict {
    pub action: Privilege,
    pub clause: Clause,
    /// Every wall must hold, and one of the other clauses, the grants.
    pub wall: bool,
    pub holds: bool,
    /// What made a grant hold, or a wall fail.
    pub matched: Vec<Match>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    /// A principal that the record names, at the end of the chain of groups that leads to it from the person.
    Principal(Vec<Principal>),
    Label(String),
    Dataset(String),
    Fleet(String),
    Role(HeldRole),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HeldRole {
    pub name: Name,
    pub depth: Depth,
    /// Where the depth counts from.
    pub unit: Option<Name>,
    /// From the person to the role's holder.
    pub via: Vec<Principal>,
}

/// Who can read a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Readers {
    pub record: Outline,
    /// Principals that may bring readers whom the directory does not know.
    pub unlisted: Vec<Principal>,
    /// In plain words, what the list cannot show.
    pub notes: Vec<String>,
    /// In order of id.
    #[serde(flatten)]
    pub people: Page<Reading>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reading {
    pub subject: Name,
    pub clause: Clause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Everyone,
    Guests,
    LargeGroup,
    /// Labelled, and also one of the three above.
    LabelledYetBroad,
    /// Its text holds what the data-loss gate looks for, and it is one of the first three.
    SensitiveYetBroad,
    /// The owner is deactivated or deleted.
    OwnerLeft,
}

impl Finding {
    pub const ALL: [Self; 6] = [
        Self::Everyone,
        Self::Guests,
        Self::LargeGroup,
        Self::LabelledYetBroad,
        Self::SensitiveYetBroad,
        Self::OwnerLeft,
    ];
}

/// Each finding, with the principals on the record that cause it.
pub type Findings = BTreeMap<Finding, Vec<Principal>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReportOversharing {
    /// Lists only the records with this finding. The counts stay whole.
    #[param(inline)]
    pub finding: Option<Finding>,
    /// From how many users, nested ones included, a group is large; 1,000 by default.
    pub large_group: Option<usize>,
    /// 100 by default, at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Oversharing {
    /// How many live records have each finding.
    pub counts: BTreeMap<Finding, usize>,
    /// Oldest first.
    #[serde(flatten)]
    pub records: Page<Overshared>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Overshared {
    #[serde(flatten)]
    pub record: Outline,
    pub findings: BTreeMap<Finding, Vec<Principal>>,
    /// With `sensitive_yet_broad`, the kinds that were found, such as `credential`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<Name>,
}

/// What linking two ids would change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LinkPreview {
    pub dry_run: bool,
    pub ids: Vec<LinkEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LinkEffect {
    pub id: Name,
    /// How many records the id could read only after the link.
    pub gains: usize,
    /// How many it could read only before.
    pub loses: usize,
    /// The link would deactivate it.
    pub deactivated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AskReasons {
    /// The ids of records or of chunks; at most 1,000.
    pub records: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reasons {
    /// In the order asked, for the records that the caller can read.
    pub reasons: Vec<Reason>,
}

/// Why the caller can read a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    pub id: RecordId,
    pub kind: Kind,
    pub global: bool,
    pub clause: Clause,
    /// Which of the caller's own principals or roles the clause admits.
    pub matched: Vec<Match>,
    /// Those of `write`, `share` and `delete` that the caller also holds.
    pub rights: Vec<Privilege>,
}
