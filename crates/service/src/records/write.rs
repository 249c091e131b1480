//! Writing batches. A batch is planned against a snapshot and lands in one commit, or not at all.

use std::sync::Arc;
use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_index::Features;
use bailiwick_model::api::{
    NewDocuments, NewMemories, Status, WrittenDocument, WrittenDocuments, WrittenMemories, WrittenMemory,
};
use bailiwick_model::{
    Audience, Content, Details, Error, Id, Limits, Origin, Privilege, Record, RecordId, Result, Role,
};
use bailiwick_policy::Clause;
use bailiwick_store::{Expect, Find, Op};
use foldhash::HashSet;

use super::draft::Draft;
use crate::call::{Call, Plan};
use crate::content::{Embedded, Layout, Pipeline, Prepare, Text};
use crate::tenant::{Body, Reader, StampedLayout, Stored};
use crate::{Caller, Service};

/// A record as a write left it.
pub struct Written {
    pub record: Record,
    pub status: Status,
    pub passages: usize,
}

/// A draft, with the record that it replaces and that record's features.
pub struct Item<'a> {
    pub draft: &'a Draft,
    pub old: Option<(Stored, Features)>,
    /// Its place in the request, such as `memories[2]`.
    pub field: Option<String>,
}

impl Item<'_> {
    fn locate(&self, error: Error) -> Error {
        self.field.iter().fold(error, Error::at)
    }
}

impl Service {
    pub fn write_documents(&self, caller: &Caller, batch: NewDocuments) -> Result<WrittenDocuments> {
        let documents = self.write_batch(caller, "documents", batch.documents, Draft::document)?.into_iter();
        let answer = |Written { record, status, passages }| WrittenDocument {
            id: record.id,
            version: record.version,
            revision: record.revision(),
            key: record.key.unwrap_or_default(),
            chunks: passages,
            status,
        };
        Ok(WrittenDocuments { documents: documents.map(answer).collect() })
    }

    pub fn write_memories(&self, caller: &Caller, batch: NewMemories) -> Result<WrittenMemories> {
        let memories = self.write_batch(caller, "memories", batch.memories, Draft::memory)?.into_iter();
        let answer = |Written { record, status, .. }| WrittenMemory {
            id: record.id,
            key: record.key,
            version: record.version,
            status,
        };
        Ok(WrittenMemories { memories: memories.map(answer).collect() })
    }

    fn write_batch<T>(
        &self,
        caller: &Caller,
        list: &str,
        batch: Vec<T>,
        draft: fn(T, &Limits) -> Result<Draft>,
    ) -> Result<Vec<Written>> {
        self.call(caller, Action::Write, |call| {
            Limits::check(list, batch.len(), self.limits.batch_items, "items")?;
            let field = |at: usize| format!("{list}[{at}]");
            let drafts = batch
                .into_iter()
                .enumerate()
                .map(|(at, new)| draft(new, &self.limits).map_err(|error| error.at(field(at))));
            let drafts = drafts.collect::<Result<Vec<_>>>()?;
            let mut keys = HashSet::default();
            if let Some(at) = drafts
                .iter()
                .position(|draft| draft.key.as_ref().is_some_and(|key| !keys.insert((&draft.dataset, key))))
            {
                return Err(Error::invalid("comes twice in this batch").at("key").at(field(at)));
            }

            let (tenant, mut embedded) = (call.tenant.clone(), Embedded::default());
            call.write(|call| {
                call.wait_out_reindex()?;
                let reader = call.reader(&tenant)?;
                let mut plan = Plan::nothing(());
                let items = drafts.iter().enumerate().map(|(at, draft)| {
                    Ok(Item {
                        draft,
                        old: call.replaced_by(&reader, draft, &mut plan)?,
                        field: Some(field(at)),
                    })
                });
                let (items, layout) = (items.collect::<Result<_>>()?, reader.layout.clone());
                drop(reader);
                call.plan_items(items, layout, &mut embedded, plan)
            })
        })
    }
}

impl Call<'_> {
    /// A reindex holds back new text for the moment that its last pass takes.
    pub(super) fn wait_out_reindex(&mut self) -> Result<()> {
        while self
            .tenant
            .layout()
            .and_then(|(layout, _)| layout.paused_until)
            .is_some_and(|end| self.now < end)
        {
            std::thread::sleep(Duration::from_millis(20));
            self.refresh()?;
        }
        Ok(())
    }

    /// The live record that has a draft's key. One that has expired is deleted, and leaves nothing to inherit.
    fn replaced_by(
        &self,
        reader: &Reader,
        draft: &Draft,
        plan: &mut Plan<()>,
    ) -> Result<Option<(Stored, Features)>> {
        let Some(key) = &draft.key else { return Ok(None) };
        let members: Vec<_> = if self.scope.holds(Role::Curator) {
            vec![None]
        } else {
            self.scope.selves().iter().map(Some).collect()
        };
        for member in members {
            let slot = self.tenant.key_slot(draft.kind, self.scope.fleet(), &draft.dataset, member, key);
            let Some(stored) = reader.record(Find::Key(slot))? else {
                plan.expect.push(Expect::KeyIsFree(slot));
                continue;
            };
            if self.tenant.key_slot_of(&stored.record) != Some(slot) {
                return Err(Error::damaged("a key in the store leads to another record"));
            }
            if !stored.record.has_expired(self.now) {
                return reader.features(&stored).map(|features| Some((stored, features)));
            }
            plan.expect.push(Expect::Record(stored.record.id, stored.stamp));
            plan.ops.push(Op::Delete(stored.record.id));
        }
        Ok(None)
    }

    /// Adds to `plan` the writing of each item, if the caller may write them all.
    pub(super) fn plan_items(
        &mut self,
        mut items: Vec<Item>,
        layout: Option<StampedLayout>,
        embedded: &mut Embedded,
        plan: Plan<()>,
    ) -> Result<Plan<Vec<Written>>> {
        let Plan { mut expect, mut ops, .. } = plan;
        let pipeline = self.service.pipelines.of(layout.as_ref().map(|(layout, _)| &**layout))?;
        let mut written = Vec::with_capacity(items.len());
        let (mut new_text, mut jobs) = (Vec::new(), Vec::new());
        for (at, item) in items.iter_mut().enumerate() {
            let (record, status) = self.revise(item, &pipeline).map_err(|error| item.locate(error))?;
            let passages = item.old.as_ref().map_or(0, |(_, features)| features.passages.len());
            expect.extend(item.old.as_ref().map(|(old, _)| Expect::Record(old.record.id, old.stamp)));
            if item.old.as_ref().is_none_or(|(old, _)| old.record.content.digest != record.content.digest) {
                let before = item.old.take().map(|(_, features)| features).unwrap_or_default();
                jobs.push(Prepare {
                    text: &item.draft.text,
                    context: item.draft.details.context(),
                    salt: record.salt,
                    before,
                });
                new_text.push(at);
            } else if status == Status::Stored {
                ops.push(self.tenant.put(&record, None)?);
            }
            written.push(Written { record, status, passages });
        }
        if jobs.is_empty() {
            return Ok(Plan { expect, ops, answer: written });
        }

        let prepared = pipeline.prepare(jobs, embedded, |job, chunk| {
            let item = &items[new_text[job]];
            item.field.iter().cloned().chain([item.draft.vector_field(chunk)]).collect::<Vec<_>>().join(".")
        })?;
        expect.push(Expect::Entry(self.tenant.layout_slot(), layout.as_ref().map(|(_, stamp)| *stamp)));
        let layout: Arc<Layout> = match layout {
            Some((layout, _)) => layout,
            None => {
                let first = pipeline.first_layout()?;
                ops.push(self.tenant.put_layout(first.clone())?);
                first.into()
            }
        };
        for (at, prepared) in new_text.into_iter().zip(prepared) {
            let Written { record, passages, .. } = &mut written[at];
            *passages = prepared.passages.len();
            let mut parts = self.tenant.seal_passages(
                record,
                layout.generation,
                &prepared.features,
                &prepared.passages,
            )?;
            parts.push(self.tenant.seal_body(record, &body(&items[at].draft.text, &pipeline))?);
            ops.push(self.tenant.put(record, Some(parts))?);
        }
        Ok(Plan { expect, ops, answer: written })
    }

    /// The record that an item becomes, if the caller may make it so.
    fn revise(&mut self, Item { draft, old, .. }: &Item, pipeline: &Pipeline) -> Result<(Record, Status)> {
        let (old, now) = (old.as_ref().map(|(stored, _)| &stored.record), self.now);
        let (audience, clause) = self.audience_for(draft, old)?;
        let mut details = Details {
            about: draft.about.clone().or_else(|| Some(old?.details.about.clone())).unwrap_or_default(),
            ..draft.details.clone()
        };
        let sets_hidden_field =
            self.scope.write_fields(&audience, old.map(|old| &old.details.fields), &mut details.fields)?;
        let expires_at = draft.expires_at.unwrap_or_else(|| old?.expires_at);
        let digest = draft.text.digest(&self.tenant.key, details.context(), &pipeline.recipe.embedder);

        let Some(old) = old else {
            let user = self.scope.user();
            let record = Record {
                id: RecordId::random(),
                kind: draft.kind,
                version: 1,
                key: draft.key.clone(),
                handed_over: !audience.managed && audience.access.owner.as_ref() != Some(user),
                audience,
                expires_at,
                details,
                content: Content { version: 1, digest, sha256: draft.text.sha256(), recorded_at: now },
                origin: Origin {
                    pipeline: self.caller.pipeline.clone(),
                    written_by: user.clone(),
                    agent: self.scope.claims().agent.clone(),
                    modified_by: user.clone(),
                    created_at: now,
                    modified_at: now,
                    policy_version: self.scope.policy_version(),
                },
                salt: Id::random(),
            };
            self.touch(&record, clause);
            return Ok((record, Status::Stored));
        };

        // Someone who has lost the right to read a record must not be able to test guesses at it, nor to
        // carry its hidden fields to a wider audience.
        let blind = !self.scope.knows_of(old, now);
        if blind && audience != old.audience && details.fields != draft.details.fields {
            return Err(Error::forbidden(
                "you may no longer read the record under this key; delete it first",
            ));
        }
        let same_access = audience.access.canonical() == old.audience.access.canonical();
        if same_access
            && digest == old.content.digest
            && details == old.details
            && expires_at == old.expires_at
            && !blind
            && !sets_hidden_field
        {
            self.touch(old, clause);
            return Ok((old.clone(), Status::Unchanged));
        }
        let mut record = Record { expires_at, details, ..self.next_version(old, audience) };
        if digest != old.content.digest || blind {
            let sha256 = draft.text.sha256();
            if sha256 != old.content.sha256 || blind {
                record.content =
                    Content { version: old.content.version + 1, digest, sha256, recorded_at: now };
                record.origin.pipeline = self.caller.pipeline.clone();
            }
            record.content.digest = digest;
        }
        self.touch_change(old, &record, clause)?;
        Ok((record, Status::Stored))
    }

    fn audience_for(&self, draft: &Draft, old: Option<&Record>) -> Result<(Audience, Clause)> {
        let (scope, directory, now) = (&self.scope, self.tenant.directory(), self.now);
        let Some(old) = old else {
            let audience = scope.create(draft.dataset.clone(), draft.access.as_ref(), &directory, now)?;
            let clause = if audience.managed { Clause::Curator } else { Clause::Owner };
            return Ok((audience, clause));
        };
        let clause = scope.may(Privilege::Write, &old.audience, now)?;
        let changed =
            draft.access.as_ref().map(|access| scope.change_access(&old.audience, access, &directory, now));
        Ok((changed.transpose()?.unwrap_or_else(|| old.audience.clone()), clause))
    }
}

fn body(text: &Text, pipeline: &Pipeline) -> Body {
    match text {
        Text::Whole(text) => Body { text: Some(text.clone()), ..Body::default() },
        Text::Chunks(chunks) => {
            let vectors: Vec<_> = chunks.iter().map(|chunk| chunk.vector.clone()).collect();
            let embedder = if vectors.iter().any(Option::is_some) {
                pipeline.recipe.embedder.clone()
            } else {
                String::new()
            };
            Body { text: None, vectors, embedder }
        }
    }
}
