//! All that a worktree holds, as three ids, so that two worktrees can be kept alike.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::index::PrivateIndex;
use crate::trash::State;
use crate::unsaved::Reach;
use crate::{Checkout, CommitId, Result, TreeId, Worktree};

/// What a working tree has committed, staged and lying in its folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parcel {
    /// The commit that is checked out.
    pub head: CommitId,
    /// What is staged.
    pub index: TreeId,
    /// All files that are not ignored.
    pub files: TreeId,
}

impl Parcel {
    /// These files on top of `head`, all of them staged.
    pub fn new(head: CommitId, files: TreeId) -> Self {
        let index = files.clone();
        Self { head, index, files }
    }

    fn of(git: &Git, index: &PrivateIndex<'_>) -> Result<Self> {
        Ok(Self {
            head: git.head()?,
            index: index.staged_tree()?,
            files: index.stage_all(&[])?,
        })
    }
}

impl Checkout {
    /// What it holds now; for a shadow, what it held when it was last refreshed.
    pub fn parcel(&self) -> Result<Parcel> {
        if self.is_shadow() {
            let head = self.head()?;
            return Ok(Parcel::new(head.clone(), self.tree_of(&head)?));
        }
        let git = self.git();
        Parcel::of(&git, &PrivateIndex::copy(&git)?)
    }

    /// A commit with the parcel's files, which reaches the rest of it too.
    pub fn seal(&self, parcel: &Parcel) -> Result<CommitId> {
        match parcel.index == parcel.files && parcel.files == self.tree_of(&parcel.head)? {
            true => Ok(parcel.head.clone()),
            false => self.wrap(parcel),
        }
    }

    /// Puts a parcel in the trash, as if a worktree that held it had been removed `at` that time.
    pub fn put_in_trash(&self, name: &str, parcel: &Parcel, at: SystemTime) -> Result<()> {
        let at = at
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        self.keep(
            &format!("trash/{name}/{}", at.as_nanos()),
            &self.wrap(parcel)?,
        )
    }

    fn wrap(&self, Parcel { head, index, files }: &Parcel) -> Result<CommitId> {
        let git = self.repository();
        let staged = git.private_commit(index, &[head], "What was staged")?;
        let state = State {
            head: Some(head.clone()),
            tip: Some(head.clone()),
            index: Some(index.clone()),
        };
        let message = format!("What a worktree held\n\n{}", state.describe());
        git.private_commit(files, &[head, &staged], &message)
    }
}

impl Worktree {
    /// What it holds now, also in mid-merge. Fails with [`Error::NestedWork`](crate::Error::NestedWork)
    /// rather than leave something out.
    pub fn parcel(&self) -> Result<Parcel> {
        let entry = self.open()?;
        let git = entry.git();
        let index = PrivateIndex::copy(&git)?;
        entry.require_no_nested_work(&index, Reach::Everything)?;
        Parcel::of(&git, &index)
    }

    /// Makes it hold `parcel`, and writes only the files that differ. What it held is not saved.
    pub fn unpack(&self, parcel: &Parcel) -> Result<()> {
        let git = self.open()?.git();
        let (index, files) = (PrivateIndex::copy(&git)?, parcel.files.as_str());
        index.stage_all(&[])?;
        index
            .call("read-tree")
            .args(["--reset", "-u", files])
            .run()?;
        if index.skips_files {
            git.write_beyond_patterns(&parcel.head, files, |name| index.call(name))?;
        }
        let head = git.head()?;
        if head != parcel.head {
            self.return_to_branch(&git, &head)?;
            git.swap_ref("HEAD", &parcel.head, Some(&head), "st: follow its twin")?;
        }
        git.set_index(parcel.index.as_str())
    }
}
