//! Cutting the tie between an erased person's name and its pseudonyms in the audit trail.

use bailiwick_audit::Pseudonym;
use bailiwick_model::directory::Erased;
use bailiwick_model::{Digest, ErasureTerms, Result, Time};

use super::targets::change_remains;
use crate::Service;
use crate::tenant::Tenant;

impl Service {
    /// What the person does from now on gets a new pseudonym. The old ones lose their name now, or when it is due.
    pub(super) fn release_audit_names(&self, tenant: &Tenant, terms: &ErasureTerms, now: Time) -> Result<()> {
        // A request that was under way may have made a pseudonym since the erasure began.
        let current: Vec<_> =
            tenant.store.find_pseudonyms(&terms.people)?.into_iter().map(|row| row.pseudonym).collect();
        self.change_directory_as_operator(tenant, || {
            change_remains(tenant, terms.people.first().copied(), |erased| {
                let new: Vec<_> =
                    current.iter().map(|one| one.0).filter(|id| !erased.pseudonyms.contains(id)).collect();
                erased.pseudonyms.extend(new);
                erased.named_until.get_or_insert(now);
            })
        })?;
        tenant.store.release_pseudonyms(&current, false)?;
        let is_due = |person, erased: &Erased| {
            terms.people.contains(&person) && erased.named_until.is_some_and(|end| end <= now)
        };
        self.forget_audit_names(tenant, is_due).map(drop)
    }

    /// Destroys what ties some erased subjects' pseudonyms to their names. Returns when the next of the rest is due.
    pub(super) fn forget_audit_names(
        &self,
        tenant: &Tenant,
        is_due: impl Fn(Digest, &Erased) -> bool,
    ) -> Result<Time> {
        tenant.refresh()?;
        let (mut people, mut pseudonyms, mut next) = (Vec::new(), Vec::new(), Time::NEVER);
        let directory = tenant.directory();
        for (name, erased) in directory.list::<Erased>() {
            let (person, Some(end)) = (name.parse::<Digest>()?, erased.named_until) else { continue };
            if directory.holds_person(erased) {
                continue;
            }
            if is_due(person, erased) {
                people.push(person);
                pseudonyms.extend(erased.pseudonyms.iter().copied().map(Pseudonym));
            } else {
                next = next.min(end);
            }
        }
        drop(directory);
        tenant.store.release_pseudonyms(&pseudonyms, true)?;
        let forget = |erased: &mut Erased| (erased.pseudonyms, erased.named_until) = (Vec::new(), None);
        self.change_directory_as_operator(tenant, || change_remains(tenant, people.iter().copied(), forget))
            .map(|()| next)
    }
}
