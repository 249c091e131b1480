//! Data that earlier builds wrote: the fixtures in `tests/stored`, one for each format, and how a format is left.

mod upgrade;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bailiwick_config::Config;
use bailiwick_model::{Clock, Name, Time};
use bailiwick_server::InProcess;
use bailiwick_service::{FORMAT_VERSION, Restore, Service};
use serde_json::Value;

use crate::support::{Cluster, Install, Person, World, copy_folder};

const ADVICE: &str =
    "If this format was never released, run tests/stored/generate; otherwise add a step to `STEPS`";

struct Fixture(PathBuf);

/// A minute after the fixture was made, so that its tokens, shares and expiries are as they were.
struct Then(Time);

impl Clock for Then {
    fn now(&self) -> Time {
        self.0
    }
}

impl Fixture {
    fn of(format: u32) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}")))
    }

    fn all() -> impl Iterator<Item = Self> {
        (1..=FORMAT_VERSION).map(Self::of)
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).expect(ADVICE)
    }

    fn lines(&self, file: &str) -> Vec<Value> {
        self.text(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn clock(&self) -> Arc<Then> {
        Arc::new(Then(Time::from_seconds(self.text("made-at").trim().parse::<i64>().unwrap() + 60)))
    }

    /// A copy of its data directory. No embedder is named, so the one that it has recorded must be kept.
    fn install(&self) -> Install {
        let install = Install::on(None, "");
        copy_folder(&self.0.join("data"), &install.data());
        install
    }

    /// Every answer, every row and every trail is as the build that made it had them.
    fn assert_whole(&self, config: &Config) {
        let service = Arc::new(Service::open(config, self.clock()).expect(ADVICE));
        let server = InProcess::new(service.clone(), Name::literal("api")).unwrap();
        let stranger = Person::new(Arc::new(move |request| server.send(request).ok()), "");
        let bearing = |token| Person::new(stranger.transport.clone(), token);
        let answers = self.lines("answers.jsonl");
        for noted in &answers {
            let [token, method, path, body] =
                ["token", "method", "path", "body"].map(|field| noted[field].as_str().unwrap());
            assert_holds(&bearing(token).send(method, path, body).body, &noted["answer"], path);
        }
        for tenant in [None, Some(Name::literal("acme")), Some(Name::literal("globex"))] {
            assert_eq!(service.verify_trail(tenant.as_ref()).unwrap().faults, [""; 0], "{tenant:?}");
        }
        let mut export = Vec::new();
        let mut keep = |line: &[u8]| {
            export.push(serde_json::from_slice(line).unwrap());
            Ok(())
        };
        service.export_tenant(&Name::literal("acme"), &mut keep).unwrap();
        assert_holds(&rows(export), &rows(self.lines("export.jsonl")), "export");

        let ana = bearing(answers[0]["token"].as_str().unwrap());
        ana.remember(serde_json::json!({"text": "afterwards", "vector": [0, 0, 1]}));
        assert_eq!(ana.finds("afterwards"), ["afterwards"]);
    }
}

/// An export without its first and last line.
fn rows(lines: Vec<Value>) -> Value {
    lines[1..lines.len() - 1].into()
}

/// A later release may add fields.
#[track_caller]
fn assert_holds(found: &Value, noted: &Value, at: &str) {
    match (found, noted) {
        (Value::Object(_), Value::Object(noted)) => {
            noted.iter().for_each(|(name, noted)| assert_holds(&found[name], noted, &format!("{at}.{name}")));
        }
        (Value::Array(found), Value::Array(noted)) if found.len() == noted.len() => {
            found.iter().zip(noted).for_each(|(found, noted)| assert_holds(found, noted, at));
        }
        (Value::Number(found), Value::Number(noted)) => assert_eq!(found.as_f64(), noted.as_f64(), "{at}"),
        _ => assert_eq!(found, noted, "{at}. {ADVICE}"),
    }
}

fn config(install: &Install) -> Config {
    Config { data: Some(install.data()), ..Config::default() }
}

#[test]
fn the_data_directory_of_every_format_opens_whole_and_its_receipt_verifies() {
    for fixture in Fixture::all() {
        let install = fixture.install();
        install.run(&["upgrade", "--backup", "before"]);
        fixture.assert_whole(&config(&install));
        install.run(&["receipt", "verify", fixture.0.join("receipt.json").to_str().unwrap()]);
    }
}

#[test]
fn the_backup_of_every_format_is_restored_whole_and_its_export_is_imported() {
    for fixture in Fixture::all() {
        let install = Install::new("");
        let (database, master_key) =
            install.cluster.as_ref().map(|cluster| (cluster.url.clone(), Cluster::MASTER_KEY.into())).unzip();
        let config = Config { database, master_key, ..config(&install) };
        let [from, ledger] = ["backup", "data/ledger"].map(|part| {
            let copy = install.folder.path().join("fixture").join(part);
            copy_folder(&fixture.0.join(part), &copy);
            copy
        });
        let order = Restore { from, ledger: Some(ledger), ..Restore::default() };
        bailiwick_service::restore(&config, fixture.clock(), &order, &|| Ok("fixture".into())).expect(ADVICE);
        fixture.assert_whole(&config);

        let (service, export) =
            (Service::open(&config, fixture.clock()).unwrap(), fixture.text("export.jsonl"));
        let moved = service.import_tenant(&Name::literal("copy"), export.as_bytes()).unwrap();
        assert_eq!(moved.entries + moved.records, export.lines().count() - 2);
    }
}

#[test]
fn the_latest_fixture_has_every_kind_of_record_and_of_entry() {
    let (lines, api) = (
        Fixture::of(FORMAT_VERSION).lines("export.jsonl"),
        World::new().bearing("").get("/openapi.json").ok(),
    );
    let all = |schema: &str| api["components"]["schemas"][schema]["enum"].as_array().expect(schema).clone();
    for kind in all("Kind") {
        assert!(lines.iter().any(|line| line["record"]["record"]["kind"] == kind), "{kind}");
    }
    for section in all("Section") {
        let name = section.as_str().unwrap();
        assert!(lines.iter().any(|line| !line["entry"]["entry"][name].is_null()), "{section}");
    }
}

#[test]
fn an_install_that_is_not_production_refuses_a_backup_of_production_and_takes_its_own() {
    let (production, staging) = (Install::on(None, "none"), Install::on(None, "none"));
    let attempt = |install: &Install, arguments: &[&str]| {
        let output =
            install.command(arguments).env("BAILIWICK_BACKUP_PASSPHRASE", "open sesame").output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    };
    let [real, tried] = [&production, &staging].map(|install| install.folder.path().join("backup"));
    let [real, tried] = [&real, &tried].map(|path| path.to_str().unwrap());
    production.run(&["remember", "walrus"]);
    // The wrong environment on one command does not make production anything else.
    attempt(&production, &["backup", real, "--environment", "development"]).unwrap();

    let restore = ["restore", real, "--force", "--without-ledger", "--environment", "development"];
    assert!(attempt(&staging, &restore).unwrap_err().contains("a backup of production"));
    assert!(!staging.data().exists());
    staging.run(&["remember", "seal", "--environment", "development"]);
    assert!(attempt(&staging, &restore[..4]).unwrap_err().contains("a backup of production"));
    attempt(&staging, &["backup", tried]).unwrap();
    attempt(&staging, &["restore", tried, "--force"]).unwrap();
    assert!(attempt(&staging, &restore[..4]).is_err() && staging.run(&["search", "seal"]).contains("seal"));
}
