use bailiwick_model::json::Object;
use bailiwick_model::{Code, Limits, Result};
use serde_json::{Value, json};

use crate::{ENTERPRISE_USER, Filter, Kind, Narrowing, Patch, Query, Resource};

fn object(value: Value) -> Object {
    value.as_object().unwrap().clone()
}

fn whole(kind: Kind, body: Value) -> Result<Resource> {
    Patch::whole(kind, &object(body), &Limits::default())?.apply(&Resource::empty(kind))
}

fn patched(resource: &Resource, operation: Value) -> Result<Resource> {
    Patch::parse(resource.kind, &object(json!({"Operations": [operation]})), &Limits::default())?
        .apply(resource)
}

fn ana() -> Resource {
    let body = json!({
        "USERNAME": "Ana@example.com", "externalId": "Ab1", "active": "True", "name": {"givenName": "Ana"},
        "emails": [{"type": "home", "value": "a@example.org"}, {"type": "work", "value": "ana@example.com"}],
        ENTERPRISE_USER: {"manager": {"value": "7"}}, "title": "say \"and\" ]",
    });
    whole(Kind::User, body).unwrap()
}

fn team() -> Resource {
    whole(Kind::Group, json!({"displayName": "Team", "members": [{"value": "1"}, {"value": "2"}]})).unwrap()
}

#[test]
fn filters_compare_as_the_attribute_says() {
    for (text, expected) in [
        (r#"username EQ "ANA@example.com""#, true),
        (r#"urn:ietf:params:scim:schemas:core:2.0:User:userName eq "ana@example.com""#, true),
        ("externalId eq Ab1", true),
        (r#"externalId eq "ab1""#, false),
        (r#"emails[type eq "work"].value eq "ana@example.com""#, true),
        (r#"emails[type eq "work"].value eq "a@example.org""#, false),
        (r#"emails[type eq "home" and value eq "a@example.org"]"#, true),
        (r#"(active eq true) AND (name.givenName eq "ana" and nickName eq null)"#, true),
        (r#"active eq true and name.givenName eq "bo""#, false),
        (r#"title eq "say \"and\" ]""#, true),
        (&format!(r#"{ENTERPRISE_USER}:manager eq "7""#), true),
    ] {
        assert_eq!(Filter::parse(text, Kind::User).unwrap().matches(&ana().attributes), expected, "{text}");
    }
    for text in
        ["", "a", "a eq", "a co 1", "a eq 1 or b eq 2", "(a eq 1", "a eq 1)", "a[b[c eq 1]]", "a eq \"1"]
    {
        assert_eq!(Filter::parse(text, Kind::User).unwrap_err().code, Code::Invalid, "{text}");
    }
}

#[test]
fn the_lookups_that_providers_make_need_no_scan() {
    for (resource, text) in [
        (ana(), r#"active eq true and userName eq "ANA@example.com""#),
        (ana(), r#"externalId eq "Ab1""#),
        (ana(), r#"emails[type eq "work"].value eq "Ana@example.com""#),
        (team(), r#"displayName eq "team""#),
    ] {
        let filter = Filter::parse(text, resource.kind).unwrap();
        let narrowing = filter.narrowing(resource.kind);
        assert!(
            matches!(narrowing, Some(Narrowing::Key(key)) if resource.lookup_keys().contains(&key)),
            "{text}"
        );
    }
    let filter = Filter::parse(r#"members[value eq "1"]"#, Kind::Group).unwrap();
    assert_eq!(filter.narrowing(Kind::Group), Some(Narrowing::Member("1")));
}

#[test]
fn a_removal_takes_only_the_members_that_it_names() {
    for (operation, left) in [
        (json!({"op": "Remove", "path": "members", "value": [{"$ref": null, "value": "1"}]}), vec!["2"]),
        (json!({"op": "remove", "path": "members[value eq \"2\"]"}), vec!["1"]),
        (json!({"op": "remove", "path": "members", "value": []}), vec!["1", "2"]),
        (json!({"op": "remove", "path": "members"}), vec![]),
        (json!({"op": "replace", "value": {"Members": [{"value": "3"}]}}), vec!["3"]),
    ] {
        assert_eq!(Vec::from_iter(patched(&team(), operation).unwrap().members), left);
    }
}

#[test]
fn a_password_is_dropped_however_it_is_spelled() {
    let core = Kind::User.schema();
    let body =
        json!({"userName": "a", "PassWord": "x", format!("{core}:password"): "x", core: {"password": "x"}});
    assert_eq!(whole(Kind::User, body).unwrap().attributes, object(json!({"userName": "a"})));
    assert_eq!(patched(&ana(), json!({"op": "add", "path": "password", "value": "x"})), Ok(ana()));
}

#[test]
fn an_extension_of_any_name_is_kept_and_patched() {
    let user = whole(Kind::User, json!({"userName": "a", "urn:example:1.0:badge": {"floor": 1}})).unwrap();
    let user =
        patched(&user, json!({"op": "add", "path": "urn:example:1.0:badge:floor", "value": 2})).unwrap();
    let user = patched(&user, json!({"op": "add", "value": {"urn:example:1.0:badge": {"desk": 3}}})).unwrap();
    assert_eq!(
        user.attributes,
        object(json!({"userName": "a", "urn:example:1.0:badge": {"floor": 2, "desk": 3}}))
    );
}

#[test]
fn selections_reach_sub_attributes() {
    let select = |query: Query| query.selection(Kind::User).unwrap().apply(ana().attributes);
    assert_eq!(
        select(Query { attributes: Some("EMAILS.type, name".into()), ..Query::default() }),
        json!({"name": {"givenName": "Ana"}, "emails": [{"type": "home"}, {"type": "work"}]})
    );
    let rest = select(Query { excluded_attributes: Some("emails.value,name".into()), ..Query::default() });
    assert_eq!(
        (&rest["emails"][0], rest.get("name"), &rest["active"]),
        (&json!({"type": "home"}), None, &json!(true))
    );
}

/// Valid texts with random damage: each is refused as bad input, or gives a resource that is itself valid.
#[test]
fn mangled_input_is_refused_or_understood() {
    let paths =
        ["active", "userName", "name.givenName", "emails[type eq \"work\"].value", "members[value eq \"1\"]"];
    let pieces = [
        "[", "]", "(", ")", "\"", "\\", ".", ":", " ", " and ", " eq ", "é", "\u{2003}", "\0", "null",
        "urn:a:",
    ];
    let values =
        [json!(null), json!("False"), json!(1), json!([]), json!([{"value": "1"}]), json!({"a": {"b": [1]}})];
    let (mut random, mut understood) = (fastrand::Rng::with_seed(7644), [0; 2]);
    let (resources, rounds) = ([ana(), team()], 20_000);
    for _ in 0..rounds {
        let mut mangled = |suffix: &str| {
            let mut text: Vec<char> = random.choice(paths).unwrap().chars().chain(suffix.chars()).collect();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..=text.len());
                text.splice(
                    at..text.len().min(at + random.usize(..3)),
                    random.choice(pieces).unwrap().chars(),
                );
            }
            String::from_iter(text)
        };
        let (filter, path) = (mangled(" eq \"ana\" and active eq true"), mangled(""));
        let (resource, value) = (random.choice(&resources).unwrap(), random.choice(&values).unwrap());
        match Filter::parse(&filter, resource.kind) {
            Ok(parsed) => {
                understood[0] += 1;
                if let Some(Narrowing::Key(key)) = parsed.narrowing(resource.kind) {
                    assert!(
                        !parsed.matches(&resource.attributes) || resource.lookup_keys().contains(&key),
                        "{filter}"
                    );
                }
            }
            Err(error) => assert_eq!(error.code, Code::Invalid, "{filter}"),
        }
        let op = random.choice(["Add", "replace", "Remove"]).unwrap();
        let operation = if random.bool() {
            json!({"op": op, "path": path, "value": value})
        } else {
            json!({"op": op, "value": {path: value}})
        };
        match patched(resource, operation.clone()) {
            Ok(new) => {
                understood[1] += 1;
                assert_eq!(new.clone().checked(), Ok(new), "{operation}");
            }
            Err(error) => assert_eq!(error.code, Code::Invalid, "{operation}"),
        }
    }
    assert!(understood.iter().all(|count| (rounds / 10..rounds * 9 / 10).contains(count)), "{understood:?}");
}
