//! What a worker starts from. No worker starts blind to its dependencies: their work is in its
//! folder, or the start is refused with the fix.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use st_graph::{SubjectId, View};
use st_worktree::{Checkout, CommitId};

use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::mission::Role;
use crate::store;
use crate::task::{Delivery, Landing, Survey, Task};

/// File times come from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// The dependencies whose work a task builds on. One that no agent worked on, or that is not
/// done, passes on those of its own.
pub(crate) fn sources(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let (mut found, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![task.key]);
    while let Some(key) = open.pop() {
        for needed in store::dependencies(view, key)? {
            let (key, needed) = (needed.key, crate::fan::stand_in(view, needed)?);
            let worked = needed.worker.as_ref().is_some_and(|it| it.agent.is_some());
            match (
                seen.insert(key),
                worked && needed.state() == TaskState::Done,
            ) {
                (false, _) => {}
                (true, true) => found.push(needed),
                (true, false) => open.push(key),
            }
        }
    }
    found.sort_by_key(|needed| needed.key);
    Ok(found)
}

fn delivery(task: &Task) -> Option<(&Checkout, &Delivery)> {
    let tree = task.worker.as_ref()?.tree.as_ref()?;
    Some((tree.worktree.checkout(), tree.result.as_ref()?))
}

/// What changes when the work of one of `sources` does.
pub(crate) fn versions(sources: &[Task]) -> Vec<String> {
    let version = |task: &Task| match delivery(task) {
        Some((_, result)) => result.tree.to_string(),
        None => format!(
            "{}.{}.{}",
            task.key, task.progress.attempt, task.attempt.stint
        ),
    };
    sources.iter().map(version).collect()
}

/// What an agentless step is to judge, unless the shared folder has it all. By default it starts
/// from the checkout's commit.
pub(crate) fn survey(
    task: &Task,
    sources: &[Task],
    start: Option<CommitId>,
) -> Result<Option<Survey>> {
    let Some((theirs, _)) = unmerged(sources)?.and_then(delivery) else {
        return Ok(None);
    };
    let checkout = Checkout::discover(&task.spec.dir)?.unwrap_or_else(|| theirs.clone());
    if start.is_none() {
        // The work that it follows came from this shadow, so its size has been agreed to.
        checkout.refresh(true, &|_| {})?;
    }
    let start = start.map_or_else(|| checkout.head(), Ok)?;
    let (commit, _) = combine(task, sources, &checkout, start.clone())?;
    Ok(Some(Survey {
        tree: checkout.tree_of(&commit)?,
        checkout,
        start,
        commit,
    }))
}

/// Refuses a task in a shared folder while work that it needs lies in a worktree.
pub(crate) fn require_merged(task: &Task, sources: &[Task]) -> Result<()> {
    match unmerged(sources)?.filter(|_| task.role() != Role::Finally) {
        Some(needed) => Err(Error::DependencyNotMerged {
            id: task.id.clone(),
            needed: needed.id.clone(),
        }),
        None => Ok(()),
    }
}

fn unmerged(sources: &[Task]) -> Result<Option<&Task>> {
    for needed in sources {
        if let Some((checkout, result)) = delivery(needed)
            && result.landed.is_none()
            && !checkout.contains(&checkout.head()?, &result.commit)?
        {
            return Ok(Some(needed));
        }
    }
    Ok(None)
}

/// The commit for a new worktree: `start` plus the results of `sources`. Also says whose results
/// it had to add.
pub(crate) fn combine(
    task: &Task,
    sources: &[Task],
    checkout: &Checkout,
    start: CommitId,
) -> Result<(CommitId, Vec<SubjectId>)> {
    match combine_all(task, sources, checkout, start.clone()) {
        // Cleaning up must not hang on the state that the work was left in.
        Err(_) if task.role() == Role::Finally => Ok((start, Vec::new())),
        combined => combined,
    }
}

fn combine_all(
    task: &Task,
    sources: &[Task],
    checkout: &Checkout,
    start: CommitId,
) -> Result<(CommitId, Vec<SubjectId>)> {
    let (mut base, mut added) = (start, Vec::<&Task>::new());
    for needed in sources {
        let files = match delivery(needed) {
            Some((theirs, _)) if theirs.common_dir() != checkout.common_dir() => continue,
            // The folder has it, and the shadow that knew the commit may be gone.
            Some((_, result)) if checkout.is_shadow() && result.landed.is_some() => continue,
            Some((
                _,
                Delivery {
                    landed: Some(Landing::Squashed(staged)),
                    ..
                },
            )) => {
                let mut files = checkout.uncommitted()?;
                files.retain(|file| staged.iter().any(|staged| file == Path::new(staged)));
                files
            }
            Some((_, result)) => {
                let message = format!("Merge {} for {}", needed.id.name(), task.id.name());
                match checkout.combine(&base, std::slice::from_ref(&result.commit), &message) {
                    Ok(combined) if combined == base => {}
                    Ok(combined) => {
                        base = combined;
                        added.push(needed);
                    }
                    Err(st_worktree::Error::Conflict { files }) => {
                        return Err(Error::DependencyConflict {
                            id: task.id.clone(),
                            needed: needed.id.clone(),
                            others: added.iter().map(|other| other.id.clone()).collect(),
                            files,
                        });
                    }
                    Err(error) => return Err(error.into()),
                }
                continue;
            }
            None => left_uncommitted(needed, checkout)?,
        };
        if !files.is_empty() {
            let (id, needed) = (task.id.clone(), needed.id.clone());
            return Err(Error::DependencyNotCommitted { id, needed, files });
        }
    }
    Ok((base, added.iter().map(|needed| needed.key).collect()))
}

/// The uncommitted files that a worker in the shared folder may have written. What the user had
/// changed before it started is none of its doing.
fn left_uncommitted(needed: &Task, checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let worker = needed.worker()?;
    if !folders_overlap(&worker.dir, checkout.root()) {
        return Ok(Vec::new());
    }
    let since = worker.life.first_started.unwrap_or(SystemTime::UNIX_EPOCH);
    let mut files = checkout.uncommitted()?;
    let territory = crate::owns::Territory::new(&worker.dir, &needed.spec.owns);
    files.retain(|file| territory.holds(&checkout.root().join(file)));
    files.retain(|file| {
        let path = checkout.root().join(file);
        // A deleted file's folder tells when it went.
        let nearest = path
            .ancestors()
            .find_map(|path| path.symlink_metadata().ok());
        nearest.is_none_or(|meta| {
            let (seconds, nanos) = (meta.ctime().unsigned_abs(), meta.ctime_nsec() as u32);
            SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos) + CLOCK_SLACK >= since
        })
    });
    Ok(files)
}

pub(crate) fn folders_overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
