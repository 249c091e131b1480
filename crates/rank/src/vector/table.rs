//! Where the rows are kept.

use super::bits::{Bits, WORDS};
use super::columns::{BLOCK, Columns};
use crate::{Mask, Row};

/// Rows in a segment. Growth moves at most one segment, so memory never doubles.
const SEGMENT: usize = 1024;
/// A gain of one, in fixed point.
pub(super) const GAIN_ONE: f64 = 4096.0;
/// Keeps an estimate within an `i32`. Only a vector built to undo the rotation reaches it.
pub(super) const MAX_GAIN: i32 = 16_384;

/// A cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Line(pub [u8; 64]);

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

/// A row's signs. Its gain and scale fill the very last word, so an estimate at 384 dimensions reads one line.
#[derive(Clone, Copy)]
pub(super) struct Head<'a>(pub &'a [Bits]);

impl Head<'_> {
    pub fn lines(width: usize) -> usize {
        (width + 64).div_ceil(Bits::LEN)
    }

    #[inline(always)]
    fn last_word(&self) -> u64 {
        self.0.last().map_or(0, |line| line.0[WORDS - 1])
    }

    #[inline(always)]
    pub fn gain(&self) -> i32 {
        self.last_word() as i32
    }

    #[inline(always)]
    pub fn scale(&self) -> f32 {
        f32::from_bits((self.last_word() >> 32) as u32)
    }

    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        self.0[at / WORDS].0[at % WORDS]
    }
}

/// A stored row.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub head: Head<'a>,
    pub body: &'a [Line],
    pub odd: &'a [u64],
}

impl Stored<'_> {
    /// For each 64 coordinates: their signs, and the lowest and the other bits of their sizes.
    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = ([u32; 2], [u32; 2], &Line)> {
        let split = |word: u64| [word as u32, (word >> 32) as u32];
        let sizes = self.odd.iter().zip(self.body).enumerate();
        sizes.map(move |(at, (&odd, halves))| (split(self.head.word(at)), split(odd), halves))
    }
}

#[derive(Default)]
struct Segment {
    heads: Vec<Bits>,
    bodies: Vec<Line>,
    /// Apart from the bodies, which then fill whole cache lines.
    odds: Vec<u64>,
}

pub(super) struct Table {
    width: usize,
    head_lines: usize,
    body_lines: usize,
    odd_words: usize,
    segments: Vec<Segment>,
    pub columns: Columns,
    len: usize,
}

impl Table {
    pub fn new(width: usize, odd_bytes: usize, body_bytes: usize) -> Self {
        Self {
            width,
            head_lines: Head::lines(width),
            body_lines: body_bytes.div_ceil(64),
            odd_words: odd_bytes / 8,
            segments: Vec::new(),
            columns: Columns::default(),
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, entry: Entry) -> Row {
        let words = |bytes| <[u8]>::as_chunks(bytes).0.iter().copied().map(u64::from_le_bytes);
        let last_word = u64::from(entry.gain as u32) | u64::from(entry.scale.to_bits()) << 32;
        let (head_lines, segment) = (self.head_lines, self.make_room());
        let start = segment.heads.len();
        segment.heads.resize(start + head_lines, Bits::NONE);
        let head = &mut segment.heads[start..];
        head.iter_mut()
            .flat_map(|line| &mut line.0)
            .zip(words(entry.signs))
            .for_each(|(to, from)| *to = from);
        head[head_lines - 1].0[WORDS - 1] = last_word;
        let (whole, rest) = entry.body.as_chunks();
        segment.bodies.extend(whole.iter().copied().map(Line));
        if !rest.is_empty() {
            segment.bodies.push_mut(Line([0; 64])).0[..rest.len()].copy_from_slice(rest);
        }
        segment.odds.extend(words(entry.odd));
        self.count_row()
    }

    /// The segment of the next row.
    fn make_room(&mut self) -> &mut Segment {
        let (row, at) = (self.len, self.len % SEGMENT);
        if at == 0 {
            self.segments.push(Segment::default());
        }
        let segment = &mut self.segments[row / SEGMENT];
        if segment.heads.len() == segment.heads.capacity() {
            // A quarter of the whole table: tiny ones stay tiny, and large ones allocate each segment once.
            let rows = (row / 4).clamp(2.min(SEGMENT - at), SEGMENT - at);
            segment.heads.reserve_exact(rows * self.head_lines);
            segment.bodies.reserve_exact(rows * self.body_lines);
            segment.odds.reserve_exact(rows * self.odd_words);
        }
        segment
    }

    /// Counts the row that was just stored, and adds its block to the columns if that is now full.
    fn count_row(&mut self) -> Row {
        self.len += 1;
        if self.len.is_multiple_of(BLOCK) {
            let (first, mut columns) = (self.len - BLOCK, std::mem::take(&mut self.columns));
            let heads: Vec<_> = (first..self.len).map(|row| self.head(row as Row)).collect();
            columns.push(self.width, |row, word| heads[row].word(word));
            self.columns = columns;
        }
        (self.len - 1) as Row
    }

    #[inline(always)]
    pub fn head(&self, row: Row) -> Head<'_> {
        let (segment, at) = (&self.segments[row as usize / SEGMENT], row as usize % SEGMENT);
        Head(&segment.heads[at * self.head_lines..][..self.head_lines])
    }

    #[inline(always)]
    pub fn row(&self, row: Row) -> Stored<'_> {
        let (segment, at) = (&self.segments[row as usize / SEGMENT], row as usize % SEGMENT);
        Stored {
            head: self.head(row),
            body: &segment.bodies[at * self.body_lines..][..self.body_lines],
            odd: &segment.odds[at * self.odd_words..][..self.odd_words],
        }
    }

    pub fn retain(&mut self, keep: &Mask) {
        self.columns = Columns::default();
        let mut kept = Self { segments: Vec::new(), columns: Columns::default(), len: 0, ..*self };
        let (len, mut freed) = (self.len, 0);
        for row in keep.iter().take_while(|&row| (row as usize) < len) {
            // Freeing as it goes keeps the peak at one copy of the table.
            self.segments[freed..row as usize / SEGMENT].fill_with(Segment::default);
            freed = row as usize / SEGMENT;
            let (old, segment) = (self.row(row), kept.make_room());
            segment.heads.extend_from_slice(old.head.0);
            segment.bodies.extend_from_slice(old.body);
            segment.odds.extend_from_slice(old.odd);
            kept.count_row();
        }
        *self = kept;
    }

    pub fn heap_bytes(&self) -> usize {
        let of_segment = |segment: &Segment| {
            (segment.heads.capacity() + segment.bodies.capacity()) * size_of::<Line>()
                + segment.odds.capacity() * size_of::<u64>()
        };
        self.segments.iter().map(of_segment).sum::<usize>()
            + self.segments.capacity() * size_of::<Segment>()
            + self.columns.heap_bytes()
    }
}
