//! Bounding the memory that bodies take. Parsed, JSON can be hundreds of times its size, so it is weighed first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bailiwick_model::{Error, Limits, Result};
use memchr::{memchr, memchr2};

/// An object or a list takes about as much memory as this many plain values.
const CONTAINER: usize = 4;
/// A value takes about as much memory as this many bytes of a body that is text.
const VALUE_BYTES: usize = 16;
/// Bodies up to this size claim nothing, so uploads never hold up a search or a revocation.
pub const SMALL_BYTES: usize = 64 << 10;

/// What becomes of the lists under `vector`.
#[derive(Clone, Copy, PartialEq)]
pub enum Vectors {
    /// They may be anywhere, as in metadata, where a number takes as much memory as any value.
    Counted,
    /// The body is a typed batch of memories or documents, so those of its items and their chunks are packed.
    Packed,
}

/// Refuses JSON with more than `request_values`, and otherwise gives the size that it counts as.
pub fn weigh(json: &[u8], vectors: Vectors, limits: &Limits) -> Result<usize> {
    if json.len() <= SMALL_BYTES.min(limits.request_values / CONTAINER) {
        return Ok(json.len());
    }
    let values = count(json, vectors);
    Limits::check("body", values, limits.request_values, "JSON values (request_values)")?;
    Ok(json.len().max(values.saturating_mul(VALUE_BYTES)))
}

/// Commas, colons and brackets outside strings. What it makes of malformed JSON matters only up to the
/// first fault, where the parser stops.
fn count(json: &[u8], vectors: Vectors) -> usize {
    // As in {"memories": [{"vector": []}]} and {"documents": [{"chunks": [{"vector": []}]}]}.
    const ITEM: usize = 3;
    const CHUNK: usize = 5;
    let (mut rest, mut values, mut depth) = (json, 0, 0_usize);
    let (mut string, mut key, mut item_key): (&[u8], &[u8], &[u8]) = Default::default();
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => (string, rest) = split_string(rest),
            b':' => {
                (key, values) = (string, values + 1);
                item_key = if depth == ITEM { key } else { item_key };
            }
            b',' => (key, values) = (&[], values + 1),
            b'[' if vectors == Vectors::Packed
                && key == b"vector"
                && (depth == ITEM || (depth == CHUNK && item_key == b"chunks")) =>
            {
                rest = memchr(b']', rest).map_or(&[], |end| &rest[end + 1..]);
            }
            b'[' | b'{' => (key, depth, values) = (&[], depth + 1, values + CONTAINER),
            b']' | b'}' => {
                item_key = if depth == ITEM { &[] } else { item_key };
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    values
}

/// At the closing quote, given what follows the opening one.
fn split_string(text: &[u8]) -> (&[u8], &[u8]) {
    let mut at = 0;
    while let Some(found) = text.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        at += found;
        if text[at] == b'"' {
            return (&text[..at], &text[at + 1..]);
        }
        at += 2;
    }
    (text, &[])
}

/// The bytes that the bodies of the requests under way may have between them.
pub struct Room {
    most: usize,
    taken: AtomicUsize,
}

/// One request's part of the room, until its answer begins.
pub struct Claim {
    room: Arc<Room>,
    bytes: AtomicUsize,
}

impl Room {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, taken: AtomicUsize::new(0) })
    }

    pub fn claim(self: &Arc<Self>) -> Arc<Claim> {
        Arc::new(Claim { room: self.clone(), bytes: AtomicUsize::new(0) })
    }
}

impl Claim {
    /// Only what has arrived is claimed, so announcing a body holds nothing. A body that is alone always fits.
    pub fn grow_to(&self, bytes: usize) -> Result<()> {
        let more = bytes.saturating_sub(self.bytes.fetch_max(bytes, Relaxed));
        if self.room.taken.fetch_add(more, Relaxed) + more > self.room.most.max(bytes) {
            return Err(Error::unavailable("the server is too busy with other large requests; try again"));
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.room.taken.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}
