//! The records with their audiences, for admins' reports. Nothing here has passed the rule, or holds any text.

use bailiwick_model::{Audience, Kind, RecordId, Time};
use bailiwick_rank::Mask;

use crate::{Index, View};

pub struct LiveRecord<'a> {
    pub position: u64,
    pub id: RecordId,
    pub kind: Kind,
    pub key: Option<&'a str>,
    pub audience: &'a Audience,
    /// Equal for records of one audience.
    pub audience_id: u32,
}

impl Index {
    /// Oldest first.
    pub fn live_records(&self, now: Time) -> impl Iterator<Item = LiveRecord<'_>> {
        let live = self.entries.iter().zip(&self.cards).filter(move |(entry, _)| now < entry.expires_at);
        live.map(|(entry, card)| LiveRecord {
            position: card.position,
            id: card.id,
            kind: card.kind,
            key: card.key.as_deref(),
            audience: self.audiences.get(entry.audience),
            audience_id: entry.audience,
        })
    }
}

/// The records of some views of one index.
#[derive(Default)]
pub struct RecordSet(Mask);

impl RecordSet {
    pub fn add(&mut self, view: &View) {
        self.0.union_with(&view.records);
    }

    /// How many of these records `other` lacks.
    pub fn count_beyond(&self, other: &Self) -> usize {
        self.0.iter().filter(|&slot| !other.0.contains(slot)).count()
    }
}
