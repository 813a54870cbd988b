//! Making a worktree whole or not at all.

use std::fs;

use crate::error::Doing;
use crate::git::Git;
use crate::refs::branch_ref;
use crate::registry::{self, Entry, Purpose, Registry};
use crate::shadow::Modes;
use crate::spares::Loan;
use crate::{Checkout, CommitId, Error, OnProgress, Result, Spares, Worktree, disk, include};

impl Worktree {
    /// Makes the branch at `start` and checks it out, or leaves nothing behind.
    ///
    /// The worktree is sparse if the checkout is, gets the ignored files that the checkout's
    /// `.worktreeinclude` matches, and the user's `post-checkout` hook runs in it. Any number of
    /// processes may create worktrees at once.
    pub fn create(&self, start: &CommitId) -> Result<()> {
        self.create_with(start, None, &drop)
    }

    /// As [`create`](Self::create), from one of `spares` if there is one, and telling of long copies.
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
        let claim = self.claim();
        disk::make_parent(&claim)?;
        fs::write(&claim, self.branch()).at("write", &claim)?;

        let git = self.checkout().repository();
        let branched = if existed {
            Ok(())
        } else {
            git.swap_ref(&branch_ref(self.branch()), start, None, "st: create")
        };
        let added = branched
            .and_then(|()| registry.add(self.path(), Some(self.branch()), start, Purpose::Work));
        drop(registry);

        let built = added.and_then(|entry| {
            fill(&entry)?;
            entry.finish()
        });
        if built.is_err() {
            // The first failure is the one to report, and `undo_create` can finish the job.
            let _ = self.dismantle(
                self.entry().filter(|entry| !entry.whole),
                (!existed).then_some(start),
            );
        }
        built
    }

    /// Takes back a [`create`](Self::create) that was cut short, or whose worker never started.
    ///
    /// It can be repeated, and leaves alone what `create` did not make. Should there be any work,
    /// that goes to the trash, named like the branch without a leading `st/`.
    pub fn undo_create(&self, start: &CommitId) -> Result<()> {
        if !self.claim().exists() {
            return Ok(());
        }
        self.checkout().await_orphans()?;
        let entry = self.entry();
        let moved = self
            .checkout()
            .tip(self.branch())?
            .is_some_and(|tip| tip != *start);
        let used = entry.as_ref().is_some_and(|entry| entry.whole)
            && !self.unsaved(std::slice::from_ref(start))?.is_empty();
        if moved || used {
            return self.remove(
                self.branch().strip_prefix("st/").unwrap_or(self.branch()),
                false,
            );
        }
        self.dismantle(entry, Some(start))
    }

    /// Removes the folder, and the branch if it is at `tip`, saving nothing.
    pub(crate) fn dismantle(&self, entry: Option<Entry>, tip: Option<&CommitId>) -> Result<()> {
        match entry {
            Some(entry) => entry.discard(self.checkout())?,
            None => registry::sweep(self.path())?,
        }
        let registry = Registry::lock(self.checkout())?;
        if let Some(tip) = tip
            && self.checkout().tip(self.branch())?.is_some()
        {
            registry.delete_branch(self.branch(), tip)?;
        }
        crate::fail_point("the branch is gone");
        disk::remove(&self.claim())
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
    let loan = spares.map_or(Ok(Loan::Nothing), |it| it.lend(checkout, entry))?;
    let sweep = || spares.map_or(Ok(()), |spares| spares.sweep(|name| git.call(name)));
    // A spare was put in order when it was taken in. This only finds what has touched it since.
    let is_ready = loan == Loan::Exact
        && std::thread::scope(|scope| {
            let swept = scope.spawn(sweep);
            let same = git.call("diff-files").arg("--quiet").run().is_ok();
            swept.join().is_ok_and(|swept| swept.is_ok()) && same
        });
    let has_index = matches!(loan, Loan::Current | Loan::Exact);
    let write_all = || {
        // Several at once fill the cores already, and git's helpers would only add their own cost.
        let alone = Vec::from_iter(entry.has_company().then_some("checkout.workers=1"));
        let call = git
            .call_with("read-tree", &alone)
            .args(["-v", "--reset", "-u", start]);
        call.checking_out(progress)
    };
    let written = match (is_ready, has_index) {
        (true, _) => Ok(()),
        (false, false) => write_all(),
        // Unlike `read-tree`, this looks at the files on every core.
        (false, true) => (git
            .call("checkout")
            .args(["--force", "--quiet", "--progress"]))
        .checking_out(progress)
        // The index may speak of objects that are gone.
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
    if loan != Loan::Nothing && !is_ready {
        sweep()?;
    }
    if checkout.is_shadow() {
        Modes::hand_down(checkout.git_dir(), &git)?;
        return include::copy(checkout, &git, progress);
    }
    // With no filter set up, git writes pointers in place of the files and says nothing.
    if !has_index
        && !git
            .call("ls-files")
            .args(["-z", "--", ":(attr:filter=lfs)"])
            .bytes()?
            .is_empty()
        && !lfs_works(&git)?
    {
        return Err(Error::LfsMissing);
    }
    include::copy(checkout, &git, progress)?;
    git.hook("post-checkout", &[&"0".repeat(start.len()), start, "1"])
}

fn lfs_works(git: &Git) -> Result<bool> {
    let filter = git
        .call("config")
        .args(["--get-regexp", r"^filter\.lfs\.(process|smudge)$"])
        .optional()?;
    Ok(filter.is_some_and(|filter| {
        !filter.contains("git-lfs ") || git.call("lfs").arg("version").run().is_ok()
    }))
}
