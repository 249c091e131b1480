//! Sharing with chosen rights and an end.

use serde_json::{Value, json};

use super::{company, readers_among, reads};
use crate::support::World;

fn share(principal: &str, rights: &[&str], until: Option<String>) -> Value {
    json!({"principal": principal, "rights": rights, "until": until})
}

#[test]
fn a_share_gives_its_rights_and_no_others_until_it_ends() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let path = ana.remember(json!({"text": "ledger"}));
    let shares = format!("{path}/shares");
    ana.post(&shares, share("user:bo", &["read", "write"], Some(world.time_in(60)))).ok();
    world.wait(59);
    assert!(reads(&bo, &path));
    assert_eq!(bo.patch(&path, json!({"metadata": {"a": 1}})).ok().get("access"), None);
    bo.delete(&path).refused(403, "delete");
    bo.post(&shares, share("user:cy", &["read"], None)).refused(403, "share");
    bo.patch(&path, json!({"access": {"readers": ["everyone"]}})).refused(403, "share");
    world.wait(1);
    assert!(!reads(&bo, &path));
    bo.patch(&path, json!({"metadata": {"a": 2}})).refused(404, "no such record");

    ana.post(&shares, share("user:bo", &["read"], None)).ok();
    assert!(reads(&bo, &path));
    ana.post(&shares, share("user:bo", &[], None)).ok();
    assert!(!reads(&bo, &path));
    ana.post(&shares, share("user:bo", &["create"], None)).refused(400, "create");
}

#[test]
fn nobody_passes_on_more_than_it_holds_or_lifts_a_deny() {
    let world = World::new();
    let (bo, end) = (world.member("bo"), world.time_in(60));
    let access =
        json!({"deny": ["user:eve"], "shares": [share("user:bo", &["read", "share"], Some(end.clone()))]});
    let path = world.member("ana").remember(json!({"text": "ledger", "access": access}));
    let (shares, access) = (format!("{path}/shares"), format!("{path}/access"));
    bo.post(&shares, share("user:cy", &["write"], Some(end.clone()))).refused(403, "write");
    bo.post(&shares, share("user:bo", &["read"], Some(world.time_in(61)))).refused(403, "longer");
    bo.put(&access, json!({"readers": ["user:cy"]})).refused(403, "longer");
    bo.put(&access, json!({"deny": [], "shares": [share("everyone", &["read"], Some(end))]})).ok();
    assert!(reads(&world.member("cy"), &path) && !reads(&world.member("eve"), &path));
}

#[test]
fn access_from_a_timed_membership_cannot_be_made_to_outlast_it() {
    let world = company(json!({"security_roles": {"lead": {
        "holders": ["user:ana"], "privileges": [{"dataset": "default", "action": "assign", "depth": "basic"}],
    }}}));
    let members = json!([{"principal": "user:bo", "until": world.time_in(60)}]);
    world.admin().put("/v1/groups/on-call", json!({"members": members})).ok();
    let bo = world.member("bo");
    for access in [
        json!({"owner": "group:on-call"}),
        json!({"shares": [share("group:on-call", &["read", "share"], None)]}),
    ] {
        let shares = world.member("ana").remember(json!({"text": "ledger", "access": access})) + "/shares";
        bo.post(&shares, share("user:bo", &["read"], None)).refused(403, "longer");
        bo.post(&shares, share("user:bo", &["read"], Some(world.time_in(61)))).refused(403, "longer");
        bo.post(&shares, share("user:cy", &["read"], Some(world.time_in(60)))).ok();
    }
    // What it holds by other means is not cut short.
    bo.remember(json!({"text": "ledger", "access": {"readers": ["user:cy"]}}));
}

#[test]
fn an_owner_cannot_come_by_assign_through_a_share() {
    let world = World::new();
    let ana = world.member("ana");
    let path = ana.remember(json!({"text": "ledger"}));
    ana.post(&format!("{path}/shares"), share("user:ana", &["assign"], None)).refused(403, "assign");
    ana.put(&format!("{path}/access"), json!({"owner": "user:boss"})).refused(403, "assign");
}

/// A record of Ana's with this access, and Bo, whom a role lets do anything to it but who is not shown its access.
fn in_a_managers_reach(access: Value) -> (World, String) {
    let privileges = ["read", "write", "share", "assign"]
        .map(|action| json!({"dataset": "default", "action": action, "depth": "global"}));
    let world = company(json!({
        "units": {"london": {}}, "security_roles": {"manager": {"holders": ["user:bo"], "privileges": privileges}},
    }));
    let path = world.member("ana").remember(json!({"text": "ledger", "access": access}));
    (world, path)
}

#[test]
fn someone_who_may_also_assign_can_end_a_records_last_share() {
    let (world, path) =
        in_a_managers_reach(json!({"unit": "london", "shares": [share("user:cy", &["read"], None)]}));
    world.member("bo").post(&format!("{path}/shares"), share("user:cy", &[], None)).ok();
    assert!(!reads(&world.member("cy"), &path));
    assert_eq!(world.member("ana").get(&path).ok()["access"]["unit"], "london");
}

#[test]
fn a_patch_leaves_the_parts_of_the_access_that_it_does_not_name() {
    let (world, path) =
        in_a_managers_reach(json!({"readers": ["user:cy"], "shares": [share("user:dee", &["read"], None)]}));
    let after = |access: Value| {
        world.member("bo").patch(&path, json!({"access": access})).ok();
        readers_among(&world, &path, &["cy", "dee"])
    };
    assert_eq!(after(json!({"deny": ["user:eve"]})), ["cy", "dee"]);
    assert_eq!(after(json!({"unit": "london"})), ["cy", "dee"]);
    assert_eq!(after(json!({"readers": null})), ["dee"]);
    assert!(after(json!({"shares": []})).is_empty());
}

#[test]
fn the_rights_to_write_and_to_share_are_no_way_to_take_a_record_from_its_owner() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let path = ana.remember(json!({"text": "ledger", "about": ["user:cy"]}));
    let scratch = bo.write("memories", json!({"text": "scratch"})).ok()["id"].clone();
    ana.post(&format!("{path}/shares"), share("user:bo", &["read", "write", "share"], None)).ok();
    let changes = [
        json!({"expires_at": world.time_in(1)}),
        json!({"about": ["user:bo"]}),
        json!({"about": []}),
        json!({"derived_from": [scratch]}),
    ];
    for change in &changes {
        bo.patch(&path, change.clone()).refused(403, "may not delete");
    }
    bo.put(&format!("{path}/access"), json!({"readers": ["user:bo"], "deny": ["user:ana"]}))
        .refused(403, "assign");
    bo.patch(&path, json!({"text": "reworded", "about": ["user:cy"]})).ok();
    ana.post(&format!("{path}/shares"), share("user:bo", &["read", "write", "delete"], None)).ok();
    changes.into_iter().for_each(|change| _ = bo.patch(&path, change).ok());
}
