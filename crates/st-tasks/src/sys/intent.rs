//! Records of work that a kill could leave half done. Each is a file that is removed when the work
//! ends, so a file that no process has locked means that a repair is needed.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId};

use super::home::Home;
use super::lock::FileLock;
use crate::model::{Id, IoContext, Pick, Result};

/// What a command is doing. Repairs are made in the order of the variants.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Intent {
    /// It commits for this task, or runs its gates in a scratch worktree, perhaps without the
    /// task's lock.
    Judge(Id),
    /// For each worker, the commit and the files that it leaves out.
    Merge(Vec<(Id, CommitId, Vec<String>)>),
    /// The tasks, and the commit that takes their work out.
    Revert(Vec<Id>, CommitId),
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
    /// With how many later items the id has.
    RestoreEarlier(Id, usize),
    /// `worker start` has made the task, and has yet to start it.
    Start(Id),
    Snapshot(Checkout),
    /// What this task owns is being changed, and its hook and guard may not know yet.
    Bounds(Id),
    /// Records are being purged, and their bytes may still lie in the database's free pages.
    Scrub,
}

impl Intent {
    fn rank(&self) -> u8 {
        match self {
            Self::Judge(_) => 0,
            Self::Merge(_) | Self::Revert(..) => 1,
            Self::Pick { .. } => 2,
            Self::Clean { .. } | Self::Restore(_) | Self::RestoreEarlier(..) | Self::Start(_) => 3,
            Self::Snapshot(_) | Self::Bounds(_) | Self::Scrub => 4,
        }
    }

    /// Writes the intent to a file, which stays locked until the guard is dropped.
    pub(crate) fn note(&self, home: &Home) -> Result<IntentGuard> {
        let json = serde_json::to_vec(self).map_err(st_graph::Error::from)?;
        loop {
            let path = home
                .intents()
                .join(format!("{:016x}.json", fastrand::u64(..)));
            let lock = FileLock::take(&path)?;
            // Before it was locked, another command may have removed the file as a leftover. Then
            // try a new one.
            if let Ok(mut file) = File::options().append(true).open(&path) {
                let guard = IntentGuard {
                    path,
                    is_done: true,
                    _lock: Some(lock),
                };
                return file
                    .write_all(&json)
                    .at("write", &guard.path)
                    .map(|()| guard);
            }
        }
    }
}

/// Dropping it says that the work has ended, one way or the other.
#[must_use]
#[derive(Debug)]
pub(crate) struct IntentGuard {
    path: PathBuf,
    /// Whether dropping it removes the file.
    is_done: bool,
    _lock: Option<FileLock>,
}

impl IntentGuard {
    /// Records that the caller, who holds the task's lock, is at work on it. Also returns whether
    /// the lock's previous holder was killed.
    pub(crate) fn for_task_lock(home: &Home, key: SubjectId, id: &Id) -> Result<(Self, bool)> {
        let path = home.intents().join(key.to_string());
        let was_killed = match std::os::unix::fs::symlink(id.to_string(), &path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => true,
            made => made.map(|()| false).at("make", &path)?,
        };
        Ok((
            Self {
                path,
                is_done: true,
                _lock: None,
            },
            was_killed,
        ))
    }

    /// Leaves the file for a later repair.
    pub(crate) fn keep(mut self) {
        self.is_done = false;
    }

    /// Removes a leftover that has been repaired.
    pub(crate) fn finish(mut self) {
        self.is_done = true;
    }
}

impl Drop for IntentGuard {
    fn drop(&mut self) {
        // A panic leaves the work as half done as a kill does.
        if self.is_done && !std::thread::panicking() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// What may need a repair.
#[derive(Default)]
pub(crate) struct Leftovers {
    /// The tasks whose lock is free, though its holder did not finish.
    pub task_locks: Vec<(Id, PathBuf)>,
    /// The caller now holds these. Each stays on disk until it is [finished](IntentGuard::finish).
    pub intents: Vec<(Intent, IntentGuard)>,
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
                if !FileLock::is_held(&home.lock_named(entry.file_name()))? {
                    found
                        .task_locks
                        .extend(id.to_string_lossy().parse().map(|id| (id, path)));
                }
            } else if let Some(lock) = FileLock::try_take_existing(&path) {
                let intent = fs::read(&path)
                    .ok()
                    .and_then(|json| serde_json::from_slice(&json).ok());
                let guard = IntentGuard {
                    path,
                    is_done: false,
                    _lock: Some(lock),
                };
                match intent {
                    Some(intent) => found.intents.push((intent, guard)),
                    // Its writer was killed before it began the work.
                    None => guard.finish(),
                }
            }
        }
        found.intents.sort_by_key(|(intent, _)| intent.rank());
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leftovers(home: &Home) -> Vec<(Intent, IntentGuard)> {
        Leftovers::find(home).unwrap().intents
    }

    #[test]
    fn an_intent_stays_through_a_panic_and_until_it_is_repaired() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::open(scratch.path()).unwrap();
        let intent = || {
            Intent::Restore("run/a".parse().unwrap())
                .note(&home)
                .unwrap()
        };
        drop(intent());
        assert!(leftovers(&home).is_empty());

        let work = || {
            let _intent = intent();
            assert!(leftovers(&home).is_empty(), "its owner is still at work");
            std::panic::resume_unwind(Box::new("in the middle of the work"))
        };
        let panic = std::panic::catch_unwind::<_, ()>(work).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"in the middle of the work"));
        assert_eq!(leftovers(&home).len(), 1);
        leftovers(&home).remove(0).1.finish();
        assert!(leftovers(&home).is_empty());
    }
}
