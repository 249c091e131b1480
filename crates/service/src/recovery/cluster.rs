//! Backups of a cluster. They have the same form as any other, so one can be restored to either kind of store.

use std::path::Path;
use std::sync::Arc;

use bailiwick_config::Config;
use bailiwick_ledger::{Ledger, copy_ledger};
use bailiwick_model::{Clock, Error, Result};
use bailiwick_store::sqlite::{Sqlite, sync_folder};
use bailiwick_store::{State, Store, copy, tenant_gone};

use super::backup::Copied;
use super::restore::needs_force;
use super::staging::Staging;
use super::{LEDGER, Passphrase, Restore, Restored, restore};
use crate::cluster::{LEDGER_SETTING, connect};
use crate::install::{Install, create_folder, unusable};
use crate::tenants::in_tenant;

/// Each tenant as of one commit. Returns those that were copied.
pub(super) fn back_up(from: &dyn Store, to: &Path) -> Result<Copied> {
    let (to, mut rows) = (Sqlite::for_copy(to)?, Vec::new());
    for row in from.tenants()? {
        let (id, arrival) = (row.tenant.id, to.receive(row.tenant.id)?);
        match copy(&*from.open(id), &*arrival) {
            Ok(()) => arrival.set_state(State::Open).map(|()| rows.push(row))?,
            Err(error) if error == tenant_gone() => to.remove_tenant(id, row.tenant.created_at)?,
            Err(error) => return Err(in_tenant(row.tenant.name.as_ref(), &error)),
        }
    }
    // Where the ledger is says nothing about another place.
    for (name, value) in from.settings("")?.into_iter().filter(|(name, _)| name != LEDGER_SETTING) {
        to.swap_setting(&name, None, Some(&value))?;
    }
    rows.iter().try_for_each(|row| to.enlist(row).map(drop))?;
    Ok(rows.into_iter().map(|row| (row.tenant.id, row.tenant.name)).collect())
}

/// Restores over a copy of the database in a folder, as over any data directory. One transaction then puts the
/// result in the database's place, so that gets nothing that was removed, and a failure leaves it as it was.
pub(super) fn restore_to_database(
    config: &Config,
    clock: Arc<dyn Clock>,
    order: &Restore,
    passphrase: Passphrase,
) -> Result<Restored> {
    let (data, holds_data) = (config.data_dir()?, admit(config, order)?);
    create_folder(&data)?;
    let staging = Staging::begin(&data)?;
    let (folder, staged_ledger) = (staging.folder.join("data"), staging.folder.join(LEDGER));
    create_folder(&folder)?;
    let shared = holds_data.then(|| copy_replaced(config, &folder)).transpose()?.flatten();
    // The ledger has the trails' checkpoints, which must suit the old data for as long as that stays.
    shared.iter().try_for_each(|shared| copy_ledger(shared.folder(), &staged_ledger))?;
    let ledger = if shared.is_some() { staged_ledger.clone() } else { config.ledger_dir()? };
    let staged =
        Config { database: None, data: Some(folder.clone()), ledger: Some(ledger), ..config.clone() };
    let mut restored = restore(&staged, clock.clone(), order, passphrase)?;
    for trail in &mut restored.replaced_trails {
        let kept = data.join(trail.strip_prefix(&folder).map_err(Error::internal)?);
        let place = kept.parent().unwrap_or(&data);
        create_folder(place)?;
        std::fs::rename(&*trail, &kept).map_err(unusable(&data)).and_then(|()| sync_folder(place))?;
        *trail = kept;
    }
    let (result, (store, _)) = (Sqlite::open(&folder)?, connect(config)?);
    if shared.is_some() {
        // Without it, a kill just after the swap would leave the next node free to begin a ledger of its own.
        let (staged, pinned) = (result.setting(LEDGER_SETTING)?, store.setting(LEDGER_SETTING)?);
        result.swap_setting(LEDGER_SETTING, staged.as_deref(), pinned.as_deref())?;
    }
    restored.former_silos = store.replace_all(&result, holds_data, clock.now())?;
    if let Some(shared) = &shared {
        // A command may have come and gone meanwhile, and removed something.
        let staged = shared.beside(&staged_ledger);
        shared.tenants()?.into_iter().try_for_each(|tenant| staged.of(tenant).absorb(&shared.of(tenant)))?;
        copy_ledger(&staged_ledger, shared.folder())?;
    }
    let ledger = shared.map(|shared| shared.folder().into()).or_else(|| config.ledger.clone());
    Install::connect(&Config { ledger, ..config.clone() }).map(|_| restored)
}

/// Returns whether the database holds data.
fn admit(config: &Config, order: &Restore) -> Result<bool> {
    let (store, _) = connect(config)?;
    if store.tenants()?.is_empty() {
        Ok(false)
    } else if order.tenant.is_some() {
        Err(Error::conflict(
            "--tenant needs a data directory or an empty database; restore there, then use `tenant export` and \
             `tenant import`",
        ))
    } else if order.force {
        store.refuse_if_in_use().map(|()| true)
    } else {
        Err(needs_force("the database already holds data"))
    }
}

/// Returns the cluster's ledger, unless that is lost.
fn copy_replaced(config: &Config, to: &Path) -> Result<Option<Ledger>> {
    back_up(&*connect(config)?.0, to).map_err(|error| {
        error.reworded(format!("what is to be replaced cannot be read ({error}); restore to a new database"))
    })?;
    Ok(Install::connect(config).ok().map(|install| install.ledger))
}
