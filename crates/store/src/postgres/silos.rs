//! Which database has a tenant.

use std::collections::HashMap;
use std::sync::Arc;

use bailiwick_model::{Result, TenantId};
use bailiwick_seal::Key;
use parking_lot::Mutex;
use tokio_postgres::Row;

use super::statement::{Columns, Statement, sql, unexpected};
use super::{Address, Context, Database, Pooling};

pub struct Databases {
    pub pool: Arc<Database>,
    /// By URL.
    silos: Mutex<HashMap<String, Arc<Database>>>,
    pooling: Pooling,
    pub master: Arc<Key>,
}

/// A silo's URL, or `None` for the pool.
pub type Place = Option<String>;

impl Databases {
    pub fn open(address: Address, pooling: Pooling, master: Arc<Key>) -> Result<Self> {
        let pool = Arc::new(Database::open(address, pooling, master.clone())?);
        Ok(Self { pool, silos: Mutex::default(), pooling, master })
    }

    pub fn run(&self, statement: Statement) -> Result<Vec<Row>> {
        self.pool.run(Context::Install, statement)
    }

    /// `None` unless the tenant is listed.
    pub fn home_of(&self, tenant: TenantId) -> Result<Option<Arc<Database>>> {
        self.place_of(tenant)?
            .filter(|(_, is_listed)| *is_listed)
            .map(|(place, _)| self.at(&place))
            .transpose()
    }

    /// Also of a tenant whose removal was cut short.
    pub fn last_home_of(&self, tenant: TenantId) -> Result<Arc<Database>> {
        self.at(&self.place_of(tenant)?.and_then(|(place, _)| place))
    }

    /// Looks for drift in the pool. A silo is looked at by its next request, so that its faults are its tenant's alone.
    pub fn check(&self) -> Result<()> {
        self.silos.lock().retain(|_, silo| {
            silo.doubt();
            Arc::strong_count(silo) > 1
        });
        self.pool.check()
    }

    /// With whether the tenant is listed.
    pub fn place_of(&self, tenant: TenantId) -> Result<Option<(Place, bool)>> {
        let select = sql("SELECT silo, wrapped_key IS NOT NULL FROM bailiwick.tenants WHERE id = $1");
        self.run(select.with(&tenant.0[..]))?.first().map(|row| self.place_in(tenant, row)).transpose()
    }

    /// For a row that begins with those two columns.
    pub fn place_in(&self, tenant: TenantId, row: &Row) -> Result<(Place, bool)> {
        let open =
            |sealed| String::from_utf8(self.master.open(&[b"silo", &tenant.0], sealed)?).map_err(unexpected);
        Ok((row.at::<Option<Vec<u8>>>(0)?.map(open).transpose()?, row.at(1)?))
    }

    /// Their URLs.
    pub fn all_silos(&self) -> Result<Vec<String>> {
        let select =
            "SELECT silo, true, id FROM bailiwick.tenants WHERE silo IS NOT NULL AND wrapped_key IS NOT NULL";
        let url = |row: &Row| self.place_in(TenantId(row.id(2)?), row).map(|(url, _)| url);
        self.run(sql(select))?.iter().filter_map(|row| url(row).transpose()).collect()
    }

    pub fn at(&self, place: &Place) -> Result<Arc<Database>> {
        let Some(url) = place else { return Ok(self.pool.clone()) };
        if let Some(open) = self.silos.lock().get(url) {
            return Ok(open.clone());
        }
        let silo = Arc::new(Database::open(Address::parse(url)?, self.pooling, self.master.clone())?);
        Ok(self.silos.lock().entry(url.clone()).or_insert(silo).clone())
    }
}
