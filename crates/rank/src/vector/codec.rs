//! Turns a vector into its stored code, and a code into a row.
//!
//! Above 64 dimensions, a code is the unit vector, padded to a multiple of 64 and rotated, at ten bits a
//! coordinate: a sign, and a size scaled so that the largest is 511. It holds all the signs (set for
//! negative, lowest bit first), the lowest bit of each size (likewise), then each size's other eight bits.
//! With fewer bits, embeddings that crowd into a narrow cone lose more than 2% of their ten nearest.
//!
//! Up to 64 dimensions, where neighbours are closer still, a code is the unit vector as little-endian `f32`.

use super::Query;
use super::rotation::rotate;
use super::table::{Entry, GAIN_ONE, MAX_GAIN, Table};

/// Changes whenever `Codec::encode` would give other bytes for some vector.
pub const CODE_VERSION: u32 = 1;
pub const MAX_DIMENSIONS: usize = 8192;
const MAX_EXACT_DIMENSIONS: usize = 64;
pub(super) const MAX_SIZE: f32 = 511.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VectorError {
    #[error("expected {expected} dimensions, found {found}")]
    WrongLength { expected: usize, found: usize },
    #[error("a value is not finite")]
    NotFinite,
    #[error("all values are zero")]
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a vector code for these dimensions")]
pub struct BadCode;

/// Encodes vectors and queries of one length. It learns nothing from the vectors that it sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Codec {
    dimensions: usize,
}

impl Codec {
    /// `dimensions` is brought into `1..=MAX_DIMENSIONS`, so vectors of an unsupported length are refused.
    pub fn new(dimensions: usize) -> Self {
        Self { dimensions: dimensions.clamp(1, MAX_DIMENSIONS) }
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The length of every code.
    pub fn code_bytes(&self) -> usize {
        if self.is_exact() { self.dimensions * 4 } else { self.width() / 4 + self.width() }
    }

    /// The code to store. It depends on this vector alone and is the same on every processor.
    pub fn encode(&self, vector: &[f32]) -> Result<Vec<u8>, VectorError> {
        let mut unit = self.unit(vector)?;
        if self.is_exact() {
            return Ok(unit[..self.dimensions].iter().flat_map(|value| value.to_le_bytes()).collect());
        }
        rotate(&mut unit);
        let scale = MAX_SIZE / largest(&unit);
        let sizes: Vec<i16> = unit.iter().map(|value| round(value.abs() * scale) as i16).collect();
        let mut code = Vec::with_capacity(self.code_bytes());
        code.extend(signs(&unit));
        code.extend(bits(&sizes, |size| size & 1 == 1));
        code.extend(sizes.iter().map(|size| (size >> 1) as u8));
        Ok(code)
    }

    pub fn query(&self, vector: &[f32]) -> Result<Query, VectorError> {
        Ok(Query::new(self, self.unit(vector)?))
    }

    /// The unit vector that a code stands for. It may be rotated, which changes no cosine between two of them.
    pub fn direction(&self, code: &[u8]) -> Result<Vec<f32>, BadCode> {
        self.decode(code, |Entry { signs, odd, body, scale, .. }| {
            if self.is_exact() {
                return body.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
            }
            let bit = |plane: &[u8], at: usize| f32::from(plane[at / 8] >> (at % 8) & 1);
            let value = |(at, half): (usize, &u8)| {
                (f32::from(*half) * 2.0 + bit(odd, at)) * (1.0 - 2.0 * bit(signs, at)) * scale
            };
            body.iter().enumerate().map(value).collect()
        })
    }

    /// Checks a code, and hands `store` the row that it stands for.
    pub(super) fn decode<T>(&self, code: &[u8], store: impl FnOnce(Entry) -> T) -> Result<T, BadCode> {
        if code.len() != self.code_bytes() {
            return Err(BadCode);
        }
        if self.is_exact() {
            let mut unit = [0.0; MAX_EXACT_DIMENSIONS];
            unit.iter_mut()
                .zip(code.as_chunks().0)
                .for_each(|(value, &bytes)| *value = f32::from_le_bytes(bytes));
            if !(0.999..1.001).contains(&unit.iter().map(|value| value * value).sum::<f32>()) {
                return Err(BadCode);
            }
            rotate(&mut unit);
            let gain = self.gain(1.0, unit.iter().map(|value| f64::from(value.abs())).sum());
            return Ok(store(Entry {
                signs: &signs(&unit).collect::<Vec<_>>(),
                gain,
                odd: &[],
                body: code,
                scale: 1.0,
            }));
        }
        let (planes, body) = code.split_at(self.width() / 4);
        let (signs, odd) = planes.split_at(self.width() / 8);
        let (mut sum, mut squares) = (0, 0);
        for (halves, &odd) in body.as_chunks::<8>().0.iter().zip(odd) {
            for (bit, &half) in halves.iter().enumerate() {
                let size = u32::from(half) * 2 + u32::from(odd & 1 << bit != 0);
                sum += size;
                squares += size * size;
            }
        }

        if sum == 0 {
            return Err(BadCode);
        }
        let length = f64::from(squares).sqrt();
        Ok(store(Entry {
            signs,
            gain: self.gain(length, f64::from(sum)),
            odd,
            body,
            scale: (1.0 / length) as f32,
        }))
    }

    pub(super) fn is_exact(&self) -> bool {
        self.dimensions <= MAX_EXACT_DIMENSIONS
    }

    /// The number of coordinates after rotation.
    pub(super) fn width(&self) -> usize {
        self.dimensions.next_multiple_of(64)
    }

    /// An empty table with room for this codec's rows.
    pub(super) fn table(&self) -> Table {
        let width = self.width();
        if self.is_exact() {
            Table::new(width, 0, self.code_bytes())
        } else {
            Table::new(width, width / 8, width)
        }
    }

    /// One over the cosine between a vector and its signs: what makes the estimate from them unbiased.
    fn gain(&self, length: f64, sum_of_sizes: f64) -> i32 {
        ((GAIN_ONE * (self.width() as f64).sqrt() * length / sum_of_sizes + 0.5) as i32).min(MAX_GAIN)
    }

    /// The vector at unit length, padded with zeros. In `f64`, no square of an `f32` overflows or vanishes.
    fn unit(&self, vector: &[f32]) -> Result<Vec<f32>, VectorError> {
        if vector.len() != self.dimensions {
            return Err(VectorError::WrongLength { expected: self.dimensions, found: vector.len() });
        }
        let mut unit = vec![0.0; self.width()];
        unit[..vector.len()].copy_from_slice(vector);
        let mut lanes = [0.0; 8];
        for values in unit.as_chunks::<8>().0 {
            lanes
                .iter_mut()
                .zip(values)
                .for_each(|(lane, &value)| *lane += f64::from(value) * f64::from(value));
        }
        let squares: f64 = lanes.iter().sum();
        if !squares.is_finite() {
            return Err(VectorError::NotFinite);
        }
        if squares == 0.0 {
            return Err(VectorError::Zero);
        }
        let scale = 1.0 / squares.sqrt();
        unit.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
        Ok(unit)
    }
}

fn signs(values: &[f32]) -> impl Iterator<Item = u8> {
    bits(values, |value| value < 0.0)
}

/// One bit for each value, lowest first.
fn bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> impl Iterator<Item = u8> {
    let pack = move |eight: &[T; 8]| eight.iter().rfold(0, |bits, &value| bits << 1 | u8::from(test(value)));
    values.as_chunks().0.iter().map(pack)
}

/// The largest absolute value. Finite sizes order as their bits do, and an integer maximum vectorises.
pub(super) fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |most, value| most.max(value.abs().to_bits() as i32)) as u32)
}

/// The nearest integer, for sizes below 2^22. Unlike `f32::round`, it vectorises on every target.
#[inline]
pub(super) fn round(value: f32) -> i32 {
    const SHIFT: f32 = (3 << 22) as f32;
    (value + SHIFT).to_bits() as i32 - SHIFT.to_bits() as i32
}
