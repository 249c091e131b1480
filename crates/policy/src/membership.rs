//! Walks through groups for admins' answers: up from a person, and down from a principal.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use bailiwick_model::directory::{Group, Section};
use bailiwick_model::{Principal, Time};
use foldhash::{HashMap, HashSet};

use crate::Directory;

/// Some principals and all the groups above them, each with the member through which it was first reached.
pub(crate) struct Ancestry(HashMap<Principal, Option<Principal>>);

impl Ancestry {
    pub fn contains(&self, principal: &str) -> bool {
        self.0.contains_key(principal)
    }

    /// The shortest chain from where the walk began to `principal`.
    pub fn chain(&self, principal: &str) -> Vec<Principal> {
        let last = self.0.get_key_value(principal).map(|(principal, _)| principal);
        let mut chain: Vec<_> =
            std::iter::successors(last, |above| self.0.get(*above)?.as_ref()).cloned().collect();
        chain.reverse();
        chain
    }
}

impl Directory {
    /// Walks up through the entries of `sections`, which are groups, present or former.
    pub(crate) fn above(&self, start: Vec<Principal>, sections: &[Section], now: Time) -> Ancestry {
        let mut reached: HashMap<_, _> = start.iter().map(|principal| (principal.clone(), None)).collect();
        let mut pending = VecDeque::from(start);
        while let Some(member) = pending.pop_front() {
            for listing in self.listings(&member) {
                if now < listing.until
                    && sections.contains(&listing.section)
                    && let Entry::Vacant(group) = reached.entry(Principal::group(&listing.name))
                {
                    pending.push_back(group.key().clone());
                    group.insert(Some(member.clone()));
                }
            }
        }
        Ancestry(reached)
    }

    /// The principals of `start` and their members at any depth, each once.
    pub(crate) fn below<'a>(
        &'a self,
        start: impl IntoIterator<Item = &'a Principal>,
        now: Time,
    ) -> impl Iterator<Item = &'a Principal> {
        let (mut pending, mut seen) = (Vec::from_iter(start), HashSet::default());
        std::iter::from_fn(move || {
            let principal = std::iter::from_fn(|| pending.pop()).find(|principal| seen.insert(*principal))?;
            if let Some(group) = principal.as_group().and_then(|id| self.get::<Group>(&id)) {
                let members = group.members.iter().filter(|member| now < member.until());
                pending.extend(members.map(|member| member.principal()));
            }
            Some(principal)
        })
    }
}
