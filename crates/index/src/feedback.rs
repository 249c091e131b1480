//! Each caller's votes on hits, which shift that caller's ranking alone.

use std::collections::BTreeMap;

use bailiwick_model::{HitId, Payload, Principal, Record, RecordId};

use crate::Seen;

/// Votes on one hit count up to this many either way.
pub const MOST_VOTES: i8 = 3;

/// What a hit's score is multiplied by.
pub fn weight(votes: i8) -> f32 {
    f32::from(5 + votes.clamp(-MOST_VOTES, MOST_VOTES)) / 5.0
}

/// By voter, hit and the record that holds the votes. Only a view says whether that record still counts.
#[derive(Default)]
pub struct Votes(BTreeMap<Principal, BTreeMap<(HitId, RecordId), i8>>);

impl Votes {
    pub fn note(&mut self, record: &Record) {
        if let (Some(Payload::Feedback { hit, votes }), Some(voter)) =
            (record.details.payload.as_deref(), &record.audience.access.owner)
        {
            self.0.entry(voter.clone()).or_default().insert((*hit, record.id), *votes);
        }
    }

    pub fn retain(&mut self, exists: impl Fn(&RecordId) -> bool) {
        self.0.retain(|_, votes| {
            votes.retain(|(_, id), _| exists(id));
            !votes.is_empty()
        });
    }
}

impl Seen<'_> {
    /// `voter` is every id of one person.
    pub fn has_votes(&self, voter: &[Principal]) -> bool {
        let cast = voter.iter().filter_map(|id| self.index.votes.0.get(id)).flatten();
        cast.into_iter().any(|((_, id), _)| self.visible(*id).is_some())
    }

    pub fn weight(&self, voter: &[Principal], hit: HitId) -> f32 {
        let on_hit = (hit, RecordId([0; 16]))..=(hit, RecordId([0xff; 16]));
        let cast = voter
            .iter()
            .filter_map(|id| self.index.votes.0.get(id))
            .flat_map(|all| all.range(on_hit.clone()));
        let counting = cast.filter(|((_, id), _)| self.visible(*id).is_some());
        weight(counting.fold(0, |sum, (_, votes)| votes.saturating_add(sum)))
    }
}
