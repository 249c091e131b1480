use serde_json::{Value, json};

use crate::support::Install;

#[test]
fn a_receipt_verifies_offline_and_no_altered_one_does() {
    let (install, elsewhere) = (Install::new("none"), Install::new("none"));
    install.run(&["remember", "a note"]);
    assert!(install.run(&["export", "local"]).contains("a note"));
    assert!(install.run(&["erase", "user:local", "--dry-run"]).contains("memories 1"));
    assert!(install.fails(&["erase", "lokal"]).contains("never seen"));
    let text = install.run(&["erase", "local"]);
    assert_eq!(install.run(&["search", "note"]), "Nothing found.");
    assert!(!text.contains("local\""));
    install.write("receipt.json", &text);
    assert!(install.run(&["receipt", "verify", "receipt.json"]).contains("valid"));
    install.run(&["audit", "verify"]);

    let server = install.serve(&[]);
    elsewhere.write("keys.json", server.bearing("").get("/.well-known/jwks.json").ok().to_string());
    // As PowerShell saves what a command prints.
    elsewhere.write(
        "receipt.json",
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    elsewhere.run(&["receipt", "verify", "receipt.json", "--url", &server.url]);
    elsewhere.run(&["receipt", "verify", "receipt.json", "--keys", "keys.json"]);
    assert!(elsewhere.fails(&["receipt", "verify", "receipt.json"]).contains("--keys"));
    assert!(!elsewhere.data().exists());

    let receipt: Value = serde_json::from_str(&text).unwrap();
    let altered = |change: &dyn Fn(&mut Value)| {
        let mut copy = receipt.clone();
        change(&mut copy);
        copy.to_string()
    };
    let forgeries = [
        altered(&|one| one["counts"]["memories"] = 2.into()),
        altered(&|one| one["not_covered"] = json!([])),
        altered(&|one| one["subject"] = "user:bo".into()),
        altered(&|one| one["signature"] = "".into()),
        text.replacen("\"memories\"", "\"memories\": 7, \"memories\"", 1),
        text[..text.len() / 2].into(),
    ];
    for forgery in forgeries {
        elsewhere.write("forged.json", &forgery);
        assert!(
            elsewhere
                .fails(&["receipt", "verify", "forged.json", "--keys", "keys.json"])
                .contains("forged.json is not a valid"),
            "{forgery}"
        );
    }
    elsewhere.run(&["tenant", "list"]);
    assert!(elsewhere.fails(&["receipt", "verify", "receipt.json"]).contains("not among"));
}
