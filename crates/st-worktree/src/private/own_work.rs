//! The stash, branches and tags that a worker has made in its private git.

use std::fs;

use super::PrivateGit;
use super::refs::{REPLACED, Refs};
use crate::git::Git;
use crate::refs::branch_ref;
use crate::{CommitId, Result, Worktree, disk};

/// The commits that `refs/st/private/<key>` keeps in the user's repository, if there is that ref.
const KEPT: &str = "st-kept";

/// What goes when a private git does.
#[derive(Default)]
pub(crate) struct OwnWork {
    /// Full names and ids.
    refs: Vec<(String, String)>,
    /// Ids and messages, oldest first.
    stash: Vec<(String, String)>,
    /// What the worker has fetched, which the remote has too.
    pub(crate) fetched: Vec<String>,
}

impl OwnWork {
    /// The commits that hold it all.
    pub(crate) fn commits(&self, git: &Git) -> Result<Vec<CommitId>> {
        let ids = self.refs.iter().map(|(_, id)| id);
        let ids = ids.chain(self.stash.iter().map(|(id, _)| id));
        let ids = String::from_iter(ids.map(|id| format!("{id}\n")));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let call = git.call("rev-list");
        let call = call.args(["--no-walk", "--ignore-missing", "--stdin"]);
        call.input(ids).text()?.lines().map(str::parse).collect()
    }

    /// Lines for the message of an item in the trash.
    pub(crate) fn describe(&self) -> String {
        let refs = (self.refs.iter()).map(|(name, id)| format!("Ref: {name} {id}\n"));
        let stash = (self.stash.iter()).map(|(id, message)| format!("Stash: {id} {message}\n"));
        refs.chain(stash).collect()
    }

    pub(crate) fn parse(message: &str) -> Self {
        let pairs = |label| {
            let lines = message.lines().filter_map(|line| line.strip_prefix(label));
            Vec::from_iter(lines.filter_map(pair))
        };
        Self {
            refs: pairs("Ref: "),
            stash: pairs("Stash: "),
            fetched: Vec::new(),
        }
    }
}

fn pair(line: &str) -> Option<(String, String)> {
    let (first, rest) = line.split_once(' ')?;
    Some((first.into(), rest.into()))
}

impl PrivateGit {
    fn own_work(&self, own: &str) -> Result<OwnWork> {
        let (git, seen) = (self.git(), self.seen());
        let mut work = OwnWork::default();
        for (name, id) in Refs::of(&git)?.ids {
            if name == own || seen.ids.get(&name) == Some(&id) || self.is_link(&name) {
                continue;
            } else if name.starts_with("refs/remotes/") {
                work.fetched.push(id);
            } else if ["refs/heads/", "refs/tags/", REPLACED]
                .iter()
                .any(|it| name.starts_with(it))
            {
                work.refs.push((name, id));
            }
        }
        if self.is_reftable() || self.dir.join("logs/refs/stash").exists() {
            let entries = git.reflog("refs/stash").into_iter().rev();
            work.stash = entries.map(|it| (it.commit.to_string(), it.why)).collect();
        }
        Ok(work)
    }

    /// Keeps it from the user's `git gc`, which does not see a private git's refs.
    pub(super) fn keep_own_work(&self, user: &Git, own: &str) -> Result<()> {
        let work = self.own_work(own)?;
        let (file, description) = (self.dir.join(KEPT), work.describe());
        if fs::read_to_string(&file).unwrap_or_default() == description {
            return Ok(());
        }
        let commits = work.commits(user)?;
        let Some(first) = commits.first() else {
            return self.release_own_work(user);
        };
        let message = "What a worker has stashed, or put on a branch of its own";
        let all = user.private_commit(&user.tree_of(first)?, &Vec::from_iter(&commits), message)?;
        disk::replace(&file, description.as_bytes())?;
        let call = user.call("update-ref");
        call.args([&self.kept_ref(), all.as_str()]).run()
    }

    pub(super) fn release_own_work(&self, user: &Git) -> Result<()> {
        let file = self.dir.join(KEPT);
        if file.exists() {
            user.call("update-ref")
                .args(["-d", &self.kept_ref()])
                .run()?;
        }
        disk::remove(&file)
    }

    fn kept_ref(&self) -> String {
        format!("refs/st/private/{}", self.key())
    }
}

impl Worktree {
    pub(crate) fn own_work(&self) -> Result<OwnWork> {
        self.private().map_or(Ok(OwnWork::default()), |private| {
            private.own_work(&branch_ref(self.branch()))
        })
    }

    pub(crate) fn restore_own_work(&self, work: &OwnWork) -> Result<()> {
        let Some(private) = self.private() else {
            return Ok(());
        };
        let refs = work.refs.iter().filter(|(name, _)| !private.is_link(name));
        private.update_refs(&Vec::from_iter(
            refs.map(|(name, id)| format!("update {name} {id}\n")),
        ));
        for (id, message) in &work.stash {
            let options = ["--create-reflog", "-m", message, "refs/stash", id];
            private.git().call("update-ref").args(options).run()?;
        }
        Ok(())
    }
}
