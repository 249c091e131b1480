use std::fs;

use super::super::{erase, files_in};
use super::*;

fn named(site: &Site, ledger: &str) -> Restore {
    Restore { ledger: Some(site.path(ledger)), ..forced() }
}

#[test]
fn an_empty_new_foreign_or_damaged_ledger_does_not_pass_for_one() {
    let site = Site::new();
    write_notes(&site.open("data"));
    site.back_up();
    erase(&site.open("data").admin(), "ana");
    drop(site.open("foreign"));
    fs::create_dir(site.path("empty")).unwrap();
    for ledger in ["missing", "empty", "foreign/ledger", "backup/ledger"] {
        assert_refused(site.restore("data", named(&site, ledger)), "is not a copy");
    }
    copy_folder(&site.path("data/ledger"), &site.path("copy"));
    let is_book = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "ledger");
    fs::write(files_in(&site.path("data/ledger")).into_iter().find(is_book).unwrap(), "AAAA\n").unwrap();
    assert_refused(site.restore("data", forced()), ".ledger is damaged");
    fs::remove_dir_all(site.path("data/ledger")).unwrap();
    site.open("data").admin().put("/v1/subjects/cy", json!({"active": false})).ok();
    assert_refused(site.restore("data", forced()), "--without-ledger");

    assert!(site.restore("data", named(&site, "copy")).unwrap().ledger_replayed);
    let world = site.open("data");
    assert_eq!((notes(&world), world.member("cy").get("/v1/me").status), (vec!["note bo".into()], 401));
    assert_trails_hold(&world);
}

#[test]
fn a_deleted_tenant_stays_deleted_and_a_later_one_leaves_its_trail() {
    let site = Site::new();
    write_notes(&site.open("data"));
    site.back_up();
    let world = site.open("data");
    world.operator().delete("/v1/tenants/acme").ok();
    world.operator().post("/v1/tenants", json!({"name": "acme"})).ok();
    world.member("bo").remember(json!({"text": "note later"}));
    assert_refused(site.restore("data", only_acme()), "was deleted");
    drop(world);
    let restored = site.restore("data", forced()).unwrap();
    let world = site.open("data");
    assert_eq!((notes(&world).len(), restored.dropped), (0, vec![ACME]));
    let kept = fs::read(&restored.replaced_trails[0]).unwrap();
    let found = world.service.verify_export(None, &kept[..]).unwrap();
    assert_eq!((found.valid, found.events), (true, 1));
}

#[test]
fn the_mirror_is_kept_level_catches_up_and_stands_in_for_the_ledger() {
    let mut site = Site::new();
    site.settings += &format!("ledger_mirror = {:?}", site.path("share/mirror"));
    fs::create_dir(site.path("share")).unwrap();
    write_notes(&site.open("data"));
    site.back_up();
    copy_folder(&site.path("data"), &site.path("snapshot"));
    let world = site.open("data");
    erase(&world.admin(), "ana");
    copy_folder(&site.path("share/mirror"), &site.path("at-once"));

    fs::rename(site.path("share"), site.path("away")).unwrap();
    world.admin().put("/v1/subjects/cy", json!({"active": false})).ok();
    assert_refused(world.service.level_ledger(), "is away");
    fs::rename(site.path("away"), site.path("share")).unwrap();
    world.service.keep_up();
    drop(world);

    let state = |site: &Site, data| {
        let world = site.open(data);
        (notes(&world), world.member("cy").get("/v1/me").status)
    };
    // The data directory went back in time with its ledger.
    assert_eq!(state(&site, "snapshot"), (vec!["note bo".into()], 401));
    let foreign = bailiwick_service::Service::open(&site.config("foreign"), site.clock.clone());
    assert_refused(foreign.map(drop), "another install");
    site.settings = Site::new().settings;
    for (ledger, cy) in [("at-once", 200), ("share/mirror", 401)] {
        site.restore("new", named(&site, ledger)).unwrap();
        assert_eq!(state(&site, "new"), (vec!["note bo".into()], cy));
    }
}
