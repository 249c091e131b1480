//! Finds the nodes that two graphs share, from their texts and their structure, with no examples to learn from.
//!
//! `candidates` keeps a few dozen possible partners a node. `gromov` solves partial Fused Gromov-Wasserstein
//! transport over them. `calibrate` turns that plan into probabilities, and `proposal` picks pairs one to one.
//! Work runs on the current rayon pool, and the result does not depend on that pool's size.

mod calibrate;
mod candidates;
mod decided;
mod graph;
mod gromov;
mod logistic;
mod plan;
mod proposal;
mod relations;
mod rows;
mod spelling;
#[cfg(test)]
mod tests;
mod text;
mod vectors;

use decided::Decided;
pub use graph::{Edge, Graph, Node};
pub use proposal::Proposal;
use text::Texts;

/// A little under even odds: a reviewer can reject a wrong pair, but never sees a missed one.
pub const DEFAULT_THRESHOLD: f32 = 0.4;

/// Nodes are named by their positions in `a` and in `b`.
#[derive(Clone, Debug)]
pub struct Options {
    /// The least score to propose, from 0 to 1.
    pub threshold: f32,
    /// Pairs known to be right. They vouch for their neighbours, and their nodes are not proposed again.
    pub approved: Vec<(usize, usize)>,
    /// Pairs known to be wrong. Their nodes are free to find other partners.
    pub rejected: Vec<(usize, usize)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { threshold: DEFAULT_THRESHOLD, approved: Vec::new(), rejected: Vec::new() }
    }
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Comparing,
    Matching,
    Scoring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    pub stage: Stage,
    pub done: usize,
    pub total: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the vector of node {0} holds a number that is not finite")]
    NotFinite(usize),
    #[error("vectors of {0} and of {1} dimensions cannot be compared")]
    Dimensions(usize, usize),
    #[error("there is no node {0}")]
    NoSuchNode(usize),
    #[error("a graph has too many nodes or edges to align")]
    TooLarge,
    #[error("the threshold must be from 0 to 1, not {0}")]
    Threshold(f32),
    #[error("cannot multiply the vectors: {0}")]
    Multiply(String),
}

/// Proposes pairs, best first, with each node in at most one. `progress` is called on the caller's thread.
pub fn align(
    a: &Graph,
    b: &Graph,
    options: &Options,
    mut progress: impl FnMut(Progress),
) -> Result<Vec<Proposal>, Error> {
    solve(a, b, options, &mut progress)
}

/// Not generic, so that it is compiled with this crate's optimisation rather than its caller's.
fn solve(a: &Graph, b: &Graph, options: &Options, progress: Report) -> Result<Vec<Proposal>, Error> {
    if !(0.0..=1.0).contains(&options.threshold) {
        return Err(Error::Threshold(options.threshold));
    }
    let decided = Decided::new([a.len(), b.len()], options)?;
    if a.is_empty() || b.is_empty() {
        return Ok(Vec::new());
    }
    let problem = Problem { graphs: [a, b], texts: Texts::compare([a, b], progress)?, decided };
    let plan = calibrate::refine(&problem, gromov::solve(&problem, progress), progress);
    Ok(proposal::select(&problem, &plan, options.threshold))
}

type Report<'a> = &'a mut dyn FnMut(Progress);

/// Throughout the crate, an array of two holds something of `a`, then the same of `b`.
struct Problem<'a> {
    graphs: [&'a Graph; 2],
    texts: Texts<'a>,
    decided: Decided,
}

impl Problem<'_> {
    fn sizes(&self) -> [usize; 2] {
        self.graphs.map(Graph::len)
    }
}

/// A node of `a` and a node of `b`.
type Ends = [u32; 2];

/// The pair of a node on `side` and a node on the other side.
fn ends(side: usize, own: u32, other: u32) -> Ends {
    if side == 0 { [own, other] } else { [other, own] }
}
