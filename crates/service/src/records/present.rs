//! Turning records that passed the rule into answers.

use bailiwick_model::api::{Description, Provenance, RecordView};
use bailiwick_model::{Access, Content, Details, Kind, Record, Result, TenantId};
use bailiwick_policy::{Clause, Managed, Readable};

use crate::call::Call;
use crate::content::{Recipe, Text};
use crate::tenant::{Reader, Stored};

impl Call<'_> {
    /// A stored record as the caller may see it, if at all: whole for a reader, without content for a curator.
    pub(super) fn present(
        &mut self,
        reader: &Reader,
        Stored { position, record, .. }: Stored,
        with_text: bool,
    ) -> Result<Option<RecordView>> {
        let (tenant, recipe) = (reader.tenant.id, &reader.layout()?.recipe);
        if !self.scope.may_read(tenant, &record, self.now).allows() {
            let Some(record) =
                self.scope.admit_as_curator(tenant, record, self.now).map(Managed::into_record)
            else {
                return Ok(None);
            };
            self.touch(&record, Clause::Curator).hash = None;
            return Ok(Some(outline(record, recipe, tenant)));
        }
        let Some(readable) = self.scope.admit(tenant, record, self.now) else { return Ok(None) };
        self.touch(readable.record(), readable.clause());
        let text =
            with_text.then(|| reader.text(position, readable.record(), &recipe.embedder)).transpose()?;
        Ok(Some(whole(readable, text, recipe, tenant)))
    }

    /// The answer to a change. One that shut the caller out gets little more than the new version.
    pub(super) fn present_changed(&self, record: Record, recipe: &Recipe, text: Option<Text>) -> RecordView {
        let tenant = self.tenant.id;
        if let Some(readable) = self.scope.admit(tenant, record.clone(), self.now) {
            return whole(readable, text, recipe, tenant);
        }
        match self.scope.admit_as_curator(tenant, record.clone(), self.now) {
            Some(managed) => outline(managed.into_record(), recipe, tenant),
            None => {
                let bare = Record {
                    details: Details::default(),
                    content: Content { sha256: String::new(), ..record.content },
                    ..record
                };
                let controls = self.scope.controls(&bare.audience);
                let view = outline(bare, recipe, tenant);
                RecordView { access: view.access.filter(|_| controls), ..view }
            }
        }
    }
}

fn whole(readable: Readable, text: Option<Text>, recipe: &Recipe, tenant: TenantId) -> RecordView {
    let (record, withheld, access) = readable.into_parts();
    let (kind, description) = (record.kind, describe(record.details.clone(), withheld));
    let mut view = RecordView { description, ..view(record, access, recipe, tenant) };
    match text {
        None => {}
        Some(Text::Whole(text)) => view.text = Some(text),
        Some(Text::Chunks(chunks)) if kind == Kind::Document => view.chunks = Some(chunks),
        Some(Text::Chunks(mut chunks)) => {
            (view.text, view.vector) = chunks.pop().map_or((None, None), |one| (Some(one.text), one.vector))
        }
    }
    view
}

fn outline(mut record: Record, recipe: &Recipe, tenant: TenantId) -> RecordView {
    let access = std::mem::take(&mut record.audience.access);
    view(record, Some(access), recipe, tenant)
}

fn view(record: Record, access: Option<Access>, recipe: &Recipe, tenant: TenantId) -> RecordView {
    RecordView {
        id: record.id,
        version: record.version,
        provenance: provenance(&record, recipe, tenant),
        revision: (record.kind == Kind::Document).then(|| record.revision()),
        key: record.key,
        dataset: record.audience.dataset,
        fleet: record.audience.fleet,
        text: None,
        chunks: None,
        vector: None,
        uri: record.details.uri,
        description: Description::default(),
        access,
        expires_at: record.expires_at,
    }
}

pub fn describe(details: Details, withheld: Vec<String>) -> Description {
    let Details { title, r#type, session, speaker, occurred_at, metadata, fields, about, .. } = details;
    Description {
        title,
        r#type,
        session,
        speaker,
        occurred_at,
        metadata: Some(metadata),
        fields,
        withheld,
        about,
    }
}

pub fn provenance(record: &Record, recipe: &Recipe, tenant: TenantId) -> Provenance {
    let origin = record.origin.clone();
    Provenance {
        uri: record.details.uri.clone(),
        revision: record.revision(),
        sha256: Some(record.content.sha256.clone()).filter(|sha256| !sha256.is_empty()),
        pipeline: origin.pipeline,
        written_by: origin.written_by,
        modified_by: origin.modified_by,
        agent: origin.agent,
        managed: record.audience.managed,
        global: tenant == TenantId::GLOBAL,
        created_at: origin.created_at,
        recorded_at: record.content.recorded_at,
        modified_at: origin.modified_at,
        chunker: recipe.chunker.clone(),
        embedder: recipe.embedder.clone(),
        policy_version: origin.policy_version,
    }
}
