//! Partial Fused Gromov-Wasserstein transport with the square loss. It minimises
//!
//! ```text
//! Σ cost(i, j) T(i, j)  +  STRUCTURE · Σ (A(i, k) − B(j, l))² T(i, j) T(k, l)
//! ```
//!
//! less an entropy, over plans `T` whose rows and columns sum to at most 1. `A` and `B` are the weighted
//! adjacency matrices. A good pair's cost is negative, so the amount of mass to move is found, not given.

use rayon::prelude::*;

use crate::logistic::dot;
use crate::plan::{Pair, Plan, Surroundings};
use crate::{Problem, Progress, Report, Stage, candidates, text};

pub const STRUCTURE: f32 = 2.0;
/// What matching a pair earns, whatever its texts.
const REWARD: f32 = 2.0;
const ROUNDS: usize = 6;

/// Each round solves the linear problem that the objective's gradient poses.
pub fn solve(problem: &Problem, progress: Report) -> Plan {
    let mut plan = candidates::by_text(problem);
    for round in 0..=ROUNDS {
        if round % 3 == 1 {
            candidates::widen(problem, &mut plan);
        }
        plan.transport(&descent(problem, &plan));
        progress(Progress { stage: Stage::Matching, done: round, total: ROUNDS });
    }
    plan
}

/// The objective's gradient, negated.
pub fn descent(problem: &Problem, plan: &Plan) -> Vec<f32> {
    let descent = |(pair, distortion): (&Pair, f32)| -cost(pair) - 2.0 * STRUCTURE * distortion;
    plan.pairs.iter().zip(distortions(problem, plan)).map(descent).collect()
}

pub fn cost(pair: &Pair) -> f32 {
    -REWARD - dot(&pair.text, &text::PRIOR)
}

/// For each pair (i, j), the sum of (A(i, k) − B(j, l))² T(k, l). With the square multiplied out, only
/// edges contribute.
pub fn distortions(problem: &Problem, plan: &Plan) -> Vec<f32> {
    let around = Surroundings::new(problem, plan);
    let [of_a, of_b] = around.matched_around(problem.sizes(), |link| link.weight * link.weight);
    let distortion = |&Pair { ends, .. }: &Pair| {
        let mut kept = 0.0;
        around.squares(ends, |square| kept += square.links[0].weight * square.mass * square.links[1].weight);
        of_a[ends[0] as usize] + of_b[ends[1] as usize] - 2.0 * kept
    };
    plan.pairs.par_iter().map(distortion).collect()
}
