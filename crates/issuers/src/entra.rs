//! Signing in to Entra as an application, by the client credentials flow, and what all callers of Graph share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use bailiwick_config::SecretSource;
use bailiwick_model::{Error, Id, Result, Time};
use bailiwick_outbound::{Client, Response};
use bailiwick_seal::Secret;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use url::Url;

/// The form that Microsoft asks for, and throttles less.
pub const USER_AGENT: &str = concat!("ISV|Bailiwick|Bailiwick/", env!("CARGO_PKG_VERSION"));
const RENEW_EARLY: Duration = Duration::from_secs(5 * 60);
const ASSERTION_LASTS: Duration = Duration::from_secs(5 * 60);
/// After throttling that names no wait, and the most that is granted when it does.
const PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

/// Of a list in Graph, or in SharePoint's own API.
#[derive(Deserialize)]
pub struct Page<T> {
    pub value: Vec<T>,
    #[serde(rename = "@odata.nextLink", alias = "odata.nextLink")]
    pub next: Option<Url>,
    #[serde(rename = "@odata.deltaLink")]
    pub cursor: Option<Url>,
}

/// It is read for each use, so it can be replaced without a restart.
#[derive(Clone)]
pub enum Credential {
    Secret(SecretSource),
    /// A PEM file with a certificate and its RSA key.
    Certificate(PathBuf),
}

impl Credential {
    /// A secret that only the credential's holder can compute, and from which the credential cannot be had.
    pub fn derive(&self, purpose: &str) -> Result<Secret> {
        let private = match self {
            Self::Secret(source) => source.read()?.into_bytes(),
            Self::Certificate(file) => Certificate::read(file)?.private,
        };
        Secret::from_bytes(hmac::sign(&hmac::Key::new(HMAC_SHA256, &private), purpose.as_bytes()).as_ref())
    }
}

pub struct Application {
    client_id: String,
    credential: Credential,
    /// An origin.
    login_url: Url,
    /// By directory and scope: a token, or the refusal that asked for a pause, and until when that stands.
    held: Mutex<HashMap<(String, String), Held>>,
}

type Held = (Result<String>, Time);

#[derive(Deserialize)]
struct Granted {
    access_token: String,
    expires_in: u64,
}

#[derive(Deserialize)]
struct Refused {
    error_codes: Vec<u64>,
}

impl Application {
    pub fn new(client_id: String, credential: Credential, login_url: Url) -> Self {
        Self { client_id, credential, login_url, held: Mutex::default() }
    }

    /// An access token for the server of `api`. `directory` is an Entra tenant's id or domain.
    pub fn token(&self, client: &Client, directory: &str, api: &Url, now: Time) -> Result<String> {
        let wanted = (directory.to_owned(), scope(api));
        if let Some((known, _)) = self.held.lock().get(&wanted).filter(|(_, until)| now < *until) {
            return known.clone();
        }
        let answer = self.ask(client, directory, &wanted.1, now)?;
        let (outcome, lasts) = match pause_asked_for(&answer) {
            Some(pause) => {
                (Err(Error::unavailable(format!("Entra asked for a pause until {}", now + pause))), pause)
            }
            None => {
                let Granted { access_token, expires_in } = granted(answer)?;
                (Ok(access_token), Duration::from_secs(expires_in).saturating_sub(RENEW_EARLY))
            }
        };
        self.held.lock().insert(wanted, (outcome.clone(), now + lasts));
        outcome
    }

    /// For a token that its API has refused.
    pub fn forget(&self, directory: &str, api: &Url) {
        self.held.lock().remove(&(directory.to_owned(), scope(api)));
    }

    fn ask(&self, client: &Client, directory: &str, scope: &str, now: Time) -> Result<Response> {
        let url = format!("{}{directory}/oauth2/v2.0/token", self.login_url);
        let mut form = vec![("grant_type", "client_credentials"), ("client_id", self.client_id.as_str())];
        let (field, proof) = match &self.credential {
            // Without its place, since a server's caller may be shown the error.
            Credential::Secret(source) => (
                "client_secret",
                source.read().map_err(|_| Error::invalid("the client secret cannot be read"))?,
            ),
            Credential::Certificate(file) => {
                form.push((
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                ));
                ("client_assertion", assertion(file, &self.client_id, &url, now)?)
            }
        };
        form.extend([(field, proof.as_str()), ("scope", scope)]);
        client.post(&url).header("user-agent", USER_AGENT).form(&form).send().map_err(Error::unavailable)
    }
}

/// How long to leave a service alone that has throttled a call. Refused calls count against its quota too.
pub(crate) fn pause_asked_for(answer: &Response) -> Option<Duration> {
    matches!(answer.status().as_u16(), 429 | 503)
        .then(|| answer.retry_after().unwrap_or(PAUSE).min(LONGEST_PAUSE))
}

fn scope(api: &Url) -> String {
    format!("{}/.default", api.origin().ascii_serialization())
}

fn granted(answer: Response) -> Result<Granted> {
    // Entra's description can quote the request, so only its number is shown.
    if let Some(code) = answer.json().ok().and_then(|refused: Refused| refused.error_codes.first().copied()) {
        return Err(Error::unauthenticated(format!("Entra answered AADSTS{code}")));
    }
    answer.error_for_status().and_then(|answer| answer.json()).map_err(Error::unavailable)
}

/// A token that proves the application has its certificate's key.
fn assertion(file: &Path, client_id: &str, audience: &str, now: Time) -> Result<String> {
    let Certificate { public, key, .. } = Certificate::read(file)?;
    let thumbprint = URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &public));
    let header = json!({"alg": "RS256", "typ": "JWT", "x5t": thumbprint});
    let claims = json!({
        "aud": audience, "iss": client_id, "sub": client_id, "jti": Id::random(),
        "nbf": now.seconds(), "exp": (now + ASSERTION_LASTS).seconds(),
    });
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(Error::internal)?;
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

struct Certificate {
    /// In DER, as is `private`.
    public: Vec<u8>,
    private: Vec<u8>,
    key: RsaKeyPair,
}

impl Certificate {
    fn read(file: &Path) -> Result<Self> {
        let faulty = |why: &str| Error::invalid(format!("{}: {why}", file.display()));
        let text = std::fs::read_to_string(file).map_err(|error| faulty(&error.to_string()))?;
        Self::parse(&text).ok_or_else(|| faulty("expected a certificate and its unencrypted RSA key, as PEM"))
    }

    fn parse(pem: &str) -> Option<Self> {
        let block = |label: &str| {
            let (body, _) = pem.split_once(&format!("-----BEGIN {label}-----"))?.1.split_once("-----END")?;
            STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
        };
        let private = block("PRIVATE KEY").or_else(|| block("RSA PRIVATE KEY"))?;
        let key = RsaKeyPair::from_pkcs8(&private).or_else(|_| RsaKeyPair::from_der(&private)).ok()?;
        Some(Self { public: block("CERTIFICATE")?, private, key })
    }
}
