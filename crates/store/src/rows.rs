//! What goes into and comes out of a store.

use std::collections::BTreeSet;

use bailiwick_audit::{Pending, Pseudonym};
use bailiwick_model::{Digest, Id, Name, RecordId, TenantId, Time};

/// A record's place in the order of creation, from 1. It counts hidden records, so callers never see it.
pub type Position = u64;

/// The sequence number of the commit that last wrote a row.
pub type Stamp = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct NewTenantRow {
    pub id: TenantId,
    /// `None` for the global corpus.
    pub name: Option<Name>,
    pub wrapped_key: Vec<u8>,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TenantRow {
    pub tenant: NewTenantRow,
    /// When an earlier tenant of this name was removed. Its tokens must not open this one.
    pub succeeds: Option<Time>,
}

/// The last entry of a tenant's change log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub sequence: u64,
    /// Random, so that the same sequence number after a rollback does not pass for the same commit.
    pub nonce: Id,
    pub policy_version: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changed {
    pub records: BTreeSet<RecordId>,
    pub entries: BTreeSet<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Find {
    Id(RecordId),
    Key(Digest),
    Position(Position),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordRow {
    pub position: Position,
    pub id: RecordId,
    pub stamp: Stamp,
    pub sealed: Vec<u8>,
}

/// Passages have two sides: one is served while a reindex fills the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side(pub bool);

/// The bulky parts of a record, which a change of access leaves alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// What was written and no passage holds: a document's whole text, and supplied vectors.
    Body,
    /// What the index needs of every passage.
    Features(Side),
    /// The text of one passage. Ordinals stay below [`Part::MAX_PASSAGES`].
    Passage(Side, u32),
}

impl Part {
    pub const MAX_PASSAGES: usize = 1 << 24;
}

/// Anything small that is not a record, such as an entry of the directory.
#[derive(Clone, Debug, PartialEq)]
pub struct EntryRow {
    pub slot: Digest,
    pub stamp: Stamp,
    pub sealed: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PseudonymRow {
    /// A keyed hash of the subject.
    pub lookup: Digest,
    pub pseudonym: Pseudonym,
    pub sealed_subject: Vec<u8>,
}

/// Something that was true when a commit was planned, and must still be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    Sequence(u64),
    PolicyVersion(u64),
    Record(RecordId, Stamp),
    KeyIsFree(Digest),
    Entry(Digest, Option<Stamp>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Creates or replaces a record. `parts`, if given, replace all that it had.
    Put {
        id: RecordId,
        key: Option<Digest>,
        sealed: Vec<u8>,
        parts: Option<Vec<(Part, Vec<u8>)>>,
    },
    Delete(RecordId),
    /// Replaces one side of a record's passages. Readers are not told, since they serve the other.
    Stage {
        id: RecordId,
        side: Side,
        parts: Vec<(Part, Vec<u8>)>,
    },
    /// Puts or (with `None`) deletes an entry.
    Entry(Digest, Option<Vec<u8>>),
    RaisePolicyVersion,
    /// For an import, which goes on from the version that its source had.
    SkipPolicyVersions(u32),
}

pub struct Commit {
    pub expect: Vec<Expect>,
    pub ops: Vec<Op>,
    pub event: Pending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Committed {
    Yes,
    /// An expectation failed and nothing was written: plan again.
    Stale,
}
