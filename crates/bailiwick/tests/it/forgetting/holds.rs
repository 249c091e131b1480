use serde_json::{Value, json};

use super::{erase, id};
use crate::support::World;

fn held_texts(world: &World) -> Vec<String> {
    let exported = world.admin().post("/v1/exports", json!({"subject": "user:ana"})).ok();
    let lines = exported.as_str().map_or(vec![exported.clone()], |text| {
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    });
    super::sorted(lines.iter().filter_map(|line| Some(line["text"].as_str()?.into())).collect())
}

#[test]
fn a_hold_keeps_in_the_files_what_leaves_every_read_until_it_is_lifted() {
    let world = World::new();
    let (admin, ana) = (world.admin(), world.member("ana"));
    admin.put("/v1/holds/case-1", json!({"datasets": ["mail"], "reason": "a lawsuit"})).ok();
    let write = |text: &str| ana.remember(json!({"key": text, "text": text, "dataset": "mail"}));
    let (deleted, erased) = (write("deleted"), write("erased"));
    let expired = ana.remember(json!({"text": "expired", "dataset": "mail", "expires_at": world.time_in(1)}));
    ana.remember(json!({"text": "derived", "derived_from": [id(&deleted)]}));
    ana.remember(json!({"text": "free"}));
    ana.delete(&deleted).ok();
    assert_eq!((ana.get(&deleted).status, ana.delete(&deleted).status), (404, 404));
    let rewritten = write("deleted");
    world.wait(1);
    world.service.sweep(|| Ok(())).unwrap();
    assert_eq!(ana.finds("deleted erased expired derived free").len(), 3);

    let receipt = erase(&admin, "ana");
    let kept = super::sorted([&deleted, &erased, &expired, &rewritten].map(|path| id(path).into()).into());
    assert_eq!((&receipt["counts"]["memories"], &receipt["kept"]), (&json!(1), &json!({"case-1": kept})));
    assert!(receipt["not_covered"].to_string().contains("legal holds"));
    world.wait(1);
    assert_eq!(world.member("ana").list("/v1/memories").len(), 0);
    assert_eq!(world.service.sweep(|| Ok(())).unwrap().records, 0);
    assert_eq!(held_texts(&world), ["deleted", "deleted", "erased", "expired"]);

    admin.delete("/v1/holds/case-1").ok();
    assert_eq!(world.service.sweep(|| Ok(())).unwrap().records, 4);
    assert_eq!(held_texts(&world), [""; 0]);
}

#[test]
fn a_hold_on_a_person_outlasts_its_erasure_under_all_its_ids() {
    let world = World::new();
    let admin = world.admin();
    world.member("ana").remember(json!({"text": "first"}));
    admin.put("/v1/aliases/ana", json!({"same_as": "main"})).ok();
    admin.put("/v1/holds/case-2", json!({"subjects": ["user:main"]})).ok();
    let receipt = erase(&admin, "ana");
    assert_eq!(receipt["kept"]["case-2"].as_array().unwrap().len(), 1);
    assert_eq!(
        (world.service.sweep(|| Ok(())).unwrap().records, held_texts(&world)),
        (0, vec!["first".into()])
    );
    assert!(world.service.is_named_in_trail(&"acme".parse().unwrap(), &"ana".parse().unwrap()).unwrap());
}
