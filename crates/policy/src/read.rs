//! Reading. Answers are built only from the two types here, and only a scope can make them.

use bailiwick_model::{Access, Details, Kind, Record, TenantId, Time};

use crate::{Clause, Decision, Scope, Standing};

/// A record that passed the rule, less what the caller may not see of it.
pub struct Readable {
    record: Record,
    clause: Clause,
    withheld: Vec<String>,
    access: Option<Access>,
}

impl Readable {
    /// The record, with hidden fields masked and its access emptied.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The grant that admitted it.
    pub fn clause(&self) -> Clause {
        self.clause
    }

    /// The record, the names of its withheld fields, and its access if the caller may see that.
    pub fn into_parts(self) -> (Record, Vec<String>, Option<Access>) {
        (self.record, self.withheld, self.access)
    }
}

/// A managed record as its curator sees it: its key, revision and access, and nothing that it says.
pub struct Managed(Record);

impl Managed {
    pub fn into_record(self) -> Record {
        self.0
    }
}

impl Standing {
    /// Whether a record that is kept in `tenant` may be read, and the clause that says so.
    pub fn may_read(&self, tenant: TenantId, record: &Record, now: Time) -> Decision {
        match self.read_rule(tenant).decide(&record.audience, now) {
            Decision::Allow(_) if record.has_expired(now) => Decision::Refuse(Clause::Live),
            decision => decision,
        }
    }

    pub(crate) fn curates_record(&self, tenant: TenantId, record: &Record, now: Time) -> bool {
        tenant == self.tenant
            && !record.has_expired(now)
            && self.curate_rule().decide(&record.audience, now).allows()
    }
}

impl Scope {
    pub fn admit(&self, tenant: TenantId, mut record: Record, now: Time) -> Option<Readable> {
        let Decision::Allow(clause) = self.may_read(tenant, &record, now) else { return None };
        let at_home = tenant == self.tenant;
        let shows_access = at_home && (clause == Clause::Owner || self.curates_record(tenant, &record, now));
        let access = Some(std::mem::take(&mut record.audience.access)).filter(|_| shows_access);
        let withheld = match record.kind {
            Kind::Memory if at_home => self.mask_fields(&record.audience.dataset, &mut record.details.fields),
            _ => Vec::new(),
        };
        Some(Readable { record, clause, withheld, access })
    }

    pub fn admit_as_curator(&self, tenant: TenantId, mut record: Record, now: Time) -> Option<Managed> {
        self.curates_record(tenant, &record, now).then(|| {
            let Details { uri, revision, .. } = std::mem::take(&mut record.details);
            record.details = Details { uri, revision, ..Details::default() };
            record.content.sha256.clear();
            Managed(record)
        })
    }
}
