//! SCIM 2.0 (RFC 7643 and 7644), with the liberties that Entra ID and Okta take. Nothing here does I/O or knows
//! what a user or a group means to the directory.

pub mod discovery;
mod filter;
pub mod message;
mod patch;
mod path;
mod query;
mod resource;
#[cfg(test)]
mod tests;

pub use filter::{Filter, Narrowing};
pub use patch::Patch;
pub use query::{Query, Selection};
pub use resource::{Meta, Resource};

pub const BASE_PATH: &str = "/scim/v2";
pub const MEDIA_TYPE: &str = "application/scim+json";

const ENTERPRISE_USER: &str = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    User,
    Group,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Group => "Group",
        }
    }

    /// The attribute that is required, and unique in any letter case.
    pub fn naming_attribute(self) -> &'static str {
        match self {
            Self::User => "userName",
            Self::Group => "displayName",
        }
    }

    pub fn location(self, id: &str) -> String {
        format!("{BASE_PATH}/{}s/{id}", self.name())
    }

    fn schema(self) -> &'static str {
        match self {
            Self::User => "urn:ietf:params:scim:schemas:core:2.0:User",
            Self::Group => "urn:ietf:params:scim:schemas:core:2.0:Group",
        }
    }
}
