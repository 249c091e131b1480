//! Whether a database is as `db init` left it, and the role that uses it as powerless as it must be.

use std::collections::BTreeSet;
use std::time::Duration;

use bailiwick_model::{Digest, Error, Id, Result};
use bailiwick_seal::Key;

use super::connection::Connection;
use super::statement::{Columns, Statement, sql};
use crate::{FORMAT_VERSION, format, later_format};

const FAULTS_SHOWN: usize = 8;

/// What a database says of itself.
pub struct About {
    pub format: u32,
    pub id: Id,
    fingerprint: Vec<u8>,
    pub description: Vec<String>,
    seal: Vec<u8>,
}

pub fn fingerprint(master: &Key, database: Id) -> Digest {
    master.hash(&[b"fingerprint", &database.0])
}

/// Keeps whoever lacks the master key from passing a change off as the way it was set up.
pub fn seal(master: &Key, database: Id, description: &[String]) -> Digest {
    let lines = description.iter().map(String::as_bytes);
    master.hash(&Vec::from_iter([&b"schema"[..], &database.0].into_iter().chain(lines)))
}

impl About {
    /// `from` is the table, for its owner, or else the function.
    pub fn read(connection: &Connection, patience: Duration, from: &str) -> Result<Option<Self>> {
        let select = format!("SELECT format, id, fingerprint, description, seal FROM bailiwick.{from}");
        let Some(row) = connection.exchange(patience, &[sql(&select)])?.concat().pop() else {
            return Ok(None);
        };
        Ok(Some(Self {
            format: row.at::<i32>(0)?.cast_unsigned(),
            id: Id(row.id(1)?),
            fingerprint: row.at(2)?,
            description: row.at(3)?,
            seal: row.at(4)?,
        }))
    }

    pub fn is_sealed(&self, master: &Key) -> bool {
        self.seal == seal(master, self.id, &self.description).0
    }

    /// Refuses what not even a migration may touch.
    pub fn admit(&self, master: &Key) -> Result<()> {
        if self.format > FORMAT_VERSION {
            return Err(later_format());
        }
        if self.fingerprint != fingerprint(master, self.id).0 {
            return Err(Error::damaged(
                "BAILIWICK_MASTER_KEY is not the master key that this database was set up with",
            ));
        }
        Ok(())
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

/// The database's id, or else why it must not be served from. The outer error says that it could not be asked.
pub fn inspect(connection: &Connection, patience: Duration, master: &Key) -> Result<Result<Id>> {
    // The search path decides what the queries mean, and how the catalogue spells names.
    let limit = format!("SET LOCAL statement_timeout = {}", patience.as_millis());
    connection.script(patience, &format!("BEGIN; SET LOCAL search_path = pg_catalog, pg_temp; {limit}"))?;
    let finding = compare(connection, patience, master);
    finding
        .and_then(|finding| connection.script(patience, "COMMIT").map(|()| finding))
        .inspect_err(|_| connection.give_up())
}

fn compare(connection: &Connection, patience: Duration, master: &Key) -> Result<Result<Id>> {
    // The login, since that is what the session can go back to from any role that it has switched to.
    let login = sql("SELECT session_user::text FROM pg_namespace WHERE nspname = 'bailiwick'");
    let Some(role) = lines(&connection.exchange(patience, &[login])?.concat())?.pop() else {
        return Ok(Err(not_set_up()));
    };
    let about = About::read(connection, patience, "about()")?;
    if let Some(Err(error)) = about.as_ref().map(|about| about.admit(master).and(format::admit(about.format)))
    {
        return Ok(Err(error));
    }
    let answers = connection.exchange(patience, &survey(&role))?;
    let mut faults = lines(&answers[0])?;
    match about.filter(|about| about.is_sealed(master)) {
        None => faults.push("the record of how it was set up has been altered".into()),
        Some(about) if faults.is_empty() => {
            let (now, then) =
                (BTreeSet::from_iter(lines(&answers[1])?), BTreeSet::from_iter(about.description));
            faults.extend(now.difference(&then).map(|line| format!("it has gained {line}")));
            faults.extend(then.difference(&now).map(|line| format!("it has lost {line}")));
            if faults.is_empty() {
                return Ok(Ok(about.id));
            }
        }
        Some(_) => {}
    }
    Ok(Err(Error::unavailable(format!(
        "the database is not safe to serve from: {}. Use the runtime URL that `db init` printed; \
         `db migrate` puts policies and grants back",
        list(&faults)
    ))))
}
