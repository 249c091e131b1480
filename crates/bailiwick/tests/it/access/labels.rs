//! Labels and restricted search.

use serde_json::json;

use super::{company, managed, readers_among, reads};
use crate::support::World;

#[test]
fn a_record_needs_every_clearance_even_from_its_owner() {
    let world = company(json!({
        "groups": {"finance": {"members": ["user:bo", "user:cy", "user:di"]}},
        "labels": {"money": {"cleared": ["group:finance"]}, "law": {"cleared": ["user:ana", "user:cy", "user:di"]}},
    }));
    let ana = world.member("ana");
    let access = json!({"readers": ["user:bo", "user:cy"], "labels": ["money", "law"]});
    let path = ana.remember(json!({"text": "ledger", "access": access}));
    assert_eq!(readers_among(&world, &path, &["ana", "bo", "cy", "di"]), ["cy"]);
    ana.put(&format!("{path}/access"), json!({"labels": []})).refused(404, "no such record");
    ana.delete(&path).ok();
}

#[test]
fn deleting_a_label_hides_its_records_from_everyone() {
    let world = company(json!({"labels": {"money": {"cleared": ["user:ana"]}}}));
    let path = managed(&world, json!({"owner": "user:ana", "readers": ["everyone"], "labels": ["money"]}));
    assert_eq!(readers_among(&world, &path, &["ana", "bo"]), ["ana"]);
    world.admin().delete("/v1/labels/money").ok();
    assert_eq!(readers_among(&world, &path, &["ana", "bo"]), [""; 0]);
    let access = format!("{path}/access");
    world.curator().put(&access, json!({"readers": ["user:bo"]})).ok();
    assert!(!reads(&world.member("bo"), &path));
    world.curator().put(&access, json!({"readers": ["user:bo"], "labels": []})).ok();
    assert!(reads(&world.member("bo"), &path));
}

#[test]
fn restricted_search_leaves_the_allowed_datasets_and_ones_own_records_until_it_ends() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let write = |dataset, readers| {
        ana.remember(json!({"text": "ledger", "dataset": dataset, "access": {"readers": [readers]}}))
    };
    let paths = [write("vetted", "everyone"), write("wild", "everyone"), write("vetted", "user:cy")];
    let seen_by = |person| paths.each_ref().map(|path| reads(person, path));
    assert_eq!(seen_by(&bo), [true, true, false]);
    let restriction = json!({"datasets": ["vetted"], "until": world.time_in(60)});
    world.admin().put("/v1/settings", json!({"restricted_search": restriction})).ok();
    assert_eq!((seen_by(&ana), seen_by(&bo)), ([true; 3], [true, false, false]));
    world.wait(60);
    assert_eq!(seen_by(&bo), [true, true, false]);
}
