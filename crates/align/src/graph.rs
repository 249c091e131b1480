//! One side of an alignment, checked and indexed.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::Error;
use crate::rows::Rows;
use crate::spelling::Words;
use crate::vectors::Vectors;

#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub text: &'a str,
    /// The text's embedding, of any scale. Where all are empty, texts are compared by spelling alone.
    pub vector: &'a [f32],
}

/// Nodes are named by position. The two graphs need not name or direct their relations alike.
#[derive(Clone, Copy, Debug)]
pub struct Edge<'a> {
    pub from: usize,
    pub relation: &'a str,
    pub to: usize,
}

pub struct Graph {
    pub(crate) words: Vec<Words>,
    pub(crate) vectors: Vectors,
    /// Each node's neighbours, once each, in ascending order.
    pub(crate) links: Rows<Link>,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub node: u32,
    /// The entry of the structure matrix. It falls with both degrees, as sharing a hub says little.
    pub weight: f32,
    /// The relation and its direction, as the neighbour sees them.
    pub role: u32,
    /// One over the root of how many nodes have this role for the neighbour: high for its only successor,
    /// low for one of its many members.
    pub rarity: f32,
}

impl Graph {
    /// Self-edges are ignored. Of several edges between two nodes, the one with the commonest relation counts.
    pub fn new(nodes: &[Node], edges: &[Edge]) -> Result<Self, Error> {
        if i32::try_from(nodes.len().max(edges.len())).is_err() {
            return Err(Error::TooLarge);
        }
        if let Some(node) = edges.iter().map(|edge| edge.from.max(edge.to)).find(|node| *node >= nodes.len())
        {
            return Err(Error::NoSuchNode(node));
        }
        Ok(Self {
            vectors: Vectors::new(nodes)?,
            words: nodes.par_iter().map(|node| Words::new(node.text)).collect(),
            links: links(nodes.len(), edges),
        })
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

fn links(nodes: usize, edges: &[Edge]) -> Rows<Link> {
    let ranks = relation_ranks(edges);
    let both_ways = |edge: &Edge| {
        let (from, to, role) = (edge.from as u32, edge.to as u32, 2 * ranks[edge.relation]);
        [(from, to, role), (to, from, role + 1)]
    };
    let mut arcs: Vec<_> = edges.iter().filter(|edge| edge.from != edge.to).flat_map(both_ways).collect();
    arcs.sort_unstable();
    arcs.dedup_by_key(|&mut (from, to, _)| (from, to));

    let (mut degrees, mut holders) = (vec![1u32; nodes], HashMap::<_, u32>::default());
    for &(from, _, role) in &arcs {
        degrees[from as usize] += 1;
        *holders.entry((from, role)).or_default() += 1;
    }
    let link = |&(from, to, role): &(u32, u32, u32)| {
        let weight = (degrees[from as usize] as f32 * degrees[to as usize] as f32).powf(-0.25);
        (to, Link { node: from, weight, role, rarity: (holders[&(from, role)] as f32).sqrt().recip() })
    };
    Rows::new(nodes, arcs.iter().map(link))
}

/// Numbers the relations, commonest first, so that the order of the edges does not matter.
fn relation_ranks<'a>(edges: &[Edge<'a>]) -> HashMap<&'a str, u32> {
    let mut counts = HashMap::<_, usize>::default();
    edges.iter().for_each(|edge| *counts.entry(edge.relation).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    counts.into_iter().map(|(name, _)| name).zip(0..).collect()
}
