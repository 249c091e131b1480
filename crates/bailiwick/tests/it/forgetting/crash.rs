use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use bailiwick_config::Config;
use bailiwick_model::{Clock, ManualClock, Name, RequestId, SystemClock, Time};
use bailiwick_service::Service;
use bailiwick_token::Claims;
use serde_json::json;

use super::{copy_data, erase, everyone, id, on_disk};

const FOLDER: &str = "ERASE_IN";
const READINGS: &str = "DIE_AT_READING";

/// Kills the process when it is read for the nth time. Every step of an erasure reads the clock before it acts.
struct Fuse(AtomicI64);

impl Clock for Fuse {
    fn now(&self) -> Time {
        if self.0.fetch_sub(1, Ordering::SeqCst) == 1 {
            Command::new("sh").args(["-c", &format!("kill -9 {}", std::process::id())]).status().unwrap();
        }
        SystemClock.now()
    }
}

fn erase_until_killed(folder: &Path, readings: i64) {
    let (fuse, config) = (Arc::new(Fuse(AtomicI64::new(0))), Config::parse("embedder = 'byo:3'").unwrap());
    let service = Service::open(&Config { data: Some(folder.into()), ..config }, fuse.clone()).unwrap();
    let token =
        service.issue_token(Claims::custodian(Name::literal("acme"), service.now(), Time::NEVER)).unwrap();
    let caller = service.authenticate(&token, RequestId::random(), Name::DEFAULT).unwrap();
    fuse.0.store(readings, Ordering::SeqCst);
    service.erase(&caller, &serde_json::from_value(json!({"subject": "user:ana"})).unwrap()).unwrap();
}

#[test]
fn killed_at_any_step_an_erasure_ends_complete_with_one_receipt() {
    if let (Some(folder), Ok(readings)) = (std::env::var_os(FOLDER), std::env::var(READINGS)) {
        return erase_until_killed(Path::new(&folder), readings.parse().unwrap());
    }
    let (before, clock) = (tempfile::tempdir().unwrap(), Arc::<ManualClock>::default());
    let world = on_disk(before.path(), &clock);
    let own = world.member("ana").remember(json!({"text": "note", "access": everyone()}));
    world.member("bo").remember(json!({"text": "note", "derived_from": [id(&own)]}));
    drop(world);

    let mut commits_made = BTreeSet::new();
    for readings in 1.. {
        let data = tempfile::tempdir().unwrap();
        copy_data(before.path(), data.path());
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap()]).stdout(Stdio::null());
        let status = child.env(FOLDER, data.path()).env(READINGS, readings.to_string()).status().unwrap();
        assert!(status.success() || status.code().is_none(), "{status}");
        let files = super::files_in(data.path()).into_iter().filter(|file| file.ends_with("records.db"));
        let commits = |file| {
            rusqlite::Connection::open(file).unwrap().query_row(
                "SELECT max(sequence) FROM changes",
                [],
                |row| row.get::<_, i64>(0),
            )
        };
        commits_made.insert(files.map(|file| commits(file).unwrap()).sum::<i64>());

        let world = on_disk(data.path(), &Arc::default());
        world.wait(1);
        let (left, work) = (world.member("bo").finds("note").len(), world.admin().list("/v1/work"));
        if work.is_empty() {
            assert_eq!(left, 2, "killed at reading {readings}");
        } else {
            assert_eq!(
                (left, work.len(), &work[0]["receipt"]["counts"]["memories"]),
                (0, 1, &json!(2)),
                "at {readings}: {work:?}"
            );
            world.wait(3_600);
            world.service.keep_up();
            assert_eq!(world.admin().list("/v1/work"), work);
        }
        if status.success() {
            break;
        }
    }
    assert!(commits_made.len() >= 5, "it was not killed between all its commits: {commits_made:?}");
}

#[test]
fn writes_that_race_an_erasure_do_not_outlive_it() {
    let (data, clock) = (tempfile::tempdir().unwrap(), Arc::<ManualClock>::default());
    let (world, other_process) = (on_disk(data.path(), &clock), on_disk(data.path(), &clock));
    for round in 0..5 {
        let subject = format!("ana{round}");
        let source = world.member(&subject).remember(json!({"text": "note", "access": everyone()}));
        let (writers, done) = (
            [world.member(&subject), other_process.member(&subject), other_process.member("bo")],
            AtomicBool::new(false),
        );
        std::thread::scope(|threads| {
            for (at, writer) in writers.iter().enumerate() {
                let sources = if at == 2 { vec![id(&source)] } else { vec![] };
                let (memory, done) =
                    (json!({"text": "note", "derived_from": sources, "access": everyone()}), &done);
                threads.spawn(move || {
                    while !done.load(Ordering::SeqCst) {
                        let answer = writer.write("memories", memory.clone());
                        assert!([200, 401, 404, 409, 429].contains(&answer.status), "{}", answer.body);
                    }
                });
            }
            while world.member("bo").finds("note").len() < 6 {}
            let outcome =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| erase(&world.admin(), &subject)));
            done.store(true, Ordering::SeqCst);
            outcome.unwrap();
        });
        assert_eq!(
            (world.member("bo").finds("note").len(), world.service.sweep(|| Ok(())).unwrap().records),
            (0, 0)
        );
    }
}

#[test]
fn a_write_about_someone_that_waited_on_the_embedder_through_its_erasure_is_refused() {
    let (data, clock) = (tempfile::tempdir().unwrap(), Arc::<ManualClock>::default());
    let embedder = crate::support::GatedEmbedder::start();
    let (gates, world) =
        (&embedder.gates, crate::support::World::on_disk(data.path(), &embedder.config(), clock));
    let bo = world.member("bo");
    world.member("ana").remember(json!({"text": "quick"}));
    std::thread::scope(|threads| {
        let write = threads.spawn(|| bo.write("memories", json!({"text": "slow", "about": ["user:ana"]})));
        gates[0].wait();
        world.wait(1);
        let erased = world.admin().post("/v1/erasures", json!({"subject": "user:ana"}));
        gates[1].wait();
        erased.ok();
        write.join().unwrap().refused(409, "being erased");
    });
    bo.remember(json!({"text": "later", "about": ["user:ana"]}));
}
