//! Applying commits: rows, the change log and the audit event, in one transaction.

use std::collections::BTreeMap;

use bailiwick_model::{Digest, Error, Id, RecordId, Result};
use rusqlite::{Connection, TransactionBehavior, params};

use super::database::Failure;
use super::snapshot::{execute, last_commit, one, slot, unsigned};
use super::trail::table;
use crate::trail::WRITES;
use crate::{Commit, Committed, Expect, Head, Logged, Op, Part, Position, Reach, Side, Stamp, Usage};

/// One transaction, and so one fsync, for the whole group.
pub fn apply_all(connection: &mut Connection, group: Vec<Commit>) -> Result<Vec<Committed>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
    let outcomes = group.into_iter().map(|commit| apply(&transaction, commit)).collect::<Result<_>>()?;
    transaction.commit().or_fail().map(|()| outcomes)
}

fn apply(db: &Connection, Commit { reach, expect, ops, event }: Commit) -> Result<Committed> {
    let (mut head, state) = last_commit(db)?;
    state.admit_commit()?;
    for expectation in expect {
        if !expectation.holds(head, stamp(db, reach, expectation)?) {
            return Ok(Committed::Stale);
        }
    }
    let logged = Logged::of(&ops);
    (head.sequence, head.nonce) = (head.sequence + 1, Id::random());
    head.policy_version += logged.policy_versions;
    let mut unwritten = Parts::default();
    ops.into_iter().try_for_each(|op| run(db, reach, op, &mut head, &mut unwritten))?;
    unwritten.write(db)?;
    log(db, head, &logged)?;
    if head.sequence.cast_signed() % Logged::PRUNED_EVERY == 0 {
        execute(db, "DELETE FROM changes WHERE sequence < ?", [head.sequence.cast_signed() - Logged::KEPT])?;
    }
    table::append(db, WRITES, event)?;
    Ok(Committed::Yes)
}

pub fn log(db: &Connection, head: Head, Logged { records, entries, .. }: &Logged) -> Result<()> {
    let [sequence, version, held, bytes] =
        [head.sequence, head.policy_version, head.usage.records, head.usage.bytes].map(u64::cast_signed);
    let values = params![sequence, head.nonce.0, version, held, bytes, records, entries];
    execute(db, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, 0, ?, ?)", values).map(drop)
}

fn run(db: &Connection, reach: Reach, op: Op, head: &mut Head, unwritten: &mut Parts) -> Result<()> {
    let (sequence, Usage { records, bytes }) = (head.sequence.cast_signed(), &mut head.usage);
    let in_reach =
        |id| Result::Ok(find(db, id)?.filter(|(_, fleet)| reach.includes(*fleet)).map(|(at, _)| at));
    let added = op.bytes() as u64;
    let freed = match op {
        Op::Put { id, key, fleet, sealed, parts } => {
            let (old, values) =
                (find(db, id)?, params![id.0, key.map(|key| key.0), sequence, sealed, fleet.0]);
            if !reach.includes(fleet) || old.is_some_and(|(_, fleet)| !reach.includes(fleet)) {
                return Err(Error::internal("the store refused a write to another fleet"));
            }
            let (position, freed) = match old {
                Some((position, _)) => {
                    let length = "SELECT length(sealed) FROM records WHERE id = ?";
                    let before = one(db, length, [id.0], |row| unsigned(row, 0))?.unwrap_or_default();
                    let sql =
                        "UPDATE records SET key = ?2, stamp = ?3, sealed = ?4, fleet = ?5 WHERE id = ?1";
                    execute(db, sql, values)?;
                    (position, before + if parts.is_some() { clear(db, position, unwritten)? } else { 0 })
                }
                None => {
                    let sql = "INSERT INTO records (id, key, stamp, sealed, fleet) VALUES (?, ?, ?, ?, ?)";
                    execute(db, sql, values)?;
                    *records += 1;
                    (db.last_insert_rowid().cast_unsigned(), 0)
                }
            };
            unwritten.add(position, parts.unwrap_or_default());
            freed
        }
        Op::Delete(id) => {
            let Some(position) = in_reach(id)? else { return Ok(()) };
            *records = records.saturating_sub(1);
            let sql = "DELETE FROM records WHERE position = ? RETURNING length(sealed)";
            clear(db, position, unwritten)? + delete(db, sql, &[position.cast_signed()])?
        }
        Op::Stage { id, side, parts } => {
            let Some(position) = in_reach(id)? else { return Ok(()) };
            let freed = clear_side(db, position, side, unwritten)?;
            unwritten.add(position, parts);
            freed
        }
        Op::Entry(slot, Some(sealed)) => {
            let sql = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)";
            return execute(db, sql, params![slot.0, sequence, sealed]).map(drop);
        }
        Op::Entry(slot, None) => {
            return execute(db, "DELETE FROM entries WHERE slot = ?", [slot.0]).map(drop);
        }
        Op::RaisePolicyVersion | Op::SkipPolicyVersions(_) => return Ok(()),
    };
    *bytes = (*bytes + added).saturating_sub(freed);
    Ok(())
}

/// Of the row that an expectation is about.
fn stamp(db: &Connection, reach: Reach, expectation: Expect) -> Result<Option<Stamp>> {
    let (sql, name) = match expectation {
        Expect::Record(id, _) => ("SELECT stamp, fleet FROM records WHERE id = ?", id.0),
        Expect::KeyIsFree(key) => ("SELECT stamp, fleet FROM records WHERE key = ?", key.0),
        Expect::Entry(slot, _) => ("SELECT stamp, zeroblob(16) FROM entries WHERE slot = ?", slot.0),
        Expect::Sequence(_) | Expect::PolicyVersion(_) | Expect::UsageAtMost(_) => return Ok(None),
    };
    let found = one(db, sql, [name], |row| Ok((unsigned(row, 0)?, Digest(row.get(1)?))))?;
    Ok(found.filter(|(_, fleet)| reach.includes(*fleet)).map(|(stamp, _)| stamp))
}

/// A record's position and fleet.
fn find(db: &Connection, id: RecordId) -> Result<Option<(Position, Digest)>> {
    let sql = "SELECT position, fleet FROM records WHERE id = ?";
    one(db, sql, [id.0], |row| Ok((unsigned(row, 0)?, Digest(row.get(1)?))))
}

/// Parts that wait for the end of their commit, to be written table by table. The pages that an index is loaded from
/// then lie together in the file, where the system reads ahead; mixed with the others, each is a trip to the disk.
#[derive(Default)]
pub struct Parts(BTreeMap<Position, Vec<(Part, Vec<u8>)>>);

impl Parts {
    pub fn add(&mut self, position: Position, parts: impl IntoIterator<Item = (Part, Vec<u8>)>) {
        self.0.entry(position).or_default().extend(parts);
    }

    pub fn write(&mut self, db: &Connection) -> Result<()> {
        let all = std::mem::take(&mut self.0).into_iter().flat_map(|(position, parts)| {
            parts.into_iter().map(move |(part, sealed)| {
                let table = match part {
                    Part::Features(_) => (0, "INSERT INTO features VALUES (?, ?)"),
                    Part::Passage(..) => (1, "INSERT INTO passages VALUES (?, ?)"),
                    Part::Body => (2, "INSERT INTO bodies VALUES (?, ?)"),
                };
                (table, slot(position, part), sealed)
            })
        });
        let mut all = Vec::from_iter(all);
        all.sort_unstable_by_key(|((table, _), slot, _)| (*table, *slot));
        all.into_iter()
            .try_for_each(|((_, sql), slot, sealed)| execute(db, sql, params![slot, sealed]).map(drop))
    }

    /// Before a record's parts are deleted, in case the same commit has added some.
    fn settle(&mut self, db: &Connection, position: Position) -> Result<()> {
        Self(self.0.remove_entry(&position).into_iter().collect()).write(db)
    }
}

/// Returns how many bytes went, as do the two below.
fn clear(db: &Connection, position: Position, unwritten: &mut Parts) -> Result<u64> {
    let sides =
        clear_side(db, position, Side(false), unwritten)? + clear_side(db, position, Side(true), unwritten)?;
    let body = delete(
        db,
        "DELETE FROM bodies WHERE slot = ? RETURNING length(sealed)",
        &[slot(position, Part::Body)],
    )?;
    Ok(sides + body)
}

fn clear_side(db: &Connection, position: Position, side: Side, unwritten: &mut Parts) -> Result<u64> {
    unwritten.settle(db, position)?;
    let (features, first) = (slot(position, Part::Features(side)), slot(position, Part::Passage(side, 0)));
    let passages = "DELETE FROM passages WHERE slot >= ? AND slot < ? RETURNING length(sealed)";
    Ok(delete(db, "DELETE FROM features WHERE slot = ? RETURNING length(sealed)", &[features])?
        + delete(db, passages, &[first, first + Part::MAX_PASSAGES as i64])?)
}

fn delete(db: &Connection, sql: &str, values: &[i64]) -> Result<u64> {
    let mut statement = db.prepare_cached(sql).or_fail()?;
    statement
        .query_map(rusqlite::params_from_iter(values), |row| unsigned(row, 0))
        .and_then(Iterator::sum)
        .or_fail()
}
