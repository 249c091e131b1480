//! Secrets that a customer's vault has unwrapped. Each is used for a short while only, unless the vault does so again.

use std::sync::Arc;
use std::time::Duration;

use bailiwick_config::{Config, KeyVault, VaultKey, Wrapped};
use bailiwick_model::{Clock, Code, Error, Result, SystemClock, Time, Withheld};
use bailiwick_seal::Secret;
use foldhash::HashMap;
use parking_lot::Mutex;

/// After a failure, requests get the same answer for this long without the vault being asked.
const REST: Duration = Duration::from_secs(2);
/// For another thread's question. A vault that hangs must not take up the threads that other tenants need.
const WAIT: Duration = Duration::from_secs(1);

pub fn is_withdrawn(error: &Error) -> bool {
    error.withheld == Some(Withheld::Withdrawn)
}

/// Whether a tenant cannot be opened for want of its customer's key.
pub fn is_withheld(error: &Error) -> bool {
    error.withheld.is_some()
}

/// Without what the vault has said, which is for the operator.
pub fn for_callers(error: Error) -> Error {
    error.withheld.map_or(error, Withheld::error)
}

pub struct Vaults {
    vault: Option<Arc<dyn KeyVault>>,
    pub clock: Arc<dyn Clock>,
    lasts: Duration,
    /// By the wrapped bytes.
    asked: Mutex<HashMap<Vec<u8>, Arc<Asked>>>,
}

#[derive(Default)]
struct Asked {
    asking: Mutex<()>,
    answers: Mutex<Answers>,
}

#[derive(Clone, Default)]
struct Answers {
    /// With the end of its use.
    secret: Option<(Secret, Time)>,
    /// Of the last question, with when the next may be put.
    failure: Option<(Error, Time)>,
}

impl Default for Vaults {
    fn default() -> Self {
        Self::new(&Config::default(), Arc::new(SystemClock))
    }
}

impl Vaults {
    pub fn new(config: &Config, clock: Arc<dyn Clock>) -> Self {
        let lasts = Duration::from_secs(config.customer_key_seconds.get().into());
        Self { vault: config.key_vault.clone(), clock, lasts, asked: Mutex::default() }
    }

    /// Fails unless the vault also gives the secret back. Whoever has chosen the key is told what is wrong with it.
    pub fn wrap(&self, key: &VaultKey, secret: &Secret) -> Result<Wrapped> {
        let wrapped = self.vault()?.wrap(key, secret.expose()).map_err(|error| {
            let cause = withheld(key, &error);
            cause.reworded(format!("{key}: {error}; {cause}"))
        })?;
        if self.unwrap(&wrapped)?.0 == *secret {
            Ok(wrapped)
        } else {
            Err(Error::unavailable("the vault unwraps something else than it has wrapped"))
        }
    }

    /// The secret, and the end of its use. An outage changes nothing until then; a refusal does.
    pub fn unwrap(&self, wrapped: &Wrapped) -> Result<(Secret, Time)> {
        let (vault, asked) =
            (self.vault()?, self.asked.lock().entry(wrapped.bytes.clone()).or_default().clone());
        let is_due = |Answers { secret, failure }: &Answers| {
            secret.as_ref().is_none_or(|(_, until)| self.is_due(*until))
                && failure.as_ref().is_none_or(|(_, next)| *next <= self.clock.now())
        };
        let before = asked.answers.lock().clone();
        let wait = if before.failure.is_some() { Duration::ZERO } else { WAIT };
        if is_due(&before)
            && let Some(_alone) = asked.asking.try_lock_for(wait)
            && is_due(&asked.answers.lock().clone())
        {
            let until = self.clock.now() + self.lasts;
            let answer = vault.unwrap(wrapped).and_then(|bytes| Secret::from_bytes(&bytes));
            let mut answers = asked.answers.lock();
            match answer.map_err(|error| withheld(&wrapped.key, &error)) {
                Ok(secret) => *answers = Answers { secret: Some((secret, until)), failure: None },
                Err(error) => {
                    answers.secret.take_if(|_| is_withdrawn(&error));
                    answers.failure = Some((error, self.clock.now() + REST));
                }
            }
        }
        let Answers { secret, failure } = asked.answers.lock().clone();
        let usable = secret.filter(|(_, until)| self.clock.now() < *until);
        usable.ok_or_else(|| failure.map_or_else(|| Withheld::OutOfReach.error(), |(error, _)| error))
    }

    /// Whether a third has passed of a use that ends then.
    pub fn is_due(&self, until: Time) -> bool {
        until <= self.clock.now() + self.lasts * 2 / 3
    }

    pub fn forget_lapsed(&self) {
        let now = self.clock.now();
        self.asked.lock().retain(|_, asked| {
            let mut answers = asked.answers.lock();
            answers.secret.take_if(|(_, until)| *until <= now);
            let has_just_failed = answers.failure.as_ref().is_some_and(|(_, next)| now < *next + self.lasts);
            answers.secret.is_some() || has_just_failed || Arc::strong_count(asked) > 1
        });
    }

    fn vault(&self) -> Result<&dyn KeyVault> {
        self.vault.as_deref().ok_or_else(|| Withheld::NoIdentity.error())
    }
}

/// The log has the cause. The answer goes to the tenant's callers.
fn withheld(key: &VaultKey, error: &Error) -> Error {
    tracing::error!(%key, %error, "a customer's key could not be used");
    Withheld::error(if error.code == Code::Forbidden { Withheld::Withdrawn } else { Withheld::OutOfReach })
}
