//! `upgrade`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use bailiwick_service::{FORMAT_VERSION, upgrade_database, upgrade_folder};
use serde_json::json;

use crate::args::Options;
use crate::output::answer;

#[derive(clap::Args)]
pub struct Arguments {
    /// A new folder for a copy of the data directory as it is; needed if the format changes
    #[arg(long, value_name = "DIR")]
    backup: Option<PathBuf>,
    /// With the owner's --database: you have a snapshot of it; needed if the format changes
    #[arg(long, conflicts_with = "backup")]
    backed_up: bool,
}

pub fn run(options: &Options, Arguments { backup, backed_up }: Arguments) -> Result<()> {
    let config = options.existing_config()?;
    match (&config.database, backup.as_deref()) {
        (Some(_), Some(_)) => {
            bail!("take a snapshot of the database, and give --backed-up instead of --backup")
        }
        (Some(_), None) => upgrade_database(&config, backed_up)?,
        (None, _) if backed_up => bail!("--backed-up is for PostgreSQL; name a new folder with --backup"),
        (None, backup) => upgrade_folder(&config, backup)?,
    }
    answer(options, &json!({"format": FORMAT_VERSION}), |_| {
        format!("The data has this release's format, {FORMAT_VERSION}.")
    })
}
