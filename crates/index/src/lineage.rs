//! Which records rest on which. Edges and assertions rest on their ends and targets like any derived record.

use bailiwick_model::{HitId, RecordId, Source};
use bailiwick_rank::Mask;
use foldhash::{HashMap, HashSet};

use crate::audiences::AudienceId;
use crate::{DELETED, Index, Slot};

/// Stands for a source that the index does not have: it was deleted, or is yet to be loaded.
pub const MISSING: Slot = Slot::MAX;

/// What must still be true of a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Exists,
    Version(u64),
    Chunk(u64),
}

impl Basis {
    pub fn of(source: &Source) -> Self {
        source.id.chunk.map(Self::Chunk).or(source.text.map(Self::Version)).unwrap_or(Self::Exists)
    }
}

#[derive(Clone, Copy)]
pub struct Tie {
    pub slot: Slot,
    pub basis: Basis,
}

#[derive(Default)]
struct Ties {
    sources: Box<[Tie]>,
    /// May hold deleted records, since taking each out of a hub's list would cost the whole list.
    dependants: Vec<Slot>,
}

#[derive(Default)]
pub struct Lineage {
    ties: Vec<Ties>,
    /// The records that need more than their own audience to be visible.
    pub conditional: Mask,
    /// The sources that records have in the global corpus.
    pub outside: HashMap<Slot, Vec<Source>>,
    /// The second audience that the text of a record with a held replacement needs.
    pub former: HashMap<Slot, AudienceId>,
    /// Each record's missing ties, and the records that wait for each id.
    missing: HashMap<Slot, Vec<(usize, RecordId)>>,
    awaited: HashMap<RecordId, Vec<Slot>>,
    /// Deleted records that still had dependants.
    bereaved: Vec<Slot>,
    tie_count: usize,
}

impl Lineage {
    pub fn sources(&self, slot: Slot) -> &[Tie] {
        &self.ties[slot as usize].sources
    }

    pub fn outside_of(&self, slot: Slot) -> &[Source] {
        self.outside.get(&slot).map_or(&[], Vec::as_slice)
    }

    pub fn dependants(&self, slot: Slot) -> &[Slot] {
        &self.ties[slot as usize].dependants
    }

    pub fn heap_bytes(&self) -> usize {
        self.ties.len() * size_of::<Ties>() + self.tie_count * (size_of::<Tie>() + 2 * size_of::<Slot>())
    }

    /// Adds the next slot, which may be one that others have waited for.
    pub fn push(&mut self, id: RecordId) {
        let slot = self.ties.len() as Slot;
        self.ties.push(Ties::default());
        for waiting in self.awaited.remove(&id).unwrap_or_default() {
            let Some(mut missing) = self.missing.remove(&waiting) else { continue };
            for (at, _) in missing.extract_if(.., |(_, wanted)| *wanted == id) {
                self.ties[waiting as usize].sources[at].slot = slot;
                self.ties[slot as usize].dependants.push(waiting);
            }
            self.missing.extend(Some((waiting, missing)).filter(|(_, rest)| !rest.is_empty()));
        }
    }

    /// Replaces all that a record rests on.
    pub fn tie(
        &mut self,
        slot: Slot,
        sources: &[Source],
        former: Option<AudienceId>,
        slots: &HashMap<RecordId, Slot>,
    ) {
        let (outside, inside): (Vec<Source>, Vec<Source>) = sources.iter().partition(|source| source.global);
        let find = |source: &Source| slots.get(&source.id.record).copied().unwrap_or(MISSING);
        let new: Box<[Tie]> =
            inside.iter().map(|source| Tie { slot: find(source), basis: Basis::of(source) }).collect();
        let old = self.release(slot);
        let present = |ties: &[Tie]| {
            let mut slots: Vec<_> = ties.iter().map(|tie| tie.slot).filter(|slot| *slot != MISSING).collect();
            slots.sort_unstable();
            slots.dedup();
            slots
        };
        let (before, after) = (present(&old), present(&new));
        for dropped in before.iter().filter(|source| after.binary_search(source).is_err()) {
            self.ties[*dropped as usize].dependants.retain(|dependant| *dependant != slot);
        }
        for added in after.iter().filter(|source| before.binary_search(source).is_err()) {
            self.ties[*added as usize].dependants.push(slot);
        }
        for (at, source) in inside.iter().enumerate().filter(|(at, _)| new[*at].slot == MISSING) {
            self.missing.entry(slot).or_default().push((at, source.id.record));
            self.awaited.entry(source.id.record).or_default().push(slot);
        }
        if !sources.is_empty() || former.is_some() {
            self.conditional.insert(slot);
        }
        self.outside.extend((!outside.is_empty()).then_some((slot, outside)));
        self.former.extend(former.map(|former| (slot, former)));
        self.tie_count += new.len();
        self.ties[slot as usize].sources = new;
    }

    pub fn remove(&mut self, slot: Slot) {
        self.release(slot);
        self.bereaved.extend((!self.dependants(slot).is_empty()).then_some(slot));
    }

    fn release(&mut self, slot: Slot) -> Box<[Tie]> {
        if self.conditional.contains(slot) {
            self.conditional.remove(slot);
            self.outside.remove(&slot);
            self.former.remove(&slot);
            self.missing.remove(&slot);
        }
        let old = std::mem::take(&mut self.ties[slot as usize].sources);
        self.tie_count -= old.len();
        old
    }

    /// A record's sources as it gave them. `id_of` names a slot's record, deleted or not.
    pub fn untied(&self, slot: Slot, id_of: impl Fn(Slot) -> RecordId) -> Vec<Source> {
        let mut missing = self.missing.get(&slot).into_iter().flatten().map(|(_, id)| *id);
        let inside = self.sources(slot).iter().map(|tie| {
            let record =
                if tie.slot == MISSING { missing.next().unwrap_or_default() } else { id_of(tie.slot) };
            let (chunk, text) = match tie.basis {
                Basis::Exists => (None, None),
                Basis::Version(version) => (None, Some(version)),
                Basis::Chunk(chunk) => (Some(chunk), None),
            };
            Source { id: HitId { record, chunk }, text, global: false }
        });
        inside.chain(self.outside.get(&slot).into_iter().flatten().copied()).collect()
    }
}

impl Index {
    pub(crate) fn exists(&self, slot: Slot) -> bool {
        slot != MISSING && self.entries[slot as usize].expires_at != DELETED
    }

    pub(crate) fn is_fresh(&self, slot: Slot, basis: Basis) -> bool {
        match basis {
            Basis::Exists => true,
            Basis::Version(version) => self.cards[slot as usize].text_version == version,
            Basis::Chunk(chunk) => self.rows.ids_in(&self.entries[slot as usize].span).contains(&chunk),
        }
    }

    /// Whether any record here rests on the global corpus, so that views depend on it.
    pub fn rests_on_global(&self) -> bool {
        !self.lineage.outside.is_empty()
    }

    /// The first `limit` of these slots and of all that rests on them, each after the one that it was found by.
    pub(crate) fn with_descendants(&self, roots: impl IntoIterator<Item = Slot>, limit: usize) -> Vec<Slot> {
        let mut seen = HashSet::default();
        let mut found: Vec<_> = roots.into_iter().filter(|slot| seen.insert(*slot)).take(limit).collect();
        let mut next = 0;
        while let Some(&slot) = found.get(next) {
            let dependants = self.lineage.dependants(slot).iter();
            let new = dependants.filter(|slot| self.exists(**slot) && seen.insert(**slot));
            found.extend(new.take(limit - found.len()));
            next += 1;
        }
        found
    }

    /// These records, as far as they exist, and all that rests on them at any depth.
    pub fn family(&self, roots: impl IntoIterator<Item = RecordId>) -> Vec<RecordId> {
        let roots = roots.into_iter().filter_map(|id| self.slots.get(&id).copied());
        self.ids(self.with_descendants(roots, usize::MAX))
    }

    /// Up to `limit` records that rest on a deleted one. No view has them, and they wait to be deleted too.
    pub fn orphans(&self, global: Option<&Self>, limit: usize) -> Vec<RecordId> {
        let Lineage { missing, bereaved, outside, .. } = &self.lineage;
        let left = bereaved
            .iter()
            .flat_map(|slot| self.lineage.dependants(*slot))
            .filter(|slot| self.exists(**slot));
        let is_gone =
            |source: &Source| global.is_some_and(|global| !global.slots.contains_key(&source.id.record));
        let cut_off = outside.iter().filter(|(_, sources)| sources.iter().any(is_gone)).map(|(slot, _)| slot);
        self.ids(self.with_descendants(missing.keys().chain(left).chain(cut_off).copied(), limit))
    }

    /// Stops looking at deleted records whose dependants have all followed them.
    pub(crate) fn forget_bereaved(&mut self) {
        let mut bereaved = std::mem::take(&mut self.lineage.bereaved);
        bereaved
            .retain(|slot| self.lineage.dependants(*slot).iter().any(|dependant| self.exists(*dependant)));
        self.lineage.bereaved = bereaved;
    }

    /// One of `changed` that would rest on itself, if each had these sources in place of its own.
    pub fn cycle(&self, changed: &HashMap<RecordId, &[Source]>) -> Option<RecordId> {
        let sources_of = |slot: Slot| -> Vec<Slot> {
            let slot_of =
                |source: &Source| self.slots.get(&source.id.record).copied().filter(|_| !source.global);
            match changed.get(&self.cards[slot as usize].id) {
                Some(sources) => sources.iter().filter_map(slot_of).collect(),
                None => self
                    .lineage
                    .sources(slot)
                    .iter()
                    .map(|tie| tie.slot)
                    .filter(|slot| self.exists(*slot))
                    .collect(),
            }
        };
        // Depth first, on a stack of our own. A record is `true` here while it is on the path.
        let mut visited = HashMap::<Slot, bool>::default();
        for start in changed.keys().filter_map(|id| self.slots.get(id).copied()) {
            let mut path = vec![(MISSING, vec![start])];
            while let Some((slot, rest)) = path.last_mut() {
                match rest.pop().map(|source| (source, visited.get(&source))) {
                    None => {
                        visited.insert(*slot, false);
                        path.pop();
                    }
                    Some((_, Some(false))) => {}
                    Some((source, Some(true))) => {
                        let ring = path.iter().map(|(slot, _)| *slot).skip_while(|slot| *slot != source);
                        return self.ids(ring).into_iter().find(|id| changed.contains_key(id));
                    }
                    Some((source, None)) => {
                        visited.insert(source, true);
                        path.push((source, sources_of(source)));
                    }
                }
            }
        }
        None
    }

    pub(crate) fn ids(&self, slots: impl IntoIterator<Item = Slot>) -> Vec<RecordId> {
        slots.into_iter().map(|slot| self.cards[slot as usize].id).collect()
    }
}
