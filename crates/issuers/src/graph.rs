//! Calls Microsoft Graph as the server's own application.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

use bailiwick_model::{Error, Limits, Result, Time};
use bailiwick_outbound::{Client, Method, Request, StatusCode};
use bailiwick_token::outside::EntraAccount;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::entra::{Application, Credential, Page, USER_AGENT, pause_asked_for};

/// Pages can be empty, so the number of groups alone would not end a loop of links.
const MOST_PAGES: usize = 500;

pub(crate) struct Graph {
    client: Client,
    /// An origin.
    url: Url,
    application: Application,
    /// What errors say was asked for.
    purpose: &'static str,
    /// By directory. Only configured ones get this far.
    paused_until: Mutex<HashMap<String, Time>>,
}

#[derive(Deserialize)]
struct Membership {
    /// Directory roles and administrative units are listed too.
    #[serde(rename = "@odata.type")]
    kind: String,
    id: String,
}

impl Graph {
    pub fn new(client: Client, settings: bailiwick_config::Graph, purpose: &'static str) -> Result<Self> {
        let bailiwick_config::Graph { client_id, secret, url, login_url } = settings;
        secret.read()?;
        let application = Application::new(client_id, Credential::Secret(secret), login_url);
        Ok(Self { client, url, application, purpose, paused_until: Mutex::default() })
    }

    /// Calls the path of these segments, with no body.
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        directory: &str,
        path: &[&str],
        now: Time,
    ) -> Result<T> {
        // `Url` would drop such a segment, and so ask about something else.
        if path.iter().any(|segment| segment.trim_matches('.').is_empty()) {
            return Err(self.failed("an id is empty"));
        }
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| self.failed("its URL has no path"))?
            .clear()
            .push("v1.0")
            .extend(path);
        self.send(self.client.request(method, url), directory, now)
    }

    /// The ids of the account's groups, nested ones included. Anything short of the whole list is an error.
    pub fn groups_of(&self, account: &EntraAccount, most: usize, now: Time) -> Result<BTreeSet<String>> {
        let EntraAccount { directory, object, is_application } = account;
        let kind = if *is_application { "servicePrincipals" } else { "users" };
        // With a cast or a query, Graph would answer from an index that can lag.
        let path = format!("v1.0/{kind}/{object}/transitiveMemberOf");
        let (mut url, mut groups) =
            (self.url.join(&path).map_err(|error| self.failed(error))?, BTreeSet::new());
        for _ in 0..MOST_PAGES {
            let page: Page<Membership> = self.send(self.client.get(&url), directory, now)?;
            let found =
                page.value.into_iter().filter(|membership| membership.kind == "#microsoft.graph.group");
            groups.extend(found.map(|group| group.id));
            Limits::check("scope", groups.len(), most, "groups")?;
            match page.next {
                None => return Ok(groups),
                Some(next) if next.origin() == self.url.origin() => url = next,
                Some(_) => return Err(self.failed("the next page is on another server")),
            }
        }
        Err(self.failed("the pages do not end"))
    }

    /// The client has already waited out a brief throttling.
    fn send<T: DeserializeOwned>(&self, request: Request, directory: &str, now: Time) -> Result<T> {
        if let Some(end) = self.paused_until.lock().get(directory).filter(|end| now < **end) {
            return Err(self.failed(format!("it asked for a pause until {end}")));
        }
        let token = self.application.token(&self.client, directory, &self.url, now);
        let request = request.bearer(&token.map_err(|error| self.failed(error))?);
        let answer = request.header("user-agent", USER_AGENT).send().map_err(|error| self.failed(error))?;
        self.paused_until
            .lock()
            .extend(pause_asked_for(&answer).map(|pause| (directory.into(), now + pause)));
        // A new token also picks up a permission that was granted meanwhile.
        if matches!(answer.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            self.application.forget(directory, &self.url);
        }
        answer.error_for_status().and_then(|answer| answer.json()).map_err(|error| self.failed(error))
    }

    fn failed(&self, cause: impl Display) -> Error {
        Error::unavailable(format!(
            "{} could not be read from Microsoft Graph ({cause}); try again",
            self.purpose
        ))
    }
}
