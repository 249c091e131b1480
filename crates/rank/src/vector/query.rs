//! A query, prepared for both stages of a search.

use super::Codec;
use super::codec::{MAX_SIZE, largest, round};
use super::rotation::rotate;
use super::table::{GAIN_ONE, Line, MAX_GAIN};

/// The most that an entry of a look-up table may be, so that two of them add up within a byte.
const MAX_ENTRY: usize = 63;
/// The usual gain of a rotated vector, whose coordinates are close to normal: the root of pi / 2.
const USUAL_GAIN: f64 = 1.2533;

/// Made by `Codec::query`, for any `Vectors` of the same dimensions.
#[derive(Clone)]
pub struct Query {
    pub(super) dimensions: usize,
    pub(super) coarse: Coarse,
    pub(super) fine: Fine,
}

/// Estimates a cosine from a row's signs, as `(sum of table entries * gain) >> shift`.
#[derive(Clone)]
pub(super) struct Coarse {
    /// For each four bytes of signs, a line for their low nibbles and a line for their high ones. A line is
    /// four tables of 16 `i8`: the query's dot product with each choice of four signs.
    pub tables: Vec<[Line; 2]>,
    /// Large enough that every estimate fits an `i16` and is above its minimum.
    pub shift: u32,
    /// The estimate that stands for a cosine of one.
    pub one: f64,
    /// The standard error of the estimated cosine of a row at right angles to the query.
    sign_error: f64,
    /// What rounding adds to that at any angle.
    rounding_error: f64,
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
        Self { dimensions: codec.dimensions(), coarse: Coarse::new(&unit), fine }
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
        let fours = rotated.as_chunks::<4>().0;
        let widest = fours.iter().map(|four| four.iter().map(|value| value.abs()).sum()).fold(0.0, f32::max);
        // Rounding can add a half to each of an entry's four terms.
        let scale = (MAX_ENTRY - 2) as f32 / widest;
        let mut tables = vec![[Line::ZERO; 2]; rotated.len() / 32];
        for (nibble, four) in fours.iter().enumerate() {
            let mut entries = [0u8; 16];
            for (bit, value) in four.iter().enumerate() {
                let value = round(value * scale) as u8;
                for (signs, entry) in entries.iter_mut().enumerate() {
                    let negative = 0u8.wrapping_sub(signs as u8 >> bit & 1);
                    *entry = entry.wrapping_add((value ^ negative).wrapping_sub(negative));
                }
            }
            tables[nibble / 8][nibble % 2].0.as_chunks_mut().0[nibble / 2 % 4] = entries;
        }
        let shift = (fours.len() * MAX_ENTRY * MAX_GAIN as usize).ilog2() - 14;
        let (width, scale) = (rotated.len() as f64, f64::from(scale));
        Self {
            tables,
            shift,
            one: scale * GAIN_ONE * width.sqrt() / f64::from(1 << shift),
            sign_error: ((USUAL_GAIN * USUAL_GAIN - 1.0) / (width - 1.0)).sqrt(),
            rounding_error: USUAL_GAIN / (scale * 12f64.sqrt()),
        }
    }

    /// The standard error of the estimate for a row at this cosine. Only the part of the query at right
    /// angles to a row meets the error of its signs, so close rows are estimated best.
    pub fn error(&self, cosine: f64) -> f64 {
        let from_signs = self.sign_error * self.sign_error * (1.0 - cosine * cosine);
        (from_signs + self.rounding_error * self.rounding_error).sqrt()
    }
}
