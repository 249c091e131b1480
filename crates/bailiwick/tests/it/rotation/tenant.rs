use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use bailiwick_audit::Action;
use bailiwick_model::Error;
use bailiwick_outbound::fake::Server;
use bailiwick_service::Custody;
use serde_json::json;

use super::{ACME, Site, noted, rotate_acme, under_load};
use crate::support::World;

#[test]
fn a_tenant_is_resealed_while_another_process_reads_and_writes() {
    let site = Site::new();
    let (one, other) = (site.open(), site.open());
    let memories = Vec::from_iter((0..100).map(|n| json!({"text": "before", "key": format!("key {n}")})));
    other.member("ana").post("/v1/memories", json!({"memories": memories})).ok();
    let written = under_load(&[other.member("ana")], || {
        (0..2).for_each(|_| assert!(rotate_acme(&one, &Custody::Unchanged).unwrap() >= 400));
    });

    // This process has never had an old secret.
    let later = site.open();
    let ana = later.member("ana");
    assert_eq!((ana.finds("before").len(), ana.finds("meanwhile").len()), (100, written));
    assert_eq!(ana.list("/v1/memories?key=key%207").len(), 1);
    assert!(json!(later.auditor().list("/v1/audit")).to_string().contains("user:ana"));
    assert!(later.events().iter().any(|event| event.action == Action::RotateTenantKey));
    assert_eq!(noted(&later, Action::RotateTenantKey), 2);
}

#[test]
fn a_rotation_that_is_cut_off_loses_nothing_and_a_server_finishes_it() {
    let site = Site::new();
    site.open().member("ana").remember(json!({"text": "before"}));
    let cut = &mut |_| Err(Error::unavailable("cut off"));
    assert!(site.open().service.rotate_tenant_key(Some(&ACME), &Custody::Unchanged, cut).is_err());

    let server = site.open();
    let commits = || server.events().iter().filter(|event| event.action == Action::RotateTenantKey).count();
    assert_eq!((server.member("ana").finds("before").len(), commits()), (1, 1));
    for _ in 0..2 {
        server.wait(600);
        server.service.keep_up();
        assert_eq!(commits(), 2);
    }
    assert_eq!(site.open().member("ana").finds("before").len(), 1);
}

#[test]
fn a_request_that_outlasts_a_whole_rotation_leaves_nothing_under_the_destroyed_key() {
    let (site, is_armed) = (Site::new(), Arc::new(AtomicBool::new(false)));
    let rotator = Arc::new(OnceLock::<World>::new());
    let (armed, inner) = (is_armed.clone(), rotator.clone());
    let embedder = Server::start(move |request| {
        if armed.swap(false, SeqCst) {
            rotate_acme(inner.get().unwrap(), &Custody::Unchanged).unwrap();
        }
        crate::embedders::embed(request)
    });
    let embedder = embedder.unwrap();
    let config = format!("embedder = '{}'\nembedding.model = 'tiny'", embedder.url("/v1"));
    let slow = site.open_with(&config);
    rotator.get_or_init(|| site.open_with(&config));
    slow.member("ana").remember(json!({"text": "a cat"}));

    is_armed.store(true, SeqCst);
    slow.member("ana").remember(json!({"text": "another cat"}));
    assert!(!is_armed.load(SeqCst));
    assert_eq!(site.open_with(&config).member("ana").finds("cat").len(), 2);

    // A newcomer's pseudonym is stored as its request ends, and outside any commit.
    is_armed.store(true, SeqCst);
    slow.member("newcomer").write("memories", json!({"text": "a kitten"})).ok();
    assert!(!is_armed.load(SeqCst));
    assert_eq!(site.open_with(&config).member("newcomer").finds("kitten").len(), 1);
}
