//! Agents that act for people.

use serde_json::json;

use super::{company, key, reads};
use crate::support::Identity;

#[test]
fn an_agent_sees_what_both_its_person_and_its_caps_allow() {
    let world = company(json!({
        "labels": {"low": {"cleared": ["user:ana"]}, "high": {"cleared": ["user:ana"]}, "bots": {"cleared": ["user:bot"]}},
        "agents": {"bot": {"datasets": ["wiki"], "labels": ["low", "bots"]}},
    }));
    let (ana, acting) = (world.member("ana"), world.person(Identity::of("ana").agent("bot")));
    for (dataset, access, seen) in [
        ("wiki", json!({"readers": ["user:ana"]}), [true, true]),
        ("wiki", json!({"readers": ["user:ana"], "labels": ["low"]}), [true, true]),
        ("wiki", json!({"readers": ["user:ana"], "labels": ["low", "high"]}), [true, false]),
        ("wiki", json!({"readers": ["user:ana"], "labels": ["bots"]}), [false, false]),
        ("wiki", json!({"readers": ["user:ana"], "deny": ["user:bot"]}), [true, false]),
        ("wiki", json!({"readers": ["user:bot"]}), [false, false]),
        ("mail", json!({"owner": "user:ana"}), [true, false]),
    ] {
        let path = world.curator().remember(json!({"text": "ledger", "dataset": dataset, "access": access}));
        assert_eq!([reads(&ana, &path), reads(&acting, &path)], seen, "{dataset} {access}");
    }
    acting.remember(json!({"text": "x", "dataset": "wiki"}));
    acting.write("memories", json!({"text": "x", "dataset": "mail"})).refused(403, "caps");
    acting
        .write("memories", json!({"text": "x", "dataset": "wiki", "access": {"labels": ["high"]}}))
        .refused(403, "caps");
    world.admin().put("/v1/subjects/bot", json!({"active": false})).ok();
    acting.get("/v1/me").refused(401, "deactivated");
}

#[test]
fn a_read_only_agent_changes_nothing() {
    let world = company(json!({"agents": {"bot": {"read_only": true}}}));
    let path = world.member("ana").remember(json!({"text": "ledger"}));
    let acting = world.person(Identity::of("ana").agent("bot"));
    assert!(reads(&acting, &path));
    acting.write("memories", json!({"text": "x"})).refused(403, "caps");
    acting.patch(&path, json!({"text": "x"})).refused(403, "caps");
    acting.put(&format!("{path}/access"), json!({"readers": ["everyone"]})).refused(403, "caps");
    acting.put(&format!("{path}/access"), json!({"deny": ["user:ana"]})).refused(403, "caps");
    acting.delete(&path).refused(403, "caps");
}

#[test]
fn nobody_lifts_its_own_caps() {
    let world = company(json!({"agents": {"bot": {"datasets": ["wiki"]}}}));
    world
        .person(Identity::of("root").role("admin").agent("bot"))
        .delete("/v1/agents/bot")
        .refused(403, "admin");
    world.person(Identity::of("bot").role("admin")).delete("/v1/agents/bot").refused(403, "caps");
    world.admin().put("/v1/aliases/twin", json!({"same_as": "bot"})).ok();
    world.person(Identity::of("twin").role("admin")).delete("/v1/aliases/twin").refused(403, "caps");
    let capped = key(&world, "k", json!({"subject": "app", "roles": ["admin"], "caps": {"datasets": []}}));
    capped.post("/v1/keys/free", json!({"subject": "app"})).refused(403, "caps");
    capped.get("/v1/reports/oversharing").refused(403, "caps");
    capped.put("/v1/groups/hr", json!({})).ok();
}
