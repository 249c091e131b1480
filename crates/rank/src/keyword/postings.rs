//! The rows that hold one term, in whichever of three forms suits their number.

use crate::mask::ones;
use crate::{Mask, Row};

/// A list becomes a bitmap once one row in this many holds the term, when the two are about one size.
const DENSE_FROM: usize = 32;
/// It turns back only when far thinner, so that no sequence of rows makes it flap.
const SPARSE_FROM: usize = 128;
/// A list this short is quick to search however dense it is.
const SHORT: usize = 64;

pub(super) enum Postings {
    /// Most terms are this rare, and need no allocation. An unused place has a count of zero.
    Few {
        rows: [Row; 2],
        counts: [u16; 2],
    },
    Many(Box<Many>),
}

pub(super) struct Many {
    rows: Rows,
    /// In the order of the rows.
    counts: Vec<u16>,
    peak: Peak,
}

enum Rows {
    Sparse(Vec<Row>),
    Dense(Box<Bitmap>),
}

#[derive(Default)]
struct Bitmap {
    words: Vec<u64>,
    /// For each word, how many bits the words before it hold.
    before: Vec<u32>,
}

/// The extremes that bound what a term can add to any row's score.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub count: u16,
    /// The least document length per occurrence.
    pub spacing: f32,
}

impl Default for Postings {
    fn default() -> Self {
        Self::Few { rows: [0; 2], counts: [0; 2] }
    }
}

impl Postings {
    /// Adds a positive count to `row`, which is no lower than any row before it.
    pub fn push(&mut self, row: Row, count: u16, lengths: &[u32]) {
        match self {
            Self::Many(many) => many.push(row, count, lengths),
            Self::Few { rows, counts } => {
                if let Some(at) = (0..2).find(|&at| counts[at] == 0 || rows[at] == row) {
                    rows[at] = row;
                    counts[at] = counts[at].saturating_add(count);
                    return;
                }
                let peak = Peak { count: 0, spacing: f32::INFINITY };
                let mut many = Many { rows: Rows::Sparse(Vec::new()), counts: Vec::new(), peak };
                for (row, count) in [(rows[0], counts[0]), (rows[1], counts[1]), (row, count)] {
                    many.push(row, count, lengths);
                }
                *self = Self::Many(Box::new(many));
            }
        }
    }

    pub fn len(&self) -> usize {
        self.view().1.len()
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.view().0, View::Dense(_))
    }

    pub fn peak(&self) -> Peak {
        match self {
            Self::Few { counts, .. } => Peak { count: counts[0].max(counts[1]), spacing: 0.0 },
            Self::Many(many) => many.peak,
        }
    }

    /// How many of the rows are in `mask`.
    pub fn count_in(&self, mask: &Mask) -> u64 {
        match self.view().0 {
            View::Sparse(rows) => rows.iter().map(|&row| u64::from(mask.contains(row))).sum(),
            View::Dense(bitmap) => {
                bitmap.words.iter().zip(mask.words()).map(|(a, b)| u64::from((a & b).count_ones())).sum()
            }
        }
    }

    /// How often `row` holds the term, if at all.
    #[inline]
    pub fn get(&self, row: Row) -> Option<u16> {
        let (rows, counts) = self.view();
        let at = match rows {
            View::Sparse(rows) => rows.binary_search(&row).ok()?,
            View::Dense(bitmap) => {
                let (at, bit) = (row as usize / 64, row % 64);
                let word = *bitmap.words.get(at).filter(|&word| word >> bit & 1 == 1)?;
                place(bitmap.before[at], word, bit)
            }
        };
        Some(counts[at])
    }

    /// Visits the rows that are in `mask`, in order, with their counts.
    #[inline]
    pub fn for_each_in(&self, mask: &Mask, mut visit: impl FnMut(Row, u16)) {
        match self.view() {
            (View::Sparse(rows), counts) => {
                for (rows, counts) in rows.chunks(64).zip(counts.chunks(64)) {
                    // Gathering the bits first avoids a branch that a half-full mask makes unpredictable.
                    let hits = rows.iter().rfold(0, |hits, &row| hits << 1 | u64::from(mask.contains(row)));
                    ones(hits).for_each(|at| visit(rows[at as usize], counts[at as usize]));
                }
            }
            (View::Dense(bitmap), counts) => {
                for (at, (&word, &allowed)) in bitmap.words.iter().zip(mask.words()).enumerate() {
                    for bit in ones(word & allowed) {
                        visit(at as Row * 64 + bit, counts[place(bitmap.before[at], word, bit)]);
                    }
                }
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let Self::Many(many) = self else { return 0 };
        let rows = match &many.rows {
            Rows::Sparse(rows) => rows.capacity() * 4,
            Rows::Dense(map) => size_of::<Bitmap>() + map.words.capacity() * 8 + map.before.capacity() * 4,
        };
        size_of::<Many>() + rows + many.counts.capacity() * 2
    }

    #[inline]
    fn view(&self) -> (View<'_>, &[u16]) {
        match self {
            Self::Few { rows, counts } => {
                let used = usize::from(counts[0] > 0) + usize::from(counts[1] > 0);
                (View::Sparse(&rows[..used]), &counts[..used])
            }
            Self::Many(many) => match &many.rows {
                Rows::Sparse(rows) => (View::Sparse(rows), &many.counts),
                Rows::Dense(bitmap) => (View::Dense(bitmap), &many.counts),
            },
        }
    }
}

enum View<'a> {
    Sparse(&'a [Row]),
    Dense(&'a Bitmap),
}

/// Where the count of a word's set bit is.
#[inline]
fn place(before: u32, word: u64, bit: u32) -> usize {
    (before + (word & !(u64::MAX << bit)).count_ones()) as usize
}

impl Many {
    fn push(&mut self, row: Row, mut count: u16, lengths: &[u32]) {
        if self.last_row() == Some(row) {
            count = count.saturating_add(self.counts.pop().unwrap_or(0));
        } else {
            self.reshape(row);
            match &mut self.rows {
                Rows::Sparse(rows) => push_frugally(rows, row),
                Rows::Dense(bitmap) => bitmap.push(row, self.counts.len()),
            }
        }
        push_frugally(&mut self.counts, count);
        self.peak.count = self.peak.count.max(count);
        self.peak.spacing = self.peak.spacing.min(lengths[row as usize] as f32 / f32::from(count));
    }

    fn last_row(&self) -> Option<Row> {
        match &self.rows {
            Rows::Sparse(rows) => rows.last().copied(),
            Rows::Dense(bitmap) => Some(
                (bitmap.words.len().checked_sub(1)? * 64) as Row + bitmap.words.last()?.checked_ilog2()?,
            ),
        }
    }

    /// Changes form if the other one would suit a list that reaches `row`.
    fn reshape(&mut self, row: Row) {
        let len = self.counts.len();
        match &self.rows {
            Rows::Sparse(rows) if len >= SHORT && len * DENSE_FROM > row as usize => {
                let mut bitmap = Bitmap::default();
                rows.iter().enumerate().for_each(|(before, &row)| bitmap.push(row, before));
                self.rows = Rows::Dense(Box::new(bitmap));
            }
            Rows::Dense(bitmap) if len * SPARSE_FROM < row as usize => {
                let words = bitmap.words.iter().zip(0..);
                let rows = words.flat_map(|(&word, at)| ones(word).map(move |bit| at * 64 + bit));
                self.rows = Rows::Sparse(rows.collect());
            }
            _ => {}
        }
    }
}

impl Bitmap {
    fn push(&mut self, row: Row, before: usize) {
        let at = row as usize / 64;
        while self.words.len() <= at {
            push_frugally(&mut self.words, 0);
            push_frugally(&mut self.before, before as u32);
        }
        self.words[at] |= 1 << (row % 64);
    }
}

/// Grows by a quarter rather than doubling: postings are most of the index's memory.
fn push_frugally<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact((items.len() / 4).max(6));
    }
    items.push(item);
}
