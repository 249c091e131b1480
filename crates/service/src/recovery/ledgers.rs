//! Which ledgers a restore replays.

use std::collections::BTreeSet;
use std::sync::Arc;

use bailiwick_backup::Backup;
use bailiwick_config::Config;
use bailiwick_ledger::Ledger;
use bailiwick_model::{Error, Result, TenantId};
use bailiwick_seal::Key;

use super::backup::is_inside;
use super::{LEDGER, Restore};

/// The backup's own copy, then the data directory's, its mirror, and the one that was named.
pub struct Ledgers {
    all: Vec<Ledger>,
    /// Whether what was removed since the backup is known.
    pub is_covered: bool,
}

impl Ledgers {
    /// Only a copy of the ledger that the backup was made beside counts. An empty folder, one that was begun anew
    /// and another install's would all seem to say that nothing has been removed.
    pub fn find(
        config: &Config,
        order: &Restore,
        (backup, key): (&Backup, &Arc<Key>),
        tenants: &BTreeSet<TenantId>,
    ) -> Result<Self> {
        let own = Ledger::at(&backup.folder().join(LEDGER), key.clone());
        let folders = [Some(config.ledger_dir()?), config.ledger_mirror.clone(), order.ledger.clone()];
        let found =
            folders.iter().flatten().filter(|folder| folder.is_dir() && !is_inside(folder, backup.folder()));
        let found: Vec<_> = found.map(|folder| Ledger::at(folder, key.clone())).collect();
        let (origins, mut covering) = (own.origins()?, Vec::new());
        for ledger in &found {
            covering.extend((!ledger.origins()?.is_disjoint(&origins)).then_some(ledger));
        }
        let is_lost = |tenant: &&TenantId| !covering.iter().any(|ledger| ledger.of(**tenant).is_intact());
        let doubt = match (&order.ledger, tenants.iter().find(is_lost)) {
            (Some(named), _) if covering.iter().all(|ledger| ledger.folder() != named) => Some(format!(
                "{} is not a copy of this backup's ledger that was kept up after the backup",
                named.display()
            )),
            _ if covering.is_empty() => {
                Some("the data directory has no ledger that reaches back to this backup".into())
            }
            _ if !covering.iter().any(|ledger| ledger.key_book().is_intact()) => {
                Some("the ledger's record of retired keys is damaged".into())
            }
            (_, lost) => lost.map(|tenant| format!("the ledger's file {tenant}.ledger is damaged")),
        };
        match doubt {
            Some(doubt) if !order.without_ledger => Err(Error::conflict(format!(
                "{doubt}, so what was erased, deleted or revoked since could come back. \
                 Name a copy of the ledger with --ledger DIR, or accept that with --without-ledger"
            ))),
            doubt => Ok(Self { is_covered: doubt.is_none(), all: [own].into_iter().chain(found).collect() }),
        }
    }

    /// Gives `merged` whatever any of them can tell of one tenant, or of all.
    pub fn merge_into(&self, merged: &Ledger, only: Option<TenantId>) -> Result<()> {
        for ledger in &self.all {
            let origins = ledger.origins()?;
            for tenant in
                ledger.tenants()?.into_iter().filter(|tenant| only.is_none_or(|only| only == *tenant))
            {
                let book = ledger.of(tenant);
                if !origins.is_empty() || book.demand().is_ok() {
                    merged.of(tenant).absorb(&book)?;
                }
            }
            merged.add_origins(&origins)?;
        }
        Ok(())
    }
}
