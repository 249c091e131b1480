//! The envelopes of lists and refusals.

use bailiwick_model::{Code, Error};
use serde_json::{Value, json};

pub fn list(resources: Vec<Value>, skipped: usize, total: usize) -> Value {
    json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
        "totalResults": total,
        "startIndex": skipped.saturating_add(1),
        "itemsPerPage": resources.len(),
        "Resources": resources,
    })
}

pub fn refusal(error: &Error) -> Value {
    let mut refusal = json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"],
        "status": error.code.status().to_string(),
        "detail": error.message,
    });
    if let Some(keyword) = scim_type(error) {
        refusal["scimType"] = keyword.into();
    }
    refusal
}

/// SCIM's keyword follows from the field that the message names.
fn scim_type(error: &Error) -> Option<&'static str> {
    Some(match (error.code, error.message.split([':', '.']).next()?) {
        (Code::Conflict, _) => "uniqueness",
        (Code::Invalid, "filter") => "invalidFilter",
        (Code::Invalid, "path") => "invalidPath",
        (Code::Invalid, "target") => "noTarget",
        (Code::Invalid, "Operations") => "invalidSyntax",
        (Code::Invalid, _) if error.message.contains("not valid JSON") => "invalidSyntax",
        (Code::Invalid, _) => "invalidValue",
        _ => return None,
    })
}
