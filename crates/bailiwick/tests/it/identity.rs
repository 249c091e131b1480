//! No identity, no scope, no answer: the built-in issuer's tokens and the life of a tenant.

use aws_lc_rs::hmac;
use bailiwick_model::{Name, Time};
use bailiwick_token::Claims;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::{Identity, Install, World};

fn payload(token: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

fn encoded(part: &Value) -> String {
    URL_SAFE_NO_PAD.encode(part.to_string())
}

#[test]
fn a_missing_forged_or_wrongly_signed_token_gets_nothing() {
    let world = World::new();
    let ana = world.member("ana");
    let path = ana.remember(json!({"text": "secret"}));
    let [header, body, signature] = ana.token.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let edited = |claim: &str, value: Value| {
        let mut claims = payload(&ana.token);
        claims[claim] = value;
        format!("{header}.{}.{signature}", encoded(&claims))
    };
    // The classic confusion: the published key, used as a shared secret.
    let keys = world.bearing("").get("/.well-known/jwks.json").ok();
    let public = URL_SAFE_NO_PAD.decode(keys["keys"][0]["x"].as_str().unwrap()).unwrap();
    let signed = format!("{}.{body}", encoded(&json!({"alg": "HS256", "typ": "JWT"})));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &public), signed.as_bytes());

    for token in [
        String::new(),
        "nonsense".into(),
        format!("{header}.{body}."),
        format!("{}.{body}.", encoded(&json!({"alg": "none"}))),
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(tag)),
        edited("sub", json!("bo")),
        edited("tenant", json!("globex")),
        edited("roles", json!(["admin"])),
        World::new().member("ana").token,
    ] {
        let stranger = world.bearing(&token);
        for answer in [
            stranger.get("/v1/me"),
            stranger.get(&path),
            stranger.delete(&path),
            stranger.post("/v1/search", json!({"query": "secret"})),
            stranger.write("memories", json!({"text": "secret"})),
        ] {
            assert_eq!(
                (answer.status, &answer.body["error"]["code"]),
                (401, &json!("unauthenticated")),
                "{token}"
            );
            assert!(answer.headers.contains_key("x-request-id"));
        }
    }
    let basic = world.bearing("").with_header("authorization", &format!("Basic {}", ana.token));
    basic.get("/v1/me").refused(401, "Bearer");
    ana.with_header("authorization", "Bearer other").get("/v1/me").refused(401, "one header");
    assert_eq!(ana.finds("secret"), ["secret"]);
}

#[test]
fn a_token_that_was_in_use_stops_when_it_expires() {
    let world = World::new();
    let end: Time = world.time_in(60).parse().unwrap();
    let claims = Claims::member(Name::literal("acme"), Name::literal("ana"), world.service.now(), end);
    let ana = world.bearing(&world.service.issue_token(claims).unwrap());
    ana.get("/v1/me").ok();
    world.wait(59);
    ana.get("/v1/me").ok();
    world.wait(1);
    ana.get("/v1/me").refused(401, "expired");
}

#[test]
fn a_tenant_made_again_inherits_neither_data_nor_tokens() {
    let world = World::new();
    let (operator, old) = (world.operator(), world.member("ana"));
    let path = old.remember(json!({"text": "secret", "access": {"readers": ["everyone"]}}));
    let neighbour = world.person(Identity::of("ana").tenant("globex"));
    neighbour.remember(json!({"text": "secret too"}));
    world.wait(1);
    operator.delete("/v1/tenants/acme").ok();
    assert_eq!(old.get(&path).status, 401);
    operator.post("/v1/tenants", json!({"name": "acme"})).ok();
    assert_eq!(old.get("/v1/me").status, 401);
    let new = world.member("ana");
    assert_eq!((new.get(&path).status, new.finds("secret").len()), (404, 0));
    assert_eq!(neighbour.finds("secret"), ["secret too"]);
}

#[test]
fn only_the_operator_keeps_tenants() {
    let world = World::new();
    let impostor = world.person(Identity::of("operator").role("operator").role("admin"));
    impostor.get("/v1/tenants").refused(403, "operator");
    impostor.post("/v1/tenants", json!({"name": "new"})).refused(403, "operator");
    impostor.delete("/v1/tenants/globex").refused(403, "operator");
    let operator = world.operator();
    operator.post("/v1/tenants", json!({"name": "acme"})).refused(409, "exists");
    operator.delete("/v1/tenants/default").refused(409, "always exists");
    operator.delete("/v1/tenants/other").refused(404, "no tenant");
    assert_eq!(operator.list("/v1/tenants?limit=1").len(), 3);
}

#[test]
fn the_token_command_signs_what_it_is_told() {
    let install = Install::new("none");
    let flags = "token --subject a:b --group hr --group x,y --role curator --agent bot --guest --ttl 90s";
    let token = install.run(&flags.split(' ').collect::<Vec<_>>());
    let claims = payload(&token);
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 90);
    assert_eq!(claims["act"], json!({"sub": "bot"}));
    let server = install.serve(&[]);
    let me = server.bearing(&token).get("/v1/me").ok();
    let expected = json!({"tenant": "default", "subject": "a:b", "groups": ["hr", "x,y"], "roles": ["curator"], "agent": "bot", "guest": true});
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(me[field], *value, "{field}"));
}

#[test]
fn a_subject_over_its_rate_is_told_to_wait_and_others_are_not() {
    let world = World::with("embedder = 'none'\n[limits]\nrequests_per_second = 2");
    let ana = world.member("ana");
    let refusal = (0..1000).map(|_| ana.get("/v1/me")).find(|answer| answer.status != 200).unwrap();
    assert!(refusal.headers.contains_key("retry-after"));
    refusal.refused(429, "a second");
    world.member("bo").get("/v1/me").ok();
}
