//! What the model knows, and how each step changes it. Times are seconds since the start of a history.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::clause::Clause;
use super::rule::Judge;

/// The holder of one credential.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// `None` for the operator.
    pub tenant: Option<&'static str>,
    pub subject: &'static str,
    pub groups: Vec<&'static str>,
    pub curator: bool,
    pub fleet: Option<&'static str>,
    pub agent: Option<&'static str>,
    /// `None` for a token that cannot say.
    pub guest: Option<bool>,
    /// Makes the credential a service key, which is in no fleet.
    pub key_caps: Option<Value>,
}

impl Caller {
    pub fn operator() -> Self {
        Self { curator: true, ..Self::default() }
    }

    pub fn member(subject: &'static str) -> Self {
        Self { tenant: Some("acme"), subject, guest: Some(false), ..Self::default() }
    }

    pub fn user(&self) -> String {
        format!("user:{}", self.subject)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// `None` for the global corpus.
    pub tenant: Option<&'static str>,
    /// `documents` or `memories`.
    pub list: &'static str,
    pub fleet: Option<&'static str>,
    pub dataset: Value,
    pub key: Value,
    pub managed: bool,
    pub access: Value,
    pub texts: Vec<Value>,
    pub created_at: u64,
    pub expires_at: Value,
    pub deleted: bool,
    /// It has had another owner than its writer, so its key leads to it no more.
    pub handed_over: bool,
}

/// Callers are named by their place in the cast, and records by the order in which they were created.
#[derive(Clone, Serialize)]
pub enum Step {
    Write {
        by: usize,
        list: &'static str,
        batch: Vec<Value>,
    },
    Change {
        by: usize,
        record: usize,
        change: Change,
    },
    /// A `null` entry deletes.
    Directory {
        tenant: &'static str,
        section: &'static str,
        id: &'static str,
        entry: Value,
    },
    Wait(u64),
}

#[derive(Clone, Serialize)]
pub enum Change {
    Patch(Value),
    Access(Value),
    Share(Value),
    Delete,
}

impl Step {
    pub fn caller(&self) -> Option<usize> {
        match self {
            Self::Write { by, .. } | Self::Change { by, .. } => Some(*by),
            Self::Directory { .. } | Self::Wait(_) => None,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", json!(self))
    }
}

/// The records that a step wrote, in the order of its request, or the status of its refusal.
pub type Outcome = Result<Vec<usize>, u16>;

#[derive(Clone, Default)]
pub struct State {
    pub cast: Vec<Caller>,
    pub now: u64,
    pub records: Vec<Record>,
    /// By tenant, section and id.
    pub directories: Value,
}

impl State {
    pub fn apply(&mut self, step: &Step) -> Outcome {
        let written = self.written_by(step, None)?;
        match step {
            Step::Wait(seconds) => self.now += seconds,
            Step::Directory { tenant, section, id, entry } => {
                let old = &mut self.directories[tenant][section][id];
                match *section {
                    // A deletion must not lift a deny or a deactivation, nor make a guest a member.
                    "groups" | "subjects" if entry.is_null() => {
                        old["deleted"] = true.into();
                        old["guest"] = json!((old["guest"] == true).then_some(true));
                    }
                    _ => *old = entry.clone(),
                }
            }
            Step::Write { .. } | Step::Change { .. } => {}
        }
        let store = |(number, record): (Option<usize>, Record)| {
            let number = number.unwrap_or(self.records.len());
            self.records.resize_with(self.records.len().max(number + 1), Record::default);
            self.records[number] = record;
            number
        };
        Ok(written.into_iter().map(store).collect())
    }

    /// The records as a step would leave them, each with the number of the one that it replaces.
    pub fn written_by(
        &self,
        step: &Step,
        without: Option<Clause>,
    ) -> Result<Vec<(Option<usize>, Record)>, u16> {
        let Some(judge) = step.caller().map(|by| Judge::new(self, by, without)) else {
            return Ok(Vec::new());
        };
        judge.sign_in()?;
        match step {
            Step::Write { list, batch, .. } => {
                batch.iter().map(|item| self.written(&judge, list, item).ok_or(403)).collect()
            }
            Step::Change { record, change, .. } => {
                Ok(vec![(Some(*record), changed(&judge, &self.records[*record], change)?)])
            }
            Step::Directory { .. } | Step::Wait(_) => Ok(Vec::new()),
        }
    }

    fn written(&self, judge: &Judge, list: &'static str, item: &Value) -> Option<(Option<usize>, Record)> {
        let Caller { tenant, fleet, curator: managed, .. } = *judge.caller;
        let (dataset, key) = (item["dataset"].clone(), item["key"].clone());
        let replaced = self.records.iter().position(|old| {
            (&old.key, &old.dataset) == (&key, &dataset)
                && (old.tenant, old.list, old.fleet, old.managed) == (tenant, list, fleet, managed)
                && (managed || old.access["owner"] == judge.caller.user())
                && !old.handed_over
                && judge.is_live(old)
        });
        let blank =
            Record { tenant, list, fleet, dataset, key, managed, created_at: self.now, ..Record::default() };
        let record = match replaced.map(|number| &self.records[number]) {
            None => judge.created(blank, &item["access"])?,
            Some(old) if !judge.may("write", old) => return None,
            Some(old) if item["access"].is_null() => old.clone(),
            Some(old) => judge.with_access(old, judge.resolved(old, item["access"].clone()))?,
        };
        Some((replaced, with_content(record, item)))
    }
}

fn changed(judge: &Judge, old: &Record, change: &Change) -> Result<Record, u16> {
    if !(judge.knows_of(old) || (matches!(change, Change::Delete) && judge.discards(old))) {
        return Err(404);
    }
    let new = match change {
        Change::Patch(_) if !judge.may("write", old) => None,
        Change::Patch(patch) if patch["access"].is_null() => Some(with_content(old.clone(), patch)),
        Change::Patch(patch) => judge.with_access(old, judge.patched(old, &patch["access"])),
        Change::Delete => judge.may("delete", old).then(|| Record { deleted: true, ..old.clone() }),
        Change::Access(access) => judge.with_access(old, judge.resolved(old, access.clone())),
        Change::Share(share) => {
            let others =
                items(&old.access["shares"]).iter().filter(|one| one["principal"] != share["principal"]);
            let mut access = old.access.clone();
            access["shares"] =
                others.chain([share]).filter(|one| one["rights"] != json!([])).cloned().collect();
            judge.with_access(old, access)
        }
    };
    new.ok_or(403)
}

fn with_content(old: Record, request: &Value) -> Record {
    let texts = Some(passages(request)).filter(|texts| !texts.is_empty()).unwrap_or(old.texts);
    Record { texts, expires_at: request.get("expires_at").cloned().unwrap_or(old.expires_at), ..old }
}

/// The texts of a memory or a document, as it is written and as it is read.
pub fn passages(record: &Value) -> Vec<Value> {
    items(&record["chunks"]).iter().chain([record]).filter_map(|part| part.get("text").cloned()).collect()
}

/// An omitted list is empty.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn set(list: &Value) -> BTreeSet<String> {
    items(list).iter().map(Value::to_string).collect()
}
