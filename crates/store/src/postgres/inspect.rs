//! Whether a database is as `db init` left it, and the role that uses it as powerless as it must be.

use std::collections::BTreeSet;
use std::time::Duration;

use bailiwick_model::{Error, Id, Result};
use bailiwick_seal::Key;

use super::connection::Connection;
use super::statement::{Columns, Statement, sql};
use super::ticket::DatabaseKeys;
use crate::{FORMAT_VERSION, format, later_format};

const FAULTS_SHOWN: usize = 8;

/// What a database says of itself.
pub struct About {
    pub format: u32,
    pub id: Id,
    wrapped_keys: Vec<u8>,
    pub description: Vec<String>,
    seal: Vec<u8>,
}

impl About {
    /// `from` is the table, for its owner, or else the function.
    pub fn read(connection: &Connection, patience: Duration, from: &str) -> Result<Option<Self>> {
        let select = format!("SELECT format, id, wrapped_keys, description, seal FROM bailiwick.{from}");
        let Some(row) = connection.exchange(patience, &[sql(&select)])?.concat().pop() else {
            return Ok(None);
        };
        Ok(Some(Self {
            format: row.at::<i32>(0)?.cast_unsigned(),
            id: Id(row.id(1)?),
            wrapped_keys: row.at(2)?,
            description: row.at(3)?,
            seal: row.at(4)?,
        }))
    }

    pub fn is_sealed(&self, keys: &DatabaseKeys) -> bool {
        self.seal == keys.seal(&self.description).0
    }

    /// Refuses what not even a migration may touch.
    pub fn admit(&self, master: &Key) -> Result<DatabaseKeys> {
        if self.format > FORMAT_VERSION {
            return Err(later_format());
        }
        DatabaseKeys::unwrap(master, self.id, &self.wrapped_keys).map_err(|_| {
            Error::damaged(
                "BAILIWICK_MASTER_KEY is not the master key that this database was set up with, or last rotated to",
            )
        })
    }
}

pub fn not_set_up() -> Error {
    Error::unavailable("the database has no Bailiwick schema; run `bailiwick db init` as its owner")
}

/// The statements that list what is unsafe for a role, and describe the schema as that role may use it.
pub fn survey(role: &str) -> [Statement<'_>; 2] {
    [sql(include_str!("sql/faults.sql")).with(role), sql(include_str!("sql/describe.sql")).with(role)]
}

pub fn lines(rows: &[tokio_postgres::Row]) -> Result<Vec<String>> {
    rows.iter().map(|row| row.at(0)).collect()
}

pub fn list(faults: &[String]) -> String {
    let more = faults.len().saturating_sub(FAULTS_SHOWN);
    faults[..faults.len() - more].join("; ")
        + &if more > 0 { format!("; and {more} more") } else { String::new() }
}

/// What is unsafe for a role, or else how the schema differs from its description.
pub fn drift(
    connection: &Connection,
    patience: Duration,
    role: &str,
    then: &[String],
) -> Result<Vec<String>> {
    let answers = connection.exchange(patience, &survey(role))?;
    let mut faults = lines(&answers[0])?;
    if faults.is_empty() {
        let (now, then) = (BTreeSet::from_iter(lines(&answers[1])?), BTreeSet::from_iter(then.to_vec()));
        faults.extend(now.difference(&then).map(|line| format!("it has gained {line}")));
        faults.extend(then.difference(&now).map(|line| format!("it has lost {line}")));
    }
    Ok(faults)
}

type Finding = Result<(Id, DatabaseKeys)>;

/// The database's id and keys, or else why it must not be served from. The outer error says that it could not be asked.
pub fn inspect(connection: &Connection, patience: Duration, master: &Key) -> Result<Finding> {
    // The search path decides what the queries mean, and how the catalogue spells names.
    let limit = format!("SET LOCAL statement_timeout = {}", patience.as_millis());
    connection.script(patience, &format!("BEGIN; SET LOCAL search_path = pg_catalog, pg_temp; {limit}"))?;
    let finding = compare(connection, patience, master);
    finding
        .and_then(|finding| connection.script(patience, "COMMIT").map(|()| finding))
        .inspect_err(|_| connection.give_up())
}

fn compare(connection: &Connection, patience: Duration, master: &Key) -> Result<Finding> {
    // The login, since that is what the session can go back to from any role that it has switched to.
    let login = sql("SELECT session_user::text FROM pg_namespace WHERE nspname = 'bailiwick'");
    let Some(role) = lines(&connection.exchange(patience, &[login])?.concat())?.pop() else {
        return Ok(Err(not_set_up()));
    };
    let about = About::read(connection, patience, "about()")?;
    let admit =
        |about: &About| about.admit(master).and_then(|keys| format::admit(about.format).map(|()| keys));
    let keys = match about.as_ref().map(admit).transpose() {
        Ok(keys) => keys,
        Err(error) => return Ok(Err(error)),
    };
    let faults = match about.zip(keys).filter(|(about, keys)| about.is_sealed(keys)) {
        None => {
            let faults = lines(&connection.exchange(patience, &survey(&role))?[0])?;
            [faults, vec!["the record of how it was set up has been altered".into()]].concat()
        }
        Some((about, keys)) => match drift(connection, patience, &role, &about.description)? {
            faults if faults.is_empty() => return Ok(Ok((about.id, keys))),
            faults => faults,
        },
    };
    Ok(Err(Error::unavailable(format!(
        "the database is not safe to serve from: {}. Use the runtime URL that `db init` printed; \
         `db migrate` puts policies and grants back",
        list(&faults)
    ))))
}
