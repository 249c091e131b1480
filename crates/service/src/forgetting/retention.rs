//! Setting how long records are kept. A change that removes something shows that first.

use bailiwick_audit::Action;
use bailiwick_model::api::{RetentionEffect, SetRetention};
use bailiwick_model::directory::{Dataset, Retention, Settings};
use bailiwick_model::{Counts, Error, Name, Result};
use bailiwick_policy::{Changes, Directory};

use crate::call::Call;
use crate::directory::one_change;
use crate::{Caller, Service};

impl Service {
    pub fn set_retention(&self, caller: &Caller, request: &SetRetention) -> Result<RetentionEffect> {
        let action = if request.confirm { Action::ChangePolicy } else { Action::ReadPolicy };
        self.call_over_all(caller, action, |call| {
            let retention_days = request.retention_days;
            let change = |directory: &Directory| match &request.dataset {
                Some(name) => {
                    let dataset = directory.get::<Dataset>(name).cloned().unwrap_or_default();
                    one_change(name, Some(Dataset { retention_days, ..dataset }))
                }
                None => one_change(&Name::DEFAULT, Some(Settings { retention_days, ..directory.settings() })),
            };
            let directory = call.tenant.directory();
            let retention = directory.retention_with(&change(&directory));
            drop(directory);
            let counts = call.lapsing(&retention)?;
            if request.confirm {
                call.may_remove = true;
                call.change_directory(false, |directory| Ok(change(directory)))?;
            }
            Ok(RetentionEffect { applied: request.confirm, counts })
        })
    }
}

impl Call<'_> {
    /// Refuses a change to the directory that would make records lapse at once, unless that was confirmed.
    pub fn refuse_unseen_removal(&self, changes: &Changes) -> Result<()> {
        let directory = self.tenant.directory();
        let (before, after) = (directory.retention().clone(), directory.retention_with(changes));
        drop(directory);
        if self.may_remove || *before == after {
            return Ok(());
        }
        match self.lapsing(&after)?.records() {
            0 => Ok(()),
            records => Err(Error::conflict(format!(
                "this would remove {records} records at once; POST /v1/retention shows which kinds, and confirms it"
            ))
            .at("retention_days")),
        }
    }

    fn lapsing(&self, retention: &Retention) -> Result<Counts> {
        let before = self.tenant.retention();
        Ok(self.tenant.index(self.head, &self.service.tenants)?.index.lapsing(&before, retention, self.now))
    }
}
