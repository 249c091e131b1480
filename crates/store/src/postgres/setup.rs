//! What the database's owner does: creating the schema and the runtime role, and bringing them up to date.

use std::time::Duration;

use bailiwick_model::{Error, Id, Result};
use bailiwick_seal::{Hasher, Key};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use postgres_protocol::password::scram_sha_256;

use super::Address;
use super::connection::Connection;
use super::failure::locked;
use super::inspect::{About, lines, list, not_set_up, survey};
use super::statement::{Columns, Statement, only, sql};
use super::ticket::DatabaseKeys;
use crate::format::{self, FORMAT_VERSION, Step, format_after, remaining};

pub const PATIENCE: Duration = Duration::from_secs(600);
const ATTEMPTS: usize = 60;
const OLDEST_SERVER: i32 = 150_000;

pub struct Setup<'a> {
    pub owner: &'a Address,
    pub master: &'a Key,
    /// A role that someone else has made and keeps the password of. By default, one is made.
    pub runtime_role: Option<&'a str>,
}

pub struct SetUp {
    pub runtime_role: String,
    pub runtime_url: String,
    pub is_distributed: bool,
}

impl Setup<'_> {
    /// Safe to repeat: on a database that is set up, it is [`Self::migrate`].
    pub fn init(&self) -> Result<SetUp> {
        self.persist(|db| self.apply(db, true, &[]))
    }

    /// Makes every function, policy and grant anew, unless all are as this release would make them.
    pub fn migrate(&self) -> Result<SetUp> {
        self.upgrade(&[])
    }

    /// The same, after the steps that the database has yet to take. From its commit on, the tickets of earlier
    /// releases are refused.
    pub fn upgrade(&self, steps: &[Step]) -> Result<SetUp> {
        self.persist(|db| self.apply(db, false, steps))
    }

    /// One transaction, which a failure rolls back by closing the connection. Requests queue behind whoever waits
    /// for a table's lock, so this waits only briefly each time.
    pub(super) fn persist<T>(&self, change: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        let attempt = || {
            let db = Connection::open(self.owner)?;
            let begin = "BEGIN; SET LOCAL search_path = pg_catalog;
                         SELECT pg_advisory_xact_lock(hashtext('bailiwick setup')); SET LOCAL lock_timeout = 500";
            db.script(PATIENCE, begin)?;
            change(&db).and_then(|answer| db.script(PATIENCE, "COMMIT").map(|()| answer))
        };
        for _ in 1..ATTEMPTS {
            match attempt() {
                Err(error) if error == locked() => std::thread::sleep(Duration::from_secs(1)),
                outcome => return outcome,
            }
        }
        attempt()
    }

    fn apply(&self, db: &Connection, may_create: bool, steps: &[Step]) -> Result<SetUp> {
        let server = "SELECT current_setting('server_version_num')::integer, current_database()::text,
                      EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')";
        let server = only(ask(db, sql(server))?)?;
        let (database, is_distributed): (String, bool) = (server.at(1)?, server.at(2)?);
        if server.at::<i32>(0)? < OLDEST_SERVER {
            return Err(Error::invalid("this needs PostgreSQL 15 or later"));
        }
        let mut about = match self.existing(db)? {
            Some(about) => about,
            None if may_create => self.create(db)?,
            None => return Err(not_set_up()),
        };
        if remaining(steps, about.format).is_empty() {
            format::admit(about.format)?;
        } else {
            db.script(PATIENCE, &upgrade_script(steps, about.format))?;
            // The steps may have changed any key.
            about.description.clear();
        }
        let last = only(ask(db, sql("SELECT runtime_role, made_with FROM bailiwick.secrets"))?)?;
        let keys = about.admit(self.master)?;
        let (role, password) = self.runtime_role(db, about.id, &keys, last.at(0)?)?;
        let script = script(&role, &database, is_distributed);
        let made_with = Hasher::default().add(&script).finish().0.to_vec();
        let survey = || {
            let answers = db.exchange(PATIENCE, &survey(&role))?;
            Result::Ok((lines(&answers[0])?, lines(&answers[1])?))
        };

        let is_current = about.is_sealed(&keys) && last.at::<&[u8]>(1)? == made_with;
        if !is_current || survey()? != (Vec::new(), about.description.clone()) {
            db.script(PATIENCE, &script)?;
            let (mut faults, description) = survey()?;
            // Without a key, rows may have come or stayed that must not, so it takes more than adding it again.
            let had = about.description.iter().filter(|line| line.starts_with("the key "));
            faults
                .extend(had.filter(|key| !description.contains(key)).map(|key| format!("{key} is missing")));
            if !faults.is_empty() {
                return Err(Error::conflict(format!("{}; nothing was changed", list(&faults))));
            }
            let note = sql(
                "UPDATE bailiwick.secrets SET (seal, description, runtime_role, made_with) = ($1, $2, $3, $4)",
            );
            let note = note.with(keys.seal(&description).0.to_vec()).with_all(description);
            ask(db, note.with(&*role).with(made_with))?;
        }
        let runtime_url = self.owner.url_for(&role, password.as_deref(), &database);
        Ok(SetUp { runtime_role: role, runtime_url, is_distributed })
    }

    pub(super) fn existing(&self, db: &Connection) -> Result<Option<About>> {
        let schema = "SELECT pg_has_role(nspowner, 'USAGE'), nspowner::regrole::text
                      FROM pg_namespace WHERE nspname = 'bailiwick'";
        let Some(schema) = ask(db, sql(schema))?.pop() else { return Ok(None) };
        let owner: &str = schema.at(1)?;
        if !schema.at(0)? {
            return Err(Error::forbidden(format!("this needs the URL of the schema's owner, {owner}")));
        }
        // What is made anew must keep its owner, even if a superuser runs this.
        db.script(PATIENCE, &format!("SET LOCAL ROLE {owner}"))?;
        if About::read(db, PATIENCE, "secrets")?.is_none() {
            // Its policy may be what has been lost. Row security is forced again before the commit.
            db.script(PATIENCE, "ALTER TABLE bailiwick.secrets NO FORCE ROW LEVEL SECURITY")?;
        }
        let about = About::read(db, PATIENCE, "secrets")?.ok_or_else(not_set_up)?;
        about.admit(self.master).map(|_| Some(about))
    }

    fn create(&self, db: &Connection) -> Result<About> {
        let (id, keys) = (Id::random(), DatabaseKeys::random());
        let [inner, outer] = keys.ticket_key().pads();
        db.script(PATIENCE, concat!(include_str!("sql/tables.sql"), "SET LOCAL search_path = pg_catalog"))?;
        let secrets = sql("INSERT INTO bailiwick.secrets VALUES ($1, $2, $3, $4, $5)")
            .with(&id.0[..])
            .with(FORMAT_VERSION.cast_signed())
            .with(keys.wrap(self.master, id)?)
            .with(inner)
            .with(outer);
        ask(db, secrets)?;
        About::read(db, PATIENCE, "secrets")?.ok_or_else(not_set_up)
    }

    /// The role, and its password if that is ours.
    pub(super) fn runtime_role(
        &self,
        db: &Connection,
        id: Id,
        keys: &DatabaseKeys,
        last: &str,
    ) -> Result<(String, Option<String>)> {
        let own = own_role(id);
        let role =
            self.runtime_role.or(Some(last).filter(|last| !last.is_empty())).unwrap_or(&own).to_owned();
        let exists = !ask(db, sql("SELECT FROM pg_roles WHERE rolname = $1").with(&*role))?.is_empty();
        // The password that is kept is that of the last role alone.
        if !is_own(&role, id) || (!last.is_empty() && role != last && (exists || role != own)) {
            return if exists {
                Ok((role, None))
            } else {
                Err(Error::invalid(format!("there is no role {role:?}")))
            };
        }
        let password = keys.password();
        if !exists {
            // Only the verifier is sent, since statements may be logged.
            let verifier = escape_literal(&scram_sha_256(password.as_bytes()));
            db.script(
                PATIENCE,
                &format!("CREATE ROLE {} LOGIN PASSWORD {verifier}", escape_identifier(&role)),
            )
            .map_err(|error| {
                let advice = "give the owner CREATEROLE, or create a role and name it with --runtime-role";
                Error::new(error.code, format!("the role {role:?} could not be made: {error}; {advice}"))
            })?;
        }
        Ok((role, Some(password)))
    }
}

/// Roles are shared by all databases of a server.
pub fn own_role(database: Id) -> String {
    format!("bailiwick_{:.12}", database.to_string())
}

pub fn is_own(role: &str, database: Id) -> bool {
    role.starts_with(&own_role(database))
}

pub fn ask(db: &Connection, statement: Statement) -> Result<Vec<tokio_postgres::Row>> {
    Ok(db.exchange(PATIENCE, &[statement])?.concat())
}

/// It leaves the tables without policies, which [`script`] makes anew.
fn upgrade_script(steps: &[Step], from: u32) -> String {
    let own = Vec::from_iter(remaining(steps, from).iter().map(|step| step.postgres)).join(";\n");
    let (unguard, clear) = (include_str!("sql/unguard.sql"), include_str!("sql/clear.sql"));
    format!("{unguard}{clear}{own};\nUPDATE bailiwick.secrets SET format = {}", format_after(steps))
}

pub fn grants(role: &str, database: &str) -> String {
    // In one pass, since a name could hold the other placeholder.
    let parts = include_str!("sql/grants.sql").split(":database");
    Vec::from_iter(parts.map(|part| part.replace(":runtime", &escape_identifier(role))))
        .join(&escape_identifier(database))
}

/// All but the tables.
fn script(role: &str, database: &str, is_distributed: bool) -> String {
    [
        include_str!("sql/clear.sql"),
        include_str!("sql/context.sql"),
        include_str!("sql/functions.sql"),
        if is_distributed { include_str!("sql/citus.sql") } else { "" },
        include_str!("sql/policies.sql"),
        &grants(role, database),
    ]
    .concat()
}
