//! A whole tenant as JSON Lines, in the clear, as of one commit.

use bailiwick_audit::{Action, Alert};
use bailiwick_index::Features;
use bailiwick_model::directory::Entry;
use bailiwick_model::{Error, ExtractionStatus, Name, Payload, Record, RequestId, Result, TenantId, Time};
use bailiwick_seal::LineSum;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::{append, no_such_tenant};
use crate::Service;
use crate::content::Recipe;
use crate::tenant::{Body, Passage, Reader, Stored, StoredEntry};

pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Line {
    Tenant(Heading),
    Entry {
        name: Name,
        since: u64,
        entry: Box<Entry>,
    },
    Record {
        record: Box<Record>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<Parts>,
    },
    /// Of the lines before it.
    End {
        sha256: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Heading {
    pub format: u32,
    pub name: Name,
    pub id: TenantId,
    pub exported_at: Time,
    pub policy_version: u32,
    /// As [`StoredEntry::Narrowed`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed_at: Option<Time>,
    /// In base64. The hashes that stand for erased people and records mean nothing without it.
    pub hashing_key: String,
    /// How the passages and vectors were made, and the length of those. `None` if no text was ever written.
    pub indexed_with: Option<(Recipe, Option<usize>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Parts {
    pub body: Body,
    pub passages: Vec<Passage>,
    /// The terms and the vectors' codes, as they are stored, in base64.
    features: String,
}

impl Parts {
    pub fn features(&self) -> Result<Features> {
        let features = STANDARD
            .decode(&self.features)
            .ok()
            .and_then(|bytes| postcard::from_bytes::<Features>(&bytes).ok());
        features
            .filter(|features| features.passages.len() == self.passages.len())
            .ok_or_else(|| Error::invalid("the features are not those of the passages"))
    }
}

/// What an export or an import carried.
#[derive(Debug, Default, Serialize)]
pub struct Moved {
    pub entries: usize,
    pub records: usize,
    /// The embedder of an imported tenant, if the install uses another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_reindex_from: Option<String>,
}

impl Service {
    /// Hands over each line, without its end. The audit events are written first.
    pub fn export_tenant(&self, name: &Name, write: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Moved> {
        if !self.has_tenant(name)? {
            return Err(no_such_tenant(name));
        }
        let ((tenant, _), request_id) = (self.fresh(Some(name))?, RequestId::random());
        append(&tenant, &self.alarming(&tenant, Action::ExportTenant, Alert::TenantExport, request_id)?)?;
        self.note(Action::ExportTenant, request_id, Some(name))?;

        let (reader, mut sum, mut moved) = (tenant.reader()?, LineSum::default(), Moved::default());
        let json = |line: &Line| serde_json::to_vec(line).map_err(Error::internal);
        let mut emit = |line: Line| json(&line).inspect(|line| sum.add(line)).and_then(|line| write(&line));
        let (mut entries, mut narrowed_at) = (Vec::new(), None);
        for stored in reader.entries()? {
            match stored {
                StoredEntry::Directory { name, since, entry } => entries.push((since, name, Box::new(entry))),
                StoredEntry::Narrowed(at) => narrowed_at = Some(at),
                _ => {}
            }
        }
        emit(Line::Tenant(Heading {
            narrowed_at,
            format: FORMAT,
            name: name.clone(),
            id: tenant.id,
            exported_at: self.now(),
            policy_version: reader.head.policy_version.try_into().map_err(Error::internal)?,
            hashing_key: STANDARD.encode(tenant.key.hashing().expose()),
            indexed_with: reader
                .layout
                .as_ref()
                .map(|(layout, _)| (layout.recipe.clone(), layout.dimensions)),
        }))?;
        entries.sort_by_cached_key(|(since, name, entry)| (entry.section(), *since, name.clone()));
        moved.entries = entries.len();
        entries.into_iter().try_for_each(|(since, name, entry)| emit(Line::Entry { name, since, entry }))?;
        reader.each(|stored| {
            moved.records += 1;
            emit(record_line(&reader, stored)?)
        })?;
        write(&json(&Line::End { sha256: sum.finish() })?).map(|()| moved)
    }
}

fn record_line(reader: &Reader, stored: Stored) -> Result<Line> {
    let parts = stored.record.kind.has_text().then(|| reader.parts(&stored)).transpose()?;
    let pack = |(body, passages, features): (_, _, Features)| {
        let features = STANDARD.encode(postcard::to_stdvec(&features).map_err(Error::internal)?);
        Result::<_>::Ok(Parts { body, passages, features })
    };
    let mut record = Box::new(stored.record);
    // The right to write in someone's name stays with the tenant that was given it.
    if let Some(Payload::Conversation(state)) = record.details.payload.as_deref_mut()
        && state.is_running()
    {
        (state.status, state.mandate) = (ExtractionStatus::Stopped, None);
    }
    Ok(Line::Record { record, text: parts.map(pack).transpose()? })
}
