//! Answers for admins. They say who has access and why, and never what a record says.

mod explain;
mod link;
mod oversharing;
mod readers;

pub(crate) use oversharing::Scanned;

use bailiwick_audit::Touch;
use bailiwick_index::Seen;
use bailiwick_model::{Audience, Error, HitId, Kind, Name, Record, Result, TenantId, Time};
use bailiwick_policy::answer::Outline;
use bailiwick_policy::{Lens, Sources, Standing};
use bailiwick_store::Find;
use bailiwick_token::Claims;

use crate::call::Call;

/// The record that an admin asks about.
struct Examined {
    tenant: TenantId,
    record: Record,
    /// Its sources for someone whom every audience admits, and the audiences of all that it rests on.
    sources: Sources,
    above: Vec<(bool, Audience)>,
}

impl Examined {
    fn is_global(&self) -> bool {
        self.tenant == TenantId::GLOBAL
    }

    fn sources_for(&self, standing: &Standing, now: Time) -> Sources {
        let passes = |(global, audience): &(bool, Audience)| {
            standing
                .read_rule(if *global { TenantId::GLOBAL } else { self.tenant })
                .decide(audience, now)
                .allows()
        };
        self.sources.max(if self.above.iter().all(passes) { Sources::Readable } else { Sources::Hidden })
    }

    fn outline(&self) -> Outline {
        let Record { id, kind, key, audience, .. } = &self.record;
        Outline::new(*id, *kind, key.as_deref(), audience, self.is_global())
    }
}

impl Call<'_> {
    /// Loads a record by its id, or by that of one of its chunks.
    fn examine(&mut self, id: &str) -> Result<Examined> {
        let id: HitId = id.parse().map_err(|_| Error::no_such_record())?;
        self.event.records.push(Touch::asked(id));
        for (tenant, _) in self.corpora()? {
            let reader = self.reader(&tenant)?;
            let Some(stored) = reader.record(Find::Id(id.record))? else { continue };
            if let Some(chunk) = id.chunk
                && (stored.record.kind != Kind::Document
                    || reader.features(&stored)?.passages.iter().all(|passage| passage.id != chunk))
            {
                break;
            }
            let record = stored.record;
            if !record.kind.is_knowledge() {
                break;
            }
            // What the operator shares with nobody is no tenant's business.
            let shared = !record.has_expired(self.now) && record.audience.access.grantees().next().is_some();
            if tenant.id == self.tenant.id || shared {
                let lineage =
                    |seen: &Seen| (seen.sources(&record.sources), seen.audiences_above(&record.sources));
                let (sources, above) = match record.sources.is_empty() {
                    true => (Sources::Readable, Vec::new()),
                    false => self.see_beside(&reader, Lens::Everything, lineage)?,
                };
                return Ok(Examined { tenant: tenant.id, record, sources, above });
            }
        }
        Err(Error::no_such_record())
    }

    /// What a plain token of a member of this tenant says.
    fn claims_of(&self, subject: Name, fleet: Option<Name>) -> Claims {
        let tenant = self.scope.claims().tenant.clone();
        Claims { tenant, fleet, ..Claims::member(Name::DEFAULT, subject, self.now, Time::NEVER) }
    }
}
