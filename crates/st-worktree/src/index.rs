//! A throwaway copy of a working tree's index. It answers "what is on disk?" with the speed of
//! the real one, without locking or changing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::Context;
use crate::git::{self, Call, Git};
use crate::include::IncludedFiles;
use crate::reader::{IndexFile, Reader};
use crate::{Error, Result, TreeId, disk, os};

pub(crate) struct PrivateIndex<'a> {
    git: &'a Git,
    dir: TempDir,
    pub(crate) unmerged: Vec<PathBuf>,
    pub(crate) submodules: Vec<PathBuf>,
    /// Whether git is told to do without some files, as in a sparse checkout.
    pub(crate) skips_files: bool,
    /// The paths whose flag would hide a change from git, with the option that clears it.
    overlooked: Vec<(&'static str, Vec<PathBuf>)>,
}

impl<'a> PrivateIndex<'a> {
    /// For the user's checkout, where a file that is gone and marked `skip-worktree` is hidden on purpose.
    pub(crate) fn copy(git: &'a Git) -> Result<Self> {
        Self::new(git, true)
    }

    /// For a worker's worktree, where such a file is deleted unless the checkout is sparse.
    pub(crate) fn of_worktree(git: &'a Git) -> Result<Self> {
        Self::new(git, git.has_sparse_patterns())
    }

    fn new(git: &'a Git, may_skip: bool) -> Result<Self> {
        let dir = tempfile::tempdir().context("create a temporary folder")?;
        let mut index = Self {
            git,
            dir,
            unmerged: Vec::new(),
            submodules: Vec::new(),
            skips_files: false,
            overlooked: Vec::new(),
        };
        let real = git.git_dir.join("index");
        match copy_with_time(&real, &index.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            other => other.at("copy", &real)?,
        }
        index.scan(may_skip)?;
        Ok(index)
    }

    /// Notes conflicts and submodules, and clears the flags that hide an edit from git.
    fn scan(&mut self, may_skip: bool) -> Result<()> {
        if let Some((_, index)) = self.read() {
            self.submodules = index.submodules();
            return Ok(());
        }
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
                if !may_skip || disk::present(&self.git.root.join(path())) {
                    skipped.push(path())
                } else {
                    self.skips_files = true
                }
            }
        }
        self.unmerged.dedup();
        self.submodules.dedup();
        self.overlooked = vec![
            ("--no-assume-unchanged", assumed),
            ("--no-skip-worktree", skipped),
        ];
        self.overlooked.retain(|(_, paths)| !paths.is_empty());
        self.clear_flags(|| self.call("update-index"))
    }

    /// Its content, if nothing in it needs git to be understood.
    fn read(&self) -> Option<(Reader<'a>, IndexFile)> {
        let reader = self.git.reader()?;
        let index = reader.index(&self.path())?;
        Some((reader, index))
    }

    fn write_tree(&self) -> Result<TreeId> {
        let stored = (self.read()).and_then(|(reader, index)| reader.stored_tree(&index));
        stored.map_or_else(|| self.call("write-tree").id(), Ok)
    }

    fn clear_flags<'g>(&self, update_index: impl Fn() -> Call<'g>) -> Result<()> {
        for (flag, paths) in &self.overlooked {
            update_index().arg(flag).input_paths(paths).run()?;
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
        self.stage(&self.unmerged)?;
        self.write_tree()
    }

    /// Stages `paths` as they are on disk, ignored or not.
    fn stage(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.call("update-index")
            .args(["--add", "--remove", "--replace"])
            .input_paths(paths)
            .run()
    }

    /// The paths in which it differs from `tree`.
    pub(crate) fn differing_from(&self, tree: &TreeId) -> Result<HashSet<PathBuf>> {
        if let Some((reader, index)) = self.read()
            && let Some(paths) = reader.staged_against(&index, tree.as_str())
        {
            return Ok(paths);
        }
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

    /// Whether [`status`](Self::status) is sure to name no tracked path that `matters`.
    pub(crate) fn is_clean_at(&self, matters: impl Fn(&Path) -> bool) -> bool {
        self.read().is_some_and(|(reader, index)| {
            let staged = || reader.staged_against(&index, reader.head()??.as_str());
            index.are_untouched(&self.git.root, &matters)
                && staged().is_some_and(|paths| !paths.iter().any(|path| matters(path)))
        })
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
        let mut included = IncludedFiles::load(self.git)?;
        if !included.0.is_empty() {
            // What the worker has chosen to track counts wherever it lies.
            self.call("add").args(["--update", "--sparse"]).run()?;
            // Git refuses a pathspec that has since come to be ignored.
            included = included.covering(
                &self
                    .call("ls-files")
                    .args(["-z", "--others", "--exclude-standard"])
                    .paths()?,
            );
        }
        let except = except.iter().chain(&included.0).map(|path| {
            let mut pathspec = OsString::from(":(exclude,literal)");
            pathspec.push(path);
            pathspec
        });
        self.call("add")
            .args(["--all", "--sparse", "--no-ignore-errors", "--", "."])
            .args(except)
            .run()?;
        self.write_tree()
    }

    /// As [`Self::stage_all`], if that shows that the working tree holds no other repository. Git would stage one
    /// as a submodule or refuse it, which spares looking through all the folders beforehand.
    ///
    /// Otherwise this is a fresh copy of the worktree's index afterwards.
    pub(crate) fn stage_all_if_none_nested(&mut self) -> Result<Option<TreeId>> {
        let has_none = || (self.read()).is_some_and(|(_, index)| index.submodules().is_empty());
        // Git does not enter what was included.
        let enters_all = IncludedFiles::load(self.git).is_ok_and(|it| it.0.is_empty());
        if !enters_all || !has_none() || disk::is_folder(&self.git.root.join(".git")) {
            return Ok(None);
        }
        let tree = self.stage_all(&[]).ok().filter(|_| has_none());
        if tree.is_none() {
            *self = Self::of_worktree(self.git)?;
            self.require_merged()?;
        }
        Ok(tree)
    }

    /// As [`Self::stage_all`], with these files too although they are ignored.
    pub(crate) fn stage_with(&self, ignored: &[PathBuf], except: &[PathBuf]) -> Result<TreeId> {
        self.stage(ignored)?;
        self.stage_all(except)
    }

    /// Paths that differ from `HEAD` or the index, each with its two status letters.
    pub(crate) fn status(&self, options: [&str; 2]) -> Result<Vec<([u8; 2], PathBuf)>> {
        let included = IncludedFiles::load(self.git)?;
        let mut entries = status(self.call("status").args(options))?;
        entries.retain(|(letters, path)| letters != b"??" || !included.covers(path));
        Ok(entries)
    }
}

impl Git {
    pub(crate) fn has_sparse_patterns(&self) -> bool {
        self.git_dir.join("info/sparse-checkout").exists()
    }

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
        if self.reset_plain_index(tree) {
            return Ok(());
        }
        self.when_unlocked(|| {
            // `read-tree` refuses a changed file that git was told to overlook.
            PrivateIndex::of_worktree(self)?.clear_flags(|| self.call("update-index"))?;
            self.call("read-tree").args(["--reset", tree]).run()
        })?;
        // Only an optimisation: the next `git status` need not read the files again.
        let _ = self.call("update-index").args(["-q", "--refresh"]).run();
        Ok(())
    }

    /// Does both steps of [`Self::set_index`] in one process, and says whether the index then holds `tree`.
    fn reset_plain_index(&self, tree: &str) -> bool {
        let holds_tree = || {
            let reader = self.reader()?;
            reader.index_holds(&reader.index(&self.git_dir.join("index"))?, tree)
        };
        // With a path, it leaves `HEAD` and the reflog alone.
        let options = ["--quiet", "--refresh", tree, "--", "."];
        !self.has_sparse_patterns()
            && holds_tree().is_some()
            && self.call("reset").args(options).run().is_ok()
            && holds_tree() == Some(true)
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
