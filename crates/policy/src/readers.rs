//! Whom to put to the rule when an admin asks who can read a record.

use std::collections::BTreeSet;
use std::ops::Bound;

use bailiwick_model::directory::{Alias, Depth, Group, SecurityRole, Subject};
use bailiwick_model::{Access, Audience, Name, Principal, Privilege, Time};

use crate::Directory;

/// Everyone whom a grant may reach. Only the rule says who of them reads.
pub struct Candidates {
    /// Those that the grants name or hold, by their main ids.
    people: BTreeSet<Name>,
    /// Principals that may hold people whom the directory does not know.
    pub unlisted: BTreeSet<Principal>,
}

impl Candidates {
    /// Their main ids in order. With `everyone`, the directory is read only as far as this is.
    pub fn after<'a>(
        &'a self,
        directory: &'a Directory,
        start: Option<&Name>,
    ) -> impl Iterator<Item = &'a Name> + use<'a> {
        let has_everyone = self.unlisted.contains(&Principal::EVERYONE);
        let next = move |after: Bound<&Name>| {
            let named = self.people.range::<Name, _>((after, Bound::Unbounded)).next();
            named.into_iter().chain(has_everyone.then(|| directory.next_person(after)).flatten()).min()
        };
        let first = next(start.map_or(Bound::Unbounded, Bound::Excluded));
        std::iter::successors(first, move |last| next(Bound::Excluded(*last)))
    }
}

/// The readers, and those with whom reading is shared now.
pub(crate) fn invited(access: &Access, now: Time) -> impl Iterator<Item = &Principal> {
    let shares = access.shares.iter().filter(move |share| {
        share.rights.contains(&Privilege::Read) && share.until.is_none_or(|until| now < until)
    });
    access.readers.iter().chain(shares.map(|share| &share.principal))
}

impl Directory {
    /// A `global` record may name other tenants' people and groups, so only those known here are taken from it.
    pub fn candidates(&self, audience: &Audience, global: bool, now: Time) -> Candidates {
        let access = &audience.access;
        let roles = self.list::<SecurityRole>().map(|(_, role)| role).filter(|role| {
            !global
                && role.privileges.iter().any(|grant| {
                    (grant.action, &grant.dataset) == (Privilege::Read, &audience.dataset)
                        && grant.depth != Depth::Basic
                })
        });
        let holders = roles.flat_map(|role| &role.holders).filter(|holder| now < holder.until());
        let named = access.owner.iter().chain(invited(access, now)).filter(|one| !global || self.knows(one));
        let granted: BTreeSet<_> = named.chain(holders.map(|holder| holder.principal())).collect();

        let trusts_tokens = !self.settings().authoritative_directory;
        let (mut people, mut unlisted) = (Vec::new(), BTreeSet::new());
        for principal in self.below(granted.iter().copied(), now) {
            // A nested group that has an entry is covered by the one above it.
            let open = |group: Name| {
                trusts_tokens && (granted.contains(principal) || self.get::<Group>(&group).is_none())
            };
            match principal.as_user() {
                Some(user) => people.push(user),
                None if principal.as_group().is_none_or(open) => _ = unlisted.insert(principal.clone()),
                None => {}
            }
        }
        Candidates { people: people.into_iter().map(|id| self.main_id(id)).collect(), unlisted }
    }

    pub(crate) fn main_id(&self, id: Name) -> Name {
        self.get::<Alias>(&id).map_or(id, |alias| alias.same_as.clone())
    }

    fn knows(&self, principal: &Principal) -> bool {
        let has_entry = match (principal.as_user(), principal.as_group()) {
            (Some(user), _) => self.get::<Subject>(&user).is_some() || self.selves(&user).len() > 1,
            (_, Some(group)) => self.get::<Group>(&group).is_some(),
            _ => true,
        };
        has_entry || !self.listings(principal).is_empty()
    }
}
