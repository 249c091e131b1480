//! A signed statement of where each of a tenant's chains begins and ends. A chain cannot show by itself that its
//! end was cut off, or that it is missing altogether.

use std::collections::BTreeMap;

use bailiwick_model::{Error, Result, TenantId, Time};
use bailiwick_seal::{PublicKey, Signer};
use serde::{Deserialize, Serialize};

use crate::Tip;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    pub tenant: TenantId,
    pub at: Time,
    pub chains: BTreeMap<String, Span>,
    key_id: String,
    signature: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    /// The last event that retention removed.
    pub floor: Tip,
    pub tip: Tip,
}

impl Checkpoint {
    pub fn new(signer: &Signer, tenant: TenantId, at: Time, chains: BTreeMap<String, Span>) -> Result<Self> {
        let unsigned = Self { tenant, at, chains, key_id: signer.public_key().kid, signature: String::new() };
        Ok(Self { signature: signer.sign(&unsigned)?, ..unsigned })
    }

    /// Reads one that one of `keys` signed for `tenant`.
    pub fn read(json: &[u8], keys: &[PublicKey], tenant: TenantId) -> Result<Self> {
        let read = || {
            let checkpoint: Self =
                serde_json::from_slice(json).map_err(|_| Error::damaged("it is damaged"))?;
            let document = serde_json::to_value(&checkpoint).map_err(Error::internal)?;
            bailiwick_seal::verify(document, keys)?;
            if checkpoint.tenant == tenant {
                Ok(checkpoint)
            } else {
                Err(Error::damaged("it is another tenant's"))
            }
        };
        read().map_err(|error| Error::damaged(format!("the audit checkpoint cannot be trusted: {error}")))
    }
}
