//! A tenant as pieces, for copying it to or from any store.

use bailiwick_audit::Tip;
use bailiwick_model::{Digest, Result};
use rusqlite::{Connection, Row, params};

use super::commit::{Parts, log};
use super::database::Failure;
use super::snapshot::{entry_row, execute, last_commit, one, record_row, unsigned};
use super::tenant::{SqliteTenant, pseudonym_row};
use super::trail::table;
use crate::copy::PIECE_BYTES;
use crate::trail::{Walk, chain_name};
use crate::{Layer, Logged, Part, Piece, Position, Reach, Side, State};

type Visitor<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

pub fn dump(tenant: &SqliteTenant, layer: Layer, visit: Visitor) -> Result<()> {
    if layer == Layer::Trail {
        // The pseudonyms come last, so that they cover every event.
        tenant.dump_chains(visit)?;
        let sql = "SELECT lookup, pseudonym, sealed, length(sealed) FROM pseudonyms";
        return each(&*tenant.audit.lock()?, sql, pseudonym_row, Piece::Pseudonyms, visit);
    }
    let reader = tenant.reader()?.begin(Reach::Tenant)?;
    let db = reader.connection()?;
    let (head, _) = last_commit(db)?;
    let whole =
        |row: &Row| Ok((record_row(row)?, row.get::<_, Option<_>>(4)?.map(Digest), Digest(row.get(5)?)));
    each(
        db,
        "SELECT position, id, stamp, sealed, key, fleet, length(sealed) FROM records",
        whole,
        Piece::Records,
        visit,
    )?;
    for table in ["bodies", "features", "passages"] {
        let part = |row: &Row| {
            unsigned(row, 0).map(|slot| place(table, slot)).and_then(|(at, part)| Ok((at, part, row.get(1)?)))
        };
        each(db, &format!("SELECT slot, sealed, length(sealed) FROM {table}"), part, Piece::Parts, visit)?;
    }
    each(db, "SELECT slot, stamp, sealed, length(sealed) FROM entries", entry_row, Piece::Entries, visit)?;
    let position =
        one(db, "SELECT seq FROM sqlite_sequence WHERE name = 'records'", [], |row| unsigned(row, 0))?;
    visit(Piece::Head(head, position.unwrap_or_default()))
}

/// The reverse of [`super::snapshot::slot`].
fn place(table: &str, slot: u64) -> (Position, Part) {
    let (sided, ordinal) = (slot / Part::MAX_PASSAGES as u64, slot % Part::MAX_PASSAGES as u64);
    match table {
        "bodies" => (slot, Part::Body),
        "features" => (slot >> 1, Part::Features(Side(slot & 1 == 1))),
        _ => (sided >> 1, Part::Passage(Side(sided & 1 == 1), ordinal as u32)),
    }
}

/// The query's last column is the row's size.
fn each<T>(
    db: &Connection,
    sql: &str,
    read: impl Fn(&Row) -> rusqlite::Result<T>,
    piece: fn(Vec<T>) -> Piece,
    visit: Visitor,
) -> Result<()> {
    let mut statement = db.prepare(sql).or_fail()?;
    let (last, mut rows, mut bytes) = (statement.column_count() - 1, Vec::new(), 0);
    for row in statement.query_map([], |row| Ok((read(row)?, unsigned(row, last)?))).or_fail()? {
        let (row, size) = row.or_fail()?;
        rows.push(row);
        bytes += size;
        if bytes >= PIECE_BYTES as u64 {
            visit(piece(std::mem::take(&mut rows)))?;
            bytes = 0;
        }
    }
    visit(piece(rows))
}

pub fn load(tenant: &SqliteTenant, piece: Piece) -> Result<()> {
    let archive = &tenant.events.archive;
    let mut file = if let Piece::Pseudonyms(_) = piece { &tenant.audit } else { &tenant.writer }.lock()?;
    let db = file.transaction().or_fail()?;
    match piece {
        Piece::Records(records) => {
            for (record, key, fleet) in records {
                let [position, stamp] = [record.position, record.stamp].map(u64::cast_signed);
                let values =
                    params![position, record.id.0, key.map(|key| key.0), fleet.0, stamp, record.sealed];
                execute(&db, "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", values)?;
            }
        }
        Piece::Parts(parts) => {
            let mut unwritten = Parts::default();
            parts.into_iter().for_each(|(position, part, sealed)| unwritten.add(position, [(part, sealed)]));
            unwritten.write(&db)?;
        }
        Piece::Entries(entries) => {
            for entry in entries {
                let values = params![entry.slot.0, entry.stamp.cast_signed(), entry.sealed];
                execute(&db, "INSERT INTO entries VALUES (?, ?, ?)", values)?;
            }
        }
        Piece::Head(head, position) => {
            db.execute_batch("DELETE FROM changes; DELETE FROM sqlite_sequence").or_fail()?;
            log(&db, head, &Logged::default())?;
            execute(&db, "UPDATE changes SET state = ?", [State::Closed as i32])?;
            execute(&db, "INSERT INTO sqlite_sequence VALUES ('records', ?)", [position.cast_signed()])?;
        }
        Piece::Events(chain, blocks) => archive.extend(&chain_name(chain), &blocks, [Tip::default(); 2])?,
        Piece::Tip(chain, tip) => {
            archive.extend(&chain_name(chain), &[], [Tip::default(), tip])?;
            match chain {
                0 => table::continue_from(&db, tip)?,
                1 => tenant.events.continue_from(tip)?,
                _ => {}
            }
        }
        Piece::Pseudonyms(rows) => {
            for row in rows {
                let values = params![row.lookup.0, row.pseudonym.0.0, row.sealed_subject];
                execute(&db, "INSERT INTO pseudonyms VALUES (?, ?, ?)", values)?;
            }
        }
    }
    db.commit().or_fail()
}
