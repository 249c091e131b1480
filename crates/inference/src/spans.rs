//! The data-loss gate's classifier: `{"texts": […]}` → `{"findings": [[{"kind", "start", "end"}, …], …]}`.

use std::ops::Range;

use bailiwick_config::Gate;
use bailiwick_model::{Name, Result};
use serde::Deserialize;

use crate::Endpoint;
use crate::classifier::{Question, batches};

/// The kind and the bytes of each finding in one text.
type Found = Vec<(Name, Range<usize>)>;

pub struct SpanClassifier(Endpoint);

#[derive(Deserialize)]
struct Answer {
    findings: Vec<Vec<Span>>,
}

/// In Unicode code points.
#[derive(Deserialize)]
struct Span {
    kind: Name,
    start: usize,
    end: usize,
}

impl SpanClassifier {
    pub fn new(config: &Gate) -> Self {
        Self(crate::classifier::endpoint(config))
    }

    pub fn spans(&self, texts: &[String]) -> Result<Vec<Found>> {
        let (texts, mut all): (Vec<&str>, _) = (texts.iter().map(String::as_str).collect(), Vec::new());
        for asked in batches(&texts) {
            let Answer { findings } = self.0.post(&Question { texts: asked })?;
            if findings.len() != asked.len() {
                return Err(self.0.fault(format!("it judged {} of {} texts", findings.len(), asked.len())));
            }
            for (text, spans) in asked.iter().zip(findings) {
                all.push(
                    in_bytes(text, spans).ok_or_else(|| {
                        self.0.fault("a finding has no plain kind, or lies outside its text")
                    })?,
                );
            }
        }
        Ok(all)
    }
}

/// A kind is shown to a model and kept in the audit trail, so it must be a short identifier.
fn in_bytes(text: &str, spans: Vec<Span>) -> Option<Found> {
    let places: Vec<_> = if spans.is_empty() {
        Vec::new()
    } else {
        text.char_indices().map(|(at, _)| at).chain([text.len()]).collect()
    };
    let convert = |Span { kind, start, end }| {
        let is_plain = kind.len() <= 64
            && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        (is_plain && start < end).then_some((kind, *places.get(start)?..*places.get(end)?))
    };
    spans.into_iter().map(convert).collect()
}
