//! The system of record. It holds sealed bytes under random ids and keyed hashes, and knows nothing of access
//! or search. `tests/conformance.rs` says what every implementation must do.

mod copy;
mod format;
mod group_commit;
pub mod postgres;
mod reseal;
mod rows;
pub mod sqlite;
mod trail;

use std::sync::Arc;

use bailiwick_audit::{Pending, Pseudonym};
use bailiwick_model::{Digest, Error, Id, Name, Result, TenantId, Time};
use bailiwick_seal::Key;
pub use copy::{Layer, Piece, copy, hand_over};
pub use format::{FORMAT_VERSION, STEPS, Step, later_format};
pub use reseal::Resealed;
pub use rows::*;
pub use trail::{Moment, Trail};

/// What all tenants share: settings, and the list of tenants.
pub trait Store: Send + Sync {
    /// Names the kind of store in audit events.
    fn kind(&self) -> Name;

    /// The settings whose names start with `prefix`, in order of name.
    fn settings(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>>;

    /// Puts or (with `None`) deletes a setting, only if it now holds `expected`. Returns whether it did.
    fn swap_setting(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool>;

    /// Every tenant and the global corpus, oldest first.
    fn tenants(&self) -> Result<Vec<TenantRow>>;

    /// `None` names the global corpus.
    fn tenant(&self, name: Option<&Name>) -> Result<Option<TenantRow>>;

    /// Returns `false` if the name is taken.
    fn create_tenant(&self, tenant: &NewTenantRow) -> Result<bool>;

    /// An empty place for a tenant that is to be copied here, instead of whatever an earlier attempt left. It is
    /// [`State::Closed`], and not listed.
    fn receive(&self, tenant: TenantId) -> Result<Arc<dyn TenantStore>>;

    /// Lists a tenant that was received. Returns `false` if the name is taken.
    fn enlist(&self, tenant: &TenantRow) -> Result<bool>;

    /// Replaces a listed tenant's wrapped key, only if it now is `expected`. Returns whether it did.
    fn swap_key(&self, tenant: TenantId, expected: &[u8], new: &[u8]) -> Result<bool>;

    /// Moves whatever the store itself has sealed to the master key's newest secret.
    fn reseal(&self) -> Result<()> {
        Ok(())
    }

    /// Makes every open handle answer [`tenant_gone`], then destroys the key and the data. Safe to repeat.
    fn remove_tenant(&self, tenant: TenantId, at: Time) -> Result<()>;

    /// As [`TenantStore::scrub`], for the settings.
    fn scrub(&self) -> Result<()>;

    /// Where deleted bytes can outlast scrubbing, as sentences for a receipt.
    fn beyond_scrubbing(&self) -> &'static [&'static str];

    fn open(&self, tenant: TenantId) -> Arc<dyn TenantStore>;

    /// Whether the store is still safe to serve from. It fails with [`later_format`] once an upgrade has begun.
    fn check(&self) -> Result<()>;

    fn setting(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.settings(name)?.into_iter().find(|(found, _)| found == name).map(|(_, value)| value))
    }
}

/// One tenant's data.
pub trait TenantStore: Send + Sync {
    /// Whether asking for the head costs far less than a search does.
    fn is_near(&self) -> bool {
        false
    }

    /// The last commit. Every request asks, so it must be quick.
    fn head(&self) -> Result<Head>;

    /// A consistent view of the whole tenant. Drop it before committing.
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        self.snapshot_within(Reach::Tenant)
    }

    /// The same, in which records beyond `reach` are missing. Only the whole tenant's has the change log.
    fn snapshot_within(&self, reach: Reach) -> Result<Box<dyn Snapshot + '_>>;

    /// A snapshot for reading just these parts and their records, which a store across a network fetches along
    /// with the head. Reading anything else fails if there has been a commit since.
    fn glance(&self, reach: Reach, _wanted: &[(Position, Part)]) -> Result<Glance<'_>> {
        Ok(Glance { snapshot: self.snapshot_within(reach)?, global_nonce: None })
    }

    /// Applies the operations, their entry in the change log and their audit event, all or none, durably.
    fn commit(&self, commit: Commit) -> Result<Committed>;

    /// Appends the event of a request that committed nothing. It survives the death of the process, and
    /// never waits for a commit.
    fn append_event(&self, event: Pending) -> Result<()>;

    fn trail(&self) -> &dyn Trail;

    /// For each candidate, the row already stored under its lookup, or else the candidate, now stored.
    /// Never waits for a commit. With `durable`, the rows survive a power cut.
    fn pseudonyms(&self, candidates: Vec<PseudonymRow>, durable: bool) -> Result<Vec<PseudonymRow>>;

    fn pseudonym(&self, pseudonym: Pseudonym) -> Result<Option<PseudonymRow>>;

    /// The rows that are stored under these lookups.
    fn find_pseudonyms(&self, lookups: &[Digest]) -> Result<Vec<PseudonymRow>>;

    /// Frees the lookups of these pseudonyms for new ones. With `destroy`, their rows go too. Durable.
    fn release_pseudonyms(&self, pseudonyms: &[Pseudonym], destroy: bool) -> Result<()>;

    /// Leaves nothing that was deleted or replaced in any file. Fails, soon, while an older snapshot is open.
    fn scrub(&self) -> Result<()>;

    /// Moves all sealed bytes of one layer to the key's newest secret, a batch at a time. It is no commit, since
    /// nothing that a reader sees changes. Safe to repeat.
    fn reseal(&self, layer: Layer, key: &Key, done: Resealed) -> Result<()>;

    /// Holds for every process once this returns: what was under way has landed, or will be refused.
    fn set_state(&self, state: State) -> Result<()>;

    /// Hands over all that is stored of one layer, whatever the tenant's state.
    fn dump(&self, layer: Layer, visit: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()>;

    /// For a tenant that is being received.
    fn load(&self, piece: Piece) -> Result<()>;
}

pub struct Glance<'a> {
    pub snapshot: Box<dyn Snapshot + 'a>,
    /// Of the global corpus's last commit, if that came at no extra cost.
    pub global_nonce: Option<Id>,
}

pub trait Snapshot {
    fn head(&self) -> Result<Head>;

    /// Says which records will be asked for next, one by one, so that a store across a network can read ahead.
    fn expect(&self, _upcoming: Vec<Find>) {}

    /// What was committed after `since`. `None` if the log no longer reaches back that far, or if it does not
    /// hold that very commit, as after a rollback.
    fn changes_since(&self, since: Head) -> Result<Option<Changed>>;

    /// Whether that very commit is in this history, as far as the log still tells.
    fn descends_from(&self, sequence: u64, nonce: Id) -> Result<bool>;

    /// Answers in the order asked.
    fn records(&self, wanted: &[Find]) -> Result<Vec<Option<RecordRow>>>;

    /// Answers in the order asked.
    fn parts(&self, wanted: &[(Position, Part)]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Up to `limit` records after a position, in order.
    fn scan(&self, after: Position, limit: usize) -> Result<Vec<RecordRow>>;

    /// Those that exist, in any order.
    fn entries_at(&self, slots: &[Digest]) -> Result<Vec<EntryRow>>;

    fn entry(&self, slot: Digest) -> Result<Option<EntryRow>> {
        Ok(self.entries_at(&[slot])?.pop())
    }

    fn entries(&self, visit: &mut dyn FnMut(EntryRow) -> Result<()>) -> Result<()>;
}

/// What a handle answers once its tenant has been removed, by this process or another.
pub fn tenant_gone() -> Error {
    Error::unauthenticated("the tenant of this token does not exist")
}

fn already_here() -> Error {
    Error::conflict("this very tenant is there already")
}

fn moving() -> Error {
    Error::unavailable("the tenant is being moved to another database; try again shortly")
}

/// Nothing was written, and a smaller commit may still fit.
pub fn disk_full() -> Error {
    Error::unavailable("the disk is full; nothing was written")
}
