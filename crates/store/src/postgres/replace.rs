//! Putting another install in the place of all that a pool holds.

use std::time::Duration;

use bailiwick_model::{Error, Name, Result, TenantId, Time};

use super::statement::{Columns, only, sql};
use super::tenant::DESTROY;
use super::{Context, Postgres, enlisting, name_bytes, transfer};
use crate::{Layer, State, Store};

/// A connection that has just been closed takes a moment to go.
const LOOKS: usize = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

impl Postgres {
    /// Fails while anything else is connected as a server would be. This store must not have been used by two
    /// threads at once, since it would then have a second connection itself.
    pub fn refuse_if_in_use(&self) -> Result<()> {
        let others = "SELECT count(*), coalesce(string_agg(DISTINCT coalesce(host(client_addr), 'its own machine'), ', '), '')
            FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename = current_user";
        let mut from = String::new();
        for _ in 0..LOOKS {
            let found = only(self.run(sql(others))?)?;
            if found.count(0)? == 0 {
                return Ok(());
            }
            from = found.at(1)?;
            std::thread::sleep(BETWEEN_LOOKS);
        }
        Err(Error::conflict(format!(
            "the database is in use, from {from}; stop the servers first, and have a pooler close its connections"
        )))
    }

    /// In one transaction. Every tenant of `from` comes to the pool. Returns the tenants that had silos, which are
    /// left as they are: this pool may be a copy of one that still uses them.
    pub fn replace_all(&self, from: &dyn Store, may_hold_data: bool, now: Time) -> Result<Vec<Name>> {
        self.refuse_if_in_use()?;
        let (pool, old, new) = (&self.0.pool, self.tenants()?, from.tenants()?);
        if !may_hold_data && !old.is_empty() {
            return Err(Error::conflict(
                "the database has been given data since the restore began; give --force to replace it",
            ));
        }
        let mut siloed = Vec::new();
        for row in &old {
            if self.is_siloed(row.tenant.id)? {
                siloed.extend(row.tenant.name.clone());
            }
        }
        let transaction = pool.write(Context::Keeper(TenantId::GLOBAL))?;
        for row in old.iter().chain(&new) {
            transaction.exchange(vec![pool.enter(Context::Keeper(row.tenant.id)), sql(DESTROY)])?;
        }
        for row in &new {
            let (id, source) = (row.tenant.id, from.open(row.tenant.id));
            let (tenant, enter) = (self.in_pool(id), || pool.enter(Context::Keeper(id)));
            transaction.exchange([enter()].into_iter().chain(tenant.first_rows(State::Open)).collect())?;
            for layer in [Layer::Data, Layer::Trail] {
                source.dump(layer, &mut |piece| {
                    transaction.exchange(transfer::loading(&tenant, &piece)).map(drop)
                })?;
            }
        }
        // Tokens from before a tenant's removal stay refused.
        let unlist = sql("UPDATE bailiwick.tenants SET wrapped_key = NULL, silo = NULL, removed_at = $1
                          WHERE wrapped_key IS NOT NULL");
        let settings = from.settings("")?;
        let mut last = vec![
            pool.enter(Context::Install),
            unlist.with(now.micros()),
            sql("DELETE FROM bailiwick.settings"),
        ];
        let insert = "INSERT INTO bailiwick.settings VALUES ($1, $2)";
        last.extend(settings.iter().map(|(name, value)| sql(insert).with(&**name).with(&**value)));
        last.extend(new.iter().flat_map(enlisting));
        // Whoever had the name meanwhile, the restored tenant's own tokens and keys must work.
        last.extend(new.iter().map(|row| {
            sql("UPDATE bailiwick.tenants SET removed_at = $2 WHERE name = $1")
                .with(name_bytes(row.tenant.name.as_ref()))
                .with(row.succeeds.map(Time::micros))
        }));
        transaction.commit(last).map(|_| siloed)
    }
}
