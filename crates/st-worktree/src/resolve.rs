//! A merge in a worker's own worktree, which it is to resolve.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::{CommitId, Error, Result, Worktree};

impl Worktree {
    /// Merges `theirs` without committing, and leaves conflicts in the files as `git merge` does. It does nothing
    /// in mid-merge. `label` names the other side in the message of the commit.
    pub fn begin_merge(&self, theirs: &CommitId, label: &str) -> Result<()> {
        let git = self.open()?.git();
        if is_merging(&git) {
            return Ok(());
        }
        git.require_finished()?;
        // What the user has set for their own merges must not finish this one, or hide a conflict.
        let settings = [
            "merge.autoStash=false",
            "merge.verifySignatures=false",
            "rerere.enabled=false",
        ];
        let options = [
            "--no-commit",
            "--no-ff",
            "--no-squash",
            "--no-log",
            "--quiet",
        ];
        let message = format!("Merge {label} into {}", self.branch());
        git.when_unlocked(|| {
            let call = git.call_with("merge", &settings).args(options);
            call.args(["-m", &message, theirs.as_str()])
                .run_despite_conflicts()
        })
    }

    /// Commits the merge that is under way, if there is one, with the user's hooks. A text file whose conflict was
    /// resolved need not be staged. Gives the paths that are still in conflict, in which case nothing is committed.
    pub fn finish_merge(&self) -> Result<Vec<PathBuf>> {
        let git = self.open()?.git();
        if !is_merging(&git) {
            return Ok(Vec::new());
        }
        let (mut resolved, mut open) = (Vec::new(), Vec::new());
        let unmerged = git
            .call("diff-files")
            .args(["--name-only", "--diff-filter=U", "-z"]);
        for path in BTreeSet::from_iter(unmerged.paths()?) {
            let is_resolved = is_edited(&git, &path)?;
            if is_resolved {
                &mut resolved
            } else {
                &mut open
            }
            .push(path);
        }
        if !open.is_empty() {
            return Ok(open);
        } else if !resolved.is_empty() {
            git.when_unlocked(|| git.call("update-index").input_paths(&resolved).run())?;
        }
        let call = git
            .call_as_user("commit")
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        let call = call.args(["--quiet", "--no-edit", "--cleanup=strip"]);
        let refusal = match self.private() {
            Some(private) => private.as_user(|| call.failure_output()),
            None => call.failure_output(),
        };
        if let Some(output) = refusal? {
            return Err(Error::CommitRefused { output });
        }
        self.publish_branch().map(|()| Vec::new())
    }
}

fn is_merging(git: &Git) -> bool {
    // The merge or commit of a process that was killed may still be running.
    git.wait_for_writers();
    git.git_dir.join("MERGE_HEAD").exists()
}

/// Whether somebody has worked the markers out of a file in conflict. Where git writes none, as for a binary or a
/// deleted file, it leaves one side as it is, and only staging that shows that it was chosen.
fn is_edited(git: &Git, path: &Path) -> Result<bool> {
    let file = git.root.join(path);
    let (false, Ok(text)) = (file.is_symlink(), fs::read(&file)) else {
        return Ok(false);
    };
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>");
    if text.split(|&byte| byte == b'\n').any(is_marker) {
        return Ok(false);
    }
    let mut as_left = OsString::from("AUTO_MERGE:");
    as_left.push(path);
    let as_left = git
        .call("rev-parse")
        .args(["--quiet", "--verify"])
        .arg(as_left)
        .optional()?;
    let now = git.call("hash-object").arg("--").arg(path).text()?;
    Ok(as_left.is_some_and(|it| it != now))
}
