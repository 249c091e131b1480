//! Loading the passages that a search has ranked best, with their records.

use std::sync::Arc;

use bailiwick_index::Ranked;
use bailiwick_model::{Record, RecordId, Result};
use bailiwick_store::{Find, Head, Part, Position};
use foldhash::{HashMap, HashSet};

use super::opened::Kept;
use super::{Passage, Reader, Tenant};
use crate::content::Generation;
use crate::weight::Weight;

/// Some winners of one tenant, and what the process has of their records already.
pub struct Winners<'a> {
    ranked: &'a [&'a Ranked],
    generation: Generation,
    head: Head,
    kept: HashMap<RecordId, Arc<Kept>>,
}

impl<'a> Winners<'a> {
    /// For a snapshot at `head`.
    pub fn new(tenant: &Tenant, head: Head, generation: Generation, ranked: &'a [&'a Ranked]) -> Self {
        let kept = tenant.with_opened(head, |opened| opened.get(ranked.iter().map(|one| one.id.record)));
        Self { ranked, generation, head, kept: kept.unwrap_or_default() }
    }

    fn lacking(&self) -> impl Iterator<Item = &'a Ranked> {
        let is_kept = |one: &Ranked| {
            self.kept.get(&one.id.record).is_some_and(|kept| kept.passage(one.ordinal).is_some())
        };
        self.ranked.iter().copied().filter(move |one| !is_kept(one))
    }

    /// The parts that must come from the store.
    pub fn wanted(&self) -> Vec<(Position, Part)> {
        self.lacking().map(|one| (one.position, Part::Passage(self.generation.side(), one.ordinal))).collect()
    }

    /// In their order, with `None` for one that is gone, out of reach, or no longer what was ranked.
    pub fn load(mut self, reader: &Reader, mut weight: Weight) -> Result<Vec<Option<(Record, Passage)>>> {
        let generation = reader.layout.as_ref().map(|(layout, _)| layout.generation);
        if (reader.head, generation) != (self.head, Some(self.generation)) {
            return Ok(vec![None; self.ranked.len()]);
        }
        if self.lacking().next().is_some() {
            self.fetch(reader, weight.clone())?;
        }
        let mut loaded = Vec::with_capacity(self.ranked.len());
        for one in self.ranked {
            let is_good =
                |kept: &&Arc<Kept>| kept.record.content.digest == one.content && reader.reaches(&kept.record);
            let kept = self.kept.get(&one.id.record).filter(is_good);
            let found = kept.and_then(|kept| Some((&kept.record, kept.passage(one.ordinal)?)));
            found.map_or(Ok(()), |(record, _)| weight.add(record))?;
            loaded.push(
                found.map(|(record, passage)| (reader.with_retention(record.clone()), passage.clone())),
            );
        }
        Ok(loaded)
    }

    fn fetch(&mut self, reader: &Reader, mut weight: Weight) -> Result<()> {
        let (lacking, wanted, mut asked) =
            (Vec::from_iter(self.lacking()), self.wanted(), HashSet::default());
        let unknown = lacking
            .iter()
            .filter(|one| asked.insert(one.id.record) && !self.kept.contains_key(&one.id.record));
        let unknown = Vec::from_iter(unknown.map(|one| Find::Position(one.position)));
        for row in reader.snapshot.records(&unknown)?.into_iter().flatten() {
            let (bytes, record) = (row.sealed.len(), reader.tenant.open_record(row.id, row.sealed)?);
            weight.add(&record)?;
            self.kept.insert(row.id, Kept::new(record, bytes).into());
        }
        for ((one, (_, part)), sealed) in
            lacking.into_iter().zip(&wanted).zip(reader.snapshot.parts(&wanted)?)
        {
            let is_as_ranked = |kept: &&mut Arc<Kept>| kept.record.content.digest == one.content;
            let Some(kept) = self.kept.get_mut(&one.id.record).filter(is_as_ranked) else { continue };
            let bytes = sealed.as_ref().map_or(0, Vec::len);
            let passage = reader.tenant.open_part(&kept.record, self.generation, *part, sealed)?;
            Arc::make_mut(kept).add(one.ordinal, bytes, passage);
        }
        let fetched = asked.iter().filter_map(|id| self.kept.get(id).cloned());
        reader.tenant.with_opened(self.head, |opened| opened.keep(fetched));
        Ok(())
    }
}
