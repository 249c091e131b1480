//! NEON: every 64-bit Arm processor.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::{Kernel, Line, Row, Table, each_row, kernel};

pub(super) fn detect() -> Option<Kernel> {
    std::arch::is_aarch64_feature_detected!("neon").then_some(kernel!("neon", dots,))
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
