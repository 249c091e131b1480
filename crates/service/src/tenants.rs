//! The operator's use cases for tenants. Their events go to the global corpus's trail, which outlives any tenant.

use bailiwick_audit::{Action, Alert, Event};
use bailiwick_model::api::{Deleted, NewTenant, Page, Paging, Quota, Tenant, TenantStatus};
use bailiwick_model::directory::Section;
use bailiwick_model::{Code, Error, Name, RequestId, Result, Role};
use bailiwick_store::Committed;
use bailiwick_token::Claims;

use crate::background::Work;
use crate::call::Call;
use crate::cursor::Cursors;
use crate::keys::{is_withdrawn, is_withheld};
use crate::recovery::{append, no_such_tenant};
use crate::tenant::StoredEntry;
use crate::{Caller, Service};

const FIRST_ADMIN_LASTS: std::time::Duration = std::time::Duration::from_secs(15 * 60);

/// For work that goes through all tenants. `None` names the global corpus.
pub(crate) fn in_tenant(name: Option<&Name>, error: &Error) -> Error {
    error.reworded(format!("{:?}: {error}", name.map_or("the global corpus", |name| name)))
}

impl Service {
    pub fn create_tenant(&self, caller: &Caller, NewTenant { name, admin }: NewTenant) -> Result<Tenant> {
        self.call_as_operator(caller, Action::CreateTenant, |call| {
            call.event.tenant = Some(name.clone());
            if !self.install.create_tenant(Some(name.clone()), call.now)? {
                return Err(Error::conflict(format!("the tenant {name:?} already exists")));
            }
            // Only for a tenant that is still empty: the operator's token opens no other.
            let admin_token = admin.map(|subject| {
                let member = Claims::member(
                    name.clone(),
                    subject,
                    call.now,
                    caller.grace_ends.min(call.now + FIRST_ADMIN_LASTS),
                );
                self.issue_token(Claims { roles: vec![Role::Admin.name()], ..member })
            });
            Ok(Tenant { name, created_at: call.now, admin_token: admin_token.transpose()? })
        })
    }

    pub fn list_tenants(&self, caller: &Caller, paging: &Paging) -> Result<Page<Tenant>> {
        self.call_as_operator(caller, Action::ListTenants, |call| {
            let rows = self.install.store.tenants()?.into_iter();
            let tenants = rows.filter_map(|row| {
                Some(Tenant { name: row.tenant.name?, created_at: row.tenant.created_at, admin_token: None })
            });
            let cursors = Cursors { key: &call.tenant.key, list: "tenants" };
            let start = cursors.start(paging)?;
            let placed = tenants.map(|tenant| ((tenant.created_at, tenant.name.clone()), tenant));
            cursors.page(paging, &self.limits, placed.filter(|(place, _)| Some(place) > start.as_ref()))
        })
    }

    pub fn tenant_status(&self, caller: &Caller, name: &Name) -> Result<TenantStatus> {
        self.call_as_operator(caller, Action::ListTenants, |call| {
            call.event.tenant = Some(name.clone());
            self.status_of(name)
        })
    }

    /// What the tenant holds already stays, also if that is more.
    pub fn set_quota(&self, caller: &Caller, name: &Name, quota: Quota) -> Result<TenantStatus> {
        self.call_as_operator(caller, Action::SetQuota, |call| {
            call.event.tenant = Some(name.clone());
            let (tenant, _) = self.status_of(name).and_then(|_| self.fresh(Some(name)))?;
            let put = tenant.put_entry(tenant.key.hash(&[b"quota"]), Some(StoredEntry::Quota(quota)))?;
            let event = self.own_event(&tenant, Action::SetQuota, caller.request_id)?;
            while tenant.commit(Vec::new(), vec![put.clone()], &event)? == Committed::Stale {}
            self.status_of(name)
        })
    }

    fn status_of(&self, name: &Name) -> Result<TenantStatus> {
        let row = self.install.store.tenant(Some(name))?.ok_or_else(|| no_such_tenant(name))?.tenant;
        let (tenant, head) = self.fresh(Some(name))?;
        Ok(TenantStatus {
            name: name.clone(),
            created_at: row.created_at,
            silo: self.install.cluster.as_ref().map_or(Ok(false), |cluster| cluster.is_siloed(row.id))?,
            records: head.usage.records,
            bytes: head.usage.bytes,
            quota: tenant.allowance().quota,
        })
    }

    /// Destroys a tenant's key and data.
    pub fn delete_tenant(&self, caller: &Caller, name: &Name) -> Result<Deleted> {
        self.call_as_operator(caller, Action::DeleteTenant, |call| {
            call.event.tenant = Some(name.clone());
            self.remove_tenant(name, || self.refuse_if_held(name))
        })
    }

    /// For whoever holds the data directory, if the vault of a tenant's key is gone for good.
    pub fn delete_tenant_without_key(&self, name: &Name) -> Result<Deleted> {
        self.remove_tenant(name, || match self.fresh(Some(name)) {
            Err(error) if is_withheld(&error) => {
                let (global, _) = self.fresh(None)?;
                let event = self.own_event(&global, Action::DeleteTenant, RequestId::random())?;
                let alerts = vec![Alert::DeletedWithoutKey];
                append(&global, &Event { tenant: Some(name.clone()), alerts, ..event })
            }
            _ => Err(Error::conflict("the tenant's key is not out of reach; leave out --without-key")),
        })
    }

    fn remove_tenant(&self, name: &Name, allow: impl FnOnce() -> Result<()>) -> Result<Deleted> {
        if *name == Name::DEFAULT {
            return Err(Error::conflict("the tenant \"default\" always exists"));
        }
        let id = self.install.store.tenant(Some(name))?.ok_or_else(|| no_such_tenant(name))?.tenant.id;
        allow()?;
        self.run_now(&format!("remove-tenant/{id}"), Work::RemoveTenant(id), &mut |_| {})?;
        self.tenants.close(Some(name));
        Ok(Deleted::new(name))
    }

    /// For whoever holds the data directory.
    pub fn has_tenant(&self, name: &Name) -> Result<bool> {
        Ok(self.install.store.tenant(Some(name))?.is_some())
    }

    fn refuse_if_held(&self, name: &Name) -> Result<()> {
        let tenant = match self.fresh(Some(name)) {
            // Nobody could lift its holds.
            Err(error) if error.code == Code::Damaged || is_withdrawn(&error) => return Ok(()),
            opened => opened?.0,
        };
        let hold = tenant.directory().names(Section::LegalHold).next().cloned();
        hold.map_or(Ok(()), |hold| {
            Err(Error::conflict(format!(
                "the tenant has the legal hold {hold:?}; its admin must delete that first"
            )))
        })
    }

    pub(crate) fn call_as_operator<T>(
        &self,
        caller: &Caller,
        action: Action,
        run: impl FnOnce(&mut Call) -> Result<T>,
    ) -> Result<T> {
        self.call(caller, action, |call| {
            if call.scope.is_operator() {
                run(call)
            } else {
                Err(Error::forbidden("this needs the operator's token"))
            }
        })
    }
}
