//! Notes of work that a kill could leave half done. Each is a file that goes when the work ends, so one
//! that is there with nobody at it calls for a repair.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId};

use crate::error::{Doing, Result};
use crate::fan::Pick;
use crate::home::Home;
use crate::lease::Lease;
use crate::name::Id;

/// What a command is at. Repairs are made in the order of the variants.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Intent {
    /// It commits for this task, or runs its gates in a scratch worktree, and may not have its lease.
    Judge(Id),
    /// For each worker, the commit and the files that it leaves out.
    Merge(Vec<(Id, CommitId, Vec<String>)>),
    /// `merged` is what had been merged of the worker before.
    Pick {
        id: Id,
        pick: Pick,
        merged: Option<CommitId>,
    },
    Clean {
        id: Id,
        keep_branch: bool,
    },
    Restore(Id),
    /// `worker start` has made the task, and has yet to start it.
    Start(Id),
    Snapshot(Checkout),
}

impl Intent {
    fn rank(&self) -> u8 {
        match self {
            Self::Judge(_) => 0,
            Self::Merge(_) => 1,
            Self::Pick { .. } => 2,
            Self::Clean { .. } | Self::Restore(_) | Self::Start(_) => 3,
            Self::Snapshot(_) => 4,
        }
    }

    /// The file stays locked for as long as the result lives.
    pub(crate) fn note(&self, home: &Home) -> Result<Noted> {
        let json = serde_json::to_vec(self).map_err(st_graph::Error::from)?;
        loop {
            let path = home
                .intents()
                .join(format!("{:016x}.json", fastrand::u64(..)));
            let lease = Lease::take(&path)?;
            // Until it was locked, another command could take it for a leftover.
            if let Ok(mut file) = File::options().append(true).open(&path) {
                let noted = Noted {
                    path,
                    _lease: Some(lease),
                };
                return file
                    .write_all(&json)
                    .at("write", &noted.path)
                    .map(|()| noted);
            }
        }
    }
}

/// Dropping it says that the work has ended, one way or the other.
#[must_use]
#[derive(Debug)]
pub(crate) struct Noted {
    path: PathBuf,
    _lease: Option<Lease>,
}

impl Noted {
    /// Notes that the caller, who has the task's lease, is at work on it. It also says whether the last
    /// holder of the lease was killed.
    pub(crate) fn shift(home: &Home, key: SubjectId, id: &Id) -> Result<(Self, bool)> {
        let path = home.intents().join(key.to_string());
        let was_killed = match std::os::unix::fs::symlink(id.to_string(), &path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => true,
            made => made.map(|()| false).at("make", &path)?,
        };
        Ok((Self { path, _lease: None }, was_killed))
    }

    /// Leaves the note for a later repair.
    pub(crate) fn keep(mut self) {
        self.path.clear();
    }
}

impl Drop for Noted {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// What may need a repair.
#[derive(Default)]
pub(crate) struct Leftovers {
    /// The tasks whose lease is free, though its holder did not finish.
    pub shifts: Vec<(Id, PathBuf)>,
    /// The caller now holds these.
    pub intents: Vec<(Intent, Noted)>,
}

impl Leftovers {
    pub(crate) fn find(home: &Home) -> Result<Self> {
        let mut found = Self::default();
        for entry in fs::read_dir(home.intents())
            .at("list", &home.intents())?
            .flatten()
        {
            let path = entry.path();
            if let Ok(id) = fs::read_link(&path) {
                if !Lease::is_held(&home.lock_named(entry.file_name()))? {
                    found
                        .shifts
                        .extend(id.to_string_lossy().parse().map(|id| (id, path)));
                }
            } else if let Some(lease) = Lease::try_take_existing(&path) {
                let intent = fs::read(&path)
                    .ok()
                    .and_then(|json| serde_json::from_slice(&json).ok());
                let noted = Noted {
                    path,
                    _lease: Some(lease),
                };
                found.intents.extend(intent.map(|intent| (intent, noted)));
            }
        }
        found.intents.sort_by_key(|(intent, _)| intent.rank());
        Ok(found)
    }
}
