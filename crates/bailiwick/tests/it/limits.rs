//! Requests that are short, but would take much memory. `python -m bench limits` tries them at full size.

use serde_json::json;

use crate::support::{Identity, World};

#[test]
fn json_of_too_many_values_is_refused_on_every_kind_of_route() {
    let world = World::with("limits.request_values = 1000");
    let (ana, zeros) = (world.member("ana"), json!(vec![0; 1000]));
    let path = ana.remember(json!({"text": "note", "metadata": {"a": vec![0; 900]}}));
    for answer in [
        ana.write("memories", json!({"text": "note", "metadata": {"a": zeros}})),
        ana.post("/v1/memories", json!({"memories": vec![json!({}); 250]})),
        ana.post("/v1/search", json!({"query": "note", "filter": {"a": {"$in": zeros}}})),
        ana.patch(&path, json!({"memories": [{"vector": zeros}]})),
        ana.post("/v1/gate", json!({"tool": "t\\", "output": zeros})),
        ana.for_mcp().post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": zeros})),
    ] {
        answer.refused(413, "request_values");
    }
    assert_eq!(world.admin().post("/scim/v2/Users", json!({"userName": "a", "b": zeros})).status, 413);
    // What is inside a string is no value.
    ana.remember(json!({"text": "\"[{,:\\".repeat(1000)}));
}

#[test]
fn the_numbers_of_a_vector_are_free_only_where_they_are_packed() {
    let world = World::with("embedder = 'byo:2000'\nlimits.request_values = 1000");
    let (ana, item) = (world.member("ana"), json!({"text": "note", "vector": vec![1; 2000]}));
    ana.post("/v1/memories", json!({"memories": [item, item]})).ok();
    let document = json!({"key": "k", "chunks": [item, item]});
    ana.write("documents", document).ok();
    for (list, items) in [
        ("memories", json!([{"text": "note", "metadata": item}])),
        ("memories", json!([{"text": "note", "metadata": {"chunks": item}}])),
        ("memories", json!([{"text": "note", "metadata": {"chunks": [item]}}])),
        ("documents", json!([{"key": "k", "chunks": [{"text": "note"}], "metadata": {"a": item}}])),
        // serde also takes an item's fields as a list.
        ("documents", json!([{"key": "k", "chunks": [{"text": "note"}]}, ["chunks", null, {"a": item}]])),
    ] {
        ana.post(&format!("/v1/{list}"), json!({list: items})).refused(413, "request_values");
    }
}

#[test]
fn a_write_that_makes_too_many_chunks_is_refused_however_they_come_about() {
    let world = World::with("limits.request_chunks = 10");
    let ana = world.member("ana");
    let sections = |count: usize| "# A\nnote\n".repeat(count);
    for documents in [
        json!([{"key": "a", "text": sections(11)}]),
        json!([{"key": "a", "text": sections(10)}, {"key": "b", "text": "note"}]),
        json!([{"key": "a", "text": "<!-- page: 1 -->\nnote\n".repeat(11)}]),
        json!([{"key": "a", "chunks": vec![json!({"text": "note"}); 11]}]),
        json!([{"key": "a", "text": sections(6), "title": "t".repeat(512)}]),
    ] {
        ana.post("/v1/documents", json!({"documents": documents})).refused(413, "request_chunks");
    }
    assert!(ana.list("/v1/documents").is_empty());
    assert_eq!(ana.write("documents", json!({"key": "a", "text": sections(10)})).ok()["chunks"], 10);
}

#[test]
fn an_answer_is_refused_before_its_metadata_outgrows_the_memory_for_it() {
    let world = World::with("limits.request_bytes = 50_000");
    let (ana, heavy) = (world.member("ana"), json!({"a": vec![0; 2_000]}));
    let id = |list, record| ana.write(list, record).ok()["id"].take();
    id("documents", json!({"key": "k", "text": "# A\nnote\n".repeat(9), "metadata": heavy}));
    let hub = id("memories", json!({"text": "hub"}));
    for at in 0..9 {
        let turn = json!({"text": format!("turn{at}"), "session": "s", "speaker": "Ana", "metadata": heavy});
        id("edges", json!({"from": hub, "to": id("memories", turn), "relation": "r"}));
        id("assertions", json!({"on": hub, "predicate": "p", "value": heavy, "confidence": 1}));
    }
    let hub = format!("/v1/memories/{}", hub.as_str().unwrap());
    let answers = |limit: usize| {
        [
            ana.post("/v1/search", json!({"query": "note", "limit": limit})),
            ana.post("/v1/search", json!({"query": "turn0", "limit": 1, "context": limit})),
            ana.get(&format!("{hub}/neighbors?limit={limit}")),
            ana.get(&format!("{hub}/assertions?limit={limit}")),
        ]
    };
    answers(9).into_iter().for_each(|answer| answer.refused(413, "ask for fewer"));
    answers(1).into_iter().for_each(|answer| _ = answer.ok());
}

#[test]
fn a_page_of_heavy_metadata_ends_early() {
    let world = World::new();
    let (ana, memory) = (world.member("ana"), json!({"text": "note", "metadata": {"a": vec![0; 125_000]}}));
    ana.post("/v1/memories", json!({"memories": vec![memory; 5]})).ok();
    for list in ["/v1/memories", "/v1/me/memories"] {
        assert!(ana.get(list).ok()["next_cursor"].is_string(), "{list}");
    }
}

#[test]
fn the_texts_of_a_searchs_hits_count_towards_its_weight() {
    let world = World::with("limits.request_bytes = 20000");
    let ana = world.member("ana");
    (0..10).for_each(|_| _ = ana.remember(json!({"text": "note ".repeat(3500)})));
    let search = |limit| ana.post("/v1/search", json!({"query": "note", "limit": limit}));
    search(9).ok();
    search(10).refused(413, "ask for fewer");
}

#[test]
fn a_batch_may_not_replace_more_metadata_than_it_could_hold() {
    let world = World::with("limits.request_bytes = 1000000");
    let ana = world.member("ana");
    for key in ["a", "b"] {
        ana.remember(json!({"text": "note", "key": key, "fields": {"a": vec![0; 125_000]}}));
    }
    let replace = |keys: &[&str]| {
        let memories = Vec::from_iter(keys.iter().map(|key| json!({"text": "new", "key": key})));
        ana.post("/v1/memories", json!({"memories": memories}))
    };
    replace(&["a", "b"]).refused(413, "send fewer");
    replace(&["b"]).ok();
}

#[test]
fn a_page_of_heavy_claims_or_held_writes_ends_early() {
    let world = World::new();
    let (ana, heavy) = (world.member("ana"), json!({"a": vec![0; 125_000]}));
    let on = ana.write("memories", json!({"text": "note"})).ok()["id"].take();
    let claims = vec![json!({"on": on, "predicate": "p", "value": heavy, "confidence": 1}); 5];
    ana.post("/v1/assertions", json!({"assertions": claims})).ok();
    let claims = format!("/v1/memories/{}/claims", on.as_str().unwrap());
    assert!(ana.get(&claims).ok()["next_cursor"].is_string());
    world.admin().post("/v1/incidents", json!({"agent": "ana"})).ok();
    let reviewer = world.person(Identity::of("rita").role("reviewer"));
    assert!(reviewer.get("/v1/quarantine").ok()["next_cursor"].is_string());
}
