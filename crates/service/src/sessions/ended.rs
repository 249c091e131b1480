//! Tickets that were ended before their time. Each leaves an empty file in the ledger's folder, so that a database
//! that goes back in time does not bring it back.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use bailiwick_ledger::Ledger;
use bailiwick_model::{Digest, Error, Result, Time};
use bailiwick_store::sqlite::sync_folder;

pub struct Ended(PathBuf);

fn failed(error: std::io::Error) -> Error {
    Error::unavailable(format!("the ledger could not be used ({error})"))
}

impl Ended {
    pub fn beside(ledger: &Ledger) -> Self {
        Self(ledger.folder().join("signed-out"))
    }

    fn file(&self, ticket: Digest, end: Time) -> PathBuf {
        self.0.join(format!("{}.{ticket}", end.micros()))
    }

    /// `end` is when the ticket would have ended by itself.
    pub fn add(&self, ticket: Digest, end: Time) -> Result<()> {
        fs::create_dir_all(&self.0).and_then(|()| File::create(self.file(ticket, end))).map_err(failed)?;
        sync_folder(&self.0)
    }

    pub fn has(&self, ticket: Digest, end: Time) -> Result<bool> {
        self.file(ticket, end).try_exists().map_err(failed)
    }

    /// Forgets those that would have ended by a time.
    pub fn sweep(&self, by: Time) -> Result<()> {
        let files = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            files => files.map_err(failed)?,
        };
        let end_of = |file: &PathBuf| file.file_stem()?.to_str()?.parse().ok().map(Time::from_micros);
        let files = files.flatten().map(|file| file.path());
        files
            .filter(|file| end_of(file).is_some_and(|end| end <= by))
            .try_for_each(fs::remove_file)
            .map_err(failed)
    }
}
