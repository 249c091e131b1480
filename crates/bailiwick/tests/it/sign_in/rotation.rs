//! Fetching and keeping an issuer's keys.

use serde_json::json;

use super::fake::{Site, jwk, status};

const HOUR: u64 = 3600;

#[test]
fn unknown_keys_cause_one_fetch_in_five_minutes() {
    let site = Site::plain("");
    let flood = || {
        let people: Vec<_> =
            (0..16).map(|n| site.signed(1, json!({"kid": format!("x{n}")}), json!({}))).collect();
        std::thread::scope(|threads| {
            for person in &people {
                threads.spawn(move || assert_eq!(status(person), 401));
            }
        });
    };
    flood();
    site.published().keys.push(jwk(1));
    let rotated = site.signed(1, json!({}), json!({}));
    site.world.wait(299);
    flood();
    assert_eq!((status(&rotated), site.fetches()), (401, 1));
    site.world.wait(1);
    flood();
    assert_eq!((status(&rotated), site.fetches()), (200, 2));
}

#[test]
fn a_withdrawn_key_stops_working_within_an_hour() {
    let site = Site::plain("");
    let early = site.person(json!({}));
    assert_eq!(status(&early), 200);
    site.published().keys = vec![jwk(1)];
    site.world.wait(HOUR - 10);
    let late = site.person(json!({}));
    assert_eq!([status(&early), status(&late)], [200; 2]);
    assert!(site.world.service.has_verified(&late.token));
    site.world.wait(10);
    assert!(!site.world.service.has_verified(&late.token));
    assert_eq!([status(&early), status(&late)], [401; 2]);
    assert_eq!((status(&site.signed(1, json!({"kid": null}), json!({}))), site.fetches()), (200, 2));
}

#[test]
fn the_last_good_keys_outlast_an_outage_by_a_day() {
    let site = Site::plain("");
    let ana = site.person(json!({}));
    assert_eq!(status(&ana), 200);
    site.published().down = true;
    site.world.wait(24 * HOUR - 1);
    assert_eq!([status(&ana), status(&site.person(json!({})))], [200; 2]);
    site.signed(1, json!({}), json!({})).get("/v1/me").refused(503, "\"idp\"");
    assert_eq!(site.fetches(), 2);
    site.world.wait(1);
    ana.get("/v1/me").refused(503, "\"idp\"");
}

#[test]
fn an_issuer_that_is_down_gives_503_until_it_is_back() {
    let site = Site::plain("");
    site.published().down = true;
    let ana = site.person(json!({}));
    ana.write("memories", json!({"text": "note"})).refused(503, "could not be fetched");
    assert_eq!(status(&site.world.member("bo")), 200);
    site.published().down = false;
    assert_eq!((status(&ana), site.fetches()), (503, 1));
    site.world.wait(10);
    assert!(ana.list("/v1/memories").is_empty());
}

#[test]
fn a_slow_issuer_holds_up_only_its_fetch_and_those_who_need_a_new_key() {
    let site = Site::plain("");
    assert_eq!(status(&site.person(json!({}))), 200);
    site.published().keys.push(jwk(1));
    site.world.wait(HOUR);
    let (first, rotated) = (site.person(json!({})), site.signed(1, json!({}), json!({})));
    std::thread::scope(|threads| {
        let stall = site.stall();
        let fetching = threads.spawn(|| status(&first));
        while site.fetches() < 2 && !fetching.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        let queued = threads.spawn(|| status(&rotated));
        assert_eq!([status(&site.person(json!({"sub": "cy"}))), status(&site.world.member("bo"))], [200; 2]);
        assert!(!fetching.is_finished() && !queued.is_finished());
        drop(stall);
        assert_eq!([fetching.join().unwrap(), queued.join().unwrap()], [200; 2]);
    });
    assert_eq!(site.fetches(), 2);
}

#[test]
fn metadata_that_cannot_be_trusted_gives_no_keys() {
    let site = Site::plain("");
    let with_login = site.server.url("/keys").replace("//", "//me@");
    for metadata in [
        json!({"issuer": site.server.url("/other")}),
        json!({"jwks_uri": with_login}),
        json!({"jwks_uri": null}),
        json!({"jwks_uri": format!("{}/.well-known/openid-configuration", site.url)}),
    ] {
        site.published().metadata = metadata;
        site.world.wait(10);
        site.person(json!({})).get("/v1/me").refused(503, "could not be fetched");
    }
    assert!(site.server.seen().iter().all(|seen| seen.target != "/keys"));
}
