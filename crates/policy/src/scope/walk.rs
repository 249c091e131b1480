//! Following memberships, keys and connectors' reports through the directory.

use std::collections::BTreeSet;

use bailiwick_model::directory::{Caps, Connector, Section, ServiceKey};
use bailiwick_model::{Error, Limits, Name, Principal, Result, Time};
use bailiwick_token::{Claims, Source};
use foldhash::HashSet;

use crate::Directory;
use crate::directory::Listing;

/// Each listing that was reached, with the index of the principal that it lists.
pub(super) type Listings<'a> = Vec<(usize, &'a Listing)>;

/// Reads the directory at one time, noting when what it read stops being true.
pub(super) struct Walk<'a> {
    pub directory: &'a Directory,
    pub limits: &'a Limits,
    pub now: Time,
    pub valid_until: Time,
}

impl<'a> Walk<'a> {
    pub fn holds_until(&mut self, until: Time) -> bool {
        let holds = self.now < until;
        if holds {
            self.valid_until = self.valid_until.min(until);
        }
        holds
    }

    pub fn lapsed(&mut self) -> BTreeSet<(Option<Name>, Name)> {
        let connectors = self.directory.list::<Connector>().map(|(_, connector)| connector);
        let lapsed = connectors.filter(|one| one.lapses_at().is_some_and(|end| !self.holds_until(end)));
        lapsed.map(|one| (one.fleet.clone(), one.dataset.clone())).collect()
    }

    pub fn key_caps(&mut self, claims: &Claims) -> Result<Option<Caps>> {
        let Some(named) = claims.key() else { return Ok(None) };
        match self.directory.get::<ServiceKey>(&named.name) {
            Some(key) if key.accepts_until(named.secret).is_some_and(|until| self.holds_until(until)) => {
                Ok(Some(key.terms.caps.clone()))
            }
            _ => Err(bailiwick_token::not_valid()),
        }
    }

    /// An exchanged token works only while its delegate's key may act for the user.
    pub fn check_delegation(&mut self, claims: &Claims, user: &[Principal]) -> Result<()> {
        let Source::Exchange(delegate) = &claims.source else { return Ok(()) };
        let key = delegate.key.as_ref().and_then(|key| self.directory.get::<ServiceKey>(&key.name));
        let Some(allowed) = key.and_then(|key| key.terms.delegation.subjects.as_ref()) else { return Ok(()) };
        if self.expand(user.to_vec(), false)?.0.iter().any(|principal| allowed.contains(principal)) {
            return Ok(());
        }
        Err(Error::unauthenticated("the delegate behind this token may not act for its subject"))
    }

    /// The seeds and every group that holds one of them, at any depth. Each is visited once, so cycles end.
    pub fn expand(
        &mut self,
        mut principals: Vec<Principal>,
        through_former: bool,
    ) -> Result<(Vec<Principal>, Listings<'a>)> {
        let mut seen = HashSet::default();
        principals.retain(|principal| seen.insert(principal.clone()));
        let (mut listings, mut next) = (Vec::new(), 0);
        while let Some(principal) = principals.get(next) {
            Limits::check("scope", principals.len(), self.limits.principals, "principals")?;
            for listing in self.directory.listings(principal) {
                if !self.holds_until(listing.until) {
                    continue;
                }
                if listing.section == Section::Group
                    || (through_former && listing.section == Section::FormerGroup)
                {
                    let group = Principal::group(&listing.name);
                    if seen.insert(group.clone()) {
                        principals.push(group);
                    }
                } else {
                    listings.push((next, listing));
                }
            }
            next += 1;
        }
        Ok((principals, listings))
    }
}
