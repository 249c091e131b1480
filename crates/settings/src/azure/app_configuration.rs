//! App Configuration, through its REST API, since it has no official client in Rust.

use std::sync::Arc;

use azure_core::credentials::TokenCredential;
use bailiwick_model::{Error, Result};
use bailiwick_outbound::Client;
use serde::Deserialize;
use url::Url;

use super::{AppConfiguration, Azure};
use crate::Origin;
use crate::layers::{Layers, loosely};
use crate::secrets::Secrets;

const REFERENCE: &str = "application/vnd.microsoft.appconfig.keyvaultref+json";
/// Asks for the keys that have no label. Leaving the label out would ask for every label's.
const NO_LABEL: &str = "\0";
const MOST_PAGES: usize = 100;

#[derive(Deserialize)]
struct Page {
    items: Vec<Item>,
    #[serde(rename = "@nextLink")]
    next: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    key: String,
    value: Option<String>,
    content_type: Option<String>,
}

#[derive(Deserialize)]
struct Reference {
    uri: Url,
}

impl Azure {
    /// The keys without a label, then those with the configured one.
    pub(super) fn read_settings(
        self: &Arc<Self>,
        store: &AppConfiguration,
        layers: &mut Layers,
        secrets: &mut Secrets,
    ) -> Result<()> {
        let prefix = store.prefix.as_deref().unwrap_or("bailiwick:");
        for label in [NO_LABEL.into()].into_iter().chain(store.label.as_deref().map(literally)) {
            for Item { key, value, content_type } in self.list(store, prefix, &label)? {
                let (Some(name), Some(value)) = (key.strip_prefix(prefix), value) else { continue };
                if content_type.is_some_and(|kind| kind.starts_with(REFERENCE)) {
                    self.follow(name, &value, secrets)
                        .map_err(|error| Error::invalid(format!("{key}: {error}")))?;
                } else if name.split(':').next() == Some("azure") {
                    return Err(Error::invalid(format!("{key}: [azure] cannot be set from Azure")));
                } else {
                    layers.set(name.split(':'), loosely(value), &Origin::AppConfiguration(key.clone()));
                }
            }
        }
        Ok(())
    }

    fn list(&self, store: &AppConfiguration, prefix: &str, label: &str) -> Result<Vec<Item>> {
        let scope = format!("{}.default", store.url);
        let token = self.wait_for(self.credential.get_token(&[&scope], None))?.token;
        let mut url = store.url.join("kv").map_err(Error::internal)?;
        let keys = format!("{}*", literally(prefix));
        url.query_pairs_mut().extend_pairs([("key", &*keys), ("label", label), ("api-version", "1.0")]);
        let (client, mut items) = (Client::new(), Vec::new());
        for _ in 0..MOST_PAGES {
            let answer = client.get(&url).bearer(token.secret()).send();
            let page: Page =
                answer.and_then(|answer| answer.error_for_status()?.json()).map_err(Error::unavailable)?;
            items.extend(page.items);
            let Some(next) = page.next else { return Ok(items) };
            let next = url.join(&next).ok().filter(|next| next.origin() == store.url.origin());
            url = next.ok_or_else(|| Error::unavailable("its next page is on another host"))?;
        }
        Err(Error::unavailable("its list of keys does not end"))
    }

    /// Whoever may write a key must not be able to send this server's token to a host of their choice.
    fn follow(self: &Arc<Self>, name: &str, reference: &str, secrets: &mut Secrets) -> Result<()> {
        let Reference { uri } = serde_json::from_str(reference).map_err(Error::invalid)?;
        let vault = self.section.key_vault.as_ref().filter(|vault| vault.url.origin() == uri.origin());
        let found = vault.zip(uri.path().strip_prefix("/secrets/"));
        let (vault, theirs) =
            found.ok_or_else(|| Error::invalid("refers to no secret of azure.key_vault.url"))?;
        self.read_secret(vault, name.into(), theirs.trim_end_matches('/'), secrets)
    }
}

/// In a filter, these three have a meaning.
fn literally(text: &str) -> String {
    text.replace('\\', r"\\").replace('*', r"\*").replace(',', r"\,")
}
