//! Records by kind, state and tag, so that a short list costs no more in a large tenant than in a small one.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Range;

use bailiwick_model::api::Bond;
use bailiwick_model::{Kind, Name, Principal, Record, RecordId};
use bailiwick_rank::Mask;

use crate::{Index, Life, Narrowing, Slot};

static NONE: Mask = Mask::new();

#[derive(Default)]
pub struct Shelves {
    kinds: Vec<Mask>,
    /// What waits for a reviewer.
    pub held: Mask,
    /// Under the hash of each of their tags. Two tags may share one, so what is found must still be tested.
    tagged: BTreeSet<(u64, Slot)>,
}

#[derive(Hash)]
pub enum Tag<'a> {
    /// Of a memory: a [`Bond`], and its owner or someone whom it is about.
    Person(u8, &'a Principal),
    Topic(&'a str),
    Task(RecordId),
    /// Other than the default one, which would cost memory and narrow little.
    Dataset(&'a Name),
}

impl<'a> Tag<'a> {
    /// One that every record has that passes `by`, if there is any.
    pub fn implied(by: &'a Narrowing) -> Option<Self> {
        let dataset = || match by.datasets.as_deref() {
            Some([only]) => Self::of_dataset(only),
            _ => None,
        };
        by.task.map(Self::Task).or(by.topic.as_deref().map(Self::Topic)).or_else(dataset)
    }

    pub fn of_dataset(dataset: &'a Name) -> Option<Self> {
        (*dataset != Name::DEFAULT).then_some(Self::Dataset(dataset))
    }

    fn hashed(self) -> u64 {
        foldhash::fast::FixedState::default().hash_one(self)
    }
}

/// The tags of those whom a record is about.
pub fn about(record: &Record) -> Box<[u64]> {
    record.details.about.iter().map(|person| Tag::Person(Bond::About as u8, person).hashed()).collect()
}

impl Shelves {
    pub fn of_kind(&self, kind: Kind) -> &Mask {
        self.kinds.get(kind as usize).unwrap_or(&NONE)
    }

    /// The records that may have a tag, newest first.
    pub fn under(&self, tag: Tag, before: Slot) -> impl Iterator<Item = Slot> + use<'_> {
        let tag = tag.hashed();
        self.tagged.range((tag, 0)..(tag, before)).rev().map(|&(_, slot)| slot)
    }

    /// Those in both of `among` that may have a tag, oldest first. Each side skips ahead to the other's next, so the
    /// smaller sets the cost.
    pub fn with<'a>(
        &'a self,
        tag: Tag,
        among: [&'a Mask; 2],
        mut within: Range<Slot>,
    ) -> impl Iterator<Item = Slot> + use<'a> {
        let tag = tag.hashed();
        std::iter::from_fn(move || {
            loop {
                let &(_, tagged) = self.tagged.range((tag, within.start)..(tag, within.end)).next()?;
                within.start = among[0].common(among[1], tagged..within.end).next()?;
                if within.start == tagged {
                    within.start += 1;
                    return Some(tagged);
                }
            }
        })
    }

    pub fn heap_bytes(&self) -> usize {
        let masks: usize = self.kinds.iter().chain([&self.held]).map(Mask::heap_bytes).sum();
        masks + self.tagged.len() * 2 * size_of::<(u64, Slot)>()
    }
}

impl Index {
    pub(crate) fn shelve(&mut self, slot: Slot) {
        let (kind, tags) = (self.kind_of(slot) as usize, self.tags(slot));
        let shelves = &mut self.shelves;
        if shelves.kinds.len() <= kind {
            shelves.kinds.resize(kind + 1, Mask::new());
        }
        shelves.kinds[kind].insert(slot);
        if self.entries[slot as usize].life != Life::Live {
            shelves.held.insert(slot);
        }
        shelves.tagged.extend(tags.into_iter().map(|tag| (tag, slot)));
    }

    pub(crate) fn unshelve(&mut self, slot: Slot) {
        for tag in self.tags(slot) {
            self.shelves.tagged.remove(&(tag, slot));
        }
        self.shelves.kinds.iter_mut().chain([&mut self.shelves.held]).for_each(|mask| mask.remove(slot));
    }

    fn tags(&self, slot: Slot) -> Vec<u64> {
        let (card, audience) = (&self.cards[slot as usize], self.audience_of(slot));
        let tags =
            card.topic.as_deref().map(Tag::Topic).into_iter().chain(Tag::of_dataset(&audience.dataset));
        let mut tags = Vec::from_iter(tags.chain(self.tasks_of(slot).map(Tag::Task)).map(Tag::hashed));
        if self.kind_of(slot) == Kind::Memory {
            tags.extend(
                audience.access.owner.iter().map(|owner| Tag::Person(Bond::Owned as u8, owner).hashed()),
            );
            tags.extend(&card.about);
        }
        tags
    }
}
