//! A backup's folder. It holds whatever files are put there, and `manifest.json`, which is written last and has a
//! hash of each. So a folder is either a whole backup or says that it is none.

mod passphrase;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use bailiwick_disk::sync_folder;
use bailiwick_model::{Digest, Error, Name, Result, TenantId, Time};
use bailiwick_seal::{Hasher, Key, Secret};
pub use passphrase::WrappedKey;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: u32 = 1;
const LEDGER_KEY: &[&[u8]] = &[b"backup", b"ledger key"];
const MANIFEST: &str = "manifest.json";
const UNFINISHED: &str = "manifest.unfinished";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Tells a damaged manifest from a wrong key.
    checksum: Digest,
    /// Under the master key, so that a file cannot be swapped along with its hash.
    keyed_hash: Digest,
    contents: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub created_at: Time,
    /// `None` if the master key came from the environment.
    pub master_key: Option<WrappedKey>,
    /// The key that the ledger is sealed with, under the master key.
    #[serde(with = "hex")]
    ledger_key: Vec<u8>,
    /// The tenants whose files are here. `None` names the global corpus.
    pub tenants: BTreeMap<TenantId, Option<Name>>,
    files: BTreeMap<PathBuf, Sum>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Sum {
    bytes: u64,
    blake3: String,
}

impl Sum {
    /// Reads a file, and hands it on to `copy`.
    fn of(path: &Path, copy: &mut dyn Write) -> io::Result<Self> {
        let (mut file, mut hasher, mut buffer) = (File::open(path)?, blake3::Hasher::new(), vec![0; 1 << 18]);
        while let read @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
            copy.write_all(&buffer[..read])?;
        }
        Ok(Self { bytes: hasher.count(), blake3: hasher.finalize().to_string() })
    }
}

fn keyed_hash(contents: &RawValue, master: &Key) -> Digest {
    master.hash(&[b"backup", contents.get().as_bytes()])
}

fn checksum(contents: &RawValue) -> Digest {
    Hasher::default().add(contents.get()).finish()
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::unavailable(format!("{} cannot be used: {error}", path.display()))
}

/// Creates a folder, and those above it, for their owner alone.
pub fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// A backup that is being written. Unless it is finished, it leaves nothing.
pub struct Draft {
    folder: PathBuf,
    is_new: bool,
}

impl Draft {
    /// Refuses a place that is not new or empty.
    pub fn check_place(folder: &Path) -> Result<()> {
        match fs::read_dir(folder).map(|mut entries| entries.next()) {
            Ok(None) => Ok(()),
            Ok(Some(_)) => Err(not_empty(folder)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(failed(folder)(error)),
        }
    }

    pub fn begin(folder: &Path) -> Result<Self> {
        Self::check_place(folder)?;
        let is_new = !folder.exists();
        match create_private(folder).and_then(|()| File::create_new(folder.join(UNFINISHED))) {
            Ok(_) => Ok(Self { folder: folder.into(), is_new }),
            // A rival has just begun.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(not_empty(folder)),
            Err(error) => Err(failed(folder)(error)),
        }
    }

    /// Returns the size of the backup in bytes.
    pub fn finish(
        self,
        (master, ledger_key): (&Key, &Secret),
        master_key: Option<WrappedKey>,
        created_at: Time,
        tenants: BTreeMap<TenantId, Option<Name>>,
    ) -> Result<u64> {
        let mut files = BTreeMap::new();
        self.sum_up(Path::new(""), &mut files).map_err(failed(&self.folder))?;
        let bytes = files.values().map(|sum| sum.bytes).sum();
        let ledger_key = master.wrap(LEDGER_KEY, ledger_key)?;
        let contents =
            serde_json::to_string_pretty(&Contents { created_at, master_key, ledger_key, tenants, files });
        let contents = contents.and_then(RawValue::from_string).map_err(Error::internal)?;
        let manifest = Manifest {
            format: FORMAT,
            checksum: checksum(&contents),
            keyed_hash: keyed_hash(&contents, master),
            contents,
        };
        let write = || {
            let mut file = File::create(self.folder.join(UNFINISHED))?;
            file.write_all(&serde_json::to_vec(&manifest)?)?;
            file.sync_all()?;
            fs::rename(self.folder.join(UNFINISHED), self.folder.join(MANIFEST))?;
            sync_folder(&self.folder)?;
            // The folder above may not be ours to read.
            _ = sync_folder(&self.folder.join(".."));
            Ok(bytes)
        };
        write().map_err(failed(&self.folder))
    }

    /// Also makes all that it finds durable.
    fn sum_up(&self, below: &Path, files: &mut BTreeMap<PathBuf, Sum>) -> io::Result<()> {
        for entry in fs::read_dir(self.folder.join(below))? {
            let entry = entry?;
            let path = below.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                self.sum_up(&path, files)?;
            } else if path != Path::new(UNFINISHED) {
                File::options().append(true).open(entry.path())?.sync_all()?;
                files.insert(path, Sum::of(&entry.path(), &mut io::sink())?);
            }
        }
        sync_folder(&self.folder.join(below))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.folder.join(UNFINISHED).exists() {
            return;
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        if self.is_new {
            _ = fs::remove_dir(&self.folder);
        }
    }
}

fn not_empty(folder: &Path) -> Error {
    Error::conflict(format!("{} is not empty; each backup needs a new or empty folder", folder.display()))
}

/// A finished backup. Nothing here writes to it.
pub struct Backup {
    folder: PathBuf,
    manifest: Manifest,
    pub contents: Contents,
}

impl Backup {
    pub fn open(folder: &Path) -> Result<Self> {
        let json = fs::read(folder.join(MANIFEST)).map_err(|error| match error.kind() {
            _ if folder.join(UNFINISHED).exists() => {
                Error::damaged(format!("the backup in {} was never finished", folder.display()))
            }
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::not_found(format!(
                "{} is not a backup, or is a damaged one: it has no {MANIFEST}",
                folder.display()
            )),
            _ => failed(folder)(error),
        })?;
        let damaged = || damaged(Path::new(MANIFEST), "was changed or cut short");
        let manifest: Manifest = serde_json::from_slice(&json).map_err(|_| damaged())?;
        if manifest.format != FORMAT {
            let format = manifest.format;
            return Err(Error::unavailable(format!(
                "the backup has format {format}, and this release reads {FORMAT}; upgrade Bailiwick"
            )));
        }
        let stays_inside =
            |path: &PathBuf| path.components().all(|part| matches!(part, Component::Normal(_)));
        let contents = serde_json::from_str::<Contents>(manifest.contents.get()).ok().filter(|contents| {
            checksum(&manifest.contents) == manifest.checksum && contents.files.keys().all(stays_inside)
        });
        Ok(Self { folder: folder.into(), contents: contents.ok_or_else(damaged)?, manifest })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether the manifest lists this file.
    pub fn holds(&self, file: &Path) -> bool {
        self.contents.files.contains_key(file)
    }

    /// Whether the manifest is as the holder of this key wrote it.
    pub fn is_sealed_under(&self, master: &Key) -> bool {
        keyed_hash(&self.manifest.contents, master) == self.manifest.keyed_hash
    }

    /// It is the same for all of an install's backups, whatever their master keys.
    pub fn ledger_key(&self, master: &Key) -> Result<Secret> {
        master.unwrap(LEDGER_KEY, self.contents.ledger_key.clone())
    }

    /// Names the first of the wanted files that is not as it was written.
    pub fn verify(&self, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
        self.files(wanted).try_for_each(|(path, sum)| self.read(path, sum, &mut io::sink()))
    }

    /// Copies the wanted files, durably, and checks them again on the way.
    pub fn unpack(&self, wanted: &dyn Fn(&Path) -> bool, folder: &Path) -> Result<()> {
        for (path, sum) in self.files(wanted) {
            let to = folder.join(path);
            let mut copy = to
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| File::create(&to))
                .map_err(failed(&to))?;
            self.read(path, sum, &mut copy)?;
            let mut above = to.ancestors().skip(1).take(path.components().count());
            copy.sync_all().and_then(|()| above.try_for_each(sync_folder)).map_err(failed(&to))?;
        }
        Ok(())
    }

    fn files(&self, wanted: &dyn Fn(&Path) -> bool) -> impl Iterator<Item = (&PathBuf, &Sum)> {
        self.contents.files.iter().filter(move |(path, _)| wanted(path))
    }

    fn read(&self, path: &Path, written: &Sum, copy: &mut dyn Write) -> Result<()> {
        match Sum::of(&self.folder.join(path), copy) {
            Ok(found) if found == *written => Ok(()),
            Ok(found) if found.bytes < written.bytes => Err(damaged(path, "was cut short or replaced")),
            Ok(_) => Err(damaged(path, "was changed or replaced")),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(damaged(path, "is missing")),
            Err(error) => Err(Error::unavailable(format!("{} could not be copied: {error}", path.display()))),
        }
    }
}

fn damaged(file: &Path, how: &str) -> Error {
    Error::damaged(format!("the backup is damaged: {} {how}", file.display()))
}
