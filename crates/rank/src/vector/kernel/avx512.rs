//! AVX-512 with VBMI and VNNI: Ice Lake, Zen 4 and later.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Block, Coarse, Estimates, HIDDEN, Kernel, Line, Row, Table, each_block, each_row, pick};

pub(super) fn detect() -> Option<Kernel> {
    let found = is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vnni");
    found.then_some(Kernel { name: "avx512", estimate, select, dots })
}

#[inline(always)]
fn load(line: &Line) -> __m512i {
    // SAFETY: both types are 64 bytes of plain integers.
    unsafe { transmute(*line) }
}

#[target_feature(enable = "avx512bw,avx512vl,avx512vbmi,avx512vnni")]
fn estimate(table: &Table, query: &Coarse, blocks: &[Block], out: &mut [Estimates]) -> i16 {
    // An index into a line of tables is a nibble, under the place of its byte among the row's four.
    let (nibble, place) = (_mm512_set1_epi8(15), _mm512_set1_epi32(0x3020_1000));
    const AND_OR: i32 = 0xEA;
    let (ones, shift) = (_mm512_set1_epi8(1), _mm512_set1_epi32(query.shift as i32));
    let hidden = _mm256_set1_epi16(HIDDEN);
    let mut top = hidden;
    each_block(table, blocks, out, |signs, gains, visible| {
        let look_up = |line: &Line, [low, high]: &[Line; 2]| {
            let bits = load(line);
            let lows = _mm512_ternarylogic_epi32::<AND_OR>(bits, nibble, place);
            let highs = _mm512_ternarylogic_epi32::<AND_OR>(_mm512_srli_epi16::<4>(bits), nibble, place);
            _mm512_add_epi8(
                _mm512_permutexvar_epi8(lows, load(low)),
                _mm512_permutexvar_epi8(highs, load(high)),
            )
        };
        // Two sums, so that neither waits for its own last addition. Lines come in pairs.
        let (mut even, mut odd) = (_mm512_setzero_si512(), _mm512_setzero_si512());
        for (lines, tables) in signs.as_chunks::<2>().0.iter().zip(query.tables.as_chunks::<2>().0) {
            even = _mm512_dpbusd_epi32(even, ones, look_up(&lines[0], &tables[0]));
            odd = _mm512_dpbusd_epi32(odd, ones, look_up(&lines[1], &tables[1]));
        }
        let scaled = _mm512_srav_epi32(_mm512_mullo_epi32(_mm512_add_epi32(even, odd), load(gains)), shift);
        let estimates = _mm512_mask_cvtepi32_epi16(hidden, visible, scaled);
        top = _mm256_max_epi16(top, estimates);
        // SAFETY: both types are 32 bytes of plain integers.
        unsafe { transmute::<__m256i, Estimates>(estimates) }
    });
    _mm256_reduce_max_epi16(top)
}

#[target_feature(enable = "avx512bw,avx512vl")]
fn select(blocks: &[Block], estimates: &[Estimates], low: i16, high: i16, out: &mut Vec<Row>) {
    let (span, low) = (_mm256_set1_epi16(high.wrapping_sub(low)), _mm256_set1_epi16(low));
    pick(blocks, estimates, out, |block| {
        // SAFETY: both types are 32 bytes of plain integers.
        let block = unsafe { transmute::<Estimates, __m256i>(*block) };
        _mm256_cmple_epu16_mask(_mm256_sub_epi16(block, low), span)
    });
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
