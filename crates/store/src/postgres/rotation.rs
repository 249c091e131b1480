//! What the database's owner does to replace the row-security key and the runtime role's login, under running nodes.

use bailiwick_model::{Error, Result};
use bailiwick_seal::Secret;
use postgres_protocol::escape::escape_identifier;

use super::connection::Connection;
use super::inspect::{About, lines, not_set_up};
use super::setup::{PATIENCE, ask, is_own, own_role};
use super::statement::{Columns, only, sql};
use super::ticket::DatabaseKeys;
use super::{Address, Postgres, SetUp, Setup};

impl Postgres {
    /// The roles that this process logs in to the pool and the silos with.
    pub fn logins(&self) -> Result<Vec<String>> {
        let mut logins = lines(&self.run(sql("SELECT session_user::text"))?)?;
        for silo in self.0.all_silos()? {
            logins.extend(Address::parse(&silo)?.config.get_user().map(String::from));
        }
        Ok(logins)
    }
}

impl Setup<'_> {
    /// A node's next ticket is refused, whereupon it fetches the new key and tries again.
    pub fn rotate_row_security(&self) -> Result<()> {
        self.alone(|db, about, keys| {
            let keys = DatabaseKeys { row_security: Secret::random(), ..keys };
            let [inner, outer] = keys.ticket_key().pads();
            let update = sql(
                "UPDATE bailiwick.secrets SET (wrapped_keys, inner_pad, outer_pad, seal) = ($1, $2, $3, $4)",
            )
            .with(keys.wrap(self.master, about.id)?)
            .with(inner)
            .with(outer)
            .with(keys.seal(&about.description).0.to_vec());
            ask(db, update).map(drop)
        })
    }

    /// Makes a new role the runtime role: the one that is named, or else one of our own. Earlier ones go on working.
    pub fn add_login(&self) -> Result<SetUp> {
        self.alone(|db, about, keys| {
            let keys = DatabaseKeys { password: Secret::random(), ..keys };
            let own = format!("{}_{:.8}", own_role(about.id), keys.password.id().to_string());
            let (role, password) = self.runtime_role(db, about.id, &keys, &own)?;
            let database: String = only(ask(db, sql("SELECT current_database()::text"))?)?.at(0)?;
            db.script(PATIENCE, &super::setup::grants(&role, &database))?;
            let faults = super::inspect::drift(db, PATIENCE, &role, &about.description)?;
            if !faults.is_empty() {
                return Err(Error::conflict(format!(
                    "{}; nothing was changed",
                    super::inspect::list(&faults)
                )));
            }
            let note = sql("UPDATE bailiwick.secrets SET (wrapped_keys, runtime_role) = ($1, $2)");
            ask(db, note.with(keys.wrap(self.master, about.id)?).with(&*role))?;
            let runtime_url = self.owner.url_for(&role, password.as_deref(), &database);
            Ok(SetUp { runtime_role: role, runtime_url, is_distributed: false })
        })
    }

    /// Takes all rights from every earlier runtime role, also in sessions that are open. Returns their names.
    /// Refuses if one of them is `in_use`.
    pub fn retire_logins(&self, in_use: &[String]) -> Result<Vec<String>> {
        self.alone(|db, about, _| {
            let earlier = "SELECT DISTINCT rolname::text FROM pg_namespace, aclexplode(nspacl), pg_roles r, bailiwick.secrets
                WHERE nspname = 'bailiwick' AND r.oid = grantee AND grantee <> nspowner AND rolname <> runtime_role";
            let roles = lines(&ask(db, sql(earlier))?)?;
            if let Some(role) = roles.iter().find(|role| in_use.contains(role)) {
                return Err(Error::conflict(format!(
                    "the login {role:?} is still in use; put the new URL in BAILIWICK_DATABASE first, \
                     or give it to `tenant move` if it is a silo's"
                )));
            }
            for role in &roles {
                let name = escape_identifier(role);
                let revoke = ["ALL TABLES IN SCHEMA", "ALL FUNCTIONS IN SCHEMA", "SCHEMA"]
                    .map(|what| format!("REVOKE ALL ON {what} bailiwick FROM {name};"));
                db.script(PATIENCE, &revoke.concat())?;
                if is_own(role, about.id) {
                    db.script(PATIENCE, &format!("ALTER ROLE {name} NOLOGIN PASSWORD NULL"))?;
                }
            }
            Ok(roles)
        })
    }

    /// Every transaction of a node reads `secrets` first. So under this lock none is halfway, and any that is
    /// refused afterwards has done nothing yet.
    fn alone<T>(&self, change: impl Fn(&Connection, &About, DatabaseKeys) -> Result<T>) -> Result<T> {
        self.persist(|db| {
            self.existing(db)?.ok_or_else(not_set_up)?;
            db.script(PATIENCE, "LOCK TABLE bailiwick.secrets")?;
            let about = About::read(db, PATIENCE, "secrets")?.ok_or_else(not_set_up)?;
            let keys = about.admit(self.master)?;
            if !about.is_sealed(&keys) {
                return Err(Error::conflict(
                    "the record of how it was set up has been altered; run `db migrate`",
                ));
            }
            change(db, &about, keys)
        })
    }
}
