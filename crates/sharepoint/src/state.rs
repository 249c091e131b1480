//! What Graph has said so far. A cursor is saved only together with all that came before it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bailiwick_model::Time;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::permission::Grant;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub drives: BTreeMap<String, Drive>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Drive {
    /// What the user named to get it.
    pub source: String,
    pub cursor: Option<Url>,
    /// When the query that gave the cursor began.
    pub asked_at: Time,
    /// Whether that query announced changes of permissions.
    pub announced: bool,
    pub items: BTreeMap<String, Item>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Item {
    /// `None` for the root.
    pub parent: Option<String>,
    pub name: String,
    /// `None` for a folder.
    pub content: Option<Content>,
    pub permissions: Permissions,
    pub read_at: Time,
    pub doubt: Option<Doubt>,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub revision: String,
    pub size: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permissions {
    #[default]
    NotRead,
    /// Nobody reads the item, for this reason.
    Closed(String),
    Granted(BTreeSet<Grant>),
}

/// The item's permissions are to be read again.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Doubt {
    pub cause: Cause,
    /// They were last known to be right then.
    pub since: Time,
}

/// The most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Changed,
    FolderChanged,
    /// A change would not have been announced.
    Unannounced,
}

/// Why the server did not take a revision, which is then not fetched in every run.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub revision: String,
    pub reason: String,
    pub at: Time,
}

impl Item {
    pub fn doubt(&mut self, cause: Cause, since: Time) {
        let old = self.doubt.unwrap_or(Doubt { cause, since });
        self.doubt = Some(Doubt { cause: cause.min(old.cause), since: since.min(old.since) });
    }
}

/// The ids of each folder's children.
pub struct Children(HashMap<String, Vec<String>>);

impl Children {
    /// Everything below some folders, each once, even if parents form a ring.
    pub fn below<'a>(&'a self, folders: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(folders));
        while let Some(folder) = pending.pop() {
            pending.extend(
                self.0.get(folder).into_iter().flatten().filter(|child| found.insert((*child).clone())),
            );
        }
        found
    }
}

impl Drive {
    pub fn children(&self) -> Children {
        let mut children = HashMap::<String, Vec<String>>::new();
        for (id, parent) in self.items.iter().filter_map(|(id, item)| Some((id, item.parent.as_ref()?))) {
            children.entry(parent.clone()).or_default().push(id.clone());
        }
        Children(children)
    }

    /// The names from below the root down to an item. Graph does not announce them when a folder is renamed.
    pub fn path(&self, id: &str) -> Vec<&str> {
        /// SharePoint's paths have at most 400 characters.
        const DEEPEST: usize = 400;
        let upward = std::iter::successors(self.items.get(id), |item| self.items.get(item.parent.as_ref()?));
        let mut names: Vec<_> =
            upward.take(DEEPEST).filter(|item| item.parent.is_some()).map(|item| &*item.name).collect();
        names.reverse();
        names
    }
}
