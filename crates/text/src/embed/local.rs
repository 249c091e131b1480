//! Runs all-MiniLM-L6-v2 in this process.

use bailiwick_bert::{Encoder, Tokenizer};

use super::{
    DEFAULT_MAX_TOKENS, EmbedError, EmbedderOptions, Purpose,
    engine::{Engine, Lazy},
    files::{self, ModelFiles, WEIGHTS, Weights},
    normalised,
};

pub(super) struct Local {
    pub weights: &'static Weights,
    files: ModelFiles,
    /// Apart from the model, since splitting needs only this.
    tokenizer: Lazy<Tokenizer>,
    model: Lazy<(Encoder, Engine)>,
}

impl Local {
    pub fn new(options: &EmbedderOptions) -> Result<Self, EmbedError> {
        let is_wanted = |one: &&Weights| options.model.as_ref().is_none_or(|name| name.ends_with(one.name));
        let Some(weights) = WEIGHTS.iter().find(is_wanted) else {
            let names = WEIGHTS.each_ref().map(|weights| weights.name).join(" and ");
            return Err(EmbedError::Config(format!(
                "`local` runs only {names}; serve another model behind a URL"
            )));
        };
        if options.max_tokens.is_some_and(|tokens| tokens > DEFAULT_MAX_TOKENS) {
            return Err(EmbedError::Config(format!(
                "max_tokens is at most {DEFAULT_MAX_TOKENS} for `local`"
            )));
        }
        Ok(Self { weights, files: ModelFiles::new(options), tokenizer: Lazy::new(), model: Lazy::new() })
    }

    pub fn needs_download(&self) -> bool {
        self.files.needs_download(&files::TOKENIZER) || self.files.needs_download(&self.weights.file)
    }

    pub fn tokenizer(&self) -> Result<&Tokenizer, EmbedError> {
        self.tokenizer.get(|| self.files.tokenizer())
    }

    pub fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let tokenizer = self.tokenizer()?;
        let (encoder, engine) = self
            .model
            .get(|| Ok((self.files.load(&self.weights.file, Encoder::from_onnx)?, Engine::new())))?;
        let sequences: Vec<_> = texts.iter().map(|text| tokenizer.single(text)).collect();
        // Mean pooling; the division is lost in normalising.
        let vectors = engine
            .run(&sequences, purpose, |batch| encoder.sums(batch).into_iter().map(normalised).collect());
        let vectors: Option<_> = vectors.into_iter().collect();
        vectors.ok_or_else(|| EmbedError::inference("its output is not a usable vector"))
    }
}
