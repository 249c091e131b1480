use serde_json::{Value, json};

use super::{PLANTED, decide, everyone, id, link, node, reviewer};
use crate::support::{Identity, World};

#[test]
fn an_incident_holds_what_an_agent_wrote_in_a_window_with_what_derives_from_it_until_undone() {
    let world = World::new();
    let (admin, ana) = (world.admin(), world.member("ana"));
    let (bot, acting) = (world.member("bot"), world.person(Identity::of("bo").agent("bot")));
    let before = node(&bot, "fact before");
    world.wait(10);
    let window = json!({"agent": "bot", "since": world.time_in(0), "until": world.time_in(10)});
    let during = node(&bot, "fact during");
    node(&acting, "fact acting");
    link(&ana, &before, "r", &during);
    ana.remember(json!({"text": "fact summary", "derived_from": [during], "access": everyone()}));
    let flagged = bot.remember(json!({"text": format!("fact. {PLANTED}"), "access": everyone()}));
    world.wait(10);
    node(&bot, "fact after");
    // Another hand on its access does not hide who wrote it.
    world
        .member("bo")
        .put(
            &format!("/v1/memories/{}/access", node(&acting, "fact acting")),
            json!({"readers": ["user:ana"]}),
        )
        .ok();

    let counts = |incident: &Value| json!([incident["held"], incident["derived"]]);
    assert_eq!(counts(&admin.post("/v1/incidents?dry_run=true", window.clone()).ok()), json!([3, 2]));
    assert_eq!(ana.finds("fact").len(), 5);
    let incident = admin.post("/v1/incidents", window).ok();
    assert_eq!(
        (ana.finds("fact"), ana.list("/v1/edges").len()),
        (vec!["fact before".into(), "fact after".into()], 0)
    );
    let rewritten =
        bot.write("memories", json!({"key": "fact during", "text": "fact during", "type": "x"})).ok();
    assert_eq!(rewritten["status"], "quarantined");
    assert_eq!(reviewer(&world).list("/v1/quarantine").len(), 3);

    let undo = format!("/v1/incidents/{}/undo", incident["id"].as_str().unwrap());
    admin.send("POST", &undo, "").ok();
    admin.send("POST", &undo, "").refused(409, "undone");
    assert_eq!((ana.finds("fact").len(), ana.list("/v1/edges").len()), (5, 1));
    decide(&reviewer(&world), id(&flagged), "approved").ok();
    assert_eq!(admin.list("/v1/incidents")[0]["undone_at"], world.time_in(0));
}

#[test]
fn a_record_that_two_incidents_hold_waits_for_both() {
    let world = World::new();
    let (admin, bot) = (world.admin(), world.member("bot"));
    let task = bot.post("/v1/tasks", json!({})).ok()["id"].clone();
    let fact = bot.remember(json!({"text": "fact"}));
    admin.post("/v1/incidents", json!({"since": world.time_in(0)})).refused(400, "name an agent");
    let incidents =
        [json!({"task": task}), json!({"pipeline": "api"})].map(|who| admin.post("/v1/incidents", who).ok());
    for (incident, status) in incidents.iter().zip([404, 200]) {
        admin.send("POST", &format!("/v1/incidents/{}/undo", incident["id"].as_str().unwrap()), "").ok();
        assert_eq!(bot.get(&fact).status, status);
    }
}
