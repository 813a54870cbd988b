//! Giving a task a worker, in the transaction that starts it.

use std::time::SystemTime;

use st_agents::Host;
use st_graph::Change;

use crate::model::{Activity, AgentSetup, Event, Result, Task, TaskKind, Worker};
use crate::store::{self, ports};
use crate::workspace::FolderPlan;

/// A worker for the task's next attempt, which keeps the ports and the activity of the one before.
pub(crate) fn new_worker(
    change: &Change<'_>,
    task: &mut Task,
    agent: Option<AgentSetup>,
    folder: FolderPlan,
    host: &Host,
) -> Result<Worker> {
    folder.mark_built_on(change)?;
    let earlier = task.worker.take();
    let port = ports::free_block(change, earlier.as_ref().map(|worker| worker.port))?;
    let earlier = earlier.map(|worker| worker.activity).unwrap_or_default();
    Ok(Worker {
        dir: folder.dir,
        tree: folder.tree,
        port,
        remote: folder.remote,
        follows: folder.follows,
        combined: folder.combined,
        activity: Activity {
            first_started: earlier.first_started.or(Some(SystemTime::now())),
            starting: agent.is_some(),
            gave_up_folder: false,
            resume: false,
            ..earlier
        },
        agent,
        ..Worker::idle(if folder.headless {
            Host::Headless
        } else {
            host.clone()
        })
    })
}

pub(crate) fn start_attempt(change: &Change<'_>, task: &mut Task, worker: Worker) -> Result<()> {
    // The attempts of a fan or a loop are those of its workers.
    let attempts = match task.spec.kind() {
        TaskKind::Fan(_) => 1,
        TaskKind::Loop if task.is_looping() => 1,
        TaskKind::Agent | TaskKind::FanMember | TaskKind::Agentless | TaskKind::Loop => {
            task.spec.attempts
        }
    };
    task.worker.insert(worker).fit_host();
    task.remarks.start_error = None;
    store::apply(change, task, Event::Start { attempts }, "start")
}
