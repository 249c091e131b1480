//! Loading the passages that a search has ranked best, with their records.

use std::sync::Arc;

use bailiwick_index::Ranked;
use bailiwick_model::{Record, RecordId, Result};
use bailiwick_store::{Find, Head, Part, Position};
use foldhash::{HashMap, HashMapExt, HashSet};

use super::opened::Kept;
use super::{Passage, Reader, Tenant};
use crate::content::Generation;
use crate::weight::Weight;

/// A memory is one passage, however long, so a thousand may not fit in an answer.
const PASSAGES_AT_ONCE: usize = 64;

/// Some winners of one tenant, and what the process has of their records already.
pub struct Winners<'a> {
    ranked: &'a [&'a Ranked],
    generation: Generation,
    head: Head,
    kept: HashMap<RecordId, Arc<Kept>>,
    /// Those whose passage is not kept.
    lacking: Vec<&'a Ranked>,
}

impl<'a> Winners<'a> {
    /// For a snapshot at `head`.
    pub fn new(tenant: &Tenant, head: Head, generation: Generation, ranked: &'a [&'a Ranked]) -> Self {
        let mut kept = HashMap::with_capacity(ranked.len());
        tenant.with_opened(head, |opened| {
            kept.extend(ranked.iter().filter_map(|one| Some((one.id.record, opened.get(one.id.record)?))));
        });
        let lacks =
            |one: &&Ranked| kept.get(&one.id.record).is_none_or(|kept| kept.passage(one.ordinal).is_none());
        Self { lacking: ranked.iter().copied().filter(lacks).collect(), ranked, generation, head, kept }
    }

    /// The parts that must come from the store.
    pub fn wanted(&self) -> Vec<(Position, Part)> {
        self.lacking
            .iter()
            .map(|one| (one.position, Part::Passage(self.generation.side(), one.ordinal)))
            .collect()
    }

    /// In their order, with `None` for one that is gone, out of reach, or no longer what was ranked.
    pub fn load(mut self, reader: &Reader, mut weight: Weight) -> Result<Vec<Option<(Record, Passage)>>> {
        let generation = reader.layout.as_ref().map(|(layout, _)| layout.generation);
        if (reader.head, generation) != (self.head, Some(self.generation)) {
            return Ok(vec![None; self.ranked.len()]);
        }
        if !self.lacking.is_empty() {
            self.fetch(reader, weight.clone())?;
        }
        let mut loaded = Vec::with_capacity(self.ranked.len());
        for one in self.ranked {
            let kept = self.as_ranked(one).filter(|kept| reader.reaches(&kept.record));
            let found = kept.and_then(|kept| Some((&kept.record, kept.passage(one.ordinal)?)));
            found.map_or(Ok(()), |(record, passage)| {
                weight.add_bytes(Weight::of(record) + passage.text.len())
            })?;
            loaded.push(
                found.map(|(record, passage)| (reader.with_retention(record.clone()), passage.clone())),
            );
        }
        Ok(loaded)
    }

    fn as_ranked(&self, one: &Ranked) -> Option<&Kept> {
        self.kept
            .get(&one.id.record)
            .map(|kept| &**kept)
            .filter(|kept| kept.record.content.digest == one.content)
    }

    fn fetch(&mut self, reader: &Reader, mut weight: Weight) -> Result<()> {
        let mut asked = HashSet::default();
        let is_unknown =
            |one: &&&Ranked| asked.insert(one.id.record) && !self.kept.contains_key(&one.id.record);
        let unknown =
            Vec::from_iter(self.lacking.iter().filter(is_unknown).map(|one| Find::Position(one.position)));
        for stored in reader.records_within(&unknown, &mut weight)?.into_iter().flatten() {
            self.kept.insert(stored.record.id, Kept::new(stored).into());
        }
        let place =
            |&one: &&'a Ranked| Some((one, (one.position, &self.as_ranked(one)?.record, one.ordinal)));
        let (found, places): (Vec<&Ranked>, Vec<_>) = self.lacking.iter().filter_map(place).unzip();
        let mut passages = Vec::with_capacity(places.len());
        for some in places.chunks(PASSAGES_AT_ONCE) {
            let some = reader.passages_at(some)?;
            weight.add_bytes(some.iter().map(|passage| passage.text.len()).sum())?;
            passages.extend(some);
        }
        for (one, passage) in found.into_iter().zip(passages) {
            self.kept.entry(one.id.record).and_modify(|kept| Arc::make_mut(kept).add(one.ordinal, passage));
        }
        let fetched = asked.iter().filter_map(|id| self.kept.get(id).cloned());
        reader.tenant.with_opened(self.head, |opened| fetched.for_each(|kept| opened.keep(kept)));
        Ok(())
    }
}
