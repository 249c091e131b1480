//! What every store must do. A new implementation adds one line to the `suite!` list and passes all of it.
#![allow(clippy::unwrap_used)]

#[path = "conformance/events.rs"]
mod events;

use std::sync::Arc;

use bailiwick_audit::{Action, Event, Link, Pending, Pseudonym, Verifier};
use bailiwick_model::{Code, Digest, Id, Name, RecordId, RequestId, TenantId, Time};
use bailiwick_seal::{Key, Secret};
use bailiwick_store::sqlite::Sqlite;
use bailiwick_store::*;
use events::*;

const A: Side = Side(false);
const B: Side = Side(true);

fn key() -> Arc<Key> {
    Arc::new(Key::new(&Secret::from_bytes(&[7; 32]).unwrap()).unwrap())
}

fn event() -> Pending {
    let event = Event::new(
        Time::default(),
        RequestId::random(),
        Action::Write,
        Pseudonym(Id::random()),
        Name::DEFAULT,
    );
    Pending::new(key(), &event).unwrap()
}

fn row(name: &'static str) -> NewTenantRow {
    NewTenantRow {
        id: TenantId::random(),
        name: Some(Name::literal(name)),
        wrapped_key: vec![1, 2],
        created_at: Time::from_seconds(5),
    }
}

fn tenant(store: &dyn Store, name: &'static str) -> (TenantId, Arc<dyn TenantStore>) {
    let row = row(name);
    assert!(store.create_tenant(&row).unwrap());
    (row.id, store.open(row.id))
}

fn commit(tenant: &dyn TenantStore, expect: Vec<Expect>, ops: Vec<Op>) -> Committed {
    tenant.commit(Commit { expect, ops, event: event() }).unwrap()
}

fn apply(tenant: &dyn TenantStore, ops: Vec<Op>) {
    assert_eq!(commit(tenant, Vec::new(), ops), Committed::Yes);
}

fn put(id: RecordId, key: Option<Digest>, byte: u8) -> Op {
    let parts = [Part::Body, Part::Features(A), Part::Passage(A, 0), Part::Passage(A, byte.into())];
    Op::Put { id, key, sealed: vec![byte], parts: Some(parts.map(|part| (part, vec![byte])).into()) }
}

fn find(tenant: &dyn TenantStore, by: Find) -> Option<RecordRow> {
    tenant.snapshot().unwrap().records(&[by]).unwrap().remove(0)
}

fn part(tenant: &dyn TenantStore, position: Position, part: Part) -> Option<Vec<u8>> {
    tenant.snapshot().unwrap().parts(&[(position, part)]).unwrap().remove(0)
}

/// Every event, verified.
fn trail(tenant: &dyn TenantStore) -> Vec<Link> {
    let (key, mut links) = (key(), Vec::new());
    let mut verifier = Verifier::new(&key, &Default::default());
    for (chain, tip) in tenant.trail().tips(true).unwrap() {
        verifier.expect(&chain, tip);
        links.extend(links_after(tenant, &chain, 0));
    }
    links.iter().for_each(|link| verifier.check(link).unwrap());
    assert_eq!(verifier.finish().next(), None);
    links
}

fn settings_swap_only_from_the_expected_value(store: &dyn Store) {
    assert!(store.swap_setting("job/a%", None, Some(b"1")).unwrap());
    assert!(store.swap_setting("job/ab", None, Some(b"2")).unwrap());
    assert!(!store.swap_setting("job/a%", None, Some(b"3")).unwrap());
    assert!(!store.swap_setting("job/a%", Some(b"9"), None).unwrap());
    assert!(store.swap_setting("job/a%", Some(b"1"), Some(b"4")).unwrap());
    assert_eq!(store.settings("job/a%").unwrap(), [("job/a%".into(), b"4".to_vec())]);
    assert!(store.swap_setting("job/a%", Some(b"4"), None).unwrap());
    assert_eq!(store.settings("job/").unwrap().len(), 1);
    assert_eq!(store.setting("job/a").unwrap(), None);
}

fn tenants_share_nothing(store: &dyn Store) {
    let ((_, acme), (_, other)) = (tenant(store, "acme"), tenant(store, "Acme"));
    assert!(!store.create_tenant(&row("acme")).unwrap());
    let (id, key) = (RecordId::random(), Digest::random());
    apply(&*acme, vec![put(id, Some(key), 1), Op::Entry(key, Some(vec![1]))]);
    assert_eq!((find(&*other, Find::Id(id)), find(&*other, Find::Key(key))), (None, None));
    assert_eq!(other.snapshot().unwrap().entry(key).unwrap(), None);
    assert_eq!((other.head().unwrap().sequence, trail(&*other).len()), (0, 0));
    assert_eq!(store.tenants().unwrap().len(), 2);
}

fn a_removed_tenant_is_gone_for_open_handles_and_its_name_starts_afresh(store: &dyn Store) {
    let ((id, handle), record) = (tenant(store, "acme"), RecordId::random());
    apply(&*handle, vec![put(record, None, 1)]);
    assert!(find(&*handle, Find::Id(record)).is_some());
    for _ in 0..2 {
        store.remove_tenant(id, Time::from_seconds(9)).unwrap();
    }
    assert_eq!(handle.head(), Err(tenant_gone()));
    assert_eq!(store.open(id).head(), Err(tenant_gone()));
    assert_eq!(
        handle.commit(Commit { expect: Vec::new(), ops: Vec::new(), event: event() }),
        Err(tenant_gone())
    );
    assert_eq!(store.tenants().unwrap(), []);
    assert_eq!(find(&*tenant(store, "acme").1, Find::Id(record)), None);
    assert_eq!(
        store.tenant(Some(&Name::literal("acme"))).unwrap().unwrap().succeeds,
        Some(Time::from_seconds(9))
    );
}

fn parts_are_kept_replaced_staged_and_deleted_with_their_record(store: &dyn Store) {
    let (tenant, id, key) = (tenant(store, "acme").1, RecordId::random(), Digest::random());
    apply(&*tenant, vec![put(id, Some(key), 3), put(RecordId::random(), None, 9)]);
    let at = find(&*tenant, Find::Key(key)).unwrap().position;
    apply(&*tenant, vec![Op::Put { id, key: None, sealed: vec![4], parts: None }]);
    assert_eq!(
        find(&*tenant, Find::Position(at)),
        Some(RecordRow { position: at, id, stamp: 2, sealed: vec![4] })
    );
    assert_eq!(
        (find(&*tenant, Find::Key(key)), part(&*tenant, at, Part::Passage(A, 3))),
        (None, Some(vec![3]))
    );

    apply(&*tenant, vec![Op::Stage { id, side: B, parts: vec![(Part::Passage(B, 3), vec![8])] }]);
    assert_eq!([A, B].map(|side| part(&*tenant, at, Part::Passage(side, 3))), [Some(vec![3]), Some(vec![8])]);
    apply(&*tenant, vec![put(id, None, 5)]);
    assert_eq!([A, B].map(|side| part(&*tenant, at, Part::Passage(side, 3))), [None, None]);

    apply(&*tenant, vec![Op::Delete(id)]);
    assert_eq!(
        [Part::Body, Part::Features(A), Part::Passage(A, 5)].map(|one| part(&*tenant, at, one)),
        [None, None, None]
    );
    assert_eq!(part(&*tenant, at + 1, Part::Passage(A, 0)), Some(vec![9]));
}

fn positions_follow_creation_and_are_never_reused(store: &dyn Store) {
    let (tenant, ids) = (tenant(store, "acme").1, [(); 4].map(|()| RecordId::random()));
    apply(&*tenant, ids[..3].iter().map(|id| put(*id, None, 1)).collect());
    apply(&*tenant, vec![Op::Delete(ids[2]), put(ids[0], None, 2), put(ids[3], None, 1)]);
    let scan = |after, limit| tenant.snapshot().unwrap().scan(after, limit).unwrap();
    assert_eq!(scan(0, 9).iter().map(|row| row.id).collect::<Vec<_>>(), [ids[0], ids[1], ids[3]]);
    assert_eq!(scan(3, 1)[0].id, ids[3]);
}

fn a_failed_expectation_writes_nothing(store: &dyn Store) {
    let (tenant, id, key) = (tenant(store, "acme").1, RecordId::random(), Digest::random());
    apply(&*tenant, vec![put(id, Some(key), 1), Op::Entry(key, Some(vec![1])), Op::RaisePolicyVersion]);
    let head = tenant.head().unwrap();
    let stale = [
        Expect::Sequence(0),
        Expect::PolicyVersion(0),
        Expect::Record(id, 0),
        Expect::Record(RecordId::random(), 1),
        Expect::KeyIsFree(key),
        Expect::Entry(key, None),
    ];
    for expectation in stale {
        assert_eq!(
            commit(&*tenant, vec![expectation], vec![Op::Delete(id)]),
            Committed::Stale,
            "{expectation:?}"
        );
    }
    assert_eq!((tenant.head().unwrap(), trail(&*tenant).len()), (head, 1));
    let current = vec![
        Expect::Sequence(1),
        Expect::PolicyVersion(1),
        Expect::Record(id, 1),
        Expect::Entry(key, Some(1)),
    ];
    assert_eq!(commit(&*tenant, current, vec![Op::Delete(id)]), Committed::Yes);
}

fn a_commit_that_fails_midway_leaves_nothing(store: &dyn Store) {
    let (tenant, key) = (tenant(store, "acme").1, Digest::random());
    let ops = vec![put(RecordId::random(), Some(key), 1), put(RecordId::random(), Some(key), 2)];
    assert!(tenant.commit(Commit { expect: Vec::new(), ops, event: event() }).is_err());
    assert_eq!(
        (find(&*tenant, Find::Key(key)), tenant.head().unwrap().sequence, trail(&*tenant).len()),
        (None, 0, 0)
    );
}

fn the_change_log_names_what_changed_and_disowns_other_histories(store: &dyn Store) {
    let (tenant, id, slot) = (tenant(store, "acme").1, RecordId::random(), Digest::random());
    apply(&*tenant, vec![put(RecordId::random(), None, 1)]);
    let before = tenant.head().unwrap();
    apply(&*tenant, vec![put(id, None, 1)]);
    apply(&*tenant, vec![Op::Delete(id), Op::Entry(slot, None)]);
    tenant.append_event(event()).unwrap();
    let snapshot = tenant.snapshot().unwrap();
    assert_eq!(snapshot.head().unwrap().sequence, 3);
    assert_eq!(
        snapshot.changes_since(before).unwrap(),
        Some(Changed { records: [id].into(), entries: [slot].into() })
    );
    assert_eq!(snapshot.changes_since(Head { nonce: Id::random(), ..before }).unwrap(), None);
    assert_eq!(snapshot.changes_since(Head { sequence: 9, ..before }).unwrap(), None);
}

fn concurrent_writers_lose_nothing_and_keep_the_chains_whole(store: &dyn Store) {
    let ((id, first), counter) = (tenant(store, "acme"), Digest::random());
    let handles = [first, store.open(id)];
    std::thread::scope(|threads| {
        for tenant in handles.iter().cycle().take(6) {
            threads.spawn(move || {
                for _ in 0..20 {
                    loop {
                        let row = tenant.snapshot().unwrap().entry(counter).unwrap();
                        let next = row.as_ref().map_or(1, |row| row.sealed[0] + 1);
                        let expect = vec![Expect::Entry(counter, row.map(|row| row.stamp))];
                        if commit(&**tenant, expect, vec![Op::Entry(counter, Some(vec![next]))])
                            == Committed::Yes
                        {
                            break;
                        }
                    }
                    tenant.append_event(event()).unwrap();
                }
            });
        }
    });
    assert_eq!(handles[0].snapshot().unwrap().entry(counter).unwrap().unwrap().sealed, [120]);
    assert_eq!(trail(&*handles[1]).len(), 240);
}

fn the_first_pseudonym_of_a_subject_stays(store: &dyn Store) {
    let (tenant, lookup) = (tenant(store, "acme").1, Digest::random());
    let [first, second] = [1, 2].map(|byte| PseudonymRow {
        lookup,
        pseudonym: Pseudonym(Id::random()),
        sealed_subject: vec![byte],
    });
    assert_eq!(tenant.pseudonyms(vec![first.clone()], false).unwrap(), std::slice::from_ref(&first));
    assert_eq!(tenant.pseudonyms(vec![second.clone()], true).unwrap(), std::slice::from_ref(&first));
    assert_eq!(tenant.pseudonym(second.pseudonym).unwrap(), None);
    assert_eq!(tenant.pseudonym(first.pseudonym).unwrap(), Some(first));
}

macro_rules! suite {
    ($($store:ident => $open:expr),*) => {$(
        mod $store {
            use super::*;
            suite!(@cases $open;
                settings_swap_only_from_the_expected_value,
                tenants_share_nothing,
                a_removed_tenant_is_gone_for_open_handles_and_its_name_starts_afresh,
                parts_are_kept_replaced_staged_and_deleted_with_their_record,
                positions_follow_creation_and_are_never_reused,
                a_failed_expectation_writes_nothing,
                a_commit_that_fails_midway_leaves_nothing,
                the_change_log_names_what_changed_and_disowns_other_histories,
                concurrent_writers_lose_nothing_and_keep_the_chains_whole,
                events_are_found_by_each_term_in_order_of_time_across_chains,
                tidying_and_pruning_keep_the_chains_whole,
                the_first_pseudonym_of_a_subject_stays);
        }
    )*};
    (@cases $open:expr; $($case:ident),*) => {$(
        #[test]
        fn $case() {
            let folder = tempfile::tempdir().unwrap();
            super::$case(&$open(folder.path()).unwrap());
        }
    )*};
}

suite! {
    sqlite_on_disk => Sqlite::open,
    sqlite_in_memory => |_| Sqlite::in_memory()
}

/// What only files can get wrong.
mod sqlite_files {
    use std::fs;

    use super::*;

    #[test]
    fn a_newer_format_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        drop(Sqlite::open(folder.path()).unwrap());
        let file = folder.path().join("system.db");
        rusqlite::Connection::open(&file)
            .unwrap()
            .pragma_update(None, "user_version", FORMAT_VERSION + 1)
            .unwrap();
        let before = fs::read(&file).unwrap();
        assert!(Sqlite::open(folder.path()).err().unwrap().message.contains("upgrade"));
        assert_eq!(fs::read(&file).unwrap(), before);
    }

    #[test]
    fn a_torn_audit_line_is_cut_off_and_the_chain_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let store = Sqlite::open(folder.path()).unwrap();
        let (id, tenant) = tenant(&store, "acme");
        (0..100).for_each(|_| tenant.append_event(event()).unwrap());
        drop(tenant);
        let log = folder.path().join(format!("tenants/{id}/reads-0.1.jsonl"));
        fs::write(&log, [fs::read(&log).unwrap(), br#"{"chain":"re"#.to_vec()].concat()).unwrap();
        store.open(id).append_event(event()).unwrap();
        assert_eq!(trail(&*store.open(id)).last().unwrap().number, 101);
    }

    #[test]
    fn the_index_of_events_follows_a_rollback_and_can_be_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let store = Sqlite::open(folder.path()).unwrap();
        let id = tenant(&store, "acme").0;
        let file = |name| folder.path().join(format!("tenants/{id}/{name}"));
        let append = |second| store.open(id).append_event(pending(&at(second))).unwrap();
        let found = || seconds(&*store.open(id), &[bailiwick_audit::Term::Any]);
        append(1);
        let earlier = fs::read(file("reads-0.1.jsonl")).unwrap();
        for later in [vec![2, 3], vec![4, 5], vec![6, 7, 8], vec![9], vec![]] {
            fs::write(file("reads-0.1.jsonl"), &earlier).unwrap();
            later.iter().copied().for_each(append);
            assert_eq!(found(), [vec![1], later].concat());
        }
        fs::remove_file(file("audit-index.db")).unwrap();
        assert_eq!(found(), [1]);
    }

    #[test]
    fn a_damaged_tenant_is_named_as_such_harms_no_other_and_can_be_removed() {
        let folder = tempfile::tempdir().unwrap();
        let store = Sqlite::open(folder.path()).unwrap();
        let (damaged, whole) = (tenant(&store, "acme").0, tenant(&store, "other").0);
        fs::write(folder.path().join(format!("tenants/{damaged}/records.db")), [b'x'; 8192]).unwrap();
        assert_eq!(store.open(damaged).head().unwrap_err().code, Code::Damaged);
        assert!(store.open(whole).head().is_ok());
        store.remove_tenant(damaged, Time::default()).unwrap();
        assert_eq!(store.tenants().unwrap().len(), 1);
    }

    #[test]
    fn removing_a_tenant_leaves_no_copy_of_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let store = Sqlite::open(folder.path()).unwrap();
        let row = NewTenantRow { wrapped_key: [Id::random().0, Id::random().0].concat(), ..row("acme") };
        let holds_key = || {
            let files =
                ["system.db", "system.db-wal"].map(|name| fs::read(folder.path().join(name)).unwrap());
            files.iter().any(|bytes| bytes.windows(16).any(|window| window == &row.wrapped_key[..16]))
        };
        store.create_tenant(&row).unwrap();
        assert!(holds_key());
        store.remove_tenant(row.id, Time::default()).unwrap();
        assert!(!holds_key());
        assert!(!folder.path().join(format!("tenants/{}", row.id)).exists());
    }
}
