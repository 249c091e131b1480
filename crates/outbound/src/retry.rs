//! When to try again, and how long to wait first.

use std::time::{Duration, Instant};

use reqwest::{StatusCode, header::HeaderMap};

use crate::ErrorKind;

/// Bounds on retrying failed connections, 408, 429 and 5xx. An attempt that timed out is not repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RetryPolicy {
    /// Attempts after the first.
    pub max_retries: u32,
    /// The first wait, which then doubles. A wait that the server names replaces it.
    pub first_delay: Duration,
    pub max_delay: Duration,
    /// No retry starts later than this after the first attempt. If the server asks for a longer wait, its
    /// answer goes to the caller at once.
    pub max_total: Duration,
    /// The same bound after a failure to connect, for callers that wait for a busy server but not a dead one.
    pub max_total_unreachable: Duration,
}

impl RetryPolicy {
    /// One attempt only.
    pub fn none() -> Self {
        Self { max_retries: 0, ..Self::default() }
    }

    /// Retries without a wait of its own.
    pub fn immediate(max_retries: u32) -> Self {
        Self { max_retries, first_delay: Duration::ZERO, ..Self::default() }
    }
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_retries: 3,
            first_delay: Duration::from_millis(250),
            max_delay: Duration::from_secs(8),
            max_total: Duration::from_secs(30),
            max_total_unreachable: Duration::from_secs(5),
        }
    }
}

pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500..=599)
}

/// The retries left to one request. Its methods sleep, then say whether to go again.
pub(crate) struct Retries {
    policy: RetryPolicy,
    repeatable: bool,
    started: Instant,
    used: u32,
}

impl Retries {
    pub fn new(policy: RetryPolicy, repeatable: bool) -> Self {
        Self { policy, repeatable, started: Instant::now(), used: 0 }
    }

    pub fn after_status(&mut self, status: StatusCode, headers: &HeaderMap) -> bool {
        let not_acted_on = matches!(status.as_u16(), 408 | 429 | 503);
        (not_acted_on || (self.repeatable && is_transient(status)))
            && self.wait(requested_wait(headers), self.policy.max_total)
    }

    pub fn after_error(&mut self, error: &ErrorKind) -> bool {
        match error {
            ErrorKind::Connect(_) => {
                self.wait(None, self.policy.max_total.min(self.policy.max_total_unreachable))
            }
            ErrorKind::Broken(_) => self.repeatable && self.wait(None, self.policy.max_total),
            _ => false,
        }
    }

    fn wait(&mut self, requested: Option<Duration>, budget: Duration) -> bool {
        let delay = requested.unwrap_or_else(|| self.back_off());
        if self.used >= self.policy.max_retries || self.started.elapsed().saturating_add(delay) > budget {
            return false;
        }
        self.used += 1;
        std::thread::sleep(delay);
        true
    }

    /// Jittered, so that callers who failed together do not return together.
    fn back_off(&self) -> Duration {
        let full = self.policy.first_delay.saturating_mul(2u32.saturating_pow(self.used));
        full.min(self.policy.max_delay) / 100 * fastrand::u32(75..=100)
    }
}

pub(crate) fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |name, per_second: f64| {
        let value = text(name)?.parse::<f64>().ok().filter(|value| *value >= 0.0)?;
        Some(Duration::try_from_secs_f64(value / per_second).unwrap_or(Duration::MAX))
    };
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    // A date is measured against the server's own `Date`, so clock skew does not matter.
    let until_date = || Some(date("retry-after")?.duration_since(date("date")?).unwrap_or_default());
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(until_date)
}
