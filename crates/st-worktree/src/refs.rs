//! Reading and moving refs. Git moves them, and reads those of any storage that the reader does not know.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use crate::git::{self, Git};
use crate::{CommitId, Result};

pub(crate) fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// One move of a ref.
#[derive(Debug, PartialEq)]
pub(crate) struct ReflogEntry {
    pub(crate) commit: CommitId,
    /// Since 1970.
    pub(crate) seconds: u64,
    pub(crate) why: String,
}

impl Git {
    /// Newest first. A ref that is unborn or gone has none.
    pub(crate) fn reflog(&self, name: &str) -> Vec<ReflogEntry> {
        self.newest_of_reflog(name, None)
    }

    /// The entries from `seconds` after 1970 on. An old branch has thousands of others.
    pub(crate) fn reflog_since(&self, name: &str, seconds: u64) -> Vec<ReflogEntry> {
        const USUALLY_ENOUGH: usize = 100;
        if let Some(entries) = (self.reader()).and_then(|it| it.reflog_since(name, seconds)) {
            return entries;
        }
        let mut entries = self.newest_of_reflog(name, Some(USUALLY_ENOUGH));
        if entries
            .get(USUALLY_ENOUGH - 1)
            .is_some_and(|it| it.seconds >= seconds)
        {
            entries = self.reflog(name);
        }
        entries.retain(|it| it.seconds >= seconds);
        entries
    }

    fn newest_of_reflog(&self, name: &str, count: Option<usize>) -> Vec<ReflogEntry> {
        let options = ["--walk-reflogs", "--no-show-signature", "--date=unix"];
        let call = self.call("log").args(options);
        let call = call.args(count.map(|count| format!("--max-count={count}")));
        let listing = call.args(["--format=%H %gd %gs", name, "--"]).text();
        let parse = |line: &str| {
            let (commit, rest) = line.split_once(' ')?;
            let (_, rest) = rest.split_once("@{")?;
            let (seconds, why) = rest.split_once('}')?;
            Some(ReflogEntry {
                commit: commit.parse().ok()?,
                seconds: seconds.parse().ok()?,
                why: why.trim_start().into(),
            })
        };
        Vec::from_iter(listing.unwrap_or_default().lines().filter_map(parse))
    }

    pub(crate) fn branch(&self) -> Result<Option<String>> {
        if let Some((branch, _)) = self.loose_head() {
            return Ok(Some(branch));
        } else if let Some(branch) = self.reader().and_then(|it| it.branch()) {
            return Ok(branch);
        }
        let name = self
            .call("symbolic-ref")
            .args(["--quiet", "HEAD"])
            .optional()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// The ref named `prefix`, or those below it, sorted by name.
    pub(crate) fn refs(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let listing = self
            .call("for-each-ref")
            .args(["--format=%(refname) %(objectname)", prefix])
            .text()?;
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            // Git takes the prefix for a pattern.
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(name, id)| Ok((name.to_owned(), id.parse()?)))
            .collect()
    }

    pub(crate) fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        if let Some(commit) = self.loose_tip(branch) {
            return Ok(Some(commit));
        }
        let wanted = branch_ref(branch);
        if let Some(tip) = self.reader().and_then(|it| it.tip(&wanted)) {
            return Ok(tip);
        }
        Ok(self
            .refs(&wanted)?
            .into_iter()
            .find(|(name, _)| *name == wanted)
            .map(|(_, id)| id))
    }

    /// Points a ref at `commit`, wherever it was.
    pub(crate) fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        if self.reader().and_then(|it| it.tip(name)?).as_ref() == Some(commit) {
            return Ok(());
        }
        self.call("update-ref").args([name, commit.as_str()]).run()
    }

    /// Moves a ref if it is at `old`, or creates it if there is no `old`.
    pub(crate) fn swap_ref(
        &self,
        name: &str,
        new: &CommitId,
        old: Option<&CommitId>,
        why: &str,
    ) -> Result<()> {
        self.call("update-ref")
            .args([
                "-m",
                why,
                name,
                new.as_str(),
                old.map_or("", CommitId::as_str),
            ])
            .run()
    }

    /// Locks `HEAD` and its branch at `old`, ready to move to `new`.
    pub(crate) fn lock_head(&self, old: &CommitId, new: &CommitId, why: &str) -> Result<HeadLock> {
        let call = self
            .call_as_user("update-ref")
            .args(["-m", why, "--stdin"])
            .untranslated();
        let mut child = call.own_process_group().spawn_piped()?;
        let replies = child.stdout.take().map(BufReader::new);
        let mut lock = HeadLock {
            child: Some(child),
            replies,
        };
        lock.request_and_expect(
            &format!("start\nupdate HEAD {new} {old}\nprepare\n"),
            "prepare: ok",
        )?;
        Ok(lock)
    }
}

/// A prepared ref transaction. If it is dropped, or we die, git reads the end of its input and
/// lets go of the locks with nothing changed.
pub(crate) struct HeadLock {
    child: Option<Child>,
    replies: Option<BufReader<ChildStdout>>,
}

impl HeadLock {
    pub(crate) fn commit(mut self) -> Result<()> {
        crate::fail_point("the files have moved, the branch not");
        self.request_and_expect("commit\n", "commit: ok")
    }

    fn request_and_expect(&mut self, request: &str, expected: &str) -> Result<()> {
        let (Some(mut child), Some(replies)) = (self.child.take(), &mut self.replies) else {
            return Ok(());
        };
        let sent = child
            .stdin
            .as_mut()
            .is_some_and(|stdin| stdin.write_all(request.as_bytes()).is_ok());
        if sent
            && replies
                .lines()
                .map_while(Result::ok)
                .any(|line| line == expected)
        {
            self.child = Some(child);
            return Ok(());
        }
        Err(git::failure(
            "update-ref",
            &git::wait_with_output("update-ref", child)?,
        ))
    }
}

impl Drop for HeadLock {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // Waiting closes its input first.
            let _ = git::wait("update-ref", child);
        }
    }
}
