//! The pairs worth considering: close in text, or next to pairs that match.

use rayon::prelude::*;

use crate::plan::{Pair, Plan, Support};
use crate::rows::{Scored, Tally};
use crate::text::{NEAREST, pairs_of};
use crate::{Ends, Problem, ends};

/// A node with more neighbours than this suggests none of them, which keeps the work linear in the edges.
const HUB: usize = 256;
/// So many of the nodes with the most shared neighbours have their texts compared.
const SHORTLIST: usize = 32;
/// Shared neighbours against text similarity, in ranking those.
const STRUCTURE_WEIGHT: f32 = 4.0;

pub fn by_text(problem: &Problem) -> Plan {
    let mut plan = Plan::new(problem.sizes());
    add(problem, &mut plan, problem.texts.close_pairs().chain(problem.decided.approved.iter().copied()));
    plan
}

/// Adds the pairs that the plan's matches suggest.
pub fn widen(problem: &Problem, plan: &mut Plan) {
    let suggested = [0, 1].map(|side| by_neighbours(problem, &plan.support(side), side));
    add(problem, plan, pairs_of(&suggested));
}

fn by_neighbours(problem: &Problem, support: &Support, side: usize) -> Vec<Vec<Scored>> {
    let (own, other) = (problem.graphs[side], problem.graphs[1 - side]);
    let suggest = |tally: &mut Tally, node: u32| {
        for link in own.links.row(node) {
            for &(partner, mass) in support.row(link.node) {
                let around = other.links.row(partner);
                if around.len() <= HUB {
                    around.iter().for_each(|far| tally.add(far.node, link.weight * mass * far.weight));
                }
            }
        }
        tally.take_best(SHORTLIST, NEAREST, |(candidate, shared)| {
            let [meaning, spelling] = problem.texts.similarities(ends(side, node, candidate));
            STRUCTURE_WEIGHT * shared + meaning + spelling
        })
    };
    (0..own.len() as u32).into_par_iter().map_init(|| Tally::new(other.len()), suggest).collect()
}

fn add(problem: &Problem, plan: &mut Plan, pairs: impl Iterator<Item = Ends>) {
    let mut pairs: Vec<Ends> = pairs.collect();
    pairs.par_sort_unstable();
    pairs.dedup();
    let is_new = |ends: &Ends| plan.pairs.binary_search_by_key(ends, |pair| pair.ends).is_err();
    let describe = |ends| Pair {
        ends,
        text: problem.texts.features(ends),
        verdict: problem.decided.verdict(ends),
        mass: 0.0,
    };
    let new: Vec<Pair> = pairs.into_par_iter().filter(is_new).map(describe).collect();
    plan.pairs.extend(new);
    plan.pairs.sort_by_key(|pair| pair.ends);
}
