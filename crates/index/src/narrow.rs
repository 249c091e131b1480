//! What a request may add to the rule. It can only narrow.

use bailiwick_model::{Filter, Kind, Name, Time};

use crate::view::RowSet;
use crate::{Index, Slot, View};

#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    pub kinds: Option<Vec<Kind>>,
    /// Sorted.
    pub datasets: Option<Vec<Name>>,
    pub key: Option<String>,
    pub key_prefix: Option<String>,
    pub session: Option<String>,
    pub filter: Option<Filter>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Narrowing {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self {
                kinds: None,
                datasets: None,
                key: None,
                key_prefix: None,
                session: None,
                filter: None,
                since: None,
                until: None
            }
        )
    }
}

impl Index {
    pub(crate) fn passes(&self, slot: Slot, by: &Narrowing) -> bool {
        let card = &self.cards[slot as usize];
        let dataset = || &self.audiences.get(self.entries[slot as usize].audience).dataset;
        by.kinds.as_ref().is_none_or(|kinds| kinds.contains(&card.kind))
            && by.datasets.as_ref().is_none_or(|datasets| datasets.binary_search(dataset()).is_ok())
            && by.key.as_deref().is_none_or(|key| card.key.as_deref() == Some(key))
            && by
                .key_prefix
                .as_deref()
                .is_none_or(|prefix| card.key.as_ref().is_some_and(|key| key.starts_with(prefix)))
            && by.session.as_deref().is_none_or(|session| card.session.as_deref() == Some(session))
            && by.since.is_none_or(|since| since <= card.time)
            && by.until.is_none_or(|until| card.time < until)
            && by.filter.as_ref().is_none_or(|filter| filter.matches(&card.facts))
    }

    /// The rows of a view that pass; `None` if that is all of them.
    pub(crate) fn narrowed(&self, view: &View, by: &Narrowing) -> Option<RowSet> {
        (!by.is_empty()).then(|| {
            let mut rows = RowSet::default();
            view.records
                .iter()
                .filter(|&slot| self.passes(slot, by))
                .for_each(|slot| rows.insert(&self.entries[slot as usize].span));
            rows
        })
    }
}
