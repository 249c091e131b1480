//! The product, with a history's steps sent to it as requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use bailiwick_model::Time;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::state::{Caller, Change, Outcome, Step, items, number};
use crate::support::{Answer, Identity, Person, World};

/// Every history starts in the year 2100, so that two of them stamp the same times.
const START: i64 = 4_102_444_800;

pub struct Stage {
    /// One process in memory, or two on a data directory.
    nodes: Vec<World>,
    folder: Option<TempDir>,
    config: String,
    tokens: Vec<String>,
    /// The list and the id of each record that was written here, by its number.
    records: BTreeMap<usize, (&'static str, String)>,
    incidents: Vec<Value>,
}

impl Stage {
    pub fn in_memory(cast: &[Caller], config: &str) -> Self {
        Self::of(cast, vec![World::with(config)], None, config)
    }

    pub fn on_disk(cast: &[Caller], config: &str) -> Self {
        let (folder, clock) = (TempDir::new().unwrap(), Arc::default());
        let nodes = [(); 2].map(|()| World::on_disk(folder.path(), config, Arc::clone(&clock)));
        Self::of(cast, nodes.into(), Some(folder), config)
    }

    fn of(cast: &[Caller], nodes: Vec<World>, folder: Option<TempDir>, config: &str) -> Self {
        let world = &nodes[0];
        world.wait((START - world.service.now().seconds()) as u64);
        let tokens = cast.iter().enumerate().map(|(at, caller)| credential(world, at, caller)).collect();
        Self { nodes, folder, config: config.into(), tokens, records: BTreeMap::new(), incidents: Vec::new() }
    }

    /// Sends what follows to the other process, if there is one.
    pub fn switch_process(&mut self) {
        self.nodes.reverse();
    }

    pub fn restart_process(&mut self) {
        if let Some(folder) = &self.folder {
            let clock = self.nodes.remove(0).clock;
            self.nodes.insert(0, World::on_disk(folder.path(), &self.config, clock));
        }
    }

    pub fn person(&self, caller: usize) -> Person {
        self.nodes[0].bearing(&self.tokens[caller])
    }

    pub fn admin(&self, tenant: &str) -> Person {
        admin(&self.nodes[0], tenant)
    }

    pub fn id(&self, record: usize) -> String {
        self.records.get(&record).map_or(format!("{record:032x}"), |(_, id)| id.clone())
    }

    /// A step's body, with times for its seconds and ids for its records' numbers.
    fn spelt_out(&self, body: &Value) -> Value {
        let mut body = dated(body);
        for (field, value) in body.as_object_mut().unwrap() {
            let id = |value: &Value| Value::from(self.id(number(value).unwrap()));
            match field.as_str() {
                "from" | "to" | "on" => *value = id(value),
                "derived_from" => *value = items(value).iter().map(id).collect(),
                _ => {}
            }
        }
        body
    }

    /// What a reviewer's list calls a record.
    fn ticket(&self, reviewer: &Person, record: usize) -> String {
        let (listed, id) = (reviewer.get("/v1/quarantine?limit=1000").body, self.id(record));
        let mut tickets = items(&listed["items"]).iter().filter_map(|held| held["id"].as_str());
        tickets.find(|ticket| ticket.starts_with(&id)).unwrap_or(&id).into()
    }

    /// That of a missing record, for one that was never written here.
    pub fn path(&self, record: usize) -> String {
        format!("/v1/{}/{}", self.records.get(&record).map_or("memories", |(list, _)| list), self.id(record))
    }

    /// The number of the record that an id, or one of its chunks' ids, names.
    pub fn number(&self, id: &Value) -> usize {
        let id = id.as_str().unwrap();
        *self
            .records
            .iter()
            .find(|(_, (_, known))| id.starts_with(known))
            .expect("an id that was never given")
            .0
    }

    /// Sends a step, and asserts the outcome that the model gave it.
    pub fn play(&mut self, step: &Step, outcome: &Outcome) -> Option<Answer> {
        let answer = match step {
            Step::Wait(seconds) => {
                self.nodes[0].wait(*seconds);
                return None;
            }
            Step::Directory { tenant, section, id, entry } => {
                let (admin, path) = (self.admin(tenant), format!("/v1/{section}/{id}"));
                let path = path.trim_end_matches('/');
                if entry.is_null() { admin.delete(path) } else { admin.put(path, dated(entry)) }
            }
            Step::Write { by, list, batch } => {
                let batch = Value::from_iter(batch.iter().map(|item| self.spelt_out(item)));
                self.person(*by).post(&format!("/v1/{list}"), json!({*list: batch}))
            }
            Step::Hold { agent, since } => {
                let answer =
                    self.admin("acme").post("/v1/incidents", dated(&json!({"agent": agent, "since": since})));
                self.incidents.push(answer.body["id"].clone());
                answer
            }
            Step::Undo(incident) => {
                let id = self.incidents[*incident].as_str().unwrap();
                self.admin("acme").send("POST", &format!("/v1/incidents/{id}/undo"), "")
            }
            Step::Change { by, record, change } => {
                let (person, path) = match change {
                    Change::Rescore(_) | Change::Retract => {
                        (self.person(*by), format!("/v1/assertions/{}", self.id(*record)))
                    }
                    _ => (self.person(*by), self.path(*record)),
                };
                match change {
                    Change::Patch(patch) => person.patch(&path, self.spelt_out(patch)),
                    Change::Access(access) => person.put(&format!("{path}/access"), dated(access)),
                    Change::Share(share) => person.post(&format!("{path}/shares"), dated(share)),
                    Change::Delete => person.delete(&path),
                    Change::Rescore(to) => {
                        person.put(&format!("{path}/confidence"), json!({"confidence": to}))
                    }
                    Change::Retract => person.send("POST", &format!("{path}/retract"), ""),
                    Change::Decide(decision) => {
                        let path = format!("/v1/quarantine/{}/decision", self.ticket(&person, *record));
                        person.post(&path, json!({"decision": decision}))
                    }
                }
            }
        };
        assert_eq!(answer.status, *outcome.as_ref().err().unwrap_or(&200), "{step} got {}", answer.body);
        if let (Step::Write { list, .. }, Ok(numbers)) = (step, outcome) {
            assert_eq!(items(&answer.body[list]).len(), numbers.len());
            for (number, written) in numbers.iter().zip(items(&answer.body[list])) {
                let id = written["id"].as_str().unwrap();
                let is_new = !self.records.contains_key(number);
                assert_eq!(self.records.entry(*number).or_insert((list, id.into())).1, id, "{step} replaces");
                assert!(!is_new || written["version"] == 1, "{step} creates");
            }
        }
        Some(answer)
    }
}

fn admin(world: &World, tenant: &str) -> Person {
    world.person(Identity::of("root").role("admin").tenant(tenant))
}

fn credential(world: &World, at: usize, caller: &Caller) -> String {
    let Caller { tenant: Some(tenant), subject, fleet, agent, guest, .. } = *caller else {
        return world.operator().token;
    };
    let roles = [(caller.curator, "curator"), (caller.reviewer, "reviewer")];
    let roles: Vec<String> =
        roles.into_iter().filter(|(holds, _)| *holds).map(|(_, role)| role.into()).collect();
    if let Some(caps) = &caller.key_caps {
        let terms = json!({"subject": subject, "roles": roles, "agent": agent, "caps": caps});
        return admin(world, tenant).post(&format!("/v1/keys/{at}"), terms).ok()["key"]
            .as_str()
            .unwrap()
            .into();
    }
    let groups = caller.groups.iter().map(|group| group.to_string()).collect();
    let (fleet, agent) = (fleet.map(Into::into), agent.map(Into::into));
    world
        .person(Identity { groups, roles, fleet, agent, guest, ..Identity::of(subject).tenant(tenant) })
        .token
}

/// The same JSON, with the model's seconds as times.
pub fn dated(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| match (name.as_str(), value.as_i64()) {
        ("until" | "since" | "expires_at" | "valid_from" | "valid_to", Some(at)) => {
            (name.clone(), Time::from_seconds(START + at).to_string().into())
        }
        _ => (name.clone(), dated(value)),
    };
    match value {
        Value::Array(items) => items.iter().map(dated).collect(),
        Value::Object(fields) => Value::Object(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}
