//! What an event can be looked up by.

use bailiwick_model::{RecordId, RequestId};
use bailiwick_seal::Hasher;

use crate::{Action, Event, Outcome, Pseudonym};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Any,
    Request(RequestId),
    /// As the subject, its agent or delegate, or the one concerned.
    Person(Pseudonym),
    /// The record, or one of its chunks.
    Record(RecordId),
    /// Something was written that rests on the record.
    Source(RecordId),
    Action(Action),
    /// Denied or failed.
    Refused,
    Alert,
}

impl Term {
    /// Two terms may share a key, so what an index finds must be checked against the event.
    pub fn key(self) -> i64 {
        let fold = |kind: i64, id: [u8; 16]| {
            id.as_chunks().0.iter().fold(kind, |key, half| key.rotate_left(1) ^ i64::from_le_bytes(*half))
        };
        match self {
            Self::Any => 0,
            Self::Refused => 1,
            Self::Alert => 2,
            Self::Request(id) => fold(1, id.0),
            Self::Person(pseudonym) => fold(2, pseudonym.0.0),
            Self::Record(id) => fold(3, id.0),
            Self::Source(id) => fold(4, id.0),
            // By its stored name, which stays when actions are added.
            Self::Action(action) => {
                fold(5, Hasher::default().add(serde_json::to_vec(&action).unwrap_or_default()).finish().0)
            }
        }
    }
}

impl Event {
    pub fn people(&self) -> impl Iterator<Item = Pseudonym> {
        [Some(self.subject), self.agent, self.delegate, self.concerning].into_iter().flatten()
    }

    /// May repeat a term.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let sources = self.records.iter().flat_map(|touch| &touch.sources);
        [Term::Any, Term::Request(self.request_id), Term::Action(self.action)]
            .into_iter()
            .chain((self.outcome != Outcome::Allowed).then_some(Term::Refused))
            .chain(self.alerts.first().map(|_| Term::Alert))
            .chain(self.people().map(Term::Person))
            .chain(self.records.iter().map(|touch| Term::Record(touch.id.record)))
            .chain(sources.copied().map(Term::Source))
    }
}
