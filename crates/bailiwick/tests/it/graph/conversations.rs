use serde_json::{Value, json};

use super::{PLANTED, column, everyone};
use crate::support::{Identity, Person, World};

/// Posts what a user said, with the other fields of the request.
pub fn say(writer: &Person, texts: &[&str], mut rest: Value) -> Value {
    rest["messages"] = texts.iter().map(|text| json!({"role": "user", "content": text})).collect();
    writer.post("/v1/conversations", rest).ok()
}

pub fn path_of(record: &Value) -> String {
    format!("/v1/memories/{}", record["id"].as_str().unwrap())
}

#[test]
fn messages_become_turns_through_the_gate_with_no_model() {
    let world = World::new();
    let ana = world.member("ana");
    let parts = json!([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}, {"type": "text", "text": "here"}]);
    let messages = json!([
        {"role": "system", "content": "You are helpful."},
        {"role": "user", "name": "Ana", "content": parts, "occurred_at": "2026-05-01T09:00:00Z", "about": ["user:cy"]},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": PLANTED},
        {"role": "assistant", "content": "Seen.", "metadata": {"app": "other"}},
    ]);
    let request = json!({"messages": messages, "session": "s", "dataset": "chat", "access": everyone(), "about": ["user:bo"], "metadata": {"app": "desk"}});
    let written = ana.post("/v1/conversations", request).ok();
    assert_eq!(
        json!(column(&written["turns"], "status")),
        json!([null, "stored", null, "quarantined", "stored"])
    );
    assert_eq!(written["extraction"]["status"], "off");

    let turns = Value::from(world.member("bo").list("/v1/memories?session=s&dataset=chat"));
    assert_eq!(column(&turns, "text"), ["Look\nhere", "Seen."]);
    assert_eq!(column(&turns, "speaker"), ["Ana", "assistant"]);
    assert_eq!(
        (&turns[0]["type"], &turns[0]["occurred_at"]),
        (&json!("turn"), &json!("2026-05-01T09:00:00Z"))
    );
    assert_eq!(column(&turns, "about"), [json!(["user:bo", "user:cy"]), json!(["user:bo"])]);
    assert_eq!(turns[1]["metadata"], json!({"app": "other", "role": "assistant"}));
    let state = format!("/v1/conversations/{}", written["id"].as_str().unwrap());
    assert_eq!(ana.get(&state).ok()["extraction"], written["extraction"]);
    let role = json!({"holders": ["user:bo"], "privileges": [{"dataset": "chat", "action": "read", "depth": "global"}]});
    world.admin().put("/v1/security-roles/all", role).ok();
    assert_eq!(world.member("bo").get(&state).status, 404);
}

#[test]
fn sending_again_stores_nothing_twice_where_the_request_can_tell() {
    let world = World::new();
    let ana = world.member("ana");
    let first = say(&ana, &["yes", "yes"], json!({"session": "a", "offset": 0}));
    assert_eq!(say(&ana, &["yes", "yes"], json!({"session": "a", "offset": 0}))["id"], first["id"]);
    let grown = say(&ana, &["yes", "yes"], json!({"session": "a", "offset": 1}));
    assert_eq!(column(&grown["turns"], "status"), ["unchanged", "stored"]);

    let timed = json!({"role": "user", "content": "yes", "occurred_at": "2026-05-01T09:00:00Z"});
    for text in ["draft", "final"] {
        let named = json!({"role": "user", "content": text, "id": "m1"});
        ana.post("/v1/conversations", json!({"session": "b", "messages": [timed, timed, named]})).ok();
        say(&ana, &["yes"], json!({"session": "c"}));
    }
    let texts = |session| column(&ana.list(&format!("/v1/memories?session={session}")).into(), "text");
    assert_eq!(
        json!(["a", "b", "c"].map(texts)),
        json!([["yes", "yes", "yes"], ["yes", "yes", "final"], ["yes", "yes"]])
    );
}

#[test]
fn a_bad_conversation_is_refused_whole_and_by_name() {
    let world = World::with("embedder = 'none'\n[limits]\nmemory_text_bytes = 20\nrequest_bytes = 2000");
    let (ana, good) = (world.member("ana"), json!({"role": "user", "content": "hello"}));
    let named = json!({"role": "user", "content": "hello", "id": "1"});
    let refusals = [
        (json!({"messages": []}), 400, "messages"),
        (json!({"messages": [{"role": "system", "content": "x"}]}), 400, "needs text"),
        (json!({"messages": [good, {"role": "king", "content": "x"}]}), 400, "messages[1].role"),
        (json!({"messages": [good, {"role": "user", "content": 7}]}), 400, "must be a string"),
        (json!({"messages": [good, {"role": "user", "text": "x"}]}), 400, "unknown field"),
        (json!({"messages": [good, {"role": "user", "content": "x".repeat(21)}]}), 413, "messages[1].text"),
        (json!({"messages": [good, named]}), 400, "messages[1].id: needs a session"),
        (json!({"messages": [named, named], "session": "s"}), 400, "messages[1].id: comes twice"),
        (json!({"messages": [good], "offset": 0}), 400, "offset"),
        (json!({"messages": [good], "access": {"owner": "user:bo"}}), 403, "messages[0].access"),
        (json!({"messages": [good, good, good], "metadata": {"a": "x".repeat(700)}}), 413, "metadata"),
    ];
    for (request, status, naming) in refusals {
        ana.post("/v1/conversations", request).refused(status, naming);
    }
    assert_eq!(ana.list("/v1/memories").len(), 0);
}

/// The texts before and after the only hit for "needle".
fn around(reader: &Person, mut request: Value) -> Value {
    request["query"] = "needle".into();
    let hits = reader.search(request);
    assert_eq!(hits.len(), 1);
    json!(["before", "after"].map(|side| column(&hits[0]["context"][side], "text")))
}

#[test]
fn a_hit_comes_with_the_turns_around_it_and_what_is_hidden_changes_nothing() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let key = world.admin().post("/v1/keys/crawler", json!({"subject": "ana", "pipeline": "web"})).ok();
    let shared = json!({"session": "s", "access": everyone()});
    let noise = || {
        say(&ana, &["private"], json!({"session": "s"}));
        say(&ana, &[PLANTED], shared.clone());
        say(&bo, &["another owner"], shared.clone());
        say(&ana, &["another session"], json!({"session": "t", "access": everyone()}));
        say(&ana, &["another dataset"], json!({"session": "s", "dataset": "d", "access": everyone()}));
        ana.remember(json!({"text": "no turn", "session": "s", "access": everyone()}));
    };
    let first = say(&ana, &["one", "two"], shared.clone());
    noise();
    say(&ana, &["needle"], shared.clone());
    noise();
    say(&world.bearing(key["key"].as_str().unwrap()), &["crawled"], shared.clone());
    say(&ana, &["three", "four"], shared.clone());

    assert_eq!(around(&bo, json!({"context": 2})), json!([["one", "two"], ["crawled", "three"]]));
    let seen: Vec<_> = world.events().pop().unwrap().records.iter().map(|touch| json!(touch.id)).collect();
    assert!(seen.len() == 5 && seen.contains(&first["turns"][0]["id"]), "{seen:?}");
    assert_eq!(around(&ana, json!({"context": 1})), json!([["private"], ["private"]]));
    assert_eq!(
        around(&bo, json!({"context": 1, "trust": {"pipelines": ["api"]}})),
        json!([["two"], ["three"]])
    );
    world.wait(1);
    ana.patch(&path_of(&first["turns"][0]), json!({"text": "reworded"})).ok();
    ana.patch(&path_of(&first["turns"][1]), json!({"occurred_at": world.time_in(9)})).ok();
    assert_eq!(
        around(&bo, json!({"context": 9})),
        json!([["reworded"], ["crawled", "three", "four", "two"]])
    );

    assert_eq!(bo.search(json!({"query": "turn", "context": 1}))[0].get("context"), None);
    bo.post("/v1/search", json!({"query": "needle", "context": 101})).refused(413, "context");
}

#[test]
fn neighbours_count_in_max_tokens_nearest_first_and_outlast_tidying() {
    let world = World::new();
    let (ana, long) = (world.person(Identity::of("ana")), "word ".repeat(200));
    let junk = say(&ana, &["junk"; 100], json!({"session": "s"}));
    say(&ana, &[&long, "near", "needle", "next", "far"], json!({"session": "s"}));
    assert_eq!(around(&ana, json!({"context": 2, "max_tokens": 50})), json!([["near"], ["next"]]));
    assert_eq!(world.events().pop().unwrap().records.len(), 3);
    junk["turns"].as_array().unwrap().iter().for_each(|turn| _ = ana.delete(&path_of(turn)).ok());
    assert_eq!(around(&ana, json!({"context": 3})), json!([[long, "near"], ["next", "far"]]));
}
