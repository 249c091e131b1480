//! Which writes make a tenant larger, and the limits that bind those: time, the disk, the quota and memory.
//! None of them holds up a deletion, or a change that only takes entries off an access list.

use std::sync::Arc;
use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_model::{Error, Facts, Record, Result};
use bailiwick_store::{Op, Usage};
use foldhash::HashSet;

use crate::call::{Call, Plan};
use crate::content::Layout;
use crate::tenant::Need;

/// What the planning of a write has noticed, and its sealed operations no longer show.
#[derive(Default)]
pub struct Growth {
    /// A record gets more beside its text, such as metadata.
    pub has_more_details: bool,
    has_longer_access: bool,
    /// That of its new passages.
    pub layout: Option<Arc<Layout>>,
}

impl Growth {
    pub fn note_access(&mut self, old: &Record, new: &Record) {
        let length = |Record { audience, .. }: &Record| {
            let principals = audience.access.grantees().chain(&audience.access.deny);
            let rights = audience.access.shares.iter().map(|share| share.rights.len());
            principals.map(|principal| principal.len()).chain(rights).sum::<usize>()
        };
        self.has_longer_access |= length(new) > length(old);
    }
}

/// Whether a record's details or sources take more room than before, in the store or in the index.
pub fn has_more_details(old: &Record, new: &Record) -> bool {
    let stored = |record: &Record| serde_json::to_vec(&record.details).map_or(0, |json| json.len());
    let indexed = |record: &Record| Facts::new(&record.details.metadata).heap_bytes();
    new.sources.len() > old.sources.len()
        || (new.details != old.details && (stored(new) > stored(old) || indexed(new) > indexed(old)))
}

impl Call<'_> {
    /// Refuses a plan that adds more than there is room for. Otherwise has its commit expect that there still is.
    pub fn admit_growth<T>(&self, growth: &Growth, plan: &mut Plan<T>) -> Result<()> {
        let mut need = growth.has_longer_access.then_some(Need::LongerAccess);
        if let Some(added) = self.added_content(growth, &plan.ops) {
            self.service.disk.admit(&plan.ops)?;
            plan.expect.extend(self.tenant.allowance().admit(self.head.usage, added)?);
            need = Some(Need::Content(growth.layout.as_deref()));
        }
        let replaces = self.event.records.iter().any(|touch| touch.version > Some(1));
        self.tenant.admit_to_index(&self.service.tenants, self.head, need, replaces, plan)?;
        // Last, since measuring the index can take long.
        if matches!(need, Some(Need::Content(_))) { self.refuse_if_late() } else { Ok(()) }
    }

    /// Whoever has given up on a request can rely on its not landing later. Removals land however late.
    fn refuse_if_late(&self) -> Result<()> {
        let limit = self.service.limits.request_seconds.get();
        if self.service.now() < self.started + Duration::from_secs(limit.into()) {
            return Ok(());
        }
        Err(Error::unavailable(format!(
            "this took over {limit} s (limits.request_seconds), and nothing was written"
        )))
    }

    /// New text, details or records, as opposed to a change of access, which a write by key can be too.
    fn added_content(&self, growth: &Growth, ops: &[Op]) -> Option<Usage> {
        let puts = || {
            ops.iter()
                .filter_map(|op| if let Op::Put { id, parts, .. } = op { Some((id, parts)) } else { None })
        };
        let first_versions = self.event.records.iter().filter(|touch| touch.version == Some(1));
        let new: HashSet<_> = first_versions.map(|touch| touch.id.record).collect();
        let adds = matches!(self.event.action, Action::Write | Action::Feedback)
            && (growth.has_more_details || puts().any(|(id, parts)| parts.is_some() || new.contains(id)));
        adds.then(|| Usage {
            records: puts().filter(|(id, _)| new.contains(id)).count() as u64,
            bytes: ops.iter().map(Op::bytes).sum::<usize>() as u64,
        })
    }
}
