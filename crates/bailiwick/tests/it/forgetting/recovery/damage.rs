use std::fs;
use std::io::{Seek, SeekFrom, Write};

use super::super::{erase, files_in, is_named};
use super::*;

#[test]
fn a_changed_cut_swapped_or_missing_file_of_a_backup_is_named_before_anything_is_touched() {
    let site = Site::new();
    write_notes(&site.open("data"));
    site.back_up();
    let (file, manifest) = (site.acme_database("backup"), site.path("backup/manifest.json"));
    let (bytes, text) = (fs::read(&file).unwrap(), fs::read_to_string(&manifest).unwrap());
    let is_other = |other: &PathBuf| other.ends_with("records.db") && *other != file;
    let other = fs::read(files_in(&site.path("backup")).into_iter().find(is_other).unwrap()).unwrap();
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    for damaged in [Some(&flipped[..]), Some(&bytes[..100]), Some(&other), None] {
        damaged.map_or_else(|| fs::remove_file(&file), |damaged| fs::write(&file, damaged)).unwrap();
        let named = format!("damaged: {}", file.strip_prefix(site.path("backup")).unwrap().display());
        assert_refused(site.restore("new", without_ledger()), &named);
        assert!(!site.path("new").exists());
    }
    for damaged in [&text[..text.len() / 2], &text.replace("\"bytes\": ", "\"bytes\": 1")] {
        fs::write(&manifest, damaged).unwrap();
        assert_refused(site.restore("new", without_ledger()), "damaged: manifest.json");
    }
    // Whoever lacks the key can mend the manifest's checksum, but not its keyed hash.
    let mut forged: serde_json::Value = serde_json::from_str(&text).unwrap();
    forged["contents"]["files"].as_object_mut().unwrap().retain(|path, _| !file.ends_with(path));
    forged["checksum"] =
        json!(bailiwick_seal::Hasher::default().add(forged["contents"].to_string()).finish());
    fs::write(&manifest, forged.to_string()).unwrap();
    assert_refused(site.restore("new", without_ledger()), "altered");

    // The other tenants can still be had.
    fs::write(&manifest, text).unwrap();
    site.restore("new", Restore { tenant: Some(Name::literal("globex")), ..without_ledger() }).unwrap();
    let world = site.open("new");
    assert_eq!(gil(&world).finds("note"), ["note gil"]);
    world.member("bo").get("/v1/me").refused(500, "restore it");
}

#[test]
fn a_damaged_database_harms_no_other_tenant_and_is_restored_under_a_running_server() {
    for damage in ["start", "middle", "missing"] {
        let site = Site::new();
        write_notes(&site.open("data"));
        site.back_up();
        erase(&site.open("data").admin(), "ana");
        let file = site.acme_database("data");
        let mut open = fs::File::options().write(true).open(&file).unwrap();
        open.seek(SeekFrom::Start(if damage == "start" { 0 } else { 4_096 })).unwrap();
        open.write_all(&[0x5a; 8_192]).unwrap();
        drop(open);
        if damage == "missing" {
            fs::remove_file(&file).unwrap();
        }

        let world = site.open("data");
        world.service.start_embedder().unwrap();
        world.member("bo").post("/v1/search", json!({"query": "note"})).refused(500, "from a backup");
        gil(&world).remember(json!({"text": "lapses", "expires_at": world.time_in(1)}));
        world.wait(1);
        assert_refused(world.service.sweep(|| Ok(())), "acme");
        fs::rename(site.path("backup"), site.path("first")).unwrap();
        assert_eq!(Vec::from_iter(site.back_up().left_out.into_iter().map(|left| left.tenant)), [ACME]);
        assert_eq!(site.restore("new", without_ledger()).unwrap().left_out.len(), 1);
        assert_eq!(gil(&site.open("new")).finds("note"), ["note gil"]);
        assert_eq!(site.open("new").service.sweep(|| Ok(())).map(drop).unwrap_err().code.status(), 500);
        fs::remove_dir_all(site.path("backup")).unwrap();
        fs::rename(site.path("first"), site.path("backup")).unwrap();

        assert!(!site.restore("data", only_acme()).unwrap().tenants[0].trail_goes_on);
        assert_eq!(notes(&world), ["note bo"], "{damage}");
        world.member("bo").remember(json!({"text": "note new"}));
        assert_eq!(notes(&site.open("data")).len(), 2);
        assert!(!is_named(&world, "ana"));
        assert_eq!(world.service.sweep(|| Ok(())).unwrap().records, 0);
        assert_trails_hold(&world);
    }
}

#[test]
fn a_lost_shared_database_is_not_taken_for_a_first_run() {
    for lose in [fs::remove_file::<PathBuf>, |file| fs::write(file, "")] {
        let install = crate::support::Install::new("none");
        install.run(&["remember", "a note"]);
        lose(install.data().join("system.db")).unwrap();
        assert!(install.fails(&["search", "note"]).contains("system.db is missing or empty"));
    }
}

#[test]
fn a_whole_restore_mends_the_shared_database_and_lets_the_trails_go_on() {
    for length in [4_096, 0] {
        let site = Site::new();
        write_notes(&site.open("data"));
        site.back_up();
        erase(&site.open("data").admin(), "ana");
        fs::write(site.path("data/system.db"), vec![0x5a; length]).unwrap();
        let restored = site.restore("data", forced()).unwrap();
        assert!(restored.tenants.iter().all(|tenant| tenant.trail_goes_on));
        let world = site.open("data");
        assert_eq!(notes(&world), ["note bo"]);
        assert_trails_hold(&world);
    }
}
