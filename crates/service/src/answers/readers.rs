//! Who can read a record.

use bailiwick_audit::Action;
use bailiwick_model::api::{Page, Paging};
use bailiwick_model::{Name, Principal, Result};
use bailiwick_policy::answer::{Readers, Reading};
use bailiwick_policy::{Decision, Standing};

use crate::cursor::{Cursors, DEFAULT_PAGE};
use crate::{Caller, Service};

/// A page ends early after this many people were put to the rule, since the directory is locked meanwhile.
const JUDGED_PER_PAGE: usize = 10_000;

impl Service {
    pub fn readers(&self, caller: &Caller, id: &str, paging: &Paging) -> Result<Readers> {
        self.call_over_all(caller, Action::ListReaders, |call| {
            let limit = self.limits.page_size(paging.limit, DEFAULT_PAGE)?;
            let examined = call.examine(id)?;
            let (audience, list) = (&examined.record.audience, format!("readers/{}", examined.record.id));
            let cursors = Cursors { key: &call.tenant.key, list: &list };
            let after = cursors.start::<Name>(paging)?;

            let directory = call.tenant.directory();
            let candidates = directory.candidates(audience, examined.is_global(), call.now);
            let mut rest = candidates.after(&directory, after.as_ref());
            let (mut items, mut last) = (Vec::new(), None);
            for subject in rest.by_ref().take(JUDGED_PER_PAGE) {
                last = Some(subject);
                let claims = call.claims_of(subject.clone(), audience.fleet.clone());
                // Someone with no standing, being deactivated or outside the fleet, reads nothing.
                let standing = Standing::of(&claims, call.tenant.id, &directory, &self.limits, call.now);
                if let Ok(Decision::Allow(clause)) = standing.map(|standing| {
                    standing.may_read(
                        examined.tenant,
                        &examined.record,
                        examined.sources_for(&standing, call.now),
                        call.now,
                    )
                }) {
                    items.push(Reading { subject: subject.clone(), clause });
                }
                if items.len() == limit {
                    break;
                }
            }
            let next_cursor = rest.next().and(last).map(|last| cursors.seal_place(last)).transpose()?;
            let unlisted = Vec::from_iter(candidates.unlisted.iter().cloned());
            Ok(Readers {
                notes: notes(&unlisted, !directory.settings().authoritative_directory, examined.is_global()),
                record: examined.outline(),
                unlisted,
                people: Page { items, next_cursor },
            })
        })
    }
}

fn notes(unlisted: &[Principal], trusts_tokens: bool, global: bool) -> Vec<String> {
    let is_role = |one: &Principal| one.as_group().is_none() && *one != Principal::EVERYONE;
    let notes = [
        (
            unlisted.contains(&Principal::EVERYONE),
            "`everyone` also holds each member who signs in without being known to the directory.",
        ),
        (unlisted.iter().any(is_role), "Only tokens say who has a `role:`, so its holders are not listed."),
        (
            trusts_tokens,
            "Groups that only a token carries are not counted. They can add readers, and deny listed ones.",
        ),
        (global, "Of those whom a global record names, only the ones that this directory knows are shown."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}
