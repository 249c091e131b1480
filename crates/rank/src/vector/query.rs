//! A query, prepared for each stage of a search.

use super::Codec;
use super::bits::{Bits, WORDS, gather};
use super::codec::{MAX_SIZE, largest, round};
use super::rotation::rotate;
use super::table::{GAIN_ONE, Head};
use super::voters::Voters;

/// Bits for each coordinate of the query in an estimate. With four, its rounding adds little to the error of the signs.
pub(super) const PLANES: usize = 4;
/// The largest value that those bits stand for.
pub(super) const TOP_LEVEL: i32 = (1 << PLANES) - 1;
/// The usual gain of a rotated vector, whose coordinates are close to normal: the root of pi / 2.
const USUAL_GAIN: f64 = 1.2533;

/// Made by `Codec::query`, for any `Vectors` of the same dimensions.
#[derive(Clone)]
pub struct Query {
    pub(super) dimensions: usize,
    pub(super) voters: Voters,
    pub(super) coarse: Coarse,
    pub(super) fine: Fine,
}

/// Estimates a cosine from a row's signs, as their dot product with the rounded query, times the row's gain.
///
/// Each coordinate is rounded to an odd number, which is ±1 ± 2 ± 4 ± 8. So the dot product follows from how many of
/// the row's signs differ from each of four planes of signs.
#[derive(Clone)]
pub(super) struct Coarse {
    /// One for each line of a row's head.
    pub lines: Vec<Planes>,
    pub width: usize,
    /// The estimate that stands for a cosine of one.
    pub one: f64,
    /// The standard error of the estimated cosine of a row at right angles to the query.
    sign_error: f64,
    /// What rounding adds to that at any angle.
    rounding_error: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Planes {
    /// The bits that are signs.
    pub used: Bits,
    /// Set for minus, the plane of ±1 first.
    pub signs: [Bits; PLANES],
}

#[derive(Clone)]
pub(super) enum Fine {
    /// The unit vector, not rotated.
    Exact(Vec<f32>),
    /// The rotated vector, and what scales it to unit length.
    Integer { values: Vec<i16>, scale: f64 },
}

impl Query {
    pub(super) fn new(codec: &Codec, mut unit: Vec<f32>) -> Self {
        let exact = codec.is_exact().then(|| Fine::Exact(unit.clone()));
        rotate(&mut unit);
        let fine = exact.unwrap_or_else(|| Fine::integer(&unit));
        Self { dimensions: codec.dimensions(), voters: Voters::new(&unit), coarse: Coarse::new(&unit), fine }
    }
}

impl Fine {
    pub fn integer(rotated: &[f32]) -> Self {
        // No row is longer than MAX_SIZE * sqrt(width), so by Cauchy-Schwarz every partial sum fits an i32.
        let longest = 2e9 / (MAX_SIZE * (rotated.len() as f32).sqrt());
        let scale = longest.min(32_000.0 / largest(rotated));
        let values: Vec<i16> = rotated.iter().map(|value| round(value * scale) as i16).collect();
        let squares: i64 = values.iter().map(|&value| i64::from(i32::from(value).pow(2))).sum();
        Self::Integer { values, scale: 1.0 / (squares as f64).sqrt() }
    }
}

impl Coarse {
    pub fn new(rotated: &[f32]) -> Self {
        let scale = (TOP_LEVEL + 1) as f32 / largest(rotated);
        // 0 stands for the largest value, and `TOP_LEVEL` for its negative.
        let step = |value: &f32| round((TOP_LEVEL as f32 - value * scale) / 2.0).clamp(0, TOP_LEVEL) as u8;
        let steps: Vec<u8> = rotated.iter().map(step).collect();
        let mut lines = vec![Planes::default(); Head::lines(rotated.len())];
        for (at, steps) in steps.as_chunks::<64>().0.iter().enumerate() {
            let (line, word) = (&mut lines[at / WORDS], at % WORDS);
            line.used.0[word] = u64::MAX;
            for (plane, signs) in line.signs.iter_mut().enumerate() {
                signs.0[word] = gather(steps, plane);
            }
        }
        let (mut along, mut squares) = ([0.0; 8], 0);
        for (steps, values) in steps.as_chunks::<8>().0.iter().zip(rotated.as_chunks::<8>().0) {
            for lane in 0..8 {
                let level = TOP_LEVEL - 2 * i32::from(steps[lane]);
                along[lane] += level as f32 * values[lane];
                squares += level * level;
            }
        }
        // The rounded query is `along` times the true one, plus a rest at right angles to it.
        let (width, along) = (rotated.len() as f64, f64::from(along.iter().sum::<f32>()));
        let rest = (f64::from(squares) / (along * along) - 1.0).max(0.0);
        Self {
            lines,
            width: rotated.len(),
            one: along * GAIN_ONE * width.sqrt(),
            sign_error: ((USUAL_GAIN * USUAL_GAIN - 1.0) / (width - 1.0)).sqrt(),
            rounding_error: USUAL_GAIN * (rest / width).sqrt(),
        }
    }

    /// The standard error of the estimate for a row at this cosine. Only the part of the query at right
    /// angles to a row meets the error of its signs, so close rows are estimated best.
    pub fn error(&self, cosine: f64) -> f64 {
        let from_signs = self.sign_error * self.sign_error * (1.0 - cosine * cosine);
        (from_signs + self.rounding_error * self.rounding_error).sqrt()
    }
}
