//! Rotating a tenant's key: a new secret joins the old in its envelope, one commit makes every process seal under it,
//! all that is stored is resealed, and the old secret goes. A job sees that through.

use bailiwick_audit::Action;
use bailiwick_config::VaultKey;
use bailiwick_jobs::Lease;
use bailiwick_ledger::KeyFact;
use bailiwick_model::{Error, Name, RequestId, Result, TenantId};
use bailiwick_seal::{Label, Secret};
use bailiwick_store::{Committed, Layer, NewTenantRow, Resealed, tenant_gone};

use super::customer::for_callers;
use super::envelope::{Envelope, Kept};
use crate::Service;
use crate::background::{Place, Work};
use crate::install::Install;
use crate::tenant::Tenant;

/// Who is to keep a tenant's new key.
#[derive(Clone)]
pub enum Custody {
    Unchanged,
    /// The master key alone opens it.
    Operator,
    Customer(VaultKey),
}

fn job_name(tenant: TenantId) -> String {
    format!("reseal/{tenant}")
}

impl Service {
    /// `None` names the global corpus. Returns the customer's key that the tenant now depends on.
    pub fn rotate_tenant_key(
        &self,
        name: Option<&Name>,
        custody: &Custody,
        done: Resealed,
    ) -> Result<Option<VaultKey>> {
        if name.is_none() && matches!(custody, Custody::Customer(_)) {
            return Err(Error::invalid(
                "every tenant reads the global corpus, so no customer can keep its key",
            ));
        } else if let Some(name) = name
            && !self.has_tenant(name)?
        {
            return Err(crate::recovery::no_such_tenant(name));
        }
        let ((tenant, _), request_id) = (self.fresh(name)?, RequestId::random());
        let place = Place::of(&tenant, request_id);
        self.note(Action::RotateTenantKey, request_id, name)?;
        let mut added = Ok(());
        self.jobs.run_now(&job_name(tenant.id), Work::Reseal(place.clone()), |lease| {
            added = self.install.add_secret(&tenant, custody);
            match &added {
                Err(_) if self.install.is_resealed(&tenant)? => Ok(()),
                _ => self.reseal(&place, lease, done),
            }
        })?;
        added.and_then(|()| self.install.envelope(&tenant)?.1.keys.customer())
    }

    pub(crate) fn reseal(&self, place: &Place, lease: &mut Lease<Work>, done: Resealed) -> Result<()> {
        let Some(tenant) = self.tenant_at(place)? else { return Ok(()) };
        loop {
            tenant.key.renew()?;
            let label = tenant.key.label();
            let event = self.own_event(&tenant, Action::RotateTenantKey, place.request_id)?;
            if tenant.commit(Vec::new(), vec![tenant.put_fence()?], &event)? == Committed::Stale {
                continue;
            }
            for layer in [Layer::Data, Layer::Trail] {
                tenant
                    .store
                    .reseal(layer, &tenant.key, &mut |rows| done(rows).and_then(|()| lease.renew()))?;
            }
            if self.install.keep_only(&tenant, label)? {
                return self.install.store.scrub().and(tenant.store.scrub());
            }
        }
    }

    /// A restore or a rollback must not take a tenant out of its customer's hands. Fails if that key is withheld.
    pub(crate) fn heed_customer_key(&self, tenant: &Tenant) -> Result<()> {
        let keys = self.install.keys()?;
        let Some((choice, Some(named))) = keys.facts.customers.get(&tenant.id) else { return Ok(()) };
        if self.install.envelope(tenant)?.1.choice < *choice {
            self.install.add_secret(tenant, &Custody::Customer(named.parse()?)).map_err(for_callers)?;
        }
        if self.install.is_resealed(tenant)? || self.is_resealing(tenant)? {
            return Ok(());
        }
        self.jobs.enqueue(&job_name(tenant.id), Work::Reseal(Place::of(tenant, RequestId::random())))
    }

    pub(crate) fn is_resealing(&self, tenant: &Tenant) -> Result<bool> {
        Ok(self.jobs.pending(&job_name(tenant.id))?.is_some())
    }

    /// Asks the vaults again for the keys in use, and closes each tenant whose key is withheld. Call it every second.
    pub fn keep_customer_keys(&self) {
        let (vaults, keys) = (&self.install.vaults, self.install.keys().ok());
        // Another process may have given an idle tenant a customer's key.
        let is_new = |tenant: &Tenant| {
            let chosen = keys.as_ref().and_then(|keys| keys.facts.customers.get(&tenant.id));
            tenant.lease.until() == bailiwick_model::Time::NEVER && matches!(chosen, Some((_, Some(_))))
        };
        for tenant in self.tenants.those(|tenant| vaults.is_due(tenant.lease.until()) || is_new(tenant)) {
            if tenant.key.renew().is_err_and(|error| super::is_withheld(&error)) {
                self.tenants.close(tenant.name.as_ref());
            }
            // After each, since a vault may have kept this waiting.
            for lapsed in self.tenants.those(|tenant| tenant.lease.has_lapsed(vaults)) {
                self.tenants.close(lapsed.name.as_ref());
            }
        }
        vaults.forget_lapsed();
    }
}

impl Install {
    fn envelope(&self, tenant: &Tenant) -> Result<(NewTenantRow, Envelope)> {
        let row = self.store.tenant(tenant.name.as_ref())?.filter(|row| row.tenant.id == tenant.id);
        let row = row.ok_or_else(tenant_gone)?.tenant;
        Envelope::open(&self.master, &row).map(|envelope| (row, envelope))
    }

    fn swap_envelope(&self, row: &NewTenantRow, new: &Envelope) -> Result<bool> {
        self.store.swap_key(
            row.id,
            &row.wrapped_key,
            &new.seal(self.newest_master()?, row.id, row.name.as_ref())?,
        )
    }

    fn is_resealed(&self, tenant: &Tenant) -> Result<bool> {
        Ok(self.envelope(tenant)?.1.keys.open(&self.vaults)?.0.sealing.len() == 1)
    }

    fn add_secret(&self, tenant: &Tenant, custody: &Custody) -> Result<()> {
        loop {
            let (row, Envelope { mut choice, keys }) = self.envelope(tenant)?;
            let (mut secrets, _) = keys.open(&self.vaults)?;
            secrets.sealing.insert(0, Secret::after(&secrets.sealing));
            let customer = match custody {
                Custody::Unchanged => keys.customer()?,
                Custody::Operator => None,
                Custody::Customer(key) => Some(key.clone()),
            };
            let keys = Kept::new(secrets, customer.as_ref(), &self.vaults)?;
            if !matches!(custody, Custody::Unchanged) {
                let noted =
                    self.read_keys()?.facts.customers.get(&tenant.id).map_or(0, |(number, _)| *number);
                choice = choice.max(noted) + 1;
                let key = customer.map(|key| key.to_string());
                self.ledger.note_keys([KeyFact::Customer { tenant: tenant.id, key, number: choice }])?;
            }
            if self.swap_envelope(&row, &Envelope { choice, keys })? {
                return tenant.key.renew();
            }
        }
    }

    /// Destroys every secret but that with this label. Returns `false` if there is a newer one by now.
    fn keep_only(&self, tenant: &Tenant, label: Label) -> Result<bool> {
        let (row, Envelope { choice, keys }) = self.envelope(tenant)?;
        let (mut secrets, _) = keys.open(&self.vaults)?;
        if secrets.sealing.first().map(Secret::label) != Some(label) {
            return Ok(false);
        }
        secrets.sealing.truncate(1);
        let keys = Kept::new(secrets, keys.customer()?.as_ref(), &self.vaults)?;
        self.swap_envelope(&row, &Envelope { choice, keys })
    }
}
