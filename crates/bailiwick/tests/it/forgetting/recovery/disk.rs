use std::fs::File;
use std::io::Write;
use std::process::Command;

use super::super::{erase, id};
use super::*;

#[test]
fn at_the_reserve_content_is_refused_and_revoking_erasing_and_sweeping_go_on() {
    let mut site = Site::new();
    let world = site.open("data");
    write_notes(&world);
    let kept = world.member("bo").remember(json!({"key": "k", "text": "kept", "access": everyone()}));
    let other = world.member("bo").remember(json!({"text": "lapses", "expires_at": world.time_in(5)}));
    site.settings += &format!("reserve_bytes = {}", i64::MAX);
    let world = site.open("data");
    let bo = world.member("bo");
    bo.write("memories", json!({"text": "note more"})).refused(503, "disk is full");
    bo.patch(&kept, json!({"text": "other"})).refused(503, "reserve_bytes");
    bo.write("edges", json!({"from": id(&kept), "to": id(&other), "relation": "r"}))
        .refused(503, "disk is full");
    bo.write("memories", json!({"key": "k", "text": "kept", "access": {"readers": ["user:cy"]}})).ok();
    bo.put(&format!("{kept}/access"), json!({})).ok();
    bo.delete(&kept).ok();
    world.admin().put("/v1/subjects/cy", json!({"active": false})).ok();
    erase(&world.admin(), "ana");
    world.wait(5);
    assert_eq!((world.service.sweep(|| Ok(())).unwrap().records, notes(&world)), (1, vec!["note bo".into()]));
}

/// A file system of 16 MiB, for as long as it lives.
struct Small(PathBuf);

impl Small {
    fn mount(at: PathBuf) -> Option<Self> {
        std::fs::create_dir(&at).unwrap();
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(&at).output();
        mounted.is_ok_and(|output| output.status.success()).then(|| Self(at))
    }
}

impl Drop for Small {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn on_a_disk_that_is_really_full_an_erasure_larger_than_the_room_left_completes() {
    let site = Site::new();
    let Some(_disk) = Small::mount(site.path("disk")) else {
        _ = writeln!(std::io::stderr(), "skipped the test of a really full disk: no tmpfs can be mounted");
        return;
    };
    let world = site.open("disk/data");
    world.service.keep_ballast();
    write_notes(&world);
    let (ana, mut written) = (world.member("ana"), 1);
    let batch = json!({"memories": vec![json!({"text": "t", "metadata": {"m": "-".repeat(20_000)}}); 10]});
    let refusal = loop {
        match ana.post("/v1/memories", batch.clone()) {
            answer if answer.status == 200 => written += 10,
            answer => break answer,
        }
    };
    refusal.refused(503, "disk is full");
    // Moves what the log holds into the database, so that the erasure finds no room there.
    world.service.sweep(|| Ok(())).unwrap();
    let mut filler = File::create(site.path("disk/filler")).unwrap();
    while filler.write_all(&[1; 4_096]).is_ok() {}

    world.admin().put("/v1/subjects/cy", json!({"active": false})).ok();
    assert_eq!(world.member("cy").get("/v1/me").status, 401);
    assert!(written > 100);
    assert_eq!(erase(&world.admin(), "ana")["counts"]["memories"], written);
    assert_eq!(notes(&world), ["note bo"]);
    assert_trails_hold(&world);
}
