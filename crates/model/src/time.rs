//! Instants, and the clock that is the only source of them.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{DateTime, Datelike, SecondsFormat, Utc};

use crate::{Error, serde_as_text, string_schema};

/// An instant, to the microsecond. RFC 3339 on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The last instant that RFC 3339 can spell; stands for "never".
    pub const NEVER: Self = Self(253_402_300_799_999_999);

    /// Before any instant that can be spelled.
    pub const DAWN: Self = Self(i64::MIN);

    pub fn from_micros(micros: i64) -> Self {
        Self(micros.min(Self::NEVER.0))
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self::from_micros(seconds.saturating_mul(1_000_000))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let utc = DateTime::parse_from_rfc3339(text).ok()?.to_utc();
        // An offset can push an instant into a year that could not be written back.
        (utc.year() >= 0).then(|| Self::from_micros(utc.timestamp_micros()))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)))
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
            .ok_or_else(|| Error::invalid("expected an RFC 3339 time such as 2027-01-31T09:30:00Z"))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = DateTime::from_timestamp_micros(self.0).unwrap_or_default();
        f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

serde_as_text!(Time);
string_schema!(Time, "An RFC 3339 time", utoipa::openapi::KnownFormat::DateTime);

/// Injected everywhere, so that tests of expiry move time instead of waiting.
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "this is the clock")]
    fn now(&self) -> Time {
        Time::from_micros(Utc::now().timestamp_micros())
    }
}

/// A clock that moves only when told to.
pub struct ManualClock(AtomicI64);

impl ManualClock {
    pub fn advance(&self, by: Duration) {
        self.0.fetch_add((Time::default() + by).0, Ordering::SeqCst);
    }
}

impl Default for ManualClock {
    /// Starts at the present, to the second.
    fn default() -> Self {
        Self(AtomicI64::new(Time::from_seconds(SystemClock.now().seconds()).0))
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Time {
        Time(self.0.load(Ordering::SeqCst))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_name_the_same_instant() {
        let time: Time = "2024-03-01T01:00:00+01:00".parse().unwrap();
        assert_eq!(time.to_string(), "2024-03-01T00:00:00Z");
    }

    #[test]
    fn whatever_is_accepted_can_be_read_back() {
        for text in ["9999-12-31T23:59:59-23:00", "0000-01-01T00:00:00Z", "1969-12-31T23:59:59.5Z"] {
            let time: Time = text.parse().unwrap();
            assert_eq!(time.to_string().parse::<Time>(), Ok(time));
        }
        assert!("0000-01-01T00:00:00+01:00".parse::<Time>().is_err());
        assert!("2024-03-01".parse::<Time>().is_err());
    }
}
