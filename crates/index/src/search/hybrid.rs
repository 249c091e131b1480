//! Ranking by words and vectors together, with each passage read in its context.
//!
//! An answer seldom repeats the words of its question, so the best passages by either score *lend* their words to
//! their neighbours. Lenders and borrowers are all eligible rows, and distance is counted in visible turns, so
//! nothing hidden has a say.

use bailiwick_rank::{Bm25, Row};

use super::{Passage, Ranking, Scores, Wording, best};
use crate::fusion::{self, Scale};
use crate::threads::Turn;

/// What a word counts for in the passages before its own, and in those after it, the nearest first.
const LENT: [[f32; REACH]; 2] = [[0.5, 0.5], [0.75, 0.5]];
const REACH: usize = 2;

/// What a document's chunks count for, other than its best, so that one document does not crowd out the rest.
const FURTHER_CHUNK: f32 = 0.75;

/// A turn of this many words gets half of its likeness: "Thanks, Ana!" lies near every question about Ana.
const SMALL_TALK_WORDS: f32 = 5.0;

struct Candidate {
    passage: Passage,
    /// Among the best by one of the scores, rather than only next to such a passage.
    is_found: bool,
    keyword: Option<f32>,
    cosine: Option<f32>,
}

struct Loan {
    to: Passage,
    from: Row,
    weight: f32,
}

impl Ranking<'_> {
    pub(super) fn by_both(&self, wording: &Wording, bm25: &Bm25, limit: usize) -> Scores {
        let (depth, sure) = fusion::depths(limit);
        let candidate = |passage, is_found, keyword| Candidate { passage, is_found, keyword, cosine: None };
        let by_keyword = self.by_keyword(bm25, depth).into_iter().map(|(one, score)| (one, Some(score)));
        let by_vector = self.by_vector(depth, sure).into_iter().map(|(one, _)| (one, None));
        let mut candidates: Vec<_> =
            by_keyword.chain(by_vector).map(|(one, keyword)| candidate(one, true, keyword)).collect();
        keep_first_of_each(&mut candidates);

        let mut loans = loans_between_chunks(&candidates);
        let between_chunks = loans.len();
        candidates.iter().for_each(|one| self.lend_to_turns(one.passage, &mut loans));
        if loans.len() > between_chunks {
            candidates.extend(loans[between_chunks..].iter().map(|loan| candidate(loan.to, false, None)));
            keep_first_of_each(&mut candidates);
        }
        loans.sort_unstable_by_key(|loan| loan.to);

        let mut loans = loans.chunk_by(|a, b| a.to == b.to).peekable();
        for one in &mut candidates {
            let borrowed = loans.next_if(|loans| loans[0].to == one.passage).unwrap_or_default();
            if one.keyword.is_none() || !borrowed.is_empty() {
                let lenders = borrowed.iter().map(|loan| (loan.from, loan.weight));
                one.keyword = Some(bm25.score(one.passage.target, one.passage.row, lenders));
            }
        }
        candidates
            .chunk_by_mut(|a, b| a.passage.target == b.passage.target)
            .for_each(|some| self.add_cosines(some));

        let scale = Scale::new(
            candidates.iter().filter_map(|one| one.keyword),
            candidates.iter().filter(|one| one.is_found).filter_map(|one| one.cosine),
        );
        let mut scores: Scores =
            candidates.iter().map(|one| (one.passage, scale.fuse(one.keyword, one.cosine, 1.0))).collect();
        self.weigh_turns(wording, &scale, &candidates, &mut scores);
        discount_further_chunks(&mut scores);
        best(scores, limit)
    }

    fn lend_to_turns(&self, Passage { target, slot, row }: Passage, loans: &mut Vec<Loan>) {
        let seen = self.targets[target].seen;
        let Some(sides) = seen.beside(slot, REACH, |_| true) else { return };
        for (side, weights) in sides.into_iter().zip(LENT) {
            for (slot, weight) in side.into_iter().zip(weights) {
                let rows = seen.index.entries[slot as usize].span.passages.clone();
                let eligible = rows.filter(|row| self.eligible[target].passages.contains(*row));
                loans.extend(eligible.map(|to| Loan {
                    to: Passage { target, slot, row: to },
                    from: row,
                    weight,
                }));
            }
        }
    }

    fn turn(&self, Passage { target, slot, .. }: Passage) -> Option<&Turn> {
        let index = self.targets[target].seen.index;
        // Spares a tenant without conversations the fetching of cards.
        if index.threads.is_empty() { None } else { index.cards[slot as usize].turn.as_deref() }
    }

    /// Reorders the turns among themselves. The best score among them stays, so that they gain nothing on
    /// documents and facts, which have no speaker to be named.
    fn weigh_turns(&self, wording: &Wording, scale: &Scale, candidates: &[Candidate], scores: &mut Scores) {
        let (mut cues, mut weighed, mut best_before) = (None, Vec::new(), 0.0_f32);
        for (one, (_, score)) in candidates.iter().zip(scores) {
            let Some(turn) = self.turn(one.passage) else { continue };
            let keywords = &self.targets[one.passage.target].seen.index.rows.keywords;
            let words = keywords.length_of(one.passage.row).unwrap_or(0).max(1) as f32;
            let fused = scale.fuse(one.keyword, one.cosine, words / (words + SMALL_TALK_WORDS));
            best_before = best_before.max(*score);
            weighed.push((score, fused * cues.get_or_insert_with(|| wording.cues()).weight(turn)));
        }
        let best_after = weighed.iter().map(|(_, weighed)| *weighed).fold(f32::MIN_POSITIVE, f32::max);
        weighed.into_iter().for_each(|(score, weighed)| *score = weighed / best_after * best_before);
    }

    /// For candidates of one target, all at once so that their rows can be fetched ahead.
    fn add_cosines(&self, candidates: &mut [Candidate]) {
        let Some(target) = candidates.first().map(|one| &self.targets[one.passage.target]) else { return };
        let index = target.seen.index;
        let (Some(vectors), Some(query)) = (&index.rows.vectors, target.vector) else { return };
        let windows_of = |Candidate { passage, .. }: &Candidate| {
            index.rows.windows_of(passage.row, &index.entries[passage.slot as usize].span)
        };
        let windows = Vec::from_iter(candidates.iter().map(windows_of));
        let mut scores =
            vectors.scores(query, &Vec::from_iter(windows.iter().cloned().flatten())).into_iter();
        for (one, windows) in candidates.iter_mut().zip(windows) {
            one.cosine = scores.by_ref().take(windows.len()).reduce(f32::max);
        }
    }
}

/// Also puts them in order, so that a document's chunks lie together.
fn keep_first_of_each(candidates: &mut Vec<Candidate>) {
    candidates.sort_by_key(|one| one.passage);
    candidates.dedup_by_key(|one| one.passage);
}

/// A chunk is long enough to be found by its own text, so only those that were found borrow.
fn loans_between_chunks(found: &[Candidate]) -> Vec<Loan> {
    let mut loans = Vec::new();
    for (at, Candidate { passage: earlier, .. }) in found.iter().enumerate() {
        let is_near =
            |later: &Passage| later.shares_record(earlier) && later.row - earlier.row <= REACH as Row;
        for later in found[at + 1..].iter().map(|one| one.passage).take_while(is_near) {
            let step = (later.row - earlier.row - 1) as usize;
            loans.push(Loan { to: *earlier, from: later.row, weight: LENT[0][step] });
            loans.push(Loan { to: later, from: earlier.row, weight: LENT[1][step] });
        }
    }
    loans
}

fn discount_further_chunks(scores: &mut Scores) {
    for chunks in scores.chunk_by_mut(|a, b| a.0.shares_record(&b.0)) {
        let best =
            (0..chunks.len()).fold(0, |best, at| if chunks[at].1 > chunks[best].1 { at } else { best });
        let further = chunks.iter_mut().enumerate().filter(|(at, _)| *at != best);
        further.for_each(|(_, (_, score))| *score *= FURTHER_CHUNK);
    }
}
