//! One tenant's files, and the connections to them, which open on first use.

use bailiwick_audit::{Pending, Pseudonym};
use bailiwick_model::{Code, Digest, Id, Result};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use super::database::{Database, Failure, Schema, scrub, truncate_log};
use super::snapshot::{Reader, execute, head, one};
use super::trail::Events;
use super::{Place, commit};
use crate::group_commit::GroupCommit;
use crate::{
    Commit, Committed, Head, Layer, Piece, PseudonymRow, Reach, Snapshot, State, TenantStore, Trail,
    disk_full, tenant_gone,
};

pub(super) const RECORDS: Schema = Schema {
    file: "records.db",
    sql: "
        -- AUTOINCREMENT, so that a position is never used twice and cursors stay true.
        CREATE TABLE records (
            position INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE, key BLOB UNIQUE,
            fleet BLOB NOT NULL, stamp INTEGER NOT NULL, sealed BLOB NOT NULL
        ) STRICT;
        -- A table for each kind of part, so that loading the index reads no text, and a search no vectors.
        CREATE TABLE bodies (slot INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;
        CREATE TABLE features (slot INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;
        CREATE TABLE passages (slot INTEGER PRIMARY KEY, sealed BLOB NOT NULL) STRICT;
        CREATE TABLE entries (slot BLOB NOT NULL UNIQUE, stamp INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;
        CREATE TABLE changes (
            sequence INTEGER PRIMARY KEY, nonce BLOB NOT NULL, policy_version INTEGER NOT NULL,
            held_records INTEGER NOT NULL DEFAULT 0, held_bytes INTEGER NOT NULL DEFAULT 0,
            state INTEGER NOT NULL DEFAULT 0, records BLOB NOT NULL DEFAULT x'', entries BLOB NOT NULL DEFAULT x''
        ) STRICT;
        INSERT INTO changes (sequence, nonce, policy_version) VALUES (0, randomblob(16), 0);
        CREATE TABLE audit (number INTEGER PRIMARY KEY, hash BLOB NOT NULL, event TEXT NOT NULL) STRICT;",
};

/// A file of its own, so that a first-time reader never waits behind a content write.
pub(super) const AUDIT: Schema = Schema {
    file: "audit.db",
    sql: "CREATE TABLE pseudonyms (lookup BLOB NOT NULL UNIQUE, pseudonym BLOB NOT NULL UNIQUE, sealed BLOB NOT NULL) STRICT;",
};

/// More readers than this at once get a connection that is closed afterwards.
const IDLE_READERS: usize = 8;

/// One connection that opens on first use.
pub(super) struct Lazy {
    database: Database,
    connection: Mutex<Option<Connection>>,
}

impl Lazy {
    pub fn new(place: &Place, schema: &'static Schema) -> Self {
        Self { database: Database::new(place, schema), connection: Mutex::new(None) }
    }

    pub fn lock(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        self.lock_with(Database::open)
    }

    /// For a database that a tenant gets only when it needs one.
    pub fn lock_or_create(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        self.lock_with(Database::add)
    }

    pub fn exists(&self) -> bool {
        self.database.is_on_disk() || self.connection.lock().is_some()
    }

    /// Frees the pages and statements that the connection holds, unless it is in use. A server has several of these
    /// for each tenant, and reading a page again takes nothing beside a sync.
    pub fn rest(&self) {
        if let Some(Some(connection)) = self.connection.try_lock().as_deref() {
            connection.flush_prepared_statement_cache();
            _ = connection.release_memory();
        }
    }

    fn lock_with(
        &self,
        open: fn(&Database) -> Result<Connection>,
    ) -> Result<MappedMutexGuard<'_, Connection>> {
        let mut slot = self.connection.lock();
        let connection = slot.take().map_or_else(|| open(&self.database), Ok)?;
        Ok(MutexGuard::map(slot, |slot| slot.insert(connection)))
    }
}

pub struct SqliteTenant {
    pub(super) writer: Lazy,
    group: GroupCommit<Commit, Result<Committed>>,
    readers: Mutex<Vec<Connection>>,
    pub(super) audit: Lazy,
    pub(super) events: Events,
}

impl SqliteTenant {
    pub(super) fn new(place: Place) -> Self {
        Self {
            writer: Lazy::new(&place, &RECORDS),
            group: GroupCommit::default(),
            readers: Mutex::default(),
            audit: Lazy::new(&place, &AUDIT),
            events: Events::new(&place),
        }
    }

    pub(super) fn create(place: Place) -> Result<Self> {
        let tenant = Self::new(place);
        for lazy in [&tenant.writer, &tenant.audit] {
            *lazy.connection.lock() = Some(lazy.database.create()?);
        }
        Ok(tenant)
    }

    /// Tells every process that has the tenant open that it is gone.
    pub(super) fn tombstone(&self) -> Result<()> {
        match self.set_state(State::Removed) {
            // A damaged tenant serves nobody, and must still be removable.
            Err(error) if error != tenant_gone() && error.code != Code::Damaged => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn reader(&self) -> Result<Reader<'_>> {
        self.writer.database.check_in_place()?;
        let idle = self.readers.lock().pop();
        Ok(Reader::new(self, idle.map_or_else(|| self.writer.database.open(), Ok)?))
    }

    fn apply(&self, group: Vec<Commit>) -> Result<Vec<Committed>> {
        self.writer.database.check_in_place()?;
        let mut writer = self.writer.lock()?;
        let applied = commit::apply_all(&mut writer, group);
        if applied == Err(disk_full()) {
            // The log keeps the room that the failed transaction took, which the next may need elsewhere.
            _ = truncate_log(&writer);
        }
        _ = writer.release_memory();
        applied
    }

    pub(super) fn give_back(&self, connection: Connection) {
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
    }
}

impl TenantStore for SqliteTenant {
    fn is_near(&self) -> bool {
        true
    }

    fn head(&self) -> Result<Head> {
        head(self.reader()?.connection()?)
    }

    fn snapshot_within(&self, reach: Reach) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(self.reader()?.begin(reach)?))
    }

    fn commit(&self, commit: Commit) -> Result<Committed> {
        self.group.commit(commit, |group| self.apply(group))
    }

    fn append_event(&self, event: Pending) -> Result<()> {
        // In this order, so that no answer leaves whose event came too late for a move to take it along.
        self.events.append(event).and_then(|()| self.head().map(drop))
    }

    fn trail(&self) -> &dyn Trail {
        self
    }

    fn pseudonyms(&self, candidates: Vec<PseudonymRow>, durable: bool) -> Result<Vec<PseudonymRow>> {
        let mut audit = self.audit.lock()?;
        audit.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" }).or_fail()?;
        let transaction = audit.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
        let sql = "INSERT INTO pseudonyms VALUES (?, ?, ?) ON CONFLICT (lookup) DO UPDATE SET sealed = sealed
                   RETURNING lookup, pseudonym, sealed";
        let rows = candidates.iter().map(|one| {
            transaction
                .prepare_cached(sql)?
                .query_row(params![one.lookup.0, one.pseudonym.0.0, one.sealed_subject], pseudonym_row)
        });
        let rows = rows.collect::<rusqlite::Result<_>>().or_fail()?;
        if durable {
            // A commit that changes no page syncs nothing, and a row stored earlier may not be on disk yet.
            transaction.pragma_update(None, "user_version", crate::FORMAT_VERSION).or_fail()?;
        }
        transaction.commit().or_fail().map(|()| rows)
    }

    fn pseudonym(&self, pseudonym: Pseudonym) -> Result<Option<PseudonymRow>> {
        let audit = self.audit.lock()?;
        let mut statement = audit
            .prepare_cached("SELECT lookup, pseudonym, sealed FROM pseudonyms WHERE pseudonym = ?")
            .or_fail()?;
        statement.query_row([pseudonym.0.0], pseudonym_row).optional().or_fail()
    }

    fn find_pseudonyms(&self, lookups: &[Digest]) -> Result<Vec<PseudonymRow>> {
        let (audit, sql) =
            (self.audit.lock()?, "SELECT lookup, pseudonym, sealed FROM pseudonyms WHERE lookup = ?");
        lookups.iter().filter_map(|lookup| one(&audit, sql, [lookup.0], pseudonym_row).transpose()).collect()
    }

    fn release_pseudonyms(&self, pseudonyms: &[Pseudonym], destroy: bool) -> Result<()> {
        let audit = self.audit.lock()?;
        audit.pragma_update(None, "synchronous", "FULL").or_fail()?;
        let sql = match destroy {
            true => "DELETE FROM pseudonyms WHERE pseudonym = ?",
            false => "UPDATE pseudonyms SET lookup = pseudonym WHERE pseudonym = ?",
        };
        pseudonyms.iter().try_for_each(|pseudonym| execute(&audit, sql, [pseudonym.0.0]).map(drop))
    }

    fn scrub(&self) -> Result<()> {
        [&self.writer, &self.audit].into_iter().try_for_each(|file| scrub(|| truncate_log(&*file.lock()?)))
    }

    fn reseal(&self, layer: Layer, key: &bailiwick_seal::Key, done: crate::Resealed) -> Result<()> {
        super::reseal::reseal(self, layer, key, done)
    }

    fn set_state(&self, state: State) -> Result<()> {
        let sql = "UPDATE changes SET state = ? WHERE sequence = (SELECT max(sequence) FROM changes) AND state != ?";
        execute(&*self.writer.lock()?, sql, [state as i32, State::Removed as i32]).map(drop)
    }

    fn dump(&self, layer: Layer, visit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        super::transfer::dump(self, layer, visit)
    }

    fn load(&self, piece: Piece) -> Result<()> {
        super::transfer::load(self, piece)
    }
}

pub(super) fn pseudonym_row(row: &Row) -> rusqlite::Result<PseudonymRow> {
    Ok(PseudonymRow {
        lookup: Digest(row.get(0)?),
        pseudonym: Pseudonym(Id(row.get(1)?)),
        sealed_subject: row.get(2)?,
    })
}
