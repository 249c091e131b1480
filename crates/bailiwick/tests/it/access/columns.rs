//! Column security.

use serde_json::{Value, json};

use super::company;
use crate::support::{Identity, Person, World, escaped};

fn secured(salary: Value) -> World {
    let fields = json!({"salary": salary, "iban": {"read": ["group:hr"], "mask": "****"}});
    company(json!({"datasets": {"default": {"secured_fields": fields}}}))
}

fn hr(world: &World, subject: &str) -> Person {
    world.person(Identity::of(subject).group("hr"))
}

fn contract(fields: Value) -> Value {
    json!({"key": "k", "text": "contract", "vector": [1, 0, 0], "fields": fields, "access": {"readers": ["everyone"]}})
}

#[test]
fn a_hidden_field_is_null_or_its_mask_and_named_whether_or_not_it_has_a_value() {
    for fields in [json!({"salary": 90, "grade": 3, "iban": "GB00"}), json!({"grade": 3})] {
        let world = secured(json!({"read": ["group:hr"]}));
        let path = world.member("ana").remember(contract(fields.clone()));
        for person in [world.member("ana"), world.member("bo"), world.admin()] {
            let (listed, hits) = (person.list("/v1/memories"), person.search(json!({"query": "contract"})));
            for view in [&person.get(&path).ok(), &listed[0], &hits[0]] {
                assert_eq!(view["fields"].to_string(), r#"{"grade":3,"iban":"****","salary":null}"#);
                assert_eq!(view["withheld"], json!(["iban", "salary"]));
            }
        }
        let whole = hr(&world, "cy").get(&path).ok();
        assert_eq!((&whole["fields"], whole.get("withheld")), (&fields, None));
    }
}

#[test]
fn a_hidden_field_cannot_be_found_or_filtered_on_and_moves_no_score() {
    let scores = ["contract", "zebra contract contract"].map(|salary| {
        let world = secured(json!({"read": ["group:hr"]}));
        hr(&world, "ana").remember(contract(json!({"salary": salary})));
        let bo = world.member("bo");
        assert_eq!(bo.finds("zebra"), [""; 0]);
        for field in ["salary", "fields.salary"] {
            let filter = json!({field: salary});
            assert!(bo.search(json!({"query": "contract", "filter": filter})).is_empty());
            assert!(bo.list(&format!("/v1/memories?filter={}", escaped(&filter.to_string()))).is_empty());
        }
        let hit = bo.search(json!({"query": "contract", "mode": "keyword"})).remove(0);
        (hit["score"].clone(), hit["provenance"]["sha256"].clone())
    });
    assert_eq!(scores[0], scores[1]);
}

#[test]
fn a_right_guess_at_a_hidden_value_is_answered_as_a_wrong_one() {
    for (update, status) in [(json!(["user:ana"]), 200), (json!([]), 403)] {
        let world = secured(json!({"read": ["group:hr"], "update": update}));
        let ana = world.member("ana");
        let path = ana.remember(contract(json!({"salary": 90})));
        for guess in [90, 91] {
            let version = ana.get(&path).ok()["version"].as_u64().unwrap();
            let written = ana.write("memories", contract(json!({"salary": guess})));
            assert_ne!(written.body["status"], "unchanged");
            let patched = ana.patch(&path, json!({"fields": {"salary": guess}}));
            assert_eq!([written.status, patched.status], [status; 2]);
            assert_eq!(ana.get(&path).ok()["version"], version + if status == 200 { 2 } else { 0 });
        }
    }
}

#[test]
fn writing_back_what_one_was_shown_keeps_the_hidden_values() {
    for fields in [json!({"salary": 90, "iban": "GB00"}), json!({})] {
        let world = secured(json!({"read": ["group:hr"]}));
        let ana = world.member("ana");
        let path = ana.remember(contract(fields.clone()));
        for shown in [ana.get(&path).ok()["fields"].take(), json!({})] {
            assert_eq!(ana.write("memories", contract(shown)).ok()["status"], "unchanged");
        }
        assert_eq!(
            ana.patch(&path, json!({"text": "new", "fields": null})).ok()["fields"]["salary"],
            Value::Null
        );
        assert_eq!(hr(&world, "cy").get(&path).ok().get("fields").unwrap_or(&json!({})), &fields);
    }
}

#[test]
fn create_and_update_are_rights_of_their_own() {
    let world = secured(json!({"read": ["everyone"], "create": ["user:ana"], "update": ["user:bo"]}));
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let path = ana.remember(contract(json!({"salary": 90})));
    ana.patch(&path, json!({"fields": {"salary": 99}})).refused(403, "change \"salary\"");
    ana.patch(&path, json!({"fields": {"salary": null}})).refused(403, "change \"salary\"");
    ana.patch(&path, json!({"fields": {"grade": 4}})).ok();
    bo.write("memories", contract(json!({"salary": 90}))).refused(403, "set \"salary\"");
    bo.patch(&bo.remember(contract(json!({}))), json!({"fields": {"salary": 99}})).ok();
}

#[test]
fn a_second_write_does_not_get_round_the_right_to_create() {
    let world = secured(json!({"read": ["everyone"], "create": ["group:hr"]}));
    for (person, status) in [(world.member("ana"), 403), (world.curator(), 403), (hr(&world, "cy"), 200)] {
        let path = person.remember(contract(json!({})));
        assert_eq!(person.patch(&path, json!({"fields": {"salary": 99}})).status, status);
    }
}
