//! The kernel for any processor.

use super::{Kernel, Row, Table, each_row, kernel};

pub(super) const KERNEL: Kernel = kernel!("scalar", dots,);

fn dots(table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
    each_row(table, rows, |at, row| {
        out[at] = 0;
        for ((signs, odd, halves), values) in row.lines().zip(query.as_chunks::<64>().0) {
            for (at_bit, (&half, &value)) in halves.0.iter().zip(values).enumerate() {
                let bit = |plane: [u32; 2]| (plane[at_bit / 32] >> (at_bit % 32) & 1) as i32;
                out[at] += (1 - 2 * bit(signs)) * (i32::from(half) * 2 + bit(odd)) * i32::from(value);
            }
        }
    });
}
