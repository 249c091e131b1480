//! Service keys: `bwk_TENANT.NAME.SECRET`, each part in base64url. Only a hash of the secret is stored.

use bailiwick_model::directory::ServiceKey;
use bailiwick_model::{Digest, Name, Result, Time};
use bailiwick_seal::Secret;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::{Claims, Source, Verified, fingerprint, not_valid};

const PREFIX: &str = "bwk_";

/// Names one secret of one service key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyRef {
    pub name: Name,
    pub secret: Digest,
}

/// A service key as its holder presents it, not yet checked.
pub struct PresentedKey {
    pub tenant: Name,
    pub key: KeyRef,
    text: String,
}

impl PresentedKey {
    pub fn generate(tenant: Name, name: Name) -> Self {
        let secret = Secret::random();
        let parts =
            [tenant.as_bytes(), name.as_bytes(), secret.expose()].map(|part| URL_SAFE_NO_PAD.encode(part));
        let text = format!("{PREFIX}{}", parts.join("."));
        Self { tenant, key: KeyRef { name, secret: fingerprint(&text) }, text }
    }

    /// `None` if the credential is not in the form of a service key.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix(PREFIX)?.split('.');
        let mut name = || String::from_utf8(URL_SAFE_NO_PAD.decode(parts.next()?).ok()?).ok()?.parse().ok();
        Some(Self {
            tenant: name()?,
            key: KeyRef { name: name()?, secret: fingerprint(text) },
            text: text.into(),
        })
    }

    /// The credential itself, to be shown once.
    pub fn into_text(self) -> String {
        self.text
    }

    /// `stored` is the tenant's key of this name, if the tenant exists and has one.
    pub fn verify(self, stored: Option<&ServiceKey>, now: Time) -> Result<Verified> {
        let accepts = |key: &&ServiceKey| key.accepts_until(self.key.secret).is_some_and(|end| now < end);
        let ServiceKey { terms, created_at, .. } = stored.filter(accepts).ok_or_else(not_valid)?;
        let expires_at = terms.expires_at.unwrap_or(Time::NEVER);
        let claims = Claims {
            roles: terms.roles.clone(),
            fleet: terms.fleet.clone(),
            agent: terms.agent.clone(),
            source: Source::Key(self.key),
            ..Claims::member(self.tenant, terms.subject.clone(), *created_at, expires_at)
        };
        Ok(Verified::new(claims, &self.text))
    }
}
