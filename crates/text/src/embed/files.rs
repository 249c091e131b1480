//! Finds, downloads and verifies the local models' files.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};
use bailiwick_bert::Tokenizer;
use bailiwick_outbound::Client;
use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};

use super::{EmbedError, EmbedderOptions};

/// The cache's folder for all of these files, named after the embedder that they go with.
const FOLDER: &str = "all-MiniLM-L6-v2-751bff37182d";
const EMBEDDER: &str = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
const HUB: &str = "https://huggingface.co";

pub(super) struct Pinned {
    name: &'static str,
    repository: &'static str,
    path_in_repository: &'static str,
    bytes: usize,
    sha256: &'static str,
}

const INT8: Pinned = Pinned {
    name: "model_quantized.onnx",
    repository: EMBEDDER,
    path_in_repository: "onnx/model_quantized.onnx",
    bytes: 22_972_370,
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};

const FP32: Pinned = Pinned {
    name: "model.onnx",
    repository: EMBEDDER,
    path_in_repository: "onnx/model.onnx",
    bytes: 90_387_606,
    sha256: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
};

pub(super) const TOKENIZER: Pinned = Pinned {
    name: "tokenizer.json",
    repository: EMBEDDER,
    path_in_repository: "tokenizer.json",
    bytes: 711_661,
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
};

pub(super) const RERANKER: Pinned = Pinned {
    name: "ms-marco-MiniLM-L6-v2.safetensors",
    repository: "cross-encoder/ms-marco-MiniLM-L6-v2/resolve/main",
    path_in_repository: "model.safetensors",
    bytes: 90_870_598,
    sha256: "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
};

/// One of the files that the local embedder can run.
pub(super) struct Weights {
    pub name: &'static str,
    pub file: Pinned,
}

/// The first is the default: it is much faster, and ranks as well.
pub(super) static WEIGHTS: [Weights; 2] =
    [Weights { name: "all-MiniLM-L6-v2-int8", file: INT8 }, Weights { name: "all-MiniLM-L6-v2", file: FP32 }];

impl Weights {
    pub fn fingerprint(&self) -> String {
        format!("local:{}@{}", self.name, &self.file.sha256[..12])
    }
}

/// The name of the local model that has this fingerprint.
pub fn local_model(fingerprint: &str) -> Option<&'static str> {
    WEIGHTS.iter().find(|weights| weights.fingerprint() == fingerprint).map(|weights| weights.name)
}

impl Pinned {
    fn url(&self, hub: &str) -> String {
        format!("{}/{}/{}", hub.trim_end_matches('/'), self.repository, self.path_in_repository)
    }

    fn matches(&self, bytes: &[u8]) -> bool {
        hex::encode(digest(&SHA256, bytes)) == self.sha256
    }
}

pub(super) enum ModelFiles {
    /// The operator's own copy, which is never written to.
    Folder(PathBuf),
    Cache {
        folder: PathBuf,
        hub: String,
        offline: bool,
    },
    Nowhere,
}

impl ModelFiles {
    pub fn new(options: &EmbedderOptions) -> Self {
        if let Some(folder) = &options.model_dir {
            return Self::Folder(folder.clone());
        }
        let user_cache = || Some(choose_native_strategy().ok()?.cache_dir().join("bailiwick").join("models"));
        let Some(cache) = options.cache_dir.clone().or_else(user_cache) else { return Self::Nowhere };
        let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_ascii_lowercase();
        Self::Cache {
            folder: cache.join(FOLDER),
            hub: env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty()).unwrap_or_else(|| HUB.into()),
            offline: matches!(offline.as_str(), "1" | "on" | "true" | "yes"),
        }
    }

    pub fn needs_download(&self, file: &Pinned) -> bool {
        matches!(self, Self::Cache { folder, offline: false, .. } if !folder.join(file.name).is_file())
    }

    pub fn tokenizer(&self) -> Result<Tokenizer, EmbedError> {
        self.load(&TOKENIZER, Tokenizer::from_json)
    }

    pub fn load<T>(&self, file: &Pinned, parse: fn(&[u8]) -> Option<T>) -> Result<T, EmbedError> {
        parse(&self.read(file)?)
            .ok_or_else(|| EmbedError::inference(format!("{} lacks some part", file.name)))
    }

    /// The file's bytes, checked on every load: the fingerprint vouches for them.
    fn read(&self, file: &Pinned) -> Result<Vec<u8>, EmbedError> {
        match self {
            Self::Folder(folder) => {
                let nested = folder.join(file.path_in_repository);
                read_checked(&if nested.is_file() { nested } else { folder.join(file.name) }, file)
            }
            Self::Cache { folder, hub, offline } => {
                let path = folder.join(file.name);
                match read_checked(&path, file) {
                    Err(_) if !offline => download(folder, hub, file),
                    Err(_) if !path.exists() => Err(EmbedError::Offline { path }),
                    outcome => outcome,
                }
            }
            Self::Nowhere => Err(EmbedError::Config(
                "this user has no cache folder for the model; name a cache folder or a model folder".into(),
            )),
        }
    }
}

fn file_error(path: &Path) -> impl FnOnce(io::Error) -> EmbedError {
    move |cause| EmbedError::File { path: path.to_owned(), cause }
}

fn read_checked(path: &Path, file: &Pinned) -> Result<Vec<u8>, EmbedError> {
    let bytes = fs::read(path).map_err(file_error(path))?;
    if !file.matches(&bytes) {
        return Err(EmbedError::WrongFile { path: path.to_owned(), url: file.url(HUB) });
    }
    Ok(bytes)
}

/// The lock spares a second process the download; the rename keeps half a file from ever being seen.
fn download(folder: &Path, hub: &str, file: &Pinned) -> Result<Vec<u8>, EmbedError> {
    fs::create_dir_all(folder).map_err(file_error(folder))?;
    let [path, lock_path, part] =
        ["", ".lock", ".part"].map(|suffix| folder.join(format!("{}{suffix}", file.name)));
    let lock = File::create(&lock_path).map_err(file_error(&lock_path))?;
    lock.lock().map_err(file_error(&lock_path))?;
    if let Ok(bytes) = read_checked(&path, file) {
        return Ok(bytes);
    }

    let failed = |reason: String| EmbedError::Download { file: file.name, reason };
    let mut bytes = Vec::with_capacity(file.bytes);
    let request = Client::new().get(file.url(hub)).max_response_bytes(file.bytes as u64);
    request
        .download()
        .and_then(|body| body.write_to(&mut bytes))
        .map_err(|error| failed(error.to_string()))?;
    if !file.matches(&bytes) {
        return Err(failed("what arrived does not have the expected SHA-256".into()));
    }

    let save = || {
        let mut out = File::create(&part)?;
        out.write_all(&bytes)?;
        out.sync_all()?;
        fs::rename(&part, &path)
    };
    save().map_err(file_error(&path)).inspect_err(|_| drop(fs::remove_file(&part)))?;
    Ok(bytes)
}
