//! Keys, the policy file and the answers, through the real binary.

use serde_json::json;

use crate::support::Install;

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn keys_are_created_listed_rotated_and_revoked() {
    let install = Install::new("none");
    let create = "key create a/b --subject app --role delegate --dataset wiki --unlabelled --read-only --acts-for group:staff --may-add beta";
    let first = install.run(&words(create));
    let terms = json!({
        "subject": "app", "roles": ["delegate"], "caps": {"datasets": ["wiki"], "labels": [], "read_only": true},
        "delegation": {"subjects": ["group:staff"], "groups": ["beta"]},
    });
    assert_eq!(install.json(&["key", "list"])["items"][0]["terms"], terms);
    let works = |key: &String| install.attempt(&["search", "x", "--token", key]).0;
    let second = install.run(&words("key rotate a/b --grace 1h"));
    assert_eq!([&first, &second].map(works), [true, true]);
    let third = install.run(&words("key rotate a/b"));
    assert_eq!([&second, &third].map(works), [false, true]);
    install.run(&words("key revoke a/b"));
    assert!(!works(&third));
    assert!(install.fails(&words("key revoke a/b")).contains("a/b"));
}

#[test]
fn answers_are_the_same_locally_and_through_a_server_and_hold_every_page() {
    let install = Install::new("none");
    let members: Vec<_> = (0..1_200).map(|n| format!("user:{n}")).collect();
    install.write("policy.json", json!({"groups": {"all": {"members": members}}}).to_string());
    assert!(install.run(&words("policy apply policy.json --dry-run")).contains("Would make 1 change"));
    assert_eq!(install.json(&words("policy export"))["groups"], json!({}));
    install.run(&words("policy apply policy.json"));
    let id = install.run(&words("remember hush --reader group:all"));
    assert_eq!(install.json(&["readers", &id])["items"].as_array().unwrap().len(), 1_201);

    let (server, admin) = (install.serve(&[]), install.run(&words("token --subject root --role admin")));
    let member = install.run(&words("token --subject ana"));
    for (command, says) in [
        (format!("explain {id} --subject 7"), "GRANTS user:7 > group:all"),
        (format!("explain {id} --subject x --group all --action write"), "may not write"),
        (format!("readers {id}"), "\"999\": reader"),
        ("oversharing --finding large_group --large-group 1200".into(), "large_group (group:all)"),
        ("link x --same-as 7 --dry-run".into(), "\"x\" would gain 1 record and lose 0."),
    ] {
        let local = install.run(&words(&command));
        assert!(local.contains(says) && !local.contains("hush"), "{local}");
        let remote = |token| format!("{command} --url {} --token {token}", server.url);
        assert_eq!(install.run(&words(&remote(&admin))), local);
        assert!(install.fails(&words(&remote(&member))).contains("admin"));
    }
    install.run(&words("link x --same-as 7"));
    assert_eq!(install.json(&["explain", &id, "--subject", "x"])["allowed"], true);
}
