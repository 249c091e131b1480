//! Every kernel that this processor has, against sums that are taken one coordinate at a time.

use fastrand::Rng;

use super::*;
use crate::vector::columns::BLOCK;
use crate::vector::query::{Fine, PLANES};
use crate::vector::table::{Entry, MAX_GAIN};

const ROWS: usize = 2 * BLOCK + 70;

struct Plain {
    signs: Vec<u8>,
    gain: i32,
    odd: Vec<u8>,
    body: Vec<u8>,
}

fn bit(bytes: &[u8], at: usize) -> i64 {
    i64::from(bytes[at / 8] >> (at % 8) & 1)
}

/// Arbitrary rows, and at the front the two that push every sum furthest for this query.
fn rows(rng: &mut Rng, query: &[f32]) -> Vec<Plain> {
    let width = query.len();
    let agreeing =
        query.chunks(8).map(|eight| eight.iter().rfold(0, |bits, &value| bits << 1 | u8::from(value < 0.0)));
    let furthest = |flip| {
        let signs = agreeing.clone().map(|bits| bits ^ flip).collect();
        Plain { signs, gain: MAX_GAIN, odd: vec![255; width / 8], body: vec![255; width] }
    };
    let mut rows = vec![furthest(0), furthest(255)];
    rows.resize_with(ROWS, || {
        let [signs, odd, body] =
            [width / 8, width / 8, width].map(|length| (0..length).map(|_| rng.u8(..)).collect());
        Plain { signs, gain: rng.i32(4096..=MAX_GAIN), odd, body }
    });
    rows
}

/// A query that is flat after rotation takes every sum to its limit.
fn queries(rng: &mut Rng, width: usize) -> [Vec<f32>; 2] {
    let flat = (0..width).map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
    [flat, (0..width).map(|_| rng.f32() - 0.5).collect()].map(|values: Vec<f32>| {
        let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        values.iter().map(|value| value / length).collect()
    })
}

#[test]
fn every_kernel_gives_the_plain_sums() {
    let mut rng = Rng::with_seed(1);
    for (width, query) in
        [64, 384, 512, 1536, 8192].map(|width| queries(&mut rng, width).map(|one| (width, one))).concat()
    {
        let (plain, mut table) = (rows(&mut rng, &query), Table::new(width, width / 8, width));
        for Plain { signs, gain, odd, body } in &plain {
            table.push(Entry { signs, gain: *gain, odd, body, scale: -1.0 });
        }
        let (voters, coarse) = (Voters::new(&query), Coarse::new(&query));
        let Fine::Integer { values, .. } = Fine::integer(&query) else { unreachable!() };
        let level = |at: usize| -> i64 {
            let minus = |plane: usize| coarse.lines[at / BLOCK].signs[plane].0[at / 64 % 8] >> (at % 64) & 1;
            (0..PLANES).map(|plane| (1 - 2 * minus(plane) as i64) << plane).sum()
        };
        let levels: Vec<_> = (0..width).map(level).collect();
        let sum = |row: &Plain, term: &dyn Fn(usize) -> i64| -> i64 {
            (0..width).map(|at| (1 - 2 * bit(&row.signs, at)) * term(at)).sum()
        };
        let sampled: Vec<Row> = [0, 1].into_iter().chain((0..60).map(|_| rng.u32(..ROWS as u32))).collect();
        let sums = sampled.iter().map(|&row| &plain[row as usize]).map(|row| {
            let size = |at: usize| i64::from(row.body[at]) * 2 + bit(&row.odd, at);
            (
                sum(row, &|at| levels[at]) * i64::from(row.gain),
                sum(row, &|at| size(at) * i64::from(values[at])),
            )
        });
        let sums: Vec<_> = sums.collect();
        let objects = |row: &Plain| {
            let against = voters
                .each
                .iter()
                .filter(|one| bit(&row.signs, one.coordinate) != i64::from(query[one.coordinate] < 0.0));
            against.count() as u8
        };
        let objections: Vec<u8> = plain.iter().map(objects).collect();
        assert_eq!(objections[..2], [0, 64]);
        let visible = [Bits::all(true), Bits(std::array::from_fn(|_| rng.u64(..)))];
        let is_visible = |&row: &usize| visible[row / BLOCK].0[row / 64 % 8] >> (row % 64) & 1 == 1;

        for kernel in Kernel::available() {
            let case = format!("{} at width {width}", kernel.name);
            let (mut estimates, mut dots) = (vec![7; sampled.len()], vec![7; sampled.len()]);
            kernel.estimates(&table, &coarse, &sampled, &mut estimates);
            kernel.dots(&table, &values, &sampled, &mut dots);
            let found = estimates.into_iter().map(i64::from).zip(dots.into_iter().map(i64::from));
            assert_eq!(Vec::from_iter(found), sums, "{case}");

            let mut found = vec![7; ROWS];
            kernel.objections(&table, &voters, &Vec::from_iter(0..ROWS as Row), &mut found);
            assert_eq!(found, objections, "{case}");

            let (mut tallies, mut fewest) = ([Tally::default(); 2], [7; 2]);
            tallies.iter_mut().zip(visible).for_each(|(tally, visible)| tally.waiting = visible);
            kernel.tally(&table, &voters, &[0, 1], &mut tallies, &mut fewest);
            let shown = || (BLOCK..2 * BLOCK).filter(is_visible);
            assert_eq!(kernel.count(&visible[1]), shown().count() as u64, "{case}");
            assert_eq!(fewest, [0, shown().map(|row| objections[row]).min().unwrap()], "{case}");
            for most in 0..=64 {
                let mut taken = Vec::new();
                kernel.take(&[0, 1], &mut tallies, &fewest, most, &mut taken);
                let due = (0..2 * BLOCK).filter(is_visible).filter(|&row| objections[row] == most);
                assert_eq!(taken, Vec::from_iter(due.map(|row| row as Row)), "{case}");
            }
        }
    }
}
