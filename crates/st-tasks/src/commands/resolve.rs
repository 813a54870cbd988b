//! `worker resolve`: handing a merge that did not work back to the worker, or to the user.

use std::path::PathBuf;

use serde::Serialize;

use crate::merge::Resolution;
use crate::model::{Error, Id, Result, Task, path_strings};
use crate::services::Services;
use crate::store::{self, fans, order};
use crate::{control, workspace};

/// A merge that has been begun in a worker's worktree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resolve {
    /// The worker.
    pub id: Id,
    /// What is being merged, in words.
    pub with: String,
    /// The files in conflict. With none, it is the gates that have to be made to pass.
    pub conflicts: Vec<String>,
    /// The worktree, if no agent resolves it. The caller does that there, and then verifies the task.
    pub by_hand: Option<PathBuf>,
}

pub(crate) fn resolve(services: &Services, named: Task) -> Result<Resolve> {
    let failure = last_failure(services, &named)?;
    // A step without an agent has only judged the work before it.
    let key = services.store.read(|view| {
        let latest = named
            .spec
            .is_agentless()
            .then(|| order::sources(view, &named))
            .transpose()?;
        let latest = latest.and_then(|it| it.into_iter().rfind(Task::awaits_merge));
        Ok(latest
            .map_or_else(|| fans::picked_or_self(view, named), Ok)?
            .key)
    })?;
    let begin = async |task: Task| {
        task.require_folder()?;
        let tree = task.require_tree()?;
        if tree.result.is_none() {
            let (id, state) = (task.id.clone(), task.state());
            return Err(Error::NotPassed { id, state });
        }
        services.executor(&task).fetch_work()?;
        let open = tree.worktree.finish_merge()?;
        let found = match Resolution::unfinished(&task, open).filter(|it| !it.conflicts.is_empty())
        {
            Some(unfinished) => Some(unfinished),
            None => Resolution::find(services, &task, failure.as_ref())?,
        };
        let found = found.ok_or_else(|| Error::NothingToResolve(task.id.clone()))?;
        let has_agent = !task.worker()?.runs_script() && found.reaches(&task);
        let now = services.store.update(key, |task, change| {
            task.worker_mut()?.merge_into = None;
            if has_agent {
                found.hand_over(change, task)?
            } else {
                found.record(change, task)?
            }
            Ok(task.clone())
        })?;
        if !has_agent {
            workspace::begin_resolving_by_hand(&services.store, &now)?;
        }
        Ok(Resolve {
            id: task.id.clone(),
            with: found.resolving.label,
            conflicts: path_strings(&found.conflicts),
            by_hand: (!has_agent).then(|| tree.worktree.path().to_owned()),
        })
    };
    services.block_on(None, control::while_idle(services, key, "resolve", begin))
}

/// What the task's commands last said of a merge's result, if that was a failure.
fn last_failure(services: &Services, task: &Task) -> Result<Option<Error>> {
    let latest = services
        .store
        .read(|view| store::judgements(view, task.key))?
        .pop();
    let failed = latest.filter(|it| it.merged && it.outcome.verdict == st_gates::Verdict::Fail);
    Ok(failed.map(|it| Error::MergedResultFailed {
        id: task.id.clone(),
        branch: String::new(),
        why: it.failure().reason,
        evidence: it.outcome.evidence.to_string(),
    }))
}
