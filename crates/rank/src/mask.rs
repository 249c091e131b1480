//! A set of rows, as a plain bitset.

use std::ops::Range;

use crate::Row;

/// A set of rows. It has no length of its own: bits past the end are zero.
#[derive(Clone, Default)]
pub struct Mask {
    words: Vec<u64>,
}

impl Mask {
    pub const fn new() -> Self {
        Self { words: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, row: Row) {
        let word = row as usize / 64;
        self.grow(word + 1);
        self.words[word] |= 1 << (row % 64);
    }

    pub fn insert_range(&mut self, rows: Range<Row>) {
        if !rows.is_empty() {
            self.grow((rows.end as usize).div_ceil(64));
            self.edit(rows, |word, bits| *word |= bits);
        }
    }

    #[inline]
    pub fn remove(&mut self, row: Row) {
        if let Some(word) = self.words.get_mut(row as usize / 64) {
            *word &= !(1 << (row % 64));
        }
    }

    pub fn remove_range(&mut self, rows: Range<Row>) {
        if !rows.is_empty() {
            self.edit(rows, |word, bits| *word &= !bits);
        }
    }

    #[inline]
    pub fn contains(&self, row: Row) -> bool {
        self.words.get(row as usize / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// The rows in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Row> + '_ {
        self.words.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at as Row * 64 + bit))
    }

    /// The rows within a range that are in both sets, in ascending order.
    pub fn common<'a>(
        &'a self,
        other: &'a Mask,
        within: Range<Row>,
    ) -> impl DoubleEndedIterator<Item = Row> + 'a {
        let end = (within.end as usize).div_ceil(64).min(self.words.len()).min(other.words.len());
        let words = (within.start as usize / 64..end).map(|at| (at as Row, self.words[at] & other.words[at]));
        let rows = words.filter(|(_, word)| *word != 0).flat_map(|(at, word)| {
            (word.trailing_zeros()..64 - word.leading_zeros())
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| at * 64 + bit)
        });
        rows.filter(move |row| within.contains(row))
    }

    pub fn union_with(&mut self, other: &Mask) {
        self.grow(other.words.len());
        self.words.iter_mut().zip(&other.words).for_each(|(mine, theirs)| *mine |= theirs);
    }

    pub fn intersect_with(&mut self, other: &Mask) {
        self.words.truncate(other.words.len());
        self.words.iter_mut().zip(&other.words).for_each(|(mine, theirs)| *mine &= theirs);
    }

    pub fn difference_with(&mut self, other: &Mask) {
        self.words.iter_mut().zip(&other.words).for_each(|(mine, theirs)| *mine &= !theirs);
    }

    pub fn heap_bytes(&self) -> usize {
        self.words.capacity() * size_of::<u64>()
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    fn grow(&mut self, words: usize) {
        if self.words.len() < words {
            self.words.resize(words, 0);
        }
    }

    /// Calls `apply` with each stored word that a non-empty range touches, and the range's bits in it.
    fn edit(&mut self, rows: Range<Row>, apply: impl Fn(&mut u64, u64)) {
        let (first, last) = (rows.start as usize, rows.end as usize - 1);
        for (at, word) in self.words.iter_mut().enumerate().take(last / 64 + 1).skip(first / 64) {
            let from = first.saturating_sub(at * 64);
            let to = (last - at * 64).min(63);
            apply(word, (u64::MAX << from) & (u64::MAX >> (63 - to)));
        }
    }

    fn trimmed(&self) -> &[u64] {
        &self.words[..self.words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
    }
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        self.trimmed() == other.trimmed()
    }
}

impl Eq for Mask {}

impl std::fmt::Debug for Mask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl Extend<Row> for Mask {
    fn extend<I: IntoIterator<Item = Row>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.insert(row));
    }
}

impl FromIterator<Row> for Mask {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut mask = Self::new();
        mask.extend(rows);
        mask
    }
}

/// The positions of a word's set bits, lowest first.
#[inline]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        (word != 0).then(|| {
            let bit = word.trailing_zeros();
            word &= word - 1;
            bit
        })
    })
}
