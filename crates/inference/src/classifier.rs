//! The write gate's classifier: `{"texts": […]}` → `{"flagged": [true, false, …]}`.

use bailiwick_config::Gate;
use bailiwick_model::Result;
use bailiwick_outbound::{Client, RetryPolicy};
use serde::{Deserialize, Serialize};

use crate::Endpoint;

const TEXTS_PER_CALL: usize = 2_000;
/// A longer text goes alone.
const BYTES_PER_CALL: usize = 4 << 20;

pub struct Classifier(Endpoint);

#[derive(Serialize)]
pub(crate) struct Question<'a> {
    pub texts: &'a [&'a str],
}

#[derive(Deserialize)]
struct Answer {
    flagged: Vec<bool>,
}

pub(crate) fn endpoint(config: &Gate) -> Endpoint {
    Endpoint {
        name: "classifier",
        client: Client::new(),
        url: config.classifier.to_string(),
        key: config.api_key.clone(),
        timeout: config.timeout(),
        // A caller is waiting, so this only covers a pooled connection that had closed.
        retry: RetryPolicy { max_total: config.timeout(), ..RetryPolicy::immediate(1) },
    }
}

/// The texts of each call.
pub(crate) fn batches<'a>(mut texts: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = texts.iter().take(TEXTS_PER_CALL).take_while(|text| {
            bytes += text.len();
            bytes <= BYTES_PER_CALL
        });
        texts.split_off(..fitting.count().max(1))
    })
}

impl Classifier {
    pub fn new(config: &Gate) -> Self {
        Self(endpoint(config))
    }

    /// Whether each text is flagged.
    pub fn flags(&self, texts: &[&str]) -> Result<Vec<bool>> {
        let mut flags = Vec::with_capacity(texts.len());
        for asked in batches(texts) {
            let Answer { flagged } = self.0.post(&Question { texts: asked })?;
            if flagged.len() != asked.len() {
                return Err(self.0.fault(format!("it judged {} of {} texts", flagged.len(), asked.len())));
            }
            flags.extend(flagged);
        }
        Ok(flags)
    }

    pub fn is_up(&self) -> bool {
        self.flags(&["Good morning."]).is_ok()
    }
}
