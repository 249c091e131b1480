//! The one entry that holds a tenant's settings.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DataLoss, Days, Reliability, ScimSettings, WriteGate};
use crate::{Name, SensitivityLabels, Time};

/// Limits everyone to a list of datasets, besides the records that they own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestrictedSearch {
    pub datasets: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// Switches for the whole tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Groups in tokens are ignored, so a removal from a group holds at once.
    pub authoritative_directory: bool,
    /// `false` refuses the tokens that `bailiwick token` prints.
    pub built_in_issuer: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restricted_search: Option<RestrictedSearch>,
    /// For the datasets that have none of their own. By default, records are kept for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention_days: Option<Days>,
    /// A deletion in bulk or an erasure of more records than this needs a second admin's approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_above: Option<usize>,
    pub gate: WriteGate,
    pub data_loss: DataLoss,
    pub reliability: Reliability,
    #[serde(skip_serializing_if = "SensitivityLabels::is_empty")]
    pub sensitivity_labels: SensitivityLabels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scim: Option<ScimSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            authoritative_directory: false,
            built_in_issuer: true,
            restricted_search: None,
            retention_days: None,
            approval_above: None,
            gate: WriteGate::default(),
            data_loss: DataLoss::default(),
            reliability: Reliability::default(),
            sensitivity_labels: SensitivityLabels::default(),
            scim: None,
        }
    }
}
