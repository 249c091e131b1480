//! From a file to the text that is indexed.

use std::fs;
use std::path::Path;

use bailiwick_model::Limits;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// A file with no extension is tried as text too.
const TEXT_EXTENSIONS: [&str; 8] = ["", "txt", "text", "md", "markdown", "mdx", "rst", "adoc"];
const CREDENTIAL_EXTENSIONS: [&str; 10] =
    ["env", "pem", "key", "ppk", "p8", "p12", "pfx", "jks", "keystore", "kdbx"];
const CREDENTIAL_NAMES: [&str; 13] = [
    ".env",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".npmrc",
    ".pypirc",
    ".htpasswd",
    ".git-credentials",
    "credentials",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];

pub enum LeftOut {
    /// On purpose.
    Skipped(String),
    Failed(String),
}

pub fn read(file: &Path) -> Result<String, LeftOut> {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if CREDENTIAL_EXTENSIONS.contains(&&*extension)
        || CREDENTIAL_NAMES.contains(&&*name)
        || name.starts_with(".env.")
    {
        return Err(LeftOut::Skipped("it looks like a credential".into()));
    }
    if !TEXT_EXTENSIONS.contains(&&*extension) {
        return Err(LeftOut::Skipped("only text and Markdown files are read".into()));
    }
    let failed = |error: std::io::Error| LeftOut::Failed(error.to_string());
    let (length, limit) = (fs::metadata(file).map_err(failed)?.len(), Limits::default().request_bytes);
    if length > limit as u64 {
        return Err(LeftOut::Failed(format!("{length} bytes is over the limit of {limit}")));
    }
    let decoded = decode(&fs::read(file).map_err(failed)?);
    // A saved terminal session has colour codes, which would stick to the words beside them.
    match console::strip_ansi_codes(&decoded) {
        text if text.contains('\0') && extension.is_empty() => Err(LeftOut::Skipped("it is not text".into())),
        text if text.contains('\0') => Err(LeftOut::Failed(
            "it is not text, or is UTF-16 without a byte order mark; save it as UTF-8".into(),
        )),
        text if text.trim().is_empty() => Err(LeftOut::Skipped("it is empty".into())),
        text if holds_private_key(&text) => Err(LeftOut::Skipped("it holds a private key".into())),
        text => Ok(text.into_owned()),
    }
}

/// Text in whatever encoding it was saved in, with Unix line ends.
pub fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

fn holds_private_key(text: &str) -> bool {
    let labels = text.split("-----BEGIN ").skip(1).filter_map(|rest| rest.split_once("-----"));
    text.starts_with("PuTTY-User-Key-File")
        || labels.into_iter().any(|(label, _)| label.len() < 40 && label.contains("PRIVATE KEY"))
}
