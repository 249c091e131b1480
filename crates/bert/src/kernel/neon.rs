//! NEON with its 8-bit dot product, which 64-bit Arm processors have had since about 2018.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "a step is nothing but instructions, and its caller vouches for them"
)]

use std::arch::{aarch64::*, asm};

use super::Product;
use super::tile::{Step, multiply};
use crate::matrix::{Line, Quad};

#[target_feature(enable = "neon,dotprod")]
pub unsafe fn multiply_neon<S: Step>(product: Product<S::Word>, out: &mut [Line]) {
    multiply::<S>(product, out);
}

pub struct Floats;

// SAFETY: the register is four plain numbers.
unsafe impl Step for Floats {
    type Word = f32;
    type Register = float32x4_t;
    const LANES: usize = 4;
    const ROWS: usize = 10;

    #[inline(always)]
    unsafe fn splat(word: f32) -> float32x4_t {
        vdupq_n_f32(word)
    }

    #[inline(always)]
    unsafe fn add_product(sum: float32x4_t, input: float32x4_t, weights: float32x4_t) -> float32x4_t {
        vfmaq_f32(sum, input, weights)
    }
}

/// Its inputs are signed, as its weights are.
pub struct Bytes;

// SAFETY: as above.
unsafe impl Step for Bytes {
    type Word = Quad;
    type Register = int32x4_t;
    const LANES: usize = 4;
    const ROWS: usize = 10;

    #[inline(always)]
    unsafe fn splat(word: Quad) -> int32x4_t {
        vdupq_n_s32(i32::from_ne_bytes(word))
    }

    #[inline]
    #[target_feature(enable = "neon,dotprod")]
    unsafe fn add_product(mut sum: int32x4_t, input: int32x4_t, weights: int32x4_t) -> int32x4_t {
        // The intrinsic for this instruction is not stable yet.
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum, in(vreg) input, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
        sum
    }

    #[inline(always)]
    unsafe fn to_floats(sum: int32x4_t) -> int32x4_t {
        vreinterpretq_s32_f32(vcvtq_f32_s32(sum))
    }
}
