//! Applying commits: rows, the change log and the audit event, in one transaction.

use bailiwick_model::{Id, RecordId, Result};
use rusqlite::{Connection, TransactionBehavior, params};

use super::database::Failure;
use super::snapshot::{execute, head, one, slot, unsigned};
use super::trail::table;
use crate::{Commit, Committed, Expect, Head, Op, Part, Position, Side};

/// Commits take turns anyway, so their events form one chain whichever process makes them.
pub const CHAIN: &str = "writes";

/// A process that is further behind than this rebuilds its index.
const CHANGES_KEPT: i64 = 10_000;

/// One transaction, and so one fsync, for the whole group.
pub fn apply_all(connection: &mut Connection, group: Vec<Commit>) -> Result<Vec<Committed>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
    let outcomes = group.into_iter().map(|commit| apply(&transaction, commit)).collect::<Result<_>>()?;
    transaction.commit().or_fail().map(|()| outcomes)
}

fn apply(db: &Connection, commit: Commit) -> Result<Committed> {
    let head = head(db)?;
    for expectation in commit.expect {
        if !holds(db, head, expectation)? {
            return Ok(Committed::Stale);
        }
    }
    let (sequence, mut policy_version) = (head.sequence.cast_signed() + 1, head.policy_version.cast_signed());
    let (mut records, mut entries) = (Vec::new(), Vec::new());
    for op in commit.ops {
        match op {
            Op::Put { id, key, sealed, parts } => {
                let values = params![id.0, key.map(|key| key.0), sequence, sealed];
                let position = match position_of(db, id)? {
                    Some(position) => {
                        execute(
                            db,
                            "UPDATE records SET key = ?2, stamp = ?3, sealed = ?4 WHERE id = ?1",
                            values,
                        )?;
                        parts.iter().try_for_each(|_| clear(db, position))?;
                        position
                    }
                    None => {
                        execute(
                            db,
                            "INSERT INTO records (id, key, stamp, sealed) VALUES (?, ?, ?, ?)",
                            values,
                        )?;
                        db.last_insert_rowid().cast_unsigned()
                    }
                };
                insert_parts(db, position, parts.unwrap_or_default())?;
                records.extend(id.0);
            }
            Op::Delete(id) => {
                position_of(db, id)?.map_or(Ok(()), |position| clear(db, position))?;
                execute(db, "DELETE FROM records WHERE id = ?", [id.0])?;
                records.extend(id.0);
            }
            Op::Stage { id, side, parts } => {
                if let Some(position) = position_of(db, id)? {
                    clear_side(db, position, side)?;
                    insert_parts(db, position, parts)?;
                }
            }
            Op::Entry(slot, sealed) => {
                match sealed {
                    Some(sealed) => execute(
                        db,
                        "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                        params![slot.0, sequence, sealed],
                    )?,
                    None => execute(db, "DELETE FROM entries WHERE slot = ?", [slot.0])?,
                };
                entries.extend(slot.0);
            }
            Op::RaisePolicyVersion => policy_version += 1,
            Op::SkipPolicyVersions(count) => policy_version += i64::from(count),
        }
    }
    let change = params![sequence, Id::random().0, policy_version, records, entries];
    execute(
        db,
        "INSERT INTO changes (sequence, nonce, policy_version, records, entries) VALUES (?, ?, ?, ?, ?)",
        change,
    )?;
    if sequence % 256 == 0 {
        execute(db, "DELETE FROM changes WHERE sequence < ?", [sequence - CHANGES_KEPT])?;
    }

    table::append(db, CHAIN, commit.event)?;
    Ok(Committed::Yes)
}

fn holds(db: &Connection, head: Head, expectation: Expect) -> Result<bool> {
    let stamp = |sql, key: [u8; 16]| one(db, sql, [key], |row| unsigned(row, 0));
    Ok(match expectation {
        Expect::Sequence(sequence) => head.sequence == sequence,
        Expect::PolicyVersion(version) => head.policy_version == version,
        Expect::Record(id, expected) => {
            stamp("SELECT stamp FROM records WHERE id = ?", id.0)? == Some(expected)
        }
        Expect::KeyIsFree(key) => stamp("SELECT stamp FROM records WHERE key = ?", key.0)?.is_none(),
        Expect::Entry(slot, expected) => {
            stamp("SELECT stamp FROM entries WHERE slot = ?", slot.0)? == expected
        }
    })
}

fn position_of(db: &Connection, id: RecordId) -> Result<Option<Position>> {
    one(db, "SELECT position FROM records WHERE id = ?", [id.0], |row| unsigned(row, 0))
}

fn insert_parts(db: &Connection, position: Position, parts: Vec<(Part, Vec<u8>)>) -> Result<()> {
    for (part, sealed) in parts {
        let sql = match part {
            Part::Body => "INSERT INTO bodies VALUES (?, ?)",
            Part::Features(_) => "INSERT INTO features VALUES (?, ?)",
            Part::Passage(..) => "INSERT INTO passages VALUES (?, ?)",
        };
        execute(db, sql, params![slot(position, part), sealed])?;
    }
    Ok(())
}

fn clear(db: &Connection, position: Position) -> Result<()> {
    execute(db, "DELETE FROM bodies WHERE slot = ?", [slot(position, Part::Body)])?;
    [Side(false), Side(true)].into_iter().try_for_each(|side| clear_side(db, position, side))
}

fn clear_side(db: &Connection, position: Position, side: Side) -> Result<()> {
    let first = slot(position, Part::Passage(side, 0));
    execute(db, "DELETE FROM features WHERE slot = ?", [slot(position, Part::Features(side))])?;
    execute(
        db,
        "DELETE FROM passages WHERE slot >= ? AND slot < ?",
        [first, first + Part::MAX_PASSAGES as i64],
    )
    .map(drop)
}
