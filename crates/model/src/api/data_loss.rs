//! Asking the data-loss gate about a tool's call.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::Name;
use crate::directory::{CallPart, GateVerdict};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub tool: Name,
    /// Ask before the tool runs.
    pub arguments: Option<Value>,
    /// Ask before the model reads it.
    pub output: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GateAnswer {
    pub verdict: GateVerdict,
    pub findings: Vec<GateFinding>,
    /// With `redact`, what to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// With `redact`, what to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// With `block`, what to tell the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// It never holds what was matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GateFinding {
    pub kind: Name,
    #[serde(rename = "in")]
    pub part: CallPart,
    pub count: usize,
    /// What the policy says of it, also in the mode `audit`.
    pub verdict: GateVerdict,
}
