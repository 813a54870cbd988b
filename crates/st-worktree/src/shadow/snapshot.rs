//! Keeping a shadow and its folder in step, in both directions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::inventory::Inventory;
use super::{BRANCH, Modes};
use crate::obstacles::{self, Edit};
use crate::progress::{OnProgress, Progress};
use crate::{Checkout, CommitId, Error, Result, TreeId, Worktree, apply, disk};

/// With a tree's id appended, names a file of the modes to apply once the folder holds that tree.
const PENDING: &str = "st-modes-for-";
const MIN_BATCH: usize = 4_000;
/// Limited, because each batch rewrites the whole index.
const MAX_BATCHES: usize = 20;
/// About 50 packs with their indexes, beyond which each git command slows down.
const MAX_PACK_FILES: usize = 150;

impl Checkout {
    /// Commits the folder's current files to a shadow's `HEAD`. Returns the paths that were left
    /// out: ignored ones, dependencies, build output and special files. For a git checkout it does
    /// nothing.
    ///
    /// Past 20,000 files or 2 GB it fails with [`Error::TooLarge`] before it copies anything, unless
    /// `any_size`.
    pub fn refresh(&self, any_size: bool, progress: OnProgress<'_>) -> Result<Vec<PathBuf>> {
        let Some(shadow) = &self.shadow else {
            return Ok(Vec::new());
        };
        self.recover()?;
        let inventory = Inventory::take(&self.root, &shadow.home, any_size, progress)?;
        let lock = self.lock_shadow()?;
        self.record_folder(&inventory, progress)?;
        drop(lock);
        if disk::children(&self.git_dir, "objects/pack".as_ref())?.len() > MAX_PACK_FILES {
            self.pack_shadow()?;
        }
        Ok(inventory.left_out)
    }

    /// Fails as [`refresh`](Self::refresh) would for a folder that is too large, and writes nothing.
    pub fn check_size(&self) -> Result<()> {
        self.shadow.as_ref().map_or(Ok(()), |shadow| {
            Inventory::take(&self.root, &shadow.home, false, &drop).map(drop)
        })
    }

    fn record_folder(&self, inventory: &Inventory, progress: OnProgress<'_>) -> Result<CommitId> {
        let git = self.git();
        git.wait_for_writers();
        let head = git.resolve("HEAD")?;
        let mut known = Vec::new();
        if head.is_some() {
            self.apply_pending_modes()?;
            known = git.call("ls-files").arg("-z").paths()?;
        }
        let listed: HashSet<&Path> = inventory.files.iter().map(|(path, _)| &**path).collect();
        // As in git, a tracked file stays tracked even if it is now ignored.
        let is_there = |path: &&PathBuf| {
            let meta = self.root.join(path).symlink_metadata();
            meta.is_ok_and(|it| it.is_file() || it.is_symlink())
                && disk::parents(path).all(|parent| disk::is_folder(&self.root.join(parent)))
        };
        let unlisted = known.iter().filter(|path| !listed.contains(path.as_path()));
        let (kept, gone): (Vec<_>, Vec<_>) = unlisted.partition(is_there);

        // A git that was killed has left its lock, or one that outlived us is about to finish.
        let index_lock = self.git_dir.join("index.lock");
        if git.when_unlocked(|| Ok(())).is_err() {
            disk::remove(&index_lock)?;
        }
        if !gone.is_empty() {
            git.call("update-index")
                .arg("--force-remove")
                .input_paths(gone)
                .run()?;
        }
        let paths = Vec::from_iter(inventory.files.iter().map(|(path, _)| path).chain(kept));
        // Each batch is streamed into one pack, which is far quicker than an object file for each file. Git
        // cannot tell of its progress meanwhile: `--verbose` would have it end the pack at every file.
        let (size, mut done) = (MIN_BATCH.max(paths.len() / MAX_BATCHES), 0);
        for batch in paths.chunks(size) {
            git.call_with("update-index", &["core.bigFileThreshold=0"])
                .args(["--add", "--remove", "--replace"])
                // Or glibc gives zlib's buffers back to the kernel after each file, which doubles the time.
                .env("MALLOC_TOP_PAD_", "4194304")
                .input_paths(batch)
                .run()?;
            done += batch.len();
            progress(Progress::new("taking a snapshot", done, Some(paths.len())));
        }
        Modes::unusual(&inventory.files, &self.git_dir).save_for_shadow(&self.git_dir)?;

        let tree: TreeId = git.call("write-tree").id()?;
        if let Some(head) = &head
            && git.tree_of(head)? == tree
        {
            return Ok(head.clone());
        }
        let commit = git.private_commit(&tree, &Vec::from_iter(&head), "The folder as it is")?;
        git.swap_ref(BRANCH, &commit, head.as_ref(), "st: snapshot")?;
        Ok(commit)
    }

    /// Makes `edits`, which turn the snapshot `from` into `merged`, in the folder.
    pub(crate) fn merge_into_folder(
        &self,
        from: &CommitId,
        merged: &CommitId,
        edits: &[Edit],
        sources: &[Worktree],
    ) -> Result<()> {
        let (git, _lock) = (self.git(), self.lock_shadow()?);
        let home = self.shadow.as_ref().map_or(&self.git_dir, |it| &it.home);
        let now = self.record_folder(&Inventory::take(&self.root, home, true, &drop)?, &drop)?;
        let before = git.tree_of(&now)?;
        // Other files may change meanwhile, as they may in a git checkout.
        let changed: HashSet<_> = git.changed(from, &before)?.into_iter().collect();
        let commit = match self.combine(&now, std::slice::from_ref(merged), "Merge") {
            _ if edits.iter().any(|edit| changed.contains(&edit.path)) => return Err(Error::Moved),
            Err(Error::Conflict { .. }) => return Err(Error::Moved),
            commit => commit?,
        };
        let tree = git.tree_of(&commit)?;
        let pending = obstacles::require_clear(&git, &tree, edits)?;
        Modes::after(&pending, &self.root, sources)
            .save(&self.git_dir, &format!("{PENDING}{tree}"))?;
        let journal = apply::Journal::begin(
            &git,
            &now,
            &commit,
            &tree,
            BRANCH.strip_prefix("refs/heads/"),
        )?;
        let switched = apply::switch(&git, &journal, &before, &tree, &pending);
        self.apply_pending_modes()?;
        switched?;
        git.swap_ref(BRANCH, &commit, Some(&now), "st: merge")
    }

    /// Sets file modes as the last step of a merge, or after a kill that came before that step.
    pub(crate) fn apply_pending_modes(&self) -> Result<()> {
        for name in disk::children(&self.git_dir, "".as_ref())? {
            let name = name.to_string_lossy();
            let Some(tree) = name.strip_prefix(PENDING) else {
                continue;
            };
            let git = self.git();
            if git
                .when_unlocked(|| git.call("write-tree").text())
                .is_ok_and(|now| now == tree)
            {
                Modes::load(&self.git_dir, &name).apply(&self.root)?;
            }
            disk::remove(&self.git_dir.join(&*name))?;
        }
        Ok(())
    }
}
