//! What a worker starts from. Its folder always has its dependencies' work: if that cannot be
//! arranged, the start is refused with a hint.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use st_graph::SubjectId;
use st_owns::Matcher;
use st_worktree::{Checkout, CommitId};

use super::shadow::checkout_of;
use super::undone::require_not_undone;
use crate::model::{CombinedWork, Error, MergedAs, Result, Role, Task, WorkResult};
use crate::sys::{Home, folders_overlap};

/// File times come from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

fn result_of(task: &Task) -> Option<(&Checkout, &WorkResult)> {
    let tree = task.worker.as_ref()?.tree.as_ref()?;
    Some((tree.worktree.checkout(), tree.result.as_ref()?))
}

/// A version for each of `sources`, which changes whenever its work does.
pub(crate) fn work_versions(sources: &[Task]) -> Vec<String> {
    let version = |task: &Task| match result_of(task) {
        Some((_, result)) => result.tree.to_string(),
        None => format!(
            "{}.{}.{}",
            task.key, task.progress.attempt, task.attempt.work_version
        ),
    };
    sources.iter().map(version).collect()
}

/// Merges the results of `sources` onto `start`, or else onto the checkout's commit, for an
/// agentless step to judge. Returns `None` if the shared folder has all their work already.
pub(crate) fn combine_for_step(
    home: &Home,
    task: &Task,
    sources: &[Task],
    start: Option<CommitId>,
) -> Result<Option<CombinedWork>> {
    let checkout = if !task.spec.branches.is_unset() {
        // The shared folder may be on any branch.
        checkout_of(home, &task.spec)?
    } else if let Some((theirs, _)) = unmerged(sources)?.and_then(result_of) {
        Checkout::discover(&task.spec.dir)?.unwrap_or_else(|| theirs.clone())
    } else {
        return Ok(None);
    };
    let start = (start.filter(|_| task.spec.round.is_none())).or(task.spec.branches.base.clone());
    if start.is_none() {
        // The sources came from this shadow, so its size was accepted before and needs no check.
        checkout.refresh(true, &|_| {})?;
    }
    let start = start.map_or_else(|| checkout.head(), Ok)?;
    let start = latest_start(task, sources, &checkout, start)?;
    let commit = combine(task, sources, &checkout, start.clone())?.commit;
    Ok(Some(CombinedWork {
        tree: checkout.tree_of(&commit)?,
        checkout,
        start: task
            .spec
            .round
            .as_ref()
            .and_then(|it| it.origin.clone())
            .unwrap_or(start),
        commit,
    }))
}

/// `start`, or the later commit of the user's that one of `sources` has had to merge. Its work no longer fits an
/// earlier one.
pub(super) fn latest_start(
    task: &Task,
    sources: &[Task],
    checkout: &Checkout,
    mut start: CommitId,
) -> Result<CommitId> {
    for tree in sources
        .iter()
        .filter_map(|it| it.worker.as_ref()?.tree.as_ref())
    {
        if let Some(later) = &tree.delivery.resolved_with
            && tree.worktree.checkout().common_dir() == checkout.common_dir()
            && (task.spec.branches.base.as_ref() == Some(&start) || checkout.contains(later, &start)?)
            // Unless the user has dropped it since.
            && checkout.contains(&tree.tip_to_merge_into()?, later)?
        {
            start = later.clone();
        }
    }
    Ok(start)
}

/// Refuses a task in a shared folder while work that it needs lies in a worktree.
pub(super) fn require_merged(task: &Task, sources: &[Task]) -> Result<()> {
    match unmerged(sources)?.filter(|_| task.role() != Role::Finally) {
        Some(needed) => Err(match branch_elsewhere(needed)? {
            Some(branch) => Error::LeftBranch {
                id: needed.id.clone(),
                branch,
            },
            None => Error::DependencyNotMerged {
                id: task.id.clone(),
                needed: needed.id.clone(),
            },
        }),
        None => require_not_undone(task, sources, None),
    }
}

fn unmerged(sources: &[Task]) -> Result<Option<&Task>> {
    for needed in sources {
        if let Some((checkout, result)) = result_of(needed)
            && (branch_elsewhere(needed)?.is_some()
                || (result.merged_as.is_none()
                    && !checkout.contains(&checkout.head()?, &result.commit)?))
        {
            return Ok(Some(needed));
        }
    }
    Ok(None)
}

/// The branch that `--into` has named for a task, unless that is checked out in the shared folder.
fn branch_elsewhere(task: &Task) -> Result<Option<String>> {
    let Some(checkout) = task.checkout().filter(|it| it.is_fixed()) else {
        return Ok(None);
    };
    let is_here = checkout
        .working_tree()?
        .is_some_and(|it| it.root() == checkout.root());
    Ok(checkout.branch()?.filter(|_| !is_here))
}

/// What a new worktree starts from.
pub(super) struct Base {
    pub commit: CommitId,
    /// The user's part of it.
    pub start: CommitId,
    /// Whose results had to be added.
    pub built_on: Vec<SubjectId>,
}

/// `start` plus the results of `sources`.
pub(super) fn combine(
    task: &Task,
    sources: &[Task],
    checkout: &Checkout,
    start: CommitId,
) -> Result<Base> {
    require_not_undone(task, sources, Some((checkout, &start)))?;
    match combine_all(task, sources, checkout, start.clone()) {
        // A finally-step cleans up, so it must run even if the earlier work conflicts.
        Err(_) if task.role() == Role::Finally => Ok(Base {
            commit: start.clone(),
            start,
            built_on: Vec::new(),
        }),
        combined => combined,
    }
}

fn combine_all(
    task: &Task,
    sources: &[Task],
    checkout: &Checkout,
    start: CommitId,
) -> Result<Base> {
    let (mut base, mut users, mut added) = (start.clone(), start.clone(), Vec::<&Task>::new());
    for needed in sources {
        let files = match result_of(needed) {
            Some((theirs, _)) if theirs.common_dir() != checkout.common_dir() => continue,
            // The folder has it, and the shadow that knew the commit may be gone.
            Some((_, result)) if checkout.is_shadow() && result.merged_as.is_some() => continue,
            Some((
                _,
                WorkResult {
                    merged_as: Some(MergedAs::Squashed(staged)),
                    ..
                },
            )) => {
                let mut files = checkout.uncommitted()?;
                files.retain(|file| staged.iter().any(|staged| file == Path::new(staged)));
                files
            }
            Some((_, result)) => {
                let message = format!("Merge {} for {}", needed.id.name(), task.id.name());
                let tree = needed.worker()?.tree.as_ref();
                let tree = tree.ok_or_else(|| Error::NoWorktree(needed.id.clone()))?;
                let upstream = tree.against(start.clone(), Some(&result.commit))?;
                let combined = upstream
                    .for_dependent(&result.commit)
                    .and_then(|(theirs, work)| {
                        // The user has rewritten their branch since the dependency started.
                        if theirs != start {
                            users = checkout.combine(
                                &users,
                                std::slice::from_ref(&theirs),
                                &message,
                            )?;
                            base =
                                checkout.combine(&base, std::slice::from_ref(&users), &message)?;
                        }
                        checkout.combine(&base, &[work], &message)
                    });
                match combined {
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
    Ok(Base {
        commit: base,
        start: users,
        built_on: added.iter().map(|needed| needed.key).collect(),
    })
}

/// The uncommitted files that a worker in the shared folder may have written. What the user had
/// changed before it started is none of its doing.
fn left_uncommitted(needed: &Task, checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let worker = needed.worker()?;
    if !folders_overlap(&worker.dir, checkout.root()) {
        return Ok(Vec::new());
    }
    let since = worker
        .activity
        .first_started
        .unwrap_or(SystemTime::UNIX_EPOCH);
    let mut files = checkout.uncommitted()?;
    let owned = Matcher::new(&worker.dir, &needed.spec.owns);
    files.retain(|file| owned.matches(&checkout.root().join(file)));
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
