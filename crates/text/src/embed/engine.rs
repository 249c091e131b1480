//! Shares this machine's cores among those who want a model run.

use std::{
    num::NonZero,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use bailiwick_bert::{BLOCK, Sequence};
use parking_lot::{Mutex, MutexGuard};

use super::{EmbedError, Purpose};

pub(super) struct Engine {
    /// One for each core, shared by all ingests and taken for one batch at a time.
    workers: Vec<Mutex<()>>,
    turn: AtomicUsize,
}

impl Engine {
    pub fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { workers: (0..cores).map(|_| Mutex::new(())).collect(), turn: AtomicUsize::new(0) }
    }

    /// A result for each sequence, from running `model` on batches of them.
    pub fn run<T: Send + Sync>(
        &self,
        sequences: &[Sequence],
        purpose: Purpose,
        model: impl Fn(&[Sequence]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let batches = batches(sequences);
        // It takes no worker, so it never queues behind an ingest.
        if let ([query], Purpose::Query) = (&batches[..], purpose) {
            return model(query);
        }
        let next = AtomicUsize::new(0);
        let results: Vec<OnceLock<_>> = batches.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(batch) = batches.get(index) else { break };
                let worker = self.take_worker();
                results[index].get_or_init(|| model(batch));
                // Hands over to whoever waited, so that one memory is not stuck behind a whole library.
                MutexGuard::unlock_fair(worker);
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.workers.len().min(batches.len()) {
                // If no thread can be had, this one does the rest.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        results.into_iter().filter_map(OnceLock::into_inner).flatten().collect()
    }

    fn take_worker(&self) -> MutexGuard<'_, ()> {
        let idle = self.workers.iter().find_map(Mutex::try_lock);
        idle.unwrap_or_else(|| self.workers[self.turn.fetch_add(1, Relaxed) % self.workers.len()].lock())
    }
}

/// Short texts share a pass, which then fetches the weights once for them all.
fn batches(sequences: &[Sequence]) -> Vec<&[Sequence]> {
    let (mut batches, mut start, mut tokens) = (Vec::new(), 0, 0);
    for (at, sequence) in sequences.iter().enumerate() {
        tokens += sequence.tokens();
        if sequences.get(at + 1).is_none_or(|next| tokens + next.tokens() > BLOCK) {
            batches.push(&sequences[start..=at]);
            (start, tokens) = (at + 1, 0);
        }
    }
    batches
}

/// Loaded once, by one thread. A failure is not kept, so the next call tries again.
pub(super) struct Lazy<T> {
    value: OnceLock<T>,
    loading: Mutex<()>,
}

impl<T> Lazy<T> {
    pub fn new() -> Self {
        Self { value: OnceLock::new(), loading: Mutex::new(()) }
    }

    pub fn get(&self, load: impl FnOnce() -> Result<T, EmbedError>) -> Result<&T, EmbedError> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let _loading = self.loading.lock();
        match self.value.get() {
            Some(value) => Ok(value),
            None => load().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use bailiwick_bert::Tokenizer;

    use super::*;

    fn sequences(words: &[usize]) -> Vec<Sequence> {
        let tokenizer = Tokenizer::from_json(br#"{"model": {"vocab": {}}}"#).unwrap();
        words.iter().map(|&count| tokenizer.single(&"a ".repeat(count))).collect()
    }

    fn lengths(batch: &[Sequence]) -> Vec<usize> {
        batch.iter().map(Sequence::tokens).collect()
    }

    #[test]
    fn short_texts_share_a_batch_and_results_keep_their_order() {
        let sequences = sequences(&[200, 1, 40, 49, 0, 900]);
        let sizes: Vec<_> = batches(&sequences).iter().map(|batch| batch.len()).collect();
        assert_eq!(sizes, [1, 3, 1, 1]);
        assert_eq!(Engine::new().run(&sequences, Purpose::Passages, lengths), [202, 3, 42, 51, 2, 512]);
    }

    #[test]
    fn a_query_runs_while_ingests_hold_every_worker() {
        let engine = Engine::new();
        let _held: Vec<_> = engine.workers.iter().map(Mutex::lock).collect();
        assert_eq!(engine.run(&sequences(&[9]), Purpose::Query, lengths), [11]);
    }
}
