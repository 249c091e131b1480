//! `[issuer.graph]` and `[purview.graph]`: the application as which the server calls Microsoft Graph.

use std::path::PathBuf;

use bailiwick_model::{Error, Result};
use bailiwick_token::outside::{Preset, Terms};
use serde::Deserialize;
use url::Url;

use super::{require, secure_origin};
use crate::SecretSource;

#[derive(Clone, Debug)]
pub struct Graph {
    pub client_id: String,
    pub secret: SecretSource,
    /// An origin, as is `login_url`.
    pub url: Url,
    pub login_url: Url,
}

impl Graph {
    pub const GLOBAL_URL: &str = "https://graph.microsoft.com";
    pub const GLOBAL_LOGIN_URL: &str = "https://login.microsoftonline.com";
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    client_id: String,
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
    url: Option<String>,
    login_url: Option<String>,
}

impl Entry {
    pub fn check_for(&self, terms: &Terms) -> Result<Graph> {
        require(terms.preset == Some(Preset::Entra), "graph", "needs the preset entra")?;
        require(terms.claims.groups.is_some(), "graph", "has no use while claims.groups is false")?;
        self.check()
    }

    pub fn check(&self) -> Result<Graph> {
        require(!self.client_id.is_empty(), "graph.client_id", "must not be empty")?;
        require(
            self.url.is_some() == self.login_url.is_some(),
            "graph",
            "another cloud needs both url and login_url",
        )?;
        let secret = match (&self.secret_env, &self.secret_file) {
            (Some(name), None) => SecretSource::Variable(name.clone()),
            (None, Some(file)) => SecretSource::File(file.clone()),
            _ => return Err(Error::invalid("give either secret_env or secret_file").at("graph")),
        };
        Ok(Graph {
            client_id: self.client_id.clone(),
            secret,
            url: secure_origin(self.url.as_deref().unwrap_or(Graph::GLOBAL_URL), "graph.url")?,
            login_url: secure_origin(
                self.login_url.as_deref().unwrap_or(Graph::GLOBAL_LOGIN_URL),
                "graph.login_url",
            )?,
        })
    }
}
