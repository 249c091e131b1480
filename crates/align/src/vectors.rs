//! Embeddings, and each node's nearest ones on the other side.

use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::Matrix;

use crate::rows::Scored;
use crate::text::NEAREST;
use crate::{Error, Node, Progress, Report, Stage};

/// The cosines are never held all at once, only a tile of this many rows and columns.
const TILE: [usize; 2] = [512, 2048];
/// The columns of a tile that one task scans.
const STRIP: usize = 256;

/// Each of length one, or all zeros.
pub struct Vectors {
    pub dimensions: usize,
    values: Vec<f32>,
}

impl Vectors {
    pub fn new(nodes: &[Node]) -> Result<Self, Error> {
        let dimensions = nodes.first().map_or(0, |node| node.vector.len());
        let mut values = Vec::with_capacity(nodes.iter().map(|node| node.vector.len()).sum());
        for (position, Node { vector, .. }) in nodes.iter().enumerate() {
            if vector.len() != dimensions {
                return Err(Error::Dimensions(dimensions, vector.len()));
            }
            let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
            if !norm.is_finite() {
                return Err(Error::NotFinite(position));
            }
            let scale = if norm > 0.0 { norm.recip() } else { 0.0 };
            values.extend(vector.iter().map(|&value| (f64::from(value) * scale) as f32));
        }
        Ok(Self { dimensions, values })
    }

    pub fn cosine(&self, node: u32, other: &Self, partner: u32) -> f32 {
        let ((own, own_rest), (far, far_rest)) =
            (self.of(node).as_chunks::<16>(), other.of(partner).as_chunks::<16>());
        // Separate sums, which the compiler can keep in vector registers.
        let mut sums = [0.0; 16];
        for (x, y) in own.iter().zip(far) {
            sums = std::array::from_fn(|lane| sums[lane] + x[lane] * y[lane]);
        }
        let rest = own_rest.iter().zip(far_rest).map(|(x, y)| x * y);
        sums.into_iter().chain(rest).sum::<f32>().clamp(-1.0, 1.0)
    }

    fn of(&self, node: u32) -> &[f32] {
        &self.values[node as usize * self.dimensions..][..self.dimensions]
    }

    fn tiles(&self, rows: usize) -> impl Iterator<Item = Matrix<'_, f32>> {
        let tiles = self.values.chunks(rows * self.dimensions);
        tiles.map(|tile| Matrix::from_data([tile.len() / self.dimensions, self.dimensions], tile))
    }
}

/// Exact, and best first. The vectors must have at least one dimension.
pub fn nearest([a, b]: [&Vectors; 2], progress: Report) -> Result<[Vec<Vec<Scored>>; 2], Error> {
    let mut best = [a, b].map(|side| vec![Vec::new(); side.values.len() / side.dimensions]);
    let [of_a, of_b] = &mut best;
    let (gemm, mut cosines, total) = (GemmExecutor::<f32>::new(), Vec::new(), of_a.len());
    let mut column_floors = vec![f32::MIN; of_b.len()];
    for (top, rows) in (0..).step_by(TILE[0]).zip(a.tiles(TILE[0])) {
        // Packed rows always take the kernel whose rounding does not depend on the number of threads.
        let packed = gemm.prepack_a(rows);
        let bottom = total.min(top + TILE[0]);
        for (left, columns) in (0..).step_by(TILE[1]).zip(b.tiles(TILE[1])) {
            let right = of_b.len().min(left + TILE[1]);
            cosines.resize((bottom - top) * (right - left), 0.0);
            let inputs = (GemmInputA::Packed(&packed), GemmInputB::Unpacked(columns.transposed()));
            gemm.gemm(&mut cosines, inputs.0, inputs.1, GemmOptions::default())
                .map_err(|error| Error::Multiply(error.to_string()))?;
            scan_rows(&cosines, left, &mut of_a[top..bottom]);
            scan_columns(&cosines, top, &mut of_b[left..right], &mut column_floors[left..right]);
        }
        progress(Progress { stage: Stage::Comparing, done: bottom, total });
    }
    Ok(best)
}

fn scan_rows(tile: &[f32], left: usize, best: &mut [Vec<Scored>]) {
    tile.par_chunks(tile.len() / best.len()).zip(best).for_each(|(row, best)| {
        let mut least = floor(best);
        for (column, &cosine) in row.iter().enumerate() {
            if cosine > least {
                least = insert(best, left + column, cosine);
            }
        }
    });
}

fn scan_columns(tile: &[f32], top: usize, best: &mut [Vec<Scored>], floors: &mut [f32]) {
    let width = best.len();
    let strips = best.par_chunks_mut(STRIP).zip(floors.par_chunks_mut(STRIP));
    strips.enumerate().for_each(|(strip, (best, floors))| {
        for (row, cosines) in tile.chunks(width).enumerate() {
            for ((&cosine, least), best) in cosines[strip * STRIP..].iter().zip(&mut *floors).zip(&mut *best)
            {
                if cosine > *least {
                    *least = insert(best, top + row, cosine);
                }
            }
        }
    });
}

/// What a cosine must beat to enter the list.
fn floor(best: &[Scored]) -> f32 {
    best.get(NEAREST - 1).map_or(f32::MIN, |last| last.1)
}

/// Returns the new floor.
fn insert(best: &mut Vec<Scored>, node: usize, cosine: f32) -> f32 {
    best.truncate(NEAREST - 1);
    best.insert(best.partition_point(|other| other.1 >= cosine), (node as u32, cosine));
    floor(best)
}
