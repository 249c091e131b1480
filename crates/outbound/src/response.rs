//! An answer, read whole and within its size cap.

use std::{
    fmt,
    io::{Read, Write},
    time::Duration,
};

use reqwest::{StatusCode, blocking, header::HeaderMap};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{Error, ErrorKind, retry::requested_wait};

pub struct Response {
    pub(crate) url: Url,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Response {
    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The wait that the server asked for, for a caller that schedules its own retries.
    pub fn retry_after(&self) -> Option<Duration> {
        requested_wait(&self.headers)
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn into_body(self) -> Vec<u8> {
        self.body
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // Only the position is kept: serde's messages quote the body.
        serde_json::from_slice(&self.body).map_err(|error| {
            Error::new(&self.url, ErrorKind::Json { line: error.line(), column: error.column() })
        })
    }

    /// Turns any status but 2xx into an error, which leaves the body out.
    pub fn error_for_status(self) -> Result<Self, Error> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(Error::new(&self.url, ErrorKind::Status(self.status)))
        }
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Response({}, {} bytes)", self.status, self.body.len())
    }
}

/// Counts as it reads, since a server need not declare a length.
pub(crate) fn copy_body(
    answer: &mut blocking::Response,
    sink: &mut dyn Write,
    limit: u64,
) -> Result<u64, ErrorKind> {
    let mut buffer = [0; 32 << 10];
    let mut total = 0;
    loop {
        let read = answer.read(&mut buffer).map_err(|error| ErrorKind::from_read(&error))?;
        if read == 0 {
            return Ok(total);
        }
        total += read as u64;
        if total > limit {
            return Err(ErrorKind::TooLarge { limit });
        }
        sink.write_all(&buffer[..read]).map_err(|error| ErrorKind::Write(error.kind()))?;
    }
}
