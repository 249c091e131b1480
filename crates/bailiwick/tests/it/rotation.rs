//! Rotating keys under running processes, and keys that customers keep.

mod customer;
mod files;
mod postgres;
mod signing;
mod tenant;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bailiwick_audit::Action;
use bailiwick_model::{ManualClock, Name, Result};
use bailiwick_service::Custody;
use serde_json::json;

use crate::support::{Person, World};

const ACME: Name = Name::literal("acme");

/// A data directory, or a database, for as many processes as are opened on it.
struct Site {
    folder: tempfile::TempDir,
    clock: Arc<ManualClock>,
}

impl Site {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), clock: Arc::default() }
    }

    fn open(&self) -> World {
        self.open_with("embedder = 'byo:3'")
    }

    fn open_with(&self, config: &str) -> World {
        World::on_disk(self.folder.path(), config, self.clock.clone())
    }
}

/// Returns how many rows were resealed.
fn rotate_acme(world: &World, custody: &Custody) -> Result<usize> {
    let mut rows = 0;
    let rotated = world.service.rotate_tenant_key(Some(&ACME), custody, &mut |more| {
        rows += more;
        Ok(())
    });
    rotated.map(|_| rows)
}

/// How often the operator's trail, which must verify, has an action.
fn noted(world: &World, action: Action) -> usize {
    let mut count = 0;
    let mut note =
        |link: &bailiwick_audit::Link| link.event().map(|event| count += usize::from(event.action == action));
    world.service.audit_trail(None, &mut note).unwrap();
    count
}

/// Runs `work` while each of these people writes and searches, and no request of theirs may fail. Returns how many
/// memories they wrote, each with the word "meanwhile".
fn under_load(people: &[Person], work: impl FnOnce()) -> usize {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let is_done = &AtomicBool::new(false);
    let load = |person: &Person| {
        let go = |_: &usize| {
            person.remember(json!({"text": "meanwhile"}));
            assert_eq!(person.search(json!({"query": "meanwhile", "limit": 1})).len(), 1);
            std::thread::sleep(std::time::Duration::from_millis(20));
            is_done.load(SeqCst)
        };
        (1..usize::MAX).find(go).unwrap()
    };
    std::thread::scope(|scope| {
        let (threads, stop) =
            (Vec::from_iter(people.iter().map(|one| scope.spawn(|| load(one)))), Stop(is_done));
        work();
        drop(stop);
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}
