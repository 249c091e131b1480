//! Every way of reading, each compared with the model.

use serde_json::{Value, json};

use super::dice::Dice;
use super::rule::Judge;
use super::stage::{Stage, dated};
use super::state::{Caller, Record, State, items, passages};
use super::writes::parts;
use crate::support::Person;

/// One caller, looking at one moment.
pub struct Views<'a> {
    pub stage: &'a Stage,
    pub state: &'a State,
    pub judge: Judge<'a>,
    pub person: Person,
}

impl<'a> Views<'a> {
    pub fn of(stage: &'a Stage, state: &'a State, caller: usize) -> Self {
        Self { stage, state, judge: Judge::new(state, caller, None), person: stage.person(caller) }
    }

    pub fn check(&self, dice: &mut Dice) {
        if let Err(status) = self.judge.sign_in() {
            let search = self.person.post("/v1/search", json!({"query": "note"}));
            let others =
                ["/v1/memories".into(), self.stage.path(0)].map(|path| self.person.get(&path).status);
            return assert_eq!((search.status, others), (status, [status; 2]));
        }
        ["memories", "documents"].into_iter().for_each(|list| self.check_list(list, dice.chance(30)));
        self.check_searches(&dice.vector());
        if dice.graph {
            self.check_graph(dice);
        }
        (0..self.state.records.len()).for_each(|number| self.check_get(number));
        dice.rng
            .choice(0..self.state.records.len())
            .into_iter()
            .for_each(|number| self.check_explain(number));
    }

    pub fn records(&self) -> impl Iterator<Item = (usize, &'a Record)> + use<'a> {
        self.state.records.iter().enumerate()
    }

    pub fn check_list(&self, list: &str, in_pages: bool) {
        let mut known: Vec<_> =
            self.records().filter(|(_, record)| record.list == list && self.judge.is_shown(record)).collect();
        known.sort_by_key(|(_, record)| (record.created_at, record.tenant.is_none()));
        let listed = if in_pages {
            self.person.list(&format!("/v1/{list}?limit=2"))
        } else {
            let page = self.person.get(&format!("/v1/{list}?limit={}", known.len().max(1))).ok();
            assert!(page["next_cursor"].is_null(), "the list of {list} goes on");
            items(&page["items"]).into()
        };
        let numbers: Vec<_> = listed.iter().map(|item| self.stage.number(&item["id"])).collect();
        assert_eq!(numbers, Vec::from_iter(known.iter().map(|(number, _)| *number)), "the list of {list}");
        listed.iter().zip(known).for_each(|(item, (_, record))| self.check_shown(item, record));
    }

    fn check_searches(&self, vector: &[i8]) {
        let readable = self.records().filter(|(_, record)| self.judge.reads(record));
        let expected: Vec<_> = readable
            .flat_map(|(number, record)| record.texts.iter().map(move |text| (number, text)))
            .collect();
        // What is ranked is checked again before it leaves, so a wrong row shows only by taking another's place.
        let exact = expected.len().max(1);
        for (mode, limit) in
            ["keyword", "vector", "hybrid"].into_iter().flat_map(|mode| [(mode, exact), (mode, 1000)])
        {
            let mut hits =
                self.person.search(json!({"query": "note", "vector": vector, "mode": mode, "limit": limit}));
            hits.sort_by_cached_key(|hit| (self.stage.number(&hit["id"]), hit["chunk"].as_u64()));
            let found: Vec<_> =
                hits.iter().map(|hit| (self.stage.number(&hit["id"]), &hit["text"])).collect();
            assert_eq!(found, expected, "{mode} search for {limit}");
        }
    }

    fn check_get(&self, number: usize) {
        let (record, answer) = (&self.state.records[number], self.person.get(&self.stage.path(number)));
        assert_eq!(answer.status, if self.judge.is_shown(record) { 200 } else { 404 }, "{record:?}");
        if answer.status == 200 {
            self.check_shown(&answer.body, record);
        }
    }

    fn check_shown(&self, shown: &Value, record: &Record) {
        let (judge, reads) = (&self.judge, self.judge.reads(record));
        assert_eq!(passages(shown), if reads { &record.texts[..] } else { &[] }, "{record:?}");
        let as_owner = reads && record.tenant == judge.caller.tenant && judge.is(&record.access["owner"]);
        let access = (as_owner || judge.curates(record)).then(|| parts(&dated(&record.access)));
        assert_eq!(shown.get("access").map(parts), access, "{record:?}");
    }

    /// An admin can ask about any caller that a token describes in full.
    fn check_explain(&self, number: usize) {
        let record = &self.state.records[number];
        let Caller {
            tenant: Some(tenant),
            guest: Some(guest),
            key_caps: None,
            subject,
            groups,
            fleet,
            agent,
            curator,
            reviewer: _,
        } = self.judge.caller
        else {
            return;
        };
        if record.tenant == Some(tenant) && self.judge.is_live(record) {
            let question = json!({
                "record": self.stage.id(number), "subject": subject, "groups": groups, "fleet": fleet, "agent": agent,
                "guest": guest, "roles": Vec::from_iter(curator.then_some("curator")),
            });
            let answer = self.stage.admin(tenant).post("/v1/explain", question).ok();
            assert_eq!(answer["allowed"], self.judge.reads(record), "{answer}");
        }
    }
}
