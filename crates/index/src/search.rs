//! Ranking the visible passages of a tenant and the global corpus as one collection.

mod dates;
mod hybrid;
mod wording;

use bailiwick_model::{Digest, HitId, Kind};
use bailiwick_rank::{Bm25, Corpus, Query, Row};
pub use wording::Wording;

use crate::rows::RowSet;
use crate::{Index, Narrowing, Seen, Slot};

/// An index to search, as one caller sees it.
pub struct Target<'a> {
    pub seen: &'a Seen<'a>,
    /// The query in this index's vector space.
    pub vector: Option<&'a Query>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    /// Which of the targets holds it.
    pub target: usize,
    pub id: HitId,
    pub position: u64,
    pub ordinal: u32,
    /// The content that was ranked, in case the record has changed since.
    pub content: Digest,
    pub score: f32,
}

/// A passage. The derived order is the one that breaks ties: that of the caller's own lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Passage {
    target: usize,
    slot: Slot,
    row: Row,
}

impl Passage {
    fn shares_record(&self, other: &Self) -> bool {
        (self.target, self.slot) == (other.target, other.slot)
    }
}

type Scores = Vec<(Passage, f32)>;

/// The best `limit` passages by `wording`, by the targets' vectors, or by both.
pub fn search(
    targets: &[Target],
    wording: Option<&Wording>,
    narrowing: &Narrowing,
    limit: usize,
) -> Vec<Ranked> {
    let narrowed: Vec<_> = targets.iter().map(|target| target.seen.narrowed(narrowing)).collect();
    let eligible: Vec<_> = targets
        .iter()
        .zip(&narrowed)
        .map(|(target, rows)| rows.as_ref().unwrap_or(&target.seen.view.rows))
        .collect();
    // Statistics come from all that the caller can see, so that a filter removes hits but changes no BM25 score.
    let corpora: Vec<_> = (targets.iter().zip(&eligible))
        .map(|(Target { seen: Seen { index, view, .. }, .. }, eligible)| Corpus {
            keywords: &index.rows.keywords,
            visible: &view.rows.passages,
            totals: view.totals,
            eligible: &eligible.passages,
        })
        .collect();
    let ranking = Ranking { targets, eligible: &eligible };
    let scores = match wording.map(|wording| (wording, Bm25::new(&wording.terms, &corpora))) {
        None => ranking.by_vector(limit, limit),
        Some((_, bm25)) if targets.iter().all(|target| target.vector.is_none()) => {
            ranking.by_keyword(&bm25, limit)
        }
        Some((wording, bm25)) => ranking.by_both(wording, &bm25, limit),
    };
    let ranked = |(Passage { target, slot, row }, score)| {
        let index: &Index = targets[target].seen.index;
        let (card, entry) = (&index.cards[slot as usize], &index.entries[slot as usize]);
        let ordinal = row - entry.span.passages.start;
        let chunk = (entry.kind == Kind::Document).then(|| index.rows.ids_in(&entry.span)[ordinal as usize]);
        let id = HitId { record: card.id, chunk };
        Ranked { target, id, position: card.position, ordinal, content: card.content, score }
    };
    scores.into_iter().map(ranked).collect()
}

struct Ranking<'a> {
    targets: &'a [Target<'a>],
    eligible: &'a [&'a RowSet],
}

fn best(mut scores: Scores, limit: usize) -> Scores {
    let order = |a: &(Passage, f32), b: &(Passage, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if scores.len() > limit {
        scores.select_nth_unstable_by(limit, order);
        scores.truncate(limit);
    }
    scores.sort_unstable_by(order);
    scores
}

impl Ranking<'_> {
    fn passage(&self, target: usize, row: Row) -> Passage {
        Passage { target, slot: self.targets[target].seen.index.rows.record_of(row), row }
    }

    fn by_keyword(&self, bm25: &Bm25, limit: usize) -> Scores {
        let of_target = |target| {
            bm25.best(target, limit).into_iter().map(move |hit| (self.passage(target, hit.row), hit.score))
        };
        best((0..self.targets.len()).flat_map(of_target).collect(), limit)
    }

    /// As [`bailiwick_rank::Vectors::nearest`], only the first `sure` are searched for.
    fn by_vector(&self, limit: usize, sure: usize) -> Scores {
        best((0..self.targets.len()).flat_map(|target| self.nearest(target, limit, sure)).collect(), limit)
    }

    /// A passage scores as its best window, so more windows than passages may be needed.
    fn nearest(&self, target: usize, limit: usize, sure: usize) -> Scores {
        let Target { seen: Seen { index, .. }, vector } = self.targets[target];
        let (Some(vectors), Some(query)) = (&index.rows.vectors, vector) else { return Vec::new() };
        let mut wanted = limit;
        loop {
            let windows =
                vectors.nearest(query, self.eligible[target].windows(), wanted, sure + wanted - limit);
            let mut scores: Scores = windows
                .iter()
                .map(|hit| (self.passage(target, index.rows.passage_of(hit.row)), hit.score))
                .collect();
            scores.sort_by_key(|(passage, _)| *passage); // stable, so the best window stays first
            scores.dedup_by_key(|(passage, _)| *passage);
            if scores.len() >= limit || windows.len() < wanted {
                return scores;
            }
            wanted = windows.len() * 2;
        }
    }
}
