//! The files of removed worktrees, kept so that the next one has to write only those that differ.
//!
//! A spare is a folder of files and the index that describes them. Git does not know of it, so nothing
//! in the old worktree's git folder, such as its reflog or its settings, can reach the next worker.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::Doing;
use crate::git::{Call, Git};
use crate::index::{PrivateIndex, copy_with_time};
use crate::patterns::Patterns;
use crate::registry::Entry;
use crate::shadow::is_usual;
use crate::{Checkout, CommitId, Result, disk, os};

/// How many are kept for all repositories together, unless one may have more by itself.
const MOST_IN_ALL: usize = 16;
/// One that has been on its way in or out for this long was left by a crash.
const ABANDONED: Duration = Duration::from_secs(60 * 60);

/// A store of spare worktrees. It has to be on the same file system as they are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spares {
    dir: PathBuf,
    /// How many are kept for one repository. The default is 4.
    pub most: usize,
    /// The ignored folders that stay in a spare, in gitignore syntax.
    pub warm: Vec<String>,
}

/// What a new worktree got from a spare.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loan {
    Nothing,
    /// Files that all have to be written again, since they would be converted in another way.
    Stale,
    /// Files of another commit, with their index.
    Current,
    /// The same, of the very commit.
    Exact,
}

impl Spares {
    /// The store in `dir`, which is made when it is needed.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            most: 4,
            warm: Vec::new(),
        }
    }

    /// Deletes every spare, and says how many there were.
    pub fn clear(&self) -> Result<usize> {
        let all = self.list("");
        all.iter().try_for_each(|spare| self.discard(spare))?;
        self.trim("")?;
        Ok(all.len())
    }

    /// Takes the files of a worktree whose work is saved, and puts them back as they were at its start.
    /// If that cannot be done there is no spare, which costs only time.
    pub(crate) fn take_in(&self, checkout: &Checkout, entry: &Entry) {
        let key = key(checkout, checkout.git_dir());
        if self.most > 0 && entry.is_linked() && key == self::key(checkout, &entry.git_dir) {
            let _ = self.scrub(entry, &key);
        }
        let _ = self.trim(&key);
    }

    fn scrub(&self, entry: &Entry, key: &str) -> Result<()> {
        let draft = self.transit()?;
        let files = draft.path().join("files");
        let (there, here) = (entry.git(), Git::explicit(&files, &entry.git_dir));
        let index = PrivateIndex::copy(&there)?;
        let attributes =
            index
                .call("diff-index")
                .args(["--name-only", entry.start.as_str(), "--", ATTRIBUTES]);
        let sparse = entry.git_dir.join("info/sparse-checkout").exists();
        if (index.skips_files && !sparse) || !attributes.bytes()?.is_empty() {
            return Ok(());
        }
        fs::rename(&entry.path, &files).at("move", &entry.path)?;
        crate::fail_point("a spare is on its way in");
        let of_folders = os::mode(&entry.git_dir.metadata().at("read", &entry.git_dir)?);
        self.remove_oddities(&files, of_folders.unwrap_or_default())?;
        for submodule in &index.submodules {
            if disk::parents(submodule).all(|parent| disk::is_folder(&files.join(parent))) {
                disk::remove(&files.join(submodule))?;
            }
        }
        let call = |name| here.call(name).env("GIT_INDEX_FILE", index.path());
        call("read-tree")
            .args(["--reset", "-u", entry.start.as_str()])
            .run()?;
        self.sweep(call)?;
        copy_with_time(&index.path(), &draft.path().join("index"))
            .and_then(|()| fs::write(draft.path().join("commit"), entry.start.as_str()))
            .at("write in", draft.path())?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{:024}-{key}", now.as_nanos());
        fs::rename(draft.path(), self.dir.join(name)).at("move", draft.path())
    }

    /// Undoes what git would overlook: modes, hard links, special files and repositories.
    fn remove_oddities(&self, root: &Path, of_folders: u32) -> Result<()> {
        let warm = Patterns::parse(Vec::from_iter(self.warm_patterns()).join("\n").as_bytes());
        let mut open = vec![PathBuf::new()];
        while let Some(folder) = open.pop() {
            let full = root.join(&folder);
            os::set_mode(&full, of_folders).at("set the mode of", &full)?;
            for entry in fs::read_dir(&full).at("list", &full)? {
                let (meta, name) = entry
                    .and_then(|it| Ok((it.metadata()?, it.file_name())))
                    .at("list", &full)?;
                let usual = os::mode(&meta).is_none_or(|mode| is_usual(mode, of_folders));
                let plain = meta.is_symlink() || (meta.is_file() && usual && os::links(&meta) == 1);
                if name == ".git" || !(plain || meta.is_dir()) {
                    disk::remove(&full.join(name))?;
                } else if meta.is_dir() {
                    open.extend(Some(folder.join(name)).filter(|it| !warm.matches(it, true)));
                }
            }
        }
        Ok(())
    }

    /// Removes every file that is not tracked, but for the warm folders if they are ignored.
    pub(crate) fn sweep<'g>(&self, call: impl Fn(&'static str) -> Call<'g>) -> Result<()> {
        let warm = self.warm_patterns().map(|it| format!("--exclude={it}"));
        call("clean").arg("-ffdxq").args(warm).run()?;
        match self.warm.is_empty() {
            true => Ok(()),
            false => call("clean").arg("-ffdq").run(),
        }
    }

    fn warm_patterns(&self) -> impl Iterator<Item = String> {
        let folder = |it: &String| match it.trim_end_matches('/').strip_prefix("./") {
            Some(inner) => format!("/{inner}/"),
            None => format!("{}/", it.trim_end_matches('/')),
        };
        self.warm.iter().map(folder)
    }

    /// Moves the newest spare into a worktree that has no files yet.
    pub(crate) fn lend(&self, checkout: &Checkout, entry: &Entry) -> Result<Loan> {
        let spares = self.list(&key(checkout, &entry.git_dir));
        if spares.is_empty() {
            return Ok(Loan::Nothing);
        }
        let claim = self.transit()?;
        let taken = claim.path().join("spare");
        // Of two callers, one wins the rename.
        if !spares.iter().any(|spare| fs::rename(spare, &taken).is_ok()) {
            return Ok(Loan::Nothing);
        }
        let (files, link) = (taken.join("files"), entry.path.join(".git"));
        if fs::rename(&link, files.join(".git")).is_err() {
            return Ok(Loan::Nothing);
        }
        crate::fail_point("a spare is on its way out");
        fs::rename(&files, &entry.path).at("move", &files)?;

        let commit = fs::read_to_string(taken.join("commit")).ok();
        let is_exact = commit.as_deref() == Some(entry.start.as_str());
        let converts_alike = |commit: CommitId| {
            let (git, range) = (entry.git(), [commit.as_str(), entry.start.as_str()]);
            let differing = git
                .diff_tree()
                .arg("--name-only")
                .args(range)
                .args(["--", ATTRIBUTES]);
            // A shadow converts nothing.
            is_exact || checkout.is_shadow() || differing.bytes().is_ok_and(|it| it.is_empty())
        };
        if !commit
            .and_then(|it| it.parse().ok())
            .is_some_and(converts_alike)
        {
            return Ok(Loan::Stale);
        }
        copy_with_time(&taken.join("index"), &entry.git_dir.join("index")).at("copy", &taken)?;
        Ok(if is_exact { Loan::Exact } else { Loan::Current })
    }

    /// The spares whose names end in `key`, newest first.
    fn list(&self, key: &str) -> Vec<PathBuf> {
        let is_wanted = |name: &str| !name.starts_with('.') && name.ends_with(key);
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
        let mut spares = Vec::from_iter(wanted.map(|entry| entry.path()));
        spares.sort_by(|a, b| b.cmp(a));
        spares
    }

    fn trim(&self, key: &str) -> Result<()> {
        for (key, most) in [(key, self.most), ("", MOST_IN_ALL.max(self.most))] {
            self.list(key)
                .iter()
                .skip(most)
                .try_for_each(|spare| self.discard(spare))?;
        }
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .ok()
                .and_then(|it| it.modified().ok()?.elapsed().ok());
            if entry.file_name().as_encoded_bytes().starts_with(b".") && age > Some(ABANDONED) {
                disk::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// It leaves the list in one step, so that nobody is lent half of it.
    fn discard(&self, spare: &Path) -> Result<()> {
        let doomed = self.transit()?;
        let _ = fs::rename(spare, doomed.path().join("spare"));
        disk::remove(doomed.path())
    }

    fn transit(&self) -> Result<tempfile::TempDir> {
        fs::create_dir_all(&self.dir)
            .and_then(|()| tempfile::tempdir_in(&self.dir))
            .at("write in", &self.dir)
    }
}

const ATTRIBUTES: &str = ":(glob)**/.gitattributes";

/// Spares fit the working trees of one repository that have the same sparse patterns.
fn key(checkout: &Checkout, git_dir: &Path) -> String {
    let patterns = fs::read(git_dir.join("info/sparse-checkout")).unwrap_or_default();
    disk::key(&[&os::bytes_of(checkout.common_dir()), &patterns])
}
