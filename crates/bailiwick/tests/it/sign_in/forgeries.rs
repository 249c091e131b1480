//! Tokens that must not sign in, or not as what they claim.

use aws_lc_rs::hmac;
use serde_json::json;

use super::fake::{Site, encode, jwk, status, with};

#[test]
fn a_signed_token_is_refused_unless_it_is_for_this_server_now() {
    let site = Site::plain("claims.guest = 'guest'\nroles = ['admin']\nclaims.roles = ['realm', 'roles']");
    let now = site.world.service.now().seconds();
    site.me(json!({"aud": ["other", "api://memory"], "nbf": now + 60, "iat": now as f64 + 0.5}));
    site.refuses(&[
        (json!({"aud": "other"}), "another audience"),
        (json!({"aud": "api://memory/"}), "another audience"),
        (json!({"aud": []}), "another audience"),
        (json!({"aud": null}), "another audience"),
        (json!({"exp": now}), "expired"),
        (json!({"exp": null}), "\"exp\""),
        (json!({"exp": "never"}), "\"exp\""),
        (json!({"iat": null}), "\"iat\""),
        (json!({"iat": now + 61}), "not valid yet"),
        (json!({"nbf": now + 61}), "not valid yet"),
        (json!({"sub": null}), "no subject"),
        (json!({"sub": ""}), "empty"),
        (json!({"sub": "x".repeat(1024)}), "at most"),
        (json!({"sub": 7}), "\"sub\" must be text"),
        (json!({"groups": ["hr", 7]}), "\"groups\""),
        (json!({"groups": {"hr": true}}), "\"groups\""),
        (json!({"realm": "admin"}), "inside an object"),
        (json!({"guest": "maybe"}), "\"guest\""),
        (json!({"act": {"client_id": "bot"}}), "\"act\""),
        (json!({"act": {"sub": "bot", "iss": "https://other.example"}}), "same issuer"),
        (json!({"nonce": "n"}), "not an access token"),
        (json!({"client_id": null}), "not an access token"),
        (json!({"cnf": {"jkt": "x"}}), "cnf"),
    ]);
    site.signed(0, json!({"typ": "logout+jwt"}), json!({})).get("/v1/me").refused(401, "not an access token");
}

#[test]
fn a_token_ends_on_time_though_it_is_cached() {
    let site = Site::plain("");
    let ana = site.person(json!({"exp": site.world.service.now().seconds() + 100}));
    site.world.wait(99);
    assert_eq!(status(&ana), 200);
    site.world.wait(1);
    ana.get("/v1/me").refused(401, "expired");
}

#[test]
fn another_issuer_or_algorithm_is_refused_without_a_call() {
    let site = Site::plain("");
    let claims = encode(site.claims(json!({})).to_string());
    let message = format!("{}.{claims}", encode(r#"{"alg":"HS256","kid":"k0"}"#));
    let mac =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, jwk(0).to_string().as_bytes()), message.as_bytes());
    let forged = [
        site.person(json!({"iss": site.server.url("/other")})),
        site.person(json!({"iss": format!("{}/", site.url)})),
        site.person(json!({"iss": [site.url]})),
        site.person(json!({"iss": null})),
        site.person(json!({"iss": "bailiwick", "aud": "bailiwick-operator"})),
        site.signed(0, json!({"alg": "RS512"}), json!({})),
        site.signed(0, json!({"crit": ["b64"]}), json!({})),
        site.world.bearing(&format!("{message}.{}", encode(mac))),
        site.world.bearing(&format!("{}.{claims}.", encode(r#"{"alg":"none","kid":"k0"}"#))),
    ];
    assert_eq!(forged.each_ref().map(status), [401; 9]);
    assert_eq!(site.server.seen().len(), 0);
}

#[test]
fn only_a_published_signing_key_counts() {
    let site = Site::plain("algorithms = ['RS256', 'RS512', 'ES256', 'EdDSA']");
    let named = |id: &str, changes| with(with(jwk(1), json!({"kid": id})), changes);
    site.published().keys = vec![
        json!("junk"),
        json!({"kty": "oct", "kid": "k0", "k": "c2VjcmV0"}),
        json!({"kty": "RSA", "kid": "k0", "n": "!", "e": "AQAB"}),
        json!({"kty": "OKP", "crv": "Ed25519", "kid": "short", "x": "AA"}),
        named("enc", json!({"use": "enc"})),
        named("wrap", json!({"use": null, "key_ops": ["wrapKey"]})),
        named("rs512", json!({"alg": "RS512"})),
        named("theirs", json!({"issuer": "https://other.example"})),
        jwk(0),
    ];
    let ana = site.person(json!({}));
    assert_eq!(
        [&ana, &site.signed(1, json!({"kid": "rs512", "alg": "RS512"}), json!({}))].map(status),
        [200; 2]
    );

    let parts: Vec<_> = ana.token.split('.').collect();
    let altered = encode(site.claims(json!({"sub": "bo"})).to_string());
    assert_eq!(status(&site.world.bearing(&[parts[0], &altered, parts[2]].join("."))), 401);
    let headers = [
        json!({"kid": "k0"}),
        json!({"kid": "k0", "alg": "ES256"}),
        json!({"kid": "short", "alg": "EdDSA"}),
        json!({"kid": "enc"}),
        json!({"kid": "wrap"}),
        json!({"kid": "rs512"}),
        json!({"kid": "theirs"}),
        json!({"kid": null}),
        json!({"jwk": jwk(1), "jku": site.server.url("/mine")}),
    ];
    assert_eq!(headers.map(|header| status(&site.signed(1, header, json!({})))), [401; 9]);
    assert_eq!(site.server.seen().len(), 2);
}

#[test]
fn an_issuer_names_only_its_own_tenant_and_roles() {
    let claims = json!({"roles": ["admin", "auditor", "operator"], "tenant": "globex", "fleet": "red"});
    let me = Site::plain("").me(claims.clone());
    assert_eq!([&me["tenant"], &me["roles"], &me["fleet"]], [&json!("acme"), &json!([]), &json!(null)]);

    let site = Site::plain("roles = ['auditor', 'curator']");
    assert_eq!(site.me(claims.clone())["roles"], json!(["auditor"]));
    site.person(claims).get("/v1/groups").refused(403, "admin");
    site.person(json!({"sub": "operator"})).get("/v1/tenants").refused(403, "operator");
}

#[test]
fn a_token_from_before_its_tenant_was_made_again_is_refused() {
    let site = Site::plain("");
    let (before, operator) = (site.person(json!({})), site.world.operator());
    site.world.wait(1);
    operator.delete("/v1/tenants/acme").ok();
    operator.post("/v1/tenants", json!({"name": "acme"})).ok();
    site.world.wait(1);
    assert_eq!([status(&before), status(&site.person(json!({})))], [401, 200]);
}
