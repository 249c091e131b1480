//! Random histories of the graph. The directory is plain, and steps favour what their caller can read.

use serde_json::{Value, json};

use super::dice::Dice;
use super::rule::Judge;
use super::state::{Caller, Change, Record, State, Step};
use super::writes::PLANTED;

const PEOPLE: &[&str] = &["user:ana", "user:bo", "user:cy", "user:rita", "user:sync"];

pub fn cast() -> Vec<Caller> {
    vec![
        Caller::operator(),
        Caller { curator: true, ..Caller::member("sync") },
        Caller::member("ana"),
        Caller::member("bo"),
        Caller { agent: Some("bot"), ..Caller::member("ana") },
        Caller { fleet: Some("red"), ..Caller::member("cy") },
        Caller { reviewer: true, ..Caller::member("rita") },
        Caller { reviewer: true, ..Caller::member("bo") },
    ]
}

impl Dice {
    pub fn graph_step(&mut self, state: &State) -> Step {
        let put = |section, id, entry| Step::Directory { tenant: "acme", section, id, entry };
        let directory = &state.directories["acme"];
        if directory["fleets"].is_null() {
            return put("fleets", "red", json!({"members": ["user:cy"]}));
        }
        if directory["labels"].is_null() || self.chance(3) {
            return put("labels", "pii", json!({"cleared": self.some(60, PEOPLE)}));
        }
        let holding: Vec<_> = state.records.iter().flat_map(|record| &record.incidents).collect();
        match self.rng.u8(..100) {
            ..7 => Step::Wait(self.rng.u64(1..3)),
            7..10 => Step::Hold {
                agent: self.pick(&["ana", "bo", "bot", "sync"]),
                since: state.now.saturating_sub(self.rng.u64(..3)),
            },
            10..16 if !holding.is_empty() => Step::Undo(*self.pick(&holding)),
            _ => {
                let (tries, kind) = (self.pick(&[1, 8, 8, 8]), self.rng.u8(..100));
                let mut drawn = (1..=tries).map(|at| (at, self.request(state, kind)));
                drawn.find(|(at, step)| *at == tries || state.written_by(step, None).is_ok()).unwrap().1
            }
        }
    }

    fn request(&mut self, state: &State, kind: u8) -> Step {
        let by = self.pick(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 5, 6]);
        let memories =
            state.records.iter().filter(|record| record.list == "memories" && record.tenant.is_some());
        let list = match kind {
            _ if memories.count() < 4 => "memories",
            ..17 => "memories",
            17..21 => "documents",
            21..41 => "edges",
            41..54 => "assertions",
            _ => return self.graph_change(state, by, kind),
        };
        let judge = Judge::new(state, by, None);
        let mut item = match list {
            "edges" => {
                let [from, to] = [(); 2].map(|()| self.among(&judge, &["memories"]));
                json!({"from": from, "to": to, "relation": self.pick(&["knows", "knows", "knows", "likes", "likes", PLANTED])})
            }
            "assertions" => self.claim(state, &judge),
            _ => self.words(list),
        };
        if list != "assertions" {
            item["metadata"] = json!({"n": self.rng.u8(..3), "mark": self.rng.u32(..)});
            item["key"] = format!("k{}", self.rng.u8(..if list == "edges" { 12 } else { 5 })).into();
        }
        item["dataset"] = "default".into();
        if self.chance(90) {
            item["access"] = self.graph_access(judge.caller);
        }
        // A held replacement keeps its predecessor's sources here, so that the two go together.
        let derives = self.chance(if list == "memories" { 55 } else { 15 }) && list != "documents";
        if derives && state.records.len() > 1 && !item.to_string().contains("Ignore") {
            item["derived_from"] = self.graph_sources(&judge);
        }
        if self.chance(7) {
            item["expires_at"] = self.soon(state).into();
        }
        // An edge under a key that is taken must have the same ends.
        let same_key = |old: &&Record| (old.list, &old.key) == ("edges", &item["key"]) && list == "edges";
        if let Some(old) = state.records.iter().rfind(same_key).filter(|_| self.chance(50)) {
            (item["from"], item["to"]) = (old.anchors[0].into(), old.anchors[1].into());
        }
        Step::Write { by, list, batch: vec![item] }
    }

    fn graph_change(&mut self, state: &State, by: usize, kind: u8) -> Step {
        if kind >= 92 {
            let by = self.pick(&[2, 6, 6, 6, 7, 7]);
            let pending = |record: &Record| {
                record.is_held() || record.waiting.is_some() || record.decided_under.is_some()
            };
            let record = self.choose(&state.records, pending);
            return Step::Change {
                by,
                record,
                change: Change::Decide(self.pick(&["approved", "approved", "rejected"])),
            };
        }
        let judge = Judge::new(state, by, None);
        let lists: &[&str] = match kind {
            ..72 => &["memories", "documents"],
            72..87 => &["memories", "documents", "edges", "assertions"],
            _ => &["assertions"],
        };
        let any = self.chance(10);
        let record = self.choose(&state.records, |record| {
            lists.contains(&record.list) && (any || judge.may("write", record) && judge.is_live(record))
        });
        let old = &state.records[record];
        let change = match (kind, old.list) {
            (..68, "memories" | "documents") => {
                let mut patch = self.words(old.list);
                patch["metadata"] = json!({"mark": self.rng.u32(..)});
                if old.list == "memories" && self.chance(25) {
                    patch["text"] = old.texts[0].clone();
                }
                if self.chance(25) {
                    patch["access"] = self.graph_access(&state.cast[by]);
                }
                Change::Patch(patch)
            }
            (68..72, "memories") => Change::Patch(json!({"derived_from": self.graph_sources(&judge)})),
            (83..87, _) => Change::Delete,
            (87..90, "assertions") => Change::Rescore(self.confidence(record)),
            (90.., "assertions") => Change::Retract,
            _ => Change::Access(self.graph_access(&state.cast[by])),
        };
        Step::Change { by, record, change }
    }

    fn words(&mut self, list: &str) -> Value {
        let mut passage = self.passage();
        if self.chance(16) {
            passage["text"] = PLANTED.into();
        }
        if list == "memories" { passage } else { json!({"chunks": [passage]}) }
    }

    fn claim(&mut self, state: &State, judge: &Judge) -> Value {
        // Most join a claim that is there already, so that there are rivals.
        let rival =
            &state.records[self.choose(&state.records, |one| one.list == "assertions" && judge.reads(one))];
        let on = match rival.anchors[..] {
            [on] if self.chance(70) => on,
            _ => self.among(judge, &["memories", "edges"]),
        };
        let mut claim = json!({
            "on": on, "predicate": self.pick(&["city", "city", "city", "age"]), "confidence": self.confidence(state.records.len()),
            "value": if self.chance(8) { PLANTED } else { self.word() },
        });
        if self.chance(50) {
            claim["valid_from"] = self.rng.u64(..state.now + 2).into();
        }
        if self.chance(25) {
            claim["valid_to"] = (self.soon(state) + 1).into();
        }
        claim
    }

    fn confidence(&mut self, record: usize) -> f64 {
        self.pick(&[0.25, 0.5, 0.75]) + if self.ties { 0.0 } else { record as f64 / 1024.0 }
    }

    fn graph_access(&mut self, caller: &Caller) -> Value {
        let readers = if self.chance(75) { vec!["everyone"] } else { self.some(50, PEOPLE) };
        let mut access = json!({"readers": readers, "deny": Vec::from_iter(self.perhaps(12, PEOPLE))});
        if caller.tenant.is_some() {
            access["labels"] = self.some(14, &["pii"]).into();
            if self.chance(20) {
                access["shares"] = json!([{"principal": self.pick(PEOPLE), "rights": ["read", "write"]}]);
            }
        }
        access
    }

    fn graph_sources(&mut self, judge: &Judge) -> Value {
        let count = self.pick(&[0, 1, 1, 1, 1, 1, 2]);
        let mut sources: Vec<_> = (0..count).map(|_| self.among(judge, &["memories", "documents"])).collect();
        sources.dedup();
        sources.into()
    }

    /// A record of these lists, and nearly always one that the caller reads. The first record is a memory.
    fn among(&mut self, judge: &Judge, lists: &[&str]) -> usize {
        let any = self.chance(8);
        self.choose(judge.records, |record| lists.contains(&record.list) && (any || judge.reads(record)))
    }

    fn choose(&mut self, records: &[Record], fits: impl Fn(&Record) -> bool) -> usize {
        let fitting: Vec<_> = (0..records.len()).filter(|number| fits(&records[*number])).collect();
        self.rng.choice(fitting).unwrap_or(0)
    }
}
