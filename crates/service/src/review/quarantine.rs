//! Writes that wait for a reviewer, who releases or rejects them.

use bailiwick_audit::{Action, Touch};
use bailiwick_index::{Among, Narrowing};
use bailiwick_model::api::{Decide, Held, Page, Paging, RecordView};
use bailiwick_model::{Error, HitId, Quarantine, Queue, Record, Result, Role, Ruling, Verdict};
use bailiwick_policy::{Clause, Lens, Readable};
use bailiwick_store::{Expect, Find, Op};

use super::Listing;
use crate::call::{Call, Plan};
use crate::tenant::{OpenTenants, Reader, Stored};
use crate::weight::Weight;
use crate::{Caller, Service};

/// What waits under one id: a record, or the replacement that is held beside it.
pub struct Case {
    pub named: Stored,
    pub successor: Option<Stored>,
}

impl Case {
    fn of(reader: &Reader, named: Stored) -> Result<Option<Self>> {
        let successor = reader.successor(&named.record)?;
        let waits = successor.is_some() || named.record.hold().is_some_and(|hold| hold.replaces.is_none());
        Ok(waits.then_some(Self { named, successor }))
    }

    /// The case of a held record, which may be a replacement.
    pub fn holding(reader: &Reader, held: Stored) -> Result<Option<Self>> {
        let named = match held.record.hold().and_then(|hold| hold.replaces) {
            Some(predecessor) => reader.record(Find::Id(predecessor))?,
            None => Some(held),
        };
        named.map_or(Ok(None), |named| Self::of(reader, named))
    }

    pub fn as_it_is(&self) -> [Expect; 2] {
        [&self.named, self.held()].map(|stored| Expect::Record(stored.record.id, stored.stamp))
    }

    /// Plans that what is held goes live, as `finish` leaves it.
    pub fn plan_release<T>(
        &self,
        reader: &Reader,
        tenants: &OpenTenants,
        finish: impl FnOnce(&mut Record),
        plan: &mut Plan<T>,
    ) -> Result<()> {
        let (named, held) = (&self.named.record, self.held());
        let mut record = Record {
            id: named.id,
            version: named.version + 1,
            handed_over: named.handed_over,
            audience: named.audience.clone(),
            quarantine: Quarantine {
                former_access: named.quarantine.former_access.clone(),
                ..Quarantine::default()
            },
            ..held.record.clone()
        };
        // The access is the live record's, so a replay must not take this for one from before its changes.
        record.origin.modified_at = record.origin.modified_at.max(named.origin.modified_at);
        let mut parts = None;
        if let Some(successor) = &self.successor {
            plan.ops.push(Op::Delete(successor.record.id));
            record.quarantine = still_held(named);
            record.sources.pop();
            if record.sources != named.sources {
                let rewired = [(record.id, record.sources.as_slice())].into_iter().collect();
                if reader.index(tenants)?.index.cycle(&rewired).is_some() {
                    return Err(Error::conflict("one of its sources now derives from it; reject it"));
                }
                plan.expect.push(Expect::Sequence(reader.head.sequence));
            }
            if record.kind.has_text() {
                plan.expect.push(reader.tenant.expect_layout(reader.layout.as_ref()));
                parts = Some(reader.reseal(held, &record)?);
            }
        }
        finish(&mut record);
        plan.ops.push(reader.tenant.put(&record, parts)?);
        Ok(())
    }

    pub fn held(&self) -> &Stored {
        self.successor.as_ref().unwrap_or(&self.named)
    }

    fn ticket(&self) -> HitId {
        let Record { id, quarantine, .. } = &self.named.record;
        HitId { record: *id, chunk: Some(quarantine.undecided).filter(|wordings| *wordings > 1) }
    }
}

impl Service {
    pub fn quarantine(&self, caller: &Caller, paging: &Paging) -> Result<Page<Held>> {
        let narrowing = Narrowing::default();
        let listing = Listing {
            name: "quarantine",
            action: Action::ListPending,
            role: Some(Role::Reviewer),
            lens: Lens::Review,
            among: Among::Held,
            narrowing,
        };
        self.list_for_review(caller, listing, paging, |call, reader, stored| {
            let Some(case) = Case::holding(reader, stored)? else { return Ok(None) };
            let Some(readable) = call.admit_case(reader, &case)? else { return Ok(None) };
            let view = call.present_admitted(reader, case.held().position, readable, true)?;
            let weight = Weight::of(&case.held().record);
            Ok(show(&case, view).map(|held| {
                let size = weight + held.text.as_ref().map_or(0, String::len);
                (held, size)
            }))
        })
    }

    pub fn decide_quarantine(&self, caller: &Caller, id: &str, decide: &Decide) -> Result<Verdict> {
        self.call(caller, Action::Decide, |call| {
            call.scope.require(Role::Reviewer)?;
            let (ticket, tenant): (HitId, _) =
                (id.parse().map_err(|_| Error::no_such_record())?, call.tenant.clone());
            call.event.records.push(Touch::asked(ticket.record));
            call.write(|call| {
                call.wait_out_reindex()?;
                let reader = call.reader(&tenant)?;
                let case = call.case_to_decide(&reader, ticket)?;
                let (named, held) = (&case.named.record, &case.held().record);
                let mut plan = call.plan_verdict(&reader, Queue::Quarantine, named, decide)?;
                plan.expect.extend(case.as_it_is());
                call.touch(&Record { id: named.id, ..held.clone() }, Clause::Reviewer);
                match (decide.decision, &case.successor) {
                    (Ruling::Approved, _) => {
                        let lapse = |record: &mut Record| {
                            record.expires_at = record.expires_at.into_iter().chain(decide.expires_at).min();
                        };
                        case.plan_release(&reader, &self.tenants, lapse, &mut plan)?
                    }
                    (Ruling::Rejected, None) => plan.ops.push(Op::Delete(named.id)),
                    (Ruling::Rejected, Some(successor)) => {
                        plan.ops.push(Op::Delete(successor.record.id));
                        let quarantine = Quarantine {
                            former_access: named.quarantine.former_access.clone(),
                            ..still_held(named)
                        };
                        plan.ops.push(tenant.put(&Record { quarantine, ..named.clone() }, None)?);
                    }
                }
                Ok(plan)
            })
        })
    }
}

/// A decision on a replacement leaves an incident's hold on the record itself in place.
fn still_held(named: &Record) -> Quarantine {
    let hold = named.quarantine.hold.clone();
    Quarantine { undecided: hold.is_some().into(), hold, ..Quarantine::default() }
}

fn show(case: &Case, mut record: RecordView) -> Option<Held> {
    let hold = case.held().record.hold()?;
    let chunks =
        record.chunks.take().map(|chunks| chunks.into_iter().map(|chunk| chunk.text).collect::<Vec<_>>());
    let (text, _) = (record.text.take().or(chunks.map(|chunks| chunks.join("\n\n"))), record.vector.take());
    let mut objection = hold.objection.clone();
    // Column security binds reviewers too.
    let is_withheld = |field: &str| {
        field
            .strip_prefix("fields.")
            .is_some_and(|name| record.description.withheld.iter().any(|one| one == name))
    };
    objection
        .iter_mut()
        .for_each(|objection| _ = objection.passage.take_if(|passage| is_withheld(&passage.field)));
    Some(Held {
        id: case.ticket(),
        kind: case.named.record.kind,
        held_since: hold.since,
        reason: hold.reason(),
        objection,
        incidents: hold.incidents.clone(),
        replacement: case.successor.is_some(),
        text,
        record,
    })
}

impl Call<'_> {
    fn admit_case(&self, reader: &Reader, case: &Case) -> Result<Option<Readable>> {
        if !self.scope.may_review(&case.held().record.audience, self.now) {
            return Ok(None);
        }
        // A replacement will have the access that its predecessor has when it is released.
        let held = Record { audience: case.named.record.audience.clone(), ..case.held().record.clone() };
        let sources = self.sources(reader, &held, Lens::Review)?;
        Ok(self.scope.admit_for_review(held, sources, self.now))
    }

    fn case_to_decide(&self, reader: &Reader, ticket: HitId) -> Result<Case> {
        let named = reader.record(Find::Id(ticket.record))?;
        if let Some(case) = named.map(|named| Case::of(reader, named)).transpose()?.flatten() {
            if self.admit_case(reader, &case)?.is_some() {
                let reworded = "it was reworded while it waited; list the quarantine again, and decide on the id shown there";
                return if case.ticket() == ticket { Ok(case) } else { Err(Error::conflict(reworded)) };
            }
            let named = &case.named.record;
            if self.scope.is_party_to(&case.held().record)
                && self.scope.knows_of(named, self.sources(reader, named, Lens::Read)?, self.now)
            {
                return Err(super::own_item());
            }
        }
        Err(self.refuse_decided(reader, Queue::Quarantine, ticket.record)?)
    }
}
