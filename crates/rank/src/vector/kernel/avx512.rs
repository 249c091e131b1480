//! AVX-512 with VNNI and a population count: Ice Lake, Zen 4 and later.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Line, Row, Table, each_row, kernel};

pub(super) fn detect() -> Option<Kernel> {
    let found = super::avx2::detect().is_some()
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vpopcntdq")
        && is_x86_feature_detected!("avx512vnni");
    found.then_some(
        kernel!("avx512", dots, #[target_feature(enable = "avx512bw,avx512vl,avx512vpopcntdq,bmi1,popcnt")]),
    )
}

#[target_feature(enable = "avx512bw,avx512vl,avx512vnni")]
fn dots(table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
    let (zero, one) = (_mm512_setzero_si512(), _mm512_set1_epi16(1));
    let query = query.as_chunks::<32>().0.as_chunks::<2>().0;
    each_row(table, rows, |at, row| {
        let mut sums = [zero; 2];
        for ((signs, odd, halves), values) in row.lines().zip(query) {
            // SAFETY: each pair of types is plain integers of one size.
            let (halves, values) = unsafe {
                (transmute::<Line, [__m256i; 2]>(*halves), transmute::<[[i16; 32]; 2], [__m512i; 2]>(*values))
            };
            for part in 0..2 {
                let even = _mm512_slli_epi16::<1>(_mm512_cvtepu8_epi16(halves[part]));
                let sizes = _mm512_mask_add_epi16(even, odd[part], even, one);
                let signed = _mm512_mask_sub_epi16(sizes, signs[part], zero, sizes);
                sums[part] = _mm512_dpwssd_epi32(sums[part], signed, values[part]);
            }
        }
        out[at] = _mm512_reduce_add_epi32(_mm512_add_epi32(sums[0], sums[1]));
    });
}
