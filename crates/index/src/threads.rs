//! The turns of each conversation in order, so that a turn's neighbours are found without a scan.

use std::hash::BuildHasher;
use std::ops::Bound::{Excluded, Included};

use bailiwick_model::api::Trust;
use bailiwick_model::{Name, Principal, RecordId, Time};

use crate::{Index, Seen, Slot};

/// The hash of a turn's thread, then its place in it.
pub(crate) type Threaded = (u64, Time, Slot);

/// A fleet, a dataset, an owner and a session.
type Thread<'a> = (Option<&'a Name>, &'a Name, Option<&'a Principal>, Option<&'a str>);

#[derive(Clone, Copy)]
pub struct NearTurn {
    pub position: u64,
    /// The version that passed, in case the record has changed since.
    pub version: u64,
}

impl Index {
    fn thread_of(&self, slot: Slot) -> Thread<'_> {
        let audience = self.audience_of(slot);
        (audience.fleet.as_ref(), &audience.dataset, audience.access.owner.as_ref(), self.topic_of(slot))
    }

    pub(crate) fn threaded(&self, slot: Slot) -> Option<Threaded> {
        let said_at = self.cards[slot as usize].said_at?;
        Some((self.slots.hasher().hash_one(self.thread_of(slot)), said_at, slot))
    }
}

impl Seen<'_> {
    /// Up to `count` visible turns before a visible turn and as many after it, the nearest first.
    pub fn turns_around(&self, id: RecordId, count: usize, trust: Option<&Trust>) -> [Vec<NearTurn>; 2] {
        let index = self.index;
        let Some(turn @ (hash, _, own)) = self.visible(id).and_then(|slot| index.threaded(slot)) else {
            return Default::default();
        };
        let passing = |&(_, _, slot): &Threaded| {
            let passes = self.view.records.contains(slot)
                && index.thread_of(slot) == index.thread_of(own)
                && trust.is_none_or(|trust| index.is_trusted(slot, trust));
            let card = &index.cards[slot as usize];
            passes.then_some(NearTurn { position: card.position, version: card.version })
        };
        let before = index.threads.range((hash, Time::DAWN, 0)..turn).rev();
        let after = index.threads.range((Excluded(turn), Included((hash, Time::NEVER, Slot::MAX))));
        [before.filter_map(passing).take(count).collect(), after.filter_map(passing).take(count).collect()]
    }
}
