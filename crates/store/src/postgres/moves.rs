//! Moving a tenant between the pool and a silo.
//!
//! Whoever begins or ends a move gets a turn from the pool, and each database refuses what is sent in an earlier turn
//! than the latest that it has seen. So a command that stalls, and wakes after another has taken over, harms nothing.

use std::sync::Arc;

use bailiwick_model::{Error, Result, TenantId};
use bailiwick_seal::Key;

use super::failure::overtaken;
use super::silos::Place;
use super::statement::{Columns, sql, unexpected};
use super::{Address, Context, Database, Postgres, PostgresTenant};
use crate::{Layer, State, TenantStore, hand_over, tenant_gone};

struct Turn {
    tenant: TenantId,
    number: i64,
    /// `None` once the tenant is removed.
    home: Option<Place>,
    /// Of a move that has not been ended.
    ends: Vec<Place>,
}

impl Turn {
    fn at(&self, database: &Arc<Database>) -> PostgresTenant {
        PostgresTenant::in_turn(database.clone(), self.tenant, self.number)
    }
}

impl Postgres {
    /// Moves a tenant to a silo, or, given the pool's address, back. Nodes follow by themselves. Given another URL
    /// of the silo that it is in, it only has them use that.
    pub fn move_tenant(&self, tenant: TenantId, to: &Address) -> Result<()> {
        let (target, there) = self.destination(tenant, to)?;
        let turn = self.take_turn(tenant, None)?;
        self.settle(&turn)?;
        let here = turn.home.clone().ok_or_else(tenant_gone)?;
        let source = self.0.at(&here)?;
        if here == there {
            return Ok(());
        } else if source.id == target.id {
            // A copy of a database has its id, but not what has just been written to it.
            let is_same = turn.at(&target).change(true, []);
            is_same.map_err(|_| {
                Error::conflict("that is a copy of the tenant's silo; give a database of its own `db init`")
            })?;
            return self.switch(&turn, &there);
        }
        let ends = serde_json::to_vec(&[&here, &there]).map_err(Error::internal)?;
        self.note(&turn, Some(self.0.master.seal(&[b"move", &tenant.0], ends)?))?;
        let copy = turn.at(&target);
        let copied = copy.make_way().and_then(|()| hand_over(&turn.at(&source), &copy));
        // If this has been overtaken, nobody else may know of the copy.
        let moved = copied.inspect_err(|_| _ = copy.destroy()).and_then(|()| self.switch(&turn, &there));
        moved.and(self.take_turn(tenant, Some(turn.number)).and_then(|last| self.settle(&last)))
    }

    /// Has nodes use what is at another URL as it is, for a silo whose own no longer answers. All of it must
    /// open with `key`, which a copy from the other side of a rotation does not.
    pub fn replace_silo(&self, tenant: TenantId, with: &Address, key: Option<&Key>) -> Result<()> {
        let ((target, there), turn) = (self.destination(tenant, with)?, self.take_turn(tenant, None)?);
        if there.is_none() || !matches!(turn.home, Some(Some(_))) || !turn.ends.is_empty() {
            return Err(Error::conflict("only a silo can be replaced, by a silo, and not during a move"));
        }
        let copy = turn.at(&target);
        let opens = |key| {
            [Layer::Data, Layer::Trail]
                .into_iter()
                .try_for_each(|layer| copy.reseal(layer, key, &mut |_| Ok(())))
        };
        copy.head()
            .and_then(|_| key.map_or(Ok(()), opens))
            .map_err(|error| Error::conflict(format!("that database cannot serve the tenant: {error}")))?;
        // Nodes that can still reach the old one must leave it.
        let old = self.0.at(&turn.home.clone().flatten()).ok().map(|old| turn.at(&old));
        let was_closed = old.is_some_and(|old| old.set_state(State::Closed).is_ok());
        let opened = if was_closed { turn.at(&target).set_state(State::Open) } else { Ok(()) };
        opened.and_then(|()| self.switch(&turn, &there))
    }

    /// Ends any move of a tenant: opens it where it is listed, and destroys what is at the other end.
    pub fn settle_move(&self, tenant: TenantId) -> Result<()> {
        let turn = self.take_turn(tenant, None)?;
        if turn.home.is_none() && turn.ends.is_empty() { Ok(()) } else { self.settle(&turn) }
    }

    pub fn is_siloed(&self, tenant: TenantId) -> Result<bool> {
        Ok(self.0.place_of(tenant)?.is_some_and(|(place, _)| place.is_some()))
    }

    fn destination(&self, tenant: TenantId, address: &Address) -> Result<(Arc<Database>, Place)> {
        let url = Some(address.url().to_owned());
        let database = self.0.at(&url)?;
        if database.id == self.0.pool.id {
            return Ok((self.0.pool.clone(), None));
        }
        claim(&database, tenant)?;
        // It may have been set up before the master key was rotated.
        super::reseal::rewrap(&database, &self.0.master).map(|()| (database, url))
    }

    /// With `after`, only if no other has had a turn since. The clock keeps turns rising through a rollback.
    fn take_turn(&self, tenant: TenantId, after: Option<i64>) -> Result<Turn> {
        let take = sql("UPDATE bailiwick.tenants SET turn = greatest(turn + 1, (date_part('epoch', now()) * 1000)::bigint)
            WHERE id = $1 AND turn = coalesce($2, turn) RETURNING silo, wrapped_key IS NOT NULL, turn, moving");
        let row = self.run(take.with(&tenant.0[..]).with(after))?.pop().ok_or_else(overtaken)?;
        let ((place, is_listed), sealed) = (self.0.place_in(tenant, &row)?, row.at::<Option<Vec<u8>>>(3)?);
        let open = |sealed| {
            serde_json::from_slice(&self.0.master.open(&[b"move", &tenant.0], sealed)?).map_err(unexpected)
        };
        let ends = sealed.map(open).transpose()?.unwrap_or_default();
        Ok(Turn { tenant, number: row.at(2)?, home: is_listed.then_some(place), ends })
    }

    fn settle(&self, turn: &Turn) -> Result<()> {
        let home = turn.home.as_ref().map(|home| self.0.at(home)).transpose()?;
        home.iter().try_for_each(|home| turn.at(home).set_state(State::Open))?;
        for end in turn.ends.iter().filter(|end| Some(*end) != turn.home.as_ref()) {
            self.0.at(end).and_then(|end| turn.at(&end).destroy()).map_err(|error| {
                let advice = "run `tenant move --cancel` once it answers";
                Error::new(
                    error.code,
                    format!("the tenant is open, but a copy remains in another database: {error}; {advice}"),
                )
            })?;
        }
        self.note(turn, None)
    }

    fn note(&self, turn: &Turn, ends: Option<Vec<u8>>) -> Result<()> {
        self.set(
            "UPDATE bailiwick.tenants SET moving = $3 WHERE id = $1 AND turn = $2 RETURNING 1",
            turn,
            ends,
        )
    }

    fn switch(&self, turn: &Turn, to: &Place) -> Result<()> {
        let silo =
            to.clone().map(|url| self.0.master.seal(&[b"silo", &turn.tenant.0], url.into())).transpose()?;
        let switch = "UPDATE bailiwick.tenants SET silo = $3 WHERE id = $1 AND turn = $2 AND wrapped_key IS NOT NULL RETURNING 1";
        self.set(switch, turn, silo)
    }

    fn set(&self, update: &str, turn: &Turn, value: Option<Vec<u8>>) -> Result<()> {
        self.run(sql(update).with(&turn.tenant.0[..]).with(turn.number).with(value))?
            .pop()
            .map(drop)
            .ok_or_else(overtaken)
    }
}

/// Marks a database as one tenant's for good, unless it is a pool or another's. No pool can then start on it.
fn claim(silo: &Database, tenant: TenantId) -> Result<()> {
    let mark = sql(
        "INSERT INTO bailiwick.settings SELECT 'silo', $1 WHERE NOT EXISTS (SELECT FROM bailiwick.settings)
                    ON CONFLICT DO NOTHING",
    );
    let read = sql("SELECT FROM bailiwick.settings WHERE name = 'silo' AND value = $1");
    let statements = [mark, read].map(|statement| statement.with(&tenant.0[..]));
    if silo.write(Context::Install)?.commit(statements.into())?.concat().is_empty() {
        return Err(Error::conflict(
            "that database is another install's, or another tenant's; set up a new one",
        ));
    }
    Ok(())
}
