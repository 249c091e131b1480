//! What a reviewer sees in quarantine, and what its decisions do.

use super::clause::Clause::*;
use super::rule::Judge;
use super::state::Record;

impl Judge<'_> {
    /// Whether the record, or its replacement, is in the caller's queue.
    pub fn reviews(&self, record: &Record) -> bool {
        let held = record.waiting.as_deref().unwrap_or(record);
        self.caller.reviewer
            && record.tenant == self.caller.tenant
            && held.is_held()
            && self.is_live(record)
            && self.wall(ReviewWithinWalls, self.may_review(record) && self.may_review(held))
            && self.wall(ReviewSourcesWithinWalls, self.may_review_sources(record))
            && self.wall(NeverItsOwn, !self.is_party(held, record))
    }

    pub fn decided(&self, old: &Record, approves: bool) -> Result<Record, u16> {
        let held = old.waiting.as_deref().unwrap_or(old);
        if !self.reviews(old) {
            let at_home = old.tenant == self.caller.tenant;
            let own = at_home && held.is_held() && self.is_party(held, held) && self.knows_of(old);
            let before = at_home && old.decided_under.as_ref().is_some_and(|access| self.is_unbarred(access));
            return Err(match (self.caller.reviewer && !own, before) {
                (false, _) => 403,
                (true, true) => 409,
                (true, false) => 404,
            });
        }
        let after = Record { waiting: None, decided_under: Some(old.access.clone()), ..old.clone() };
        Ok(match (approves, old.waiting.clone()) {
            (true, None) => Record { objected: false, incidents: Vec::new(), ..after },
            (false, None) => Record { deleted: true, ..after },
            (false, Some(_)) => after,
            (true, Some(new)) => {
                let Record { texts, terms, sources, edition, hands, expires_at, .. } = *new;
                Record { texts, terms, sources, edition, hands, expires_at, former_access: None, ..after }
            }
        })
    }

    /// A reviewer needs no grant, and spans fleets.
    fn may_review(&self, record: &Record) -> bool {
        record.former_access.iter().chain([&record.access]).all(|access| self.is_unbarred(access))
    }

    fn may_review_sources(&self, record: &Record) -> bool {
        self.rests_on(record)
            .iter()
            .all(|(source, _)| self.may_review(source) && self.may_review_sources(source))
    }

    fn is_party(&self, written: &Record, owned: &Record) -> bool {
        written.hands.iter().any(|(by, _)| *by == self.caller.subject)
            || owned.access["owner"] == self.caller.user()
    }
}
