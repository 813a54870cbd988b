//! Removing a worktree and bringing it back.
//!
//! An item in the trash is one commit, at `refs/st/trash/<name>/<nanoseconds since 1970>`. Its
//! tree holds the files, its parents keep everything else alive, and its message says which is which.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::create::populate;
use crate::git::{Call, Git};
use crate::index::PrivateIndex;
use crate::nested::{SavedRepositories, check_out_submodules};
use crate::private::OwnWork;
use crate::registry::Entry;
use crate::{Checkout, CommitId, Error, Result, Spares, TreeId, Worktree, WorktreeState, disk};

/// What a worktree had besides its files. Any part may have been deleted by hand.
#[derive(Default)]
pub(crate) struct SavedIds {
    pub(crate) head: Option<CommitId>,
    pub(crate) tip: Option<CommitId>,
    pub(crate) index: Option<TreeId>,
}

impl SavedIds {
    pub(crate) fn describe(&self) -> String {
        let parts = [
            self.head.as_ref().map(|id| format!("Head: {id}\n")),
            self.tip.as_ref().map(|id| format!("Branch: {id}\n")),
            self.index.as_ref().map(|id| format!("Index: {id}\n")),
        ];
        parts.into_iter().flatten().collect()
    }

    fn parse(message: &str) -> Self {
        let field = |name| message.lines().find_map(|line| line.strip_prefix(name));
        Self {
            head: field("Head: ").and_then(|id| id.parse().ok()),
            tip: field("Branch: ").and_then(|id| id.parse().ok()),
            index: field("Index: ").and_then(|id| id.parse().ok()),
        }
    }
}

struct Item {
    number: u128,
    commit: CommitId,
    message: String,
}

fn nanos(at: SystemTime) -> u128 {
    let since = at.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_nanos()
}

fn latest(git: &Git, name: &str) -> Result<Option<Item>> {
    latest_until(git, name, None)
}

fn latest_until(git: &Git, name: &str, until: Option<SystemTime>) -> Result<Option<Item>> {
    let prefix = format!("refs/st/trash/{name}/");
    let items = git.refs(&prefix)?.into_iter();
    let newest = items
        .filter_map(|(name, commit)| Some((name.strip_prefix(&prefix)?.parse().ok()?, commit)))
        .filter(|(number, _)| until.is_none_or(|until| *number <= nanos(until)))
        .max();
    let Some((number, commit)) = newest else {
        return Ok(None);
    };
    let message = git
        .call("cat-file")
        .args(["commit", commit.as_str()])
        .text()?;
    Ok(Some(Item {
        number,
        commit,
        message,
    }))
}

impl Checkout {
    /// What [`Worktree::restore`] would bring back under `name`, if that has a `HEAD`.
    pub fn in_trash(&self, name: &str) -> Result<Option<WorktreeState>> {
        let Some(item) = latest(&self.repository(), name)? else {
            return Ok(None);
        };
        let (ids, files) = (SavedIds::parse(&item.message), self.tree_of(&item.commit)?);
        let index = ids.index.unwrap_or_else(|| files.clone());
        Ok(ids
            .head
            .or(ids.tip)
            .map(|head| WorktreeState { head, index, files }))
    }

    /// If the item that was the latest under `name` at `time` holds only a commit that one of the user's branches
    /// has too: that commit, and the time of the item. [`put_in_trash`](Self::put_in_trash) can make it anew.
    pub fn redundant_in_trash(
        &self,
        name: &str,
        time: SystemTime,
    ) -> Result<Option<(CommitId, SystemTime)>> {
        let git = self.repository();
        let Some(item) = latest_until(&git, name, Some(time))? else {
            return Ok(None);
        };
        let ids = SavedIds::parse(&item.message);
        let nested = SavedRepositories::place(self, name).join(item.number.to_string());
        let Some(head) = ids.head.or(ids.tip).filter(|_| !nested.exists()) else {
            return Ok(None);
        };
        let files = git.tree_of(&head)?;
        let options = ["--no-commit-header", "--format=%T", item.commit.as_str()];
        let call = git.call("rev-list").args(options);
        let only_here = call
            .args(["--not", "--exclude=st/*", "--branches", "--"])
            .text()?;
        // The item's own commit, and the one for its index.
        let own = 1 + usize::from(ids.index.is_some());
        let is_redundant = only_here.lines().eq(vec![files.as_str(); own]);
        let at = SystemTime::UNIX_EPOCH + Duration::from_nanos(item.number as u64);
        Ok(is_redundant.then_some((head, at)))
    }

    /// Drops what was put in the trash under `name` from `since` on and before `until`.
    pub fn expire(&self, name: &str, since: SystemTime, until: SystemTime) -> Result<()> {
        let (_pin, prefix) = (self.pin()?, format!("refs/st/trash/{name}/"));
        if !self.repository_dir().exists() {
            return Ok(());
        }
        let (git, span) = (self.repository(), nanos(since)..nanos(until));
        let is_due = |number: &str| number.parse().is_ok_and(|at| span.contains(&at));
        for (name, _) in git.refs(&prefix)? {
            if is_due(&name[prefix.len()..]) {
                git.call("update-ref").args(["-d", &name]).run()?;
            }
        }
        let place = SavedRepositories::place(self, name);
        for number in disk::children(&place, "".as_ref()).unwrap_or_default() {
            if number.to_str().is_some_and(is_due) {
                disk::remove(&place.join(number))?;
            }
        }
        let _ = std::fs::remove_dir(place);
        Ok(())
    }
}

impl Worktree {
    /// Saves `HEAD`, its branches and stash, the index and every file that is not ignored under
    /// `refs/st/trash/<trash_name>/`, then removes the folder and, unless kept, the branch.
    ///
    /// Submodules and nested repositories with work of their own are saved whole.
    ///
    /// Refuses with [`Error::NestedWork`] a repository in place of its `.git`, with [`Error::NotOurs`] a
    /// folder that [`create`](Self::create) did not make, and with [`Error::Locked`] one under
    /// `git worktree lock`. Links are never followed. A branch that is checked out elsewhere
    /// stays. It can be repeated, also after a crash.
    pub fn remove(&self, trash_name: &str, keep_branch: bool) -> Result<()> {
        self.remove_with(trash_name, keep_branch, None)
    }

    /// As [`remove`](Self::remove), and keeps the folder among `spares`.
    pub fn remove_with(
        &self,
        trash_name: &str,
        keep_branch: bool,
        spares: Option<&Spares>,
    ) -> Result<()> {
        self.remove_saving(trash_name, keep_branch, spares, &[])
    }

    /// As [`remove_with`](Self::remove_with), and saves these `ignored` files too. They are ignored again
    /// when they come back.
    pub fn remove_saving(
        &self,
        trash_name: &str,
        keep_branch: bool,
        spares: Option<&Spares>,
        ignored: &[PathBuf],
    ) -> Result<()> {
        let _pin = self.checkout().pin()?;
        let entry = self.entry();
        let (path, has_marker) = (self.path(), self.branch_marker().exists());
        let ours = has_marker && (path.is_symlink() || (path.is_dir() && entry.is_some()));
        if disk::present(path) && !ours {
            return Err(Error::NotOurs { path: path.into() });
        }
        if !has_marker {
            return Ok(());
        }
        if let Some(entry) = entry.as_ref().filter(|entry| entry.is_complete) {
            let lock = entry.git_dir.join("locked");
            if lock.exists() {
                return Err(Error::Locked { path: lock });
            }
        }
        if path.is_symlink() {
            disk::remove(path)?;
        }
        self.publish_branch()?;
        let tip = self.checkout().tip(self.branch())?;
        self.save(
            trash_name,
            entry.as_ref().filter(|entry| entry.is_complete),
            tip.clone(),
            ignored,
        )?;
        if let Some((spares, entry)) = spares.zip(entry.as_ref().filter(|entry| entry.is_complete))
        {
            spares.recycle(self.checkout(), entry);
        }
        self.remove_without_saving(entry, tip.as_ref().filter(|_| !keep_branch))
    }

    fn save(
        &self,
        name: &str,
        entry: Option<&Entry>,
        tip: Option<CommitId>,
        ignored: &[PathBuf],
    ) -> Result<()> {
        let repository = self.checkout().repository();
        let mut ids = SavedIds {
            tip,
            ..SavedIds::default()
        };
        let (mut files, mut nested) = (None, SavedRepositories::default());
        let own_work = self.own_work()?;
        let mut parents = own_work.commits(&repository)?;
        if let Some(entry) = entry {
            let git = entry.explicit_git();
            ids.head = git.resolve("HEAD")?;
            let index = PrivateIndex::of_worktree(&git)?;
            ids.index = Some(index.staged_tree()?);
            let has_folder = disk::is_folder(&entry.path);
            nested = SavedRepositories::find(entry, has_folder.then_some(&index))?;
            if has_folder {
                files = Some(index.stage_with(ignored, &nested.folders)?);
            }
            parents.extend(git.left_behind());
            // An unfinished merge or rebase may be all that refers to these.
            for file in [
                "MERGE_HEAD",
                "MERGE_AUTOSTASH",
                "rebase-merge/autostash",
                "rebase-apply/autostash",
            ] {
                let text = std::fs::read_to_string(entry.git_dir.join(file)).unwrap_or_default();
                parents.extend(text.lines().filter_map(|id| id.parse::<CommitId>().ok()));
            }
        }

        let place = SavedRepositories::place(self.checkout(), name);
        let previous = latest(&repository, name)?;
        let description = ids.describe() + &own_work.describe();
        // After a removal that was cut short, an item without files must not hide the full one.
        let known = |item: &Item| description.lines().all(|line| item.message.contains(line));
        let has_nested = |item: &Item| place.join(item.number.to_string()).exists();
        let is_saved = |item: &Item| known(item) && (nested.is_empty() || has_nested(item));
        if files.is_none() && previous.as_ref().is_some_and(is_saved) {
            return Ok(());
        }
        let tree = match (files.or_else(|| ids.index.clone()), &ids.tip) {
            (Some(tree), _) => tree,
            (None, Some(tip)) => repository.tree_of(tip)?,
            (None, None) => match parents.first() {
                Some(commit) => repository.tree_of(commit)?,
                None => return Ok(()),
            },
        };
        if let Some(index) = &ids.index {
            parents.push(repository.private_commit(
                index,
                &Vec::from_iter(&ids.head),
                "What was staged",
            )?);
        }
        let mut parents: Vec<_> = ids.head.iter().chain(&ids.tip).chain(&parents).collect();
        parents.dedup();
        let message = format!("Removed worktree of {}\n\n{description}", self.branch());
        let commit = repository.private_commit(&tree, &parents, &message)?;

        // Later items sort later even if the clock was set back.
        let now = nanos(SystemTime::now());
        let number = previous.map_or(now, |item| now.max(item.number.saturating_add(1)));
        if let Some(entry) = entry {
            nested.save(entry, &place.join(number.to_string()))?;
        }
        repository.swap_ref(
            &format!("refs/st/trash/{name}/{number}"),
            &commit,
            None,
            "st: remove",
        )
    }

    /// Brings back what was last removed under `trash_name`: branches, stash, `HEAD`, index and files.
    ///
    /// The item stays in the trash. A `HEAD` that had left the branch comes back detached. Fails
    /// with [`Error::NotInTrash`], [`Error::PathExists`], or [`Error::BranchExists`] if a branch
    /// of this name now points elsewhere.
    pub fn restore(&self, trash_name: &str) -> Result<()> {
        self.restore_as_of(trash_name, None)
    }

    /// As [`restore`](Self::restore), but of the items that were in the trash at `time`, if there is one.
    pub fn restore_as_of(&self, trash_name: &str, time: Option<SystemTime>) -> Result<()> {
        let _pin = self.checkout().pin()?;
        drop(self.checkout().lock_shadow()?);
        let item = latest_until(&self.checkout().repository(), trash_name, time)?;
        let item = item.ok_or_else(|| Error::NotInTrash {
            name: trash_name.into(),
        })?;
        let ids = SavedIds::parse(&item.message);
        let tip = ids
            .tip
            .as_ref()
            .or(ids.head.as_ref())
            .unwrap_or(&item.commit);
        let head = ids.head.as_ref().unwrap_or(tip);
        // A restore that was killed before it had registered the worktree leaves an empty folder.
        if self.entry().is_none() && self.branch_marker().exists() {
            let _ = std::fs::remove_dir(self.path());
        }
        match self.entry() {
            Some(cut_short) if !cut_short.is_complete => cut_short.discard(self.checkout())?,
            Some(_) if !disk::present(self.path()) => self.remove(trash_name, true)?,
            None if self.private().is_some() && !disk::present(self.path()) => {
                self.remove(trash_name, true)?
            }
            _ => {}
        }
        let nested = SavedRepositories::place(self.checkout(), trash_name);
        let nested = nested.join(item.number.to_string());
        self.build(tip, true, |entry| {
            SavedRepositories::restore_stored(&nested, entry)?;
            populate(self.checkout(), entry, None, &drop)?;
            let git = entry.git();
            if head != tip {
                git.call("update-ref")
                    .args(["--no-deref", "HEAD", head.as_str()])
                    .run()?;
            }
            self.restore_own_work(&OwnWork::parse(&item.message))?;
            let files = item.commit.as_str();
            git.call("read-tree").args(["--reset", "-u", files]).run()?;
            git.write_outside_sparse_patterns(head, files, |name| git.call(name))?;
            check_out_submodules(&git, self.checkout().root())?;
            SavedRepositories::restore_folders(&nested, entry)?;
            git.set_index(ids.index.as_ref().map_or(head.as_str(), TreeId::as_str))
        })
    }
}

impl Git {
    /// Writes the files changed since `head`, even those that the sparse patterns would leave out.
    pub(crate) fn write_outside_sparse_patterns<'g>(
        &self,
        head: &CommitId,
        files: &str,
        call: impl Fn(&'static str) -> Call<'g>,
    ) -> Result<()> {
        let written = self
            .diff_tree()
            .args(["-z", "--name-only", "--diff-filter=d", head.as_str(), files])
            .paths()?;
        let call = call("checkout-index").args(["--force", "--ignore-skip-worktree-bits"]);
        call.input_paths(written).run()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn saved_ids_read_back_with_any_missing(ids in proptest::array::uniform3(proptest::option::of("[0-9a-f]{40}|[0-9a-f]{64}"))) {
            let [head, tip, index] = ids;
            let ids = SavedIds {
                head: head.map(|id| id.parse().unwrap()),
                tip: tip.map(|id| id.parse().unwrap()),
                index: index.map(|id| id.parse().unwrap()),
            };
            let read = SavedIds::parse(&format!("tree 0\n\nRemoved worktree of Head: x\n\n{}", ids.describe()));
            assert_eq!((read.head, read.tip, read.index), (ids.head, ids.tip, ids.index));
        }
    }
}
