//! Where a database is, and how to reach it safely.

use std::sync::Arc;

use bailiwick_model::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

/// A `postgres://` URL. It holds a password, so no error quotes it.
#[derive(Clone)]
pub struct Address {
    url: String,
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    source: Option<Source>,
}

type Source = Arc<dyn Fn() -> Result<String> + Send + Sync>;

impl Address {
    /// Beyond this machine, TLS is required unless `sslmode=disable` says otherwise. Wherever TLS is used, the
    /// certificate and its name are verified: against `sslrootcert`, or else the system's roots.
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::invalid("a database's URL must begin with postgres://"));
        }
        let (front, query) = url.split_once('?').unwrap_or((url, ""));
        // The library knows neither of these as libpq does.
        let (ours, theirs): (Vec<_>, Vec<_>) = query
            .split('&')
            .partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let setting = |name| ours.iter().rev().find_map(|pair| pair.strip_prefix(name));
        let mut config: Config = format!("{front}?{}", theirs.join("&")).parse().map_err(|error| {
            Error::invalid(format!("the database's URL is not valid: {}", super::failure::cause(&error)))
        })?;
        let roots = setting("sslrootcert=");
        let is_encrypted = match setting("sslmode=") {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => roots.is_some() || !is_local(&config),
            Some(_) => return Err(Error::invalid("sslmode: must be disable, require or verify-full")),
        };
        config.ssl_mode(if is_encrypted { SslMode::Require } else { SslMode::Disable });
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if config.get_application_name().is_none() {
            config.application_name("bailiwick");
        }
        let roots = if is_encrypted { read_roots(roots)? } else { RootCertStore::empty() };
        let tls =
            ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .map_err(Error::internal)?
                .with_root_certificates(roots)
                .with_no_client_auth();
        Ok(Self { url: url.into(), config, tls: MakeRustlsConnect::new(tls), source: None })
    }

    /// `source` gives the URL as it is now. It is asked when the database refuses this one.
    #[must_use]
    pub fn kept_at(self, source: Option<Source>) -> Self {
        Self { source, ..self }
    }

    pub(super) fn look_up(&self) -> Result<Option<Self>> {
        let url =
            self.source.as_ref().map(|source| source()).transpose()?.filter(|url| url.trim() != self.url);
        url.map(|url| Ok(Self::parse(&url)?.kept_at(self.source.clone()))).transpose()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL of the same server for another login.
    pub(super) fn url_for(&self, role: &str, password: Option<&str>, database: &str) -> String {
        let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%5F", "_");
        let (front, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let (scheme, rest) = front.split_once("://").unwrap_or_default();
        let hosts = rest.rsplit('@').next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
        let is_kept =
            |pair: &&str| !matches!(pair.split('=').next(), Some("" | "user" | "password" | "dbname"));
        let query = query.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
        format!(
            "{scheme}://{}{}@{hosts}/{}{}{query}",
            escaped(role),
            password.map(|password| format!(":{}", escaped(password))).unwrap_or_default(),
            escaped(database),
            if query.is_empty() { "" } else { "?" },
        )
    }
}

fn is_local(config: &Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback())
}

fn read_roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file.filter(|file| *file != "system") {
        None => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(&*percent_decode_str(file).decode_utf8_lossy())
            .and_then(Iterator::collect)
            .map_err(|error| Error::invalid(format!("sslrootcert: cannot be read ({error})")))?,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(Error::invalid("sslrootcert: no certificate was found to verify the database by")),
        _ => Ok(roots),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_by_default() {
        let is_clear = |rest: &str| {
            Address::parse(&format!("postgres://u@{rest}"))
                .is_ok_and(|address| address.config.get_ssl_mode() == SslMode::Disable)
        };
        for clear in
            ["localhost/d", "127.0.0.1:1/d", "[::1]/d", "/d?host=/run/pg", "db.test/d?sslmode=disable"]
        {
            assert!(is_clear(clear), "{clear}");
        }
        for other in [
            "db.test/d",
            "db.test/d?sslmode=prefer",
            "localhost,db.test/d",
            "localhost/d?hostaddr=192.0.2.1",
            "localhost/d?sslmode=require",
        ] {
            assert!(!is_clear(other), "{other}");
        }
    }

    #[test]
    fn another_login_keeps_the_server_and_drops_the_password() {
        let owner =
            Address::parse("postgresql://owner:p%40ss@localhost:7/a?password=x&connect_timeout=3").unwrap();
        assert_eq!(
            owner.url_for("a b_runtime", Some("q"), "a/b"),
            "postgresql://a%20b_runtime:q@localhost:7/a%2Fb?connect_timeout=3"
        );
        assert!(!Address::parse("postgres://u:hunter2@h:port/d").err().unwrap().message.contains("hunter2"));
    }
}
