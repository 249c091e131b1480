//! Who an outside token is: its ids, links between them, guests, agents and delegates.

use serde_json::json;

use super::fake::{Site, status};
use crate::support::{Identity, Person};

const SECOND: &str = "[[issuer]]\nname = 'two'\nurl = 'BASE/two'\naudiences = ['api']\ntenant = 'acme'";

#[test]
fn equal_ids_are_different_people_until_they_are_linked() {
    let site = Site::plain(SECOND);
    let (admin, bo) = (site.world.admin(), site.world.member("bo"));
    let all: [Person; 3] = [
        site.world.person(Identity::of("ana").group("hr")),
        site.person(json!({"groups": ["hr"]})),
        site.person(json!({"groups": ["hr"], "iss": site.server.url("/two")})),
    ];
    let reads = |path: &str| all.each_ref().map(|person| person.get(path).status);
    let own = all.each_ref().map(|person| person.remember(json!({"text": "mine"})));
    let shared = |access| bo.remember(json!({"text": "shared", "access": access}));
    let denied =
        |who| shared(json!({"readers": ["group:hr", "group:idp:hr", "group:two:hr"], "deny": [who]}));
    let denies = [denied("user:ana"), denied("user:idp:ana")];
    assert_eq!(own.each_ref().map(|path| reads(path)), [[200, 404, 404], [404, 200, 404], [404, 404, 200]]);
    assert_eq!(denies.each_ref().map(|path| reads(path)), [[404, 200, 200], [200, 404, 200]]);
    assert_eq!(reads(&shared(json!({"readers": ["group:idp:hr"]}))), [404, 200, 404]);

    admin.put("/v1/aliases/idp:ana", json!({"same_as": "ana"})).ok();
    assert_eq!(own.each_ref().map(|path| reads(path)), [[200, 200, 404], [200, 200, 404], [404, 404, 200]]);
    assert_eq!(denies.each_ref().map(|path| reads(path)), [[404, 404, 200]; 2]);
    all[1].delete(&own[0]).ok();
    for id in ["ana", "idp:ana"] {
        admin.put(&format!("/v1/subjects/{id}"), json!({"active": false})).ok();
        assert_eq!(all.each_ref().map(status), [401, 401, 200]);
        admin.put(&format!("/v1/subjects/{id}"), json!({})).ok();
    }
}

#[test]
fn a_token_that_cannot_say_is_not_a_members() {
    for (settings, finds) in [("", 0), ("all_members = true", 1)] {
        let site = Site::plain(settings);
        site.world.member("bo").remember(json!({"text": "menu", "access": {"readers": ["everyone"]}}));
        let ana = site.person(json!({"guest": false}));
        assert_eq!(ana.finds("menu").len(), finds);
        site.world.admin().put("/v1/subjects/idp:ana", json!({"guest": false})).ok();
        assert_eq!(ana.finds("menu").len(), 1);
    }
}

#[test]
fn the_outermost_actor_is_capped_and_a_fleet_needs_its_membership() {
    let site = Site::plain("claims.fleet = 'fleet'");
    let admin = site.world.admin();
    admin.put("/v1/agents/idp:bot", json!({"read_only": true})).ok();
    let writes = |claims| site.person(claims).write("memories", json!({"text": "note"})).status;
    assert_eq!(
        writes(json!({"act": {"sub": "bot", "iss": site.url, "exp": 1, "act": {"sub": "free"}}})),
        403
    );
    assert_eq!(writes(json!({"act": {"sub": "free", "act": {"sub": "bot"}}})), 200);
    assert_eq!(writes(json!({"may_act": {"sub": "bot"}})), 200);

    site.person(json!({"fleet": "red"})).get("/v1/me").refused(403, "fleet");
    admin.put("/v1/fleets/red", json!({"members": ["user:idp:ana"]})).ok();
    assert_eq!(site.me(json!({"fleet": "red"}))["fleet"], "red");
}

#[test]
fn an_outside_admin_turns_the_built_in_issuer_off() {
    let site = Site::plain("roles = ['admin']");
    let (inside, outside) = (site.world.admin(), site.person(json!({"roles": ["admin"]})));
    let neighbour = site.world.person(Identity::of("bo").tenant("globex"));
    inside.put("/v1/settings", json!({"built_in_issuer": false})).refused(409, "lock");
    outside.put("/v1/settings", json!({"built_in_issuer": false})).ok();
    assert_eq!(
        [&inside, &site.world.member("idp:ana"), &outside, &neighbour].map(status),
        [401, 401, 200, 200]
    );
    outside.put("/v1/settings", json!({"built_in_issuer": true})).ok();
    assert_eq!(status(&inside), 200);
}

#[test]
fn an_exchange_cannot_shed_the_groups_of_an_issuer() {
    let site = Site::plain(&format!("{SECOND}\nclaims.groups = false"));
    let (admin, backend) = (site.world.admin(), site.world.person(Identity::of("app").role("delegate")));
    let exchange = |subject| backend.post("/v1/token/exchange", json!({"subject": subject}));
    let is_guest = |subject| {
        let user = site.world.bearing(exchange(subject).ok()["access_token"].as_str().unwrap());
        user.get("/v1/me").ok()["guest"].clone()
    };
    exchange("idp:ana").refused(403, "only the issuer \"idp\" knows");
    for id in ["ana", "idp", "idp2:ana"] {
        exchange(id).refused(403, "no issuer's id");
    }
    admin.put("/v1/subjects/bo", json!({})).ok();
    admin.put("/v1/subjects/cy", json!({"guest": false})).ok();
    assert_eq!(["bo", "cy", "two:ana"].map(is_guest), [true, false, true]);
    admin.put("/v1/aliases/idp:ana", json!({"same_as": "ana"})).ok();
    admin.put("/v1/aliases/two:ana", json!({"same_as": "ana"})).ok();
    for id in ["ana", "two:ana"] {
        exchange(id).refused(403, "only the issuer \"idp\" knows");
    }
    let neighbour = site.world.person(Identity::of("app").role("delegate").tenant("globex"));
    neighbour.post("/v1/token/exchange", json!({"subject": "idp:ana"})).ok();

    admin.put("/v1/settings", json!({"authoritative_directory": true})).ok();
    assert_eq!(is_guest("ana"), true);
    admin.put("/v1/subjects/idp:ana", json!({"guest": false})).ok();
    assert_eq!(is_guest("ana"), false);
}

#[test]
fn a_delegate_that_is_no_member_does_not_lift_a_deny_on_members() {
    let site = Site::plain("roles = ['delegate']");
    site.world.admin().put("/v1/subjects/cy", json!({})).ok();
    let access = json!({"readers": ["user:cy"], "deny": ["everyone"]});
    let path = site.world.curator().remember(json!({"text": "for outsiders", "access": access}));
    let exchanged =
        site.person(json!({"roles": ["delegate"]})).post("/v1/token/exchange", json!({"subject": "cy"}));
    let through_delegate = site.world.bearing(exchanged.ok()["access_token"].as_str().unwrap());
    assert_eq!([site.world.member("cy"), through_delegate].map(|cy| cy.get(&path).status), [404; 2]);
}
