//! What ties records together, and what the records without text hold. All of it is part of the stored format.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Error, Extraction, HitId, Incident, Principal, Proposal, Time, Verdict, WorkItem};

/// A record, or one chunk, that another rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub id: HitId,
    /// The version of the whole text that was read. An edge's ends and an assertion's target have none, since
    /// they may be reworded; nor has a chunk, whose id lasts only as long as its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<u64>,
    /// It is in the operator's global corpus, and the record that rests on it is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub global: bool,
}

impl Source {
    /// A record of the same tenant that must exist, whatever it says.
    pub fn anchor(id: crate::RecordId) -> Self {
        Self { id: id.into(), text: None, global: false }
    }

    pub fn is_anchor(&self) -> bool {
        self.text.is_none() && self.id.chunk.is_none()
    }
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
pub struct Fraction(f64);

impl Fraction {
    pub const ONE: Self = Self(1.0);

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Fraction {
    type Error = Error;

    fn try_from(number: f64) -> Result<Self, Error> {
        // Adding zero turns -0 into 0, which would otherwise sort below it.
        (0.0..=1.0)
            .contains(&number)
            .then_some(Self(number + 0.0))
            .ok_or(Error::invalid("must be from 0 to 1"))
    }
}

/// What a record without text holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Payload {
    Edge {
        relation: String,
    },
    Assertion(Claim),
    Task {
        /// `null` while the task is open.
        completed_at: Option<Time>,
    },
    Conversation(Extraction),
    Feedback {
        hit: HitId,
        votes: i8,
    },
    Proposal(Box<Proposal>),
    Verdict(Verdict),
    Incident(Incident),
    Work(Box<WorkItem>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Claim {
    pub predicate: String,
    pub value: Value,
    pub confidence: Fraction,
    pub valid_from: Time,
    pub valid_to: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retracted_at: Option<Time>,
    /// Each change of confidence, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Rescore>,
}

impl Claim {
    /// A retracted claim was never true, so it holds at no time.
    pub fn holds_at(&self, time: Time) -> bool {
        self.retracted_at.is_none() && self.valid_from <= time && self.valid_to.is_none_or(|end| time < end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rescore {
    pub from: Fraction,
    pub to: Fraction,
    pub by: Principal,
    pub at: Time,
}
