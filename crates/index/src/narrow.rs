//! What a request may add to the rule. It can only narrow.

use bailiwick_model::api::Trust;
use bailiwick_model::{Filter, Kind, Name, RecordId, Time};

use crate::view::RowSet;
use crate::{Index, Slot, View};

#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    pub kinds: Option<Vec<Kind>>,
    /// Sorted.
    pub datasets: Option<Vec<Name>>,
    pub key: Option<String>,
    pub key_prefix: Option<String>,
    /// A session, a relation or a predicate.
    pub topic: Option<String>,
    pub task: Option<RecordId>,
    pub fleet: Option<Name>,
    pub trust: Option<Trust>,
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
                topic: None,
                task: None,
                fleet: None,
                trust: None,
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
        let dataset = || &self.audience_of(slot).dataset;
        by.kinds.as_ref().is_none_or(|kinds| kinds.contains(&self.kind_of(slot)))
            && by.datasets.as_ref().is_none_or(|datasets| datasets.binary_search(dataset()).is_ok())
            && by.key.as_deref().is_none_or(|key| card.key.as_deref() == Some(key))
            && by
                .key_prefix
                .as_deref()
                .is_none_or(|prefix| card.key.as_ref().is_some_and(|key| key.starts_with(prefix)))
            && by.topic.as_deref().is_none_or(|topic| card.topic.as_deref() == Some(topic))
            && by.task.is_none_or(|task| self.is_from_task(slot, task))
            && by.fleet.as_ref().is_none_or(|fleet| self.audience_of(slot).fleet.as_ref() == Some(fleet))
            && by.trust.as_ref().is_none_or(|trust| self.is_trusted(slot, trust))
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
                .filter(|&slot| self.kind_of(slot).has_text() && self.passes(slot, by))
                .for_each(|slot| rows.insert(&self.entries[slot as usize].span));
            rows
        })
    }
}
