//! The calls that `ingest` makes. In a dry run, those that would change anything do nothing.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use bailiwick_model::api::{
    AccessByKey, DeleteByKey, KeptDocument, KeyOutcomes, KeyedAccess, Me, NewDocuments, RecordView,
    WrittenDocument, WrittenDocuments,
};
use bailiwick_model::{Name, SensitivityLabels};

use super::Arguments;
use crate::batches::{FAULT_OF_INPUT, refusable, sift};
use crate::client::{Client, Method};

const KEYS_IN_A_CALL: usize = 1000;

pub struct Documents<'a> {
    client: &'a Client,
    dataset: Name,
    dry_run: bool,
    pub me: Me,
}

impl<'a> Documents<'a> {
    pub fn new(client: &'a Client, arguments: &Arguments) -> Result<Self> {
        let dataset = arguments.dataset.clone().unwrap_or(Name::DEFAULT);
        Ok(Self { client, dataset, dry_run: arguments.dry_run, me: client.get("/v1/me")? })
    }

    /// Those at or under a path, by key.
    pub fn under(&self, path: &Path) -> Result<HashMap<String, KeptDocument>> {
        let query = [("key_prefix", &*path.to_string_lossy()), ("dataset", &self.dataset)];
        let listed: Vec<KeptDocument> = self.client.all("/v1/documents/keys", &query)?;
        let within = listed.into_iter().filter(|one| Path::new(&one.key).starts_with(path));
        Ok(within.map(|one| (one.key.clone(), one)).collect())
    }

    /// A document as it is now, without its text.
    pub fn current(&self, old: &KeptDocument) -> Result<Option<RecordView>> {
        let query = [("key", &*old.key), ("dataset", &self.dataset), ("text", "false")];
        Ok(self.client.all::<RecordView>("/v1/documents", &query)?.into_iter().find(|one| one.id == old.id))
    }

    pub fn sensitivity_labels(&self) -> Result<SensitivityLabels> {
        self.client.get("/v1/sensitivity-labels")
    }

    pub fn write(&self, batch: &NewDocuments) -> Result<Vec<WrittenDocument>> {
        Ok(self.client.send::<WrittenDocuments>(Method::POST, "/v1/documents", batch)?.documents)
    }

    /// Returns the changes that were refused, by key and with the reason. One does not hold up the others.
    pub fn set_access(&self, changes: &[KeyedAccess]) -> Result<Vec<(String, String)>> {
        let mut send = |some: &[KeyedAccess]| {
            let (dataset, documents) = (Some(self.dataset.clone()), some.to_vec());
            let batch = AccessByKey { dataset, documents, keep_restrictions: false };
            let answer = self.client.send::<KeyOutcomes>(Method::PUT, "/v1/documents/access", &batch);
            refusable(FAULT_OF_INPUT, answer.map(drop))
        };
        let mut refused = Vec::new();
        for batch in changes.chunks(KEYS_IN_A_CALL).filter(|_| !self.dry_run) {
            refused.extend(
                sift(batch, &mut send)?.into_iter().map(|(one, why)| (one.key.clone(), why.to_string())),
            );
        }
        Ok(refused)
    }

    pub fn delete(&self, keys: &[String]) -> Result<()> {
        keys.chunks(KEYS_IN_A_CALL).filter(|_| !self.dry_run).try_for_each(|some| {
            let batch = DeleteByKey { dataset: Some(self.dataset.clone()), keys: some.to_vec() };
            self.client.send::<KeyOutcomes>(Method::POST, "/v1/documents/deletions", &batch).map(drop)
        })
    }
}
