//! Turns a transport plan into probabilities, by learning what the evidence is worth in these two graphs.
//!
//! No labels are needed, because a node has at most one partner: the rivals of a clear match are known to
//! be wrong, and show how good a wrong pair can look. Each round fits a logistic model to the plan, and
//! transports again by that model's odds (expectation-maximisation).

use rayon::prelude::*;

use crate::logistic::{self, dot};
use crate::plan::{Pair, Plan, Surroundings};
use crate::relations::Relations;
use crate::{Problem, Progress, Report, Stage, candidates, text};

/// Fixed, rather than until nothing moves: where evidence is thin, the fit in the end believes its own guesses.
const ROUNDS: usize = 10;
const NEWTON_STEPS: usize = 2;
/// Bounds the belief that a node must have a partner because nearly all others do.
const MAX_SCARCITY: f32 = 4.0;

/// Log-odds for the structural features, in the order in which `features` lists them.
const STRUCTURE_PRIOR: [f32; 5] = [2.0, 1.0, -1.5, 1.0, 4.0];
const FEATURES: usize = text::FEATURES + STRUCTURE_PRIOR.len();

pub fn refine(problem: &Problem, mut plan: Plan, progress: Report) -> Plan {
    let prior = join(text::PRIOR, STRUCTURE_PRIOR);
    let mut weights = prior;
    for round in 1..=ROUNDS {
        if round == 3 {
            candidates::widen(problem, &mut plan);
        }
        let rows = features(problem, &plan);
        let masses: Vec<f32> = plan.pairs.iter().map(|pair| pair.mass).collect();
        for _ in 0..NEWTON_STEPS {
            logistic::improve(&mut weights, &prior, &rows, &masses);
        }
        let scarcity = scarcity(problem.sizes(), &masses);
        plan.transport(&rows.iter().map(|row| dot(row, &weights) + scarcity).collect::<Vec<_>>());
        progress(Progress { stage: Stage::Scoring, done: round, total: ROUNDS });
    }
    plan
}

/// The model gives odds against all wrong pairs, but transport wants them against wrong pairs of two
/// unmatched nodes. This is the logarithm of how much rarer those are.
fn scarcity(sizes: [usize; 2], masses: &[f32]) -> f32 {
    let matched: f64 = masses.iter().copied().map(f64::from).sum();
    let [a, b] = sizes.map(|size| (1.0 - matched / (size + 1) as f64).max(0.0));
    (-(a * b).ln() as f32).min(MAX_SCARCITY)
}

fn features(problem: &Problem, plan: &Plan) -> Vec<[f32; FEATURES]> {
    let around = Surroundings::new(problem, plan);
    let (relations, matched) =
        (Relations::learn(plan, &around), around.matched_around(problem.sizes(), |_| 1.0));
    let describe = |pair: &Pair| {
        let (mut weighted, mut shared, mut same_role) = (0.0, 0.0f32, 0.0f32);
        around.squares(pair.ends, |square| {
            let [a, b] = square.links;
            weighted += square.mass * a.weight * b.weight;
            shared += square.mass;
            same_role += square.mass * a.rarity * b.rarity * relations.agreement(&square, pair.mass);
        });
        // Neighbours whose partners are not next to the other node. One graph may simply know more about a
        // node than the other, so it matters whether both have some.
        let [a, b] = [0, 1].map(|side| (matched[side][pair.ends[side] as usize] - shared).max(0.0).ln_1p());
        join(pair.text, [weighted, shared.ln_1p(), a + b, a.min(b), same_role.sqrt()])
    };
    plan.pairs.par_iter().map(describe).collect()
}

fn join(text: [f32; text::FEATURES], structure: [f32; STRUCTURE_PRIOR.len()]) -> [f32; FEATURES] {
    std::array::from_fn(|i| if i < text.len() { text[i] } else { structure[i - text.len()] })
}
