//! The gateway, in front of servers that are shell scripts.
#![cfg(unix)]

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::CARD;
use crate::support::{Install, tool_call};

/// Whether it succeeded, the messages that it wrote, and its standard error.
fn through(install: &Install, flags: &[&str], script: &str, input: &str) -> (bool, Vec<Value>, String) {
    let mut command = install.command(&[&["gateway"], flags, &["--", "sh", "-c", script]].concat());
    command.env("BAILIWICK_OWNER_URL", "ours").env("BAILIWICK_MOVE_TO", "ours");
    command.env("BAILIWICK_CLASSIFIER_API_KEY", "ours").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    writeln!(process.stdin.take().unwrap(), "{input}").unwrap();
    // This waits for every process that holds the standard error, so one that is left behind would be noticed.
    let output = process.wait_with_output().unwrap();
    let messages =
        String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    (output.status.success(), messages, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_blocked_call_never_reaches_the_server_and_output_is_scrubbed() {
    let install = Install::new("none");
    let answer = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": CARD}]}});
    let script = format!(
        "while read -r line; do echo \"$line$BAILIWICK_CLASSIFIER_API_KEY$BAILIWICK_OWNER_URL$BAILIWICK_MOVE_TO\" >> seen; echo '{CARD}'; echo '{answer}'; done"
    );
    let (leak, fine) = (tool_call("mail", json!({"body": CARD})), tool_call("read", json!({})));
    let (succeeded, messages, errors) = through(&install, &[], &script, &format!("{leak}\n[{leak}]\n{fine}"));
    assert!(succeeded, "{errors}");
    let [blocked, batch, scrubbed] = &messages[..] else { panic!("{messages:?}") };
    assert_eq!(blocked["result"]["isError"], true);
    assert_eq!(batch["error"]["code"], -32700);
    assert_eq!(scrubbed["result"]["content"][0]["text"], "[REDACTED:card_number]");
    assert_eq!(std::fs::read_to_string(install.folder.path().join("seen")).unwrap(), format!("{fine}\n"));
    assert!(errors.contains("dropped") && !errors.contains(CARD), "{errors}");
}

#[test]
fn a_number_is_passed_on_exactly_or_not_at_all() {
    let install = Install::new("none");
    let script = r#"while read -r line; do echo "$line" >> seen; echo '{"id": 1, "result": {}}'; done"#;
    let call =
        |number| tool_call("pay", json!({"amount": 7})).to_string().replace(":7", &format!(":{number}"));
    let (_, messages, _) =
        through(&install, &[], script, &(call("100000000000000000001") + "\n" + &call("6.02e23")));
    assert!(
        messages[0]["result"]["content"][0]["text"].as_str().unwrap().contains("beyond 64 bits"),
        "{messages:?}"
    );
    let seen: Value = std::fs::read_to_string(install.folder.path().join("seen")).unwrap().parse().unwrap();
    assert_eq!(seen["params"]["arguments"]["amount"], 6.02e23);
}

#[test]
fn a_server_that_dies_or_hangs_is_reported_and_stopped_with_its_children() {
    let install = Install::new("none");
    let cases = [
        ("read line; exit 3", "exit status: 3"),
        ("(sleep 20; touch survived) & read line; exit 4", "exit status: 4"),
        ("(sleep 20; touch survived) & wait", "no answer for 2s"),
    ];
    for (script, cause) in cases {
        let (succeeded, messages, errors) =
            through(&install, &["--timeout", "2s"], script, &tool_call("read", json!({})).to_string());
        assert!(!succeeded && errors.contains(cause), "{script}: {errors}");
        assert!(messages[0]["error"]["message"].as_str().unwrap().contains(cause), "{messages:?}");
        assert!(!install.folder.path().join("survived").exists(), "{script}");
    }
    let (succeeded, ..) = through(
        &install,
        &[],
        "read line; kill $PPID; sleep 20; touch survived",
        &tool_call("read", json!({})).to_string(),
    );
    assert!(succeeded && !install.folder.path().join("survived").exists());
    let cut = r#"read line; printf '%s\n' '{"id": 1, "result": "\ud83d"}'; read line"#;
    let (_, messages, _) = through(&install, &[], cut, &tool_call("read", json!({})).to_string());
    assert_eq!(messages[0]["error"]["message"], "the server's answer is not valid JSON");
    assert!(install.fails(&["gateway", "--", "./missing"]).contains("cannot run ./missing"));
}
