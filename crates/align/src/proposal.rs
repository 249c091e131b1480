//! From a plan to one-to-one proposals, each with its evidence.

use crate::plan::{Pair, Plan, Surroundings};
use crate::{DEFAULT_THRESHOLD, Problem};

/// Nodes are named by their positions in their graphs.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub a: usize,
    pub b: usize,
    /// The estimated probability that the two are the same thing.
    pub score: f32,
    /// The cosine of their vectors, or without vectors the spelling similarity.
    pub text_similarity: f32,
    /// The cosine of their character n-grams, from 0 to 1.
    pub spelling_similarity: f32,
    /// Pairs of their neighbours that are approved, or that would be proposed at the default threshold.
    pub matching_neighbours: Vec<(usize, usize)>,
}

pub(crate) fn select(problem: &Problem, plan: &Plan, threshold: f32) -> Vec<Proposal> {
    let chosen = one_to_one(problem, plan);
    let mut firm = Plan::new(problem.sizes());
    firm.pairs.extend(chosen.iter().filter(|pair| pair.mass >= DEFAULT_THRESHOLD).copied());
    let around = Surroundings::new(problem, &firm);
    let propose = |pair: &Pair| {
        let [text_similarity, spelling_similarity] = problem.texts.similarities(pair.ends);
        let mut matching_neighbours = Vec::new();
        around.squares(pair.ends, |square| {
            matching_neighbours.push(square.links.map(|link| link.node as usize).into());
        });
        matching_neighbours.sort_unstable();
        let [a, b] = pair.ends.map(|node| node as usize);
        Proposal { a, b, score: pair.mass, text_similarity, spelling_similarity, matching_neighbours }
    };
    chosen.iter().filter(|pair| pair.verdict.is_none() && pair.mass >= threshold).map(propose).collect()
}

/// Best first, passing over pairs with a node that a better one has taken.
fn one_to_one(problem: &Problem, plan: &Plan) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = plan.pairs.iter().filter(|pair| pair.mass > 0.0).copied().collect();
    pairs.sort_by(|x, y| y.mass.total_cmp(&x.mass));
    let [mut free_a, mut free_b] = problem.sizes().map(|size| vec![true; size]);
    pairs.retain(|&Pair { ends: [a, b], .. }| {
        let free = free_a[a as usize] && free_b[b as usize];
        if free {
            (free_a[a as usize], free_b[b as usize]) = (false, false);
        }
        free
    });
    pairs
}
