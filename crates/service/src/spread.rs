//! Sharing the items of a large batch among the cores.

use rayon::prelude::*;

/// Fewer items are not worth waking another thread for.
const LEAST_SHARE: usize = 32;

/// The outcomes are in the order of the items, so the first refusal is always the same one.
pub fn spread<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    match items.len() < 2 * LEAST_SHARE {
        true => items.into_iter().map(work).collect(),
        false => items.into_par_iter().with_min_len(LEAST_SHARE).map(work).collect(),
    }
}
