//! Sealing, keyed hashes and the keys behind them. A master key wraps every other key; each tenant's key
//! seals that tenant's content and keys its hashes.

mod key;
mod signer;

use bailiwick_model::{Digest, Error, Id, Result};
pub use key::{Key, Label};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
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

    /// Names it, and gives nothing away.
    pub fn id(&self) -> Digest {
        let id = self.derive("bailiwick 1 id");
        Digest(std::array::from_fn(|at| id.0[at]))
    }

    pub fn label(&self) -> Label {
        let id = self.id();
        std::array::from_fn(|at| id.0[at])
    }

    /// A new secret, whose label none of these has.
    pub fn after(earlier: &[Self]) -> Self {
        loop {
            let new = Self::random();
            if earlier.iter().all(|old| old.label() != new.label()) {
                return new;
            }
        }
    }

    fn derive(&self, purpose: &str) -> Self {
        Self(Zeroizing::new(blake3::derive_key(purpose, self.expose())))
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// In hexadecimal, for [`Key::wrap_all`].
impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&Zeroizing::new(hex::encode(self.expose())))
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        hex::deserialize(input).map(|bytes| Self(Zeroizing::new(bytes)))
    }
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
