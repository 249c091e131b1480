//! Logistic regression on soft labels, pulled towards prior weights.

use rayon::prelude::*;

/// The precision of the prior. It decides on small graphs, and hardly counts on large ones.
const RIDGE: f64 = 2.0;
/// Far from the optimum, a full Newton step can overshoot.
const MAX_STEP: f64 = 2.0;
/// Sums are taken over fixed chunks and then in order, so that threads do not change their rounding.
const CHUNK: usize = 4096;

pub fn dot<const N: usize>(features: &[f32; N], weights: &[f32; N]) -> f32 {
    features.iter().zip(weights).map(|(feature, weight)| feature * weight).sum()
}

/// Moves `weights` by one step of Newton's method.
pub fn improve<const N: usize>(weights: &mut [f32; N], prior: &[f32; N], rows: &[[f32; N]], labels: &[f32]) {
    let chunks = rows.par_chunks(CHUNK).zip(labels.par_chunks(CHUNK));
    let parts: Vec<_> = chunks.map(|(rows, labels)| derivatives(weights, rows, labels)).collect();
    let slope =
        |i: usize| RIDGE * f64::from(prior[i] - weights[i]) + parts.iter().map(|part| part.0[i]).sum::<f64>();
    let curvature =
        |i: usize, j: usize| RIDGE * f64::from(i == j) + parts.iter().map(|part| part.1[i][j]).sum::<f64>();
    let step: [f64; N] =
        solve(std::array::from_fn(|i| std::array::from_fn(|j| curvature(i, j))), std::array::from_fn(slope));
    let excess = step.iter().fold(1.0, |most: f64, part| most.max(part.abs() / MAX_STEP));
    weights.iter_mut().zip(step).for_each(|(weight, part)| *weight += (part / excess) as f32);
}

/// The log-likelihood's gradient, and its Hessian negated.
fn derivatives<const N: usize>(
    weights: &[f32; N],
    rows: &[[f32; N]],
    labels: &[f32],
) -> ([f64; N], [[f64; N]; N]) {
    let (mut slope, mut curvature) = ([0.0; N], [[0.0; N]; N]);
    for (row, &label) in rows.iter().zip(labels) {
        let predicted = f64::from(1.0 / (1.0 + (-dot(row, weights)).exp()));
        let row = row.map(f64::from);
        for ((slope, curvature), feature) in slope.iter_mut().zip(&mut curvature).zip(row) {
            *slope += feature * (f64::from(label) - predicted);
            let scale = feature * predicted * (1.0 - predicted);
            curvature.iter_mut().zip(row).for_each(|(sum, other)| *sum += scale * other);
        }
    }
    (slope, curvature)
}

/// Gauss-Jordan elimination. The ridge makes the matrix positive definite, so it needs no pivoting.
fn solve<const N: usize>(mut matrix: [[f64; N]; N], mut right: [f64; N]) -> [f64; N] {
    for pivot in 0..N {
        let (pivot_row, pivot_right) = (matrix[pivot], right[pivot]);
        for row in (0..N).filter(|row| *row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            matrix[row].iter_mut().zip(pivot_row).for_each(|(value, above)| *value -= factor * above);
            right[row] -= factor * pivot_right;
        }
    }
    std::array::from_fn(|row| right[row] / matrix[row][row])
}
