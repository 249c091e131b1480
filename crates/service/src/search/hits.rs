//! From the ranking to the hits: each winner is loaded, passes the rule again, and is noted for the audit event.

use bailiwick_index::Ranked;
use bailiwick_model::api::{Hit, HitKind, Search};
use bailiwick_model::{HitId, Kind, Record, Result};
use bailiwick_policy::Lens;

use super::Corpus;
use super::context::Budget;
use crate::call::Call;
use crate::content::Generation;
use crate::records::{describe, provenance};
use crate::tenant::{Passage, Reader, Winners};
use crate::weight::Weight;

impl Call<'_> {
    /// The winners from the store, and whether all were still as they had been ranked.
    pub(super) fn load(
        &mut self,
        corpora: &[Corpus],
        ranked: &[Ranked],
        request: &Search,
    ) -> Result<(Vec<Hit>, bool)> {
        let mut sources = Vec::with_capacity(corpora.len());
        for (target, corpus) in corpora.iter().enumerate() {
            let generation = corpus.generation.unwrap_or(Generation::FIRST);
            let ranked = Vec::from_iter(ranked.iter().filter(|one| one.target == target));
            let winners_at = |head| Winners::new(&corpus.tenant, head, generation, &ranked);
            let (winners, reader) = if self.is_presuming() {
                let winners = winners_at(self.head);
                let reader = self.confirming_reader(&corpus.tenant, &winners.wanted())?;
                (winners, reader)
            } else if ranked.is_empty() {
                sources.push(None);
                continue;
            } else {
                let reader = self.reader(&corpus.tenant)?;
                (winners_at(reader.head), reader)
            };
            sources
                .push(Some((winners.load(&reader, Weight::new(&self.service.limits))?.into_iter(), reader)));
        }
        let (mut hits, mut whole, mut budget) =
            (Vec::with_capacity(ranked.len()), true, Budget::new(request.max_tokens, &self.service.limits));
        for one in ranked {
            let Some((loaded, reader)) = &mut sources[one.target] else { continue };
            let Some(mut hit) =
                loaded.next().flatten().map_or(Ok(None), |found| self.hit(reader, found, one))?
            else {
                whole = false;
                continue;
            };
            if !budget.affords(&hit.text) {
                self.event.records.pop();
                break;
            }
            whole &= self.add_context(reader, &mut hit, request, &mut budget)?;
            hits.push(hit);
        }
        Ok((hits, whole))
    }

    /// The index is only a guide: what leaves has passed the rule as the record that the store holds.
    fn hit(
        &mut self,
        reader: &Reader,
        (record, passage): (Record, Passage),
        ranked: &Ranked,
    ) -> Result<Option<Hit>> {
        let sources = self.sources(reader, &record, Lens::Read)?;
        let Some(readable) = self.scope.admit(reader.tenant.id, record, sources, self.now) else {
            return Ok(None);
        };
        let clause = readable.clause();
        let (mut record, withheld, _) = readable.into_parts();
        let is_chunk = record.kind == Kind::Document;
        let id = HitId { record: record.id, chunk: is_chunk.then_some(passage.id) };
        let text = if is_chunk { &passage.text } else { &record.content.sha256 };
        self.touch_text(&record, id, text, clause).received = true;
        Ok(Some(Hit {
            id,
            kind: HitKind::of(record.kind),
            document_id: is_chunk.then_some(record.id),
            chunk: is_chunk.then_some(ranked.ordinal),
            heading: passage.heading,
            place: passage.place,
            text: passage.text,
            score: ranked.score,
            provenance: provenance(&record, reader.home()),
            description: describe(&mut record, withheld),
            key: record.key,
            dataset: record.audience.dataset,
            context: None,
        }))
    }
}
