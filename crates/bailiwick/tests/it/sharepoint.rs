//! `bailiwick sharepoint` as a real process, between a fake of Microsoft's services and a real server.

mod fake;
mod faults;
mod history;
mod library;

use std::collections::BTreeSet;
use std::process::Command;

use bailiwick_sharepoint::{Credential, StateFile};
use fake::{Microsoft, certificate_file};
use library::{GROUP, Library, USERS, Who, guid};
use serde_json::{Value, json};

use crate::support::{Install, Person, Server};

struct Company {
    microsoft: Microsoft,
    server: Server,
    install: Install,
    users: Vec<Person>,
    curator: Person,
    admin: Person,
}

/// Whether a run succeeded, its report, and its standard error.
type Ran = (bool, Value, String);

impl Company {
    /// With a file in the root, and one two folders down.
    fn new(readers: &[Who]) -> Self {
        let mut library = Library::new(readers);
        for (parent, name) in [("root", "a.txt"), ("root", "plans"), ("plans", "old"), ("old", "b.txt")] {
            library.add(parent, name);
        }
        let install = Install::new("none");
        install.write("app.pem", certificate_file());
        let server = install.serve(&[]);
        let person = |flags: &[&str]| {
            server.bearing(&install.run(&[&["token", "--tenant", "default", "--subject"], flags].concat()))
        };
        let user = |user: u8| person(&[&guid(user), "--group", &guid(if user < 2 { GROUP } else { 8 })]);
        Self {
            microsoft: Microsoft::start(library),
            users: (0..USERS).map(user).collect(),
            curator: person(&["sync", "--role", "curator"]),
            admin: person(&["root", "--role", "admin"]),
            server,
            install,
        }
    }

    /// With no source and no credential.
    fn bare_command(&self) -> Command {
        let mut command = self.install.command(&["sharepoint", "--json", "--state", "state.json"]);
        command.args(["--directory", "example.com", "--client-id", "app"]);
        command.args(["--url", &self.server.url, "--token", &self.curator.token]);
        command.args([
            "--graph-url",
            &self.microsoft.graph.url(""),
            "--login-url",
            &self.microsoft.graph.url(""),
        ]);
        command
    }

    fn site(&self) -> String {
        self.microsoft.sharepoint.url("/sites/team")
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.bare_command();
        command.args(["--certificate", "app.pem", "--site", &self.site()]).args(flags);
        command
    }

    fn run(&self, command: &mut Command) -> Ran {
        self.microsoft.tenant().paths.clear();
        let output = command.output().unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
        (output.status.success(), report, String::from_utf8(output.stderr).unwrap())
    }

    /// A run that must succeed, and leave exactly the library's documents and permissions.
    #[track_caller]
    fn sync(&self, flags: &[&str]) -> Value {
        let (succeeded, report, errors) = self.run(&mut self.command(flags));
        assert!(succeeded, "{errors}");
        self.assert_level();
        report
    }

    /// The standard error of a run that must fail.
    #[track_caller]
    fn sync_fails(&self, flags: &[&str]) -> String {
        let (succeeded, report, errors) = self.run(&mut self.command(flags));
        assert!(!succeeded, "{report}");
        errors
    }

    #[track_caller]
    fn assert_level(&self) {
        for user in 0..USERS {
            assert_eq!(
                self.read_by(user),
                self.microsoft.edit(|library| library.readable_by(user)),
                "user {user}"
            );
        }
        assert_eq!(self.keys("sharepoint/docs/"), self.microsoft.edit(|library| library.files().count()));
    }

    /// The path and the text of each of the library's documents that a user reads.
    fn read_by(&self, user: u8) -> BTreeSet<(String, String)> {
        let documents = self.users[usize::from(user)].list("/v1/documents?key_prefix=sharepoint/docs/");
        let text = |document: &Value, field: &str| document[field].as_str().unwrap().trim().to_owned();
        let described = |document: &Value| {
            let path = text(document, "uri").replace(&format!("{}/docs", self.site()), "");
            assert!(path.ends_with(&text(document, "title")));
            (path, text(document, "text"))
        };
        documents.iter().map(described).collect()
    }

    fn titles(&self, user: usize) -> Vec<String> {
        let documents = self.users[user].list("/v1/documents");
        let titles: BTreeSet<_> =
            documents.iter().map(|one| one["title"].as_str().unwrap().to_owned()).collect();
        titles.into_iter().collect()
    }

    fn keys(&self, prefix: &str) -> usize {
        self.curator.list(&format!("/v1/documents/keys?dataset=sharepoint&key_prefix={prefix}")).len()
    }

    /// How many requests of the last run had a path that ends so.
    fn asked(&self, ending: &str) -> usize {
        self.microsoft.tenant().paths.iter().filter(|path| path.ends_with(ending)).count()
    }

    /// The state file, as only the holder of the certificate can open it. No sync can run meanwhile.
    fn state(&self) -> StateFile {
        let folder = self.install.folder.path();
        StateFile::lock(&folder.join("state.json"), Credential::Certificate(folder.join("app.pem"))).unwrap()
    }

    fn status(&self) -> Value {
        self.admin.list("/v1/connectors").remove(0)
    }
}

#[test]
fn a_run_fetches_only_what_changed() {
    let company = Company::new(&[Who::Group]);
    assert_eq!(company.sync(&[])["stored"], 2);
    assert_eq!(company.titles(0), ["a.txt", "b.txt"]);
    let status = company.status();
    assert_eq!(
        [&status["outcome"], &status["documents"], &status["lapsed"]],
        [&json!("succeeded"), &json!(2), &json!(false)]
    );

    company.sync(&[]);
    assert_eq!((company.asked("/content"), company.asked(".txt/permissions")), (0, 0));
    company.microsoft.edit(|library| {
        library.change("plans").name = "strategy".into();
        library.change("a.txt").name = "c.txt".into();
    });
    assert_eq!(company.sync(&[])["renamed"], 2);
    company.microsoft.edit(|library| library.share("plans", Some(&[Who::User(3)])));
    assert_eq!(company.sync(&[])["repermissioned"], 1);
    assert_eq!((company.asked("/content"), company.asked("a.txt/permissions")), (0, 0));
    company.microsoft.edit(|library| library.delete("a.txt"));
    company.microsoft.tenant().epoch += 1;
    assert_eq!(company.sync(&[])["deleted"], 1);
    assert_eq!(company.asked("/content"), 0);
}

#[test]
fn a_revocation_holds_before_any_file_is_asked_about() {
    let company = Company::new(&[Who::User(0), Who::User(1)]);
    company.sync(&[]);
    company.microsoft.edit(|library| {
        library.share("root", Some(&[Who::User(1)]));
        library.add("root", "0-new.txt");
    });
    let (revoked, (tell, told)) = (company.users[0].clone(), std::sync::mpsc::channel());
    company.microsoft.tenant().hook = Some(Box::new(move |path, _| {
        if path.contains(".txt") {
            tell.send(revoked.list("/v1/documents").len()).unwrap();
        }
    }));
    company.sync(&[]);
    assert_eq!(told.try_iter().collect::<BTreeSet<_>>(), [0].into());
}

/// How many files user 0 reads as the last of a load is fetched.
fn still_read_late_in_a_load_after(revoke: fn(&mut Library)) -> usize {
    let company = Company::new(&[Who::User(0)]);
    company.sync(&[]);
    company.microsoft.edit(|library| (0..4).for_each(|number| library.add("root", &format!("{number}.txt"))));
    let (revoked, (tell, told)) = (company.users[0].clone(), std::sync::mpsc::channel());
    company.microsoft.tenant().hook = Some(Box::new(move |path, libraries| match path {
        "/download/docs/1.txt" => revoke(libraries.get_mut("docs").unwrap()),
        "/download/docs/3.txt" => _ = tell.send(revoked.list("/v1/documents").len()),
        _ => {}
    }));
    let mut sync = company.command(&["--every", "1ms"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let still_read = told.recv_timeout(std::time::Duration::from_secs(120));
    sync.kill().unwrap();
    sync.wait().unwrap();
    still_read.unwrap()
}

#[test]
fn a_revocation_does_not_wait_for_the_end_of_a_long_load() {
    assert_eq!(still_read_late_in_a_load_after(|library| library.share("a.txt", Some(&[]))), 4);
}

#[test]
fn a_revocation_on_the_site_does_not_wait_for_the_end_of_a_long_load() {
    assert_eq!(still_read_late_in_a_load_after(|library| library.share("root", Some(&[]))), 0);
}

#[test]
fn a_revocation_behind_a_410_does_not_wait_for_the_end_of_a_long_load() {
    let revoke = |library: &mut Library| {
        library.share("0.txt", Some(&[]));
        library.log.clear();
    };
    assert_eq!(still_read_late_in_a_load_after(revoke), 4);
}

#[test]
fn a_revocation_on_the_site_is_not_undone_after_a_kill() {
    let company = Company::new(&[Who::User(0), Who::User(1)]);
    company.sync(&[]);
    company.microsoft.edit(|library| library.share("root", Some(&[Who::User(1)])));
    let (file, (tell, told)) = (company.install.folder.path().join("state.json"), std::sync::mpsc::channel());
    company.microsoft.tenant().hook = Some(Box::new(move |path, _| {
        if path.contains(".txt") {
            tell.send(std::fs::read(&file).unwrap()).unwrap();
        }
    }));
    company.sync(&[]);
    // What a kill at that moment would have left.
    company.install.write("state.json", told.recv().unwrap());
    company.microsoft.tenant().faults = vec![("/items/root/permissions", 500, "0")];
    company.run(&mut company.command(&[]));
    company.assert_level();
}

#[test]
fn new_text_never_meets_the_readers_from_before_it() {
    let company = Company::new(&[Who::User(0), Who::User(1)]);
    company.sync(&[]);
    company.microsoft.edit(|library| library.change("a.txt").bytes = Some(b"second".into()));
    company.microsoft.tenant().hook = Some(Box::new(|path, libraries| {
        if path == "/download/docs/a.txt" {
            let library = libraries.get_mut("docs").unwrap();
            library.share("a.txt", Some(&[Who::User(1)]));
            library.change("a.txt").bytes = Some(b"third, for one reader".into());
        }
    }));
    company.sync(&[]);
    assert_eq!(company.titles(0), ["b.txt"]);
}

#[test]
fn earlier_text_never_meets_the_readers_from_after_it() {
    let company = Company::new(&[Who::User(0)]);
    company.sync(&[]);
    company.microsoft.edit(|library| {
        library.change("a.txt").bytes = Some(b"fit for all".into());
        library.share("a.txt", Some(&[Who::Everyone, Who::User(0)]));
    });
    let (readers, (tell, told)) = (company.users[..2].to_vec(), std::sync::mpsc::channel());
    company.microsoft.tenant().hook = Some(Box::new(move |path, _| {
        if path == "/download/docs/a.txt" {
            readers.iter().for_each(|one| tell.send(one.list("/v1/documents").len()).unwrap());
        }
    }));
    company.sync(&[]);
    assert_eq!(Vec::from_iter(told.try_iter()), [2, 0]);
}

#[test]
fn the_state_file_names_no_file_and_nobody_and_opens_only_under_its_credential() {
    let company = Company::new(&[Who::User(0)]);
    company.sync(&[]);
    let folder = company.install.folder.path();
    let stored = std::fs::read(folder.join("state.json")).unwrap();
    let opened = company.state().read::<Value>().unwrap().unwrap().to_string();
    for name in ["a.txt", &guid(0)] {
        assert!(opened.contains(name) && !String::from_utf8_lossy(&stored).contains(name), "{name}");
    }

    // A secret that is replaced under a sync takes the state along.
    let secret =
        Credential::Secret(bailiwick_config::SecretSource::File(company.install.write("secret", "old")));
    let running = StateFile::lock(&folder.join("state.json"), secret.clone()).unwrap();
    assert_eq!(running.read::<Value>().unwrap(), None);
    company.install.write("secret", "new");
    running.write(&json!(1)).unwrap();
    drop(running);
    assert_eq!(StateFile::lock(&folder.join("state.json"), secret).unwrap().read().unwrap(), Some(1));

    company.microsoft.edit(|library| library.share("a.txt", Some(&[Who::User(1)])));
    assert!(company.sync(&[])["notes"][0].as_str().unwrap().contains("another credential"));
    assert_eq!(company.asked("/content"), 0);
}

#[test]
fn without_full_control_every_permission_is_read_in_every_run() {
    let company = Company::new(&[Who::Everyone]);
    company.microsoft.tenant().reads_only = true;
    assert!(company.sync(&[])["notes"][0].as_str().unwrap().contains("full control"));
    company.microsoft.edit(|library| library.share("b.txt", Some(&[Who::User(1)])));
    company.sync(&[]);
    // What was not announced then is not announced once full control is granted either.
    company.microsoft.edit(|library| library.nodes.get_mut("a.txt").unwrap().own = Some(Vec::new()));
    company.microsoft.tenant().reads_only = false;
    company.sync(&[]);
    assert_eq!(company.titles(0), [""; 0]);
}

#[test]
fn a_change_that_was_never_announced_is_found_by_the_recheck() {
    let company = Company::new(&[Who::Everyone]);
    company.sync(&[]);
    company.microsoft.edit(|library| library.nodes.get_mut("a.txt").unwrap().own = Some(Vec::new()));
    assert_eq!(company.sync(&["--recheck-after", "0s"])["repermissioned"], 1);
}

#[test]
fn an_expiry_and_an_admins_deny_are_kept_by_the_server() {
    let (past, future) = ("2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
    let company =
        Company::new(&[Who::UserUntil(0, past.into()), Who::UserUntil(1, future.into()), Who::User(2)]);
    assert!(company.run(&mut company.command(&[])).0);
    assert_eq!([0, 1, 2].map(|user| company.titles(user).len()), [0, 2, 2]);
    let access = json!({"readers": [], "deny": [format!("user:{}", guid(2))]});
    let change =
        json!({"dataset": "sharepoint", "documents": [{"key": "sharepoint/docs/a.txt", "access": access}]});
    company.curator.put("/v1/documents/access", change).ok();
    company.microsoft.edit(|library| library.change("a.txt").bytes = Some(b"second".into()));
    assert!(company.run(&mut company.command(&[])).0);
    assert_eq!([0, 1, 2].map(|user| company.titles(user).len()), [0, 2, 1]);
    let kept = company.curator.list("/v1/documents/keys?dataset=sharepoint");
    assert_eq!(kept[0]["access"]["shares"][1]["until"], future);
}

#[test]
fn libraries_come_and_go_with_their_sources() {
    let company = Company::new(&[Who::User(1)]);
    for drive in ["own", "second"] {
        let mut library = Library::new(&[Who::User(0)]);
        library.add("root", &format!("{drive}.txt"));
        company.microsoft.tenant().libraries.insert(drive.into(), library);
    }
    company.sync(&["--onedrive", "user0@example.com"]);
    assert_eq!(company.titles(0), ["own.txt", "second.txt"]);
    company.microsoft.tenant().libraries.remove("second");
    // A source that is left out by mistake is closed, and costs no download when it is back.
    company.sync(&[]);
    assert_eq!((company.titles(0).len(), company.keys("sharepoint/")), (0, 3));
    company.sync(&["--drive", "own"]);
    assert_eq!((company.titles(0), company.asked("/content")), (vec!["own.txt".into()], 0));
    company.sync(&["--prune"]);
    assert_eq!(company.keys("sharepoint/"), 2);
}
