//! One tenant's records in memory. It is derived from the store and can be dropped at any time.
//!
//! Records that share an access tuple share an *audience*. A caller's rule is evaluated over audiences and
//! becomes a [`View`], a set of bitmaps; lists and searches look at nothing outside it.

mod audiences;
mod features;
mod fusion;
mod inventory;
mod narrow;
mod rows;
mod search;
mod view;

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::ops::Range;

use audiences::{AudienceId, Audiences};
use bailiwick_model::{Digest, Error, Facts, Kind, Record, RecordId, Result, Time};
use bailiwick_rank::{Codec, Mask, Row};
use compact_str::CompactString;
pub use features::{Features, PassageFeatures};
use foldhash::HashMap;
pub use inventory::{LiveRecord, RecordSet};
pub use narrow::Narrowing;
use rows::{Rows, Span};
pub use search::{Ranked, Target, search};
pub use view::View;
use view::Views;

/// A record's place in the index. Slots run in the order of creation.
type Slot = u32;

/// A view that is further behind than this many changes is rebuilt rather than patched.
const JOURNAL_LENGTH: usize = 4096;

/// What a view needs of a record, kept dense because building one reads it for every record.
#[derive(Clone)]
struct Entry {
    audience: AudienceId,
    /// In the past for a deleted record.
    expires_at: Time,
    span: Span,
}

const DELETED: Time = Time::DAWN;

/// What lists, filters and hits need of a record.
struct Card {
    id: RecordId,
    position: u64,
    kind: Kind,
    content: Digest,
    key: Option<CompactString>,
    session: Option<CompactString>,
    time: Time,
    created_at: Time,
    facts: Facts,
}

impl Card {
    fn heap_bytes(&self) -> usize {
        self.facts.heap_bytes() + self.key.iter().chain(&self.session).map(|text| text.len()).sum::<usize>()
    }
}

/// A record of a list.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub position: u64,
    pub created_at: Time,
}

pub struct Index {
    entries: Vec<Entry>,
    cards: Vec<Card>,
    slots: HashMap<RecordId, Slot>,
    by_key: BTreeSet<(u64, Slot)>,
    audiences: Audiences,
    rows: Rows,
    /// The latest changes: each record, with the rows that it had before.
    journal: VecDeque<(Slot, Span)>,
    changes: u64,
    views: Views,
    card_bytes: usize,
    /// Rows and records that nothing can reach any more.
    garbage: usize,
}

impl Index {
    /// `codec` is `None` for a tenant without vectors. Cached views take up to `view_bytes`.
    pub fn new(codec: Option<&Codec>, view_bytes: usize) -> Self {
        Self {
            entries: Vec::new(),
            cards: Vec::new(),
            slots: HashMap::default(),
            by_key: BTreeSet::new(),
            audiences: Audiences::default(),
            rows: Rows::new(codec),
            journal: VecDeque::new(),
            changes: 0,
            views: Views::new(view_bytes),
            card_bytes: 0,
            garbage: 0,
        }
    }

    /// Whether the index already has this record's passages, so that [`Index::put`] needs no features.
    pub fn has_content_of(&self, record: &Record) -> bool {
        self.slots
            .get(&record.id)
            .is_some_and(|&slot| self.cards[slot as usize].content == record.content.digest)
    }

    /// Adds or updates a record. New records must come in order of position.
    pub fn put(&mut self, position: u64, record: &Record, features: Option<&Features>) -> Result<()> {
        let known = self.slots.get(&record.id).copied();
        if known.is_none() && self.cards.last().is_some_and(|last| last.position >= position) {
            return Err(Error::damaged("a record is out of order in the store"));
        }
        let slot = known.unwrap_or(self.entries.len() as Slot);
        let before = known.map(|slot| self.entries[slot as usize].span.clone()).unwrap_or_default();
        let span = features.map_or(Ok(before.clone()), |features| self.rows.push(slot, features))?;
        let entry = Entry {
            audience: self.audiences.intern(&record.audience),
            expires_at: record.expires_at.unwrap_or(Time::NEVER),
            span,
        };
        let card = Card {
            id: record.id,
            position,
            kind: record.kind,
            content: record.content.digest,
            key: record.key.as_deref().map(Into::into),
            session: record.details.session.as_deref().map(Into::into),
            time: record.time(),
            created_at: record.origin.created_at,
            facts: Facts::new(&record.details.metadata),
        };
        if known.is_some() {
            self.garbage += 1 + if features.is_some() { before.passages.len() } else { 0 };
            self.unfile(slot);
            (self.entries[slot as usize], self.cards[slot as usize]) = (entry, card);
        } else {
            self.entries.push(entry);
            self.cards.push(card);
        }
        self.file(slot);
        self.note(slot, before);
        Ok(())
    }

    pub fn remove(&mut self, id: RecordId) {
        let Some(&slot) = self.slots.get(&id) else { return };
        self.unfile(slot);
        let (entry, card) = (&mut self.entries[slot as usize], &mut self.cards[slot as usize]);
        (card.key, card.session, card.facts) = Default::default();
        entry.expires_at = DELETED;
        let before = std::mem::take(&mut entry.span);
        self.garbage += 1 + before.passages.len();
        self.note(slot, before);
    }

    /// Frees what replaced and deleted records left behind, once that outweighs what is live.
    pub fn tidy(&mut self) {
        if self.garbage < 64 || 2 * self.garbage < self.entries.len() + self.rows.passages() {
            return;
        }
        let (entries, cards) = (std::mem::take(&mut self.entries), std::mem::take(&mut self.cards));
        let audiences = std::mem::take(&mut self.audiences);
        (self.slots, self.by_key, self.card_bytes, self.garbage) = Default::default();
        for (entry, card) in entries.into_iter().zip(cards).filter(|(entry, _)| entry.expires_at != DELETED) {
            self.entries
                .push(Entry { audience: self.audiences.intern(audiences.get(entry.audience)), ..entry });
            self.cards.push(card);
            self.file(self.cards.len() as Slot - 1);
        }
        self.rows.retain(self.entries.iter_mut().map(|entry| &mut entry.span).collect());
        self.journal.clear();
        self.views.clear();
    }

    pub fn heap_bytes(&self) -> usize {
        let per_record = size_of::<Entry>() + size_of::<Card>() + 2 * size_of::<(RecordId, Slot)>() + 24;
        self.entries.len() * per_record
            + self.card_bytes
            + self.audiences.heap_bytes()
            + self.rows.heap_bytes()
            + self.views.heap_bytes()
    }

    /// Up to `limit` records after a position that are in one of the views and pass `narrowing`, oldest first.
    pub fn list(&self, views: &[&View], narrowing: &Narrowing, after: u64, limit: usize) -> Vec<Listed> {
        let first = self.cards.partition_point(|card| card.position <= after) as Slot;
        let slots: Box<dyn Iterator<Item = Slot>> = match &narrowing.key {
            Some(key) => {
                let hash = self.slots.hasher().hash_one(key.as_str());
                Box::new(self.by_key.range((hash, first)..=(hash, Slot::MAX)).map(|&(_, slot)| slot))
            }
            None => Box::new(first..self.cards.len() as Slot),
        };
        let wanted = slots.filter(|&slot| {
            views.iter().any(|view| view.records.contains(slot)) && self.passes(slot, narrowing)
        });
        let cards = wanted.take(limit).map(|slot| &self.cards[slot as usize]);
        cards.map(|card| Listed { position: card.position, created_at: card.created_at }).collect()
    }

    fn key_entry(&self, slot: Slot) -> Option<(u64, Slot)> {
        self.cards[slot as usize].key.as_ref().map(|key| (self.slots.hasher().hash_one(key.as_str()), slot))
    }

    fn file(&mut self, slot: Slot) {
        self.by_key.extend(self.key_entry(slot));
        self.slots.insert(self.cards[slot as usize].id, slot);
        self.card_bytes += self.cards[slot as usize].heap_bytes();
    }

    fn unfile(&mut self, slot: Slot) {
        self.key_entry(slot).map(|entry| self.by_key.remove(&entry));
        self.slots.remove(&self.cards[slot as usize].id);
        self.card_bytes -= self.cards[slot as usize].heap_bytes();
    }

    fn note(&mut self, slot: Slot, before: Span) {
        if self.journal.len() == JOURNAL_LENGTH {
            self.journal.pop_front();
        }
        self.journal.push_back((slot, before));
        self.changes += 1;
    }
}

fn rows_of(range: &Range<Row>) -> Range<usize> {
    range.start as usize..range.end as usize
}

fn full_mask(length: usize) -> Mask {
    let mut mask = Mask::new();
    mask.insert_range(0..length as Row);
    mask
}
