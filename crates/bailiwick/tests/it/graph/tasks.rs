use serde_json::json;

use super::{column, link, node};
use crate::support::{Identity, World};

#[test]
fn what_an_agent_writes_during_its_task_is_attributed_to_it() {
    let world = World::new();
    let (ana, agent) = (world.member("ana"), world.person(Identity::of("ana").agent("helper")));
    let before = node(&agent, "before");
    let opened = agent.post("/v1/tasks", json!({"title": "Triage"})).ok();
    let task = opened["id"].as_str().unwrap();
    agent.post("/v1/tasks", json!({"dataset": "other"})).refused(409, task);
    let during = node(&agent, "during");
    link(&agent, &before, "then", &during);
    node(&ana, "by the person");
    world.member("bo").send("POST", &format!("/v1/tasks/{task}/complete"), "").refused(404, "no such");
    for _ in 0..2 {
        let done = agent.send("POST", &format!("/v1/tasks/{task}/complete"), "").ok();
        assert_eq!(
            (&done["completed_at"], &done["title"], &done["version"]),
            (&json!(world.time_in(0)), &json!("Triage"), &json!(2))
        );
    }
    node(&agent, "after");
    assert_eq!(column(&ana.list(&format!("/v1/memories?task={task}")).into(), "text"), ["during"]);
    assert_eq!(ana.list(&format!("/v1/edges?task={task}"))[0]["provenance"]["task"], task);
    agent.post("/v1/tasks", json!({})).ok();
    assert_eq!((ana.list("/v1/tasks").len(), world.member("bo").list("/v1/tasks").len()), (2, 0));
}
