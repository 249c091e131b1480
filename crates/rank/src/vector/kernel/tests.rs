//! Every kernel that this processor has, against the scalar one.

use fastrand::Rng;

use super::*;
use crate::vector::query::Fine;
use crate::vector::table::{Entry, MAX_GAIN};
use crate::vector::{Codec, Query};

const ROWS: usize = 1100;

/// Arbitrary rows, and at the front the two that push every sum furthest for this query.
fn table(rng: &mut Rng, width: usize, query: &[i16]) -> Table {
    let mut table = Table::new(width, width / 8, width);
    let agreeing =
        query.chunks(8).map(|eight| eight.iter().rfold(0, |bits, &value| bits << 1 | u8::from(value < 0)));
    for flip in [0, 255] {
        let signs: Vec<u8> = agreeing.clone().map(|bits| bits ^ flip).collect();
        let body = &vec![255; width];
        table.push(Entry { signs: &signs, gain: MAX_GAIN, odd: &body[..width / 8], body, scale: 1.0 });
    }
    let mut bytes = vec![0; width / 4 + width];
    while table.len() < ROWS {
        rng.fill(&mut bytes);
        let (planes, body) = bytes.split_at(width / 4);
        let (signs, odd) = planes.split_at(width / 8);
        table.push(Entry { signs, gain: rng.i32(4096..=MAX_GAIN), odd, body, scale: 1.0 });
    }
    table
}

/// A query that is flat after rotation fills every table to its limit.
fn queries(rng: &mut Rng, width: usize) -> [(Coarse, Vec<i16>); 2] {
    let flat: Vec<f32> =
        (0..width).map(|_| if rng.bool() { 1.0 } else { -1.0 } / (width as f32).sqrt()).collect();
    let usual: Vec<f32> = (0..width).map(|_| rng.f32() - 0.5).collect();
    let Query { coarse, fine, .. } = Codec::new(width).query(&usual).unwrap();
    [(Coarse::new(&flat), Fine::integer(&flat)), (coarse, fine)].map(|(coarse, fine)| match fine {
        Fine::Integer { values, .. } => (coarse, values),
        Fine::Exact(_) => (coarse, vec![1; width]),
    })
}

#[test]
fn every_kernel_equals_the_scalar_one() {
    let mut rng = Rng::with_seed(1);
    for width in [64, 128, 384, 2112, 4160, 8192] {
        for (coarse, values) in queries(&mut rng, width) {
            let table = table(&mut rng, width, &values);
            let mut blocks = vec![Block { index: 0, visible: u16::MAX }];
            let others = (1..(ROWS / LANES) as u32).map(|index| Block { index, visible: rng.u16(..) });
            blocks.extend(others.filter(|block| block.visible % 4 > 0));
            let rows: Vec<Row> = [0, 1].into_iter().chain((0..99).map(|_| rng.u32(..ROWS as u32))).collect();
            let run = |kernel: Kernel| {
                let (mut estimates, mut dots) = (vec![[7; LANES]; blocks.len()], vec![7; rows.len()]);
                let top = kernel.estimate(&table, &coarse, &blocks, &mut estimates);
                kernel.dots(&table, &values, &rows, &mut dots);
                let edge = estimates[0][5];
                let bands = [(HIDDEN + 1, top), (edge, edge), (edge + 1, i16::MAX), (HIDDEN + 1, edge - 1)];
                let picked = bands.map(|(low, high)| {
                    let mut picked = Vec::new();
                    kernel.select(&blocks, &estimates, low, high, &mut picked);
                    picked
                });
                (top, estimates, dots, picked)
            };
            let expected = run(scalar::KERNEL);
            let (top, estimates, _, [all, parts @ ..]) = &expected;
            assert_eq!(estimates.as_flattened().iter().max(), Some(top));
            assert_eq!(all.len() as u32, blocks.iter().map(|block| block.visible.count_ones()).sum());
            assert_eq!(all.len(), parts.iter().map(Vec::len).sum());
            if width > 64 {
                assert!(estimates[0][0] == *top && estimates[0][1] < 0, "{width}: an estimate overflowed");
            }
            for kernel in Kernel::available() {
                assert!(run(kernel) == expected, "{} at width {width}", kernel.name);
            }
        }
    }
}
