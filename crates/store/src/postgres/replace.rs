//! Putting another install in the place of all that a pool holds.

use std::time::Duration;

use bailiwick_model::{Error, Result, TenantId, Time};

use super::statement::{Columns, only, sql};
use super::tenant::DESTROY;
use super::{Context, Postgres, PostgresTenant, enlisting, transfer};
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

    /// In one transaction. Every tenant of `from` comes to the pool, and the silos are emptied afterwards. The
    /// inner result is of that.
    pub fn replace_all(&self, from: &dyn Store, now: Time) -> Result<Result<()>> {
        let (pool, old, new) = (&self.0.pool, self.tenants()?, from.tenants()?);
        let mut siloed = Vec::new();
        for row in &old {
            siloed.extend(
                self.0.place_of(row.tenant.id)?.and_then(|(silo, _)| silo).map(|url| (&row.tenant, url)),
            );
        }
        self.refuse_if_in_use()?;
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
        // Tokens from before a tenant's removal stay refused, and those of a tenant that stays go on.
        let unlist = sql("UPDATE bailiwick.tenants SET wrapped_key = NULL, silo = NULL,
                              removed_at = CASE WHEN id = ANY($1) THEN removed_at ELSE $2 END
                          WHERE wrapped_key IS NOT NULL");
        let settings = from.settings("")?;
        let mut last = vec![
            pool.enter(Context::Install),
            unlist.with_all(new.iter().map(|row| &row.tenant.id.0[..])).with(now.micros()),
            sql("DELETE FROM bailiwick.settings"),
        ];
        let insert = "INSERT INTO bailiwick.settings VALUES ($1, $2)";
        last.extend(settings.iter().map(|(name, value)| sql(insert).with(&**name).with(&**value)));
        last.extend(new.iter().flat_map(enlisting));
        transaction.commit(last)?;

        let emptied = siloed.into_iter().map(|(tenant, url)| {
            self.0.at(&Some(url)).and_then(|silo| PostgresTenant::within(silo, tenant.id).destroy()).map_err(|error| {
                let name = tenant.name.as_deref().unwrap_or_default();
                error.reworded(format!("all is restored, but drop the former silo of {name:?}, which could not be emptied: {error}"))
            })
        });
        Ok(Vec::from_iter(emptied).into_iter().collect())
    }
}
