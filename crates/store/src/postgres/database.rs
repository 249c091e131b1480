//! One database, as the runtime role sees it. Every statement runs in a transaction with a context.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use bailiwick_model::{Error, Id, Result};
use bailiwick_seal::Key;
use parking_lot::{Mutex, RwLock};
use tokio_postgres::Row;

use super::access::{Access, Ticket};
use super::failure::unavailable;
use super::inspect::inspect;
use super::pool::{Lent, Pool, Use};
use super::statement::{Statement, only, sql, unexpected};
use super::ticket::Context;
use super::{Address, Pooling};

pub struct Database {
    /// Random, since many URLs can lead to one database.
    pub id: Id,
    access: Arc<Access>,
    pool: Arc<Pool>,
    standing: Mutex<Standing>,
    inspecting: Mutex<()>,
}

/// For a statement that goes through all of a tenant's rows.
const LONG_PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Sound,
    /// It is inspected before its next statement.
    Doubted,
    /// Every statement is refused.
    Drifted,
}

/// Rolls back when dropped.
pub struct Transaction {
    access: Arc<Access>,
    purpose: Use,
    /// `None` after a refusal.
    lent: RefCell<Option<Lent>>,
    pub patience: Duration,
    /// What begins it, until that is sent along with the first statements.
    opening: Cell<Vec<Statement<'static>>>,
    is_open: Cell<bool>,
}

impl Database {
    /// Refuses a database that is not set up for this release and this key, or that has drifted.
    pub fn open(address: Address, pooling: Pooling, master: Arc<Key>) -> Result<Self> {
        let pool = Arc::new(Pool::new(address, pooling));
        let (id, keys) = inspect(pool.lend(Use::Briefly)?.connection()?, pooling.timeout, &master)??;
        let (standing, inspecting) = (Mutex::new(Standing::Sound), Mutex::default());
        let access = Arc::new(Access { pool: pool.clone(), master, key: RwLock::new(keys.ticket_key()) });
        Ok(Self { id, access, pool, standing, inspecting })
    }

    /// Looks for drift again. If that cannot be done now, nothing else is done before it.
    pub fn check(&self) -> Result<()> {
        self.pool.close_idle();
        let finding = self.access.persist(|| {
            inspect(
                self.pool.lend(Use::Briefly)?.connection()?,
                self.pool.pooling.timeout,
                &self.access.master,
            )
        });
        let finding = finding.map(|finding| finding.map(|(id, _)| id));
        *self.standing.lock() = match finding {
            Ok(Ok(id)) if id == self.id => Standing::Sound,
            Ok(_) => Standing::Drifted,
            Err(_) => Standing::Doubted,
        };
        (finding?? == self.id)
            .then_some(())
            .ok_or_else(|| unavailable("it was set up anew; restart this server"))
    }

    /// Has it checked before it is next used.
    pub fn doubt(&self) {
        self.pool.close_idle();
        *self.standing.lock() = Standing::Doubted;
    }

    pub fn ticket(&self, context: Context) -> Ticket {
        self.access.ticket(context)
    }

    pub fn enter(&self, context: Context) -> Statement<'static> {
        sql("SELECT bailiwick.enter($1)").with(self.ticket(context))
    }

    /// For a transaction that sees one moment, and changes nothing.
    pub fn read(&self, context: Context, purpose: Use) -> Result<Transaction> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", context, purpose)
    }

    /// For one in which each statement sees what was committed before it.
    pub fn write(&self, context: Context) -> Result<Transaction> {
        self.begin("BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE", context, Use::Briefly)
    }

    /// A whole transaction, in one round trip.
    pub fn run(&self, context: Context, statement: Statement) -> Result<Vec<Row>> {
        Ok(self.write(context)?.commit(vec![statement])?.pop().unwrap_or_default())
    }

    /// A function that takes a ticket of its own, and gives one row.
    pub fn call(&self, statement: Statement) -> Result<Row> {
        let (statements, timeout) = ([statement], self.pool.pooling.timeout);
        self.admit()?;
        let answers = self
            .access
            .persist(|| self.pool.lend(Use::Briefly)?.connection()?.exchange(timeout, &statements))?;
        only(answers.into_iter().next().unwrap_or_default())
    }

    fn begin(&self, begin: &'static str, context: Context, purpose: Use) -> Result<Transaction> {
        // Whatever the database's defaults are: plans go by the keys, a commit is durable, and a statement that
        // nobody waits for any more ends.
        let settings = sql("SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
                pg_catalog.set_config('enable_seqscan', 'off', true), pg_catalog.set_config('jit', 'off', true),
                pg_catalog.set_config('synchronous_commit',
                    pg_catalog.replace(pg_catalog.current_setting('synchronous_commit'), 'off', 'on'), true),
                pg_catalog.set_config('statement_timeout', $1, true), bailiwick.enter($2)");
        let patience =
            if let Context::Keeper(_) = context { LONG_PATIENCE } else { self.pool.pooling.timeout };
        let settings = settings.with(patience.as_millis().to_string());
        self.admit()?;
        Ok(Transaction {
            access: self.access.clone(),
            purpose,
            lent: RefCell::new(Some(self.access.persist(|| self.pool.lend(purpose))?)),
            patience,
            opening: Cell::new(vec![sql(begin), settings.with(self.ticket(context))]),
            is_open: Cell::new(false),
        })
    }

    fn admit(&self) -> Result<()> {
        let standing = || *self.standing.lock();
        if standing() == Standing::Doubted {
            let _alone = self
                .inspecting
                .try_lock_for(self.pool.pooling.wait)
                .ok_or_else(|| unavailable("it is being checked"))?;
            match (standing() == Standing::Doubted).then(|| self.check()) {
                Some(Err(error)) if standing() == Standing::Doubted => return Err(error),
                Some(Err(error)) => tracing::error!(%error, "the database failed its check"),
                _ => {}
            }
        }
        // The log has the cause. This answer may go to anyone.
        if standing() == Standing::Drifted {
            return Err(Error::unavailable(
                "the database is no longer as `db init` set it up; see the server's log",
            ));
        }
        Ok(())
    }
}

impl Transaction {
    /// The rows of each statement, in one round trip.
    pub fn exchange(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let mut all: Vec<Statement> = self.opening.take();
        let opening = all.len();
        all.extend(statements);
        self.is_open.set(true);
        let mut lent = self.lent.borrow_mut();
        if opening == 0 {
            let lent = lent.as_ref().ok_or_else(|| unavailable("the transaction has failed"))?;
            return lent.connection()?.exchange(self.patience, &all);
        }
        let mut answers = self.access.persist(|| {
            let own = lent.take().map_or_else(|| self.access.pool.lend(self.purpose), Ok)?;
            let answers = own.connection()?.exchange(self.patience, &all)?;
            *lent = Some(own);
            Ok(answers)
        })?;
        Ok(answers.split_off(opening))
    }

    /// For one that locks a tenant, which a node that freezes must not keep locked.
    pub fn limit_idling(&self) -> Statement<'static> {
        sql("SELECT set_config('idle_in_transaction_session_timeout', $1, true)")
            .with(self.patience.as_millis().to_string())
    }

    pub fn each<const N: usize>(&self, statements: [Statement; N]) -> Result<[Vec<Row>; N]> {
        self.exchange(statements.into())?.try_into().map_err(|_| unexpected("an answer is missing"))
    }

    pub fn rows(&self, statement: Statement) -> Result<Vec<Row>> {
        self.each([statement]).map(|[rows]| rows)
    }

    /// Runs some last statements, and commits if all succeed.
    pub fn commit(self, mut statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        statements.push(sql("COMMIT"));
        let mut answers = self.exchange(statements)?;
        self.is_open.set(false);
        answers.pop();
        Ok(answers)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A connection on which anything has failed is closed, which rolls back too.
        let connection = self.lent.get_mut().as_ref().and_then(|lent| lent.connection().ok());
        if let Some(connection) = connection.filter(|one| self.is_open.get() && one.is_sound()) {
            _ = connection.script(self.patience, "ROLLBACK");
        }
    }
}
