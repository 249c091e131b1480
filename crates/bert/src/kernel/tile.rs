//! The loops of a matrix product, around the few instructions that differ between processors.

use super::Product;
use crate::matrix::{COLUMNS, Line, View};

/// A register is `LANES` words side by side, and any bits are a valid one.
///
/// # Safety
///
/// An implementation promises that of its `Register`. Its functions need its instruction set, and nothing else.
pub unsafe trait Step {
    type Word: Copy;
    type Register: Copy;
    const LANES: usize;
    /// The most rows, up to 12, whose sums stay in registers at two for each.
    const ROWS: usize;

    /// The word in every lane.
    unsafe fn splat(word: Self::Word) -> Self::Register;
    unsafe fn add_product(
        sum: Self::Register,
        input: Self::Register,
        weights: Self::Register,
    ) -> Self::Register;

    #[inline(always)]
    unsafe fn to_floats(sum: Self::Register) -> Self::Register {
        sum
    }
}

/// The addresses to prefetch: evenly over the whole product, so that memory is never idle or swamped.
struct Ahead {
    address: *const u8,
    step: usize,
}

impl Ahead {
    #[inline(always)]
    fn fetch(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a hint, which is harmless at any address; SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(self.address.cast());
        }
        self.address = self.address.wrapping_add(self.step);
    }
}

/// # Safety
///
/// The processor must have the instruction set of `S`.
#[inline(always)]
pub unsafe fn multiply<S: Step>(
    Product { mut input, weights, next }: Product<S::Word>,
    mut out: &mut [Line],
) {
    let tiles = out.len().div_ceil(S::ROWS);
    let fetches = tiles * (COLUMNS / S::LANES) * weights.len();
    let start = next.first().or(weights.first()).map_or(std::ptr::null(), std::ptr::from_ref);
    let mut ahead = Ahead { address: start.cast(), step: size_of_val(next).div_ceil(fetches.max(1)) };
    for left in (1..=tiles).rev() {
        // Tiles of even size, since one with few rows would wait on its own sums.
        let (now, later) = out.split_at_mut(out.len().div_ceil(left));
        macro_rules! by_rows {
            ($($rows:literal)*) => {
                match now.len() {
                    // SAFETY: the caller vouches for the instruction set.
                    $($rows if $rows <= S::ROWS => unsafe { tile::<S, $rows>(input, weights, &mut ahead, now) },)*
                    _ => {}
                }
            };
        }
        by_rows!(1 2 3 4 5 6 7 8 9 10 11 12);
        (input.lines, out) = (&input.lines[now.len()..], later);
    }
}

#[inline(always)]
unsafe fn tile<S: Step, const ROWS: usize>(
    input: View<S::Word>,
    weights: &[Line<S::Word>],
    ahead: &mut Ahead,
    out: &mut [Line],
) {
    const { assert!(size_of::<S::Register>() == 4 * S::LANES && size_of::<S::Word>() == 4) };
    for pair in 0..COLUMNS / (2 * S::LANES) {
        let columns = 2 * S::LANES * pair..2 * S::LANES * (pair + 1);
        // SAFETY: the caller vouches for the instruction set. Any bits are a register, and each slice that is
        // read or written as two registers has just been cut to their size.
        unsafe {
            let mut sums: [[S::Register; 2]; ROWS] = std::mem::zeroed();
            for (panel, weights) in weights.chunks(COLUMNS).enumerate() {
                let rows = &input.lines[panel * input.stride..][..ROWS];
                for (at, weights) in (0..COLUMNS).zip(weights) {
                    ahead.fetch();
                    ahead.fetch();
                    let [left, right] =
                        weights.0[columns.clone()].as_ptr().cast::<[S::Register; 2]>().read_unaligned();
                    for row in 0..ROWS {
                        let value = S::splat(rows[row].0[at]);
                        sums[row][0] = S::add_product(sums[row][0], value, left);
                        sums[row][1] = S::add_product(sums[row][1], value, right);
                    }
                }
            }
            for row in 0..ROWS {
                let floats = [S::to_floats(sums[row][0]), S::to_floats(sums[row][1])];
                out[row].0[columns.clone()].as_mut_ptr().cast::<[S::Register; 2]>().write_unaligned(floats);
            }
        }
    }
}
