use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_seal::PublicKey;
use serde_json::{Value, json};

use super::{ACME, Site, noted};
use crate::support::{Identity, Person, World};

fn works(world: &World, holder: &Person) -> bool {
    match world.bearing(&holder.token).get("/v1/me").status {
        200 => true,
        401 => false,
        other => panic!("{other}"),
    }
}

fn receipt(world: &World, subject: &str) -> Value {
    world.member(subject).remember(json!({"text": "a note"}));
    let answer = world.admin().post("/v1/erasures", json!({"subject": format!("user:{subject}")})).ok();
    answer.get("receipt").unwrap_or(&answer).clone()
}

#[test]
fn old_tokens_end_in_every_process_and_old_evidence_still_verifies() {
    let site = Site::new();
    let (one, other) = (site.open(), site.open());
    let (ana, operator, before) = (other.member("ana"), other.operator(), receipt(&other, "bo"));
    let key = other.admin().post("/v1/keys/app", json!({"subject": "app"})).ok();
    let app = other.bearing(key["key"].as_str().unwrap());
    other.service.sign_checkpoints();
    assert!(works(&other, &ana) && works(&other, &app));

    one.service.rotate_signing_keys(Duration::ZERO).unwrap();
    assert_eq!([&ana, &app, &operator].map(|holder| works(&other, holder)), [false, true, true]);
    assert!(works(&one, &other.member("ana")));
    assert_eq!(one.service.verify_trail(Some(&ACME)).unwrap().faults, [""; 0]);

    let after = receipt(&other, "cy");
    assert_ne!(before["key_id"], after["key_id"]);
    let mut published =
        one.bearing("").get("/.well-known/jwks.json").ok()["keys"].as_array().unwrap().clone();
    published.retain(|key| key["kid"].as_str().unwrap().starts_with("evidence"));
    let published: Vec<PublicKey> = serde_json::from_value(published.into()).unwrap();
    for receipt in [before, after] {
        bailiwick_seal::verify(receipt, &published).unwrap();
    }

    let ana = other.member("ana");
    one.service.rotate_operator_key(Duration::ZERO).unwrap();
    assert_eq!([&ana, &operator, &one.operator()].map(|holder| works(&other, holder)), [true, false, true]);
    assert_eq!(
        [Action::RotateSigningKeys, Action::RotateOperatorKey].map(|action| noted(&one, action)),
        [1, 1]
    );
}

#[test]
fn a_grace_ends_on_time_or_with_a_rotation_that_gives_none() {
    let site = Site::new();
    let (one, other) = (site.open(), site.open());
    let first = one.member("ana");
    one.service.rotate_signing_keys(Duration::from_secs(60)).unwrap();
    let second = one.member("ana");
    one.service.rotate_signing_keys(Duration::from_secs(600)).unwrap();
    assert_eq!([&first, &second].map(|holder| works(&other, holder)), [true, true]);
    one.wait(60);
    assert_eq!([&first, &second].map(|holder| works(&other, holder)), [false, true]);
    one.service.rotate_signing_keys(Duration::ZERO).unwrap();
    assert!(!works(&other, &second));

    let delegate = one.person(Identity::of("app").role("delegate"));
    one.service.rotate_signing_keys(Duration::from_secs(60)).unwrap();
    assert_eq!(delegate.post("/v1/token/exchange", json!({"subject": "ana"})).ok()["expires_in"], 60);
}
