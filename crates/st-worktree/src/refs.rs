//! Reading and moving refs, always through git so that any ref storage works.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use crate::error::Doing;
use crate::git::{self, Git};
use crate::{CommitId, Result};

pub(crate) fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Git {
    pub(crate) fn branch(&self) -> Result<Option<String>> {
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
        let wanted = branch_ref(branch);
        Ok(self
            .refs(&wanted)?
            .into_iter()
            .find(|(name, _)| *name == wanted)
            .map(|(_, id)| id))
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
        let mut child = call.shielded().converse()?;
        let replies = child.stdout.take().map(BufReader::new);
        let mut lock = HeadLock {
            child: Some(child),
            replies,
        };
        lock.say(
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
        self.say("commit\n", "commit: ok")
    }

    fn say(&mut self, request: &str, expected: &str) -> Result<()> {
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
            &child.wait_with_output().doing("wait for git")?,
        ))
    }
}

impl Drop for HeadLock {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // Waiting closes its input first.
            let _ = child.wait();
        }
    }
}
