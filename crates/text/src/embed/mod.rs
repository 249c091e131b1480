//! Turns text into unit vectors, with a model in this process or behind a URL.

mod engine;
mod error;
mod files;
mod local;
mod remote;
mod rerank;
mod spec;

pub use error::EmbedError;
pub use files::local_model;
pub use rerank::Reranker;
pub use spec::{EmbedderOptions, EmbedderSpec};

use crate::window::{MAX_PIECE_CHARS, Window};
use local::Local;
use remote::Remote;

pub const MAX_DIMENSIONS: usize = 8192;

/// The local model's window, and the smallest among the models commonly served behind a URL.
const DEFAULT_MAX_TOKENS: usize = 256;
const MIN_MAX_TOKENS: usize = 16;
/// `[CLS]` and `[SEP]`.
const SPECIAL_TOKENS: usize = 2;
/// With no model to fit, a piece is about as long as the local model's: 1,200 characters of English.
const UNMODELLED_MAX_TOKENS: usize = 384;

pub struct Embedder {
    spec: EmbedderSpec,
    max_tokens: Option<usize>,
    backend: Backend,
}

enum Backend {
    Local(Box<Local>),
    Remote(Box<Remote>),
    Absent,
}

/// Someone is waiting for a query, so it skips the queue and gives up sooner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Query,
    Passages,
}

impl Embedder {
    /// Checks the settings. Nothing is downloaded, loaded or called until first use.
    pub fn new(spec: EmbedderSpec, options: EmbedderOptions) -> Result<Self, EmbedError> {
        spec.check()?;
        let backend = match &spec {
            EmbedderSpec::Local => Backend::Local(Box::new(Local::new(&options)?)),
            EmbedderSpec::Url(url) => Backend::Remote(Box::new(Remote::new(url, &options)?)),
            EmbedderSpec::Supplied(_) | EmbedderSpec::None => Backend::Absent,
        };
        let embedder = Self { spec, max_tokens: options.max_tokens, backend };
        if options.max_tokens.is_some_and(|tokens| tokens < MIN_MAX_TOKENS) {
            return Err(EmbedError::Config(format!("max_tokens must be at least {MIN_MAX_TOKENS}")));
        }
        match (options.dimensions, embedder.dimensions()) {
            (Some(asked), Some(own)) if asked != own => Err(EmbedError::Config(format!(
                "`{}` has {own} dimensions, not {asked}; remove the dimensions setting",
                embedder.spec
            ))),
            _ => Ok(embedder),
        }
    }

    pub fn spec(&self) -> &EmbedderSpec {
        &self.spec
    }

    /// Names the vector space: vectors under different fingerprints must not be compared. Safe to show.
    pub fn fingerprint(&self) -> String {
        match &self.backend {
            Backend::Local(local) => local.weights.fingerprint(),
            Backend::Remote(remote) => remote.fingerprint().to_owned(),
            Backend::Absent => self.spec.to_string(),
        }
    }

    /// For a URL, the configured length or else the one that the service has given so far.
    pub fn dimensions(&self) -> Option<usize> {
        match (&self.backend, &self.spec) {
            (Backend::Local(_), _) => Some(bailiwick_bert::WIDTH),
            (Backend::Remote(remote), _) => remote.dimensions(),
            (_, EmbedderSpec::Supplied(length)) => Some(*length),
            _ => None,
        }
    }

    pub fn embeds(&self) -> bool {
        !matches!(self.backend, Backend::Absent)
    }

    /// Downloads and loads the local model, or makes one call to a URL, after which `dimensions` is known.
    pub fn warm_up(&self) -> Result<(), EmbedError> {
        if self.embeds() { self.embed(&["ready"], Purpose::Query).map(drop) } else { Ok(()) }
    }

    /// Whether first use will download the local model.
    pub fn needs_download(&self) -> bool {
        matches!(&self.backend, Backend::Local(local) if local.needs_download())
    }

    /// A query longer than the window is the normalised mean of its windows.
    pub fn embed_query(&self, text: &str) -> Result<Vec<f32>, EmbedError> {
        let windows = self.window()?.cut_all(text);
        let mut vectors = self.embed(&windows, Purpose::Query)?.into_iter();
        let first = vectors.next().unwrap_or_default();
        if vectors.len() == 0 {
            return Ok(first);
        }
        let mut sum = first.clone();
        vectors.for_each(|vector| add(&mut sum, &vector));
        // Windows that cancel out have no mean direction.
        Ok(normalised(sum).unwrap_or(first))
    }

    /// For each text, one unit vector per window: just one if it fits, as every piece from `split` does.
    pub fn embed_passages(&self, texts: &[&str]) -> Result<Vec<Vec<Vec<f32>>>, EmbedError> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let window = self.window()?;
        let windows: Vec<_> = texts.iter().map(|text| window.cut_all(text)).collect();
        let mut vectors = self.embed(&windows.concat(), Purpose::Passages)?.into_iter();
        Ok(windows.iter().map(|of_text| vectors.by_ref().take(of_text.len()).collect()).collect())
    }

    pub(crate) fn window(&self) -> Result<Window<'_>, EmbedError> {
        let tokens = self.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) - SPECIAL_TOKENS;
        Ok(match &self.backend {
            Backend::Local(local) => Window::counted(local.tokenizer()?, tokens),
            // The tokenizer is unknown and Ollama truncates silently, so a fifth is kept in reserve.
            Backend::Remote(_) => Window::estimated(tokens - tokens / 5, usize::MAX),
            Backend::Absent => {
                Window::estimated(self.max_tokens.unwrap_or(UNMODELLED_MAX_TOKENS), MAX_PIECE_CHARS)
            }
        })
    }

    fn embed(&self, windows: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        match &self.backend {
            Backend::Local(local) => local.embed(windows, purpose),
            Backend::Remote(remote) => remote.embed(windows, purpose),
            Backend::Absent => Err(EmbedError::DoesNotEmbed(self.spec.to_string())),
        }
    }
}

impl std::fmt::Debug for Embedder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Embedder({})", self.fingerprint())
    }
}

fn add(sum: &mut [f32], vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(total, value)| *total += value);
}

/// `None` if the vector is all zeros or not finite.
fn normalised(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    if !norm.is_normal() {
        return None;
    }
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) / norm) as f32);
    Some(vector)
}
