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
    pub reviewer: bool,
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
    /// `documents`, `memories`, `edges` or `assertions`.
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
    /// An edge's relation, or an assertion's claim.
    pub terms: Value,
    /// The numbers of an edge's ends or an assertion's target.
    pub anchors: Vec<usize>,
    /// The number of each source, and the edition that was read.
    pub sources: Vec<(usize, u64)>,
    /// Rises when the text changes.
    pub edition: u64,
    /// Each subject or agent whose words it may hold, and when it wrote.
    pub hands: Vec<(&'static str, u64)>,
    pub objected: bool,
    pub incidents: Vec<usize>,
    /// A held replacement, and the access from before one changed it.
    pub waiting: Option<Box<Record>>,
    pub former_access: Option<Value>,
    /// Its access at the last decision on it.
    pub decided_under: Option<Value>,
}

impl Record {
    pub fn is_held(&self) -> bool {
        self.objected || !self.incidents.is_empty()
    }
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
    /// Holds what a subject of `acme` has written since a time.
    Hold {
        agent: &'static str,
        since: u64,
    },
    /// Undoes an incident, by its number.
    Undo(usize),
}

#[derive(Clone, Serialize)]
pub enum Change {
    Patch(Value),
    Access(Value),
    Share(Value),
    Delete,
    Rescore(f64),
    Retract,
    Decide(&'static str),
}

impl Step {
    pub fn caller(&self) -> Option<usize> {
        match self {
            Self::Write { by, .. } | Self::Change { by, .. } => Some(*by),
            _ => None,
        }
    }

    /// The records that its body names.
    pub fn cited(&self) -> Vec<usize> {
        let bodies = match self {
            Self::Write { batch, .. } => &batch[..],
            Self::Change { change: Change::Patch(patch), .. } => std::slice::from_ref(patch),
            _ => &[],
        };
        let anchors = bodies.iter().flat_map(|body| ["from", "to", "on"].map(|field| &body[field]));
        anchors
            .chain(bodies.iter().flat_map(|body| items(&body["derived_from"])))
            .filter_map(number)
            .collect()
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
    pub incidents: usize,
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
            Step::Hold { agent, since } => {
                let suspect = |(by, at): &(&str, u64)| by == agent && at >= since;
                let written =
                    |record: &&mut Record| record.tenant == Some("acme") && record.hands.iter().any(suspect);
                self.records
                    .iter_mut()
                    .filter(written)
                    .for_each(|record| record.incidents.push(self.incidents));
                self.incidents += 1;
            }
            Step::Undo(incident) => {
                self.records.iter_mut().for_each(|record| record.incidents.retain(|one| one != incident))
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
            Step::Write { list, batch, .. } => batch.iter().map(|item| judge.written(list, item)).collect(),
            Step::Change { record, change, .. } => Ok(vec![(Some(*record), judge.changed(*record, change)?)]),
            _ => Ok(Vec::new()),
        }
    }
}

/// The record that a value in a step's body stands for.
pub fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize)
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
