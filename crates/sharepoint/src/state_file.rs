//! The state on disk. It names files and people, so it is sealed under the application's credential: whoever has that
//! can ask Graph for all of it anyway.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bailiwick_issuers::entra::Credential;
use bailiwick_model::{Error, Result};
use bailiwick_seal::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// Tells a state that can be had again from another file, which must not be overwritten.
const HEADING: &str = "Bailiwick SharePoint state 1\n";

/// Locked for as long as this value lasts, since two syncs on one cursor would undo each other's work.
pub struct StateFile {
    path: PathBuf,
    credential: Credential,
    key: Key,
    _lock: File,
}

impl StateFile {
    pub fn lock(path: &Path, credential: Credential) -> Result<Self> {
        let key = Key::new(&credential.derive(HEADING)?)?;
        let path = std::path::absolute(path).map_err(|error| faulty(path, error))?;
        let mut beside = path.clone().into_os_string();
        beside.push(".lock");
        let lock = File::create(beside).map_err(|error| faulty(&path, error))?;
        lock.try_lock()
            .map_err(|_| Error::conflict(format!("{}: another sync is using it", path.display())))?;
        Ok(Self { path, credential, key, _lock: lock })
    }

    /// The default if there is no file yet. `None` if it is damaged, or sealed under another credential.
    pub fn read<T: DeserializeOwned + Default>(&self) -> Result<Option<T>> {
        let mut bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(T::default())),
            bytes => bytes.map_err(|error| faulty(&self.path, error))?,
        };
        if !bytes.starts_with(HEADING.as_bytes()) {
            return Err(faulty(
                &self.path,
                "it is not a state file; without one, all permissions are read again",
            ));
        }
        bytes.drain(..HEADING.len());
        Ok(self.key.open(&[], bytes).ok().and_then(|plain| serde_json::from_slice(&plain).ok()))
    }

    /// All or nothing, and for its owner alone to read.
    pub fn write(&self, state: &impl Serialize) -> Result<()> {
        // The state follows a credential that is replaced while the sync runs. One that cannot be read fails the sign-in.
        if let Ok(secret) = self.credential.derive(HEADING) {
            self.key.adopt(&[secret])?;
        }
        let sealed = self.key.seal(&[], serde_json::to_vec(state).map_err(Error::internal)?)?;
        let write = || {
            let mut file = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            file.write_all(HEADING.as_bytes())?;
            file.write_all(&sealed)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            bailiwick_disk::sync_name(&self.path)
        };
        write().map_err(|error| faulty(&self.path, error))
    }
}

fn faulty(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{}: {cause}", path.display()))
}
