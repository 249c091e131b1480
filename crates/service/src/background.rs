//! The kinds of durable job, and the upkeep that a server does between requests.

use bailiwick_jobs::Lease;
use bailiwick_model::{Result, TenantId};
use serde::{Deserialize, Serialize};

use crate::content::Recipe;
use crate::{ReindexProgress, Service};

/// Its JSON form is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    RemoveTenant(TenantId),
    Reindex(Recipe),
}

impl Service {
    /// Frees what is idle, and resumes jobs that failed or whose process died. Call it every few seconds.
    pub fn keep_up(&self) {
        self.door.forget_idle_subjects();
        self.tenants.trim();
        match self.jobs.run_due(|lease| self.work(lease, &mut |_| {})) {
            Ok(failures) => failures
                .iter()
                .for_each(|(job, error)| tracing::warn!(job, %error, "a job failed and will be retried")),
            Err(error) => tracing::warn!(%error, "the jobs could not be read"),
        }
    }

    pub(crate) fn run_now(
        &self,
        name: &str,
        work: Work,
        progress: &mut dyn FnMut(ReindexProgress),
    ) -> Result<()> {
        self.jobs.run_now(name, work, |lease| self.work(lease, progress))
    }

    fn work(&self, lease: &mut Lease<Work>, progress: &mut dyn FnMut(ReindexProgress)) -> Result<()> {
        match lease.work().clone() {
            Work::RemoveTenant(tenant) => self.install.store.remove_tenant(tenant, self.now()),
            Work::Reindex(recipe) => self.reindex_to(&recipe, lease, progress),
        }
    }
}
