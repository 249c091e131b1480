//! The ways to choose among rival claims about one predicate. Each has a total order, so no tie is left to chance.

use std::cmp::Ordering;

use bailiwick_model::api::Strategy;
use bailiwick_model::{RecordId, Time};

/// What a strategy knows of a claim.
#[derive(Clone, Copy)]
pub struct Rival {
    pub id: RecordId,
    pub valid_from: Time,
    pub confidence: f64,
}

pub trait Resolver {
    /// The stronger claim is the greater.
    fn compare(&self, a: &Rival, b: &Rival) -> Ordering;

    /// How many of the strongest are chosen. The rest are overruled.
    fn chooses(&self) -> usize {
        1
    }
}

pub fn resolver(strategy: Strategy) -> &'static dyn Resolver {
    match strategy {
        Strategy::Latest => &Latest,
        Strategy::HighestConfidence => &HighestConfidence,
        Strategy::ConfidenceWeighted => &ConfidenceWeighted,
    }
}

struct Latest;

impl Resolver for Latest {
    fn compare(&self, a: &Rival, b: &Rival) -> Ordering {
        a.valid_from.cmp(&b.valid_from).then(a.confidence.total_cmp(&b.confidence)).then(a.id.cmp(&b.id))
    }
}

struct HighestConfidence;

impl Resolver for HighestConfidence {
    fn compare(&self, a: &Rival, b: &Rival) -> Ordering {
        a.confidence.total_cmp(&b.confidence).then_with(|| Latest.compare(a, b))
    }
}

struct ConfidenceWeighted;

impl Resolver for ConfidenceWeighted {
    fn compare(&self, a: &Rival, b: &Rival) -> Ordering {
        HighestConfidence.compare(a, b)
    }

    fn chooses(&self) -> usize {
        usize::MAX
    }
}
