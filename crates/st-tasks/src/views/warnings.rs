//! What a coordinator should know about how well a worker's ownership holds.

use st_agents::hook::Setup;

use super::summaries::WorkerSummary;
use crate::agent;
use crate::model::{Result, Task, TaskState};
use crate::store::{self, Scope, SharedFolder, Store};

/// The worker, with whatever weakens its ownership.
pub(crate) fn with_warnings(store: &Store, task: &Task) -> Result<WorkerSummary> {
    let (mut summary, name) = (WorkerSummary::of(task)?, task.id.name());
    if let Some(share) = SharedFolder::of(task) {
        let active = store.read(|view| store::tasks(view, Scope::All, None, &TaskState::ACTIVE))?;
        let clashes = |other: &&Task| {
            other.key != task.key && SharedFolder::of(other).is_some_and(|it| it.clashes(&share))
        };
        let others = Vec::from_iter(active.iter().filter(clashes).map(|it| it.id.to_string()));
        summary.warnings.extend((!others.is_empty()).then(|| {
            let others = others.join(", ");
            format!("{name} may overwrite the files of {others}: what they own overlaps; narrow it with `st worker own`")
        }));
    }
    if let Some(why) = why_worker_is_unguarded(task)?.filter(|_| !task.spec.owns.is_empty()) {
        let audit = if task.spec.worktree {
            "the audit still finds what they change"
        } else {
            "nothing stops or finds their writes"
        };
        (summary.warnings).push(format!(
            "the write guard does not cover the commands of {name}, because {why}; {audit}"
        ));
    }
    if let Some(why) = &task.worker()?.activity.unreachable {
        summary
            .warnings
            .push(format!("{name} carries on at the next contact; {why}"));
    }
    let pending = task.worker()?.activity.pending_pod.as_ref();
    (summary.warnings).extend(pending.map(|why| format!("{name} waits for its pod: {why}")));
    if let Some(adopted) = &task.worker()?.adopted {
        let agent = adopted.agent.as_ref();
        let hooked = agent.is_some_and(|it| Setup::of(it).is_ok_and(|it| it.is_installed()));
        summary.warnings.extend((!hooked).then(|| match agent {
            Some(agent) => format!(
                "its edits are not checked until you run `st setup {}` and restart it",
                agent.name()
            ),
            None => format!(
                "no known agent runs in {}; one that starts there needs `st setup`",
                adopted.pane.id()
            ),
        }));
    }
    Ok(summary)
}

fn why_worker_is_unguarded(task: &Task) -> Result<Option<String>> {
    let worker = task.worker()?;
    Ok(match &worker.agent {
        _ if worker.adopted.is_some() => Some("st did not start it".to_owned()),
        // The remote machine reports it if the guard does not work there.
        Some(agent) if worker.remote.is_some() && !agent.unguarded => None,
        Some(agent) => agent::why_unguarded(agent),
        None => st_agents::guard::probe().err(),
    })
}
