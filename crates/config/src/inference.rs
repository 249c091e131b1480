//! `[extraction]`, `[gate]` and `[data_loss]`: the outside models that users' text is sent to.

use std::num::{NonZeroU16, NonZeroUsize};
use std::time::Duration;

use bailiwick_model::json::Object;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::secure_url;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extraction {
    /// The base of an OpenAI-compatible API.
    #[serde(deserialize_with = "endpoint")]
    pub url: Url,
    pub model: String,
    /// The most text of turns in one prompt.
    #[serde(default = "window_bytes")]
    pub window_bytes: NonZeroUsize,
    timeout_seconds: Option<NonZeroU16>,
    /// Added to every request, such as `temperature`.
    #[serde(default)]
    pub parameters: Object,
    /// Only from the environment.
    #[serde(skip)]
    pub api_key: Option<String>,
}

impl Extraction {
    pub fn timeout(&self) -> Duration {
        seconds(self.timeout_seconds, 120)
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    #[serde(deserialize_with = "endpoint")]
    pub classifier: Url,
    timeout_seconds: Option<NonZeroU16>,
    /// Only from the environment.
    #[serde(skip)]
    pub api_key: Option<String>,
}

impl Gate {
    pub fn timeout(&self) -> Duration {
        seconds(self.timeout_seconds, 10)
    }
}

fn seconds(given: Option<NonZeroU16>, default: u16) -> Duration {
    Duration::from_secs(given.map_or(default, NonZeroU16::get).into())
}

fn window_bytes() -> NonZeroUsize {
    NonZeroUsize::MIN.saturating_add(7_999)
}

fn endpoint<'de, D: Deserializer<'de>>(input: D) -> Result<Url, D::Error> {
    secure_url(&String::deserialize(input)?, "URL").map_err(de::Error::custom)
}
