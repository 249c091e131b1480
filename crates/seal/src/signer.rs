//! Ed25519 signatures on JSON documents, which anyone can check with the published key.
//!
//! A signed document is an object with `key_id` and `signature`. The signature, in unpadded base64url, is of the
//! object without it, written with its keys sorted and no white space.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use bailiwick_model::{Error, Result};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Hasher, Secret};

pub struct Signer {
    pair: Ed25519KeyPair,
}

/// A JSON Web Key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicKey {
    pub kid: String,
    kty: String,
    crv: String,
    alg: String,
    r#use: String,
    x: String,
}

impl Signer {
    pub fn new(seed: &Secret) -> Result<Self> {
        Ok(Self { pair: Ed25519KeyPair::from_seed_unchecked(seed.expose()).map_err(Error::internal)? })
    }

    pub fn public_key(&self) -> PublicKey {
        let key = self.pair.public_key();
        PublicKey {
            kid: format!("evidence-{}", Hasher::default().add(key).finish()),
            kty: "OKP".into(),
            crv: "Ed25519".into(),
            alg: "EdDSA".into(),
            r#use: "sig".into(),
            x: URL_SAFE_NO_PAD.encode(key),
        }
    }

    /// The `signature` of a document whose `key_id` is this key's.
    pub fn sign(&self, document: &impl Serialize) -> Result<String> {
        let (message, _) = split(serde_json::to_value(document).map_err(Error::internal)?)?;
        Ok(URL_SAFE_NO_PAD.encode(self.pair.sign(message.as_bytes())))
    }
}

/// Checks that one of `keys` signed exactly this document.
pub fn verify(document: Value, keys: &[PublicKey]) -> Result<()> {
    let named = document["key_id"].as_str().ok_or_else(|| Error::damaged("it has no key_id"))?;
    let key = keys.iter().find(|key| key.kid == named);
    let key = key.ok_or_else(|| Error::damaged("it names a key that is not among this server's"))?;
    let (message, signature) = split(document)?;
    let decode = |text: Option<&str>| URL_SAFE_NO_PAD.decode(text.unwrap_or_default()).unwrap_or_default();
    UnparsedPublicKey::new(&ED25519, decode(Some(&key.x)))
        .verify(message.as_bytes(), &decode(signature.as_ref().and_then(Value::as_str)))
        .map_err(|_| Error::damaged("its signature does not hold: it was altered or damaged"))
}

/// What is signed, and the signature.
fn split(mut document: Value) -> Result<(String, Option<Value>)> {
    let signature = document
        .as_object_mut()
        .ok_or_else(|| Error::damaged("it is not a JSON object"))?
        .remove("signature");
    document.sort_all_objects();
    Ok((document.to_string(), signature))
}
