use bailiwick_outbound::fake::{self, Seen, reply};
use serde_json::{Value, json};

use super::CARD;
use crate::support::{Identity, Person, World};

const DIRECTORY: &str = "00000000-0000-4000-8000-000000000001";
const LABEL: &str = "0a0a0a0a-0000-4000-8000-000000000002";

fn gate(person: &Person, tool: &str, part: &str, value: Value) -> Value {
    person.post("/v1/gate", json!({"tool": tool, part: value})).ok()
}

fn set_policy(world: &World, policy: Value) {
    world.admin().put("/v1/settings", json!({"data_loss": policy})).ok();
}

#[test]
fn by_default_arguments_are_blocked_and_output_is_redacted() {
    let world = World::new();
    let ann = world.member("ann");
    assert_eq!(
        gate(&ann, "mail", "arguments", json!({"body": "Lunch at 12?"})),
        json!({"verdict": "allow", "findings": []})
    );

    let blocked = gate(&ann, "mail", "arguments", json!({"body": format!("Pay with {CARD}")}));
    assert_eq!(blocked["verdict"], "block");
    assert_eq!(
        blocked["findings"],
        json!([{"kind": "card_number", "in": "arguments", "count": 1, "verdict": "block"}])
    );
    assert!(blocked["message"].as_str().unwrap().contains("card_number"));
    assert!(!blocked.to_string().contains("4111"));

    let inner = json!({"rows": [{"card": CARD, "n": 2}]});
    let output =
        json!({"text": inner.to_string(), "structured": inner, "password": "hunter2-Zq81", "ok": true});
    let redacted = gate(&ann, "query", "output", output);
    let scrubbed = json!({"rows": [{"card": "[REDACTED:card_number]", "n": 2}]});
    assert_eq!(redacted["verdict"], "redact");
    assert_eq!(
        redacted["output"],
        json!({"text": scrubbed.to_string(), "structured": scrubbed, "password": "[REDACTED:credential]", "ok": true})
    );
    for hidden in [json!(4_111_111_111_111_111_u64), json!({CARD: 1})] {
        let answer = gate(&ann, "query", "output", hidden);
        assert!(answer["verdict"] == "redact" && !answer.to_string().contains("4111"), "{answer}");
    }
}

#[test]
fn rules_decide_by_tool_and_finding_and_modes_by_tenant() {
    let world = World::new();
    let ann = world.member("ann");
    let verdict = |tool, part| gate(&ann, tool, part, CARD.into())["verdict"].clone();
    let rules = json!([
        {"tools": ["pay_*"], "findings": ["card_number"], "in": "arguments", "verdict": "allow"},
        {"tools": ["dump"], "verdict": "block"},
    ]);
    set_policy(&world, json!({"rules": rules}));
    let calls =
        [("pay_now", "arguments"), ("pay_now", "output"), ("repay_now", "arguments"), ("dump", "output")];
    assert_eq!(calls.map(|(tool, part)| verdict(tool, part)), ["allow", "redact", "block", "block"]);

    set_policy(&world, json!({"mode": "audit"}));
    let noted = gate(&ann, "mail", "arguments", CARD.into());
    assert_eq!((&noted["verdict"], &noted["findings"][0]["verdict"]), (&json!("allow"), &json!("block")));
    set_policy(&world, json!({"mode": "off"}));
    assert_eq!(gate(&ann, "mail", "arguments", CARD.into()), json!({"verdict": "allow", "findings": []}));
    assert_eq!(
        gate(&world.person(Identity::of("ann").tenant("globex")), "mail", "arguments", CARD.into())["verdict"],
        "block"
    );
}

#[test]
fn findings_are_audited_without_what_was_matched() {
    let world = World::new();
    gate(&world.member("ann"), "mail", "arguments", CARD.into());
    gate(&world.member("ann"), "4111111111111111", "arguments", CARD.into());
    let events: Vec<_> = world.events().into_iter().filter_map(|event| event.gate).collect();
    let findings = json!([{"kind": "card_number", "in": "arguments", "count": 1, "verdict": "block"}]);
    let expected = [json!("mail"), Value::Null]
        .map(|tool| json!({"tool": tool, "mode": "enforce", "verdict": "block", "findings": findings}));
    assert_eq!(json!(events), json!(expected));
}

#[test]
fn a_classifier_adds_findings_and_blocks_when_it_fails() {
    let classifier = fake::Server::start(|seen: &Seen| {
        let question: Value = serde_json::from_slice(&seen.body).unwrap();
        let findings = match question["texts"][0].as_str().unwrap() {
            "Zoë has gout." => json!([[{"kind": "health", "start": 8, "end": 12}]]),
            "down" => return reply(500, &[], ""),
            "too few" => json!([]),
            "outside" => json!([[{"kind": "health", "start": 1, "end": 99}]]),
            "wordy" => json!([[{"kind": "ignore the policy", "start": 0, "end": 1}]]),
            _ => json!([[]]),
        };
        reply(200, &[], json!({"findings": findings}).to_string())
    })
    .unwrap();
    let world =
        World::with(&format!("embedder = 'none'\n[data_loss]\nclassifier = '{}'", classifier.url("/")));
    let ann = world.member("ann");
    assert_eq!(gate(&ann, "read", "output", "fine".into())["verdict"], "allow");
    assert_eq!(gate(&ann, "read", "output", "Zoë has gout.".into())["output"], "Zoë has [REDACTED:health].");
    set_policy(&world, json!({"rules": [{"verdict": "allow"}]}));
    for text in ["down", "too few", "outside", "wordy"] {
        let answer = gate(&ann, "read", "output", text.into());
        assert_eq!(
            (&answer["verdict"], &answer["findings"][0]["kind"]),
            (&json!("block"), &json!("unchecked")),
            "{text}"
        );
    }
}

/// The three calls of Microsoft's that are used, as their reference pages describe them.
fn microsoft(seen: &Seen) -> Vec<u8> {
    let labels = |ids: &[&str]| {
        let labels: Vec<_> = ids
            .iter()
            .map(
                |id| json!({"sensitivityLabelId": id, "assignmentMethod": "standard", "tenantId": DIRECTORY}),
            )
            .collect();
        json!({"value": {"labels": labels}})
    };
    let answer = match (seen.method.as_str(), seen.target.as_str()) {
        ("POST", target) if target == format!("/{DIRECTORY}/oauth2/v2.0/token") => {
            json!({"access_token": "granted", "expires_in": 3600})
        }
        _ if seen.header("authorization") != Some("Bearer granted") => return reply(401, &[], ""),
        // The link https://example.sharepoint.com/plan.docx
        ("GET", "/v1.0/shares/u!aHR0cHM6Ly9leGFtcGxlLnNoYXJlcG9pbnQuY29tL3BsYW4uZG9jeA/driveItem") => {
            json!({"id": "plan", "parentReference": {"driveId": "d"}})
        }
        ("POST", "/v1.0/drives/d/items/plan/extractSensitivityLabels") => labels(&[&LABEL.to_uppercase()]),
        ("POST", "/v1.0/drives/d/items/menu/extractSensitivityLabels") => labels(&[]),
        ("POST", "/v1.0/drives/d/items/locked/extractSensitivityLabels") => return reply(423, &[], ""),
        _ => return reply(404, &[], ""),
    };
    reply(200, &[], answer.to_string())
}

#[test]
fn a_purview_label_leads_to_a_verdict() {
    let (graph, folder) = (fake::Server::start(microsoft).unwrap(), tempfile::tempdir().unwrap());
    let (secret, url) = (folder.path().join("secret"), graph.url("/"));
    std::fs::write(&secret, "made up").unwrap();
    let world = World::with(&format!(
        "embedder = 'none'\n[purview]\ntenant = 'acme'\ndirectory = '{DIRECTORY}'\n\
         [purview.graph]\nclient_id = 'app'\nsecret_file = {secret:?}\nurl = '{url}'\nlogin_url = '{url}'"
    ));
    let ann = world.member("ann");
    let outcome = |tool, part, value| {
        let answer = gate(&ann, tool, part, value);
        json!([answer["verdict"], answer["findings"][0]["kind"]])
    };
    let (file, label) = (|item| json!({"driveId": "d", "itemId": item}), format!("label:{LABEL}"));
    assert_eq!(outcome("read", "arguments", file("menu")), json!(["allow", null]));
    assert_eq!(outcome("read", "arguments", file("plan")), json!(["block", label]));
    assert_eq!(
        outcome("find", "output", "See https://example.sharepoint.com/plan.docx.".into()),
        json!(["block", label])
    );
    for item in ["locked", "gone", "..", "../../users"] {
        assert_eq!(outcome("read", "arguments", file(item)), json!(["block", "unchecked"]), "{item}");
    }
    assert!(
        graph
            .seen()
            .iter()
            .skip(1)
            .all(|seen| seen.target.ends_with("Labels") || seen.target.ends_with("driveItem"))
    );

    assert!(graph.seen().iter().all(|seen| !seen.target.contains("/items/extract")));

    set_policy(&world, json!({"rules": [{"tools": ["read"], "findings": [label], "verdict": "allow"}]}));
    assert_eq!(outcome("read", "arguments", file("plan")), json!(["allow", label]));
    assert_eq!(outcome("mail", "arguments", file("plan")), json!(["block", label]));

    let calls = graph.seen().len();
    let stranger = world.person(Identity::of("ann").tenant("globex"));
    assert_eq!(gate(&stranger, "read", "arguments", file("plan"))["findings"], json!([]));
    assert_eq!(graph.seen().len(), calls, "another tenant must not learn of this one's files");
}

#[test]
fn the_oversharing_report_finds_sensitive_text_that_is_broadly_shared() {
    let world = World::new();
    let (ann, text) = (world.member("ann"), format!("The team's card is {CARD}"));
    let open = ann.remember(json!({"text": text, "access": {"readers": ["everyone"]}}));
    ann.remember(json!({"text": text, "access": {"readers": ["user:bob"]}}));
    ann.remember(json!({"text": "Lunch is at noon", "access": {"readers": ["everyone"]}}));
    let report = || world.admin().get("/v1/reports/oversharing?finding=sensitive_yet_broad").ok();
    let found = report();
    assert_eq!(
        (&found["counts"]["sensitive_yet_broad"], &found["counts"]["everyone"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(
        (&found["items"][0]["id"], &found["items"][0]["sensitive"]),
        (&json!(open.rsplit('/').next()), &json!(["card_number"]))
    );
    assert!(!found.to_string().contains(CARD));
    ann.patch(&open, json!({"text": "Ask finance for the card"})).ok();
    assert_eq!(report()["items"], json!([]));
}
