//! Calls to Microsoft Graph, and to SharePoint's own API for what Graph lacks.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use bailiwick_config::secure_url;
use bailiwick_issuers::entra::{Application, Page, USER_AGENT};
use bailiwick_model::{Clock, Time};
use bailiwick_outbound::{Client, ErrorKind, Options, Response, RetryPolicy};
use serde::de::DeserializeOwned;
use url::Url;

/// Longer throttling ends the run.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// Ends a loop of links in a list. A delta query may have any number.
const MOST_PAGES: usize = 1000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the application is refused access")]
    Refused,
    #[error("it was not found")]
    Missing,
    /// With the link that starts again, if there is one.
    #[error("the cursor is too old")]
    Resync(Option<Url>),
    /// It may pass.
    #[error("{0}")]
    Other(String),
}

impl Fault {
    /// Graph has answered, and it was no.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused | Self::Missing)
    }

    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

pub type Fetched<T> = Result<T, Fault>;

/// Where, and as whom, the sync calls Microsoft.
pub struct Microsoft {
    /// The Entra tenant's id or domain.
    pub directory: String,
    pub application: Application,
    /// An origin.
    pub graph_url: Url,
}

pub struct Graph {
    client: Client,
    microsoft: Microsoft,
    clock: Arc<dyn Clock>,
    /// Why no more calls are made in this run. Refused calls count against the quota too.
    halted: RefCell<Option<Fault>>,
    paused_until: Cell<Time>,
}

impl Graph {
    pub fn new(microsoft: Microsoft, clock: Arc<dyn Clock>) -> Self {
        let retry = RetryPolicy { max_retries: 5, max_total: LONGEST_WAIT, ..RetryPolicy::default() };
        let client =
            Client::with_options(Options { retry, timeout: Duration::from_secs(120), ..Options::default() });
        Self { client, microsoft, clock, halted: RefCell::default(), paused_until: Cell::default() }
    }

    pub fn resume(&self) {
        if self.paused_until.get() <= self.clock.now() {
            self.halted.take();
        }
    }

    pub fn halted(&self) -> Option<Fault> {
        self.halted.borrow().clone()
    }

    /// Each segment is encoded, so an id cannot lead elsewhere.
    pub fn url(&self, segments: &[&str]) -> Url {
        below(&self.microsoft.graph_url, ["v1.0"].iter().chain(segments))
    }

    /// For a link that Graph gave, or that a state file held.
    pub fn own(&self, link: Url) -> Fetched<Url> {
        same_origin(link, &self.microsoft.graph_url)
    }

    pub fn get<T: DeserializeOwned>(&self, url: &Url, prefer: Option<&str>) -> Fetched<T> {
        self.send(url, prefer, None)?
            .error_for_status()
            .and_then(|answer| answer.json())
            .map_err(Fault::other)
    }

    /// Anything short of the whole list is a fault.
    pub fn list<T: DeserializeOwned>(&self, mut url: Url) -> Fetched<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..MOST_PAGES {
            let page: Page<T> = self.get(&url, None)?;
            items.extend(page.value);
            let Some(next) = page.next else { return Ok(items) };
            url = same_origin(next, &url)?;
        }
        Err(Fault::other("the pages of a list do not end"))
    }

    /// Graph answers with a signed address on another host, which gets no token.
    pub fn download(&self, url: &Url, most_bytes: u64) -> Fetched<Vec<u8>> {
        let answer = self.send(url, None, Some(most_bytes))?;
        let Some(location) = answer.header("location").filter(|_| answer.status().is_redirection()) else {
            return answer.error_for_status().map(Response::into_body).map_err(Fault::other);
        };
        let request = self.client.get(secure_url(location, "download").map_err(Fault::other)?);
        let (request, mut bytes) = (request.header("user-agent", USER_AGENT), Vec::new());
        let download = request.max_response_bytes(most_bytes).download();
        download.and_then(|download| download.write_to(&mut bytes)).map_err(Fault::other)?;
        Ok(bytes)
    }

    fn send(&self, url: &Url, prefer: Option<&str>, most_bytes: Option<u64>) -> Fetched<Response> {
        self.halted().map_or(Ok(()), Err)?;
        let Microsoft { directory, application, graph_url } = &self.microsoft;
        let is_graph = url.origin() == graph_url.origin();
        let unreachable = |cause: String| if is_graph { self.halt(cause) } else { Fault::Other(cause) };
        let attempt = || {
            let token = application.token(&self.client, directory, url, self.clock.now());
            let token =
                token.map_err(|error| unreachable(format!("the application could not sign in ({error})")))?;
            let request = self.client.get(url).bearer(&token).header("user-agent", USER_AGENT);
            let request = prefer.iter().fold(request, |request, prefer| request.header("prefer", prefer));
            let request = most_bytes.iter().fold(request, |request, most| request.max_response_bytes(*most));
            request.header("accept", "application/json").send().map_err(|error| match error.kind() {
                ErrorKind::Connect(_) => unreachable(error.to_string()),
                _ => Fault::other(error),
            })
        };
        let mut answer = attempt()?;
        if answer.status() == 401 {
            application.forget(directory, url);
            answer = attempt()?;
        }
        match answer.status().as_u16() {
            401 | 403 => Err(Fault::Refused),
            404 => Err(Fault::Missing),
            410 => Err(Fault::Resync(answer.header("location").and_then(|link| link.parse().ok()))),
            429 | 503 => {
                self.paused_until.set(self.clock.now() + answer.retry_after().unwrap_or_default());
                Err(self.halt(format!("Microsoft asks for a pause until {}", self.paused_until.get())))
            }
            _ => Ok(answer),
        }
    }

    fn halt(&self, cause: String) -> Fault {
        self.halted.borrow_mut().insert(Fault::Other(cause)).clone()
    }
}

pub fn below(base: &Url, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub fn selecting(mut url: Url, fields: &str) -> Url {
    url.set_query(Some(&format!("$select={fields}")));
    url
}

/// A token goes only to the API that it is for.
fn same_origin(link: Url, as_this: &Url) -> Fetched<Url> {
    (link.origin() == as_this.origin())
        .then_some(link)
        .ok_or_else(|| Fault::other("a link leads to another server"))
}
