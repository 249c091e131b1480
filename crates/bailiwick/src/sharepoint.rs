//! `sharepoint`: keeps a dataset level with SharePoint libraries and OneDrives.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bailiwick_config::{Graph, SecretSource, secure_origin, secure_url};
use bailiwick_model::api::{
    ConnectorStatus, KeptDocument, KeyedAccess, RecordView, SyncReport, Upload, Uploaded, WrittenDocument,
};
use bailiwick_model::{Error, Name, RecordId, Role, SystemClock};
use bailiwick_sharepoint::{
    Application, Credential, Destination, File, Microsoft, Report, Settings, SharePoint, Source, StateFile,
};
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use humantime::parse_duration;
use serde_json::json;
use url::Url;

use crate::args::Options;
use crate::by_key::Restrictions;
use crate::client::{Client, Local, Method, segment};
use crate::output::{answer, count, printable};

const LONGEST_ROUND: Duration = Duration::from_secs(60);

#[derive(Args)]
#[command(group(ArgGroup::new("sources").required(true).multiple(true)))]
pub struct Arguments {
    /// A site, all of whose document libraries are synced
    #[arg(long = "site", value_name = "URL", group = "sources", value_parser = |text: &str| secure_url(text, "site"))]
    sites: Vec<Url>,
    /// A user's OneDrive, by id or sign-in name
    #[arg(long = "onedrive", value_name = "USER", group = "sources", value_parser = NonEmptyStringValueParser::new())]
    onedrives: Vec<String>,
    /// One library, by its drive's id
    #[arg(long = "drive", value_name = "ID", group = "sources", value_parser = NonEmptyStringValueParser::new())]
    drives: Vec<String>,
    /// The Entra tenant's id or domain
    #[arg(long, value_name = "ID", value_parser = plain_name)]
    directory: Name,
    /// The id of the registered application
    #[arg(long, value_name = "ID")]
    client_id: Name,
    /// A PEM file with the application's certificate and key. Without it, the client secret in
    /// BAILIWICK_SHAREPOINT_SECRET is used, with which SharePoint lists no site group
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Where the cursor is kept between runs
    #[arg(long, value_name = "FILE")]
    state: PathBuf,
    /// What admins see this connector as
    #[arg(long, default_value = "sharepoint", value_parser = plain_name)]
    name: Name,
    /// A dataset for this connector alone [default: its name]
    #[arg(long)]
    dataset: Option<Name>,
    /// Keep running, with this pause between runs
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    every: Option<Duration>,
    /// Nobody reads the documents once their access has not been confirmed for this long
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_duration)]
    lapse_after: Duration,
    /// Read permissions again, and retry the files that were refused, after this long
    #[arg(long, value_name = "DURATION", default_value = "7days", value_parser = parse_duration)]
    recheck_after: Duration,
    /// Delete the documents of libraries that are no longer named, rather than only closing them
    #[arg(long)]
    prune: bool,
    /// For a national cloud
    #[arg(long, value_name = "URL", requires = "login_url", value_parser = |text: &str| secure_origin(text, "url"))]
    graph_url: Option<Url>,
    #[arg(long, value_name = "URL", requires = "graph_url", value_parser = |text: &str| secure_origin(text, "url"))]
    login_url: Option<Url>,
}

/// It becomes one segment of a key or of a path.
fn plain_name(text: &str) -> Result<Name> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    ensure!(
        text.chars().all(is_plain) && !text.starts_with('.'),
        "expected letters, digits, dots and dashes"
    );
    Ok(text.parse()?)
}

impl Arguments {
    fn settings(&self) -> Result<Settings> {
        let lapse = self.lapse_after.as_secs().try_into().ok().and_then(NonZeroU32::new);
        if self.every.is_some_and(|every| every >= self.lapse_after) {
            bail!("--every must be shorter than --lapse-after, or access would lapse between runs");
        }
        let sources = self.sites.iter().cloned().map(Source::Site);
        let sources = sources.chain(self.onedrives.iter().cloned().map(Source::OneDrive));
        Ok(Settings {
            name: self.name.clone(),
            dataset: self.dataset.as_ref().unwrap_or(&self.name).clone(),
            sources: sources.chain(self.drives.iter().cloned().map(Source::Drive)).collect(),
            lapse_after_seconds: lapse.context("--lapse-after must be from a second to a hundred years")?,
            recheck_after: self.recheck_after,
            round: self.every.map_or(LONGEST_ROUND, |every| every.min(LONGEST_ROUND)),
            prune: self.prune,
        })
    }

    fn credential(&self) -> Result<Credential> {
        if let Some(file) = &self.certificate {
            return Ok(Credential::Certificate(file.clone()));
        }
        let secret = SecretSource::Variable(bailiwick_settings::SHAREPOINT_SECRET.into());
        secret.read().context("the application needs --certificate or a secret")?;
        Ok(Credential::Secret(secret))
    }

    fn microsoft(&self, credential: Credential) -> Result<Microsoft> {
        let url = |given: &Option<Url>, usual| given.clone().map_or_else(|| Url::parse(usual), Ok);
        let login_url = url(&self.login_url, Graph::GLOBAL_LOGIN_URL)?;
        Ok(Microsoft {
            directory: self.directory.to_string(),
            application: Application::new(self.client_id.to_string(), credential, login_url),
            graph_url: url(&self.graph_url, Graph::GLOBAL_URL)?,
        })
    }
}

pub fn run(options: &Options, arguments: &Arguments) -> Result<()> {
    // Its layers may hold the secret.
    options.settings()?;
    let (settings, credential) = (arguments.settings()?, arguments.credential()?);
    let state = StateFile::lock(&arguments.state, credential.clone())?;
    let client = Client::connect(options, Local::With(Role::Curator))?.with_embedder()?;
    let server = Server { client, name: settings.name.clone(), dataset: settings.dataset.clone() };
    let sharepoint =
        SharePoint::new(settings, arguments.microsoft(credential)?, state, Arc::new(SystemClock));
    loop {
        let outcome = sharepoint.sync(&server).map_err(Into::into).and_then(|report| show(options, &report));
        let Some(pause) = arguments.every else { return outcome };
        if let Err(error) = outcome {
            eprintln!("error: {}", printable(&format!("{error:#}")));
        }
        std::thread::sleep(pause);
    }
}

fn show(options: &Options, report: &Report) -> Result<()> {
    let Report { files, stored, renamed, repermissioned, deleted, left_out, failed, notes } = report;
    notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
    for (verb, omissions) in [("left out", left_out), ("failed", failed)] {
        omissions
            .iter()
            .for_each(|one| eprintln!("{}", printable(&format!("{verb} {}: {}", one.source, one.reason))));
    }
    answer(options, report, |_| {
        let files = count(*files, "file");
        format!(
            "{files}: {stored} stored, {renamed} renamed, {repermissioned} given other readers; {deleted} deleted."
        )
    })?;
    ensure!(failed.is_empty(), "{} could not be synced", count(failed.len(), "source"));
    ensure!(left_out.is_empty(), "{} left out", count(left_out.len(), "file"));
    Ok(())
}

struct Server {
    client: Client,
    name: Name,
    dataset: Name,
}

/// The API's own refusal, if that is what it is.
fn refusal(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|other| Error::unavailable(format!("{other:#}")))
}

impl Destination for Server {
    fn takes(&self, name: &str) -> bool {
        bailiwick_extract::check_name(name).is_ok()
    }

    fn documents(&self, key_prefix: &str) -> Result<Vec<KeptDocument>, Error> {
        self.client.kept_documents(&self.dataset, key_prefix).map_err(refusal)
    }

    fn set_access(&self, documents: Vec<KeyedAccess>) -> Result<(), Error> {
        self.client.set_access(&self.dataset, documents, Restrictions::Keep).map(drop).map_err(refusal)
    }

    fn delete(&self, keys: Vec<String>) -> Result<(), Error> {
        self.client.delete_documents(&self.dataset, keys).map_err(refusal)
    }

    fn upload(&self, file: &File, is_new: bool, bytes: &[u8]) -> Result<WrittenDocument, Error> {
        let File { key, name, uri, revision } = file.clone();
        let upload = Upload {
            key,
            name: Some(name),
            dataset: Some(self.dataset.clone()),
            uri: Some(uri),
            revision: Some(revision),
            access: is_new.then(|| "{}".into()),
            ..Upload::default()
        };
        let path = format!("/v1/files?{}", serde_urlencoded::to_string(upload).map_err(Error::internal)?);
        self.client.exchange(Method::POST, &path, bytes).map(|done: Uploaded| done.document).map_err(refusal)
    }

    fn rename(&self, id: RecordId, file: &File) -> Result<(), Error> {
        let patch = json!({"title": file.name, "uri": file.uri});
        self.client
            .send::<RecordView>(Method::PATCH, &format!("/v1/documents/{id}"), &patch)
            .map(drop)
            .map_err(refusal)
    }

    fn report(&self, report: &SyncReport) -> Result<(), Error> {
        let path = format!("/v1/connectors/{}", segment(&self.name));
        self.client.send::<ConnectorStatus>(Method::PUT, &path, report).map(drop).map_err(refusal)
    }
}
