//! Changing a record's access, and deleting it. Neither reads or embeds any text.

use bailiwick_audit::Action;
use bailiwick_model::api::{Deleted, IfMatch, NewAccess, RecordView};
use bailiwick_model::{Audience, Kind, Origin, Privilege, Record, Result, Share};
use bailiwick_policy::Clause;
use bailiwick_store::{Expect, Op};
use foldhash::HashSet;

use super::draft::check_access;
use super::find;
use crate::call::{Call, Plan};
use crate::{Caller, Service};

impl Service {
    pub fn replace_access(
        &self,
        caller: &Caller,
        kind: Kind,
        id: &str,
        access: &NewAccess,
        versions: &IfMatch,
    ) -> Result<RecordView> {
        self.change_access(caller, kind, id, versions, |_| access.clone())
    }

    /// Gives one principal exactly these rights, leaving the rest of the access alone. No rights end the share.
    pub fn share(
        &self,
        caller: &Caller,
        kind: Kind,
        id: &str,
        share: &Share,
        versions: &IfMatch,
    ) -> Result<RecordView> {
        self.change_access(caller, kind, id, versions, |mut access| {
            access.shares.retain(|other| other.principal != share.principal);
            access.shares.extend(Some(share.clone()).filter(|share| !share.rights.is_empty()));
            access
        })
    }

    fn change_access(
        &self,
        caller: &Caller,
        kind: Kind,
        id: &str,
        versions: &IfMatch,
        wanted: impl Fn(NewAccess) -> NewAccess,
    ) -> Result<RecordView> {
        self.call(caller, Action::ChangeAccess, |call| {
            let (id, tenant) = (call.asked_for(id)?, call.tenant.clone());
            call.write(|call| {
                let reader = call.reader(&tenant)?;
                let (stored, recipe) =
                    (call.find_to_change(&reader, kind, id)?, reader.layout()?.recipe.clone());
                drop(reader);
                let (old, scope, now) = (stored.record, call.scope.clone(), call.now);
                let wanted = wanted(scope.restated(&old.audience, now));
                check_access(&wanted, &self.limits)?;
                let audience = scope.change_access(&old.audience, &wanted, &tenant.directory(), now)?;
                versions.check(old.version)?;
                if audience.access.canonical() == old.audience.access.canonical() {
                    return Ok(Plan::nothing(call.present_changed(old, &recipe, None)));
                }
                let clause = scope
                    .may(Privilege::Share, &old.audience, now)
                    .or_else(|_| scope.may(Privilege::Assign, &old.audience, now));
                let record = call.next_version(&old, audience);
                call.touch_change(&old, &record, clause.unwrap_or(Clause::Owner))?;
                let ops = vec![tenant.put(&record, None)?];
                Ok(Plan {
                    expect: vec![Expect::Record(id, stored.stamp)],
                    ops,
                    answer: call.present_changed(record, &recipe, None),
                })
            })
        })
    }

    pub fn delete(&self, caller: &Caller, kind: Kind, id: &str, versions: &IfMatch) -> Result<Deleted> {
        self.call(caller, Action::Delete, |call| {
            let (id, tenant) = (call.asked_for(id)?, call.tenant.clone());
            call.write(|call| {
                let reader = call.reader(&tenant)?;
                let stored = match find(&reader, kind, id)? {
                    Some(stored) if call.scope.may_discard(&stored.record, call.now) => stored,
                    _ => call.find_to_change(&reader, kind, id)?,
                };
                let clause = call.scope.may(Privilege::Delete, &stored.record.audience, call.now)?;
                versions.check(stored.record.version)?;
                call.touch(&stored.record, clause);
                Ok(Plan {
                    expect: vec![Expect::Record(id, stored.stamp)],
                    ops: vec![Op::Delete(id)],
                    answer: Deleted::new(id),
                })
            })
        })
    }
}

impl Call<'_> {
    /// The next version of a record, stamped with who made it.
    pub(super) fn next_version(&self, old: &Record, audience: Audience) -> Record {
        Record {
            version: old.version + 1,
            handed_over: old.handed_over
                || (!audience.managed && audience.access.owner != old.audience.access.owner),
            audience,
            origin: Origin {
                modified_by: self.scope.user().clone(),
                agent: self.scope.claims().agent.clone(),
                modified_at: self.now,
                policy_version: self.scope.policy_version(),
                ..old.origin.clone()
            },
            ..old.clone()
        }
    }

    /// Notes a change for the audit trail, with those whom it let in.
    pub(super) fn touch_change(&mut self, old: &Record, new: &Record, clause: Clause) -> Result<()> {
        let mut known: HashSet<_> = old.audience.access.grantees().collect();
        let added: Vec<_> = new.audience.access.grantees().filter(|grantee| known.insert(grantee)).collect();
        self.touch(new, clause).granted = self.grantees(&added)?;
        Ok(())
    }
}
