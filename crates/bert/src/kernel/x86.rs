//! AVX2, and AVX-512 with or without its 8-bit dot product (VNNI).
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "a step is nothing but instructions, and its caller vouches for them"
)]

use std::arch::x86_64::*;

use super::tile::{Step, multiply};
use super::{Math, Product, Set};
use crate::matrix::{Line, Quad};

pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

pub fn has_avx512() -> bool {
    has_avx2() && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw")
}

pub fn has_vnni() -> bool {
    has_avx512() && is_x86_feature_detected!("avx512vnni")
}

#[target_feature(enable = "avx2,fma")]
pub fn with_avx2(work: impl FnOnce(Math)) {
    work(Math(Set::Avx2));
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn with_avx512(work: impl FnOnce(Math)) {
    work(Math(Set::Avx512));
}

#[target_feature(enable = "avx2,fma")]
pub unsafe fn multiply_avx2<S: Step>(product: Product<S::Word>, out: &mut [Line]) {
    multiply::<S>(product, out);
}

#[target_feature(enable = "avx512f,avx512bw")]
pub unsafe fn multiply_avx512<S: Step>(product: Product<S::Word>, out: &mut [Line]) {
    multiply::<S>(product, out);
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub unsafe fn multiply_vnni(product: Product<Quad>, out: &mut [Line]) {
    multiply::<Bytes512<true>>(product, out);
}

pub struct Floats256;

// SAFETY: the register is eight plain numbers.
unsafe impl Step for Floats256 {
    type Word = f32;
    type Register = __m256;
    const LANES: usize = 8;
    const ROWS: usize = 6;

    #[inline(always)]
    unsafe fn splat(word: f32) -> __m256 {
        _mm256_set1_ps(word)
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m256, input: __m256, weights: __m256) -> __m256 {
        _mm256_fmadd_ps(input, weights, sum)
    }
}

pub struct Bytes256;

// SAFETY: as above.
unsafe impl Step for Bytes256 {
    type Word = Quad;
    type Register = __m256i;
    const LANES: usize = 8;
    const ROWS: usize = 4;

    #[inline(always)]
    unsafe fn splat(word: Quad) -> __m256i {
        _mm256_set1_epi32(i32::from_ne_bytes(word))
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m256i, input: __m256i, weights: __m256i) -> __m256i {
        _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(input, weights), _mm256_set1_epi16(1)))
    }

    #[inline(always)]
    unsafe fn to_floats(sum: __m256i) -> __m256i {
        _mm256_castps_si256(_mm256_cvtepi32_ps(sum))
    }
}

pub struct Floats512;

// SAFETY: the register is sixteen plain numbers.
unsafe impl Step for Floats512 {
    type Word = f32;
    type Register = __m512;
    const LANES: usize = 16;
    const ROWS: usize = 12;

    #[inline(always)]
    unsafe fn splat(word: f32) -> __m512 {
        _mm512_set1_ps(word)
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m512, input: __m512, weights: __m512) -> __m512 {
        _mm512_fmadd_ps(input, weights, sum)
    }
}

pub struct Bytes512<const VNNI: bool>;

// SAFETY: as above.
unsafe impl<const VNNI: bool> Step for Bytes512<VNNI> {
    type Word = Quad;
    type Register = __m512i;
    const LANES: usize = 16;
    const ROWS: usize = if VNNI { 12 } else { 10 };

    #[inline(always)]
    unsafe fn splat(word: Quad) -> __m512i {
        _mm512_set1_epi32(i32::from_ne_bytes(word))
    }

    #[inline(always)]
    unsafe fn add_product(sum: __m512i, input: __m512i, weights: __m512i) -> __m512i {
        if VNNI {
            return _mm512_dpbusd_epi32(sum, input, weights);
        }
        _mm512_add_epi32(sum, _mm512_madd_epi16(_mm512_maddubs_epi16(input, weights), _mm512_set1_epi16(1)))
    }

    #[inline(always)]
    unsafe fn to_floats(sum: __m512i) -> __m512i {
        _mm512_castps_si512(_mm512_cvtepi32_ps(sum))
    }
}
