//! The file of older events, which are compressed.

use std::collections::BTreeMap;

use bailiwick_audit::Tip;
use bailiwick_model::{Digest, Error, Result};
use rusqlite::{Connection, Row, TransactionBehavior, params};

use crate::sqlite::Place;
use crate::sqlite::database::{Failure, Schema, used_bytes};
use crate::sqlite::snapshot::{execute, one, unsigned};
use crate::sqlite::tenant::Lazy;
use crate::trail::{Block, Packer, Segment};

const SCHEMA: Schema = Schema {
    file: "audit-archive.db",
    sql: "
        CREATE TABLE blocks (
            chain TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, lines BLOB NOT NULL, UNIQUE (chain, last)
        ) STRICT;
        -- The last event that was archived, which may have been pruned since.
        CREATE TABLE chains (chain TEXT PRIMARY KEY, number INTEGER NOT NULL, hash BLOB NOT NULL) STRICT;",
};

pub struct Archive(pub(super) Lazy);

fn block_after(db: &Connection, chain: &str, after: u64) -> Result<Option<Block>> {
    let sql = "SELECT first, last, lines FROM blocks WHERE chain = ? AND last > ? ORDER BY last LIMIT 1";
    one(db, sql, params![chain, after.cast_signed()], |row| {
        Ok(Block { first: unsigned(row, 0)?, last: unsigned(row, 1)?, packed: row.get(2)? })
    })
}

fn store(db: &Connection, chain: &str, block: &Block) -> Result<()> {
    let values = params![chain, block.first.cast_signed(), block.last.cast_signed(), block.packed];
    execute(db, "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)", values).map(drop)
}

fn tip_in(row: &Row) -> rusqlite::Result<Tip> {
    Ok(Tip { number: unsigned(row, 0)?, hash: Digest(row.get(1)?) })
}

fn tip(db: &Connection, chain: &str) -> Result<Tip> {
    one(db, "SELECT number, hash FROM chains WHERE chain = ?", [chain], tip_in).map(Option::unwrap_or_default)
}

impl Archive {
    pub(in crate::sqlite) fn new(place: &Place) -> Self {
        Self(Lazy::new(place, &SCHEMA))
    }

    /// Most tenants never need an archive, and get none for being asked.
    fn read<T: Default>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.0.exists() { read(&*self.0.lock_or_create()?) } else { Ok(T::default()) }
    }

    pub fn tip(&self, chain: &str) -> Result<Tip> {
        self.read(|db| tip(db, chain))
    }

    pub fn tips(&self) -> Result<BTreeMap<String, Tip>> {
        self.read(|db| {
            let mut statement = db.prepare_cached("SELECT number, hash, chain FROM chains").or_fail()?;
            statement
                .query_map([], |row| Ok((row.get(2)?, tip_in(row)?)))
                .and_then(Iterator::collect)
                .or_fail()
        })
    }

    pub fn block(&self, chain: &str, after: u64) -> Result<Option<Segment>> {
        Ok(self.read(|db| block_after(db, chain, after))?.map(|block| block.unpack()))
    }

    pub fn bytes(&self) -> Result<u64> {
        self.read(used_bytes)
    }

    pub fn fill<'a>(&'a self, chain: &'a str) -> Result<Filling<'a>> {
        let tip = self.tip(chain)?;
        Ok(Filling { archive: self, chain, stored: tip, packer: Packer::new(chain, tip) })
    }

    /// Adds blocks that follow the event `from`, and end with `to`.
    pub fn extend(&self, chain: &str, blocks: &[Block], [from, to]: [Tip; 2]) -> Result<()> {
        let mut db = self.0.lock_or_create()?;
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
        if tip(&transaction, chain)? != from {
            return Err(Error::conflict("another process is archiving this chain"));
        }
        blocks.iter().try_for_each(|block| store(&transaction, chain, block))?;
        let values = params![chain, to.number.cast_signed(), to.hash.0];
        execute(&transaction, "INSERT OR REPLACE INTO chains VALUES (?, ?, ?)", values)?;
        transaction.commit().or_fail()
    }

    pub fn prune(&self, chain: &str, through: u64) -> Result<()> {
        self.read(|db| {
            let sql = "DELETE FROM blocks WHERE chain = ? AND last <= ?";
            execute(db, sql, params![chain, through.cast_signed()])?;
            let cut = block_after(db, chain, through)?.filter(|block| block.first <= through);
            cut.map_or(Ok(()), |block| store(db, chain, &block.after(through)))
        })
    }
}

/// Lines on their way into the archive.
pub struct Filling<'a> {
    archive: &'a Archive,
    chain: &'a str,
    stored: Tip,
    packer: Packer<'a>,
}

impl Filling<'_> {
    pub fn tip(&self) -> Tip {
        self.packer.tip
    }

    pub fn add(&mut self, line: &[u8]) -> Result<()> {
        if self.packer.add(line)? { self.commit() } else { Ok(()) }
    }

    /// Returns the last event that is now durably archived.
    pub fn finish(mut self) -> Result<Tip> {
        if self.tip() != self.stored {
            self.commit()?;
        }
        Ok(self.stored)
    }

    fn commit(&mut self) -> Result<()> {
        let tip = self.tip();
        self.archive.extend(self.chain, &self.packer.take(), [self.stored, tip]).map(|()| self.stored = tip)
    }
}
