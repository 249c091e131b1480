//! The loops over signs. They are written once, and inlined into each kernel to get its instruction set. A closure
//! that the compiler chose not to inline would not get it, so the hot loops have none.

use std::array::from_fn;

use super::prefetch;
use crate::Row;
use crate::vector::bits::{Bits, WORDS};
use crate::vector::columns::{BLOCK, STRETCH};
use crate::vector::query::{Coarse, TOP_LEVEL};
use crate::vector::table::{Head, Table};
use crate::vector::voters::{VOTERS, Voters};

const DIGITS: usize = VOTERS.ilog2() as usize + 1;
/// Columns that are read side by side: few enough for the processor to see each as a stream.
const STREAMS: usize = 16;
const BLOCKS_AHEAD: usize = 2;
const HEADS_AHEAD: usize = 16;

/// The objections to each row of a block.
#[derive(Clone, Copy, Default)]
pub(in crate::vector) struct Tally {
    /// The visible rows that are yet to be taken.
    pub waiting: Bits,
    /// One line for each binary digit of the counts, lowest first.
    digits: [Bits; DIGITS],
}

/// Adds two bits to each bit of `sum`, and returns the carries.
#[inline(always)]
fn add(sum: &mut Bits, a: Bits, b: Bits) -> Bits {
    let carry = (a & b) | (*sum & (a | b));
    *sum = *sum ^ a ^ b;
    carry
}

impl Tally {
    /// A tree of adders, as Harley and Seal count bits: about two instructions for each voter.
    #[inline(always)]
    fn count(&mut self, mut inputs: [Bits; STREAMS]) {
        let mut left = STREAMS;
        for digit in &mut self.digits {
            if left == 1 {
                inputs[0] = add(digit, inputs[0], Bits::NONE);
                continue;
            }
            left /= 2;
            for at in 0..left {
                inputs[at] = add(digit, inputs[2 * at], inputs[2 * at + 1]);
            }
        }
    }

    #[inline(always)]
    fn fewest(&self) -> u8 {
        let (mut rows, mut fewest) = (self.waiting, 0);
        for digit in self.digits.iter().rev() {
            let is_set = !(rows & !*digit).any();
            rows = rows & (!*digit | Bits::all(is_set));
            fewest = fewest << 1 | u8::from(is_set);
        }
        fewest
    }
}

#[inline(always)]
pub(super) fn count(bits: &Bits) -> u64 {
    let mut sums = [0; WORDS];
    bits.count_into(&mut sums, 0);
    sums.iter().sum()
}

#[inline(always)]
pub(super) fn tally(
    table: &Table,
    voters: &Voters,
    blocks: &[u32],
    tallies: &mut [Tally],
    fewest: &mut [u8],
) {
    let (Some(&first), tallies) = (blocks.first(), &mut tallies[..blocks.len()]) else { return };
    tallies.iter_mut().for_each(|tally| tally.digits = Default::default());
    for voters in voters.each.as_chunks::<STREAMS>().0 {
        let columns: [_; STREAMS] = from_fn(|at| table.columns.column(first as usize, voters[at].coordinate));
        let signs: [_; STREAMS] = from_fn(|at| Bits::all(voters[at].is_negative));
        for (at, (&block, tally)) in blocks.iter().zip(&mut *tallies).enumerate() {
            if let Some(&ahead) = blocks.get(at + BLOCKS_AHEAD) {
                for column in columns {
                    prefetch(&column[ahead as usize % STRETCH]);
                }
            }
            let mut objections = signs;
            for at in 0..STREAMS {
                objections[at] = objections[at] ^ columns[at][block as usize % STRETCH];
            }
            tally.count(objections);
        }
    }
    for (fewest, tally) in fewest.iter_mut().zip(tallies) {
        *fewest = tally.fewest();
    }
}

#[inline(always)]
pub(super) fn take(blocks: &[u32], tallies: &mut [Tally], fewest: &[u8], most: u8, out: &mut Vec<Row>) {
    let limit: [_; DIGITS] = from_fn(|digit| Bits::all(most >> digit & 1 == 1));
    for ((block, tally), &fewest) in blocks.iter().zip(tallies).zip(fewest) {
        if fewest <= most {
            // The borrow of `most` less the count.
            let mut above = Bits::NONE;
            for (&digit, &limit) in tally.digits.iter().zip(&limit) {
                above = (digit & !limit) | (above & (digit | !limit));
            }
            (tally.waiting & !above).for_each(|at| out.push(block * BLOCK as Row + at));
            tally.waiting = tally.waiting & above;
        }
    }
}

#[inline(always)]
pub(super) fn objections(table: &Table, voters: &Voters, rows: &[Row], out: &mut [u8]) {
    for (at, out) in out[..rows.len()].iter_mut().enumerate() {
        let mut sums = [0; WORDS];
        for ((&line, &signs), &places) in
            head(table, rows, at).0.iter().zip(&voters.signs).zip(&voters.places)
        {
            ((line ^ signs) & places).count_into(&mut sums, 0);
        }
        *out = sums.iter().sum::<u64>() as u8;
    }
}

#[inline(always)]
pub(super) fn estimates(table: &Table, query: &Coarse, rows: &[Row], out: &mut [i32]) {
    for (at, out) in out[..rows.len()].iter_mut().enumerate() {
        let (head, mut sums) = (head(table, rows, at), [0; WORDS]);
        for (&line, planes) in head.0.iter().zip(&query.lines) {
            for (plane, &signs) in planes.signs.iter().enumerate() {
                ((line ^ signs) & planes.used).count_into(&mut sums, plane);
            }
        }
        *out = (TOP_LEVEL * query.width as i32 - 2 * sums.iter().sum::<u64>() as i32) * head.gain();
    }
}

/// The head of one of `rows`, which are visited in order.
#[inline(always)]
fn head<'a>(table: &'a Table, rows: &[Row], at: usize) -> Head<'a> {
    let fetch = |&row: &Row| table.head(row).0.iter().for_each(prefetch);
    if at == 0 {
        rows.iter().take(HEADS_AHEAD).for_each(fetch);
    }
    rows.get(at + HEADS_AHEAD).map(fetch);
    table.head(rows[at])
}
