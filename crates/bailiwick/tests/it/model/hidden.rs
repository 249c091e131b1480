//! What you cannot see cannot change what you see. A history is played in full, and again without other people's
//! records that were hidden from one member. That member must get the same answers, down to the last bit of a score.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::clause::Clause::{self, *};
use super::clause::{Coverage, READING};
use super::dice::{Dice, WORDS};
use super::readable;
use super::rule::Judge;
use super::stage::Stage;
use super::state::{Caller, Change, Outcome, State, Step, items};
use crate::support::{Answer, Person, escaped};

#[test]
fn records_that_any_clause_hides_change_none_of_a_members_answers() {
    explore(READING, 4, Dice::new);
}

#[test]
fn hidden_records_change_no_walk_path_resolution_or_export() {
    let hiding = [Source, GlobalSource, Ends, Target, Staleness, HiddenFurtherUp, Objection, Incident];
    explore(&hiding, 2, |seed| Dice { graph: true, ..Dice::new(seed) });
}

fn explore(clauses: &[Clause], least: u64, dice: fn(u64) -> Dice) {
    Coverage::explore(clauses, least, |seed, coverage| {
        let mut dice = dice(seed);
        let mut history = History::new(dice.cast(), &mut dice);
        for steps in [50, 15, 15] {
            (0..steps).for_each(|_| history.add(dice.step(&history.state)));
            history.look();
        }
        let cast = &history.state.cast;
        let members: Vec<_> =
            (0..cast.len()).filter(|at| !cast[*at].curator && !cast[*at].reviewer).take(2).collect();
        for member in &members {
            let hidden = history.hidden_from(*member);
            for state in history.acts.iter().map(|act| &act.end) {
                // A clause counts where it let a record in, or hid one that is then left out.
                let shown = readable(state, *member, None);
                coverage.note(clauses, |without| {
                    let counts = |(number, _): &(usize, bool)| shown[*number] || hidden.contains(number);
                    readable(state, *member, without)
                        .into_iter()
                        .enumerate()
                        .filter(counts)
                        .collect::<Vec<_>>()
                });
            }
        }
        move || history.compare(&members)
    });
}

/// With this many rows, vectors are quantised and scanned in bands, BM25 prunes, and the two indexes compact
/// themselves at different times.
#[test]
fn a_crowd_of_hidden_records_changes_none_of_a_members_answers() {
    let mut dice = Dice { dimensions: 72, ..Dice::new(0) };
    let scout = Caller { fleet: Some("red"), ..Caller::member("bo") };
    let cast = vec![Caller::member("ana"), Caller::member("bo"), scout, Caller::operator()];
    let mut history = History::new(cast, &mut dice);
    for (section, id, entry) in
        [("labels", "pii", json!({})), ("fleets", "red", json!({"members": ["user:bo"]}))]
    {
        history.add(Step::Directory { tenant: "acme", section, id, entry });
    }
    let shown =
        [(0, json!({})), (1, json!({"readers": ["everyone"]})), (3, json!({"readers": ["everyone"]}))];
    let hidden = [
        (1, json!({})),
        (1, json!({"readers": ["everyone"], "deny": ["user:ana"]})),
        (1, json!({"readers": ["everyone"], "labels": ["pii"]})),
        (2, json!({"readers": ["everyone"]})),
        (3, json!({})),
    ];
    let all: Vec<_> = shown.iter().chain(&hidden).enumerate().collect();
    let (shown, hidden) = all.split_at(shown.len());
    // All are written. The hidden ones are then replaced twice, which compacts only the full index, and the others
    // once, which compacts the other too.
    for round in [&all[..], hidden, hidden, shown] {
        for part in 0..6 {
            let list = ["memories", "documents"][part % 2];
            for (group, (by, access)) in round {
                let item = |at| {
                    let mut item = dice.content(list);
                    (item["key"], item["dataset"]) =
                        (format!("k{group}-{part}-{at}").into(), "default".into());
                    item["access"] = access.clone();
                    item
                };
                history.add(Step::Write { by: *by, list, batch: (0..20 + part % 3).map(item).collect() });
            }
        }
        history.look();
    }
    for record in (0..history.state.records.len()).step_by(23) {
        let by = if history.state.records[record].managed { 3 } else { 1 };
        history.add(Step::Change { by, record, change: Change::Delete });
    }
    history.look();
    assert_eq!(history.hidden_from(0).len(), hidden.len() * 126);
    history.compare(&[0]);
}

/// With this many passages in sight, vectors go through the sieve. Among hidden ones, some are counted a block at a time
/// and some singly, and in other blocks than when they are alone.
#[test]
fn hidden_documents_change_nothing_that_passes_the_sieve() {
    let mut dice = Dice { dimensions: 72, ..Dice::new(1) };
    let mut history = History::new(vec![Caller::member("ana"), Caller::member("bo")], &mut dice);
    for (at, length) in [900, 700, 6, 600, 1300, 50, 200].into_iter().enumerate() {
        let mut document = dice.content("documents");
        let chunks = (0..length).map(|_| dice.content("documents")["chunks"][0].take());
        document["chunks"] = chunks.collect();
        (document["key"], document["dataset"]) = (format!("k{at}").into(), "default".into());
        document["access"] = if at % 2 == 0 { json!({"readers": ["everyone"]}) } else { json!({}) };
        history.add(Step::Write { by: 1, list: "documents", batch: vec![document] });
    }
    history.look();
    assert_eq!(history.hidden_from(0).len(), 3);
    history.compare(&[0]);
}

/// Some steps, after which the members look around.
struct Act {
    steps: Vec<(Step, Outcome)>,
    end: State,
}

struct History {
    state: State,
    acts: Vec<Act>,
    steps: Vec<(Step, Outcome)>,
    /// For each caller, the records that were its own or in its sight at one of its requests.
    seen: Vec<BTreeSet<usize>>,
    dimensions: usize,
    graph: bool,
    searches: Vec<Value>,
}

impl History {
    fn new(cast: Vec<Caller>, dice: &mut Dice) -> Self {
        let seen = vec![BTreeSet::new(); cast.len()];
        let (state, searches) = (State { cast, ..State::default() }, searches(dice));
        Self {
            state,
            acts: Vec::new(),
            steps: Vec::new(),
            seen,
            dimensions: dice.dimensions,
            graph: dice.graph,
            searches,
        }
    }

    fn add(&mut self, mut step: Step) {
        if let Step::Write { list: "memories", batch, .. } = &mut step {
            batch.iter_mut().for_each(make_turn);
        }
        if let Step::Change { by, record, .. } = step {
            self.see(by, record..record + 1);
        }
        for cited in step.cited() {
            step.caller().into_iter().for_each(|by| self.see(by, cited..cited + 1));
        }
        let outcome = self.state.apply(&step);
        step.caller().into_iter().for_each(|by| self.seen[by].extend(outcome.iter().flatten()));
        if let Step::Write { by, .. } = step {
            // A key leads to its owner's record, even to one that the owner may no longer read.
            let judge = Judge::new(&self.state, by, None);
            let records = self.state.records.iter().enumerate();
            self.seen[by].extend(records.filter(|(_, record)| judge.owns(record)).map(|(number, _)| number));
        }
        self.steps.push((step, outcome));
    }

    fn look(&mut self) {
        (0..self.seen.len()).for_each(|caller| self.see(caller, 0..self.state.records.len()));
        self.acts.push(Act { steps: std::mem::take(&mut self.steps), end: self.state.clone() });
    }

    fn see(&mut self, caller: usize, numbers: std::ops::Range<usize>) {
        let (judge, records) = (Judge::new(&self.state, caller, None), &self.state.records);
        let in_sight = |number: &usize| judge.reads(&records[*number]) || judge.owns(&records[*number]);
        self.seen[caller].extend(numbers.filter(|_| judge.sign_in().is_ok()).filter(in_sight));
    }

    fn hidden_from(&self, member: usize) -> BTreeSet<usize> {
        // What a record that stays was ever built on must stay too.
        let (mut kept, mut before) = (self.seen[member].clone(), 0);
        while before != kept.len() {
            before = kept.len();
            for (step, outcome) in self.acts.iter().flat_map(|act| &act.steps) {
                if outcome.iter().flatten().any(|number| kept.contains(number)) {
                    kept.extend(step.cited());
                }
            }
        }
        (0..self.state.records.len()).filter(|number| !kept.contains(number)).collect()
    }

    fn compare(&self, members: &[usize]) {
        for (member, with) in members.iter().zip(self.play(members, &BTreeSet::new())) {
            let without = self.play(&[*member], &self.hidden_from(*member)).remove(0);
            for (with, without) in with.iter().zip(&without) {
                assert_eq!(with, without, "{:?}", self.state.cast[*member]);
            }
            assert_eq!(with.len(), without.len());
        }
    }

    /// All that each member is told, in a product to which the `omitted` records are never written.
    fn play(&self, members: &[usize], omitted: &BTreeSet<usize>) -> Vec<Vec<String>> {
        let mut stage = Stage::in_memory(&self.state.cast, &format!("embedder = 'byo:{}'", self.dimensions));
        let mut told = vec![Vec::new(); members.len()];
        for act in &self.acts {
            for (step, outcome) in &act.steps {
                match members.iter().position(|member| Some(*member) == step.caller()) {
                    Some(at) => told[at]
                        .extend(stage.play(step, outcome).map(|answer| line(&stage, "a step", answer))),
                    None => leaving_out(omitted, step, outcome)
                        .into_iter()
                        .for_each(|(step, outcome)| _ = stage.play(&step, &outcome)),
                }
            }
            for (member, told) in members.iter().zip(&mut told) {
                told.extend(self.answers(&stage, *member, act.end.records.len()));
                if self.graph {
                    told.extend(graph_answers(&stage, *member, &act.end));
                }
            }
        }
        told
    }

    fn answers(&self, stage: &Stage, member: usize, records: usize) -> Vec<String> {
        let (person, mut told) = (stage.person(member), Vec::new());
        for search in &self.searches {
            told.push(line(stage, &search.to_string(), person.post("/v1/search", search.clone())));
        }
        let (limit, filter) = (2 + records / 20, escaped(r#"{"n": 1}"#));
        let lists = [
            "memories?text=false".into(),
            "documents?key_prefix=k1".into(),
            format!("memories?filter={filter}"),
            "documents?key=k0".into(),
        ];
        for list in lists {
            told.extend(pages(stage, &person, &format!("/v1/{list}&limit={limit}")));
        }
        for record in (0..records).step_by(1 + records / 4) {
            told.push(line(stage, "a read", person.get(&stage.path(record))));
            told.push(line(
                stage,
                "a stale delete",
                person.with_header("if-match", "999").delete(&stage.path(record)),
            ));
        }
        told
    }
}

/// Makes most memories turns of one session, at times that put hidden ones between those that are seen.
fn make_turn(memory: &mut Value) {
    let Some(text) = memory["text"].as_str() else { return };
    let mut rng = fastrand::Rng::with_seed(text.bytes().map(u64::from).sum());
    if rng.u8(..5) > 0 {
        (memory["session"], memory["speaker"]) = ("talk".into(), WORDS[rng.usize(..3)].into());
        memory["occurred_at"] = format!("2099-0{}-1{}T00:00:00Z", rng.u8(1..4), rng.u8(..10)).into();
    }
}

fn pages(stage: &Stage, person: &Person, path: &str) -> Vec<String> {
    let (mut told, mut cursor) = (Vec::new(), Some(String::new()));
    // The path may hold an id, which differs from one play to the next.
    let request = path.rsplit('/').next().unwrap();
    while let Some(after) = cursor {
        let page = person.get(&format!("{path}{after}"));
        cursor = page.body["next_cursor"].as_str().map(|next| format!("&cursor={next}"));
        told.push(line(stage, request, page));
    }
    told
}

fn graph_answers(stage: &Stage, member: usize, state: &State) -> Vec<String> {
    let (person, mut told) = (stage.person(member), Vec::new());
    let of = |list| (0..state.records.len()).filter(move |number| state.records[*number].list == list);
    let mut paths: Vec<_> = ["edges?", "assertions?", "memories?state=stale&", "edges?state=quarantined&"]
        .map(|list| format!("/v1/{list}limit=3"))
        .into();
    for (at, (from, to)) in of("memories").zip(of("memories").rev()).enumerate() {
        let (start, strategy) =
            (stage.path(from), ["latest", "highest_confidence", "confidence_weighted"][at % 3]);
        paths.push(format!("{start}/neighbors?limit=3&{}", ["depth=8", "depth=2&direction=out"][at % 2]));
        paths.push(format!("{start}/assertions?limit=2&strategy={strategy}"));
        told.push(line(stage, "a path", person.get(&format!("{start}/path?to={}", stage.id(to)))));
    }
    paths.extend(of("edges").map(|edge| format!("/v1/edges/{}/assertions?limit=2", stage.id(edge))));
    told.extend(paths.iter().flat_map(|path| pages(stage, &person, path)));
    let expanding = json!({"query": "note red", "limit": 2, "expand": {"depth": 2, "limit": 3}});
    told.push(line(stage, "an expansion", person.post("/v1/search", expanding)));
    let export = person.get("/v1/graph/export").body.to_string();
    told.push((0..state.records.len()).fold(export, |text, at| text.replace(&stage.id(at), &at.to_string())));
    told
}

/// What is left of another caller's step.
fn leaving_out(omitted: &BTreeSet<usize>, step: &Step, outcome: &Outcome) -> Option<(Step, Outcome)> {
    match (step, outcome) {
        _ if omitted.is_empty() => Some((step.clone(), outcome.clone())),
        (_, Err(_)) => None,
        (Step::Change { record, .. }, _) if omitted.contains(record) => None,
        (Step::Write { by, list, batch }, Ok(numbers)) => {
            let kept =
                batch.iter().cloned().zip(numbers.iter().copied()).filter(|(_, at)| !omitted.contains(at));
            let (batch, numbers): (Vec<_>, Vec<_>) = kept.unzip();
            (!batch.is_empty()).then_some((Step::Write { by: *by, list, batch }, Ok(numbers)))
        }
        _ => Some((step.clone(), outcome.clone())),
    }
}

/// Each mode, with limits that cut through ties, with each way of narrowing, and one that is refused.
fn searches(dice: &mut Dice) -> Vec<Value> {
    let mut options =
        vec![json!({"limit": 1}), json!({"limit": 30}), json!({"limit": 3, "filter": {"n": {"$ne": 1}}})];
    if dice.dimensions > 3 {
        options.extend([
            json!({}),
            json!({"limit": 2}),
            json!({"kinds": ["chunk"], "max_tokens": 20}),
            json!({"min_score": 0.5}),
        ]);
    }
    let mut searches = vec![json!({"vector": [1]})];
    for mode in ["keyword", "vector", "hybrid"] {
        for mut search in options.clone() {
            search["query"] = format!("note {} {} in February", dice.word(), dice.pick(WORDS)).into();
            (search["mode"], search["vector"]) = (mode.into(), dice.vector().into());
            searches.push(search);
        }
    }
    searches
}

fn line(stage: &Stage, request: &str, Answer { status, headers, mut body, .. }: Answer) -> String {
    // Two equal failures would prove nothing.
    assert!(status < 500, "{request}: {body}");
    number_ids(stage, &mut body);
    format!("{request}: {status} {:?} {body}", [headers.get("etag"), headers.get("content-length")])
}

/// Ids and cursors are random, so only the record that an id names is compared, and the length of a cursor.
fn number_ids(stage: &Stage, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| number_ids(stage, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match name.as_str() {
            "id" | "document_id" | "from" | "to" | "on" if value.is_string() => {
                *value = stage.number(value).into()
            }
            "derived_from" => *value = items(value).iter().map(|id| stage.number(id)).collect(),
            "next_cursor" => *value = json!(value.as_str().map(str::len)),
            _ => number_ids(stage, value),
        }),
        _ => {}
    }
}
