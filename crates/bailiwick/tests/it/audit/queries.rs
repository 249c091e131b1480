//! `GET /v1/audit`.

use std::sync::Arc;

use bailiwick_model::{ManualClock, Name, Time};
use bailiwick_token::Claims;
use serde_json::json;

use super::{column, id_in, request_id};
use crate::support::{Identity, World};

#[test]
fn events_of_any_process_are_found_at_once_oldest_first_and_by_name() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(ManualClock::default()));
    let [one, two] = [(); 2].map(|()| World::on_disk(folder.path(), "embedder = 'none'", clock.clone()));
    let path = one.member("ana").file(json!({"key": "plan", "text": "the plan", "revision": "42"}));
    one.wait(1);
    let denied = two.member("bo").get(&path);
    one.wait(1);
    let (middle, hits) =
        (one.time_in(0), one.person(Identity::of("ana").agent("bot")).search(json!({"query": "plan"})));
    one.wait(1);
    two.member("ana").put(&format!("{path}/access"), json!({"readers": ["user:bo"]})).ok();
    one.wait(1);

    let (auditor, id, chunk) = (one.auditor(), id_in(&path), hits[0]["id"].as_str().unwrap());
    let all = auditor.list(&format!("/v1/audit?limit=1&record={id}"));
    assert_eq!(column(&all, "action"), json!(["write", "read", "search", "change_access"]));
    assert_eq!(column(&all, "subject"), json!(["user:ana", "user:bo", "user:ana", "user:ana"]));
    assert_eq!((&all[2]["agent"], &all[2]["records"][0]["revision"]), (&json!("user:bot"), &json!("42")));
    assert_eq!(all[3]["records"][0]["granted"], json!(["user:bo"]));
    for (query, expected) in [
        (format!("request_id={}", request_id(&denied)), json!(["read"])),
        (format!("record={chunk}"), json!(["search"])),
        ("subject=bo".into(), json!(["read"])),
        ("subject=user:ana&action=write".into(), json!(["write"])),
        (format!("subject=ana&since={middle}"), json!(["search", "change_access"])),
        (format!("until={middle}"), json!(["write", "read"])),
        ("outcome=denied".into(), json!(["read"])),
        ("action=search".into(), json!(["search"])),
        ("involving=bot".into(), json!(["search"])),
        ("subject=bot".into(), json!([])),
        ("subject=nobody".into(), json!([])),
        ("request_id=x&record=y".into(), json!([])),
    ] {
        assert_eq!(column(&auditor.list(&format!("/v1/audit?{query}")), "action"), expected, "{query}");
    }
    for (query, naming) in [
        ("action=steal", "action"),
        ("since=today", "since"),
        ("cursor=x", "cursor"),
        ("subject=", "subject"),
    ] {
        auditor.get(&format!("/v1/audit?{query}")).refused(400, naming);
    }
    assert_eq!(auditor.get("/v1/audit/verification").ok()["valid"], true);
}

#[test]
fn paging_ends_though_each_page_leaves_an_event() {
    let world = World::new();
    (0..3).for_each(|_| _ = world.member("ana").get("/v1/me").ok());
    let (mut path, mut pages) = ("/v1/audit?limit=1".to_owned(), 1);
    while let Some(cursor) = world.auditor().get(&path).ok()["next_cursor"].as_str() {
        (path, pages) = (format!("/v1/audit?limit=1&cursor={cursor}"), pages + 1);
        assert!(pages <= 4);
        world.wait(1);
    }
    assert_eq!(pages, 4);
}

#[test]
fn an_erased_subject_is_only_a_pseudonym() {
    let world = World::new();
    let (auditor, ana) = (world.auditor(), world.member("canary"));
    let written = ana.write("memories", json!({"text": "mine", "vector": [1, 2, 3]}));
    let who = || auditor.list(&format!("/v1/audit?request_id={}", request_id(&written)))[0]["subject"].take();
    assert_eq!(who(), "user:canary");
    world.admin().post("/v1/erasures", json!({"subject": "user:canary"})).ok();
    assert_eq!(ana.send("POST", "/v1/search", "{").status, 400);
    let pseudonym = who().as_str().unwrap().to_owned();
    assert!(pseudonym.starts_with("pseudonym:"));
    assert_eq!(auditor.list("/v1/audit?subject=canary").len(), 0);
    assert_eq!(auditor.list(&format!("/v1/audit?subject={pseudonym}")).len(), 1);
    assert!(!auditor.get("/v1/audit").ok().to_string().contains("canary"));
    assert_eq!(auditor.get("/v1/audit/verification").ok()["valid"], true);
}

#[test]
fn the_operator_is_no_user_of_that_name() {
    let world = World::new();
    let claims = Claims::custodian(Name::literal("acme"), world.service.now(), Time::NEVER);
    world.bearing(&world.service.issue_token(claims).unwrap()).get("/v1/quarantine").ok();
    let user = world.member("operator");
    let source = user.remember(json!({"text": "a", "vector": [1, 2, 3]}));
    user.remember(json!({"text": "b", "vector": [1, 2, 3], "derived_from": [id_in(&source)]}));
    user.delete(&source).ok();
    let actions = |subject| column(&world.auditor().list(&format!("/v1/audit?subject={subject}")), "action");
    assert_eq!(actions("operator"), json!(["write", "write", "delete"]));
    assert_eq!(actions("role:operator"), json!(["delete_derived", "list_pending"]));
}

#[test]
fn requests_that_are_turned_away_leave_events_but_cannot_flood_the_trail() {
    let world = World::new();
    let (ana, auditor) = (world.member("ana"), world.auditor());
    for refused in [
        ana.send("POST", "/v1/search", "{canary"),
        ana.get("/v1/me?canary=1"),
        ana.get("/v1/memories?limit=canary"),
    ] {
        let items = auditor.list(&format!("/v1/audit?request_id={}", request_id(&refused)));
        assert_eq!(
            (column(&items, "subject"), column(&items, "error")),
            (json!(["user:ana"]), json!(["invalid"]))
        );
    }
    (0..197).for_each(|_| assert_eq!(ana.send("POST", "/v1/search", "{").status, 400));
    world.wait(60);
    world.service.keep_trails();
    let items = auditor.list("/v1/audit?subject=ana");
    assert_eq!((items.len(), &items[60]["repeats"]), (61, &json!(140)));
    assert!(!serde_json::to_string(&world.events()).unwrap().contains("canary"));

    let world = World::with("embedder = 'none'\n[limits]\nrequests_per_second = 2");
    let ana = world.member("ana");
    let refused = std::iter::repeat_with(|| ana.get("/v1/me")).find(|answer| answer.status == 429).unwrap();
    let items = world.auditor().list(&format!("/v1/audit?request_id={}", request_id(&refused)));
    assert_eq!(
        (column(&items, "outcome"), column(&items, "error")),
        (json!(["denied"]), json!(["rate_limited"]))
    );
}
