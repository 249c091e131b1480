use bailiwick_audit::Action;
use serde_json::{Value, json};

use super::{column, everyone, id, node};
use crate::support::{Person, World};

fn derive(writer: &Person, text: &str, sources: &[&str]) -> String {
    writer.remember(
        json!({"key": text, "text": format!("note {text}"), "derived_from": sources, "access": everyone()}),
    )
}

fn notes(reader: &Person) -> Vec<String> {
    let mut found = reader.finds("note");
    found.sort();
    found
}

/// How many records have followed their sources out of the store.
fn followed(world: &World) -> usize {
    world
        .events()
        .iter()
        .filter(|event| event.action == Action::DeleteDerived)
        .map(|event| event.records.len())
        .sum()
}

#[test]
fn revoking_a_document_hides_its_summaries_and_restoring_it_brings_them_back() {
    let world = World::new();
    let (sync, ana, bo) = (world.curator(), world.member("ana"), world.member("bo"));
    let document = sync.file(json!({"key": "plan", "text": "the plan", "access": everyone()}));
    let first = derive(&ana, "one", &[id(&document)]);
    let second = derive(&bo, "two", &[id(&first)]);
    assert_eq!(bo.get(&second).ok()["derived_from"], json!([id(&first)]));
    let seen =
        || (notes(&bo).len(), bo.list("/v1/memories").len(), bo.get(&first).status, bo.get(&second).status);
    assert_eq!(seen(), (2, 2, 200, 200));
    sync.put(&format!("{document}/access"), json!({"readers": ["user:ana"]})).ok();
    assert_eq!((seen(), notes(&ana).len()), ((0, 0, 404, 404), 2));
    let explained = world.admin().post("/v1/explain", json!({"record": id(&second), "subject": "bo"})).ok();
    assert_eq!(explained["decided_by"], "source");
    sync.put(&format!("{document}/access"), everyone()).ok();
    assert_eq!(seen(), (2, 2, 200, 200));
    sync.delete(&document).ok();
    assert_eq!((seen(), bo.delete(&second).status, followed(&world)), ((0, 0, 404, 404), 404, 2));
}

#[test]
fn only_what_came_from_changed_text_turns_stale_until_it_is_rewritten() {
    let ana = World::new().member("ana");
    let revise =
        |second: &str| ana.file(json!({"key": "d", "chunks": [{"text": "alpha"}, {"text": second}]}));
    let document = revise("beta");
    let chunk = |word: &str| ana.search(json!({"query": word}))[0]["id"].as_str().unwrap().to_owned();
    let (_, of_beta) = (derive(&ana, "alpha", &[&chunk("alpha")]), derive(&ana, "b", &[&chunk("beta")]));
    let of_whole = derive(&ana, "whole", &[id(&document)]);
    let further = derive(&ana, "further", &[id(&of_whole)]);
    ana.patch(&document, json!({"metadata": {"seen": true}, "title": "New"})).ok();
    assert_eq!(notes(&ana).len(), 4);

    revise("gamma");
    let stale = || Value::from(ana.list("/v1/memories?state=stale"));
    assert_eq!((notes(&ana), ana.get(&of_beta).status), (vec!["note alpha".into()], 404));
    assert_eq!(
        (column(&stale(), "key"), column(&stale(), "text")),
        (vec![json!("b"), json!("whole"), json!("further")], vec![Value::Null; 3])
    );
    assert!(ana.patch(&of_whole, json!({"metadata": {"a": 1}})).ok().get("text").is_none());
    assert_eq!(ana.get(&of_whole).status, 404);
    // Rewriting does not help while its source is still stale, and the answer does not pretend so.
    assert!(ana.patch(&further, json!({"text": "note further"})).ok().get("text").is_none());

    assert_eq!(ana.write("memories", json!({"key": "b", "text": "note b"})).ok()["status"], "stored");
    assert_eq!(ana.get(&of_beta).ok()["derived_from"], json!([id(&document)]));
    assert_eq!(ana.patch(&of_whole, json!({"text": "note whole 2"})).ok()["text"], "note whole 2");
    assert_eq!(column(&stale(), "key"), ["further"]);
}

#[test]
fn a_batch_that_rewrites_a_source_and_then_its_summary_leaves_nothing_stale() {
    let ana = World::new().member("ana");
    derive(&ana, "summary", &[&node(&ana, "fact")]);
    let memories = json!([{"key": "fact", "text": "new fact"}, {"key": "summary", "text": "note summary"}]);
    ana.post("/v1/memories", json!({"memories": memories})).ok();
    assert_eq!(notes(&ana), ["note summary"]);
}

#[test]
fn cycles_are_refused_also_within_one_batch() {
    let ana = World::new().member("ana");
    let [a, x, y] = ["a", "x", "y"].map(|text| node(&ana, text));
    let b = derive(&ana, "b", &[&a]);
    let c = derive(&ana, "c", &[id(&b)]);
    for source in [&*a, id(&b), id(&c)] {
        ana.patch(&format!("/v1/memories/{a}"), json!({"derived_from": [source]}))
            .refused(400, "derived_from");
    }
    let ring = [("x", &y), ("y", &x)]
        .map(|(key, source)| json!({"key": key, "text": key, "derived_from": [source]}));
    ana.post("/v1/memories", json!({"memories": ring})).refused(400, "derive from itself");
    ana.patch(&c, json!({"derived_from": [a, id(&b), x]})).ok();
}

#[test]
fn a_source_must_be_readable_and_only_its_keeper_drops_one() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let secret = ana.remember(json!({"text": "secret"}));
    let attempt = |source: &str| {
        let answer = bo.write("memories", json!({"text": "t", "derived_from": [source]}));
        (answer.status, answer.body)
    };
    let source = node(&ana, "source");
    assert_eq!(attempt(id(&secret)).0, 404);
    assert_eq!(attempt(id(&secret)), attempt(&"f".repeat(32)));
    assert_eq!(attempt(id(&secret)), attempt(&format!("{source}-{}", "0".repeat(16))));

    let summary = derive(&ana, "summary", &[&source]);
    ana.post(&format!("{summary}/shares"), json!({"principal": "user:bo", "rights": ["write"]})).ok();
    bo.patch(&summary, json!({"derived_from": null})).refused(403, "drop a source");
    ana.patch(&summary, json!({"derived_from": null})).ok();
    ana.delete(&format!("/v1/memories/{source}")).ok();
    assert_eq!(notes(&bo), ["note summary"]);
}

#[test]
fn what_derives_from_the_global_corpus_follows_it_too() {
    let world = World::new();
    let (operator, ana) = (world.operator(), world.member("ana"));
    let publish = |text: &str| operator.file(json!({"key": "law", "text": text, "access": everyone()}));
    let law = publish("first");
    let summary = derive(&ana, "one", &[id(&law)]);
    derive(&ana, "two", &[id(&summary)]);
    let seen = || (notes(&ana).len(), ana.list("/v1/memories").len(), ana.get(&summary).status);
    assert_eq!(seen(), (2, 2, 200));
    operator.put(&format!("{law}/access"), json!({})).ok();
    assert_eq!(seen(), (0, 0, 404));
    publish("second");
    assert_eq!((seen(), ana.list("/v1/memories?state=stale").len()), ((0, 0, 404), 2));
    derive(&ana, "one", &[id(&law)]);
    assert_eq!(seen(), (2, 2, 200));
    operator.delete(&law).ok();
    assert_eq!((seen(), ana.delete(&summary).status), ((0, 0, 404), 404));
    world.service.keep_up();
    assert_eq!(followed(&world), 2);
}

#[test]
fn an_expired_source_takes_its_dependants_with_it_and_its_key_starts_afresh() {
    let world = World::new();
    let ana = world.member("ana");
    let source = ana.remember(json!({"key": "k", "text": "brief", "expires_at": world.time_in(60)}));
    derive(&ana, "one", &[id(&source)]);
    assert_eq!(notes(&ana).len(), 1);
    world.wait(60);
    assert_eq!(notes(&ana).len(), 0);
    ana.remember(json!({"key": "k", "text": "brief"}));
    assert_eq!((notes(&ana).len(), followed(&world)), (0, 1));
}

#[test]
fn lineage_survives_the_tidying_of_the_index() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let churn = |round: usize| {
        let memories: Vec<_> =
            (0..100).map(|at| json!({"key": format!("k{at}"), "text": format!("filler {round}")})).collect();
        ana.post("/v1/memories", json!({"memories": memories})).ok();
    };
    let doomed = node(&ana, "doomed");
    // The source is younger than its dependant, so that loading meets them out of order.
    let (early, late) = (derive(&ana, "early", &[]), node(&ana, "late"));
    ana.patch(&early, json!({"derived_from": [late]})).ok();
    ana.delete(&format!("/v1/memories/{doomed}")).ok();
    (0..4).for_each(churn);
    assert_eq!(notes(&bo).len(), 1);
    ana.put(&format!("/v1/memories/{late}/access"), json!({})).ok();
    assert_eq!((notes(&bo).len(), notes(&ana).len()), (0, 1));
}

#[test]
fn a_write_by_key_does_not_inherit_a_source_that_expired_further_up() {
    for writer in [World::curator, World::operator] {
        let world = World::new();
        let (writer, ana) = (writer(&world), world.member("ana"));
        let source =
            writer.remember(json!({"text": "brief", "expires_at": world.time_in(60), "access": everyone()}));
        let far = derive(&ana, "far", &[id(&derive(&ana, "near", &[id(&source)]))]);
        writer.put(&format!("{source}/access"), json!({})).ok();
        // A new group gives her a new view, which never had the source and so does not lapse with it.
        world.admin().put("/v1/groups/new", json!({"members": ["user:ana"]})).ok();
        assert_eq!(ana.get(&far).status, 404);
        world.wait(60);
        assert_ne!(ana.remember(json!({"key": "far", "text": "note far"})), far);
        assert_eq!(notes(&ana), ["note far"]);
    }
}

#[test]
fn a_curator_finds_the_stale_records_that_it_cannot_read() {
    let sync = World::new().curator();
    let revise = |text: &str| sync.file(json!({"key": "d", "text": text}));
    let document = revise("first");
    sync.remember(json!({"key": "s", "text": "s", "derived_from": [id(&document)], "access": {}}));
    revise("second");
    assert_eq!(column(&sync.list("/v1/memories?state=stale").into(), "key"), ["s"]);
}

/// Requests run on the caller's thread, whose stack here has about 100 bytes for each link.
#[test]
fn a_chain_ten_thousand_deep_needs_no_recursion() {
    const DEPTH: usize = 10_000;
    let world = World::with("embedder = 'none'");
    let test = move || {
        let (ana, bo) = (world.member("ana"), world.member("bo"));
        let write = |memories: Vec<Value>| {
            column(&ana.post("/v1/memories", json!({"memories": memories})).ok()["memories"], "id")
        };
        let link = |at: usize| json!({"key": at.to_string(), "text": "x", "access": everyone()});
        let ids = write((0..DEPTH).map(link).collect());
        write(
            (1..DEPTH)
                .map(|at| json!({"key": at.to_string(), "text": "x", "derived_from": [ids[at - 1]]}))
                .collect(),
        );
        let [root, tip] = [0, DEPTH - 1].map(|at| format!("/v1/memories/{}", ids[at].as_str().unwrap()));
        for (access, status) in [(json!({}), 404), (everyone(), 200)] {
            ana.put(&format!("{root}/access"), access).ok();
            assert_eq!(bo.get(&tip).status, status);
        }
        ana.patch(&root, json!({"derived_from": [id(&tip)]})).refused(400, "derive from itself");
        ana.patch(&root, json!({"text": "y"})).ok();
        assert_eq!(
            ana.get(&format!("/v1/memories?state=stale&key={}", DEPTH - 1)).ok()["items"][0]["id"],
            id(&tip)
        );
        ana.delete(&root).ok();
        assert_eq!(followed(&world), DEPTH - 1);
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}
