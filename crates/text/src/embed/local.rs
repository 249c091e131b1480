//! Runs all-MiniLM-L6-v2 in this process.
//!
//! Each text is a run of its own, with no padding, so its vector cannot depend on its batch.

use std::{
    num::NonZero,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use parking_lot::{Mutex, MutexGuard};
use rten::{Model, ModelOptions, RunOptions, ThreadPool, ValueView};
use tokenizers::Tokenizer;

use super::{
    DEFAULT_MAX_TOKENS, EmbedError, EmbedderOptions, Purpose, add,
    files::{self, ModelFiles},
    normalised,
};

pub(super) const DIMENSIONS: usize = 384;

/// A short query gains nothing from more threads than this.
const MAX_QUERY_THREADS: usize = 4;

pub(super) struct Local {
    files: ModelFiles,
    /// Apart from the model, since splitting needs only this.
    tokenizer: Lazy<Tokenizer>,
    engine: Lazy<Engine>,
}

impl Local {
    pub fn new(options: &EmbedderOptions) -> Result<Self, EmbedError> {
        if options.model.as_ref().is_some_and(|name| !name.ends_with(files::NAME)) {
            let problem = format!("`local` runs only {}; serve another model behind a URL", files::NAME);
            return Err(EmbedError::Config(problem));
        }
        if options.max_tokens.is_some_and(|tokens| tokens > DEFAULT_MAX_TOKENS) {
            return Err(EmbedError::Config(format!(
                "max_tokens is at most {DEFAULT_MAX_TOKENS} for `local`"
            )));
        }
        Ok(Self { files: ModelFiles::new(options), tokenizer: Lazy::new(), engine: Lazy::new() })
    }

    pub fn needs_download(&self) -> bool {
        self.files.needs_download(&files::TOKENIZER) || self.files.needs_download(&files::MODEL)
    }

    pub fn tokenizer(&self) -> Result<&Tokenizer, EmbedError> {
        self.tokenizer.get(|| {
            let bytes = self.files.read(&files::TOKENIZER)?;
            let mut tokenizer = Tokenizer::from_bytes(bytes).map_err(EmbedError::inference)?;
            // The file asks for every text to be padded and cut to 128 tokens.
            tokenizer.with_padding(None).with_truncation(None).map_err(EmbedError::inference)?;
            Ok(tokenizer)
        })
    }

    pub fn embed(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let tokenizer = self.tokenizer()?;
        let engine = self.engine.get(|| Engine::load(self.files.read(&files::MODEL)?))?;
        match (texts, purpose) {
            ([text], Purpose::Query) => Ok(vec![engine.run(tokenizer, text, &engine.query_pool)?]),
            // Holding every worker keeps a query from queueing behind more than this one text.
            ([text], _) if let Some(_idle) = engine.take_all_workers() => {
                Ok(vec![engine.run(tokenizer, text, &engine.query_pool)?])
            }
            _ => engine.run_on_workers(tokenizer, texts),
        }
    }
}

struct Engine {
    model: Model,
    /// Queries have threads of their own, so they never queue behind an ingest.
    query_pool: Arc<ThreadPool>,
    /// One single-threaded pool per core, shared by all ingests and taken for one text at a time.
    workers: Vec<Mutex<Arc<ThreadPool>>>,
    turn: AtomicUsize,
}

impl Engine {
    fn load(bytes: Vec<u8>) -> Result<Self, EmbedError> {
        let model = ModelOptions::with_all_ops().prepack_weights(true).load(bytes);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let pool = |threads| Arc::new(ThreadPool::with_num_threads(threads));
        Ok(Self {
            model: model.map_err(EmbedError::inference)?,
            query_pool: pool(cores.min(MAX_QUERY_THREADS)),
            workers: (0..cores).map(|_| Mutex::new(pool(1))).collect(),
            turn: AtomicUsize::new(0),
        })
    }

    fn run_on_workers(&self, tokenizer: &Tokenizer, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        let next = AtomicUsize::new(0);
        let results: Vec<OnceLock<_>> = texts.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(text) = texts.get(index) else { break };
                let worker = self.take_worker();
                results[index].get_or_init(|| self.run(tokenizer, text, &worker));
                // Hands over to whoever waited, so that one memory is not stuck behind a whole library.
                MutexGuard::unlock_fair(worker);
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.workers.len().min(texts.len()) {
                // If no thread can be had, this one does the rest.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    fn take_all_workers(&self) -> Option<Vec<MutexGuard<'_, Arc<ThreadPool>>>> {
        self.workers.iter().map(Mutex::try_lock).collect()
    }

    fn take_worker(&self) -> MutexGuard<'_, Arc<ThreadPool>> {
        let idle = self.workers.iter().find_map(Mutex::try_lock);
        idle.unwrap_or_else(|| self.workers[self.turn.fetch_add(1, Relaxed) % self.workers.len()].lock())
    }

    fn run(&self, tokenizer: &Tokenizer, text: &str, pool: &Arc<ThreadPool>) -> Result<Vec<f32>, EmbedError> {
        let encoding = tokenizer.encode_fast(text, true).map_err(EmbedError::inference)?;
        let ids: Vec<i32> = encoding.get_ids().iter().map(|id| id.cast_signed()).collect();
        let (ones, zeros) = (vec![1; ids.len()], vec![0; ids.len()]);
        let node = |name| self.model.node_id(name).map_err(EmbedError::inference);
        let mut inputs = Vec::new();
        for (name, values) in [("input_ids", &ids), ("attention_mask", &ones), ("token_type_ids", &zeros)] {
            let view =
                ValueView::from_shape([1, ids.len()], values.as_slice()).map_err(EmbedError::inference)?;
            inputs.push((node(name)?, view.into()));
        }
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let [states] = self
            .model
            .run_n(inputs, [node("last_hidden_state")?], Some(options))
            .map_err(EmbedError::inference)?;
        let (_, states) = states.into_shape_vec::<f32, 3>().map_err(EmbedError::inference)?;
        // Mean pooling; the division is lost in normalising.
        let mut sum = vec![0.0; DIMENSIONS];
        states.chunks_exact(DIMENSIONS).for_each(|token| add(&mut sum, token));
        normalised(sum).ok_or_else(|| EmbedError::inference("its output is not a usable vector"))
    }
}

/// Loaded once, by one thread. A failure is not kept, so the next call tries again.
struct Lazy<T> {
    value: OnceLock<T>,
    loading: Mutex<()>,
}

impl<T> Lazy<T> {
    fn new() -> Self {
        Self { value: OnceLock::new(), loading: Mutex::new(()) }
    }

    fn get(&self, load: impl FnOnce() -> Result<T, EmbedError>) -> Result<&T, EmbedError> {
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
