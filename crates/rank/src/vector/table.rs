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
    pub body: &'a [u8],
    /// What brings the body to unit length.
    pub scale: f32,
}

/// A stored row.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    /// The sign lines of its block, of which it has one lane.
    pub signs: &'a [Line],
    pub lane: usize,
    pub body: &'a [Line],
    pub scale: &'a f32,
}

#[derive(Default)]
struct Segment {
    /// Each block is `sign_lines` lines with four bytes of signs from each row, then a line of gains.
    blocks: Vec<Line>,
    bodies: Vec<Line>,
    scales: Vec<f32>,
}

pub(super) struct Table {
    sign_lines: usize,
    body_lines: usize,
    segments: Vec<Segment>,
    len: usize,
}

impl Table {
    pub fn new(width: usize, body_bytes: usize) -> Self {
        Self { sign_lines: width / 32, body_lines: body_bytes.div_ceil(64), segments: Vec::new(), len: 0 }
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
        if at == segment.scales.capacity() {
            // A quarter of the whole table: tiny ones stay tiny, and large ones allocate each segment once.
            let rows = (at + (row / 4).max(2)).min(SEGMENT);
            segment.blocks.reserve_exact(rows.div_ceil(LANES) * stride - segment.blocks.len());
            segment.bodies.reserve_exact((rows - at) * self.body_lines);
            segment.scales.reserve_exact(rows - at);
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
        segment.scales.push(entry.scale);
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
            scale: &segment.scales[at],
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
            kept.push(Entry { signs: &signs, gain, body: &body, scale: *old.scale });
        }
        *self = kept;
    }

    pub fn heap_bytes(&self) -> usize {
        let bytes = |segment: &Segment| {
            (segment.blocks.capacity() + segment.bodies.capacity()) * size_of::<Line>()
                + segment.scales.capacity() * size_of::<f32>()
        };
        self.segments.iter().map(bytes).sum::<usize>() + self.segments.capacity() * size_of::<Segment>()
    }
}
