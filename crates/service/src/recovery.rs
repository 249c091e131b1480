//! Backups, restores, and moving a whole tenant. All of it is for whoever holds the data directory.
//!
//! What is restored or imported is first made whole in a staging folder, where the ledger is replayed over it. So
//! nothing that was removed is ever served, and a failure leaves the data as it was.

mod backup;
mod cluster;
mod export;
mod import;
mod ledgers;
mod one_tenant;
mod purpose;
mod restore;
mod staging;
mod survey;
mod undone;
mod whole;

pub(crate) use backup::is_inside;
pub use backup::{BackedUp, backup};
use bailiwick_audit::{Action, Alert, Event, Pending};
use bailiwick_model::{Error, Name, RequestId, Result};
pub use export::Moved;
pub(crate) use purpose::mark_new_install;
pub use restore::{Restore, Restored, RestoredTenant, restore};
use serde::Serialize;
pub(crate) use staging::{clear_abandoned, settle};
pub use undone::Undone;

use crate::Service;
pub use crate::forgetting::StillRevoked;
use crate::tenant::Tenant;
use crate::trail::announce;

/// The ledger's folder within a backup or a staged install.
const LEDGER: &str = "ledger";

/// A tenant that was left out, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Damage {
    pub tenant: Name,
    pub error: String,
}

/// Asks for a backup's passphrase, only if one is needed.
pub type Passphrase<'a> = &'a dyn Fn() -> Result<String>;

pub(crate) fn no_such_tenant(name: &Name) -> Error {
    Error::not_found(format!("there is no tenant {name:?}"))
}

pub(crate) fn append(tenant: &Tenant, event: &Event) -> Result<()> {
    tenant
        .store
        .append_event(Pending::new(tenant.key.clone(), event)?)
        .map(|()| announce(tenant.name.as_ref(), event))
}

impl Service {
    /// Notes in the operator's trail what was done to a tenant, or to all.
    pub(crate) fn note(&self, action: Action, request_id: RequestId, tenant: Option<&Name>) -> Result<()> {
        let (global, _) = self.fresh(None)?;
        append(&global, &Event { tenant: tenant.cloned(), ..self.own_event(&global, action, request_id)? })
    }

    fn alarming(
        &self,
        tenant: &Tenant,
        action: Action,
        alert: Alert,
        request_id: RequestId,
    ) -> Result<Event> {
        Ok(Event { alerts: vec![alert], ..self.own_event(tenant, action, request_id)? })
    }
}
