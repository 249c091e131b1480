//! The over-sharing report, and the dry run of a link.

use serde_json::{Value, json};

use super::{company, id, managed};
use crate::support::{Identity, World};

const REPORT: &str = "/v1/reports/oversharing";

#[test]
fn the_report_counts_and_lists_each_finding() {
    let world = company(json!({
        "subjects": {"gus": {"guest": true}, "gone": {"active": false}, "deleted": {}},
        "aliases": {"a-2": {"same_as": "a"}},
        "labels": {"pay": {}},
        "groups": {
            "company": {"members": ["everyone"]}, "partners": {"members": ["user:gus"]}, "disbanded": {"members": ["user:a"]},
            "two": {"members": ["user:a", "user:a-2", "user:b"]}, "three": {"members": ["group:two", "group:three", "user:c"]},
        },
    }));
    let admin = world.admin();
    let share = |rights, seconds| json!({"shares": [{"principal": "user:gus", "rights": [rights], "until": world.time_in(seconds)}]});
    let cases = [
        (json!({"readers": ["everyone", "user:a"]}), json!({"everyone": ["everyone"]})),
        (json!({"readers": ["everyone", "user:a"]}), json!({"everyone": ["everyone"]})),
        (json!({"readers": ["group:company"]}), json!({"everyone": ["group:company"]})),
        (json!({"readers": ["group:partners"]}), json!({"guests": ["group:partners"]})),
        (share("read", 60), json!({"guests": ["user:gus"]})),
        (share("read", 1), Value::Null),
        (share("append", 60), Value::Null),
        (json!({"owner": "user:gus"}), Value::Null),
        (json!({"readers": ["group:two"], "labels": ["pay"]}), Value::Null),
        (json!({"owner": "group:three"}), json!({"large_group": ["group:three"]})),
        (
            json!({"readers": ["group:three"], "labels": ["pay"]}),
            json!({"large_group": ["group:three"], "labelled_yet_broad": ["group:three"]}),
        ),
        (json!({"owner": "user:gone"}), json!({"owner_left": ["user:gone"]})),
        (json!({"owner": "user:deleted"}), json!({"owner_left": ["user:deleted"]})),
        (json!({"owner": "group:disbanded"}), json!({"owner_left": ["group:disbanded"]})),
    ];
    let written = cases.map(|(access, findings)| json!([id(&managed(&world, access)), findings]));
    let broad = |expiry| json!({"text": "x", "access": {"readers": ["everyone"]}, "expires_at": world.time_in(expiry)});
    world.curator().remember(broad(1));
    world.person(Identity::of("a").tenant("globex")).remember(broad(60));
    admin.get(REPORT).ok();
    world.curator().delete(&world.curator().remember(broad(60))).ok();
    admin.delete("/v1/subjects/deleted").ok();
    admin.delete("/v1/groups/disbanded").ok();
    world.wait(1);

    let items = admin.list(&format!("{REPORT}?large_group=3&limit=2"));
    let found: Vec<_> = items.iter().map(|item| json!([item["id"], item["findings"]])).collect();
    assert_eq!(found, written.into_iter().filter(|case| !case[1].is_null()).collect::<Vec<_>>());
    let guests = admin.get(&format!("{REPORT}?large_group=3&finding=guests")).ok();
    assert_eq!(guests["items"].as_array().unwrap()[..], items[3..5]);
    assert_eq!(
        guests["counts"],
        json!({"everyone": 3, "guests": 2, "large_group": 2, "labelled_yet_broad": 1, "sensitive_yet_broad": 0, "owner_left": 3})
    );
    assert_eq!(admin.get(REPORT).ok()["counts"]["large_group"], 0);
    admin.get(&format!("{REPORT}?large_group=0")).refused(400, "large_group");
    admin.get(&format!("{REPORT}?finding=spies")).refused(400, "spies");
}

fn preview(world: &World, id: &str, same_as: &str) -> Value {
    let answer =
        world.admin().put(&format!("/v1/aliases/{id}?dry_run=true"), json!({"same_as": same_as})).ok();
    answer["ids"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["id"], one["gains"], one["loses"], one["deactivated"]]))
        .collect()
}

#[test]
fn a_links_dry_run_counts_what_each_id_would_gain_and_lose_and_changes_nothing() {
    let world = company(
        json!({"subjects": {"gone": {"active": false}}, "fleets": {"red": {"members": ["user:old"]}}}),
    );
    let (admin, old) = (world.admin(), world.member("old"));
    for writer in [&old, &old, &world.person(Identity::of("old").fleet("red")), &world.member("new")] {
        writer.remember(json!({"text": "x"}));
    }
    managed(&world, json!({"readers": ["everyone"], "deny": ["user:old"]}));
    managed(&world, json!({"readers": ["everyone"]}));

    assert_eq!(preview(&world, "new", "old"), json!([["new", 3, 1, false], ["old", 1, 0, false]]));
    assert_eq!(preview(&world, "new", "gone"), json!([["new", 0, 3, true], ["gone", 0, 0, false]]));
    admin.put("/v1/aliases/new?dry_run=true", json!({"same_as": "new"})).refused(400, "alias");
    assert_eq!(
        (admin.list("/v1/aliases").len(), &admin.get("/v1/me").ok()["policy_version"]),
        (0, &json!(1))
    );

    assert_eq!(old.list("/v1/memories").len(), 3);
    admin.put("/v1/aliases/new", json!({"same_as": "old"})).ok();
    assert_eq!(old.list("/v1/memories").len(), 4);
    let moved = json!([["new", 1, 3, false], ["other", 1, 0, false], ["old", 0, 1, false]]);
    assert_eq!(preview(&world, "new", "other"), moved);
    admin.put("/v1/groups/g?dry_run=true", json!({})).refused(400, "dry_run");
}
