//! Making a file's name last through a power cut.

use std::fs::File;
use std::io::Result;
use std::path::Path;

/// A new name in a folder lasts only after this. Other systems than Unix cannot open a folder.
pub fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// For a file that was just created or renamed.
pub fn sync_name(file: &Path) -> Result<()> {
    file.parent().map_or(Ok(()), sync_folder)
}
