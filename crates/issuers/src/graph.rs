//! Calls Microsoft Graph as the server's own application.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::time::Duration;

use bailiwick_model::{Error, Limits, Result, Time};
use bailiwick_outbound::{Client, Method, Request, StatusCode};
use bailiwick_token::outside::EntraAccount;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

/// The form that Microsoft asks for.
const USER_AGENT: &str = concat!("ISV|Bailiwick|Bailiwick/", env!("CARGO_PKG_VERSION"));
/// Pages can be empty, so the number of groups alone would not end a loop of links.
const MOST_PAGES: usize = 500;
/// Our own token is renewed this long before its end.
const RENEW_EARLY: Duration = Duration::from_secs(5 * 60);
/// After throttling that names no wait, and the most that is granted when it does.
const PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub(crate) struct Graph {
    client: Client,
    settings: bailiwick_config::Graph,
    /// What errors say was asked for.
    purpose: &'static str,
    /// By directory. Only configured ones get this far.
    sessions: Mutex<HashMap<String, Session>>,
}

#[derive(Clone, Default)]
struct Session {
    /// Our access token, and when to renew it.
    token: Option<(String, Time)>,
    /// Refused calls count against the quota too, so none is made before this.
    paused_until: Time,
}

#[derive(Deserialize)]
struct Granted {
    access_token: String,
    expires_in: u64,
}

#[derive(Deserialize)]
struct Page {
    value: Vec<Membership>,
    #[serde(rename = "@odata.nextLink")]
    next: Option<Url>,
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
        settings.secret.read()?;
        Ok(Self { client, settings, purpose, sessions: Mutex::default() })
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
        let mut url = self.settings.url.clone();
        url.path_segments_mut()
            .map_err(|()| self.failed("its URL has no path"))?
            .clear()
            .push("v1.0")
            .extend(path);
        self.send(self.client.request(method, url).bearer(&self.token(directory, now)?), directory, now)
    }

    /// The ids of the account's groups, nested ones included. Anything short of the whole list is an error.
    pub fn groups_of(&self, account: &EntraAccount, most: usize, now: Time) -> Result<BTreeSet<String>> {
        let EntraAccount { directory, object, is_application } = account;
        let token = self.token(directory, now)?;
        let kind = if *is_application { "servicePrincipals" } else { "users" };
        // With a cast or a query, Graph would answer from an index that can lag.
        let path = format!("v1.0/{kind}/{object}/transitiveMemberOf");
        let (mut url, mut groups) =
            (self.settings.url.join(&path).map_err(|error| self.failed(error))?, BTreeSet::new());
        for _ in 0..MOST_PAGES {
            let page: Page = self.send(self.client.get(&url).bearer(&token), directory, now)?;
            let found =
                page.value.into_iter().filter(|membership| membership.kind == "#microsoft.graph.group");
            groups.extend(found.map(|group| group.id));
            Limits::check("scope", groups.len(), most, "groups")?;
            match page.next {
                None => return Ok(groups),
                Some(next) if next.origin() == self.settings.url.origin() => url = next,
                Some(_) => return Err(self.failed("the next page is on another server")),
            }
        }
        Err(self.failed("the pages do not end"))
    }

    fn token(&self, directory: &str, now: Time) -> Result<String> {
        let session = self.session(directory, |session| session.clone());
        if now < session.paused_until {
            return Err(self.failed(format!("it asked for a pause until {}", session.paused_until)));
        }
        if let Some((token, _)) = session.token.filter(|(_, renew_at)| now < *renew_at) {
            return Ok(token);
        }
        let bailiwick_config::Graph { client_id, secret, url, login_url } = &self.settings;
        // Read each time, so that a secret in a file can be replaced without a restart.
        let secret = secret.read().map_err(|_| self.failed("the client secret cannot be read"))?;
        let request = self.client.post(format!("{login_url}{directory}/oauth2/v2.0/token")).form(&[
            ("grant_type", "client_credentials"),
            ("client_id", client_id),
            ("client_secret", &secret),
            ("scope", &format!("{url}.default")),
        ]);
        let Granted { access_token, expires_in } = self.send(request, directory, now)?;
        let renew_at = now + Duration::from_secs(expires_in).saturating_sub(RENEW_EARLY);
        self.session(directory, |session| session.token = Some((access_token.clone(), renew_at)));
        Ok(access_token)
    }

    /// The client has already waited out a brief throttling.
    fn send<T: DeserializeOwned>(&self, request: Request, directory: &str, now: Time) -> Result<T> {
        let answer = request.header("user-agent", USER_AGENT).send().map_err(|error| self.failed(error))?;
        self.session(directory, |session| match answer.status() {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                session.paused_until = now + answer.retry_after().unwrap_or(PAUSE).min(LONGEST_PAUSE);
            }
            // A new token also picks up a permission that was granted meanwhile.
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => session.token = None,
            _ => {}
        });
        answer.error_for_status().and_then(|answer| answer.json()).map_err(|error| self.failed(error))
    }

    fn failed(&self, cause: impl Display) -> Error {
        Error::unavailable(format!(
            "{} could not be read from Microsoft Graph ({cause}); try again",
            self.purpose
        ))
    }

    fn session<T>(&self, directory: &str, work: impl FnOnce(&mut Session) -> T) -> T {
        work(self.sessions.lock().entry(directory.into()).or_default())
    }
}
