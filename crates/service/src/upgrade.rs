//! Bringing a data directory to this release's format. It opens no service, and embeds nothing again.

use std::path::Path;

use bailiwick_config::Config;
use bailiwick_model::{Error, Result};
use bailiwick_store::sqlite::{self, InUse};
use bailiwick_store::{STEPS, later_format};

use crate::recovery::{is_inside, settle};

pub fn upgrade_folder(config: &Config, backup: Option<&Path>) -> Result<()> {
    let folder = config.data_dir()?;
    if backup.is_some_and(|backup| is_inside(backup, &folder)) {
        return Err(Error::invalid("the backup must lie outside the data directory"));
    }
    if sqlite::check_format(&folder) != Err(later_format()) {
        InUse::shared(&folder).and_then(|_shared| settle(&folder, &config.ledger_dir()?))?;
    }
    sqlite::upgrade(&folder, backup, STEPS)
}
