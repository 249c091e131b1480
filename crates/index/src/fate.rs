//! Why a source is not in a view: it is stale, hidden or gone, itself or through what it rests on. A view
//! says only that it is out, so the reason is worked out when someone asks, once for each record.

use bailiwick_model::{Source, Time};
use bailiwick_policy::Sources;
use bailiwick_rank::Mask;
use parking_lot::Mutex;

use crate::lineage::{Basis, MISSING, Tie};
use crate::{Seen, Slot};

/// The reasons found so far for one view. A copy starts empty, since a view is copied only to be changed.
#[derive(Default)]
pub(crate) struct Fates(Mutex<Known>);

impl Clone for Fates {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Default)]
struct Known {
    stale: Mask,
    hidden: Mask,
    gone: Mask,
    /// The first expiry among these records. The view itself depends only on those that it has.
    until: Option<Time>,
    /// Some of them rest on the global corpus, where such an expiry is not seen from here.
    as_of: Option<Time>,
}

impl Known {
    fn get(&self, slot: Slot) -> Option<Sources> {
        let masks =
            [(&self.stale, Sources::Stale), (&self.hidden, Sources::Hidden), (&self.gone, Sources::Gone)];
        masks.into_iter().find(|(mask, _)| mask.contains(slot)).map(|(_, fate)| fate)
    }

    fn insert(&mut self, slot: Slot, fate: Sources) {
        match fate {
            Sources::Readable | Sources::Stale => self.stale.insert(slot),
            Sources::Hidden => self.hidden.insert(slot),
            Sources::Gone => self.gone.insert(slot),
        }
    }
}

impl Seen<'_> {
    /// What the rule makes of a record's sources, at any depth.
    pub fn sources(&self, sources: &[Source]) -> Sources {
        let (outside, inside): (Vec<Source>, Vec<Source>) = sources.iter().partition(|source| source.global);
        self.judge_all(self.ties(&inside)).max(self.judge_outside(&outside))
    }

    pub(crate) fn sources_of(&self, slot: Slot) -> Sources {
        let lineage = &self.index.lineage;
        self.judge_all(lineage.sources(slot).iter().copied())
            .max(self.judge_outside(lineage.outside_of(slot)))
    }

    pub(crate) fn ties(&self, sources: &[Source]) -> impl Iterator<Item = Tie> {
        sources.iter().map(|source| Tie {
            slot: self.index.slots.get(&source.id.record).copied().unwrap_or(MISSING),
            basis: Basis::of(source),
        })
    }

    fn judge_outside(&self, sources: &[Source]) -> Sources {
        match self.global {
            _ if sources.is_empty() => Sources::Readable,
            Some(global) => global.judge_all(global.ties(sources)),
            None => Sources::Hidden,
        }
    }

    fn judge_all(&self, ties: impl Iterator<Item = Tie>) -> Sources {
        let each = ties.map(|tie| self.evident(tie).unwrap_or_else(|| self.fate(tie.slot)));
        each.max().unwrap_or(Sources::Readable)
    }

    /// What can be said of a source without looking at its own.
    fn evident(&self, Tie { slot, basis }: Tie) -> Option<Sources> {
        if self.view.records.contains(slot) {
            return Some(if self.index.is_fresh(slot, basis) { Sources::Readable } else { Sources::Stale });
        }
        (slot == MISSING || self.index.entries[slot as usize].expires_at <= self.now).then_some(Sources::Gone)
    }

    /// Depth first, on a stack of our own. A record is settled once all its sources are.
    fn fate(&self, start: Slot) -> Sources {
        let (index, mut known) = (self.index, self.view.fates.0.lock());
        if known.until.is_some_and(|until| until <= self.now)
            || known.as_of.is_some_and(|then| then != self.now)
        {
            *known = Known::default();
        }
        let (mut path, mut entered) = (vec![start], foldhash::HashSet::default());
        while let Some(&slot) = path.last() {
            if known.get(slot).is_some() {
                path.pop();
                continue;
            }
            let ties = index.lineage.sources(slot).iter();
            if entered.insert(slot) {
                path.extend(ties.filter(|tie| self.evident(**tie).is_none()).map(|tie| tie.slot));
                continue;
            }
            let own =
                if index.stands_alone(&self.view, slot, self.now) { Sources::Stale } else { Sources::Hidden };
            let inside =
                ties.map(|tie| self.evident(*tie).or(known.get(tie.slot)).unwrap_or(Sources::Hidden));
            let outside = self.judge_outside(index.lineage.outside_of(slot));
            let fate = inside.fold(own.max(outside), Sources::max);
            known.insert(slot, fate);
            known.until = known.until.into_iter().chain([index.entries[slot as usize].expires_at]).min();
            if matches!(outside, Sources::Stale | Sources::Hidden) {
                known.as_of = Some(self.now);
            }
        }
        known.get(start).unwrap_or(Sources::Hidden)
    }
}
