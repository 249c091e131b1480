//! SQLite: `system.db` for what tenants share, and a folder for each tenant.
//!
//! ```text
//! system.db                    settings, and each tenant's wrapped key
//! tenants/ID/records.db        records, entries, the change log and the audit events of writes
//! tenants/ID/audit.db          pseudonyms
//! tenants/ID/reads-N.M.jsonl   the newest audit events of reads, a chain for each process that runs at once
//! tenants/ID/audit-archive.db  older audit events, compressed
//! tenants/ID/audit-index.db    derived from the audit events
//! ```

mod commit;
mod database;
mod disk;
mod files;
mod reseal;
mod snapshot;
mod tenant;
mod trail;
mod transfer;
mod upgrade;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_model::{Error, Id, Name, Result, TenantId, Time};
use database::{Database, Failure, Schema};
pub use disk::{InUse, Space, sync_folder};
pub use files::TenantFiles;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use tenant::SqliteTenant;
pub use upgrade::{check_format, take_steps, upgrade};

use crate::{NewTenantRow, State, Store, TenantRow, TenantStore};

const TENANTS: &str = "tenants";

const SYSTEM: Schema = Schema {
    file: "system.db",
    sql: "
        CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;
        -- The global corpus has the empty name. A removed tenant keeps its row, without a key.
        CREATE TABLE tenants (
            name TEXT PRIMARY KEY, id BLOB NOT NULL UNIQUE, wrapped_key BLOB,
            created_at INTEGER NOT NULL, removed_at INTEGER
        ) STRICT;",
};

/// A folder on disk, or a prefix for databases in memory.
#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    Memory(String),
}

impl Place {
    fn of_tenant(&self, tenant: TenantId) -> Self {
        match self {
            Self::Disk(root) => Self::Disk(root.join(TENANTS).join(tenant.to_string())),
            Self::Memory(prefix) => Self::Memory(format!("{prefix}-{tenant}")),
        }
    }

    fn remove(&self) -> Result<()> {
        match self {
            Self::Disk(folder) if folder.exists() => fs::remove_dir_all(folder).or_fail(),
            _ => Ok(()),
        }
    }
}

pub struct Sqlite {
    root: Place,
    system: Mutex<Connection>,
    /// A database in memory lasts only while something holds it open.
    in_memory: Mutex<HashMap<TenantId, Arc<SqliteTenant>>>,
    _lock: Option<InUse>,
}

impl Sqlite {
    /// Whether the folder holds an install.
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(SYSTEM.file).exists()
    }

    /// Copies what the tenants share, while others may be writing. Returns the tenants that the copy lists.
    pub fn copy_shared(from: &Path, to: &Path) -> Result<Vec<TenantRow>> {
        files::copy_database(&from.join(SYSTEM.file), &to.join(SYSTEM.file))?;
        Self::at(Place::Disk(to.into()), None)?.tenants()
    }

    /// Puts one install in the place of another. Nothing may have either open. It can be repeated after a crash.
    pub fn move_install(from: &Path, to: &Path) -> Result<()> {
        if from.join(TENANTS).exists() {
            Place::Disk(to.join(TENANTS)).remove()?;
            fs::rename(from.join(TENANTS), to.join(TENANTS)).or_fail()?;
        }
        if Self::exists_in(from) {
            let logs = ["-wal", "-shm"].map(|ending| format!("{}{ending}", SYSTEM.file));
            if logs.iter().any(|log| from.join(log).exists()) {
                // The last connection to close takes the log into the database.
                drop(Database::new(&Place::Disk(from.into()), &SYSTEM).open()?);
            }
            logs.iter()
                .map(|log| to.join(log))
                .filter(|log| log.exists())
                .try_for_each(fs::remove_file)
                .or_fail()?;
            sync_folder(to)?;
            fs::rename(from.join(SYSTEM.file), to.join(SYSTEM.file)).or_fail()?;
        }
        sync_folder(to)
    }

    /// Whether the folder holds any part of an install, even of one that can no longer be opened.
    pub fn has_remains_in(folder: &Path) -> bool {
        Self::exists_in(folder) || folder.join(TENANTS).exists()
    }

    /// Opens the install in an existing folder, or starts one there.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_under(folder, InUse::shared(folder)?)
    }

    /// The same, for whoever has the folder's lock already.
    pub fn open_under(folder: &Path, lock: InUse) -> Result<Self> {
        let root = Place::Disk(folder.into());
        // Two first runs at once would otherwise race to create the schema.
        let setup = File::create(folder.join("setup.lock")).or_fail()?;
        setup.lock().or_fail()?;
        // A first run makes the schema before any tenant. A new one here would hide those that there are.
        let format =
            || database::connect(&folder.join(SYSTEM.file), OpenFlags::empty()).map(|(_, format)| format);
        if folder.join(TENANTS).exists() && (!Self::exists_in(folder) || format()? == 0) {
            return Err(Error::damaged("system.db is missing or empty; restore the install from a backup"));
        }
        Self::at(root, Some(lock))
    }

    /// In an empty folder that no process serves from, such as a backup's.
    pub fn for_copy(folder: &Path) -> Result<Self> {
        Self::at(Place::Disk(folder.into()), None)
    }

    /// An install that lives only in this value, for tests.
    pub fn in_memory() -> Result<Self> {
        Self::at(Place::Memory(Id::random().to_string()), None)
    }

    fn at(root: Place, lock: Option<InUse>) -> Result<Self> {
        let system = Database::new(&root, &SYSTEM).create()?;
        Ok(Self { root, system: Mutex::new(system), in_memory: Mutex::default(), _lock: lock })
    }

    fn create_files(&self, tenant: TenantId) -> Result<Arc<SqliteTenant>> {
        let handle = Arc::new(SqliteTenant::create(self.root.of_tenant(tenant))?);
        if let Place::Memory(_) = self.root {
            self.in_memory.lock().insert(tenant, handle.clone());
        }
        Ok(handle)
    }

    fn handle(&self, tenant: TenantId) -> Arc<SqliteTenant> {
        let kept = self.in_memory.lock().get(&tenant).cloned();
        kept.unwrap_or_else(|| Arc::new(SqliteTenant::new(self.root.of_tenant(tenant))))
    }

    fn select_tenants(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<TenantRow>> {
        let sql = format!(
            "SELECT id, name, wrapped_key, created_at, removed_at FROM tenants
             WHERE wrapped_key IS NOT NULL {condition} ORDER BY created_at, name"
        );
        let system = self.system.lock();
        let mut statement = system.prepare_cached(&sql).or_fail()?;
        statement.query_map(values, tenant_row).and_then(Iterator::collect).or_fail()
    }
}

fn tenant_row(row: &Row) -> rusqlite::Result<TenantRow> {
    let tenant = NewTenantRow {
        id: TenantId(row.get(0)?),
        name: row.get::<_, String>(1)?.parse().ok(),
        wrapped_key: row.get(2)?,
        created_at: Time::from_micros(row.get(3)?),
    };
    Ok(TenantRow { tenant, succeeds: row.get::<_, Option<i64>>(4)?.map(Time::from_micros) })
}

impl Store for Sqlite {
    fn kind(&self) -> Name {
        Name::literal("sqlite")
    }

    fn settings(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let system = self.system.lock();
        let sql = "SELECT name, value FROM settings WHERE substr(name, 1, length(?1)) = ?1 ORDER BY name";
        let mut statement = system.prepare_cached(sql).or_fail()?;
        statement
            .query_map([prefix], |row| Ok((row.get(0)?, row.get(1)?)))
            .and_then(Iterator::collect)
            .or_fail()
    }

    fn setting(&self, name: &str) -> Result<Option<Vec<u8>>> {
        snapshot::one(&self.system.lock(), "SELECT value FROM settings WHERE name = ?", [name], |row| {
            row.get(0)
        })
    }

    fn swap_setting(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        let system = self.system.lock();
        match (expected, new) {
            (None, None) => {
                let found = system.query_row("SELECT 1 FROM settings WHERE name = ?", [name], |_| Ok(()));
                found.optional().map(|found| usize::from(found.is_none()))
            }
            (None, Some(new)) => {
                system.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", params![name, new])
            }
            (Some(old), None) => {
                system.execute("DELETE FROM settings WHERE name = ? AND value = ?", params![name, old])
            }
            (Some(old), Some(new)) => system.execute(
                "UPDATE settings SET value = ? WHERE name = ? AND value = ?",
                params![new, name, old],
            ),
        }
        .map(|rows| rows == 1)
        .or_fail()
    }

    fn tenants(&self) -> Result<Vec<TenantRow>> {
        self.select_tenants("", [])
    }

    fn tenant(&self, name: Option<&Name>) -> Result<Option<TenantRow>> {
        Ok(self.select_tenants("AND name = ?", [name.map_or("", |name| name)])?.pop())
    }

    fn create_tenant(&self, tenant: &NewTenantRow) -> Result<bool> {
        // The global corpus has a fixed id, so a rival first run may be creating the very same files.
        let _alone = match &self.root {
            Place::Disk(folder) => Some(
                File::create(folder.join("setup.lock"))
                    .and_then(|file| file.lock().map(|()| file))
                    .or_fail()?,
            ),
            Place::Memory(_) => None,
        };
        if self.tenant(tenant.name.as_ref())?.is_some() {
            return Ok(false);
        }
        // The files come first: a crash between the two steps leaves an empty folder, not a broken tenant.
        self.create_files(tenant.id)?;
        self.enlist(&TenantRow { tenant: tenant.clone(), succeeds: None })
    }

    fn receive(&self, tenant: TenantId) -> Result<Arc<dyn TenantStore>> {
        if !self.select_tenants("AND id = ?", [tenant.0])?.is_empty() {
            return Err(crate::already_here());
        }
        self.in_memory.lock().remove(&tenant);
        self.root.of_tenant(tenant).remove()?;
        let handle = self.create_files(tenant)?;
        handle.set_state(State::Closed).map(|()| handle as _)
    }

    fn enlist(&self, TenantRow { tenant, succeeds }: &TenantRow) -> Result<bool> {
        let sql = "INSERT INTO tenants VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name) DO UPDATE
                   SET id = ?2, wrapped_key = ?3, created_at = ?4, removed_at = coalesce(max(removed_at, ?5), removed_at, ?5)
                   WHERE wrapped_key IS NULL";
        let values = params![
            tenant.name.as_deref().unwrap_or(""),
            tenant.id.0,
            tenant.wrapped_key,
            tenant.created_at.micros(),
            succeeds.map(Time::micros)
        ];
        Ok(self.system.lock().execute(sql, values).or_fail()? == 1)
    }

    fn swap_key(&self, tenant: TenantId, expected: &[u8], new: &[u8]) -> Result<bool> {
        let sql = "UPDATE tenants SET wrapped_key = ? WHERE id = ? AND wrapped_key = ?";
        Ok(self.system.lock().execute(sql, params![new, tenant.0, expected]).or_fail()? == 1)
    }

    fn remove_tenant(&self, tenant: TenantId, at: Time) -> Result<()> {
        self.handle(tenant).tombstone()?;
        let system = self.system.lock();
        let sql =
            "UPDATE tenants SET wrapped_key = NULL, removed_at = ? WHERE id = ? AND wrapped_key IS NOT NULL";
        system.execute(sql, params![at.micros(), tenant.0]).or_fail()?;
        self.in_memory.lock().remove(&tenant);
        self.root.of_tenant(tenant).remove()?;
        drop(system);
        self.scrub()
    }

    fn scrub(&self) -> Result<()> {
        database::scrub(|| database::truncate_log(&self.system.lock()))
    }

    fn beyond_scrubbing(&self) -> &'static [&'static str] {
        &[
            "Disk blocks that the file system has freed, and snapshots of the disk. They hold sealed bytes only.",
        ]
    }

    fn open(&self, tenant: TenantId) -> Arc<dyn TenantStore> {
        self.handle(tenant)
    }

    fn check(&self) -> Result<()> {
        match &self.root {
            Place::Disk(folder) => upgrade::check_no_upgrade_waits(folder),
            Place::Memory(_) => Ok(()),
        }
    }
}
