//! AVX2: Haswell, Zen and later.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Block, Coarse, Estimates, HIDDEN, Kernel, Line, Row, Table, each_block, each_row, pick};

/// A line adds at most 252 to a 16-bit sum, so this many cannot overflow it.
const LINES_PER_SUM: usize = 128;

pub(super) fn detect() -> Option<Kernel> {
    is_x86_feature_detected!("avx2").then_some(Kernel { name: "avx2", estimate, select, dots })
}

#[inline(always)]
fn load(line: &Line) -> [__m256i; 2] {
    // SAFETY: both types are 64 bytes of plain integers.
    unsafe { transmute(*line) }
}

#[inline(always)]
fn from_lanes(lanes: [i16; 16]) -> __m256i {
    // SAFETY: both types are 32 bytes of plain integers.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn to_lanes(vector: __m256i) -> [i16; 16] {
    // SAFETY: both types are 32 bytes of plain integers.
    unsafe { transmute(vector) }
}

/// All ones in each lane whose bit is set.
#[inline]
#[target_feature(enable = "avx2")]
fn spread(bits: u16) -> __m256i {
    let each = from_lanes(std::array::from_fn(|lane| 1 << lane));
    _mm256_cmpeq_epi16(_mm256_and_si256(_mm256_set1_epi16(bits as i16), each), each)
}

/// From four bytes for each of 16 rows to 16 rows for each of four bytes, since a shuffle has one table
/// for each 16 bytes.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose([first, second]: [__m256i; 2]) -> [__m256i; 2] {
    let bytes =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    let words = _mm256_setr_epi32(0, 4, 2, 6, 1, 5, 3, 7);
    let first = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(first, bytes), words);
    let second = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(second, bytes), words);
    [_mm256_unpacklo_epi64(first, second), _mm256_unpackhi_epi64(first, second)]
}

#[target_feature(enable = "avx2")]
fn estimate(table: &Table, query: &Coarse, blocks: &[Block], out: &mut [Estimates]) -> i16 {
    let (nibble, ones, zero) = (_mm256_set1_epi8(15), _mm256_set1_epi8(1), _mm256_setzero_si256());
    let (shift, hidden) = (_mm256_set1_epi32(query.shift as i32), _mm256_set1_epi16(HIDDEN));
    let mut top = hidden;
    each_block(table, blocks, out, |signs, gains, visible| {
        let look_up = |bits, low, high| {
            let lows = _mm256_shuffle_epi8(low, _mm256_and_si256(bits, nibble));
            let highs = _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16::<4>(bits), nibble));
            _mm256_add_epi8(lows, highs)
        };
        // Rows 0 to 7, and 8 to 15.
        let mut sums = [zero; 2];
        for (signs, tables) in signs.chunks(LINES_PER_SUM).zip(query.tables.chunks(LINES_PER_SUM)) {
            let mut short = [zero; 2];
            for (line, [low, high]) in signs.iter().zip(tables) {
                let (bits, low, high) = (transpose(load(line)), load(low), load(high));
                let (a, b) = (look_up(bits[0], low[0], high[0]), look_up(bits[1], low[1], high[1]));
                short[0] = _mm256_add_epi16(short[0], _mm256_maddubs_epi16(ones, _mm256_unpacklo_epi8(a, b)));
                short[1] = _mm256_add_epi16(short[1], _mm256_maddubs_epi16(ones, _mm256_unpackhi_epi8(a, b)));
            }
            for (sum, short) in sums.iter_mut().zip(short) {
                let low = _mm256_cvtepi16_epi32(_mm256_castsi256_si128(short));
                let high = _mm256_cvtepi16_epi32(_mm256_extracti128_si256::<1>(short));
                *sum = _mm256_add_epi32(*sum, _mm256_add_epi32(low, high));
            }
        }
        let scaled =
            |half: usize| _mm256_srav_epi32(_mm256_mullo_epi32(sums[half], load(gains)[half]), shift);
        let packed = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(scaled(0), scaled(1)));
        let estimates = _mm256_blendv_epi8(hidden, packed, spread(visible));
        top = _mm256_max_epi16(top, estimates);
        to_lanes(estimates)
    });
    to_lanes(top).into_iter().fold(HIDDEN, i16::max)
}

#[target_feature(enable = "avx2")]
fn select(blocks: &[Block], estimates: &[Estimates], low: i16, high: i16, out: &mut Vec<Row>) {
    let (low, high) = (_mm256_set1_epi16(low), _mm256_set1_epi16(high));
    pick(blocks, estimates, out, |block| {
        let block = from_lanes(*block);
        let outside = _mm256_or_si256(_mm256_cmpgt_epi16(low, block), _mm256_cmpgt_epi16(block, high));
        let bytes = _mm_packs_epi16(_mm256_castsi256_si128(outside), _mm256_extracti128_si256::<1>(outside));
        !_mm_movemask_epi8(bytes) as u16
    });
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
