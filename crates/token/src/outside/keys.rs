//! An issuer's published keys.

use jsonwebtoken::DecodingKey;
use serde::Deserialize;
use serde_json::Value;

use super::{Algorithm, PresentedToken, TENANT_ID};

/// Read from a JSON Web Key Set. A key that cannot verify signatures is skipped, and the rest still count.
#[derive(Deserialize)]
#[serde(from = "Published")]
pub struct KeySet(Vec<Key>);

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

struct Key {
    id: Option<String>,
    /// Entra's keys name none.
    algorithm: Option<Algorithm>,
    /// Entra publishes the keys of all its directories together, and says whose each is.
    issuer: Option<String>,
    public: DecodingKey,
}

impl From<Published> for KeySet {
    fn from(published: Published) -> Self {
        Self(published.keys.iter().filter_map(Key::read).collect())
    }
}

impl Key {
    fn read(jwk: &Value) -> Option<Self> {
        let text = |name| jwk.get(name).and_then(Value::as_str);
        let verifies = |operations: &Vec<Value>| operations.iter().any(|operation| operation == "verify");
        if text("use").is_some_and(|purpose| purpose != "sig")
            || !jwk.get("key_ops").and_then(Value::as_array).is_none_or(verifies)
        {
            return None;
        }
        let public = match (text("kty")?, text("crv")) {
            ("RSA", _) => DecodingKey::from_rsa_components(text("n")?, text("e")?),
            ("EC", Some("P-256" | "P-384")) => DecodingKey::from_ec_components(text("x")?, text("y")?),
            ("OKP", Some("Ed25519")) => DecodingKey::from_ed_components(text("x")?),
            _ => return None,
        };
        Some(Self {
            id: text("kid").map(Into::into),
            algorithm: text("alg").map(str::parse).transpose().ok()?,
            issuer: text("issuer").map(Into::into),
            public: public.ok()?,
        })
    }

    fn signed(&self, token: &PresentedToken) -> bool {
        let Some((message, signature)) = token.text.rsplit_once('.') else { return false };
        let (algorithm, directory) = (token.header.alg, token.payload.text("tid").unwrap_or_default());
        self.public.family() == algorithm.family()
            && self.algorithm.is_none_or(|own| own.0 == algorithm)
            && self
                .issuer
                .as_ref()
                .is_none_or(|own| Some(&*own.replace(TENANT_ID, directory)) == token.issuer())
            && jsonwebtoken::crypto::verify(signature, message.as_bytes(), &self.public, algorithm)
                .unwrap_or(false)
    }
}

impl KeySet {
    pub fn has(&self, key_id: Option<&str>) -> bool {
        self.named(key_id).next().is_some()
    }

    pub(super) fn signed(&self, token: &PresentedToken) -> bool {
        self.named(token.key_id()).any(|key| key.signed(token))
    }

    /// A token that names no key can only mean the only one.
    fn named(&self, key_id: Option<&str>) -> impl Iterator<Item = &Key> {
        self.0
            .iter()
            .filter(move |key| key.id.as_deref() == key_id || (key_id.is_none() && self.0.len() == 1))
    }
}
