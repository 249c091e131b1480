//! Every decision leaves one event, which holds no content and cannot be changed unseen.

use std::fs;

use bailiwick_audit::{Action, Outcome};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Install, World};

#[test]
fn each_read_write_and_denial_leaves_one_event_that_names_what_it_touched() {
    let world = World::new();
    let (ana, bo) = (world.member("canary-ana"), world.member("canary-bo"));
    let written =
        ana.write("documents", json!({"key": "canary", "text": "canary", "metadata": {"a": "canary"}}));
    let id = written.body["id"].as_str().unwrap().to_owned();
    let (path, found) = (format!("/v1/documents/{id}"), ana.post("/v1/search", json!({"query": "canary"})));
    let chunk = found.body["hits"][0]["id"].as_str().unwrap().to_owned();
    let share = json!({"readers": ["user:canary-bo"]});
    let cases = [
        (written, Action::Write, Outcome::Allowed, Some(&id)),
        (found, Action::Search, Outcome::Allowed, Some(&chunk)),
        (ana.get(&path), Action::Read, Outcome::Allowed, Some(&id)),
        (ana.get("/v1/documents?key=canary"), Action::List, Outcome::Allowed, Some(&id)),
        (bo.post("/v1/search", json!({"query": "canary"})), Action::Search, Outcome::Allowed, None),
        (bo.get(&path), Action::Read, Outcome::Denied, Some(&id)),
        (ana.put(&format!("{path}/access"), share), Action::ChangeAccess, Outcome::Allowed, Some(&id)),
        (bo.delete(&path), Action::Delete, Outcome::Denied, Some(&id)),
        (
            ana.write("memories", json!({"text": "canary", "vector": [1]})),
            Action::Write,
            Outcome::Failed,
            None,
        ),
        (ana.delete(&path), Action::Delete, Outcome::Allowed, Some(&id)),
    ];
    let events = world.events();
    assert_eq!(events.len(), cases.len());
    for (answer, action, outcome, touched) in cases {
        let event = events
            .iter()
            .find(|event| answer.headers["x-request-id"] == event.request_id.to_string())
            .unwrap();
        let ids: Vec<_> = event.records.iter().map(|touch| touch.id.to_string()).collect();
        assert_eq!((event.action, event.outcome, ids), (action, outcome, Vec::from_iter(touched.cloned())));
    }
    let hit = &events.iter().find(|event| event.action == Action::Search).unwrap().records[0];
    assert!(hit.hash.is_some() && hit.clause.is_some() && hit.revision.is_some(), "{hit:?}");
    assert_eq!(events.iter().map(|event| event.subject).collect::<std::collections::HashSet<_>>().len(), 2);
    assert!(!serde_json::to_string(&events).unwrap().contains("canary"));
}

#[test]
fn the_event_of_a_read_survives_a_kill() {
    let install = Install::new("none");
    let server = install.serve(&[]);
    let answer = server.bearing(&install.run(&["token", "--subject", "ana"])).get("/v1/memories");
    drop(server);
    let link: Value = serde_json::from_str(&install.run(&["audit", "export"])).unwrap();
    assert_eq!(link["event"]["request_id"], answer.headers["x-request-id"].to_str().unwrap());
}

/// Three events of writes and three of reads.
fn used_install() -> Install {
    let install = Install::new("none");
    for word in ["one", "two", "three"] {
        install.run(&["remember", word]);
        install.run(&["search", word]);
    }
    assert_eq!(install.json(&["audit", "verify"])["events"], 6);
    install
}

#[test]
fn verify_fails_on_a_changed_removed_or_moved_event_of_a_read() {
    let install = used_install();
    let [file] = &install.files("reads-0.jsonl")[..] else { panic!() };
    let original = fs::read_to_string(file).unwrap();
    let [first, second, third] = original.lines().collect::<Vec<_>>()[..] else { panic!() };
    let changed = third.replace("allowed", "denied");
    for lines in [
        vec![first, second, &changed],
        vec![first, third],
        vec![second, first, third],
        vec![first, "{", third],
    ] {
        fs::write(file, lines.join("\n") + "\n").unwrap();
        assert!(install.fails(&["audit", "verify"]).contains("audit"));
        assert!(install.fails(&["audit", "export"]).contains("audit"));
    }
    // Half a line is what a power cut leaves. The next process cuts it off and goes on.
    fs::write(file, format!("{original}{}", &third[..40])).unwrap();
    install.run(&["search", "one"]);
    assert_eq!(install.json(&["audit", "verify"])["events"], 7);
}

#[test]
fn verify_fails_on_a_changed_or_removed_event_of_a_write() {
    for sql in [
        "UPDATE audit SET event = replace(event, 'allowed', 'denied') WHERE number = 2",
        "DELETE FROM audit WHERE number = 2",
    ] {
        let install = used_install();
        for file in install.files("records.db") {
            Connection::open(file).unwrap().execute(sql, []).unwrap();
        }
        assert!(install.fails(&["audit", "verify"]).contains("event 2 of the audit chain \"writes\""));
    }
}

#[test]
fn the_operators_trail_outlives_a_tenant() {
    let install = Install::new("none");
    install.run(&["tenant", "create", "acme"]);
    install.run(&["tenant", "delete", "acme"]);
    assert!(install.fails(&["audit", "verify", "--tenant", "acme"]).contains("no such tenant"));
    let trail = install.run(&["audit", "export", "--operator"]);
    let events = trail.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].take());
    let actions: Vec<_> = events.map(|event| json!([event["action"], event["tenant"]])).collect();
    assert_eq!(actions, [json!(["create_tenant", "acme"]), json!(["delete_tenant", "acme"])]);
}
