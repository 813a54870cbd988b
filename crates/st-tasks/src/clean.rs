//! Removing workers' worktrees. What they hold goes to the trash first.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use st_graph::SubjectId;
use st_worktree::{CommitId, Parcel, Spares};

use crate::config::Config;
use crate::error::{Error, Result};
use crate::intent::Intent;
use crate::machine::TaskState;
use crate::merge::merged_ref;
use crate::project::Project;
use crate::remote::Errand;
use crate::store::Scope;
use crate::task::{Landing, Presence, Task, Tree};
use crate::trees::TreeSummary;
use crate::verify::result_ref;
use crate::{fan, news, trash};

/// How to clean.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CleanOptions {
    /// Go ahead although the worker runs or its work is not merged. The work goes to the trash.
    pub force: bool,
    /// Leave the branch.
    pub keep_branch: bool,
}

impl Project {
    /// Removes the window, worktree and branch of a worker, or of each worker of a fan, unless that
    /// would lose work.
    pub fn clean(&self, worker: &str, options: &CleanOptions) -> Result<Vec<TreeSummary>> {
        self.coordinator_only()?;
        let task = self.resolve(worker, "worker")?;
        let mut tasks = self.store.read(|view| fan::members(view, &task))?;
        tasks.retain(|member| member.tree().is_some() || member.state().is_active());
        if !task.has_fanned_out() {
            task.worker()?.agent()?;
            task.require_tree()?;
            tasks.push(task.clone());
        }
        if options.force {
            self.halt(task.key)?;
        } else if task.has_fanned_out() {
            // All or none.
            for member in &tasks {
                if member.state().is_active() {
                    return Err(member.refuse("clean"));
                }
                self.require_collected(member)?;
                require_saved(member, options)?;
            }
        }
        let mut cleaned = Vec::new();
        for member in tasks {
            // One that was stopped as it started has nothing left.
            if !task.has_fanned_out() || self.store.task(member.key)?.tree().is_some() {
                cleaned.push(self.block_on(None, self.clean_one(member.key, options))?);
            }
        }
        Ok(cleaned)
    }

    pub(crate) async fn clean_one(
        &self,
        key: SubjectId,
        options: &CleanOptions,
    ) -> Result<TreeSummary> {
        self.at_rest(key, "clean", async |task| self.remove_tree(&task, options))
            .await
    }

    /// Deletes the spare worktrees of every project, and says how many there were.
    pub fn drop_spares(&self) -> Result<usize> {
        self.coordinator_only()?;
        Ok(Spares::new(self.home.spares()).clear()?)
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
                match self.block_on(None, self.clean_one(task.key, &options)) {
                    Err(Error::Unsaved { .. }) => {}
                    Err(error) if error.is_out_of_reach() => {}
                    summary => cleaned.push(summary?),
                }
            }
        }
        Ok(cleaned)
    }

    /// Removes all that a worker has outside the graph, for a run that is going.
    pub(crate) async fn discard(&self, key: SubjectId, options: &CleanOptions) -> Result<()> {
        let discard = async |task: Task| {
            self.end_agent(&task)?;
            if let Some(survey) = &task.worker()?.survey {
                let _ = survey.checkout.drop_scratch(self.home.scratch(key));
                let _ = survey.checkout.forget(&result_ref(&task));
                self.retire(&survey.checkout);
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
            self.retire(tree.worktree.checkout());
            Ok(())
        };
        self.at_rest(key, "remove", discard).await
    }

    pub(crate) fn remove_tree(&self, task: &Task, options: &CleanOptions) -> Result<TreeSummary> {
        if !options.force {
            self.require_collected(task)?;
            require_saved(task, options)?;
        }
        let (tree, user) = (
            task.require_tree()?,
            Config::user(&self.environment.config_file)?,
        );
        let (checkout, name) = (tree.worktree.checkout(), task.id.to_string());
        self.end_agent(task)?;
        self.end_readers(task)?;
        // What cannot be collected now is put in the trash by the errand that removes the post.
        let is_whole = self.refresh(task).is_ok() && self.is_collected(task)?;
        let salvage = self.salvage(task)?;
        checkout.drop_scratch(self.home.scratch(task.key))?;
        // A shadow is about to go, so nothing may rest on it that the folder itself has.
        let in_folder = |commit: &CommitId| {
            checkout.is_shadow()
                && checkout
                    .head()
                    .is_ok_and(|head| checkout.contains(&head, commit).unwrap_or(false))
        };
        let landed = tree
            .result
            .as_ref()
            .is_some_and(|result| in_folder(&result.commit));
        let redundant = checkout.is_shadow()
            && is_whole
            && tree
                .worktree
                .snapshot()
                .is_ok_and(|work| work.uncommitted.is_empty() && in_folder(&work.head))
            && require_saved(task, &CleanOptions::default()).is_ok();

        let mut spares = self.spares(&task.spec);
        spares.most = user.spares.unwrap_or(spares.most);
        let intent = Intent::Clean {
            id: task.id.clone(),
            keep_branch: options.keep_branch,
        };
        let _intent = intent.note(&self.home)?;
        let (began, was_deleted) = (SystemTime::now(), !tree.worktree.path().exists());
        tree.worktree
            .remove_with(&name, options.keep_branch, Some(&spares))?;
        if was_deleted {
            save_result(task, tree)?;
        } else if redundant {
            checkout.expire(&name, began, SystemTime::now())?;
        }
        let errand = task.remote().map(|remote| Errand::remove(remote, salvage));
        let (summary, errand_key) = self.store.update(task.key, |task, change| {
            let tree = task.tree_mut()?;
            tree.presence = Presence::Cleaned;
            if let Some(result) = tree.result.as_mut().filter(|_| landed) {
                result.landed = Some(Landing::Merged);
            }
            let tree = tree.clone();
            if !redundant {
                trash::record(change, task, user.trash)?;
            }
            news::tell(change, task, "its worktree was cleaned".to_owned())?;
            let errand_key = errand.as_ref().map(|it| it.record(change, Duration::ZERO));
            Ok((TreeSummary::of(task, &tree), errand_key.transpose()?))
        })?;
        if let Some((key, errand)) = errand_key.zip(errand) {
            self.try_errand(key, &errand)?;
        }
        self.retire(checkout);
        self.empty_trash()?;
        Ok(summary)
    }
}

/// For a worktree that was deleted by hand. What it held when it passed is better than its last commit.
pub(crate) fn save_result(task: &Task, tree: &Tree) -> Result<()> {
    let (checkout, name) = (tree.worktree.checkout(), task.id.to_string());
    let Some(result) = tree
        .result
        .as_ref()
        .filter(|it| it.commit != it.head && task.state() == TaskState::Done)
    else {
        return Ok(());
    };
    // Unless the trash has files or commits that are newer.
    if checkout
        .in_trash(&name)?
        .is_some_and(|it| it.head == result.head && it.files == it.index)
    {
        let parcel = Parcel::new(result.head.clone(), result.tree.clone());
        checkout.put_in_trash(&name, &parcel, SystemTime::now())?;
    }
    Ok(())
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
