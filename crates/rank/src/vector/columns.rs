//! The rows' signs once more, coordinate by coordinate, so that the sieve can read just the coordinates it needs.

use super::bits::{Bits, transpose};

/// Rows in a block, which has one line of signs for each coordinate.
pub(super) const BLOCK: usize = Bits::LEN;
/// Blocks that are stored, and counted, together. Their tallies stay in a core's cache.
pub(super) const STRETCH: usize = 128;

/// Only full blocks are here.
#[derive(Default)]
pub(super) struct Columns {
    /// In each, one column after another.
    stretches: Vec<Vec<Bits>>,
    /// From one column to the next. It is odd, or all would compete for the same few places in the cache.
    stride: usize,
    blocks: usize,
}

impl Columns {
    /// `signs(row, word)` gives 64 of the signs of one of the block's rows.
    pub fn push(&mut self, width: usize, signs: impl Fn(usize, usize) -> u64) {
        let (stretch, at) = (self.blocks / STRETCH, self.blocks % STRETCH);
        if stretch == 0 && at == self.stride {
            // The first stretch grows, so that small tables stay small.
            let (stride, old) =
                (((at + at / 2 + 1) | 1).min(STRETCH + 1), self.stretches.pop().unwrap_or_default());
            let columns = self.stretches.push_mut(vec![Bits::NONE; width * stride]).chunks_mut(stride);
            columns.zip(old.chunks(at.max(1))).for_each(|(new, old)| new[..at].copy_from_slice(old));
            self.stride = stride;
        } else if at == 0 {
            self.stretches.push(vec![Bits::NONE; width * self.stride]);
        }
        for (word, columns) in self.stretches[stretch].chunks_mut(64 * self.stride).enumerate() {
            for part in 0..BLOCK / 64 {
                let mut square = std::array::from_fn(|row| signs(part * 64 + row, word));
                transpose(&mut square);
                columns
                    .chunks_mut(self.stride)
                    .zip(square)
                    .for_each(|(column, signs)| column[at].0[part] = signs);
            }
        }
        self.blocks += 1;
    }

    /// One coordinate's signs in the stretch of this block, a line for each block of it.
    #[inline(always)]
    pub fn column(&self, block: usize, coordinate: usize) -> &[Bits] {
        &self.stretches[block / STRETCH][coordinate * self.stride..][..self.stride]
    }

    pub fn heap_bytes(&self) -> usize {
        self.stretches.iter().map(|stretch| size_of_val(&stretch[..])).sum()
    }
}
