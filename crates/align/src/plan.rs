//! A sparse transport plan, in which each node has at most one unit of mass to give or to take.

use rayon::prelude::*;

use crate::graph::Link;
use crate::rows::{Rows, Scored};
use crate::{Ends, Problem, text};

/// Less mass than this is left out of sums over neighbours, so a node has at most 50 partners in them.
pub const NEGLIGIBLE: f32 = 0.02;
/// Odds within this bound can be added to 1 and taken away again in an `f64`.
const MAX_LOG_ODDS: f32 = 30.0;
const SWEEPS: usize = 15;

pub struct Plan {
    sizes: [usize; 2],
    /// In ascending order of their ends.
    pub pairs: Vec<Pair>,
}

#[derive(Clone, Copy)]
pub struct Pair {
    pub ends: Ends,
    pub text: [f32; text::FEATURES],
    pub verdict: Option<bool>,
    pub mass: f32,
}

/// For each node of one side, the partners that hold its mass.
pub type Support = Rows<Scored>;

/// An edge of `a` and an edge of `b` that lead from a pair to another pair, which has this mass.
pub struct Square {
    pub links: [Link; 2],
    pub mass: f32,
}

impl Plan {
    pub fn new(sizes: [usize; 2]) -> Self {
        Self { sizes, pairs: Vec::new() }
    }

    /// Solves the linear problem: sets each pair's mass to its probability among all one-to-one matchings,
    /// given its log-odds against both nodes staying unmatched.
    ///
    /// This is Sinkhorn's scaling with the Bethe entropy in place of Shannon's, also known as belief
    /// propagation. A pair does not compete with itself, so one with no rivals gets exactly its own odds.
    pub fn transport(&mut self, log_odds: &[f32]) {
        let odds = |(pair, log_odds): (&Pair, &f32)| match pair.verdict {
            Some(true) => f64::from(MAX_LOG_ODDS).exp(),
            Some(false) => 0.0,
            None => f64::from(log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)).exp(),
        };
        let odds: Vec<f64> = self.pairs.par_iter().zip(log_odds).map(odds).collect();
        let ends: Vec<Ends> = self.pairs.iter().map(|pair| pair.ends).collect();
        // A pair's claim on one of its nodes is its odds, discounted by its rivals' claims on the other.
        let mut claims = odds.clone();
        let mut totals = vec![1.0; self.sizes[0]];
        ends.iter().zip(&claims).for_each(|(ends, claim)| totals[ends[0] as usize] += claim);
        for side in [0, 1].into_iter().cycle().take(2 * SWEEPS) {
            let mut next = vec![1.0; self.sizes[1 - side]];
            for ((claim, odds), ends) in claims.iter_mut().zip(&odds).zip(&ends) {
                *claim = odds / (totals[ends[side] as usize] - *claim).max(1.0);
                next[ends[1 - side] as usize] += *claim;
            }
            totals = next;
        }
        for (pair, claim) in self.pairs.iter_mut().zip(claims) {
            pair.mass = (claim / totals[pair.ends[0] as usize]) as f32;
        }
        // Sweeps that stop short of convergence can leave a node of `b` with too much.
        let received = self.marginal(1);
        self.pairs.iter_mut().for_each(|pair| pair.mass /= received[pair.ends[1] as usize].max(1.0));
    }

    /// How much of each node is matched.
    fn marginal(&self, side: usize) -> Vec<f32> {
        let mut sums = vec![0.0; self.sizes[side]];
        self.pairs.iter().for_each(|pair| sums[pair.ends[side] as usize] += pair.mass);
        sums
    }

    pub fn support(&self, side: usize) -> Support {
        let held = self.pairs.iter().filter(|pair| pair.mass >= NEGLIGIBLE);
        Rows::new(self.sizes[side], held.map(|pair| (pair.ends[side], (pair.ends[1 - side], pair.mass))))
    }
}

/// A plan as seen from a pair: how its two nodes' neighbours are matched.
pub struct Surroundings<'a> {
    links: [&'a Rows<Link>; 2],
    support: [Support; 2],
}

impl<'a> Surroundings<'a> {
    pub fn new(problem: &Problem<'a>, plan: &Plan) -> Self {
        Self {
            links: problem.graphs.map(|graph| &graph.links),
            support: [0, 1].map(|side| plan.support(side)),
        }
    }

    /// Visits the neighbours of one node that are matched with neighbours of the other.
    pub fn squares(&self, ends: Ends, mut visit: impl FnMut(Square)) {
        let links = [0, 1].map(|side| self.links[side].row(ends[side]));
        // Starting from the node with fewer neighbours keeps a hub's many pairs cheap.
        let side = usize::from(links[1].len() < links[0].len());
        for &near in links[side] {
            for &(partner, mass) in self.support[side].row(near.node) {
                if let Ok(found) = links[1 - side].binary_search_by_key(&partner, |link| link.node) {
                    let far = links[1 - side][found];
                    visit(Square { links: if side == 0 { [near, far] } else { [far, near] }, mass });
                }
            }
        }
    }

    /// For each node, the mass matched among its neighbours, each weighted as `weight` says.
    pub fn matched_around(&self, sizes: [usize; 2], weight: impl Fn(&Link) -> f32) -> [Vec<f32>; 2] {
        [0, 1].map(|side| {
            let nodes = 0..sizes[side] as u32;
            let matched: Vec<f32> =
                nodes.clone().map(|node| self.support[side].row(node).iter().map(|x| x.1).sum()).collect();
            let share = |link: &Link| weight(link) * matched[link.node as usize];
            nodes.map(|node| self.links[side].row(node).iter().map(share).sum()).collect()
        })
    }
}
