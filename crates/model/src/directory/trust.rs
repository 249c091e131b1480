//! The tenant's settings for what it lets in, and for how far it believes its writers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Fraction, Hand, Name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WriteGate {
    /// `false` stops looking for instructions aimed at a model. Untrusted pipelines are still held.
    pub enabled: bool,
    /// Whatever comes through these waits for a reviewer.
    pub untrusted_pipelines: Vec<Name>,
}

impl Default for WriteGate {
    fn default() -> Self {
        Self { enabled: true, untrusted_pipelines: Vec::new() }
    }
}

impl WriteGate {
    pub fn distrusts(&self, pipeline: &Name) -> bool {
        judged_as(pipeline).any(|name| self.untrusted_pipelines.contains(&name))
    }
}

/// Whoever can call the API can take these ways in too, so they are trusted no further than it is.
fn judged_as(pipeline: &Name) -> impl Iterator<Item = Name> {
    let is_open_to_any_token = matches!(&**pipeline, "mcp" | "mem0" | "console");
    std::iter::once(pipeline.clone()).chain(is_open_to_any_token.then_some(Name::literal("api")))
}

/// Keeps a writer from winning every conflict by claiming certainty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reliability {
    /// No claim counts as surer than this.
    pub max_confidence: Fraction,
    /// Weights by subject, whether it writes in its own name or acts for someone. Others weigh 1.
    pub subjects: BTreeMap<Name, Fraction>,
    pub pipelines: BTreeMap<Name, Fraction>,
}

impl Default for Reliability {
    fn default() -> Self {
        Self { max_confidence: Fraction::ONE, subjects: BTreeMap::new(), pipelines: BTreeMap::new() }
    }
}

impl Reliability {
    /// The capped confidence, times the weight of the least reliable hand. `selves` gives every id of a subject.
    pub fn weigh(&self, confidence: Fraction, hands: &[Hand], selves: impl Fn(&Name) -> Vec<Name>) -> f64 {
        let of_hand = |hand: &Hand| {
            let ids = hand.by.as_user().into_iter().chain(hand.agent.clone()).flat_map(|id| selves(&id));
            let subject = ids.filter_map(|id| Some(self.subjects.get(&id)?.get())).fold(1.0, f64::min);
            let ways = judged_as(&hand.pipeline).filter_map(|name| Some(self.pipelines.get(&name)?.get()));
            subject * ways.fold(1.0, f64::min)
        };
        confidence.get().min(self.max_confidence.get()) * hands.iter().map(of_hand).fold(1.0, f64::min)
    }
}
