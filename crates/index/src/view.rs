//! What one rule lets through, as bitmaps. Views are cached by rule, patched on use, and lapse at the first
//! expiry that they depend on.

use std::sync::Arc;

use bailiwick_model::{Digest, Time};
use bailiwick_policy::Rule;
use bailiwick_rank::{Mask, Totals};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

use crate::rows::Span;
use crate::{Index, Slot};

/// Some records, with their rows.
#[derive(Clone, Default)]
pub(crate) struct RowSet {
    pub passages: Mask,
    pub windows: Mask,
}

impl RowSet {
    pub fn insert(&mut self, span: &Span) {
        self.passages.insert_range(span.passages.clone());
        self.windows.insert_range(span.windows.clone());
    }
}

#[derive(Clone)]
pub struct View {
    audiences: Mask,
    /// How many audiences, and how many of the index's changes, are accounted for.
    audience_count: usize,
    changes: u64,
    valid_until: Time,
    pub(crate) records: Mask,
    pub(crate) rows: RowSet,
    pub(crate) totals: Totals,
}

#[derive(Clone)]
struct Bytes;

impl quick_cache::Weighter<Digest, Arc<View>> for Bytes {
    fn weight(&self, _: &Digest, view: &Arc<View>) -> u64 {
        let masks = [&view.audiences, &view.records, &view.rows.passages, &view.rows.windows];
        (size_of::<View>() + 64 + masks.iter().map(|mask| mask.heap_bytes()).sum::<usize>()) as u64
    }
}

pub(crate) struct Views(Mutex<Cache<Digest, Arc<View>, Bytes>>);

impl Views {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(Cache::with_weighter(capacity as u64, Bytes)))
    }

    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.lock().weight() as usize
    }
}

impl Index {
    /// The live records that pass a rule now, and whether a cached view served.
    pub fn view(&self, rule: &Rule, now: Time) -> (Arc<View>, bool) {
        let cached = self.views.0.lock().get(&rule.digest()).cloned();
        let usable = cached.filter(|view| {
            now < view.valid_until && self.changes - view.changes <= self.journal.len() as u64
        });
        let was_cached = usable.is_some();
        let view = match usable {
            Some(view) if view.changes == self.changes => return (view, true),
            Some(view) => self.patch(View::clone(&view), rule, now),
            None => self.build(rule, now),
        };
        let view = Arc::new(view);
        self.views.0.lock().insert(rule.digest(), view.clone());
        (view, was_cached)
    }

    fn build(&self, rule: &Rule, now: Time) -> View {
        let (audiences, valid_until) = self.audiences.select(rule, now);
        let mut view = View {
            audiences,
            audience_count: self.audiences.len(),
            changes: self.changes,
            valid_until,
            records: Mask::new(),
            rows: RowSet::default(),
            totals: Totals::default(),
        };
        for slot in (0..self.entries.len() as Slot).rev() {
            self.admit(&mut view, slot, now);
        }
        view.totals = self.rows.keywords.totals(&view.rows.passages);
        view
    }

    fn patch(&self, mut view: View, rule: &Rule, now: Time) -> View {
        for id in view.audience_count as u32..self.audiences.len() as u32 {
            let audience = self.audiences.get(id);
            if rule.decide(audience, now).allows() {
                view.audiences.insert(id);
                let ends = audience
                    .access
                    .shares
                    .iter()
                    .filter_map(|share| share.until)
                    .filter(|until| now < *until);
                view.valid_until = ends.fold(view.valid_until, Time::min);
            }
        }
        let missed = self.journal.range(self.journal.len() - (self.changes - view.changes) as usize..);
        for (slot, before) in missed.clone() {
            if view.records.contains(*slot) {
                // A record's first missed change holds the rows that the view has for it.
                view.records.remove(*slot);
                view.rows.passages.remove_range(before.passages.clone());
                view.rows.windows.remove_range(before.windows.clone());
                let gone = self.totals(before);
                view.totals = Totals {
                    documents: view.totals.documents - gone.documents,
                    length: view.totals.length - gone.length,
                };
            }
        }
        for (slot, _) in missed {
            if !view.records.contains(*slot) && self.admit(&mut view, *slot, now) {
                let new = self.totals(&self.entries[*slot as usize].span);
                view.totals = Totals {
                    documents: view.totals.documents + new.documents,
                    length: view.totals.length + new.length,
                };
            }
        }
        View { audience_count: self.audiences.len(), changes: self.changes, ..view }
    }

    /// Adds a record to a view if it is live and its audience passed.
    #[inline]
    fn admit(&self, view: &mut View, slot: Slot, now: Time) -> bool {
        let entry = &self.entries[slot as usize];
        let visible = view.audiences.contains(entry.audience) && now < entry.expires_at;
        if visible {
            view.records.insert(slot);
            view.rows.insert(&entry.span);
            view.valid_until = view.valid_until.min(entry.expires_at);
        }
        visible
    }

    fn totals(&self, span: &Span) -> Totals {
        let length =
            span.passages.clone().filter_map(|row| self.rows.keywords.length_of(row)).map(u64::from).sum();
        Totals { documents: span.passages.len() as u64, length }
    }
}
