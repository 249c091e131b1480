//! Resealing a tenant's files.

use std::time::Instant;

use bailiwick_model::Result;
use bailiwick_seal::Key;
use rusqlite::{Connection, Params, Row, TransactionBehavior, params};

use super::database::Failure;
use super::snapshot::{execute, last_commit, one, unsigned};
use super::tenant::SqliteTenant;
use crate::Layer;
use crate::reseal::{Resealed, until_none_is_stale};

const TABLES: &str = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
                      WHERE t.type = 'table' AND c.name = 'sealed'";

pub fn reseal(tenant: &SqliteTenant, layer: Layer, key: &Key, done: Resealed) -> Result<()> {
    let file = if layer == Layer::Data { &tenant.writer } else { &tenant.audit };
    let tables: Vec<String> = all(&*file.lock()?, TABLES, [], |row| row.get(0))?;
    for table in tables {
        let stale = || {
            let select = format!("SELECT rowid, length(sealed) FROM {table} WHERE substr(sealed, -4) != ?");
            let list = |db: &Connection| {
                all(db, &select, [key.label()], |row| Ok((row.get::<_, i64>(0)?, unsigned(row, 1)?)))
            };
            if layer == Layer::Data { list(tenant.reader()?.connection()?) } else { list(&*file.lock()?) }
        };
        let batch = |rows: &[i64]| {
            let (mut db, began) = (file.lock()?, Instant::now());
            // Pseudonyms are not always written so, and the old secret is about to go.
            db.pragma_update(None, "synchronous", "FULL").or_fail()?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate).or_fail()?;
            if layer == Layer::Data {
                last_commit(&transaction)?.1.admit_commit()?;
            }
            rows.iter().try_for_each(|row| reseal_row(&transaction, &table, *row, key))?;
            transaction.commit().or_fail()?;
            drop(db);
            // Other processes only poll for the lock, and would never find it free.
            std::thread::sleep(began.elapsed());
            Ok(())
        };
        until_none_is_stale(stale, batch, done)?;
    }
    Ok(())
}

fn reseal_row(db: &Connection, table: &str, id: i64, key: &Key) -> Result<()> {
    let select = format!("SELECT sealed FROM {table} WHERE rowid = ?");
    let Some(mut sealed) = one(db, &select, [id], |row| row.get(0))? else { return Ok(()) };
    key.reseal(&mut sealed)?;
    execute(db, &format!("UPDATE {table} SET sealed = ? WHERE rowid = ?"), params![sealed, id]).map(drop)
}

fn all<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    db.prepare(sql).and_then(|mut select| select.query_map(values, read)?.collect()).or_fail()
}
