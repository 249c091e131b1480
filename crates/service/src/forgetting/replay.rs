//! Before a tenant serves anything: finishing what a crash left, and replaying the ledger if the database has
//! gone back in time.

use std::collections::BTreeMap;
use std::sync::Arc;

use bailiwick_audit::{Action, Touch};
use bailiwick_ledger::{Demand, Entry};
use bailiwick_model::directory::{self, Erased, FormerSubject, LegalHold, Section, ServiceKey, Subject};
use bailiwick_model::{
    Audience, Digest, Hand, Incident, Kind, Name, Payload, Principal, Progress, Record, RecordId, RequestId,
    Result, Suspects, Time, WorkItem,
};
use bailiwick_policy::Changes;
use bailiwick_store::{Committed, Expect, Find, Head, tenant_gone};
use foldhash::HashSet;

use super::targets::{change_remains, job_name};
use super::work::{Filed, holding};
use crate::Service;
use crate::background::Work;
use crate::directory::one_change;
use crate::review::hold_for;
use crate::tenant::{Stored, Tenant};

struct Erasure {
    id: RecordId,
    item: WorkItem,
    remains: BTreeMap<Name, Erased>,
    cut_off: Time,
}

impl Service {
    /// A tenant that is caught up with its store and its ledger, and its last commit. `None` names the global corpus.
    pub(crate) fn fresh(&self, name: Option<&Name>) -> Result<(Arc<Tenant>, Head)> {
        let (tenant, head) = self.tenants.fresh(name)?;
        if !tenant.settle(|| {
            self.replay(&tenant)?;
            self.heed_customer_key(&tenant).and_then(|()| self.resume(&tenant))
        })? {
            return Ok((tenant, head));
        }
        tenant.refresh().map(|head| (tenant, head))
    }

    /// An erasure that a crash cut short must not leave its records readable until its job is next due.
    fn resume(&self, tenant: &Tenant) -> Result<()> {
        for job in self.jobs.all(&job_name(tenant, None))? {
            let Work::Finish { item: id, .. } = job.work else { continue };
            // Without an item, another process may be about to file it.
            let Some(Filed { item, .. }) = Filed::read(&tenant.reader()?, id)? else { continue };
            if let Some(terms) = item.erasure() {
                self.erase_records(tenant, id, terms, Time::NEVER)?;
            }
            // One that has failed before keeps to its back-off.
            let finish = || {
                self.jobs.run_now(&job_name(tenant, Some(id)), job.work.clone(), |_| {
                    self.finish_local_work(tenant, id)
                })
            };
            if job.failures == 0
                && let Err(error) = finish()
            {
                tracing::warn!(%error, "a deletion could not be finished yet");
            }
        }
        Ok(())
    }

    pub(crate) fn replay(&self, tenant: &Tenant) -> Result<()> {
        // The mirror may have what a rollback took from the ledger. Upkeep reports one that is away.
        _ = tenant.ledger.level();
        match tenant.ledger.demand()? {
            Demand::Nothing => return Ok(()),
            Demand::Commit(mark) if tenant.store.snapshot()?.descends_from(mark.sequence, mark.nonce)? => {
                return Ok(());
            }
            Demand::Commit(_) => {
                tracing::warn!(tenant = %tenant.id, "the database is behind its ledger, which is being replayed")
            }
            Demand::Absence => {
                return self.install.store.remove_tenant(tenant.id, self.now()).and(Err(tenant_gone()));
            }
        }
        // Until the replay is noted, the ledger must go on demanding it, whatever it writes meanwhile.
        let _quiet = tenant.keep_out_of_ledger();
        let (mut deleted, mut erasures) = (Vec::new(), Vec::<Erasure>::new());
        let (mut inactive, mut revoked) = (HashSet::default(), HashSet::default());
        let (mut held, mut incidents, mut undone) = (HashSet::default(), Vec::new(), HashSet::default());
        tenant.ledger.entries(&mut |entry| {
            match entry {
                Entry::Held(ids) => held.extend(ids),
                Entry::Deleted(ids) => {
                    ids.iter().for_each(|id| _ = held.remove(id));
                    deleted.extend(tenant.still_stored(&ids)?.into_iter().map(|row| row.id));
                }
                Entry::Erasure { id, item, remains, cut_off } => {
                    // In ledgers that were merged, an erasure's beginning can come after its end.
                    let is_done = |item: &WorkItem| item.state == Progress::Completed;
                    erasures
                        .retain(|earlier| earlier.id != id || (is_done(&earlier.item) && !is_done(&item)));
                    if erasures.iter().all(|earlier| earlier.id != id) {
                        erasures.push(Erasure { id, item: *item, remains, cut_off });
                    }
                }
                Entry::Activity { person, active: false } => _ = inactive.insert(person),
                Entry::Activity { person, active: true } => _ = inactive.remove(&person),
                Entry::KeyRevoked(secret) => _ = revoked.insert(secret),
                Entry::Incident { id, at, held } => incidents.push((id, at, held)),
                Entry::IncidentUndone(id) => _ = undone.insert(id),
                Entry::NarrowedRecord(_) | Entry::NarrowedEntry(_) | Entry::Keys(_) => {}
            }
            Ok(())
        })?;
        // First, so that an erasure spares what was no longer its subject's, and takes out any name that this puts in.
        self.narrow_again(tenant, false)?;
        incidents.retain(|(id, ..)| !undone.contains(id));
        incidents.iter().try_for_each(|(id, at, held)| self.open_again(tenant, *id, *at, held))?;
        self.change_directory_as_operator(tenant, || hold_again(tenant, &held))?;
        erasures.into_iter().try_for_each(|erasure| self.erase_again(tenant, erasure))?;
        self.change_directory_as_operator(tenant, || withdraw_again(tenant, &inactive, &revoked))?;
        let request_id = RequestId::random();
        self.delete_found(tenant, Action::Replay, request_id, |index, _| {
            deleted.iter().copied().filter(|id| index.contains(*id)).collect()
        })?;
        self.delete_orphans(tenant, request_id)?;
        if let Err(error) = tenant.store.scrub() {
            tracing::warn!(%error, "what the ledger removed again leaves the files at the next sweep");
        }
        tenant.ledger.note_replay(tenant.mark()?)
    }

    /// Opens an incident that the database lacks. The ledger does not say whom it suspected.
    fn open_again(&self, tenant: &Tenant, id: RecordId, at: Time, held: &[RecordId]) -> Result<()> {
        let wanted = Vec::from_iter([id].iter().chain(held).copied().map(Find::Id));
        loop {
            let found = tenant.reader()?.records(&wanted)?;
            if found[0].is_some() {
                return Ok(());
            }
            let mut event = self.own_event(tenant, Action::Replay, RequestId::random())?;
            let (mut expect, mut ops) = (Vec::new(), Vec::new());
            for Stored { mut record, stamp, .. } in found.into_iter().flatten() {
                hold_for(id, at, &mut record);
                event.records.push(Touch { quarantined: true, ..Touch::asked(record.id) });
                expect.push(Expect::Record(record.id, stamp));
                ops.push(tenant.put(&record, None)?);
            }
            let incident =
                Incident { suspects: Suspects::default(), held: ops.len(), derived: 0, undone_at: None };
            let mut record = Record { id, ..operators_record(Kind::Incident, at) };
            record.details.payload = Some(Box::new(Payload::Incident(incident)));
            ops.push(tenant.put(&record, None)?);
            if tenant.commit(expect, ops, &event)? == Committed::Yes {
                return Ok(());
            }
        }
    }

    /// Does an erasure again, and leaves its work item and its one receipt as the ledger has them.
    fn erase_again(&self, tenant: &Tenant, Erasure { id, item, remains, cut_off }: Erasure) -> Result<()> {
        let Some(terms) = item.erasure() else { return Ok(()) };
        if Filed::read(&tenant.reader()?, id)?.is_some_and(|filed| filed.item.state == Progress::Completed) {
            // An admin may since have ended the keeping of the name.
            let is_forgotten = |person, erased: &Erased| {
                let latest = remains.get(&Name::of_digest("", person));
                latest
                    .is_some_and(|latest| latest.named_until.is_none() && latest.ended_at == erased.ended_at)
            };
            return self.forget_audit_names(tenant, is_forgotten).map(drop);
        }
        self.change_directory_as_operator(tenant, || {
            let (directory, mut ids) = (tenant.directory(), Vec::new());
            directory.visit_people(|_, _, _, id| {
                ids.extend(terms.people.contains(&directory.digest_of(id)).then(|| id.clone()))
            });
            ids.sort_unstable();
            ids.dedup();
            let mut changes = directory.without(&ids);
            for (name, erased) in &remains {
                let mut erased = erased.clone();
                // The trail of the restored database may know the person by earlier pseudonyms.
                erased.named_until.get_or_insert(cut_off);
                if let Some(Some(directory::Entry::Erased(restored))) =
                    changes.get(&(Section::Erased, name.clone()))
                {
                    erased.bound.extend(restored.bound.iter().cloned());
                    erased.pseudonyms.extend(&restored.pseudonyms);
                }
                changes.extend(one_change(name, Some(erased)));
            }
            drop(directory);
            tenant.put_changes(changes)
        })?;
        self.file_again(tenant, id, &WorkItem { state: Progress::Running, ..item.clone() })?;
        self.erase_records(tenant, id, terms, cut_off)?;
        self.release_audit_names(tenant, terms, self.now())?;
        if item.state == Progress::Completed {
            return self.file_again(tenant, id, &item);
        }
        let work = Work::Finish { tenant: tenant.name.clone(), item: id };
        self.jobs.enqueue(&job_name(tenant, Some(id)), work)
    }

    fn file_again(&self, tenant: &Tenant, id: RecordId, item: &WorkItem) -> Result<()> {
        let event = self.own_event(tenant, Action::Replay, item.request_id)?;
        loop {
            let filed = Filed::read(&tenant.reader()?, id)?;
            let expect = filed.iter().map(|filed| Expect::Record(id, filed.stored.stamp)).collect();
            let record = filed.map_or_else(
                || Record { id, ..operators_record(Kind::Work, item.requested_at) },
                |filed| filed.stored.record,
            );
            if tenant.commit(expect, vec![tenant.put(&holding(record, item), None)?], &event)?
                == Committed::Yes
            {
                return Ok(());
            }
        }
    }
}

/// Plans a hold on the records that a hold had kept, if the database is from before that hold.
fn hold_again(tenant: &Tenant, held: &HashSet<RecordId>) -> Result<Vec<bailiwick_store::Op>> {
    let found = tenant.reader()?.records(&held.iter().copied().map(Find::Id).collect::<Vec<_>>())?;
    let (directory, name) = (tenant.directory(), Name::literal("kept-by-ledger"));
    let bare = found
        .into_iter()
        .flatten()
        .map(|stored| stored.record)
        .filter(|record| directory.hold_on(record).is_none());
    // A hold knows a held replacement by the record that it is to replace.
    let bare: Vec<_> =
        bare.map(|record| record.hold().and_then(|hold| hold.replaces).unwrap_or(record.id)).collect();
    if bare.is_empty() {
        return Ok(Vec::new());
    }
    let mut hold = directory.get::<LegalHold>(&name).cloned().unwrap_or_default();
    drop(directory);
    hold.records.extend(bare);
    hold.reason = Some("A hold that this database does not have kept these records.".into());
    tenant.put_changes(one_change(&name, Some(hold)))
}

/// The ledger does not say who asked for an erasure or opened an incident.
fn operators_record(kind: Kind, at: Time) -> Record {
    let hand =
        Hand { by: Principal::OPERATOR, agent: None, task: None, pipeline: Name::literal("ledger"), at };
    Record::new(kind, Audience::of_nobody(), hand, 0)
}

/// Plans the deactivations and the revocations of keys that the directory lacks.
fn withdraw_again(
    tenant: &Tenant,
    inactive: &HashSet<Digest>,
    revoked: &HashSet<Digest>,
) -> Result<Vec<bailiwick_store::Op>> {
    let (directory, mut changes) = (tenant.directory(), Changes::new());
    let mut unnamed = inactive.clone();
    for (id, subject) in directory.list::<Subject>() {
        if unnamed.remove(&directory.digest_of(id)) && subject.active {
            changes.extend(one_change(id, Some(Subject { active: false, ..subject.clone() })));
        }
    }
    for (id, former) in directory.list::<FormerSubject>() {
        if unnamed.remove(&directory.digest_of(id)) && former.active {
            changes.extend(one_change(id, Some(FormerSubject { active: false, ..former.clone() })));
        }
    }
    for (name, _) in directory.list::<ServiceKey>().filter(|(_, key)| revoked.contains(&key.secret)) {
        changes.extend(one_change::<ServiceKey>(name, None));
    }
    drop(directory);
    // The ledger has no names, so a subject whose entry is younger than the database is shut out by its hash.
    Ok([tenant.put_changes(changes)?, change_remains(tenant, unnamed, |erased| erased.active = false)?]
        .concat())
}
