//! The directory, read as SCIM resources.

use std::collections::BTreeSet;

use bailiwick_model::directory::{Entry, Group, Lookup, Member, Provisioned, Section};
use bailiwick_model::json::Object;
use bailiwick_model::{Error, Name, Principal, Result};
use bailiwick_policy::Directory;
use bailiwick_scim::{Filter, Kind, Meta, Narrowing, Resource, Selection};
use serde_json::Value;

pub fn section(kind: Kind) -> Section {
    match kind {
        Kind::User => Section::ScimUser,
        Kind::Group => Section::ScimGroup,
    }
}

pub fn render(id: &str, stored: &Provisioned, resource: Resource) -> Object {
    resource.render(Meta { id, created: stored.created, modified: stored.modified })
}

/// The user or group that has this SCIM id.
pub fn principal_of(directory: &Directory, id: &str) -> Option<Principal> {
    let entry = |kind| Some(&View::new(directory, kind).stored(id).ok()?.entry);
    entry(Kind::User).map(Principal::user).or_else(|| entry(Kind::Group).map(Principal::group))
}

/// The SCIM id of a member. Timed members and those that were not provisioned are the admin's, and have none.
pub fn id_of<'a>(directory: &'a Directory, member: &Member) -> Option<&'a Name> {
    let Member::Standing(principal) = member else { return None };
    let (kind, entry) = match principal.as_user() {
        Some(user) => (Kind::User, user),
        None => (Kind::Group, principal.as_group()?),
    };
    directory.look_up(section(kind), Lookup::Entry, &entry).first()
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    directory: &'a Directory,
    kind: Kind,
}

impl<'a> View<'a> {
    pub fn new(directory: &'a Directory, kind: Kind) -> Self {
        Self { directory, kind }
    }

    pub fn stored(self, id: &str) -> Result<&'a Provisioned> {
        let stored = self.directory.entry(section(self.kind), id).and_then(Entry::provisioned);
        stored.ok_or_else(|| Error::not_found(format!("there is no {} with this id", self.kind.name())))
    }

    pub fn resource(self, stored: &Provisioned, with_members: bool) -> Result<Resource> {
        let attributes = serde_json::from_str(&stored.attributes).map_err(Error::damaged)?;
        let mut resource = Resource { attributes, ..Resource::empty(self.kind) };
        match self.kind {
            Kind::User => resource.set_active(self.directory.is_active(&stored.entry)),
            Kind::Group if with_members => resource.members = self.members(&stored.entry),
            Kind::Group => {}
        }
        Ok(resource)
    }

    pub fn members(self, group: &Name) -> BTreeSet<String> {
        let members = self.directory.get::<Group>(group).into_iter().flat_map(|group| &group.members);
        members.filter_map(|member| id_of(self.directory, member)).map(Name::to_string).collect()
    }

    pub fn show(self, id: &str, selection: &Selection) -> Result<Value> {
        let stored = self.stored(id)?;
        Ok(selection.apply(render(id, stored, self.resource(stored, selection.has_members())?)))
    }

    /// The ids of the resources that match, oldest first.
    pub fn matching(self, filter: &Filter) -> Result<Vec<&'a Name>> {
        let (directory, section) = (self.directory, section(self.kind));
        let candidates: Vec<&Name> = match filter.narrowing(self.kind) {
            Some(Narrowing::Id(id)) => {
                let stored = self.stored(id).into_iter();
                stored.flat_map(|stored| directory.look_up(section, Lookup::Entry, &stored.entry)).collect()
            }
            Some(Narrowing::Key(key)) => directory.look_up(section, Lookup::Key, &key).iter().collect(),
            Some(Narrowing::Member(id)) => self
                .groups_of(id)
                .into_iter()
                .flat_map(|group| directory.look_up(section, Lookup::Entry, group))
                .collect(),
            None => directory.names(section).collect(),
        };
        let asked: Vec<_> = filter.members().map(|member| (member, self.groups_of(member))).collect();
        let mut found = Vec::new();
        for id in candidates {
            let stored = self.stored(id)?;
            let mut resource = self.resource(stored, false)?;
            let members = asked.iter().filter(|(_, groups)| groups.contains(&stored.entry));
            resource.members = members.map(|(member, _)| member.to_string()).collect();
            if filter.matches(&render(id, stored, resource)) {
                found.push((stored.created, id));
            }
        }
        found.sort_unstable();
        Ok(found.into_iter().map(|(_, id)| id).collect())
    }

    fn groups_of(self, member: &str) -> BTreeSet<&'a Name> {
        let principal = principal_of(self.directory, member);
        principal.iter().flat_map(|principal| self.directory.standing_groups(principal)).collect()
    }
}
