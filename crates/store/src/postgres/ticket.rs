//! Signing for a transaction's context. `sql/context.sql` is the other side.

use aws_lc_rs::hmac;
use bailiwick_model::{Clock, Digest, Id, Result, SystemClock, TenantId};
use bailiwick_seal::{Hasher, Key, Secret};
use serde::{Deserialize, Serialize};

use crate::{FORMAT_VERSION, Reach};

/// Allows for clocks that disagree.
const LASTS_SECONDS: i64 = 300;

/// What a transaction may reach.
#[derive(Clone, Copy, Debug)]
pub enum Context {
    /// The settings and the list of tenants.
    Install,
    Within(TenantId, Reach),
    /// A whole tenant, with the right to remove its audit events and the tenant itself.
    Keeper(TenantId),
}

/// Each database has its own, so whoever owns a silo can sign nothing for the pool. It keeps them under the master key.
#[derive(Serialize, Deserialize)]
pub struct DatabaseKeys {
    pub row_security: Secret,
    /// Of the runtime role, if that is ours. It is kept so that `db init` can print the same URL again.
    pub password: Secret,
}

impl DatabaseKeys {
    pub fn random() -> Self {
        Self { row_security: Secret::random(), password: Secret::random() }
    }

    pub fn wrap(&self, master: &Key, database: Id) -> Result<Vec<u8>> {
        master.wrap_all(&[b"database", &database.0], self)
    }

    pub fn unwrap(master: &Key, database: Id, wrapped: &[u8]) -> Result<Self> {
        master.unwrap_all(&[b"database", &database.0], wrapped)
    }

    pub fn ticket_key(&self) -> TicketKey {
        let secret = [0, 1].map(|half| self.hash("tickets").add([half]).finish().0).concat();
        TicketKey { key: hmac::Key::new(hmac::HMAC_SHA256, &secret), secret }
    }

    /// Keeps whoever lacks the master key from passing a change off as the way it was set up.
    pub fn seal(&self, description: &[String]) -> Digest {
        let mut hasher = self.hash("schema");
        description.iter().for_each(|line| _ = hasher.add(line));
        hasher.finish()
    }

    pub fn password(&self) -> String {
        Hasher::default().add(self.password.expose()).finish().to_string()
    }

    fn hash(&self, purpose: &str) -> Hasher {
        let mut hasher = Hasher::default();
        hasher.add(self.row_security.expose()).add(purpose);
        hasher
    }
}

pub struct TicketKey {
    secret: Vec<u8>,
    key: hmac::Key,
}

impl TicketKey {
    /// The inner and the outer key of HMAC, from which SQL can compute it with no extension.
    pub fn pads(&self) -> [Vec<u8>; 2] {
        [0x36, 0x5c].map(|pad| (0..64).map(|at| self.secret.get(at).unwrap_or(&0) ^ pad).collect())
    }

    pub fn ticket(&self, context: Context) -> Vec<u8> {
        self.ticket_until(context, SystemClock.now().seconds() + LASTS_SECONDS)
    }

    pub fn ticket_until(&self, context: Context, seconds: i64) -> Vec<u8> {
        let (kind, tenant, fleet) = match context {
            Context::Install => (b'i', TenantId::default(), Digest::default()),
            Context::Within(tenant, Reach::Fleet(fleet)) => (b'f', tenant, fleet),
            Context::Within(tenant, Reach::Tenant) => (b't', tenant, Digest::default()),
            Context::Keeper(tenant) => (b'k', tenant, Digest::default()),
        };
        let claim = [&[kind][..], &tenant.0, &fleet.0, &seconds.to_be_bytes()].concat();
        let signed = [&claim[..], &FORMAT_VERSION.to_be_bytes()].concat();
        [&claim, hmac::sign(&self.key, &signed).as_ref()].concat()
    }
}
