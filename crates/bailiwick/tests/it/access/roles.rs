//! Business units, teams and security roles.

use serde_json::{Value, json};

use super::{company, explain, readers_among, reads};
use crate::support::{Identity, Person, World};

const DEPTHS: [&str; 4] = ["basic", "local", "deep", "global"];
/// Ana, who is in `emea`, and one owner for each further depth that it takes to reach from her.
const OWNERS: [&str; 5] = ["ana", "peer", "below", "beside", "above"];

fn firm() -> World {
    company(json!({
        "units": {"hq": {}, "emea": {"parent": "hq"}, "uk": {"parent": "emea"}, "london": {"parent": "uk"}, "apac": {"parent": "hq"}},
        "subjects": {
            "ana": {"unit": "emea"}, "peer": {"unit": "emea"}, "below": {"unit": "london"},
            "beside": {"unit": "apac"}, "above": {"unit": "hq"},
        },
    }))
}

fn reaches(depth: &str) -> [bool; 5] {
    let depth = DEPTHS.iter().position(|one| *one == depth).unwrap();
    [0, 1, 2, 3, 3].map(|needed| needed <= depth)
}

fn grant(action: &str, depth: &str) -> Value {
    json!({"dataset": "deals", "action": action, "depth": depth})
}

fn put_role(world: &World, holder: &str, privileges: Value) {
    world.admin().put("/v1/security-roles/role", json!({"holders": [holder], "privileges": privileges})).ok();
}

fn secure(world: &World) {
    world.admin().put("/v1/datasets/deals", json!({"role_secured": true})).ok();
}

fn deals(world: &World) -> [String; 5] {
    OWNERS.map(|owner| world.member(owner).remember(json!({"text": "ledger", "dataset": "deals"})))
}

/// Whether the action succeeds; `None` for those that govern edges.
fn attempt(person: &Person, action: &str, path: &str) -> Option<bool> {
    let answer = match action {
        "read" => return Some(reads(person, path)),
        "write" => person.patch(path, json!({"metadata": {"seen": true}})),
        "delete" => person.delete(path),
        "assign" => person.put(&format!("{path}/access"), json!({"owner": "user:heir"})),
        "share" => {
            person.post(&format!("{path}/shares"), json!({"principal": "user:pal", "rights": ["read"]}))
        }
        _ => return None,
    };
    assert!([200, 403].contains(&answer.status), "{action}: {}", answer.body);
    Some(answer.status == 200)
}

#[test]
fn each_privilege_reaches_as_far_as_its_depth_and_gives_no_other() {
    let actions = ["read", "write", "append", "append_to", "share", "assign", "delete"];
    for (held, depth) in actions.into_iter().flat_map(|action| DEPTHS.map(|depth| (action, depth))) {
        let world = firm();
        let (paths, ana) = (deals(&world), world.member("ana"));
        secure(&world);
        let reading = grant("read", if held == "read" { depth } else { "global" });
        put_role(&world, "user:ana", json!([reading, grant(held, depth)]));
        let others = actions.into_iter().filter(|other| ![held, "read"].contains(other));
        for (path, reached) in paths.iter().zip(reaches(depth)) {
            for action in others.clone().chain([held]) {
                let expected = reached && action == held;
                let explained = explain(&world, path, json!({"subject": "ana", "action": action}));
                assert_eq!(explained["allowed"], expected, "{action} with {held} at {depth}: {explained}");
                if held != "read" || reached || action == "read" {
                    let done = attempt(&ana, action, path);
                    assert!(done.is_none_or(|done| done == expected), "{action} with {held} at {depth}");
                }
            }
        }
    }
}

#[test]
fn create_reaches_the_units_that_its_depth_does() {
    let world = firm();
    secure(&world);
    let create = |access: Value| {
        world.member("ana").write("memories", json!({"text": "ledger", "dataset": "deals", "access": access}))
    };
    create(json!({})).refused(403, "security role");
    for depth in DEPTHS {
        put_role(&world, "user:ana", json!([grant("create", depth)]));
        let statuses = [None, Some("emea"), Some("london"), Some("apac")]
            .map(|unit| create(json!({"unit": unit})).status);
        let only_if = |allowed| if allowed { 200 } else { 403 };
        assert_eq!(statuses, [200, 200, only_if(reaches(depth)[2]), only_if(depth == "global")], "{depth}");
        create(json!({"owner": "user:peer"})).refused(403, "assign");
        create(json!({"readers": ["everyone"]})).refused(403, "share");
    }
}

#[test]
fn a_role_secured_dataset_asks_the_privilege_of_owners_and_readers_too() {
    let world = firm();
    let path = world
        .member("ana")
        .remember(json!({"text": "ledger", "dataset": "deals", "access": {"readers": ["user:peer"]}}));
    secure(&world);
    assert_eq!(readers_among(&world, &path, &OWNERS), [""; 0]);
    put_role(&world, "everyone", json!([grant("read", "basic")]));
    assert_eq!(readers_among(&world, &path, &OWNERS), ["ana", "peer"]);
}

#[test]
fn a_role_stays_in_its_dataset_and_behind_denies_and_labels() {
    let world = firm();
    world.admin().put("/v1/labels/secret", json!({})).ok();
    put_role(&world, "user:ana", json!([grant("read", "global")]));
    let seen = [
        ("deals", json!({})),
        ("other", json!({})),
        ("deals", json!({"deny": ["user:ana"]})),
        ("deals", json!({"labels": ["secret"]})),
    ]
    .map(|(dataset, access)| {
        world.member("peer").remember(json!({"text": "ledger", "dataset": dataset, "access": access}))
    })
    .map(|path| reads(&world.member("ana"), &path));
    assert_eq!(seen, [true, false, false, false]);
}

#[test]
fn depth_counts_from_the_roles_unit_else_the_teams_else_the_persons() {
    let world = firm();
    let (paths, admin) = (deals(&world), world.admin());
    let seen = || paths.each_ref().map(|path| reads(&world.member("ana"), path));
    admin.put("/v1/groups/team", json!({"members": ["user:ana"]})).ok();
    put_role(&world, "group:team", json!([grant("read", "deep")]));
    assert_eq!(seen(), [true, true, true, false, false]);
    admin.put("/v1/groups/team", json!({"members": ["user:ana"], "unit": "apac"})).ok();
    assert_eq!(seen(), [true, false, false, true, false]);
    let elsewhere = json!({"holders": ["group:team"], "unit": "uk", "privileges": [grant("read", "deep")]});
    admin.put("/v1/security-roles/role", elsewhere).ok();
    assert_eq!(seen(), [true, false, true, false, false]);
}

#[test]
fn a_record_is_in_its_own_unit_else_its_owners_present_one_else_none() {
    let world = firm();
    let write = |access: Value| {
        world.curator().remember(json!({"text": "ledger", "dataset": "deals", "access": access}))
    };
    let paths = [
        write(json!({"owner": "user:peer"})),
        write(json!({"owner": "user:peer", "unit": "uk"})),
        write(json!({})),
    ];
    let seen = || paths.each_ref().map(|path| reads(&world.member("ana"), path));
    put_role(&world, "user:ana", json!([grant("read", "deep")]));
    assert_eq!(seen(), [true, true, false]);
    world.admin().put("/v1/subjects/peer", json!({"unit": "apac"})).ok();
    assert_eq!(seen(), [false, true, false]);
    world.admin().put("/v1/units/uk", json!({"parent": "apac"})).ok();
    assert_eq!(seen(), [false; 3]);
    put_role(&world, "user:ana", json!([grant("read", "global")]));
    assert_eq!(seen(), [true; 3]);
}

#[test]
fn a_teams_record_is_its_members_and_in_its_unit() {
    let world = firm();
    world.admin().put("/v1/groups/team", json!({"members": ["user:beside"], "unit": "emea"})).ok();
    let record = json!({"text": "ledger", "dataset": "deals", "access": {"owner": "group:team"}});
    world.member("above").write("memories", record.clone()).refused(403, "assign");
    put_role(&world, "user:above", json!([grant("assign", "basic")]));
    let path = world.member("above").remember(record);
    assert_eq!(readers_among(&world, &path, &OWNERS), ["beside"]);
    assert_eq!(attempt(&world.member("beside"), "write", &path), Some(true));
    put_role(&world, "user:ana", json!([grant("read", "local")]));
    assert_eq!(readers_among(&world, &path, &OWNERS), ["ana", "beside"]);
}

#[test]
fn deleting_a_team_does_not_move_its_role_to_the_holders_own_unit() {
    let world = firm();
    let (paths, above) = (deals(&world), world.person(Identity::of("above").group("team")));
    world.admin().put("/v1/groups/team", json!({"unit": "apac"})).ok();
    put_role(&world, "group:team", json!([grant("read", "deep")]));
    assert_eq!(paths.each_ref().map(|path| reads(&above, path)), [false, false, false, true, true]);
    world.admin().delete("/v1/groups/team").ok();
    assert_eq!(paths.each_ref().map(|path| reads(&above, path)), [false, false, false, false, true]);
}

#[test]
fn a_unit_is_deleted_only_when_vacant_and_its_records_do_not_fall_to_their_owners() {
    let world = firm();
    let admin = world.admin();
    admin.delete("/v1/units/uk").refused(409, "london");
    admin.delete("/v1/units/apac").refused(409, "beside");
    let path = world
        .member("peer")
        .remember(json!({"text": "ledger", "dataset": "deals", "access": {"unit": "apac"}}));
    put_role(&world, "user:ana", json!([grant("read", "deep")]));
    admin.delete("/v1/subjects/beside").ok();
    admin.delete("/v1/units/apac").ok();
    assert_eq!(readers_among(&world, &path, &OWNERS), ["peer"]);
}

#[test]
fn a_datasets_writers_bind_owners_and_curators() {
    let world = World::new();
    let (ana, record) = (world.member("ana"), json!({"text": "ledger", "dataset": "deals"}));
    let path = ana.remember(record.clone());
    world.admin().put("/v1/datasets/deals", json!({"writers": ["group:sales"]})).ok();
    world.curator().write("memories", record.clone()).refused(403, "writers");
    ana.write("memories", record.clone()).refused(403, "writers");
    assert_eq!(
        ["read", "write", "share", "delete"].map(|action| attempt(&ana, action, &path).unwrap()),
        [true, false, false, false]
    );
    world.person(Identity::of("bo").group("sales")).remember(record);
}
