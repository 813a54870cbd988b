//! Making a worktree whole or not at all.

use std::fs;

use tracing::debug;

use crate::error::Context;
use crate::refs::branch_ref;
use crate::registry::{self, Entry, Purpose, Registry};
use crate::shadow::Modes;
use crate::spares::SpareFiles;
use crate::{
    Checkout, CommitId, Error, OnProgress, Result, Spares, Worktree, disk, include, lfs, nested,
};

impl Worktree {
    /// Makes the branch at `start` and checks it out, or leaves nothing behind.
    ///
    /// The worktree is sparse if the checkout is, gets its submodules and the ignored files that its
    /// `.worktreeinclude` matches, and the user's `post-checkout` hook runs in it. Any number of
    /// processes may create worktrees at once.
    pub fn create(&self, start: &CommitId) -> Result<()> {
        self.create_with(start, None, &drop)
    }

    /// As [`create`](Self::create), but reuses one of `spares` if there is one, and reports
    /// progress.
    pub fn create_with(
        &self,
        start: &CommitId,
        spares: Option<&Spares>,
        progress: OnProgress<'_>,
    ) -> Result<()> {
        self.build(start, false, |entry| {
            populate(self.checkout(), entry, spares, progress)
        })
    }

    /// With `reuse`, a branch that is already at `start` is taken over. `fill` writes the files.
    pub(crate) fn build(
        &self,
        start: &CommitId,
        reuse: bool,
        fill: impl FnOnce(&Entry) -> Result<()>,
    ) -> Result<()> {
        let registry = Registry::lock(self.checkout())?;
        let existed = self.require_free(reuse.then_some(start))?;
        if self.entry().is_some() {
            // Its folder was deleted by hand, but its index and `HEAD` may hold work.
            return Err(Error::PathExists {
                path: self.path().into(),
            });
        }
        let branch_marker = self.branch_marker();
        disk::make_parent(&branch_marker)?;
        fs::write(&branch_marker, self.branch()).at("write", &branch_marker)?;

        let (git, branch) = (self.checkout().repository(), Some(self.branch()));
        let added = if existed {
            registry.add_by_git(self.path(), branch, start, Purpose::Work)
        } else {
            git.swap_ref(&branch_ref(self.branch()), start, None, "st: create")
                .and_then(|()| registry.add(self.path(), branch, start, Purpose::Work))
        };
        drop(registry);

        let built = added.and_then(|entry| {
            fill(&entry)?;
            entry.finish()
        });
        if built.is_err() {
            // The first failure is the one to report, and `undo_create` can finish the job.
            let _ = self.remove_without_saving(
                self.entry().filter(|entry| !entry.is_complete),
                (!existed).then_some(start),
            );
        }
        built
    }

    /// Undoes a [`create`](Self::create) that was interrupted, or whose worker never started.
    ///
    /// It can be repeated, and leaves alone what `create` did not make. Should there be any work,
    /// that goes to the trash, named like the branch without a leading `st/`.
    pub fn undo_create(&self, start: &CommitId) -> Result<()> {
        if !self.branch_marker().exists() {
            return Ok(());
        }
        self.checkout().wait_for_orphaned_git()?;
        self.publish_branch()?;
        let entry = self.entry();
        let moved = self
            .checkout()
            .tip(self.branch())?
            .is_some_and(|tip| tip != *start);
        let used = entry.as_ref().is_some_and(|entry| entry.is_complete)
            && !self.unsaved(std::slice::from_ref(start))?.is_empty();
        if moved || used {
            return self.remove(
                self.branch().strip_prefix("st/").unwrap_or(self.branch()),
                false,
            );
        }
        self.remove_without_saving(entry, Some(start))
    }

    /// Removes the folder, and the branch if it is at `tip`, saving nothing.
    pub(crate) fn remove_without_saving(
        &self,
        entry: Option<Entry>,
        tip: Option<&CommitId>,
    ) -> Result<()> {
        match entry {
            Some(entry) => entry.discard(self.checkout())?,
            None => registry::remove_leftovers(self.checkout(), self.path())?,
        }
        let registry = Registry::lock(self.checkout())?;
        if let Some(tip) = tip
            && self.checkout().tip(self.branch())?.is_some()
        {
            registry.delete_branch(self.branch(), tip)?;
        }
        crate::fail_point("the branch is gone");
        disk::remove(&self.branch_marker())
    }
}

/// Writes the files of a worktree that has just been registered.
pub(crate) fn populate(
    checkout: &Checkout,
    entry: &Entry,
    spares: Option<&Spares>,
    progress: OnProgress<'_>,
) -> Result<()> {
    let (git, start) = (entry.git(), entry.start.as_str());
    let spare = spares.map_or(Ok(SpareFiles::Nothing), |it| it.move_into(checkout, entry))?;
    let clean = || {
        spares.map_or(Ok(()), |spares| {
            spares.remove_untracked(|name| git.call(name))
        })
    };
    // A spare was reset when it was stored, so this only looks for changes made since.
    let is_ready = spare == SpareFiles::Exact
        && std::thread::scope(|scope| {
            let cleaned = scope.spawn(clean);
            let same = git.call("diff-files").arg("--quiet").run().is_ok();
            cleaned.join().is_ok_and(|cleaned| cleaned.is_ok()) && same
        });
    debug!(dir = ?entry.path, ?spare, is_ready, "filling a worktree");
    let has_index = matches!(spare, SpareFiles::Current | SpareFiles::Exact);
    let write_all = || {
        // Concurrent checkouts already use all cores, so git's parallel workers would only add
        // cost.
        let one_worker = Vec::from_iter(
            entry
                .is_another_being_created(checkout)
                .then_some("checkout.workers=1"),
        );
        let call = git
            .call_with("read-tree", &one_worker)
            .args(["-v", "--reset", "-u", start]);
        call.run_with_progress(progress)
    };
    let written = match (is_ready, has_index) {
        (true, _) => Ok(()),
        (false, false) => write_all(),
        // Unlike `read-tree`, this looks at the files on every core.
        (false, true) => (git
            .call("checkout")
            .args(["--force", "--quiet", "--progress"]))
        .run_with_progress(progress)
        // The spare's index may refer to objects that have been pruned.
        .or_else(|_| disk::remove(&entry.git_dir.join("index")).and_then(|()| write_all())),
    };
    if let Err(error) = written {
        let absent = |line: &str| {
            line.contains("git-lfs")
                && (line.contains("not found")
                    || line.contains("cannot exec")
                    || line.contains("cannot run"))
        };
        let lfs = matches!(&error, Error::Git { stderr, .. } if stderr.lines().any(absent));
        return Err(if lfs { Error::LfsMissing } else { error });
    }
    // Build output that comes with a spare must not look newer than the files.
    if spare == SpareFiles::Nothing {
        crate::settle::settle_large_files(&git, &entry.path, &entry.git_dir)?;
    }
    if spare != SpareFiles::Nothing && !is_ready {
        clean()?;
    }
    if checkout.is_shadow() {
        Modes::copy_to_worktree(checkout.git_dir(), &git)?;
        return include::copy(checkout, &git, progress);
    }
    // The checkout's config is likely to be known already.
    let users = checkout.repository();
    let config = users.config();
    let config = config.filter(|it| it.holds_in_every_worktree());
    if !has_index {
        lfs::require_if_used(checkout, &git, config.as_deref())?;
    }
    nested::check_out_submodules(&git, checkout.root())?;
    include::copy(checkout, &git, progress)?;
    if config.is_some() && users.lacks_hook("post-checkout") {
        return Ok(());
    }
    git.hook("post-checkout", &[&"0".repeat(start.len()), start, "1"])
}
