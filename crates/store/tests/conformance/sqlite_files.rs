//! What only files can get wrong.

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
        let files = ["system.db", "system.db-wal"].map(|name| fs::read(folder.path().join(name)).unwrap());
        files.iter().any(|bytes| bytes.windows(16).any(|window| window == &row.wrapped_key[..16]))
    };
    store.create_tenant(&row).unwrap();
    assert!(holds_key());
    store.remove_tenant(row.id, Time::default()).unwrap();
    assert!(!holds_key());
    assert!(!folder.path().join(format!("tenants/{}", row.id)).exists());
}

#[test]
fn what_an_index_loads_of_one_commit_lies_together_in_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path()).unwrap();
    let (id, tenant) = tenant(&store, "acme");
    let large = |_| {
        let parts = Some(vec![(Part::Body, vec![1; 8000]), (Part::Features(A), vec![2; 3000])]);
        Op::Put { id: RecordId::random(), key: None, fleet: Digest::default(), sealed: vec![3], parts }
    };
    apply(&*tenant, (0..100).map(large).collect());
    let db = rusqlite::Connection::open(folder.path().join(format!("tenants/{id}/records.db"))).unwrap();
    let sql =
        "SELECT max(pageno) - min(pageno) + 1 FROM dbstat WHERE name = 'features' AND pagetype = 'leaf'";
    assert_eq!(db.query_row(sql, [], |row| row.get(0)), Ok(100));
}
