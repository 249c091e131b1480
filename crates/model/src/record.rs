//! A record as it is stored, apart from its text and vectors. Its JSON form is part of the stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::Object;
use crate::{Audience, Digest, Id, Name, Principal, RecordId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Document,
    Memory,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Document => "document",
            Self::Memory => "memory",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: RecordId,
    pub kind: Kind,
    /// Rises with every change; the `ETag`.
    pub version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A member's record that went to another owner. Writes by key no longer find it, since the new owner
    /// may have a record of that key too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handed_over: bool,
    pub audience: Audience,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    pub details: Details,
    pub content: Content,
    pub origin: Origin,
    /// Keys this record's hashes in the audit trail, which mean nothing once the record is gone.
    pub salt: Id,
}

impl Record {
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    /// The writer's revision, or else a count of the changes to the text.
    pub fn revision(&self) -> String {
        self.details.revision.clone().unwrap_or_else(|| self.content.version.to_string())
    }

    /// The time that `since` and `until` test.
    pub fn time(&self) -> Time {
        self.details.occurred_at.unwrap_or(self.content.recorded_at)
    }
}

/// What the writer said about the text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Time>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub fields: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub about: Vec<Principal>,
}

impl Details {
    /// Words that a keyword search finds in each of the record's passages, besides its own.
    pub fn context(&self) -> Option<&str> {
        self.title.as_deref().or(self.speaker.as_deref())
    }
}

/// Identifies the text that the record holds now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// Rises when the text changes.
    pub version: u64,
    /// Covers all that the passages are made from: text, supplied vectors and context.
    pub digest: Digest,
    /// Of the text, in hexadecimal.
    pub sha256: String,
    pub recorded_at: Time,
}

/// Stamped by the server; no request can set any of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub pipeline: Name,
    pub written_by: Principal,
    /// The agent that acted for the last modifier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Name>,
    pub modified_by: Principal,
    pub created_at: Time,
    pub modified_at: Time,
    pub policy_version: u64,
}
