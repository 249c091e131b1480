//! Where the rows are kept: signs in blocks for the scan, the rest row by row for precise scoring.

use crate::{Mask, Row};

/// Rows in a block.
pub(super) const LANES: usize = 16;
/// Rows in a segment. Growth moves at most one segment, so memory never doubles.
const SEGMENT: usize = 1024;
/// A gain of one, in fixed point.
pub(super) const GAIN_ONE: f64 = 4096.0;
/// Keeps an estimate within an `i32` before its shift. Only a vector built to undo the rotation reaches it.
pub(super) const MAX_GAIN: i32 = 16_384;

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Line(pub [u8; 64]);

impl Line {
    pub const ZERO: Self = Self([0; 64]);

    /// The four bytes that belong to one row of a block.
    #[inline]
    pub fn lane(&self, lane: usize) -> [u8; 4] {
        self.0.as_chunks().0[lane % LANES]
    }
}

/// A row on its way in.
pub(super) struct Entry<'a> {
    pub signs: &'a [u8],
    pub gain: i32,
    /// The lowest bit of each size.
    pub odd: &'a [u8],
    /// The other bits of each size, or the vector itself.
    pub body: &'a [u8],
    /// What brings the vector to unit length.
    pub scale: f32,
}

/// A stored row.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    /// The sign lines of its block, of which it has one lane.
    pub signs: &'a [Line],
    pub lane: usize,
    pub body: &'a [Line],
    /// Its odd bits, 32 to a word, then its scale.
    pub tail: &'a [[u8; 4]],
}

impl Stored<'_> {
    /// For each 64 coordinates: their signs, and the lowest and the other bits of their sizes.
    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = ([u32; 2], [u32; 2], &Line)> {
        let planes = self.signs.as_chunks::<2>().0.iter().zip(self.tail.as_chunks::<2>().0);
        planes.zip(self.body).map(|(([first, second], [low, high]), halves)| {
            let signs =
                [u32::from_le_bytes(first.lane(self.lane)), u32::from_le_bytes(second.lane(self.lane))];
            (signs, [u32::from_le_bytes(*low), u32::from_le_bytes(*high)], halves)
        })
    }

    #[inline]
    pub fn scale(&self) -> f32 {
        self.tail.last().map_or(0.0, |&bytes| f32::from_le_bytes(bytes))
    }
}

#[derive(Default)]
struct Segment {
    /// Each block is `sign_lines` lines with four bytes of signs from each row, then a line of gains.
    blocks: Vec<Line>,
    bodies: Vec<Line>,
    /// Apart from the bodies, which then fill whole cache lines.
    tails: Vec<[u8; 4]>,
}

pub(super) struct Table {
    sign_lines: usize,
    body_lines: usize,
    tail_words: usize,
    segments: Vec<Segment>,
    len: usize,
}

impl Table {
    pub fn new(width: usize, odd_bytes: usize, body_bytes: usize) -> Self {
        Self {
            sign_lines: width / 32,
            body_lines: body_bytes.div_ceil(64),
            tail_words: odd_bytes / 4 + 1,
            segments: Vec::new(),
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, entry: Entry) -> Row {
        let (row, stride) = (self.len, self.sign_lines + 1);
        if row % SEGMENT == 0 {
            self.segments.push(Segment::default());
        }
        let (segment, at) = (&mut self.segments[row / SEGMENT], row % SEGMENT);
        if segment.tails.len() == segment.tails.capacity() {
            // A quarter of the whole table: tiny ones stay tiny, and large ones allocate each segment once.
            let rows = (at + (row / 4).max(2)).min(SEGMENT);
            segment.blocks.reserve_exact(rows.div_ceil(LANES) * stride - segment.blocks.len());
            segment.bodies.reserve_exact((rows - at) * self.body_lines);
            segment.tails.reserve_exact((rows - at) * self.tail_words);
        }
        segment.blocks.resize((at / LANES + 1) * stride, Line::ZERO);
        let words = entry.signs.as_chunks().0.iter().copied().chain([entry.gain.to_le_bytes()]);
        for (line, word) in segment.blocks[at / LANES * stride..].iter_mut().zip(words) {
            line.0.as_chunks_mut().0[at % LANES] = word;
        }
        segment.bodies.extend(entry.body.chunks(64).map(|bytes| {
            let mut line = Line::ZERO;
            line.0[..bytes.len()].copy_from_slice(bytes);
            line
        }));
        segment.tails.extend_from_slice(entry.odd.as_chunks().0);
        segment.tails.push(entry.scale.to_le_bytes());
        self.len += 1;
        row as Row
    }

    /// A block's sign lines, followed by its line of gains.
    #[inline]
    pub fn block(&self, index: u32) -> &[Line] {
        let (index, stride) = (index as usize, self.sign_lines + 1);
        &self.segments[index / (SEGMENT / LANES)].blocks[index % (SEGMENT / LANES) * stride..][..stride]
    }

    #[inline]
    pub fn row(&self, row: Row) -> Stored<'_> {
        let (segment, at) = (&self.segments[row as usize / SEGMENT], row as usize % SEGMENT);
        Stored {
            signs: &segment.blocks[at / LANES * (self.sign_lines + 1)..][..self.sign_lines],
            lane: at % LANES,
            body: &segment.bodies[at * self.body_lines..][..self.body_lines],
            tail: &segment.tails[at * self.tail_words..][..self.tail_words],
        }
    }

    pub fn retain(&mut self, keep: &Mask) {
        let mut kept = Self { segments: Vec::new(), len: 0, ..*self };
        let (mut signs, mut body) = (Vec::new(), Vec::new());
        let (len, mut freed) = (self.len, 0);
        for row in keep.iter().take_while(|&row| (row as usize) < len) {
            // Freeing as it goes keeps the peak at one copy of the table.
            self.segments[freed..row as usize / SEGMENT].fill_with(Segment::default);
            freed = row as usize / SEGMENT;
            let old = self.row(row);
            signs.clear();
            old.signs.iter().for_each(|line| signs.extend(line.lane(old.lane)));
            body.clear();
            old.body.iter().for_each(|line| body.extend_from_slice(&line.0));
            let gain = i32::from_le_bytes(self.block(row / LANES as Row)[self.sign_lines].lane(old.lane));
            let odd = old.tail[..self.tail_words - 1].as_flattened();
            kept.push(Entry { signs: &signs, gain, odd, body: &body, scale: old.scale() });
        }
        *self = kept;
    }

    pub fn heap_bytes(&self) -> usize {
        let bytes = |segment: &Segment| {
            (segment.blocks.capacity() + segment.bodies.capacity()) * size_of::<Line>()
                + segment.tails.capacity() * 4
        };
        self.segments.iter().map(bytes).sum::<usize>() + self.segments.capacity() * size_of::<Segment>()
    }
}
