//! Why someone can or cannot read a record, and what no answer may give away.

use serde_json::{Value, json};

use super::{company, explain, id, managed};
use crate::support::{Identity, World};

/// Whether it is allowed, the clause that decided, and what matched in that clause.
fn gist(explanation: Value) -> Value {
    let mut clauses = explanation["clauses"].as_array().unwrap().iter();
    let decisive = clauses.rfind(|one| one["clause"] == explanation["decided_by"]);
    json!([explanation["allowed"], explanation["decided_by"], decisive.map(|one| &one["matched"])])
}

#[test]
fn it_names_the_clause_and_what_matched() {
    let world = company(json!({
        "units": {"emea": {}, "uk": {"parent": "emea"}},
        "subjects": {"ana": {"unit": "emea"}},
        "groups": {"staff": {"members": ["group:hr", "group:staff"]}, "hr": {"members": ["user:ana"]}},
        "labels": {"pay": {"cleared": ["user:ana"]}, "law": {}},
        "agents": {"bot": {"datasets": ["wiki"]}},
        "security_roles": {"boss": {"holders": ["group:hr"], "privileges": [
            {"dataset": "default", "action": "read", "depth": "local"},
            {"dataset": "default", "action": "read", "depth": "deep"},
            {"dataset": "default", "action": "write", "depth": "global"},
            {"dataset": "other", "action": "read", "depth": "global"},
        ]}},
    }));
    let (ana, all) = (json!({"subject": "ana"}), json!({"readers": ["everyone"]}));
    let chain = json!([{"principal": ["user:ana", "group:hr", "group:staff"]}]);
    let role =
        json!([{"role": {"name": "boss", "depth": "deep", "unit": "emea", "via": ["user:ana", "group:hr"]}}]);
    let shares = json!([{"principal": "group:staff", "rights": ["read"]}, {"principal": "user:ana", "rights": ["read"], "until": world.time_in(0)}]);
    for (access, question, expected) in [
        (json!({"owner": "user:ana"}), &ana, json!([true, "owner", [{"principal": ["user:ana"]}]])),
        (json!({"readers": ["group:staff", "user:bo"]}), &ana, json!([true, "reader", chain])),
        (json!({"shares": shares}), &ana, json!([true, "share", chain])),
        (json!({"unit": "uk"}), &ana, json!([true, "security_role", role])),
        (
            json!({"owner": "user:ana", "deny": ["group:staff", "user:bo"]}),
            &ana,
            json!([false, "deny", chain]),
        ),
        (
            json!({"owner": "user:ana", "labels": ["pay", "law"]}),
            &ana,
            json!([false, "labels", [{"label": "law"}]]),
        ),
        (json!({"readers": ["user:bo"]}), &ana, json!([false, "no_grant", null])),
        (all.clone(), &json!({"subject": "ana", "guest": true}), json!([false, "no_grant", null])),
        (
            all,
            &json!({"subject": "ana", "agent": "bot"}),
            json!([false, "agent_caps", [{"dataset": "default"}]]),
        ),
        (
            json!({"readers": ["group:staff"]}),
            &json!({"subject": "bo", "groups": ["hr"]}),
            json!([true, "reader", [{"principal": ["group:hr", "group:staff"]}]]),
        ),
        (
            json!({"readers": ["role:nurse"]}),
            &json!({"subject": "bo", "roles": ["nurse"]}),
            json!([true, "reader", [{"principal": ["role:nurse"]}]]),
        ),
    ] {
        assert_eq!(
            gist(explain(&world, &managed(&world, access.clone()), question.clone())),
            expected,
            "{access}"
        );
    }

    let path = managed(&world, json!({"owner": "user:ana", "deny": ["group:staff"]}));
    world.admin().delete("/v1/groups/hr").ok();
    let explanation = explain(&world, &path, ana);
    let clauses = explanation["clauses"].as_array().unwrap().iter();
    let holding: Vec<_> = clauses.filter(|one| one["holds"] == true).map(|one| &one["clause"]).collect();
    assert_eq!(holding, ["live", "fleet", "labels", "role_secured", "owner"]);
    assert_eq!(gist(explanation), json!([false, "deny", chain]));
}

#[test]
fn having_no_standing_is_an_answer() {
    let world = company(
        json!({"subjects": {"gone": {"active": false}}, "fleets": {"red": {"members": ["user:ana"]}}}),
    );
    let path = world
        .person(Identity::of("ana").fleet("red"))
        .remember(json!({"text": "x", "expires_at": world.time_in(5)}));
    let ask = |question| gist(explain(&world, &path, question));
    assert_eq!(ask(json!({"subject": "gone"})), json!([false, "deactivated", null]));
    assert_eq!(ask(json!({"subject": "bo", "fleet": "red"})), json!([false, "fleet_membership", null]));
    assert_eq!(ask(json!({"subject": "ana"})), json!([false, "fleet", [{"fleet": "red"}]]));
    assert_eq!(ask(json!({"subject": "ana", "fleet": "red"}))[1], "owner");
    world.wait(5);
    assert_eq!(ask(json!({"subject": "ana", "fleet": "red"})), json!([false, "live", []]));
}

#[test]
fn a_change_needs_the_record_to_be_found_first() {
    let world = company(json!({"labels": {"law": {}}}));
    let hidden = world.member("ana").remember(json!({"text": "x", "access": {"labels": ["law"]}}));
    let ask = |path: &str, question| gist(explain(&world, path, question))[1].clone();
    assert_eq!(ask(&hidden, json!({"subject": "ana", "action": "write"})), "labels");
    assert_eq!(ask(&hidden, json!({"subject": "ana", "action": "delete"})), "owner");
    let question = json!({"subject": "sync", "roles": ["curator"], "action": "write"});
    assert_eq!(ask(&managed(&world, json!({})), question), "curator");
    let create = json!({"record": id(&hidden), "subject": "ana", "action": "create"});
    world.admin().post("/v1/explain", create).refused(400, "action");
}

#[test]
fn it_takes_a_chunks_id_and_global_records_that_could_be_shown() {
    let world = World::new();
    let ask = |id: &str| world.admin().post("/v1/explain", json!({"record": id, "subject": "ana"}));
    let path = world
        .operator()
        .file(json!({"key": "k", "text": "atlas", "access": {"readers": ["everyone", "user:far"]}}));
    let chunk = world.member("ana").search(json!({"query": "atlas"}))[0]["id"].as_str().unwrap().to_owned();
    let answer = ask(&chunk).ok();
    assert_eq!(
        json!([answer["decided_by"], answer["record"]["id"], answer["record"]["global"]]),
        json!(["reader", id(&path), true])
    );
    assert_eq!(explain(&world, &path, json!({"subject": "ana", "action": "write"}))["decided_by"], "tenant");
    let readers = world.admin().get(&format!("/v1/records/{chunk}/readers")).ok();
    assert!(!format!("{answer}{readers}").contains("far"));

    let unshared = world.operator().remember(json!({"text": "x"}));
    let foreign = world.person(Identity::of("ana").tenant("globex")).remember(json!({"text": "x"}));
    for missing in [id(&unshared), id(&foreign), &format!("{}-{:016x}", id(&path), 7), "nonsense"] {
        ask(missing).refused(404, "no such record");
    }
}

#[test]
fn answers_show_no_content_and_only_to_admins() {
    let world = World::new();
    let access = json!({"readers": ["everyone"]});
    let memory = json!({"key": "hush", "text": "hush", "speaker": "hush", "metadata": {"a": "hush"}, "fields": {"a": "hush"}, "access": access});
    let document =
        json!({"key": "handbook", "text": "hush", "title": "hush", "uri": "hush", "access": access});
    let ask = |person: &crate::support::Person, id: &str| {
        [
            person.post("/v1/explain", json!({"record": id, "subject": "ana"})),
            person.get(&format!("/v1/records/{id}/readers")),
            person.get("/v1/reports/oversharing"),
        ]
    };
    let (own, filed) = (world.member("ana").remember(memory), world.curator().file(document));
    for (path, shows_key) in [(&own, false), (&filed, true)] {
        for answer in ask(&world.admin(), id(path)).map(|answer| answer.ok().to_string()) {
            assert!(!answer.contains("hush") && answer.contains(id(path)), "{answer}");
            assert!(!shows_key || answer.contains("handbook"));
        }
    }
    let roles = ["curator", "auditor", "reviewer", "delegate"].map(|role| Identity::of("ana").role(role));
    for identity in
        roles.into_iter().chain([Identity::of("ana"), Identity::of("root").role("admin").agent("bot")])
    {
        let person = world.person(identity);
        for (there, missing) in ask(&person, id(&own)).into_iter().zip(ask(&person, &"0".repeat(32))) {
            assert_eq!(there.body, missing.body);
            there.refused(403, "admin");
        }
        person.put("/v1/aliases/a?dry_run=true", json!({"same_as": "ana"})).refused(403, "admin");
    }
}
