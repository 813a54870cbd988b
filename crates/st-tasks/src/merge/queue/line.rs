//! Who waits to be merged into one repository, and which batches are being tested.
//!
//! It is a file of its own, since none of it outlasts the supervisors: each takes its entry along when it leaves,
//! and the repair of one that was killed does that for it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId, TreeId, fail_point};

use crate::model::{Id, Name, Result};
use crate::services::Services;
use crate::sys::{Digest, FileLock, Topic, load_json, make_private, save_json};

/// The work of one task, which has passed its gates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub key: SubjectId,
    pub id: Id,
    /// Only entries of one kind make a batch.
    pub kind: String,
    pub branch: Option<String>,
    pub head: CommitId,
    pub tree: TreeId,
    /// The tasks that it is built on. Those that are still to be merged go first.
    pub sources: Vec<SubjectId>,
    /// It does not fit on top of the batch of this leader, and waits for that to end.
    pub behind: Option<SubjectId>,
    pub verdict: Option<Verdict>,
}

/// What became of an entry in the batch of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Merged,
    Failed {
        branch: String,
        why: String,
        evidence: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    /// The first leads it.
    pub members: Vec<SubjectId>,
    pub branch: Option<String>,
    /// What the next batch can be tested on. `None` while it is being made, and once it has failed.
    pub tip: Option<CommitId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// In the order in which they are to be merged.
    pub claims: Vec<Claim>,
}

impl Line {
    pub(super) fn entry(&self, key: SubjectId) -> Option<&Entry> {
        self.entries.iter().find(|it| it.key == key)
    }

    pub(super) fn entry_mut(&mut self, key: SubjectId) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|it| it.key == key)
    }

    pub(super) fn claim_mut(&mut self, leader: SubjectId) -> Option<&mut Claim> {
        self.claims.iter_mut().find(|it| it.members[0] == leader)
    }

    /// The batches for the branch of `entry`, up to its own if it leads one.
    pub(super) fn ahead_of<'l>(&'l self, entry: &'l Entry) -> impl Iterator<Item = &'l Claim> {
        let claims = self.claims.iter().filter(|it| it.branch == entry.branch);
        claims.take_while(|it| it.members[0] != entry.key)
    }

    /// The entries for the branch of `entry` that a new batch may take, oldest first.
    pub(super) fn free_beside<'l>(&'l self, entry: &'l Entry) -> impl Iterator<Item = &'l Entry> {
        let is_claimed = |key| self.claims.iter().any(|it| it.members.contains(&key));
        let is_open = |key| self.entry(key).is_some_and(|it| it.verdict.is_none());
        self.entries.iter().filter(move |it| {
            it.branch == entry.branch
                && it.verdict.is_none()
                && it.behind.is_none()
                && !is_claimed(it.key)
                && !it.sources.iter().copied().any(is_open)
        })
    }

    pub(super) fn release(&mut self, leader: SubjectId) {
        self.claims.retain(|it| it.members[0] != leader);
        for entry in &mut self.entries {
            entry.behind.take_if(|it| *it == leader);
        }
    }

    pub(super) fn remove(&mut self, key: SubjectId) {
        self.release(key);
        self.entries.retain(|it| it.key != key);
    }
}

pub(super) struct LineFile<'a> {
    services: &'a Services,
    path: PathBuf,
}

impl<'a> LineFile<'a> {
    pub(super) fn of(services: &'a Services, checkout: &Checkout) -> Self {
        let name = Digest::default().text(&checkout.common_dir().to_string_lossy());
        let path = services.home.queues().join(name.finish());
        Self { services, path }
    }

    /// A file that cannot be read counts as empty, and each supervisor then joins anew.
    pub(super) fn read(&self) -> Line {
        load_json(&self.path).ok().flatten().unwrap_or_default()
    }

    /// While it is held, nobody joins or leaves.
    pub(super) fn lock(&self) -> Result<FileLock> {
        make_private(&self.services.home.queues())?;
        FileLock::take(&self.path.with_extension("lock"))
    }

    pub(super) fn update<T>(&self, edit: impl FnOnce(&mut Line) -> T) -> Result<T> {
        let _lock = self.lock()?;
        let before = self.read();
        let mut line = before.clone();
        let value = edit(&mut line);
        if line != before {
            save_json(&self.path, &line)?;
            // A kill here loses no wake-up, since each waiter also follows the supervisors that it waits for.
            fail_point("the queue has changed");
            self.services.store.notifier.notify(Topic::Everything);
        }
        Ok(value)
    }
}

/// Work that has passed its gates, and waits for its merge.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueuedMerge {
    /// The worker.
    pub id: Id,
    /// The branch. `None` for a folder without git.
    pub into: Option<String>,
    /// The batch that it is being tested in, from 1 for the next to be merged. `None` while it waits for one.
    pub batch: Option<usize>,
}

/// Those of `run`, in the order of their queues.
pub(crate) fn queued_merges(services: &Services, run: &Name) -> Vec<QueuedMerge> {
    let (files, mut all) = (std::fs::read_dir(services.home.queues()), Vec::new());
    for path in files
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
        .filter(|it| it.extension().is_none())
    {
        let line = LineFile { services, path }.read();
        let open = line
            .entries
            .iter()
            .filter(|it| it.id.run() == run && it.verdict.is_none());
        all.extend(open.map(|entry| {
            QueuedMerge {
                id: entry.id.clone(),
                into: entry.branch.clone(),
                batch: line
                    .claims
                    .iter()
                    .position(|it| it.members.contains(&entry.key))
                    .map(|at| at + 1),
            }
        }));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::testing::{TestRun, spec};

    fn free(line: &Line) -> Vec<&str> {
        let free = line.free_beside(&line.entries[0]);
        free.map(|it| it.id.name().as_str()).collect()
    }

    #[test]
    fn an_entry_is_free_unless_it_is_claimed_or_waits_for_another() {
        let (run, mut line) = (TestRun::new(), Line::default());
        for name in ["a", "b", "c", "d"] {
            line.entries.push(Entry {
                key: run.add(name, &[], spec()).key,
                id: run.id(name),
                kind: String::new(),
                branch: None,
                head: "1".repeat(40).parse().unwrap(),
                tree: "2".repeat(40).parse().unwrap(),
                sources: Vec::new(),
                behind: None,
                verdict: None,
            });
        }
        let [a, b] = [0, 1].map(|at| line.entries[at].key);
        line.claims.push(Claim {
            members: vec![a, b],
            branch: None,
            tip: None,
        });
        (line.entries[2].behind, line.entries[3].sources) = (Some(a), vec![b]);
        assert_eq!(free(&line), [""; 0]);
        line.remove(a);
        assert_eq!(free(&line), ["b", "c"]);
        line.entries[0].verdict = Some(Verdict::Merged);
        assert_eq!(free(&line), ["c", "d"]);
    }
}
