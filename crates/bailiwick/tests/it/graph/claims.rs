use serde_json::{Value, json};

use super::{column, everyone, link, node};
use crate::support::{Person, World};

pub fn claim(writer: &Person, on: &str, value: &str, confidence: f64, more: Value) -> String {
    let mut claim = json!({"on": on, "predicate": "city", "value": value, "confidence": confidence, "access": everyone()});
    claim.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("/v1/assertions/{}", writer.write("assertions", claim).ok()["id"].as_str().unwrap())
}

pub fn resolved(reader: &Person, on: &str, query: &str) -> Value {
    let found = reader.get(&format!("/v1/memories/{on}/assertions?{query}")).ok();
    json!([column(&found["items"], "value"), column(&found["overruled"], "value")])
}

#[test]
fn each_strategy_orders_the_claims_that_hold_at_a_time() {
    let ana = World::new().member("ana");
    let on = node(&ana, "Kim");
    claim(&ana, &on, "Oslo", 0.9, json!({"valid_from": "2001-01-01T00:00:00Z"}));
    claim(&ana, &on, "Rome", 0.5, json!({"valid_from": "2003-01-01T00:00:00Z"}));
    claim(
        &ana,
        &on,
        "Bern",
        0.7,
        json!({"valid_from": "2003-01-01T00:00:00Z", "valid_to": "2005-01-01T00:00:00Z"}),
    );
    claim(&ana, &on, "tall", 0.1, json!({"predicate": "height"}));
    let city = |query: &str| resolved(&ana, &on, &format!("predicate=city&{query}"));
    assert_eq!(city("strategy=latest"), json!([["Rome"], ["Oslo"]]));
    assert_eq!(city("as_of=2003-01-01T00:00:00Z"), json!([["Bern"], ["Rome", "Oslo"]]));
    assert_eq!(city("as_of=2005-01-01T00:00:00Z"), json!([["Rome"], ["Oslo"]]));
    assert_eq!(city("as_of=2000-01-01T00:00:00Z"), json!([[], []]));
    assert_eq!(city("strategy=highest_confidence"), json!([["Oslo"], ["Rome"]]));
    assert_eq!(
        city("strategy=confidence_weighted&as_of=2004-01-01T00:00:00Z"),
        json!([["Oslo", "Bern", "Rome"], []])
    );
    assert_eq!(resolved(&ana, &on, ""), json!([["tall", "Rome"], ["Oslo"]]));
    assert_eq!(resolved(&ana, &on, "strategy=confidence_weighted"), json!([["Oslo", "Rome", "tall"], []]));
    let cursor = ana.get(&format!("/v1/memories/{on}/assertions?limit=2")).ok()["next_cursor"].clone();
    assert_eq!(resolved(&ana, &on, &format!("cursor={}", cursor.as_str().unwrap())), json!([[], ["Oslo"]]));
}

#[test]
fn a_tie_goes_to_the_greater_id_and_a_hidden_claim_overrules_nothing() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let on = node(&ana, "Kim");
    let mut tied: Vec<_> =
        ["a", "b", "c", "d"].map(|value| (claim(&ana, &on, value, 0.5, json!({})), value)).into();
    tied.sort();
    claim(&ana, &on, "private", 1.0, json!({"access": null}));
    for strategy in ["strategy=latest", "strategy=highest_confidence"] {
        assert_eq!(resolved(&bo, &on, strategy), json!([[tied[3].1], [tied[2].1, tied[1].1, tied[0].1]]));
        assert_eq!(resolved(&ana, &on, strategy)[0], json!(["private"]));
    }
}

#[test]
fn rescoring_keeps_history_and_retracting_keeps_the_claim() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let on = node(&ana, "Kim");
    let (oslo, _) = (claim(&ana, &on, "Oslo", 0.4, json!({})), claim(&bo, &on, "Rome", 0.6, json!({})));
    let best = || resolved(&bo, &on, "strategy=highest_confidence");
    bo.put(&format!("{oslo}/confidence"), json!({"confidence": 0})).refused(403, "write");
    let rescored = ana.put(&format!("{oslo}/confidence"), json!({"confidence": 0.8})).ok();
    assert_eq!(
        rescored["history"],
        json!([{"from": 0.4, "to": 0.8, "by": "user:ana", "at": world.time_in(0)}])
    );
    assert_eq!(best(), json!([["Oslo"], ["Rome"]]));
    bo.send("POST", &format!("{oslo}/retract"), "").refused(403, "write");
    ana.send("POST", &format!("{oslo}/retract"), "").ok();
    assert_eq!(best(), json!([["Rome"], []]));
    assert_eq!(bo.get(&oslo).ok()["retracted_at"], world.time_in(0));
    ana.put(&format!("{oslo}/confidence"), json!({"confidence": 1})).refused(409, "retracted");
}

#[test]
fn a_cap_and_reliability_weights_stop_a_writer_from_winning_by_certainty() {
    let world = World::new();
    let (ana, eve) = (world.member("ana"), world.member("eve"));
    let on = node(&ana, "Kim");
    claim(&eve, &on, "Atlantis", 1.0, json!({}));
    world.wait(1);
    claim(&ana, &on, "Oslo", 0.8, json!({}));
    let best = |reliability| {
        world.admin().put("/v1/settings", json!({"reliability": reliability})).ok();
        let found = ana.get(&format!("/v1/memories/{on}/assertions?strategy=highest_confidence")).ok();
        json!([found["items"][0]["value"], found["items"][0]["effective_confidence"]])
    };
    assert_eq!(best(json!({})), json!(["Atlantis", 1.0]));
    assert_eq!(best(json!({"max_confidence": 0.75})), json!(["Oslo", 0.75]));
    assert_eq!(best(json!({"subjects": {"eve": 0.5}})), json!(["Oslo", 0.8]));
    assert_eq!(best(json!({"pipelines": {"api": 0.5}})), json!(["Atlantis", 0.5]));
}

#[test]
fn claims_are_checked_and_go_with_the_edge_that_they_are_on() {
    let ana = World::new().member("ana");
    let (a, b) = (node(&ana, "a"), node(&ana, "b"));
    let edge = link(&ana, &a, "r", &b);
    let attempt = |more: Value| {
        let mut claim = json!({"on": edge, "predicate": "p", "value": {"n": [1]}, "confidence": 1});
        claim.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        ana.write("assertions", claim)
    };
    attempt(json!({"confidence": 1.01})).refused(400, "assertions[0].confidence");
    attempt(json!({"confidence": -0.1})).refused(400, "assertions[0].confidence");
    attempt(json!({"valid_from": "2002-01-01T00:00:00Z", "valid_to": "2001-01-01T00:00:00Z"}))
        .refused(400, "valid_to");
    attempt(json!({"on": "0".repeat(32)})).refused(404, "assertions[0].on");
    attempt(json!({})).ok();
    assert_eq!(ana.get(&format!("/v1/edges/{edge}/assertions")).ok()["items"][0]["value"], json!({"n": [1]}));
    ana.delete(&format!("/v1/memories/{a}")).ok();
    assert_eq!(ana.list("/v1/assertions").len(), 0);
}
