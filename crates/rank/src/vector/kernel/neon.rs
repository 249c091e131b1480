//! NEON: every 64-bit Arm processor.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::{Block, Coarse, Estimates, HIDDEN, Kernel, Line, Row, Table, each_block, each_row, pick};

/// A line adds at most 504 to a 16-bit sum, so this many cannot overflow it.
const LINES_PER_SUM: usize = 64;

pub(super) fn detect() -> Option<Kernel> {
    std::arch::is_aarch64_feature_detected!("neon").then_some(Kernel { name: "neon", estimate, select, dots })
}

#[inline(always)]
fn load(line: &Line) -> [int8x16_t; 4] {
    // SAFETY: both types are 64 bytes of plain integers.
    unsafe { transmute(*line) }
}

#[inline(always)]
fn from_lanes(lanes: [i16; 16]) -> [int16x8_t; 2] {
    // SAFETY: both types are 32 bytes of plain integers.
    unsafe { transmute(lanes) }
}

/// Each lane's own bit.
#[inline]
#[target_feature(enable = "neon")]
fn lane_bits() -> [uint16x8_t; 2] {
    from_lanes(std::array::from_fn(|lane| 1 << lane)).map(|half| vreinterpretq_u16_s16(half))
}

#[target_feature(enable = "neon")]
fn estimate(table: &Table, query: &Coarse, blocks: &[Block], out: &mut [Estimates]) -> i16 {
    let (nibble, shift, hidden) = (vdupq_n_u8(15), vdupq_n_s32(-(query.shift as i32)), vdupq_n_s16(HIDDEN));
    let mut top = hidden;
    each_block(table, blocks, out, |signs, gains, visible| {
        let mut sums = [vdupq_n_s32(0); 4];
        for (signs, tables) in signs.chunks(LINES_PER_SUM).zip(query.tables.chunks(LINES_PER_SUM)) {
            let mut short = [vdupq_n_s16(0); 2];
            for (line, [low, high]) in signs.iter().zip(tables) {
                // SAFETY: reads the line's 64 bytes, as 16 rows for each of four bytes.
                let bits = unsafe { vld4q_u8(line.0.as_ptr()) };
                let (low, high) = (load(low), load(high));
                for (at, bits) in [bits.0, bits.1, bits.2, bits.3].into_iter().enumerate() {
                    let lows = vqtbl1q_s8(low[at], vandq_u8(bits, nibble));
                    let both = vaddq_s8(lows, vqtbl1q_s8(high[at], vshrq_n_u8::<4>(bits)));
                    short = [vaddw_s8(short[0], vget_low_s8(both)), vaddw_high_s8(short[1], both)];
                }
            }
            for (half, short) in short.into_iter().enumerate() {
                sums[half * 2] = vaddw_s16(sums[half * 2], vget_low_s16(short));
                sums[half * 2 + 1] = vaddw_high_s16(sums[half * 2 + 1], short);
            }
        }
        let scaled = |at: usize| {
            vmovn_s32(vshlq_s32(vmulq_s32(sums[at], vreinterpretq_s32_s8(load(gains)[at])), shift))
        };
        let estimates = [0, 1].map(|half| {
            let shown = vtstq_u16(vdupq_n_u16(visible), lane_bits()[half]);
            vbslq_s16(shown, vcombine_s16(scaled(half * 2), scaled(half * 2 + 1)), hidden)
        });
        top = vmaxq_s16(top, vmaxq_s16(estimates[0], estimates[1]));
        // SAFETY: both types are 32 bytes of plain integers.
        unsafe { transmute::<[int16x8_t; 2], Estimates>(estimates) }
    });
    vmaxvq_s16(top)
}

#[target_feature(enable = "neon")]
fn select(blocks: &[Block], estimates: &[Estimates], low: i16, high: i16, out: &mut Vec<Row>) {
    let (low, high, bits) = (vdupq_n_s16(low), vdupq_n_s16(high), lane_bits());
    pick(blocks, estimates, out, |block| {
        let block = from_lanes(*block);
        let inside =
            |at: usize| vandq_u16(vandq_u16(vcgeq_s16(block[at], low), vcleq_s16(block[at], high)), bits[at]);
        vaddvq_u16(vorrq_u16(inside(0), inside(1)))
    });
}

#[target_feature(enable = "neon")]
fn dots(table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
    let (query, bits) = (query.as_chunks::<16>().0.as_chunks::<4>().0, lane_bits());
    each_row(table, rows, |at, row| {
        let mut sums = [vdupq_n_s32(0); 4];
        for ((signs, odd, halves), values) in row.lines().zip(query) {
            for (part, halves) in load(halves).into_iter().enumerate() {
                let (halves, values) = (vreinterpretq_u8_s8(halves), from_lanes(values[part]));
                for (side, even) in [vshll_n_u8::<1>(vget_low_u8(halves)), vshll_high_n_u8::<1>(halves)]
                    .into_iter()
                    .enumerate()
                {
                    let lanes = |plane: [u32; 2]| {
                        vtstq_u16(vdupq_n_u16((plane[part / 2] >> (part % 2 * 16)) as u16), bits[side])
                    };
                    let sizes = vreinterpretq_s16_u16(vsubq_u16(even, lanes(odd)));
                    let signed = vbslq_s16(lanes(signs), vnegq_s16(sizes), sizes);
                    sums[side] = vmlal_s16(sums[side], vget_low_s16(signed), vget_low_s16(values[side]));
                    sums[side + 2] = vmlal_high_s16(sums[side + 2], signed, values[side]);
                }
            }
        }
        out[at] = vaddvq_s32(vaddq_s32(vaddq_s32(sums[0], sums[1]), vaddq_s32(sums[2], sums[3])));
    });
}
