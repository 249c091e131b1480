//! The stored form of a tenant's keys: under the master key, and within that under the customer's, if it has one.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use bailiwick_config::{VaultKey, Wrapped};
use bailiwick_model::{Error, Name, Result, TenantId, Time};
use bailiwick_seal::{Key, Secret};
use bailiwick_store::NewTenantRow;
use serde::{Deserialize, Serialize};

use super::Vaults;
use crate::install::Install;

/// Its JSON form, and those below, are part of the stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    /// Of the last choice of who keeps the keys, as in the ledger.
    pub choice: u64,
    pub keys: Kept,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kept {
    Own(Secrets),
    Customers {
        /// As it was named, and with the version that has wrapped `wrapped`.
        named: String,
        used: String,
        /// The secret that `secrets` are sealed under.
        wrapped: Vec<u8>,
        secrets: Vec<u8>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Secrets {
    /// The first seals. The others go once all is resealed.
    pub sealing: Vec<Secret>,
    /// It is never replaced: audit chains, the ledger and receipts hold its hashes for good.
    pub hashing: Secret,
}

const INNER: &[&[u8]] = &[b"tenant keys"];

impl Kept {
    pub fn new(secrets: Secrets, customer: Option<&VaultKey>, vaults: &Vaults) -> Result<Self> {
        let Some(named) = customer else { return Ok(Self::Own(secrets)) };
        let own = Secret::random();
        let Wrapped { key, bytes: wrapped } = vaults.wrap(named, &own)?;
        let secrets = Key::new(&own)?.wrap_all(INNER, &secrets)?;
        Ok(Self::Customers { named: named.to_string(), used: key.to_string(), wrapped, secrets })
    }

    pub fn customer(&self) -> Result<Option<VaultKey>> {
        if let Self::Customers { named, .. } = self { named.parse().map(Some) } else { Ok(None) }
    }

    /// With the end of their use.
    pub fn open(&self, vaults: &Vaults) -> Result<(Secrets, Time)> {
        match self {
            Self::Own(secrets) => Ok((secrets.clone(), Time::NEVER)),
            Self::Customers { used, wrapped, secrets, .. } => {
                let (own, until) = vaults.unwrap(&Wrapped { key: used.parse()?, bytes: wrapped.clone() })?;
                Ok((Key::new(&own)?.unwrap_all(INNER, secrets)?, until))
            }
        }
    }
}

impl Envelope {
    pub fn open(master: &Key, row: &NewTenantRow) -> Result<Self> {
        master.unwrap_all(&place(&row.id, row.name.as_ref()), &row.wrapped_key)
    }

    pub fn seal(&self, master: &Key, id: TenantId, name: Option<&Name>) -> Result<Vec<u8>> {
        master.wrap_all(&place(&id, name), self)
    }
}

/// Binds a tenant's key to its name, so that editing the list of tenants cannot hand one tenant to another.
fn place<'a>(id: &'a TenantId, name: Option<&'a Name>) -> [&'a [u8]; 3] {
    [b"tenant", &id.0, name.map_or(&[], |name| name.as_bytes())]
}

pub struct TenantKey {
    pub key: Key,
    pub lease: KeyLease,
}

/// Until when a tenant's key may be used. Renewing the key moves it on.
#[derive(Clone)]
pub struct KeyLease(Arc<AtomicI64>);

impl KeyLease {
    pub fn until(&self) -> Time {
        Time::from_micros(self.0.load(Ordering::Relaxed))
    }

    pub fn has_lapsed(&self, vaults: &Vaults) -> bool {
        self.until() != Time::NEVER && self.until() <= vaults.clock.now()
    }
}

impl Install {
    /// An imported tenant keeps the `hashing` of its source, by which alone it knows those who were erased there.
    pub fn new_tenant(
        &self,
        name: Option<Name>,
        created_at: Time,
        hashing: Option<Secret>,
    ) -> Result<NewTenantRow> {
        let id = if name.is_some() { TenantId::random() } else { TenantId::GLOBAL };
        let secrets =
            Secrets { sealing: vec![Secret::random()], hashing: hashing.unwrap_or_else(Secret::random) };
        let envelope = Envelope { choice: 0, keys: Kept::Own(secrets) };
        let wrapped_key = envelope.seal(self.newest_master()?, id, name.as_ref())?;
        Ok(NewTenantRow { id, name, wrapped_key, created_at })
    }

    /// The same tenant, with its keys under another install's master key.
    pub fn rewrap(&self, row: &NewTenantRow, other: &Self) -> Result<NewTenantRow> {
        let wrapped_key =
            Envelope::open(&self.master, row)?.seal(other.newest_master()?, row.id, row.name.as_ref())?;
        Ok(NewTenantRow { wrapped_key, ..row.clone() })
    }

    /// A key that follows the tenant's rotations.
    pub fn tenant_key(&self, row: &NewTenantRow) -> Result<TenantKey> {
        let (Secrets { sealing, hashing }, until) =
            Envelope::open(&self.master, row)?.keys.open(&self.vaults)?;
        let lease = KeyLease(Arc::new(AtomicI64::new(until.micros())));
        let (store, master, vaults) = (Arc::downgrade(&self.store), self.master.clone(), self.vaults.clone());
        let (id, name, renewed) = (row.id, row.name.clone(), lease.clone());
        let key = Key::of(&sealing)?.hashing_with(hashing).renewed_by(move |key| {
            let store = store.upgrade().ok_or_else(|| Error::internal("the store was closed"))?;
            // One that is being imported is not listed yet, and one that was deleted no longer.
            let Some(row) = store.tenant(name.as_ref())?.filter(|row| row.tenant.id == id) else {
                return Ok(());
            };
            let (secrets, until) = Envelope::open(&master, &row.tenant)?.keys.open(&vaults)?;
            renewed.0.store(until.micros(), Ordering::Relaxed);
            key.adopt(&secrets.sealing)
        });
        Ok(TenantKey { key, lease })
    }

    /// Lets `key` open what this copy of its tenant has sealed. Returns `false` if it is another tenant's key.
    pub fn teach_key(&self, row: &NewTenantRow, key: &Key) -> Result<bool> {
        let (secrets, _) = Envelope::open(&self.master, row)?.keys.open(&self.vaults)?;
        if secrets.hashing == *key.hashing() { key.learn(&secrets.sealing).map(|()| true) } else { Ok(false) }
    }

    pub(super) fn newest_master(&self) -> Result<&Key> {
        self.keys().map(|_| &*self.master)
    }
}
