//! Sharing the items of a large batch among the cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

/// Fewer items are not worth waking another thread for.
const LEAST_SHARE: usize = 32;

/// The outcomes in the order of the items, or the error of the first that failed. Those after it are skipped.
pub fn spread<T: Send, R: Send, E: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let mut items = items.into_iter();
    // Whatever the work loads on first use is waited for here, and not on the threads that all tenants share.
    let here = if items.len() < 2 * LEAST_SHARE { items.len() } else { 1 };
    let mut done = items.by_ref().take(here).map(&work).collect::<Result<Vec<_>, E>>()?;
    if items.len() > 0 {
        let failed = AtomicUsize::new(usize::MAX);
        let attempt = |(at, item)| {
            (at < failed.load(Relaxed)).then(|| work(item).inspect_err(|_| _ = failed.fetch_min(at, Relaxed)))
        };
        let shares = Vec::from_iter(items).into_par_iter().enumerate().with_min_len(LEAST_SHARE);
        for outcome in shares.filter_map(attempt).collect::<Vec<_>>() {
            done.push(outcome?);
        }
    }
    Ok(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_keep_their_order_and_the_first_failure_ends_the_work() {
        assert_eq!(
            spread(Vec::from_iter(0..1000), |item| Ok::<_, ()>(item + 1)),
            Ok(Vec::from_iter(1..1001))
        );
        for first in [0, 1, 700] {
            let failures = AtomicUsize::new(0);
            let outcome = spread(Vec::from_iter(0..10_000), |item| {
                if item < first {
                    return Ok(());
                }
                failures.fetch_add(1, Relaxed);
                Err(item)
            });
            assert_eq!(outcome, Err(first));
            assert!(failures.into_inner() <= 10_000 / LEAST_SHARE);
        }
    }
}
