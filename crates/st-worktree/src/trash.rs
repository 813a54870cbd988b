//! Removing a worktree and bringing it back.
//!
//! An item in the trash is one commit, at `refs/st/trash/<name>/<nanoseconds since 1970>`. Its
//! tree holds the files, its parents keep everything else alive, and its message says which is which.

use std::time::SystemTime;

use crate::create::populate;
use crate::git::{Call, Git};
use crate::index::PrivateIndex;
use crate::registry::Entry;
use crate::unsaved::Reach;
use crate::{Checkout, CommitId, Error, Parcel, Result, Spares, TreeId, Worktree, disk};

/// What a worktree had besides its files. Any part may have been deleted by hand.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) head: Option<CommitId>,
    pub(crate) tip: Option<CommitId>,
    pub(crate) index: Option<TreeId>,
}

impl State {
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

fn latest(git: &Git, name: &str) -> Result<Option<Item>> {
    let prefix = format!("refs/st/trash/{name}/");
    let items = git.refs(&prefix)?.into_iter();
    let newest = items
        .filter_map(|(name, commit)| Some((name.strip_prefix(&prefix)?.parse().ok()?, commit)))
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
    pub fn in_trash(&self, name: &str) -> Result<Option<Parcel>> {
        let Some(item) = latest(&self.repository(), name)? else {
            return Ok(None);
        };
        let (state, files) = (State::parse(&item.message), self.tree_of(&item.commit)?);
        let index = state.index.unwrap_or_else(|| files.clone());
        Ok(state
            .head
            .or(state.tip)
            .map(|head| Parcel { head, index, files }))
    }

    /// Drops what was put in the trash under `name` from `since` on and before `until`.
    pub fn expire(&self, name: &str, since: SystemTime, until: SystemTime) -> Result<()> {
        let (_pin, prefix) = (self.pin()?, format!("refs/st/trash/{name}/"));
        if !self.resting_place().exists() {
            return Ok(());
        }
        let nanos = |at: SystemTime| {
            at.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_nanos()
        };
        let (git, span) = (self.repository(), nanos(since)..nanos(until));
        for (name, _) in git.refs(&prefix)? {
            if name[prefix.len()..]
                .parse()
                .is_ok_and(|at| span.contains(&at))
            {
                git.call("update-ref").args(["-d", &name]).run()?;
            }
        }
        Ok(())
    }
}

impl Worktree {
    /// Saves `HEAD`, the branch, the index and every file that is not ignored under
    /// `refs/st/trash/<trash_name>/`, then removes the folder and, unless kept, the branch.
    ///
    /// Refuses with [`Error::NestedWork`] what the trash cannot hold, with [`Error::NotOurs`] a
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
        let _pin = self.checkout().pin()?;
        let entry = self.entry();
        let (path, claimed) = (self.path(), self.claim().exists());
        let ours = claimed && (path.is_symlink() || (path.is_dir() && entry.is_some()));
        if disk::present(path) && !ours {
            return Err(Error::NotOurs { path: path.into() });
        }
        if !claimed {
            return Ok(());
        }
        if let Some(entry) = entry.as_ref().filter(|entry| entry.whole) {
            let lock = entry.git_dir.join("locked");
            if lock.exists() {
                return Err(Error::Locked { path: lock });
            }
        }
        if path.is_symlink() {
            disk::remove(path)?;
        }
        let tip = self.checkout().tip(self.branch())?;
        self.save(
            trash_name,
            entry.as_ref().filter(|entry| entry.whole),
            tip.clone(),
        )?;
        if let Some((spares, entry)) = spares.zip(entry.as_ref().filter(|entry| entry.whole)) {
            spares.take_in(self.checkout(), entry);
        }
        self.dismantle(entry, tip.as_ref().filter(|_| !keep_branch))
    }

    fn save(&self, name: &str, entry: Option<&Entry>, tip: Option<CommitId>) -> Result<()> {
        let repository = self.checkout().repository();
        let mut state = State {
            tip,
            ..State::default()
        };
        let mut files = None;
        let mut parents = Vec::new();
        if let Some(entry) = entry {
            let git = entry.salvage();
            state.head = git.resolve("HEAD")?;
            let index = PrivateIndex::copy(&git)?;
            state.index = Some(index.staged_tree()?);
            if disk::is_folder(&entry.path) {
                entry.require_no_nested_work(&index, Reach::Everything)?;
                files = Some(index.stage_all(&[])?);
            } else {
                let paths = entry.stored_submodule_work()?;
                if !paths.is_empty() {
                    return Err(Error::NestedWork { paths });
                }
            }
            // An unfinished merge or rebase may be all that refers to these.
            for file in [
                "MERGE_HEAD",
                "MERGE_AUTOSTASH",
                "rebase-merge/autostash",
                "rebase-apply/autostash",
            ] {
                let ids = std::fs::read_to_string(entry.git_dir.join(file)).unwrap_or_default();
                parents.extend(ids.lines().filter_map(|id| id.parse::<CommitId>().ok()));
            }
        }

        let previous = latest(&repository, name)?;
        let description = state.describe();
        // After a removal that was cut short, an item without files must not hide the full one.
        let known = |item: &Item| description.lines().all(|line| item.message.contains(line));
        if files.is_none() && previous.as_ref().is_some_and(known) {
            return Ok(());
        }
        let tree = match (files.or_else(|| state.index.clone()), &state.tip) {
            (Some(tree), _) => tree,
            (None, Some(tip)) => repository.tree_of(tip)?,
            (None, None) => return Ok(()),
        };
        if let Some(index) = &state.index {
            parents.push(repository.private_commit(
                index,
                &Vec::from_iter(&state.head),
                "What was staged",
            )?);
        }
        let mut parents: Vec<_> = state
            .head
            .iter()
            .chain(&state.tip)
            .chain(&parents)
            .collect();
        parents.dedup();
        let message = format!("Removed worktree of {}\n\n{description}", self.branch());
        let commit = repository.private_commit(&tree, &parents, &message)?;

        // Later items sort later even if the clock was set back.
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let number = previous.map_or(now, |item| now.max(item.number.saturating_add(1)));
        repository.swap_ref(
            &format!("refs/st/trash/{name}/{number}"),
            &commit,
            None,
            "st: remove",
        )
    }

    /// Brings back what was last removed under `trash_name`: branch, `HEAD`, index and files.
    ///
    /// The item stays in the trash. A `HEAD` that had left the branch comes back detached. Fails
    /// with [`Error::NotInTrash`], [`Error::PathExists`], or [`Error::BranchExists`] if a branch
    /// of this name now points elsewhere.
    pub fn restore(&self, trash_name: &str) -> Result<()> {
        let _pin = self.checkout().pin()?;
        drop(self.checkout().wake()?);
        let item = latest(&self.checkout().repository(), trash_name)?;
        let item = item.ok_or_else(|| Error::NotInTrash {
            name: trash_name.into(),
        })?;
        let state = State::parse(&item.message);
        let tip = state
            .tip
            .as_ref()
            .or(state.head.as_ref())
            .unwrap_or(&item.commit);
        let head = state.head.as_ref().unwrap_or(tip);
        match self.entry() {
            Some(cut_short) if !cut_short.whole => cut_short.discard(self.checkout())?,
            Some(_) if !disk::present(self.path()) => self.remove(trash_name, true)?,
            _ => {}
        }
        self.build(tip, true, |entry| {
            populate(self.checkout(), entry, None, &drop)?;
            let git = entry.git();
            if head != tip {
                git.call("update-ref")
                    .args(["--no-deref", "HEAD", head.as_str()])
                    .run()?;
            }
            let files = item.commit.as_str();
            git.call("read-tree").args(["--reset", "-u", files]).run()?;
            git.write_beyond_patterns(head, files, |name| git.call(name))?;
            git.set_index(state.index.as_ref().map_or(head.as_str(), TreeId::as_str))
        })
    }
}

impl Git {
    /// A sparse worktree would leave out what a worker wrote beyond its patterns since `head`.
    pub(crate) fn write_beyond_patterns<'g>(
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
        fn a_state_reads_back_with_any_parts_missing(ids in proptest::array::uniform3(proptest::option::of("[0-9a-f]{40}|[0-9a-f]{64}"))) {
            let [head, tip, index] = ids;
            let state = State {
                head: head.map(|id| id.parse().unwrap()),
                tip: tip.map(|id| id.parse().unwrap()),
                index: index.map(|id| id.parse().unwrap()),
            };
            let read = State::parse(&format!("tree 0\n\nRemoved worktree of Head: x\n\n{}", state.describe()));
            assert_eq!((read.head, read.tip, read.index), (state.head, state.tip, state.index));
        }
    }
}
