//! What someone with the files, but not the master key, can read or change.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::support::Install;

#[test]
fn no_file_holds_content_keys_queries_or_names_of_people() {
    let install = Install::new("byo:3");
    let server = install.serve(&[]);
    let ana = server.bearing(&install.run(&["token", "--subject", "canary-ana", "--group", "canary-group"]));
    let vector = [0.123_456_79_f32, -7.654_321, 3.333_333_3];
    let path = ana.remember(json!({
        "text": "canary text", "key": "canary-key", "type": "canary-type", "dataset": "canary-dataset", "vector": vector,
        "session": "canary-session", "speaker": "canary-speaker", "metadata": {"canary-field": "canary-value"},
        "fields": {"canary-field": "canary-value"}, "about": ["user:canary-cy"], "access": {"deny": ["user:canary-di"]},
    }));
    ana.put(&format!("{path}/access"), json!({"readers": ["user:canary-bo"]})).ok();
    ana.file(json!({"key": "canary.md", "text": "# Canary\n\ncanary", "title": "canary", "uri": "canary:"}));
    assert_eq!(ana.finds("canary").len(), 2);
    ana.get("/v1/memories?key=canary-key").ok();
    assert_eq!(ana.get("/v1/memories/canary").status, 404);

    // While the server runs, so that the write-ahead logs are searched too.
    let files = install.files("");
    assert!(files.iter().any(|file| file.ends_with("records.db-wal")), "{files:?}");
    let numbers: Vec<u8> = vector.iter().flat_map(|number| number.to_le_bytes()).collect();
    for file in files {
        let bytes = fs::read(&file).unwrap();
        let holds = |bytes: &[u8], part: &[u8]| bytes.windows(part.len()).any(|window| window == part);
        assert!(!holds(&bytes.to_ascii_lowercase(), b"canary") && !holds(&bytes, &numbers), "{file:?}");
    }
}

#[test]
fn a_changed_or_swapped_row_fails_to_open() {
    // Each turns the sealed bytes of a table into others of the same length.
    let edits: [fn(&mut Vec<Vec<u8>>); 2] =
        [|rows| rows.iter_mut().for_each(|row| row[0] ^= 1), |rows| rows.swap(0, 1)];
    for (table, edit) in
        ["records", "features", "passages"].into_iter().flat_map(|table| edits.map(|edit| (table, edit)))
    {
        let install = Install::new("none");
        let bo = install.run(&["token", "--subject", "bo"]);
        install.run(&["remember", "public note", "--reader", "user:bo"]);
        install.run(&["remember", "secret note"]);
        for file in install.files("records.db") {
            let database = Connection::open(file).unwrap();
            let mut select = database.prepare(&format!("SELECT rowid, sealed FROM {table}")).unwrap();
            let rows =
                select.query_map([], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?))).unwrap();
            let (ids, mut sealed): (Vec<_>, Vec<_>) = rows.map(Result::unwrap).unzip();
            if !ids.is_empty() {
                edit(&mut sealed);
            }
            for row in sealed.into_iter().zip(ids) {
                database.execute(&format!("UPDATE {table} SET sealed = ? WHERE rowid = ?"), row).unwrap();
            }
        }
        let refusal = install.fails(&["search", "note", "--token", &bo]);
        assert!(refusal.contains("integrity check"), "{table}: {refusal}");
    }
}

#[test]
fn the_data_opens_with_its_master_key_and_no_other() {
    let install = Install::new("none");
    install.run(&["remember", "walrus"]);
    let file = install.data().join("master.key");
    #[cfg(unix)]
    for (path, mode) in [(install.data(), 0o700), (file.clone(), 0o600)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).unwrap()) & 0o777, mode);
    }
    let key = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();
    assert!(install.fails(&["search", "walrus"]).contains("master.key is missing"));

    let with = |key: &str| {
        let output =
            install.command(&["search", "walrus"]).env("BAILIWICK_MASTER_KEY", key).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(with(&format!("{}=", "A".repeat(43))).contains("not the one that this data was sealed with"));
    assert!(with("short").contains("32 bytes in base64"));
    assert!(with(&key).contains("walrus"));
    assert!(!file.exists());
}
