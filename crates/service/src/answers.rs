//! Answers for admins. They say who has access and why, and never what a record says.

mod explain;
mod link;
mod oversharing;
mod readers;

use bailiwick_audit::{Action, Touch};
use bailiwick_model::{Error, HitId, Kind, Name, Record, Result, TenantId, Time};
use bailiwick_policy::answer::Outline;
use bailiwick_policy::{Decision, Standing};
use bailiwick_store::Find;
use bailiwick_token::Claims;

use crate::call::Call;
use crate::{Caller, Service};

/// The record that an admin asks about.
struct Examined {
    tenant: TenantId,
    record: Record,
}

impl Examined {
    fn is_global(&self) -> bool {
        self.tenant == TenantId::GLOBAL
    }

    fn outline(&self) -> Outline {
        let Record { id, kind, key, audience, .. } = &self.record;
        Outline::new(*id, *kind, key.as_deref(), audience, self.is_global())
    }
}

impl Service {
    /// The role is checked before anything is looked up, so a refusal says nothing of what exists.
    fn answer<T>(
        &self,
        caller: &Caller,
        action: Action,
        run: impl FnOnce(&mut Call) -> Result<T>,
    ) -> Result<T> {
        self.call_as_admin(caller, action, |call| {
            if call.scope.is_capped() {
                return Err(Error::forbidden(
                    "answers span all datasets and labels, which is outside the caps of this agent or key",
                ));
            }
            run(call)
        })
    }
}

impl Call<'_> {
    /// The one place where `explain` and who-can-read decide whether someone reads a record.
    fn reads(&self, standing: &Standing, examined: &Examined) -> Decision {
        standing.may_read(examined.tenant, &examined.record, self.now)
    }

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
            // What the operator shares with nobody is no tenant's business.
            let shared = !record.has_expired(self.now) && record.audience.access.grantees().next().is_some();
            if tenant.id == self.tenant.id || shared {
                return Ok(Examined { tenant: tenant.id, record });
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
