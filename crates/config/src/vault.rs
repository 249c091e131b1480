//! Keys that customers keep in vaults of their own.

use std::fmt;
use std::str::FromStr;

use bailiwick_model::{Error, Result};
use url::Url;

use crate::secure_url;

/// `https://VAULT/keys/NAME`, perhaps with `/VERSION`.
#[derive(Clone, Debug, PartialEq)]
pub struct VaultKey {
    pub vault: Url,
    pub name: String,
    pub version: Option<String>,
}

/// A secret that only its vault can unwrap.
#[derive(Clone, Debug, PartialEq)]
pub struct Wrapped {
    /// With the version that wrapped it.
    pub key: VaultKey,
    pub bytes: Vec<u8>,
}

/// A vault's refusal is `Forbidden`. Any other error says nothing of what its owner wants.
pub trait KeyVault: Send + Sync {
    fn wrap(&self, key: &VaultKey, secret: &[u8]) -> Result<Wrapped>;

    fn unwrap(&self, wrapped: &Wrapped) -> Result<Vec<u8>>;
}

impl FromStr for VaultKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = secure_url(text, "the customer's key")?;
        let is_plain = |part: &&str| {
            !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let parts: Vec<_> = url.path().trim_matches('/').split('/').collect();
        match parts[..] {
            ["keys", name, ref version @ ..]
                if version.len() < 2 && parts.iter().all(is_plain) && url.query().is_none() =>
            {
                let version = version.first().map(ToString::to_string);
                Ok(Self { vault: url.join("/").map_err(Error::invalid)?, name: name.into(), version })
            }
            _ => Err(Error::invalid("expected https://VAULT/keys/NAME, or the same with /VERSION")),
        }
    }
}

impl fmt::Display for VaultKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}keys/{}", self.vault, self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "/{version}"))
    }
}
