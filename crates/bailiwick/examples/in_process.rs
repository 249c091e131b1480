//! Times searches with no socket in between, for `python -m bench` to set beside the engines that run in process.
//!
//! `in_process DATA_DIRECTORY` answers each line `{"token", "requests"}` on standard input with a line
//! `{"nanos", "answers"}`. A time covers the token check, the search and its audit event.

use std::io::{BufRead, Write};
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use bailiwick_config::Config;
use bailiwick_model::api::{Hits, Search};
use bailiwick_model::{Name, RequestId, SystemClock};
use bailiwick_service::Service;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Round {
    token: String,
    requests: Vec<Search>,
}

#[derive(Default, Serialize)]
struct Timed {
    nanos: Vec<u128>,
    answers: Vec<Hits>,
}

fn main() -> Result<()> {
    let data = std::env::args_os().nth(1).context("name a data directory")?;
    let mut config = Config { data: Some(data.into()), ..Config::default() };
    // The throttles still count, but one subject's rounds must not reach them.
    config.limits.requests_per_second = NonZeroU32::MIN.saturating_add(1_000_000);
    config.audit.records_per_hour = NonZeroU64::MAX;
    let service = Service::open(&config, Arc::new(SystemClock))?;
    let mut output = std::io::stdout().lock();
    for line in std::io::stdin().lock().lines() {
        let (Round { token, requests }, mut timed) = (serde_json::from_str(&line?)?, Timed::default());
        for request in &requests {
            let start = Instant::now();
            let caller = service.authenticate(&token, RequestId::random(), Name::literal("api"))?;
            timed.answers.push(service.search(&caller, request)?);
            timed.nanos.push(start.elapsed().as_nanos());
        }
        output.write_all(&serde_json::to_vec(&timed)?)?;
        writeln!(output)?;
    }
    service.close_trails();
    Ok(())
}
