//! The dry run of linking two ids of one person.

use bailiwick_audit::Action;
use bailiwick_index::RecordSet;
use bailiwick_model::directory::{Alias, Fleet};
use bailiwick_model::{Code, Name, Result};
use bailiwick_policy::answer::{LinkEffect, LinkPreview};
use bailiwick_policy::{Directory, Lens, Standing};

use crate::call::Call;
use crate::directory::one_change;
use crate::{Caller, Service};

impl Service {
    pub fn preview_link(&self, caller: &Caller, id: &Name, alias: &Alias) -> Result<LinkPreview> {
        self.call_over_all(caller, Action::PreviewLink, |call| {
            call.event.concerning = Some(call.tenant.pseudonym(id, false)?);
            let before = call.tenant.directory();
            let after = before.with(before.plan(one_change(id, Some(alias.clone())), &self.limits)?);
            // Moving an alias also affects the person whom it leaves.
            let mut ids = vec![id.clone()];
            for other in after.selves(id).into_iter().chain(before.selves(id)) {
                ids.extend(Some(other).filter(|other| !ids.contains(other)));
            }
            let both = |id: Name| Ok((call.standings(&id, &before)?, call.standings(&id, &after)?, id));
            let people = ids.into_iter().map(both).collect::<Result<Vec<_>>>()?;
            // Loading an index reads the directory.
            drop(before);

            let mut ids = Vec::new();
            for (before, after, id) in people {
                let deactivated = after.is_empty() && !before.is_empty();
                let mut effect = LinkEffect { id, gains: 0, loses: 0, deactivated };
                for (tenant, head) in call.corpora()? {
                    let index = &tenant.index(head, &self.tenants)?.index;
                    let seen_by = |standings: &[Standing]| {
                        let mut records = RecordSet::default();
                        for standing in standings {
                            call.through(standing, index, tenant.id, Lens::Read, |seen| records.add(seen))?;
                        }
                        Result::<_>::Ok(records)
                    };
                    let (before, after) = (seen_by(&before)?, seen_by(&after)?);
                    effect.gains += after.count_beyond(&before);
                    effect.loses += before.count_beyond(&after);
                }
                ids.push(effect);
            }
            Ok(LinkPreview { dry_run: true, ids })
        })
    }
}

impl Call<'_> {
    /// Where a subject stands outside any fleet, and in each of its own; nowhere if it is deactivated.
    fn standings(&self, id: &Name, directory: &Directory) -> Result<Vec<Standing>> {
        let fleets = directory.list::<Fleet>().map(|(fleet, _)| Some(fleet.clone()));
        let standings = fleets.chain([None]).map(|fleet| {
            let claims = self.claims_of(id.clone(), fleet);
            Standing::of(&claims, self.tenant.id, directory, &self.service.limits, self.now)
        });
        let shut_out = |code| matches!(code, Code::Unauthenticated | Code::Forbidden);
        standings.filter(|standing| !standing.as_ref().is_err_and(|error| shut_out(error.code))).collect()
    }
}
