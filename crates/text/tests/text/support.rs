//! What the tests share.

use std::{path::PathBuf, sync::LazyLock};

use bailiwick_text::embed::{Embedder, EmbedderOptions};
use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};
use tokenizers::Tokenizer;

pub static LOCAL: LazyLock<Embedder> = LazyLock::new(|| embedder("local"));

/// Where the model's files are, once `LOCAL` has fetched them.
pub static MODEL_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    LOCAL.warm_up().unwrap();
    choose_native_strategy().unwrap().cache_dir().join("bailiwick/models").join(CACHE_ENTRY)
});

pub const CACHE_ENTRY: &str = "all-MiniLM-L6-v2-751bff37182d";

pub fn embedder(spec: &str) -> Embedder {
    with_options(spec, EmbedderOptions::default())
}

pub fn with_options(spec: &str, options: EmbedderOptions) -> Embedder {
    Embedder::new(spec.parse().unwrap(), options).unwrap()
}

/// Hugging Face's, which ours must agree with.
pub static REFERENCE_TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
    let mut tokenizer = Tokenizer::from_file(MODEL_FOLDER.join("tokenizer.json")).unwrap();
    tokenizer.with_padding(None).with_truncation(None).unwrap();
    tokenizer
});

/// The model's own count, without special tokens.
pub fn real_tokens(text: &str) -> usize {
    REFERENCE_TOKENIZER.encode_fast(text, false).unwrap().len()
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Fragments that are hard on a scanner, some repeated into long runs.
pub fn awkward_text(seed: u64, fragments: usize) -> String {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        " ", " ", " ", "\n", "\n\n", "\r\n", "\t", "\u{a0}", "\u{85}", "\u{b}", "\u{3000}", "\0", "\u{feff}",
        "\n# ", "\n### ", "\n---\n", "\n===\n", "\n```\n", "> ", "- ", ". ", "。", "」", "'", "'s", "n't", "-", "_",
        "@", "+", "#", ":", "the ", "A word. ", "unbelievably", "x", "Zq9", "[SEP]", "é", "e\u{301}", "ß", "ﷺ",
        "東京", "한국어", "ｶﾞ", "น้ำ", "الكتاب", "שָׁלוֹם", "👩🏽‍💻",
    ];
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..fragments)
        .map(|_| {
            FRAGMENTS[rng.usize(..FRAGMENTS.len())].repeat(if rng.u8(..30) == 0 {
                rng.usize(..400)
            } else {
                1
            })
        })
        .collect()
}
