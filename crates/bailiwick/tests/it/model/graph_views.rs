//! The ways of reading the graph, each compared with the model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dice::Dice;
use super::lineage::Footing;
use super::stage::dated;
use super::state::{Record, items};
use super::views::Views;

/// An edge's number, and the memory that it is followed from and to.
type Hop = (usize, usize, usize);

impl Views<'_> {
    pub fn check_graph(&self, dice: &mut Dice) {
        ["edges", "assertions"].into_iter().for_each(|list| self.check_list(list, dice.chance(30)));
        self.check_states();
        self.check_queue();
        self.check_export();
        let memories = self.matching(|record| record.list == "memories");
        for _ in 0..3 {
            let (from, to, direction) =
                (dice.pick(&memories), dice.pick(&memories), dice.pick(&["both", "both", "out", "in"]));
            let relation = dice.perhaps(20, &["knows"]);
            let query = format!(
                "direction={direction}{}",
                relation.map_or(String::new(), |one| format!("&relation={one}"))
            );
            let hops = self.hops(direction, relation);
            self.check_neighbors(
                from,
                &hops,
                dice.pick(&[1, 2, 8]),
                &format!("{query}&limit={}", dice.pick(&[1, 2, 1000])),
            );
            self.check_path((from, to), &hops, &query);
        }
        let claims = self.matching(|record| record.list == "assertions");
        for claim in dice.rng.choose_multiple(claims, 2) {
            let strategy = dice.pick(&["latest", "highest_confidence", "confidence_weighted"]);
            let as_of = dice.chance(50).then(|| dice.rng.u64(..self.state.now + 5));
            self.check_resolution(self.state.records[claim].anchors[0], strategy, as_of);
        }
    }

    fn matching(&self, test: impl Fn(&Record) -> bool) -> Vec<usize> {
        self.records().filter(|(_, record)| test(record)).map(|(number, _)| number).collect()
    }

    fn numbers(&self, listed: &[Value]) -> Vec<usize> {
        listed.iter().map(|item| self.stage.number(&item["id"])).collect()
    }

    /// The answer, if the caller reads all the records that the request names.
    fn ask(&self, named: &[usize], path: &str) -> Option<Value> {
        let (answer, reads) =
            (self.person.get(path), named.iter().all(|one| self.judge.reads(&self.state.records[*one])));
        assert_eq!(answer.status, if reads { 200 } else { 404 }, "{path} of {named:?}");
        reads.then_some(answer.body)
    }

    fn check_states(&self) {
        let judge = &self.judge;
        for list in ["memories", "edges", "assertions"] {
            let kept =
                |record: &Record| record.list == list && judge.controls(record) && judge.knows_of(record);
            let stale =
                self.matching(|one| kept(one) && !one.is_held() && judge.footing(one) == Footing::Stale);
            let held = self.matching(|one| kept(one) && (one.is_held() || one.waiting.is_some()));
            for (state, expected) in [("stale", stale), ("quarantined", held)] {
                let listed = self.person.list(&format!("/v1/{list}?state={state}"));
                assert_eq!(self.numbers(&listed), expected, "{state} {list}");
                assert!(
                    listed
                        .iter()
                        .all(|item| ["text", "relation", "value"].iter().all(|part| item[part].is_null()))
                );
            }
        }
    }

    fn check_queue(&self) {
        if !self.judge.caller.reviewer {
            return;
        }
        let shown = |held: &Value| (self.stage.number(&held["id"]), held["text"].clone());
        let listed: BTreeMap<_, _> = self.person.list("/v1/quarantine?limit=2").iter().map(shown).collect();
        let text = |record: &Record| json!(record.waiting.as_deref().unwrap_or(record).texts.first());
        let waiting = self.records().filter(|(_, record)| self.judge.reviews(record));
        assert_eq!(
            listed,
            waiting.map(|(number, record)| (number, text(record))).collect(),
            "the quarantine"
        );
    }

    fn check_export(&self) {
        let export = self.person.get("/v1/graph/export").ok().to_string();
        let exported = |record: &Record| {
            self.judge.reads(record) && record.list != "documents" && record.terms["retracted"] != true
        };
        let found: Vec<_> =
            (0..self.state.records.len()).filter(|at| export.contains(&self.stage.id(*at))).collect();
        assert_eq!(found, self.matching(exported), "the export");
    }

    /// Every way in which the caller can follow an edge.
    fn hops(&self, direction: &str, relation: Option<&str>) -> Vec<Hop> {
        let mut hops = Vec::new();
        for edge in self.matching(|record| record.list == "edges" && self.judge.reads(record)) {
            let Record { anchors, terms, .. } = &self.state.records[edge];
            if relation.is_none_or(|relation| terms["relation"] == relation) {
                hops.extend((direction != "in").then_some((edge, anchors[0], anchors[1])));
                hops.extend((direction != "out").then_some((edge, anchors[1], anchors[0])));
            }
        }
        hops
    }

    fn check_neighbors(&self, start: usize, hops: &[Hop], depth: usize, query: &str) {
        let path = format!("{}/neighbors?depth={depth}&{query}", self.stage.path(start));
        let Some(mut page) = self.ask(&[start], &path) else { return };
        let (mut edges, mut memories) = (Vec::new(), Vec::new());
        loop {
            edges.extend(self.numbers(items(&page["edges"])));
            memories.extend(self.numbers(items(&page["memories"])));
            let Some(cursor) = page["next_cursor"].as_str() else { break };
            page = self.person.get(&format!("{path}&cursor={cursor}")).ok();
        }
        let distances = distances(start, hops);
        let levelled = hops.iter().filter_map(|(edge, near, far)| Some((*distances.get(near)?, *edge, *far)));
        let mut within: Vec<_> = levelled.filter(|(distance, ..)| *distance < depth).collect();
        within.sort_unstable();
        let expected = [
            distinct(within.iter().map(|(_, edge, _)| *edge)),
            distinct(within.iter().map(|(.., far)| *far).filter(|far| *far != start)),
        ];
        assert_eq!([edges, memories], expected, "{depth} hops from {start}, {query}");
    }

    fn check_path(&self, (from, to): (usize, usize), hops: &[Hop], query: &str) {
        let path = format!("{}/path?to={}&{query}", self.stage.path(from), self.stage.id(to));
        let Some(found) = self.ask(&[from, to], &path) else { return };
        let [edges, memories] = ["edges", "memories"].map(|part| self.numbers(items(&found[part])));
        let length = distances(from, hops).get(&to).copied().filter(|length| *length <= 8).unwrap_or(0);
        assert_eq!([edges.len(), memories.len()], [length; 2], "from {from} to {to}, {query}");
        let end = edges.iter().zip(memories).fold(from, |near, (edge, far)| {
            assert!(hops.contains(&(*edge, near, far)), "from {from} to {to}, {query}");
            far
        });
        assert!(length == 0 || end == to);
    }

    fn check_resolution(&self, on: usize, strategy: &str, as_of: Option<u64>) {
        let when = as_of.map_or(String::new(), |at| {
            format!("&as_of={}", dated(&json!({"since": at}))["since"].as_str().unwrap())
        });
        let path = format!("{}/assertions?strategy={strategy}{when}", self.stage.path(on));
        let Some(found) = self.ask(&[on], &path) else { return };
        let (at, terms) =
            (as_of.unwrap_or(self.state.now), |claim: &usize| &self.state.records[*claim].terms);
        let mut claims =
            self.matching(|one| one.list == "assertions" && one.anchors == [on] && self.judge.reads(one));
        claims.retain(|claim| {
            let [from, to] = ["valid_from", "valid_to"].map(|end| terms(claim)[end].as_u64());
            terms(claim)["retracted"] != true && (from.unwrap()..to.unwrap_or(u64::MAX)).contains(&at)
        });
        claims.sort_by_cached_key(|claim| {
            let (from, confidence) = (&terms(claim)["valid_from"], &terms(claim)["confidence"]);
            let mut order = [from.as_u64().unwrap(), (confidence.as_f64().unwrap() * 1024.0) as u64];
            order.rotate_left(usize::from(strategy != "latest"));
            std::cmp::Reverse((order, self.stage.id(*claim)))
        });
        let strongest =
            |claim: &usize| claims.iter().find(|one| terms(one)["predicate"] == terms(claim)["predicate"]);
        let expected: (Vec<usize>, Vec<usize>) = claims
            .iter()
            .partition(|claim| strategy == "confidence_weighted" || strongest(claim) == Some(claim));
        assert_eq!(
            (self.numbers(items(&found["items"])), self.numbers(items(&found["overruled"]))),
            expected,
            "{path}"
        );
    }
}

/// By relaxing every hop over and over.
fn distances(start: usize, hops: &[Hop]) -> BTreeMap<usize, usize> {
    let mut distances = BTreeMap::from([(start, 0)]);
    for (_, near, far) in hops.iter().cycle().take(hops.len().pow(2)) {
        if let Some(through) = distances.get(near).map(|distance| distance + 1) {
            distances.entry(*far).and_modify(|known| *known = through.min(*known)).or_insert(through);
        }
    }
    distances
}

fn distinct(numbers: impl Iterator<Item = usize>) -> Vec<usize> {
    numbers.fold(
        Vec::new(),
        |seen, number| if seen.contains(&number) { seen } else { [seen, vec![number]].concat() },
    )
}
