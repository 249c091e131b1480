//! What the file system is asked beyond reading and writing.

use std::fs::{self, File, Metadata, TryLockError};
use std::path::Path;
use std::sync::Arc;

use bailiwick_model::Result;

use super::database::Failure;

/// Every process shares this lock on its data directory, so that a restore or a migration can tell that it is alone.
#[derive(Clone)]
pub struct InUse {
    _file: Arc<File>,
}

impl InUse {
    /// Waits for whoever has the folder alone.
    pub fn shared(folder: &Path) -> Result<Self> {
        let file = Self::file(folder)?;
        file.lock_shared().or_fail().map(|()| Self { _file: file.into() })
    }

    /// `None` while any other has the folder open.
    pub fn alone(folder: &Path) -> Result<Option<Self>> {
        let file = Self::file(folder)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file.into() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).or_fail(),
        }
    }

    fn file(folder: &Path) -> Result<File> {
        File::create(folder.join("in-use.lock")).or_fail()
    }
}

/// Of a file system, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub free: u64,
    pub total: u64,
}

impl Space {
    /// `None` where the system does not say.
    #[cfg(unix)]
    pub fn at(folder: &Path) -> Option<Self> {
        let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Some(Self { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
    }

    #[cfg(not(unix))]
    pub fn at(_: &Path) -> Option<Self> {
        None
    }
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    bailiwick_disk::sync_folder(folder).or_fail()
}

#[cfg(unix)]
pub fn inode(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(file)
}

/// Elsewhere, an open file cannot be replaced.
#[cfg(not(unix))]
pub fn inode(_: &Metadata) -> u64 {
    0
}

/// Moves the folder `new` to `place`, and deletes what was there. Where the file system can, that is one step.
pub fn replace_folder(new: &Path, place: &Path) -> Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    let exchanged = {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        renameat_with(CWD, new, CWD, place, RenameFlags::EXCHANGE).is_ok()
    };
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let exchanged = false;
    let old = if exchanged { new.into() } else { new.with_extension("old") };
    if !exchanged {
        if place.exists() {
            fs::rename(place, &old).or_fail()?;
        }
        fs::rename(new, place).or_fail()?;
    }
    place.parent().map_or(Ok(()), sync_folder)?;
    if old.exists() { fs::remove_dir_all(old).or_fail() } else { Ok(()) }
}
