//! `PATCH`: the record is turned back into the request that would write it, merged, and written again.

use bailiwick_audit::Action;
use bailiwick_model::api::{IfMatch, NewDocument, NewMemory, RecordView};
use bailiwick_model::json::{self, Object};
use bailiwick_model::{Error, Kind, Limits, Privilege, Record, Result};
use bailiwick_policy::Sources;
use serde_json::{Value, json};

use super::draft::Draft;
use super::write::Written;
use super::{Gathering, Home};
use crate::call::Call;
use crate::content::{Embedded, Text};
use crate::{Caller, Service};

impl Service {
    /// Applies a JSON Merge Patch.
    pub fn patch(
        &self,
        caller: &Caller,
        kind: Kind,
        id: &str,
        patch: &Object,
        versions: &IfMatch,
    ) -> Result<RecordView> {
        self.call(caller, Action::Write, |call| {
            Limits::check("patch", json::object_depth(patch), self.limits.nesting + 1, "levels")?;
            let (id, tenant, mut embedded) = (call.asked_for(id)?, call.tenant.clone(), Embedded::default());
            call.write(|call| {
                call.wait_out_reindex()?;
                let reader = call.reader(&tenant)?;
                let (old, before) = call.find_to_change(&reader, kind, id)?;
                call.scope.may(Privilege::Write, &old.record.audience, call.now)?;
                versions.check(old.record.version)?;
                let text = reader.text(old.position, &old.record, &reader.layout()?.recipe.embedder)?;
                let (draft, mut gathering) =
                    (call.patched(&old.record, text, patch)?, Gathering::new(&reader));
                let old = gathering.old(call, old)?;
                let items = vec![gathering.item(call, &draft, Some(old), None)?];
                // Sources that were just cited are readable, whatever became of those before.
                let cited_anew = (draft.derived_from.is_some() || draft.reaffirms)
                    && gathering.has_read(&items[0].sources);
                let sources = if cited_anew { Sources::Readable } else { before };
                let (gathered, layout) = (gathering.finish(call, items)?, reader.layout.clone());
                drop(reader);

                let mut plan = call.plan_items(gathered, &mut embedded)?;
                let Written { record, status, reason, .. } =
                    plan.answer.pop().ok_or_else(|| Error::internal("nothing was planned"))?;
                let home = Home { tenant: tenant.id, layout: layout.as_ref().map(|(layout, _)| &**layout) };
                let view = call.present_changed(
                    record,
                    sources,
                    home,
                    Some(draft.text).filter(|_| reason.is_none()),
                );
                if view.text.is_some() || view.chunks.is_some() {
                    call.note_received();
                }
                Ok(plan.answering(RecordView { status: reason.as_ref().map(|_| status), reason, ..view }))
            })
        })
    }
}

impl Call<'_> {
    fn patched(&self, record: &Record, text: Text, patch: &Object) -> Result<Draft> {
        let mut request = self.as_request(record, text, patch).map_err(Error::internal)?;
        json_patch::merge(&mut request, &Value::Object(patch.clone()));
        // A merge drops what the patch sets to null, but a write keeps what it omits, so the nulls go back in.
        // That also lets an unknown field be refused.
        for field in nulls(patch) {
            request[field] = if field == "access" { json!({}) } else { Value::Null };
        }
        for field in patch.get("access").and_then(Value::as_object).into_iter().flat_map(nulls) {
            request["access"][field] =
                if ["owner", "unit"].contains(&field) { Value::Null } else { json!([]) };
        }
        let limits = &self.service.limits;
        let draft = match record.kind {
            Kind::Document => Draft::document(json::from_value(request)?, limits)?,
            _ => Draft::memory(json::from_value(request)?, limits)?,
        };
        let draft = Draft { is_patch: true, reaffirms: patch.contains_key("text"), ..draft };
        match (draft.key == record.key, draft.dataset == record.audience.dataset) {
            (true, true) => Ok(draft),
            (same_key, _) => Err(Error::invalid("cannot be changed; write a new record").at(if same_key {
                "dataset"
            } else {
                "key"
            })),
        }
    }

    fn as_request(&self, record: &Record, text: Text, patch: &Object) -> serde_json::Result<Value> {
        let (mut details, dataset) = (record.details.clone(), Some(record.audience.dataset.clone()));
        let access = patch.contains_key("access").then(|| self.scope.restated(&record.audience, self.now));
        let (whole, chunks) = match text {
            Text::Whole(text) => (Some(text), None),
            Text::Chunks(chunks) => (None, Some(chunks)),
        };
        if record.kind == Kind::Document {
            let keeps_text = !patch.contains_key("text") && !patch.contains_key("chunks");
            return serde_json::to_value(NewDocument {
                key: record.key.clone().unwrap_or_default(),
                text: whole.filter(|_| keeps_text),
                chunks: chunks.filter(|_| keeps_text),
                dataset,
                title: details.title,
                uri: details.uri,
                revision: details.revision,
                metadata: Some(details.metadata),
                access,
                sensitivity: Vec::new(),
                expires_at: None,
            });
        }
        let chunk = chunks.into_iter().flatten().next().unwrap_or_default();
        self.scope.mask_fields(&record.audience.dataset, &mut details.fields);
        serde_json::to_value(NewMemory {
            // A vector describes the text that it came with.
            vector: chunk.vector.filter(|_| patch.get("text").is_none_or(|text| *text == *chunk.text)),
            text: chunk.text,
            key: record.key.clone(),
            r#type: details.r#type,
            dataset,
            session: details.session,
            speaker: details.speaker,
            occurred_at: details.occurred_at,
            metadata: Some(details.metadata),
            fields: Some(details.fields),
            access,
            ..NewMemory::default()
        })
    }
}

fn nulls(object: &Object) -> impl Iterator<Item = &str> {
    object.iter().filter(|(_, value)| value.is_null()).map(|(field, _)| field.as_str())
}
