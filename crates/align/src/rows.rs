//! Two small containers: the rows of a sparse matrix, and the best few of many nodes.

pub struct Rows<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Rows<T> {
    /// From items with their row numbers. Each row keeps its items in the order given.
    pub fn new(rows: usize, items: impl IntoIterator<Item = (u32, T)>) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by_key(|(row, _)| *row);
        let starts = (0..=rows).map(|row| items.partition_point(|item| (item.0 as usize) < row)).collect();
        Self { starts, items: items.into_iter().map(|(_, item)| item).collect() }
    }

    pub fn row(&self, row: u32) -> &[T] {
        &self.items[self.starts[row as usize]..self.starts[row as usize + 1]]
    }
}

/// A value for a node.
pub type Scored = (u32, f32);

/// Keeps the `count` highest, in descending order. Ties go to the lower node.
pub fn keep_best(scored: &mut Vec<Scored>, count: usize) {
    let order = |x: &Scored, y: &Scored| y.1.total_cmp(&x.1).then(x.0.cmp(&y.0));
    if scored.len() > count {
        scored.select_nth_unstable_by(count, order);
        scored.truncate(count);
    }
    scored.sort_unstable_by(order);
}

/// Sums positive values by node, in time that depends only on the nodes touched.
pub struct Tally {
    sums: Vec<f32>,
    touched: Vec<u32>,
}

impl Tally {
    pub fn new(nodes: usize) -> Self {
        Self { sums: vec![0.0; nodes], touched: Vec::new() }
    }

    pub fn add(&mut self, node: u32, value: f32) {
        let sum = &mut self.sums[node as usize];
        if *sum == 0.0 {
            self.touched.push(node);
        }
        *sum += value;
    }

    /// Takes the `shortlist` largest sums, scores them again with more care and returns the best `count`.
    /// Leaves the tally empty.
    pub fn take_best(
        &mut self,
        shortlist: usize,
        count: usize,
        score: impl Fn(Scored) -> f32,
    ) -> Vec<Scored> {
        let take = |node: u32| (node, std::mem::take(&mut self.sums[node as usize]));
        let mut best: Vec<_> = self.touched.drain(..).map(take).collect();
        keep_best(&mut best, shortlist);
        let mut best = best.iter().map(|&scored| (scored.0, score(scored))).collect();
        keep_best(&mut best, count);
        best
    }
}
