//! The repositories inside a removed worktree. A commit cannot hold them, so they are copied to a folder beside
//! the worktree's item in the trash.

use std::fs;
use std::path::{Path, PathBuf};

use super::Depth;
use super::submodules::forget_working_tree;
use crate::error::Context;
use crate::index::PrivateIndex;
use crate::registry::Entry;
use crate::{Checkout, Error, Result, disk, os};

/// The repositories of one worktree that have work of their own.
#[derive(Default)]
pub(crate) struct SavedRepositories {
    /// Relative to the worktree.
    pub(crate) folders: Vec<PathBuf>,
    /// Submodules that have no folder, relative to the git folder's `modules`.
    stored: Vec<PathBuf>,
}

impl SavedRepositories {
    /// Without an `index`, the worktree's folder is gone.
    pub(crate) fn find(entry: &Entry, index: Option<&PrivateIndex<'_>>) -> Result<Self> {
        let folders = index.map(|index| entry.nested_folders(index, Depth::Everything(&[])));
        let folders = folders.transpose()?.unwrap_or_default();
        if folders.iter().any(|it| it == Path::new(".git")) {
            // It could not come back, since the link to the project has that name.
            return Err(Error::NestedWork {
                paths: vec![".git".into()],
            });
        }
        let mut stored = entry.stored_submodule_work(&[])?;
        stored.retain(|name| !folders.contains(name));
        Ok(Self { folders, stored })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.stored.is_empty()
    }

    /// Where those of the items named `name` lie, each in a folder with the item's number.
    pub(crate) fn place(checkout: &Checkout, name: &str) -> PathBuf {
        checkout.repository_dir().join("st/trash").join(name)
    }

    pub(crate) fn save(&self, entry: &Entry, item: &Path) -> Result<()> {
        let modules = entry.git_dir.join("modules");
        for (list, paths, top) in [
            ("folders", &self.folders, &entry.path),
            ("stored", &self.stored, &modules),
        ] {
            for path in paths {
                copy_whole(&top.join(path), &item.join(list).join(path), &modules)?;
            }
            if !paths.is_empty() {
                let names = Vec::from_iter(paths.iter().map(|path| os::bytes_of(path)));
                disk::replace(&item.join(list).with_extension("list"), &names.join(&0))?;
            }
        }
        Ok(())
    }

    /// Puts back the submodules that had no folder. They get one when submodules are checked out.
    pub(crate) fn restore_stored(item: &Path, entry: &Entry) -> Result<()> {
        restore(&item.join("stored"), &entry.git_dir.join("modules"))
    }

    pub(crate) fn restore_folders(item: &Path, entry: &Entry) -> Result<()> {
        restore(&item.join("folders"), &entry.path)
    }
}

fn restore(saved: &Path, top: &Path) -> Result<()> {
    let list = fs::read(saved.with_extension("list")).unwrap_or_default();
    crate::git::fields(&list)
        .map(os::path_from)
        .try_for_each(|path| {
            disk::remove(&top.join(&path))?;
            copy_whole(&saved.join(&path), &top.join(&path), saved)
        })
}

/// Copies a folder. A `.git` file that leads into `modules` becomes the git folder itself, so the copy needs
/// nothing outside it.
fn copy_whole(from: &Path, to: &Path, modules: &Path) -> Result<()> {
    fs::create_dir_all(to).at("create", to)?;
    for name in disk::children(from, "".as_ref())? {
        let (from, to) = (from.join(&name), to.join(&name));
        let kind = from.symlink_metadata().at("read", &from)?.file_type();
        let linked = (name == Path::new(".git") && kind.is_file()).then(|| {
            gix_discover::path::from_gitdir_file(&from)
                .ok()?
                .canonicalize()
                .ok()
        });
        if let Some(git_dir) = linked.flatten().filter(|it| it.starts_with(modules)) {
            copy_whole(&git_dir, &to, modules)?;
            forget_working_tree(&to);
        } else if kind.is_dir() {
            copy_whole(&from, &to, modules)?;
        } else if kind.is_file() || kind.is_symlink() {
            disk::copy(&from, &to)?;
        }
    }
    Ok(())
}
