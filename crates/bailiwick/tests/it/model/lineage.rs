//! What a record's sources and holds do to it, by plain recursion.

use super::clause::Clause::{self, *};
use super::rule::Judge;
use super::state::Record;

/// What a caller finds in all that a record rests on. The worst counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footing {
    Sound,
    Stale,
    Hidden,
    Gone,
}

impl<'a> Judge<'a> {
    pub fn footing(&self, record: &Record) -> Footing {
        let of_source = |(source, edition): (&Record, Option<u64>)| {
            let own = match () {
                () if !self.lasts(source) => Footing::Gone,
                () if !self.reads_alone(source) => Footing::Hidden,
                () if self.wall(Staleness, edition.is_none_or(|read| read == source.edition)) => {
                    Footing::Sound
                }
                () => Footing::Stale,
            };
            let further = self.footing(source);
            let clause = match further {
                Footing::Sound | Footing::Stale => StaleFurtherUp,
                Footing::Hidden => HiddenFurtherUp,
                Footing::Gone => GoneFurtherUp,
            };
            if self.grant(clause, true) { own.max(further) } else { own }
        };
        self.rests_on(record).into_iter().map(of_source).max().unwrap_or(Footing::Sound)
    }

    /// Each source, with the edition that was read of it. Ends and targets may be reworded freely.
    pub fn rests_on(&self, record: &Record) -> Vec<(&'a Record, Option<u64>)> {
        let anchors = record.anchors.iter().map(|number| (&self.records[*number], None));
        let sources = record.sources.iter().map(|(number, edition)| (&self.records[*number], Some(*edition)));
        let clause = |(source, edition): &(&Record, Option<u64>)| -> Clause {
            match (edition, record.list) {
                (None, "edges") => Ends,
                (None, _) => Target,
                _ if source.tenant == record.tenant => Source,
                _ => GlobalSource,
            }
        };
        anchors.chain(sources).filter(|one| self.grant(clause(one), true)).collect()
    }

    /// Leaving aside its end and its sources.
    pub fn reads_alone(&self, record: &Record) -> bool {
        let had_access = record.former_access.iter().all(|access| self.admits(&record.under(access)));
        self.admits(record)
            && self.wall(Objection, !record.objected)
            && self.wall(Incident, record.incidents.is_empty())
            && self.wall(FormerAccess, had_access)
    }

    /// Whether the record is the caller's to rewrite, and out of sight only for being stale or held.
    pub fn awaits(&self, record: &Record) -> bool {
        let footing = self.footing(record);
        self.controls(record)
            && self.admits(record)
            && self.lasts(record)
            && (footing == Footing::Stale || (footing == Footing::Sound && record.is_held()))
    }

    pub fn derives_from(&self, number: usize, ancestor: usize) -> bool {
        number == ancestor
            || self.records[number].sources.iter().any(|(source, _)| self.derives_from(*source, ancestor))
    }
}

impl Record {
    pub fn under(&self, access: &serde_json::Value) -> Self {
        Self { access: access.clone(), ..self.clone() }
    }
}
