//! The over-sharing report. Each audience is judged once, however many records have it.

use std::collections::{BTreeMap, BTreeSet};

use bailiwick_audit::{Action, Touch};
use bailiwick_guard::sensitive;
use bailiwick_index::LiveRecord;
use bailiwick_model::api::{Page, Paging};
use bailiwick_model::{Error, Name, RecordId, Result};
use bailiwick_policy::Survey;
use bailiwick_policy::answer::{Finding, Findings, Outline, Overshared, Oversharing, ReportOversharing};
use bailiwick_store::Find;
use foldhash::HashMap;

use crate::call::Call;
use crate::cursor::Cursors;
use crate::{Caller, Service};

const LARGE_GROUP: usize = 1_000;

/// What the detectors found in each broadly shared record, by its id and text version, so that a text is read once.
pub(crate) type Scanned = HashMap<(RecordId, u64), BTreeSet<sensitive::Kind>>;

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
            let large_group = large_group.unwrap_or(LARGE_GROUP);
            let mut scanned = tenant.scanned.lock();
            call.scan_broadly_shared(large_group, &mut scanned)?;
            let sensitive = |live: &LiveRecord| {
                scanned.get(&(live.id, live.text_version)).filter(|kinds| !kinds.is_empty())
            };

            // The index first: loading it reads the directory.
            let index = &tenant.index(call.head, &self.tenants)?.index;
            let directory = tenant.directory();
            let mut survey = Survey::new(&directory, large_group, call.now);
            let mut judged = HashMap::<_, Findings>::default();
            let mut counts = BTreeMap::from(Finding::ALL.map(|finding| (finding, 0)));
            for live in index.live_records(call.now) {
                let is_sensitive = sensitive(&live).is_some();
                let findings = judged
                    .entry((live.audience_id, is_sensitive))
                    .or_insert_with(|| survey.findings(live.audience, is_sensitive));
                findings.keys().for_each(|finding| *counts.entry(*finding).or_default() += 1);
            }

            let wanted =
                |found: &&Findings| finding.map_or(!found.is_empty(), |one| found.contains_key(&one));
            let rest = index.live_records(call.now).filter(|record| Some(record.position) > after);
            let flagged = rest.filter_map(|live| {
                let kinds = sensitive(&live);
                let findings = judged.get(&(live.audience_id, kinds.is_some())).filter(wanted)?.clone();
                let sensitive = kinds.into_iter().flatten().map(|kind| Name::literal(kind.name())).collect();
                let record = Outline::new(live.id, live.kind, live.key, live.audience, false);
                Some((live.position, Overshared { record, findings, sensitive }))
            });
            let records: Page<_> = cursors.page(&paging, &self.limits, flagged)?;
            call.event.records.extend(records.items.iter().map(|item| Touch::asked(item.record.id)));
            Ok(Oversharing { counts, records })
        })
    }
}

impl Call<'_> {
    /// The index is let go before any text is read, so that writers do not wait.
    fn scan_broadly_shared(&self, large_group: usize, scanned: &mut Scanned) -> Result<()> {
        let broad: Vec<_> = {
            let index = &self.tenant.index(self.head, &self.service.tenants)?.index;
            let directory = self.tenant.directory();
            let (mut survey, mut judged) =
                (Survey::new(&directory, large_group, self.now), HashMap::default());
            let is_broad = |live: &LiveRecord| {
                let judge = || survey.findings(live.audience, true).contains_key(&Finding::SensitiveYetBroad);
                live.kind.has_text() && *judged.entry(live.audience_id).or_insert_with(judge)
            };
            index.live_records(self.now).filter(is_broad).map(|live| (live.id, live.text_version)).collect()
        };
        let (mut known, reader) = (std::mem::take(scanned), self.tenant.reader()?);
        for text @ (id, _) in broad {
            if let Some(kinds) = known.remove(&text) {
                scanned.insert(text, kinds);
            } else if let Some(stored) = reader.record(Find::Id(id))? {
                let read = reader.text(stored.position, &stored.record, "")?;
                scanned.insert(
                    text,
                    read.parts().into_iter().flat_map(sensitive::scan).map(|found| found.kind).collect(),
                );
            }
        }
        Ok(())
    }
}
