//! Saving a search its round trips to a store across a network.
//!
//! A call normally asks for the heads of its tenant and of the global corpus first. This kind begins with those
//! that the process knows, and gets the true ones along with what it loads. Its answer counts only if they are the
//! same, which is as good as having asked first. Otherwise it starts over in the normal way.
//!
//! Starting over ranks twice. So where the store is near, a process that was surprised asks first for a while.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bailiwick_audit::Action;
use bailiwick_model::{Result, TenantId};
use bailiwick_store::{Head, Part, Position, tenant_gone};

use super::{Call, busy};
use crate::tenant::{Reader, Tenant};
use crate::{Caller, Service};

/// How many calls ask first after a surprise.
const WARY_CALLS: u32 = 256;

fn note_surprise(tenant: &Tenant) {
    tenant.wary_calls.store(if tenant.store.is_near() { WARY_CALLS } else { 0 }, Relaxed);
}

impl Service {
    /// `run` must not write. If it does not call [`Call::confirming_reader`], the heads are asked for after it.
    pub(crate) fn call_presuming<T>(
        &self,
        caller: &Caller,
        action: Action,
        mut run: impl FnMut(&mut Call) -> Result<T>,
    ) -> Result<T> {
        let admits = |(tenant, _): &(Arc<Tenant>, Head)| self.admits(tenant, caller);
        let own = self.tenants.known(caller.credential.tenant.as_ref()).filter(admits);
        let Some((own, global)) = own.zip(self.tenants.known(None)) else {
            return self.call(caller, action, run);
        };
        self.disk.make_room();
        if own.0.wary_calls.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            let (tenant, head) = self.fresh(caller.credential.tenant.as_ref())?;
            if head != own.1 {
                note_surprise(&tenant);
            }
            return self.call_in((tenant, head), caller, action, run);
        }
        self.call_in(own, caller, action, |call| {
            let presumed = (call.head, global.1);
            call.presumed_global = Some(global);
            let outcome = run(call);
            if call.presumed_global.take().is_none() && outcome.is_ok() {
                return outcome;
            }
            (call.tenant, call.head) = self.fresh(caller.credential.tenant.as_ref())?;
            if presumed == (call.head, self.fresh(None)?.1) {
                return outcome;
            } else if call.tenant.is_newer_than(caller) {
                return Err(tenant_gone());
            }
            note_surprise(&call.tenant);
            (call.event.records, call.event.cached) = (Vec::new(), None);
            call.refresh().and_then(|()| run(call))
        })
    }
}

impl Call<'_> {
    pub fn is_presuming(&self) -> bool {
        self.presumed_global.is_some()
    }

    /// A reader of the caller's tenant for these parts and their records. Fails unless all was as presumed.
    pub fn confirming_reader<'t>(
        &mut self,
        tenant: &'t Tenant,
        wanted: &[(Position, Part)],
    ) -> Result<Reader<'t>> {
        let (reader, global_nonce) = tenant.glance(self.reach_in(tenant), wanted)?;
        if let Some((global, head)) = self.presumed_global.as_ref().filter(|_| tenant.id != TenantId::GLOBAL)
            && global_nonce.map_or_else(|| global.store.head().map(|head| head.nonce), Ok)? != head.nonce
        {
            return Err(busy());
        } else if reader.head != self.head {
            return Err(busy());
        }
        self.presumed_global = None;
        Ok(reader)
    }
}
