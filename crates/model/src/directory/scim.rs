//! What SCIM keeps beside the subjects and groups that it provisions. None of it decides access.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Entry;
use crate::{Name, Time};

/// Which subject a SCIM user is, and which group a SCIM group. It applies to those created from then on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScimSettings {
    /// The outside issuer whose name goes in front of ids, or `""` for none. By default, the tenant's only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// By default `externalId` if the user has one, else `userName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject_attribute: Option<SubjectAttribute>,
    /// By default `externalId` if the group has one, else `displayName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_attribute: Option<GroupAttribute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum SubjectAttribute {
    ExternalId,
    UserName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum GroupAttribute {
    ExternalId,
    DisplayName,
}

/// A SCIM resource, kept under its SCIM id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provisioned {
    /// The subject or group that it is. It never changes.
    pub entry: Name,
    /// A JSON object, as text because that takes a fraction of the memory.
    pub attributes: String,
    /// What filters find it by.
    pub keys: Vec<String>,
    pub created: Time,
    pub modified: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScimUser {
    pub resource: Provisioned,
    /// The issuer whose prefix its subject has.
    pub issuer: Option<Name>,
    /// The values that `externalId` and `userName` had before, oldest first.
    pub earlier_names: Vec<String>,
    /// The subjects, besides its own, that its deactivation locked out.
    pub locked: Vec<Name>,
    /// What the subject's `guest` was before `userType` made it one.
    pub guest_before: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScimGroup {
    pub resource: Provisioned,
}

/// What is left of a deleted SCIM user, under its subject, so that creating it again undoes the lock-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormerScimUser {
    pub external_id: Option<String>,
    pub locked: Vec<Name>,
}

/// The ways to find a SCIM entry other than by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    Entry,
    Key,
    Locked,
}

impl Entry {
    pub fn provisioned(&self) -> Option<&Provisioned> {
        match self {
            Self::ScimUser(ScimUser { resource, .. }) | Self::ScimGroup(ScimGroup { resource }) => {
                Some(resource)
            }
            _ => None,
        }
    }

    /// The other ids that a SCIM user's deactivation locked out.
    pub fn locked(&self) -> &[Name] {
        match self {
            Self::ScimUser(ScimUser { locked, .. }) | Self::FormerScimUser(FormerScimUser { locked, .. }) => {
                locked
            }
            _ => &[],
        }
    }

    pub fn lookups(&self) -> impl Iterator<Item = (Lookup, &str)> {
        let own = self.provisioned().into_iter().flat_map(|resource| {
            resource
                .keys
                .iter()
                .map(|key| (Lookup::Key, key.as_str()))
                .chain([(Lookup::Entry, &*resource.entry)])
        });
        own.chain(self.locked().iter().map(|id| (Lookup::Locked, &**id)))
    }
}
