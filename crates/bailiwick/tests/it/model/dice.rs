//! Random histories. There are few ids of each kind, so that steps keep meeting each other.

use fastrand::Rng;
use serde_json::{Value, json};

use super::rule::Judge;
use super::state::{Caller, Change, State, Step};

const SUBJECTS: &[&str] = &["ana", "bo", "cy"];
const GROUPS: &[&str] = &["hr", "ops", "all"];
const LABELS: &[&str] = &["pii", "legal"];
const DATASETS: &[&str] = &["default", "deals"];
/// A unit's parent comes before it, so there is no cycle.
const UNITS: &[&str] = &["world", "emea", "paris"];
const USERS_AND_GROUPS: &[&str] = &["user:ana", "user:bo", "user:cy", "group:hr", "group:ops", "group:all"];
pub const WORDS: &[&str] = &["red", "oak", "tax", "fog", "map", "gem", "ivy", "urn", "elk", "yew"];

/// In an order in which each entry names only what comes before it.
const SECTIONS: &[(&str, &[&str])] = &[
    ("units", UNITS),
    ("labels", LABELS),
    ("subjects", &["ana", "bo", "cy", "bot"]),
    ("groups", GROUPS),
    ("fleets", &["red", "blue"]),
    ("security-roles", &["lead", "clerk"]),
    ("datasets", DATASETS),
    ("agents", &["bot"]),
    ("settings", &[""]),
];

pub struct Dice {
    pub rng: Rng,
    pub dimensions: usize,
    pub graph: bool,
    /// Whether claims may tie, which leaves their order to their random ids.
    pub ties: bool,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), dimensions: 3, graph: false, ties: false }
    }

    /// The operator, a curator, and all sorts.
    pub fn cast(&mut self) -> Vec<Caller> {
        if self.graph {
            return super::graph_dice::cast();
        }
        let fixed = [Caller::operator(), Caller { curator: true, ..Caller::member("sync") }];
        fixed.into_iter().chain((0..7).map(|_| self.caller())).collect()
    }

    /// The next step. The first ones fill the directory of `acme`.
    pub fn step(&mut self, state: &State) -> Step {
        if self.graph {
            return self.graph_step(state);
        }
        let mut entries =
            SECTIONS.iter().flat_map(|(section, ids)| ids.iter().map(move |id| (*section, *id)));
        if let Some((section, id)) =
            entries.find(|(section, id)| state.directories["acme"][section].get(id).is_none())
        {
            return Step::Directory { tenant: "acme", section, id, entry: self.entry(state, section, id) };
        }
        match self.rng.u8(..100) {
            ..8 => Step::Wait(self.rng.u64(1..4)),
            8..28 => self.directory_change(state),
            // Half of all requests are drawn until one is allowed, or refusals would crowd them out.
            _ => {
                let tries = self.pick(&[1, 8]);
                let changes = !state.records.is_empty() && self.chance(60);
                let mut drawn =
                    (1..=tries).map(|at| (at, if changes { self.change(state) } else { self.write(state) }));
                drawn.find(|(at, step)| *at == tries || state.written_by(step, None).is_ok()).unwrap().1
            }
        }
    }

    /// Every text holds "note". Texts are short and vectors coarse, so scores often tie.
    pub fn passage(&mut self) -> Value {
        let words: Vec<_> = (0..self.rng.usize(1..5)).map(|_| self.word()).collect();
        json!({"text": format!("note {}", words.join(" ")), "vector": self.vector()})
    }

    pub fn content(&mut self, list: &str) -> Value {
        let mut content = match list {
            "memories" => self.passage(),
            _ => json!({"chunks": Value::from_iter((0..self.rng.usize(1..3)).map(|_| self.passage()))}),
        };
        content["metadata"] = json!({"n": self.rng.u8(..3)});
        content
    }

    pub fn vector(&mut self) -> Vec<i8> {
        let mut rng = Rng::with_seed(if self.chance(20) { self.rng.u64(..4) } else { self.rng.u64(..) });
        std::iter::once(1).chain((1..self.dimensions).map(|_| rng.i8(-2..=2))).collect()
    }

    /// Early words are common and late ones rare.
    pub fn word(&mut self) -> &'static str {
        WORDS[self.rng.usize(..WORDS.len()).min(self.rng.usize(..WORDS.len()))]
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())]
    }

    pub fn perhaps<T: Copy>(&mut self, percent: u8, among: &[T]) -> Option<T> {
        self.chance(percent).then(|| self.pick(among))
    }

    pub fn some<T: Copy>(&mut self, percent: u8, among: &[T]) -> Vec<T> {
        among.iter().copied().filter(|_| self.chance(percent)).collect()
    }

    fn caller(&mut self) -> Caller {
        let plain = Caller {
            tenant: Some(if self.chance(10) { "globex" } else { "acme" }),
            curator: self.chance(10),
            agent: self.perhaps(30, &["bot"]),
            ..Caller::member(self.pick(SUBJECTS))
        };
        if self.chance(15) {
            let caps = if self.chance(50) { json!({"datasets": ["default"]}) } else { json!({"labels": []}) };
            return Caller { key_caps: Some(caps), ..plain };
        }
        let fleet = self.perhaps(25, &["red", "red", "blue"]).filter(|_| plain.tenant == Some("acme"));
        let guest = self.pick(&[Some(false), Some(false), Some(false), Some(true), None]);
        Caller { fleet, guest, groups: self.some(25, GROUPS), ..plain }
    }

    fn principal(&mut self) -> &'static str {
        let rare = self.perhaps(25, &["everyone", "everyone", "everyone", "user:bot", "role:curator"]);
        rare.unwrap_or_else(|| self.pick(USERS_AND_GROUPS))
    }

    fn principals(&mut self, count: usize) -> Value {
        (0..count).map(|_| self.principal()).collect()
    }

    pub fn soon(&mut self, state: &State) -> u64 {
        state.now + self.rng.u64(1..8)
    }

    fn members(&mut self, state: &State, most: usize) -> Value {
        let count = self.rng.usize(1..=most);
        let member = |_| match self.principal() {
            principal if self.chance(25) => json!({"principal": principal, "until": self.soon(state)}),
            principal => principal.into(),
        };
        (0..count).map(member).collect()
    }

    /// Some of the labels that a tenant has defined.
    fn labels(&mut self, state: &State, tenant: Option<&str>) -> Vec<&'static str> {
        let defined = &state.directories[tenant.unwrap_or_default()]["labels"];
        self.some(50, LABELS).into_iter().filter(|label| !defined[label].is_null()).collect()
    }

    fn directory_change(&mut self, state: &State) -> Step {
        let often = ["groups", "groups", "subjects", "security-roles", "settings"];
        let section = self.perhaps(50, &often).unwrap_or_else(|| self.pick(SECTIONS).0);
        let id = self.pick(SECTIONS.iter().find(|(name, _)| *name == section).unwrap().1);
        // The other tenant's groups must have no bearing on this one.
        if section == "groups" && self.chance(10) {
            return Step::Directory {
                tenant: "globex",
                section,
                id,
                entry: json!({"members": ["everyone"]}),
            };
        }
        let old = &state.directories["acme"][section][id];
        let deletable = !old.is_null() && old["deleted"] != true && !["units", "settings"].contains(&section);
        let entry = if deletable && self.chance(25) { Value::Null } else { self.entry(state, section, id) };
        Step::Directory { tenant: "acme", section, id, entry }
    }

    fn entry(&mut self, state: &State, section: &str, id: &str) -> Value {
        match section {
            "units" => {
                let above = &UNITS[..UNITS.iter().position(|unit| *unit == id).unwrap()];
                json!({"parent": self.rng.choice(above)})
            }
            "labels" => json!({"cleared": self.members(state, 3)}),
            "subjects" => json!({
                "active": !self.chance(6), "unit": self.perhaps(85, UNITS), "guest": self.perhaps(20, &[true, false]),
            }),
            "groups" => json!({"members": self.members(state, 2), "unit": self.perhaps(60, UNITS)}),
            "fleets" if self.chance(75) => json!({"members": ["user:ana", "user:bo", "user:cy"]}),
            "fleets" => json!({"members": self.members(state, 3)}),
            "security-roles" => {
                let mut privileges = Vec::new();
                for dataset in DATASETS {
                    for action in self.some(55, &["create", "read", "write", "delete", "assign", "share"]) {
                        let depth = self.pick(&["basic", "local", "local", "deep", "deep", "global"]);
                        privileges.push(json!({"dataset": dataset, "action": action, "depth": depth}));
                    }
                }
                json!({"holders": self.members(state, 2), "unit": self.perhaps(30, UNITS), "privileges": privileges})
            }
            "datasets" => json!({
                "role_secured": id == "deals" && self.chance(50), "writers": self.chance(15).then(|| self.principals(3)),
            }),
            "agents" => json!({
                "datasets": self.perhaps(35, DATASETS).map(|dataset| [dataset]),
                "labels": self.chance(50).then(|| self.labels(state, Some("acme"))), "read_only": self.chance(20),
            }),
            _ => {
                let restriction = json!({"datasets": self.some(40, DATASETS), "until": self.chance(60).then(|| self.soon(state))});
                json!({"authoritative_directory": self.chance(35), "restricted_search": self.chance(35).then_some(restriction)})
            }
        }
    }

    fn share(&mut self, state: &State) -> Value {
        let rights =
            [vec!["read"], self.some(45, &["write", "delete", "share"]), self.some(8, &["assign"])].concat();
        let mut share = json!({"principal": self.principal(), "rights": rights[usize::from(rights.len() > 1 && self.chance(20))..]});
        if self.chance(45) {
            share["until"] = self.soon(state).into();
        }
        share
    }

    fn access(&mut self, state: &State, caller: &Caller) -> Value {
        let readers = self.pick(&[0, 0, 1, 1, 2]);
        let mut access = json!({"readers": self.principals(readers)});
        if self.chance(if caller.curator { 60 } else { 12 }) {
            access["owner"] = self.pick(USERS_AND_GROUPS).into();
        }
        if self.chance(30) {
            access["deny"] = self.principals(1);
        }
        if self.chance(35) {
            access["labels"] = self.labels(state, caller.tenant).into();
        }
        if caller.tenant == Some("acme") && self.chance(30) {
            access["unit"] = self.pick(UNITS).into();
        }
        if self.chance(35) {
            access["shares"] = json!([self.share(state)]);
        }
        access
    }

    fn write(&mut self, state: &State) -> Step {
        let (by, list) = (self.rng.usize(..state.cast.len()), self.pick(&["memories", "documents"]));
        let (first, count) = (self.rng.usize(..3), self.rng.usize(1..=3));
        let item = |at: usize| {
            let mut item = self.content(list);
            (item["key"], item["dataset"]) = (format!("k{}", at % 3).into(), self.pick(DATASETS).into());
            if self.chance(80) {
                item["access"] = self.access(state, &state.cast[by]);
            }
            if self.chance(20) {
                item["expires_at"] = json!(self.chance(80).then(|| self.soon(state)));
            }
            item
        };
        Step::Write { by, list, batch: (first..first + count).map(item).collect() }
    }

    fn change(&mut self, state: &State) -> Step {
        let by = self.rng.usize(..state.cast.len());
        let (judge, any) = (Judge::new(state, by, None), self.chance(15));
        let mut numbers: Vec<_> = (0..state.records.len()).collect();
        self.rng.shuffle(&mut numbers);
        let in_sight = |number: &&usize| {
            let record = &state.records[**number];
            any || judge.knows_of(record) || (judge.owns(record) && judge.is_live(record))
        };
        let record = *numbers.iter().find(in_sight).unwrap_or(&numbers[0]);
        let old = &state.records[record];
        let change = match self.rng.u8(..100) {
            ..12 => Change::Patch(self.content(old.list)),
            12..20 => Change::Patch(json!({"expires_at": self.chance(70).then(|| self.soon(state))})),
            20..30 => {
                let mut access = self.access(state, &state.cast[by]);
                access.as_object_mut().unwrap().retain(|_, _| self.chance(50));
                Change::Patch(json!({"access": access}))
            }
            30..52 => Change::Access(self.access(state, &state.cast[by])),
            52..62 if old.access["shares"][0].is_object() => {
                Change::Share(json!({"principal": old.access["shares"][0]["principal"], "rights": []}))
            }
            52..80 => Change::Share(self.share(state)),
            _ => Change::Delete,
        };
        Step::Change { by, record, change }
    }
}
