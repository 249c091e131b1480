use std::array::from_fn;

use fastrand::Rng;

use super::{Kernel, MAX_WEIGHT, Product, Set};
use crate::matrix::{COLUMNS, Line, Matrix, Quad, all};

impl Kernel {
    /// Whether it rounds as every kernel does but the one for processors with no fused multiply-add.
    pub fn is_fused(self) -> bool {
        !matches!(self.0, Set::Scalar)
    }
}

/// Every size of tile, and depths that end inside a panel.
fn shapes() -> impl Iterator<Item = (usize, usize)> {
    (0..=26).flat_map(|rows| [0, 1, 31, 32, 70, 384].map(|depth| (rows, depth)))
}

fn random<T: Copy + Default>(rows: usize, panels: usize, mut word: impl FnMut() -> T) -> Matrix<T> {
    let mut matrix = Matrix::new(rows, panels);
    matrix.lines.fill_with(|| Line(from_fn(|_| word())));
    matrix
}

fn expected<T: Copy, Sum: Default>(
    Product { input, weights, .. }: Product<T>,
    row: usize,
    add_product: impl Fn(Sum, T, T) -> Sum,
) -> [Sum; COLUMNS] {
    let value = |at: usize| input.lines[at / COLUMNS * input.stride + row].0[at % COLUMNS];
    from_fn(|column| {
        let terms = weights.iter().enumerate();
        terms.fold(Sum::default(), |sum, (at, line)| add_product(sum, value(at), line.0[column]))
    })
}

#[test]
fn every_kernel_multiplies_floats_exactly() {
    let mut rng = Rng::with_seed(1);
    for (rows, depth) in shapes() {
        let input = random(rows + 1, 12, || rng.f32() - 0.5);
        let weights = &random(depth, 1, || rng.f32() - 0.5).lines[..depth];
        let product = Product { input: input.at_row(1), weights, next: weights };
        for kernel in Kernel::available() {
            let mut out = vec![all(f32::NAN); rows];
            kernel.multiply_floats(product, &mut out);
            let step = |sum, a: f32, b| if kernel.is_fused() { a.mul_add(b, sum) } else { a * b + sum };
            for (row, line) in out.iter().enumerate() {
                assert_eq!(line.0, expected(product, row, step), "{kernel:?}, {rows} by {depth}");
            }
        }
    }
}

#[test]
fn every_kernel_multiplies_bytes_exactly_even_at_their_extremes() {
    let (mut rng, most) = (Rng::with_seed(2), MAX_WEIGHT.cast_signed());
    for (rows, depth) in shapes() {
        let input = random(rows + 1, 12, || if rng.bool() { [255; 4] } else { from_fn(|_| rng.u8(..)) });
        let weight = || -> Quad {
            let any = from_fn(|_| rng.i8(-most..=most));
            [[most; 4], [-most; 4], any][rng.usize(..3)].map(i8::cast_unsigned)
        };
        let weights = &random(depth, 1, weight).lines[..depth];
        let product = Product { input: input.at_row(1), weights, next: &[] };
        for kernel in Kernel::available() {
            let mut out = vec![all(f32::NAN); rows];
            kernel.multiply_bytes(product, &mut out);
            let value =
                |byte: u8| if kernel.lowest_input() < 0.0 { i32::from(byte as i8) } else { byte.into() };
            let step = |sum: i32, a: Quad, b: Quad| {
                sum + (0..4).map(|at| value(a[at]) * i32::from(b[at] as i8)).sum::<i32>()
            };
            for (row, line) in out.iter().enumerate() {
                let sums = expected(product, row, step).map(|sum| sum as f32);
                assert_eq!(line.0, sums, "{kernel:?}, {rows} by {depth}");
            }
        }
    }
}
