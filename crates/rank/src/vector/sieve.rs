//! Hands out the visible rows in rising order of their objections.
//!
//! A block with many visible rows is counted through the table's columns, all its rows at once; the others row by row.
//! Both give the same counts, on any thread, so where a row is stored changes only the time.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::thread;

use super::Vectors;
use super::bits::{Bits, WORDS, gather};
use super::columns::{BLOCK, STRETCH};
use super::kernel::Tally;
use super::voters::{VOTERS, Voters};
use crate::{Mask, Row};

/// From this many visible rows, reading a block's 64 lines in streams beats fetching a line for each row.
const CROWDED: u64 = 32;
/// A thread takes about as long to start as three stretches take to count.
const STRETCHES_PER_THREAD: usize = 6;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
/// Sieves that are being filled in this process.
static FILLING: AtomicUsize = AtomicUsize::new(0);

/// Its buffers are kept from one search to the next.
#[derive(Default)]
pub(super) struct Sieve {
    stretches: Vec<Stretch>,
    /// Rows with fewer objections than this have been handed out.
    next: u8,
}

#[derive(Default)]
struct Stretch {
    /// The crowded ones.
    blocks: Vec<u32>,
    /// One for each of `blocks`, and then what earlier searches left.
    tallies: Vec<Tally>,
    /// For each tally, the fewest objections among its rows.
    fewest: Vec<u8>,
    lone_rows: Vec<Row>,
    lone_objections: Vec<u8>,
}

/// The visible rows of one block, less any at or beyond `len`.
#[inline]
pub(super) fn rows_of_block(visible: &Mask, block: usize, len: usize) -> Bits {
    let words = visible.words().get(block * WORDS..).unwrap_or_default();
    match words.first_chunk() {
        Some(&words) if (block + 1) * BLOCK <= len => Bits(words),
        _ => Bits(std::array::from_fn(|at| {
            let left = len.saturating_sub(block * BLOCK + at * 64).min(64) as u32;
            words.get(at).map_or(0, |word| word & !u64::MAX.unbounded_shl(left))
        })),
    }
}

impl Sieve {
    /// A large table is bound by memory, of which each core can read only so much. So idle cores help.
    pub fn fill(&mut self, vectors: &Vectors, voters: &Voters, visible: &Mask) {
        let count = vectors.len().div_ceil(BLOCK * STRETCH);
        self.stretches.resize_with(count, Stretch::default);
        let left = Mutex::new(self.stretches.iter_mut().enumerate());
        let work = || {
            while let Some((at, stretch)) = left.lock().ok().and_then(|mut left| left.next()) {
                stretch.fill(vectors, voters, visible, at * STRETCH);
            }
        };
        let others = FILLING.fetch_add(1, Ordering::Relaxed);
        match count / STRETCHES_PER_THREAD {
            wanted @ 2.. if others == 0 => thread::scope(|threads| {
                // If no thread can be had, this one does the rest.
                (1..wanted.min(*CORES)).for_each(|_| _ = thread::Builder::new().spawn_scoped(threads, work));
                work();
            }),
            _ => work(),
        }
        FILLING.fetch_sub(1, Ordering::Relaxed);
        let counts = self.stretches.iter().flat_map(|stretch| [&stretch.fewest, &stretch.lone_objections]);
        self.next = counts.fold(VOTERS as u8, |least, counts| counts.iter().fold(least, |a, &b| a.min(b)));
    }

    /// No row that is left has fewer objections. `None` once all are handed out.
    pub fn next(&self) -> Option<u8> {
        Some(self.next).filter(|next| usize::from(*next) <= VOTERS)
    }

    /// Appends the rows that are left and have at most this many objections.
    pub fn take(&mut self, vectors: &Vectors, most: u8, out: &mut Vec<Row>) {
        let (least, most) = (self.next, most.min(VOTERS as u8));
        for stretch in &mut self.stretches {
            vectors.kernel.take(&stretch.blocks, &mut stretch.tallies, &stretch.fewest, most, out);
            for (rows, counts) in stretch.lone_rows.chunks(64).zip(stretch.lone_objections.chunks(64)) {
                let mut due = [0; 64];
                for (due, count) in due.iter_mut().zip(counts) {
                    *due = u8::from(count.wrapping_sub(least) <= most - least);
                }
                out.extend(crate::mask::ones(gather(&due, 0)).map(|at| rows[at as usize]));
            }
        }
        self.next = most + 1;
    }
}

impl Stretch {
    fn fill(&mut self, vectors: &Vectors, voters: &Voters, visible: &Mask, first: usize) {
        let Vectors { table, kernel, .. } = vectors;
        self.blocks.clear();
        self.lone_rows.clear();
        for block in first..(first + STRETCH).min(table.len().div_ceil(BLOCK)) {
            let rows = rows_of_block(visible, block, table.len());
            if block < table.len() / BLOCK && kernel.count(&rows) >= CROWDED {
                if self.tallies.len() == self.blocks.len() {
                    self.tallies.push(Tally::default());
                }
                self.tallies[self.blocks.len()].waiting = rows;
                self.blocks.push(block as u32);
            } else {
                rows.for_each(|at| self.lone_rows.push((block * BLOCK) as Row + at));
            }
        }
        self.fewest.resize(self.blocks.len(), 0);
        kernel.tally(table, voters, &self.blocks, &mut self.tallies, &mut self.fewest);
        self.lone_objections.resize(self.lone_rows.len(), 0);
        kernel.objections(table, voters, &self.lone_rows, &mut self.lone_objections);
    }
}
