//! Keeps production's data out of an install that is for something else, and so less well guarded.
//!
//! One file marks such a data directory, and each backup of such an install, where the manifest vouches for it.

use std::fs::File;
use std::path::Path;

use bailiwick_backup::Backup;
use bailiwick_config::Config;
use bailiwick_model::{Error, Result};
use bailiwick_store::sqlite::Sqlite;

use crate::install::unusable;

const MARK: &str = "non-production";

fn mark(folder: &Path) -> Result<()> {
    File::create(folder.join(MARK)).map(drop).map_err(unusable(folder))
}

/// Only a new one, so that a command with the wrong environment does not relabel production.
pub fn mark_new_install(config: &Config, folder: &Path) -> Result<()> {
    if config.is_production || Sqlite::has_remains_in(folder) { Ok(()) } else { mark(folder) }
}

/// A cluster has no folder of its own, so its environment decides.
pub(super) fn mark_backup(config: &Config, backup: &Path) -> Result<()> {
    let is_production = match config.database {
        Some(_) => config.is_production,
        None => !config.data_dir()?.join(MARK).exists(),
    };
    if is_production { Ok(()) } else { mark(backup) }
}

pub(super) fn admit(config: &Config, backup: &Backup) -> Result<()> {
    let is_production = config.is_production && !config.data_dir()?.join(MARK).exists();
    if is_production || backup.holds(Path::new(MARK)) {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "this is a backup of production, and this install is not production, by its --environment or by the file \
         {MARK} in its data directory"
    )))
}
