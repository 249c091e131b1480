//! Building a request and sending it.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    Method, blocking,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde::Serialize;
use url::{Url, form_urlencoded};

use crate::{Client, Error, ErrorKind, Response, RetryPolicy, response::copy_body, retry::Retries};

/// A request being built. It has no `Debug`, as it holds credentials and user text.
#[must_use = "a request does nothing until it is sent"]
pub struct Request {
    client: Client,
    method: Method,
    /// Also carries the first mistake made in building.
    pub(crate) url: Result<Url, Error>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_response_bytes: u64,
    retry: RetryPolicy,
    repeatable: bool,
}

impl Request {
    pub(crate) fn new(client: Client, method: Method, url: &str) -> Self {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Self {
            method,
            url: url.ok_or_else(Error::invalid_url),
            headers: HeaderMap::new(),
            body: None,
            timeout: None,
            max_response_bytes: client.options().max_response_bytes,
            retry: client.options().retry,
            repeatable: true,
            client,
        }
    }

    /// Sets a header, replacing an earlier value.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return self.invalid("a header holds a character that HTTP forbids, such as a line break");
        };
        value.set_sensitive(true);
        self.headers.insert(name, value);
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Appends an encoded pair to the query string.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        if let Ok(url) = &mut self.url {
            url.query_pairs_mut().append_pair(name, value);
        }
        self
    }

    pub fn json(self, body: &(impl Serialize + ?Sized)) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => self.bytes("application/json", body),
            Err(_) => self.invalid("the body cannot be written as JSON"),
        }
    }

    pub fn form(self, pairs: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.bytes("application/x-www-form-urlencoded", body)
    }

    pub fn bytes(mut self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into().into());
        self.header(CONTENT_TYPE.as_str(), content_type)
    }

    /// Bounds each attempt, from connecting to the last byte of the answer.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub fn max_response_bytes(mut self, limit: u64) -> Self {
        self.max_response_bytes = limit;
        self
    }

    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.retry = policy;
        self
    }

    /// For a request that must not take effect twice: retries only when the server cannot have acted on it
    /// (no connection, 408, 429 or 503).
    pub fn at_most_once(mut self) -> Self {
        self.repeatable = false;
        self
    }

    /// Returns the last answer **whatever its status**; see [`Response::error_for_status`]. Redirects are not
    /// followed, as they would carry the credentials and body to a server that nobody configured.
    pub fn send(self) -> Result<Response, Error> {
        let url = self.url.clone()?;
        let mut retries = self.retries();
        loop {
            match self.exchange(&url) {
                Ok(response) if retries.after_status(response.status, &response.headers) => {}
                Ok(response) => return Ok(response),
                Err(kind) if retries.after_error(&kind) => {}
                Err(kind) => return Err(Error::new(&url, kind)),
            }
        }
    }

    fn exchange(&self, url: &Url) -> Result<Response, ErrorKind> {
        let mut answer = self.open(url, Some(self.timeout.unwrap_or(self.client.options().timeout)))?;
        let mut body = Vec::new();
        copy_body(&mut answer, &mut body, self.max_response_bytes)?;
        let headers = std::mem::take(answer.headers_mut());
        Ok(Response { url: url.clone(), status: answer.status(), headers, body })
    }

    /// One attempt, as far as the answer's headers.
    pub(crate) fn open(&self, url: &Url, timeout: Option<Duration>) -> Result<blocking::Response, ErrorKind> {
        let pool = self.client.pool(url)?;
        let mut request = pool.request(self.method.clone(), url.clone()).headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        request.send().map_err(|error| ErrorKind::from_transport(&error))
    }

    pub(crate) fn retries(&self) -> Retries {
        Retries::new(self.retry, self.repeatable)
    }

    fn invalid(mut self, why: &'static str) -> Self {
        self.url = self.url.and_then(|url| Err(Error::new(&url, ErrorKind::InvalidRequest(why))));
        self
    }
}
