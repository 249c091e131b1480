//! What every store must do. A new implementation adds one line to the `suite!` list and passes all of it.
#![allow(clippy::unwrap_used)]

#[path = "conformance/copies.rs"]
mod copies;
#[path = "conformance/events.rs"]
mod events;
#[path = "conformance/sqlite_files.rs"]
mod sqlite_files;

use std::sync::Arc;

use bailiwick_audit::{Action, Event, Link, Pending, Pseudonym, Verifier};
use bailiwick_model::{Code, Digest, Id, Name, RecordId, RequestId, TenantId, Time};
use bailiwick_seal::{Key, Secret};
use bailiwick_store::postgres::scratch;
use bailiwick_store::sqlite::Sqlite;
use bailiwick_store::*;
use copies::*;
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
    tenant.commit(Commit { reach: Reach::Tenant, expect, ops, event: event() }).unwrap()
}

fn apply(tenant: &dyn TenantStore, ops: Vec<Op>) {
    assert_eq!(commit(tenant, Vec::new(), ops), Committed::Yes);
}

fn put(id: RecordId, key: Option<Digest>, byte: u8) -> Op {
    let parts = [Part::Body, Part::Features(A), Part::Passage(A, 0), Part::Passage(A, byte.into())];
    Op::Put {
        id,
        key,
        fleet: Digest::default(),
        sealed: vec![byte],
        parts: Some(parts.map(|part| (part, vec![byte])).into()),
    }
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
        handle.commit(Commit { reach: Reach::Tenant, expect: Vec::new(), ops: Vec::new(), event: event() }),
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
    apply(&*tenant, vec![Op::Put { id, key: None, fleet: Digest::default(), sealed: vec![4], parts: None }]);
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

    // The same within one commit.
    let (kept, gone) = (RecordId::random(), RecordId::random());
    apply(&*tenant, vec![put(kept, None, 6), put(gone, None, 6), put(kept, None, 7), Op::Delete(gone)]);
    let at = find(&*tenant, Find::Id(kept)).unwrap().position;
    let left =
        [(at, 6), (at, 7), (at + 1, 6)].map(|(at, ordinal)| part(&*tenant, at, Part::Passage(A, ordinal)));
    assert_eq!(left, [None, Some(vec![7]), None]);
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
        Expect::UsageAtMost(Usage { records: 0, bytes: 99 }),
        Expect::UsageAtMost(Usage { records: 1, bytes: 4 }),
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
        Expect::UsageAtMost(Usage { records: 1, bytes: 5 }),
    ];
    assert_eq!(commit(&*tenant, current, vec![Op::Delete(id)]), Committed::Yes);
}

fn operations_apply_in_order_and_usage_follows_them(store: &dyn Store) {
    let (tenant, [a, b], key) =
        (tenant(store, "acme").1, [(); 2].map(|()| RecordId::random()), Digest::random());
    let usage = |ops| {
        apply(&*tenant, ops);
        tenant.head().map(|Head { usage, .. }| (usage.records, usage.bytes)).unwrap()
    };
    let bare =
        |id, key, length| Op::Put { id, key, fleet: Digest::default(), sealed: vec![0; length], parts: None };
    assert_eq!(
        usage(vec![put(a, Some(key), 1), put(a, Some(key), 2), Op::Entry(key, Some(vec![1]))]),
        (1, 5)
    );
    assert_eq!(usage(vec![bare(a, None, 10), put(b, Some(key), 1), Op::Entry(key, None)]), (2, 19));
    assert_eq!(
        usage(vec![Op::Stage { id: b, side: B, parts: vec![(Part::Features(B), vec![0; 100])] }]),
        (2, 119)
    );
    assert_eq!(usage(vec![Op::Delete(b), bare(a, Some(key), 1), Op::Delete(RecordId::random())]), (1, 5));
    assert_eq!(find(&*tenant, Find::Key(key)).unwrap().id, a);
    assert_eq!(usage(vec![Op::Delete(a), bare(a, None, 2), put(b, None, 1), Op::Delete(b)]), (1, 2));
}

fn a_fleet_reaches_its_own_records_and_those_of_no_fleet(store: &dyn Store) {
    let (tenant, fleets) = (tenant(store, "acme").1, [Digest::default(), Digest::random(), Digest::random()]);
    let put = |fleet: Digest| Op::Put {
        id: RecordId(fleet.0),
        key: Some(fleet),
        fleet,
        sealed: vec![1],
        parts: None,
    };
    apply(&*tenant, fleets.map(put).into());
    let (reach, other) = (Reach::Fleet(fleets[1]), RecordId(fleets[2].0));
    let positions = [1, 2, 3].map(|position| (position, Part::Body));
    for snapshot in
        [tenant.snapshot_within(reach).unwrap(), tenant.glance(reach, &positions).unwrap().snapshot]
    {
        let by_id = fleets.map(|fleet| Find::Id(RecordId(fleet.0)));
        for wanted in [positions.map(|(at, _)| Find::Position(at)), by_id, fleets.map(Find::Key)] {
            assert_eq!(
                Vec::from_iter(snapshot.records(&wanted).unwrap().iter().map(Option::is_some)),
                [true, true, false]
            );
        }
        assert_eq!(snapshot.scan(0, 9).unwrap().len(), 2);
    }
    let within = |expect, op| tenant.commit(Commit { reach, expect, ops: vec![op], event: event() });
    let claimed = Op::Put { id: other, key: None, fleet: fleets[1], sealed: vec![2], parts: None };
    assert!(within(Vec::new(), put(fleets[2])).is_err() && within(Vec::new(), claimed).is_err());
    assert_eq!(within(vec![Expect::Record(other, 1)], put(fleets[1])), Ok(Committed::Stale));
    assert_eq!(within(Vec::new(), Op::Delete(other)), Ok(Committed::Yes));
    assert_eq!(
        (find(&*tenant, Find::Id(other)).unwrap().stamp, tenant.head().unwrap().usage.records),
        (1, 3)
    );
}

fn reading_ahead_changes_no_answer(store: &dyn Store) {
    let (tenant, ids) = (tenant(store, "acme").1, Vec::from_iter((0..600).map(|_| RecordId::random())));
    let byte = |at: usize| (at % 200) as u8 + 1;
    apply(&*tenant, ids.iter().enumerate().skip(1).map(|(at, id)| put(*id, None, byte(at))).collect());
    let snapshot = tenant.snapshot().unwrap();
    snapshot.expect(ids.iter().copied().map(Find::Id).collect());
    for at in (0..600).chain([5, 599, 5]) {
        let found = snapshot.records(&[Find::Id(ids[at])]).unwrap().remove(0);
        let body =
            found.as_ref().and_then(|row| snapshot.parts(&[(row.position, Part::Body)]).unwrap().remove(0));
        let expected = (at > 0).then(|| vec![byte(at)]);
        assert_eq!((found.map(|row| row.sealed), body), (expected.clone(), expected));
    }
    assert_eq!(
        snapshot.parts(&[(2, Part::Body), (0, Part::Body), (2, Part::Body)]).unwrap(),
        [Some(vec![3]), None, Some(vec![3])]
    );
}

fn a_commit_that_fails_midway_leaves_nothing(store: &dyn Store) {
    let (tenant, key) = (tenant(store, "acme").1, Digest::random());
    let ops = vec![put(RecordId::random(), Some(key), 1), put(RecordId::random(), Some(key), 2)];
    assert!(tenant.commit(Commit { reach: Reach::Tenant, expect: Vec::new(), ops, event: event() }).is_err());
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
                operations_apply_in_order_and_usage_follows_them,
                a_fleet_reaches_its_own_records_and_those_of_no_fleet,
                reading_ahead_changes_no_answer,
                a_closed_tenant_refuses_first_commits_and_then_reads,
                a_tenant_goes_to_another_store_and_back_as_it_was,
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
            $open(super::$case);
        }
    )*};
}

suite! {
    sqlite_on_disk => |case: fn(&dyn Store)| case(&Sqlite::open(tempfile::tempdir().unwrap().path()).unwrap()),
    sqlite_in_memory => |case: fn(&dyn Store)| case(&Sqlite::in_memory().unwrap()),
    postgresql => |case: fn(&dyn Store)| {
        if let Some(database) = scratch::Server::shared().map(scratch::Server::database) {
            case(&database.store(key()));
        }
    }
}
