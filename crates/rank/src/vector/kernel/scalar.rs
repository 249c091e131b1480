//! The portable kernel, which defines what the others must return.

use super::{Block, Coarse, Estimates, HIDDEN, Kernel, Row, Table, each_block, each_row, pick};

pub(super) const KERNEL: Kernel = Kernel { name: "scalar", estimate, select, dots };

fn estimate(table: &Table, query: &Coarse, blocks: &[Block], out: &mut [Estimates]) -> i16 {
    let mut top = HIDDEN;
    each_block(table, blocks, out, |signs, gains, visible| {
        std::array::from_fn(|lane| {
            if visible >> lane & 1 == 0 {
                return HIDDEN;
            }
            let mut sum = 0;
            for (line, [low, high]) in signs.iter().zip(&query.tables) {
                for (at, byte) in line.lane(lane).into_iter().enumerate() {
                    sum += i32::from(low.0[at * 16 + usize::from(byte & 15)] as i8);
                    sum += i32::from(high.0[at * 16 + usize::from(byte >> 4)] as i8);
                }
            }
            let estimate = ((sum * i32::from_le_bytes(gains.lane(lane))) >> query.shift) as i16;
            top = top.max(estimate);
            estimate
        })
    });
    top
}

fn select(blocks: &[Block], estimates: &[Estimates], low: i16, high: i16, out: &mut Vec<Row>) {
    pick(blocks, estimates, out, |block| {
        block.iter().rfold(0, |lanes, estimate| lanes << 1 | u16::from((low..=high).contains(estimate)))
    });
}

fn dots(table: &Table, query: &[i16], rows: &[Row], out: &mut [i32]) {
    each_row(table, rows, |at, row| {
        let halves = row.body.iter().flat_map(|line| line.0.as_chunks::<32>().0);
        let planes = row.signs.iter().map(|signs| signs.lane(row.lane)).zip(row.tail);
        out[at] = 0;
        for (((signs, &odd), halves), values) in planes.zip(halves).zip(query.as_chunks::<32>().0) {
            let (signs, odd) = (i32::from_le_bytes(signs), i32::from_le_bytes(odd));
            for bit in 0..32 {
                let size = i32::from(halves[bit]) * 2 + (odd >> bit & 1);
                out[at] += (1 - 2 * (signs >> bit & 1)) * size * i32::from(values[bit]);
            }
        }
    });
}
