//! Sealing, keyed hashes and the keys behind them. A master key wraps every other key; each tenant's key
//! seals that tenant's content and keys its hashes.

mod signer;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use bailiwick_model::{Digest, Error, Id, Result};
pub use signer::{PublicKey, Signer, verify};
use zeroize::Zeroizing;

/// 32 secret bytes, wiped when dropped.
#[derive(Clone)]
pub struct Secret(Zeroizing<[u8; 32]>);

impl Secret {
    pub fn random() -> Self {
        Self(Zeroizing::new(rand::random()))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.try_into().map_err(|_| Error::damaged("a key must have exactly 32 bytes"))?;
        Ok(Self(Zeroizing::new(bytes)))
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Seals and hashes under one secret.
pub struct Key {
    cipher: LessSafeKey,
    hashing: Secret,
}

impl Key {
    /// The length of what [`Key::wrap`] gives.
    pub const WRAPPED_BYTES: usize = 32 + 16 + NONCE_LEN;

    pub fn new(secret: &Secret) -> Result<Self> {
        let derive = |purpose| Secret(Zeroizing::new(blake3::derive_key(purpose, secret.expose())));
        // GCM-SIV, because nonces are random and one key seals without limit.
        let cipher = UnboundKey::new(&AES_256_GCM_SIV, derive("bailiwick 1 sealing").expose())
            .map_err(|_| Error::internal("the cipher refused its key"))?;
        Ok(Self { cipher: LessSafeKey::new(cipher), hashing: derive("bailiwick 1 hashing") })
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

    /// Encrypts `plain` in place. It opens only for the same `place`, so sealed bytes cannot be moved.
    pub fn seal(&self, place: &[&[u8]], mut plain: Vec<u8>) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        plain.reserve_exact(AES_256_GCM_SIV.tag_len() + NONCE_LEN);
        self.cipher
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(joined(place)),
                &mut plain,
            )
            .map_err(|_| Error::internal("the cipher refused its input"))?;
        plain.extend_from_slice(&nonce);
        Ok(plain)
    }

    pub fn open(&self, place: &[&[u8]], mut sealed: Vec<u8>) -> Result<Vec<u8>> {
        let opened = sealed.split_last_chunk_mut::<NONCE_LEN>().and_then(|(body, nonce)| {
            self.cipher
                .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(joined(place)), body)
                .ok()
        });
        let length = opened
            .ok_or_else(|| {
                Error::damaged("stored data failed its integrity check; restore it from a backup")
            })?
            .len();
        sealed.truncate(length);
        Ok(sealed)
    }

    /// Seals another key under this one.
    pub fn wrap(&self, place: &[&[u8]], secret: &Secret) -> Result<Vec<u8>> {
        let mut plain = Vec::with_capacity(64); // room for the tag, so that no copy is left behind
        plain.extend_from_slice(secret.expose());
        self.seal(place, plain)
    }

    pub fn unwrap(&self, place: &[&[u8]], wrapped: Vec<u8>) -> Result<Secret> {
        Secret::from_bytes(&Zeroizing::new(self.open(place, wrapped)?))
    }

    /// A hash that only the holder of this key can compute.
    pub fn hash(&self, parts: &[&[u8]]) -> Digest {
        let mut hasher = Hasher(blake3::Hasher::new_keyed(self.hashing.expose()));
        for part in parts {
            hasher.add(part);
        }
        hasher.finish()
    }
}

/// Each part with its length in front, so that `a:b` + `c` differs from `a` + `b:c`.
fn joined(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| 8 + part.len()).sum());
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    bytes
}

/// Hashes a sequence of length-prefixed parts.
#[derive(Default)]
pub struct Hasher(blake3::Hasher);

impl Hasher {
    /// A hash that means nothing to anyone without the salt.
    pub fn salted(salt: Id) -> Self {
        let mut key = [0; 32];
        key[..16].copy_from_slice(&salt.0);
        Self(blake3::Hasher::new_keyed(&key))
    }

    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    pub fn finish(&self) -> Digest {
        let mut digest = [0; 16];
        digest.copy_from_slice(&self.0.finalize().as_bytes()[..16]);
        Digest(digest)
    }
}

/// SHA-256 in hexadecimal, for provenance that users can check with their own tools.
pub fn sha256<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    parts.into_iter().for_each(|part| context.update(part.as_bytes()));
    hex::encode(context.finish())
}

/// The SHA-256 of lines, each with its end, as `sha256sum` gives it for a file of them.
pub struct LineSum(aws_lc_rs::digest::Context);

impl Default for LineSum {
    fn default() -> Self {
        Self(aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256))
    }
}

impl LineSum {
    pub fn add(&mut self, line: &[u8]) {
        self.0.update(line);
        self.0.update(b"\n");
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        Key::new(&Secret::random()).unwrap()
    }

    #[test]
    fn sealed_bytes_open_only_whole_in_their_place_and_under_their_key() {
        let key = key();
        let sealed = key.seal(&[b"a:b", b"c"], b"salary".to_vec()).unwrap();
        assert!(!sealed.windows(6).any(|window| window == b"salary"));
        assert_eq!(key.open(&[b"a:b", b"c"], sealed.clone()).unwrap(), b"salary");
        assert!(key.open(&[b"a", b":bc"], sealed.clone()).is_err());
        assert!(self::key().open(&[b"a:b", b"c"], sealed.clone()).is_err());
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert!(key.open(&[b"a:b", b"c"], changed).is_err());
            assert!(key.open(&[b"a:b", b"c"], sealed[..at].to_vec()).is_err());
        }
    }

    #[test]
    fn hashes_keep_parts_apart_and_need_the_key() {
        let key = key();
        assert_eq!(key.hash(&[b"a", b"bc"]), key.hash(&[b"a", b"bc"]));
        assert_ne!(key.hash(&[b"a", b"bc"]), key.hash(&[b"ab", b"c"]));
        assert_ne!(key.hash(&[b"a"]), self::key().hash(&[b"a"]));
        assert_ne!(
            Hasher::salted(Id::random()).add("a").finish(),
            Hasher::salted(Id::random()).add("a").finish()
        );
    }

    #[test]
    fn sha256_matches_the_standard() {
        assert_eq!(sha256(["a", "bc"]), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    }
}
