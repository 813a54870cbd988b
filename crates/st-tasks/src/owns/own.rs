//! Changing what a worker owns, and what its coordinator should know about how well that holds.

use st_agents::hook::Setup;

use super::{Bounds, Owns, Share};
use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::news;
use crate::project::Project;
use crate::report::WorkerSummary;
use crate::store::{self, Scope};
use crate::task::Task;

impl Project {
    /// Replaces what a worker owns, at once. `None` gives it its whole folder. A tmux pane that is
    /// no worker yet is adopted first.
    pub fn own(&self, worker: &str, owns: Option<&Owns>) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let task = match self.resolve_worker(worker) {
            Err(Error::Unknown { .. }) if worker.starts_with('%') => {
                self.resolve_worker(&self.adopt(worker, None)?.id.to_string())?
            }
            task => task?,
        };
        let owns = owns.map(|owns| owns.anchored(&task.spec.dir)).transpose()?;
        let task = self.store.update(task.key, |task, change| {
            task.spec.owns = owns.unwrap_or_default();
            Bounds::publish(change, &self.home, task)?;
            let told = match task.spec.owns.as_slice() {
                [] => "now owns its whole folder".to_owned(),
                owns => format!("now owns {}", owns.join(", ")),
            };
            news::tell(change, task, told)?;
            Ok(task.clone())
        })?;
        let mut summary = self.with_warnings(&task)?;
        summary.warnings.extend(self.bound_afar(task.key)?);
        Ok(summary)
    }

    /// The worker, with whatever weakens its ownership.
    pub(crate) fn with_warnings(&self, task: &Task) -> Result<WorkerSummary> {
        let (mut summary, name) = (WorkerSummary::of(task)?, task.id.name());
        if let Some(share) = Share::of(task) {
            let active = (self.store)
                .read(|view| store::tasks(view, Scope::All, None, &TaskState::ACTIVE))?;
            let clashes = |other: &&Task| {
                other.key != task.key && Share::of(other).is_some_and(|it| it.clashes(&share))
            };
            let others = Vec::from_iter(active.iter().filter(clashes).map(|it| it.id.to_string()));
            summary.warnings.extend((!others.is_empty()).then(|| {
                let others = others.join(", ");
                format!("{name} may overwrite the files of {others}: what they own overlaps; narrow it with `st worker own`")
            }));
        }
        if let Some(why) = why_unguarded(task)?.filter(|_| !task.spec.owns.is_empty()) {
            let audit = match task.spec.worktree {
                true => "the audit still finds what they change",
                false => "nothing stops or finds their writes",
            };
            (summary.warnings).push(format!(
                "the write guard does not cover the commands of {name}, because {why}; {audit}"
            ));
        }
        if let Some(why) = &task.worker()?.life.unreachable {
            summary
                .warnings
                .push(format!("{name} carries on at the next contact; {why}"));
        }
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
}

fn why_unguarded(task: &Task) -> Result<Option<String>> {
    let worker = task.worker()?;
    Ok(match &worker.agent {
        _ if worker.adopted.is_some() => Some("st did not start it".to_owned()),
        // Its own machine tells, if the guard does not work there.
        Some(agent) if worker.remote.is_some() && !agent.unguarded => None,
        Some(agent) => agent.why_unguarded(),
        None => st_agents::guard::probe().err(),
    })
}
