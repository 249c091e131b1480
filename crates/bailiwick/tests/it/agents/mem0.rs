use serde_json::json;

use crate::support::World;

#[test]
fn an_update_reaches_a_memory_that_its_owner_has_shared() {
    let world = World::new();
    let (ann, bob) = (world.member("ann"), world.member("bob"));
    let path =
        ann.remember(json!({"dataset": "mem0", "text": "drinks tea", "access": {"readers": ["user:bob"]}}));
    ann.put(&format!("/compat/mem0{path}/"), json!({"text": "drinks cola"})).ok();
    assert_eq!(bob.finds("drinks"), ["drinks cola"]);
}
