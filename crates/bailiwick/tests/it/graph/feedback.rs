use serde_json::json;

use super::{id, node};
use crate::support::{Person, World};

#[test]
fn votes_shift_the_voters_ranking_and_nobody_elses() {
    let world = World::new();
    let (ana, bo) = (world.member("ana"), world.member("bo"));
    let [one, _, three] = ["wren one", "wren two", "wren three"].map(|text| node(&bo, text));
    let top = |person: &Person| person.search(json!({"query": "wren", "limit": 1}))[0]["text"].clone();
    let vote = |id: &str, useful: bool| {
        ana.post("/v1/feedback", json!({"feedback": [{"id": id, "useful": useful}]}))
    };
    let before = bo.search(json!({"query": "wren"}));
    assert_eq!(vote(&one, false).ok()["feedback"][0]["weight"], 0.8);
    assert_eq!(top(&ana), "wren two");
    let weights = [(); 4].map(|()| vote(&three, true).ok()["feedback"][0]["weight"].clone());
    assert_eq!((json!(weights), top(&ana)), (json!([1.2, 1.4, 1.6, 1.6]), json!("wren three")));
    assert_eq!(bo.search(json!({"query": "wren"})), before);
    vote(id(&bo.remember(json!({"text": "private"}))), true).refused(404, "feedback[0].id");
}
