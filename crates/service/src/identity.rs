//! From a credential to a caller.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_issuers::Checked;
use bailiwick_model::api::Me;
use bailiwick_model::directory::ServiceKey;
use bailiwick_model::{Code, Digest, Error, Limits, Name, Principal, RecordId, RequestId, Result, Time};
use bailiwick_policy::Scope;
use bailiwick_seal::{PublicKey, Secret};
use bailiwick_token::{BuiltInIssuer, Claims, PresentedKey, Source, Verified, fingerprint};
use governor::{DefaultKeyedRateLimiter, Quota};
use quick_cache::sync::Cache;

use crate::Service;
use crate::keys::{Keys, distinct, is_withheld};

/// The public keys of the installs that tenants were moved here from, which their receipts verify against.
pub(crate) const FORMER_KEYS: &str = "former-keys";
const CACHED_TOKENS: usize = 20_000;
/// Links and sessions take room that all tenants share.
const TICKETS_PER_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(59);
/// Covers the moment between [`Service::has_verified`] and the call that relies on its answer.
const MOMENT: Duration = Duration::from_secs(2);

/// One request by the holder of a verified credential.
#[derive(Clone)]
pub struct Caller {
    pub(crate) credential: Verified,
    pub(crate) request_id: RequestId,
    /// The interface that the request came through, for provenance.
    pub(crate) pipeline: Name,
    pub(crate) errand: Option<Errand>,
    /// The end of the grace of the key that signed the credential. No token that is issued for it lasts longer.
    pub(crate) grace_ends: Time,
}

impl Caller {
    /// For a model, which what it has read can mislead: the caller with none of the powers of its roles.
    pub fn without_powers(self) -> Self {
        Self { credential: self.credential.without_powers(), ..self }
    }

    pub fn subject(&self) -> &Name {
        &self.credential.subject
    }

    pub fn request_id(&self) -> RequestId {
        self.request_id
    }
}

/// Work that the server finishes for a writer. What it writes has the server's pipeline, whatever the writer's
/// key says, and the task that the writer had open when it asked.
#[derive(Clone, Copy)]
pub(crate) struct Errand {
    pub task: Option<RecordId>,
}

/// Checks credentials, and how often each subject calls.
pub(crate) struct Door {
    /// Its tokens are good in this process alone.
    own: BuiltInIssuer,
    /// By the version of the install's keys and the credential.
    verified: Cache<(Digest, Digest), Checked>,
    rates: DefaultKeyedRateLimiter<(Option<Name>, Name)>,
    tickets: DefaultKeyedRateLimiter<(Option<Name>, Name)>,
}

impl Door {
    pub fn new(limits: &Limits) -> Result<Self> {
        Ok(Self {
            own: BuiltInIssuer::new(&Secret::random())?,
            verified: Cache::new(CACHED_TOKENS),
            rates: DefaultKeyedRateLimiter::keyed(Quota::per_second(limits.requests_per_second)),
            tickets: DefaultKeyedRateLimiter::keyed(Quota::per_minute(TICKETS_PER_MINUTE)),
        })
    }

    pub fn forget_idle_subjects(&self) {
        self.rates.retain_recent();
        self.tickets.retain_recent();
    }

    pub fn allow_ticket(&self, holder: &Claims) -> Result<()> {
        self.tickets.check_key(&(holder.tenant.clone(), holder.subject.clone())).map_err(|_| {
            let why = format!(
                "a subject may have {TICKETS_PER_MINUTE} links and sessions made a minute; slow down"
            );
            Error::new(Code::RateLimited, why)
        })
    }
}

impl Service {
    /// The only way to a [`Caller`], and so to any use case.
    pub fn authenticate(&self, credential: &str, request_id: RequestId, pipeline: Name) -> Result<Caller> {
        let (now, keys) = (self.now(), self.install.keys()?);
        let fingerprint = (keys.version, fingerprint(credential));
        // What is cached is only that the signature holds, and for an outside issuer only until its keys are
        // next fetched. The time, and whatever the directory can withdraw, are checked on every call.
        let cache = &self.door.verified;
        let Checked { verified: credential, until } = match cache.get(&fingerprint) {
            Some(checked) if now < checked.until => checked,
            _ => {
                cache.remove_if(&fingerprint, |checked| checked.until <= now);
                cache.get_or_insert_with(&fingerprint, || self.verify(&keys, credential, now))?
            }
        };
        credential.check_time(now)?;
        let rate = self.door.rates.check_key(&(credential.tenant.clone(), credential.subject.clone()));
        let grace_ends = if matches!(credential.source, Source::Outside(_)) { Time::NEVER } else { until };
        let caller = Caller { credential, request_id, pipeline, errand: None, grace_ends };
        if rate.is_err() {
            let limit = self.limits.requests_per_second;
            let error = Error::new(
                Code::RateLimited,
                format!("a subject may send {limit} requests a second; slow down"),
            );
            self.note_refusal(&caller, &error);
            return Err(error);
        }
        Ok(caller)
    }

    /// Whether [`Service::authenticate`] would answer without waiting for an issuer or the store.
    pub fn has_verified(&self, credential: &str) -> bool {
        let known = self.install.trusted_keys().map(|keys| (keys.version, fingerprint(credential)));
        known
            .and_then(|known| self.door.verified.get(&known))
            .is_some_and(|checked| self.now() + MOMENT < checked.until)
    }

    fn verify(&self, keys: &Keys, credential: &str, now: Time) -> Result<Checked> {
        let Some((issuer, token)) = self.issuers.named_by(credential) else {
            let lasting = |verified| Checked { verified, until: Time::NEVER };
            return match PresentedKey::parse(credential) {
                Some(presented) => self.verify_key(presented, now).map(lasting),
                None => keys
                    .verify(credential, now)
                    .or_else(|error| self.door.own.verify(credential, now).map(lasting).map_err(|_| error)),
            };
        };
        issuer.verify(&token, now, |claims| {
            let (tenant, _) = self.fresh(claims.tenant.as_ref())?;
            Ok(!tenant.directory().settings().authoritative_directory)
        })
    }

    fn verify_key(&self, presented: PresentedKey, now: Time) -> Result<Verified> {
        match self.fresh(Some(&presented.tenant)) {
            Ok((tenant, _)) => {
                let stored = tenant.directory().get::<ServiceKey>(&presented.key.name).cloned();
                presented.verify(stored.as_ref(), now)
            }
            // Anyone can spell a key, so the answer must not tell which tenants exist.
            Err(error) if error.code == Code::Unauthenticated || is_withheld(&error) => {
                presented.verify(None, now)
            }
            Err(error) => Err(error),
        }
    }

    /// Signs any claims. For whoever holds the data directory; no route may expose it.
    pub fn issue_token(&self, claims: Claims) -> Result<String> {
        self.install.keys()?.issue(claims)
    }

    /// The same, for a command that calls this very service. No other accepts it, and no rotation ends it.
    pub fn issue_own_token(&self, claims: Claims) -> Result<String> {
        self.door.own.issue(claims)
    }

    /// The keys that tenants' tokens of the built-in issuer, and receipts, verify against.
    pub fn public_keys(&self) -> Result<serde_json::Value> {
        let mut keys = self.install.keys()?.public_token_keys(self.now())?;
        for key in self.public_evidence_keys()? {
            keys.push(serde_json::to_value(key).map_err(Error::internal)?);
        }
        Ok(serde_json::json!({"keys": keys}))
    }

    pub(crate) fn public_evidence_keys(&self) -> Result<Vec<PublicKey>> {
        let former = self.install.setting(FORMER_KEYS)?.unwrap_or_default();
        Ok(distinct([self.install.keys()?.evidence.clone(), former].concat()))
    }

    pub fn me(&self, caller: &Caller) -> Result<Me> {
        self.call(caller, Action::Identify, |call| describe(&call.scope))
    }

    /// The caller's scope, outside any use case. Only a refusal leaves an event.
    pub(crate) fn standing(&self, caller: &Caller) -> Result<Arc<Scope>> {
        self.admit(caller)?;
        self.fresh(caller.credential.tenant.as_ref())?.0.scope(&caller.credential, &self.limits, self.now())
    }
}

pub(crate) fn describe(scope: &Scope) -> Result<Me> {
    let claims = scope.claims();
    let principals: Vec<Principal> = scope.principals().iter().map(str::parse).collect::<Result<_>>()?;
    Ok(Me {
        tenant: claims.tenant.clone(),
        subject: claims.subject.clone(),
        fleet: claims.fleet.clone(),
        agent: claims.agent.clone(),
        guest: scope.is_guest(),
        groups: principals.iter().filter_map(Principal::as_group).collect(),
        roles: claims.roles.clone(),
        principals,
        labels: scope.cleared().iter().map(str::parse).collect::<Result<_>>()?,
        unit: scope.unit().cloned(),
        read_only: scope.is_read_only(),
        policy_version: scope.policy_version(),
        expires_at: Some(claims.expires_at).filter(|end| *end != Time::NEVER),
    })
}
