//! Signing in through npm's `oidc-provider`, started here on loopback.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::fake::status;
use crate::support::{World, has_programs};

struct Provider {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Provider {
    fn start() -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oidc-provider");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("oidc-provider");
        std::fs::create_dir_all(&folder).unwrap();
        for file in ["package.json", "package-lock.json", "provider.js"] {
            std::fs::copy(source.join(file), folder.join(file)).unwrap();
        }
        let arguments = ["ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"];
        let installed = Command::new("npm").args(arguments).current_dir(&folder).output().unwrap();
        assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
        let mut node = Command::new("node");
        node.arg("provider.js").current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = node.spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect(&line)
    }

    fn ask(&mut self, command: &str) -> Value {
        writeln!(self.process.stdin.as_mut().unwrap(), "{command}").unwrap();
        self.read()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn people_sign_in_across_a_key_rotation() {
    if !has_programs(&["node", "npm"]) {
        return;
    }
    let mut provider = Provider::start();
    // The client's id is listed by mistake, so that only its kind sets the ID token apart.
    let world = World::with(&format!(
        "embedder = 'none'\n[[issuer]]\nname = 'op'\nurl = {}\ntenant = 'acme'
         audiences = ['https://bailiwick.example', 'app']\nalgorithms = ['RS256', 'ES256']",
        provider.read()
    ));
    // The provider runs on real time, which must not overtake ours on a slow machine.
    world.wait(600);
    let bearing = |token: &Value| world.bearing(token.as_str().unwrap());
    let tokens = provider.ask("login ana");
    let old = bearing(&tokens["access_token"]);
    let me = old.get("/v1/me").ok();
    assert_eq!([&me["subject"], &me["groups"]], [&json!("op:ana"), &json!(["op:hr"])]);
    bearing(&tokens["id_token"]).get("/v1/me").refused(401, "not an access token");
    let note = old.remember(json!({"text": "note"}));
    assert_eq!(bearing(&provider.ask("login bo")["access_token"]).get(&note).status, 404);

    provider.ask("add ES256");
    world.wait(300);
    let new = bearing(&provider.ask("login ana")["access_token"]);
    assert_eq!([&new, &old].map(|ana| ana.get(&note).status), [200; 2]);

    provider.ask("retire");
    world.wait(3600);
    assert_eq!([&new, &old].map(status), [200, 401]);

    drop(provider);
    world.wait(24 * 3600);
    new.get("/v1/me").refused(503, "\"op\"");
}
