//! The over-sharing report. Each audience is judged once, however many records have it.

use std::collections::BTreeMap;

use bailiwick_audit::{Action, Touch};
use bailiwick_model::api::{Page, Paging};
use bailiwick_model::{Error, Result};
use bailiwick_policy::Survey;
use bailiwick_policy::answer::{Finding, Findings, Outline, Overshared, Oversharing, ReportOversharing};
use foldhash::HashMap;

use crate::cursor::Cursors;
use crate::{Caller, Service};

const LARGE_GROUP: usize = 1_000;

impl Service {
    pub fn report_oversharing(&self, caller: &Caller, request: ReportOversharing) -> Result<Oversharing> {
        let ReportOversharing { finding, large_group, limit, cursor } = request;
        self.call_over_all(caller, Action::ReportOversharing, |call| {
            if large_group == Some(0) {
                return Err(Error::invalid("must be at least 1").at("large_group"));
            }
            let (tenant, paging) = (call.tenant.clone(), Paging { limit, cursor });
            let cursors = Cursors { key: &tenant.key, list: "oversharing" };
            let after = cursors.start::<u64>(&paging)?;
            // The index first: loading it reads the directory.
            let index = &tenant.index(call.head, &self.tenants)?.index;
            let directory = tenant.directory();

            let mut survey = Survey::new(&directory, large_group.unwrap_or(LARGE_GROUP), call.now);
            let mut judged = HashMap::<_, Findings>::default();
            let mut counts = BTreeMap::from(Finding::ALL.map(|finding| (finding, 0)));
            for record in index.live_records(call.now) {
                let findings =
                    judged.entry(record.audience_id).or_insert_with(|| survey.findings(record.audience));
                findings.keys().for_each(|finding| *counts.entry(*finding).or_default() += 1);
            }

            let wanted =
                |found: &&Findings| finding.map_or(!found.is_empty(), |one| found.contains_key(&one));
            let rest = index.live_records(call.now).filter(|record| Some(record.position) > after);
            let flagged = rest.filter_map(|live| {
                let findings = judged.get(&live.audience_id).filter(wanted)?.clone();
                let record = Outline::new(live.id, live.kind, live.key, live.audience, false);
                Some((live.position, Overshared { record, findings }))
            });
            let records: Page<_> = cursors.page(&paging, &self.limits, flagged)?;
            call.event.records.extend(records.items.iter().map(|item| Touch::asked(item.record.id)));
            Ok(Oversharing { counts, records })
        })
    }
}
