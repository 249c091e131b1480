//! What all tenants share: the store, the master key, and the settings and keys sealed under it.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use bailiwick_jobs::Jobs;
use bailiwick_ledger::Ledger;
use bailiwick_model::{Clock, Error, Name, Result, TenantId, Time};
use bailiwick_seal::{Key, Secret, Signer};
use bailiwick_store::sqlite::Sqlite;
use bailiwick_store::{NewTenantRow, Store};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::trail::Checkpoints;

const MASTER_KEY_FILE: &str = "master.key";

pub struct Install {
    pub store: Arc<dyn Store>,
    pub master: Arc<Key>,
    pub ledger: Ledger,
    /// Holds the ledger of an install that is otherwise in memory.
    scratch: Option<tempfile::TempDir>,
}

impl Install {
    pub fn new(store: Arc<dyn Store>, master: &Secret, ledger: &Path) -> Result<Self> {
        let master = Arc::new(Key::new(master)?);
        Ok(Self { store, ledger: Ledger::open(ledger, master.clone())?, master, scratch: None })
    }

    pub fn in_memory() -> Result<Self> {
        let scratch = tempfile::tempdir().map_err(Error::unavailable)?;
        let install = Self::new(Arc::new(Sqlite::in_memory()?), &Secret::random(), scratch.path())?;
        Ok(Self { scratch: Some(scratch), ..install })
    }

    pub fn is_durable(&self) -> bool {
        self.scratch.is_none()
    }

    /// A key of the install, made on first use.
    pub fn secret(&self, name: &str) -> Result<Secret> {
        let place = [name.as_bytes()];
        loop {
            match self.store.setting(name)? {
                Some(wrapped) => {
                    return self.master.unwrap(&place, wrapped).map_err(|_| {
                        Error::damaged("the master key is not the one that this data was sealed with")
                    });
                }
                None => {
                    _ = self.store.swap_setting(
                        name,
                        None,
                        Some(&self.master.wrap(&place, &Secret::random())?),
                    )?
                }
            }
        }
    }

    pub fn queue<W: Serialize + DeserializeOwned>(&self, name: &str, clock: &Arc<dyn Clock>) -> Jobs<W> {
        Jobs::new(name, self.store.clone(), self.master.clone(), clock.clone())
    }

    pub fn setting<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.store.setting(name)?.map(|sealed| self.open_setting(name, sealed)).transpose()
    }

    /// Replaces a setting with what `change` makes of it, again if another process got there first.
    pub fn change_setting<T>(&self, name: &str, change: impl Fn(Option<&T>) -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned + PartialEq,
    {
        loop {
            let stored = self.store.setting(name)?;
            let old = stored.clone().map(|sealed| self.open_setting(name, sealed)).transpose()?;
            let new = change(old.as_ref())?;
            let sealed =
                self.master.seal(&[name.as_bytes()], serde_json::to_vec(&new).map_err(Error::internal)?)?;
            if old.as_ref() == Some(&new)
                || self.store.swap_setting(name, stored.as_deref(), Some(&sealed))?
            {
                return Ok(new);
            }
        }
    }

    fn open_setting<T: DeserializeOwned>(&self, name: &str, sealed: Vec<u8>) -> Result<T> {
        serde_json::from_slice(&self.master.open(&[name.as_bytes()], sealed)?).map_err(Error::damaged)
    }

    /// `None` names the global corpus. Returns `false` if the name is taken.
    pub fn create_tenant(&self, name: Option<Name>, created_at: Time, signer: &Signer) -> Result<bool> {
        if self.store.tenant(name.as_ref())?.is_some() {
            return Ok(false);
        }
        let id = if name.is_some() { TenantId::random() } else { TenantId::GLOBAL };
        let wrapped_key = self.master.wrap(&key_place(&id, name.as_ref()), &Secret::random())?;
        Checkpoints { install: self, signer }.begin(id, created_at)?;
        self.store.create_tenant(&NewTenantRow { id, name, wrapped_key, created_at })
    }

    pub fn tenant_key(&self, row: &NewTenantRow) -> Result<Key> {
        Key::new(&self.master.unwrap(&key_place(&row.id, row.name.as_ref()), row.wrapped_key.clone())?)
    }
}

/// Binds a tenant's key to its name, so that editing the list of tenants cannot hand one tenant to another.
fn key_place<'a>(id: &'a TenantId, name: Option<&'a Name>) -> [&'a [u8]; 3] {
    [b"tenant", &id.0, name.map_or(&[], |name| name.as_bytes())]
}

/// The key that was given, or else the one in the data directory. Creates the directory, and a key for a new one.
pub fn master_key(folder: &Path, given: Option<&str>) -> Result<Secret> {
    let file = folder.join(MASTER_KEY_FILE);
    let failed = |error| {
        Error::unavailable(format!("the data directory {} cannot be used: {error}", folder.display()))
    };
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(failed)?;
    if let Some(given) = given {
        return decode(given, "BAILIWICK_MASTER_KEY");
    }
    // In this order: the key is written before the store, perhaps by another process right now.
    if Sqlite::exists_in(folder) && !file.exists() {
        return Err(Error::damaged(format!(
            "{} is missing, and the data cannot be opened without it; put it back or set BAILIWICK_MASTER_KEY",
            file.display()
        )));
    }
    if !file.exists() {
        create_key_file(folder, &file).map_err(failed)?;
    }
    decode(&fs::read_to_string(&file).map_err(failed)?, MASTER_KEY_FILE)
}

/// Whole or not at all, readable only by its owner, and never over a rival's.
fn create_key_file(folder: &Path, file: &Path) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", STANDARD.encode(Secret::random().expose()))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn decode(text: &str, origin: &str) -> Result<Secret> {
    let secret = STANDARD.decode(text.trim()).ok().and_then(|bytes| Secret::from_bytes(&bytes).ok());
    secret.ok_or_else(|| Error::invalid(format!("{origin} must hold 32 bytes in base64")))
}
