//! Microsoft's sensitivity labels.

use serde_json::{Value, json};

use super::make::{Parts, compound, mail, open_document, paragraph, pdf, shown, word, zip};
use crate::support::{Install, World};

const SECRET: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const PUBLIC: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const SITE: &str = "cccccccc-0000-4000-8000-000000000003";
const OTHER_SITE: &str = "dddddddd-0000-4000-8000-000000000004";

fn in_properties(id: &str, enabled: &str) -> Parts {
    let each = [("Enabled", enabled), ("SiteId", SITE)].map(|(name, value)| {
        format!(r#"<property name="MSIP_Label_{id}_{name}"><vt:lpwstr>{value}</vt:lpwstr></property>"#)
    });
    vec![("docProps/custom.xml".into(), format!("<Properties>{}</Properties>", each.concat()))]
}

fn in_part(id: &str, site: &str, removed: u8) -> Parts {
    let (id, state) = (id.to_uppercase(), format!(r#"enabled="{}" removed="{removed}""#, 1 - removed));
    let xml = format!(r#"<l:labelList><l:label id="{{{id}}}" siteId="{{{site}}}" {state}/></l:labelList>"#);
    vec![("docMetadata/LabelInfo.xml".into(), xml)]
}

fn docx(text: &str, labels: &[Parts]) -> Vec<u8> {
    zip([word(&paragraph(text)), labels.concat()].concat())
}

#[test]
fn labels_are_found_wherever_a_file_keeps_them() {
    let install = Install::new("none");
    let found = |name: &str, bytes: Vec<u8>| {
        install.write(name, bytes);
        install.json(&["extract", name])["sensitivity"].clone()
    };
    let old = || in_properties(SECRET, "true");
    for (labels, ids) in [
        (vec![old()], json!([SECRET])),
        (vec![in_properties(SECRET, "False")], json!([])),
        (vec![in_part(SECRET, SITE, 0)], json!([SECRET])),
        // The part overrides the properties, but only for its own Microsoft tenant.
        (vec![old(), in_part(PUBLIC, SITE, 0)], json!([PUBLIC])),
        (vec![old(), in_part(SECRET, SITE, 1)], json!([])),
        (vec![old(), in_part(PUBLIC, OTHER_SITE, 0)], json!([SECRET, PUBLIC])),
    ] {
        assert_eq!(found("a.docx", docx("note", &labels)), ids);
    }
    let [on, off] = [SECRET, PUBLIC].map(|id| format!("MSIP_Label_{id}_Enabled"));
    let meta = format!(r#"<m><meta:user-defined meta:name="{on}">true</meta:user-defined></m>"#);
    for (name, bytes) in [
        ("a.pdf", pdf(&[&shown(72, 700, "note")], &format!("/{off}(false)/{on}(True)"), "")),
        (
            "a.odt",
            zip([open_document("text", "<text:p>note</text:p>"), vec![("meta.xml".into(), meta)]].concat()),
        ),
        ("a.eml", mail(&format!("MSIP_Labels: {off}=False;\n {on}=True;\n"), &[]).into()),
        ("b.eml", mail("", &[("a.docx", docx("note", &[old()]))]).into()),
    ] {
        assert_eq!(found(name, bytes), json!([SECRET]), "{name}");
    }
    install.write("a.docx", docx("note", &[in_part("unreadable", SITE, 0)]));
    assert!(install.fails(&["extract", "a.docx"]).contains("sensitivity label"));
}

#[test]
fn a_mapped_label_only_tightens_and_an_unmapped_one_is_refused() {
    let world = World::with("embedder = 'none'");
    let (admin, ana, bo) = (world.admin(), world.member("ana"), world.member("bo"));
    let write = |ids: Value| {
        let access = json!({"readers": ["everyone"]});
        world
            .curator()
            .write("documents", json!({"key": "a", "text": "note", "access": access, "sensitivity": ids}))
    };
    write(json!([SECRET])).refused(400, SECRET);
    write(json!(["Confidential"])).refused(400, "GUID");
    ana.send("POST", &format!("/v1/files?key=a.txt&sensitivity={SECRET}"), "note").refused(400, SECRET);
    assert_eq!(ana.finds("note"), [""; 0]);

    admin.put("/v1/labels/secret", json!({"cleared": ["user:ana"]})).ok();
    let map = json!({format!("{{{}}}", SECRET.to_uppercase()): ["secret"], PUBLIC: []});
    admin.put("/v1/settings", json!({"sensitivity_labels": map})).ok();
    for (ids, seen_by_bo) in [(json!([PUBLIC]), 1), (json!([PUBLIC, SECRET]), 0), (json!([PUBLIC]), 0)] {
        write(ids).ok();
        assert_eq!((ana.finds("note").len(), bo.finds("note").len()), (1, seen_by_bo));
    }
}

#[test]
fn a_file_that_is_held_back_does_not_stay_open_under_its_older_revision() {
    let install = Install::new("none");
    let server = install.serve(&[]);
    let person = |flags: &[&str]| server.bearing(&install.run(&[&["token", "--subject"], flags].concat()));
    let (admin, ana, bo) = (person(&["root", "--role", "admin"]), person(&["ana"]), person(&["bo"]));
    let ingest = ["ingest", "docs", "--reader", "everyone"];
    let names = ["docs/labelled.docx", "docs/managed.docx", "docs/blank.docx"];
    names.iter().for_each(|name| _ = install.write(name, docx("note old", &[])));
    install.run(&ingest);
    assert_eq!(bo.finds("note").len(), 3);

    install.write(names[0], docx("note new", &[in_part(SECRET, SITE, 0)]));
    install.write(names[1], compound(&["/\u{6}DataSpaces/TransformInfo/DRMEncryptedTransform/\u{6}Primary"]));
    install.write(names[2], docx("", &[in_part(SECRET, SITE, 0)]));
    for _ in 0..2 {
        let errors = install.fails(&ingest);
        assert!(
            errors.contains(&format!("labelled.docx: its sensitivity label {SECRET} is not mapped")),
            "{errors}"
        );
        assert_eq!((errors.matches("held back").count(), bo.finds("note").len()), (3, 0), "{errors}");
    }

    admin.put("/v1/labels/secret", json!({"cleared": ["user:ana"]})).ok();
    admin.put("/v1/settings", json!({"sensitivity_labels": {SECRET: ["secret"]}})).ok();
    let (_, plan, _) = install.attempt(&[&ingest[..], &["--dry-run"]].concat());
    assert!(
        plan.contains("labelled.docx: read by user:local, everyone; only if cleared for secret"),
        "{plan}"
    );
    install.fails(&ingest);
    install.fails(&["ingest", "docs", "--reader", "user:ana", "--reader", "user:bo"]);
    assert_eq!((ana.finds("note"), bo.finds("note")), (vec!["note new".to_owned()], vec![]));
}

#[test]
fn a_new_mapping_reaches_labelled_files_that_have_not_changed() {
    let install = Install::new("none");
    let server = install.serve(&[]);
    let person = |flags: &[&str]| server.bearing(&install.run(&[&["token", "--subject"], flags].concat()));
    let (admin, bo) = (person(&["root", "--role", "admin"]), person(&["bo"]));
    install.write("docs/labelled.docx", docx("note labelled", &[in_part(SECRET, SITE, 0)]));
    install.write("docs/plain.md", "note plain");
    admin.put("/v1/labels/secret", json!({"cleared": []})).ok();
    for (labels, stored, found) in [(json!([]), 2, 2), (json!(["secret"]), 1, 1), (json!(["secret"]), 0, 1)] {
        admin.put("/v1/settings", json!({"sensitivity_labels": {SECRET: labels}})).ok();
        assert_eq!(install.json(&["ingest", "docs", "--reader", "everyone"])["stored"], stored);
        assert_eq!(bo.finds("note").len(), found);
    }
}
