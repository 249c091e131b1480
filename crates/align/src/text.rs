//! What two nodes' texts say about their being the same thing.

use crate::rows::Scored;
use crate::spelling::Spellings;
use crate::{Ends, Error, Graph, Report, ends, vectors};

/// The candidates that a node gets from each source: embedding, spelling and neighbourhood.
pub const NEAREST: usize = 10;
/// Among many copies of one text, the usual similarity is 1, and nothing could stand out from it.
const MAX_USUAL: f32 = 0.95;

pub const FEATURES: usize = 7;
/// Log-odds for each of [`Texts::features`], before any is fitted to the graphs at hand.
pub const PRIOR: [f32; FEATURES] = [-3.0, 3.0, 2.0, 3.0, 2.0, 1.0, -5.0];

pub struct Texts<'a> {
    graphs: [&'a Graph; 2],
    spellings: Spellings,
    by_meaning: Nearest,
    by_spelling: Nearest,
}

#[derive(Clone)]
struct Nearest {
    lists: [Vec<Vec<Scored>>; 2],
    /// Each node's mean similarity to its runners-up: how alike a wrong partner tends to look.
    usual: [Vec<f32>; 2],
}

impl<'a> Texts<'a> {
    pub fn compare(graphs: [&'a Graph; 2], progress: Report) -> Result<Self, Error> {
        let [a, b] = graphs.map(|graph| &graph.vectors);
        if a.dimensions != b.dimensions {
            return Err(Error::Dimensions(a.dimensions, b.dimensions));
        }
        let spellings = Spellings::new(graphs);
        let by_spelling = Nearest::new([0, 1].map(|side| spellings.nearest(side)));
        let by_meaning = match a.dimensions {
            0 => by_spelling.clone(),
            _ => Nearest::new(vectors::nearest([a, b], progress)?),
        };
        Ok(Self { graphs, spellings, by_meaning, by_spelling })
    }

    /// The pairs that are close in meaning or in spelling, with repeats.
    pub fn close_pairs(&self) -> impl Iterator<Item = Ends> {
        [&self.by_meaning, &self.by_spelling].into_iter().flat_map(|nearest| pairs_of(&nearest.lists))
    }

    /// The cosines of the embeddings and of the spellings. With no embeddings, spelling stands in.
    pub fn similarities(&self, pair: Ends) -> [f32; 2] {
        let ([a, b], spelling) = (self.graphs.map(|graph| &graph.vectors), self.spellings.cosine(pair));
        [if a.dimensions == 0 { spelling } else { a.cosine(pair[0], b, pair[1]) }, spelling]
    }

    pub fn features(&self, pair: Ends) -> [f32; FEATURES] {
        let [meaning, spelling] = self.similarities(pair);
        let (meaning, spelling) =
            (self.by_meaning.lead(pair, meaning), self.by_spelling.lead(pair, spelling));
        let [a, b] = [0, 1].map(|side| &self.graphs[side].words[pair[side] as usize]);
        [
            1.0,
            meaning.max(0.0),
            meaning.min(0.0),
            spelling.max(0.0),
            spelling.min(0.0),
            f32::from(a.same_text(b)),
            f32::from(a.numbers_clash(b)),
        ]
    }
}

impl Nearest {
    fn new(lists: [Vec<Vec<Scored>>; 2]) -> Self {
        // A short list counts as ending in unrelated nodes, so that in a tiny graph one rival is not the norm.
        let usual = |list: &Vec<Scored>| list.iter().skip(1).map(|x| x.1).sum::<f32>() / (NEAREST - 1) as f32;
        Self { usual: lists.each_ref().map(|side| side.iter().map(usual).collect()), lists }
    }

    /// How far a similarity stands out: 0 for the usual and 1 for the identical, whatever the embedder's
    /// range and however crowded this part of it is.
    fn lead(&self, [a, b]: Ends, similarity: f32) -> f32 {
        let usual = self.usual[0][a as usize].midpoint(self.usual[1][b as usize]).min(MAX_USUAL);
        ((similarity - usual) / (1.0 - usual)).max(-1.0)
    }
}

/// From each side's lists of partners.
pub fn pairs_of(lists: &[Vec<Vec<Scored>>; 2]) -> impl Iterator<Item = Ends> {
    lists.iter().enumerate().flat_map(|(side, lists)| {
        lists.iter().zip(0..).flat_map(move |(list, node)| list.iter().map(move |x| ends(side, node, x.0)))
    })
}
