//! Keeping a tenant's index within what can be loaded.
//!
//! Most writes need no index for that: a stored gauge says how large it was, and it has since grown by at most a
//! multiple of the bytes that were written. Only when that bound leaves no room is it measured again.

use std::sync::atomic::Ordering::Relaxed;

use bailiwick_index::{Features, Index};
use bailiwick_model::{Code, Error, Result};
use bailiwick_rank::Codec;
use bailiwick_store::{Expect, Head, Op, Part, Usage};
use serde::{Deserialize, Serialize};

use super::{OpenTenants, StoredEntry, Tenant};
use crate::call::Plan;
use crate::content::Layout;

/// The most that one stored byte adds to an index. Metadata comes closest, as a list of digits under a long name.
const MOST_PER_BYTE: u64 = 192;
/// A write goes by the bound alone if so many like it would fit, so that concurrent ones seldom have to start over.
const RIVALS: u64 = 4;
/// A full index is built anew once it has grown, or its store has shrunk, by one part in so many.
const REBUILT_AFTER: u64 = 16;

/// The sizes of the index and of the stored records at one time. Its JSON form is part of the stored format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Gauge {
    index: u64,
    stored: u64,
}

/// What a write wants room for.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// With the layout that its passages were made in, if it has any.
    Content(Option<&'a Layout>),
    LongerAccess,
}

impl Need<'_> {
    fn limit(self, budget: u64) -> u64 {
        match self {
            // The index's tables grow by doubling, and what is replaced stays in it until that is half of it.
            Self::Content(_) => budget / 2,
            // It may be a revocation, so it is refused only if it is about to cost the tenant its index.
            Self::LongerAccess => budget - budget / 16,
        }
    }

    fn refusal(self) -> Error {
        let what = match self {
            Self::Content(_) => "this",
            Self::LongerAccess => "a longer access list",
        };
        Error::too_large(format!(
            "{what} would take the tenant's index past its share of memory_budget_bytes; \
             delete something, or ask the operator"
        ))
    }
}

impl Tenant {
    /// Refuses a plan that the index has no room for. Otherwise has its commit expect that there still is.
    pub fn admit_to_index<T>(
        &self,
        tenants: &OpenTenants,
        head: Head,
        need: Option<Need>,
        replaces: bool,
        plan: &mut Plan<T>,
    ) -> Result<()> {
        let indexed = plan.ops.iter().map(indexed_bytes).sum::<usize>() as u64;
        if let Some(need) = need {
            let (slot, stamp) = (self.key.hash(&[b"gauge"]), self.entries.read().gauge_stamp);
            if let Some(gauge) =
                self.reserve(tenants, head, need, indexed.saturating_mul(MOST_PER_BYTE), plan)?
            {
                plan.ops.push(self.put_entry(slot, Some(StoredEntry::Gauge(gauge)))?);
                // A replacement can grow the index and not the store, so only the gauge shows a rival's.
                plan.expect.extend(replaces.then_some(Expect::Entry(slot, stamp)));
            }
        }
        self.entries.read().written.fetch_add(indexed, Relaxed);
        Ok(())
    }

    /// `weight` is the most that the plan can add. Returns a new gauge if the index was measured.
    fn reserve<T>(
        &self,
        tenants: &OpenTenants,
        head: Head,
        need: Need,
        mut weight: u64,
        plan: &mut Plan<T>,
    ) -> Result<Option<Gauge>> {
        let (limit, stored) = (need.limit(self.memory_budget as u64), head.usage.bytes);
        let bytes = plan.ops.iter().map(Op::bytes).sum::<usize>() as u64;
        let (mut room, mut gauge) = (limit.saturating_sub(self.largest_possible(stored)), None);
        if room / RIVALS < weight {
            let mut size = match (self.measure(tenants, head), need) {
                // Revoking must not depend on an index that is lost already.
                (Ok(u64::MAX) | Err(_), Need::LongerAccess) => return Ok(None),
                (size, _) => size?,
            };
            if limit.saturating_sub(size) / RIVALS < weight {
                weight = weight.min(self.weigh(&plan.ops, need, limit)?);
            }
            if (limit.saturating_sub(size) + 1..=limit).contains(&weight) {
                size = self.measure_afresh(tenants, head, size)?;
            }
            room = limit.saturating_sub(size);
            if room < weight {
                return Err(need.refusal());
            }
            gauge = Some(Gauge { index: size + weight, stored });
        }
        // As many writes like this one may land first as there is room for.
        let slack = u128::from(room - weight) * u128::from(bytes) / u128::from(weight.max(1));
        let bytes = stored.saturating_add(slack.try_into().unwrap_or(u64::MAX));
        plan.expect.push(Expect::UsageAtMost(Usage { records: u64::MAX, bytes }));
        Ok(gauge)
    }

    /// The store's count shows what other processes have added, and this one's own count what it has replaced.
    /// A deletion would hide the former, so it counts like an addition.
    fn largest_possible(&self, stored: u64) -> u64 {
        let known = self.entries.read();
        let written = stored.abs_diff(known.gauge.stored).max(known.written.load(Relaxed));
        known.gauge.index.saturating_add(written.saturating_mul(MOST_PER_BYTE))
    }

    /// `u64::MAX` for an index that is too large to load.
    fn measure(&self, tenants: &OpenTenants, head: Head) -> Result<u64> {
        match self.index(head, tenants) {
            Err(error) if error.code == Code::TenantTooLarge => Ok(u64::MAX),
            indexed => Ok(indexed?.index.heap_bytes() as u64),
        }
    }

    /// Without what deleted and replaced records have left behind, if that could be much.
    fn measure_afresh(&self, tenants: &OpenTenants, head: Head, size: u64) -> Result<u64> {
        let (mut last, stored) = (self.rebuilt.lock(), head.usage.bytes);
        last.stored = last.stored.max(stored);
        let has_grown = size.saturating_sub(last.index) > last.index / REBUILT_AFTER;
        if has_grown || last.stored.saturating_sub(stored) > last.stored / REBUILT_AFTER {
            *self.index.write() = None;
            *last = Gauge { index: self.measure(tenants, head)?, stored };
            return Ok(last.index);
        }
        self.measure(tenants, head)
    }

    /// The size of an index of only these records. It stops counting past `limit`.
    fn weigh(&self, ops: &[Op], need: Need, limit: u64) -> Result<u64> {
        let layout = if let Need::Content(layout) = need { layout } else { None };
        let mut index = Index::new(layout.and_then(|layout| layout.dimensions).map(Codec::new).as_ref(), 0);
        for (position, op) in (1..).zip(ops) {
            let Op::Put { id, sealed, parts, .. } = op else { continue };
            let mut record = self.open_record(*id, sealed.clone())?;
            if let Need::LongerAccess = need {
                // The index has these already.
                (record.details, record.key) = Default::default();
            }
            let features = parts.iter().flatten().find(|(part, _)| matches!(part, Part::Features(_)));
            let features = features.zip(layout).map(|((part, sealed), layout)| {
                self.open_part::<Features>(&record, layout.generation, *part, Some(sealed.clone()))
            });
            index.put(position, &record, features.transpose()?.as_ref())?;
            if index.heap_bytes() as u64 > limit {
                break;
            }
        }
        Ok(index.heap_bytes() as u64)
    }
}

/// How much of what it stores an index is made from.
fn indexed_bytes(op: &Op) -> usize {
    let Op::Put { sealed, parts, .. } = op else { return 0 };
    let features = parts.iter().flatten().filter(|(part, _)| matches!(part, Part::Features(_)));
    sealed.len() + features.map(|(_, sealed)| sealed.len()).sum::<usize>()
}
