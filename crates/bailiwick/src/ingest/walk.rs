//! Finding the files under a path, and what is passed over on the way.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::LeftOut;

#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    pub left_out: Vec<(PathBuf, LeftOut)>,
}

pub fn files(root: &Path) -> Found {
    let (mut found, mut folders, mut visited) = (Found::default(), Vec::new(), HashSet::new());
    // A .gitignore counts outside a repository too: it marks the same files in a copied folder.
    for entry in
        WalkBuilder::new(root).require_git(false).git_global(false).sort_by_file_name(Ord::cmp).build()
    {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                found.left_out.push((root.into(), LeftOut::Failed(error.to_string())));
                continue;
            }
        };
        let path = entry.path().to_owned();
        visited.insert(path.clone());
        match entry.file_type() {
            Some(kind) if kind.is_dir() => folders.push(path),
            Some(kind) if kind.is_file() => found.files.push(path),
            Some(kind) if kind.is_symlink() => {
                found.left_out.push((path, LeftOut::Skipped("a symbolic link".into())))
            }
            _ => found.left_out.push((path, LeftOut::Skipped("not an ordinary file".into()))),
        }
    }
    // The walker does not say what it passed over, so that is whatever else the folders hold.
    let mut passed_over: Vec<_> = folders
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(|entry| !visited.contains(&entry.path()))
        .collect();
    passed_over.sort_by_key(fs::DirEntry::path);
    found.left_out.extend(passed_over.iter().map(|entry| {
        let why = if entry.file_name().as_encoded_bytes().starts_with(b".") {
            "hidden"
        } else {
            "named in .gitignore or .ignore"
        };
        (entry.path(), LeftOut::Skipped(why.into()))
    }));
    found
}
