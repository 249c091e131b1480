//! The one error type that reaches users, and the one table of its codes.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    TooLarge,
    RateLimited,
    Internal,
    /// Stored bytes failed their authentication or could not be read.
    Damaged,
    Unavailable,
    TenantTooLarge,
}

impl Code {
    pub fn status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict => 409,
            Self::TooLarge => 413,
            Self::RateLimited => 429,
            Self::Internal | Self::Damaged => 500,
            Self::Unavailable | Self::TenantTooLarge => 503,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// What happened and what to do.
    pub message: String,
    /// In seconds, for `Retry-After`.
    #[serde(skip)]
    pub retry_after: Option<u32>,
    #[serde(skip)]
    pub withheld: Option<Withheld>,
}

/// Why a tenant's key, which its customer keeps in a vault, is not to be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Withheld {
    #[error("the key of this tenant has been withdrawn: its vault refuses to unwrap it")]
    Withdrawn,
    #[error("the key of this tenant is in a vault that does not answer; try again shortly")]
    OutOfReach,
    #[error("the key of this tenant is in a vault, and this process has no [azure] identity to ask it with")]
    NoIdentity,
}

impl Withheld {
    pub fn error(self) -> Error {
        Error { withheld: Some(self), ..Error::unavailable(self) }
    }
}

macro_rules! constructors {
    ($($name:ident => $code:ident),* $(,)?) => {
        $(pub fn $name(message: impl Display) -> Self {
            Self::new(Code::$code, message)
        })*
    };
}

impl Error {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: message.to_string(), retry_after: None, withheld: None }
    }

    /// The same error in other words.
    #[must_use]
    pub fn reworded(&self, message: impl Display) -> Self {
        Self { message: message.to_string(), ..*self }
    }

    constructors! {
        invalid => Invalid,
        unauthenticated => Unauthenticated,
        forbidden => Forbidden,
        not_found => NotFound,
        conflict => Conflict,
        too_large => TooLarge,
        internal => Internal,
        damaged => Damaged,
        unavailable => Unavailable,
    }

    /// The answer for a record that is missing or hidden. It names no id, so the two cannot differ.
    pub fn no_such_record() -> Self {
        Self::not_found("no such record, or you may not see it")
    }

    /// Names the field at fault. Calls nest: `text` at `memories[2]` gives `memories[2].text: …`.
    #[must_use]
    pub fn at(mut self, field: impl Display) -> Self {
        let names_a_field = self.message.split_once(": ").is_some_and(|(head, _)| !head.contains(' '));
        self.message = format!("{field}{}{}", if names_a_field { "." } else { ": " }, self.message);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_names_nest() {
        let error = Error::invalid("must not be empty: give some text").at("text").at("memories[2]");
        assert_eq!(error.message, "memories[2].text: must not be empty: give some text");
    }
}
