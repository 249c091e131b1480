//! Entra's group overage, against a fake of Microsoft Graph that is built from its documentation.

use std::sync::{Arc, Mutex};

use bailiwick_outbound::fake::{Seen, Server, reply};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::fake::{DIRECTORY, OBJECT, Site, status};
use crate::support::{Install, Person};

const GROUPS: usize = 250;

fn group(number: usize) -> String {
    format!("{number:08}-0000-0000-0000-000000000000")
}

/// Four pages, of which the second is empty, with a role and a unit among the groups.
fn answer(seen: &Seen) -> Vec<u8> {
    let origin = format!("http://{}", seen.header("host").unwrap());
    if seen.target == format!("/{DIRECTORY}/oauth2/v2.0/token") {
        let scope = format!("{origin}/.default");
        let expected = [
            ("grant_type", "client_credentials"),
            ("client_id", "reader"),
            ("client_secret", "s&cret"),
            ("scope", &scope),
        ];
        if seen.body != serde_urlencoded::to_string(expected).unwrap().as_bytes() {
            return reply(401, &[], r#"{"error": "invalid_client"}"#);
        }
        return reply(
            200,
            &[],
            r#"{"token_type": "Bearer", "expires_in": 3599, "access_token": "graph-token"}"#,
        );
    }
    if seen.header("authorization") != Some("Bearer graph-token") {
        return reply(401, &[], "");
    }
    let (path, number) = seen.target.split_once("?$skiptoken=").unwrap_or((&seen.target, "0"));
    let number: usize = number.parse().unwrap();
    let item = |kind: &str, n| json!({"@odata.type": format!("#microsoft.graph.{kind}"), "id": group(n)});
    let groups = [0..100, 0..0, 100..200, 200..GROUPS][number].clone().map(|n| item("group", n));
    let others =
        [item("directoryRole", 900), item("administrativeUnit", 901)].into_iter().filter(|_| number == 3);
    let mut page = json!({"value": Vec::from_iter(groups.chain(others))});
    if number < 3 {
        page["@odata.nextLink"] = format!("{origin}{path}?$skiptoken={}", number + 1).into();
    }
    reply(200, &[], page.to_string())
}

struct Entra {
    site: Site,
    graph: Server,
    /// Answers given in place of the third page, last first.
    faults: Arc<Mutex<Vec<Vec<u8>>>>,
    secret: NamedTempFile,
}

impl Entra {
    fn new() -> Self {
        let faults = Arc::new(Mutex::new(Vec::new()));
        let pending = faults.clone();
        let graph = Server::start(move |seen| {
            let fault = seen.target.ends_with("=2").then(|| pending.lock().unwrap().pop());
            fault.flatten().unwrap_or_else(|| answer(seen))
        })
        .unwrap();
        let secret = NamedTempFile::new().unwrap();
        std::fs::write(&secret, "s&cret\n").unwrap();
        let (url, file) = (graph.url(""), secret.path().display());
        let settings = format!(
            "graph = {{ client_id = 'reader', secret_file = '{file}', url = '{url}', login_url = '{url}' }}"
        );
        Self { site: Site::entra(&settings), graph, faults, secret }
    }

    fn fail_with(&self, answers: &[Vec<u8>]) {
        *self.faults.lock().unwrap() = answers.into();
    }

    fn calls(&self, ending: &str) -> usize {
        self.graph.seen().iter().filter(|seen| seen.target.ends_with(ending)).count()
    }
}

fn overage(site: &Site) -> Value {
    json!({"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": site.server.url("/old-graph")}}})
}

#[track_caller]
fn groups(person: &Person) -> Value {
    person.get("/v1/me").ok()["groups"].take()
}

fn all_groups() -> Value {
    (0..GROUPS).map(|n| format!("idp:{}", group(n))).collect()
}

#[test]
fn every_page_is_read_once_per_token_and_a_deny_on_the_last_holds() {
    let entra = Entra::new();
    let (site, [first, last]) = (&entra.site, [0, GROUPS - 1].map(|n| format!("group:idp:{}", group(n))));
    let bo = site.world.member("bo");
    bo.remember(json!({"text": "plan open", "access": {"readers": [first]}}));
    bo.remember(json!({"text": "plan closed", "access": {"readers": [first], "deny": [last]}}));
    let ana = site.person(overage(site));
    assert_eq!(groups(&ana), all_groups());
    assert_eq!(ana.finds("plan"), ["plan open"]);
    let seen = entra.graph.seen();
    assert_eq!((seen.len(), &seen[1].target), (5, &format!("/v1.0/users/{OBJECT}/transitiveMemberOf")));
    assert!(seen.iter().all(|seen| seen.header("user-agent").unwrap().starts_with("ISV|")));
    assert_eq!(site.server.seen().len(), 2, "the token's own address was followed");
}

#[test]
fn graph_is_asked_whenever_the_token_lacks_the_ids() {
    let entra = Entra::new();
    let site = &entra.site;
    assert_eq!(groups(&site.person(json!({"groups": [group(7)]}))), json!([format!("idp:{}", group(7))]));
    assert_eq!(entra.graph.seen().len(), 0);
    for claims in
        [json!({"hasgroups": true}), json!({}), json!({"groups": ["Payroll"]}), json!({"scp": null})]
    {
        assert_eq!(groups(&site.person(claims)), all_groups());
    }
    assert_eq!(entra.calls(&format!("/v1.0/servicePrincipals/{OBJECT}/transitiveMemberOf")), 1);
    assert_eq!(entra.calls("/token"), 1);
    site.world.wait(3599);
    groups(&site.person(json!({})));
    assert_eq!(entra.calls("/token"), 2);
}

#[test]
fn brief_throttling_is_waited_out_and_long_throttling_is_respected() {
    let entra = Entra::new();
    let site = &entra.site;
    entra.fail_with(&[reply(429, &[("retry-after", "0.01")], ""), reply(503, &[("retry-after", "0")], "")]);
    assert_eq!(groups(&site.person(overage(site))), all_groups());

    entra.fail_with(&[reply(429, &[("retry-after", "120")], "")]);
    let ana = site.person(json!({"hasgroups": true}));
    ana.get("/v1/me").refused(503, "429");
    let calls = entra.calls("");
    site.world.wait(119);
    ana.get("/v1/me").refused(503, "pause");
    assert_eq!(entra.calls(""), calls);
    site.world.wait(1);
    assert_eq!(groups(&ana), all_groups());
}

#[test]
fn a_lookup_that_fails_anywhere_fails_the_request() {
    let entra = Entra::new();
    let (ana, elsewhere) = (entra.site.person(overage(&entra.site)), Server::start(answer).unwrap());
    let link = |to: String| reply(200, &[], json!({"value": [], "@odata.nextLink": to}).to_string());
    for (faults, naming) in [
        (vec![reply(404, &[], "")], "404"),
        (vec![reply(500, &[("retry-after", "0")], ""); 3], "500"),
        (vec![reply(200, &[], "{}")], "JSON"),
        (vec![reply(200, &[], r#"{"value": [{"id": "x"}]}"#)], "JSON"),
        (vec![reply(302, &[("location", &elsewhere.url("/?$skiptoken=3"))], "")], "302"),
        (vec![link(elsewhere.url("/?$skiptoken=3"))], "another server"),
        (vec![link(entra.graph.url("/?$skiptoken=2")); 500], "do not end"),
        (vec![reply(401, &[], "")], "401"),
    ] {
        entra.fail_with(&faults);
        ana.get("/v1/me").refused(503, naming);
    }
    assert_eq!(elsewhere.seen().len(), 0);

    // The last refusal dropped our token, so the secret is read again.
    std::fs::write(&entra.secret, "expired").unwrap();
    ana.get("/v1/me").refused(503, "401");
    std::fs::write(&entra.secret, "s&cret").unwrap();
    assert_eq!(groups(&ana), all_groups());
}

#[test]
fn an_authoritative_directory_needs_no_lookup_for_as_long_as_it_is_one() {
    let (entra, without_graph) = (Entra::new(), Site::entra(""));
    let [with, without] = [&entra.site, &without_graph].map(|site| {
        let (ana, admin) = (site.person(overage(site)), site.world.admin());
        admin.put("/v1/settings", json!({"authoritative_directory": true})).ok();
        assert_eq!(groups(&ana), json!([]));
        admin.put("/v1/settings", json!({"authoritative_directory": false})).ok();
        ana
    });
    assert_eq!(entra.graph.seen().len(), 0);
    assert!(!entra.site.world.service.has_verified(&with.token));
    assert_eq!(groups(&with), all_groups());
    without.get("/v1/me").refused(503, "[issuer.graph]");
    assert_eq!(status(&without_graph.person(json!({"hasgroups": true}))), 503);
}

#[test]
fn the_binary_takes_the_secret_from_its_environment_or_does_not_start() {
    let (entra, install) = (Entra::new(), Install::new("none"));
    let config = |variable: &str| {
        let (issuer, graph) = (&entra.site.url, entra.graph.url(""));
        let text = format!(
            "[[issuer]]\nname = 'idp'\npreset = 'entra'\nurl = '{issuer}'\naudiences = ['api']\ntenant = 'default'
             graph = {{ client_id = 'reader', secret_env = '{variable}', url = '{graph}', login_url = '{graph}' }}"
        );
        install.write("server.toml", text);
    };
    config("BAILIWICK_UNSET");
    let errors = install.fails(&["tenant", "list", "--config", "server.toml"]);
    assert!(errors.contains("issuer \"idp\": graph:") && errors.contains("BAILIWICK_UNSET"), "{errors}");

    config("BAILIWICK_GRAPH_SECRET");
    let mut command = install.command(&["serve", "--listen", "127.0.0.1:0", "--config", "server.toml"]);
    let server = Install::start(command.env("BAILIWICK_GRAPH_SECRET", "s&cret"));
    assert_eq!(groups(&server.bearing(&entra.site.person(overage(&entra.site)).token)), all_groups());
}
