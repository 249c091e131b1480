//! A cache line of bits. Its operations are plain loops, which the compiler turns into the widest instructions that
//! the calling kernel allows.

use std::ops::{BitAnd, BitOr, BitXor, Not};

pub(super) const WORDS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub(super) struct Bits(pub [u64; WORDS]);

impl Bits {
    pub const LEN: usize = 64 * WORDS;
    pub const NONE: Self = Self([0; WORDS]);

    /// All ones or all zeros.
    #[inline(always)]
    pub fn all(set: bool) -> Self {
        Self([0u64.wrapping_sub(set.into()); WORDS])
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) != 0
    }

    /// Adds the number of bits in each word, times two to the `power`, to that word of `sums`.
    #[inline(always)]
    pub fn count_into(self, sums: &mut [u64; WORDS], power: usize) {
        for (sum, word) in sums.iter_mut().zip(&self.0) {
            *sum += u64::from(word.count_ones()) << power;
        }
    }

    /// The places of the set bits, lowest first.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(u32)) {
        let filled = self.0.iter().rfold(0, |filled, &word| filled << 1 | u64::from(word != 0));
        for at in crate::mask::ones(filled) {
            crate::mask::ones(self.0[at as usize % WORDS]).for_each(|bit| visit(at * 64 + bit));
        }
    }
}

/// Sets one of the bits of several lines, if `set`.
#[inline]
pub(super) fn put(lines: &mut [Bits], at: usize, set: bool) {
    lines[at / Bits::LEN].0[at / 64 % WORDS] |= u64::from(set) << (at % 64);
}

macro_rules! word_by_word {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Bits {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for at in 0..WORDS {
                    self.0[at] = self.0[at].$method(other.0[at]);
                }
                self
            }
        }
    )*};
}
word_by_word!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Bits {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::all(true)
    }
}

/// Swaps the rows and the columns of a square of bits.
pub(super) fn transpose(square: &mut [u64; 64]) {
    let (mut span, mut low) = (32, u64::MAX >> 32);
    while span > 0 {
        for pair in square.chunks_exact_mut(2 * span) {
            let (upper, lower) = pair.split_at_mut(span);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> span ^ *lower) & low;
                (*upper, *lower) = (*upper ^ differing << span, *lower ^ differing);
            }
        }
        span /= 2;
        low ^= low << span;
    }
}

/// One bit of each byte. The multiplication lines up the lowest bits of eight bytes in its top byte.
#[inline]
pub(super) fn gather(bytes: &[u8; 64], bit: usize) -> u64 {
    let of_eight = |eight| {
        (u64::from_le_bytes(eight) >> bit & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    bytes.as_chunks().0.iter().rfold(0, |all, &eight| all << 8 | of_eight(eight))
}
