//! Slow clients, slow work and too much of it.

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bailiwick_model::ManualClock;
use bailiwick_outbound::fake::{Server, reply};
use serde_json::json;

use super::{Watched, rest_of};
use crate::support::World;

const SEARCH: &str = r#"{"query": "any"}"#;
const HEALTH: &str = "GET /health HTTP/1.1\r\n\r\n";

#[test]
fn a_client_that_stalls_or_trickles_is_cut_off_but_an_idle_one_is_not() {
    let watched = Watched::start("none", "[http]\nclient_timeout_seconds = 1");
    let mut idle = watched.begin(HEALTH);
    let stalled = ["", "GET /hea", &watched.head(100)].map(|sent| watched.begin(sent));
    for sent in ["GET /health HTTP/1.1\r\nx: ", &watched.head(1 << 20)] {
        let mut trickling = watched.begin(sent);
        let mut drips = (0..600).map(|_| std::thread::sleep(Duration::from_millis(100)));
        assert!(drips.any(|()| trickling.write_all(b" ").is_err()), "{sent}");
    }
    for stream in stalled {
        assert_eq!(rest_of(stream), "");
    }
    watched.await_metric("bailiwick_slow_clients_total 5");
    watched.await_metric("bailiwick_requests_under_way 0");
    idle.write_all(b"GET /health HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    assert_eq!(rest_of(idle).matches("200 OK").count(), 2);
}

#[test]
fn a_connection_outlasts_a_refusal_that_came_before_the_body() {
    let watched = Watched::start("none", "");
    let mut stream = watched.begin("POST /v1/search HTTP/1.1\r\ncontent-length: 2\r\n\r\n");
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 401");
    stream.write_all(b"{}GET /health HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    assert!(rest_of(stream).contains("200 OK"));
}

#[test]
fn a_client_that_takes_no_answers_is_cut_off() {
    let watched = Watched::start("none", "[http]\nclient_timeout_seconds = 1");
    let _deaf = watched.begin(&"GET /openapi.json HTTP/1.1\r\n\r\n".repeat(500));
    watched.await_metric("bailiwick_slow_clients_total 1");
}

#[test]
fn an_idle_connection_is_closed_at_last_but_not_one_that_waits_for_the_server() {
    let slow = Server::start(|_| {
        std::thread::sleep(Duration::from_secs(2));
        reply(200, &[], r#"{"flagged": [false, false]}"#)
    });
    let slow = slow.unwrap();
    let limits = "[http]\nclient_timeout_seconds = 1\nidle_timeout_seconds = 1";
    let watched = Watched::start("none", &format!("{limits}\n[gate]\nclassifier = '{}'", slow.url("")));
    let idle = watched.begin(HEALTH);
    watched
        .server
        .bearing(&watched.token)
        .tool("/mcp", "remember", json!({"text": "Lunch is at noon."}))
        .unwrap();
    assert!(rest_of(idle).contains("200 OK"));
    assert!(!slow.seen().is_empty());
}

#[test]
fn requests_and_connections_beyond_the_limits_are_shed_until_there_is_room() {
    let watched = Watched::start("none", "[http]\nmax_requests = 1\nmax_connections = 3");
    let mut busy = watched.begin(&watched.head(SEARCH.len()));
    watched.await_metric("bailiwick_requests_under_way 1");
    let shed = rest_of(watched.begin(&format!("{}{SEARCH}", watched.head(SEARCH.len()))));
    assert!(
        ["503", "retry-after: 1", "x-request-id", "too busy"].iter().all(|part| shed.contains(part)),
        "{shed}"
    );
    watched.await_metric("bailiwick_connections 1");

    let _open = [HEALTH; 2].map(|sent| {
        let (mut stream, mut start) = (watched.begin(sent), [0; 12]);
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 200");
        stream
    });
    assert_eq!(rest_of(watched.begin("")), "");
    busy.write_all(SEARCH.as_bytes()).unwrap();
    assert!(rest_of(busy).contains("200 OK"));
    watched.await_metric("bailiwick_connections 2");
    watched.server.bearing(&watched.token).finds("any");
    watched.await_metric("bailiwick_shed_requests_total 1");
    watched.await_metric("bailiwick_shed_connections_total 1");
}

#[test]
fn large_bodies_beyond_their_budget_are_shed_and_small_ones_never() {
    let watched = Watched::start("none", "[http]\nmax_body_bytes = 100_000");
    let large = format!("{SEARCH}{}", " ".repeat(200_000));
    let ana = watched.server.bearing(&watched.token);
    let send = || ana.send("POST", "/v1/search", large.clone());
    // One that is only announced holds nothing, and one that is alone may be over the budget.
    let mut slow = watched.begin(&watched.head(large.len()));
    watched.await_metric("bailiwick_requests_under_way 1");
    send().ok();

    // Neither ends, so the server cannot hold both.
    let mut other = watched.begin(&watched.head(large.len()));
    watched.await_metric("bailiwick_requests_under_way 2");
    for stream in [&mut slow, &mut other] {
        _ = stream.write_all(&large.as_bytes()[..90_000]);
    }
    let shed = r#"bailiwick_request_duration_seconds_count{method="POST",route="/v1/search",status="503"}"#;
    watched.await_metric_like(|line| line.starts_with(shed));
    ana.finds("any");
    drop((slow, other));
    watched.await_metric("bailiwick_requests_under_way 0");
    send().ok();
}

#[test]
fn a_write_that_outlasts_the_request_timeout_stores_nothing() {
    let clock = Arc::new(OnceLock::<Arc<ManualClock>>::new());
    let moved = clock.clone();
    let embedder = Server::start(move |seen| {
        if String::from_utf8_lossy(&seen.body).contains("late") {
            moved.get().unwrap().advance(Duration::from_secs(60));
        }
        reply(200, &[], r#"{"data": [{"index": 0, "embedding": [1, 0]}]}"#)
    });
    let embedder = embedder.unwrap();
    let settings = "embedding.model = 'tiny'\nlimits.request_seconds = 60";
    let world = World::with(&format!("embedder = '{}'\n{settings}", embedder.url("")));
    clock.get_or_init(|| world.clock.clone());
    let ana = world.member("ana");
    ana.remember(json!({"text": "prompt"}));
    ana.write("memories", json!({"text": "late"})).refused(503, "limits.request_seconds");
    assert_eq!(ana.list("/v1/memories").len(), 1);
}
