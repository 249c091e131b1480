//! Who a record is for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, Principal, Time};

/// What a security role or a share can allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Privilege {
    Create,
    Read,
    Write,
    Delete,
    /// To start an edge at a record.
    Append,
    /// To end an edge at a record.
    AppendTo,
    /// To change a record's owner or unit.
    Assign,
    /// To change who else has access.
    Share,
}

impl Privilege {
    pub const ALL: [Self; 8] = [
        Self::Create,
        Self::Read,
        Self::Write,
        Self::Delete,
        Self::Append,
        Self::AppendTo,
        Self::Assign,
        Self::Share,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Append => "append",
            Self::AppendTo => "append_to",
            Self::Assign => "assign",
            Self::Share => "share",
        }
    }
}

/// Chosen rights on one record, perhaps for a limited time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    pub principal: Principal,
    pub rights: Vec<Privilege>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// A record's access. With no readers, only the owner reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Access {
    pub owner: Option<Principal>,
    pub readers: Vec<Principal>,
    pub deny: Vec<Principal>,
    pub labels: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<Share>,
}

impl Access {
    /// The same access with its lists sorted, so that equal access compares equal.
    #[must_use]
    pub fn canonical(&self) -> Self {
        fn set<T: Ord + Clone>(items: &[T]) -> Vec<T> {
            let mut items = items.to_vec();
            items.sort_unstable();
            items.dedup();
            items
        }
        Self {
            owner: self.owner.clone(),
            readers: set(&self.readers),
            deny: set(&self.deny),
            labels: set(&self.labels),
            unit: self.unit.clone(),
            shares: set(&self.shares),
        }
    }

    /// Everyone whom this access names as able to do something.
    pub fn grantees(&self) -> impl Iterator<Item = &Principal> {
        self.owner.iter().chain(&self.readers).chain(self.shares.iter().map(|share| &share.principal))
    }
}

/// All that the rule needs to know of a live record. Records with one audience are visible together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Audience {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<Name>,
    pub dataset: Name,
    /// Written with the curator role: it is the company's to change, not its owner's.
    pub managed: bool,
    pub access: Access,
}

impl Audience {
    /// For what the server keeps for itself, which no rule for reading admits anyone to by name.
    pub fn of_nobody() -> Self {
        Self { fleet: None, dataset: Name::DEFAULT, managed: false, access: Access::default() }
    }

    #[must_use]
    pub fn with_access(&self, access: Access) -> Self {
        Self { fleet: self.fleet.clone(), dataset: self.dataset.clone(), managed: self.managed, access }
    }
}
