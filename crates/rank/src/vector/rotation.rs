//! One fixed pseudo-random rotation, which spreads any vector's weight evenly over its coordinates.
//!
//! Stored codes depend on every operation here. Each is an IEEE addition or multiplication in a fixed
//! order, so the result is the same on every processor.

use std::f32::consts::FRAC_1_SQRT_2;

use super::MAX_DIMENSIONS;

const ROUNDS: usize = 4;

/// 1 or -1 for each round and coordinate: the top bits of a 64-bit linear congruential generator.
static FLIPS: [[i8; MAX_DIMENSIONS]; ROUNDS] = {
    let mut flips = [[0; MAX_DIMENSIONS]; ROUNDS];
    let mut state = u64::from_be_bytes(*b"bailiwik");
    let mut at = 0;
    while at < ROUNDS * MAX_DIMENSIONS {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        flips[at / MAX_DIMENSIONS][at % MAX_DIMENSIONS] = if state >> 63 == 0 { 1 } else { -1 };
        at += 1;
    }
    flips
};

/// Rotates `values`, whose length is a positive multiple of 64.
pub(super) fn rotate(values: &mut [f32]) {
    let width = values.len();
    let span = 1 << width.ilog2();
    for (round, flips) in FLIPS.iter().enumerate() {
        values.iter_mut().zip(flips).for_each(|(value, &flip)| *value *= f32::from(flip));
        // The transform needs a power of two, so it takes each end in turn, and the halves are then mixed.
        let start = if round % 2 == 0 { 0 } else { width - span };
        hadamard(&mut values[start..start + span]);
        if span < width {
            butterfly(values);
            values.iter_mut().for_each(|value| *value *= FRAC_1_SQRT_2);
        }
    }
}

fn hadamard(values: &mut [f32]) {
    let scale = 1.0 / (values.len() as f32).sqrt();
    for four in values.as_chunks_mut::<4>().0 {
        let [a, b, c, d] = four.map(|value| value * scale);
        *four = [(a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)];
    }
    // Constant sizes let the compiler unroll the short stages, where loop overhead would dominate.
    values.as_chunks_mut::<8>().0.iter_mut().for_each(|chunk| butterfly(chunk));
    values.as_chunks_mut::<16>().0.iter_mut().for_each(|chunk| butterfly(chunk));
    values.as_chunks_mut::<32>().0.iter_mut().for_each(|chunk| butterfly(chunk));
    for stage in 6..=values.len().ilog2() {
        values.chunks_exact_mut(1 << stage).for_each(butterfly);
    }
}

#[inline(always)]
fn butterfly(values: &mut [f32]) {
    let (left, right) = values.split_at_mut(values.len() / 2);
    left.iter_mut().zip(right).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
}
