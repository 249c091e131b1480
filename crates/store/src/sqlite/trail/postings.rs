//! The index of events: for each term's key, the moments at which it occurs. It is derived, so its file may be
//! deleted while no process has it open.
//!
//! Keys are random, and one big tree would have a page rewritten for each posting. So postings go into runs of a
//! bounded size, of which only the last grows, and a query looks into each run that overlaps its time.

use std::collections::BTreeSet;

use bailiwick_audit::{Link, Tip};
use bailiwick_model::{Digest, Result, Time};
use rusqlite::{Connection, TransactionBehavior, params};

use crate::Moment;
use crate::sqlite::Place;
use crate::sqlite::database::{Failure, Schema, used_bytes};
use crate::sqlite::snapshot::{execute, one, unsigned};
use crate::sqlite::tenant::Lazy;

const POSTINGS_PER_RUN: i64 = 250_000;
const POSTINGS_PER_COMMIT: usize = 100_000;

const SCHEMA: Schema = Schema {
    file: super::INDEX_FILE,
    sql: "
        CREATE TABLE postings (
            run INTEGER, key INTEGER, at INTEGER, chain INTEGER, number INTEGER,
            PRIMARY KEY (run, key, at, chain, number)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE runs (
            run INTEGER PRIMARY KEY, oldest INTEGER NOT NULL, newest INTEGER NOT NULL, postings INTEGER NOT NULL
        ) STRICT;
        -- The last event that was indexed, and the last that was pruned.
        CREATE TABLE chains (
            chain INTEGER PRIMARY KEY, number INTEGER NOT NULL, hash BLOB NOT NULL, floor INTEGER NOT NULL DEFAULT 0
        ) STRICT;",
};

const FIND: &str = "SELECT at, chain, number FROM postings
                    WHERE run = ? AND key = ? AND (at, chain, number) > (?, ?, ?) AND at < ?
                    ORDER BY at, chain, number LIMIT ?";

const FIND_BACKWARDS: &str = "SELECT at, chain, number FROM postings
                              WHERE run = ? AND key = ? AND (at, chain, number) < (?, ?, ?) AND at >= ?
                              ORDER BY at DESC, chain DESC, number DESC LIMIT ?";

pub struct Postings(pub(super) Lazy);

type Visitor<'a> = &'a mut dyn FnMut(Result<Link>) -> Result<bool>;

/// How far a chain is indexed, and pruned.
fn progress(db: &Connection, chain: i64) -> Result<(Tip, u64)> {
    let found = one(db, "SELECT number, hash, floor FROM chains WHERE chain = ?", [chain], |row| {
        Ok((Tip { number: unsigned(row, 0)?, hash: Digest(row.get(1)?) }, unsigned(row, 2)?))
    });
    found.map(Option::unwrap_or_default)
}

impl Postings {
    pub(in crate::sqlite) fn new(place: &Place) -> Self {
        Self(Lazy::new(place, &SCHEMA))
    }

    /// Indexes a chain up to `tip` at least. `links` reads it from after a number.
    pub fn catch_up(&self, chain: u64, tip: Tip, links: impl Fn(u64, Visitor) -> Result<()>) -> Result<()> {
        let chain = chain.cast_signed();
        loop {
            let mut db = self.0.lock_or_create()?;
            let (indexed, _) = progress(&db, chain)?;
            if indexed == tip {
                return Ok(());
            }
            let (mut postings, mut reached, mut follows) = (Vec::new(), None, false);
            links(indexed.number.saturating_sub(1), &mut |link| {
                // What is damaged is for verification to report.
                let Ok(link) = link else { return Ok(true) };
                if !follows {
                    follows = link.tip() == indexed || link.number > indexed.number;
                    if !follows || indexed.number >= tip.number {
                        return Ok(false);
                    }
                }
                if let (true, Ok(event)) = (link.number > indexed.number, link.event()) {
                    let (at, number) = (event.at.micros(), link.number.cast_signed());
                    postings.extend(event.terms().map(|term| (term.key(), at, number)));
                    if link.number >= tip.number || postings.len() >= POSTINGS_PER_COMMIT {
                        reached = Some(link.tip());
                    }
                }
                Ok(reached.is_none())
            })?;
            if follows && indexed.number > tip.number {
                // Another process has gone further, in the same history.
                return Ok(());
            }
            // What a power cut loses is indexed again.
            db.pragma_update(None, "synchronous", "NORMAL").or_fail()?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
            if progress(&transaction, chain)?.0 != indexed {
                continue;
            }
            let reached = if indexed.number > 0 && (!follows || indexed.number == tip.number) {
                // The chain has had another history, as after a restore.
                execute(&transaction, "DELETE FROM postings WHERE chain = ?", [chain])?;
                Tip::default()
            } else {
                insert(&transaction, chain, postings)?;
                reached.filter(|reached| reached.number < tip.number).unwrap_or(tip)
            };
            let sql = "INSERT INTO chains (chain, number, hash) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET number = ?2, hash = ?3, floor = min(floor, ?2)";
            execute(&transaction, sql, params![chain, reached.number.cast_signed(), reached.hash.0])?;
            transaction.commit().or_fail()?;
            if reached == tip {
                return Ok(());
            }
        }
    }

    /// The first `limit` moments of any of the keys.
    pub fn find(&self, keys: &[i64], after: Moment, until: Time, limit: usize) -> Result<Vec<Moment>> {
        let mut db = self.0.lock_or_create()?;
        let db = db.transaction().or_fail()?;
        let (mut found, mut until, since) = (BTreeSet::new(), until.micros(), after.at.micros());
        let sql = "SELECT run, oldest FROM runs WHERE newest >= ? ORDER BY oldest";
        let (mut runs, mut postings) =
            (db.prepare_cached(sql).or_fail()?, db.prepare_cached(FIND).or_fail()?);
        for run in runs.query_map([since], |row| Ok((row.get(0)?, row.get(1)?))).or_fail()? {
            let (run, oldest): (i64, i64) = run.or_fail()?;
            if oldest >= until {
                break;
            }
            for key in keys {
                let (chain, number) = (after.chain.cast_signed(), after.number.cast_signed());
                let moments =
                    postings.query_map([run, *key, since, chain, number, until, limit as i64], moment);
                found.extend(moments.and_then(Iterator::collect::<rusqlite::Result<Vec<_>>>).or_fail()?);
                while found.len() > limit {
                    until = found.pop_last().map_or(until, |beyond: Moment| beyond.at.micros() + 1);
                }
            }
        }
        Ok(found.into_iter().collect())
    }

    /// The last `limit` moments of any of the keys, newest first.
    pub fn find_backwards(
        &self,
        keys: &[i64],
        before: Moment,
        since: Time,
        limit: usize,
    ) -> Result<Vec<Moment>> {
        let mut db = self.0.lock_or_create()?;
        let db = db.transaction().or_fail()?;
        let (mut found, mut since, until) = (BTreeSet::new(), since.micros(), before.at.micros());
        let sql = "SELECT run, newest FROM runs WHERE oldest <= ? ORDER BY newest DESC";
        let (mut runs, mut postings) =
            (db.prepare_cached(sql).or_fail()?, db.prepare_cached(FIND_BACKWARDS).or_fail()?);
        let (chain, number) = (before.chain.cast_signed(), before.number.cast_signed());
        for run in runs.query_map([until], |row| Ok((row.get(0)?, row.get(1)?))).or_fail()? {
            let (run, newest): (i64, i64) = run.or_fail()?;
            if newest < since {
                break;
            }
            for key in keys {
                let moments =
                    postings.query_map([run, *key, until, chain, number, since, limit as i64], moment);
                found.extend(moments.and_then(Iterator::collect::<rusqlite::Result<Vec<_>>>).or_fail()?);
                while found.len() > limit {
                    since = found.pop_first().map_or(since, |beyond: Moment| beyond.at.micros());
                }
            }
        }
        Ok(found.into_iter().rev().collect())
    }

    pub fn prune(&self, chain: u64, through: u64, before: Time) -> Result<()> {
        let (mut db, chain) = (self.0.lock_or_create()?, chain.cast_signed());
        if progress(&db, chain)?.1 >= through {
            return Ok(());
        }
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
        let (through, before) = (through.cast_signed(), before.micros());
        let sql = "DELETE FROM postings WHERE run IN (SELECT run FROM runs WHERE oldest < ?) AND chain = ? AND number <= ?";
        execute(&transaction, sql, [before, chain, through])?;
        let sql =
            "DELETE FROM runs WHERE oldest < ? AND NOT EXISTS (SELECT 1 FROM postings WHERE run = runs.run)";
        execute(&transaction, sql, [before])?;
        execute(&transaction, "UPDATE chains SET floor = min(?, number) WHERE chain = ?", [through, chain])?;
        transaction.commit().or_fail()
    }

    pub fn bytes(&self) -> Result<u64> {
        if self.0.exists() { used_bytes(&*self.0.lock_or_create()?) } else { Ok(0) }
    }
}

fn moment(row: &rusqlite::Row) -> rusqlite::Result<Moment> {
    Ok(Moment { at: Time::from_micros(row.get(0)?), chain: unsigned(row, 1)?, number: unsigned(row, 2)? })
}

/// Each posting is a key, a time and an event's number.
fn insert(db: &Connection, chain: i64, mut postings: Vec<(i64, i64, i64)>) -> Result<()> {
    let times = || postings.iter().map(|(_, at, _)| *at);
    let (Some(oldest), Some(newest)) = (times().min(), times().max()) else { return Ok(()) };
    let sql = "SELECT run + (postings >= ?) FROM runs ORDER BY run DESC LIMIT 1";
    let run: i64 = one(db, sql, [POSTINGS_PER_RUN], |row| row.get(0))?.unwrap_or_default();
    postings.sort_unstable();
    postings.dedup();
    let sql = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
               SET oldest = min(oldest, ?2), newest = max(newest, ?3), postings = postings + ?4";
    execute(db, sql, [run, oldest, newest, postings.len() as i64])?;
    let mut statement =
        db.prepare_cached("INSERT OR IGNORE INTO postings VALUES (?, ?, ?, ?, ?)").or_fail()?;
    let mut postings = postings.into_iter();
    postings
        .try_for_each(|(key, at, number)| statement.execute([run, key, at, chain, number]).map(drop))
        .or_fail()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_seeks_to_its_key_and_time_and_sorts_nothing() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(SCHEMA.sql).unwrap();
        let mut explain = db.prepare(&format!("EXPLAIN QUERY PLAN {FIND}")).unwrap();
        let steps: Vec<String> = explain.query_map([1; 7], |row| row.get(3)).unwrap().flatten().collect();
        let [step] = &steps[..] else { panic!("{steps:?}") };
        assert!(step.contains("PRIMARY KEY (run=? AND key=? AND (at,chain,number)>(?,?,?)"), "{step}");
    }
}
