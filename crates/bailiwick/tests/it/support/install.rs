//! The real binary on a temporary data directory.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use bailiwick_outbound::{Client, RetryPolicy};
use serde_json::Value;
use tempfile::TempDir;

use super::{Cluster, Person};

pub struct Install {
    /// Commands run in it; the data is in `data` below it.
    pub folder: TempDir,
    embedder: String,
    pub cluster: Option<Cluster<'static>>,
}

pub struct Server {
    pub url: String,
    process: Child,
}

impl Install {
    /// An empty `embedder` sets none.
    pub fn new(embedder: &str) -> Self {
        Self::on(Cluster::if_asked_for(), embedder)
    }

    /// Without a cluster, on SQLite.
    pub fn on(cluster: Option<Cluster<'static>>, embedder: &str) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), embedder: embedder.into(), cluster }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The files in the data directory whose names end in `ending`.
    pub fn files(&self, ending: &str) -> Vec<PathBuf> {
        super::files_in(&self.data())
            .into_iter()
            .filter(|path| path.to_string_lossy().ends_with(ending))
            .collect()
    }

    /// Writes a file below the folder.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bailiwick"));
        // Whatever the developer has set must not send a test to a real server or real data.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("BAILIWICK_"))
        {
            command.env_remove(name);
        }
        // Nor to a developer's secrets.
        command.env("XDG_CONFIG_HOME", self.folder.path());
        command.envs(Some(("BAILIWICK_EMBEDDER", &self.embedder)).filter(|_| !self.embedder.is_empty()));
        command.envs(self.cluster.iter().flat_map(Cluster::variables));
        command.env("BAILIWICK_DATA", self.data()).current_dir(&self.folder).args(arguments);
        command
    }

    /// Whether a command succeeded, its standard output and its standard error.
    pub fn attempt(&self, arguments: &[&str]) -> (bool, String, String) {
        let output = self.command(arguments).output().unwrap();
        (
            output.status.success(),
            String::from_utf8(output.stdout).unwrap().trim_end().into(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        let (succeeded, out, errors) = self.attempt(arguments);
        assert!(succeeded, "{arguments:?}: {errors}");
        out
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// The standard error of a command that must fail.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let (succeeded, out, errors) = self.attempt(arguments);
        assert!(!succeeded, "{arguments:?} succeeded: {out}");
        errors
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Self::start(self.command(&["serve", "--listen", "127.0.0.1:0"]).args(arguments))
    }

    /// Runs a `serve` command until it listens.
    pub fn start(command: &mut Command) -> Server {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut server = Server { url: String::new(), process };
        server.url = line.trim().strip_prefix("listening on ").expect("the server did not start").into();
        server
    }
}

impl Server {
    /// Another program, such as a proxy.
    pub fn other(url: String, process: Child) -> Self {
        Self { url, process }
    }

    /// Sends SIGTERM, and says whether the server has ended well so far; `None` while it runs.
    pub fn ask_to_stop(&mut self) -> Option<bool> {
        let ended = self.ending();
        if ended.is_none() {
            Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap();
        }
        ended
    }

    /// Whether it has ended well; `None` while it runs.
    pub fn ending(&mut self) -> Option<bool> {
        self.process.try_wait().unwrap().map(|status| status.success())
    }

    pub fn wait(&mut self) {
        self.process.wait().unwrap();
    }

    pub fn bearing(&self, token: &str) -> Person {
        let (client, url) = (Client::new(), self.url.clone());
        let transport = move |request: http::Request<Vec<u8>>| {
            let (head, body) = request.into_parts();
            let start = client
                .request(head.method, format!("{url}{}", head.uri))
                .retry(RetryPolicy::none())
                .bytes("application/json", body);
            let response = head
                .headers
                .iter()
                .fold(start, |request, (name, value)| request.header(name.as_str(), value.to_str().unwrap()))
                .send()
                .ok()?;
            let headers = ["x-request-id", "etag", "retry-after", "content-type"]
                .into_iter()
                .filter_map(|name| Some((name, response.header(name)?)));
            let head =
                headers.fold(http::Response::builder(), |head, (name, value)| head.header(name, value));
            head.status(response.status()).body(response.into_body()).ok()
        };
        Person::new(Arc::new(transport), token)
    }
}

/// As `kill -9` does.
impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
