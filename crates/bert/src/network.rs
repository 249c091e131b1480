//! The network: embeddings, six layers, and what is read from their result.

#[cfg(test)]
mod tests;

use std::{array::from_fn, ops::Range};

use crate::attention::{HEADS, attend};
use crate::kernel::Kernel;
use crate::linear::{Linear, Quantised};
use crate::matrix::{COLUMNS, Line, Matrix, all};
use crate::weights::{Table, Tensors};
use crate::{MAX_TOKENS, Sequence, WIDTH};

const LAYERS: usize = 6;
const WIDE: usize = 4 * WIDTH;
/// So many tokens go through the dense layers together: enough to be worth fetching the weights for, and few
/// enough for the cache.
pub const BLOCK: usize = 96;

/// Gives each token a state, from its whole sequence.
pub struct Encoder {
    kernel: Kernel,
    words: Table,
    positions: Table,
    types: Table,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    /// Queries, keys and values at once.
    project: Linear,
    merge: Linear,
    merge_norm: Norm,
    widen: Linear,
    narrow: Linear,
    narrow_norm: Norm,
}

struct Norm {
    gain: Vec<Line>,
    bias: Vec<Line>,
}

/// Which of a sequence's final states will be read. The last layer works out no other.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    All,
    First,
}

impl Encoder {
    /// `None` if the file is not an export of such a network, in 32 bits or quantised to 7 by channel.
    pub fn from_onnx(file: &[u8]) -> Option<Self> {
        Self::load(&Tensors::from_onnx(file)?, "", LAYERS)
    }

    fn load(tensors: &Tensors, prefix: &str, layers: usize) -> Option<Self> {
        let table = |name| tensors.table(&format!("{prefix}embeddings.{name}_embeddings.weight"));
        let layer = |number| Layer::load(tensors, &format!("{prefix}encoder.layer.{number}"));
        Some(Self {
            kernel: Kernel::fastest(),
            words: table("word")?,
            positions: table("position")?,
            types: table("token_type")?,
            norm: Norm::load(tensors, &format!("{prefix}embeddings"))?,
            layers: (0..layers).map(layer).collect::<Option<_>>()?,
        })
    }

    /// The sum of each sequence's states.
    pub fn sums(&self, sequences: &[Sequence]) -> Vec<Vec<f32>> {
        let (states, spans) = self.run(sequences, Wanted::All);
        let sum = |lines: &[Line]| {
            lines.iter().fold([0.0; COLUMNS], |sum, line| from_fn(|at| sum[at] + line.0[at]))
        };
        let of_span =
            |rows: &Range<usize>| (0..HEADS).flat_map(|at| sum(&states.panel(at)[rows.clone()])).collect();
        spans.iter().map(of_span).collect()
    }

    /// The final states, and the rows that each sequence has among them.
    fn run(&self, sequences: &[Sequence], wanted: Wanted) -> (Matrix, Vec<Range<usize>>) {
        let (kernel, (mut states, spans)) = (self.kernel, self.embed(sequences));
        let rows = spans.last().map_or(0, |last| last.end);
        // Of even size, so that the last is not a few rows that fetch all the weights again.
        let block = rows.div_ceil(rows.div_ceil(BLOCK).max(1)).max(1);
        let blocks: Vec<_> = (0..rows).step_by(block).map(|start| start..rows.min(start + block)).collect();
        let firsts: Vec<_> = spans.iter().map(|span| span.start..span.start + 1).collect();

        let (mut projected, mut mixed) = (Matrix::new(rows, 3 * HEADS), Matrix::new(rows, HEADS));
        let (mut wide, mut change) = (Matrix::new(block, WIDE / COLUMNS), Matrix::new(block, HEADS));
        let room = &mut Quantised::new(block, WIDE / COLUMNS);
        for (number, layer) in (1..).zip(&self.layers) {
            for rows in &blocks {
                layer.project.apply(kernel, states.at_row(rows.start), room, &mut projected, rows.clone());
            }
            let only_first = wanted == Wanted::First && number == self.layers.len();
            attend(kernel, &projected, &spans, if only_first { 1 } else { MAX_TOKENS }, &mut mixed);
            for rows in if only_first { &firsts } else { &blocks } {
                layer.merge.apply(kernel, mixed.at_row(rows.start), room, &mut change, 0..rows.len());
                layer.merge_norm.apply(kernel, &change, &mut states, rows.clone());
                layer.widen.apply(kernel, states.at_row(rows.start), room, &mut wide, 0..rows.len());
                layer.narrow.apply(kernel, wide.at_row(0), room, &mut change, 0..rows.len());
                layer.narrow_norm.apply(kernel, &change, &mut states, rows.clone());
            }
        }
        (states, spans)
    }

    fn embed(&self, sequences: &[Sequence]) -> (Matrix, Vec<Range<usize>>) {
        let rows = sequences.iter().map(Sequence::tokens).sum();
        let (mut states, mut word) = (Matrix::new(rows, HEADS), Matrix::new(1, HEADS));
        let mut spans: Vec<Range<usize>> = Vec::new();
        for sequence in sequences {
            let start = spans.last().map_or(0, |last| last.end);
            spans.push(start..start + sequence.tokens());
            for (position, &id) in sequence.ids.iter().enumerate() {
                word.lines.fill(all(0.0));
                self.words.add_row(id as usize, &mut word.lines);
                self.types.add_row(usize::from(position >= sequence.first_part), &mut word.lines);
                self.positions.add_row(position, &mut word.lines);
                self.norm.apply(self.kernel, &word, &mut states, start + position..start + position + 1);
            }
        }
        (states, spans)
    }
}

impl Layer {
    fn load(tensors: &Tensors, name: &str) -> Option<Self> {
        let dense = |part, inputs, outputs| {
            Linear::load(tensors, &[&format!("{name}.{part}.dense")], inputs, outputs)
        };
        let [query, key, value] =
            ["query", "key", "value"].map(|part| format!("{name}.attention.self.{part}"));
        Some(Self {
            project: Linear::load(tensors, &[&query, &key, &value], WIDTH, WIDTH)?,
            merge: dense("attention.output", WIDTH, WIDTH)?,
            merge_norm: Norm::load(tensors, &format!("{name}.attention.output"))?,
            widen: dense("intermediate", WIDTH, WIDE)?.then_gelu(),
            narrow: dense("output", WIDE, WIDTH)?,
            narrow_norm: Norm::load(tensors, &format!("{name}.output"))?,
        })
    }
}

impl Norm {
    fn load(tensors: &Tensors, name: &str) -> Option<Self> {
        let lines = |part| tensors.lines(&format!("{name}.LayerNorm.{part}"), WIDTH);
        Some(Self { gain: lines("weight")?, bias: lines("bias")? })
    }

    /// Adds the first rows of `change` to `rows` of `states`, and normalises each.
    fn apply(&self, kernel: Kernel, change: &Matrix, states: &mut Matrix, rows: Range<usize>) {
        kernel.run(
            #[inline(always)]
            |math| {
                for (from, row) in rows.enumerate() {
                    let (mut sum, mut squares) = (all(0.0), all(0.0));
                    for (line, change) in states.row_mut(row).zip(change.row(from)) {
                        *line = math.add(*line, *change);
                        sum = math.add(sum, *line);
                    }
                    let mean = all(math.sum(sum) / WIDTH as f32);
                    for line in states.row_mut(row) {
                        *line = math.sub(*line, mean);
                        squares = math.mul_add(*line, *line, squares);
                    }
                    let scale = all((math.sum(squares) / WIDTH as f32 + 1e-12).sqrt().recip());
                    for (line, (gain, bias)) in states.row_mut(row).zip(self.gain.iter().zip(&self.bias)) {
                        *line = math.mul_add(math.mul(*line, scale), *gain, *bias);
                    }
                }
            },
        );
    }
}

/// Scores a pair of texts from the state of its first token.
pub struct CrossEncoder {
    encoder: Encoder,
    pooler: Linear,
    classifier: Linear,
}

impl CrossEncoder {
    /// `None` if the file does not hold such a network in 32 bits.
    pub fn from_safetensors(file: &[u8]) -> Option<Self> {
        let tensors = Tensors::from_safetensors(file)?;
        Some(Self {
            encoder: Encoder::load(&tensors, "bert.", LAYERS)?,
            pooler: Linear::load(&tensors, &["bert.pooler.dense"], WIDTH, WIDTH)?,
            classifier: Linear::load(&tensors, &["classifier"], WIDTH, 1)?,
        })
    }

    pub fn scores(&self, pairs: &[Sequence]) -> Vec<f32> {
        let kernel = self.encoder.kernel;
        let (states, spans) = self.encoder.run(pairs, Wanted::First);
        let (mut pooled, mut score, room) =
            (Matrix::new(1, HEADS), Matrix::new(1, 1), &mut Quantised::new(1, HEADS));
        let of_span = |rows: Range<usize>| {
            self.pooler.apply(kernel, states.at_row(rows.start), room, &mut pooled, 0..1);
            pooled.row_mut(0).for_each(|line| line.0 = line.0.map(f32::tanh));
            self.classifier.apply(kernel, pooled.at_row(0), room, &mut score, 0..1);
            score.lines[0].0[0]
        };
        spans.into_iter().map(of_span).collect()
    }
}
