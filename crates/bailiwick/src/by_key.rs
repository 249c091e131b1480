//! The calls by which `ingest` and `sharepoint` keep a dataset's documents.

use anyhow::Result;
use bailiwick_model::Name;
use bailiwick_model::api::{AccessByKey, DeleteByKey, KeptDocument, KeyOutcomes, KeyStatus, KeyedAccess};

use crate::client::{Client, Method};

/// What becomes of a document's denies, labels and unit.
#[derive(PartialEq)]
pub enum Restrictions {
    Keep,
    Replace,
}

impl Client {
    pub fn kept_documents(&self, dataset: &Name, key_prefix: &str) -> Result<Vec<KeptDocument>> {
        self.all("/v1/documents/keys", &[("dataset", dataset), ("key_prefix", key_prefix)])
    }

    /// Returns the keys under which the caller knows of no document.
    pub fn set_access(
        &self,
        dataset: &Name,
        documents: Vec<KeyedAccess>,
        restrictions: Restrictions,
    ) -> Result<Vec<String>> {
        let keep_restrictions = restrictions == Restrictions::Keep;
        let batch = AccessByKey { dataset: Some(dataset.clone()), documents, keep_restrictions };
        let KeyOutcomes { documents } = self.send(Method::PUT, "/v1/documents/access", &batch)?;
        Ok(documents.into_iter().filter(|one| one.status == KeyStatus::Missing).map(|one| one.key).collect())
    }

    pub fn delete_documents(&self, dataset: &Name, keys: Vec<String>) -> Result<()> {
        let batch = DeleteByKey { dataset: Some(dataset.clone()), keys };
        self.send::<KeyOutcomes>(Method::POST, "/v1/documents/deletions", &batch).map(drop)
    }
}
