//! Functions of whole lines, built from the kernels' arithmetic.

use std::f32::consts::LN_2;

use crate::kernel::Math;
use crate::matrix::{Line, all};

/// Adding this to a small float rounds it, and leaves the integer in the lowest bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// `2^x` from -0.5 to 0.5, within 3e-7. The highest power comes first.
const POWER_OF_TWO: [f32; 6] = [0.001_326_474_2, 0.009_671_518, 0.055_507_336, 0.240_222_42, LN_2, 1.0];
/// The base-2 logarithm of the normal distribution below a negative `x`, close enough to keep GELU within 1e-6.
const LOG_OF_TAIL: [f32; 6] =
    [0.000_488_102_15, 0.007_198_718_4, 0.052_146_632, -0.459_595_83, 1.151_000_5, -1.0];

/// Combines a line's values by halves: the same order whatever the width of a register.
macro_rules! reduction {
    ($name:ident, $combine:ident) => {
        #[inline(always)]
        pub fn $name(self, line: Line) -> f32 {
            let line = self.$combine(line, self.exchange(line, 16));
            let line = self.$combine(line, self.exchange(line, 8));
            let line = self.$combine(line, self.exchange(line, 4));
            let line = self.$combine(line, self.exchange(line, 2));
            self.$combine(line, self.exchange(line, 1)).0[0]
        }
    };
}

impl Math {
    reduction!(sum, add);
    reduction!(lowest, min);
    reduction!(highest, max);

    #[inline(always)]
    fn polynomial(self, [a, b, c, d, e, f]: [f32; 6], x: Line) -> Line {
        let high = self.mul_add(self.mul_add(all(a), x, all(b)), x, all(c));
        self.mul_add(self.mul_add(self.mul_add(high, x, all(d)), x, all(e)), x, all(f))
    }

    /// For `x` from -125 to 127.
    #[inline(always)]
    pub fn exp2(self, x: Line) -> Line {
        let whole = self.add(x, all(ROUNDER));
        let fraction = self.sub(x, self.sub(whole, all(ROUNDER)));
        self.add_to_exponent(self.polynomial(POWER_OF_TWO, fraction), whole)
    }

    #[inline(always)]
    pub fn gelu(self, x: Line) -> Line {
        let negative = self.max(self.min(x, self.sub(all(0.0), x)), all(-8.0));
        self.mul_add(negative, self.exp2(self.polynomial(LOG_OF_TAIL, negative)), self.max(x, all(0.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::Kernel;

    #[test]
    fn the_polynomials_are_close() {
        let known =
            [(-90.0, 0.0), (-3.0, -0.004_049_694), (-0.5, -0.154_268_77), (0.0, 0.0), (1.0, 0.841_344_7)];
        for kernel in Kernel::available() {
            kernel.run(|math| {
                for x in (-6000..=0).map(|step| step as f32 / 100.0) {
                    assert!((math.exp2(all(x)).0[0] / x.exp2() - 1.0).abs() < 4e-7, "{kernel:?}, {x}");
                }
                for (x, gelu) in known.into_iter().flat_map(|(x, gelu)| [(x, gelu), (-x, gelu - x)]) {
                    assert!((math.gelu(all(x)).0[0] - gelu).abs() < 1e-6, "{kernel:?}, {x}");
                }
            });
        }
    }
}
