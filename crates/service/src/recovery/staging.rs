//! The folder in which a restore or an import is made whole, and the steps by which a whole restore takes over.
//!
//! Renaming `staging` to `restored` commits a whole restore. Whoever next opens the data directory finishes what a
//! crash left of the moves that follow, and deletes a `staging` that nobody is working on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use bailiwick_ledger::copy_ledger;
use bailiwick_model::Result;
use bailiwick_store::sqlite::{Sqlite, sync_folder};

use super::LEDGER;
use crate::install::unusable;
use crate::keys::MASTER_KEY_FILE;

const STAGING: &str = "staging";
const RESTORED: &str = "restored";

/// Unless it is committed, it leaves nothing.
pub struct Staging {
    data: PathBuf,
    pub folder: PathBuf,
    _alone: File,
}

fn lock_file(data: &Path) -> std::io::Result<File> {
    File::create(data.join("staging.lock"))
}

impl Staging {
    /// Waits for any other restore or import.
    pub fn begin(data: &Path) -> Result<Self> {
        let staging = Self::claim(data)?;
        let cleared = if staging.folder.exists() { fs::remove_dir_all(&staging.folder) } else { Ok(()) };
        cleared.and_then(|()| fs::create_dir(&staging.folder)).map_err(unusable(data)).map(|()| staging)
    }

    fn claim(data: &Path) -> Result<Self> {
        let alone = lock_file(data).and_then(|file| file.lock().map(|()| file)).map_err(unusable(data))?;
        Ok(Self { data: data.into(), folder: data.join(STAGING), _alone: alone })
    }

    /// Makes the staged install the data directory's. Nothing may have either open.
    pub fn commit(self, ledger: &Path) -> Result<()> {
        sync_folder(&self.folder)?;
        fs::rename(&self.folder, self.data.join(RESTORED)).map_err(unusable(&self.data))?;
        sync_folder(&self.data)?;
        self.move_in(ledger)
    }

    /// Each step can be repeated.
    fn move_in(&self, ledger: &Path) -> Result<()> {
        let (data, restored) = (&self.data, self.data.join(RESTORED));
        if !restored.exists() {
            return Ok(());
        }
        copy_ledger(&restored.join(LEDGER), ledger)?;
        if restored.join(MASTER_KEY_FILE).exists() {
            fs::rename(restored.join(MASTER_KEY_FILE), data.join(MASTER_KEY_FILE)).map_err(unusable(data))?;
        }
        Sqlite::move_install(&restored, data)?;
        fs::rename(restored, &self.folder).map_err(unusable(data))?;
        sync_folder(data)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}

/// To be called with the data directory's lock, before anything in it is opened.
pub fn settle(data: &Path, ledger: &Path) -> Result<()> {
    clear_abandoned(data);
    if data.join(RESTORED).exists() { Staging::claim(data)?.move_in(ledger) } else { Ok(()) }
}

/// It may hold what has been erased since its backup.
pub fn clear_abandoned(data: &Path) {
    if data.join(STAGING).exists()
        && let Ok(alone) = lock_file(data)
        && alone.try_lock().is_ok()
        && let Err(error) = fs::remove_dir_all(data.join(STAGING))
    {
        tracing::warn!(%error, "what an interrupted restore left could not be deleted");
    }
}
