//! The inner loops, once for each instruction set. Each gives exactly what its scalar twin gives.
#![allow(unsafe_code)]

mod lanes;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::matrix::{Line, Quad, View};
pub use lanes::Math;
use tile::multiply;

/// The largest size of an 8-bit weight. Up to this, two products fit the 16-bit sums of AVX2.
pub const MAX_WEIGHT: u8 = 64;

/// Rows of `input` times one panel of `weights`, which has a line for each column of the input.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    pub input: View<'a, T>,
    pub weights: &'a [Line<T>],
    /// The weights to be used next, which are fetched meanwhile.
    pub next: &'a [Line<T>],
}

/// An instruction set. Only `available` hands them out, which is what makes running one safe.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    Scalar,
    ScalarFused,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    Neon,
}

impl Kernel {
    /// The kernels that this processor can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            (Set::Scalar, true),
            (Set::ScalarFused, cfg!(any(test, target_arch = "aarch64"))),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx512, x86::has_avx512()),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx512Vnni, x86::has_vnni()),
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            (Set::Neon, std::arch::is_aarch64_feature_detected!("dotprod")),
        ]
        .into_iter()
        .filter_map(|(set, found)| found.then_some(Self(set)))
    }

    pub fn fastest() -> Self {
        Self::available().last().unwrap_or(Self(Set::Scalar))
    }

    /// The lowest of the 256 values that an 8-bit input can have.
    pub fn lowest_input(self) -> f32 {
        match self.0 {
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Set::Neon => -128.0,
            _ => 0.0,
        }
    }

    /// Compiles `work`, which must be `#[inline(always)]`, for this instruction set.
    #[inline(always)]
    pub fn run(self, work: impl FnOnce(Math)) {
        match self.0 {
            Set::Scalar => work(Math(Set::Scalar)),
            // SAFETY: the function's only requirement is its instruction set, which `available` found.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe { x86::with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 | Set::Avx512Vnni => unsafe { x86::with_avx512(work) },
            _ => work(Math(Set::ScalarFused)),
        }
    }

    /// Writes a line of `out` for each row of the product.
    pub fn multiply_floats(self, product: Product<f32>, out: &mut [Line]) {
        // SAFETY: as in `run`.
        unsafe {
            match self.0 {
                Set::Scalar => multiply::<scalar::Floats<false>>(product, out),
                Set::ScalarFused => multiply::<scalar::Floats<true>>(product, out),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => x86::multiply_avx2::<x86::Floats256>(product, out),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 | Set::Avx512Vnni => x86::multiply_avx512::<x86::Floats512>(product, out),
                #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
                Set::Neon => neon::multiply_neon::<neon::Floats>(product, out),
            }
        }
    }

    /// The same for 8-bit inputs and signed 8-bit weights.
    pub fn multiply_bytes(self, product: Product<Quad>, out: &mut [Line]) {
        // SAFETY: as in `run`.
        unsafe {
            match self.0 {
                Set::Scalar | Set::ScalarFused => multiply::<scalar::Bytes>(product, out),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => x86::multiply_avx2::<x86::Bytes256>(product, out),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => x86::multiply_avx512::<x86::Bytes512<false>>(product, out),
                #[cfg(target_arch = "x86_64")]
                Set::Avx512Vnni => x86::multiply_vnni(product, out),
                #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
                Set::Neon => neon::multiply_neon::<neon::Bytes>(product, out),
            }
        }
    }
}
