//! Plain Rust, for any processor.

use std::array::from_fn;

use super::tile::Step;
use crate::matrix::Quad;

pub struct Floats<const FUSED: bool>;

// SAFETY: the register is an array of that many numbers.
unsafe impl<const FUSED: bool> Step for Floats<FUSED> {
    type Word = f32;
    type Register = [f32; 4];
    const LANES: usize = 4;
    const ROWS: usize = 4;

    #[inline(always)]
    unsafe fn splat(word: f32) -> [f32; 4] {
        [word; 4]
    }

    #[inline(always)]
    unsafe fn add_product(sum: [f32; 4], input: [f32; 4], weights: [f32; 4]) -> [f32; 4] {
        from_fn(|at| {
            if FUSED { input[at].mul_add(weights[at], sum[at]) } else { input[at] * weights[at] + sum[at] }
        })
    }
}

pub struct Bytes;

// SAFETY: as above.
unsafe impl Step for Bytes {
    type Word = Quad;
    type Register = [i32; 4];
    const LANES: usize = 4;
    const ROWS: usize = 4;

    #[inline(always)]
    unsafe fn splat(word: Quad) -> [i32; 4] {
        [i32::from_ne_bytes(word); 4]
    }

    #[inline(always)]
    unsafe fn add_product(sum: [i32; 4], input: [i32; 4], weights: [i32; 4]) -> [i32; 4] {
        let product = |lane: usize, byte: usize| {
            (input[lane] >> (8 * byte) & 0xff) * i32::from((weights[lane] >> (8 * byte)) as i8)
        };
        from_fn(|lane| {
            sum[lane] + (product(lane, 0) + product(lane, 1)) + (product(lane, 2) + product(lane, 3))
        })
    }

    #[inline(always)]
    unsafe fn to_floats(sum: [i32; 4]) -> [i32; 4] {
        sum.map(|sum| (sum as f32).to_bits().cast_signed())
    }
}
