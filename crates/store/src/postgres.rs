//! PostgreSQL. The *pool* is the database that has the settings, the list of tenants, and by default their data.
//! A *silo* is another with the same schema, which has the data of one tenant. `sql/` holds the schema.

mod access;
mod address;
mod commit;
mod connection;
mod database;
mod failure;
mod inspect;
mod lanes;
mod moves;
mod pool;
mod replace;
mod reseal;
mod rotation;
#[cfg(feature = "scratch")]
pub mod scratch;
mod setup;
mod silos;
mod snapshot;
mod statement;
mod tenant;
mod ticket;
mod trail;
mod transfer;

use std::sync::Arc;
use std::time::Duration;

pub use address::Address;
use bailiwick_model::{Error, Name, Result, TenantId, Time};
use bailiwick_seal::Key;
use database::Database;
pub use setup::{SetUp, Setup};
use silos::Databases;
use statement::{Columns, Statement, sql};
use tenant::PostgresTenant;
pub use ticket::{Context, DatabaseKeys, TicketKey};
use tokio_postgres::Row;

use crate::{NewTenantRow, State, Store, TenantRow, TenantStore};

/// For each database.
#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    pub connections: usize,
    /// For a free connection.
    pub wait: Duration,
    /// For an answer.
    pub timeout: Duration,
}

pub struct Postgres(Arc<Databases>);

macro_rules! select_tenants {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, wrapped_key, created_at, removed_at FROM bailiwick.tenants WHERE wrapped_key IS NOT NULL ",
            $rest
        )
    };
}

impl Postgres {
    /// Refuses a database that is not set up for this release and this key, or that has drifted.
    pub fn open(address: Address, pooling: Pooling, master: Arc<Key>) -> Result<Self> {
        let store = Self(Arc::new(Databases::open(address, pooling, master)?));
        match store.setting("silo")? {
            Some(_) => Err(Error::conflict("this database is one tenant's silo; give the URL of its pool")),
            None => Ok(store),
        }
    }

    /// Of the pool.
    pub fn id(&self) -> bailiwick_model::Id {
        self.0.pool.id
    }

    fn run(&self, statement: Statement) -> Result<Vec<Row>> {
        self.0.run(statement)
    }

    fn select_tenants(&self, statement: Statement) -> Result<Vec<TenantRow>> {
        let read = |row: &Row| {
            let tenant = NewTenantRow {
                id: TenantId(row.id(0)?),
                name: str::from_utf8(row.at(1)?).map_err(statement::unexpected)?.parse().ok(),
                wrapped_key: row.at(2)?,
                created_at: Time::from_micros(row.at(3)?),
            };
            Ok(TenantRow { tenant, succeeds: row.at::<Option<i64>>(4)?.map(Time::from_micros) })
        };
        self.run(statement)?.iter().map(read).collect()
    }

    fn in_pool(&self, tenant: TenantId) -> PostgresTenant {
        PostgresTenant::within(self.0.pool.clone(), tenant)
    }
}

fn name_bytes(name: Option<&Name>) -> &[u8] {
    name.map_or(&[], |name| name.as_bytes())
}

/// Neither gives a row if the name is taken.
fn enlisting(TenantRow { tenant, succeeds }: &TenantRow) -> [Statement<'_>; 2] {
    // Two first runs at once both list the global corpus, whose id is fixed, so either key may conflict.
    [
        "INSERT INTO bailiwick.tenants VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING 1",
        "UPDATE bailiwick.tenants SET id = $2, wrapped_key = $3, created_at = $4,
                 removed_at = greatest(removed_at, $5), silo = NULL, moving = NULL
             WHERE name = $1 AND wrapped_key IS NULL RETURNING 1",
    ]
    .map(|text| {
        sql(text)
            .with(name_bytes(tenant.name.as_ref()))
            .with(&tenant.id.0[..])
            .with(&*tenant.wrapped_key)
            .with(tenant.created_at.micros())
            .with(succeeds.map(Time::micros))
    })
}

impl Store for Postgres {
    fn kind(&self) -> Name {
        Name::literal("postgres")
    }

    fn settings(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        // A range, since no other way to say "starts with" may use an index under row security.
        let select = sql("SELECT name, value FROM bailiwick.settings
                          WHERE name >= $1 AND name < $2 AND starts_with(name, $1) ORDER BY name");
        let rows = self.run(select.with(prefix).with(format!("{prefix}\x7f")))?;
        rows.iter().map(|row| Ok((row.at(0)?, row.at(1)?))).collect()
    }

    fn swap_setting(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        let statement = sql(match (expected, new) {
            (None, None) => "SELECT WHERE NOT EXISTS (SELECT FROM bailiwick.settings WHERE name = $1)",
            (None, Some(_)) => {
                "INSERT INTO bailiwick.settings VALUES ($1, $3) ON CONFLICT DO NOTHING RETURNING 1"
            }
            (Some(_), None) => "DELETE FROM bailiwick.settings WHERE name = $1 AND value = $2 RETURNING 1",
            (Some(_), Some(_)) => {
                "UPDATE bailiwick.settings SET value = $3 WHERE name = $1 AND value = $2 RETURNING 1"
            }
        });
        Ok(!self.run(statement.with(name).with(expected).with(new))?.is_empty())
    }

    fn tenants(&self) -> Result<Vec<TenantRow>> {
        self.select_tenants(sql(select_tenants!("ORDER BY created_at, name")))
    }

    fn tenant(&self, name: Option<&Name>) -> Result<Option<TenantRow>> {
        Ok(self.select_tenants(sql(select_tenants!("AND name = $1")).with(name_bytes(name)))?.pop())
    }

    fn create_tenant(&self, tenant: &NewTenantRow) -> Result<bool> {
        if self.tenant(tenant.name.as_ref())?.is_some() {
            return Ok(false);
        }
        // The data's place comes first: a crash between the two steps leaves three rows, not a broken tenant.
        self.in_pool(tenant.id).create()?;
        self.enlist(&TenantRow { tenant: tenant.clone(), succeeds: None })
    }

    fn receive(&self, tenant: TenantId) -> Result<Arc<dyn TenantStore>> {
        if self.0.home_of(tenant)?.is_some() {
            return Err(crate::already_here());
        }
        let handle = self.in_pool(tenant);
        handle.make_way().map(|()| Arc::new(handle) as _)
    }

    fn enlist(&self, row: &TenantRow) -> Result<bool> {
        Ok(!self.0.pool.write(Context::Install)?.commit(enlisting(row).into())?.concat().is_empty())
    }

    fn swap_key(&self, tenant: TenantId, expected: &[u8], new: &[u8]) -> Result<bool> {
        let swap =
            "UPDATE bailiwick.tenants SET wrapped_key = $3 WHERE id = $1 AND wrapped_key = $2 RETURNING 1";
        Ok(!self.run(sql(swap).with(&tenant.0[..]).with(expected).with(new))?.is_empty())
    }

    fn reseal(&self) -> Result<()> {
        self.reseal_own()
    }

    fn remove_tenant(&self, tenant: TenantId, at: Time) -> Result<()> {
        let handle = PostgresTenant::within(self.0.last_home_of(tenant)?, tenant);
        handle.set_state(State::Removed)?;
        let unlist = sql("UPDATE bailiwick.tenants SET wrapped_key = NULL, removed_at = $2
                          WHERE id = $1 AND wrapped_key IS NOT NULL");
        self.run(unlist.with(&tenant.0[..]).with(at.micros()))?;
        handle.destroy()?;
        if let Err(error) = self.settle_move(tenant) {
            tracing::warn!(%error, "a part of a deleted tenant may remain, without its key");
        }
        self.run(sql("UPDATE bailiwick.tenants SET silo = NULL WHERE id = $1").with(&tenant.0[..])).map(drop)
    }

    fn scrub(&self) -> Result<()> {
        Ok(())
    }

    fn beyond_scrubbing(&self) -> &'static [&'static str] {
        &[
            "PostgreSQL's dead rows and the free space in its pages, until that is used again. Content there is sealed.",
            "PostgreSQL's write-ahead log, planner statistics, replicas and backups. Content there is sealed.",
        ]
    }

    fn open(&self, tenant: TenantId) -> Arc<dyn TenantStore> {
        Arc::new(PostgresTenant::listed(self.0.clone(), tenant))
    }

    fn check(&self) -> Result<()> {
        self.0.check()
    }
}
