//! Retention, deletion in bulk, erasure and export.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::RecordView;
use crate::directory::{Days, Section};
use crate::json::Object;
use crate::{
    Counts, Digest, Kind, Name, Principal, Progress, Receipt, RecordId, Removal, RequestId, Ruling,
    TargetOutcome, Time,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    /// As `user:ID`.
    pub subject: Principal,
    /// Gives the counts, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Also erases the managed records that the subject merely owns (admin).
    #[serde(default)]
    pub include_managed: bool,
    /// Further records to erase, such as those that `POST /v1/mentions` found (admin).
    #[serde(default)]
    pub include: BTreeSet<RecordId>,
}

/// What a deletion or an erasure would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope_id: Option<Digest>,
    #[serde(flatten)]
    pub tally: Removal,
    /// A second person would have to approve it.
    pub needs_approval: bool,
}

/// The answer to a deletion or an erasure. One that is not complete comes with 202.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Forgotten {
    Receipt(Box<Receipt>),
    Work(Box<WorkView>),
    Preview(Preview),
}

/// Deletes every record that matches all that is given, and that the caller may delete.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeleteWhere {
    pub dataset: Option<Name>,
    pub session: Option<String>,
    pub task: Option<RecordId>,
    /// Over metadata, as in a search.
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub filter: Option<Object>,
    /// Among `document`, `memory`, `edge` and `assertion`; by default all, or with a filter the first two.
    pub kinds: Option<Vec<Kind>>,
    /// Whoever owns them (admin). It takes a `dataset` or a `task`, since an admin reads no content.
    pub any_owner: bool,
    /// Only the caller's own, even where it may delete those of others.
    pub own_only: bool,
    /// Gives the counts, and changes nothing.
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Erasure,
    Deletion,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkView {
    pub id: RecordId,
    pub kind: WorkKind,
    pub state: Progress,
    /// Of an erasure, only while it awaits approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Principal>,
    /// Of a deletion: those that its records are in.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub datasets: BTreeSet<Name>,
    pub request_id: RequestId,
    pub requested_by: Principal,
    pub requested_at: Time,
    pub completed_at: Option<Time>,
    #[serde(flatten)]
    pub tally: Removal,
    pub targets: Vec<TargetOutcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideWork {
    pub decision: Ruling,
}

/// Sets the retention of a dataset, or of the tenant.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetRetention {
    pub dataset: Option<Name>,
    /// `null` keeps records for ever, or for as long as the tenant's retention says.
    #[serde(deserialize_with = "Option::deserialize")]
    pub retention_days: Option<Days>,
    /// Without it, nothing changes, and the answer shows what would go.
    #[serde(default)]
    pub confirm: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RetentionEffect {
    pub applied: bool,
    /// What leaves every read at once, with all that derives from it.
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// As `user:ID`.
    pub subject: Principal,
}

/// One line of an export.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Exported {
    Entry {
        /// `directory`
        kind: &'static str,
        section: Section,
        id: Name,
        /// The subject's own entries. Of those that merely list it, only the name is given.
        #[serde(skip_serializing_if = "Option::is_none")]
        entry: Option<serde_json::Value>,
    },
    Record {
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<Kind>,
        #[serde(flatten)]
        record: Box<RecordView>,
    },
}

/// Looks for a person in the records that an erasure would leave.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FindMentions {
    /// As `user:ID`. Its ids, and the name and address in its directory entry, are looked for.
    pub subject: Principal,
    /// Further names and addresses.
    #[serde(default)]
    pub names: Vec<String>,
    /// 100 by default, at most 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mention {
    pub id: RecordId,
    pub kind: Kind,
    pub dataset: Name,
    pub managed: bool,
    /// Such as `text` or `metadata.author`.
    pub field: String,
    /// The first mention, with a few words on either side.
    pub excerpt: String,
}
