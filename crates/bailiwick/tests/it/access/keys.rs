//! Service keys and token exchange.

use bailiwick_audit::Action;
use serde_json::{Value, json};

use super::{company, key, managed, reads};
use crate::support::{Identity, Person, World};

const EXCHANGE: &str = "/v1/token/exchange";

#[track_caller]
fn exchanged(world: &World, delegate: &Person, request: Value) -> Person {
    world.bearing(delegate.post(EXCHANGE, request).ok()["access_token"].as_str().unwrap())
}

#[test]
fn a_key_is_shown_once_and_works_within_its_caps_until_it_expires() {
    let world = World::new();
    let terms = json!({"subject": "app", "caps": {"datasets": ["wiki"], "read_only": true}, "expires_at": world.time_in(60)});
    let (admin, app) = (world.admin(), key(&world, "k", terms.clone()));
    let seen = ["wiki", "mail"].map(|dataset| {
        reads(&app, &world.member("app").remember(json!({"text": "ledger", "dataset": dataset})))
    });
    assert_eq!(seen, [true, false]);
    app.write("memories", json!({"text": "x", "dataset": "wiki"})).refused(403, "caps");
    admin.post("/v1/keys/k", terms).refused(409, "exists");

    let shown = json!([admin.list("/v1/keys"), admin.get("/v1/keys/k").ok(), admin.get("/v1/policy").ok()]);
    let (name, secret) = app.token.rsplit_once('.').unwrap();
    assert!(shown[0][0]["id"] == "k" && !shown.to_string().contains(secret));
    world.bearing(&format!("{name}.{}", "A".repeat(secret.len()))).get("/v1/me").refused(401, "not valid");
    world.wait(60);
    assert_eq!(app.get("/v1/me").status, 401);
}

#[test]
fn rotation_and_revocation_reach_exchanged_tokens() {
    let world = World::new();
    let (admin, terms) = (world.admin(), json!({"subject": "app", "roles": ["delegate"]}));
    let with_user = |app: Person| [exchanged(&world, &app, json!({"subject": "ana"})), app];
    let statuses = |pair: &[Person; 2]| pair.each_ref().map(|person| person.get("/v1/me").status);
    let rotate = |body| {
        with_user(world.bearing(admin.post("/v1/keys/k/rotation", body).ok()["key"].as_str().unwrap()))
    };

    let first = with_user(key(&world, "k", terms.clone()));
    let second = rotate(json!({"grace_seconds": 60}));
    world.wait(59);
    assert_eq!([statuses(&first), statuses(&second)], [[200; 2]; 2]);
    world.wait(1);
    assert_eq!([statuses(&first), statuses(&second)], [[401; 2], [200; 2]]);
    let third = rotate(json!({}));
    assert_eq!([statuses(&second), statuses(&third)], [[401; 2], [200; 2]]);
    admin.delete("/v1/keys/k").ok();
    assert_eq!(statuses(&third), [401; 2]);
    key(&world, "k", terms);
    assert_eq!(statuses(&third), [401; 2]);
}

#[test]
fn an_exchanged_token_is_the_users_briefly_without_roles_and_within_the_keys_caps() {
    let world = company(
        json!({"groups": {"hr": {"members": ["user:ana"]}}, "fleets": {"red": {"members": ["user:app"]}}}),
    );
    let terms = json!({"subject": "app", "roles": ["delegate", "curator"], "fleet": "red", "caps": {"datasets": ["default"]}});
    let app = key(&world, "k", terms);
    let ana = exchanged(&world, &app, json!({"subject": "ana"}));
    let me = ana.get("/v1/me").ok();
    assert_eq!(
        json!([me["tenant"], me["subject"], me["fleet"], me["groups"], me["roles"]]),
        json!(["acme", "ana", "red", ["hr"], []])
    );
    assert!(reads(&ana, &managed(&world, json!({"readers": ["group:hr"]}))));
    assert!(!reads(&ana, &managed(&world, json!({"readers": ["user:app"]}))));
    assert!(!reads(&ana, &world.member("ana").remember(json!({"text": "ledger", "dataset": "mail"}))));
    for other in [&ana, &world.admin(), &world.person(Identity::of("app").role("delegate").agent("bot"))] {
        other.post(EXCHANGE, json!({"subject": "bo"})).refused(403, "delegate");
    }

    let events = world.events();
    let exchange = events.iter().find(|event| event.action == Action::ExchangeToken).unwrap();
    let used = events.iter().find(|event| event.action == Action::Identify).unwrap();
    assert_eq!((exchange.concerning, Some(exchange.subject)), (Some(used.subject), used.delegate));
    world.wait(15 * 60);
    ana.get("/v1/me").refused(401, "expired");
}

#[test]
fn a_delegate_acts_only_for_the_subjects_and_adds_only_the_groups_that_its_key_names() {
    let world = company(
        json!({"groups": {"staff": {"members": ["user:ana", "user:gone"]}}, "subjects": {"gone": {"active": false}}}),
    );
    let delegation = json!({"subjects": ["group:staff"], "groups": ["beta", "staff"]});
    let app = key(&world, "k", json!({"subject": "app", "roles": ["delegate"], "delegation": delegation}));
    let ana = exchanged(&world, &app, json!({"subject": "ana", "groups": ["beta", "staff"]}));
    assert_eq!(ana.get("/v1/me").ok()["groups"], json!(["beta", "staff"]));
    app.post(EXCHANGE, json!({"subject": "ana", "groups": ["hr"]})).refused(403, "\"hr\"");
    for subject in ["bo", "gone"] {
        app.post(EXCHANGE, json!({"subject": subject, "groups": ["staff"]})).refused(403, "subject");
    }
    let keyless = world.person(Identity::of("app").role("delegate").group("beta"));
    keyless.post(EXCHANGE, json!({"subject": "ana", "groups": ["beta"]})).refused(403, "beta");

    world.admin().put("/v1/groups/staff", json!({})).ok();
    ana.get("/v1/me").refused(401, "may not act for");
}

#[test]
fn an_exchanged_token_stays_a_guests_and_ends_with_its_delegate() {
    let world = company(json!({"subjects": {"gus": {"guest": true}}}));
    let gus =
        exchanged(&world, &world.person(Identity::of("app").role("delegate")), json!({"subject": "gus"}));
    assert!(!reads(&gus, &managed(&world, json!({"readers": ["everyone"]}))));
    world.admin().put("/v1/subjects/app", json!({"active": false})).ok();
    gus.get("/v1/me").refused(401, "deactivated");
}

#[test]
fn turning_the_built_in_issuer_off_needs_another_way_in() {
    let world = World::new();
    let (ana, off) =
        (world.member("ana"), json!({"built_in_issuer": false, "authoritative_directory": true}));
    ana.get("/v1/me").ok();
    world.admin().put("/v1/settings", off.clone()).refused(409, "lock");
    key(&world, "k", json!({"subject": "ops", "roles": ["admin"]})).put("/v1/settings", off).ok();
    ana.get("/v1/me").refused(401, "built-in issuer");

    assert_eq!(world.operator().list("/v1/tenants").len(), 3);
    let changes = || world.events().iter().filter(|event| !event.entries.is_empty()).count();
    let before = changes();
    world.service.unlock_tenant(&"acme".parse().unwrap()).unwrap();
    assert_eq!(changes(), before + 1);
    let settings = world.admin().get("/v1/settings").ok();
    assert_eq!([&settings["built_in_issuer"], &settings["authoritative_directory"]], [true, true]);
}

#[test]
fn turning_the_built_in_issuer_off_ends_what_its_delegates_exchanged() {
    let world = World::new();
    let keyed = key(&world, "k", json!({"subject": "app", "roles": ["delegate", "admin"]}));
    let users = [&world.person(Identity::of("app").role("delegate")), &keyed]
        .map(|delegate| exchanged(&world, delegate, json!({"subject": "ana"})));
    keyed.put("/v1/settings", json!({"built_in_issuer": false})).ok();
    assert_eq!(users.map(|ana| ana.get("/v1/me").status), [401, 200]);
}

#[test]
fn terms_that_could_never_work_are_refused() {
    let world = World::new();
    for (terms, naming) in [
        (json!({"subject": "app", "fleet": "red"}), "no fleet \"red\""),
        (json!({"subject": "app", "expires_at": world.time_in(0)}), "expires_at"),
        (json!({"subject": "app", "delegation": {"subjects": ["user:ana"]}}), "delegate role"),
    ] {
        world.admin().post("/v1/keys/k", terms).refused(400, naming);
    }
    assert!(world.admin().list("/v1/keys").is_empty());
}
