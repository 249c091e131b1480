//! Asks outside models, and trusts nothing in their answers. No error here quotes a question or an answer.

mod chat;
mod classifier;
mod extractor;
mod spans;

use std::time::Duration;

use bailiwick_model::{Error, Result};
use bailiwick_outbound::{Client, RetryPolicy};
pub use classifier::Classifier;
pub use extractor::{Comparison, Extractor, Findings, Relation, Said, Statement};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use spans::SpanClassifier;

const MAX_ANSWER_BYTES: u64 = 4 << 20;

struct Endpoint {
    /// What errors call it.
    name: &'static str,
    client: Client,
    url: String,
    key: Option<String>,
    timeout: Duration,
    retry: RetryPolicy,
}

impl Endpoint {
    fn post<T: DeserializeOwned>(&self, body: &impl Serialize) -> Result<T> {
        let mut request = self.client.post(&self.url).json(body).timeout(self.timeout).retry(self.retry);
        if let Some(key) = &self.key {
            request = request.bearer(key);
        }
        let answer = request.max_response_bytes(MAX_ANSWER_BYTES).send();
        // Without the address, since a writer may be shown the error.
        answer.and_then(|answer| answer.error_for_status()?.json()).map_err(|error| self.fault(error.kind()))
    }

    fn fault(&self, what: impl std::fmt::Display) -> Error {
        Error::unavailable(format!("the {} failed: {what}", self.name))
    }
}
