//! The local model in a process of its own, for `python -m bench embedding` to time.
//!
//! Each line of input is a [`Task`] in JSON, and gets a [`Timed`] as a line of output.

use std::{
    error::Error,
    io, thread,
    time::{Duration, Instant},
};

use bailiwick_text::embed::{Embedder, EmbedderOptions, EmbedderSpec};
use serde::{Deserialize, Serialize};

/// The passages are one call. The queries are asked in turn meanwhile, until the passages (if any) are done.
#[derive(Deserialize)]
struct Task {
    passages: Vec<String>,
    queries: Vec<String>,
    pause_ms: u64,
}

#[derive(Default, Serialize)]
struct Timed {
    passages_ms: f64,
    queries_ms: Vec<f64>,
    /// Of the queries, then of each passage's first window.
    vectors: Vec<Vec<f32>>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let embedder = Embedder::new(EmbedderSpec::Local, EmbedderOptions::default())?;
    for line in io::stdin().lines() {
        println!("{}", serde_json::to_string(&run(&embedder, &serde_json::from_str(&line?)?)?)?);
    }
    Ok(())
}

fn run(embedder: &Embedder, task: &Task) -> Result<Timed, Box<dyn Error>> {
    let passages: Vec<_> = task.passages.iter().map(String::as_str).collect();
    thread::scope(|scope| {
        let ingest = scope.spawn(|| timed(|| embedder.embed_passages(&passages)));
        let mut answer = Timed::default();
        for query in task.queries.iter().take_while(|_| passages.is_empty() || !ingest.is_finished()) {
            thread::sleep(Duration::from_millis(task.pause_ms));
            let (vector, ms) = timed(|| embedder.embed_query(query));
            answer.queries_ms.push(ms);
            answer.vectors.push(vector?);
        }
        let (windows, passages_ms) = ingest.join().map_err(|_| "the ingest panicked")?;
        answer.vectors.extend(windows?.into_iter().filter_map(|windows| windows.into_iter().next()));
        Ok(Timed { passages_ms, ..answer })
    })
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64() * 1e3)
}
