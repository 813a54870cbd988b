//! Checking out a worktree's submodules from the user's own, and handing commits back to those.

use std::fs;
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::error::Context;
use crate::git::Git;
use crate::index::PrivateIndex;
use crate::{Checkout, CommitId, Result, TreeId, Worktree, disk, os};

/// In a submodule's git folder: the commit at which it was last seen to be as the project pins it.
const IN_STEP: &str = "st-in-step";

/// Gives `git`'s working tree each submodule that the one at `users` has checked out, at the commit that it pins.
///
/// One that is there already follows the pin, unless the worker has moved or edited it. Git leaves it behind
/// in a merge or a rebase, which would then look like a change back.
pub(crate) fn check_out_submodules(git: &Git, users: &Path) -> Result<()> {
    for path in git.submodules()? {
        let (folder, source) = (git.root.join(&path), users.join(&path));
        let is_inside = disk::parents(&path).all(|it| disk::is_folder(&git.root.join(it)));
        let (true, Some(pin)) = (
            is_inside && disk::is_folder(&folder),
            git.pinned(":0", &path)?,
        ) else {
            continue;
        };
        let source = Checkout::open(&source).ok().flatten();
        let inner = match (Checkout::open(&folder)?, &source) {
            (Some(inner), _) => follow_pin(inner, source.as_ref(), &pin)?,
            (None, Some(source)) if disk::children(&git.root, &path)?.is_empty() => {
                clone(git, &path, source, &pin)?
            }
            (None, _) => None,
        };
        if let Some((inner, source)) = inner.zip(source) {
            check_out_submodules(&inner.git(), source.root())?;
        }
    }
    Ok(())
}

/// Puts each submodule at the commit that `files` has for it, which need not be staged.
pub(crate) fn move_submodules(git: &Git, users: &Path, files: &TreeId) -> Result<()> {
    check_out_submodules(git, users)?;
    for path in git.submodules()? {
        if let Some(commit) = git.pinned(files.as_str(), &path)?
            && let Some(inner) = Checkout::open(&git.root.join(&path))?
            && let Some(source) = Checkout::open(&users.join(&path))?
            && inner.head()? != commit
        {
            inner.git().take_commit(&source.git(), &commit, None)?;
            inner.git().detach_at(&commit)?;
            check_out_submodules(&inner.git(), source.root())?;
        }
    }
    Ok(())
}

fn clone(git: &Git, path: &Path, source: &Checkout, pin: &CommitId) -> Result<Option<Checkout>> {
    let (folder, git_dir) = (git.root.join(path), git.git_dir.join("modules").join(path));
    let inner = Git::at(&folder, &git_dir);
    if git_dir.exists() {
        // It has come back from the trash, or the worker has switched to a commit without it and back.
        let link = [b"gitdir: ", &*os::bytes_of(&git_dir), b"\n"].concat();
        disk::replace(&folder.join(".git"), &link)?;
        forget_working_tree(&git_dir);
        inner
            .call("read-tree")
            .args(["--reset", "-u", "HEAD"])
            .run()?;
        return Checkout::open(&folder)?.map_or(Ok(None), |it| follow_pin(it, Some(source), pin));
    } else if !source.has(pin)? {
        debug!(?path, %pin, "the user's submodule lacks the commit");
        return Ok(None);
    }
    disk::make_parent(&git_dir)?;
    // From a path, git links the objects rather than copying them.
    let (source, options) = (
        source.git(),
        ["--quiet", "--no-checkout", "--origin=origin"],
    );
    let call = source
        .call("clone")
        .env("GIT_ALLOW_PROTOCOL", "file")
        .args(options);
    let call = call.arg("--separate-git-dir").arg(&git_dir);
    call.arg("--").arg(&source.git_dir).arg(&folder).run()?;
    let remote = inner.call("config");
    match source.call("config").arg("remote.origin.url").optional()? {
        Some(url) => remote.args(["--", "remote.origin.url", &url]),
        None => remote.args(["--remove-section", "remote.origin"]),
    }
    .run()?;
    // On another machine, that is where the user's identity and filters are.
    let settings = source.git_dir.join(crate::mirror::SETTINGS_FILE);
    if settings.exists() {
        inner
            .call("config")
            .arg("include.path")
            .arg(settings)
            .run()?;
    }
    // Else Git LFS would download again what the user has.
    let (ours, theirs) = (git_dir.join("lfs"), source.git_dir.join("lfs"));
    if theirs.is_dir() && !disk::present(&ours) {
        os::symlink(&theirs, &ours).at("create", &ours)?;
    }
    // A shallow repository is cloned only as far as its branches reach.
    inner.take_commit(&source, pin, None)?;
    inner.detach_at(pin)?;
    disk::replace(&git_dir.join(IN_STEP), pin.as_str().as_bytes())?;
    Checkout::open(&folder)
}

fn follow_pin(
    inner: Checkout,
    source: Option<&Checkout>,
    pin: &CommitId,
) -> Result<Option<Checkout>> {
    let (git, marker) = (inner.git(), inner.git_dir().join(IN_STEP));
    let (head, last) = (git.resolve("HEAD")?, fs::read_to_string(&marker).ok());
    let is_unmoved = last.is_some() && last.as_deref() == head.as_ref().map(CommitId::as_str);
    if head.as_ref() != Some(pin) {
        if !is_unmoved || !inner.uncommitted()?.is_empty() {
            return Ok(Some(inner));
        }
        let taken = source.map_or(Ok(()), |source| git.take_commit(&source.git(), pin, None));
        if let Err(error) = taken.and_then(|()| git.detach_at(pin)) {
            // Empty, it leaves the pin alone. Its repository stays, unless that lies in the folder.
            debug!(dir = ?git.root, %error, "a submodule cannot follow its pin");
            if !inner.git_dir().starts_with(&git.root) {
                disk::remove(&git.root)?;
                fs::create_dir(&git.root).at("create", &git.root)?;
            }
            return Ok(None);
        }
    } else if is_unmoved {
        return Ok(Some(inner));
    }
    disk::replace(&marker, pin.as_str().as_bytes())?;
    Ok(Some(inner))
}

/// Copies the commit at which `inner` is, and the one that `outer` has committed for it, into the user's submodule
/// at `users`. Says whether they have that submodule, and each one inside it that needs a commit.
pub(super) fn hand_over(outer: &Git, path: &Path, inner: &Checkout, users: &Path) -> Result<bool> {
    let Some(users) = Checkout::open(users).ok().flatten() else {
        return Ok(false);
    };
    let git = inner.git();
    let mut commits = Vec::from_iter(
        git.resolve("HEAD")?
            .into_iter()
            .chain(outer.pinned("HEAD", path)?),
    );
    commits.dedup();
    for commit in &commits {
        if !users.has(commit)? && inner.has(commit)? {
            let name = format!("refs/st/commits/{commit}");
            users.git().take_commit(&git, commit, Some(&name))?;
        }
    }
    for path in git.submodules()? {
        if let Some(deeper) = Checkout::open(&git.root.join(&path))? {
            let own = deeper
                .git()
                .call("rev-list")
                .args(["-1", "HEAD", "--not", "--remotes", "--"])
                .text()?;
            if !hand_over(&git, &path, &deeper, &users.root().join(&path))? && !own.is_empty() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// After a merge from `before` in the user's checkout, moves each submodule that was at its old pin and has no
/// changes. Else their next `git commit -a` would take the merge back.
pub(crate) fn follow_merge(git: &Git, before: &CommitId) -> Result<()> {
    for path in git.submodules()? {
        let (old, new) = (
            git.pinned(before.as_str(), &path)?,
            git.pinned(":0", &path)?,
        );
        if let Some((old, new)) = old.zip(new).filter(|(old, new)| old != new)
            && let Some(inner) = Checkout::open(&git.root.join(&path))?
            && inner.head()? == old
            && inner.uncommitted()?.is_empty()
            && inner.has(&new)?
        {
            inner.git().detach_at(&new)?;
            follow_merge(&inner.git(), &old)?;
        }
    }
    Ok(())
}

/// Lets a git folder serve whichever working tree leads to it.
pub(super) fn forget_working_tree(git_dir: &Path) {
    let git = Git::explicit(git_dir, git_dir);
    // It fails if there is no such setting.
    let _ = git.call("config").args(["--unset", "core.worktree"]).run();
}

impl Git {
    fn submodules(&self) -> Result<Vec<PathBuf>> {
        if self.root.join(".gitmodules").exists() {
            let index = PrivateIndex::copy(self)?;
            let is_settled = |path: &&PathBuf| !index.unmerged.contains(path);
            Ok(index
                .submodules
                .iter()
                .filter(is_settled)
                .cloned()
                .collect())
        } else {
            Ok(Vec::new())
        }
    }

    /// Fetches a commit unless it is here already, and keeps it under `name`.
    fn take_commit(&self, from: &Git, commit: &CommitId, name: Option<&str>) -> Result<()> {
        if self.resolve(&format!("{commit}^{{commit}}"))?.is_some() {
            return Ok(());
        }
        // Only this version of the protocol hands out a commit that no ref names.
        let call = self.call_with("fetch", &["protocol.version=2"]);
        let call = call
            .env("GIT_ALLOW_PROTOCOL", "file")
            .args(crate::mirror::ONLY_FETCH);
        let refspec = format!("{commit}:{}", name.unwrap_or_default());
        call.arg("--update-shallow")
            .arg(&from.git_dir)
            .arg(refspec)
            .run()
    }

    fn detach_at(&self, commit: &CommitId) -> Result<()> {
        let options = [
            "--quiet",
            "--no-overwrite-ignore",
            "--detach",
            commit.as_str(),
        ];
        self.call("checkout").args(options).run()
    }
}

impl Worktree {
    /// A copy of its index, once the submodules are where that pins them.
    pub(crate) fn current_index<'g>(&self, git: &'g Git) -> Result<PrivateIndex<'g>> {
        check_out_submodules(git, self.checkout().root())?;
        PrivateIndex::of_worktree(git)
    }
}
