use std::collections::HashSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use bailiwick_audit::{Action, Alert};
use bailiwick_service::Restore;
use serde_json::json;

use super::super::files::{Files, SUBJECT, WINDOW, files_with};
use super::super::{erase, everyone, files_in, id, is_named};
use super::*;
use crate::console::Tab;
use crate::support::Install;

#[test]
fn a_restore_brings_back_no_session_and_no_link() {
    let site = Site::new();
    let world = site.open("data");
    let tab = Tab::of(&world.member("ana"));
    let cookies = tab.cookies.clone();
    let link = world.member("ana").send("POST", "/v1/me/sign-in-link", "").ok();
    let link = link["url"].as_str().unwrap();
    site.back_up();
    let shared = fs::read(site.path("backup/system.db")).unwrap();
    assert!(!shared.windows(7).any(|bytes| bytes == b"ticket/"));
    tab.page("/console");
    assert_eq!([tab.post("/console/sign-out", "").status, tab.send("POST", link, "").status], [303; 2]);
    drop((tab, world));

    site.restore("data", forced()).unwrap();
    let world = site.open("data");
    let tab = Tab { server: world.bearing(""), cookies };
    assert_eq!([tab.get("/console").status, tab.send("POST", link, "").status], [401; 2]);
}

#[test]
fn an_erasure_a_deactivation_and_a_deletion_hold_through_a_restore_and_everyone_else_is_whole() {
    for way in ["whole", "one tenant", "new machine"] {
        let site = Site::new();
        let world = site.open("data");
        let (admin, bo, erased) = (world.admin(), world.member("bo"), world.member(SUBJECT));
        write_notes(&world);
        admin.put("/v1/groups/hr", json!({"members": ["user:bo", "user:ana"]})).ok();
        erased.remember(json!({"text": "note erased", "vector": [1, 2, 3], "access": everyone()}));
        let deleted = bo.remember(json!({"text": "note deleted"}));
        bo.remember(json!({"text": "note derived", "derived_from": [id(&deleted)]}));
        let narrowed = bo.remember(json!({"text": "narrowed", "access": everyone()}));
        let theirs = Files::open(&site.path("data")).everything().into_iter().filter(|(theirs, ..)| *theirs);
        let noted: HashSet<_> = theirs.map(|(_, sealed, _)| sealed[..WINDOW].to_vec()).collect();
        let whole = bo.get(&narrowed).ok();
        site.back_up();
        assert!(!files_with(&noted, &site.path("backup")).is_empty());

        world.wait(1);
        let receipt = erase(&admin, SUBJECT);
        admin.put("/v1/subjects/cy", json!({"active": false})).ok();
        bo.delete(&deleted).ok();
        admin.put("/v1/groups/hr", json!({"members": ["user:bo"]})).ok();
        bo.put(&format!("{narrowed}/access"), json!({})).ok();
        bo.remember(json!({"text": "note lost"}));
        gil(&world).remember(json!({"text": "note later"}));
        assert_eq!(notes(&world), ["note ana", "note bo", "note lost"]);
        let (events, old_token) = (world.events(), erased.token.clone());
        drop((admin, bo, erased));

        let (world, restored, data) = match way {
            "one tenant" => {
                (world, site.restore("data", Restore { old_access: true, ..only_acme() }).unwrap(), "data")
            }
            "whole" => {
                assert_refused(site.restore("data", Restore::default()), "--force");
                assert_refused(site.restore("data", forced()), "in use");
                drop(world);
                let restored = site.restore("data", Restore { old_access: true, ..forced() }).unwrap();
                (site.open("data"), restored, "data")
            }
            _ => {
                let ledger = Some(site.path("data/ledger"));
                let restored =
                    site.restore("new", Restore { ledger, old_access: true, ..Restore::default() });
                (site.open("new"), restored.unwrap(), "new")
            }
        };
        assert_eq!(files_with(&noted, &site.path(data)), [""; 0].map(PathBuf::from), "{way}");
        assert_eq!(notes(&world), ["note ana", "note bo"], "{way}");
        let back = world.member("bo").get(&narrowed).ok();
        assert_eq!([&back["text"], &back["access"]], [&whole["text"], &whole["access"]]);
        assert_eq!(
            [world.member("cy"), world.bearing(&old_token)].map(|one| one.get("/v1/me").status),
            [401; 2]
        );
        assert_eq!(world.admin().list("/v1/work")[0]["receipt"], receipt);
        assert_eq!(gil(&world).finds("note").len(), if way == "one tenant" { 2 } else { 1 });
        assert!(!is_named(&world, SUBJECT));
        assert_trails_hold(&world);
        let now = world.events();
        assert!(now.iter().any(|event| event.action == Action::Restore && event.alerts == [Alert::Restored]));
        if way != "new machine" {
            assert!(events.iter().all(|event| now.contains(event)) && restored.replaced_trails.is_empty());
            let acme = restored.tenants.iter().find(|tenant| tenant.name == Some(ACME)).unwrap();
            let undone = json!(acme.undone);
            let group =
                undone["entries"].as_array().unwrap().iter().find(|entry| entry["id"] == "hr").unwrap();
            assert_eq!((&group["regains"], &undone["records_lost"]), (&json!(["user:ana"]), &json!(1)));
            assert_eq!(undone["records"][0]["id"], id(&narrowed));
            assert_eq!(undone["records"][0]["restored"]["readers"], json!(["everyone"]));
        }
        world.member("bo").remember(json!({"text": "note new"}));
        assert_eq!(notes(&site.open(data)).len(), 3);
    }
}

#[test]
fn a_backup_an_erasure_writes_and_searches_at_once_all_finish() {
    let site = Site::new();
    let world = site.open("data");
    write_notes(&world);
    let memories: Vec<_> = (0..300).map(|at| json!({"text": format!("filler {at}")})).collect();
    world.member("ana").post("/v1/memories", json!({"memories": memories})).ok();
    let (done, bo, admin) = (AtomicBool::new(false), world.member("bo"), world.admin());
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!(bo.finds("note").contains(&"note bo".into()));
                bo.post("/v1/memories", json!({"memories": [{"text": "pair"}, {"text": "pair"}]})).ok();
                world.service.keep_trails();
            }
        });
        let (backup, erasure) = (
            threads.spawn(|| site.back_up()),
            threads.spawn(|| admin.post("/v1/erasures", json!({"subject": "user:ana"}))),
        );
        let (backup, erasure) = (backup.join(), erasure.join());
        done.store(true, Ordering::Relaxed);
        assert!(backup.unwrap().left_out.is_empty() && matches!(erasure.unwrap().status, 200 | 202));
    });
    world.wait(5);
    world.service.keep_up();
    assert_eq!(admin.list("/v1/work")[0]["receipt"]["counts"]["memories"], 301);
    site.restore("new", Restore { ledger: Some(site.path("data/ledger")), ..Restore::default() }).unwrap();
    let new = site.open("new");
    assert_eq!((notes(&new), new.member("bo").finds("pair").len() % 2), (vec!["note bo".into()], 0));
    assert_trails_hold(&new);
}

#[test]
fn a_trail_that_goes_on_loses_the_name_of_someone_whom_only_a_named_ledger_knows_as_erased() {
    let site = Site::new();
    write_notes(&site.open("data"));
    site.back_up();
    copy_folder(&site.path("data"), &site.path("standby"));
    erase(&site.open("data").admin(), "ana");
    site.restore("standby", Restore { ledger: Some(site.path("data/ledger")), ..forced() }).unwrap();
    let world = site.open("standby");
    let named = ["ana", "bo"].map(|name| is_named(&world, name));
    assert_eq!((notes(&world), named), (vec!["note bo".into()], [false, true]));
}

#[test]
fn a_server_follows_when_a_tenant_whose_trail_went_another_way_gets_new_files() {
    let site = Site::new();
    write_notes(&site.open("data"));
    copy_folder(&site.path("data"), &site.path("standby"));
    site.open("data").member("bo").remember(json!({"text": "note first"}));
    site.back_up();
    let standby = site.open("standby");
    standby.member("bo").remember(json!({"text": "note second"}));
    assert_eq!(notes(&standby), ["note ana", "note bo", "note second"]);
    let events = standby.events().len() as u64;

    let restored = site.restore("standby", only_acme()).unwrap();
    assert_eq!(notes(&standby), ["note ana", "note bo", "note first"]);
    assert_trails_hold(&standby);
    let kept =
        standby.service.verify_export(None, &fs::read(&restored.replaced_trails[0]).unwrap()[..]).unwrap();
    assert_eq!((kept.valid, kept.events), (true, events));
}

#[test]
fn a_restore_brings_no_revoked_link_back() {
    let site = Site::new();
    let world = site.open("data");
    let [from, to] = ["red", "blue"].map(|fleet| {
        world.admin().put(&format!("/v1/fleets/{fleet}"), json!({"members": ["user:scout"]})).ok();
        world
            .person(Identity::of("scout").fleet(fleet))
            .remember(json!({"text": "Acme", "access": everyone()}))
    });
    let [aligner, reviewer] = ["aligner", "reviewer"].map(|role| world.person(Identity::of(role).role(role)));
    let link = aligner.write("proposals", json!({"from": id(&from), "to": id(&to), "score": 0.9})).ok();
    let link = link["id"].as_str().unwrap();
    reviewer.post(&format!("/v1/proposals/{link}/decision"), json!({"decision": "approved"})).ok();
    site.back_up();
    reviewer.delete(&format!("/v1/links/{link}")).ok();
    site.restore("data", only_acme()).unwrap();
    assert!(world.person(Identity::of("scout").fleet("red")).list("/v1/links").is_empty());
}

#[test]
fn a_restore_that_is_cut_off_leaves_the_old_data_or_the_new() {
    let site = Site::new();
    write_notes(&site.open("data"));
    site.back_up();
    site.restore("new", without_ledger()).unwrap();
    site.open("data").member("bo").remember(json!({"text": "note later"}));
    copy_folder(&site.path("new"), &site.path("data/staging"));
    assert_eq!((notes(&site.open("data")).len(), site.path("data/staging").exists()), (3, false));

    // After the commit, each step in turn is the last that was taken, over the data of another install.
    let steps = ["master.key", "tenants", "system.db"];
    for taken in 0..=steps.len() {
        let name = format!("other-{taken}");
        drop(site.open(&name));
        let (data, restored) = (site.path(&name), site.path(&name).join("restored"));
        copy_folder(&site.path("new"), &restored);
        for step in &steps[..taken] {
            _ = fs::remove_dir_all(data.join(step));
            fs::rename(restored.join(step), data.join(step)).unwrap();
        }
        let world = site.open(&name);
        assert_eq!((notes(&world).len(), restored.exists()), (2, false));
        assert_trails_hold(&world);
    }
}

#[test]
fn a_backup_and_its_passphrase_are_enough_on_a_new_machine() {
    let (old, new) = (Install::new("none"), Install::new("none"));
    let attempt = |install: &Install, passphrase: &str, arguments: &[&str]| {
        let output =
            install.command(arguments).env("BAILIWICK_BACKUP_PASSPHRASE", passphrase).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let refused = |install: &Install, passphrase: &str, arguments: &[&str], naming: &str| {
        let (succeeded, said) = attempt(install, passphrase, arguments);
        assert!(!succeeded && said.contains(naming), "{arguments:?}: {said}");
    };
    refused(&old, "p", &["backup", "b"], "there is no data");
    let _server = old.serve(&[]);
    old.run(&["remember", "xylograph"]);
    assert!(old.fails(&["backup", "b"]).contains("BAILIWICK_BACKUP_PASSPHRASE"));
    refused(&old, " ", &["backup", "b"], "must not be empty");
    refused(&old, "p", &["backup", "data/b"], "outside the data directory");
    assert!(!old.folder.path().join("b").exists() && attempt(&old, "p", &["backup", "b"]).0);
    refused(&old, "p", &["backup", "b"], "not empty");
    let (backup, key) =
        (old.folder.path().join("b"), fs::read_to_string(old.data().join("master.key")).unwrap());
    for text in
        files_in(&backup).iter().map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned())
    {
        assert!(!text.contains("xylograph") && !text.contains(key.trim()));
    }

    let from = backup.to_str().unwrap();
    refused(&new, "q", &["restore", from, "--without-ledger"], "passphrase");
    refused(&new, "p", &["restore", from], "--without-ledger");
    refused(&new, "p", &["restore", "."], "not a backup");
    assert!(!new.data().exists());
    // A first command makes an install, with a ledger that knows nothing.
    new.run(&["remember", "foreign"]);
    refused(&new, "p", &["restore", from, "--force"], "--without-ledger");
    refused(
        &new,
        "p",
        &["restore", from, "--force", "--without-ledger", "--tenant", "default"],
        "another install",
    );
    assert!(attempt(&new, "p", &["restore", from, "--force", "--without-ledger"]).0);
    assert_eq!(new.json(&["search", "xylograph foreign"])["hits"].as_array().unwrap().len(), 1);
    new.run(&["audit", "verify"]);
    new.run(&["audit", "verify", "--operator"]);
    let kept = files_in(&new.data().join("replaced-trails"));
    assert!(new.run(&["audit", "verify", kept[0].to_str().unwrap()]).contains("hold"));
    let altered =
        new.write("altered", fs::read_to_string(&kept[0]).unwrap().replacen("allowed", "denied", 1));
    let cut = new.write("cut", fs::read_to_string(&kept[0]).unwrap().lines().next().unwrap());
    assert!(new.fails(&["audit", "verify", cut.to_str().unwrap()]).contains("cannot be trusted"));
    assert!(new.fails(&["audit", "verify", altered.to_str().unwrap()]).contains("was changed"));
    // Its own ledger now reaches back to the backup.
    assert!(attempt(&new, "p", &["restore", from, "--force"]).0);
}

#[test]
fn a_key_from_the_environment_stays_out_of_the_backup() {
    let (site, clock) = (Site::new(), Arc::new(ManualClock::default()));
    let with = |data, key: &str| Config { master_key: Some(key.repeat(42) + "A="), ..site.config(data) };
    let never = || panic!("a passphrase was asked for");
    let made =
        bailiwick_service::backup(&with("data", "A"), clock.clone(), &site.path("backup"), &never).unwrap();
    let order = Restore { from: site.path("backup"), ..without_ledger() };
    for config in [site.config("new"), with("new", "B")] {
        assert_refused(
            bailiwick_service::restore(&config, clock.clone(), &order, &never),
            "BAILIWICK_MASTER_KEY",
        );
    }
    bailiwick_service::restore(&with("new", "A"), clock, &order, &never).unwrap();
    assert!(!made.has_master_key && !site.path("new/master.key").exists());
}

#[test]
fn an_expiry_or_a_source_that_a_restore_takes_away_is_listed() {
    let site = Site::new();
    let world = site.open("data");
    let ana = world.member("ana");
    let [timed, derived, source] = ["a", "b", "c"].map(|text| ana.remember(json!({"text": text})));
    site.back_up();
    ana.patch(&timed, json!({"expires_at": world.time_in(60)})).ok();
    ana.patch(&derived, json!({"derived_from": [id(&source)]})).ok();
    let undone =
        json!(site.restore("data", Restore { old_access: true, ..only_acme() }).unwrap().tenants[0].undone);
    let listed: Vec<_> = undone["records"].as_array().unwrap().iter().map(|one| one["id"].clone()).collect();
    assert_eq!(listed, [id(&timed), id(&derived)]);
}
