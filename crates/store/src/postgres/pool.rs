//! A bounded number of connections to one database.

use std::time::{Duration, Instant};

use bailiwick_model::{Error, Result};
use parking_lot::{Condvar, Mutex};

use super::connection::Connection;
use super::failure::unavailable;
use super::{Address, Pooling};

/// A connection that has rested for longer is tried first, so that a restart of the database costs no request.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
const TRIAL: Duration = Duration::from_secs(2);
const CLOSED_AFTER: Duration = Duration::from_secs(60);

pub struct Pool {
    address: Mutex<Address>,
    pub pooling: Pooling,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// With when each was given back, the latest last.
    idle: Vec<(Connection, Instant)>,
    lent: usize,
    lent_for_long: usize,
}

/// How a connection will be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Briefly,
    /// By a request that may meanwhile need a second one, or wait for a thread that does. Such requests get only
    /// half of the pool, or they could wait for each other for ever.
    ForLong,
}

/// A connection, which goes back when dropped if it is still sound.
pub struct Lent {
    pool: std::sync::Arc<Pool>,
    connection: Option<Connection>,
    purpose: Use,
}

impl Pool {
    pub fn new(address: Address, pooling: Pooling) -> Self {
        Self { address: Mutex::new(address), pooling, state: Mutex::default(), freed: Condvar::new() }
    }

    pub fn lend(self: &std::sync::Arc<Self>, purpose: Use) -> Result<Lent> {
        let (size, mut state) = (self.pooling.connections, self.state.lock());
        let is_full = |state: &mut State| {
            state.lent >= size || (purpose == Use::ForLong && state.lent_for_long >= size / 2)
        };
        if self.freed.wait_while_for(&mut state, is_full, self.pooling.wait).timed_out() {
            return Err(unavailable("all of this node's connections are busy"));
        }
        state.lent += 1;
        state.lent_for_long += usize::from(purpose == Use::ForLong);
        let idle = state.idle.pop();
        drop(state);
        let mut lent = Lent { pool: self.clone(), connection: None, purpose };
        let works = |(connection, since): &(Connection, Instant)| {
            since.elapsed() < TRUSTED_FOR || connection.script(TRIAL, ";").is_ok()
        };
        lent.connection =
            Some(idle.filter(works).map_or_else(|| Connection::open(&self.address()), |(idle, _)| Ok(idle))?);
        Ok(lent)
    }

    fn address(&self) -> Address {
        self.address.lock().clone()
    }

    /// Has new connections use the URL as it is now.
    pub fn look_up_address(&self) {
        match self.address().look_up() {
            Ok(Some(new)) => *self.address.lock() = new,
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, "the database's URL could not be read again"),
        }
    }

    pub fn close_idle(&self) {
        self.state.lock().idle.retain(|(_, since)| since.elapsed() < CLOSED_AFTER);
    }
}

impl Lent {
    pub fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or_else(|| Error::internal("the connection was given back"))
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.lent -= 1;
        state.lent_for_long -= usize::from(self.purpose == Use::ForLong);
        match self.connection.take() {
            Some(connection) if connection.is_sound() => state.idle.push((connection, Instant::now())),
            // What ended one has most likely ended the others.
            _ => state.idle.clear(),
        }
        self.pool.freed.notify_all();
    }
}
