//! Restoring one tenant, while servers go on with the others.

use bailiwick_audit::{Action, Pending};
use bailiwick_ledger::Demand;
use bailiwick_model::{Error, Name, Result};
use bailiwick_store::sqlite::TenantFiles;

use super::restore::{Former, Restored, Restoring, needs_force};
use super::staging::Staging;
use super::{append, no_such_tenant};
use crate::Service;
use crate::trail::announce;

impl Restoring<'_> {
    pub fn one_tenant(&self, name: &Name) -> Result<Restored> {
        let (live, data) = (Service::open(self.config, self.clock.clone())?, self.config.data_dir()?);
        if *live.install.keys()?.ring.ledger_key() != self.ledger_key {
            return Err(Error::conflict(
                "the backup is of another install; restore it elsewhere, then use `tenant export` and `tenant import`",
            ));
        }
        let present = live.install.store.tenant(Some(name))?;
        if present.is_some() && !self.order.force {
            return Err(needs_force(&format!("the tenant {name:?} exists")));
        }
        let staging = Staging::begin(&data)?;
        let (staged, mut report) = (self.stage(&staging)?, self.report());
        let row = staged.install.store.tenant(Some(name))?.ok_or_else(|| no_such_tenant(name))?;
        let id = row.tenant.id;
        staged.install.sign_as(&live.install)?;
        let (book, staged_book) = (live.install.ledger.of(id), staged.install.ledger.of(id));
        let (files, staged_files) = (TenantFiles::of(&data, id), TenantFiles::of(&staging.folder, id));
        let is_taken = present.as_ref().is_some_and(|present| present.tenant.id != id);
        let former = present.filter(|_| !is_taken).map(|row| Former::open(&live, &live.install, row, &data));
        let former = former.transpose()?;
        let goes_on = former.as_ref().is_some_and(|former| former.can_go_on_from(&staged_files));

        let prepare = || {
            self.ledgers.merge_into(&staged.install.ledger, Some(id))?;
            if staged_book.demand()? == Demand::Absence {
                return Err(Error::conflict(format!(
                    "the ledger says that this tenant {name:?} was deleted"
                )));
            } else if is_taken {
                return Err(Error::conflict(format!(
                    "another tenant is now named {name:?}; delete it first"
                )));
            }
            let made = self.make_whole(&staged, &row, former.as_ref(), goes_on)?;
            former.iter().try_for_each(|former| former.reseal(&staged.install, &staged_files).map(drop))?;
            if book.is_intact() { book.absorb(&staged_book) } else { book.replace_with(&staged_book) }
                .map(|()| made)
        };
        let (restored, survey, event) = match former.as_ref() {
            Some(former) if goes_on => files.take_data_of(&staged_files, || {
                let made = prepare()?;
                Ok((Pending::new(former.tenant.key.clone(), &made.2)?, made))
            })?,
            former => {
                let made = prepare()?;
                if let Some(Former { tenant, checkpoint, .. }) = former {
                    report.replaced_trails.extend(live.set_trail_aside(tenant, checkpoint.clone(), &data)?);
                }
                let listed = staged.install.rewrap(&row.tenant, &live.install)?;
                drop(staged);
                files.replace_with(&staged_files)?;
                live.install.store.create_tenant(&listed)?;
                made
            }
        };

        // For a removal that was committed before the restore, and reached the ledger only during it.
        book.demand_replay(Vec::new())?;
        let (tenant, _) = live.fresh(Some(name))?;
        if goes_on {
            announce(Some(name), &event);
        } else {
            append(&tenant, &event)?;
        }
        if former.is_none_or(|former| !goes_on || former.checkpoint.is_err()) {
            live.accept_trail(Some(name))?;
        }
        live.trails.stir(Some(name));
        survey.resume_extractions(&live, &tenant, self.request_id)?;
        live.note(Action::Restore, self.request_id, Some(name))?;
        report.tenants.push(restored);
        Ok(report)
    }
}
