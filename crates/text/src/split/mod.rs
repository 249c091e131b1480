//! Splits a document into pieces for retrieval.
//!
//! A Markdown heading starts a new piece. A section too long for the embedder is cut between paragraphs,
//! or else between sentences, lines, clauses or words. Pieces do not overlap, and only whitespace lies
//! between them.

pub(crate) mod boundary;
mod headings;

use std::ops::Range;

use crate::{
    embed::{EmbedError, Embedder},
    window::MAX_PIECE_CHARS,
};
use headings::{Heading, Outline};

/// Changes whenever the same text and embedder would give other pieces.
pub const VERSION: &str = "markdown-1";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    /// Bytes of the input: never empty, and with no whitespace at either end.
    pub range: Range<usize>,
    /// The headings that the piece falls under, as in "Leave > Parental leave".
    pub heading: Option<String>,
}

/// Each piece fits one window of `embedder`. Takes time linear in the text; blank text has no pieces.
pub fn split(text: &str, embedder: &Embedder) -> Result<Vec<Piece>, EmbedError> {
    first_pieces(text, embedder, usize::MAX)
}

/// As [`split`], but it stops after `most`.
pub fn first_pieces(text: &str, embedder: &Embedder, most: usize) -> Result<Vec<Piece>, EmbedError> {
    let window = embedder.window()?.at_most_chars(MAX_PIECE_CHARS);
    let headings = headings::find(text);
    let mut outline = Outline::new(&headings);
    let mut pieces = Vec::new();
    for Section { range, lead_in } in sections(text, &headings) {
        let mut rest = text[range.start..range.end].trim_end();
        let end = range.start + rest.len();
        loop {
            rest = rest.trim_start();
            if rest.is_empty() || pieces.len() == most {
                break;
            }
            let start = end - rest.len();
            let keep = lead_in.start.saturating_sub(start)..lead_in.end.saturating_sub(start);
            let length = window.cut(rest, keep);
            pieces.push(Piece { range: start..start + length, heading: outline.path_at(start + length) });
            rest = &rest[length..];
        }
    }
    Ok(pieces)
}

/// A body with the headings directly above it.
struct Section {
    range: Range<usize>,
    /// From the last of those headings to the body's first character.
    lead_in: Range<usize>,
}

fn sections(text: &str, headings: &[Heading]) -> Vec<Section> {
    let start_of = |index: usize| headings.get(index).map_or(text.len(), |heading| heading.range.start);
    let mut start = start_of(0);
    let mut sections = vec![Section { range: 0..start, lead_in: 0..0 }];
    for (index, heading) in headings.iter().enumerate() {
        let end = start_of(index + 1);
        let body = text[heading.range.end..end].trim_start();
        if !body.is_empty() || end == text.len() {
            sections.push(Section { range: start..end, lead_in: heading.range.start..end - body.len() });
            start = end;
        }
    }
    sections
}
