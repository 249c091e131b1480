//! A writer's claims, kept for work that the server finishes in its name. No route accepts one as a credential.

use bailiwick_model::{Error, RecordId, Result};
use bailiwick_seal::Key;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Verified;

const PLACE: &[u8] = b"mandate";

/// A mandate lies within a sealed record, where a rotation does not reach it.
fn lasting(key: &Key) -> Result<Key> {
    Key::new(key.hashing())
}

impl Verified {
    /// Seals the claims for the work that one record describes.
    pub fn to_mandate(&self, key: &Key, work: RecordId) -> Result<String> {
        let plain = serde_json::to_vec(&(&self.claims, self.lacks_groups)).map_err(Error::internal)?;
        Ok(STANDARD.encode(lasting(key)?.seal(&[PLACE, &work.0], plain)?))
    }

    /// The claims as they were. The work may outlast the token, but a scope is derived from them anew, so
    /// whatever the directory has withdrawn since then holds.
    pub fn from_mandate(mandate: &str, key: &Key, work: RecordId) -> Result<Self> {
        let plain =
            lasting(key)?.open(&[PLACE, &work.0], STANDARD.decode(mandate).map_err(Error::damaged)?)?;
        let (claims, lacks_groups) =
            serde_json::from_slice(&plain).map_err(|_| Error::damaged("a mandate cannot be read"))?;
        Ok(Self { lacks_groups, ..Self::new(claims, mandate) })
    }
}
