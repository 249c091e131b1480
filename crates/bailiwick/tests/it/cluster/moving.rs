use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use serde_json::{Value, json};

use super::{eventually, install, rows};
use crate::support::{Cluster, Install, Person};

/// A tenant `acme` with some history. Returns a member's token, and the path of a receipt.
fn populate(install: &Install) -> (String, String) {
    install.run(&["tenant", "create", "acme"]);
    install.run(&["tenant", "quota", "acme", "--records", "100000"]);
    let [ana, cy] =
        ["ana", "cy"].map(|subject| install.run(&["token", "--tenant", "acme", "--subject", subject]));
    for (token, text) in [(&ana, "walrus one"), (&ana, "walrus two"), (&cy, "walrus erased")] {
        install.run(&["remember", text, "--token", token, "--reader", "everyone"]);
    }
    let receipt = install.write("receipt.json", install.run(&["erase", "cy", "--tenant", "acme"]));
    install.run(&["search", "walrus", "--token", &ana]);
    (ana, receipt.to_str().unwrap().into())
}

fn events(install: &Install) -> Vec<String> {
    install.run(&["audit", "export", "--tenant", "acme"]).lines().skip(1).map(Into::into).collect()
}

/// Whether all that a member and an auditor had before is there.
#[track_caller]
fn assert_intact(install: &Install, ana: &Person, before: &(Value, Vec<String>), receipt: &str) {
    assert_eq!(ana.get("/v1/memories?limit=2").ok()["items"], before.0["items"]);
    assert_eq!(ana.finds("walrus").len(), 2);
    let now = events(install);
    assert!(before.1.len() > 4 && before.1.iter().all(|event| now.contains(event)));
    install.run(&["audit", "verify", "--tenant", "acme"]);
    install.run(&["receipt", "verify", receipt]);
    assert_eq!(install.json(&["tenant", "show", "acme"])["quota"]["records"], 100_000);
}

#[test]
fn a_tenant_moves_to_a_silo_and_back_under_load_and_no_acknowledged_request_is_lost() {
    let Some((install, silo)) = install().zip(Cluster::new()) else { return };
    let (pool, (token, receipt)) = (install.cluster.as_ref().unwrap(), populate(&install));
    let (busy, idle) = (install.serve(&[]), install.serve(&[]));
    let (ana, resting) = (busy.bearing(&token), idle.bearing(&token));
    let before = (resting.get("/v1/memories?limit=2").ok(), events(&install));
    let operator = busy.bearing(&install.run(&["token", "--operator"]));
    operator.remember(json!({"text": "narwhal", "access": {"readers": ["everyone"]}}));

    for (to, from, place) in [(&silo, pool, "silo"), (pool, &silo, "pool")] {
        let has_moved = AtomicBool::new(false);
        let load = |path: &str, body: Value| {
            let mut answered = Vec::new();
            while !has_moved.load(SeqCst) || answered.len() < 3 {
                let answer = ana.post(path, body.clone());
                assert!([200, 503].contains(&answer.status), "{}", answer.body);
                answered.extend(
                    (answer.status == 200)
                        .then(|| answer.headers["x-request-id"].to_str().unwrap().to_owned()),
                );
            }
            answered
        };
        let [written, read] = thread::scope(|threads| {
            let writes = threads
                .spawn(|| load("/v1/memories", json!({"memories": [{"text": "orca", "session": place}]})));
            let reads = threads.spawn(|| load("/v1/search", json!({"query": "walrus"})));
            let moved = install.attempt(&["tenant", "move", "acme", "--to", &to.url, "--json"]);
            has_moved.store(true, SeqCst);
            assert!(moved.1.contains(place), "{moved:?}");
            [writes, reads].map(|thread| thread.join().unwrap())
        });
        let trail = events(&install).concat();
        assert_eq!(written.iter().chain(&read).find(|id| !trail.contains(*id)), None);
        assert_eq!(resting.list(&format!("/v1/memories?limit=1000&session={place}")).len(), written.len());
        assert_intact(&install, &resting, &before, &receipt);
        assert_eq!(resting.finds("narwhal"), ["narwhal"]);
        assert_eq!(operator.get("/v1/tenants/acme").ok()["silo"], place == "silo");
        // The pool keeps the global corpus and its one record.
        assert_eq!(rows(from, "records"), i64::from(place == "silo"));
    }
    assert_eq!(rows(&silo, "audit") + rows(&silo, "audit_blocks") + rows(&silo, "pseudonyms"), 0);
}

#[test]
fn a_silo_is_one_tenants_alone_and_its_faults_are_too() {
    let Some((install, silo)) = install().zip(Cluster::new()) else { return };
    let (ana, _) = populate(&install);
    let server = install.serve(&[]);
    let (ana, bo) = (server.bearing(&ana), server.bearing(&install.run(&["token", "--subject", "bo"])));
    let move_to = |tenant, url: &str| install.attempt(&["tenant", "move", tenant, "--to", url]);
    let other = super::install().unwrap();
    other.run(&["tenant", "list"]);
    assert!(move_to("acme", &other.cluster.as_ref().unwrap().url).2.contains("another install's"));
    assert!(move_to("acme", &silo.database.owner_url()).2.contains("is an owner"));

    // A copy that does not read back as it was sent.
    silo.database.execute("ALTER TABLE bailiwick.records ALTER stamp TYPE integer");
    assert!(!move_to("acme", &silo.url).0);
    silo.database.execute("ALTER TABLE bailiwick.records ALTER stamp TYPE bigint");
    assert_eq!(rows(&silo, "records"), 0);
    ana.remember(json!({"text": "orca"}));

    assert!(move_to("acme", &silo.url).0 && move_to("acme", &format!("{}?connect_timeout=9", silo.url)).0);
    assert!(move_to("default", &silo.url).2.contains("another tenant's"));
    assert!(install.fails(&["tenant", "list", "--database", &silo.url]).contains("silo"));
    let operator = server.bearing(&install.run(&["token", "--operator"]));
    assert_eq!(ana.finds("narwhal orca"), ["orca"]);
    operator.remember(json!({"text": "narwhal", "access": {"readers": ["everyone"]}}));
    assert_eq!(ana.finds("narwhal orca").len(), 2);

    silo.database.execute("ALTER TABLE bailiwick.parts DISABLE ROW LEVEL SECURITY");
    eventually(|| (ana.get("/v1/me").status == 503).then_some(()));
    assert_eq!([bo.get("/v1/me").status, bo.get("/ready").status], [200; 2]);
    install.run(&["db", "migrate", "--database", &silo.database.owner_url()]);
    install.run(&["tenant", "delete", "acme"]);
    assert_eq!(rows(&silo, "records") + rows(&silo, "heads"), 0);
    eventually(|| (ana.get("/v1/me").status == 401).then_some(()));
}

#[test]
fn a_move_that_is_killed_can_be_cancelled_or_run_again() {
    let Some((install, silo)) = install().zip(Cluster::new()) else { return };
    let (token, receipt) = populate(&install);
    let server = install.serve(&[]);
    let ana = server.bearing(&token);
    let before = (ana.get("/v1/memories?limit=2").ok(), events(&install));
    let acme = "SELECT id FROM bailiwick.tenants WHERE name = 'acme'";
    let acme: Vec<u8> = install.cluster.as_ref().unwrap().superuser().query_one(acme, &[]).unwrap().get(0);
    let mut admin = silo.superuser();
    let order = ["tenant", "move", "acme", "--to", &silo.url];
    for mend in [&["tenant", "move", "acme", "--cancel"][..], &order] {
        // The mover stops writes and copies the records. Then it waits to see whether these rows take its place.
        let mut rival = admin.transaction().unwrap();
        rival
            .execute("INSERT INTO bailiwick.changes SELECT $1, generate_series(1, 99), ''", &[&acme])
            .unwrap();
        let mut mover = install.command(&order).spawn().unwrap();
        eventually(|| (rows(&silo, "records") > 0).then_some(()));
        mover.kill().and_then(|()| mover.wait()).unwrap();
        drop(rival);
        ana.write("memories", json!({"text": "orca"})).refused(503, "being moved");
        assert_eq!(ana.finds("walrus").len(), 2);
        install.run(mend);
        ana.remember(json!({"text": "orca"}));
        assert_intact(&install, &ana, &before, &receipt);
        assert_eq!(rows(&silo, "heads"), i64::from(mend == order));
    }
}

#[test]
fn a_tenant_moves_from_sqlite_to_a_new_cluster_and_to_one_in_use() {
    for is_new in [true, false] {
        let Some(cluster) = install() else { return };
        let (source, ledger) = (Install::on(None, "none"), cluster.data().join("ledger"));
        let (token, receipt) = populate(&source);
        let old = source.serve(&[]);
        let operator = old.bearing(&source.run(&["token", "--operator"]));
        let shared =
            operator.write("memories", json!({"text": "narwhal", "access": {"readers": ["everyone"]}})).ok();
        let derived =
            old.bearing(&token).remember(json!({"text": "narwhal too", "derived_from": [shared["id"]]}));
        let before = (old.bearing(&token).get("/v1/memories?limit=2").ok(), events(&source));
        let url = &cluster.cluster.as_ref().unwrap().url;
        let attempt = || {
            let mut command = source.command(&["tenant", "move", "acme", "--to", url, "--to-ledger"]);
            let output =
                command.arg(&ledger).env("BAILIWICK_MASTER_KEY", Cluster::MASTER_KEY).output().unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        if !is_new {
            cluster.run(&["tenant", "create", "acme"]);
            assert!(attempt().contains("already exists"));
            cluster.run(&["tenant", "delete", "acme"]);
            assert!(attempt().contains("which the cluster lacks"));
            old.bearing(&token).delete(&derived).ok();
        }
        assert_eq!(attempt().trim(), "The tenant acme is in the cluster's pool.");
        assert_eq!(old.bearing(&token).get("/v1/me").status, 401);

        let new = cluster.serve(&[]);
        assert_eq!(new.bearing(&token).get("/v1/me").status, if is_new { 200 } else { 401 });
        let ana = new.bearing(&cluster.run(&["token", "--tenant", "acme", "--subject", "ana"]));
        assert_intact(&cluster, &ana, &before, &receipt);
        assert_eq!(ana.finds("narwhal").len(), if is_new { 2 } else { 0 });
        assert!(cluster.files(".ledger").iter().any(|book| book.metadata().unwrap().len() > 500));
    }
}

#[test]
fn a_clusters_backup_restores_to_a_new_database_or_a_folder_without_what_was_removed_since() {
    let Some((install, silo)) = install().zip(Cluster::new()) else { return };
    let (token, receipt) = populate(&install);
    install.run(&["tenant", "move", "acme", "--to", &silo.url]);
    let removed = install.run(&["remember", "walrus removed", "--token", &token]);
    let before = (install.serve(&[]).bearing(&token).get("/v1/memories?limit=2").ok(), events(&install));
    let link = install.run(&["console", "--token", &token]);
    let link = &link[link.find("/console").unwrap()..];
    install.run(&["backup", "backup"]);
    install.run(&["forget", &removed, "--token", &token]);
    assert!(install.fails(&["restore", "backup"]).contains("already holds data; give --force"));

    let [backup, ledger] =
        ["backup", "data/ledger"].map(|path| install.folder.path().join(path).display().to_string());
    let restored = super::install().unwrap();
    assert!(restored.fails(&["restore", &backup]).contains("--without-ledger"));
    restored.run(&["restore", &backup, "--ledger", &ledger]);
    assert_intact(&restored, &restored.serve(&[]).bearing(&token), &before, &receipt);
    assert_eq!(
        [&restored, &install].map(|one| one.serve(&[]).bearing("").send("POST", link, "").status),
        [401, 303]
    );

    let namesake = super::install().unwrap();
    namesake.run(&["tenant", "create", "acme"]);
    namesake.run(&["restore", &backup, "--ledger", &ledger, "--force"]);
    assert!(namesake.run(&["search", "walrus", "--token", &token]).contains("walrus two"));

    let folder = Install::on(None, "none");
    let run = |arguments: &[&str]| {
        folder.command(arguments).env("BAILIWICK_MASTER_KEY", Cluster::MASTER_KEY).output().unwrap()
    };
    assert!(run(&["restore", &backup, "--ledger", &ledger]).status.success());
    let found = String::from_utf8(run(&["search", "walrus", "--token", &token]).stdout).unwrap();
    assert!(found.contains("walrus two") && !found.contains("removed"), "{found}");

    install.run(&["tenant", "create", "later"]);
    let (server, forced) = (install.serve(&[]), ["restore", "backup", "--force"]);
    server.bearing(&token).remember(json!({"text": "walrus lost"}));
    assert!(install.fails(&forced).contains("stop the servers first"));
    drop(server);
    // It fails with its very last statements.
    let pool = install.cluster.as_ref().unwrap();
    pool.database.execute(
        "ALTER TABLE bailiwick.tenants ADD CONSTRAINT fault CHECK (wrapped_key IS NOT NULL) NOT VALID",
    );
    install.fails(&forced);
    pool.database.execute("ALTER TABLE bailiwick.tenants DROP CONSTRAINT fault");
    assert!(install.run(&["search", "walrus", "--token", &token]).contains("walrus lost"));
    install.run(&["audit", "verify", "--tenant", "acme"]);
    let before = (before.0, events(&install));
    let in_silo = rows(&silo, "records");
    let said = install.run(&forced);
    assert!(said.contains("\"later\" is not in the backup") && said.contains("silo of \"acme\""), "{said}");
    assert_eq!(rows(&silo, "records"), in_silo, "another pool may be using it");
    assert_intact(&install, &install.serve(&[]).bearing(&token), &before, &receipt);
}

#[test]
fn a_move_from_sqlite_that_is_killed_as_it_switches_cannot_be_cancelled_into_two_tenants() {
    let Some(cluster) = install() else { return };
    let (source, pool @ Cluster { url, .. }) = (Install::on(None, "none"), cluster.cluster.as_ref().unwrap());
    let ((token, _), ledger) = (populate(&source), cluster.data().join("ledger"));
    let mover = || {
        let mut command = source.command(&["tenant", "move", "acme", "--to", url, "--to-ledger"]);
        command.arg(&ledger).env("BAILIWICK_MASTER_KEY", Cluster::MASTER_KEY).spawn().unwrap()
    };
    let mut admin = pool.superuser();
    admin.batch_execute("BEGIN; INSERT INTO bailiwick.tenants VALUES ('acme', '', '', 0)").unwrap();
    let mut first = mover();
    let waiting = "SELECT FROM pg_locks WHERE NOT granted AND transactionid = pg_current_xact_id()::xid";
    eventually(|| admin.query(waiting, &[]).unwrap().pop());
    first.kill().and_then(|()| first.wait()).unwrap();
    admin.batch_execute("ROLLBACK").unwrap();
    assert!(source.fails(&["tenant", "move", "acme", "--cancel"]).contains("run the move again"));
    assert!(mover().wait().unwrap().success());
    assert!(cluster.run(&["search", "walrus", "--token", &token]).contains("walrus two"));
    assert!(!source.run(&["tenant", "list"]).contains("acme"));
}
