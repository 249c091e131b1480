//! Reading a tenant's records.

use std::cell::Cell;

use bailiwick_model::{Digest, Error, Id, RecordId, Result};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::database::Failure;
use super::tenant::SqliteTenant;
use crate::{Changed, EntryRow, Find, Head, Part, Position, Reach, RecordRow, Side, Snapshot, State, Usage};

macro_rules! select_records {
    () => {
        "SELECT position, id, stamp, sealed, fleet FROM records WHERE "
    };
}

/// A pooled connection, which goes back when dropped.
pub struct Reader<'a> {
    tenant: &'a SqliteTenant,
    connection: Option<Connection>,
    reach: Reach,
    /// A scan fills the cache with pages that no request will want.
    has_scanned: Cell<bool>,
}

impl<'a> Reader<'a> {
    pub fn new(tenant: &'a SqliteTenant, connection: Connection) -> Self {
        Self { tenant, connection: Some(connection), reach: Reach::Tenant, has_scanned: Cell::default() }
    }

    pub fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or_else(|| Error::internal("the connection was given back"))
    }

    pub fn begin(mut self, reach: Reach) -> Result<Self> {
        execute(self.connection()?, "BEGIN", [])?;
        self.reach = reach;
        Ok(self)
    }

    /// Parts need no wall of their own: none opens without its record.
    fn in_reach(&self, row: &Row) -> rusqlite::Result<Option<RecordRow>> {
        self.reach.includes(Digest(row.get(4)?)).then(|| record_row(row)).transpose()
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let ended =
            |connection: &Connection| connection.is_autocommit() || execute(connection, "COMMIT", []).is_ok();
        if let Some(connection) = self.connection.take().filter(ended) {
            if self.has_scanned.get() {
                _ = connection.release_memory();
            }
            self.tenant.give_back(connection);
        }
    }
}

pub fn execute(connection: &Connection, sql: &str, values: impl Params) -> Result<usize> {
    connection.prepare_cached(sql).and_then(|mut statement| statement.execute(values)).or_fail()
}

pub fn one<T>(
    connection: &Connection,
    sql: &str,
    values: impl Params,
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    connection
        .prepare_cached(sql)
        .and_then(|mut statement| statement.query_row(values, read))
        .optional()
        .or_fail()
}

/// SQLite's integers are signed; none of ours comes near the difference.
pub fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn head(connection: &Connection) -> Result<Head> {
    last_commit(connection).and_then(|(head, state)| state.admit_read().map(|()| head))
}

pub fn last_commit(connection: &Connection) -> Result<(Head, State)> {
    let sql = "SELECT sequence, nonce, policy_version, held_records, held_bytes, state
               FROM changes ORDER BY sequence DESC LIMIT 1";
    let read = |row: &Row| {
        let (sequence, nonce, policy_version) = (unsigned(row, 0)?, Id(row.get(1)?), unsigned(row, 2)?);
        let usage = Usage { records: unsigned(row, 3)?, bytes: unsigned(row, 4)? };
        Ok((Head { sequence, nonce, policy_version, usage }, row.get(5)?))
    };
    let (head, state) = one(connection, sql, [], read)?
        .ok_or_else(|| Error::damaged("the change log is empty; restore the tenant from a backup"))?;
    Ok((head, State::from_number(state)?))
}

/// A part's row id. One record's parts of one kind are neighbours, and so are those of one side.
pub fn slot(position: Position, part: Part) -> i64 {
    let sided = |Side(side)| position << 1 | u64::from(side);
    match part {
        Part::Body => position,
        Part::Features(side) => sided(side),
        Part::Passage(side, ordinal) => sided(side) * Part::MAX_PASSAGES as u64 + u64::from(ordinal),
    }
    .cast_signed()
}

pub fn record_row(row: &Row) -> rusqlite::Result<RecordRow> {
    Ok(RecordRow {
        position: unsigned(row, 0)?,
        id: RecordId(row.get(1)?),
        stamp: unsigned(row, 2)?,
        sealed: row.get(3)?,
    })
}

pub fn entry_row(row: &Row) -> rusqlite::Result<EntryRow> {
    Ok(EntryRow { slot: Digest(row.get(0)?), stamp: unsigned(row, 1)?, sealed: row.get(2)? })
}

impl Snapshot for Reader<'_> {
    fn head(&self) -> Result<Head> {
        head(self.connection()?)
    }

    fn changes_since(&self, since: Head) -> Result<Option<Changed>> {
        let (connection, sequence) = (self.connection()?, since.sequence.cast_signed());
        if one(connection, "SELECT nonce FROM changes WHERE sequence = ?", [sequence], |row| row.get(0))?
            != Some(since.nonce.0)
        {
            return Ok(None);
        }
        let mut statement =
            connection.prepare_cached("SELECT records, entries FROM changes WHERE sequence > ?").or_fail()?;
        let mut changed = Changed::default();
        for row in statement.query_map([sequence], |row| Ok((row.get(0)?, row.get(1)?))).or_fail()? {
            let (records, entries): (Vec<u8>, Vec<u8>) = row.or_fail()?;
            changed.add(&records, &entries);
        }
        Ok(Some(changed))
    }

    fn descends_from(&self, sequence: u64, nonce: Id) -> Result<bool> {
        let sql = "SELECT nonce FROM changes WHERE sequence = ?";
        let found = one(self.connection()?, sql, [sequence.cast_signed()], |row| row.get(0))?;
        Ok(found.map_or(sequence < self.head()?.sequence, |found| Id(found) == nonce))
    }

    fn records(&self, wanted: &[Find]) -> Result<Vec<Option<RecordRow>>> {
        let connection = self.connection()?;
        let read = |row: &Row| self.in_reach(row);
        let find = |find: &Find| match *find {
            Find::Id(id) => one(connection, concat!(select_records!(), "id = ?"), [id.0], read),
            Find::Key(key) => one(connection, concat!(select_records!(), "key = ?"), [key.0], read),
            Find::Position(at) => {
                one(connection, concat!(select_records!(), "position = ?"), [at.cast_signed()], read)
            }
        };
        wanted.iter().map(|wanted| find(wanted).map(Option::flatten)).collect()
    }

    fn parts(&self, wanted: &[(Position, Part)]) -> Result<Vec<Option<Vec<u8>>>> {
        let connection = self.connection()?;
        let find = |&(position, part): &(Position, Part)| {
            let sql = match part {
                Part::Body => "SELECT sealed FROM bodies WHERE slot = ?",
                Part::Features(_) => "SELECT sealed FROM features WHERE slot = ?",
                Part::Passage(..) => "SELECT sealed FROM passages WHERE slot = ?",
            };
            one(connection, sql, [slot(position, part)], |row| row.get(0))
        };
        wanted.iter().map(find).collect()
    }

    fn scan(&self, after: Position, limit: usize) -> Result<Vec<RecordRow>> {
        self.has_scanned.set(true);
        let sql = concat!(select_records!(), "position > ? ORDER BY position");
        let mut statement = self.connection()?.prepare_cached(sql).or_fail()?;
        let rows = statement.query_map([after.cast_signed()], |row| self.in_reach(row)).or_fail()?;
        rows.filter_map(Result::transpose).take(limit).collect::<rusqlite::Result<_>>().or_fail()
    }

    fn entries_at(&self, slots: &[Digest]) -> Result<Vec<EntryRow>> {
        let (connection, sql) =
            (self.connection()?, "SELECT slot, stamp, sealed FROM entries WHERE slot = ?");
        slots.iter().filter_map(|slot| one(connection, sql, [slot.0], entry_row).transpose()).collect()
    }

    fn entries(&self, visit: &mut dyn FnMut(EntryRow) -> Result<()>) -> Result<()> {
        let mut statement =
            self.connection()?.prepare_cached("SELECT slot, stamp, sealed FROM entries").or_fail()?;
        statement.query_map([], entry_row).or_fail()?.try_for_each(|row| visit(row.or_fail()?))
    }
}
