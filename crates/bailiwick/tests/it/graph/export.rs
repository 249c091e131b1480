use bailiwick_audit::Action;
use bailiwick_model::api::ExportGraph;
use bailiwick_model::{Name, RequestId, Time};
use bailiwick_service::GraphExport;
use bailiwick_token::Claims;
use serde_json::json;

use super::claims::claim;
use super::{column, everyone, id, link, node};
use crate::support::{Install, Person, World};

fn export(person: &Person, query: &str) -> String {
    person.get(&format!("/v1/graph/export?{query}")).ok().as_str().unwrap().into()
}

#[test]
fn an_export_holds_what_the_caller_reads_and_its_audit_event_names_all_of_it() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    world
        .admin()
        .put("/v1/datasets/default", json!({"secured_fields": {"pay": {"read": ["user:ana"]}}}))
        .ok();
    let kim = ana.remember(json!({"text": "Kim", "fields": {"pay": "secret"}, "access": everyone()}));
    let (kim, oslo, hidden) = (id(&kim), node(&ana, "Oslo"), ana.remember(json!({"text": "secret"})));
    let (edge, law) = (link(&ana, kim, "lives in", &oslo), node(&world.operator(), "law"));
    link(&ana, kim, "secret", id(&hidden));
    let shown = claim(&ana, &edge, "since May", 0.5, json!({}));
    claim(&ana, kim, "secret", 0.5, json!({"access": null}));
    ana.send("POST", &format!("{}/retract", claim(&ana, kim, "secret", 0.5, json!({}))), "").ok();

    let graphml = export(&bo, "");
    assert_eq!(["<node ", "<edge ", "since May"].map(|part| graphml.matches(part).count()), [3, 1, 1]);
    assert!(graphml.contains(&format!(r#"<edge id="{edge}" source="{kim}" target="{oslo}">"#)), "{graphml}");
    let event = world.events().pop().unwrap();
    let touched: Vec<_> = event.records.iter().map(|touch| touch.id.to_string()).collect();
    assert_eq!(
        (event.action, json!(touched)),
        (Action::ExportGraph, json!([kim, oslo, edge, id(&shown), law]))
    );

    let files = ["format=neo4j_nodes", "format=neo4j_relationships"].map(|format| export(&bo, format));
    assert_eq!(files.each_ref().map(|file| file.lines().count()), [4, 2]);
    assert!(files[1].contains(&format!("\n{edge},{kim},{oslo},\"lives in\",")), "{}", files[1]);
    assert!(!(graphml + &files.concat()).contains("secret"));
    assert_eq!(export(&ana, "").matches("secret").count(), 4);
}

#[test]
fn text_stays_text_in_xml_in_neo4j_and_in_a_spreadsheet() {
    let ana = World::new().member("ana");
    let odd = json!({"text": "=1+1 <a>&\"b\",\r\n\u{0}\u{ffff}", "type": "x;`y", "speaker": " @me", "session": "'s"});
    link(&ana, id(&ana.remember(odd)), "-r;\n", &node(&ana, "plain"));
    let holds = |query: &str, part: &str| {
        let file = export(&ana, query);
        assert!(file.contains(part), "{file}");
    };
    holds("", ">=1+1 &lt;a&gt;&amp;\"b\",&#13;\n\u{fffd}\u{fffd}</data>");
    let cells = ",\"Memory;x__y\",\"'=1+1 <a>&\"\"b\"\",\r\n\u{fffd}\u{fffd}\",\"x;`y\",\"''s\",\"' @me\",,";
    holds("format=neo4j_nodes", cells);
    holds("format=neo4j_nodes", ",\"Memory\",\"plain\",,");
    holds("format=neo4j_relationships", ",\"'-r__\",\"'-r;\n\",");
    holds("format=neo4j_relationships&verbatim=true", ",\"-r__\",\"-r;\n\",");
    ana.get("/v1/graph/export?verbatim=true").refused(400, "verbatim");
    ana.get("/v1/graph/export?format=dot").refused(400, "graphml");
}

#[test]
fn a_long_export_follows_changes_between_its_pieces_and_ends_with_its_token() {
    let world = World::with("embedder = 'none'");
    let ana = world.member("ana");
    let late = ana.remember(json!({"text": "granted late"}));
    let fillers = vec![json!({"text": "filler", "access": everyone()}); 1_001];
    let fillers = column(&ana.post("/v1/memories", json!({"memories": fillers})).ok()["memories"], "id");
    let revoked = node(&ana, "revoked");
    for end in [id(&late), fillers[1].as_str().unwrap()] {
        link(&ana, fillers[0].as_str().unwrap(), "r", end);
    }
    assert_eq!(export(&ana, "").matches("<node ").count(), 1_003);

    let (service, now) = (&world.service, world.service.now());
    let claims = Claims::member(
        Name::literal("acme"),
        Name::literal("bo"),
        now,
        Time::from_seconds(now.seconds() + 60),
    );
    let bo = service
        .authenticate(&service.issue_token(claims).unwrap(), RequestId::random(), Name::DEFAULT)
        .unwrap();
    let [mut first, mut second] = [(); 2].map(|()| {
        let mut export = GraphExport::new(ExportGraph::default());
        service.export_graph(&bo, &mut export).unwrap();
        export
    });
    ana.put(&format!("{late}/access"), everyone()).ok();
    ana.put(&format!("/v1/memories/{revoked}/access"), json!({})).ok();
    let rest = service.export_graph(&bo, &mut first).unwrap().unwrap();
    assert_eq!(
        ["<node ", "<edge ", "</graphml>"].map(|part| rest.matches(part).count()),
        [1, 1, 1],
        "{rest}"
    );
    world.wait(60);
    assert!(service.export_graph(&bo, &mut second).unwrap_err().message.contains("expired"));
}

#[test]
fn the_command_writes_the_same_files_directly_and_through_a_server() {
    let install = Install::new("none");
    install.run(&["remember", "walrus"]);
    let (server, token) = (install.serve(&[]), install.run(&["token", "--subject", "local"]));
    install.run(&["graph", "export", "--format", "neo4j", "near"]);
    install.run(&["graph", "export", "--format", "neo4j", "far", "--url", &server.url, "--token", &token]);
    let [near, far] = ["near", "far"]
        .map(|to| std::fs::read_to_string(install.folder.path().join(to).join("nodes.csv")).unwrap());
    assert!(near.contains("walrus") && near == far, "{near}\n{far}");
    assert!(install.fails(&["graph", "export", "near"]).contains("cannot write near"));
}
