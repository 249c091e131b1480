//! Finding events for an auditor, and giving pseudonyms their names.

use bailiwick_audit::answer::{AuditItem, FindEvents};
use bailiwick_audit::{Action, Event, Outcome, Pseudonym, Term};
use bailiwick_model::api::Page;
use bailiwick_model::{HitId, Name, Principal, RequestId, Result, Time};
use bailiwick_store::Moment;
use foldhash::HashMap;

use crate::call::Call;
use crate::cursor::{Cursors, DEFAULT_PAGE};
use crate::tenant::Tenant;
use crate::{Caller, Service};

const NAMELESS: &str = "pseudonym:";
/// A page ends early once its events name this many records and entries.
const PARTS_IN_A_PAGE: usize = 50_000;

/// Looks each pseudonym up once. It lasts for one request, so that an erasure holds from the next.
pub(super) struct Names<'a> {
    tenant: &'a Tenant,
    known: HashMap<Pseudonym, String>,
}

impl<'a> Names<'a> {
    pub fn new(tenant: &'a Tenant) -> Self {
        Self { tenant, known: HashMap::from_iter([(Pseudonym::OPERATOR, Principal::OPERATOR.to_string())]) }
    }

    pub fn of(&mut self, pseudonym: Pseudonym) -> Result<String> {
        if let Some(name) = self.known.get(&pseudonym) {
            return Ok(name.clone());
        }
        let name = match self.tenant.subject_of(pseudonym)? {
            Some(subject) => Principal::user(&subject).to_string(),
            None => format!("{NAMELESS}{}", pseudonym.0),
        };
        self.known.insert(pseudonym, name.clone());
        Ok(name)
    }
}

/// The reverse of [`Names::of`], which also takes a bare id.
fn pseudonyms(tenant: &Tenant, text: &str) -> Result<Vec<Pseudonym>> {
    match text.strip_prefix(NAMELESS).map(str::parse) {
        Some(Ok(id)) => Ok(vec![Pseudonym(id)]),
        _ if text == &*Principal::OPERATOR => Ok(vec![Pseudonym::OPERATOR]),
        _ => tenant.pseudonyms_of(&text.strip_prefix("user:").unwrap_or(text).parse::<Name>()?),
    }
}

/// Each list is what a field may be. An id that this server cannot have issued leaves its list empty.
struct Wanted<'a> {
    asked: &'a FindEvents,
    only_alerts: bool,
    request: Option<Vec<RequestId>>,
    record: Option<Vec<HitId>>,
    subject: Option<Vec<Pseudonym>>,
    involving: Option<Vec<Pseudonym>>,
}

impl<'a> Wanted<'a> {
    fn new(tenant: &Tenant, asked: &'a FindEvents, only_alerts: bool) -> Result<Self> {
        let person = |text: &Option<String>, field| {
            text.as_ref().map(|text| pseudonyms(tenant, text).map_err(|error| error.at(field))).transpose()
        };
        Ok(Self {
            asked,
            only_alerts,
            request: asked.request_id.as_ref().map(|id| Vec::from_iter(id.parse().ok())),
            record: asked.record.as_ref().map(|id| Vec::from_iter(id.parse().ok())),
            subject: person(&asked.subject, "subject")?,
            involving: person(&asked.involving, "involving")?,
        })
    }

    /// Those of the condition that is likely to be the rarest.
    fn terms(&self) -> Vec<Term> {
        if let Some(ids) = &self.request {
            ids.iter().copied().map(Term::Request).collect()
        } else if self.only_alerts {
            vec![Term::Alert]
        } else if let Some(ids) = &self.record {
            ids.iter().map(|id| Term::Record(id.record)).collect()
        } else if let Some(people) = self.subject.as_ref().or(self.involving.as_ref()) {
            people.iter().copied().map(Term::Person).collect()
        } else if self.asked.outcome.is_some_and(|outcome| outcome != Outcome::Allowed) {
            vec![Term::Refused]
        } else {
            vec![self.asked.action.map_or(Term::Any, Term::Action)]
        }
    }

    fn matches(&self, event: &Event) -> bool {
        let touches = |id: &HitId| {
            event.records.iter().any(|touch| {
                // Whoever received a whole document received each of its chunks.
                let as_part = touch.received && touch.id == HitId::from(id.record);
                as_part || touch.id == *id || HitId::from(touch.id.record) == *id
            })
        };
        !(self.only_alerts && event.alerts.is_empty())
            && self.asked.action.is_none_or(|action| action == event.action)
            && self.asked.outcome.is_none_or(|outcome| outcome == event.outcome)
            && self.request.as_ref().is_none_or(|ids| ids.contains(&event.request_id))
            && self.record.as_ref().is_none_or(|ids| ids.iter().any(touches))
            && self.subject.as_ref().is_none_or(|people| people.contains(&event.subject))
            && self.involving.as_ref().is_none_or(|people| event.people().any(|one| people.contains(&one)))
    }
}

impl Service {
    pub fn audit_events(&self, caller: &Caller, asked: &FindEvents) -> Result<Page<AuditItem>> {
        self.call_as_auditor(caller, Action::ReadAudit, |call| call.find_events(asked, false))
    }

    /// The events that raised an alert.
    pub fn alerts(&self, caller: &Caller, asked: &FindEvents) -> Result<Page<AuditItem>> {
        self.call_as_auditor(caller, Action::ReadAudit, |call| call.find_events(asked, true))
    }
}

impl Call<'_> {
    fn find_events(&self, asked: &FindEvents, only_alerts: bool) -> Result<Page<AuditItem>> {
        let (tenant, wanted) = (&*self.tenant, Wanted::new(&self.tenant, asked, only_alerts)?);
        let limit = self.service.limits.page_size(asked.limit, DEFAULT_PAGE)?;
        let cursors =
            Cursors { key: &tenant.key, list: if asked.newest_first { "audit, newest" } else { "audit" } };
        let (since, until) = (asked.since.unwrap_or(Time::DAWN), asked.until.unwrap_or(Time::NEVER));
        let start = cursors.start::<(i64, i64, u64, u64)>(&asked.paging())?;
        let resumed = start.map(|(_, at, chain, number)| Moment { at: Time::from_micros(at), chain, number });
        // Each page leaves an event, so the later ones stop where the trail ended at the first.
        let began = start.map_or(self.now.micros(), |(first_asked, ..)| first_asked);
        let (mut names, mut items, mut parts, mut more) = (Names::new(tenant), Vec::new(), 0, false);
        let (mut last, trail) = (Moment::before(since), tenant.store.trail());
        let mut visit = |moment, event: Event| {
            if wanted.matches(&event) {
                more = items.len() == limit || parts >= PARTS_IN_A_PAGE;
                if !more {
                    (last, parts) = (moment, parts + event.records.len() + event.entries.len());
                    items.push(AuditItem::new(event, &mut |pseudonym| names.of(pseudonym))?);
                }
            }
            Result::Ok(!more)
        };
        let (first, end) = (Moment::before(since), Moment::before(until));
        match resumed {
            _ if asked.newest_first => trail.find_backwards(
                &wanted.terms(),
                resumed.map_or(end, |at| at.min(end)),
                since,
                &mut visit,
            )?,
            Some(at) => trail.find(
                &wanted.terms(),
                at.max(first),
                until.min(Time::from_micros(began + 1)),
                &mut visit,
            )?,
            None => trail.find(&wanted.terms(), first, until, &mut visit)?,
        }
        let place = (began, last.at.micros(), last.chain, last.number);
        Ok(Page { items, next_cursor: more.then(|| cursors.seal_place(&place)).transpose()? })
    }
}
