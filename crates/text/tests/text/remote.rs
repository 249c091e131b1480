use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use bailiwick_outbound::fake::{Seen, Server, reply};
use bailiwick_text::embed::{EmbedError, EmbedderOptions};
use serde_json::{Value, json};

use crate::support::{embedder, with_options};

fn body(seen: &Seen) -> Value {
    serde_json::from_slice(&seen.body).unwrap()
}

fn inputs(seen: &Seen) -> Vec<String> {
    serde_json::from_value(body(seen)["input"].take()).unwrap()
}

/// Answers in reverse order, with the vector (length of the text, 1).
fn embeddings(seen: &Seen) -> Vec<u8> {
    let item = |(index, text): (usize, &String)| json!({"index": index, "embedding": [text.len(), 1]});
    let data: Vec<_> = inputs(seen).iter().enumerate().rev().map(item).collect();
    reply(200, &[], json!({"data": data}).to_string())
}

#[test]
fn accepts_each_form_of_url_and_sends_the_key_as_the_service_expects() {
    let azure = "/openai/deployments/d/embeddings?api-version=2024-10-21";
    let (bearer, api_key) = ((Some("Bearer k"), None), (None, Some("k")));
    for (given, called, key) in [
        ("", "/v1/embeddings", bearer),
        ("/v1/", "/v1/embeddings", bearer),
        ("/openai/v1?team=a", "/openai/v1/embeddings?team=a", bearer),
        ("/embeddings", "/embeddings", bearer),
        (azure, azure, api_key),
    ] {
        let server = Server::start(embeddings).unwrap();
        let options = EmbedderOptions { api_key: Some("k\n".into()), ..Default::default() };
        with_options(&server.url(given), options).embed_query("hi").unwrap();
        let seen = &server.seen()[0];
        assert_eq!((&*seen.target, (seen.header("authorization"), seen.header("api-key"))), (called, key));
        let sent = json!({"model": "text-embedding-3-small", "input": ["hi"], "encoding_format": "float"});
        assert_eq!(body(seen), sent);
    }
}

#[test]
fn splits_batches_by_count_and_size_and_matches_results_by_index() {
    let server = Server::start(embeddings).unwrap();
    let options = EmbedderOptions { max_tokens: Some(8192), ..Default::default() };
    let embedder = with_options(&server.url(""), options);
    let texts: Vec<String> = (0..70).chain(5000..5040).map(|words| "word ".repeat(words) + "end").collect();
    let vectors = embedder.embed_passages(&texts.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    assert_eq!(vectors.len(), texts.len());
    for (text, windows) in texts.iter().zip(vectors) {
        let [x, y] = windows.concat()[..] else { panic!("not one window") };
        assert_eq!((x / y).round() as usize, text.len());
        assert!((x.hypot(y) - 1.0).abs() < 1e-6);
    }
    assert!(server.seen().iter().all(|seen| inputs(seen).len() <= 32 && seen.body.len() < 140_000));
    assert_eq!(embedder.dimensions(), Some(2));
}

#[test]
fn a_long_text_is_sent_whole_in_windows() {
    let server = Server::start(embeddings).unwrap();
    let text = "A short sentence. ".repeat(200);
    let windows = embedder(&server.url("")).embed_passages(&[&text]).unwrap().remove(0);
    let sent = inputs(&server.seen()[0]);
    assert!(windows.len() == sent.len() && sent.len() > 3);
    assert_eq!(sent.join(" "), text.trim());
}

#[test]
fn refuses_unusable_answers() {
    let second = |item: &str| format!(r#"{{"data":[{{"index":0,"embedding":[1,2]}}{item}]}}"#);
    let too_long = json!({"data": ([0, 1].map(|i| json!({"index": i, "embedding": vec![1; 8193]})))});
    for answer in [
        "<html>".into(),
        too_long.to_string(),
        second(""),
        second(r#",{"index":0,"embedding":[1,2]}"#),
        second(r#",{"index":2,"embedding":[1,2]}"#),
        second(r#",{"index":1,"embedding":[1,2,3]}"#),
        second(r#",{"index":1,"embedding":[0,0]}"#),
        second(r#",{"index":1,"embedding":[]}"#),
        second(r#",{"index":1,"embedding":[1e60,1]}"#),
        second(r#",{"index":1,"embedding":[null,1]}"#),
    ] {
        let bytes = reply(200, &[], &answer);
        let server = Server::start(move |_| bytes.clone()).unwrap();
        let result = embedder(&server.url("")).embed_passages(&["a", "b"]);
        assert!(matches!(result, Err(EmbedError::BadAnswer(_))), "{answer:.200}");
    }
}

#[test]
fn notices_a_length_other_than_the_one_asked_for_or_seen_before() {
    let growing = |seen: &Seen| json!({"data": [{"embedding": vec![1; 2 + seen.number]}]}).to_string();
    let server = Server::start(move |seen| reply(200, &[], growing(seen))).unwrap();
    let learning = embedder(&server.url(""));
    assert_eq!(learning.dimensions(), None);
    learning.warm_up().unwrap();
    assert!(matches!(learning.embed_query("a"), Err(EmbedError::Dimensions { expected: 2, got: 3 })));

    let asking = with_options(&server.url(""), EmbedderOptions { dimensions: Some(9), ..Default::default() });
    assert!(matches!(asking.embed_query("a"), Err(EmbedError::Dimensions { expected: 9, got: 4 })));
    assert_eq!(body(&server.seen()[2])["dimensions"], 9);
}

#[test]
fn tells_an_outage_from_a_fault_and_quotes_nothing() {
    for (status, unavailable, advice) in
        [(503, true, "running"), (429, true, "again"), (401, false, "API key"), (404, false, "pull")]
    {
        let server = Server::start(move |_| reply(status, &[("retry-after-ms", "1")], "SECRET")).unwrap();
        let options = EmbedderOptions { api_key: Some("SECRET".into()), ..Default::default() };
        let error = with_options(&server.url("?key=SECRET"), options).embed_query("SECRET").unwrap_err();
        assert_eq!((error.is_unavailable(), server.seen().len() > 1), (unavailable, unavailable));
        let said = format!("{error} {error:?}");
        assert!(error.to_string().contains(advice) && !said.contains("SECRET"), "{said}");
    }
}

#[test]
fn a_dead_service_fails_within_about_two_seconds() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    // A TLS handshake that is never answered stands in for a host that drops packets.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for url in [format!("http://{closed}"), format!("https://{}", silent.local_addr().unwrap())] {
        let started = Instant::now();
        assert!(embedder(&url).embed_passages(&["a"]).unwrap_err().is_unavailable());
        assert!(started.elapsed() < Duration::from_millis(3900), "{url}");
    }
}
