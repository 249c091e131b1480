//! The inner loops, once for each instruction set. All are integer arithmetic that cannot overflow, so each
//! gives exactly what its twin in `scalar` gives.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;

use super::query::Coarse;
use super::table::{LANES, Line, Stored, Table};
use crate::Row;
use crate::mask::ones;

/// The estimate of a row that is not visible; below every real one.
pub(super) const HIDDEN: i16 = i16::MIN;
/// How far ahead of their use blocks and rows are fetched.
const BLOCKS_AHEAD: usize = 4;
const ROWS_AHEAD: usize = 6;

/// A block of the table, and a bit for each of its visible rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub index: u32,
    pub visible: u16,
}

pub(super) type Estimates = [i16; LANES];

/// One set of loops. Only `available` hands them out, which is what makes calling them safe.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub name: &'static str,
    estimate: unsafe fn(&Table, &Coarse, &[Block], &mut [Estimates]) -> i16,
    select: Select,
    dots: unsafe fn(&Table, &[i16], &[Row], &mut [i32]),
}

type Select = unsafe fn(&[Block], &[Estimates], i16, i16, &mut Vec<Row>);

impl Kernel {
    /// The kernels that this processor can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            Some(scalar::KERNEL),
            #[cfg(target_arch = "x86_64")]
            avx2::detect(),
            #[cfg(target_arch = "x86_64")]
            avx512::detect(),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            neon::detect(),
        ]
        .into_iter()
        .flatten()
    }

    pub fn fastest() -> Self {
        Self::available().last().unwrap_or(scalar::KERNEL)
    }

    /// Writes the estimates of each block to `out`, and returns the highest.
    pub fn estimate(&self, table: &Table, query: &Coarse, blocks: &[Block], out: &mut [Estimates]) -> i16 {
        // SAFETY: the function's only requirement is its instruction set, which `detect` found.
        unsafe { (self.estimate)(table, query, blocks, out) }
    }

    /// Appends the rows whose estimate is in `low..=high`, which is not empty.
    pub fn select(&self, blocks: &[Block], estimates: &[Estimates], low: i16, high: i16, out: &mut Vec<Row>) {
        // SAFETY: as in `estimate`.
        unsafe { (self.select)(blocks, estimates, low, high, out) }
    }

    /// Writes the dot product of the query and each row's signed sizes to `out`.
    pub fn dots(&self, table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
        // SAFETY: as in `estimate`.
        unsafe { (self.dots)(table, query, rows, out) }
    }
}

/// Fills `out` from each block's sign lines, gains and visible lanes, fetching ahead.
#[inline(always)]
fn each_block(
    table: &Table,
    blocks: &[Block],
    out: &mut [Estimates],
    mut estimate: impl FnMut(&[Line], &Line, u16) -> Estimates,
) {
    for (at, (block, out)) in blocks.iter().zip(out).enumerate() {
        if let Some(ahead) = blocks.get(at + BLOCKS_AHEAD) {
            table.block(ahead.index).iter().for_each(prefetch);
        }
        if let Some((gains, signs)) = table.block(block.index).split_last() {
            *out = estimate(signs, gains, block.visible);
        }
    }
}

/// Visits each of `rows` with its place among them, fetching ahead.
#[inline(always)]
pub(super) fn each_row(table: &Table, rows: &[Row], mut visit: impl FnMut(usize, Stored)) {
    let mut fetched = Row::MAX;
    let mut fetch = |row: Row| {
        let stored = table.row(row);
        stored.body.iter().for_each(prefetch);
        stored.tail.iter().step_by(16).chain(stored.tail.last()).for_each(prefetch);
        let block = row / LANES as Row;
        if std::mem::replace(&mut fetched, block) != block {
            stored.signs.iter().for_each(prefetch);
        }
    };
    rows.iter().take(ROWS_AHEAD).for_each(|&row| fetch(row));
    for (at, &row) in rows.iter().enumerate() {
        if let Some(&ahead) = rows.get(at + ROWS_AHEAD) {
            fetch(ahead);
        }
        visit(at, table.row(row));
    }
}

/// Appends the rows that `lanes` picks from each block's estimates.
#[inline(always)]
fn pick(blocks: &[Block], estimates: &[Estimates], out: &mut Vec<Row>, lanes: impl Fn(&Estimates) -> u16) {
    // Four blocks at a time, since most have nothing to pick.
    let (fours, rest) = estimates.as_chunks::<4>();
    let mut append = |first: usize, picked: u64| {
        for bit in ones(picked) {
            out.push(blocks[first + bit as usize / LANES].index * LANES as Row + bit % LANES as Row);
        }
    };
    let join =
        |group: &[Estimates]| group.iter().rfold(0, |all, block| all << LANES | u64::from(lanes(block)));
    for (at, four) in fours.iter().enumerate() {
        append(at * 4, join(four));
    }
    append(fours.len() * 4, join(rest));
}

#[inline(always)]
fn prefetch<T>(item: &T) {
    let address = std::ptr::from_ref(item);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a hint, for an address that is valid; SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a hint, for an address that is valid; it changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
