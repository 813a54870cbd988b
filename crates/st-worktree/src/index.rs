//! A throwaway copy of a working tree's index. It answers "what is on disk?" with the speed of
//! the real one, without locking or changing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::Doing;
use crate::git::{self, Call, Git};
use crate::include::Private;
use crate::{Error, Result, TreeId, disk, os};

pub(crate) struct PrivateIndex<'a> {
    git: &'a Git,
    dir: TempDir,
    pub(crate) unmerged: Vec<PathBuf>,
    pub(crate) submodules: Vec<PathBuf>,
    /// Whether git is told to do without some files, as in a sparse checkout.
    pub(crate) skips_files: bool,
}

impl<'a> PrivateIndex<'a> {
    pub(crate) fn copy(git: &'a Git) -> Result<Self> {
        let dir = tempfile::tempdir().doing("create a temporary folder")?;
        let mut index = Self {
            git,
            dir,
            unmerged: Vec::new(),
            submodules: Vec::new(),
            skips_files: false,
        };
        let real = git.git_dir.join("index");
        match copy_with_time(&real, &index.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            other => other.at("copy", &real)?,
        }
        index.survey()?;
        Ok(index)
    }

    /// Notes conflicts and submodules, and clears the flags that hide an edit from git.
    fn survey(&mut self) -> Result<()> {
        let listing = self
            .call("ls-files")
            .args(["-z", "-v", "--stage"])
            .bytes()?;
        let (mut assumed, mut skipped) = (Vec::new(), Vec::new());
        for entry in git::fields(&listing) {
            // TAG MODE OBJECT STAGE <tab> PATH
            let mut halves = entry.splitn(2, |&byte| byte == b'\t');
            let (Some([tag, _, details @ .., stage]), Some(path)) = (halves.next(), halves.next())
            else {
                continue;
            };
            let path = || os::path_from(path);
            if details.starts_with(b"160000") {
                self.submodules.push(path());
            }
            if *stage != b'0' {
                self.unmerged.push(path());
            } else if tag.is_ascii_lowercase() {
                assumed.push(path());
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                match disk::present(&self.git.root.join(path())) {
                    true => skipped.push(path()),
                    false => self.skips_files = true,
                }
            }
        }
        self.unmerged.dedup();
        self.submodules.dedup();
        for (flag, paths) in [
            ("--no-assume-unchanged", assumed),
            ("--no-skip-worktree", skipped),
        ] {
            if !paths.is_empty() {
                self.call("update-index")
                    .arg(flag)
                    .input_paths(paths)
                    .run()?;
            }
        }
        Ok(())
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.dir.path().join("index")
    }

    pub(crate) fn call(&self, name: &'static str) -> Call<'a> {
        self.git.call(name).env("GIT_INDEX_FILE", self.path())
    }

    pub(crate) fn require_merged(&self) -> Result<()> {
        if self.unmerged.is_empty() {
            return Ok(());
        }
        Err(Error::Unfinished {
            path: self.git.root.clone(),
            operation: "conflict",
        })
    }

    /// What is staged. A path in conflict counts as it is on disk.
    pub(crate) fn staged_tree(&self) -> Result<TreeId> {
        if !self.unmerged.is_empty() {
            self.call("update-index")
                .args(["--add", "--remove", "--replace"])
                .input_paths(&self.unmerged)
                .run()?;
        }
        self.call("write-tree").id()
    }

    /// The paths in which it differs from `tree`.
    pub(crate) fn differing_from(&self, tree: &TreeId) -> Result<HashSet<PathBuf>> {
        let options = [
            "--cached",
            "-z",
            "--name-only",
            "--ignore-submodules=none",
            tree.as_str(),
            "--",
        ];
        Ok(self
            .call("diff-index")
            .args(options)
            .paths()?
            .into_iter()
            .collect())
    }

    /// Untracked folders that are repositories of their own, whose files git will not add.
    pub(crate) fn nested_repositories(&self) -> Result<Vec<PathBuf>> {
        let listing = self
            .call("ls-files")
            .args(["-z", "--others", "--exclude-standard"])
            .bytes()?;
        Ok(git::fields(&listing)
            .filter_map(|path| path.strip_suffix(b"/"))
            .map(os::path_from)
            .collect())
    }

    /// Stages every file that is not ignored nor under `except`, and gives the tree.
    pub(crate) fn stage_all(&self, except: &[PathBuf]) -> Result<TreeId> {
        let mut private = Private::load(self.git)?;
        if !private.0.is_empty() {
            // What the worker has chosen to track counts wherever it lies.
            self.call("add").args(["--update", "--sparse"]).run()?;
            // Git refuses a pathspec that has since come to be ignored.
            private = private.covering(
                &self
                    .call("ls-files")
                    .args(["-z", "--others", "--exclude-standard"])
                    .paths()?,
            );
        }
        let except = except.iter().chain(&private.0).map(|path| {
            let mut pathspec = OsString::from(":(exclude,literal)");
            pathspec.push(path);
            pathspec
        });
        self.call("add")
            .args(["--all", "--sparse", "--no-ignore-errors", "--", "."])
            .args(except)
            .run()?;
        self.call("write-tree").id()
    }

    /// Paths that differ from `HEAD` or the index, each with its two status letters.
    pub(crate) fn status(&self, options: [&str; 2]) -> Result<Vec<([u8; 2], PathBuf)>> {
        let private = Private::load(self.git)?;
        let mut entries = status(self.call("status").args(options))?;
        entries.retain(|(letters, path)| letters != b"??" || !private.covers(path));
        Ok(entries)
    }
}

impl Git {
    pub(crate) fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        self.uncommitted_refreshing(false)
    }

    /// With `refresh`, git may lock the index for a moment to note which files it need not read again.
    pub(crate) fn uncommitted_refreshing(&self, refresh: bool) -> Result<Vec<PathBuf>> {
        let call = self
            .call("status")
            .env("GIT_OPTIONAL_LOCKS", if refresh { "1" } else { "0" });
        let entries = status(call.args(EVERYTHING))?;
        let mut paths: Vec<_> = entries.into_iter().map(|(_, path)| path).collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Makes the real index hold `tree`, and leaves the files alone.
    pub(crate) fn set_index(&self, tree: &str) -> Result<()> {
        self.when_unlocked(|| self.call("read-tree").args(["--reset", tree]).run())?;
        // Only spares the next `git status` from reading the files.
        let _ = self.call("update-index").args(["-q", "--refresh"]).run();
        Ok(())
    }
}

/// The options that make `git status` hide nothing.
pub(crate) const EVERYTHING: [&str; 2] = ["--untracked-files=all", "--ignore-submodules=none"];

fn status(call: Call<'_>) -> Result<Vec<([u8; 2], PathBuf)>> {
    let listing = call
        .args(["--porcelain=v1", "-z", "--no-renames", "--no-branch"])
        .bytes()?;
    let entries = git::fields(&listing).filter_map(|entry| match entry {
        [x, y, b' ', path @ ..] => Some((
            [*x, *y],
            os::path_from(path.strip_suffix(b"/").unwrap_or(path)),
        )),
        _ => None,
    });
    Ok(entries.collect())
}

/// Git rereads files that are as new as the index. A copy with a later time would make it miss
/// an edit from the same instant.
pub(crate) fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut copy = File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
