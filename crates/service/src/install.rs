//! What all tenants share: the store, the master key, and the settings and keys sealed under it.

use std::path::Path;
use std::sync::Arc;

use bailiwick_jobs::Jobs;
use bailiwick_ledger::Ledger;
use bailiwick_model::{Clock, Error, Name, Result, TenantId, Time};
use bailiwick_seal::{Key, Secret};
use bailiwick_store::Store;
use bailiwick_store::postgres::Postgres;
use bailiwick_store::sqlite::{InUse, Sqlite};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::keys::{KnownKeys, Masters, Ring, Vaults};
use crate::trail::Checkpoints;

pub struct Install {
    pub store: Arc<dyn Store>,
    /// The same store, if it is one that can have silos.
    pub cluster: Option<Arc<Postgres>>,
    pub masters: Masters,
    pub master: Arc<Key>,
    pub known_keys: KnownKeys,
    pub vaults: Arc<Vaults>,
    pub ledger: Ledger,
    /// Holds the ledger of an install that is otherwise in memory.
    scratch: Option<tempfile::TempDir>,
}

impl Install {
    pub fn new(store: Arc<dyn Store>, masters: Masters, ledger: &Path) -> Result<Self> {
        let install = Self::around(store, masters.key()?, masters)?;
        Ok(Self { ledger: install.ledger.beside(ledger).begin()?, ..install })
    }

    /// Its ledger has the right key, and no folder yet.
    pub fn around(store: Arc<dyn Store>, master: Arc<Key>, masters: Masters) -> Result<Self> {
        let ring = Ring::begin(&*store, &master, &masters.secrets[0])?;
        let ledger = Ledger::at(Path::new(""), Arc::new(Key::new(ring.ledger_key())?));
        let (known_keys, vaults) = Default::default();
        Ok(Self { store, cluster: None, masters, master, known_keys, vaults, ledger, scratch: None })
    }

    pub fn open(folder: &Path, lock: InUse, masters: Masters, ledger: &Path) -> Result<Self> {
        Self::new(Arc::new(Sqlite::open_under(folder, lock)?), masters, ledger)
    }

    pub fn in_memory() -> Result<Self> {
        let scratch = tempfile::tempdir().map_err(Error::unavailable)?;
        let install =
            Self::new(Arc::new(Sqlite::in_memory()?), Masters::only(Secret::random()), scratch.path())?;
        Ok(Self { scratch: Some(scratch), ..install })
    }

    pub fn is_durable(&self) -> bool {
        self.scratch.is_none()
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
    pub fn create_tenant(&self, name: Option<Name>, created_at: Time) -> Result<bool> {
        if self.store.tenant(name.as_ref())?.is_some() {
            return Ok(false);
        }
        let row = self.new_tenant(name, created_at, None)?;
        Checkpoints { install: self }.begin(row.id, created_at)?;
        self.store.create_tenant(&row)
    }

    /// Refuses a name that is taken, unless by a `default` to which nothing was ever written. That is returned, since
    /// it has to make way.
    pub fn place_for(&self, name: &Name) -> Result<Option<TenantId>> {
        match self.store.tenant(Some(name))?.map(|row| row.tenant.id) {
            Some(id) if *name != Name::DEFAULT || self.store.open(id).head()?.sequence > 0 => {
                Err(taken(name))
            }
            unused => Ok(unused),
        }
    }
}

pub fn taken(name: &Name) -> Error {
    Error::conflict(format!("the tenant {name:?} already exists there"))
}

pub fn unusable(folder: &Path) -> impl Fn(std::io::Error) -> Error + Copy {
    move |error| {
        Error::unavailable(format!("the data directory {} cannot be used: {error}", folder.display()))
    }
}

pub fn create_folder(folder: &Path) -> Result<()> {
    bailiwick_backup::create_private(folder).map_err(unusable(folder))
}
