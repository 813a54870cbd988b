//! Telling whether an attempt has left a worker's files as the one before did.

use std::path::{Path, PathBuf};

use st_worktree::Checkout;

use crate::model::Task;
use crate::sys::Digest;

/// A folder with more files than this is not compared.
const MOST_FILES: usize = 20_000;

/// A larger file is known by its size and its time.
const MOST_READ: u64 = 1 << 20;

/// `None` if it cannot be told.
pub(crate) fn files_digest(task: &Task) -> Option<String> {
    if let Some(tree) = task.tree() {
        return Some(tree.work().ok()?.tree.to_string());
    }
    let dir = task.shared_folder()?;
    let (start, files) = match Checkout::discover(dir).ok()? {
        Some(checkout) => {
            let files = checkout
                .uncommitted()
                .ok()?
                .into_iter()
                .map(|it| checkout.root().join(it));
            (
                checkout.head().map(|it| it.to_string()).unwrap_or_default(),
                Vec::from_iter(files),
            )
        }
        None => (String::new(), all_files(dir)?),
    };
    let digest = || {
        files
            .iter()
            .fold(Digest::default().text(&start), |digest, file| {
                add_file(digest, file)
            })
            .finish()
    };
    (files.len() <= MOST_FILES).then(digest)
}

fn all_files(dir: &Path) -> Option<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .take(MOST_FILES + 1);
    entries.map(|it| Some(it.ok()?.into_path())).collect()
}

fn add_file(digest: Digest, file: &Path) -> Digest {
    let content = match file.symlink_metadata() {
        Ok(it) if it.is_file() && it.len() <= MOST_READ => std::fs::read(file)
            .unwrap_or_default()
            .escape_ascii()
            .to_string(),
        Ok(it) if it.is_dir() && !file.join(".git").exists() => String::new(),
        Ok(it) => format!("{} {:?}", it.len(), it.modified()),
        Err(_) => "gone".to_owned(),
    };
    digest.path(file).text(&content)
}
