//! Two noisy views of one random graph.

use fastrand::Rng;

use crate::{Edge, Graph, Node};

const DIMENSIONS: usize = 24;

#[derive(Clone, Copy)]
pub struct Recipe {
    pub sizes: [usize; 2],
    pub shared: usize,
    /// Edges from each entity. A view holds four in five of those between its nodes.
    pub degree: usize,
    /// Each node's vector and name are blurred by a random part of this.
    pub noise: f32,
    pub seed: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { sizes: [300, 300], shared: 200, degree: 5, noise: 1.0, seed: 1 }
    }
}

pub struct Sample {
    pub a: Graph,
    pub b: Graph,
    pub truth: Vec<(usize, usize)>,
}

impl Sample {
    pub fn new(Recipe { sizes, shared, degree, noise, seed }: Recipe) -> Self {
        let mut random = Rng::with_seed(seed);
        let total = sizes[0] + sizes[1] - shared;
        let names: Vec<Vec<char>> =
            (0..total).map(|_| (0..8).map(|_| random.lowercase()).collect()).collect();
        let vectors: Vec<[f32; DIMENSIONS]> =
            (0..total).map(|_| std::array::from_fn(|_| random.f32() - 0.5)).collect();
        let edges: Vec<_> = (0..total * degree)
            .map(|n| (n / degree, ["owns", "uses", "near"][n % 3], random.usize(..total)))
            .collect();

        let mut members: [Vec<usize>; 2] = [(0..sizes[0]).collect(), (sizes[0] - shared..total).collect()];
        members.iter_mut().for_each(|entities| random.shuffle(entities));
        let position = |side: usize, entity| members[side].iter().position(|member| *member == entity);
        let [a, b] = [0, 1].map(|side| {
            let blurred = |&entity: &usize| {
                let blur = noise * random.f32();
                let letter = |&own: &char| if random.f32() < 0.7 * blur { random.lowercase() } else { own };
                let name: String = names[entity].iter().map(letter).collect();
                (name, vectors[entity].map(|value| value + 2.0 * blur * (random.f32() - 0.5)))
            };
            let texts: Vec<_> = members[side].iter().map(blurred).collect();
            let nodes: Vec<_> = texts.iter().map(|(text, vector)| Node { text, vector }).collect();
            let seen = edges.iter().filter(|_| random.f32() < 0.8).filter_map(|&(from, relation, to)| {
                Some(Edge { from: position(side, from)?, relation, to: position(side, to)? })
            });
            Graph::new(&nodes, &seen.collect::<Vec<_>>()).unwrap()
        });
        Self {
            a,
            b,
            truth: (0..total).filter_map(|entity| position(0, entity).zip(position(1, entity))).collect(),
        }
    }
}
