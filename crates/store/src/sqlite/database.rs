//! Opening and creating one SQLite database, and turning its failures into errors.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use bailiwick_model::{Error, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Place;
use super::disk::{inode, sync_folder};
use crate::{FORMAT_VERSION, disk_full, later_format, tenant_gone};

// Earlier releases leave copies of rows behind when they rebalance pages, where erasure cannot reach them.
const _: () = assert!(rusqlite::ffi::SQLITE_VERSION_NUMBER >= 3_055_000);

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const SCRUB_WAIT: Duration = Duration::from_millis(200);
const SCRUB_ATTEMPTS: usize = 8;

pub struct Schema {
    pub file: &'static str,
    pub sql: &'static str,
}

pub struct Database {
    place: Place,
    schema: &'static Schema,
    /// Of the file that was there first.
    inode: OnceLock<u64>,
}

impl Database {
    pub fn new(place: &Place, schema: &'static Schema) -> Self {
        Self { place: place.clone(), schema, inode: OnceLock::new() }
    }

    /// Opens the database, first creating it if need be.
    pub fn create(&self) -> Result<Connection> {
        if let Place::Disk(folder) = &self.place {
            fs::create_dir_all(folder).or_fail()?;
        }
        let (connection, version) = self.connect(OpenFlags::SQLITE_OPEN_CREATE)?;
        if version == 0 {
            let sql = self.schema.sql;
            let script = format!(
                "PRAGMA journal_mode = WAL; BEGIN; {sql} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            );
            connection.execute_batch(&script).or_fail()?;
            // A new file is durable only once the folders that name it are.
            if let Place::Disk(folder) = &self.place {
                // Some above the data directory may be closed to this account.
                let mut above = folder.ancestors().take(3).filter(|folder| fs::read_dir(folder).is_ok());
                above.try_for_each(sync_folder)?;
            }
        }
        Ok(connection)
    }

    /// Opens the database, first creating it if need be, but only in the folder of a tenant that exists.
    pub fn add(&self) -> Result<Connection> {
        let Place::Disk(folder) = &self.place else { return self.create() };
        match File::create(folder.join("setup.lock")) {
            Err(_) if self.is_gone() => Err(tenant_gone()),
            alone => {
                alone.and_then(|file| file.lock().map(|()| file)).or_fail().and_then(|_alone| self.create())
            }
        }
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(&self.place, Place::Disk(folder) if folder.join(self.schema.file).exists())
    }

    /// Opens a tenant's database. It never creates one, so a removed tenant stays removed.
    pub fn open(&self) -> Result<Connection> {
        match self.connect(OpenFlags::empty()) {
            Ok((connection, FORMAT_VERSION)) => Ok(connection),
            _ if self.is_gone() => Err(tenant_gone()),
            Ok(_) => Err(Error::damaged(format!(
                "{} is empty or out of date; restore it from a backup",
                self.schema.file
            ))),
            Err(_) if !self.is_on_disk() => Err(missing(self.schema.file)),
            Err(error) => Err(error),
        }
    }

    /// Fails once a restore has put another file in its place, since open connections would go on with the old.
    pub fn check_in_place(&self) -> Result<()> {
        let Place::Disk(folder) = &self.place else { return Ok(()) };
        match fs::metadata(folder.join(self.schema.file)).map(|file| inode(&file)) {
            Ok(inode) if *self.inode.get_or_init(|| inode) == inode => Ok(()),
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error).or_fail(),
            Err(_) if !self.is_gone() => Err(missing(self.schema.file)),
            _ => Err(tenant_gone()),
        }
    }

    fn is_gone(&self) -> bool {
        match &self.place {
            Place::Disk(folder) => !folder.exists(),
            Place::Memory(_) => true,
        }
    }

    fn connect(&self, create: OpenFlags) -> Result<(Connection, u32)> {
        let (path, uri): (PathBuf, _) = match &self.place {
            Place::Disk(folder) => (folder.join(self.schema.file), OpenFlags::empty()),
            Place::Memory(prefix) => {
                (format!("file:/{prefix}-{}?vfs=memdb", self.schema.file).into(), OpenFlags::SQLITE_OPEN_URI)
            }
        };
        connect(&path, create | uri)
    }
}

pub fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn missing(file: &str) -> Error {
    Error::damaged(format!("the tenant's {file} is missing; restore it from a backup"))
}

/// A connection, and the format of what it holds: 0 for nothing.
pub fn connect(path: &Path, flags: OpenFlags) -> Result<(Connection, u32)> {
    match connect_any(path, flags)? {
        (_, format) if format > FORMAT_VERSION => Err(later_format()),
        opened => Ok(opened),
    }
}

/// The same, whatever the format.
pub fn connect_any(path: &Path, flags: OpenFlags) -> Result<(Connection, u32)> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | flags;
    let connection = Connection::open_with_flags(path, flags).or_fail()?;
    connection.busy_timeout(BUSY_TIMEOUT).or_fail()?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).or_fail()?;
    connection.set_prepared_statement_cache_capacity(32);
    // `secure_delete` is off in the bundled build, and must be on from the first write for erasure to work.
    let pragmas = "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                       PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY;";
    connection.execute_batch(pragmas).or_fail()?;
    Ok((connection, version))
}

/// Without the pages that are free to be used again.
pub fn used_bytes(connection: &Connection) -> Result<u64> {
    let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.query_row(sql, [], |row| row.get(0)).map(i64::cast_unsigned).or_fail()
}

/// Empties the write-ahead log, which otherwise keeps deleted bytes. Returns whether it could.
pub fn truncate_log(connection: &Connection) -> Result<bool> {
    // Writes wait for as long as this does.
    connection.busy_timeout(SCRUB_WAIT).or_fail()?;
    // An open reader defeats this, which SQLite reports as a value and not as an error.
    let blocked = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    connection.busy_timeout(BUSY_TIMEOUT).or_fail()?;
    blocked.map(|blocked| !blocked).or_fail()
}

/// Tries a few times, since a rival checkpoint makes one fail at once.
pub fn scrub(truncate: impl Fn() -> Result<bool>) -> Result<()> {
    for _ in 0..SCRUB_ATTEMPTS {
        if truncate()? {
            return Ok(());
        }
        std::thread::sleep(SCRUB_WAIT / 4);
    }
    Err(Error::unavailable("a long read, such as a backup, keeps the store's log from being emptied"))
}

/// Turns a failure of SQLite or of the file system into an error that names no path.
pub trait Failure<T> {
    fn or_fail(self) -> Result<T>;
}

impl<T> Failure<T> for rusqlite::Result<T> {
    fn or_fail(self) -> Result<T> {
        self.map_err(|error| match error.sqlite_error() {
            Some(cause) if cause.code == ErrorCode::DiskFull => disk_full(),
            Some(cause) if !matches!(cause.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                tracing::error!(%error, "the store failed");
                Error::unavailable(format!("the store failed ({cause})"))
            }
            _ => Error::damaged(format!("a database file is damaged ({error}); restore it from a backup")),
        })
    }
}

impl<T> Failure<T> for std::io::Result<T> {
    fn or_fail(self) -> Result<T> {
        self.map_err(|error| match error.kind() {
            std::io::ErrorKind::StorageFull => disk_full(),
            _ => Error::unavailable(format!("the data directory could not be used ({error})")),
        })
    }
}
