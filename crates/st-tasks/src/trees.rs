//! Looking at workers' worktrees, and removing them. Removing always goes through the trash.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use st_graph::SubjectId;
use st_worktree::{Change, CommitId, DiffFormat};

use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::merge::merged_ref;
use crate::name::Id;
use crate::news;
use crate::project::Project;
use crate::report::WorkerState;
use crate::store::{self, Scope};
use crate::task::{Presence, Task, Tree};
use crate::verify::result_ref;

/// How to clean.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CleanOptions {
    /// Go ahead although the worker runs or its work is not merged. The work goes to the trash.
    pub force: bool,
    /// Leave the branch.
    pub keep_branch: bool,
}

/// A worker's worktree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeSummary {
    /// The worker.
    pub id: Id,
    /// The worktree's folder.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// The worker's state.
    pub state: WorkerState,
    /// The checkout that it was started from.
    pub project: PathBuf,
}

impl TreeSummary {
    fn of(task: &Task, tree: &Tree) -> Self {
        Self {
            id: task.id.clone(),
            path: tree.worktree.path().to_owned(),
            branch: tree.worktree.branch().to_owned(),
            state: WorkerState::of(task),
            project: tree.worktree.checkout().root().to_owned(),
        }
    }
}

impl Project {
    /// Every worktree under this `ST_HOME`, of any project.
    pub fn trees(&self) -> Result<Vec<TreeSummary>> {
        self.trees_that_are(Presence::Made)
    }

    /// The worktrees that were cleaned and can be restored.
    pub fn removed_trees(&self) -> Result<Vec<TreeSummary>> {
        self.trees_that_are(Presence::Cleaned)
    }

    fn trees_that_are(&self, presence: Presence) -> Result<Vec<TreeSummary>> {
        let tasks = self
            .store
            .read(|view| store::tasks(view, Scope::All, None, &TaskState::ALL))?;
        let summary = |task: &Task| {
            let tree = task.worker.as_ref()?.tree.as_ref()?;
            (tree.presence == presence).then(|| TreeSummary::of(task, tree))
        };
        Ok(tasks.iter().filter_map(summary).collect())
    }

    /// Writes everything that a worker changed: committed, staged, unstaged and untracked.
    pub fn diff(&self, worker: &str, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        let task = self.resolve_worker(worker)?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.diff(&baseline(tree)?, format, out)?)
    }

    /// The files of [`Project::diff`], with the lines added and removed.
    pub fn changes(&self, worker: &str) -> Result<Vec<Change>> {
        let task = self.resolve_worker(worker)?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.changes(&baseline(tree)?)?)
    }

    /// Removes a worker's window, worktree and branch, unless that would lose work.
    pub fn clean(&self, worker: &str, options: &CleanOptions) -> Result<TreeSummary> {
        self.coordinator_only()?;
        let task = self.resolve_worker(worker)?;
        task.require_tree()?;
        if options.force {
            self.halt(task.key)?;
        }
        let clean = self.at_rest(task.key, "clean", async |task| {
            self.remove_tree(&task, options)
        });
        self.block_on(None, clean)
    }

    /// Cleans each worktree of the current run whose work is merged, and leaves the others.
    pub fn clean_merged(&self, options: &CleanOptions) -> Result<Vec<TreeSummary>> {
        self.coordinator_only()?;
        let options = CleanOptions {
            force: false,
            ..options.clone()
        };
        let mut cleaned = Vec::new();
        for task in self.run_tasks(Scope::All, &TaskState::ALL)? {
            let Some(tree) = task.tree().filter(|_| !task.state().is_active()) else {
                continue;
            };
            // A branch that was pushed is safe to clean, but it is not merged.
            let checkout = tree.worktree.checkout();
            let merged = match checkout.tip(tree.worktree.branch())? {
                Some(tip) if tree.merged.as_ref() == Some(&tip) => true,
                Some(tip) => checkout.contains(&checkout.head()?, &tip)?,
                None => false,
            };
            if merged {
                match self.clean(&task.id.to_string(), &options) {
                    Err(Error::Unsaved { .. }) => {}
                    summary => cleaned.push(summary?),
                }
            }
        }
        Ok(cleaned)
    }

    /// Brings a cleaned worktree back from the trash, with its uncommitted changes.
    pub fn restore(&self, worker: &str) -> Result<TreeSummary> {
        self.coordinator_only()?;
        let key = self.resolve_worker(worker)?.key;
        let restore = self.at_rest(key, "restore", async |mut task| {
            let name = task.id.to_string();
            task.tree_mut()?.worktree.restore(&name)?;
            self.set_presence(key, Presence::Made, "its worktree was restored")
        });
        self.block_on(None, restore)
    }

    /// Removes all that a worker has outside the graph, for a run that is going.
    pub(crate) async fn discard(&self, key: SubjectId, options: &CleanOptions) -> Result<()> {
        let discard = async |task: Task| {
            self.end_agent(&task)?;
            if let Some(survey) = &task.worker()?.survey {
                let _ = survey.checkout.drop_scratch(self.home.scratch(key));
                let _ = survey.checkout.forget(&result_ref(&task));
            }
            let Some(tree) = &task.worker()?.tree else {
                return Ok(());
            };
            if task.tree().is_some() {
                self.remove_tree(&task, options)?;
            }
            for name in [result_ref(&task), merged_ref(&task)] {
                // The repository may be long gone, and a ref that stays does no harm.
                let _ = tree.worktree.checkout().forget(&name);
            }
            Ok(())
        };
        self.at_rest(key, "remove", discard).await
    }

    fn remove_tree(&self, task: &Task, options: &CleanOptions) -> Result<TreeSummary> {
        if !options.force {
            require_saved(task, options)?;
        }
        self.end_agent(task)?;
        let worktree = &task.require_tree()?.worktree;
        worktree
            .checkout()
            .drop_scratch(self.home.scratch(task.key))?;
        worktree.remove(&task.id.to_string(), options.keep_branch)?;
        self.set_presence(task.key, Presence::Cleaned, "its worktree was cleaned")
    }

    fn set_presence(&self, key: SubjectId, presence: Presence, told: &str) -> Result<TreeSummary> {
        self.store.update(key, |task, change| {
            task.tree_mut()?.presence = presence;
            news::tell(change, task, told.to_owned())?;
            let tree = task.tree_mut()?.clone();
            Ok(TreeSummary::of(task, &tree))
        })
    }
}

/// Refuses a worktree that holds the only copy of something.
pub(crate) fn require_saved(task: &Task, options: &CleanOptions) -> Result<()> {
    let Some(tree) = task.tree() else {
        return Ok(());
    };
    let mut safe = Vec::from_iter(tree.merged.clone());
    safe.extend(tree.worktree.checkout().head().ok());
    if options.keep_branch {
        safe.extend(tree.worktree.checkout().tip(tree.worktree.branch())?);
    }
    let mut unsaved = tree.worktree.unsaved(&safe)?;
    if !unsaved.files.is_empty() && tree.work().is_ok_and(|work| work.uncommitted.is_empty()) {
        unsaved.files.clear();
    }
    let label = |what, paths: Vec<PathBuf>| {
        paths
            .into_iter()
            .map(move |path| format!("{what} {}", path.display()))
    };
    let work: Vec<_> = (unsaved
        .commits
        .iter()
        .map(|commit| format!("commit {commit}")))
    .chain(label("uncommitted", unsaved.files))
    .chain(label("submodule", unsaved.submodules))
    .collect();
    match work.is_empty() {
        true => Ok(()),
        false => Err(Error::Unsaved {
            id: task.id.clone(),
            work,
        }),
    }
}

/// What a worker's change is counted from: its start, and whatever it has merged from the user's
/// branch since. Its dependencies' work is no part of it.
pub(crate) fn baseline(tree: &Tree) -> Result<CommitId> {
    let checkout = tree.worktree.checkout();
    let tip = tree.upstream()?;
    Ok(if checkout.contains(&tip, &tree.base)? {
        tip
    } else {
        tree.base.clone()
    })
}
