//! The changes of access that a restore undoes, for an admin to make again.

use std::collections::BTreeSet;

use bailiwick_model::api::Difference;
use bailiwick_model::directory::{Entry, Member, Section};
use bailiwick_model::{Access, Name, Principal, RecordId, Result};
use bailiwick_store::Find;
use serde::Serialize;

use crate::tenant::{Stored, Tenant};

#[derive(Debug, Default, Serialize)]
pub struct Undone {
    pub entries: Vec<UndoneEntry>,
    pub records: Vec<UndoneRecord>,
    /// Documents, memories, edges and assertions that were written after the backup.
    pub records_lost: usize,
}

#[derive(Debug, Serialize)]
pub struct UndoneEntry {
    pub section: Section,
    pub id: Name,
    /// What the restore does to it.
    pub change: Difference,
    /// The members, holders or cleared that it has again, and those that it has no more.
    pub regains: Vec<Principal>,
    pub loses: Vec<Principal>,
}

#[derive(Debug, Serialize)]
pub struct UndoneRecord {
    pub id: RecordId,
    pub replaced: Access,
    pub restored: Access,
    /// It was quarantined, and no longer is.
    pub released: bool,
    /// It had an earlier expiry, or a source that it no longer depends on.
    pub loosened: bool,
}

impl Undone {
    pub(super) fn between(replaced: &Tenant, restored: &Tenant) -> Result<Self> {
        replaced.refresh()?;
        let mut undone = Self { entries: entries(replaced, restored), ..Self::default() };
        let reader = restored.reader()?;
        replaced.reader()?.each(|Stored { record: old, .. }| {
            if !old.kind.is_knowledge() || old.retired {
                return Ok(());
            }
            let Some(Stored { record: new, .. }) = reader.record(Find::Id(old.id))? else {
                undone.records_lost += 1;
                return Ok(());
            };
            let released = old.hold().is_some() && new.hold().is_none();
            let expires_later =
                old.expires_at.is_some_and(|end| new.expires_at.is_none_or(|restored| restored > end));
            let kept: BTreeSet<_> = new.sources.iter().map(|source| source.id.record).collect();
            let loosened =
                expires_later || old.sources.iter().any(|source| !kept.contains(&source.id.record));
            let (replaced, restored) = (old.audience.access, new.audience.access);
            if released || loosened || replaced != restored {
                undone.records.push(UndoneRecord { id: old.id, replaced, restored, released, loosened });
            }
            Ok(())
        })?;
        Ok(undone)
    }
}

fn entries(replaced: &Tenant, restored: &Tenant) -> Vec<UndoneEntry> {
    let (replaced, restored) = (replaced.directory(), restored.directory());
    let names: BTreeSet<_> =
        replaced.all().chain(restored.all()).map(|(section, name, _)| (section, name)).collect();
    let only_in = |these: Option<&Entry>, those: Option<&Entry>| {
        let others: BTreeSet<_> = those.into_iter().flat_map(Entry::members).collect();
        let members = these.into_iter().flat_map(Entry::members).filter(|member| !others.contains(member));
        members.map(Member::principal).cloned().collect()
    };
    let compare = |(section, name): (Section, &Name)| {
        let (old, new) = (replaced.entry(section, name), restored.entry(section, name));
        let change = match (old, new) {
            _ if old == new
                || matches!(section, Section::Erased | Section::Connector | Section::FormerGroup) =>
            {
                return None;
            }
            // The ledger keeps it deactivated.
            (_, None) if section == Section::Subject && !restored.is_active(name) => return None,
            (None, _) => Difference::Added,
            (_, None) => Difference::Deleted,
            _ => Difference::Changed,
        };
        Some(UndoneEntry {
            section,
            id: name.clone(),
            change,
            regains: only_in(new, old),
            loses: only_in(old, new),
        })
    };
    names.into_iter().filter_map(compare).collect()
}
