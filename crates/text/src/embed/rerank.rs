//! A cross-encoder, ms-marco-MiniLM-L6-v2, which reads a query and a text together.

use bailiwick_bert::{CrossEncoder, Tokenizer};

use super::engine::{Engine, Lazy};
use super::files::{self, ModelFiles};
use super::{EmbedError, EmbedderOptions, Purpose};

pub struct Reranker {
    files: ModelFiles,
    /// The embedder's, since the two models have one vocabulary.
    tokenizer: Lazy<Tokenizer>,
    model: Lazy<(CrossEncoder, Engine)>,
}

impl Reranker {
    /// Only the folders of `options` count. Nothing is downloaded or loaded until first use.
    pub fn new(options: &EmbedderOptions) -> Self {
        Self { files: ModelFiles::new(options), tokenizer: Lazy::new(), model: Lazy::new() }
    }

    /// How well the start of each text answers the query: higher is better, on no fixed scale.
    /// A text's score depends on no other text.
    pub fn score(&self, query: &str, texts: &[&str]) -> Result<Vec<f32>, EmbedError> {
        let tokenizer = self.tokenizer.get(|| self.files.tokenizer())?;
        let load = || self.files.load(&files::RERANKER, CrossEncoder::from_safetensors);
        let (model, engine) = self.model.get(|| Ok((load()?, Engine::new())))?;
        let pairs: Vec<_> = texts.iter().map(|text| tokenizer.pair(query, text)).collect();
        let scores = engine.run(&pairs, Purpose::Query, |batch| model.scores(batch));
        let usable = scores.iter().all(|score| score.is_finite());
        usable.then_some(scores).ok_or_else(|| EmbedError::inference("its output is not a usable score"))
    }
}
