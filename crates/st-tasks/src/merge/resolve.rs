//! Handing a merge back to a worker: what it has to merge in its own worktree, and what it is told.

use std::path::PathBuf;

use st_graph::{Change, SubjectId, View};
use st_worktree::CommitId;

use super::destination::name_of;
use crate::model::{
    Error, Resolving, Result, Task, TaskState, cut, listed, path_strings, upstream_name,
};
use crate::services::Services;
use crate::store::{self, Scope, fans, news, order, ports, runs};

const FREE_TURNS: u32 = 3;
const EVIDENCE_CHARS: usize = 16_000;

/// A merge for a worker to resolve.
pub(crate) struct Resolution {
    pub resolving: Resolving,
    /// The paths that will be in conflict.
    pub conflicts: Vec<PathBuf>,
    /// The other tasks whose work is in it, each with its commit.
    others: Vec<(SubjectId, CommitId)>,
    /// Why the gates fail on the result, and their evidence.
    failure: Option<(String, String)>,
    /// The commit that the worker started from, if the branch does not have it.
    lost_start: Option<CommitId>,
}

/// Whether its agent may be asked to resolve a merge at no cost. A script would only run the message.
pub(crate) fn has_free_turn(task: &Task) -> bool {
    let has_agent = task
        .worker
        .as_ref()
        .is_some_and(|it| it.agent.is_some() && !it.runs_script());
    has_agent
        && task
            .tree()
            .is_some_and(|it| it.delivery.free_turns < FREE_TURNS)
}

impl Resolution {
    /// With the branch alone. `error` is that of its merge.
    pub(crate) fn with_branch(task: &Task, error: Option<&Error>) -> Result<Self> {
        let tree = task.require_tree()?;
        tree.worktree.checkout().refresh(true, &drop)?;
        let tip = tree.tip_to_merge_into()?;
        let start = tree.started.as_ref().map(|it| it.from.clone());
        let lost_start =
            start.filter(|it| !tree.worktree.checkout().contains(&tip, it).unwrap_or(true));
        let label = match tree.branch_to_merge_into()? {
            Some(branch) => branch,
            None => name_of(tree.worktree.checkout())?,
        };
        let (conflicts, failure) = match error {
            Some(Error::Conflict { files, .. }) => (files.clone(), None),
            Some(Error::MergedResultFailed { why, evidence, .. }) => {
                (Vec::new(), Some((why.clone(), evidence.clone())))
            }
            _ => Default::default(),
        };
        Ok(Self {
            resolving: Resolving {
                theirs: tip.clone(),
                label: upstream_name(&label).to_owned(),
                users: tip,
                is_begun: false,
            },
            conflicts,
            others: Vec::new(),
            failure,
            lost_start,
        })
    }

    /// The merge that is under way, once more.
    pub(crate) fn unfinished(task: &Task, conflicts: Vec<PathBuf>) -> Option<Self> {
        Some(Self {
            resolving: task.tree()?.delivery.resolving.clone()?,
            conflicts,
            others: Vec::new(),
            failure: None,
            lost_start: None,
        })
    }

    /// With the branch, and if that is not the trouble, with the unmerged work that the task's has to go together
    /// with. `None` if its worktree has all of that.
    pub(crate) fn find(
        services: &Services,
        task: &Task,
        error: Option<&Error>,
    ) -> Result<Option<Self>> {
        let (tree, mut found) = (task.require_tree()?, Self::with_branch(task, error)?);
        let (checkout, own) = (
            tree.worktree.checkout(),
            tree.worktree.record(&tree.work()?, "Trial")?,
        );
        let conflicts_with =
            |theirs: &CommitId| match checkout.combine(theirs, std::slice::from_ref(&own), "Trial")
            {
                Err(st_worktree::Error::Conflict { files }) => Ok(files),
                combined => combined.map(|_| Vec::new()),
            };
        found.conflicts = conflicts_with(&found.resolving.theirs)?;
        if found.conflicts.is_empty() {
            let (others, is_mission) = services.store.read(|view| companions(view, task))?;
            let (theirs, others, names) = combine_others(task, &found.resolving.users, &others)?;
            found.conflicts = conflicts_with(&theirs)?;
            // A plain task is merged by itself, so it takes on the work of others only where it must.
            if !others.is_empty() && (is_mission || !found.conflicts.is_empty()) {
                found.resolving.label = format!("the work of {}", listed(&names));
                (found.resolving.theirs, found.others) = (theirs, others);
            }
        }
        Ok((!checkout.contains(&own, &found.resolving.theirs)?).then_some(found))
    }

    /// Whether the task's agent can get the merge. Another machine is given no work but the worker's own.
    pub(crate) fn reaches(&self, task: &Task) -> bool {
        task.remote().is_none() || !self.resolving.has_other_tasks()
    }

    /// Puts the merge on record, for whoever works in the worktree next.
    pub(crate) fn record(&self, change: &Change<'_>, task: &mut Task) -> Result<()> {
        for (key, commit) in &self.others {
            let mut other = store::load_key(change, *key)?;
            if let Some(result) = &mut other.tree_mut()?.result {
                (result.commit, result.built_on) = (commit.clone(), true);
            }
            store::save(change, &other)?;
            task.tree_mut()?.delivery.companions.push(other.id);
        }
        let tree = task.tree_mut()?;
        tree.delivery.resolving = Some(self.resolving.clone());
        // Git merges only into a worktree whose work is committed.
        if let Some(result) = &mut tree.result {
            result.built_on = true;
        }
        Ok(())
    }

    /// Puts the task's agent back to work on it. That costs no attempt.
    pub(crate) fn hand_over(&self, change: &Change<'_>, task: &mut Task) -> Result<()> {
        self.record(change, task)?;
        if !task.state().is_active() {
            let worker = task.worker_mut()?;
            worker.port = ports::free_block(change, Some(worker.port))?;
        }
        news::add(
            change,
            task,
            format!("{}; its worker is to resolve that", self.trouble()),
        )?;
        // The commit's message is to tell of the work, and not of this.
        let summary = task.attempt.summary().map(String::from);
        store::resume(change, task)?;
        task.attempt.summary = summary;
        task.worker_mut()?.activity.messages.push(self.message());
        Ok(())
    }

    /// As [`Self::hand_over`], and counts it.
    pub(crate) fn give_free_turn(&self, change: &Change<'_>, task: &mut Task) -> Result<()> {
        task.tree_mut()?.delivery.free_turns += 1;
        self.hand_over(change, task)
    }

    fn trouble(&self) -> String {
        let (label, files) = (
            &self.resolving.label,
            listed(&path_strings(&self.conflicts)),
        );
        match &self.failure {
            _ if !self.conflicts.is_empty() => format!("conflicts with {label} in {files}"),
            Some((why, _)) => format!("fails once it is merged with {label}: {why}"),
            None => format!("has to pass once it is merged with {label}"),
        }
    }

    fn message(&self) -> String {
        let Resolving { theirs, label, .. } = &self.resolving;
        let job = if self.conflicts.is_empty() {
            "Make the gates pass on the result"
        } else {
            "Resolve each conflict so that what both sides meant still works, make the gates pass"
        };
        let evidence = self
            .failure
            .iter()
            .map(|(_, it)| format!("\n\n{}", cut(it, EVIDENCE_CHARS)));
        let rewritten = self.lost_start.iter().map(|start| {
            format!(
                "\n\nThe branch lacks commits that you started from, and they will not be merged. If your work builds \
                 on them, abort any merge after all, and redo it without: `git rebase --onto {theirs} {start}`."
            )
        });
        format!(
            "Your work {}.\n\nA merge of {label} has been begun in your worktree; `git status` shows it. {job}, \
             stage your changes with `git add`, and report as before. It is committed for you. Do not abort the \
             merge, and do not undo the other side's work. If no merge is under way, run `git merge {theirs}` \
             first.{}",
            self.trouble(),
            String::from_iter(rewritten.chain(evidence)),
        )
    }
}

/// The tasks whose work has to be combined with this one's: those that a waiting task needs beside it, or else all
/// steps of its mission. Also says whether it is a mission's.
fn companions(view: &View<'_>, task: &Task) -> Result<(Vec<Task>, bool)> {
    let (mut all, run) = (Vec::new(), task.id.run());
    for waiting in store::tasks(view, Scope::Plan, Some(run), &[TaskState::Ready])? {
        let sources = order::sources(view, &waiting)?;
        if sources.iter().any(|it| it.key == task.key) {
            all.extend(sources);
        }
    }
    let is_mission = runs::mission_of(view, run)?.is_some();
    if all.is_empty() && is_mission {
        for step in store::tasks(view, Scope::Plan, Some(run), &[TaskState::Done])? {
            all.push(fans::picked_or_self(view, step)?);
        }
    }
    all.retain(|it| it.key != task.key && it.awaits_merge());
    all.sort_by_key(|it| it.key);
    all.dedup_by_key(|it| it.key);
    Ok((all, is_mission))
}

type Others = (CommitId, Vec<(SubjectId, CommitId)>, Vec<String>);

/// `tip` with what the task was given and with those of `others` that fit, their commits, and their names.
fn combine_others(task: &Task, tip: &CommitId, others: &[Task]) -> Result<Others> {
    let tree = task.require_tree()?;
    let checkout = tree.worktree.checkout();
    let add = |all: &CommitId, commit: &CommitId, name: &str| match checkout.combine(
        all,
        std::slice::from_ref(commit),
        &format!("Merge {name} for {}", task.id.name()),
    ) {
        Err(st_worktree::Error::Conflict { .. }) => Ok(None),
        combined => combined.map(Some),
    };
    let own = passed_commit(task)?;
    let (mut commits, mut names) = (Vec::new(), Vec::new());
    let mut all = add(tip, &tree.base, "the dependencies")?.unwrap_or_else(|| tip.clone());
    for other in others.iter().filter(|it| {
        it.checkout()
            .is_some_and(|it| it.common_dir() == checkout.common_dir())
    }) {
        let Some(commit) = passed_commit(other)? else {
            continue;
        };
        let is_built_on_it = own
            .as_ref()
            .map(|own| checkout.contains(&commit, own))
            .transpose()?;
        if is_built_on_it != Some(true)
            && let Some(more) =
                add(&all, &commit, other.id.name().as_str())?.filter(|it| *it != all)
        {
            all = more;
            commits.push((other.key, commit));
            names.push(other.id.name().to_string());
        }
    }
    Ok((all, commits, names))
}

/// The commit with which the task's result is to be merged. It may have been committed anew, with the user's hooks.
fn passed_commit(task: &Task) -> Result<Option<CommitId>> {
    let tree = task.require_tree()?;
    let (checkout, Some(result)) = (tree.worktree.checkout(), &tree.result) else {
        return Ok(None);
    };
    Ok(Some(match checkout.tip(tree.worktree.branch())? {
        Some(tip) if !result.built_on && checkout.tree_of(&tip)? == result.tree => tip,
        _ => result.commit.clone(),
    }))
}

/// Gives one of the tasks that `error` is about a free turn, if that can mend it, and says which. They are done.
pub(crate) fn offer_free_turn(services: &Services, error: &Error) -> Result<Option<SubjectId>> {
    let (id, needs_conflict) = match error {
        Error::Conflict { id, .. } | Error::DependencyConflict { needed: id, .. } => (id, true),
        Error::MergedResultFailed { id, .. } => (id, false),
        _ => return Ok(None),
    };
    let Some(named) = services.store.find_task(id)? else {
        return Ok(None);
    };
    // If it is a script or a step without an agent, another may resolve the same from its side.
    let (others, _) = services.store.read(|view| companions(view, &named))?;
    for task in [named].into_iter().chain(others.into_iter().rev()) {
        if task.state() == TaskState::Done
            && has_free_turn(&task)
            && let Some(found) = Resolution::find(services, &task, Some(error))?
            && found.reaches(&task)
            && !(needs_conflict && found.conflicts.is_empty())
        {
            return services.store.update(task.key, |now, change| {
                if now.position() == task.position() {
                    found.give_free_turn(change, now)?;
                }
                Ok(Some(task.key))
            });
        }
    }
    Ok(None)
}
