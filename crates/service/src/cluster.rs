//! An install on PostgreSQL: setting a database up, and connecting to it with the ledger that all its nodes share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bailiwick_config::Config;
use bailiwick_ledger::Ledger;
use bailiwick_model::{Error, Id, Result};
use bailiwick_seal::Key;
pub use bailiwick_store::postgres::SetUp;
use bailiwick_store::postgres::{Address, Pooling, Postgres, Setup};
use bailiwick_store::{STEPS, Store};
use serde::{Deserialize, Serialize};

use crate::install::{Install, create_folder};
use crate::keys::Masters;

pub(crate) const LEDGER_SETTING: &str = "ledger";

/// The ledger that the first node used. Its JSON form is part of the stored format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Shared {
    origin: Id,
    folder: PathBuf,
}

fn masters(config: &Config) -> Result<Masters> {
    Masters::given(config)?.ok_or_else(|| {
        Error::invalid(
            "PostgreSQL needs BAILIWICK_MASTER_KEY: 32 bytes in base64, as from `openssl rand -base64 32`. \
             Keep it safe, since nothing opens without it",
        )
    })
}

fn address(config: &Config) -> Result<Address> {
    let missing = || Error::invalid("give the database's URL with --database (BAILIWICK_DATABASE)");
    Ok(Address::parse(config.database.as_deref().ok_or_else(missing)?)?
        .kept_at(config.database_lookup.clone()))
}

pub(crate) fn connect(config: &Config) -> Result<(Arc<Postgres>, Arc<Key>)> {
    let (master, settings) = (masters(config)?.key()?, config.postgres);
    let [wait, timeout] = [settings.wait_seconds, settings.timeout_seconds]
        .map(|seconds| Duration::from_secs(seconds.get().into()));
    let pooling = Pooling { connections: settings.connections, wait, timeout };
    Ok((Arc::new(Postgres::open(address(config)?, pooling, master.clone())?), master))
}

/// For the database's owner. Without `may_create`, the schema must exist.
pub fn set_up_database(config: &Config, runtime_role: Option<&str>, may_create: bool) -> Result<SetUp> {
    let setup = Setup { owner: &address(config)?, master: &*masters(config)?.key()?, runtime_role };
    if may_create { setup.init() } else { setup.migrate() }
}

/// For the database's owner. Without a backup it changes no format.
pub fn upgrade_database(config: &Config, is_backed_up: bool) -> Result<()> {
    let setup = Setup { owner: &address(config)?, master: &*masters(config)?.key()?, runtime_role: None };
    setup.upgrade(if is_backed_up { STEPS } else { &[] }).map(drop)
}

/// Has the next node's ledger, even an empty one, taken for the install's.
pub fn forget_ledger(config: &Config) -> Result<()> {
    let (store, _) = connect(config)?;
    store.swap_setting(LEDGER_SETTING, store.setting(LEDGER_SETTING)?.as_deref(), None).map(drop)
}

impl Install {
    /// A node with a ledger of its own would let a rollback undo what the others removed, so it is refused.
    pub(crate) fn connect(config: &Config) -> Result<Self> {
        let (store, master) = connect(config)?;
        let mut install = Self::around(store.clone(), master, masters(config)?)?;
        let unplaced = install.ledger.clone();
        let ledger_at = |folder: &Path| unplaced.beside(folder);
        let apart = format!("cluster-{}", store.id());
        let shared = match install.setting::<Shared>(LEDGER_SETTING)? {
            Some(shared) => shared,
            None => {
                let folder = std::path::absolute(config.ledger_dir()?).map_err(Error::invalid)?;
                // Every install's global corpus has the same id, and so the same files.
                let is_anothers = ledger_at(&folder).is_used() && store.tenants()?.is_empty();
                let folder = if is_anothers { folder.join(&apart) } else { folder };
                create_folder(&folder)?;
                let origin = ledger_at(&folder).begin()?.origins()?.pop_first().unwrap_or_default();
                let own = Shared { origin, folder };
                install.change_setting(LEDGER_SETTING, |first| Ok(first.unwrap_or(&own).clone()))?
            }
        };
        let candidates = config.ledger.clone().map_or_else(
            || [Some(shared.folder.clone()), config.ledger_dir().ok()],
            |named| [Some(named), None],
        );
        let is_shared =
            |ledger: &Ledger| ledger.origins().is_ok_and(|origins| origins.contains(&shared.origin));
        let candidates = candidates.into_iter().flatten().flat_map(|folder| [folder.join(&apart), folder]);
        install.ledger = candidates.map(|folder| ledger_at(&folder)).find(is_shared).ok_or_else(|| {
            Error::unavailable(format!(
                "this node does not have the ledger that all nodes share, which began in {}. Name that folder, or a \
                 copy of it, with BAILIWICK_LEDGER; if it is lost for good, run `bailiwick db forget-ledger`",
                shared.folder.display()
            ))
        })?;
        install.cluster = Some(store);
        Ok(install)
    }
}
