//! Real processes on one data directory: killed, side by side, and racing.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::support::{Install, texts};

const BATCH: usize = 7;

#[test]
fn a_kill_during_concurrent_writes_loses_no_acknowledged_write_and_leaves_no_half_batch() {
    let install = Install::new("byo:3");
    let token = install.run(&["token", "--subject", "ana"]);
    let (mut acknowledged, mut random) = (BTreeSet::new(), fastrand::Rng::with_seed(9));
    for round in 0..6 {
        let server = install.serve(&[]);
        let (ana, (answered, answers)) = (server.bearing(&token), mpsc::channel());
        thread::scope(|scope| {
            for writer in 0..6 {
                let (ana, answered) = (&ana, answered.clone());
                scope.spawn(move || {
                    for batch in (0..).map(|number| format!("{round}-{writer}-{number}")) {
                        let memory = json!({"text": "word", "session": batch, "vector": [1, 2, 3]});
                        let body = json!({"memories": vec![memory; BATCH]}).to_string();
                        let Some(answer) = ana.try_send("POST", "/v1/memories", body.into()) else { return };
                        answer.ok();
                        answered.send(batch).unwrap();
                    }
                });
            }
            drop(answered);
            acknowledged.extend(answers.iter().take(random.usize(1..40)));
            drop(server);
            acknowledged.extend(answers.iter());
        });
    }

    let server = install.serve(&[]);
    let mut stored = BTreeMap::<String, usize>::new();
    for memory in server.bearing(&token).list("/v1/memories?limit=1000") {
        assert_eq!((&memory["text"], &memory["vector"]), (&json!("word"), &json!([1.0, 2.0, 3.0])));
        *stored.entry(memory["session"].as_str().unwrap().into()).or_default() += 1;
    }
    assert!(acknowledged.len() >= 6);
    assert_eq!(acknowledged.iter().find(|batch| !stored.contains_key(*batch)), None);
    assert_eq!(stored.iter().find(|(_, size)| **size != BATCH), None);
    // An event commits with its write, so there is exactly one for each batch that landed.
    let trail = install.run(&["audit", "export"]);
    assert_eq!(trail.matches(r#""action":"write""#).count(), stored.len());
}

#[test]
fn what_a_command_changes_holds_from_the_running_servers_next_request() {
    let install = Install::new("none");
    let server = install.serve(&[]);
    let bo = server.bearing(&install.run(&["token", "--subject", "bo"]));
    assert_eq!(bo.finds("walrus"), [""; 0]);

    let id = install.run(&["remember", "walrus one", "--key", "k", "--reader", "user:bo"]);
    assert_eq!(bo.finds("walrus"), ["walrus one"]);
    install.run(&["remember", "walrus two", "--key", "k"]);
    assert_eq!(bo.finds("walrus"), ["walrus two"]);
    install.run(&["forget", &id]);
    assert_eq!(bo.finds("walrus"), [""; 0]);

    install.write("notes/a.md", "walrus three");
    install.run(&["ingest", "notes", "--reader", "everyone"]);
    assert_eq!(bo.finds("walrus"), ["walrus three"]);
    install.run(&["ingest", "notes", "--private"]);
    assert_eq!(bo.finds("walrus"), [""; 0]);

    bo.remember(json!({"text": "narwhal", "access": {"readers": ["user:local"]}}));
    assert_eq!(install.json(&["search", "narwhal"])["hits"][0]["provenance"]["written_by"], "user:bo");

    let cy = server.bearing(&install.run(&["token", "--tenant", "acme", "--subject", "cy"]));
    assert_eq!(cy.get("/v1/me").status, 401);
    install.run(&["tenant", "create", "acme"]);
    cy.remember(json!({"text": "orca"}));
    install.run(&["tenant", "delete", "acme"]);
    install.run(&["tenant", "create", "acme"]);
    assert_eq!(cy.get("/v1/me").status, 401);
    let cy = server.bearing(&install.run(&["token", "--tenant", "acme", "--subject", "cy"]));
    assert_eq!(cy.finds("orca"), [""; 0]);
}

#[test]
fn writers_of_one_key_through_two_servers_make_one_record_and_lose_no_version() {
    let install = Install::new("none");
    let token = install.run(&["token", "--subject", "ana"]);
    let servers = [install.serve(&[]), install.serve(&[])];
    let ana = |number: usize| servers[number % 2].bearing(&token);
    let together = |work: &(dyn Fn(usize) -> Vec<Value> + Sync)| -> Vec<Value> {
        thread::scope(|scope| {
            let writers: Vec<_> = (0..6).map(|writer| scope.spawn(move || work(writer))).collect();
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        })
    };

    let written = together(&|writer| {
        let write = |number| {
            let text = format!("draft {writer}-{number}");
            let mut answer = ana(writer).write("memories", json!({"key": "k", "text": text})).ok();
            answer["text"] = text.into();
            answer
        };
        (0..8).map(write).collect()
    });
    let by_version: BTreeMap<_, _> =
        written.iter().map(|one| (one["version"].as_u64().unwrap(), one)).collect();
    assert!(by_version.keys().copied().eq(1..=48), "{by_version:?}");
    assert!(written.iter().all(|one| one["id"] == written[0]["id"]));
    let last = texts(&[by_version[&48].clone()]);
    assert_eq!([ana(0).finds("draft"), ana(1).finds("draft")], [last.clone(), last]);

    let path = format!("/v1/memories/{}", written[0]["id"].as_str().unwrap());
    let mut statuses = together(&|writer| {
        let patch = json!({"metadata": {"by": writer}});
        vec![ana(writer).with_header("if-match", "\"48\"").patch(&path, patch).status.into()]
    });
    statuses.sort_by_key(Value::as_u64);
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
}

#[test]
fn first_runs_at_once_agree_on_one_install() {
    let install = Install::new("none");
    let start = |number| {
        let mut command = install.command(&["remember", &format!("note {number}")]);
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    for mut run in (0..6).map(start).collect::<Vec<_>>() {
        assert!(run.wait().unwrap().success());
    }
    assert_eq!(install.json(&["search", "note"])["hits"].as_array().unwrap().len(), 6);
    install.run(&["audit", "verify"]);
}

#[test]
#[cfg(unix)]
fn a_stalled_client_cannot_keep_a_server_from_stopping() {
    use std::io::{Read, Write};

    let install = Install::new("none");
    let token = install.run(&["token", "--subject", "ana"]);
    let mut server = Install::start(&mut install.command(&["serve", "--listen", "localhost:0"]));
    let mut client = std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap();
    let head = format!("authorization: Bearer {token}\r\ncontent-length: 9\r\nexpect: 100-continue");
    write!(client, "POST /v1/search HTTP/1.1\r\nhost: x\r\n{head}\r\n\r\n").unwrap();
    // The server now waits for a body that never comes.
    client.read_exact(&mut [0; 12]).unwrap();
    let ended = (0..600).find_map(|_| {
        thread::sleep(std::time::Duration::from_millis(50));
        server.ask_to_stop()
    });
    assert_eq!(ended, Some(true));
}
