use std::sync::Arc;

use serde_json::json;

use super::{copy_data, erase, everyone, files_in, id, on_disk, sorted};
use crate::support::Identity;

#[test]
fn going_back_in_time_undoes_no_erasure_deletion_deactivation_or_revocation() {
    let (data, earlier, clock) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), Arc::default());
    let world = on_disk(data.path(), &clock);
    let (admin, ana, bo) = (world.admin(), world.member("ana"), world.member("bo"));
    admin
        .put(
            "/v1/policy",
            json!({"subjects": {"cy": {}, "back": {}}, "groups": {"hr": {"members": ["user:ana"]}}}),
        )
        .ok();
    let keys = ["revoked", "rotated", "kept"]
        .map(|name| admin.post(&format!("/v1/keys/{name}"), json!({"subject": "app"})).ok());
    ana.remember(json!({"text": "note erased", "access": everyone()}));
    let deleted = bo.remember(json!({"text": "note deleted"}));
    bo.remember(json!({"text": "note derived", "derived_from": [id(&deleted)]}));
    bo.remember(json!({"text": "note whole", "access": {"readers": ["everyone"], "deny": ["user:ana"]}}));
    let old_token = ana.token.clone();
    drop((world, admin, ana, bo));
    copy_data(data.path(), earlier.path());

    let world = on_disk(data.path(), &clock);
    let admin = world.admin();
    world.wait(1);
    let receipt = erase(&admin, "ana");
    world.member("bo").delete(&deleted).ok();
    for (subject, active) in [("cy", false), ("new", false), ("back", false), ("back", true)] {
        admin.put(&format!("/v1/subjects/{subject}"), json!({"active": active})).ok();
    }
    admin.delete("/v1/keys/revoked").ok();
    admin.post("/v1/keys/rotated/rotation", json!({})).ok();
    world.operator().delete("/v1/tenants/globex").ok();
    drop((world, admin));
    copy_data(earlier.path(), data.path());

    // The second time, nothing is replayed, and what was done since the first stands.
    for round in 0..2 {
        let world = on_disk(data.path(), &clock);
        let admin = world.admin();
        world.wait(1);
        assert_eq!(sorted(world.member("bo").finds("note")), ["note whole"]);
        assert_eq!(
            ["cy", "new", "back"].map(|subject| world.member(subject).get("/v1/me").status),
            [401, 401, 200]
        );
        assert_eq!(
            keys.each_ref().map(|key| world.bearing(key["key"].as_str().unwrap()).get("/v1/me").status),
            [401, 401, 200]
        );
        assert_eq!(
            (world.bearing(&old_token).get("/v1/me").status, world.member("ana").finds("note").len()),
            (401, 0)
        );
        assert_eq!(admin.get("/v1/groups/hr").ok()["members"], json!([]));
        assert_eq!(
            admin.list("/v1/work").iter().map(|work| &work["receipt"]).collect::<Vec<_>>(),
            [&receipt]
        );
        assert_eq!(world.member("ana").finds("afterwards").len(), round);
        world.member("ana").remember(json!({"text": "afterwards"}));
        if round == 0 {
            assert_eq!(world.person(Identity::of("bo").tenant("globex")).get("/v1/me").status, 401);
        }
    }
}

#[test]
fn a_damaged_ledger_shuts_its_tenant_and_no_other() {
    let (data, clock) = (tempfile::tempdir().unwrap(), Arc::default());
    let ana = on_disk(data.path(), &clock).member("ana");
    ana.delete(&ana.remember(json!({"text": "t"}))).ok();
    drop(ana);
    let mut files = files_in(&data.path().join("ledger"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "ledger"));
    std::fs::write(&files[0], "AAAA\n").unwrap();
    let world = on_disk(data.path(), &clock);
    world.member("ana").get("/v1/me").refused(500, "ledger");
    world.person(Identity::of("ana").tenant("globex")).get("/v1/me").ok();
}
