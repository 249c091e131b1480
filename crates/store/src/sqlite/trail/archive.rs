//! Older events, compressed in blocks that are small enough to unpack for the sake of one.

use std::collections::BTreeMap;

use bailiwick_audit::Tip;
use bailiwick_model::{Digest, Error, Result};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use rusqlite::{Connection, Row, TransactionBehavior, params};

use super::segment::{Segment, parse};
use crate::sqlite::Place;
use crate::sqlite::database::{Failure, Schema, used_bytes};
use crate::sqlite::snapshot::{execute, one, unsigned};
use crate::sqlite::tenant::Lazy;

pub const BLOCK_BYTES: usize = 32 << 10;
/// Far above the largest event, which a block always holds whole.
const LARGEST_BLOCK: usize = 1 << 30;
const BLOCKS_PER_COMMIT: usize = 128;
/// Most of an event is random ids and hashes, on which more effort gains little.
const LEVEL: u8 = 2;

const SCHEMA: Schema = Schema {
    file: "audit-archive.db",
    sql: "
        CREATE TABLE blocks (
            chain TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, lines BLOB NOT NULL, UNIQUE (chain, last)
        ) STRICT;
        -- The last event that was archived, which may have been pruned since.
        CREATE TABLE chains (chain TEXT PRIMARY KEY, number INTEGER NOT NULL, hash BLOB NOT NULL) STRICT;",
};

pub struct Archive(Lazy);

struct Block {
    first: u64,
    last: u64,
    packed: Vec<u8>,
}

impl Block {
    fn new(first: u64, last: u64, lines: &[u8]) -> Self {
        Self { first, last, packed: compress_to_vec_zlib(lines, LEVEL) }
    }

    fn after(db: &Connection, chain: &str, after: u64) -> Result<Option<Self>> {
        let sql = "SELECT first, last, lines FROM blocks WHERE chain = ? AND last > ? ORDER BY last LIMIT 1";
        one(db, sql, params![chain, after.cast_signed()], |row| {
            Ok(Self { first: unsigned(row, 0)?, last: unsigned(row, 1)?, packed: row.get(2)? })
        })
    }

    fn store(&self, db: &Connection, chain: &str) -> Result<()> {
        let values = params![chain, self.first.cast_signed(), self.last.cast_signed(), self.packed];
        execute(db, "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)", values).map(drop)
    }

    /// A damaged block reads as one damaged line, so that it hides no other block.
    fn unpack(&self) -> Segment {
        let lines = decompress_to_vec_zlib_with_limit(&self.packed, LARGEST_BLOCK);
        Segment::new(self.first, Some(self.last), lines.unwrap_or_else(|_| b"\n".into()))
    }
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
        Ok(self.read(|db| Block::after(db, chain, after))?.map(|block| block.unpack()))
    }

    pub fn bytes(&self) -> Result<u64> {
        self.read(used_bytes)
    }

    pub fn fill<'a>(&'a self, chain: &'a str) -> Result<Filling<'a>> {
        let tip = self.tip(chain)?;
        Ok(Filling { archive: self, chain, stored: tip, tip, blocks: Vec::new(), lines: Vec::new() })
    }

    pub fn prune(&self, chain: &str, through: u64) -> Result<()> {
        self.read(|db| {
            let sql = "DELETE FROM blocks WHERE chain = ? AND last <= ?";
            execute(db, sql, params![chain, through.cast_signed()])?;
            let Some(block) = Block::after(db, chain, through)?.filter(|block| block.first <= through) else {
                return Ok(());
            };
            let kept = block.unpack().lines_after(through).collect::<Vec<_>>().concat();
            if kept.is_empty() { Ok(()) } else { Block::new(through + 1, block.last, &kept).store(db, chain) }
        })
    }
}

/// Lines on their way into the archive.
pub struct Filling<'a> {
    archive: &'a Archive,
    chain: &'a str,
    stored: Tip,
    tip: Tip,
    blocks: Vec<Block>,
    lines: Vec<u8>,
}

impl Filling<'_> {
    pub fn tip(&self) -> Tip {
        self.tip
    }

    pub fn add(&mut self, line: &[u8]) -> Result<()> {
        let (link, chain, number) = (parse(line)?, self.chain, self.tip.number + 1);
        if link.number != number {
            return Err(Error::damaged(format!(
                "event {number} of the audit chain {chain:?} is not in its place"
            )));
        }
        self.tip = link.tip();
        self.lines.extend_from_slice(line);
        if self.lines.len() >= BLOCK_BYTES {
            self.pack();
        }
        if self.blocks.len() >= BLOCKS_PER_COMMIT { self.commit() } else { Ok(()) }
    }

    /// Returns the last event that is now durably archived.
    pub fn finish(mut self) -> Result<Tip> {
        if !self.lines.is_empty() {
            self.pack();
        }
        if !self.blocks.is_empty() {
            self.commit()?;
        }
        Ok(self.stored)
    }

    fn pack(&mut self) {
        let first = self.blocks.last().map_or(self.stored.number, |block| block.last) + 1;
        self.blocks.push(Block::new(first, self.tip.number, &self.lines));
        self.lines.clear();
    }

    fn commit(&mut self) -> Result<()> {
        let mut db = self.archive.0.lock_or_create()?;
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
        if tip(&transaction, self.chain)? != self.stored {
            return Err(Error::conflict("another process is archiving this chain"));
        }
        self.blocks.drain(..).try_for_each(|block| block.store(&transaction, self.chain))?;
        let values = params![self.chain, self.tip.number.cast_signed(), self.tip.hash.0];
        execute(&transaction, "INSERT OR REPLACE INTO chains VALUES (?, ?, ?)", values)?;
        transaction.commit().or_fail().map(|()| self.stored = self.tip)
    }
}
