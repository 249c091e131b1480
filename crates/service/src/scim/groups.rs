//! What a SCIM group does to the directory.

use bailiwick_model::directory::{EntryKind, FormerGroup, Group, Member, ScimGroup, Section};
use bailiwick_model::{Error, Name, Result};
use bailiwick_scim::Resource;
use foldhash::HashSet;

use super::view::{id_of, principal_of};
use super::{Draft, Saved};

impl Draft<'_> {
    pub(super) fn save_group(
        &mut self,
        name: Name,
        old: Option<&Resource>,
        mut new: Resource,
    ) -> Result<Saved> {
        let directory = self.directory;
        // Putting it back would lift the denies that still bind its former members.
        if old.is_some() && directory.get::<Group>(&name).is_none() {
            return Err(Error::conflict(format!(
                "an admin has deleted the group {name:?}; put it back, or delete it here too"
            )));
        }
        let present = old.map_or_else(|| self.view().members(&name), |old| old.members.clone());
        if old.is_none() {
            // Groups are created empty and filled later. Emptying one that exists would lift its denies meanwhile.
            new.members.extend(present.iter().cloned());
        }
        let mut group = directory.get::<Group>(&name).cloned().unwrap_or_default();
        group.name = Some(new.name().into());
        group.members.retain(|member| id_of(directory, member).is_none_or(|id| new.members.contains(&**id)));
        for id in new.members.difference(&present) {
            let principal = principal_of(directory, id).ok_or_else(|| {
                let shown: String = id.chars().take(80).collect();
                Error::invalid(format!("there is no User or Group with the id {shown:?}")).at("members")
            })?;
            group.members.push(Member::Standing(principal));
        }
        self.put(&name, group);
        let resource = self.stored_form(name, old, &new)?;
        self.put(self.id, ScimGroup { resource: resource.clone() });
        Ok((new, resource))
    }

    /// A provider sends only what changes, so those whom a replay of the ledger has bound to a group's denies stay
    /// bound, unless this takes them out.
    pub(super) fn keep_bound(&mut self) {
        let each = self.changes.iter().filter_map(|((_, name), new)| {
            let (new, old) = (Group::of(new.as_ref()?)?, self.directory.get::<Group>(name)?);
            let mut former = self.directory.get::<FormerGroup>(name)?.clone();
            let [before, after] =
                [old, new].map(|group| HashSet::from_iter(group.members.iter().map(Member::principal)));
            former.members.retain(|one| !before.contains(one.principal()) || after.contains(one.principal()));
            Some((name.clone(), former))
        });
        for (name, former) in Vec::from_iter(each) {
            self.put(&name, former);
        }
    }

    /// It stays listed in other groups, so that their denies go on binding its members as its own do.
    pub(super) fn delete_group(&mut self) -> Result<()> {
        let name = self.view().stored(self.id)?.entry.clone();
        self.changes.extend([((Section::Group, name), None), ((Section::ScimGroup, self.id.clone()), None)]);
        Ok(())
    }
}
