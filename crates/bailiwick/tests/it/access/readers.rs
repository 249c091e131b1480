//! Who can read a record.

use serde_json::{Value, json};

use super::{company, id, managed, readers_among};
use crate::support::{Identity, World};

fn route(path: &str) -> String {
    format!("/v1/records/{}/readers", id(path))
}

fn listed(world: &World, path: &str, limit: usize) -> Vec<String> {
    let items = world.admin().list(&format!("{}?limit={limit}", route(path)));
    items
        .iter()
        .map(|one| format!("{} {}", one["subject"].as_str().unwrap(), one["clause"].as_str().unwrap()))
        .collect()
}

#[test]
fn it_lists_exactly_the_known_people_who_read() {
    let world = company(json!({
        "units": {"uk": {}},
        "subjects": {"boss": {"unit": "uk"}, "far": {}, "gone": {"active": false}, "gus": {"guest": true}, "idle": {}},
        "aliases": {"bo-2": {"same_as": "bo"}},
        "groups": {"staff": {"members": ["group:hr", "user:gone", "user:eve"]}, "hr": {"members": ["user:bo-2", "group:staff"]}},
        "security_roles": {"r": {"holders": ["user:boss", "user:far"], "privileges": [{"dataset": "default", "action": "read", "depth": "local"}]}},
    }));
    let shares = json!([{"principal": "user:cy", "rights": ["read"], "until": world.time_in(5)}]);
    let access = json!({"owner": "user:ana", "readers": ["group:staff"], "deny": ["user:eve"], "labels": [], "unit": "uk", "shares": shares});
    let path = managed(&world, access.clone());
    for limit in [1, 3, 100] {
        assert_eq!(
            listed(&world, &path, limit),
            ["ana owner", "bo reader", "boss security_role", "cy share"]
        );
    }
    let people = ["ana", "bo", "boss", "cy", "eve", "far", "gus", "idle"];
    assert_eq!(readers_among(&world, &path, &people), people[..4]);
    assert_eq!(world.admin().get(&route(&path)).ok()["record"]["access"], access);
    world.wait(5);
    assert_eq!(listed(&world, &path, 100).len(), 3);

    let all = managed(&world, json!({"readers": ["everyone"], "deny": ["group:hr"]}));
    assert_eq!(listed(&world, &all, 100), ["boss reader", "far reader", "idle reader"]);
    let cursor = world.admin().get(&format!("{}?limit=1", route(&all))).ok()["next_cursor"].take();
    world
        .admin()
        .get(&format!("{}?cursor={}", route(&path), cursor.as_str().unwrap()))
        .refused(400, "cursor");
}

#[test]
fn a_fleets_record_is_read_by_its_members_only() {
    let world =
        company(json!({"subjects": {"cy": {}}, "fleets": {"red": {"members": ["user:ana", "user:bo"]}}}));
    let scout = world.person(Identity::of("ana").fleet("red"));
    let path = scout.remember(json!({"text": "x", "access": {"readers": ["everyone"]}}));
    assert_eq!(listed(&world, &path, 100), ["ana owner", "bo reader"]);
}

#[test]
fn it_says_what_it_cannot_list() {
    let world = company(
        json!({"groups": {"staff": {"members": ["group:hr", "group:from-token", "role:nurse"]}, "hr": {}}}),
    );
    let path = managed(&world, json!({"readers": ["everyone", "group:staff"]}));
    let gaps = || -> (Value, usize) {
        let answer = world.admin().get(&route(&path)).ok();
        (answer["unlisted"].clone(), answer["notes"].as_array().unwrap().len())
    };
    assert_eq!(gaps(), (json!(["everyone", "group:from-token", "group:staff", "role:nurse"]), 3));
    world.admin().put("/v1/settings", json!({"authoritative_directory": true})).ok();
    assert_eq!(gaps(), (json!(["everyone", "role:nurse"]), 2));
}

#[test]
fn among_100_000_users_a_page_does_bounded_work() {
    let members: Vec<_> = (0..100_000).map(|n| format!("user:{n:06}")).collect();
    let world = company(
        json!({"groups": {"all": {"members": members}}, "labels": {"rare": {"cleared": ["user:010001"]}}}),
    );
    let page = |path: &str, query: &str| world.admin().get(&format!("{}?{query}", route(path))).ok();
    let private = page(&managed(&world, json!({"owner": "user:099999"})), "");
    assert_eq!((&private["items"][0]["subject"], &private["next_cursor"]), (&json!("099999"), &Value::Null));
    let rare = managed(&world, json!({"readers": ["group:all"], "labels": ["rare"]}));
    let first = page(&rare, "");
    assert_eq!(first["items"], json!([]));
    let second = page(&rare, &format!("limit=1&cursor={}", first["next_cursor"].as_str().unwrap()));
    assert_eq!(second["items"][0]["subject"], "010001");
}
