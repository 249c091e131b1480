//! `[purview]`: where the data-loss gate asks for the sensitivity labels of files.

use bailiwick_model::Name;
use bailiwick_token::outside::is_guid;
use serde::Deserialize;

use crate::Graph;
use crate::issuer::{graph, require};

#[derive(Clone, Deserialize)]
#[serde(try_from = "Entry")]
pub struct Purview {
    /// The one tenant of this server whose calls are checked.
    pub tenant: Name,
    /// The id of the Entra directory.
    pub directory: String,
    pub graph: Graph,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    tenant: Name,
    directory: String,
    graph: graph::Entry,
}

impl TryFrom<Entry> for Purview {
    type Error = bailiwick_model::Error;

    fn try_from(Entry { tenant, directory, graph }: Entry) -> Result<Self, Self::Error> {
        require(is_guid(&directory), "directory", "expected the id of the Entra directory")?;
        Ok(Self { tenant, directory, graph: graph.check()? })
    }
}
