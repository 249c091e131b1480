//! How much text fits a model, and cutting text to that size at the best boundary.

use std::ops::Range;

use bailiwick_bert::Tokenizer;

use crate::{estimate::Estimate, split::boundary};

/// The most characters in a piece. Tokens alone are no bound: WordPiece counts a very long word as one.
pub(crate) const MAX_PIECE_CHARS: usize = 2000;

pub(crate) struct Window<'a> {
    max_chars: usize,
    max_tokens: usize,
    /// Without one, tokens are estimated.
    tokenizer: Option<&'a Tokenizer>,
}

impl<'a> Window<'a> {
    pub fn counted(tokenizer: &'a Tokenizer, max_tokens: usize) -> Self {
        Self { tokenizer: Some(tokenizer), ..Self::estimated(max_tokens, MAX_PIECE_CHARS) }
    }

    pub fn estimated(max_tokens: usize, max_chars: usize) -> Self {
        Self { max_chars, max_tokens, tokenizer: None }
    }

    pub fn at_most_chars(self, max_chars: usize) -> Self {
        Self { max_chars: self.max_chars.min(max_chars), ..self }
    }

    /// Cuts `text` into parts that fit; there is always at least one.
    pub fn cut_all<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let mut parts = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (part, tail) = rest.split_at(self.cut(rest, 0..0));
            parts.push(part);
            rest = tail.trim_start();
        }
        if parts.is_empty() {
            // Hosted models refuse an empty string.
            parts.push(" ");
        }
        parts
    }

    /// The length of the first part of `text`, which must be trimmed. The cut avoids `keep` (a heading and
    /// the gap after it): it falls later if any text beyond fits, and otherwise before it.
    pub fn cut(&self, text: &str, keep: Range<usize>) -> usize {
        let mut limit = self.fit(text);
        if limit == text.len() {
            return limit;
        }
        loop {
            let end = if limit > keep.end {
                boundary::best(text, keep.end, limit)
            } else if keep.start > 0 {
                boundary::best(text, 0, limit.min(keep.start))
            } else {
                boundary::best(text, 0, limit)
            };
            let part = text[..end].trim_end();
            // Part of a word can take more tokens than all of it.
            limit = self.fit(part);
            if limit == part.len() {
                return limit;
            }
        }
    }

    /// The length of a prefix that fits, at least one character. It reads no more than one window of text,
    /// which keeps splitting linear.
    fn fit(&self, text: &str) -> usize {
        let fitting = match self.tokenizer {
            Some(tokenizer) => {
                let end = text.char_indices().nth(self.max_chars).map_or(text.len(), |(at, _)| at);
                let tokens = tokenizer.tokens(&text[..end], self.max_tokens.saturating_add(1));
                tokens.get(self.max_tokens).map_or(end, |overflow| overflow.start)
            }
            None => {
                let mut estimate = Estimate::default();
                let overflow = text.char_indices().enumerate().find(|&(count, (_, c))| {
                    estimate.push(c);
                    count >= self.max_chars || estimate.tokens() > self.max_tokens
                });
                overflow.map_or(text.len(), |(_, (at, _))| at)
            }
        };
        fitting.max(text.ceil_char_boundary(1))
    }
}
