//! File modes. Git knows only whether a file is executable, and a private one has to stay private.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::obstacles::Edit;
use crate::{Result, Worktree, disk, git, os};

/// The modes of those files whose mode differs from what a checkout would give them.
#[derive(Default)]
pub(crate) struct Modes(HashMap<PathBuf, u32>);

const FILE: &str = "st-modes";

fn mode_at(path: &Path) -> Option<u32> {
    os::mode(&path.symlink_metadata().ok()?)
}

/// Whether a checkout could give a file this mode. The mode of a folder that git made reveals the
/// umask.
pub(crate) fn is_usual(mode: u32, folder_mode: u32) -> bool {
    mode == folder_mode & 0o777 || mode == folder_mode & 0o666
}

impl Modes {
    pub(super) fn unusual(files: &[(PathBuf, Option<u32>)], git_dir: &Path) -> Self {
        let folder_mode = mode_at(git_dir).unwrap_or_default();
        let unusual = |(path, mode): &(PathBuf, Option<u32>)| {
            mode.filter(|&mode| !is_usual(mode, folder_mode))
                .map(|mode| (path.clone(), mode))
        };
        Self(files.iter().filter_map(unusual).collect())
    }

    /// What the files of `folder` are to have after `edits`: a mode that the worker chose, else the one
    /// that they have.
    pub(super) fn after(edits: &[&Edit], folder: &Path, sources: &[Worktree]) -> Self {
        let sources = sources.iter().filter_map(Worktree::entry);
        let sources = Vec::from_iter(sources.map(|it| (Self::load(&it.git_dir, FILE), it)));
        let chosen = |path: &Path| {
            sources.iter().rev().find_map(|(given, source)| {
                let mode = mode_at(&source.path.join(path))?;
                let is_own =
                    !is_usual(mode, mode_at(&source.git_dir)?) && given.0.get(path) != Some(&mode);
                is_own.then_some(mode)
            })
        };
        let after = |edit: &&Edit| {
            let executable = edit.executable?;
            let kept = edit.before.and_then(|_| mode_at(&folder.join(&edit.path)));
            let mode = chosen(&edit.path).or(kept)?;
            let mode = match (executable, mode & 0o100 != 0) {
                (true, false) => mode | 0o100 | (mode & 0o444) >> 2,
                (false, true) => mode & !0o111,
                _ => mode,
            };
            Some((edit.path.clone(), mode))
        };
        Self(edits.iter().filter_map(after).collect())
    }

    /// Gives a new worktree the modes of the folder's last snapshot.
    pub(crate) fn copy_to_worktree(shadow: &Path, worktree: &git::Git) -> Result<()> {
        let modes = Self::load(shadow, FILE);
        modes.apply(&worktree.root)?;
        modes.save(&worktree.git_dir, FILE)
    }

    pub(super) fn save_for_shadow(&self, shadow: &Path) -> Result<()> {
        self.save(shadow, FILE)
    }

    pub(super) fn apply(&self, root: &Path) -> Result<()> {
        for (path, &mode) in &self.0 {
            let file = root.join(path);
            if file.symlink_metadata().is_ok_and(|it| {
                it.is_file() && os::mode(&it).is_some_and(|now| now & 0o100 == mode & 0o100)
            }) && disk::parents(path).all(|parent| disk::is_folder(&root.join(parent)))
            {
                os::set_mode(&file, mode).at("set the mode of", &file)?;
            }
        }
        Ok(())
    }

    pub(super) fn load(git_dir: &Path, name: &str) -> Self {
        let listing = fs::read(git_dir.join(name)).unwrap_or_default();
        let entry = |field: &[u8]| {
            let (mode, path) = field.split_at_checked(4)?;
            Some((
                os::path_from(path),
                u32::from_str_radix(&git::text(mode), 8).ok()?,
            ))
        };
        Self(git::fields(&listing).filter_map(entry).collect())
    }

    pub(super) fn save(&self, git_dir: &Path, name: &str) -> Result<()> {
        let entry = |(path, mode): (&PathBuf, &u32)| {
            [format!("{mode:04o}").as_bytes(), &os::bytes_of(path), b"\0"].concat()
        };
        let (file, draft) = (git_dir.join(name), git_dir.join(name).with_extension("new"));
        fs::write(&draft, Vec::from_iter(self.0.iter().flat_map(entry)))
            .and_then(|()| fs::rename(&draft, &file))
            .at("write", &file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn modes_read_back_whatever_their_paths_hold(modes in proptest::collection::hash_map("[a7\n é/]{1,6}", 0..0o10000_u32, 0..5)) {
            let (dir, modes) = (tempfile::tempdir().unwrap(), Modes(modes.into_iter().map(|(path, mode)| (path.into(), mode)).collect()));
            modes.save(dir.path(), FILE).unwrap();
            assert_eq!(Modes::load(dir.path(), FILE).0, modes.0);
        }
    }
}
