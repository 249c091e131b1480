//! Asks Microsoft Graph for the Purview sensitivity labels of the files that a tool's call refers to.

use std::collections::BTreeSet;

use bailiwick_model::json::Object;
use bailiwick_model::{Error, Name, Result, Time};
use bailiwick_outbound::Method;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::graph::Graph;

/// Each takes a call or two, and the caller waits meanwhile.
const MOST_FILES: usize = 50;

pub struct Purview {
    /// The one tenant whose files these are.
    pub tenant: Name,
    directory: String,
    graph: Graph,
}

/// A drive, and an item in it.
type File = (String, String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    id: String,
    parent_reference: Parent,
    folder: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parent {
    drive_id: String,
}

/// The reference shows the labels inside `value`, while Microsoft's SDKs read them without it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Extracted {
    Wrapped { value: Labels },
    Bare(Labels),
}

#[derive(Deserialize)]
struct Labels {
    labels: Vec<Label>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Label {
    sensitivity_label_id: String,
}

impl Purview {
    pub fn new(config: &bailiwick_config::Purview) -> Result<Self> {
        let graph = Graph::new(crate::client(), config.graph.clone(), "a file's sensitivity labels")
            .map_err(|error| error.at("purview"))?;
        Ok(Self { tenant: config.tenant.clone(), directory: config.directory.clone(), graph })
    }

    /// As `label:ID`, once for each file that has it. A file that cannot be asked about is an error, never unlabelled.
    pub fn labels(&self, objects: &[Object], texts: &[String], now: Time) -> Result<Vec<Name>> {
        let mut files: BTreeSet<File> = objects.iter().filter_map(file_named_in).collect();
        let links: BTreeSet<_> = texts.iter().flat_map(|text| links_in(text)).collect();
        if files.len() + links.len() > MOST_FILES {
            return Err(Error::too_large(format!("the call refers to more than {MOST_FILES} files")));
        }
        for link in links {
            let share = format!("u!{}", URL_SAFE_NO_PAD.encode(link));
            let item: Item =
                self.graph.call(Method::GET, &self.directory, &["shares", &share, "driveItem"], now)?;
            files.extend(item.folder.is_none().then_some((item.parent_reference.drive_id, item.id)));
        }
        let mut names = Vec::new();
        for (drive, item) in &files {
            let path = ["drives", drive, "items", item, "extractSensitivityLabels"];
            let (Extracted::Wrapped { value: found } | Extracted::Bare(found)) =
                self.graph.call(Method::POST, &self.directory, &path, now)?;
            for Label { sensitivity_label_id: id } in found.labels {
                names.push(format!("label:{}", id.to_ascii_lowercase()).parse()?);
            }
        }
        Ok(names)
    }
}

/// As tools' arguments name a file, or as Graph's own answers do.
fn file_named_in(object: &Object) -> Option<File> {
    let text = |names: &[&str]| names.iter().find_map(|name| object.get(*name)?.as_str());
    let by_argument = text(&["driveId", "drive_id"]).zip(text(&["itemId", "item_id", "driveItemId"]));
    let by_answer = || {
        object.get("parentReference")?["driveId"]
            .as_str()
            .zip(text(&["id"]))
            .filter(|_| !object.contains_key("folder"))
    };
    by_argument.or_else(by_answer).map(|(drive, item)| (drive.into(), item.into()))
}

fn links_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("https://").map(|(at, _)| &text[at..]);
    let links =
        starts.filter_map(|rest| rest.split(|c: char| c.is_whitespace() || "\"<>)]".contains(c)).next());
    let is_sharepoint = |link: &&str| {
        Url::parse(link).is_ok_and(|url| url.host_str().is_some_and(|host| host.ends_with(".sharepoint.com")))
    };
    links.map(|link| link.trim_end_matches(['.', ',', ';'])).filter(is_sharepoint)
}
