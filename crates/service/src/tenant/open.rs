//! The tenants that this process has open, within a budget of memory and of files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bailiwick_config::Config;
use bailiwick_model::{Name, Result, TenantId};
use bailiwick_store::{Head, TenantRow, TenantStore, tenant_gone};
use foldhash::HashMap;
use parking_lot::RwLock;

use super::Tenant;
use crate::install::Install;
use crate::keys::is_withheld;

pub struct OpenTenants {
    install: Arc<Install>,
    /// `None` names the global corpus.
    open: RwLock<HashMap<Option<Name>, Arc<Tenant>>>,
    uses: AtomicU64,
    memory_budget: usize,
    max_open: usize,
}

impl OpenTenants {
    pub fn new(install: Arc<Install>, config: &Config) -> Self {
        let (memory_budget, max_open) = (config.memory_budget(), config.max_open_tenants);
        Self { install, open: RwLock::default(), uses: AtomicU64::new(0), memory_budget, max_open }
    }

    /// A tenant, caught up with its store, and its last commit.
    pub fn fresh(&self, name: Option<&Name>) -> Result<(Arc<Tenant>, Head)> {
        let cached = self.open.read().get(&name.cloned()).cloned();
        if let Some(tenant) = cached {
            let has_lapsed = tenant.lease.has_lapsed(&self.install.vaults);
            match if has_lapsed { tenant.key.renew() } else { Ok(()) }.and_then(|()| tenant.refresh()) {
                Err(error) if is_withheld(&error) => {
                    self.close(name);
                    return Err(error);
                }
                // Another process may have removed or restored it, or even created a new one of that name.
                Err(error) if error == tenant_gone() => self.close(name),
                head => return Ok((self.used(tenant), head?)),
            }
        }
        let row = self.install.store.tenant(name)?.ok_or_else(tenant_gone)?;
        let store = self.install.store.open(row.tenant.id);
        let opened = Arc::new(self.apart(&self.install, row, store)?);
        let tenant = self.used(self.open.write().entry(name.cloned()).or_insert(opened).clone());
        self.trim();
        tenant.refresh().map(|head| (tenant, head))
    }

    /// An open tenant and the last commit that this process has seen of it, which may no longer be the last.
    pub fn known(&self, name: Option<&Name>) -> Option<(Arc<Tenant>, Head)> {
        let tenant = self.peek(name)?;
        tenant.undoubted_head().map(|head| (self.used(tenant), head))
    }

    /// A tenant that is not among the open ones, and that nothing has brought up to date.
    pub fn apart(&self, install: &Install, row: TenantRow, store: Arc<dyn TenantStore>) -> Result<Tenant> {
        let (key, ledger) = (install.tenant_key(&row.tenant)?, install.ledger.of(row.tenant.id));
        Ok(Tenant::new(row, key, store, ledger, self.memory_budget))
    }

    /// As [`Tenant::doubt_history`]. A tenant that is not open is checked when it opens.
    pub fn doubt(&self, id: TenantId) {
        self.open.read().values().filter(|tenant| tenant.id == id).for_each(|tenant| tenant.doubt_history());
    }

    /// A tenant that is open anyway, as it is. This does not count as a use.
    pub fn peek(&self, name: Option<&Name>) -> Option<Arc<Tenant>> {
        self.open
            .read()
            .get(&name.cloned())
            .filter(|open| !open.lease.has_lapsed(&self.install.vaults))
            .cloned()
    }

    /// The same, for all that pass a test.
    pub fn those(&self, are_wanted: impl Fn(&Tenant) -> bool) -> Vec<Arc<Tenant>> {
        self.open.read().values().filter(|tenant| are_wanted(tenant)).cloned().collect()
    }

    pub fn close(&self, name: Option<&Name>) {
        let closed = self.open.write().remove(&name.cloned());
        drop(closed); // outside the lock, since closing files can wait for the disk
    }

    /// Closes the tenants that were used longest ago until the rest fit. Requests under way keep theirs.
    pub fn trim(&self) {
        let mut open: Vec<_> =
            self.open.read().iter().map(|(name, tenant)| (name.clone(), tenant.clone())).collect();
        let (mut count, mut bytes) =
            (open.len(), open.iter().map(|(_, tenant)| tenant.heap_bytes()).sum::<usize>());
        if count <= self.max_open && bytes <= self.memory_budget {
            return;
        }
        open.retain(|(name, _)| name.is_some());
        open.sort_by_cached_key(|(_, tenant)| tenant.last_used.load(Ordering::Relaxed));
        open.pop();
        for (name, tenant) in open {
            if count <= self.max_open && bytes <= self.memory_budget {
                break;
            }
            (count, bytes) = (count - 1, bytes.saturating_sub(tenant.heap_bytes()));
            self.close(name.as_ref());
        }
    }

    fn used(&self, tenant: Arc<Tenant>) -> Arc<Tenant> {
        tenant.last_used.store(self.uses.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        tenant
    }
}
