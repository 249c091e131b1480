//! The configured outside issuers: their keys, the groups that their tokens leave out, and the labels that
//! Microsoft keeps on files. Calls may block.

mod browser;
pub mod entra;
mod graph;
mod key_ring;
mod purview;

use std::collections::HashMap;
use std::time::Duration;

use bailiwick_config::Config;
use bailiwick_model::{Error, Name, Result, Time};
use bailiwick_outbound::{Client, Options, RetryPolicy};
use bailiwick_token::Verified;
use bailiwick_token::outside::{PresentedToken, Signed, Terms, is_guid};
pub use browser::Authorization;
use browser::Browsers;
use graph::Graph;
use key_ring::KeyRing;
pub use purview::Purview;

/// A caller waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);

fn client() -> Client {
    Client::with_options(Options {
        timeout: PATIENCE,
        max_response_bytes: 4 << 20,
        retry: RetryPolicy { max_retries: 2, max_total: PATIENCE, ..RetryPolicy::default() },
        ..Options::default()
    })
}

pub struct Issuers {
    all: Vec<Issuer>,
    /// From a value of `iss` to a place in `all`.
    by_url: HashMap<String, usize>,
}

pub struct Issuer {
    terms: Terms,
    keys: KeyRing,
    graph: Option<Graph>,
    browsers: Option<Browsers>,
    most_groups: usize,
}

/// A credential that has been checked, and when it must be checked again.
#[derive(Clone)]
pub struct Checked {
    pub verified: Verified,
    pub until: Time,
}

impl Issuers {
    /// Calls no one, so the server starts while an issuer is down.
    pub fn new(config: &Config) -> Result<Self> {
        let client = client();
        let (mut all, mut by_url) = (Vec::new(), HashMap::new());
        for bailiwick_config::Issuer { terms, discovery, graph, console } in config.issuers.iter().cloned() {
            let graph = graph.map(|graph| Graph::new(client.clone(), graph, "this token's groups"));
            let named = |error| Error::invalid(format!("issuer {:?}: graph: {error}", terms.name));
            let graph = graph.transpose().map_err(named)?;
            let browsers = console.map(|console| Browsers::new(client.clone(), console, discovery.clone()));
            let named = |error| Error::invalid(format!("issuer {:?}: console: {error}", terms.name));
            let browsers = browsers.transpose().map_err(named)?;
            by_url.extend(terms.issuer_urls().into_iter().map(|url| (url, all.len())));
            all.push(Issuer {
                keys: KeyRing::new(client.clone(), &terms, discovery),
                graph,
                browsers,
                terms,
                most_groups: config.limits.principals,
            });
        }
        Ok(Self { all, by_url })
    }

    /// The issuers whose tokens may name this tenant.
    pub fn of_tenant(&self, tenant: &Name) -> impl Iterator<Item = &Terms> {
        self.all.iter().map(|issuer| &issuer.terms).filter(|terms| terms.serves(tenant))
    }

    /// The issuer that a credential says it is from, if that is a configured one.
    pub fn named_by<'a>(&self, credential: &'a str) -> Option<(&Issuer, PresentedToken<'a>)> {
        let token = PresentedToken::parse(credential)?;
        Some((self.all.get(*self.by_url.get(token.issuer()?)?)?, token))
    }
}

impl Issuer {
    /// `heeds_groups` says whether the token's tenant uses the groups in tokens. It is asked only when they
    /// would have to be looked up.
    pub fn verify(
        &self,
        token: &PresentedToken,
        now: Time,
        heeds_groups: impl FnOnce(&Verified) -> Result<bool>,
    ) -> Result<Checked> {
        token.check_form(&self.terms)?;
        let (keys, until) = self.keys.holding(token.key_id(), now)?;
        let signed = token.verify(&self.terms, &keys, now)?;
        let (Some(graph), Some(account)) = (&self.graph, &signed.account) else {
            return Ok(Checked { verified: signed.verified, until });
        };
        if self.has_what_graph_has(&signed) {
            return Ok(Checked { verified: signed.verified, until });
        }
        if !heeds_groups(&signed.verified)? {
            // Good for this request alone, since the tenant may change its mind before the next.
            return Ok(Checked { verified: signed.without_groups(), until: Time::DAWN });
        }
        let groups = graph.groups_of(account, self.most_groups, now)?;
        let groups = groups.iter().map(|group| self.terms.id(group)).collect::<Result<_>>()?;
        Ok(Checked { verified: signed.with_groups(groups), until })
    }

    /// Entra also sends no groups, with no mark, to an application that has not asked for them, and can be set
    /// to send names. Graph gives ids, and a deny must not depend on which of the two a group came from.
    fn has_what_graph_has(&self, signed: &Signed) -> bool {
        let is_id = |group: &Name| group.split_once(':').is_some_and(|(_, id)| is_guid(id));
        signed.lists_groups && !signed.verified.lacks_groups() && signed.verified.groups.iter().all(is_id)
    }
}
