//! Who received a record, what was made from it, and whether it is gone. The trail answers for what the store no
//! longer has.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use bailiwick_audit::answer::{Deletion, Exposure, Recipient};
use bailiwick_audit::{Action, Event, Term, Touch};
use bailiwick_model::{Error, HitId, RecordId, Result, Time};
use bailiwick_store::{Find, Moment};
use foldhash::{HashMap, HashSet};

use super::query::Names;
use crate::call::Call;
use crate::tenant::Tenant;
use crate::{Caller, Service};

impl Service {
    pub fn exposure(&self, caller: &Caller, id: &str) -> Result<Exposure> {
        self.call_as_auditor(caller, Action::ReportExposure, |call| {
            let id: HitId = id.parse().map_err(|_| Error::no_such_record())?;
            call.event.records.push(Touch::asked(id));
            let (recipients, was_touched) = recipients(&call.tenant, id)?;
            if !was_touched && call.tenant.reader()?.record(Find::Id(id.record))?.is_none() {
                return Err(Error::no_such_record());
            }
            let mut descendants = once_derived(&call.tenant, id.record)?;
            let (resting, deletion) = call.remains(id.record, &descendants)?;
            descendants.extend(resting);
            descendants.remove(&id.record);
            Ok(Exposure { recipients, descendants: descendants.into_iter().collect(), deletion })
        })
    }
}

fn each_event(tenant: &Tenant, terms: &[Term], mut visit: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let start = Moment::before(Time::DAWN);
    tenant.store.trail().find(terms, start, Time::NEVER, &mut |_, event| visit(event).map(|()| true))
}

/// Also whether any event shows that the record has existed. Anyone can ask for any id.
fn recipients(tenant: &Tenant, id: HitId) -> Result<(Vec<Recipient>, bool)> {
    let (mut names, mut places) = (Names::new(tenant), HashMap::<_, usize>::default());
    let (mut recipients, mut has_existed) = (Vec::<Recipient>::new(), false);
    each_event(tenant, &[Term::Record(id.record)], |event| {
        let mut touches = event.records.iter().filter(|touch| touch.id.record == id.record);
        has_existed |= touches.clone().any(|touch| touch.version.is_some());
        // Whoever received a whole document received each of its chunks.
        let overlaps = |touch: &Touch| id.chunk.is_none() || touch.id.chunk.is_none() || touch.id == id;
        let Some(touch) = touches.find(|touch| touch.received && overlaps(touch)) else { return Ok(()) };
        match places.entry((event.subject, event.agent, event.delegate, touch.revision.clone())) {
            Entry::Occupied(place) => {
                let recipient = &mut recipients[*place.get()];
                (recipient.last_at, recipient.requests) = (event.at, recipient.requests + 1);
            }
            Entry::Vacant(place) => {
                place.insert(recipients.len());
                recipients.push(Recipient {
                    subject: names.of(event.subject)?,
                    agent: event.agent.map(|agent| names.of(agent)).transpose()?,
                    delegate: event.delegate.map(|delegate| names.of(delegate)).transpose()?,
                    revision: touch.revision.clone(),
                    at: event.at,
                    request_id: event.request_id,
                    version: touch.version,
                    last_at: event.at,
                    requests: 1,
                });
            }
        }
        Ok(())
    })?;
    Ok((recipients, has_existed))
}

/// The record, and what was ever written with it among its sources, at any depth.
fn once_derived(tenant: &Tenant, root: RecordId) -> Result<BTreeSet<RecordId>> {
    let (mut found, mut generation) = (BTreeSet::from([root]), HashSet::from_iter([root]));
    while !generation.is_empty() {
        let (terms, mut next) =
            (Vec::from_iter(generation.iter().copied().map(Term::Source)), HashSet::default());
        each_event(tenant, &terms, |event| {
            for touch in event.records {
                if touch.sources.iter().any(|source| found.contains(source)) && found.insert(touch.id.record)
                {
                    next.insert(touch.id.record);
                }
            }
            Ok(())
        })?;
        generation = next;
    }
    Ok(found)
}

impl Call<'_> {
    /// The knowledge that is stored of a record's known family or rests on it, and how far its deletion has come.
    fn remains(&self, id: RecordId, known: &BTreeSet<RecordId>) -> Result<(Vec<RecordId>, Deletion)> {
        let (tenants, corpora) = (&self.service.tenants, self.corpora()?);
        let locked =
            corpora.iter().map(|(tenant, head)| tenant.index(*head, tenants)).collect::<Result<Vec<_>>>()?;
        let (index, global) = (&locked[0].index, locked.get(1).map(|global| &global.index));
        let family = index.family(known.iter().copied());
        let orphans = HashSet::from_iter(index.orphans(global, usize::MAX));
        drop(locked);

        let mut own = None;
        for (tenant, _) in &corpora {
            own = own.or(tenant.reader()?.record(Find::Id(id))?.map(|stored| stored.record));
        }
        let (reader, mut resting) = (self.tenant.reader()?, Vec::new());
        let left = |retired| if retired { Deletion::Held } else { Deletion::Pending };
        let mut deletion = match own {
            None => Deletion::Completed,
            Some(record) if orphans.contains(&id) || record.has_expired(self.now) => left(record.retired),
            Some(_) => Deletion::NotRequested,
        };
        for member in family.into_iter().filter(|member| *member != id) {
            let Some(stored) = reader.record(Find::Id(member))? else { continue };
            if stored.record.retired || orphans.contains(&member) {
                deletion = deletion.max(left(stored.record.retired));
            }
            resting.extend(stored.record.kind.is_knowledge().then_some(member));
        }
        Ok((resting, deletion))
    }
}
