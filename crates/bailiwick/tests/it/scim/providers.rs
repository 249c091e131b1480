//! A person's and a group's whole life, in each provider's dialect.

use super::*;

const USER: &str = "urn:ietf:params:scim:schemas:core:2.0:User";
const GROUP: &str = "urn:ietf:params:scim:schemas:core:2.0:Group";
const ENTERPRISE: &str = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";

/// `flagged` is the dialect that `aadOptscim062020` selects.
fn entra(flagged: bool) {
    let world = World::new();
    let (entra, ana, bo) = (Provider::of(&world), world.member("oid-ana"), world.member("oid-bo"));
    let op = |name: &str| if flagged { name.to_lowercase() } else { name.into() };
    share(&world, json!({"readers": ["group:oid-finance"]}));

    // "Test connection" asks for what cannot exist.
    assert!(entra.find(USERS, r#"userName eq "5f0c1d52-77aa""#).is_empty());
    assert_eq!(
        entra.get(&format!("{GROUPS}?aadOptscim062020&filter=displayName+eq+%225f0c%22"))["totalResults"],
        0
    );

    let [ana_at, bo_at] = ["ana", "bo"].map(|name| {
        let user = json!({
            "schemas": [USER, ENTERPRISE], "externalId": format!("oid-{name}"), "active": true, "roles": [],
            "userName": format!("{name}@example.com"), "meta": {"resourceType": "User"},
            "emails": [{"primary": true, "type": "work", "value": format!("{name}@mail.example.com")}],
            "name": {"givenName": name, "familyName": "Example"}, ENTERPRISE: {"department": "Finance"},
        });
        entra.create(USERS, user)
    });
    for filter in [
        r#"userName eq "Ana@Example.com""#,
        r#"externalId eq "oid-ana""#,
        r#"emails[type eq "work"].value eq "ana@mail.example.com""#,
    ] {
        assert_eq!(entra.find(USERS, filter), [&*ana_at]);
    }

    let group = json!({
        "schemas": [GROUP, "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"],
        "externalId": "oid-finance", "displayName": "Finance", "meta": {"resourceType": "Group"},
    });
    let finance = entra.create(GROUPS, group);
    assert!(!reads(&ana));
    let both = json!([{"$ref": null, "value": id(&ana_at)}, {"$ref": null, "value": id(&bo_at)}]);
    entra.patch(&finance, json!([{"op": op("Add"), "path": "members", "value": both}]));
    entra.patch(&finance, json!([{"op": op("Replace"), "path": "displayName", "value": "Treasury"}]));
    assert!(reads(&ana) && reads(&bo));
    assert_eq!(entra.find(GROUPS, r#"displayName eq "Treasury""#), [&*finance]);
    assert!(entra.find(GROUPS, r#"displayName eq "Finance""#).is_empty());

    let has_bo = format!(r#"members[value eq "{}"]"#, id(&bo_at));
    let asked = [format!(r#"id eq "{}" and members eq "{}""#, id(&finance), id(&bo_at)), has_bo.clone()];
    assert!(asked.iter().all(|filter| entra.find(GROUPS, filter) == [&*finance]));
    let removal = if flagged {
        json!([{"op": "remove", "path": has_bo}])
    } else {
        json!([{"op": "Remove", "path": "members", "value": [{"$ref": null, "value": id(&bo_at)}]}])
    };
    entra.patch(&finance, removal);
    assert!(reads(&ana) && !reads(&bo));
    assert!(asked.iter().all(|filter| entra.find(GROUPS, filter).is_empty()));

    let single = json!({"name.familyName": "Sample", "userName": "as@example.com", format!("{ENTERPRISE}:division"): "North"});
    let replace = |path: &str, value: Value| json!({"op": op("Replace"), "path": path, "value": value});
    let mut operations = vec![
        replace(r#"emails[type eq "work"].value"#, json!("as@mail.example.com")),
        json!({"op": op("Add"), "path": r#"phoneNumbers[type eq "mobile"].value"#, "value": "5550100"}),
    ];
    if flagged {
        operations.push(json!({"op": "replace", "value": single}));
    } else {
        operations
            .extend(single.as_object().unwrap().iter().map(|(path, value)| replace(path, value.clone())));
    }
    let changed = entra.patch(&ana_at, operations.into());
    assert_eq!(changed, entra.get(&ana_at));
    assert_eq!(changed["schemas"], json!([USER, ENTERPRISE]));
    assert_eq!(changed[ENTERPRISE], json!({"department": "Finance", "division": "North"}));
    assert_eq!(changed["phoneNumbers"], json!([{"type": "mobile", "value": "5550100"}]));
    assert_eq!(
        entra.0.get("/v1/subjects/oid-ana").ok(),
        json!({"id": "oid-ana", "active": true, "name": "ana Sample", "email": "as@mail.example.com"})
    );

    let [off, on] = if flagged { [json!(false), json!(true)] } else { [json!("False"), json!("True")] };
    assert_eq!(entra.patch(&ana_at, json!([replace("active", off)]))["active"], false);
    assert!(is_locked_out(&ana));
    assert_eq!(entra.find(USERS, r#"userName eq "as@example.com""#), [&*ana_at]);
    entra.patch(&ana_at, json!([replace("active", on)]));
    assert!(reads(&ana));

    entra.delete(&bo_at);
    entra.delete(&finance);
    assert!(is_locked_out(&bo) && !reads(&ana));
    refused(entra.0.get(&bo_at), 404, "no User");
    refused(entra.0.delete(&finance), 404, "no Group");
}

#[test]
fn entra_as_it_is_by_default() {
    entra(false);
}

#[test]
fn entra_with_its_compliance_flag() {
    entra(true);
}

#[test]
fn okta() {
    let world = World::new();
    let (okta, ana, bo) = (Provider::of(&world), world.member("00u-ana"), world.member("00u-bo"));
    share(&world, json!({"readers": ["group:Sales"]}));
    let user = |name: &str| {
        json!({
            "schemas": [USER], "userName": format!("{name}@example.com"), "externalId": format!("00u-{name}"),
            "displayName": name, "locale": "en-GB", "groups": [], "password": "dummy-secret", "active": true,
        })
    };
    let lookup = format!("{USERS}?filter=userName%20eq%20%22ana%40example.com%22&startIndex=1&count=100");
    assert_eq!(okta.get(&lookup)["Resources"], json!([]));
    let [ana_at, bo_at] = ["ana", "bo"].map(|name| okta.create(USERS, user(name)));
    let twin = json!({"userName": "ANA@example.com", "externalId": "00u-other"});
    assert_eq!(refused(okta.0.post(USERS, twin), 409, "userName"), "uniqueness");
    let found = okta.get(&lookup);
    assert_eq!(found["Resources"][0]["locale"], "en-GB");
    assert!(!found.to_string().contains("dummy-secret"));

    // An application from the catalogue uses PATCH.
    let sales = okta.create(GROUPS, json!({"schemas": [GROUP], "displayName": "Sales", "members": []}));
    refused(okta.0.post(GROUPS, json!({"displayName": "sales"})), 409, "displayName");
    let member = |path: &str| json!([{"value": id(path), "display": "someone@example.com"}]);
    okta.set(&sales, json!({"id": id(&sales), "displayName": "Sales EU"}));
    let swap = json!([
        {"op": "remove", "path": format!(r#"members[value eq "{}"]"#, id(&bo_at))},
        {"op": "add", "path": "members", "value": member(&ana_at)},
    ]);
    okta.patch(&sales, swap);
    assert!(reads(&ana) && !reads(&bo));
    okta.patch(&sales, json!([{"op": "replace", "path": "members", "value": member(&bo_at)}]));
    assert!(!reads(&ana) && reads(&bo));
    okta.set(&bo_at, json!({"active": false}));
    assert!(is_locked_out(&bo));

    // A custom one reads a resource, changes it and puts it back.
    let mut group = okta.get(&sales);
    assert_eq!(group["members"], json!([{"value": id(&bo_at)}]));
    group["members"] = member(&ana_at);
    assert_eq!(body(okta.0.put(&sales, group), 200), okta.get(&sales));
    assert!(reads(&ana));
    let replaced = body(okta.0.put(&ana_at, json!({"userName": "ana@example.com", "active": false})), 200);
    assert_eq!((replaced.get("locale"), &replaced["externalId"]), (None, &json!("00u-ana")));
    assert!(is_locked_out(&ana));
    body(okta.0.put(&ana_at, json!({"userName": "ana@example.com"})), 200);
    assert!(is_locked_out(&ana), "leaving `active` out must not activate");
}

#[test]
fn an_import_sees_everyone_once_while_people_are_added() {
    let world = World::new();
    let okta = Provider::of(&world);
    let add = |number: usize| okta.create(USERS, json!({"userName": format!("u{number}@example.com")}));
    let (mut created, mut seen) = (Vec::from_iter((0..205).map(add)), Vec::new());
    for start in [1, 101, 201] {
        created.push(add(created.len()));
        okta.set(&created[0], json!({"title": format!("Grade {start}")}));
        let page = okta.get(&format!("{USERS}?startIndex={start}&count=100"));
        let users = page["Resources"].as_array().unwrap();
        let numbers = ["startIndex", "itemsPerPage", "totalResults"].map(|name| page[name].clone());
        assert_eq!(numbers, [start, users.len(), created.len()]);
        seen.extend(users.iter().map(|user| user["meta"]["location"].as_str().unwrap().to_owned()));
    }
    assert_eq!(seen, created);
    for (query, items) in [("count=0", 0), ("count=-1", 0), ("startIndex=-5", 100), ("startIndex=999", 0)] {
        let page = okta.get(&format!("{USERS}?{query}"));
        assert_eq!([&page["itemsPerPage"], &page["totalResults"]], [items, 208], "{query}");
    }
    let page = okta.get(&format!("{USERS}?filter=active+eq+true&startIndex=201&attributes=userName"));
    assert_eq!([&page["itemsPerPage"], &page["totalResults"]], [8, 208]);
    assert_eq!(
        Vec::from_iter(page["Resources"][0].as_object().unwrap().keys()),
        ["schemas", "id", "userName"]
    );
}

#[test]
fn groups_are_imported_page_by_page_with_or_without_their_members() {
    let world = World::new();
    let provider = Provider::of(&world);
    let members = json!([{"value": id(&provider.create(USERS, json!({"userName": "ana@example.com"})))}]);
    let add =
        |number| provider.create(GROUPS, json!({"displayName": format!("g{number}"), "members": members}));
    let created = Vec::from_iter((0..25).map(add));
    // Okta reads the members with each group; Entra leaves them out.
    for (query, shown) in [("", &members), ("&excludedAttributes=members", &Value::Null)] {
        let mut seen = Vec::new();
        for start in [1, 11, 21] {
            let page = provider.get(&format!("{GROUPS}?startIndex={start}&count=10{query}"));
            assert_eq!(page["totalResults"], 25);
            for group in page["Resources"].as_array().unwrap() {
                assert_eq!(group["members"], *shown);
                seen.push(group["meta"]["location"].as_str().unwrap().to_owned());
            }
        }
        assert_eq!(seen, created);
    }
}
