//! Deleting what rested on a deleted record. No view has it from the moment that its source went, so this
//! only frees the files, and may be repeated after a crash.

use bailiwick_audit::{Action, Touch};
use bailiwick_model::{RequestId, Result};
use bailiwick_store::{Expect, Find, Op};

use crate::Service;
use crate::tenant::Tenant;

const BATCH: usize = 5_000;

impl Service {
    pub(crate) fn delete_orphans(&self, tenant: &Tenant, request_id: RequestId) -> Result<()> {
        loop {
            let indexed = tenant.index(tenant.refresh()?, &self.tenants)?;
            let global = indexed.index.rests_on_global().then(|| self.tenants.fresh(None)).transpose()?;
            let locked =
                global.as_ref().map(|(global, head)| global.index(*head, &self.tenants)).transpose()?;
            let orphans = indexed.index.orphans(locked.as_ref().map(|global| &global.index), BATCH);
            let judged_at = indexed.head.sequence;
            drop((locked, indexed));
            if orphans.is_empty() {
                return Ok(());
            }
            let wanted: Vec<_> = orphans.iter().copied().map(Find::Id).collect();
            let rows = tenant.store.snapshot()?.records(&wanted)?;
            // One that was rewritten meanwhile may have other sources now.
            let unchanged = rows.into_iter().map(|row| row.filter(|row| row.stamp <= judged_at));
            let Some(rows) = unchanged.collect::<Option<Vec<_>>>() else { continue };
            let mut event = self.own_event(tenant, Action::DeleteDerived, request_id)?;
            event.records = orphans.iter().copied().map(Touch::asked).collect();
            let expect = rows.iter().map(|row| Expect::Record(row.id, row.stamp)).collect();
            _ = tenant.commit(expect, orphans.into_iter().map(Op::Delete).collect(), &event)?;
        }
    }
}
