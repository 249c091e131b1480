//! The rows that are ranked: a keyword row for each passage, and a vector row for each of its windows.
//! Rows are only appended; those of a replaced record simply leave every view.

use std::ops::Range;

use bailiwick_model::{Error, Result};
use bailiwick_rank::{Codec, Keywords, Mask, Row, Vectors};

use crate::{Features, Slot, rows_of};

/// One record's rows.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub passages: Range<Row>,
    pub windows: Range<Row>,
}

/// The rows of some records.
#[derive(Clone, Default)]
pub struct RowSet {
    pub passages: Mask,
    /// `None` while they are the same as the passages, as when each text is short or came with its vector.
    windows: Option<Mask>,
}

impl RowSet {
    pub fn windows(&self) -> &Mask {
        self.windows.as_ref().unwrap_or(&self.passages)
    }

    pub fn insert(&mut self, span: &Span) {
        self.edit(span, Mask::insert_range);
    }

    pub fn remove(&mut self, span: &Span) {
        self.edit(span, Mask::remove_range);
    }

    pub fn intersect_with(&mut self, other: &Self) {
        if self.windows.is_some() || other.windows.is_some() {
            self.own_windows().intersect_with(other.windows());
        }
        self.passages.intersect_with(&other.passages);
    }

    pub fn heap_bytes(&self) -> usize {
        self.passages.heap_bytes() + self.windows.as_ref().map_or(0, Mask::heap_bytes)
    }

    #[inline]
    fn edit(&mut self, span: &Span, apply: impl Fn(&mut Mask, Range<Row>)) {
        if self.windows.is_some() || span.windows != span.passages {
            apply(self.own_windows(), span.windows.clone());
        }
        apply(&mut self.passages, span.passages.clone());
    }

    fn own_windows(&mut self) -> &mut Mask {
        self.windows.get_or_insert_with(|| self.passages.clone())
    }
}

pub struct Rows {
    pub keywords: Keywords,
    pub vectors: Option<Vectors>,
    record_of: Vec<Slot>,
    /// Each passage's id.
    ids: Vec<u64>,
    /// Never decreases, so a passage's windows are found by binary search.
    passage_of: Vec<Row>,
}

impl Rows {
    pub fn new(codec: Option<&Codec>) -> Self {
        Self {
            keywords: Keywords::default(),
            vectors: codec.map(Vectors::new),
            record_of: Vec::new(),
            ids: Vec::new(),
            passage_of: Vec::new(),
        }
    }

    pub fn passages(&self) -> usize {
        self.record_of.len()
    }

    pub fn record_of(&self, passage: Row) -> Slot {
        self.record_of[passage as usize]
    }

    pub fn ids_in(&self, span: &Span) -> &[u64] {
        &self.ids[rows_of(&span.passages)]
    }

    pub fn passage_of(&self, window: Row) -> Row {
        self.passage_of[window as usize]
    }

    pub fn windows_of(&self, passage: Row, within: &Span) -> Range<Row> {
        let owners = &self.passage_of[rows_of(&within.windows)];
        let find =
            |before: Row| within.windows.start + owners.partition_point(|&owner| owner < before) as Row;
        find(passage)..find(passage + 1)
    }

    pub fn push(&mut self, slot: Slot, features: &Features) -> Result<Span> {
        let ends = |rows: &Self| (rows.record_of.len() as Row, rows.passage_of.len() as Row);
        let (start, mut terms) = (ends(self), Vec::new());
        for passage in &features.passages {
            terms.clear();
            terms.extend(passage.terms());
            let row = self.keywords.push(passage.length, &terms);
            self.record_of.push(slot);
            self.ids.push(passage.id);
            for code in &passage.codes {
                let vectors = self
                    .vectors
                    .as_mut()
                    .ok_or_else(|| Error::damaged("a vector is stored for a tenant without any"))?;
                vectors.push(code).map_err(Error::damaged)?;
                self.passage_of.push(row);
            }
        }
        let end = ends(self);
        Ok(Span { passages: start.0..end.0, windows: start.1..end.1 })
    }

    /// Keeps only the rows of these spans, which are those of the records in slot order, and renumbers them.
    pub fn retain(&mut self, spans: Vec<&mut Span>) {
        let (mut passages, mut windows) = (Mask::new(), Mask::new());
        let (mut record_of, mut passage_of) = (Vec::new(), Vec::new());
        let mut spans: Vec<_> = (0..).zip(spans).collect();
        spans.sort_unstable_by_key(|(_, span)| span.passages.start);
        for (slot, span) in spans {
            passages.insert_range(span.passages.clone());
            windows.insert_range(span.windows.clone());
            let start = (record_of.len() as Row, passage_of.len() as Row);
            record_of.extend(span.passages.clone().map(|_| slot));
            passage_of.extend(
                self.passage_of[rows_of(&span.windows)].iter().map(|old| old - span.passages.start + start.0),
            );
            *span =
                Span { passages: start.0..record_of.len() as Row, windows: start.1..passage_of.len() as Row };
        }
        self.ids = passages.iter().map(|row| self.ids[row as usize]).collect();
        self.keywords.retain(&passages);
        self.vectors.iter_mut().for_each(|vectors| vectors.retain(&windows));
        (self.record_of, self.passage_of) = (record_of, passage_of);
    }

    pub fn heap_bytes(&self) -> usize {
        let maps = size_of::<Row>() * (3 * self.record_of.len() + self.passage_of.len());
        maps + self.keywords.heap_bytes() + self.vectors.as_ref().map_or(0, Vectors::heap_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_follow_the_passages_only_until_a_record_has_more_of_them() {
        let rows = |mask: &Mask| Vec::from_iter(mask.iter());
        let (mut short, long) = (RowSet::default(), Span { passages: 2..3, windows: 2..5 });
        short.insert(&Span { passages: 0..2, windows: 0..2 });
        let mut both = short.clone();
        both.insert(&long);
        assert_eq!((rows(&both.passages), rows(both.windows())), (vec![0, 1, 2], vec![0, 1, 2, 3, 4]));
        both.remove(&Span { passages: 0..1, windows: 0..1 });
        assert!(short.windows.is_none());
        for (mut one, other) in [(short.clone(), &both), (both.clone(), &short)] {
            one.intersect_with(other);
            assert_eq!((rows(&one.passages), rows(one.windows())), (vec![1], vec![1]));
        }
    }
}
