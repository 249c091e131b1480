use serde_json::{Value, json};

use super::{column, everyone, id, link, node};
use crate::support::{Identity, Person, World};

fn around(person: &Person, id: &str, query: &str) -> (Vec<Value>, Vec<Value>) {
    let found = person.get(&format!("/v1/memories/{id}/neighbors?{query}")).ok();
    (column(&found["memories"], "text"), column(&found["edges"], "relation"))
}

#[test]
fn neighbours_come_nearest_first_by_depth_relation_and_direction() {
    let ana = World::new().member("ana");
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|text| node(&ana, text));
    for (from, relation, to) in [(&b, "bc", &c), (&a, "ab", &b), (&d, "da", &a), (&c, "ca", &a)] {
        link(&ana, from, relation, to);
    }
    let of = |query| json!(around(&ana, &a, query));
    assert_eq!(of(""), json!([["b", "d", "c"], ["ab", "da", "ca"]]));
    assert_eq!(of("depth=8"), json!([["b", "d", "c"], ["ab", "da", "ca", "bc"]]));
    assert_eq!(of("depth=8&direction=out"), json!([["b", "c"], ["ab", "bc", "ca"]]));
    assert_eq!(of("direction=in"), json!([["d", "c"], ["da", "ca"]]));
    assert_eq!(of("depth=2&relation=ab"), json!([["b"], ["ab"]]));
    assert_eq!(of("memories=false"), json!([[], ["ab", "da", "ca"]]));
    let path = format!("/v1/memories/{a}/neighbors");
    assert_eq!(ana.get(&path).ok()["edges"][1]["from"], d);
    ana.get(&format!("{path}?depth=9")).refused(413, "depth");
    ana.get(&format!("{path}?depth=0")).refused(400, "depth");
}

#[test]
fn no_walk_or_path_runs_through_what_is_hidden() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let [a, x, y, z] = ["a", "x", "y", "z"].map(|text| node(&ana, text));
    let secret = ana.remember(json!({"text": "secret"}));
    let hidden_edge = link(&ana, &a, "in", id(&secret));
    link(&ana, id(&secret), "out", &z);
    ana.write("edges", json!({"from": a, "to": y, "relation": "private"})).ok();
    let path = |person: &Person| {
        column(&person.get(&format!("/v1/memories/{a}/path?to={z}")).ok()["memories"], "text")
    };
    assert_eq!((json!(path(&ana)), json!(path(&bo))), (json!(["secret", "z"]), json!([])));
    assert_eq!(json!(around(&bo, &a, "depth=8")), json!([[], []]));
    assert_eq!((bo.get(&format!("/v1/edges/{hidden_edge}")).status, bo.list("/v1/edges").len()), (404, 0));
    for (from, to) in [(&a, &x), (&x, &y), (&z, &y)] {
        link(&ana, from, "long", to);
    }
    assert_eq!(path(&bo), ["x", "y", "z"]);
    assert_eq!(bo.get(&format!("/v1/memories/{a}/path?to={z}&direction=out")).ok()["edges"], json!([]));
    ana.put(&format!("{secret}/access"), everyone()).ok();
    assert_eq!(path(&bo), ["secret", "z"]);
}

#[test]
fn a_hidden_end_is_refused_exactly_as_a_missing_one_and_the_batch_writes_nothing() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let (a, b, secret) = (node(&bo, "a"), node(&bo, "b"), ana.remember(json!({"text": "secret"})));
    let attempt = |to: &str| {
        let edges = [&b, to].map(|to| json!({"from": a, "to": to, "relation": "r"}));
        let answer = bo.post("/v1/edges", json!({"edges": edges}));
        (answer.status, answer.body)
    };
    assert_eq!(attempt(id(&secret)).0, 404);
    assert_eq!(attempt(id(&secret)), attempt(&"0".repeat(32)));
    assert_eq!(attempt(id(&secret)), attempt("nonsense"));
    assert_eq!(attempt(&a).0, 400);
    assert_eq!(attempt(id(&bo.file(json!({"key": "k", "text": "a document"})))).0, 400);
    bo.write("edges", json!({"from": a, "to": b, "relation": " "})).refused(400, "edges[0].relation");
    assert_eq!(bo.list("/v1/edges").len(), 0);
}

#[test]
fn an_edge_outlives_rewording_of_its_ends_but_not_their_deletion() {
    let ana = World::new().member("ana");
    let [a, b, c] = ["a", "b", "c"].map(|text| node(&ana, text));
    let write = |to: &str, relation: &str| {
        ana.write("edges", json!({"key": "k", "from": a, "to": to, "relation": relation}))
    };
    let first = write(&b, "knows").ok();
    assert_eq!(write(&b, "knows").ok()["status"], "unchanged");
    assert_eq!(write(&b, "likes").ok()["id"], first["id"]);
    write(&c, "likes").refused(400, "key");
    ana.patch(&format!("/v1/memories/{b}"), json!({"text": "b again"})).ok();
    let path = format!("/v1/edges/{}", first["id"].as_str().unwrap());
    let edge = ana.get(&path).ok();
    assert_eq!((&edge["from"], &edge["to"], &edge["relation"]), (&json!(a), &json!(b), &json!("likes")));
    assert_eq!(
        (ana.list("/v1/edges?relation=likes").len(), ana.list("/v1/edges?relation=knows").len()),
        (1, 0)
    );
    ana.delete(&format!("/v1/memories/{b}")).ok();
    assert_eq!((ana.get(&path).status, ana.delete(&path).status), (404, 404));
}

#[test]
fn a_hub_is_paged_and_gives_each_edge_and_memory_once() {
    let ana = World::new().member("ana");
    let (hub, spokes) =
        (node(&ana, "hub"), (0..7).map(|at| node(&ana, &format!("s{at}"))).collect::<Vec<_>>());
    for (at, spoke) in spokes.iter().enumerate() {
        link(&ana, &hub, "has", spoke);
        link(&ana, spoke, "next", &spokes[(at + 1) % 7]);
    }
    let (mut paged, mut cursor) = ((Vec::new(), Vec::new()), String::new());
    loop {
        let page = ana.get(&format!("/v1/memories/{hub}/neighbors?depth=2&limit=3{cursor}")).ok();
        paged.0.extend(column(&page["memories"], "text"));
        paged.1.extend(column(&page["edges"], "relation"));
        let Some(next) = page["next_cursor"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    assert_eq!((paged.0.len(), paged.1.len()), (7, 14));
    assert_eq!(paged, around(&ana, &hub, "depth=2"));
}

#[test]
fn edges_stay_inside_a_fleet_and_need_append_rights_in_a_role_secured_dataset() {
    let world = World::new();
    let (admin, ana) = (world.admin(), world.member("ana"));
    admin.put("/v1/fleets/red", json!({"members": ["user:scout"]})).ok();
    let scout = world.person(Identity::of("scout").fleet("red"));
    let (shared, own) = (node(&ana, "shared"), node(&scout, "own"));
    scout.write("edges", json!({"from": own, "to": shared, "relation": "r"})).refused(403, "fleet");

    let deal = ana.remember(json!({"text": "deal", "dataset": "deals"}));
    admin.put("/v1/datasets/deals", json!({"role_secured": true})).ok();
    let attempts = |actions: &[&str]| {
        let privileges: Vec<_> = actions
            .iter()
            .map(|action| json!({"dataset": "deals", "action": action, "depth": "basic"}))
            .collect();
        admin
            .put("/v1/security-roles/sales", json!({"holders": ["user:ana"], "privileges": privileges}))
            .ok();
        [(id(&deal), &*shared), (&*shared, id(&deal))]
            .map(|(from, to)| ana.write("edges", json!({"from": from, "to": to, "relation": "r"})).status)
    };
    assert_eq!(attempts(&["read"]), [403, 403]);
    assert_eq!(attempts(&["read", "append"]), [200, 403]);
    assert_eq!(attempts(&["read", "append_to"]), [403, 200]);
}

#[test]
fn a_search_expands_along_edges_that_are_as_trusted_as_its_hits() {
    let world = World::new();
    let (ana, eve) = (world.member("ana"), world.member("eve"));
    let (hit, near, planted) = (node(&ana, "falcon"), node(&ana, "near"), node(&eve, "planted"));
    link(&ana, &hit, "r", &near);
    link(&ana, &hit, "r", &planted);
    link(&eve, &hit, "r", &node(&ana, "far"));
    let related = |trust| {
        let found = ana.post("/v1/search", json!({"query": "falcon", "expand": {}, "trust": trust})).ok();
        column(&found["related"]["memories"], "text")
    };
    assert_eq!(related(json!(null)), ["near", "planted", "far"]);
    assert_eq!(related(json!({"writers": ["user:ana"]})), ["near"]);
}

#[test]
fn a_revocation_holds_from_the_next_page_of_a_hub() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let (hub, spokes) = (node(&ana, "hub"), ["a", "b", "c", "d", "e"].map(|text| node(&ana, text)));
    spokes.iter().for_each(|spoke| _ = link(&ana, &hub, "has", spoke));
    let page =
        |person: &Person, query: &str| person.get(&format!("/v1/memories/{hub}/neighbors?{query}")).ok();
    let rest =
        format!("limit=2&memories=false&cursor={}", page(&bo, "limit=1")["next_cursor"].as_str().unwrap());
    let ends =
        |person: &Person, more: &str| json!(column(&page(person, &format!("{rest}{more}"))["edges"], "to"));
    assert_eq!((ends(&bo, ""), ends(&bo, "&direction=in")), (json!(spokes[1..3]), json!([])));
    ana.put(&format!("/v1/memories/{}/access", spokes[1]), json!({})).ok();
    assert_eq!((ends(&ana, ""), ends(&bo, "")), (json!(spokes[1..3]), json!(spokes[2..4])));
}
