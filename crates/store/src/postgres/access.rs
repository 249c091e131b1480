//! What a node needs to be let in to a database: a login, and the key that signs its tickets. The owner may replace
//! either at any time.

use std::fmt;
use std::sync::Arc;

use bailiwick_model::Result;
use bailiwick_seal::Key;
use bytes::BytesMut;
use parking_lot::RwLock;
use tokio_postgres::types::{IsNull, ToSql, Type, accepts, to_sql_checked};

use super::failure::is_refusal;
use super::inspect::{About, not_set_up};
use super::pool::{Lent, Pool, Use};
use super::statement::Parameter;
use super::ticket::{Context, TicketKey};

/// A refusal may be of the login, then of a connection that was in use meanwhile, and then of the ticket.
const RENEWALS: usize = 3;

pub struct Access {
    pub pool: Arc<Pool>,
    pub master: Arc<Key>,
    pub key: RwLock<TicketKey>,
}

/// A parameter that is signed whenever it is sent, so that a statement can be sent again under a new key.
pub struct Ticket(Arc<Access>, Context);

impl Access {
    pub fn ticket(self: &Arc<Self>, context: Context) -> Ticket {
        Ticket(self.clone(), context)
    }

    /// Runs the start of a transaction, and again with the login and the key as they are now if it is refused.
    pub fn persist<T>(&self, mut start: impl FnMut() -> Result<T>) -> Result<T> {
        for _ in 0..RENEWALS {
            match start() {
                Err(error) if is_refusal(&error) => self.renew(),
                outcome => return outcome,
            }
        }
        start().inspect_err(|error| tracing::error!(%error, "the database refused a statement"))
    }

    fn renew(&self) {
        self.pool.look_up_address();
        let fetch = |lent: Lent| {
            let about = About::read(lent.connection()?, self.pool.pooling.timeout, "about()")?;
            about.ok_or_else(not_set_up)?.admit(&self.master)
        };
        match self.pool.lend(Use::Briefly).and_then(fetch) {
            Ok(keys) => *self.key.write() = keys.ticket_key(),
            Err(error) => tracing::debug!(%error, "the database's key could not be fetched again"),
        }
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}

impl ToSql for Ticket {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.extend_from_slice(&self.0.key.read().ticket(self.1));
        Ok(IsNull::No)
    }

    accepts!(BYTEA);
    to_sql_checked!();
}

impl Parameter for Ticket {
    const TYPE: Type = Type::BYTEA;
    const ARRAY: Type = Type::BYTEA_ARRAY;
}
