//! Merging a mission: all of its worktrees as one change, and only once the whole has passed.

use st_worktree::{Checkout, CommitId, MergeStyle, Snapshot};

use super::{Role, record};
use crate::base;
use crate::error::{Error, Result, lossy};
use crate::intent::Intent;
use crate::machine::TaskState;
use crate::merge::{self, MergeOptions, Merged, awaits_merge, destination, in_our_words};
use crate::name::Name;
use crate::order;
use crate::project::Project;
use crate::store::{self, Scope};
use crate::task::{Target, Task};
use crate::watch::off_thread;

impl Project {
    /// With a `target`, only while the checkout is on it.
    pub(crate) async fn merge_mission(
        &self,
        run: &Name,
        target: Option<&Target>,
    ) -> Result<Vec<Merged>> {
        let tasks = self.passed_tasks(run)?;
        let mut parts = Vec::new();
        for task in tasks.iter().filter(|task| awaits_merge(task)) {
            let tree = task.require_tree()?;
            self.refresh(task)?;
            let work = tree.work()?;
            if tree.result.as_ref().is_none_or(|it| it.tree != work.tree) {
                return Err(Error::Outdated(task.id.clone()));
            }
            if !merge::is_accepted(task, &work) {
                self.audit(task, &work.tree)?;
            }
            let _intent = Intent::Judge(task.id.clone()).note(&self.home)?;
            parts.push((task, merge::commit(task, tree, work)?));
        }
        let Some((last, _)) = parts.last() else {
            return Ok(Vec::new());
        };
        let checkout = last.require_tree()?.worktree.checkout();
        let (whole, tips) = join(checkout, &parts)?;
        let mission = self.store.read(|view| record(view, run))?;
        let message = format!("Merge the mission {}", mission.unwrap_or_default().id);
        // A step that another was built on has had its say, and may have been superseded.
        let mut judges = Vec::from_iter(tips.iter().map(|(task, _)| *task));
        judges.extend(tasks.iter().filter(|task| task.role() == Role::Whole));
        judges.retain(|task| task.remarks.accepted.is_none());

        let _intent = self.intend_merge(parts.iter().map(|(task, work)| (*task, work)))?;
        let turn = checkout.clone();
        let turn = off_thread(move || turn.merge_turn()).await?;
        let (into, files) = loop {
            let into = destination(checkout, last, target)?;
            let explain =
                |error| in_our_words(error, culprit(checkout, &tips).unwrap_or(last), &into);
            let prepared = turn.prepare(&whole, &message, MergeStyle::Commit);
            let Some(mut prepared) = prepared.map_err(explain)? else {
                break (into, None);
            };
            let files = lossy(prepared.files());
            for (task, _) in &parts {
                prepared = prepared.with_modes_of(&task.require_tree()?.worktree);
            }
            let cleared = self.clear(&judges, checkout, prepared, &into).await?;
            match cleared.apply() {
                // The user committed while the gates ran, so there is another result.
                Err(st_worktree::Error::Moved) => continue,
                applied => applied.map_err(explain)?,
            }
            break (into, Some(files));
        };
        let mut all = Vec::new();
        for (task, work) in &parts {
            let tree = task.require_tree()?;
            let own = tree.worktree.changes(&tree.base)?;
            let mut own = lossy(&Vec::from_iter(own.into_iter().map(|change| change.path)));
            own.retain(|file| files.iter().flatten().any(|merged| merged == file));
            let merged = Merged {
                id: task.id.clone(),
                into: into.clone(),
                merged: files.is_some(),
                files: own,
                uncommitted: Vec::new(),
            };
            self.record_merge(task, work, &merged, &MergeOptions::default())?;
            all.push(merged);
        }
        Ok(all)
    }

    /// The tasks that are done, if the mission has passed and its verdicts are about their results.
    fn passed_tasks(&self, run: &Name) -> Result<Vec<Task>> {
        self.store.read(|view| {
            let mut tasks = store::tasks(view, Scope::Plan, Some(run), &TaskState::ALL)?;
            tasks.retain(|task| !order::is_skipped(task));
            if let Some(task) = tasks.iter().find(|task| task.state() != TaskState::Done) {
                return Err(Error::MissionNotPassed {
                    id: task.id.clone(),
                    state: task.state(),
                });
            }
            for task in tasks.iter().filter(|task| task.spec.is_agentless()) {
                let judged = task.remarks.accepted.is_none() && task.role() != Role::Finally;
                if judged && task.worker()?.follows != base::versions(&base::sources(view, task)?) {
                    return Err(Error::Outdated(task.id.clone()));
                }
            }
            (tasks
                .into_iter()
                .map(|task| crate::fan::stand_in(view, task)))
            .collect()
        })
    }
}

type Part<'t> = (&'t Task, Snapshot);

/// One commit with every part, and the parts that no other one holds.
fn join<'p, 't>(
    checkout: &Checkout,
    parts: &'p [Part<'t>],
) -> Result<(CommitId, Vec<&'p Part<'t>>)> {
    let (mut whole, mut tips) = (None::<CommitId>, Vec::<&Part<'_>>::new());
    for part @ (task, work) in parts.iter().rev() {
        let message = format!("Merge {}", task.id.name());
        let own = std::slice::from_ref(&work.head);
        let joined = match &whole {
            None => work.head.clone(),
            Some(whole) => checkout.combine(whole, own, &message).map_err(|error| {
                let others = tips.iter().map(|(other, _)| format!("st/{}", other.id));
                in_our_words(error, task, &Vec::from_iter(others).join(" and "))
            })?,
        };
        if whole.replace(joined.clone()) != Some(joined) {
            tips.push(part);
        }
    }
    Ok((whole.map_or_else(|| checkout.head(), Ok)?, tips))
}

/// A step that conflicts with the checkout by itself.
fn culprit<'t>(checkout: &Checkout, tips: &[&Part<'t>]) -> Option<&'t Task> {
    let head = checkout.head().ok()?;
    let conflicts = |(_, work): &&&Part<'_>| {
        let own = std::slice::from_ref(&work.head);
        checkout.combine(&head, own, "Trial").is_err()
    };
    tips.iter().find(conflicts).map(|(task, _)| *task)
}
