//! A key that can be rotated: it seals under its newest secret, opens under any, and always hashes alike.
//!
//! Sealed bytes are the ciphertext of the content and a hash of its place, then the nonce, which ends with the label
//! of the secret. So they can be sealed again by someone who knows neither what they are nor where they belong.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use bailiwick_model::{Digest, Error, Result};
use parking_lot::{Mutex, RwLock};
use zeroize::Zeroizing;

use crate::{Hasher, Secret};

const LABEL_BYTES: usize = 4;
const PLACE_BYTES: usize = 16;
const TAG_BYTES: usize = 16;

/// Names a secret. It is the end of all that the secret has sealed.
pub type Label = [u8; LABEL_BYTES];

type Renewal = Box<dyn Fn(&Key) -> Result<()> + Send>;

pub struct Key {
    /// The first seals. None is ever taken away, since an open snapshot may still need it.
    ciphers: RwLock<Vec<Arc<Cipher>>>,
    hashing: Secret,
    renewal: Option<Mutex<Renewal>>,
}

struct Cipher {
    label: Label,
    key: LessSafeKey,
}

fn altered() -> Error {
    Error::damaged("stored data failed its integrity check; restore it from a backup")
}

impl Cipher {
    fn new(secret: &Secret) -> Result<Arc<Self>> {
        // GCM-SIV, because nonces are random and one key seals without limit.
        let key = UnboundKey::new(&AES_256_GCM_SIV, secret.derive("bailiwick 1 sealing").expose())
            .map_err(|_| Error::internal("the cipher refused its key"))?;
        Ok(Arc::new(Self { label: secret.label(), key: LessSafeKey::new(key) }))
    }

    fn encrypt(&self, mut nonce: [u8; NONCE_LEN], bytes: &mut Vec<u8>) -> Result<()> {
        nonce[NONCE_LEN - LABEL_BYTES..].copy_from_slice(&self.label);
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), bytes)
            .map_err(|_| Error::internal("the cipher refused its input"))?;
        bytes.extend_from_slice(&nonce);
        Ok(())
    }

    fn decrypt(&self, nonce: [u8; NONCE_LEN], bytes: &mut Vec<u8>) -> Result<()> {
        bytes.truncate(bytes.len().saturating_sub(NONCE_LEN));
        let opened = self.key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::empty(), bytes);
        let length = opened.map_err(|_| altered())?.len();
        bytes.truncate(length);
        Ok(())
    }
}

impl Key {
    pub fn new(secret: &Secret) -> Result<Self> {
        Self::of(std::slice::from_ref(secret))
    }

    /// Seals and hashes under the first secret.
    pub fn of(secrets: &[Secret]) -> Result<Self> {
        let first = secrets.first().ok_or_else(|| Error::damaged("a key has no secret"))?;
        let ciphers = RwLock::new(secrets.iter().map(Cipher::new).collect::<Result<_>>()?);
        Ok(Self { ciphers, hashing: first.derive("bailiwick 1 hashing"), renewal: None })
    }

    /// All that is needed to compute this key's hashes. It opens nothing.
    pub fn hashing(&self) -> &Secret {
        &self.hashing
    }

    /// Seals as before, and hashes as the key that `hashing` came from.
    #[must_use]
    pub fn hashing_with(self, hashing: Secret) -> Self {
        Self { hashing, ..self }
    }

    /// `renewal` looks up the key's secrets as they are now. It is called for bytes that no known secret has sealed.
    #[must_use]
    pub fn renewed_by(self, renewal: impl Fn(&Self) -> Result<()> + Send + 'static) -> Self {
        Self { renewal: Some(Mutex::new(Box::new(renewal))), ..self }
    }

    /// Follows a rotation by another process, if there was one.
    pub fn renew(&self) -> Result<()> {
        self.renewal.as_ref().map_or(Ok(()), |renewal| renewal.lock()(self))
    }

    /// Opens under these too.
    pub fn learn(&self, secrets: &[Secret]) -> Result<()> {
        for secret in secrets.iter().filter(|secret| self.cipher(secret.label()).is_none()) {
            self.ciphers.write().push(Cipher::new(secret)?);
        }
        Ok(())
    }

    /// The same, and seals under the first from now on.
    pub fn adopt(&self, secrets: &[Secret]) -> Result<()> {
        self.learn(secrets)?;
        let first = secrets.first().map(Secret::label);
        self.ciphers.write().sort_by_key(|cipher| Some(cipher.label) != first);
        Ok(())
    }

    /// Of the secret that seals.
    pub fn label(&self) -> Label {
        self.ciphers.read()[0].label
    }

    /// Encrypts `plain` in place. It opens only for the same `place`, so sealed bytes cannot be moved.
    pub fn seal(&self, place: &[&[u8]], mut plain: Vec<u8>) -> Result<Vec<u8>> {
        plain.reserve_exact(PLACE_BYTES + TAG_BYTES + NONCE_LEN);
        plain.extend_from_slice(&digest(place));
        self.ciphers.read()[0].encrypt(rand::random(), &mut plain).map(|()| plain)
    }

    pub fn open(&self, place: &[&[u8]], mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        self.decrypt(&mut sealed)?;
        let length = sealed.strip_suffix(&digest(place)).ok_or_else(altered)?.len();
        sealed.truncate(length);
        Ok(sealed)
    }

    /// Moves sealed bytes to the newest secret, unless they are under that already. Their length stays.
    pub fn reseal(&self, sealed: &mut Vec<u8>) -> Result<()> {
        if sealed.ends_with(&self.label()) {
            return Ok(());
        }
        let nonce = self.decrypt(sealed)?;
        self.ciphers.read()[0].encrypt(nonce, sealed)
    }

    /// Whether [`Self::reseal`] would change these bytes, and knows how.
    pub fn is_under_former(&self, sealed: &[u8]) -> bool {
        self.ciphers.read()[1..].iter().any(|cipher| sealed.ends_with(&cipher.label))
    }

    /// Whether both come of one call of [`Self::seal`], though either may have been resealed since.
    pub fn are_one_sealing(one: &[u8], other: &[u8]) -> bool {
        let random = |sealed: &[u8]| sealed.last_chunk::<NONCE_LEN>()?.first_chunk().copied();
        let found: Option<[u8; NONCE_LEN - LABEL_BYTES]> = random(one);
        found.is_some() && found == random(other)
    }

    /// Seals another key under this one.
    pub fn wrap(&self, place: &[&[u8]], secret: &Secret) -> Result<Vec<u8>> {
        let mut plain = Vec::with_capacity(128); // room for the rest, so that no copy is left behind
        plain.extend_from_slice(secret.expose());
        self.seal(place, plain)
    }

    pub fn unwrap(&self, place: &[&[u8]], wrapped: Vec<u8>) -> Result<Secret> {
        Secret::from_bytes(&Zeroizing::new(self.open(place, wrapped)?))
    }

    /// Seals a value that holds secrets, as JSON.
    pub fn wrap_all(&self, place: &[&[u8]], keys: &impl serde::Serialize) -> Result<Vec<u8>> {
        let mut plain = Vec::with_capacity(4096);
        serde_json::to_writer(&mut plain, keys).map_err(Error::internal)?;
        self.seal(place, plain)
    }

    pub fn unwrap_all<T: serde::de::DeserializeOwned>(&self, place: &[&[u8]], wrapped: &[u8]) -> Result<T> {
        serde_json::from_slice(&Zeroizing::new(self.open(place, wrapped.into())?))
            .map_err(|_| Error::damaged("stored keys are not in a form that this release can read"))
    }

    /// A hash that only the holder of this key can compute.
    pub fn hash(&self, parts: &[&[u8]]) -> Digest {
        let mut hasher = Hasher(blake3::Hasher::new_keyed(self.hashing.expose()));
        for part in parts {
            hasher.add(part);
        }
        hasher.finish()
    }

    fn cipher(&self, label: Label) -> Option<Arc<Cipher>> {
        self.ciphers.read().iter().find(|cipher| cipher.label == label).cloned()
    }

    /// Leaves the content and the hash of its place. Returns the nonce.
    fn decrypt(&self, sealed: &mut Vec<u8>) -> Result<[u8; NONCE_LEN]> {
        let nonce: [u8; NONCE_LEN] = *sealed.last_chunk().ok_or_else(altered)?;
        let mut attempt = || {
            let ciphers = self.ciphers.read();
            Some(ciphers.iter().find(|cipher| nonce.ends_with(&cipher.label))?.decrypt(nonce, sealed))
        };
        attempt()
            .unwrap_or_else(|| self.renew().and_then(|()| attempt().unwrap_or_else(|| Err(altered()))))
            .map(|()| nonce)
    }
}

/// Each part has its length in front, so that `a:b` + `c` differs from `a` + `b:c`.
fn digest(place: &[&[u8]]) -> [u8; PLACE_BYTES] {
    let mut bytes = Vec::with_capacity(place.iter().map(|part| 4 + part.len()).sum());
    for part in place {
        bytes.extend_from_slice(&(part.len() as u32).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    let hash = blake3::hash(&bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resealed_bytes_keep_their_place_and_need_only_the_new_secret() {
        let (old, new) = (Secret::random(), Secret::random());
        let key = Key::new(&old).unwrap();
        let (before, hash) = (key.seal(&[b"here"], b"salary".to_vec()).unwrap(), key.hash(&[b"a"]));
        key.adopt(std::slice::from_ref(&new)).unwrap();
        let mut after = before.clone();
        key.reseal(&mut after).unwrap();
        assert!(key.is_under_former(&before) && !key.is_under_former(&after));
        assert!(Key::are_one_sealing(&before, &after) && key.hash(&[b"a"]) == hash);
        assert!(Key::new(&old).unwrap().open(&[b"here"], after.clone()).is_err());
        assert!(Key::new(&new).unwrap().open(&[b"there"], after.clone()).is_err());

        let behind = Key::new(&old).unwrap().renewed_by(move |key| key.learn(std::slice::from_ref(&new)));
        assert_eq!(behind.open(&[b"here"], after).unwrap(), b"salary");
    }
}
