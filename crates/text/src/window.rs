//! How much text fits a model, and cutting text to that size at the best boundary.

use std::ops::Range;

use foldhash::HashMap;
use tokenizers::Tokenizer;

use crate::{embed::EmbedError, estimate::Estimate, split::boundary};

/// The most characters in a piece. Tokens alone are no bound: WordPiece counts a very long word as one.
pub(crate) const MAX_PIECE_CHARS: usize = 2000;

/// Bounds the memory that one huge text of distinct words can take.
const MAX_REMEMBERED_WORDS: usize = 1 << 17;

pub(crate) struct Window<'a> {
    max_chars: usize,
    max_tokens: usize,
    /// Without one, tokens are estimated.
    tokenizer: Option<&'a Tokenizer>,
    word_tokens: HashMap<&'a str, usize>,
}

impl<'a> Window<'a> {
    pub fn counted(tokenizer: &'a Tokenizer, max_tokens: usize) -> Self {
        Self { tokenizer: Some(tokenizer), ..Self::estimated(max_tokens, MAX_PIECE_CHARS) }
    }

    pub fn estimated(max_tokens: usize, max_chars: usize) -> Self {
        Self { max_chars, max_tokens, tokenizer: None, word_tokens: HashMap::default() }
    }

    pub fn at_most_chars(self, max_chars: usize) -> Self {
        Self { max_chars: self.max_chars.min(max_chars), ..self }
    }

    /// Cuts `text` into parts that fit; there is always at least one.
    pub fn cut_all(&mut self, text: &'a str) -> Result<Vec<&'a str>, EmbedError> {
        let mut parts = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (part, tail) = rest.split_at(self.cut(rest, 0..0)?);
            parts.push(part);
            rest = tail.trim_start();
        }
        if parts.is_empty() {
            // Hosted models refuse an empty string.
            parts.push(" ");
        }
        Ok(parts)
    }

    /// The length of the first part of `text`, which must be trimmed. The cut avoids `keep` (a heading and
    /// the gap after it): it falls later if any text beyond fits, and otherwise before it.
    pub fn cut(&mut self, text: &'a str, keep: Range<usize>) -> Result<usize, EmbedError> {
        let mut limit = self.fit(text)?;
        if limit == text.len() {
            return Ok(limit);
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
            limit = self.fit(part)?;
            if limit == part.len() {
                return Ok(limit);
            }
        }
    }

    /// The length of a prefix that fits, at least one character. It reads no more than one window of text,
    /// which keeps splitting linear.
    fn fit(&mut self, text: &'a str) -> Result<usize, EmbedError> {
        let fitting = match self.tokenizer {
            Some(tokenizer) => {
                let end = text.char_indices().nth(self.max_chars).map_or(text.len(), |(at, _)| at);
                self.fit_counted(tokenizer, &text[..end])?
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
        Ok(fitting.max(text.ceil_char_boundary(1)))
    }

    /// BERT's tokens never span these spaces, so a text's count is the sum of its words' counts, and each
    /// distinct word need be tokenised only once.
    fn fit_counted(&mut self, tokenizer: &Tokenizer, text: &'a str) -> Result<usize, EmbedError> {
        if self.word_tokens.len() > MAX_REMEMBERED_WORDS {
            self.word_tokens.clear();
        }
        let (mut at, mut room) = (0, self.max_tokens);
        for word in text.split([' ', '\n', '\t', '\r']) {
            let known = if word.is_empty() { Some(0) } else { self.word_tokens.get(word).copied() };
            match known {
                Some(count) if count <= room => room -= count,
                _ => {
                    let encoding = tokenizer.encode(word, false).map_err(EmbedError::inference)?;
                    if let Some(&(start, _)) = encoding.get_offsets().get(room) {
                        return Ok(at + word.floor_char_boundary(start));
                    }
                    self.word_tokens.insert(word, encoding.len());
                    room -= encoding.len();
                }
            }
            at += word.len() + 1;
        }
        Ok(text.len())
    }
}
