//! The inner loops, once for each instruction set. All are integer arithmetic that cannot overflow, so each
//! gives exactly what its twin in `scalar` gives.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bitwise;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;

pub(super) use bitwise::Tally;

use super::bits::Bits;
use super::query::Coarse;
use super::table::{Line, Stored, Table};
use super::voters::Voters;
use crate::Row;

/// How far ahead of their use rows are fetched.
const ROWS_AHEAD: usize = 6;

/// One set of loops. Only `available` hands them out, which is what makes calling them safe.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub name: &'static str,
    count: unsafe fn(&Bits) -> u64,
    tally: TallyBlocks,
    take: Take,
    objections: unsafe fn(&Table, &Voters, &[Row], &mut [u8]),
    estimates: unsafe fn(&Table, &Coarse, &[Row], &mut [i32]),
    dots: unsafe fn(&Table, &[i16], &[Row], &mut [i32]),
}

type TallyBlocks = unsafe fn(&Table, &Voters, &[u32], &mut [Tally], &mut [u8]);
type Take = unsafe fn(&[u32], &mut [Tally], &[u8], u8, &mut Vec<Row>);

/// A kernel with its own `dots`, and the loops of `bitwise` compiled for its features.
macro_rules! kernel {
    ($name:literal, $dots:ident, $(#[$features:meta])?) => {{
        use super::{Bits, Coarse, Tally, Voters, bitwise};
        $(#[$features])?
        fn count(bits: &Bits) -> u64 {
            bitwise::count(bits)
        }
        $(#[$features])?
        fn tally(table: &Table, voters: &Voters, blocks: &[u32], tallies: &mut [Tally], fewest: &mut [u8]) {
            bitwise::tally(table, voters, blocks, tallies, fewest)
        }
        $(#[$features])?
        fn take(blocks: &[u32], tallies: &mut [Tally], fewest: &[u8], most: u8, out: &mut Vec<Row>) {
            bitwise::take(blocks, tallies, fewest, most, out)
        }
        $(#[$features])?
        fn objections(table: &Table, voters: &Voters, rows: &[Row], out: &mut [u8]) {
            bitwise::objections(table, voters, rows, out)
        }
        $(#[$features])?
        fn estimates(table: &Table, query: &Coarse, rows: &[Row], out: &mut [i32]) {
            bitwise::estimates(table, query, rows, out)
        }
        Kernel { name: $name, count, tally, take, objections, estimates, dots: $dots }
    }};
}
use kernel;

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

    pub fn count(&self, bits: &Bits) -> u64 {
        // SAFETY: the function's only requirement is its instruction set, which `detect` found.
        unsafe { (self.count)(bits) }
    }

    /// Counts the objections to the rows of these full blocks of one stretch, and the fewest to any that is waiting.
    pub fn tally(
        &self,
        table: &Table,
        voters: &Voters,
        blocks: &[u32],
        out: &mut [Tally],
        fewest: &mut [u8],
    ) {
        // SAFETY: as in `count`.
        unsafe { (self.tally)(table, voters, blocks, out, fewest) }
    }

    /// Moves the waiting rows that have at most this many objections to `out`.
    pub fn take(&self, blocks: &[u32], tallies: &mut [Tally], fewest: &[u8], most: u8, out: &mut Vec<Row>) {
        // SAFETY: as in `count`.
        unsafe { (self.take)(blocks, tallies, fewest, most, out) }
    }

    /// What `tally` counts, for single rows.
    pub fn objections(&self, table: &Table, voters: &Voters, rows: &[Row], out: &mut [u8]) {
        // SAFETY: as in `count`.
        unsafe { (self.objections)(table, voters, rows, out) }
    }

    pub fn estimates(&self, table: &Table, query: &Coarse, rows: &[Row], out: &mut [i32]) {
        // SAFETY: as in `count`.
        unsafe { (self.estimates)(table, query, rows, out) }
    }

    /// Writes the dot product of the query and each row's signed sizes to `out`.
    pub fn dots(&self, table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
        // SAFETY: as in `count`.
        unsafe { (self.dots)(table, query, rows, out) }
    }
}

/// Visits each of `rows` with its place among them, fetching ahead.
#[inline(always)]
pub(super) fn each_row(table: &Table, rows: &[Row], mut visit: impl FnMut(usize, Stored)) {
    let fetch = |row: Row| {
        let stored = table.row(row);
        stored.body.iter().for_each(prefetch);
        stored.odd.iter().step_by(8).chain(stored.odd.last()).for_each(prefetch);
        stored.head.0.iter().for_each(prefetch);
    };
    rows.iter().take(ROWS_AHEAD).for_each(|&row| fetch(row));
    for (at, &row) in rows.iter().enumerate() {
        if let Some(&ahead) = rows.get(at + ROWS_AHEAD) {
            fetch(ahead);
        }
        visit(at, table.row(row));
    }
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
