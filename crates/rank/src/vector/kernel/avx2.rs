//! AVX2: Haswell, Zen and later.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Line, Row, Table, each_row, kernel};

pub(super) fn detect() -> Option<Kernel> {
    let found = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt");
    found.then_some(kernel!("avx2", dots, #[target_feature(enable = "avx2,bmi1,popcnt")]))
}

#[inline(always)]
fn from_lanes(lanes: [i16; 16]) -> __m256i {
    // SAFETY: both types are 32 bytes of plain integers.
    unsafe { transmute(lanes) }
}

/// All ones in each lane whose bit is set.
#[inline]
#[target_feature(enable = "avx2")]
fn spread(bits: u16) -> __m256i {
    let each = from_lanes(std::array::from_fn(|lane| 1 << lane));
    _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(bits as i16), each), each)
}

#[target_feature(enable = "avx2")]
fn dots(table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
    let query = query.as_chunks::<16>().0.as_chunks::<4>().0;
    each_row(table, rows, |at, row| {
        let mut sum = _mm256_setzero_si256();
        for ((signs, odd, halves), values) in row.lines().zip(query) {
            // SAFETY: both types are 64 bytes of plain integers.
            let halves = unsafe { transmute::<Line, [__m128i; 4]>(*halves) };
            for part in 0..4 {
                let lanes = |bits: [u32; 2]| spread((bits[part / 2] >> (part % 2 * 16)) as u16);
                let even = _mm256_slli_epi16::<1>(_mm256_cvtepu8_epi16(halves[part]));
                let (sizes, negative) = (_mm256_sub_epi16(even, lanes(odd)), lanes(signs));
                let signed = _mm256_sub_epi16(_mm256_xor_si256(sizes, negative), negative);
                sum = _mm256_add_epi32(sum, _mm256_madd_epi16(signed, from_lanes(values[part])));
            }
        }
        // SAFETY: both types are 32 bytes of plain integers.
        out[at] = unsafe { transmute::<__m256i, [i32; 8]>(sum) }.iter().sum();
    });
}
