//! What the data-loss gate does with what it finds in a tool's call.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DataLoss {
    pub mode: GateMode,
    /// For each finding, the first that matches decides.
    pub rules: Vec<GateRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateMode {
    Off,
    /// Finds and records, but lets everything through.
    Audit,
    #[default]
    Enforce,
}

/// An omitted list matches everything. A name that ends in `*` matches whatever starts with the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<Name>>,
    /// Such as `credential`, or `label:ID` for a sensitivity label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Name>>,
    #[serde(default, rename = "in", skip_serializing_if = "Option::is_none")]
    pub part: Option<CallPart>,
    pub verdict: GateVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallPart {
    Arguments,
    Output,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateVerdict {
    Allow,
    Redact,
    Block,
}

impl DataLoss {
    /// With no rule, arguments are blocked, since a tool that ran on scrubbed ones could do the wrong thing, and
    /// output is redacted.
    pub fn verdict(&self, tool: &str, finding: &str, part: CallPart) -> GateVerdict {
        let fits = |patterns: &Option<Vec<Name>>, name: &str| {
            let fits = |pattern: &Name| {
                pattern.strip_suffix('*').map_or(**pattern == *name, |start| name.starts_with(start))
            };
            patterns.as_ref().is_none_or(|patterns| patterns.iter().any(fits))
        };
        let matches = |rule: &&GateRule| {
            fits(&rule.tools, tool)
                && fits(&rule.findings, finding)
                && rule.part.is_none_or(|only| only == part)
        };
        let by_default = if part == CallPart::Arguments { GateVerdict::Block } else { GateVerdict::Redact };
        self.rules.iter().find(matches).map_or(by_default, |rule| rule.verdict)
    }
}
