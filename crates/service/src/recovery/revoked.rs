//! Access that was taken away after a backup stays away, as far as the data that is replaced can still tell.

use bailiwick_audit::Action;
use bailiwick_model::directory::{Entry, Fleet, Group, Label, Member, Section, SecurityRole};
use bailiwick_model::{Access, Principal, RecordId, RequestId, Result};
use bailiwick_policy::Changes;
use bailiwick_store::{Committed, Find, Head};
use foldhash::HashMap;
use serde::Serialize;

use crate::Service;
use crate::call::busy;
use crate::tenant::{Stored, Tenant};

const RECORDS_IN_A_COMMIT: usize = 1_000;

/// How many have less access than the backup gave.
#[derive(Debug, Default, Serialize)]
pub struct StillRevoked {
    pub entries: usize,
    pub records: usize,
}

impl Service {
    /// `backup` is the commit that `restored` was copied at. Data that does not follow from it, such as a standby's,
    /// knows of no later revocation.
    pub(super) fn revoke_again(
        &self,
        replaced: &Tenant,
        restored: &Tenant,
        backup: Head,
    ) -> Result<StillRevoked> {
        let follows = || replaced.store.snapshot()?.descends_from(backup.sequence, backup.nonce);
        if replaced.refresh().and_then(|_| follows()) != Ok(true) {
            return Ok(StillRevoked::default());
        }
        let changes = lost_memberships(replaced, restored);
        self.change_directory_as_operator(restored, || {
            let planned = restored.directory().plan(changes.clone(), &self.limits)?;
            restored.put_changes(planned)
        })?;

        let mut narrower = Vec::new();
        // What can be read of damaged data counts too.
        _ = find_narrower(replaced, restored, &mut narrower);
        for batch in narrower.chunks(RECORDS_IN_A_COMMIT) {
            let wanted = Vec::from_iter(batch.iter().map(|(id, _)| Find::Id(*id)));
            let mut ops = Vec::new();
            for (stored, (_, access)) in restored.reader()?.records(&wanted)?.into_iter().zip(batch) {
                let Some(Stored { mut record, .. }) = stored else { continue };
                (record.audience.access, record.version) = (access.clone(), record.version + 1);
                ops.push(restored.put(&record, None)?);
            }
            let event = self.own_event(restored, Action::Replay, RequestId::random())?;
            if restored.commit(Vec::new(), ops, &event)? != Committed::Yes {
                return Err(busy());
            }
        }
        restored.refresh()?;
        Ok(StillRevoked { entries: changes.len(), records: narrower.len() })
    }
}

fn find_narrower(replaced: &Tenant, restored: &Tenant, found: &mut Vec<(RecordId, Access)>) -> Result<()> {
    let reader = restored.reader()?;
    replaced.reader()?.each(|Stored { record: later, .. }| {
        if later.kind.is_knowledge()
            && let Some(Stored { record, .. }) = reader.record(Find::Id(later.id))?
            && record.audience.access != later.audience.access
        {
            let (backup, later) = (&record.audience.access, &later.audience.access);
            let mut both = backup.within(later);
            // A reader who is named beside `everyone` may be a guest, whom that does not cover.
            if both.readers.contains(&Principal::EVERYONE) {
                both.readers
                    .retain(|reader| backup.readers.contains(reader) && later.readers.contains(reader));
            }
            found.extend((both != backup.canonical()).then_some((record.id, both)));
        }
        Ok(())
    })
}

fn lost_memberships(replaced: &Tenant, restored: &Tenant) -> Changes {
    let (replaced, restored) = (replaced.directory(), restored.directory());
    let mut changes = Changes::new();
    for (section, name, backup) in restored.all() {
        let later = replaced.entry(section, name);
        let mut entry = backup.clone();
        let (Entry::Group(Group { members, .. })
        | Entry::Fleet(Fleet { members })
        | Entry::Label(Label { cleared: members })
        | Entry::SecurityRole(SecurityRole { holders: members, .. })) = &mut entry
        else {
            continue;
        };
        *members = in_both(members, later.map_or(&[], Entry::members));
        // A group that was deleted is deleted again, since emptying it would free its members from its denies.
        let is_deleted = later.is_none() && section == Section::Group;
        if is_deleted || entry != *backup {
            changes.insert((section, name.clone()), (!is_deleted).then_some(entry));
        }
    }
    changes
}

/// Each for the shorter of its two terms.
fn in_both(these: &[Member], those: &[Member]) -> Vec<Member> {
    let mut those = Vec::from_iter(those);
    those.sort_by_key(|member| member.until());
    let longest: HashMap<_, _> = those.into_iter().map(|member| (member.principal(), member)).collect();
    let shorter = |member: &Member| {
        let other = *longest.get(member.principal())?;
        Some(if other.until() < member.until() { other.clone() } else { member.clone() })
    };
    these.iter().filter_map(shorter).collect()
}
