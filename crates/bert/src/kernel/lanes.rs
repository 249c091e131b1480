//! Arithmetic on whole lines. The compiler cannot be trusted to vectorise it well, so x86 has it spelled out.

#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::*, mem::transmute};

use super::Set;
use crate::matrix::{COLUMNS, Line};

/// Handed out by `Kernel::run`, where its instruction set is a constant and every `match` here disappears.
#[derive(Clone, Copy)]
pub struct Math(pub(super) Set);

/// Defines an operation on lines by what it does to one value, to a register of AVX2 and to one of AVX-512.
macro_rules! lanewise {
    ($(#[$doc:meta])* $name:ident($this:ident, $($line:ident),+): $scalar:expr, $avx2:expr, $avx512:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($this, $($line: Line),+) -> Line {
            match $this.0 {
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => lanewise!([__m256; 4], $($line)+, $avx2),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 | Set::Avx512Vnni => lanewise!([__m512; 2], $($line)+, $avx512),
                _ => {
                    let mut out = [0.0; COLUMNS];
                    for (at, out) in out.iter_mut().enumerate() {
                        $(let $line = $line.0[at];)+
                        *out = $scalar;
                    }
                    Line(out)
                }
            }
        }
    };
    ($registers:ty, $($line:ident)+, $each:expr) => {
        // SAFETY: a kernel's set was found on this processor. Both types are 32 floats, which may be zero.
        unsafe {
            let mut out: $registers = std::mem::zeroed();
            for (at, out) in out.iter_mut().enumerate() {
                $(let $line = transmute::<Line, $registers>($line)[at];)+
                *out = $each;
            }
            transmute::<$registers, Line>(out)
        }
    };
}

impl Math {
    lanewise!(add(self, a, b): a + b, _mm256_add_ps(a, b), _mm512_add_ps(a, b));
    lanewise!(sub(self, a, b): a - b, _mm256_sub_ps(a, b), _mm512_sub_ps(a, b));
    lanewise!(mul(self, a, b): a * b, _mm256_mul_ps(a, b), _mm512_mul_ps(a, b));
    lanewise!(min(self, a, b): if a < b { a } else { b }, _mm256_min_ps(a, b), _mm512_min_ps(a, b));
    lanewise!(max(self, a, b): if a > b { a } else { b }, _mm256_max_ps(a, b), _mm512_max_ps(a, b));
    lanewise!(
        /// Rounded once, but on a processor that could only imitate that, very slowly.
        mul_add(self, a, b, c):
            if matches!(self.0, Set::Scalar) { a * b + c } else { a.mul_add(b, c) },
            _mm256_fmadd_ps(a, b, c),
            _mm512_fmadd_ps(a, b, c)
    );
    lanewise!(
        /// Adds the lowest bits of `b` to the exponent of `a`.
        add_to_exponent(self, a, b):
            f32::from_bits(a.to_bits().wrapping_add(b.to_bits() << 23)),
            _mm256_castsi256_ps(_mm256_add_epi32(
                _mm256_castps_si256(a),
                _mm256_slli_epi32::<23>(_mm256_castps_si256(b))
            )),
            _mm512_castsi512_ps(_mm512_add_epi32(
                _mm512_castps_si512(a),
                _mm512_slli_epi32::<23>(_mm512_castps_si512(b))
            ))
    );

    /// Exchanges values that are `distance` apart, which is a power of two.
    #[inline(always)]
    pub fn exchange(self, line: Line, distance: usize) -> Line {
        match self.0 {
            // SAFETY: as in `lanewise`.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe {
                let [a, b, c, d] = transmute::<Line, [__m256; 4]>(line);
                let order = _mm256_xor_si256(
                    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                    _mm256_set1_epi32(distance as i32),
                );
                let permute = _mm256_permutevar8x32_ps;
                transmute::<[__m256; 4], Line>(match distance {
                    16 => [c, d, a, b],
                    8 => [b, a, d, c],
                    _ => [permute(a, order), permute(b, order), permute(c, order), permute(d, order)],
                })
            },
            // SAFETY: as in `lanewise`.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 | Set::Avx512Vnni => unsafe {
                let [a, b] = transmute::<Line, [__m512; 2]>(line);
                let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
                let order = _mm512_xor_si512(lanes, _mm512_set1_epi32(distance as i32));
                transmute::<[__m512; 2], Line>(match distance {
                    16 => [b, a],
                    _ => [_mm512_permutexvar_ps(order, a), _mm512_permutexvar_ps(order, b)],
                })
            },
            _ => Line(std::array::from_fn(|at| line.0[at ^ distance])),
        }
    }

    /// The lowest byte of each value's bits.
    #[inline(always)]
    pub fn low_bytes(self, line: Line) -> [u8; COLUMNS] {
        match self.0 {
            // SAFETY: as in `lanewise`; the result is 32 plain bytes.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe {
                let ([a, b, c, d], low) = (transmute::<Line, [__m256i; 4]>(line), _mm256_set1_epi32(0xff));
                let first = _mm256_packus_epi32(_mm256_and_si256(a, low), _mm256_and_si256(b, low));
                let second = _mm256_packus_epi32(_mm256_and_si256(c, low), _mm256_and_si256(d, low));
                let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
                transmute::<__m256i, [u8; COLUMNS]>(_mm256_permutevar8x32_epi32(
                    _mm256_packus_epi16(first, second),
                    order,
                ))
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 | Set::Avx512Vnni => unsafe {
                let [a, b] = transmute::<Line, [__m512i; 2]>(line);
                transmute::<[__m128i; 2], [u8; COLUMNS]>([_mm512_cvtepi32_epi8(a), _mm512_cvtepi32_epi8(b)])
            },
            _ => line.0.map(|value| value.to_bits() as u8),
        }
    }
}
