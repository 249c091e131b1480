//! What goes into and comes out of a store.

use std::collections::BTreeSet;

use bailiwick_audit::{Pending, Pseudonym};
use bailiwick_model::{Digest, Error, Id, Name, RecordId, Result, TenantId, Time};

use crate::{moving, tenant_gone};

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
    pub usage: Usage,
}

/// What a tenant holds, apart from its audit trail and its directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub records: u64,
    /// Of the sealed records and their parts.
    pub bytes: u64,
}

impl Usage {
    pub fn is_within(self, most: Self) -> bool {
        self.records <= most.records && self.bytes <= most.bytes
    }
}

/// Stored as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open = 0,
    /// Commits are refused.
    ReadOnly = 1,
    /// So are reads.
    Closed = 2,
    Removed = 3,
}

impl State {
    pub(crate) fn from_number(number: i32) -> Result<Self> {
        let known = [Self::Open, Self::ReadOnly, Self::Closed, Self::Removed];
        let found = known.into_iter().find(|state| *state as i32 == number);
        found.ok_or_else(|| Error::damaged("the tenant is in no known state"))
    }

    pub(crate) fn admit_read(self) -> Result<()> {
        match self {
            Self::Open | Self::ReadOnly => Ok(()),
            Self::Closed => Err(moving()),
            Self::Removed => Err(tenant_gone()),
        }
    }

    pub(crate) fn admit_commit(self) -> Result<()> {
        if self == Self::ReadOnly { Err(moving()) } else { self.admit_read() }
    }
}

/// Which of a tenant's records a snapshot or a commit gets to. This repeats the rule's wall between fleets, in case
/// of a fault above the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Tenant,
    /// Those of one fleet, and those of none. A fleet is a keyed hash, and the default digest stands for none.
    Fleet(Digest),
}

impl Reach {
    pub fn includes(self, fleet: Digest) -> bool {
        self == Self::Tenant || self == Self::Fleet(fleet) || fleet == Digest::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changed {
    pub records: BTreeSet<RecordId>,
    pub entries: BTreeSet<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side(pub bool);

/// The bulky parts of a record, which a change of access leaves alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// One for each part of a record. Those of a side are consecutive, from its features on.
    pub(crate) fn number(self) -> u32 {
        let side = |Side(side)| (1 + u32::from(side)) << 25;
        match self {
            Self::Body => 0,
            Self::Features(of) => side(of),
            Self::Passage(of, ordinal) => side(of) + 1 + ordinal,
        }
    }

    pub(crate) fn from_number(number: u32) -> Self {
        match (number >> 25, number % (1 << 25)) {
            (0, _) => Self::Body,
            (side, 0) => Self::Features(Side(side > 1)),
            (side, after) => Self::Passage(Side(side > 1), after - 1),
        }
    }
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
    UsageAtMost(Usage),
}

impl Expect {
    /// The row that it is about, if any, has `stamp`.
    pub(crate) fn holds(self, head: Head, stamp: Option<Stamp>) -> bool {
        match self {
            Self::Sequence(sequence) => head.sequence == sequence,
            Self::PolicyVersion(version) => head.policy_version == version,
            Self::UsageAtMost(most) => head.usage.is_within(most),
            Self::Record(_, expected) => stamp == Some(expected),
            Self::KeyIsFree(_) => stamp.is_none(),
            Self::Entry(_, expected) => stamp == expected,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Creates or replaces a record. `parts`, if given, replace all that it had.
    Put {
        id: RecordId,
        key: Option<Digest>,
        /// As in [`Reach::Fleet`].
        fleet: Digest,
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

impl Op {
    /// All that it stores.
    pub fn sealed_mut(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let (own, parts) = match self {
            Self::Put { sealed, parts, .. } => (Some(sealed), parts.as_mut()),
            Self::Stage { parts, .. } => (None, Some(parts)),
            Self::Entry(_, sealed) => (sealed.as_mut(), None),
            Self::Delete(_) | Self::RaisePolicyVersion | Self::SkipPolicyVersions(_) => (None, None),
        };
        own.into_iter().chain(parts.into_iter().flatten().map(|(_, sealed)| sealed))
    }

    /// How much it stores.
    pub fn bytes(&self) -> usize {
        let of_parts = |parts: &[(_, Vec<u8>)]| parts.iter().map(|(_, sealed)| sealed.len()).sum::<usize>();
        match self {
            Self::Put { sealed, parts, .. } => sealed.len() + parts.as_deref().map_or(0, of_parts),
            Self::Stage { parts, .. } => of_parts(parts),
            Self::Entry(_, Some(sealed)) => sealed.len(),
            _ => 0,
        }
    }
}

/// What some operations add to the change log.
#[derive(Default)]
pub(crate) struct Logged {
    /// Ids, and slots, end to end.
    pub records: Vec<u8>,
    pub entries: Vec<u8>,
    pub policy_versions: u64,
}

impl Logged {
    /// A process that is further behind than this many commits rebuilds its index.
    pub const KEPT: i64 = 10_000;
    pub const PRUNED_EVERY: i64 = 256;

    pub fn of(ops: &[Op]) -> Self {
        let mut logged = Self::default();
        for op in ops {
            match op {
                Op::Put { id, .. } | Op::Delete(id) => logged.records.extend(id.0),
                Op::Entry(slot, _) => logged.entries.extend(slot.0),
                Op::RaisePolicyVersion => logged.policy_versions += 1,
                Op::SkipPolicyVersions(count) => logged.policy_versions += u64::from(*count),
                Op::Stage { .. } => {}
            }
        }
        logged
    }
}

impl Changed {
    /// Takes in one entry of the change log.
    pub(crate) fn add(&mut self, records: &[u8], entries: &[u8]) {
        self.records.extend(records.as_chunks().0.iter().copied().map(RecordId));
        self.entries.extend(entries.as_chunks().0.iter().copied().map(Digest));
    }
}

pub struct Commit {
    /// Records beyond it are missing to expectations and deletions, and putting one fails.
    pub reach: Reach,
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
