//! Splitting a text at its marks, so that each passage is on one page, slide or sheet.

use bailiwick_model::{Mark, Place};
use bailiwick_text::embed::{EmbedError, Embedder};
use bailiwick_text::split::first_pieces;

pub struct Placed<'a> {
    pub text: &'a str,
    pub heading: Option<String>,
    pub place: Place,
}

/// The marks themselves are in no passage, so one that only moves to another page keeps its id and vector.
/// Stops after `most`.
pub fn pieces<'a>(text: &'a str, embedder: &Embedder, most: usize) -> Result<Vec<Placed<'a>>, EmbedError> {
    let mut pieces = Vec::<Placed>::new();
    for (place, span) in spans(text) {
        // A section runs on over a page break, but not into another slide, sheet or attachment.
        let runs_on = |last: &&Placed| place.page.is_some() && last.place.attachment == place.attachment;
        let carried = pieces.last().filter(runs_on).and_then(|last| last.heading.clone());
        let room = most - pieces.len();
        if room == 0 {
            break;
        }
        pieces.extend(first_pieces(span, embedder, room)?.into_iter().map(|piece| Placed {
            text: &span[piece.range],
            heading: piece.heading.or_else(|| carried.clone()),
            place: place.clone(),
        }));
    }
    if pieces.is_empty() {
        // A text of nothing but marks is still its writer's text.
        let whole = first_pieces(text, embedder, most)?.into_iter();
        pieces.extend(whole.map(|piece| Placed {
            text: &text[piece.range],
            heading: None,
            place: Place::default(),
        }));
    }
    Ok(pieces)
}

fn spans(text: &str) -> impl Iterator<Item = (Place, &str)> {
    let (mut place, mut start, mut at) = (Place::default(), 0, 0);
    // `None` stands for the end, which closes the last span.
    text.split_inclusive('\n').map(Some).chain([None]).filter_map(move |line| {
        let end = at;
        at += line.map_or(0, str::len);
        let next = match line {
            Some(line) => place.after(Mark::parse(line)?),
            None => Place::default(),
        };
        Some((std::mem::replace(&mut place, next), &text[std::mem::replace(&mut start, at)..end]))
    })
}
