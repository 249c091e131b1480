//! Documents and memories, as the API describes them.

use serde_json::{Value, json};

use crate::support::{Identity, World, escaped, texts};

#[test]
fn a_memory_reads_back_flat_as_it_was_written() {
    let world = World::new();
    let memory = json!({
        "text": "nul \0, 🧑‍🚀 and שלום עולם", "key": "a:b/*%", "type": "fact", "vector": [0.1, -2.5, 3.0], "dataset": "notes",
        "session": "s1", "speaker": "Ana", "occurred_at": "2024-03-01T09:30:00Z", "fields": {"mood": "calm"}, "about": ["user:bo"],
        "metadata": {"z": 0.1234567890123457, "a": [1, {"b": null}], "big": 18_446_744_073_709_551_615_u64},
        "access": {"owner": "user:ana", "readers": ["user:bo", "group:hr"], "deny": [], "labels": []}, "expires_at": "9999-12-31T23:59:59Z",
    });
    let answer = world.member("ana").get(&world.member("ana").remember(memory.clone()));
    assert_eq!(answer.headers["etag"], "\"1\"");
    for (field, value) in memory.as_object().unwrap() {
        assert_eq!(answer.body[field].to_string(), value.to_string(), "{field}");
    }
}

#[test]
fn provenance_is_the_servers() {
    let world = World::new();
    let (sync, at) = (world.curator(), world.time_in(0));
    let path =
        sync.file(json!({"key": "k", "text": "abc", "uri": "https://example.com/a", "revision": "42"}));
    world.wait(5);
    let changed = world
        .person(Identity::of("other").role("curator").agent("bot"))
        .patch(&path, json!({"metadata": {"a": 1}}))
        .ok();
    let expected = json!({
        "uri": "https://example.com/a", "revision": "42", "pipeline": "api", "managed": true, "embedder": "byo:3", "policy_version": 0,
        "written_by": "user:sync", "modified_by": "user:other", "agent": "bot", "recorded_at": at, "modified_at": world.time_in(0),
        "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    });
    let provenance = &sync.search(json!({"query": "abc"}))[0]["provenance"];
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(provenance[field], *value, "{field}"));
    assert_eq!(changed["version"], 2);
    for forged in ["provenance", "written_by", "tenant", "fleet", "managed", "id", "version"] {
        sync.write("documents", json!({"key": "k", "text": "abc", forged: "x"})).refused(400, forged);
        sync.patch(&path, json!({forged: null})).refused(400, forged);
    }
}

#[test]
fn a_write_by_key_replaces_and_keeps_what_it_omits() {
    let world = World::new();
    let (ana, expiry) = (world.member("ana"), world.time_in(60));
    let first = json!({"key": "k", "text": "old", "metadata": {"a": 1}, "access": {"readers": ["user:bo"]}, "about": ["user:cy"], "expires_at": expiry});
    let path = ana.remember(first.clone());
    assert_eq!(ana.write("memories", first).ok()["status"], "unchanged");
    assert_eq!(ana.remember(json!({"key": "k", "text": "new"})), path);
    let read = ana.get(&path).ok();
    assert_eq!(
        [&read["version"], &read["metadata"], &read["about"], &read["expires_at"]],
        [&json!(2), &json!({}), &json!(["user:cy"]), &json!(expiry)]
    );
    assert_eq!((world.member("bo").finds("new"), ana.finds("old")), (vec!["new".into()], vec![]));

    world.wait(60);
    assert_eq!((ana.get(&path).status, ana.finds("new").len(), ana.list("/v1/memories").len()), (404, 0, 0));
    assert_ne!(ana.remember(json!({"key": "k", "text": "again"})), path);
    assert_eq!((ana.finds("again").len(), world.member("bo").finds("again").len()), (1, 0));
}

#[test]
fn keys_of_different_owners_datasets_and_kinds_never_meet() {
    let world = World::new();
    let paths = [
        world.member("a:b").remember(json!({"key": "c", "text": "x"})),
        world.member("a").remember(json!({"key": "b:c", "text": "x"})),
        world.member("a").remember(json!({"key": "c", "text": "x"})),
        world.member("a").remember(json!({"key": "c", "text": "x", "dataset": "other"})),
        world.member("a").file(json!({"key": "c", "text": "x"})),
        world.person(Identity::of("a").role("curator")).remember(json!({"key": "c", "text": "x"})),
    ];
    assert_eq!(
        paths.iter().map(|path| path.rsplit('/').next()).collect::<std::collections::HashSet<_>>().len(),
        paths.len()
    );
    // Curators share their keys, whoever the owner is.
    assert_eq!(
        world.curator().remember(json!({"key": "c", "text": "y", "access": {"owner": "user:z"}})),
        paths[5]
    );
}

#[test]
fn a_new_revision_keeps_the_ids_of_unchanged_chunks() {
    let world = World::new();
    let (ana, write) = (
        world.member("ana"),
        |chunks: [&str; 3]| json!({"key": "k", "chunks": chunks.map(|text| json!({"text": text}))}),
    );
    let hit = |word: &str| ana.search(json!({"query": word})).remove(0);
    ana.file(write(["alpha", "beta", "gamma"]));
    let (alpha, beta) = (hit("alpha"), hit("beta"));
    let written = ana.write("documents", write(["delta", "gamma", "alpha"])).ok();
    assert_eq!((&written["revision"], &written["chunks"]), (&json!("2"), &json!(3)));
    assert_eq!((&hit("alpha")["id"], &hit("alpha")["chunk"]), (&alpha["id"], &json!(2)));
    assert_ne!(hit("delta")["id"], beta["id"]);
    assert_eq!(
        ana.get(&format!("/v1/documents/{}", written["id"].as_str().unwrap())).ok()["chunks"],
        write(["delta", "gamma", "alpha"])["chunks"]
    );
}

#[test]
fn patch_merges_and_if_match_guards_every_change() {
    let world = World::new();
    let ana = world.member("ana");
    let memory = json!({"text": "a", "vector": [1, 0, 0], "speaker": "s", "metadata": {"keep": 1, "drop": 2}, "expires_at": world.time_in(9), "access": {"deny": ["user:cy"]}});
    let path = ana.remember(memory);
    let patch = json!({"metadata": {"drop": null, "add": 3}, "speaker": null, "expires_at": null, "access": {"readers": ["everyone"]}});
    let patched = ana.with_header("if-match", "\"1\"").patch(&path, patch).ok();
    assert_eq!(patched, ana.get(&path).ok());
    assert_eq!(
        [&patched["metadata"], &patched["speaker"], &patched["expires_at"]],
        [&json!({"keep": 1, "add": 3}), &Value::Null, &Value::Null]
    );
    assert_eq!(
        patched["access"],
        json!({"owner": "user:ana", "readers": ["everyone"], "deny": ["user:cy"], "labels": []})
    );
    assert_eq!(patched["vector"], json!([1.0, 0.0, 0.0]));

    let stale = ana.with_header("if-match", "\"1\"");
    stale.patch(&path, json!({"text": "b"})).refused(409, "version 2");
    stale.put(&format!("{path}/access"), json!({})).refused(409, "version 2");
    stale.delete(&path).refused(409, "version 2");
    ana.patch(&path, json!({"key": "other"})).refused(400, "key");
    ana.patch(&path, json!({"text": null})).refused(400, "text");
    assert_eq!(ana.patch(&path, json!({"text": "b"})).ok()["vector"], Value::Null);
    ana.with_header("if-match", "W/\"3\"").delete(&path).ok();
    assert_eq!(ana.get(&path).status, 404);
}

#[test]
fn lists_run_oldest_first_in_pages_and_narrow() {
    let world = World::new();
    let (ana, names) = (world.member("ana"), (0..7).map(|n| format!("m{n}")).collect::<Vec<_>>());
    let memory = |(n, name)| json!({"text": name, "key": format!("{}%{n}", n % 2), "session": format!("s{}", n % 3), "metadata": {"n": n}});
    ana.post("/v1/memories", json!({"memories": names.iter().enumerate().map(memory).collect::<Vec<_>>()}))
        .ok();
    world.member("bo").remember(json!({"text": "hidden"}));
    ana.remember(json!({"text": "m0", "key": "0%0", "session": "s0"}));
    assert_eq!(texts(&ana.list("/v1/memories?limit=2")), names);
    assert_eq!(ana.get("/v1/memories?limit=7").ok()["next_cursor"], Value::Null);
    let narrowed = |query: &str| texts(&ana.list(&format!("/v1/memories?limit=1&{query}")));
    assert_eq!(narrowed("key=1%253"), ["m3"]);
    assert_eq!(narrowed("key_prefix=1%25&session=s2"), ["m5"]);
    assert_eq!(narrowed(&format!("filter={}", escaped(r#"{"n": {"$gt": 4}}"#))), ["m5", "m6"]);
    assert_eq!(narrowed("dataset=other"), [""; 0]);
    let cursor = ana.get("/v1/memories?limit=1").ok()["next_cursor"].as_str().unwrap().to_owned();
    ana.get(&format!("/v1/documents?cursor={cursor}")).refused(400, "cursor");
}

#[test]
fn a_list_by_session_or_dataset_skips_what_is_hidden_and_follows_a_change() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let mut paths = Vec::new();
    for n in 0..9 {
        let (session, dataset) = (format!("s{}", n % 2), format!("d{}", n % 3));
        let memory = json!({"text": n.to_string(), "session": session, "dataset": dataset});
        bo.remember(memory.clone());
        paths.push(ana.remember(memory));
    }
    let listed = |query: &str| texts(&ana.list(&format!("/v1/memories?limit=2&{query}"))).concat();
    assert_eq!(["session=s0", "dataset=d1", "session=s1&dataset=d0"].map(listed), ["02468", "147", "3"]);
    ana.patch(&paths[4], json!({"session": "s1"})).ok();
    ana.delete(&paths[7]).ok();
    assert_eq!(["session=s0", "session=s1", "dataset=d1"].map(listed), ["0268", "1345", "14"]);
}

#[test]
fn members_and_curators_change_only_what_is_theirs() {
    let world = World::new();
    let (ana, bo, sync) = (world.member("ana"), world.member("bo"), world.curator());
    let shared = ana.remember(json!({"text": "shared", "access": {"readers": ["everyone"]}}));
    let managed = sync.file(json!({"key": "k", "text": "secret", "title": "secret", "metadata": {"a": "secret"}, "access": {"owner": "user:ana"}}));
    for (person, path) in [(&bo, &shared), (&sync, &shared), (&ana, &managed)] {
        assert!(person.get(path).ok()["text"].is_string());
        person.patch(path, json!({})).refused(403, "may not write");
        person.put(&format!("{path}/access"), json!({"readers": ["everyone"]})).refused(403, "may not share");
        person.delete(path).refused(403, "may not delete");
    }
    assert_eq!(bo.get(&shared).ok()["access"], Value::Null);
    ana.write("memories", json!({"text": "x", "access": {"owner": "user:bo"}})).refused(403, "access");
    ana.put(&format!("{shared}/access"), json!({"owner": "user:bo"})).refused(403, "access");

    // The curator keeps the record without reading it, by any route.
    let seen = [
        sync.get(&managed).ok(),
        sync.list("/v1/documents").remove(0),
        sync.patch(&managed, json!({"uri": "u"})).ok(),
    ];
    for view in seen {
        assert!(
            view["key"] == "k"
                && view["access"]["owner"] == "user:ana"
                && !view.to_string().contains("secret"),
            "{view}"
        );
        assert_eq!(view["provenance"]["sha256"], Value::Null);
    }
    assert_eq!(
        (
            sync.finds("secret").len(),
            sync.list(&format!("/v1/documents?filter={}", escaped(r#"{"a": "secret"}"#))).len()
        ),
        (0, 0)
    );
    assert_eq!(
        sync.put(&format!("{managed}/access"), json!({"readers": ["user:bo"]})).ok()["access"]["owner"],
        "user:ana"
    );
    assert_eq!(
        sync.get(&sync.remember(json!({"text": "x", "access": {}}))).ok()["access"]["owner"],
        Value::Null
    );
    assert_eq!(sync.get(&sync.remember(json!({"text": "x"}))).ok()["access"]["owner"], "user:sync");
    sync.delete(&managed).ok();
}

#[test]
fn an_owner_who_is_denied_cannot_read_or_probe_but_can_delete() {
    let world = World::new();
    let (ana, memory) =
        (world.member("ana"), json!({"key": "k", "text": "x", "access": {"deny": ["user:ana"]}}));
    let path = ana.remember(memory.clone());
    assert_eq!(
        [
            ana.get(&path).status,
            ana.put(&format!("{path}/access"), json!({})).status,
            ana.patch(&path, json!({})).status
        ],
        [404; 3]
    );
    assert_eq!(ana.write("memories", memory).ok()["status"], "stored");
    ana.delete(&path).ok();
}

#[test]
fn the_global_corpus_is_read_by_the_rule_and_written_by_the_operator_alone() {
    let world = World::new();
    let (operator, ana) = (world.operator(), world.member("ana"));
    let public =
        operator.file(json!({"key": "law", "text": "statute one", "access": {"readers": ["everyone"]}}));
    operator.file(json!({"key": "draft", "text": "statute draft"}));
    world.wait(1);
    ana.file(json!({"key": "law", "text": "statute mine"}));
    let impostor = world.person(Identity::of("operator").role("operator").role("curator").tenant("globex"));
    assert_eq!(texts(&ana.list("/v1/documents?limit=1")), ["statute one", "statute mine"]);
    assert_eq!(impostor.finds("statute"), ["statute one"]);
    assert_eq!(world.person(Identity::of("gil").guest()).finds("statute").len(), 0);
    assert_eq!(operator.finds("statute"), ["statute one", "statute draft"]);
    impostor.delete(&public).refused(403, "operator");
    operator.delete(&public).ok();
    assert_eq!(ana.finds("statute"), ["statute mine"]);
}

#[test]
fn bad_input_names_its_field_and_the_batch_writes_nothing() {
    let world = World::new();
    let (ana, deep) = (world.member("ana"), (0..64).fold(json!(1), |inner, _| json!([inner])));
    let cases = [
        (json!({"text": " \n"}), 400, "memories[1].text"),
        (json!({"text": 7}), 400, "memories[1].text"),
        (json!({"text": "x", "colour": 1}), 400, "colour"),
        (json!({"text": "x", "key": "first"}), 400, "memories[1].key"),
        (json!({"text": "x", "vector": [1, 2]}), 400, "memories[1].vector"),
        (json!({"text": "x", "vector": [0, 0, 0]}), 400, "memories[1].vector"),
        (json!({"text": "x", "vector": [1e39, 0, 0]}), 400, "memories[1].vector"),
        (json!({"text": "x", "expires_at": "tomorrow"}), 400, "memories[1].expires_at"),
        (json!({"text": "x", "access": {"readers": ["bo"]}}), 400, "memories[1].access.readers[0]"),
        (json!({"text": "x", "access": {"labels": ["unknown"]}}), 400, "memories[1].access.labels"),
        (json!({"text": "x", "access": {"owner": "everyone"}}), 400, "memories[1].access.owner"),
        (json!({"text": "x", "about": ["group:hr"]}), 400, "memories[1].about"),
        (json!({"text": "x", "dataset": ""}), 400, "memories[1].dataset"),
        (json!({"text": "x".repeat((1 << 20) + 1)}), 413, "memories[1].text"),
        (json!({"text": "x", "key": "k".repeat(4097)}), 413, "memories[1].key"),
        (json!({"text": "x", "metadata": {"a": "v".repeat(256 << 10)}}), 413, "memories[1].metadata"),
        (json!({"text": "x", "metadata": {"a": deep}}), 413, "memories[1].metadata"),
        (json!({"text": "x", "access": {"readers": vec!["everyone"; 10_001]}}), 413, "memories[1].access"),
    ];
    for (bad, status, field) in cases {
        ana.post("/v1/memories", json!({"memories": [{"text": "good", "key": "first"}, bad]}))
            .refused(status, field);
    }
    ana.post("/v1/memories", json!({"memories": vec![json!({"text": "x"}); 10_001]}))
        .refused(413, "memories");
    ana.send("POST", "/v1/memories", r#"{"memories": [{"text": "#).refused(400, "not valid JSON");
    ana.send("POST", "/v1/memories", format!(r#"{{"memories": [{{"metadata": {{"a": {}"#, "[".repeat(9999)))
        .refused(413, "nested");
    ana.send("POST", "/v1/memories", vec![b' '; (64 << 20) + 1]).refused(413, "body");
    ana.write("documents", json!({"key": "k", "text": "x", "chunks": [{"text": "x"}]}))
        .refused(400, "either");
    ana.write("documents", json!({"key": "k", "chunks": [{"text": "x"}, {"text": "y", "vector": [1]}]}))
        .refused(400, "documents[0].chunks[1].vector");
    for (query, status, field) in [
        ("cursor=x", 400, "cursor"),
        ("limit=0", 400, "limit"),
        ("limit=x", 400, "limit"),
        ("limit=1001", 413, "limit"),
        ("filter=%7B", 400, "filter"),
        ("tenant=globex", 400, "tenant"),
    ] {
        ana.get(&format!("/v1/memories?{query}")).refused(status, field);
    }
    ana.post("/v1/memories?dry_run=true", json!({"memories": [{"text": "x"}]})).refused(400, "dry_run");
    assert_eq!((ana.list("/v1/memories").len(), ana.list("/v1/documents").len()), (0, 0));
}
