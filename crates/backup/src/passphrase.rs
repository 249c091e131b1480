//! The master key, wrapped under a key that Argon2id derives from a passphrase.

use argon2::{Algorithm, Argon2, Params, Version};
use bailiwick_model::{Error, Id, Result};
use bailiwick_seal::{Key, Secret};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

const PLACE: &[&[u8]] = &[b"backup", b"master key"];
const MEMORY_KIB: u32 = 64 << 10;
const PASSES: u32 = 3;
/// A manifest must not be able to exhaust the machine.
const MOST_COST: u32 = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct WrappedKey {
    argon2id: Derivation,
    #[serde(with = "hex")]
    wrapped: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Derivation {
    memory_kib: u32,
    passes: u32,
    salt: Id,
}

impl Derivation {
    fn key(&self, passphrase: &str) -> Result<Key> {
        if self.memory_kib > MOST_COST * MEMORY_KIB || self.passes > MOST_COST * PASSES {
            return Err(Error::damaged("the backup's key asks for more work than any release would"));
        }
        let mut bytes = Zeroizing::new([0; 32]);
        Params::new(self.memory_kib, self.passes, 1, None)
            .map(|params| Argon2::new(Algorithm::Argon2id, Version::V0x13, params))
            .and_then(|argon2| argon2.hash_password_into(passphrase.as_bytes(), &self.salt.0, &mut *bytes))
            .map_err(|error| Error::damaged(format!("the backup's key is damaged ({error})")))?;
        Key::new(&Secret::from_bytes(&*bytes)?)
    }
}

impl WrappedKey {
    pub fn new(master: &Secret, passphrase: &str) -> Result<Self> {
        if passphrase.trim().is_empty() {
            return Err(Error::invalid("the passphrase must not be empty"));
        }
        let argon2id = Derivation { memory_kib: MEMORY_KIB, passes: PASSES, salt: Id::random() };
        Ok(Self { wrapped: argon2id.key(passphrase)?.wrap(PLACE, master)?, argon2id })
    }

    pub fn unwrap(&self, passphrase: &str) -> Result<Secret> {
        let master = self.argon2id.key(passphrase)?.unwrap(PLACE, self.wrapped.clone());
        master.map_err(|_| Error::invalid("that is not this backup's passphrase"))
    }
}
