//! A delta query, and what it changes in a drive's state. Nothing is applied before its last page has come.

use std::collections::HashMap;

use bailiwick_issuers::entra::Page;
use bailiwick_model::Time;
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use crate::discover::Library;
use crate::graph::{Fault, Fetched, Graph};
use crate::state::{Cause, Content, Drive};

const WITH_SHARING: &str = "deltashowremovedasdeleted, deltatraversepermissiongaps, deltashowsharingchanges";
const WITHOUT_SHARING: &str = "deltashowremovedasdeleted";
/// An enumeration can itself be told to start again.
const MOST_RESYNCS: usize = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DriveItem {
    id: String,
    name: Option<String>,
    parent_reference: Option<Parent>,
    root: Option<IgnoredAny>,
    deleted: Option<IgnoredAny>,
    file: Option<FileFacet>,
    e_tag: Option<String>,
    #[serde(default)]
    size: u64,
    #[serde(rename = "@microsoft.graph.sharedChanged")]
    shared_changed: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Parent {
    id: Option<String>,
}

#[derive(Deserialize)]
struct FileFacet {
    hashes: Option<Hashes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hashes {
    quick_xor_hash: Option<String>,
}

impl DriveItem {
    /// A delta query leaves `cTag` out, and `eTag` changes with the name too.
    pub fn content(&self) -> Option<Content> {
        let hash = self.file.as_ref()?.hashes.as_ref().and_then(|hashes| hashes.quick_xor_hash.as_ref());
        Some(Content { revision: hash.or(self.e_tag.as_ref())?.clone(), size: self.size })
    }
}

pub struct Delta {
    /// The last word on each.
    items: HashMap<String, DriveItem>,
    cursor: Url,
    /// It lists all that there is.
    pub is_whole: bool,
}

impl Graph {
    pub fn delta(&self, library: &Library, cursor: Option<&Url>) -> Fetched<Delta> {
        let start = self.url(&["drives", &library.id, "root", "delta"]);
        let (mut url, mut is_whole) = (cursor.unwrap_or(&start).clone(), cursor.is_none());
        let prefer = Some(if library.announces { WITH_SHARING } else { WITHOUT_SHARING });
        let (mut items, mut resyncs) = (HashMap::<_, DriveItem>::new(), 0);
        loop {
            let page: Page<DriveItem> = match self.get(&self.own(url.clone())?, prefer) {
                Err(Fault::Resync(link)) if resyncs < MOST_RESYNCS => {
                    (url, is_whole, resyncs) = (link.unwrap_or_else(|| start.clone()), true, resyncs + 1);
                    items.clear();
                    continue;
                }
                page => page?,
            };
            for mut item in page.value {
                let earlier = items.remove(&item.id).and_then(|earlier| earlier.shared_changed);
                item.shared_changed = item.shared_changed.or(earlier);
                items.insert(item.id.clone(), item);
            }
            match (page.next, page.cursor) {
                (Some(next), _) if next != url => url = next,
                // Taken at its word, it would delete every document.
                (None, Some(_)) if is_whole && items.values().all(|item| item.root.is_none()) => {
                    return Err(Fault::other("Graph listed the library without its root"));
                }
                (None, Some(cursor)) => return Ok(Delta { items, cursor, is_whole }),
                _ => return Err(Fault::other("Graph's list of changes does not end")),
            }
        }
    }
}

impl Drive {
    /// `asked_at` is when the query began.
    pub fn apply(&mut self, delta: Delta, announced: bool, asked_at: Time) {
        if delta.is_whole {
            self.items.retain(|id, _| delta.items.contains_key(id));
        }
        let (mut deleted, mut reshared) = (Vec::new(), Vec::new());
        let (last_asked, was_announced) = (self.asked_at, self.announced);
        let right_at = |read_at: Time| if was_announced { last_asked.max(read_at) } else { read_at };
        for (id, new) in delta.items {
            if new.deleted.is_some() {
                deleted.push(id);
                continue;
            }
            let (content, item) = (new.content(), self.items.entry(id.clone()).or_default());
            let parent = new.parent_reference.and_then(|parent| parent.id).filter(|_| new.root.is_none());
            let is_reshared = new.shared_changed.is_some() || item.parent != parent;
            (item.parent, item.content) = (parent, content);
            item.name = new.name.unwrap_or(std::mem::take(&mut item.name));
            item.doubt(
                if delta.is_whole && !is_reshared { Cause::Unannounced } else { Cause::Changed },
                right_at(item.read_at),
            );
            reshared.extend(is_reshared.then_some(id));
        }
        // Graph need not list what is below a folder that was deleted, moved or shared anew.
        let children = self.children();
        for id in children.below(&deleted).iter().chain(&deleted) {
            self.items.remove(id);
        }
        let inheriting = children.below(&reshared);
        for (id, item) in &mut self.items {
            if inheriting.contains(id) {
                item.doubt(Cause::FolderChanged, right_at(item.read_at));
            } else if announced && !was_announced {
                item.doubt(Cause::Unannounced, item.read_at);
            }
        }
        (self.cursor, self.asked_at, self.announced) = (Some(delta.cursor), asked_at, announced);
    }
}
