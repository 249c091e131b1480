//! Refusals, discovery, and who may provision.

use super::*;
use crate::support::Identity;

#[test]
fn bad_input_is_refused_in_scims_shape_and_changes_nothing() {
    let world = World::new();
    let provider = Provider::of(&world);
    let ana = provider.create(USERS, json!({"userName": "ana@example.com"}));
    let team = provider.create(GROUPS, json!({"displayName": "Team"}));
    let version = || world.admin().get("/v1/me").ok()["policy_version"].clone();
    let (before, send) = (version(), &provider.0);
    let after_a_good_one = |path: &str, operation: Value| {
        provider.try_patch(path, json!([{"op": "add", "path": "displayName", "value": "New"}, operation]))
    };
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    for (answer, naming, keyword) in [
        (send.get(&format!("{USERS}?filter=userName+sw+%22a%22")), "`eq`", "invalidFilter"),
        (send.get(&format!("{GROUPS}?filter=members.display+eq+a")), "members", "invalidFilter"),
        (send.get(&format!("{USERS}?count=many")), "count", "invalidValue"),
        (send.send("POST", USERS, "{"), "JSON", "invalidSyntax"),
        (send.post(USERS, json!({"userName": " "})), "userName", "invalidValue"),
        (send.post(USERS, json!({"userName": "bo", "externalId": 7})), "externalId", "invalidValue"),
        (after_a_good_one(&ana, json!({"op": "move"})), "op", "invalidSyntax"),
        (after_a_good_one(&ana, json!({"op": "remove"})), "path", "noTarget"),
        (after_a_good_one(&ana, add("emails[", json!(1))), "path", "invalidPath"),
        (after_a_good_one(&ana, add("active", json!("no"))), "active", "invalidValue"),
        (after_a_good_one(&team, add("members", json!([{"value": "nobody"}]))), "nobody", "invalidValue"),
    ] {
        assert_eq!(refused(answer, 400, naming), keyword, "{naming}");
    }
    let half = json!("x".repeat(20_000));
    refused(provider.try_patch(&ana, json!([add("a", half.clone()), add("b", half)])), 413, "attributes");
    refused(send.get("/scim/v2/Bulk"), 404, "route");
    refused(send.delete(USERS), 405, "method");
    refused(send.get(&format!("{GROUPS}/{}", id(&ana))), 404, "no Group");
    world.wait(5);
    provider.set(&ana, json!({"active": true}));
    assert_eq!(version(), before, "neither a refusal nor a repeat is a change");
}

#[test]
fn only_the_tenants_admins_provision() {
    let world = World::new();
    let provider = Provider::of(&world);
    let ana = provider.create(USERS, json!({"userName": "ana@example.com"}));
    let before = provider.get(USERS);
    let change = json!({"userName": "x", "Operations": [{"op": "replace", "value": {"active": false}}]});
    let on_ana = ["GET", "PUT", "PATCH", "DELETE"].map(|method| (method, &*ana));
    let others = [("GET", USERS), ("POST", USERS), ("GET", GROUPS), ("GET", "/scim/v2/Schemas")];
    let mut strangers = vec![
        world.member("bo"),
        world.operator(),
        world.person(Identity::of("bo").role("admin").agent("bot")),
    ];
    let roles = ["curator", "reviewer", "auditor", "aligner", "delegate"];
    strangers.extend(roles.map(|role| world.person(Identity::of("bo").role(role))));
    for (method, path) in on_ana.into_iter().chain(others) {
        let anonymous = world.bearing("").send(method, path, change.to_string());
        assert_eq!(anonymous.headers["www-authenticate"], "Bearer");
        refused(anonymous, 401, "Bearer");
        strangers
            .iter()
            .for_each(|stranger| _ = refused(stranger.send(method, path, change.to_string()), 403, ""));
    }
    let globex = Provider(world.person(Identity::of("root").role("admin").tenant("globex")));
    for (method, path) in on_ana {
        refused(globex.0.send(method, path, change.to_string()), 404, "no User");
    }
    assert_eq!(globex.get(USERS)["totalResults"], 0);
    refused(
        globex.0.post(GROUPS, json!({"displayName": "g", "members": [{"value": id(&ana)}]})),
        400,
        "members",
    );
    assert_eq!(provider.get(USERS), before);
}

#[test]
fn a_throttled_provider_is_told_when_to_retry_and_loses_nothing() {
    let world = World::with("embedder = 'none'\n[limits]\nrequests_per_second = 3");
    let provider = Provider::of(&world);
    let mut answers =
        (0..1000).map(|number| provider.0.post(USERS, json!({"userName": format!("u{number}")})));
    let mut created = 0;
    let throttled = answers.find(|answer| {
        created += usize::from(answer.status == 201);
        answer.status != 201
    });
    let throttled = throttled.unwrap();
    assert_eq!(throttled.headers["retry-after"], "1");
    refused(throttled, 429, "slow down");
    let other = Provider(world.person(Identity::of("other").role("admin")));
    assert_eq!(other.get(USERS)["totalResults"], created);

    // Both providers wait as they were told, then send the same request again.
    std::thread::sleep(std::time::Duration::from_secs(1));
    provider.create(USERS, json!({"userName": format!("u{created}")}));
    assert_eq!(provider.get(USERS)["totalResults"], created + 1);
}

#[test]
fn the_server_describes_itself() {
    let world = World::new();
    let provider = Provider::of(&world);
    let configuration = provider.get("/scim/v2/ServiceProviderConfig");
    assert_eq!([&configuration["patch"]["supported"], &configuration["bulk"]["supported"]], [true, false]);
    for kind in provider.get("/scim/v2/ResourceTypes")["Resources"].as_array().unwrap() {
        assert_eq!(provider.get(kind["meta"]["location"].as_str().unwrap()), *kind);
        provider.get(&format!("/scim/v2{}", kind["endpoint"].as_str().unwrap()));
        let schema = provider.get(&format!("/scim/v2/Schemas/{}", kind["schema"].as_str().unwrap()));
        assert_eq!(schema["attributes"][0]["uniqueness"], "server");
    }
    assert_eq!(provider.get("/scim/v2/Schemas")["totalResults"], 3);
    let document = world.bearing("").get("/openapi.json").ok();
    let patch = &document["paths"]["/scim/v2/Groups/{id}"]["patch"];
    assert!(
        patch["security"].is_array()
            && patch["responses"]["default"]["content"]["application/scim+json"].is_object()
    );
}

#[test]
fn changes_are_audited_without_naming_anyone() {
    let world = World::new();
    let provider = Provider::of(&world);
    let ana = provider.create(USERS, json!({"userName": "zanna@example.com", "externalId": "oid-zanna"}));
    provider.create(GROUPS, json!({"displayName": "Team", "members": [{"value": id(&ana)}]}));
    provider.set(&ana, json!({"title": "Zanna's title"}));
    let policy = provider.0.get("/v1/policy").ok().to_string();
    assert!(policy.contains("oid-zanna") && !policy.contains(id(&ana)) && !policy.contains("title"));
    provider.delete(&ana);
    let changes = Vec::from_iter(world.events().into_iter().filter(|event| !event.entries.is_empty()));
    assert_eq!(changes.len(), 4);
    assert!(changes.is_sorted_by(|earlier, later| earlier.policy_version < later.policy_version));
    let trail = serde_json::to_string(&world.events()).unwrap().to_lowercase();
    assert!(!trail.contains("zanna") && !trail.contains(id(&ana)), "{trail}");
}
