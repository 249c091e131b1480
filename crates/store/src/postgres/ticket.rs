//! Signing for a transaction's context. `sql/context.sql` is the other side.

use aws_lc_rs::hmac;
use bailiwick_model::{Clock, Digest, Id, SystemClock, TenantId};
use bailiwick_seal::Key;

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

/// Each database has a key of its own, so whoever owns a silo can sign nothing for the pool.
pub struct TicketKey {
    secret: Vec<u8>,
    key: hmac::Key,
}

impl TicketKey {
    pub fn new(master: &Key, database: Id) -> Self {
        let secret = [0, 1].map(|half| master.hash(&[b"row security", &database.0, &[half]]).0).concat();
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &secret), secret }
    }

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
