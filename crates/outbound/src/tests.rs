//! The client against a scripted server.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::{Duration, Instant},
};

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::{
    Client, ErrorKind, Options, RetryPolicy,
    download::redirect_target,
    fake::{Server, reply},
    retry::requested_wait,
};

fn client() -> Client {
    Client::with_options(Options { retry: RetryPolicy::immediate(2), ..Options::default() })
}

fn always(status: u16, headers: &[(&str, &str)], body: &str) -> Server {
    let answer = reply(status, headers, body);
    Server::start(move |_| answer.clone()).unwrap()
}

fn closed_port() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

#[test]
fn sends_headers_query_and_each_kind_of_body() {
    let server = always(200, &[("etag", "7")], r#"{"ok":true}"#);
    let post = || client().post(server.url("/a?x=1"));
    let response = post().bearer("t").query("q", "a&b").json(&json!({"k": 1})).send().unwrap();
    assert_eq!(response.json::<Value>().unwrap(), json!({"ok": true}));
    assert_eq!(response.header("ETag"), Some("7"));
    post().form(&[("scope", "a b&c")]).send().unwrap();
    post().bytes("application/pdf", [0, 255]).send().unwrap();

    let seen = server.seen();
    assert_eq!((&*seen[0].method, &*seen[0].target), ("POST", "/a?x=1&q=a%26b"));
    assert_eq!(seen[0].header("authorization"), Some("Bearer t"));
    let bodies: Vec<_> = seen.iter().map(|s| (s.header("content-type").unwrap(), &*s.body)).collect();
    assert_eq!(bodies[0], ("application/json", &br#"{"k":1}"#[..]));
    assert_eq!(bodies[1], ("application/x-www-form-urlencoded", &b"scope=a+b%26c"[..]));
    assert_eq!(bodies[2], ("application/pdf", &[0, 255][..]));
}

#[test]
fn retries_only_transient_statuses_and_hands_over_the_last_answer() {
    for (status, attempts, when_at_most_once) in
        [(408, 3, 3), (429, 3, 3), (500, 3, 1), (503, 3, 3), (504, 3, 1), (400, 1, 1), (409, 1, 1)]
    {
        let server = always(status, &[], "why");
        let response = client().post(server.url("/")).send().unwrap();
        assert_eq!((response.status().as_u16(), response.body()), (status, &b"why"[..]));
        assert_eq!(server.seen().len(), attempts, "{status}");
        client().post(server.url("/")).at_most_once().send().unwrap();
        assert_eq!(server.seen().len(), attempts + when_at_most_once, "{status}");
        client().post(server.url("/")).retry(RetryPolicy::none()).send().unwrap();
        assert_eq!(server.seen().len(), attempts + when_at_most_once + 1, "{status}");
    }
}

#[test]
fn repeats_a_broken_exchange_unless_it_must_happen_at_most_once() {
    let flaky = || {
        let cut_short = b"HTTP/1.1 200 \r\ncontent-length: 9\r\n\r\npart".to_vec();
        let answers = [Vec::new(), cut_short, reply(200, &[], "whole")];
        Server::start(move |seen| answers[seen.number].clone()).unwrap()
    };
    let server = flaky();
    assert_eq!(client().post(server.url("/")).json("hi").send().unwrap().body(), b"whole");
    assert_eq!(server.seen()[2].body, br#""hi""#);

    let server = flaky();
    let error = client().post(server.url("/")).at_most_once().send().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Broken(_)), "{error}");
}

#[test]
fn reads_every_form_of_retry_after() {
    let wait = |pairs: &[(&'static str, &str)]| {
        let headers: HeaderMap =
            pairs.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap())).collect();
        requested_wait(&headers).map(|wait| wait.as_millis())
    };
    assert_eq!(wait(&[("retry-after", "1.5")]), Some(1500));
    assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250));
    let (now, later) = ("Sun, 06 Nov 1994 08:49:30 GMT", "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_eq!(wait(&[("date", now), ("retry-after", later)]), Some(7000));
    assert_eq!(wait(&[("date", later), ("retry-after", now)]), Some(0));
    assert_eq!(wait(&[("retry-after", "1e300")]), Some(Duration::MAX.as_millis()));
    for nonsense in ["-1", "NaN", "soon"] {
        assert_eq!(wait(&[("retry-after", nonsense)]), None);
    }
}

#[test]
fn waits_as_long_as_asked_but_not_past_the_budget() {
    let server = always(429, &[("retry-after", "0.06")], "");
    let started = Instant::now();
    client().get(server.url("/")).send().unwrap();
    assert!(started.elapsed() >= Duration::from_millis(120));

    let server = always(429, &[("retry-after", "2")], "");
    let impatient = RetryPolicy { max_total: Duration::from_secs(1), ..RetryPolicy::immediate(1) };
    let response = client().get(server.url("/")).retry(impatient).send().unwrap();
    assert_eq!((server.seen().len(), response.retry_after()), (1, Some(Duration::from_secs(2))));
}

#[test]
fn backs_off_while_nothing_listens() {
    let policy = RetryPolicy { first_delay: Duration::from_millis(40), ..RetryPolicy::immediate(2) };
    let started = Instant::now();
    let error = client().get(closed_port()).retry(policy).send().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Connect(_)) && error.is_transient(), "{error}");
    assert!(started.elapsed() >= Duration::from_millis(30 + 60));
}

#[test]
fn times_out_on_an_answer_that_only_drips() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert_ne!(stream.read(&mut [0; 1024]).unwrap(), 0);
        stream.write_all(b"HTTP/1.1 200 \r\ncontent-length: 100\r\n\r\n").unwrap();
        while stream.write_all(b".").is_ok() {
            thread::sleep(Duration::from_millis(20));
        }
    });
    let error = client().get(url).timeout(Duration::from_millis(200)).send().unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Timeout);
}

#[test]
fn caps_an_answer_that_declares_no_length() {
    let server = Server::start(|_| b"HTTP/1.1 200 \r\n\r\n0123456789".to_vec()).unwrap();
    let get = |limit| client().get(server.url("/")).max_response_bytes(limit);
    assert_eq!(get(10).send().unwrap().body().len(), 10);
    assert_eq!(get(9).send().unwrap_err().kind(), &ErrorKind::TooLarge { limit: 9 });
    let error = get(9).download().unwrap().write_to(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::TooLarge { limit: 9 });
}

#[test]
fn follows_redirects_only_for_anonymous_downloads() {
    let target = Server::start(|seen| reply(if seen.number == 0 { 503 } else { 200 }, &[], "file")).unwrap();
    let front = always(302, &[("location", &target.url("/file"))], "");
    let get = || client().get(front.url("/"));

    assert_eq!(get().send().unwrap().status(), 302);
    let with_password = client().get(front.url("/").replace("//", "//ann:pw@"));
    for request in [get().bearer("t"), get().header("api-key", "k"), get().json("body"), with_password] {
        assert!(matches!(request.download().err().unwrap().kind(), ErrorKind::Redirect(_)));
    }
    assert!(target.seen().is_empty());

    let mut file = Vec::new();
    assert_eq!(get().download().unwrap().write_to(&mut file).unwrap(), 4);
    assert_eq!(file, b"file");
}

#[test]
fn refuses_endless_and_downgrading_redirects() {
    let server =
        Server::start(|seen| reply(if seen.number < 50 { 307 } else { 200 }, &[("location", "/")], ""));
    let server = server.unwrap();
    assert!(matches!(client().get(server.url("/")).download().err().unwrap().kind(), ErrorKind::Redirect(_)));

    let from = "https://example.com/a".parse().unwrap();
    assert_eq!(redirect_target(&from, Some("/b")).unwrap().as_str(), "https://example.com/b");
    for location in [Some("http://example.com/b"), Some("file:///b"), None] {
        assert!(redirect_target(&from, location).is_err());
    }
}

#[test]
fn errors_hold_no_secret() {
    let server = always(401, &[], r#""SECRET""#);
    let secret = |base: String| client().get(base.replace("//", "//SECRET:SECRET@") + "/SECRET?key=SECRET");
    let response = secret(server.url("")).send().unwrap();
    assert!(!format!("{response:?}").contains("SECRET"));
    let errors = [
        response.json::<u32>().unwrap_err(),
        response.error_for_status().unwrap_err(),
        secret(server.url("")).download().err().unwrap(),
        secret(server.url("")).bearer("SECRET\n").send().unwrap_err(),
        secret(closed_port()).send().unwrap_err(),
        secret(server.url("").replace("http", "ftp")).send().unwrap_err(),
    ];
    for error in errors {
        assert!(!format!("{error} {error:?}").contains("SECRET"), "{error}");
    }
}

#[tokio::test]
async fn is_created_and_dropped_inside_a_runtime() {
    let server = always(204, &[], "");
    let client = client();
    let request = client.get(server.url("/"));
    assert_eq!(tokio::task::spawn_blocking(|| request.send()).await.unwrap().unwrap().status(), 204);
    drop(client);
}
