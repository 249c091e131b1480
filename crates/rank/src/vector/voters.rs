//! The query's side of the sieve.
//!
//! After the rotation, a query's 64 largest coordinates hold more than half of its weight at 384 dimensions. Each is a
//! *voter*, and objects to the rows whose sign differs from its own. A near row has few objections, and counting them
//! reads 8 bytes a row, whatever the dimensions.

use super::bits::{Bits, put};
use super::table::Head;

pub(super) const VOTERS: usize = 64;
/// How often a row level with the k-th may have too many objections. Better rows have them far less often.
const RISK: f64 = 0.02;

#[derive(Clone, Copy)]
pub(super) struct Voter {
    pub coordinate: usize,
    pub is_negative: bool,
    /// Of its value, in standard deviations of a coordinate.
    size: f32,
}

#[derive(Clone)]
pub(super) struct Voters {
    pub each: [Voter; VOTERS],
    /// For each line of a row's head: which bits are voters', and their signs.
    pub places: Vec<Bits>,
    pub signs: Vec<Bits>,
}

impl Voters {
    /// `rotated` has unit length and at least `VOTERS` coordinates.
    pub fn new(rotated: &[f32]) -> Self {
        // Finite sizes order as their bits do, and the coordinate breaks ties.
        let keyed = (0..).zip(rotated).map(|(at, value)| u64::from(!value.abs().to_bits()) << 32 | at);
        let mut order: Vec<u64> = keyed.collect();
        order.select_nth_unstable(VOTERS - 1);
        order[..VOTERS].sort_unstable_by_key(|key| *key as u32);
        let deviations = (rotated.len() as f32).sqrt();
        let each = std::array::from_fn(|at| {
            let coordinate = order[at] as u32 as usize;
            let value = rotated[coordinate];
            Voter { coordinate, is_negative: value < 0.0, size: value.abs() * deviations }
        });
        let mut places = vec![Bits::NONE; Head::lines(rotated.len())];
        let mut signs = places.clone();
        for voter in &each {
            put(&mut places, voter.coordinate, true);
            put(&mut signs, voter.coordinate, voter.is_negative);
        }
        Self { each, places, signs }
    }

    /// The most objections that a row at this cosine is likely to have.
    ///
    /// The rotation makes the part of a row at right angles to the query look like noise, so a voter objects when
    /// that noise outweighs the part along the query. Voters with different chances vary less together than the
    /// binomial that is used here.
    pub fn tolerated(&self, cosine: f32) -> u8 {
        let slope = cosine.max(0.0) / (1.0 - cosine * cosine).max(1e-6).sqrt();
        let chances = self.each.map(|voter| normal_tail(voter.size * slope));
        let chance = f64::from(chances.iter().sum::<f32>()) / VOTERS as f64;
        let mut exactly = (0..VOTERS.ilog2()).fold(1.0 - chance, |power, _| power * power);
        let mut more = 1.0;
        let is_enough = |objections: &u8| {
            let count = f64::from(*objections);
            more -= exactly;
            exactly *= (VOTERS as f64 - count) / (count + 1.0) * chance / (1.0 - chance);
            more <= RISK
        };
        // Behind a right angle the signs of the rest say nothing against a row.
        (0..VOTERS as u8).find(is_enough).filter(|_| cosine >= 0.0).unwrap_or(VOTERS as u8)
    }
}

/// The chance that a standard normal value is above `x`, which is not negative. This is formula 26.2.18 of Abramowitz
/// and Stegun, right to 2.5e-4, and unlike `exp` it gives the same bits everywhere.
fn normal_tail(x: f32) -> f32 {
    let sum = 1.0 + x * (0.196_854 + x * (0.115_194 + x * (0.000_344 + x * 0.019_527)));
    0.5 / (sum * sum * sum * sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normal_tail_agrees_with_its_table() {
        for (x, tail) in [(0.0, 0.5), (0.5, 0.3085), (1.0, 0.1587), (1.96, 0.025), (3.0, 0.00135), (1e4, 0.0)]
        {
            assert!((normal_tail(x) - tail).abs() < 3e-4, "{x}");
        }
    }
}
