//! Working out a worker's folder, without making anything that would have to be undone.

use std::path::PathBuf;
use std::time::SystemTime;

use st_graph::{Change, SubjectId};
use st_worktree::{Checkout, CommitId};

use super::base::{combine, combine_for_step, latest_start, require_merged, work_versions};
use super::shadow::checkout_of;
use crate::model::{CombinedWork, Id, Remote, Result, Started, Target, Task, Tree};
use crate::store::{self, Store, fans, order};
use crate::sys::existing_folder;

/// The folder that a worker is to get.
#[derive(Default)]
pub(crate) struct FolderPlan {
    pub dir: PathBuf,
    pub tree: Option<Tree>,
    built_on: Vec<SubjectId>,
    pub follows: Vec<String>,
    pub combined: Option<CombinedWork>,
    pub remote: Option<Remote>,
    /// Its machine has no tmux.
    pub headless: bool,
}

impl FolderPlan {
    pub(crate) fn at(dir: PathBuf) -> Self {
        Self {
            dir,
            ..Self::default()
        }
    }

    /// The worktree of an earlier attempt, which a later one keeps.
    pub(crate) fn kept(task: &Task) -> Option<Self> {
        let tree = task.tree().filter(|tree| tree.worktree.exists())?;
        Some(Self {
            tree: Some(tree.clone()),
            remote: task.remote().cloned(),
            ..Self::at(task.worker.as_ref()?.dir.clone())
        })
    }

    /// Keeps the machine of a reused worktree, since its files are there.
    pub(crate) fn on_machine(self, remote: Option<&Remote>, lacks_tmux: bool) -> Self {
        Self {
            remote: self.remote.or(remote.cloned()),
            headless: lacks_tmux,
            ..self
        }
    }

    /// Marks the dependencies' results that the worktree starts from as built on.
    pub(crate) fn mark_built_on(&self, change: &Change<'_>) -> Result<()> {
        for &key in &self.built_on {
            let mut needed = store::load_key(change, key)?;
            if let Some(result) = &mut needed.tree_mut()?.result {
                result.built_on = true;
            }
            store::save(change, &needed)?;
        }
        Ok(())
    }
}

/// Where a task's new worktrees start.
pub(crate) struct StartPoint {
    checkout: Checkout,
    /// The task's folder, from the checkout's top.
    inner: PathBuf,
    base: CommitId,
    from_branch: Option<String>,
    started: Option<Started>,
    built_on: Vec<SubjectId>,
}

pub(crate) fn plan_folder(
    store: &Store,
    task: &Task,
    target: Option<&Target>,
) -> Result<FolderPlan> {
    if let Some(kept) = FolderPlan::kept(task) {
        return Ok(kept);
    } else if task.spec.worktree {
        return plan_worktree(store, &start_point(store, task, target)?, &task.id);
    }
    let dir = existing_folder(&task.spec.dir)?;
    let sources = store.read(|view| order::sources(view, task))?;
    if !task.spec.is_agentless() {
        require_merged(task, &sources)?;
        return Ok(FolderPlan::at(dir));
    }
    let tip = target_tip(task, target)?.map(|(tip, _)| tip);
    let tip = task.spec.branches.base.clone().or(tip);
    Ok(FolderPlan {
        follows: work_versions(&sources),
        combined: combine_for_step(store.home(), task, &sources, tip)?,
        ..FolderPlan::at(dir)
    })
}

/// What is merged into a branch must start from that branch, wherever the user has gone.
fn target_tip(task: &Task, target: Option<&Target>) -> Result<Option<(CommitId, Option<String>)>> {
    let Some(branch) = target.and_then(|target| target.branch.as_deref()) else {
        return Ok(None);
    };
    let checkout = Checkout::discover(&task.spec.dir)?;
    let tip = checkout.map(|checkout| checkout.tip(branch)).transpose()?;
    Ok(tip.flatten().map(|tip| (tip, Some(branch.to_owned()))))
}

pub(crate) fn start_point(
    store: &Store,
    task: &Task,
    target: Option<&Target>,
) -> Result<StartPoint> {
    let (dir, checkout) = (
        existing_folder(&task.spec.dir)?,
        checkout_of(store.home(), &task.spec)?,
    );
    let (sources, siblings) =
        store.read(|view| Ok((order::sources(view, task)?, fans::siblings(view, task)?)))?;
    let parent = store.read(|view| store::rounds::loop_of(view, task))?;
    // A fan's workers are compared, so one that starts late starts where the others did.
    let (base, from_branch, started, built_on) = match siblings.iter().find_map(Task::tree).cloned()
    {
        Some(tree) => (tree.base, tree.from_branch, tree.started, Vec::new()),
        // A round starts from its loop's best, and otherwise is where that is.
        None if let Some((parent, best)) = parent
            .as_ref()
            .and_then(Task::tree)
            .zip(task.spec.branches.base.clone()) =>
        {
            let base = combine(task, &sources, &checkout, best)?;
            (
                base.commit,
                parent.from_branch.clone(),
                parent.started.clone(),
                base.built_on,
            )
        }
        None => {
            let at = SystemTime::now();
            let (start, from_branch) = match target_tip(task, target)? {
                Some(pinned) => pinned,
                None => (checkout.head()?, checkout.branch()?),
            };
            let start = task.spec.branches.base.clone().unwrap_or(start);
            let start = latest_start(task, &sources, &checkout, start)?;
            let base = combine(task, &sources, &checkout, start)?;
            let started = Started {
                from: base.start,
                at,
            };
            (base.commit, from_branch, Some(started), base.built_on)
        }
    };
    Ok(StartPoint {
        inner: dir
            .strip_prefix(checkout.root())
            .unwrap_or("".as_ref())
            .to_owned(),
        checkout,
        base,
        from_branch,
        started,
        built_on,
    })
}

pub(crate) fn plan_worktree(
    store: &Store,
    start_point: &StartPoint,
    id: &Id,
) -> Result<FolderPlan> {
    let earlier = store.read(|view| store::load_id(view, id))?;
    if let Some(tree) = earlier.as_ref().and_then(Task::tree) {
        // The earlier worktree could not be reused. This fails with the reason, such as that it was
        // deleted.
        tree.worktree.git_dir()?;
    }
    let worktree =
        (start_point.checkout).worktree(store.home().worktree(id), &format!("st/{id}"))?;
    Ok(FolderPlan {
        dir: worktree
            .path()
            .join(&start_point.inner)
            .components()
            .collect(),
        tree: Some(Tree {
            started: start_point.started.clone(),
            ..Tree::planned(
                worktree,
                start_point.base.clone(),
                start_point.from_branch.clone(),
            )
        }),
        built_on: start_point.built_on.clone(),
        ..FolderPlan::default()
    })
}
