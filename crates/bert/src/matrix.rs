//! Matrices, cut into panels of 32 columns. A panel is what a kernel makes at once, and also one head of attention.

pub const COLUMNS: usize = 32;

/// One row of a panel.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Line<T = f32>(pub [T; COLUMNS]);

#[inline(always)]
pub fn all(value: f32) -> Line {
    Line([value; COLUMNS])
}

/// Four neighbouring 8-bit values, which a kernel takes in place of one float.
pub type Quad = [u8; 4];

pub struct Matrix<T = f32> {
    pub lines: Vec<Line<T>>,
    /// From one panel to the next.
    pub stride: usize,
}

/// A matrix from one of its rows on.
#[derive(Clone, Copy)]
pub struct View<'a, T = f32> {
    pub lines: &'a [Line<T>],
    pub stride: usize,
}

impl<T: Copy + Default> Matrix<T> {
    pub fn new(rows: usize, panels: usize) -> Self {
        // Odd, or the lines of a row could all fall in one set of the cache.
        let stride = rows | 1;
        Self { lines: vec![Line([T::default(); COLUMNS]); stride * panels], stride }
    }

    pub fn at_row(&self, row: usize) -> View<'_, T> {
        View { lines: &self.lines[row..], stride: self.stride }
    }

    pub fn panel(&self, panel: usize) -> &[Line<T>] {
        &self.lines[panel * self.stride..][..self.stride]
    }

    pub fn panels_mut(&mut self) -> impl Iterator<Item = &mut [Line<T>]> {
        self.lines.chunks_mut(self.stride)
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &Line<T>> {
        self.lines[row..].iter().step_by(self.stride)
    }

    pub fn row_mut(&mut self, row: usize) -> impl Iterator<Item = &mut Line<T>> {
        self.lines[row..].iter_mut().step_by(self.stride)
    }
}
