use std::fs;
use std::path::{Path, PathBuf};

/// At any depth.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    walk.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in files_in(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}
