//! Finding the other names of a file with several hard links, since a write under one name changes them all.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::bounds::{Bounds, Zone};
use crate::sys::Home;

type FileId = (u64, u64);

/// The names of each such file in the guarded trees. One walk finds them all, and the guard adds those that the
/// worker makes, so it walks again only for a file whose links someone else has changed.
#[derive(Default)]
pub(super) struct HardLinks(HashMap<FileId, Names>);

#[derive(Default)]
struct Names {
    /// Some may be gone, or never have come to be.
    paths: Vec<PathBuf>,
    /// How many more links it had at the last walk, in places that are not guarded.
    elsewhere: u64,
}

fn id(file: &Metadata) -> FileId {
    (file.dev(), file.ino())
}

impl HardLinks {
    /// Another name of the file at `path`, which the worker may not change.
    pub(super) fn forbidden(&mut self, bounds: &mut Bounds, path: &Path) -> Option<PathBuf> {
        let file = path.symlink_metadata().ok();
        let file = file.filter(|it| it.is_file() && it.nlink() > 1)?;
        if !self.knows_all_names(path, &file) {
            self.walk(bounds);
            // In an ignored folder, the walk has not met it.
            let names = self.0.entry(id(&file)).or_default();
            names.add(path);
            names.elsewhere = file.nlink().saturating_sub(names.paths.len() as u64);
        }
        let mut names = self.0.get(&id(&file))?.paths.iter();
        let is_forbidden =
            |name: &&PathBuf| matches!(bounds.zone(name, false), Zone::Foreign | Zone::OffLimits);
        names.find(is_forbidden).cloned()
    }

    /// The file at `from` is about to get the name `to`.
    pub(super) fn note_name(&mut self, from: &Path, to: &Path) {
        let Some(file) = from.symlink_metadata().ok().filter(Metadata::is_file) else {
            return;
        };
        let names = self.0.entry(id(&file)).or_default();
        if file.nlink() == 1 {
            *names = Names::default();
        }
        names.add(from);
        names.add(to);
    }

    fn knows_all_names(&mut self, path: &Path, file: &Metadata) -> bool {
        let Some(names) = self.0.get_mut(&id(file)) else {
            return false;
        };
        let is_current =
            |name: &PathBuf| name.symlink_metadata().is_ok_and(|it| id(&it) == id(file));
        names.paths.retain(is_current);
        if names.paths.is_empty() {
            // The number may be another file's by now.
            return false;
        } else if !names.paths.iter().any(|it| it == path) {
            // It is one of those that the walk did not meet, or has been moved since.
            names.elsewhere = names.elsewhere.saturating_sub(1);
            names.add(path);
        }
        names.paths.len() as u64 + names.elsewhere == file.nlink()
    }

    fn walk(&mut self, bounds: &mut Bounds) {
        let (mut found, mut open) = (HashMap::<FileId, Names>::new(), bounds.guarded());
        // Worktrees are checked out afresh, and share no file.
        let worktrees = Home::at(&bounds.home).worktrees();
        open.retain(|tree| *tree == bounds.root || !tree.starts_with(&worktrees));
        while let Some(folder) = open.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    open.extend((bounds.zone(&path, true) != Zone::Free).then_some(path));
                } else if let Some(file) = entry.metadata().ok().filter(|it| it.nlink() > 1) {
                    let names = found.entry(id(&file)).or_default();
                    names.paths.push(path);
                    names.elsewhere = file.nlink().saturating_sub(names.paths.len() as u64);
                }
            }
        }
        self.0.extend(found);
    }
}

impl Names {
    fn add(&mut self, path: &Path) {
        if !self.paths.iter().any(|it| it == path) {
            self.paths.push(path.to_owned());
        }
    }
}
