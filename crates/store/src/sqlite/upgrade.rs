//! Bringing a data directory to a later format. Each database takes its steps in one transaction and notes its own
//! format, so an upgrade that was killed goes on with the files that are left.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bailiwick_model::{Code, Error, Result};
use rusqlite::OpenFlags;

use super::database::{Failure, connect_any, file_name};
use super::disk::{InUse, sync_folder};
use super::files::copy_database;
use super::{SYSTEM, Sqlite, TENANTS, TenantFiles};
use crate::format::{Step, admit, format_after, later_format, remaining};

/// An upgrade holds it from before it waits for the others, which is how they learn of it.
const LOCK: &str = "upgrade.lock";
/// There from the end of the backup to the end of the upgrade. It lies among the tenants, so that it goes when a
/// backup takes their place.
const UNDER_WAY: &str = "upgrading";
/// In a copy that is not whole yet.
const UNFINISHED: &str = "unfinished";
/// Longer than a server takes to notice and to stop.
const PATIENCE: Duration = Duration::from_secs(90);

/// Refuses a data directory that is not wholly of this release's format, and changes nothing in it.
pub fn check_format(folder: &Path) -> Result<()> {
    // One that is new, or cannot be read, is for whoever opens it to judge.
    let format = Sqlite::exists_in(folder).then(|| format_of(folder).ok()).flatten();
    format.filter(|format| *format > 0).map_or(Ok(()), admit)?;
    if marker(folder).exists() {
        return Err(Error::unavailable("an upgrade was cut short; run `bailiwick upgrade` again"));
    }
    Ok(())
}

pub(super) fn check_no_upgrade_waits(folder: &Path) -> Result<()> {
    match File::open(folder.join(LOCK)).map(|file| file.try_lock_shared()) {
        Ok(Err(TryLockError::WouldBlock)) => Err(later_format()),
        _ => Ok(()),
    }
}

/// Has the servers stop, copies the data to `backup`, and takes the steps.
pub fn upgrade(folder: &Path, backup: Option<&Path>, steps: &[Step]) -> Result<()> {
    let is_due = || match format_of(folder)? {
        format if format > format_after(steps) => Err(later_format()),
        format => Ok(!remaining(steps, format).is_empty() || marker(folder).exists()),
    };
    // Nobody is stopped for nothing, nor for an upgrade that cannot begin.
    if !is_due()? {
        return Ok(());
    }
    let needs_copy = || match (marker(folder).exists(), backup) {
        (true, _) => Ok(None),
        (false, Some(backup)) => check_place(backup).map(|()| Some(backup)),
        (false, None) => Err(Error::invalid("an upgrade backs up first; name a new folder with --backup")),
    };
    needs_copy()?;
    let lock = File::create(folder.join(LOCK)).or_fail()?;
    lock.lock().or_fail()?;
    if !is_due()? {
        return Ok(());
    }
    let _alone = wait_until_alone(folder)?;
    if let Some(backup) = needs_copy()? {
        copy(folder, backup)?;
        File::create(marker(folder)).or_fail()?;
        sync_folder(&folder.join(TENANTS))?;
    }
    if let Some(backup) = backup.filter(|backup| backup.join(UNFINISHED).exists()) {
        fs::remove_file(backup.join(UNFINISHED)).or_fail()?;
    }
    take_steps(folder, steps)?;
    fs::remove_file(marker(folder)).or_fail()?;
    sync_folder(&folder.join(TENANTS))
}

/// For a folder that nothing has open. `system.db` comes last, so its format is that of the whole.
pub fn take_steps(folder: &Path, steps: &[Step]) -> Result<()> {
    if remaining(steps, format_of(folder)?).is_empty() {
        return Ok(());
    }
    for tenant in within(&folder.join(TENANTS))?.iter().filter(|path| path.is_dir()) {
        for file in within(tenant)?.iter().filter(|file| file.extension().is_some_and(|end| end == "db")) {
            match take_steps_in(file, steps) {
                // A damaged tenant must not keep the others from being served. It is mended by a restore.
                Err(error) if error.code == Code::Damaged => tracing::warn!(%error, "a file was passed over"),
                outcome => outcome?,
            }
        }
    }
    take_steps_in(&folder.join(SYSTEM.file), steps)
}

fn take_steps_in(file: &Path, steps: &[Step]) -> Result<()> {
    let ((db, format), name) = (connect_any(file, OpenFlags::empty())?, file_name(file));
    let left = remaining(steps, format);
    if left.is_empty() {
        return Ok(());
    }
    let own = left.iter().flat_map(|step| step.sqlite).filter(|(file, _)| *file == name);
    let (sql, to) = (Vec::from_iter(own.map(|(_, sql)| *sql)).join(";"), format_after(steps));
    match db.execute_batch(&format!("BEGIN IMMEDIATE; {sql}; PRAGMA user_version = {to}; COMMIT;")) {
        // A step that is wrong must not pass for a file that is damaged.
        Err(error) if error.sqlite_error().is_none() => {
            Err(Error::internal(format!("{name} could not be upgraded: {error}")))
        }
        outcome => outcome.or_fail(),
    }
}

fn marker(folder: &Path) -> PathBuf {
    folder.join(TENANTS).join(UNDER_WAY)
}

fn format_of(folder: &Path) -> Result<u32> {
    connect_any(&folder.join(SYSTEM.file), OpenFlags::empty()).map(|(_, format)| format)
}

fn within(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).or_fail()?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>().or_fail()?;
    paths.sort();
    Ok(paths)
}

fn wait_until_alone(folder: &Path) -> Result<InUse> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(alone) = InUse::alone(folder)? {
            return Ok(alone);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Err(Error::conflict(
        "a command still uses the data directory; nothing was changed, so stop it and try again",
    ))
}

fn check_place(backup: &Path) -> Result<()> {
    if backup.exists() && !backup.join(UNFINISHED).exists() && !within(backup)?.is_empty() {
        return Err(Error::conflict(format!(
            "{} is not empty; the backup needs a new folder",
            backup.display()
        )));
    }
    Ok(())
}

/// Byte for byte, since this release need not be able to read the tenants. The master key and the ledger stay out.
fn copy(folder: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).and_then(|()| File::create(to.join(UNFINISHED))).or_fail()?;
    fs::metadata(folder).and_then(|original| fs::set_permissions(to, original.permissions())).or_fail()?;
    for path in within(&folder.join(TENANTS))? {
        if let Ok(tenant) = file_name(&path).parse() {
            TenantFiles::of(folder, tenant).copy_unread_to(&TenantFiles::of(to, tenant))?;
        }
    }
    copy_database(&folder.join(SYSTEM.file), &to.join(SYSTEM.file))?;
    [&to.join(TENANTS), to].into_iter().try_for_each(sync_folder)
}
