//! Streaming a large answer, which is the only time that redirects are followed.

use std::io::Write;

use reqwest::{blocking, header::LOCATION};
use url::Url;

use crate::{Error, ErrorKind, Request, response::copy_body};

const MAX_REDIRECTS: usize = 10;

/// A 2xx answer whose body is still to be read.
pub struct Download {
    answer: blocking::Response,
    limit: u64,
}

impl Download {
    /// Streams the body and returns its length. A failure here is not retried: `sink` has part of the body.
    pub fn write_to(mut self, sink: &mut dyn Write) -> Result<u64, Error> {
        copy_body(&mut self.answer, sink, self.limit).map_err(|kind| Error::new(self.answer.url(), kind))
    }
}

impl Request {
    /// Starts a download, retrying until the answer's headers arrive. Any status but 2xx is an error.
    /// Redirects are followed unless the request carries something that could be a credential.
    pub fn download(self) -> Result<Download, Error> {
        let mut url = self.url.clone()?;
        let anonymous = self.is_anonymous(&url);
        let mut retries = self.retries();
        let mut redirects = 0;
        let kind = loop {
            let answer = match self.open(&url, self.timeout) {
                Ok(answer) => answer,
                Err(kind) if retries.after_error(&kind) => continue,
                Err(kind) => break kind,
            };
            let status = answer.status();
            if status.is_success() {
                return Ok(Download { answer, limit: self.max_response_bytes });
            }
            if !matches!(status.as_u16(), 301..=303 | 307 | 308) {
                if retries.after_status(status, answer.headers()) {
                    continue;
                }
                break ErrorKind::Status(status);
            }
            if !anonymous {
                break ErrorKind::Redirect("the request carries credentials");
            }
            redirects += 1;
            if redirects > MAX_REDIRECTS {
                break ErrorKind::Redirect("too many in a row");
            }
            match redirect_target(&url, answer.headers().get(LOCATION).and_then(|to| to.to_str().ok())) {
                Ok(target) => url = target,
                Err(kind) => break kind,
            }
        };
        Err(Error::new(&url, kind))
    }

    /// Keys travel under many header names, so this lists the harmless ones instead.
    fn is_anonymous(&self, url: &Url) -> bool {
        self.body.is_none()
            && url.username().is_empty()
            && url.password().is_none()
            && self.headers.keys().all(|name| matches!(name.as_str(), "accept" | "range" | "user-agent"))
    }
}

pub(crate) fn redirect_target(from: &Url, location: Option<&str>) -> Result<Url, ErrorKind> {
    let target = location.and_then(|to| from.join(to).ok()).ok_or(ErrorKind::Redirect("it names no URL"))?;
    match (from.scheme(), target.scheme()) {
        (_, "https") | ("http", "http") => Ok(target),
        _ => Err(ErrorKind::Redirect("it leaves HTTPS")),
    }
}
