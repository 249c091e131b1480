//! Errors that are safe to log: they name an origin, never a path, query, header or body.

use std::{error::Error as _, io};

use reqwest::StatusCode;
use url::Url;

/// A request that gave no usable answer.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{origin}: {kind}")]
pub struct Error {
    origin: String,
    kind: ErrorKind,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    #[error("the request is not valid: {0}")]
    InvalidRequest(&'static str),
    #[error("the HTTP client could not start: {0}")]
    Setup(String),
    /// Nothing was sent.
    #[error("could not connect: {0}")]
    Connect(String),
    #[error("no complete answer in time")]
    Timeout,
    /// The server may have acted on the request.
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("answered {0}")]
    Status(StatusCode),
    #[error("the answer is larger than {limit} bytes")]
    TooLarge { limit: u64 },
    #[error("a redirect was refused: {0}")]
    Redirect(&'static str),
    #[error("the answer is not the JSON expected (line {line}, column {column})")]
    Json { line: usize, column: usize },
    #[error("the download could not be written: {0}")]
    Write(io::ErrorKind),
}

impl Error {
    pub(crate) fn new(url: &Url, kind: ErrorKind) -> Self {
        // Webhook paths are often the secret, so the path goes too.
        Self { origin: url.origin().ascii_serialization(), kind }
    }

    pub(crate) fn invalid_url() -> Self {
        Self { origin: "URL".into(), kind: ErrorKind::InvalidRequest("expected http://… or https://…") }
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// Whether the same request might succeed later.
    pub fn is_transient(&self) -> bool {
        match self.kind {
            ErrorKind::Connect(_) | ErrorKind::Timeout | ErrorKind::Broken(_) => true,
            ErrorKind::Status(status) => crate::retry::is_transient(status),
            _ => false,
        }
    }
}

impl ErrorKind {
    pub(crate) fn from_transport(error: &reqwest::Error) -> Self {
        if error.is_connect() {
            Self::Connect(root_cause(error))
        } else if error.is_timeout() {
            Self::Timeout
        } else if error.is_builder() {
            Self::InvalidRequest("it could not be encoded")
        } else {
            Self::Broken(root_cause(error))
        }
    }

    pub(crate) fn from_read(error: &io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(inner) => Self::from_transport(inner),
            None => Self::Broken(error.kind().to_string()),
        }
    }
}

/// The innermost message: the useful one, and unlike reqwest's own it does not quote the URL.
pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source())
        .last()
        .map_or_else(|| "unknown cause".into(), ToString::to_string)
}
