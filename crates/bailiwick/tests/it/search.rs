//! Search: its modes, what narrows it, and the texts that it must find.

use std::sync::Arc;

use bailiwick_model::ManualClock;
use serde_json::{Value, json};

use crate::support::{GatedEmbedder, Person, World, texts};

fn remember_all(person: &Person, memories: Value) {
    person.post("/v1/memories", json!({"memories": memories})).ok();
}

#[test]
fn each_mode_ranks_by_its_own_evidence_and_the_default_uses_all_there_is() {
    let world = World::new();
    let ana = world.member("ana");
    remember_all(
        &ana,
        json!([
            {"text": "apple apple", "vector": [0, 1, 0]},
            {"text": "pear", "vector": [5, 0, 0]},
            {"text": "apple tart", "vector": [3, 1, 0]},
            {"text": "apple with no vector at all"},
        ]),
    );
    let run = |request: Value| {
        let answer = ana.post("/v1/search", request).ok();
        (answer["mode"].as_str().unwrap().to_owned(), texts(answer["hits"].as_array().unwrap()))
    };
    let keyword = run(json!({"query": "apple"}));
    assert_eq!(keyword.0, "keyword");
    assert_eq!(keyword.1, ["apple apple", "apple tart", "apple with no vector at all"]);
    let vector = run(json!({"vector": [1, 0, 0]}));
    assert_eq!(vector.0, "vector");
    assert_eq!(vector.1, ["pear", "apple tart", "apple apple"]);
    let hybrid = run(json!({"query": "apple", "vector": [1, 0, 0]}));
    assert_eq!((&*hybrid.0, &*hybrid.1[0], hybrid.1.len()), ("hybrid", "apple tart", 4));
    assert_eq!(run(json!({"query": "apple", "vector": [1, 0, 0], "mode": "keyword"})), keyword);
    assert_eq!(run(json!({"query": "apple", "vector": [1, 0, 0], "mode": "vector"})), vector);

    for (hit, cosine) in ana.search(json!({"vector": [1, 0, 0]})).iter().zip([1.0, 0.9487, 0.0]) {
        assert!((hit["score"].as_f64().unwrap() - cosine).abs() < 0.005, "{hit}");
    }
    assert_eq!(run(json!({"vector": [1, 0, 0], "min_score": 0.9})).1, ["pear", "apple tart"]);
    assert_eq!(run(json!({"vector": [-1, -1, 0]})).1.len(), 3, "no floor applies unless one is given");
}

#[test]
fn a_filter_applies_before_ranking() {
    let world = World::new();
    let ana = world.member("ana");
    let near = json!({"text": "report", "vector": [1, 0, 0], "metadata": {"team": "sales"}});
    remember_all(&ana, json!(vec![near; 300]));
    let far = "report that is longer and points the other way";
    ana.remember(json!({"text": far, "vector": [-1, 0, 0], "metadata": {"team": "ops"}}));
    world.member("bo").remember(json!({"text": "report", "vector": [1, 0, 0], "metadata": {"team": "ops"}}));
    for mode in ["keyword", "vector", "hybrid"] {
        let request = json!({"query": "report", "vector": [1, 0, 0], "mode": mode, "limit": 2, "filter": {"team": "ops"}});
        assert_eq!(texts(&ana.search(request)), [far], "{mode}");
    }
}

#[test]
fn filters_kinds_datasets_sessions_and_times_narrow() {
    let world = World::new();
    let ana = world.member("ana");
    remember_all(
        &ana,
        json!([
            {"key": "a", "text": "x", "occurred_at": "2020-01-01T00:00:00Z", "session": "s",
             "metadata": {"year": 9, "tags": ["red", "blue"], "due": "2020-01-01T01:00:00+02:00", "by": {"team": "ops"}}},
            {"key": "b", "text": "x", "occurred_at": "2021-01-01T00:00:00Z", "dataset": "other",
             "metadata": {"year": 10.0, "tags": ["red"], "due": "2020-01-01T00:00:00Z"}},
        ]),
    );
    ana.file(json!({"key": "c", "text": "x"}));
    for (mut request, expected) in [
        (json!({}), "abc"),
        (json!({"filter": {"year": 10}}), "b"),
        (json!({"filter": {"year": {"$gt": 9}}}), "b"),
        (json!({"filter": {"year": {"$gte": 9, "$lt": 10}}}), "a"),
        (json!({"filter": {"year": {"$lte": 10}}}), "ab"),
        (json!({"filter": {"year": {"$ne": 9}}}), "bc"),
        (json!({"filter": {"year": {"$in": [9, "10"]}}}), "a"),
        (json!({"filter": {"year": {"$in": []}}}), ""),
        (json!({"filter": {"tags": "blue"}}), "a"),
        (json!({"filter": {"tags": {"$nin": ["blue"]}}}), "bc"),
        (json!({"filter": {"by.team": {"$eq": "ops"}}}), "a"),
        (json!({"filter": {"due": {"$lt": "2020-01-01T00:00:00Z"}}}), "a"),
        (json!({"filter": {"$or": [{"year": 9}, {"$not": {"tags": "red"}}]}}), "ac"),
        (json!({"filter": {"$and": [{"tags": "red"}, {"year": 10}]}}), "b"),
        (json!({"kinds": ["chunk"]}), "c"),
        (json!({"kinds": ["memory"], "datasets": ["default"]}), "a"),
        (json!({"datasets": ["other", "missing"]}), "b"),
        (json!({"datasets": []}), ""),
        (json!({"session": "s"}), "a"),
        (json!({"since": "2021-01-01T00:00:00Z"}), "bc"),
        (json!({"until": "2021-01-01T00:00:00Z"}), "a"),
        (json!({"since": world.time_in(0), "until": world.time_in(1)}), "c"),
    ] {
        request["query"] = "x".into();
        let keys: String =
            ana.search(request.clone()).iter().map(|hit| hit["key"].as_str().unwrap()).collect();
        assert_eq!(keys, expected, "{request}");
    }
}

#[test]
fn a_short_hybrid_answer_is_the_start_of_a_longer_one() {
    let (world, mut rng) = (World::with("embedder = 'byo:384'"), fastrand::Rng::with_seed(1));
    // A few lie so near the query that a search for those alone would hardly look at the others.
    let mut chunk = |n| {
        let vector = Vec::from_iter((0..384).map(|_| rng.f32() - if n < 25 { 0.0 } else { 0.5 }));
        json!({"text": format!("w{n}"), "vector": vector})
    };
    let ana = world.member("ana");
    ana.file(json!({"key": "k", "chunks": Vec::from_iter((0..600).map(&mut chunk))}));
    let hits = |limit: usize| {
        let request = json!({"query": "w1 w2", "vector": vec![1.0; 384], "limit": limit});
        ana.post("/v1/search", request).ok()["hits"].as_array().unwrap().clone()
    };
    let all = hits(50);
    assert!([1, 10, 30].into_iter().all(|limit| hits(limit) == all[..limit]));
}

#[test]
fn max_tokens_keeps_the_best_hits_that_fit_whole() {
    let world = World::new();
    let (ana, ten_tokens) = (world.member("ana"), "cat ".repeat(10));
    remember_all(&ana, json!(vec![json!({"text": ten_tokens}); 4]));
    let all = ana.search(json!({"query": "cat"}));
    for (budget, count) in [(9, 0), (10, 1), (39, 3), (1000, 4)] {
        assert_eq!(ana.search(json!({"query": "cat", "max_tokens": budget})), all[..count]);
    }
}

#[test]
fn keywords_find_inflections_accents_identifiers_and_unspaced_scripts() {
    let cases = [
        ("The engineers were running late", &["run", "ENGINEER"][..]),
        ("Zoë's résumé from the Café", &["zoe", "resume", "cafe\u{301}"]),
        ("Hauptstraße", &["hauptstrasse"]),
        ("Paid INV-2024-001 today", &["INV-2024-001", "inv-2024-001", "ＩＮＶ－２０２４－００１"]),
        ("Paid INV-2024-002 and INV-2023-001", &["INV-2024-002"]),
        ("Write to ana.lee@example.com.", &["ana.lee@example.com"]),
        ("Write to lee.ana@example.com.", &["lee.ana@example.com"]),
        ("call getUserName or parse_config", &["getusername", "parse_config", "config"]),
        ("我们下周在北京开会", &["北京", "开会"]),
        ("東京で新しいコンピューターを買いました", &["東京", "コンピューター"]),
        ("서울에서 회의가 있습니다", &["서울", "회의"]),
        ("ฉันชอบกินข้าวผัด", &["ข้าวผัด"]),
        ("nul \0 then 🚀 and שלום עולם", &["🚀", "שלום"]),
        ("to be or not to be", &["to be or not to be"]),
    ];
    let world = World::new();
    let ana = world.member("ana");
    remember_all(&ana, json!(cases.map(|(text, _)| json!({"text": text}))));
    for (text, queries) in cases {
        for query in queries {
            assert_eq!(ana.finds(query).first().map(String::as_str), Some(text), "{query}");
        }
    }
    assert_eq!((ana.finds("username").len(), ana.finds("?!").len()), (0, 0));
}

#[test]
fn a_hit_says_where_in_which_document_it_is() {
    let world = World::new();
    let ana = world.member("ana");
    let text = "# Leave\n\nAsk first.\n\n## Parents\n\nSixteen weeks.";
    let path = ana.file(json!({"key": "handbook.md", "text": text, "revision": "42", "metadata": {"a": 1}}));
    let hit = ana.search(json!({"query": "sixteen"})).remove(0);
    let expected = json!({
        "kind": "chunk", "key": "handbook.md", "document_id": path.rsplit('/').next(), "chunk": 1,
        "heading": "Leave > Parents", "text": "## Parents\n\nSixteen weeks.", "metadata": {"a": 1},
    });
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(hit[field], *value, "{field}"));
    assert_eq!(hit["provenance"]["revision"], "42");
}

#[test]
fn a_bad_search_names_its_field() {
    let world = World::new();
    let (ana, deep) = (world.member("ana"), (0..64).fold(json!({"a": 1}), |inner, _| json!({"$not": inner})));
    let refuse_all = || {
        for (request, status, field) in [
            (json!({}), 400, "query"),
            (json!({"query": " "}), 400, "query"),
            (json!({"query": "x", "tenant": "globex"}), 400, "tenant"),
            (json!({"query": "x", "mode": "fuzzy"}), 400, "mode"),
            (json!({"query": "x", "mode": "vector"}), 400, "vector"),
            (json!({"vector": [1, 0, 0], "mode": "keyword"}), 400, "query"),
            (json!({"vector": [1, 0]}), 400, "vector"),
            (json!({"vector": [0, 0, 0]}), 400, "vector"),
            (json!({"vector": [1e39, 0, 0]}), 400, "vector"),
            (json!({"query": "x", "kinds": ["page"]}), 400, "kinds[0]"),
            (json!({"query": "x", "since": "2024-01-01"}), 400, "since"),
            (json!({"query": "x", "limit": 0}), 400, "limit"),
            (json!({"query": "x", "limit": -1}), 400, "limit"),
            (json!({"query": "x", "max_tokens": 0}), 400, "max_tokens"),
            (json!({"query": "x", "filter": {"a": {"$regex": "x"}}}), 400, "filter.a.$regex"),
            (json!({"query": "x", "filter": {"$nor": []}}), 400, "filter.$nor"),
            (json!({"query": "x", "filter": {"a": {"$in": 1}}}), 400, "filter.a.$in"),
            (json!({"query": "x", "limit": 1001}), 413, "limit"),
            (json!({"query": "x".repeat((64 << 10) + 1)}), 413, "query"),
            (json!({"query": "x", "filter": deep}), 413, "filter"),
        ] {
            ana.post("/v1/search", request).refused(status, field);
        }
        ana.send("POST", "/v1/search", r#"{"vector": [NaN, 0, 0]}"#).refused(400, "vector");
        ana.send("POST", "/v1/search", b"{\"query\": \"\xff\"}").refused(400, "JSON");
        ana.send("POST", "/v1/search", "").refused(400, "JSON");
    };
    // An empty tenant must refuse the same requests, or a refusal would tell that hidden records exist.
    refuse_all();
    world.member("bo").remember(json!({"text": "x", "vector": [1, 0, 0]}));
    refuse_all();
}

#[test]
fn a_repeated_search_follows_every_change_to_its_winners_and_to_what_its_filter_tests() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let write = |text: &str, team: &str| {
        ana.remember(json!({"key": text, "text": text, "metadata": {"team": team}, "access": {"readers": ["user:bo"]}}))
    };
    let [first, second] = [write("report one", "ops"), write("report two", "sales")];
    let found = |team: &str| {
        let hits = bo.search(json!({"query": "report", "filter": {"team": team}}));
        Vec::from_iter(
            hits.iter().map(|hit| format!("{} {}", hit["text"].as_str().unwrap(), hit["metadata"]["n"])),
        )
    };
    assert_eq!(
        [found("ops"), found("ops"), found("sales")],
        [["report one null"], ["report one null"], ["report two null"]]
    );
    ana.patch(&first, json!({"metadata": {"n": 1}})).ok();
    assert_eq!(found("ops"), ["report one 1"]);
    ana.patch(&second, json!({"metadata": {"team": "ops"}})).ok();
    assert_eq!((found("ops").len(), found("sales").len()), (2, 0));
    ana.patch(&first, json!({"text": "report three"})).ok();
    ana.put(&format!("{second}/access"), json!({"readers": []})).ok();
    assert_eq!(found("ops"), ["report three 1"]);
    ana.delete(&first).ok();
    write("report four", "ops");
    assert_eq!(found("ops"), ["report four null"]);
}

#[test]
fn a_vector_may_travel_as_base64() {
    let world = World::new();
    let (ana, along_y) = (world.member("ana"), "AAAAAAAAgD8AAAAA");
    let path = ana.remember(json!({"text": "north", "vector": along_y}));
    ana.file(json!({"key": "d", "chunks": [{"text": "east", "vector": [1, 0, 0]}, {"text": "also north", "vector": along_y}]}));
    assert_eq!(ana.get(&path).ok()["vector"], json!([0.0, 1.0, 0.0]));
    let hits = ana.search(json!({"vector": along_y}));
    assert_eq!(texts(&hits), ["north", "also north", "east"]);
    assert_eq!(hits, ana.search(json!({"vector": [0, 1, 0]})));
    ana.post("/v1/search", json!({"vector": "AACAPw=="})).refused(400, "expected 3 dimensions, found 1");
}

#[test]
fn what_a_filter_found_leaves_with_the_source_that_it_rests_on() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let shared = json!({"readers": ["user:bo"]});
    let source = ana.remember(json!({"text": "minutes", "access": shared}));
    let id = source.rsplit('/').next().unwrap();
    ana.remember(
        json!({"text": "report report", "derived_from": [id], "metadata": {"n": 1}, "access": shared}),
    );
    ana.remember(json!({"text": "report of lesser rank", "metadata": {"n": 1}, "access": shared}));
    let best = || texts(&bo.search(json!({"query": "report", "limit": 1, "filter": {"n": 1}})));
    assert_eq!(best(), ["report report"]);
    ana.put(&format!("{source}/access"), json!({"readers": []})).ok();
    assert_eq!(best(), ["report of lesser rank"]);
}

#[test]
fn what_is_written_for_a_group_that_one_left_while_the_query_was_embedded_changes_no_score() {
    let (data, clock) = (tempfile::tempdir().unwrap(), Arc::<ManualClock>::default());
    let embedder = GatedEmbedder::start();
    let (gates, start) = (&embedder.gates, || World::on_disk(data.path(), &embedder.config(), clock.clone()));
    let world = start();
    world.admin().put("/v1/groups/g", json!({"members": ["user:ana"]})).ok();
    for text in ["walrus", "walrus seal orca"] {
        world.member("ana").remember(json!({"text": text}));
    }
    let scores = |world: &World, query: &str| {
        let found = world.member("ana").post("/v1/search", json!({"query": query, "limit": 2})).ok();
        [0, 1].map(|at| found["hits"][at]["score"].as_f64().unwrap())
    };
    // A process that has yet to load the index.
    let other = start();
    let during = std::thread::scope(|threads| {
        let search = threads.spawn(|| scores(&other, "slow walrus"));
        gates[0].wait();
        world.admin().put("/v1/groups/g", json!({"members": []})).ok();
        let text = format!("walrus {}", "krill ".repeat(50));
        world.member("bo").remember(json!({"text": text, "access": {"readers": ["group:g"]}}));
        gates[1].wait();
        search.join().unwrap()
    });
    assert_eq!(during, scores(&world, "walrus"));
}
